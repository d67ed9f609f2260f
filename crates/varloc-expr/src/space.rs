//! Adds and removes an expression's address space, which LLVM writes as
//! `DW_OP_constu N, DW_OP_swap, DW_OP_xderef` after an address.

use crate::{Expr, Op, StackOp};

const SWAP: Op = Op::Stack(StackOp::Swap);

impl Expr {
    /// The expression without its trailing address space operations, and that space's DWARF number.
    ///
    /// ```
    /// use varloc_expr::Expr;
    ///
    /// let private = Expr::default().indirect().in_address_space(5);
    /// assert_eq!(private.split_address_space(), Some((Expr::default().indirect(), 5)));
    /// assert_eq!(private.in_address_space(3), private);
    /// ```
    pub fn split_address_space(&self) -> Option<(Expr, u32)> {
        let (ops, last) = self.split_closing_op();
        let [rest @ .., space, SWAP, Op::XDeref] = ops else { return None };
        let space = space.constant()?.try_into().ok()?;
        Some((Expr::new(rest.iter().copied().chain(last), self.fragment()), space))
    }

    /// An expression of a variable in memory, with its address in this space unless it names one.
    #[must_use]
    pub fn in_address_space(&self, space: u32) -> Expr {
        if self.split_address_space().is_some() {
            return self.clone();
        }
        let (ops, last) = self.split_closing_op();
        let mark = [Op::Constu(space.into()), SWAP, Op::XDeref];
        Expr::new(ops.iter().copied().chain(mark).chain(last), self.fragment())
    }

    fn split_closing_op(&self) -> (&[Op], Option<Op>) {
        match self.ops() {
            [ops @ .., last @ (Op::Deref | Op::StackValue)] => (ops, Some(*last)),
            ops => (ops, None),
        }
    }
}
