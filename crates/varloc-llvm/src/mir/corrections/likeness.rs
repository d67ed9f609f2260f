//! Judges whether a debug value of the MIR was made from a record of the IR.
//!
//! Nothing links the two, but constants, expressions and the source location of the instruction that
//! computes the operand mostly survive.

use super::Comparison;
use super::pieces::Value;
use crate::mir::DebugValue;
use varloc_expr::{BinaryOp, Expr, Op};
use varloc_ir::MdId;
use varloc_ir::machine::Operand;
use varloc_ir::outline::{self, EventKind};

/// How well a debug value fits a record, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    Different,
    Possible,
    Same,
}

impl Comparison<'_, '_> {
    pub(super) fn likeness(&self, value: Value, event: usize) -> Likeness {
        let metadata = &self.function.context.module.metadata;
        let ours = DebugValue::read(self.function.mir, value.inst);
        let (Some(ours), EventKind::Record(record)) = (ours, &self.ir.events[event].kind) else {
            return Likeness::Possible;
        };
        let Some(expr) = metadata.expr(ours.expression) else { return Likeness::Possible };
        let (has_steps, same_steps) =
            (steps(&record.expression).next().is_some(), steps(expr).eq(steps(&record.expression)));
        let is_whole = expr.fragment() == record.expression.fragment();
        match (ours.operands, record.operand) {
            ([], _) => Likeness::Possible,
            (all, _) if all.contains(&Operand::NoRegister) => Likeness::Possible,
            (_, outline::Operand::Lost) => Likeness::Different,
            (&[Operand::Immediate(own)], outline::Operand::Integer(other)) if is_whole => {
                if own == other && same_steps { Likeness::Same } else { Likeness::Different }
            }
            ([Operand::Immediate(_) | Operand::Typed(_)], outline::Operand::Integer(_)) => {
                Likeness::Possible
            }
            ([Operand::Immediate(_)], outline::Operand::Result(_))
            | (_, outline::Operand::Integer(_)) => Likeness::Different,
            _ if has_steps && same_steps => Likeness::Same,
            _ if has_steps && steps(expr).next().is_none() => Likeness::Different,
            _ if !skeleton(expr).eq(skeleton(&record.expression)) => Likeness::Different,
            (_, outline::Operand::Result(at @ Some(_))) if at == self.defined_at(value, &ours) => {
                Likeness::Same
            }
            _ => Likeness::Possible,
        }
    }

    /// The source location of the instruction that computes a debug value's only operand.
    fn defined_at(&self, value: Value, ours: &DebugValue<'_>) -> Option<MdId> {
        let function = self.function;
        let def = match *ours.operands {
            [Operand::InstrRef(reference)] => self.references.def(reference)?,
            [Operand::Register(register)] => {
                let (reg, registers) = (
                    function.context.register(register.name())?,
                    function.context.target.registers(),
                );
                value.previous.filter(|&it| function.code().writes(it, reg, registers))?
            }
            _ => return None,
        };
        // A def that was sunk has line 0, as phis do, so that says nothing of which it is.
        let metadata = &function.context.module.metadata;
        let location = function.mir.instructions[def].debug_location;
        location.filter(|&at| metadata.location(at).is_some_and(|it| it.line > 0))
    }
}

fn steps(expr: &Expr) -> impl Iterator<Item = &Op> {
    expr.ops().iter().filter(|op| !matches!(op, Op::Arg(_) | Op::StackValue))
}

/// The operations that code generation does not add when it spills an operand or folds a constant.
fn skeleton(expr: &Expr) -> impl Iterator<Item = &Op> {
    steps(expr).filter(|op| {
        !matches!(
            op,
            Op::PlusUconst(_)
                | Op::Constu(_)
                | Op::Binary(BinaryOp::Minus)
                | Op::Deref
                | Op::DerefSize(_)
        )
    })
}
