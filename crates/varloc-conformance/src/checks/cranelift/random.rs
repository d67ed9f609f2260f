//! Random programs of the example's language that end, and never divide by zero.

use super::syntax::{INT, TYPES, Type};
use fastrand::Rng;

/// A program with one statement on each line. Even seeds use only `i64`.
pub(super) fn program(seed: u64) -> String {
    let (text, functions, visible) = Default::default();
    let (rng, is_mixed) = (Rng::with_seed(seed), seed % 2 == 1);
    let mut writer = Writer { rng, is_mixed, text, functions, visible, names: 0, calls_left: 0 };
    for name in ["first", "second", "third", "main"] {
        writer.function(name);
    }
    writer.text
}

struct Writer {
    rng: Rng,
    is_mixed: bool,
    text: String,
    /// Each with the types of its parameters.
    functions: Vec<(&'static str, Vec<Type>)>,
    visible: Vec<Variable>,
    names: usize,
    calls_left: u32,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// Only its loop assigns it.
    is_counter: bool,
}

impl Writer {
    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{:1$}{text}\n", "", depth * 4);
    }

    fn pick_type(&mut self) -> (&'static str, Type) {
        if self.is_mixed { TYPES[self.rng.usize(..TYPES.len())] } else { ("i64", INT) }
    }

    fn declare(&mut self, ty: Type, is_counter: bool) -> String {
        self.names += 1;
        self.visible.push(Variable { name: format!("v{}", self.names), ty, is_counter });
        format!("v{}", self.names)
    }

    fn function(&mut self, name: &'static str) {
        let count = if name == "main" { 0 } else { self.rng.usize(1..10) };
        let types: Vec<_> = (0..count).map(|_| self.pick_type()).collect();
        let parameters =
            types.iter().map(|&(text, ty)| format!("{}: {text}", self.declare(ty, false)));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let (text, result) = if name == "main" { ("i64", INT) } else { self.pick_type() };
        self.line(0, &format!("fn {name}({parameters}): {text} {{"));
        self.calls_left = 1;
        for _ in 0..self.rng.u32(1..8) {
            self.declaration(1);
        }
        if let Some(callee) = self.functions.len().checked_sub(1) {
            let call = self.call(callee);
            let name = self.declare(INT, false);
            self.line(1, &format!("let {name} = {call}"));
        }
        for _ in 0..self.rng.u32(4..14) {
            self.statement(1);
        }
        // The more is read at the end, the more has to stay in registers.
        let share = self.rng.f32();
        let mut kept = vec![self.expression(result, 1)];
        kept.extend(self.visible.drain(..).filter(|_| self.rng.f32() < share).map(|it| it.name));
        self.line(1, &format!("return {}", kept.join(" + ")));
        self.line(0, "}");
        self.functions.push((name, types.into_iter().map(|(_, ty)| ty).collect()));
    }

    fn declaration(&mut self, depth: usize) {
        let (text, ty) = self.pick_type();
        let keyword = if self.rng.u32(..12) == 0 { "slot" } else { "let" };
        let (value, name) = (self.expression(ty, 2), self.declare(ty, false));
        self.line(depth, &format!("{keyword} {name}: {text} = {value}"));
    }

    fn statements(&mut self, depth: usize) {
        let outer = self.visible.len();
        (0..self.rng.u32(..5)).for_each(|_| self.statement(depth));
        if self.rng.u32(..24) == 0 && depth > 2 {
            self.line(depth, "return 1");
        }
        self.visible.truncate(outer);
    }

    fn statement(&mut self, depth: usize) {
        let target = self.rng.choice(&self.visible).filter(|it| !it.is_counter).cloned();
        match (self.rng.u32(..if depth < 3 { 16 } else { 11 }), target) {
            (4..10, Some(Variable { name, ty, .. })) => {
                let value = self.expression(ty, 2);
                self.line(depth, &format!("{name} = {value}"));
            }
            (..10, _) => self.declaration(depth),
            (10, _) => {
                let value = self.expression(INT, 1);
                self.line(depth, &format!("print {value}"));
            }
            (11 | 12, _) => {
                let (counter, trips) = (self.declare(INT, true), self.rng.u32(1..4));
                self.line(depth, &format!("let {counter} = 0"));
                self.line(depth, &format!("while {counter} < {trips} {{"));
                self.statements(depth + 1);
                self.line(depth + 1, &format!("{counter} = {counter} + 1"));
                self.line(depth, "}");
            }
            _ => self.branch(depth),
        }
    }

    fn branch(&mut self, depth: usize) {
        let [a, b] = [(); 2].map(|()| self.expression(INT, 1));
        let (head, separator, arms) = match self.rng.u32(..6) {
            0 => (format!("switch {a} & 3 {{"), "} or {", self.rng.u32(1..5)),
            1 => (format!("rarely {a} & 1 {{"), "} else {", self.rng.u32(1..3)),
            _ => (format!("if {a} < {b} {{"), "} else {", self.rng.u32(1..3)),
        };
        for arm in 0..arms {
            self.line(depth, if arm == 0 { &head } else { separator });
            self.statements(depth + 1);
        }
        self.line(depth, "}");
    }

    fn call(&mut self, callee: usize) -> String {
        let (name, types) = self.functions[callee].clone();
        let arguments: Vec<_> = types.into_iter().map(|ty| self.expression(ty, 1)).collect();
        format!("{name}({})", arguments.join(", "))
    }

    fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 || self.rng.u32(..4) == 0 {
            return match (self.rng.u32(..10), self.rng.choice(&self.visible)) {
                (..7, Some(variable)) => variable.name.clone(),
                (7, _) => (self.rng.i64(-i64::MAX..) >> self.rng.u32(..56)).to_string(),
                _ => self.rng.i32(-3..17).to_string(),
            };
        }
        if self.calls_left > 0 && !self.functions.is_empty() && self.rng.u32(..16) == 0 {
            self.calls_left -= 1;
            return self.call(0);
        }
        const OPERATORS: [&str; 18] = [
            "+", "+", "+", "-", "-", "*", "*", "<", ">", "==", "!=", "&", "|", "^", "<<", ">>",
            "/", "%",
        ];
        let count = match ty {
            Type::Float(_) => 11,
            Type::Signed(128) | Type::Unsigned(128) => 16,
            _ => 18,
        };
        let operator = OPERATORS[self.rng.usize(..count)];
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth - 1));
        match operator {
            "/" | "%" if self.rng.bool() => format!("({a} {operator} {})", self.rng.u32(1..100)),
            "/" | "%" => format!("({a} {operator} ({b} & 63 | 1))"),
            _ => format!("({a} {operator} {b})"),
        }
    }
}
