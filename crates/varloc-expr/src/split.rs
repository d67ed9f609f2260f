//! Splits an expression into fragments, for a value that is split into parts, as in type
//! legalization.

use crate::bits::mask;
use crate::{Expr, Fragment, Kind, Op, UnaryOp};

/// Why a part of the variable does not follow from the same part of the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SplitError {
    /// A carry, a shift or a conversion moves bits between the parts.
    #[error("an operation moves bits across the cut")]
    Crosses,
    /// The operand is an address, whose parts say nothing of the variable's.
    #[error("the operand is an address, not the variable's value")]
    Address,
    /// The part is empty, or lies outside the expression's fragment.
    #[error("the part is empty or outside the fragment")]
    Outside,
}

impl Expr {
    /// The expression for `bits` of the result from bit `shift` up, whose operands are the same
    /// bits of the original ones.
    ///
    /// `offset` is where that part lies in the memory of what this expression describes: `shift`
    /// on a little-endian target. Sums and products have a lowest part only.
    ///
    /// ```
    /// use varloc_expr::{Expr, SplitError};
    ///
    /// let next: Expr = "DW_OP_plus_uconst, 1, DW_OP_stack_value".parse()?;
    /// assert!(next.split(0, 32, 0).is_ok());
    /// assert_eq!(next.split(32, 32, 32), Err(SplitError::Crosses));
    /// # Ok::<(), varloc_expr::ParseError>(())
    /// ```
    pub fn split(&self, shift: u32, bits: u32, offset: u64) -> Result<Expr, SplitError> {
        let outer = self.fragment().unwrap_or(Fragment { offset: 0, bits: u64::MAX });
        if bits == 0 || offset.checked_add(bits.into()).is_none_or(|end| end > outer.bits) {
            return Err(SplitError::Outside);
        }
        if !matches!(self.kind(), Kind::Operand | Kind::Value) {
            return Err(SplitError::Address);
        }
        let part = |op: Op| match op {
            Op::Arg(_) | Op::Stack(_) | Op::Unary(UnaryOp::Not) => Ok(op),
            Op::StackValue | Op::TagOffset(_) | Op::EntryValue => Ok(op),
            Op::Binary(binary) if binary.is_bitwise() || binary.is_modular() && shift == 0 => {
                Ok(op)
            }
            Op::PlusUconst(_) | Op::Unary(UnaryOp::Neg) if shift == 0 => Ok(op),
            _ => {
                let part = op.constant().ok_or(SplitError::Crosses)? >> shift.min(127);
                let narrow = u64::try_from(part as u128 & mask(bits.min(128)));
                Ok(narrow.map_or(Op::Consts(part as i64), Op::Constu))
            }
        };
        let ops: Vec<_> = self.ops().iter().copied().map(part).collect::<Result<_, _>>()?;
        let offset = outer.offset.checked_add(offset).ok_or(SplitError::Outside)?;
        Ok(Expr::new(ops, Some(Fragment { offset, bits: bits.into() })))
    }
}
