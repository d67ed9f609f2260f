//! Rules that put a simpler instruction in an instruction's place. None keeps a poison flag.

use crate::bits::{bypass, demanded, evaluate, is_associative, mask};
use crate::editor::Editor;
use varloc_ir::ssa::{
    BinaryOp, CastOp, Dominators, Flags, Inst, InstId, IntPredicate, Op, ValueId,
};

/// Bypasses an operand's instruction if that changes only bits which this instruction ignores.
pub(super) fn unread_bits(
    editor: &mut Editor<'_, '_>,
    id: InstId,
    _: &Dominators,
) -> Option<ValueId> {
    let inst = Some(editor.inst(id)).filter(|it| matches!(it.op, Op::Binary(_) | Op::Cast(_)))?;
    let read = demanded(editor, id, 0, mask(editor.width(editor.result(id))?))?;
    let source = bypass(editor, editor.defining_inst(inst.operands[0])?, read)?;
    let mut new = inst.clone().with_flags(Flags::NONE);
    new.operands[0] = source;
    Some(editor.insert(new, id))
}

pub(super) fn combine(editor: &mut Editor<'_, '_>, id: InstId, _: &Dominators) -> Option<ValueId> {
    let Inst { op, ty, operands, .. } = editor.inst(id).clone();
    let new = match (op, &operands[..]) {
        (Op::Binary(op), &[left, right]) if editor.as_int(left).is_some() && is_associative(op) => {
            editor
                .as_constant(right)
                .is_none()
                .then(|| Inst::new(Op::Binary(op), ty, [right, left]))?
        }
        (Op::Binary(op), &[left, right]) => with_constant(editor, op, left, editor.as_int(right)?)?,
        (Op::ICmp(test @ (IntPredicate::Eq | IntPredicate::Ne)), &[left, right]) => {
            let constant = editor.as_int(right)?;
            let extension = editor.producer(left).filter(|it| it.op == Op::Cast(CastOp::ZExt))?;
            let narrow = extension.operands[0];
            let bits = editor.width(narrow).filter(|&bits| constant <= mask(bits))?;
            if bits == 1 && (constant == 0) == (test == IntPredicate::Ne) {
                return Some(narrow);
            }
            Inst::new(Op::ICmp(test), ty, [narrow, editor.int(editor.ty(narrow), constant)])
        }
        (Op::Select, &[test, yes, no]) => {
            let extension = match (editor.as_signed(yes)?, editor.as_int(no)?) {
                (-1, 0) if editor.ty(test) == ty => return Some(test),
                (1, 0) => CastOp::ZExt,
                (-1, 0) => CastOp::SExt,
                _ => return None,
            };
            Inst::new(Op::Cast(extension), ty, [test])
        }
        _ => return None,
    };
    Some(editor.insert(new, id))
}

fn with_constant<'a>(
    editor: &mut Editor<'_, 'a>,
    op: BinaryOp,
    left: ValueId,
    constant: u128,
) -> Option<Inst<'a>> {
    use BinaryOp::*;
    let (ty, bits) = (editor.ty(left), editor.width(left)?);
    let inner = editor.producer(left).and_then(|inst| match inst.op {
        Op::Binary(op) => Some((op, inst.operands[0], editor.as_int(inst.operands[1])?)),
        _ => None,
    });
    let (is_power, power) = (constant.is_power_of_two(), constant.trailing_zeros().into());
    let (op, left, constant) = match (op, inner) {
        (_, Some((inner, source, first))) if inner == op && is_associative(op) => {
            (op, source, evaluate(op, first, constant, bits)?)
        }
        (Shl | LShr | AShr, Some((inner, source, first))) if inner == op => {
            (op, source, first.checked_add(constant).filter(|&sum| sum < bits.into())?)
        }
        (LShr, Some((Shl, source, first))) | (Shl, Some((LShr, source, first)))
            if first == constant =>
        {
            (And, source, evaluate(op, mask(bits), constant, bits)?)
        }
        (Sub, _) => (Add, left, constant.wrapping_neg()),
        (Mul, _) if is_power => (Shl, left, power),
        (UDiv, _) if is_power => (LShr, left, power),
        (URem, _) if is_power => (And, left, constant - 1),
        _ => return None,
    };
    Some(Inst::new(Op::Binary(op), ty, [left, editor.int(ty, constant)]))
}
