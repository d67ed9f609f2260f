//! What the common integer instructions of A32 and Thumb compute.

use crate::registers::Registers;
use varloc_core::Operator::{self, *};
use varloc_core::{Computation, Reg};
use varloc_target::{Computed, Instruction, Operand};

type Value = Computation<Reg>;

pub(crate) fn computed(registers: &Registers, instruction: &Instruction<'_>) -> Option<Computed> {
    let Operand::Def(to) = *instruction.operands.first()? else { return None };
    let (reader, opcode) = (Reader { registers, instruction }, instruction.opcode);
    let value = match (opcode.strip_prefix("t2"), opcode.strip_prefix('t')) {
        (Some(name), _) => reader.load(name, true).or_else(|| reader.wide(name)),
        (None, Some(name)) => reader.narrow(name),
        (None, None) => reader.load(opcode, false).or_else(|| reader.wide(opcode)),
    };
    Some(Computed::new(to, value?))
}

/// An operation on two values, by its mnemonic.
fn binary(name: &str, left: Value, right: Value) -> Option<Value> {
    Some(match name {
        "ADD" => left.apply(Add, right),
        "SUB" => left.apply(Sub, right),
        "RSB" => right.apply(Sub, left),
        "MUL" => left.apply(Mul, right),
        "AND" => left.apply(And, right),
        "BIC" => left.apply(And, right.with(Xor, -1)),
        "ORR" => left.apply(Or, right),
        "ORN" => left.apply(Or, right.with(Xor, -1)),
        "EOR" => left.apply(Xor, right),
        _ => return None,
    })
}

fn shift(name: &str) -> Option<Operator> {
    let all = [("LSL", ShiftLeft), ("LSR", LogicalShiftRight), ("ASR", ArithmeticShiftRight)];
    all.into_iter().find(|it| it.0 == name).map(|it| it.1)
}

/// LLVM numbers the kinds of shift from 1.
fn shifted(value: Value, kind: i64, count: i64) -> Option<Value> {
    match (kind, count) {
        (0 | 2, 0) => Some(value),
        (1, 1..32) => Some(value.with(ArithmeticShiftRight, count)),
        (2, 1..32) => Some(value.with(ShiftLeft, count)),
        (3, 1..32) => Some(value.with(LogicalShiftRight, count)),
        _ => None,
    }
}

/// A word from the bytes that a load's letters name.
fn loaded(address: Value, size: &str) -> Option<Value> {
    Some(match size {
        "" => address.load(32),
        "B" => address.load(8).zero_extend(32),
        "H" => address.load(16).zero_extend(32),
        "SB" => address.load(8).sign_extend(32),
        "SH" => address.load(16).sign_extend(32),
        _ => return None,
    })
}

/// A name's capitals, and then the letters for its operands.
fn split(name: &str) -> (&str, &str) {
    name.split_at(name.find(|it: char| it.is_ascii_lowercase()).unwrap_or(name.len()))
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
}

impl Reader<'_> {
    fn register(&self, at: usize) -> Option<Value> {
        // The program counter changes without a def, so it holds no value.
        let reg = self.instruction.register(at).filter(|&it| it != self.registers.pc())?;
        Some(Value::input(reg, 32))
    }

    fn immediate(&self, at: usize) -> Option<i64> {
        self.instruction.immediate(at)
    }

    /// A register, and then its shift.
    fn shifted(&self, at: usize) -> Option<Value> {
        let encoded = self.immediate(at + 1)?;
        shifted(self.register(at)?, encoded & 7, encoded >> 3)
    }

    fn extended(&self, name: &str) -> Option<Value> {
        let narrow = self.register(1)?.zero_extend(if name.ends_with('B') { 8 } else { 16 });
        Some(if name.starts_with('S') { narrow.sign_extend(32) } else { narrow.zero_extend(32) })
    }

    /// An instruction of 32 bits that is no load.
    fn wide(&self, opcode: &str) -> Option<Value> {
        match split(opcode) {
            ("MOV", "si") => self.shifted(1),
            ("MVN", "r") => Some(self.register(1)?.with(Xor, -1)),
            ("BFC", "") => Some(self.register(1)?.with(And, self.immediate(2)?)),
            ("MUL", "") => binary("MUL", self.register(1)?, self.register(2)?),
            ("MLA", "") => {
                Some(self.register(3)?.apply(Add, self.register(1)?.apply(Mul, self.register(2)?)))
            }
            (name @ ("UXTB" | "UXTH" | "SXTB" | "SXTH"), "") if self.immediate(2) == Some(0) => {
                self.extended(name)
            }
            (name @ ("UBFX" | "SBFX"), "") => {
                // The width is given less one.
                let first = self.immediate(2).filter(|it| (0..32).contains(it))?;
                let bits = self.immediate(3).filter(|it| (0..32 - first).contains(it))? as u32 + 1;
                let field = self.register(1)?.with(LogicalShiftRight, first).zero_extend(bits);
                Some(if name == "SBFX" { field.sign_extend(32) } else { field.zero_extend(32) })
            }
            (name @ ("LSL" | "LSR" | "ASR"), "ri") => Some(
                self.register(1)?
                    .with(shift(name)?, self.immediate(2).filter(|it| (1..32).contains(it))?),
            ),
            (name, "ri") => {
                binary(name, self.register(1)?, Value::constant(self.immediate(2)?, 32))
            }
            (name, "rr") => binary(name, self.register(1)?, self.register(2)?),
            (name, "rsi" | "rs") => binary(name, self.register(1)?, self.shifted(2)?),
            _ => None,
        }
    }

    fn load(&self, opcode: &str, is_thumb: bool) -> Option<Value> {
        let (size, mode) = split(opcode.strip_prefix("LDR")?);
        let base = self.register(1)?;
        let signed = |is_negative| if is_negative { Sub } else { Add };
        let address = match mode {
            // The most negative immediate stands for "minus zero".
            "i12" | "i8" => {
                base.with(Add, self.immediate(2).filter(|it| it.unsigned_abs() < 1 << 12)?)
            }
            "s" if is_thumb => base.apply(Add, shifted(self.register(2)?, 2, self.immediate(3)?)?),
            "rs" => {
                let encoded = self.immediate(3)?;
                let index = shifted(self.register(2)?, encoded >> 13, encoded & 0xfff)?;
                base.apply(signed(encoded >> 12 & 1 == 1), index)
            }
            "" if !size.is_empty() => {
                let encoded = self.immediate(3)?;
                let offset = match self.instruction.operands.get(2)? {
                    Operand::NoRegister => Value::constant(encoded & 0xff, 32),
                    _ => self.register(2)?,
                };
                base.apply(signed(encoded >> 8 & 1 == 1), offset)
            }
            _ => return None,
        };
        loaded(address, size)
    }

    /// An instruction of 16 bits. Most have the flags as their second operand.
    fn narrow(&self, opcode: &str) -> Option<Value> {
        match split(opcode) {
            (name @ ("UXTB" | "UXTH" | "SXTB" | "SXTH"), "") => self.extended(name),
            ("ADD", "hirr") => binary("ADD", self.register(1)?, self.register(2)?),
            ("RSB", "") => binary("RSB", self.register(2)?, Value::constant(0, 32)),
            ("MVN", "") => Some(self.register(2)?.with(Xor, -1)),
            (name @ ("LSL" | "LSR" | "ASR"), "ri") => Some(
                self.register(2)?
                    .with(shift(name)?, self.immediate(3).filter(|it| (1..32).contains(it))?),
            ),
            (name, mode) if let Some(size) = name.strip_prefix("LDR") => {
                let offset = match (size, mode) {
                    ("B", "i") => Value::constant(self.immediate(2)?, 32),
                    ("H", "i") => Value::constant(self.immediate(2)?.checked_mul(2)?, 32),
                    (_, "r") | ("SB" | "SH", "") => self.register(2)?,
                    _ => return None,
                };
                loaded(self.register(1)?.apply(Add, offset), size)
            }
            (name, "" | "rr") => binary(name, self.register(2)?, self.register(3)?),
            _ => None,
        }
    }
}
