//! Rewrites one use for a module with no target yet, so that it is right with addresses of 32 or 64
//! bits.
//!
//! Every use that results is of one of three kinds, each right on a stack of 64 bits:
//!
//! - It reads only low bits, and so is right on any stack.
//! - It has an operand that llc splits on a 32-bit machine, and a sum, for which llc then drops it.
//! - Its operands are narrow, and it is written for 32 bits. That form allows for lldb's wider stack
//!   already, and needs only a mask on each operand of 32 bits.

use crate::rewrite::{self, Parts};
use crate::{DebugUse, Definition, Operand, Options, ValueClass};
use varloc_expr::{BinaryOp, Expr, Kind, Op};

const NARROW: u32 = 32;

/// `None` if the use must become unavailable.
pub(crate) fn rewrite<V: Clone + PartialEq, T: Clone>(
    dying: &V,
    definition: &Definition<V>,
    debug_use: &DebugUse<V, T>,
    options: &Options,
) -> Option<Parts<V, T>> {
    let at = |address_bits| {
        rewrite::rewrite(dying, definition, debug_use, &Options { address_bits, ..*options })
    };
    let wide = at(64).and_then(|parts| parts.into_iter().map(from_wide).collect());
    // The old expression has to mean the same on the narrow stack.
    let is_narrow = reads_low_bits(debug_use) || debug_use.operands.iter().all(is_narrow);
    wide.or_else(|| at(NARROW).filter(|_| is_narrow)?.into_iter().map(from_narrow).collect())
}

fn is_narrow<V>(operand: &Operand<V>) -> bool {
    operand.bits() <= NARROW
}

/// Whether no bit of the result depends on the width of the stack.
fn reads_low_bits<V, T>(debug_use: &DebugUse<V, T>) -> bool {
    let DebugUse { expr, operands, .. } = debug_use;
    let ops = expr.ops();
    let (ops, bits) = match expr.kind() {
        Kind::Operand => return true,
        Kind::Memory => (ops.strip_suffix(&[Op::Deref]).unwrap_or(ops), None),
        _ => (ops, debug_use.bits()),
    };
    let is_modular = ops.iter().enumerate().all(|(index, op)| match op {
        Op::Binary(BinaryOp::Shl) => index > 0 && matches!(ops[index - 1], Op::Constu(..32)),
        Op::Binary(op) => op.is_modular(),
        Op::Unary(op) => *op != varloc_expr::UnaryOp::Abs,
        Op::Arg(_) | Op::PlusUconst(_) | Op::Stack(_) | Op::StackValue => true,
        _ => matches!(op, Op::Constu(_) | Op::Consts(_) | Op::Literal(_)),
    });
    let width = operands.first().map_or(0, Operand::bits);
    is_modular
        && operands.iter().all(|operand| operand.bits() == width)
        && bits.is_none_or(|bits| bits <= width.into())
}

/// A use written for 64 bits, if with 32 bits it is right or llc can be made to drop it.
fn from_wide<V, T>(mut part: DebugUse<V, T>) -> Option<DebugUse<V, T>> {
    let is = |operand: &Operand<V>, class| operand.class() == Some(class);
    let is_split = |it: &Operand<V>| {
        !is_narrow(it) && (is(it, ValueClass::Integer) || is(it, ValueClass::ZeroExtended))
    };
    let (ops, operands) = (part.expr.ops(), &part.operands);
    if part.expr.kind() == Kind::Operand {
        return Some(part);
    }
    if operands.iter().any(|it| is(it, ValueClass::Float)) {
        return None;
    }
    if !operands.iter().any(is_split) {
        let fits = operands.iter().all(|it| is_narrow(it) || is(it, ValueClass::Pointer));
        return (fits && reads_low_bits(&part)).then_some(part);
    }
    // Only a value is dropped; an address would be computed from each half.
    let rest = ops.strip_suffix(&[Op::StackValue])?;
    let is_sum =
        |op: &Op| matches!(op, Op::PlusUconst(_) | Op::Binary(BinaryOp::Plus | BinaryOp::Minus));
    if !ops.iter().any(is_sum) {
        let guarded = rest.iter().copied().chain([Op::PlusUconst(0), Op::StackValue]);
        part.expr = Expr::new(guarded, part.expr.fragment());
    }
    Some(part)
}

/// A use written for 32 bits, if it can be made right with 64.
fn from_narrow<V, T>(mut part: DebugUse<V, T>) -> Option<DebugUse<V, T>> {
    let (ops, operands) = (part.expr.ops(), &part.operands);
    if !operands.iter().all(|it| is_narrow(it) && it.class() != Some(ValueClass::Float)) {
        return None;
    }
    let is_cast = matches!(ops, [Op::Convert { .. }, Op::Convert { .. }, Op::StackValue]);
    if is_cast || reads_low_bits(&part) {
        return Some(part);
    }
    let depends_on_address =
        |op: &Op| matches!(op, Op::Convert { .. } | Op::Deref | Op::DerefSize(_) | Op::XDeref);
    if ops.iter().any(depends_on_address) {
        return None;
    }
    let mask = |index: u32| {
        let is_word = operands.get(index as usize).is_some_and(|it| it.bits() == NARROW);
        let mask = [Op::Constu(u32::MAX.into()), Op::Binary(BinaryOp::And)];
        mask.into_iter().filter(move |_| is_word)
    };
    let mut masked: Vec<_> = mask(0).filter(|_| !part.expr.is_variadic()).collect();
    for &op in ops {
        masked.push(op);
        if let Op::Arg(index) = op {
            masked.extend(mask(index));
        }
    }
    part.expr = Expr::new(masked, part.expr.fragment());
    part.expr.validate().is_ok().then_some(part)
}
