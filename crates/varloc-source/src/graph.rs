//! The value graph: a node for each value, with the formulas that compute it from other nodes.

use crate::term::mask;
use crate::{Op, Term, reciprocal, simplify};
use rustc_hash::FxHashMap;
use varloc_core::{IdVec, define_id};
use varloc_salvage::{Binary, Cast, Definition, Operand, Unary, ValueClass};

define_id! {
    /// A value. Its operands have lower numbers.
    pub struct Node;
}

/// A node keeps at most this many more formulas, so a value with many users stays cheap.
const MAX_FORMULAS: usize = 12;

/// Values, and how they follow from each other. Equal constants and equal terms are one node.
#[derive(Default)]
pub struct Graph {
    nodes: IdVec<Node, NodeData>,
    constants: Vec<u128>,
    known_constants: FxHashMap<(u128, u32), Node>,
    known_terms: FxHashMap<(Term, u32), Node>,
    /// The formulas that nodes were given, each with the next of its node.
    formulas: Vec<(Formula, Option<u32>)>,
}

struct NodeData {
    bits: u32,
    is_float: bool,
    content: Content,
    /// The first of its [`Graph::formulas`].
    formulas: Option<u32>,
}

impl NodeData {
    fn new(bits: u32, is_float: bool, content: Content) -> NodeData {
        NodeData { bits, is_float, content, formulas: None }
    }
}

enum Content {
    Leaf,
    /// An index into [`Graph::constants`].
    Constant(u32),
    Term(Term),
}

/// One way to compute a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Formula {
    pub(crate) term: Term,
    /// The user whose operation this undoes, as it takes `b` off `a + b`.
    pub(crate) user: Option<Node>,
}

impl Graph {
    /// An empty graph with room for about this many operations.
    pub fn with_capacity(count: usize) -> Graph {
        let mut graph = Graph::default();
        graph.nodes.reserve(4 * count);
        graph.constants.reserve(count / 2);
        graph.known_constants.reserve(count / 2);
        graph.known_terms.reserve(count);
        graph.formulas.reserve(2 * count);
        graph
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// A new value that follows from no other, such as a call's result.
    pub fn leaf(&mut self, bits: u32, is_float: bool) -> Node {
        self.nodes.push(NodeData::new(bits, is_float, Content::Leaf))
    }

    /// The low `bits` of a number.
    pub fn constant(&mut self, value: u128, bits: u32) -> Node {
        let value = value & mask(bits);
        *self.known_constants.entry((value, bits)).or_insert_with(|| {
            let content = Content::Constant(self.constants.len() as u32);
            self.constants.push(value);
            self.nodes.push(NodeData::new(bits, false, content))
        })
    }

    /// The result of an operation, in a simple form that other spellings of it share.
    pub fn compute(&mut self, op: Op, bits: u32, operands: &[Node]) -> Node {
        match Term::new(op, operands) {
            Some(term) => simplify::simplify(self, term, bits),
            None => self.leaf(bits, false),
        }
    }

    pub(crate) fn intern(&mut self, term: Term, bits: u32) -> Node {
        let data = NodeData::new(bits, false, Content::Term(term));
        *self.known_terms.entry((term, bits)).or_insert_with(|| self.nodes.push(data))
    }

    /// An operation on a node and a constant of its width.
    pub fn with_constant(&mut self, op: Binary, node: Node, constant: u128) -> Node {
        let bits = self.bits(node);
        let constant = self.constant(constant, bits);
        self.compute(Op::Binary(op), bits, &[node, constant])
    }

    /// Some of a node's bits, from the least significant; those that it lacks are zeros.
    pub fn slice(&mut self, node: Node, offset: u32, bits: u32) -> Node {
        let shifted = self.with_constant(Binary::LogicalShiftRight, node, offset.into());
        self.compute(Op::Cast(Cast::Unsigned), bits, &[shifted])
    }

    /// A node's width.
    #[inline]
    pub fn bits(&self, node: Node) -> u32 {
        self.nodes[node].bits
    }

    /// A node's value, if it is a constant.
    #[inline]
    pub fn as_constant(&self, node: Node) -> Option<u128> {
        let Content::Constant(index) = self.nodes[node].content else { return None };
        Some(self.constants[index as usize])
    }

    /// What a node computes, unless it is a leaf or a constant.
    #[inline]
    pub fn term(&self, node: Node) -> Option<Term> {
        let Content::Term(term) = self.nodes[node].content else { return None };
        Some(term)
    }

    /// A node as another plus a constant. A constant is `None` plus itself.
    pub fn split_sum(&self, node: Node) -> (Option<Node>, u128) {
        let sum = self.term(node).filter(|it| it.op == Op::Binary(Binary::Add));
        let parts =
            sum.and_then(|it| Some((Some(it.operands()[0]), self.as_constant(it.operands()[1])?)));
        parts.or(self.as_constant(node).map(|it| (None, it))).unwrap_or((Some(node), 0))
    }

    /// Says that a leaf is a constant after all.
    pub fn set_constant(&mut self, leaf: Node, value: u128) {
        self.nodes[leaf].content = Content::Constant(self.constants.len() as u32);
        self.constants.push(value & mask(self.nodes[leaf].bits));
    }

    /// Adds another way to compute a node. With a `user`, it is tried only where that has a place.
    pub fn define(&mut self, node: Node, term: Term, user: Option<Node>) {
        let (formula, new) = (Formula { term, user }, Some(self.formulas.len() as u32));
        let (mut next, mut last, mut count) = (self.nodes[node].formulas, None, 0);
        while let Some(index) = next {
            count += 1;
            if count == MAX_FORMULAS || self.formulas[index as usize].0 == formula {
                return;
            }
            (last, next) = (next, self.formulas[index as usize].1);
        }
        *last.map_or(&mut self.nodes[node].formulas, |it| &mut self.formulas[it as usize].1) = new;
        self.formulas.push((formula, None));
    }

    /// Says that `user` is this term, so that its operands follow from it where the operation can be
    /// undone. Calls `each` with those operands.
    pub fn invert(&mut self, user: Node, term: Term, mut each: impl FnMut(Node)) {
        let undo = |op, operands: &[Node]| Term::new(Op::Binary(op), operands);
        let inverses = match (term.op, term.operands()) {
            (Op::Binary(Binary::Add), &[a, b]) => {
                [undo(Binary::Sub, &[user, b]), undo(Binary::Sub, &[user, a])]
            }
            (Op::Binary(Binary::Xor), &[a, b]) => {
                [undo(Binary::Xor, &[user, b]), undo(Binary::Xor, &[user, a])]
            }
            (Op::Binary(Binary::Sub), &[a, b]) => {
                [undo(Binary::Add, &[user, b]), undo(Binary::Sub, &[a, user])]
            }
            (Op::Binary(Binary::Mul), &[_, factor])
                if let Some(odd) = self.as_constant(factor).filter(|it| it % 2 == 1) =>
            {
                [undo(Binary::Mul, &[user, self.constant(reciprocal(odd), self.bits(user))]), None]
            }
            (Op::Same | Op::Unary(Unary::SwapBytes | Unary::FloatNeg), _) => {
                [Term::new(term.op, &[user]), None]
            }
            (Op::Cast(Cast::Signed | Cast::Unsigned), &[a]) if self.bits(a) < self.bits(user) => {
                [Term::new(Op::Cast(Cast::Unsigned), &[user]), None]
            }
            _ => return,
        };
        for (&operand, inverse) in term.operands().iter().zip(inverses) {
            if let Some(inverse) = inverse.filter(|_| self.as_constant(operand).is_none()) {
                self.define(operand, inverse, Some(user));
                each(operand);
            }
        }
    }

    /// A node's own term, and then the others that it was given.
    pub(crate) fn formulas(&self, node: Node) -> impl Iterator<Item = Formula> {
        let mut own = self.term(node).map(|term| Formula { term, user: None });
        let mut next = self.nodes[node].formulas;
        std::iter::from_fn(move || {
            own.take().or_else(|| {
                let formula;
                (formula, next) = self.formulas[next? as usize];
                Some(formula)
            })
        })
    }

    /// The two values that a node is made of, the less significant first.
    pub(crate) fn halves(&self, node: Node) -> Option<[Node; 2]> {
        let same = self.formulas(node).find(|it| it.term.op == Op::Same && it.user.is_none());
        let term = self.term(same.map_or(node, |it| it.term.operands()[0]))?;
        term.operands().try_into().ok().filter(|_| term.op == Op::Concatenate)
    }

    pub(crate) fn operand(&self, node: Node) -> Operand<Node> {
        let NodeData { bits, is_float, .. } = self.nodes[node];
        let class = if is_float { ValueClass::Float } else { ValueClass::Integer };
        match self.as_constant(node) {
            Some(constant) => Operand::constant(constant, bits),
            None => Operand::Value { value: node, bits, class },
        }
    }

    pub(crate) fn definition(&self, term: Term) -> Definition<Node> {
        let at = |node| self.operand(node);
        match (term.op, term.operands()) {
            (Op::Same, &[a]) => Definition::Same(at(a)),
            (Op::Cast(op), &[a]) => Definition::Cast(op, at(a)),
            (Op::Unary(op), &[a]) => Definition::Unary(op, at(a)),
            (Op::Binary(op), &[a, b]) => Definition::Binary(op, at(a), at(b)),
            (Op::Compare(op), &[a, b]) => Definition::Compare(op, at(a), at(b)),
            (Op::Concatenate, &[a, b]) => Definition::Parts(vec![at(a), at(b)]),
            (Op::Select, &[a, b, c]) => {
                Definition::Select { condition: at(a), if_true: at(b), if_false: at(c) }
            }
            (Op::FunnelShift { left }, &[a, b, c]) => {
                Definition::FunnelShift { high: at(a), low: at(b), count: at(c), left }
            }
            _ => Definition::Opaque,
        }
    }
}
