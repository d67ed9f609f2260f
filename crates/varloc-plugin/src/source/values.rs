//! One graph for the values of the source and of the optimized function, and the nodes of LLVM's
//! operations in it.

use super::body::{Body, Class, Kind, Operand, Record, Role, ValueId};
use super::globals::Globals;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::{IdVec, define_id};
use varloc_expr::{self as expr, BinaryOp, Signedness};
use varloc_salvage::{Binary, Cast, Compare, Unary};
use varloc_source::{Block, Graph, Node, Op, Point, Term};
use varloc_target::Abi;

define_id! {
    pub(super) struct PhiId;
}

/// The node of each value of a body that has one.
pub(super) type Nodes = IdVec<ValueId, Option<Node>>;

pub(super) struct Values {
    pub(super) graph: Graph,
    leaves: IdVec<Node, Leaf>,
    pub(super) phis: IdVec<PhiId, Phi>,
    pub(super) globals: Globals,
    /// A way to compute a leaf of the source, which holds wherever the leaf does.
    pub(super) definitions: FxHashMap<Node, Node>,
    /// The pointers that the function is given, on either side. None of them is into its frame.
    pub(super) given: SmallVec<[Node; 8]>,
    undefined: FxHashMap<u32, Node>,
    /// What the upper bits of an [`Op::Other`] stand for. The lowest eight are its opcode.
    others: Vec<Other>,
    known_others: FxHashMap<Other, u32>,
    pub(super) address_bits: u32,
    pub(super) big_endian: bool,
}

/// An operation on floats or vectors.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Other {
    pub(super) opcode: u32,
    /// Those of its first operand, if that is a vector.
    pub(super) lanes: Option<u32>,
    /// Its predicate or mask.
    pub(super) extras: SmallVec<[u32; 4]>,
}

#[derive(Clone, Copy, Default)]
struct Leaf {
    origin: Origin,
    /// Where the source computes it; `None` for a leaf of the optimized function.
    point: Option<Point>,
}

/// What a leaf is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Origin {
    /// No leaf, the address of a global, or an undefined value.
    #[default]
    Fixed,
    /// An argument, or what a load or a call gives.
    Opaque,
    /// The address of memory that holds a variable, or may.
    Object,
    Phi(PhiId),
    /// It has turned out to be this other node.
    Alias(Node),
    /// No value: a variable that has this is in memory, at that address.
    Memory(Node),
}

pub(super) struct Phi {
    pub(super) node: Node,
    pub(super) block: Block,
    pub(super) incoming: SmallVec<[(Block, Option<Node>); 2]>,
}

/// What a record says of its variable.
#[derive(Clone, Copy)]
pub(super) enum Stated {
    Value(Node),
    Memory(Node),
}

impl Phi {
    pub(super) fn from(&self, block: Block) -> Option<Node> {
        self.incoming
            .get(self.incoming.partition_point(|it| it.0 < block))
            .filter(|it| it.0 == block)?
            .1
    }
}

/// Whether LLVM may flip the result of an operation in place, and make up for that in its users.
pub(super) fn may_be_flipped(op: Op) -> bool {
    const FLOAT_PRODUCTS_AND_COMPARES: [u32; 4] = [18, 21, 54, 55];
    matches!(op, Op::Compare(_))
        || matches!(op, Op::Other(it) if FLOAT_PRODUCTS_AND_COMPARES.contains(&(it & 255)))
}

/// Whether an operation on floats or vectors uses all of its operands, given that its result is used.
pub(super) fn uses_all(op: Op) -> bool {
    const SUMS_PRODUCTS_AND_CONVERSIONS: [u32; 12] =
        [13, 14, 15, 16, 18, 21, 30, 41, 42, 45, 46, 55];
    matches!(op, Op::Other(it) if SUMS_PRODUCTS_AND_CONVERSIONS.contains(&(it & 255)))
}

/// The operation of an opcode on scalars.
pub(super) fn operation(opcode: u32, predicate: Option<u32>) -> Option<Op> {
    use {Binary::*, Compare::*};
    const RELATIONS: [Compare; 10] = [
        Equal,
        NotEqual,
        UnsignedGreater,
        UnsignedGreaterOrEqual,
        UnsignedLess,
        UnsignedLessOrEqual,
        SignedGreater,
        SignedGreaterOrEqual,
        SignedLess,
        SignedLessOrEqual,
    ];
    const UNARY: [Unary; 6] = [
        Unary::Abs,
        Unary::SwapBytes,
        Unary::CountOnes,
        Unary::LeadingZeros,
        Unary::TrailingZeros,
        Unary::FloatAbs,
    ];
    let at = opcode as usize;
    Some(match opcode {
        12 => Op::Unary(Unary::FloatNeg),
        13 | 15 | 17 => Op::Binary([Add, Sub, Mul][(at - 13) / 2]),
        19 | 20 => Op::Binary([UnsignedDiv, SignedDiv][at - 19]),
        22 | 23 => Op::Binary([UnsignedRem, SignedRem][at - 22]),
        25..=30 => {
            Op::Binary([ShiftLeft, LogicalShiftRight, ArithmeticShiftRight, And, Or, Xor][at - 25])
        }
        38 | 39 | 47..=49 => Op::Cast(Cast::Unsigned),
        40 => Op::Cast(Cast::Signed),
        43 => Op::Cast(Cast::UnsignedToFloat),
        44 => Op::Cast(Cast::SignedToFloat),
        54 => Op::Compare(*RELATIONS.get(predicate?.checked_sub(32)? as usize)?),
        58 => Op::Select,
        100..=103 => Op::Binary([SignedMin, SignedMax, UnsignedMin, UnsignedMax][at - 100]),
        104..=109 => Op::Unary(UNARY[at - 104]),
        110 | 111 => Op::FunnelShift { left: opcode == 110 },
        _ => return None,
    })
}

const BIT_CAST: u32 = 50;
pub(super) const INSERT_ELEMENT: u32 = 63;
pub(super) const SHUFFLE: u32 = 64;
const FREEZE: u32 = 68;

impl Values {
    pub(super) fn new(abi: &Abi) -> Values {
        let (graph, leaves, phis, globals, definitions, undefined, others, known_others) =
            Default::default();
        Values {
            graph,
            leaves,
            phis,
            globals,
            definitions,
            undefined,
            others,
            known_others,
            given: SmallVec::new(),
            address_bits: abi.address_bits,
            big_endian: abi.big_endian,
        }
    }

    pub(super) fn leaf(&mut self, bits: u32, origin: Origin, point: Option<Point>) -> Node {
        let node = self.graph.leaf(bits, false);
        (self.leaves.len()..node.index()).for_each(|_| _ = self.leaves.push(Leaf::default()));
        self.leaves.push(Leaf { origin, point })
    }

    /// Its operands are yet to be given.
    pub(super) fn phi(&mut self, bits: u32, block: Block, point: Option<Point>) -> Node {
        let node = self.leaf(bits, Origin::Phi(PhiId::new(self.phis.len())), point);
        self.phis.push(Phi { node, block, incoming: SmallVec::new() });
        node
    }

    #[inline]
    pub(super) fn origin(&self, node: Node) -> Origin {
        self.leaves.get(node).map_or(Origin::Fixed, |it| it.origin)
    }

    pub(super) fn set_origin(&mut self, leaf: Node, origin: Origin) {
        self.leaves[leaf].origin = origin;
    }

    pub(super) fn as_phi(&self, node: Node) -> Option<&Phi> {
        if let Origin::Phi(phi) = self.origin(node) { Some(&self.phis[phi]) } else { None }
    }

    pub(super) fn set_incoming(
        &mut self,
        node: Node,
        incoming: impl Iterator<Item = (Block, Option<Node>)>,
    ) {
        if let Origin::Phi(phi) = self.origin(node) {
            let bits = self.graph.bits(node);
            let own = &mut self.phis[phi].incoming;
            own.extend(
                incoming.map(|(from, it)| (from, it.filter(|&it| self.graph.bits(it) == bits))),
            );
            own.sort_unstable();
        }
    }

    /// Makes each phi from `first` on an alias, if all of its operands are one node.
    pub(super) fn remove_trivial_phis(&mut self, first: usize) {
        const SWEEPS: usize = 3;
        for phi in (0..SWEEPS).flat_map(|_| first..self.phis.len()).collect::<Vec<_>>() {
            let Phi { node, ref incoming, .. } = self.phis[PhiId::new(phi)];
            let mut others = incoming
                .iter()
                .map(|it| it.1.map(|it| self.resolve(it)))
                .filter(|&it| it != Some(node));
            if let Some(Some(only)) = others.next().filter(|&first| others.all(|it| it == first))
                && self.resolve(node) == node
            {
                self.set_origin(node, Origin::Alias(only));
            }
        }
    }

    #[inline]
    pub(super) fn resolve(&self, mut node: Node) -> Node {
        while let Origin::Alias(other) = self.origin(node) {
            node = other;
        }
        node
    }

    /// The global that an address is that of, plus anything.
    pub(super) fn global_of(&self, address: Node) -> Option<Node> {
        let mut address = self.resolve(address);
        while let Some(sum) = self.graph.term(address).filter(|it| it.op == Op::Binary(Binary::Add))
        {
            let [first, second] = [0, 1].map(|at| self.resolve(sum.operands()[at]));
            address = if self.globals.contains(second) { second } else { first };
        }
        self.globals.contains(address).then_some(address)
    }

    /// The value of a node that a few operations compute from constants, and from `known` leaves.
    pub(super) fn evaluate(&self, node: Node, known: &[(Node, u128)]) -> Option<u128> {
        const MAX_DEPTH: u32 = 5;
        self.evaluate_within(node, known, MAX_DEPTH)
    }

    fn evaluate_within(&self, node: Node, known: &[(Node, u128)], depth: u32) -> Option<u128> {
        let (node, graph) = (self.resolve(node), &self.graph);
        let Some(term) = graph.term(node) else {
            return graph.as_constant(node).or(known.iter().find(|it| it.0 == node).map(|it| it.1));
        };
        let operands = term
            .operands()
            .iter()
            .map(|&it| self.evaluate_within(it, known, depth.checked_sub(1)?));
        term.op.apply(
            graph.bits(node),
            graph.bits(term.operands()[0]),
            &operands.collect::<Option<SmallVec<[_; 3]>>>()?,
        )
    }

    /// A value that is nowhere, such as the lanes of a vector that are yet to be given.
    pub(super) fn undefined(&mut self, bits: u32) -> Node {
        *self.undefined.entry(bits).or_insert_with(|| self.graph.leaf(bits, false))
    }

    /// The term of a node that is an operation on floats or vectors, and that operation.
    pub(super) fn other(&self, node: Node) -> Option<(Term, Other)> {
        let term = self.graph.term(node)?;
        let Op::Other(number) = term.op else { return None };
        Some((term, self.others[number as usize >> 8].clone()))
    }

    /// For each node of the source, the last point that computes a leaf of it.
    pub(super) fn points(&self) -> IdVec<Node, Option<Point>> {
        let mut points = IdVec::<Node, Option<Point>>::default();
        for node in (0..self.graph.len()).map(Node::new) {
            points.push(match self.graph.term(node) {
                Some(term) => term.operands().iter().filter_map(|&it| points[it]).max(),
                None => self.leaves.get(node).and_then(|it| it.point),
            });
        }
        points
    }

    pub(super) fn operand(&mut self, body: &Body, operand: Operand, nodes: &Nodes) -> Option<Node> {
        match operand {
            Operand::Value(value) => nodes.get(value)?.filter(|&it| self.graph.bits(it) > 0),
            Operand::Constant { words: [low, high], bits } => {
                Some(self.graph.constant(u128::from(high) << 64 | u128::from(low), bits))
            }
            Operand::Global(id) => {
                let global = self.globals.node(&mut self.graph, &body.globals[id]);
                Some(self.graph.with_constant(Binary::Add, global, body.globals[id].offset as u128))
            }
            Operand::Undefined { .. } | Operand::Unknown => None,
        }
    }

    /// The term of a [`Kind::Computed`] instruction, just as it is written.
    pub(super) fn term(&mut self, body: &Body, value: ValueId, nodes: &Nodes) -> Option<Term> {
        let (own, (&lanes, extras)) = (&body.values[value], body.extras(value).split_first()?);
        let is_vector = |it: &Operand| matches!(*it, Operand::Value(it) if body.values[it].class == Class::Vector);
        let is_scalar =
            lanes == 0 && own.class != Class::Vector && !body.operands(value).iter().any(is_vector);
        let op = match operation(own.detail, extras.first().copied()).filter(|_| is_scalar) {
            _ if matches!(own.detail, BIT_CAST | FREEZE) => Op::Same,
            Some(op) => op,
            None => {
                let other = Other {
                    opcode: own.detail,
                    lanes: Some(lanes).filter(|&it| it > 0),
                    extras: extras.into(),
                };
                let number = *self.known_others.entry(other).or_insert_with_key(|other| {
                    self.others.push(other.clone());
                    self.others.len() as u32 - 1
                });
                Op::Other(number << 8 | own.detail.min(255))
            }
        };
        // Some intrinsics have a flag after their operand.
        let wanted = if matches!(op, Op::Unary(_)) { 1 } else { usize::MAX };
        let operands = body.operands(value).iter().take(wanted).map(|&it| match it {
            Operand::Undefined { bits } if matches!(own.detail, INSERT_ELEMENT | SHUFFLE) => {
                Some(self.undefined(bits))
            }
            _ => self.operand(body, it, nodes),
        });
        let operands: SmallVec<[Node; 3]> = operands.collect::<Option<_>>()?;
        operands.first().filter(|&&it| op != Op::Same || self.graph.bits(it) == own.bits)?;
        Term::new(op, &operands)
    }

    /// The node of an instruction that is a function of its operands.
    pub(super) fn computed(&mut self, body: &Body, value: ValueId, nodes: &Nodes) -> Option<Node> {
        let bits = Some(body.values[value].bits).filter(|&it| it > 0)?;
        if body.values[value].kind == Kind::Computed {
            let term = self.term(body, value, nodes)?;
            return Some(self.graph.compute(term.op, bits, term.operands()));
        }
        let (&[base, offset], indices) = body.operands(value).split_first_chunk()?;
        let mut sum = self.operand(body, base, nodes)?;
        let offset = self.operand(body, offset, nodes).filter(|&it| self.graph.bits(it) == bits)?;
        for pair in indices.chunks_exact(2) {
            let [index, scale] =
                [self.operand(body, pair[0], nodes)?, self.operand(body, pair[1], nodes)?];
            let index = self.graph.compute(Op::Cast(Cast::Signed), bits, &[index]);
            let scaled = self.graph.compute(Op::Binary(Binary::Mul), bits, &[index, scale]);
            sum = self.graph.compute(Op::Binary(Binary::Add), bits, &[sum, scaled]);
        }
        Some(self.graph.compute(Op::Binary(Binary::Add), bits, &[sum, offset]))
    }

    /// What a record says, read as LLVM means it: each operation has the width of its operands.
    /// `None` for an expression that LLVM does not always get right.
    pub(super) fn stated(&mut self, body: &Body, record: &Record, nodes: &Nodes) -> Option<Stated> {
        let (expr, operands) = (record.expr.as_ref()?, body.record_operands(record));
        let has_class = |class| {
            operands
                .iter()
                .any(|it| matches!(*it, Operand::Value(it) if body.values[it].class == class))
        };
        let (ops, mut is_memory) = match expr.ops() {
            [rest @ .., expr::Op::Deref] => (rest, true),
            all => (all, false),
        };
        if record.role == Role::Declare {
            (!std::mem::replace(&mut is_memory, true)).then_some(())?;
        }
        let cast = |it| if it == Signedness::Signed { Cast::Signed } else { Cast::Unsigned };
        let mut stack = SmallVec::<[Node; 4]>::new();
        if !expr.is_variadic() {
            stack.push(self.operand(body, *operands.first()?, nodes)?);
        }
        let is_scalar = !has_class(Class::Vector) && !has_class(Class::Float);
        for &op in ops {
            let result = match op {
                expr::Op::StackValue => continue,
                expr::Op::Arg(at) => self.operand(body, *operands.get(at as usize)?, nodes)?,
                _ if !is_scalar => return None,
                expr::Op::Constu(value) => self.graph.constant(value.into(), 64),
                expr::Op::Consts(value) => self.graph.constant(value as u128, 64),
                expr::Op::PlusUconst(value) => {
                    let top = stack.pop().filter(|&it| self.graph.bits(it) <= 64)?;
                    self.graph.with_constant(Binary::Add, top, value.into())
                }
                expr::Op::ExtractBits { offset, bits: bits @ 1..=64, signedness } if !is_memory => {
                    let whole = stack.pop().filter(|&it| offset < self.graph.bits(it))?;
                    let field = self.graph.slice(whole, offset, bits);
                    self.graph.compute(Op::Cast(cast(signedness)), 64, &[field])
                }
                expr::Op::Convert { bits, signedness } => self.graph.compute(
                    Op::Cast(cast(signedness)),
                    Some(bits).filter(|it| (1..=128).contains(it))?,
                    &[stack.pop()?],
                ),
                expr::Op::Binary(op) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    self.binary(op, [left, right], has_class(Class::Pointer))?
                }
                _ => return None,
            };
            stack.push(result);
        }
        Some(if is_memory { Stated::Memory } else { Stated::Value }(stack.pop()?))
    }

    fn binary(&mut self, op: BinaryOp, operands: [Node; 2], has_pointer: bool) -> Option<Node> {
        let [left, right] = operands.map(|it| self.graph.bits(it));
        let bits = Some(left.min(right)).filter(|_| left.max(right) <= 64)?;
        let is_exact = operands
            .iter()
            .all(|&it| self.graph.bits(it) == bits || self.graph.as_constant(it).is_some());
        let operands = operands.map(|it| self.graph.slice(it, 0, bits));
        let is_negation = self.graph.as_constant(operands[1]) == Some(u128::MAX >> (128 - bits));
        let op = match op {
            BinaryOp::Plus => Binary::Add,
            BinaryOp::Minus => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
            _ if !is_exact => return None,
            BinaryOp::Shl => Binary::ShiftLeft,
            BinaryOp::Shr => Binary::LogicalShiftRight,
            BinaryOp::Shra => Binary::ArithmeticShiftRight,
            BinaryOp::Div if is_negation => Binary::Mul,
            // Strength reduction divides to count the trips, which is wrong once its counter wraps.
            BinaryOp::Div if bits == 64 || has_pointer => Binary::SignedDiv,
            _ => return None,
        };
        Some(self.graph.compute(Op::Binary(op), bits, &operands))
    }
}
