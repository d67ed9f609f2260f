//! What the common integer instructions compute. A write of 32 bits zeroes the rest.

use crate::describe::bit_pattern;
use crate::registers::Registers;
use varloc_core::Operator::*;
use varloc_core::{Computation, Reg};
use varloc_target::{Computed, Instruction, Operand};

type Value = Computation<Reg>;

pub(crate) fn computed(registers: &Registers, instruction: &Instruction<'_>) -> Option<Computed> {
    let Operand::Def(to) = *instruction.operands.first()? else { return None };
    let whole = Some(registers.whole(to)).filter(|it| registers.general.contains(it))?;
    let reader = Reader { registers, instruction, bits: registers.file.bits(to) };
    let opcode = instruction.opcode;
    let (name, kinds) = opcode.split_at(opcode.find(|it: char| it.is_ascii_lowercase())?);
    let value = match name.strip_prefix("LDR").or(name.strip_prefix("LDUR")) {
        Some(size) => reader.load(size, kinds),
        None => reader.arithmetic(name.strip_suffix(['W', 'X'])?, kinds),
    };
    Some(Computed::new(whole, value?.zero_extend(64)))
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
    /// The result's width.
    bits: u32,
}

impl Reader<'_> {
    fn register(&self, at: usize, bits: u32) -> Option<Value> {
        let reg =
            self.instruction.register(at).filter(|&it| self.registers.file.bits(it) >= bits)?;
        Some(if self.registers.is_zero(reg) {
            Value::constant(0, bits)
        } else {
            Value::input(reg, bits)
        })
    }

    fn arithmetic(&self, name: &str, kinds: &str) -> Option<Value> {
        let (bits, immediate) = (self.bits, |at| self.instruction.immediate(at));
        let left = self.register(1, bits)?;
        let (operator, inverts) = match name {
            "ADD" | "ADDS" => (Add, false),
            "SUB" | "SUBS" => (Sub, false),
            "AND" | "ANDS" => (And, false),
            "BIC" | "BICS" => (And, true),
            "ORR" | "ORN" => (Or, name == "ORN"),
            "EOR" | "EON" => (Xor, name == "EON"),
            "MADD" | "MSUB" if kinds == "rrr" => {
                let product = left.apply(Mul, self.register(2, bits)?);
                return Some(
                    self.register(3, bits)?.apply(if name == "MADD" { Add } else { Sub }, product),
                );
            }
            "UBFM" | "SBFM" => return self.bit_field(left, name == "SBFM"),
            _ => return None,
        };
        let right = match kinds {
            "ri" if !matches!(operator, Add | Sub) => {
                Value::constant(bit_pattern(immediate(2)?)?.cast_signed(), bits)
            }
            "rr" => self.register(2, bits)?,
            "rs" => {
                let shifts = [ShiftLeft, LogicalShiftRight, ArithmeticShiftRight];
                let shift = *shifts.get(usize::try_from(immediate(3)? >> 6).ok()?)?;
                self.register(2, bits)?.with(shift, immediate(3)? & 63)
            }
            "rx" | "rx64" => {
                let (extension, count) = (immediate(3)? >> 3, immediate(3)? & 7);
                let narrow = self.register(2, bits.min(8 << (extension & 3)))?;
                extend(narrow, extension & 4 != 0, bits).with(ShiftLeft, count)
            }
            _ => return None,
        };
        Some(left.apply(operator, if inverts { right.with(Xor, -1) } else { right }))
    }

    /// The bits up to the highest are rotated to the right, and extended.
    fn bit_field(&self, source: Value, is_signed: bool) -> Option<Value> {
        let place =
            |at| self.instruction.immediate(at).filter(|it| (0..self.bits.into()).contains(it));
        let (rotation, highest) = (place(2)?, place(3)?);
        let field = extend(source.zero_extend(highest as u32 + 1), is_signed, self.bits);
        Some(match (rotation <= highest, is_signed) {
            (true, true) => field.with(ArithmeticShiftRight, rotation),
            (true, false) => field.with(LogicalShiftRight, rotation),
            (false, _) => field.with(ShiftLeft, i64::from(self.bits) - rotation),
        })
    }

    fn load(&self, size: &str, mode: &str) -> Option<Value> {
        let scale = match size {
            "BB" | "SBW" | "SBX" => 0,
            "HH" | "SHW" | "SHX" => 1,
            "W" | "SW" => 2,
            "X" => 3,
            _ => return None,
        };
        let immediate = |at| self.instruction.immediate(at);
        let offset = match mode {
            "ui" => Value::constant(immediate(2)? << scale, 64),
            "i" => Value::constant(immediate(2)?, 64),
            "roW" | "roX" => {
                let index = self.register(2, if mode == "roW" { 32 } else { 64 })?;
                extend(index, immediate(3)? != 0, 64).with(ShiftLeft, scale * (immediate(4)? & 1))
            }
            _ => return None,
        };
        let loaded = self.register(1, 64)?.apply(Add, offset).load(8 << scale);
        Some(extend(loaded, size.starts_with('S'), self.bits))
    }
}

fn extend(value: Value, is_signed: bool, bits: u32) -> Value {
    if is_signed { value.sign_extend(bits) } else { value.zero_extend(bits) }
}
