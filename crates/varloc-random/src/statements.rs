//! Memory, observable effects and control flow.

use crate::builder::{Builder, Integer};

/// How deep diamonds and loops nest.
const MAX_NESTING: u32 = 2;

impl Builder<'_> {
    pub(crate) fn statements(&mut self, count: usize, nesting: u32) {
        for _ in 0..count {
            match self.rng.u32(..24) {
                0..4 => self.pattern(),
                4..7 => self.observe(),
                7 => self.load(),
                8 => {
                    let address = self.address();
                    self.store(&address);
                }
                9 | 10 if nesting < MAX_NESTING => self.diamond(nesting + 1),
                11 | 12 if nesting < MAX_NESTING => self.counted_loop(nesting + 1),
                _ => self.value(),
            }
        }
    }

    /// Something that no pass may remove, which may keep a value alive.
    pub(crate) fn observe(&mut self) {
        let Integer { name, bits } = self.any();
        match self.rng.u32(..3) {
            0 => {
                self.declare("void @stop()".to_owned());
                self.emit("call void @stop()");
            }
            1 => self.emit(&format!("store volatile i{bits} {name}, ptr @sink")),
            _ => self.consume(&name, bits),
        }
    }

    pub(crate) fn consume(&mut self, name: &str, bits: u32) {
        self.declare(format!("void @use{bits}(i{bits})"));
        self.emit(&format!("call void @use{bits}(i{bits} {name})"));
    }

    /// An address with 16 bytes after it.
    pub(crate) fn address(&mut self) -> String {
        let base = self.pick(&["%p", "%p", "%local", "@table"]);
        let inbounds = self.pick(&["", " inbounds"]);
        let indices = match self.rng.u32(..5) {
            0 => return base.to_owned(),
            1 => format!("i8, ptr {base}, i32 {}", self.rng.u32(..48)),
            2 => format!("{{ i8, i32, [4 x i16] }}, ptr {base}, i32 1, i32 2, i64 3"),
            _ => {
                let bits = self.pick(&[8, 16, 32, 64]);
                let mut index = self.register(bits);
                if base != "%p" || self.one_in(2) {
                    index = self.binary("and", bits, &index, "3");
                }
                format!("{}, ptr {base}, i{bits} {index}", self.pick(&["i8", "i32", "[3 x i32]"]))
            }
        };
        let address = self.temporary(&format!("getelementptr{inbounds} {indices}"));
        self.assign(&format!("ptr {address}"), self.address_bits);
        if self.one_in(4) {
            let bits = self.width();
            self.integer(bits, &format!("ptrtoint ptr {address} to i{bits}"));
        }
        address
    }

    fn load(&mut self) {
        let (address, bits) = (self.address(), self.pick(&[8, 16, 32, 64, 128]));
        self.integer(bits, &format!("load i{bits}, ptr {address}, align 1"));
    }

    pub(crate) fn store(&mut self, address: &str) -> u32 {
        let bits = self.pick(&[8, 16, 32, 32, 64]);
        let value = self.operand(bits);
        self.emit(&format!("store i{bits} {value}, ptr {address}, align 1"));
        bits
    }

    fn diamond(&mut self, nesting: u32) {
        let (condition, bits) = (self.compare(), self.width());
        let [then, otherwise, join] = ["then", "else", "join"].map(|it| self.fresh(it));
        self.emit(&format!("br i1 {condition}, label %{then}, label %{otherwise}"));
        let in_reach = self.integers.len();
        let incoming = [then, otherwise].map(|label| {
            self.start_block(&label);
            let count = self.rng.usize(..4);
            self.statements(count, nesting);
            let value = self.operand(bits);
            self.emit(&format!("br label %{join}"));
            self.integers.truncate(in_reach);
            format!("[ {value}, %{} ]", self.block)
        });
        self.start_block(&join);
        self.integer(bits, &format!("phi i{bits} {}", incoming.join(", ")));
    }

    /// A loop of one to four rounds. Its body's values stay in reach after it.
    fn counted_loop(&mut self, nesting: u32) {
        let (bits, limit) = (self.width(), self.register(8));
        let (start, limit) = (self.operand(bits), self.binary("and", 8, &limit, "3"));
        let [head, latch, exit] = ["loop", "latch", "exit"].map(|it| self.fresh(it));
        let [next, carried] = ["%next", "%carried"].map(|it| self.fresh(it));
        let entry = self.block.clone();
        self.emit(&format!("br label %{head}"));

        self.start_block(&head);
        let counter = self.temporary(&format!("phi i8 [ 0, %{entry} ], [ {next}, %{latch} ]"));
        let sum =
            self.temporary(&format!("phi i{bits} [ {start}, %{entry} ], [ {carried}, %{latch} ]"));
        let invariant = self.any();
        self.keep(&counter, 8);
        self.keep(&sum, bits);
        self.arithmetic(&invariant);
        let count = self.rng.usize(1..5);
        self.statements(count, nesting);
        self.emit(&format!("br label %{latch}"));

        self.start_block(&latch);
        let (opcode, step) = (self.pick(&["add", "xor", "mul"]), self.operand(bits));
        self.emit(&format!("{carried} = {opcode} i{bits} {sum}, {step}"));
        self.emit(&format!("{next} = add i8 {counter}, 1"));
        self.keep(&next, 8);
        self.keep(&carried, bits);
        self.value();
        let again = self.temporary(&format!("icmp ult i8 {counter}, {limit}"));
        self.emit(&format!("br i1 {again}, label %{head}, label %{exit}"));
        self.start_block(&exit);
    }
}
