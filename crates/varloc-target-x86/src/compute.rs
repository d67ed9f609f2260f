//! What the common integer instructions compute. LLVM names them by operation, width and operands.

use crate::registers::Registers;
use varloc_core::{Computation, Operator, Reg};
use varloc_target::{Computed, Instruction, Operand};

type Value = Computation<Reg>;

pub(crate) fn computed(registers: &Registers, instruction: &Instruction<'_>) -> Option<Computed> {
    let Operand::Def(to) = *instruction.operands.first()? else { return None };
    let opcode = instruction.opcode.trim_end_matches("_NOREX");
    let (name, rest) = opcode.split_at(opcode.find(|it: char| it.is_ascii_digit())?);
    let kinds = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '_');
    let bits =
        Some(registers.file.bits(to)).filter(|&it| it <= 64 && !registers.is_high_byte(to))?;
    let reader = Reader { registers, instruction, bits };
    let value = match (name, kinds) {
        ("MOV", "rm") => reader.memory(1, bits)?,
        ("MOVZX" | "MOVSX", _) => {
            let narrow = reader.memory(1, kinds.strip_prefix("rm")?.parse().ok()?)?;
            if name == "MOVSX" { narrow.sign_extend(bits) } else { narrow.zero_extend(bits) }
        }
        ("LEA", "r") => reader.address(1, bits)?,
        ("NEG", "r") => Value::constant(0, bits).apply(Operator::Sub, reader.register(1, bits)?),
        ("NOT", "r") => reader.register(1, bits)?.with(Operator::Xor, -1),
        ("IMUL", "rri" | "rri8" | "rri32") => reader.binary(Operator::Mul, "ri")?,
        _ => reader.binary(operator(name)?, kinds)?,
    };
    Some(match bits {
        32 => Computed::new(registers.whole(to), value.zero_extend(64)),
        _ => Computed::new(to, value),
    })
}

fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        "ADD" => Operator::Add,
        "SUB" => Operator::Sub,
        "IMUL" => Operator::Mul,
        "AND" => Operator::And,
        "OR" => Operator::Or,
        "XOR" => Operator::Xor,
        "SHL" => Operator::ShiftLeft,
        "SHR" => Operator::LogicalShiftRight,
        "SAR" => Operator::ArithmeticShiftRight,
        _ => return None,
    })
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
    bits: u32,
}

impl Reader<'_> {
    fn register(&self, at: usize, bits: u32) -> Option<Value> {
        let (registers, reg) = (self.registers, self.instruction.register(at)?);
        // Only a general register has a low byte. The program counter holds no value.
        let is_general = registers.low(reg, 8).is_some() && registers.file.bits(reg) >= bits;
        is_general.then(|| Value::input(reg, bits))
    }

    fn binary(&self, operator: Operator, kinds: &str) -> Option<Value> {
        let (left, bits) = (self.register(1, self.bits)?, self.bits);
        let is_shift = matches!(
            operator,
            Operator::ShiftLeft | Operator::LogicalShiftRight | Operator::ArithmeticShiftRight
        );
        Some(match kinds {
            "rr" => left.apply(operator, self.register(2, bits)?),
            "rm" => left.apply(operator, self.memory(2, bits)?),
            "ri" | "ri8" | "ri32" => {
                let fits = |it: &i64| !is_shift || (0..bits.into()).contains(it);
                left.with(operator, (self.instruction.immediate(2).filter(fits)? as i32).into())
            }
            _ => return None,
        })
    }

    fn memory(&self, at: usize, bits: u32) -> Option<Value> {
        Some(self.address(at, 64)?.load(bits))
    }

    /// The low bits of a base, plus a scaled index, plus a constant.
    fn address(&self, at: usize, bits: u32) -> Option<Value> {
        use Operand::{Immediate, NoRegister};
        let &[base, Immediate(scale), index, Immediate(offset), NoRegister] =
            self.instruction.operands.get(at..at + 5)?
        else {
            return None;
        };
        let scaled = || {
            Some(
                self.register(at + 2, bits)?
                    .with(Operator::ShiftLeft, scale.checked_ilog2()?.into()),
            )
        };
        let sum = match (base, index) {
            (_, NoRegister) => self.register(at, bits)?,
            (NoRegister, _) => scaled()?,
            _ => self.register(at, bits)?.apply(Operator::Add, scaled()?),
        };
        Some(sum.with(Operator::Add, (offset as i32).into()))
    }
}
