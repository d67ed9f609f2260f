//! The [`Expr`] type, and queries about what an expression describes.

use crate::{BinaryOp, Op, Signedness};
use std::sync::Arc;

/// A stack program over operands, and the part of the variable that it describes.
///
/// The default is the empty expression: the variable's value is its one operand. Clones share
/// their operations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expr {
    ops: Option<Arc<[Op]>>,
    fragment: Option<Fragment>,
}

/// A run of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    /// The first bit, counted from the start of the variable in memory.
    pub offset: u64,
    /// The number of bits.
    pub bits: u64,
}

/// What an expression says about its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// The variable is the one operand, and lives where that does.
    Operand,
    /// The operations compute the variable's value.
    Value,
    /// The operations compute the variable's address. One trailing `DW_OP_deref` is the access
    /// itself: `(plus_uconst 4)` and `(plus_uconst 4, deref)` say the same.
    Memory,
    /// The variable is a pointer that no longer exists.
    ImplicitPointer,
}

impl Fragment {
    /// The bit after the last.
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.bits)
    }

    /// Whether the two share a bit.
    pub fn overlaps(self, other: Fragment) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }
}

impl Expr {
    /// An expression of these operations. Nothing is checked: see [`Expr::validate`].
    pub fn new(ops: impl IntoIterator<Item = Op>, fragment: Option<Fragment>) -> Expr {
        let mut ops = ops.into_iter().peekable();
        Expr { ops: ops.peek().is_some().then(|| ops.collect()), fragment }
    }

    /// The operations, without the fragment.
    pub fn ops(&self) -> &[Op] {
        self.ops.as_deref().unwrap_or_default()
    }

    /// The part of the variable described, if not all of it.
    pub fn fragment(&self) -> Option<Fragment> {
        self.fragment
    }

    /// The same operations, describing another part of the variable.
    #[must_use]
    pub fn with_fragment(&self, fragment: Option<Fragment>) -> Expr {
        Expr { ops: self.ops.clone(), fragment }
    }

    /// What the expression says about its variable.
    pub fn kind(&self) -> Kind {
        let mut kind = Kind::Operand;
        let mut computes = false;
        for (index, op) in self.ops().iter().enumerate() {
            match op {
                Op::ImplicitPointer => return Kind::ImplicitPointer,
                Op::StackValue | Op::ExtractBits { .. } => return Kind::Value,
                Op::EntryValue => kind = Kind::Value,
                Op::TagOffset(_) => {}
                Op::Arg(0) if index == 0 => {}
                _ => computes = true,
            }
        }
        if computes { Kind::Memory } else { kind }
    }

    /// Whether operands are pushed by [`Op::Arg`]. If not, the one operand starts on the stack.
    pub fn is_variadic(&self) -> bool {
        self.ops().iter().any(|op| matches!(op, Op::Arg(_)))
    }

    /// The number of operands that the expression takes.
    pub fn operand_count(&self) -> usize {
        let count = |op: &Op| if let Op::Arg(index) = op { *index as usize + 1 } else { 1 };
        self.ops().iter().map(count).max().unwrap_or(1)
    }

    /// The expression with the indirect flag of a `DBG_VALUE` folded in: what the operations
    /// compute is the variable's address. As in LLVM's DWARF writer, `DW_OP_stack_value` wins over
    /// the flag, and a bit field is taken from the bytes at that address.
    #[must_use]
    pub fn indirect(&self) -> Expr {
        for (index, &op) in self.ops().iter().enumerate() {
            if let Op::ExtractBits { offset, bits, .. } = op {
                let bytes = offset.saturating_add(bits).div_ceil(8).try_into().unwrap_or(u8::MAX);
                let (address, rest) = self.ops().split_at(index);
                return Expr::new([address, &[Op::DerefSize(bytes)], rest].concat(), self.fragment);
            }
        }
        if self.ops().iter().any(|op| matches!(op, Op::StackValue | Op::ImplicitPointer)) {
            return self.clone();
        }
        Expr::new(self.ops().iter().copied().chain([Op::Deref]), self.fragment)
    }

    /// `Some(n)` if the variable's value is the one operand plus `n`, wrapping.
    pub fn as_offset(&self) -> Option<i64> {
        let ops = self.ops();
        match leading_offset(ops.strip_prefix(&[Op::Arg(0)]).unwrap_or(ops)) {
            (offset, [Op::StackValue]) => Some(offset),
            _ => (self.kind() == Kind::Operand).then_some(0),
        }
    }

    /// The variable's value, if the expression is one constant and so needs no operand.
    pub fn as_constant(&self) -> Option<i128> {
        match self.ops() {
            [constant, Op::StackValue] => constant.constant(),
            _ => None,
        }
    }

    /// The rest of an expression that starts by taking its operand's entry value.
    pub fn strip_entry_value(&self) -> Option<Expr> {
        let (head, rest) = match self.ops() {
            [Op::EntryValue, rest @ ..] => (None, rest),
            [Op::Arg(0), Op::EntryValue, rest @ ..] => (Some(Op::Arg(0)), rest),
            _ => return None,
        };
        Some(Expr::new(head.into_iter().chain(rest.iter().copied()), self.fragment))
    }

    /// The operations that compute the value or the address, with every operand pushed by
    /// [`Op::Arg`]: no marker, and no trailing access.
    pub(crate) fn program(&self) -> impl Iterator<Item = Op> + '_ {
        let is_marker =
            |op: &Op| matches!(op, Op::StackValue | Op::ImplicitPointer | Op::TagOffset(_));
        let mut ops = self.ops();
        if self.kind() == Kind::Memory
            && let Some(last) = ops.iter().rposition(|op| !is_marker(op))
            && ops[last] == Op::Deref
        {
            ops = &ops[..last];
        }
        let implicit = (!self.is_variadic()).then_some(Op::Arg(0));
        // The variable of a signed bit field may be wider than the stack.
        let extension = match ops.iter().rfind(|op| !is_marker(op)) {
            Some(&Op::ExtractBits {
                bits, signedness: signedness @ Signedness::Signed, ..
            }) => Some(Op::Convert { bits, signedness }),
            _ => None,
        };
        let steps = ops.iter().copied().filter(move |op| !is_marker(op));
        implicit.into_iter().chain(steps).chain(extension)
    }
}

/// The constant that the first operations add to the top entry, and the operations after them.
pub(crate) fn leading_offset(mut ops: &[Op]) -> (i64, &[Op]) {
    let mut offset = 0i64;
    loop {
        let (step, rest) = match ops {
            [Op::PlusUconst(step), rest @ ..] => (*step as i64, rest),
            [constant, Op::Binary(op @ (BinaryOp::Plus | BinaryOp::Minus)), rest @ ..] => {
                let Some(step) = constant.constant() else { return (offset, ops) };
                (if *op == BinaryOp::Plus { step as i64 } else { -step as i64 }, rest)
            }
            _ => return (offset, ops),
        };
        offset = offset.wrapping_add(step);
        ops = rest;
    }
}
