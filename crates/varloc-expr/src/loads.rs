//! Turns the loads at the start of an expression into operands, so that value tracking can follow
//! the stack slots that they read.

use crate::expr::leading_offset;
use crate::{Expr, Kind, Op};
use smallvec::SmallVec;

/// An operand of the expression that [`Expr::extract_loads`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperandUse {
    /// The index of the original operand.
    pub operand: u32,
    /// If present, the new operand is this memory, and the original one its base address.
    pub load: Option<Load>,
}

/// A read of memory at a constant distance from an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The distance in bytes.
    pub offset: i64,
    /// How much is read.
    pub size: LoadSize,
}

/// How much a [`Load`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadSize {
    /// As much as an address (`DW_OP_deref`).
    Address,
    /// This many bytes (`DW_OP_deref_size`).
    Bytes(u8),
    /// The whole variable or fragment, which lives there.
    Variable,
}

impl Expr {
    /// Strips "plus a constant, then dereference" from the uses of the operands that `is_base`
    /// picks. Returns the rest, and what each of its operands stands for, in order of first use.
    ///
    /// ```
    /// use varloc_expr::{Expr, LoadSize};
    ///
    /// let spilled_pointer: Expr = "DW_OP_plus_uconst, 8, DW_OP_deref, DW_OP_deref".parse()?;
    /// let (rest, uses) = spilled_pointer.extract_loads(|_| true);
    /// assert_eq!(rest, "DW_OP_deref".parse()?);
    /// assert_eq!(uses[0].load.map(|load| (load.offset, load.size)), Some((8, LoadSize::Address)));
    /// # Ok::<(), varloc_expr::ParseError>(())
    /// ```
    pub fn extract_loads(
        &self,
        is_base: impl Fn(u32) -> bool,
    ) -> (Expr, SmallVec<[OperandUse; 2]>) {
        let mut uses = SmallVec::new();
        let variadic = self.is_variadic();
        if !variadic && (self.ops().is_empty() || !is_base(0)) {
            uses.push(OperandUse { operand: 0, load: None });
            return (self.clone(), uses);
        }
        if let Some(offset) = self.memory_offset().filter(|_| is_base(0)) {
            let load = Some(Load { offset, size: LoadSize::Variable });
            uses.push(OperandUse { operand: 0, load });
            return (Expr::new([], self.fragment()), uses);
        }

        let in_memory = self.kind() == Kind::Memory;
        let mut ops = SmallVec::<[Op; 16]>::new();
        let mut rest = self.ops();
        let mut next = (!variadic).then_some(Op::Arg(0));
        while let Some(op) = next.take().or_else(|| rest.split_off_first().copied()) {
            let Op::Arg(operand) = op else {
                ops.push(op);
                continue;
            };
            let mut load = None;
            if is_base(operand)
                && let Some((found, after)) = leading_load(rest)
                // A final load reads the variable itself, or else its result is an address.
                && !(in_memory && after.is_empty())
            {
                (load, rest) = (Some(found), after);
            }
            let wanted = OperandUse { operand, load };
            let index = uses.iter().position(|known| *known == wanted).unwrap_or_else(|| {
                uses.push(wanted);
                uses.len() - 1
            });
            if variadic {
                ops.push(Op::Arg(index as u32));
            }
        }
        (Expr::new(ops, self.fragment()), uses)
    }

    /// `Some(n)` if the variable is in memory, `n` bytes from the one operand.
    pub fn memory_offset(&self) -> Option<i64> {
        if self.kind() != Kind::Memory {
            return None;
        }
        let ops = self.ops();
        match leading_offset(ops.strip_prefix(&[Op::Arg(0)]).unwrap_or(ops)) {
            (offset, [] | [Op::Deref]) => Some(offset),
            _ => None,
        }
    }
}

fn leading_load(ops: &[Op]) -> Option<(Load, &[Op])> {
    let (offset, rest) = leading_offset(ops);
    let size = match rest.first()? {
        Op::Deref => LoadSize::Address,
        Op::DerefSize(bytes) => LoadSize::Bytes(*bytes),
        _ => return None,
    };
    Some((Load { offset, size }, &rest[1..]))
}
