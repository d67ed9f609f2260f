//! Rules that remove integer casts.

use crate::bits::{is_associative, mask};
use crate::debug_uses::Relation;
use crate::editor::Editor;
use varloc_ir::ssa::CastOp::{SExt, Trunc, ZExt};
use varloc_ir::ssa::{BinaryOp, CastOp, Dominators, Inst, InstId, Op, Position, TypeId, ValueId};

/// The deepest expression that changes width.
const MAX_DEPTH: u32 = 8;

/// Merges a cast of a cast.
pub(super) fn chain(editor: &mut Editor<'_, '_>, id: InstId, _: &Dominators) -> Option<ValueId> {
    let (outer, middle) = as_cast(editor, editor.result(id))?;
    let (inner, source) = as_cast(editor, middle)?;
    let ty = editor.inst(id).ty;
    let (from, to) = (editor.width(source)?, editor.width(editor.result(id))?);
    let merged = match (inner, outer) {
        (ZExt | SExt, Trunc) if from == to => return Some(source),
        (Trunc, ZExt) if from == to => {
            let low = editor.int(ty, mask(editor.width(middle)?));
            return Some(
                editor.insert(Inst::new(Op::Binary(BinaryOp::And), ty, [source, low]), id),
            );
        }
        (_, Trunc) if from > to => Trunc,
        (_, Trunc) | (ZExt, _) | (SExt, SExt) => inner,
        _ => return None,
    };
    Some(editor.insert(Inst::new(Op::Cast(merged), ty, [source]), id))
}

/// Evaluates the operand of a `trunc` or `zext` in the width of the result.
pub(super) fn resize(
    editor: &mut Editor<'_, '_>,
    id: InstId,
    dominators: &Dominators,
) -> Option<ValueId> {
    let (cast, source) = as_cast(editor, editor.result(id)).filter(|it| it.0 != SExt)?;
    let (ty, root) = (editor.inst(id).ty, editor.defining_inst(source)?);
    let (from, to) = (editor.width(source)?, editor.width(editor.result(id))?);
    let is_native = |bits| editor.layout.native_widths().contains(&bits);
    let is_worthwhile = is_native(to) || (to < from && (!is_native(from) || matches!(to, 8 | 16)));
    let is_operator = matches!(editor.inst(root).op, Op::Binary(_));
    if !(is_worthwhile && is_operator && can_resize(editor, source, ty, MAX_DEPTH)) {
        return None;
    }
    let new = rebuild(editor, source, ty, dominators)?;
    if cast == Trunc {
        return Some(new);
    }
    // The mask completes the operation, so no record comes between the two.
    let anchor = if editor.previous_inst(id) == Some(root) { root } else { id };
    let masked = Inst::new(Op::Binary(BinaryOp::And), ty, [new, editor.int(ty, mask(from))]);
    Some(editor.insert_at(masked, id, Position::before(anchor)))
}

fn as_cast(editor: &Editor<'_, '_>, value: ValueId) -> Option<(CastOp, ValueId)> {
    let inst = editor.producer(value)?;
    let Op::Cast(cast @ (Trunc | ZExt | SExt)) = inst.op else { return None };
    Some((cast, inst.operands[0]))
}

/// Whether the low bits can be had in `ty` with no new cast, and the old operators all die.
fn can_resize(editor: &Editor<'_, '_>, value: ValueId, ty: TypeId, depth: u32) -> bool {
    if let Some((_, source)) = as_cast(editor, value) {
        return editor.ty(source) == ty;
    }
    let Some(inst) = editor.producer(value) else { return editor.as_int(value).is_some() };
    let keeps_low_bits = match inst.op {
        Op::Binary(BinaryOp::Shl) => editor
            .as_int(inst.operands[1])
            .is_some_and(|amount| amount < ty.int_bits().unwrap_or(0).into()),
        Op::Binary(op) => is_associative(op) || op == BinaryOp::Sub,
        _ => false,
    };
    keeps_low_bits
        && depth > 0
        && editor.uses(value).len() == 1
        && inst.operands.iter().all(|&it| can_resize(editor, it, ty, depth - 1))
}

fn rebuild(
    editor: &mut Editor<'_, '_>,
    value: ValueId,
    ty: TypeId,
    dominators: &Dominators,
) -> Option<ValueId> {
    if let Some((_, source)) = as_cast(editor, value) {
        return Some(source);
    }
    let Some(id) = editor.defining_inst(value) else {
        return Some(editor.int(ty, editor.as_int(value)?));
    };
    let Inst { op, operands, .. } = editor.inst(id).clone();
    let is_bitwise = matches!(op, Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor));
    let relation = match [0, 1].map(|index| as_cast(editor, operands[index]).map(|it| it.0)) {
        _ if ty.int_bits() > editor.width(value) => Some(Relation::LowBits),
        [Some(ZExt), Some(ZExt)] if is_bitwise => Some(Relation::ZeroExtended),
        [Some(SExt), Some(SExt)] if is_bitwise => Some(Relation::SignExtended),
        // The upper bits are gone from the new value, so the old one is salvaged when it dies.
        _ => None,
    };
    let [left, right] = [0, 1].map(|index| rebuild(editor, operands[index], ty, dominators));
    let new = editor.insert(Inst::new(op, ty, [left?, right?]), id);
    if let Some(relation) = relation {
        editor.describe_by(id, new, relation, dominators);
    }
    Some(new)
}
