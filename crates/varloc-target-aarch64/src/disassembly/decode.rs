//! Decodes branches and data processing, by the groups of the A64 encoding index.

use crate::registers::Registers;
use smallvec::{SmallVec, smallvec};
use varloc_core::Reg;
use varloc_target::load_store::{Decoded, Next, Operation, Operations};
use varloc_target::{FunctionCode, Purpose};

/// An instruction's bits, and the registers that its fields name.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    bits: u32,
    pub(super) registers: &'a Registers,
}

pub(super) fn decode(registers: &Registers, code: &dyn FunctionCode, at: u64) -> Option<Decoded> {
    let bytes = code.bytes().get(usize::try_from(at).ok()?..)?.first_chunk()?;
    let word = Word { bits: u32::from_le_bytes(*bytes), registers };
    let (next, operations) = match word.field(25, 4) {
        // `udf`.
        0 if word.bits >> 16 == 0 => (Next::OneOf(SmallVec::new()), Operations::new()),
        0b1000 | 0b1001 => (Next::Following, word.with_immediate().into_iter().collect()),
        0b1010 | 0b1011 => word.control(code, at)?,
        0b0101 | 0b1101 => (Next::Following, word.on_registers().into_iter().collect()),
        0b0111 | 0b1111 => (Next::Following, word.on_vectors().into_iter().collect()),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => (Next::Following, word.load_or_store()?),
        _ => return None,
    };
    Some(Decoded { length: 4, next, operations })
}

impl Word<'_> {
    pub(super) fn field(self, low: u32, width: u32) -> u32 {
        self.bits >> low & ((1 << width) - 1)
    }

    pub(super) fn signed(self, low: u32, width: u32) -> i64 {
        ((self.bits << (32 - low - width)) as i32 >> (32 - width)).into()
    }

    pub(super) fn has(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    pub(super) fn is(self, mask: u32, pattern: u32) -> bool {
        self.bits & mask == pattern
    }

    /// The general register in a field, unless that is the zero register.
    pub(super) fn general(self, low: u32) -> Option<Reg> {
        self.registers.general.get(self.field(low, 5) as usize).copied()
    }

    pub(super) fn general_or_sp(self, low: u32) -> Reg {
        self.general(low).unwrap_or(self.registers.stack_pointer)
    }

    pub(super) fn vector(self, low: u32) -> Reg {
        self.registers.vectors[self.field(low, 5) as usize]
    }

    /// The size of an integer operation.
    fn width(self) -> u32 {
        if self.has(31) { 64 } else { 32 }
    }

    fn add(self, to: Reg, from: Reg, bits: u32, addend: i64) -> Operation {
        let from = self.registers.low(from, bits);
        from.map_or(Operation::Def(to), |from| Operation::Add { to, from, addend })
    }

    fn with_immediate(self) -> Option<Operation> {
        let (width, kind) = (self.width(), self.field(29, 2));
        let all = u64::MAX >> (64 - width);
        Some(match self.field(23, 3) {
            // `add` and `sub`. Those that set flags cannot write the stack pointer.
            0b010 => {
                let to = if self.has(29) { self.general(0)? } else { self.general_or_sp(0) };
                let amount = i64::from(self.field(10, 12) << (12 * self.field(22, 1)));
                let addend = if self.has(30) { -amount } else { amount };
                self.add(to, self.general_or_sp(5), width, addend)
            }
            // `orr` with the zero register.
            0b100 if kind == 0b01 && self.general(5).is_none() => {
                Operation::Constant { to: self.general_or_sp(0), value: self.bit_mask()? & all }
            }
            0b100 if kind != 0b11 => Operation::Def(self.general_or_sp(0)),
            // `movn`, `movz` and `movk`.
            0b101 => {
                let (to, shift) = (self.general(0)?, 16 * self.field(21, 2));
                let value = u64::from(self.field(5, 16)) << shift;
                match kind {
                    0b00 => Operation::Constant { to, value: !value & all },
                    0b10 => Operation::Constant { to, value },
                    _ => Operation::Insert { to, mask: 0xffff << shift | !all, value },
                }
            }
            // `sbfm` and `ubfm` from bit 0 are the extensions.
            0b110 if kind != 0b01 && self.field(16, 6) == 0 && self.general(5).is_some() => {
                self.add(self.general(0)?, self.general(5)?, self.field(10, 6) + 1, 0)
            }
            _ => Operation::Def(self.general(0)?),
        })
    }

    /// The immediate of a logical instruction: a rotated run of ones, repeated.
    fn bit_mask(self) -> Option<u64> {
        let (ones, rotation) = (self.field(10, 6), self.field(16, 6));
        let size = 1 << (self.field(22, 1) << 6 | !ones & 0x3f).checked_ilog2()?;
        let run = u64::MAX >> (63 - ones % size);
        let repeated = (0..64).step_by(size as usize).fold(0, |all, at| all | run << at);
        Some(repeated.rotate_right(rotation % size))
    }

    fn on_registers(self) -> Option<Operation> {
        // `mov`.
        if self.is(0x7fe0_ffe0, 0x2a00_03e0) {
            let (to, from) = (self.general(0)?, self.general(16));
            let zero = Operation::Constant { to, value: 0 };
            return Some(from.map_or(zero, |from| self.add(to, from, self.width(), 0)));
        }
        // `add` and `sub` with an extended register, which can name the stack pointer.
        if self.is(0x3fe0_0000, 0x0b20_0000) {
            let (to, left, subtracts) =
                (self.general_or_sp(0), self.general_or_sp(5), self.has(30));
            let right = self.general(16).filter(|_| self.has(31) && self.field(10, 5) == 0b11000);
            let sum = right.map(|right| Operation::Sum { to, left, right, subtracts });
            return Some(sum.unwrap_or(Operation::Def(to)));
        }
        let is_conditional_compare = self.is(0x1fe0_0000, 0x1a40_0000);
        self.general(0).filter(|_| !is_conditional_compare).map(Operation::Def)
    }

    fn on_vectors(self) -> Option<Operation> {
        let (to, from) = (self.vector(0), self.vector(5));
        let is_scalar = self.is(0x5f00_0000, 0x1e00_0000);
        let is_conversion = is_scalar && (!self.has(21) || self.field(10, 6) == 0);
        let is_comparison = self.field(10, 4) == 0b1000 || self.field(10, 2) == 0b01;
        let precision = [32, 64, 0, 16][self.field(22, 2) as usize];
        Some(match self.field(16, 5) {
            // `fmov` between the two kinds of register.
            0b00110 if is_conversion && self.has(21) => {
                self.add(self.general(0)?, from, precision, 0)
            }
            0b00111 if is_conversion && self.has(21) && self.general(5).is_some() => {
                self.add(to, self.general(5)?, precision, 0)
            }
            opcode if is_conversion && !matches!(opcode & 0b111, 0b010 | 0b011 | 0b111) => {
                Operation::Def(self.general(0)?)
            }
            _ if is_scalar && !is_conversion && is_comparison => return None,
            // `fmov`.
            _ if self.is(0xff3f_fc00, 0x1e20_4000) => self.add(to, from, precision, 0),
            // `orr` of a vector with itself.
            second if self.is(0xbfe0_fc00, 0x0ea0_1c00) && second == self.field(5, 5) => {
                self.add(to, from, 64 << self.field(30, 1), 0)
            }
            // `smov` and `umov`.
            _ if self.is(0xbfe0_ec00, 0x0e00_2c00) => Operation::Def(self.general(0)?),
            _ => Operation::Def(to),
        })
    }

    fn control(self, code: &dyn FunctionCode, at: u64) -> Option<(Next, Operations)> {
        let target = |low, width| at.checked_add_signed(4 * self.signed(low, width));
        let link = Operation::Def(self.registers.general[30]);
        let is_tail_call = || code.purpose(at) == Purpose::TailCall;
        let targets = match self.field(24, 8) {
            0x94..=0x97 => return Some((Next::Call, smallvec![link])),
            // `blr`, with or without authentication.
            0xd6 | 0xd7 if self.field(21, 3) == 1 => return Some((Next::Call, smallvec![link])),
            // A `b` that awaits its relocation, or `br`.
            0x14 if self.field(0, 26) == 0 && is_tail_call() => {
                return Some((Next::TailCall, Operations::new()));
            }
            0xd6 if self.field(21, 3) == 0 && is_tail_call() => {
                return Some((Next::TailCall, Operations::new()));
            }
            0x14..=0x17 => smallvec![target(0, 26)?],
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => smallvec![target(5, 19)?, at + 4],
            0x36 | 0x37 | 0xb6 | 0xb7 => smallvec![target(5, 14)?, at + 4],
            0xd6 if self.field(21, 3) == 0 => jump_table(code, at)?,
            // `ret`.
            0xd6 if self.field(21, 3) == 2 => SmallVec::new(),
            0xd4 | 0xd5 => return Some((Next::Following, self.system().into_iter().collect())),
            _ => return None,
        };
        Some((Next::OneOf(targets), Operations::new()))
    }

    fn system(self) -> Option<Operation> {
        match self.bits {
            // `xpaclri`.
            0xd503_20ff => Some(Operation::Def(self.registers.general[30])),
            // `paciaz`, `pacibsp`, `autiasp` and their like.
            _ if self.is(0xffff_ff1f, 0xd503_231f) => {
                Some(Operation::Sign { is_signed: !self.has(7) })
            }
            // `mrs`.
            _ if self.is(0xffe0_0000, 0xd520_0000) => self.general(0).map(Operation::Def),
            _ => None,
        }
    }
}

/// The table follows the jump, and has each target's distance from its start in 32 bits.
fn jump_table(code: &dyn FunctionCode, jump: u64) -> Option<SmallVec<[u64; 2]>> {
    let Purpose::JumpTable { entries } = code.purpose(jump) else { return None };
    let table = code.bytes().get(jump as usize + 4..)?.as_chunks().0.get(..entries)?;
    table.iter().map(|&it| (jump + 4).checked_add_signed(i32::from_le_bytes(it).into())).collect()
}
