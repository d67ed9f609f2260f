//! Short sequences on which a particular pass fires.

use crate::builder::{Builder, Integer};

impl Builder<'_> {
    pub(crate) fn pattern(&mut self) {
        let source = self.any();
        match self.rng.u32(..7) {
            0 | 1 => self.dead_bits(source),
            2 => self.through_another_width(&source),
            3 => self.repeated(&source),
            4 => self.chain(&source),
            5 => self.identity(&source),
            _ => self.overwritten_store(),
        }
    }

    /// A few operations, of whose result only some bits are used.
    fn dead_bits(&mut self, mut value: Integer) {
        let bits = self.pick(&[16, 32, 64, 128]);
        value = Integer { name: self.cast(&value, bits), bits };
        for _ in 0..self.rng.u32(..3) {
            value.name = self.arithmetic(&value);
        }
        let amount = self.rng.u32(1..bits.min(63));
        let used = match self.rng.u32(..4) {
            0 => Integer { name: self.cast(&value, 8), bits: 8 },
            kind => {
                let (opcode, constant) = match kind {
                    1 => ("and", (1u64 << amount) - 1),
                    2 => ("shl", amount.into()),
                    _ => ("lshr", amount.into()),
                };
                let name = self.binary(opcode, bits, &value.name, &constant.to_string());
                Integer { name, bits }
            }
        };
        self.consume(&used.name, used.bits);
    }

    fn through_another_width(&mut self, source: &Integer) {
        let (bits, last) = (self.width(), self.width());
        let mut middle = Integer { name: self.cast(source, bits), bits };
        if !self.one_in(3) {
            middle.name = self.arithmetic(&middle);
        }
        let bits = self.pick(&[source.bits, last]);
        let result = self.cast(&middle, bits);
        self.consume(&result, bits);
    }

    fn repeated(&mut self, Integer { name, bits }: &Integer) {
        let (opcode, other) = (self.pick(&["add", "sub", "mul"]), self.operand(*bits));
        let flag = self.pick(&["", "", " nsw", " nuw"]);
        self.binary(&format!("{opcode}{flag}"), *bits, name, &other);
        self.observe();
        let second = match self.one_in(3) {
            true => self.binary(opcode, *bits, &other, name),
            false => self.binary(opcode, *bits, name, &other),
        };
        self.consume(&second, *bits);
    }

    fn chain(&mut self, Integer { name, bits }: &Integer) {
        let opcode = self.pick(&["add", "add", "mul", "and", "or", "xor"]);
        let mut last = name.clone();
        for _ in 0..self.rng.u32(2..6) {
            let opcode = if opcode == "add" && self.one_in(4) { "sub" } else { opcode };
            let other = self.operand(*bits);
            last = self.binary(opcode, *bits, &last, &other);
        }
        self.consume(&last, *bits);
    }

    fn identity(&mut self, Integer { name, bits }: &Integer) {
        let opcode = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
        let other = self.pick(&["0", "1", "-1", name]);
        let result = self.binary(opcode, *bits, name, other);
        self.consume(&result, *bits);
    }

    fn overwritten_store(&mut self) {
        let address = self.address();
        let bits = self.store(&address);
        if self.one_in(2) {
            self.integer(bits, &format!("load i{bits}, ptr {address}, align 1"));
        }
        self.store(&address);
    }
}
