//! Constant folding on integers of up to 128 bits, and the demanded bits of an operand. Several
//! passes share these.

use crate::editor::Editor;
use varloc_ir::ssa::{BinaryOp, CastOp, InstId, IntPredicate, Op, ValueId};

/// The low `bits` bits.
pub(crate) fn mask(bits: u32) -> u128 {
    !u128::MAX.unbounded_shl(bits)
}

pub(crate) fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)).cast_signed() >> (128 - bits)
}

/// Whether an operator is commutative and associative.
pub(crate) fn is_associative(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Mul | And | Or | Xor)
}

/// The right identity of an operator.
pub(crate) fn right_identity(op: BinaryOp, bits: u32) -> Option<u128> {
    use BinaryOp::*;
    match op {
        Add | Sub | Or | Xor | Shl | LShr | AShr => Some(0),
        Mul | UDiv | SDiv => Some(1),
        And => Some(mask(bits)),
        URem | SRem => None,
    }
}

/// An operator's wrapped result, unless it has none.
pub(crate) fn evaluate(op: BinaryOp, left: u128, right: u128, bits: u32) -> Option<u128> {
    let amount = u32::try_from(right).ok().filter(|&amount| amount < bits);
    let result = match op {
        BinaryOp::Add => left.wrapping_add(right),
        BinaryOp::Sub => left.wrapping_sub(right),
        BinaryOp::Mul => left.wrapping_mul(right),
        BinaryOp::UDiv => left.checked_div(right)?,
        BinaryOp::URem => left.checked_rem(right)?,
        BinaryOp::SDiv => signed(left, bits).checked_div(signed(right, bits))?.cast_unsigned(),
        BinaryOp::SRem => signed(left, bits).checked_rem(signed(right, bits))?.cast_unsigned(),
        BinaryOp::Shl => left << amount?,
        BinaryOp::LShr => left >> amount?,
        BinaryOp::AShr => (signed(left, bits) >> amount?).cast_unsigned(),
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
    };
    Some(result & mask(bits))
}

pub(crate) fn compare(predicate: IntPredicate, left: u128, right: u128, bits: u32) -> bool {
    use IntPredicate::*;
    let order = match predicate {
        Sgt | Sge | Slt | Sle => signed(left, bits).cmp(&signed(right, bits)),
        _ => left.cmp(&right),
    };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

/// The bits of an operand on which the `read` bits of the result depend, flags aside.
///
/// `None` if the instruction may depend on all of the operand whatever is read, or may trap.
pub(crate) fn demanded(
    editor: &Editor<'_, '_>,
    id: InstId,
    index: usize,
    read: u128,
) -> Option<u128> {
    let inst = editor.inst(id);
    editor.width(editor.result(id))?;
    let bits = editor.width(inst.operands[index])?;
    let sign_if = |is_read: bool| u128::from(is_read) << (bits - 1);
    let other = || editor.as_int(inst.operands[1 - index]);
    let amount = || other().filter(|&it| index == 0 && it < u128::from(bits));
    let demanded = match inst.op {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => {
            mask(128 - read.leading_zeros())
        }
        Op::Binary(BinaryOp::And) => read & other().unwrap_or(u128::MAX),
        Op::Binary(BinaryOp::Or) => read & !other().unwrap_or(0),
        Op::Binary(BinaryOp::Shl) => read >> amount()?,
        Op::Binary(BinaryOp::LShr) => read << amount()?,
        Op::Binary(BinaryOp::AShr) => {
            read << amount()? | sign_if(read & !(mask(bits) >> amount()?) != 0)
        }
        Op::Cast(CastOp::SExt) => read | sign_if(read & !mask(bits) != 0),
        Op::Binary(BinaryOp::Xor) | Op::Cast(CastOp::Trunc | CastOp::ZExt) | Op::Phi => read,
        Op::Select if index > 0 => read,
        _ => return None,
    };
    Some(demanded & mask(bits))
}

/// The operand of an operation with a constant that leaves all the `read` bits as they are.
pub(crate) fn bypass(editor: &Editor<'_, '_>, id: InstId, read: u128) -> Option<ValueId> {
    let inst = editor.inst(id);
    let (Op::Binary(op), &[left, right]) = (&inst.op, &inst.operands[..]) else { return None };
    let constant = editor.as_int(right)?;
    let touched = match op {
        BinaryOp::And => !constant,
        BinaryOp::Or | BinaryOp::Xor => constant,
        BinaryOp::Add | BinaryOp::Sub => !mask(constant.trailing_zeros()),
        _ => return None,
    };
    (touched & read == 0).then_some(left)
}
