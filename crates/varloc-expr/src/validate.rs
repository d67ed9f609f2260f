//! Checks that an expression is well formed.

use crate::{Expr, Op};

/// The most operations that an expression may have.
pub const MAX_OPS: usize = 4096;

/// The widest integer that an expression may compute with.
pub const MAX_BITS: u32 = 128;

/// Why an expression is malformed. An index counts operations from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// An operation takes more entries than the stack holds.
    #[error("operation {0} takes more entries than the stack holds")]
    Underflow(usize),
    /// An entry value that is not first, or a stack value that is not last.
    #[error("operation {0} is out of place")]
    Misplaced(usize),
    /// A width or size is zero, or above [`MAX_BITS`].
    #[error("operation {0} needs a width from 1 to {MAX_BITS} bits")]
    Width(usize),
    /// The fragment is empty, or ends past bit 2^64.
    #[error("the fragment is empty or ends past bit 2^64")]
    Fragment,
    /// There are more than [`MAX_OPS`] operations.
    #[error("the expression has more than {MAX_OPS} operations")]
    TooLong,
}

impl Expr {
    /// Checks the stack discipline, the order of markers, widths and the fragment.
    pub fn validate(&self) -> Result<(), Invalid> {
        let ops = self.ops();
        if ops.len() > MAX_OPS {
            return Err(Invalid::TooLong);
        }
        if let Some(part) = self.fragment()
            && (part.bits == 0 || part.offset.checked_add(part.bits).is_none())
        {
            return Err(Invalid::Fragment);
        }
        let variadic = self.is_variadic();
        let mut depth = usize::from(!variadic);
        for (index, &op) in ops.iter().enumerate() {
            let (taken, left) = op.stack_effect();
            depth = depth.checked_sub(taken).ok_or(Invalid::Underflow(index))? + left;
            let (offset, bits) = match op {
                Op::Convert { bits, .. } => (0, bits),
                Op::ExtractBits { offset, bits, .. } => (offset, bits),
                Op::DerefSize(bytes) => (0, u32::from(bytes) * 8),
                _ => (0, 1),
            };
            if bits == 0 || offset.saturating_add(bits) > MAX_BITS {
                return Err(Invalid::Width(index));
            }
            let in_place = match op {
                Op::StackValue => index + 1 == ops.len(),
                Op::EntryValue if variadic => ops[..index] == [Op::Arg(0)],
                Op::EntryValue => index == 0,
                _ => true,
            };
            if !in_place {
                return Err(Invalid::Misplaced(index));
            }
        }
        Ok(())
    }
}
