//! Describes the instructions that compute lane masks, such as `exec` and `vcc`.

use crate::describe::Actions;
use crate::registers::Registers;
use varloc_core::Reg;
use varloc_target::{Action, Instruction, Operand, TruthTable};

/// What the instruction does to masks, if it is one of those that compute them.
pub(crate) fn actions(registers: &Registers, instruction: &Instruction<'_>) -> Option<Actions> {
    let (exec, opcode) = (registers.exec, instruction.opcode);
    if opcode.starts_with("V_CMP") {
        // A compare gives 0 for each inactive lane, in whichever masks it writes.
        let result = |reg| match registers.file.overlap(reg, exec) {
            true => exec,
            false => reg,
        };
        let compare =
            |reg| bitwise(result(reg), [Operand::Use(exec), Operand::Other], |a, b| a & b);
        return Some(instruction.defs().map(compare).collect());
    }
    let name = opcode.strip_prefix("S_")?.trim_end_matches("_term");
    let name = name.strip_suffix("_B32").or(name.strip_suffix("_B64"))?;
    let (to, first) = (instruction.register(0)?, *instruction.operands.get(1)?);
    if let Some(name) = name.strip_suffix("_SAVEEXEC") {
        let inputs = [first, Operand::Use(exec)];
        let save = bitwise(to, inputs, |_, old| old);
        return Some([save, bitwise(exec, inputs, function(name)?)].into_iter().collect());
    }
    // If a move were reported as a copy, the `exec` mask could become a variable's location.
    let action = if name == "MOV" && (to == exec || first == Operand::Use(exec)) {
        bitwise(to, [first, Operand::Other], |a, _| a)
    } else {
        bitwise(to, [first, *instruction.operands.get(2)?], function(name)?)
    };
    Some([action].into_iter().collect())
}

type Function = fn(bool, bool) -> bool;

fn function(name: &str) -> Option<Function> {
    Some(match name {
        "AND" => |a, b| a & b,
        "OR" => |a, b| a | b,
        "XOR" => |a, b| a ^ b,
        "ANDN2" => |a, b| a & !b,
        "ORN2" => |a, b| a | !b,
        _ => return None,
    })
}

/// A constant whose bits are all alike becomes part of the table.
fn bitwise(to: Reg, operands: [Operand<'_>; 2], function: Function) -> Action {
    let bit = |at: usize, input| match operands[at] {
        Operand::Immediate(0) => false,
        Operand::Immediate(-1) => true,
        _ => input,
    };
    let inputs = operands.map(|operand| match operand {
        Operand::Use(reg) => Some(reg),
        _ => None,
    });
    Action::Bitwise { to, inputs, table: TruthTable::of(|a, b| function(bit(0, a), bit(1, b))) }
}
