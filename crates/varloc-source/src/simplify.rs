//! Brings a term into a simple form, so that what a front end wrote and what an optimizer made of
//! it are more often one node. Each rule is exact for all values.

use crate::term::mask;
use crate::{Graph, Node, Op, Term};
use varloc_salvage::Binary::{self, *};
use varloc_salvage::{Cast, Compare};

/// How far into a value that was packed from several its parts are looked for.
const MAX_DEPTH: u32 = 6;

pub(crate) fn simplify(graph: &mut Graph, term: Term, bits: u32) -> Node {
    if let Some(value) = fold(graph, term, bits) {
        return graph.constant(value, bits);
    }
    let comes_later = |node| (graph.as_constant(node).is_some(), node);
    let simpler = match (term.op, term.operands()) {
        (op, &[a, b]) if op.commutes() && comes_later(a) > comes_later(b) => {
            Some(graph.compute(op, bits, &[b, a]))
        }
        (Op::Same, &[a]) => Some(a),
        (Op::Cast(cast @ (Cast::Signed | Cast::Unsigned)), &[a]) => resize(graph, cast, a, bits),
        (Op::Binary(op), &[a, b]) => binary(graph, op, a, b),
        (Op::Compare(op), &[a, b]) => compare(graph, op, a, b),
        (Op::Select, &[_, a, b]) if a == b => Some(a),
        (Op::Select, &[condition, a, b]) => {
            graph.as_constant(condition).map(|it| if it == 0 { b } else { a })
        }
        _ => None,
    };
    simpler.unwrap_or_else(|| graph.intern(term, bits))
}

fn fold(graph: &Graph, term: Term, bits: u32) -> Option<u128> {
    let mut values = [0; 3];
    for (value, &operand) in values.iter_mut().zip(term.operands()) {
        *value = graph.as_constant(operand)?;
    }
    term.op.apply(bits, graph.bits(*term.operands().first()?), &values[..term.operands().len()])
}

/// The operand and the constant of a node that is this operation on those.
fn with_constant(graph: &Graph, op: Binary, node: Node) -> Option<(Node, u128)> {
    let term = graph.term(node).filter(|it| it.op == Op::Binary(op))?;
    Some((term.operands()[0], graph.as_constant(term.operands()[1])?))
}

fn binary(graph: &mut Graph, op: Binary, a: Node, b: Node) -> Option<Node> {
    let bits = Some(graph.bits(a)).filter(|&it| it <= 128)?;
    let Some(constant) = graph.as_constant(b) else {
        if op == Sub
            && let [(Some(a), first), (Some(b), second)] = [a, b].map(|it| graph.split_sum(it))
            && a == b
        {
            return Some(graph.constant(first.wrapping_sub(second), bits));
        }
        return (a == b && op == Xor).then(|| graph.constant(0, bits));
    };
    Some(match (op, constant) {
        (Add | Or | Xor | LogicalShiftRight | ArithmeticShiftRight, 0) => a,
        (Mul | UnsignedDiv, 1) => a,
        (SignedDiv, 1) if bits > 1 => a,
        (Mul | And, 0) => b,
        (And, _) if constant == mask(bits) => a,
        (Sub, _) => graph.with_constant(Add, a, constant.wrapping_neg()),
        (ShiftLeft, _) if constant < bits.into() => graph.with_constant(Mul, a, 1 << constant),
        (UnsignedDiv, _) if constant.is_power_of_two() => {
            graph.with_constant(LogicalShiftRight, a, constant.ilog2().into())
        }
        (UnsignedRem, _) if constant.is_power_of_two() => graph.with_constant(And, a, constant - 1),
        (Add | Mul | And | Or | Xor, _) => {
            let (inner, own) = with_constant(graph, op, a)?;
            graph.with_constant(op, inner, Op::Binary(op).apply(bits, bits, &[own, constant])?)
        }
        _ => return None,
    })
}

fn compare(graph: &mut Graph, op: Compare, a: Node, b: Node) -> Option<Node> {
    let swapped = match op {
        Compare::SignedGreater => Compare::SignedLess,
        Compare::SignedGreaterOrEqual => Compare::SignedLessOrEqual,
        Compare::UnsignedGreater => Compare::UnsignedLess,
        Compare::UnsignedGreaterOrEqual => Compare::UnsignedLessOrEqual,
        Compare::NotEqual if graph.as_constant(b) == Some(0) => {
            let widened = graph.term(a).filter(|it| it.op == Op::Cast(Cast::Unsigned))?;
            return Some(widened.operands()[0]).filter(|&it| graph.bits(it) == 1);
        }
        _ => return None,
    };
    Some(graph.compute(Op::Compare(swapped), 1, &[b, a]))
}

fn resize(graph: &mut Graph, cast: Cast, node: Node, bits: u32) -> Option<Node> {
    let own = graph.bits(node);
    if own == bits {
        return Some(node);
    }
    if bits < own && cast == Cast::Signed {
        return Some(graph.compute(Op::Cast(Cast::Unsigned), bits, &[node]));
    }
    let term = graph.term(node)?;
    let inner = term.operands()[0];
    match term.op {
        Op::Cast(first @ (Cast::Signed | Cast::Unsigned)) => {
            let was_widened = graph.bits(inner) < own;
            let is_one_step =
                bits < own || was_widened && (first == Cast::Unsigned || first == cast);
            is_one_step.then(|| graph.compute(term.op, bits, &[inner]))
        }
        _ if bits > own => None,
        _ => match with_constant(graph, Add, node) {
            Some((_, constant)) => {
                let low = graph.compute(Op::Cast(cast), bits, &[inner]);
                Some(graph.with_constant(Add, low, constant))
            }
            None => part(graph, node, 0, bits, MAX_DEPTH).or_else(|| narrow(graph, term, bits)),
        },
    }
}

/// An operation whose low bits need only those of its operands, done at that width, if both operands
/// were widened for it.
fn narrow(graph: &mut Graph, term: Term, bits: u32) -> Option<Node> {
    let (Op::Binary(Add | Sub | Mul | And | Or | Xor), &[a, b]) = (term.op, term.operands()) else {
        return None;
    };
    let is_widened = |it: Node| {
        graph.as_constant(it).is_some()
            || graph.term(it).is_some_and(|own| {
                matches!(own.op, Op::Cast(Cast::Signed | Cast::Unsigned))
                    && graph.bits(own.operands()[0]) <= bits
            })
    };
    (is_widened(a) && is_widened(b)).then_some(())?;
    let operands = [a, b].map(|it| graph.compute(Op::Cast(Cast::Unsigned), bits, &[it]));
    Some(graph.compute(term.op, bits, &operands))
}

/// The value that some bits of a node are, if that is already a node, or a constant.
fn part(graph: &mut Graph, node: Node, offset: u32, bits: u32, depth: u32) -> Option<Node> {
    let (own, end) = (Some(graph.bits(node)).filter(|&it| it <= 128)?, offset + bits);
    if offset >= own {
        return Some(graph.constant(0, bits));
    }
    if let Some(constant) = graph.as_constant(node) {
        return Some(graph.constant(constant >> offset, bits));
    }
    if offset == 0 && bits == own {
        return Some(node);
    }
    let (term, depth) = (graph.term(node).filter(|_| end <= own)?, depth.checked_sub(1)?);
    let (first, second) = (term.operands()[0], term.operands().get(1).copied());
    let constant = second.and_then(|it| graph.as_constant(it));
    match (term.op, constant) {
        (Op::Cast(Cast::Unsigned), _) => part(graph, first, offset, bits, depth),
        (Op::Concatenate, _) => match offset.checked_sub(graph.bits(first)) {
            Some(rest) => part(graph, second?, rest, bits, depth),
            None => part(graph, first, offset, bits, depth).filter(|_| end <= graph.bits(first)),
        },
        (Op::Binary(LogicalShiftRight), Some(count @ ..128)) => {
            part(graph, first, offset + count as u32, bits, depth)
        }
        (Op::Binary(Mul), Some(factor)) if factor.is_power_of_two() => match factor.ilog2() {
            shift if end <= shift => Some(graph.constant(0, bits)),
            shift => part(graph, first, offset.checked_sub(shift)?, bits, depth),
        },
        (Op::Binary(And), Some(kept)) => match kept >> offset & mask(bits) {
            0 => Some(graph.constant(0, bits)),
            kept => part(graph, first, offset, bits, depth).filter(|_| kept == mask(bits)),
        },
        (Op::Binary(Or), _) => {
            let halves = [first, second?].map(|it| part(graph, it, offset, bits, depth));
            let zero =
                halves.iter().position(|&it| it.and_then(|it| graph.as_constant(it)) == Some(0))?;
            halves[1 - zero]
        }
        _ => None,
    }
}
