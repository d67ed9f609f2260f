//! Predicates and rewrites that account for how LLVM's passes and its DWARF writer treat expressions.

use varloc_expr::{BinaryOp, Expr, Kind, Op, UnaryOp};
use varloc_target::Abi;

/// An expression applied to a variable's address. On a big-endian machine a bit field's offset counts
/// within a word whose size the expression does not give.
pub(super) fn indirect(expr: &Expr, abi: &Abi) -> Option<Expr> {
    let is_field = expr.ops().iter().any(|op| matches!(op, Op::ExtractBits { .. }));
    (!is_field || !abi.big_endian).then(|| expr.indirect())
}

/// An expression without the mark of an address space, and that space.
///
/// clang marks the address of each variable, and the mark stays when the variable is promoted to a
/// value. It then means nothing, but makes LLVM leave out `DW_OP_stack_value`. `None` if the mark
/// has ended up among other operations.
pub(super) fn without_mark(expr: &Expr, is_indirect: bool) -> Option<(Expr, Option<u32>)> {
    let split = expr.split_address_space();
    let (mut rest, space) = split.map_or((expr.clone(), None), |(rest, it)| (rest, Some(it)));
    if space.is_some() && !is_indirect && rest.kind() == Kind::Memory && !reads_memory(&rest) {
        rest = Expr::new(rest.ops().iter().copied().chain([Op::StackValue]), rest.fragment());
    }
    (!rest.ops().contains(&Op::XDeref)).then_some((rest, space))
}

pub(super) fn reads_memory(expr: &Expr) -> bool {
    expr.ops().iter().any(|op| matches!(op, Op::Deref | Op::DerefSize(_)))
}

/// Whether code generation can have made the expression from a record's, with operands as wide.
pub(super) fn derives_from(expr: &Expr, record: &Expr) -> bool {
    let inside = match (expr.fragment(), record.fragment()) {
        (Some(part), Some(whole)) => whole.offset <= part.offset && part.end() <= whole.end(),
        (part, whole) => part.is_some() || whole.is_none(),
    };
    // Selection folds added constants in, and frame lowering those of a frame index.
    fn skeleton(expr: &Expr) -> impl Iterator<Item = &Op> {
        expr.ops().iter().filter(|op| !matches!(op, Op::Arg(_) | Op::PlusUconst(_)))
    }
    inside && skeleton(expr).eq(skeleton(record))
}

pub(super) fn same_operands(a: &Expr, b: &Expr) -> bool {
    fn args(expr: &Expr) -> impl Iterator<Item = &Op> {
        expr.ops().iter().filter(|op| matches!(op, Op::Arg(_)))
    }
    args(a).eq(args(b)) || a.operand_count() == 1
}

pub(super) fn is_conversion(expr: &Expr) -> bool {
    expr.ops().iter().any(|op| matches!(op, Op::Convert { .. }))
}

/// LLVM splits a wide operand into words and puts the whole computation on each. That is right for
/// the lowest word if no bit flows down, and for any word if no bit moves at all.
pub(super) fn on_one_word(expr: &Expr, bits: u32, big_endian: bool) -> Option<Expr> {
    use BinaryOp::*;
    let is_lowest = !big_endian && expr.fragment().is_none_or(|part| part.offset == 0);
    let mut previous = None;
    let ops = expr.ops().iter().map(|&op| {
        let shift = previous.replace(op);
        match op {
            Op::Arg(_) | Op::StackValue | Op::Unary(UnaryOp::Not) | Op::Binary(And | Or | Xor) => {
                Some(op)
            }
            _ if !is_lowest => None,
            Op::Constu(_) | Op::Consts(_) | Op::PlusUconst(_) | Op::Literal(_) => Some(op),
            Op::Unary(UnaryOp::Neg) | Op::Binary(Plus | Minus | Mul) => Some(op),
            Op::Binary(Shl) => {
                matches!(shift, Some(Op::Constu(by)) if by < bits.into()).then_some(op)
            }
            Op::Convert { bits: to, signedness } => {
                Some(Op::Convert { bits: to.min(bits), signedness })
            }
            _ => None,
        }
    });
    Some(Expr::new(ops.collect::<Option<Vec<_>>>()?, expr.fragment()))
}
