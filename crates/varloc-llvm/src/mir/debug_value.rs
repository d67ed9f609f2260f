//! Reads the operands of `DBG_VALUE`, `DBG_VALUE_LIST` and `DBG_INSTR_REF` into one form.

use varloc_ir::MdId;
use varloc_ir::machine::{InstId, MachineFunction, Operand};

/// The operands of a debug value, whichever way it is spelled.
pub struct DebugValue<'a> {
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The `DIExpression`.
    pub expression: MdId,
    /// What the expression is applied to.
    pub operands: &'a [Operand<'a>],
    /// If present, the operand plus this is an address. Only files before 2018 have other than 0.
    pub indirect: Option<i64>,
    /// Whether it is spelled as a list, even if of one operand.
    pub is_list: bool,
}

impl<'a> DebugValue<'a> {
    /// Reads an instruction's operands, if they are those of a debug value.
    pub fn read(function: &'a MachineFunction<'a>, inst: InstId) -> Option<DebugValue<'a>> {
        match function.operands(inst) {
            &[Operand::Metadata(variable), Operand::Metadata(expression), ref operands @ ..] => {
                Some(DebugValue { variable, expression, operands, indirect: None, is_list: true })
            }
            all @ &[first, second, Operand::Metadata(variable), Operand::Metadata(expression)] => {
                // Old files write a 0 after a constant, too.
                let is_constant = matches!(first, Operand::Immediate(_) | Operand::Typed(_));
                let indirect = second.as_immediate().filter(|_| !is_constant);
                Some(DebugValue {
                    variable,
                    expression,
                    operands: &all[..1],
                    indirect,
                    is_list: false,
                })
            }
            _ => None,
        }
    }
}
