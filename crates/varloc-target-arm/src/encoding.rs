//! Bit patterns, by which an instruction is recognized in an object's code.

use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_target::{Instruction, Operand, Pattern};

/// An opcode's bits, some of which come from its operands.
#[derive(Clone, Debug)]
pub(crate) struct Encoding {
    fixed: Pattern,
    fields: SmallVec<[Field; 4]>,
}

/// One run of an operand's bits.
#[derive(Clone, Copy, Debug)]
struct Field {
    operand: u8,
    /// The lowest bit of the run, in the operand and in the word.
    from: u8,
    to: u8,
    bits: u8,
}

impl Encoding {
    /// Reads a picture of the word, top bit first: `0` and `1` are fixed, `.` is free, and `a`, `b`…
    /// are the low bits of the first, second… operand. Bits above a shorter picture are 0.
    pub(crate) fn new(picture: &str) -> Encoding {
        let mut fixed = Pattern { mask: u32::MAX, bits: 0 };
        let mut fields = SmallVec::<[Field; 4]>::new();
        let mut taken = [0; 26];
        for (symbol, to) in picture.bytes().rev().filter(|&symbol| symbol != b' ').zip(0u8..32) {
            match symbol {
                b'0' => {}
                b'1' => fixed.bits |= 1 << to,
                b'a'..=b'z' => {
                    fixed.mask &= !(1 << to);
                    let operand = symbol - b'a';
                    let from = taken[usize::from(operand)];
                    taken[usize::from(operand)] += 1;
                    match fields.last_mut() {
                        Some(last) if last.operand == operand && last.to + last.bits == to => {
                            last.bits += 1;
                        }
                        _ => fields.push(Field { operand, from, to, bits: 1 }),
                    }
                }
                _ => fixed.mask &= !(1 << to),
            }
        }
        Encoding { fixed, fields }
    }

    pub(crate) fn pattern(&self, instruction: &Instruction<'_>, registers: &Registers) -> Pattern {
        let mut pattern = self.fixed;
        // The assembler adds the place of a pool entry to the offset.
        let is_symbolic = instruction.operands.contains(&Operand::Other);
        for field in &self.fields {
            let value = match instruction.operands.get(usize::from(field.operand)) {
                Some(&(Operand::Def(reg) | Operand::Use(reg))) => registers.core_number(reg),
                // A negative offset is encoded as a sign and a magnitude.
                Some(&Operand::Immediate(value)) if !is_symbolic => u32::try_from(value).ok(),
                _ => None,
            };
            if let Some(value) = value {
                let ones = (1 << field.bits) - 1;
                pattern.mask |= ones << field.to;
                pattern.bits |= (value >> field.from & ones) << field.to;
            }
        }
        pattern
    }
}

/// The 12 bits that encode an A32 immediate, where only one rotation can be meant.
pub(crate) fn small_immediate(value: i64) -> Option<Pattern> {
    u8::try_from(value).ok().map(|value| Pattern { mask: 0xfff, bits: value.into() })
}
