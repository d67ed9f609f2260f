//! Composes expressions: prepends or appends operations, and substitutes one expression for an
//! operand of another.

use crate::{Expr, Kind, Op};

impl Expr {
    /// The expression with `ops` run on the operand before each use of it.
    ///
    /// The operations compute a value, so a variable that was the operand itself becomes a computed
    /// one, and one in memory stays there. They may push further operands with [`Op::Arg`].
    ///
    /// ```
    /// use varloc_expr::{Expr, Op};
    ///
    /// // The variable was `x`, and `x = y + 4` is deleted.
    /// let salvaged = Expr::default().prepend(0, &[Op::PlusUconst(4)]);
    /// assert_eq!(salvaged, "DW_OP_plus_uconst, 4, DW_OP_stack_value".parse()?);
    /// # Ok::<(), varloc_expr::ParseError>(())
    /// ```
    #[must_use]
    pub fn prepend(&self, operand: u32, ops: &[Op]) -> Expr {
        self.replace_uses(operand, &[&[Op::Arg(operand)], ops].concat())
    }

    /// The expression with each use of an operand replaced by the value that `value` describes.
    ///
    /// Operand `k` of `value` becomes operand `operands[k]` of the result. `None` if `value` has
    /// no one value to give (an entry value, an implicit pointer, entries left over), or
    /// `operands` is too short.
    pub fn substitute(&self, operand: u32, value: &Expr, operands: &[u32]) -> Option<Expr> {
        let renumber = |op| match op {
            Op::Arg(index) => operands.get(index as usize).copied().map(Op::Arg),
            Op::EntryValue => None,
            _ => Some(op),
        };
        value.validate().ok()?;
        let mut ops = value.value_ops()?;
        if !value.is_variadic() && entries_left(&ops[1..]) == Some(1) {
            ops.remove(0);
        }
        if entries_left(&ops) != Some(1) {
            return None;
        }
        let ops: Option<Vec<_>> = ops.into_iter().map(renumber).collect();
        Some(self.replace_uses(operand, &ops?))
    }

    /// The expression whose value is this one's with `ops` run on it. A variable in memory is read
    /// first, as wide as an address. `None` for an implicit pointer.
    pub fn append(&self, ops: &[Op]) -> Option<Expr> {
        if ops.is_empty() {
            return Some(self.clone());
        }
        let mut all = self.value_ops()?;
        all.extend(ops);
        all.push(Op::StackValue);
        Some(self.rebuilt(all))
    }

    /// The expression with each operand's index mapped to a new one.
    #[must_use]
    pub fn renumber(&self, new_index: impl Fn(u32) -> u32) -> Expr {
        let renumber = |op| if let Op::Arg(index) = op { Op::Arg(new_index(index)) } else { op };
        self.rebuilt(self.explicit_ops().map(renumber).collect())
    }

    /// The operations that push the variable's value.
    fn value_ops(&self) -> Option<Vec<Op>> {
        let read = (self.kind() == Kind::Memory).then_some(Op::Deref);
        (self.kind() != Kind::ImplicitPointer).then(|| self.program().chain(read).collect())
    }

    fn replace_uses(&self, operand: u32, replacement: &[Op]) -> Expr {
        let mut ops = Vec::with_capacity(self.ops().len() + replacement.len() + 1);
        let mut rest = self.explicit_ops().peekable();
        while let Some(op) = rest.next() {
            if op != Op::Arg(operand) {
                ops.push(op);
                continue;
            }
            // The entry value is now that of the operand which the replacement starts from.
            let on_entry = rest.next_if_eq(&Op::EntryValue);
            for &op in replacement {
                ops.push(op);
                ops.extend(on_entry.filter(|_| matches!(op, Op::Arg(_))));
            }
        }
        let computes = ops.iter().any(|op| !matches!(op, Op::Arg(0) | Op::TagOffset(_)));
        match self.kind() {
            Kind::Operand | Kind::Value if computes && ops.last() != Some(&Op::StackValue) => {
                ops.push(Op::StackValue);
            }
            _ => {}
        }
        self.rebuilt(ops)
    }

    /// All operations, with every operand pushed by [`Op::Arg`].
    fn explicit_ops(&self) -> impl Iterator<Item = Op> + '_ {
        (!self.is_variadic()).then_some(Op::Arg(0)).into_iter().chain(self.ops().iter().copied())
    }

    /// An expression of explicit operations, in the form without [`Op::Arg`] if this one has it and
    /// they allow it.
    fn rebuilt(&self, ops: Vec<Op>) -> Expr {
        let pushes = ops.iter().filter(|op| matches!(op, Op::Arg(_))).count();
        let implicit = !self.is_variadic() && pushes == 1 && ops.first() == Some(&Op::Arg(0));
        Expr::new(ops.into_iter().skip(implicit.into()), self.fragment())
    }
}

/// How many entries the operations leave on an empty stack, or `None` if the stack underflows.
fn entries_left(ops: &[Op]) -> Option<usize> {
    ops.iter().try_fold(0usize, |depth, op| {
        let (taken, left) = op.stack_effect();
        Some(depth.checked_sub(taken)? + left)
    })
}
