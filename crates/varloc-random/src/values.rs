//! Operands, and single instructions that compute an integer.

use crate::WIDTHS;
use crate::builder::{Builder, Integer};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Builder<'_> {
    pub(crate) fn width(&mut self) -> u32 {
        if self.one_in(3) { self.pick(&WIDTHS) } else { self.pick(&[8, 16, 32, 32, 64]) }
    }

    /// Some integer in reach; often the newest, so that chains form.
    pub(crate) fn any(&mut self) -> Integer {
        let count = self.integers.len();
        let index = if self.one_in(2) { count - 1 } else { self.rng.usize(..count) };
        self.integers[index].clone()
    }

    pub(crate) fn constant(&mut self, bits: u32) -> String {
        let power = 1u128 << self.rng.u32(..bits);
        let (sign, small, any) = (1u128 << (bits - 1), self.rng.u128(..20), self.rng.u128(..));
        let edges = [0, 1, u128::MAX, sign, sign - 1, power, power - 1, power.wrapping_neg()];
        let value = match self.one_in(2) {
            true => self.pick(&edges),
            false => self.pick(&[small, small, small.wrapping_neg(), any]),
        };
        (((value << (128 - bits)) as i128) >> (128 - bits)).to_string()
    }

    /// An integer of this width, cast from another if there is none.
    pub(crate) fn register(&mut self, bits: u32) -> String {
        let fitting: Vec<_> = self.integers.iter().filter(|it| it.bits == bits).collect();
        match self.rng.choice(fitting).map(|it| it.name.clone()) {
            Some(name) => name,
            None => {
                let source = self.any();
                self.cast(&source, bits)
            }
        }
    }

    pub(crate) fn operand(&mut self, bits: u32) -> String {
        if self.one_in(3) { self.constant(bits) } else { self.register(bits) }
    }

    pub(crate) fn cast(&mut self, source: &Integer, bits: u32) -> String {
        let opcode = match bits.cmp(&source.bits) {
            std::cmp::Ordering::Equal => return source.name.clone(),
            std::cmp::Ordering::Less if self.one_in(16) => self.pick(&["trunc nuw", "trunc nsw"]),
            std::cmp::Ordering::Less => "trunc",
            std::cmp::Ordering::Greater if self.one_in(16) => "zext nneg",
            std::cmp::Ordering::Greater => self.pick(&["zext", "sext"]),
        };
        self.integer(bits, &format!("{opcode} i{} {} to i{bits}", source.bits, source.name))
    }

    pub(crate) fn binary(&mut self, opcode: &str, bits: u32, left: &str, right: &str) -> String {
        self.integer(bits, &format!("{opcode} i{bits} {left}, {right}"))
    }

    /// A binary operator that is seldom poison or undefined.
    pub(crate) fn arithmetic(&mut self, left: &Integer) -> String {
        let bits = left.bits;
        let (opcode, flag) = self.pick(&[
            ("add", "nsw"),
            ("add", "nuw"),
            ("sub", "nsw"),
            ("sub", "nuw"),
            ("mul", "nsw"),
            ("mul", "nuw"),
            ("and", ""),
            ("or", "disjoint"),
            ("xor", ""),
            ("shl", "nuw"),
            ("shl", "nsw"),
            ("lshr", "exact"),
            ("ashr", "exact"),
            ("udiv", "exact"),
            ("sdiv", "exact"),
            ("urem", ""),
            ("srem", ""),
        ]);
        // In one bit, the only divisor is -1, which overflows.
        let opcode = if bits == 1 && matches!(opcode, "sdiv" | "srem") { "udiv" } else { opcode };
        let is_shift = opcode.contains("sh");
        let is_division = opcode.ends_with("div") || opcode.ends_with("rem");
        let mut right = self.operand(bits);
        if is_shift && right.starts_with('%') {
            right = self.binary("and", bits, &right, &((1 << bits.ilog2()) - 1).to_string());
        } else if is_shift {
            right = self.rng.u32(..bits).to_string();
        } else if is_division && (right == "0" || right.starts_with('%') && !self.one_in(10)) {
            right = self.binary("or", bits, &right, "1");
        }
        let flagged = !flag.is_empty() && self.one_in(12);
        let opcode = if flagged { format!("{opcode} {flag}") } else { opcode.to_owned() };
        match !is_shift && !is_division && self.one_in(4) {
            true => self.binary(&opcode, bits, &right, &left.name),
            false => self.binary(&opcode, bits, &left.name, &right),
        }
    }

    pub(crate) fn compare(&mut self) -> String {
        let Integer { name, bits } = self.any();
        let (predicate, other) = (self.pick(&PREDICATES), self.operand(bits));
        self.integer(1, &format!("icmp {predicate} i{bits} {name}, {other}"))
    }

    /// Adds one computation on what is in reach.
    pub(crate) fn value(&mut self) {
        let source = self.any();
        let Integer { name, bits } = &source;
        let bits = *bits;
        match self.rng.u32(..20) {
            0..9 => self.arithmetic(&source),
            9..13 => {
                let width = self.width();
                self.cast(&source, width)
            }
            13..15 => self.compare(),
            15 => {
                let (condition, other) = (self.compare(), self.operand(bits));
                let select = format!("select i1 {condition}, i{bits} {name}, i{bits} {other}");
                self.integer(bits, &select)
            }
            16 => self.integer(bits, &format!("freeze i{bits} {name}")),
            17 => self.checked(&source),
            _ => self.intrinsic(&source),
        };
    }

    fn intrinsic(&mut self, Integer { name, bits }: &Integer) -> String {
        let ty = format!("i{bits}");
        let callee = self.pick(&["umin", "umax", "smin", "smax", "abs", "fshl", "fshr", "ctpop"]);
        let mut arguments = vec![(ty.as_str(), name.clone())];
        match callee {
            "abs" => arguments.push(("i1", self.one_in(4).to_string())),
            "fshl" | "fshr" => {
                let low = if self.one_in(4) { self.operand(*bits) } else { name.clone() };
                arguments.extend([(ty.as_str(), low), (&ty, self.operand(*bits))]);
            }
            "ctpop" => {}
            _ => arguments.push((&ty, self.operand(*bits))),
        }
        let types: Vec<_> = arguments.iter().map(|(ty, _)| *ty).collect();
        let typed: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        self.declare(format!("{ty} @llvm.{callee}.{ty}({})", types.join(", ")));
        self.integer(*bits, &format!("call {ty} @llvm.{callee}.{ty}({})", typed.join(", ")))
    }

    fn checked(&mut self, Integer { name, bits }: &Integer) -> String {
        let operation = self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]);
        let (pair, other) = (format!("{{ i{bits}, i1 }}"), self.operand(*bits));
        let callee = format!("{pair} @llvm.{operation}.with.overflow.i{bits}");
        self.declare(format!("{callee}(i{bits}, i{bits})"));
        let both = self.temporary(&format!("call {callee}(i{bits} {name}, i{bits} {other})"));
        if self.one_in(2) {
            self.integer(1, &format!("extractvalue {pair} {both}, 1"));
        }
        self.integer(*bits, &format!("extractvalue {pair} {both}, 0"))
    }
}
