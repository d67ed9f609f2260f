//! Rules that need no new instruction.

use crate::bits::{compare, evaluate, mask, right_identity};
use crate::editor::Editor;
use varloc_ir::ssa::{BinaryOp, CastOp, Dominators, Inst, InstId, Op, ValueId};

/// Computes an operation on constants.
pub(super) fn fold(editor: &mut Editor<'_, '_>, id: InstId, _: &Dominators) -> Option<ValueId> {
    let inst = editor.inst(id);
    editor.width(editor.result(id))?;
    let &first = inst.operands.first()?;
    let (left, bits) = (editor.as_int(first)?, editor.width(first)?);
    let result = match inst.op {
        Op::Binary(op) => evaluate(op, left, editor.as_int(inst.operands[1])?, bits)?,
        Op::ICmp(test) => compare(test, left, editor.as_int(inst.operands[1])?, bits).into(),
        Op::Cast(CastOp::Trunc | CastOp::ZExt) | Op::Freeze => left,
        Op::Cast(CastOp::SExt) => editor.as_signed(first)?.cast_unsigned(),
        _ => return None,
    };
    Some(editor.int(editor.inst(id).ty, result))
}

/// Finds an operand, or a constant, that the instruction always equals.
pub(super) fn identity(
    editor: &mut Editor<'_, '_>,
    id: InstId,
    dominators: &Dominators,
) -> Option<ValueId> {
    let Inst { op, ty, operands, .. } = editor.inst(id).clone();
    match (op, &operands[..]) {
        (Op::Binary(op), &[left, right]) => binary(editor, op, left, right),
        (Op::ICmp(test), &[left, right]) if left == right => {
            Some(editor.int(ty, compare(test, 0, 0, 1).into()))
        }
        (Op::Select, &[_, yes, no]) if yes == no => Some(yes),
        (Op::Select, &[test, yes, no]) => Some(if editor.as_int(test)? == 1 { yes } else { no }),
        (Op::Cast(CastOp::Bitcast), &[value]) => (editor.ty(value) == ty).then_some(value),
        (Op::GetElementPtr(_), &[base, ref indices @ ..]) => {
            let stays = indices.iter().all(|&index| editor.as_int(index) == Some(0));
            (stays && editor.ty(base) == ty).then_some(base)
        }
        (Op::Phi, incoming) => {
            let mut others = incoming.iter().copied().filter(|&it| it != editor.result(id));
            let only = others.next().filter(|&first| others.all(|it| it == first))?;
            dominators.is_available(editor, only, id).then_some(only)
        }
        _ => None,
    }
}

fn binary(
    editor: &mut Editor<'_, '_>,
    op: BinaryOp,
    left: ValueId,
    right: ValueId,
) -> Option<ValueId> {
    use BinaryOp::*;
    let (ty, bits) = (editor.ty(left), editor.width(left)?);
    let operands_of = |value, op| {
        let inst = editor.producer(value).filter(|it| it.op == Op::Binary(op))?;
        Some((inst.operands[0], inst.operands[1]))
    };
    match (op, editor.as_int(right)) {
        (_, Some(constant)) if right_identity(op, bits) == Some(constant) => Some(left),
        (Mul | And, Some(0)) => Some(right),
        (Or, Some(constant)) if constant == mask(bits) => Some(right),
        (URem | SRem, Some(1)) => Some(editor.int(ty, 0)),
        (And | Or, _) if left == right => Some(left),
        (Sub | Xor, _) if left == right => Some(editor.int(ty, 0)),
        (Add, _) => operands_of(left, Sub).filter(|it| it.1 == right).map(|it| it.0),
        (Sub | Xor, _) => match operands_of(left, if op == Sub { Add } else { Xor })? {
            (kept, undone) | (undone, kept) if undone == right => Some(kept),
            _ => None,
        },
        _ => None,
    }
}
