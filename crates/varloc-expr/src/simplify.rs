//! Peephole rules that shorten an expression without changing its meaning, at any width.
//!
//! The rules do not know the widths of operands or addresses, so there are few. Lowering knows the
//! widths, and simplifies further.

use crate::BinaryOp::{And, Div, Minus, Mul, Or, Plus, Shl, Shr, Shra, Xor};
use crate::{BinaryOp, Expr, Kind, Op, Signedness, StackOp, UnaryOp};

impl Expr {
    /// An expression of the same meaning, with constants joined and chains of conversions
    /// contracted.
    ///
    /// ```
    /// use varloc_expr::Expr;
    ///
    /// let long: Expr = "DW_OP_plus_uconst, 8, DW_OP_constu, 3, DW_OP_minus, DW_OP_deref".parse()?;
    /// assert_eq!(long.simplify(), "DW_OP_plus_uconst, 5, DW_OP_deref".parse()?);
    /// # Ok::<(), varloc_expr::ParseError>(())
    /// ```
    #[must_use]
    pub fn simplify(&self) -> Expr {
        let mut ops = Vec::with_capacity(self.ops().len());
        for &op in self.ops() {
            ops.push(op);
            while shorten(&mut ops) {}
        }
        // Without an access at its end, an address would be read as a value, or be read through.
        let was_accessed = self.ops().last() == Some(&Op::Deref);
        if self.kind() == Kind::Memory
            && !was_accessed
            && matches!(ops[..], [] | [Op::Arg(0)] | [.., Op::Deref])
        {
            ops.push(Op::Deref);
        }
        if ops == self.ops() { self.clone() } else { Expr::new(ops, self.fragment()) }
    }
}

/// Applies one rule to the end of the operations.
fn shorten(ops: &mut Vec<Op>) -> bool {
    let Some((removed, added)) = shuffle(ops).or_else(|| conversions(ops)).or_else(|| steps(ops))
    else {
        return false;
    };
    ops.truncate(ops.len() - removed);
    ops.extend(added);
    true
}

/// How many operations to take from the end, and what to put there.
type Rewrite = Option<(usize, Vec<Op>)>;

fn shuffle(ops: &[Op]) -> Rewrite {
    match *ops {
        [.., Op::Stack(StackOp::Swap), Op::Stack(StackOp::Swap)] => Some((2, vec![])),
        [.., Op::Stack(StackOp::Dup), Op::Stack(StackOp::Swap)] => Some((1, vec![])),
        [ref before @ .., Op::Unary(first @ (UnaryOp::Not | UnaryOp::Neg)), Op::Unary(second)] => {
            (first == second && is_not_constant(before)).then_some((2, vec![]))
        }
        _ => None,
    }
}

fn conversions(ops: &[Op]) -> Rewrite {
    let conversion = |back: usize| match ops.get(ops.len().checked_sub(back)?)? {
        Op::Convert { bits, signedness } => Some((*bits, *signedness)),
        _ => None,
    };
    let (last, middle) = (conversion(1)?, conversion(2)?);
    // The middle conversion is redundant if it keeps all the bits that the last one reads, or
    // extends as the last one does.
    let extends_alike = conversion(3).is_some_and(|first| {
        first.0 <= middle.0 && first.1 == middle.1
            || first.0 < middle.0 && first.1 == Signedness::Unsigned
    });
    (last.0 <= middle.0 || extends_alike).then(|| (2, vec![ops[ops.len() - 1]]))
}

/// Joins operations that have a constant on their right.
fn steps(ops: &[Op]) -> Rewrite {
    let (op, value, before) = last_step(ops)?;
    let is_identity =
        matches!((op, value), (Plus | Or | Xor | Shl | Shr | Shra, 0) | (Mul, 1) | (And, -1))
            || (op, value) == (Div, 1);
    if is_identity && is_not_constant(before) {
        return Some((ops.len() - before.len(), vec![]));
    }
    let (_, earlier, before) = last_step(before).filter(|step| step.0 == op)?;
    let joined = match op {
        Plus => earlier.checked_add(value)?,
        Mul => earlier.checked_mul(value)?,
        And => earlier & value,
        Or => earlier | value,
        Xor => earlier ^ value,
        _ => return None,
    };
    let added = match (op, u64::try_from(joined)) {
        (Plus, Ok(addend)) => vec![Op::PlusUconst(addend)],
        (Plus, Err(_)) => {
            vec![Op::Constu(joined.checked_neg()?.try_into().ok()?), Op::Binary(Minus)]
        }
        (_, Ok(joined)) => vec![Op::Constu(joined), Op::Binary(op)],
        (_, Err(_)) => vec![Op::Consts(joined.try_into().ok()?), Op::Binary(op)],
    };
    Some((ops.len() - before.len(), added))
}

/// The last operation, its constant and what comes before both. A difference counts as a sum.
fn last_step(ops: &[Op]) -> Option<(BinaryOp, i128, &[Op])> {
    match *ops {
        [ref before @ .., Op::PlusUconst(value)] => Some((Plus, value.into(), before)),
        [ref before @ .., constant, Op::Binary(Minus)] => {
            Some((Plus, -constant.constant()?, before))
        }
        [ref before @ .., constant, Op::Binary(op)] => Some((op, constant.constant()?, before)),
        _ => None,
    }
}

/// Whether the top entry is certainly not a bare constant, which any operation would truncate to
/// the size of an address.
fn is_not_constant(ops: &[Op]) -> bool {
    ops.last().is_none_or(|op| op.constant().is_none() && !matches!(op, Op::Stack(_)))
}
