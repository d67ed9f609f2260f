//! What the common integer instructions compute. A narrow result is sign-extended.

use varloc_core::Operator::*;
use varloc_core::{Computation, Reg};
use varloc_target::{Abi, Computed, Instruction, Operand};

type Value = Computation<Reg>;

pub(crate) fn computed(abi: &Abi, instruction: &Instruction<'_>) -> Option<Computed> {
    let Operand::Def(to) = *instruction.operands.first()? else { return None };
    let (opcode, word) = (instruction.opcode, abi.address_bits);
    let operand = |at: usize, bits| match *instruction.operands.get(at)? {
        Operand::Use(reg) if abi.zero_registers.contains(&reg) => Some(Value::constant(0, bits)),
        Operand::Use(reg) => Some(Value::input(reg, bits)),
        Operand::Immediate(value) => Some(Value::constant(value, bits)),
        _ => None,
    };
    let binary = |operator, bits| Some(operand(1, bits)?.apply(operator, operand(2, bits)?));
    let value = match opcode {
        "LB" | "LH" | "LW" | "LBU" | "LHU" | "LWU" => {
            let loaded = binary(Add, word)?.load(8 << "BHW".find(opcode.get(1..2)?)?);
            if opcode.ends_with('U') { loaded.zero_extend(word) } else { loaded }
        }
        "SH1ADD" | "SH2ADD" | "SH3ADD" => operand(2, word)?
            .apply(Add, operand(1, word)?.with(ShiftLeft, opcode.get(2..3)?.parse().ok()?)),
        _ => {
            let (name, bits) = opcode.strip_suffix('W').map_or((opcode, word), |it| (it, 32));
            let operator = match name.strip_suffix('I').unwrap_or(name) {
                "ADD" => Add,
                "SUB" => Sub,
                "MUL" => Mul,
                "AND" => And,
                "OR" => Or,
                "XOR" => Xor,
                "SLL" => ShiftLeft,
                "SRL" => LogicalShiftRight,
                "SRA" => ArithmeticShiftRight,
                _ => return None,
            };
            binary(operator, bits)?
        }
    };
    Some(Computed::new(to, value.sign_extend(word)))
}
