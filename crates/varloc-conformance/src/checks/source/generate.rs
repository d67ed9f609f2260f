//! Seeded C programs that have no undefined behaviour, and that call `stop` often.
//!
//! Each variable has a name of its own and a value from its declaration on, and each statement has
//! its own line.

use fastrand::Rng;
use std::fmt::Write;

const PRELUDE: &str = "\
typedef unsigned char u8; typedef signed char i8; typedef unsigned short u16; typedef short i16;
typedef unsigned u32; typedef int i32; typedef unsigned long long u64; typedef long long i64;
typedef u32 lanes __attribute__((vector_size(16)));
struct small { i32 a; u16 b; };
struct pair { i64 a; u64 b; };
struct big { u64 a; i32 b; u32 c[4]; };
int next_input(void);
void stop(void), touch(u32 *), look(const void *);
extern volatile u32 in[8];
extern volatile u64 out;
extern volatile double real;
extern u32 table[64], spare;
static const u32 fixed[12] = {3, 1000, 77, 65540, 9, 4000000000u, 12, 255, 6, 70000, 31, 2};
static __attribute__((noinline)) u32 peek(const u32 *from) { return *from + in[1]; }
static inline void bump(u32 *to, u32 by) { *to += by; }
";

const INTEGERS: [&str; 11] =
    ["u8", "i8", "u16", "i16", "u32", "u32", "i32", "i32", "i32", "u64", "i64"];
const FUNCTIONS: usize = 4;

/// How often a statement may run for each call of `main`, about.
const MAX_REPEATS: u32 = 24;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Integer(&'static str),
    Float(&'static str),
    Lanes,
    Struct(&'static str),
    Array,
    Pointer,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// Whether only its loop may assign it.
    is_counter: bool,
}

struct Signature {
    parameters: Vec<Type>,
    /// How often its most repeated statement runs.
    repeats: u32,
}

struct Generator {
    random: Rng,
    text: String,
    names: usize,
    in_scope: Vec<Variable>,
    functions: Vec<Signature>,
    repeats: u32,
    most_repeats: u32,
}

pub(super) fn program(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text: PRELUDE.into(),
        names: 0,
        in_scope: Vec::new(),
        functions: Vec::new(),
        repeats: 1,
        most_repeats: 1,
    };
    (0..FUNCTIONS).for_each(|_| generator.function());
    generator.line("__attribute__((noinline)) static void all(void) {");
    generator.declare(Type::Integer("u32"));
    for callee in (0..FUNCTIONS).rev() {
        let call = generator.call(callee);
        generator.line(&format!("out = {call};"));
    }
    generator.line("stop();\n}\nint main(void) {\ndo all(); while (next_input());\nreturn 0;\n}");
    generator.text
}

impl Type {
    fn declare(self, name: &str) -> String {
        match self {
            Type::Integer(ty) | Type::Float(ty) => format!("{ty} {name}"),
            Type::Lanes => format!("lanes {name}"),
            Type::Struct(tag) => format!("struct {tag} {name}"),
            Type::Array => format!("u32 {name}[4]"),
            Type::Pointer => format!("u32 *{name}"),
        }
    }
}

impl Generator {
    fn line(&mut self, text: &str) {
        let _ = writeln!(self.text, "{text}");
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn fresh(&mut self, ty: Type, is_counter: bool) -> Variable {
        self.names += 1;
        Variable { name: format!("v{}", self.names), ty, is_counter }
    }

    /// A variable in scope, more often a recent one.
    fn find(&mut self, is_wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let all: Vec<_> = self.in_scope.iter().filter(|it| is_wanted(it)).collect();
        let last = all.len().checked_sub(1)?;
        Some(all[self.random.usize(..=last).max(self.random.usize(..=last))].clone())
    }

    fn value_type(&mut self) -> Type {
        match self.random.u8(..24) {
            0 | 1 => Type::Float(self.pick(&["float", "double"])),
            2 => Type::Lanes,
            3 | 4 => Type::Struct(self.pick(&["small", "pair", "big"])),
            _ => Type::Integer(self.pick(&INTEGERS)),
        }
    }

    /// An integer that can be named.
    fn place(&mut self, is_written: bool) -> Option<String> {
        let Variable { name, ty, .. } =
            self.find(|it| !(matches!(it.ty, Type::Float(_)) || is_written && it.is_counter))?;
        Some(match ty {
            Type::Struct("big") if self.random.bool() => {
                format!("{name}.c[{}]", self.random.u8(..4))
            }
            Type::Struct(_) => format!("{name}.{}", self.pick(&["a", "b"])),
            Type::Array if self.random.u8(..4) == 0 => {
                format!("{name}[in[{}] & 3]", self.random.u8(..8))
            }
            Type::Lanes | Type::Array => format!("{name}[{}]", self.random.u8(..4)),
            Type::Pointer => format!("(*{name})"),
            _ => name,
        })
    }

    /// The address of a `u32`.
    fn address(&mut self) -> Option<String> {
        let has_one = |it: &Variable| {
            !it.is_counter
                && matches!(
                    it.ty,
                    Type::Integer("u32") | Type::Array | Type::Pointer | Type::Struct("big")
                )
        };
        let Variable { name, ty, .. } = self.find(has_one)?;
        Some(match ty {
            Type::Array => format!("&{name}[{}]", self.random.u8(..4)),
            Type::Struct(_) => format!("&{name}.c[{}]", self.random.u8(..4)),
            Type::Pointer => name,
            _ => format!("&{name}"),
        })
    }

    fn integer(&mut self, depth: u32) -> String {
        if depth == 0 {
            let place = self.place(false);
            return match (self.random.u8(..12), place) {
                (0, _) => self.random.u32(..20).to_string(),
                (1, _) => self.pick(&["255", "65536", "1000003", "-7"]).into(),
                (2, _) | (_, None) => format!("in[{}]", self.random.u8(..8)),
                (3, Some(at)) => format!("{}[{at} & 7]", self.pick(&["table", "fixed"])),
                (_, Some(place)) => place,
            };
        }
        let shallower = self.random.u32(..depth);
        let [a, b] = [depth - 1, shallower].map(|it| self.integer(it));
        let (ty, small) = (self.pick(&["u32", "u32", "u64"]), self.random.u32(1..17));
        match self.random.u8(..16) {
            0..=6 => {
                format!("(({ty}){a} {} ({ty}){b})", self.pick(&["+", "+", "-", "*", "^", "&", "|"]))
            }
            7 | 8 => format!("(({ty}){a} {} {small})", self.pick(&["+", "-", "*", "<<", "&"])),
            9 => format!("({a} {} {small})", self.pick(&[">>", "/", "%"])),
            10 => format!("((i16){a} {} (i8){b})", self.pick(&["+", "-", "*"])),
            11 => self.condition(),
            12 => format!("({} ? {a} : {b})", self.condition()),
            13 => format!("({}){a}", self.pick(&INTEGERS)),
            14 => format!("({}({ty}){a})", self.pick(&["-", "~", "!"])),
            _ => a,
        }
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.integer(0), self.integer(0));
        match self.random.u8(..8) {
            0 | 1 => format!("(({a} & {}) != 0)", self.pick(&[1, 2, 4, 5])),
            2 => format!("({a} > 5 {} {b} < 900)", self.pick(&["&&", "||"])),
            3 => format!("({} <= {})", self.float(0), self.float(0)),
            _ => format!("({a} {} {b})", self.pick(&["<", ">", "<=", ">=", "!=", "=="])),
        }
    }

    fn float(&mut self, depth: u32) -> String {
        let variable = self.find(|it| matches!(it.ty, Type::Float(_)));
        match (depth, self.random.u8(..6), variable) {
            (0, 0, _) => "real".into(),
            (0, 1, _) | (0, _, None) => format!("(double)(i16){}", self.integer(0)),
            (0, _, Some(it)) => it.name,
            (_, 0..=2, _) => {
                format!("({} * {})", self.float(depth - 1), self.pick(&["0.5", "-2.0", "-1.25f"]))
            }
            _ => {
                format!("({} {} {})", self.float(depth - 1), self.pick(&["+", "-"]), self.float(0))
            }
        }
    }

    fn value(&mut self, ty: Type) -> String {
        let (same, depth) = (self.find(|it| it.ty == ty).map(|it| it.name), self.random.u32(..3));
        let list = |this: &mut Self, count| {
            (0..count).map(|_| this.integer(depth.min(1))).collect::<Vec<_>>().join(", ")
        };
        match (ty, same.filter(|_| self.random.bool())) {
            (Type::Integer(_), _) => self.integer(depth),
            (Type::Float(_), _) => self.float(depth),
            (Type::Lanes, Some(it)) => {
                format!("{it} {} (lanes){{{}}}", self.pick(&["+", "^", "*"]), list(self, 4))
            }
            (Type::Lanes, None) => format!("(lanes){{{}}}", list(self, 4)),
            (Type::Struct(_), Some(it)) => it,
            (Type::Struct(tag), None) => format!("(struct {tag}){{{}}}", list(self, 2)),
            (Type::Array, _) => format!("{{{}}}", list(self, 3)),
            (Type::Pointer, _) => self.address().unwrap_or("&spare".into()),
        }
    }

    fn declare(&mut self, ty: Type) {
        let (value, variable) = (self.value(ty), self.fresh(ty, false));
        self.line(&format!("{} = {value};", ty.declare(&variable.name)));
        self.in_scope.push(variable);
    }

    fn call(&mut self, callee: usize) -> String {
        self.most_repeats = self.most_repeats.max(self.repeats * self.functions[callee].repeats);
        let types = self.functions[callee].parameters.clone();
        let arguments: Vec<_> = types.into_iter().map(|it| self.value(it)).collect();
        format!("f{callee}({})", arguments.join(", "))
    }

    fn function(&mut self) {
        let (count, mut declared) = (self.pick(&[1, 2, 2, 3, 4, 8]), Vec::new());
        for _ in 0..count {
            let ty = if self.random.u8(..10) == 0 { Type::Pointer } else { self.value_type() };
            let parameter = self.fresh(ty, false);
            declared.push(ty.declare(&parameter.name));
            self.in_scope.push(parameter);
        }
        let parameters = self.in_scope.iter().map(|it| it.ty).collect();
        let linkage = self.pick(&[
            "static",
            "static inline __attribute__((always_inline))",
            "static __attribute__((noinline))",
            "__attribute__((noinline))",
            "__attribute__((noinline))",
        ]);
        let result = self.pick(&INTEGERS);
        self.line(&format!(
            "{linkage} {result} f{}({}) {{",
            self.functions.len(),
            declared.join(", ")
        ));
        self.most_repeats = 1;
        (0..self.random.u32(1..5)).for_each(|_| {
            let ty = self.value_type();
            self.declare(ty);
        });
        (0..self.random.u32(4..11)).for_each(|_| self.statement(0, false));
        let (first, second) = (self.integer(2), self.integer(1));
        self.line(&format!("stop();\nreturn (u64){first} + {second};\n}}"));
        self.in_scope.clear();
        self.functions.push(Signature { parameters, repeats: self.most_repeats });
    }

    fn block(&mut self, depth: u32, is_in_loop: bool) {
        let outer = self.in_scope.len();
        (0..self.random.u32(1..5)).for_each(|_| self.statement(depth + 1, is_in_loop));
        self.in_scope.truncate(outer);
    }

    fn statement(&mut self, depth: u32, is_in_loop: bool) {
        let (place, value) = (self.place(true), self.integer(1));
        let text = match (self.random.u8(..if depth < 3 { 40 } else { 29 }), place) {
            (0..=4, _) | (5..=11, None) => {
                let ty = self.value_type();
                return self.declare(ty);
            }
            (5..=7, Some(place)) => format!("{place} = {value};"),
            (8..=10, Some(place)) => {
                format!("{place} = (u64){place} {} {value};", self.pick(&["+", "-", "^"]))
            }
            (11, Some(place)) => format!("{place} = {};", self.random.u32(..9)),
            (12, _) => {
                let ty = self.pick(&[Type::Array, Type::Pointer]);
                return self.declare(ty);
            }
            (13 | 14, _) => match self
                .find(|it| !it.is_counter && !matches!(it.ty, Type::Array | Type::Pointer))
            {
                Some(it) => format!("{} = {};", it.name, self.value(it.ty)),
                None => return,
            },
            (15..=19, _) => "stop();".into(),
            (20 | 21, _) => format!("out = {value};"),
            (22, _) => format!("table[{} & 63] = {value};", self.integer(0)),
            (23, _) => format!("real = (i32){value} + 0.0; out = {} > 3;", self.float(1)),
            (24 | 25, _) => match (self.address(), self.random.u8(..5)) {
                (Some(it), 0) => format!("touch({it});"),
                (Some(it), 1) => format!("look({it});"),
                (Some(it), 2) => format!("out = peek({it});"),
                (Some(it), _) => format!("bump({it}, {value});"),
                (None, _) => return,
            },
            (26 | 27, Some(place)) if !self.functions.is_empty() => {
                let callee = self.random.usize(..self.functions.len());
                if self.repeats * self.functions[callee].repeats > MAX_REPEATS {
                    return;
                }
                let (call, result) = (self.call(callee), self.fresh(Type::Integer("u32"), false));
                let text = format!("u32 {0} = {call};\n{place} = {0};", result.name);
                self.in_scope.push(result);
                text
            }
            (28, _) if is_in_loop => {
                format!("if ({})\n{};", self.condition(), self.pick(&["break", "continue"]))
            }
            (26..=28, _) => "stop();".into(),
            (29..=33, _) => return self.choice(depth, is_in_loop),
            _ => return self.repetition(depth),
        };
        self.line(&text);
    }

    fn choice(&mut self, depth: u32, is_in_loop: bool) {
        if self.random.u8(..5) == 0 {
            let value = self.integer(0);
            self.line(&format!("switch ({value} & 3) {{"));
            for label in ["case 0", "case 1", "default"] {
                self.line(&format!("{label}: {{"));
                self.block(depth + 1, false);
                let end = self.pick(&["}", "} break;", "} break;"]);
                self.line(end);
            }
        } else {
            let condition = self.condition();
            self.line(&format!("if ({condition}) {{"));
            self.block(depth, is_in_loop);
            if self.random.bool() {
                self.line("} else {");
                self.block(depth, is_in_loop);
            }
        }
        self.line("}");
    }

    fn repetition(&mut self, depth: u32) {
        const TRIPS: u32 = 3;
        let form = self.random.u8(..8);
        let ty = Type::Integer(self.pick(&["i32", "i32", "u32", "i64", "u8"]));
        let counter = self.fresh(if form == 6 { Type::Pointer } else { ty }, true);
        let (i, declared) = (counter.name.clone(), counter.ty.declare(&counter.name));
        let count = match self.random.bool() {
            true => self.random.u32(2..=TRIPS + 1).to_string(),
            false => format!("(i32)(in[{}] & 3) + 1", self.random.u8(..8)),
        };
        let limit = self.fresh(Type::Integer("i32"), true);
        let n = limit.name.clone();
        if form == 7 || self.repeats * TRIPS > MAX_REPEATS {
            // One that makes no call, and is worth vectorizing.
            let (sum, value) = (self.fresh(Type::Integer("u32"), false), self.integer(0));
            let work = match self.random.bool() {
                true => format!("{} += table[{i}] ^ {i};", sum.name),
                false => format!("table[{i}] = {i} + {0};\n{0} += 3;", sum.name),
            };
            let trips = self.pick(&[4, 8, 16]);
            self.line(&format!("u32 {} = {value};\ni32 {n} = {count};\ni32 {i} = 0;", sum.name));
            self.line(&format!("for (; {i} < {n} * {trips}; {i}++) {{\n{work}\n}}"));
            return self.in_scope.extend([
                limit,
                Variable { ty: Type::Integer("i32"), ..counter },
                sum,
            ]);
        }
        self.line(&format!("i32 {n} = {count};"));
        self.in_scope.push(limit);
        let (start, end) = match form {
            0 | 1 => (format!("for ({declared} = 0; {i} < {n}; {i}++) {{"), "}".into()),
            2 => (format!("for ({declared} = {n}; {i} > 0; {i}--) {{"), "}".into()),
            3 => (format!("{declared} = 5;\nfor (; {i} < 5 + 3 * {n}; {i} += 3) {{"), "}".into()),
            4 => (format!("{declared} = {n};\nwhile ({i}-- > 0) {{"), "}".into()),
            5 => (format!("{declared} = 0;\ndo {{"), format!("}} while (++{i} < {n});")),
            _ => (
                format!("for (const {declared} = fixed; {i} != fixed + {n}; {i}++) {{"),
                "}".into(),
            ),
        };
        self.line(&start);
        self.in_scope.push(counter);
        self.repeats *= TRIPS;
        self.most_repeats = self.most_repeats.max(self.repeats);
        self.block(depth, true);
        self.repeats /= TRIPS;
        self.line(&end);
        if !(3..=5).contains(&form) {
            self.in_scope.pop();
        }
    }
}
