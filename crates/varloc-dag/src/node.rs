//! The nodes of the graph: their operations, operands and result types.

use crate::{Order, Value};
use smallvec::SmallVec;
use varloc_core::define_id;
use varloc_salvage::{Binary, Compare};

define_id! {
    /// A node of one graph. The id of a deleted one is never given out again.
    pub struct NodeId;
}

define_id! {
    /// The host's number for one of its own values or instructions.
    pub struct HostId;
}

pub(crate) type Val = Value<NodeId>;

/// The type of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// An integer of 1 to 128 bits.
    Int(u32),
    /// No value: it only orders effects.
    Chain,
    /// Anything else, such as a pointer or a vector. Only the host operates on it.
    Other,
}

/// What fills the bits above a value that is made wider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    /// Zeros.
    Zero,
    /// Copies of its top bit.
    Sign,
}

/// The memory that a load or store accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// Its size.
    pub bytes: u32,
    /// Its distance from the address operand.
    pub offset: u32,
    /// Its alignment.
    pub align: u64,
    /// Whether it must happen even if nothing needs it.
    pub volatile: bool,
}

impl Access {
    /// The bytes at the address itself.
    pub fn new(bytes: u32, align: u64, volatile: bool) -> Access {
        Access { bytes, offset: 0, align, volatile }
    }

    pub(crate) fn bits(self) -> u32 {
        self.bytes.saturating_mul(8)
    }
}

/// An operation. Each lists `[operands] → [results]` unless those are obvious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `[] → [chain]`: the start of the block.
    Entry,
    /// `[chain, chain] → [chain]`: follows both chains, like LLVM's `TokenFactor`.
    Join,
    /// `[] → [value]`: a value from outside the block. It stays even if nothing uses it.
    Input(HostId),
    /// An instruction that the graph does not model. One with effects has a chain as its last
    /// operand and its last result.
    Opaque(HostId),
    /// An integer, zero-extended.
    Constant(u128),
    /// An operation on two integers of the result's width.
    Binary(Binary),
    /// `[left, right] → [low, high]`: the whole unsigned product.
    WideProduct,
    /// One bit that says how two integers of one width relate.
    Compare(Compare),
    /// `[one bit, if set, if clear] → [integer]`.
    Select,
    /// An integer made wider.
    Extend(Extension),
    /// The low bits of an integer.
    Truncate,
    /// `[low, high] → [integer]`: two halves as one value, for a user that is not split.
    Pair,
    /// The upper half of an integer that is not split. The lower one is a truncation.
    High,
    /// `[address, chain] → [integer, chain]`. The integer may be wider than the memory.
    Load(Access, Extension),
    /// `[integer, address, chain] → [chain]`. The integer may be wider than the memory.
    Store(Access),
}

/// The parts of a node that decide whether two nodes are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) op: Op,
    pub(crate) operands: SmallVec<[Val; 3]>,
    pub(crate) types: SmallVec<[Type; 2]>,
}

/// An operation, its operands and its results.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) shape: Shape,
    pub(crate) order: Order,
    pub(crate) origin: Option<HostId>,
    pub(crate) uses: SmallVec<[Uses; 2]>,
}

/// Who reads one result.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses {
    pub(crate) count: u32,
    /// Each user at least once. Deleted ones stay listed, so that deleting takes constant time.
    pub(crate) users: SmallVec<[NodeId; 2]>,
}

impl Node {
    /// What it does.
    pub fn op(&self) -> Op {
        self.shape.op
    }

    /// What it reads.
    pub fn operands(&self) -> &[Value<NodeId>] {
        &self.shape.operands
    }

    /// The type of each result.
    pub fn types(&self) -> &[Type] {
        &self.shape.types
    }

    /// The earliest position in source order that uses its result.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The instruction that it was built from, unless it was merged with another. Only then do that
    /// instruction's flags, such as `nsw`, still hold.
    pub fn origin(&self) -> Option<HostId> {
        self.origin
    }

    /// Merges an equal node into this one.
    pub(crate) fn absorb(&mut self, order: Order) {
        (self.order, self.origin) = (self.order.min(order), None);
    }
}

impl Type {
    pub(crate) fn bits(self) -> Option<u32> {
        if let Type::Int(bits) = self { Some(bits) } else { None }
    }
}

impl Shape {
    pub(crate) fn new(op: Op, operands: &[Val], types: &[Type]) -> Shape {
        Shape { op, operands: operands.into(), types: types.into() }
    }

    /// Whether the operation takes operands of these types, and gives its results.
    pub(crate) fn is_well_typed(&self, operands: &[Type]) -> bool {
        use Type::{Chain, Int, Other};
        let is_held = |ty: &Type| ty.bits().is_none_or(|bits| (1..=128).contains(&bits));
        let fits = |access: Access, bits| (1..=bits).contains(&access.bits());
        self.types.iter().all(is_held)
            && match (self.op, operands, &self.types[..]) {
                (Op::Entry, [], [Chain]) | (Op::Join, [Chain, Chain], [Chain]) => true,
                (Op::Input(_), [], [_]) | (Op::Opaque(_), _, _) => true,
                (Op::Constant(value), [], &[Int(bits)]) => value.unbounded_shr(bits) == 0,
                (Op::Binary(_), [a, b], [c @ Int(_)]) => a == c && b == c,
                (Op::WideProduct, [a, b], [c @ Int(..=64), d]) => a == c && b == c && d == c,
                (Op::Compare(_), [a @ Int(_), b], [Int(1)]) => a == b,
                (Op::Select, [Int(1), a, b], [c @ Int(_)]) => a == c && b == c,
                (Op::Extend(_), [Int(from)], [Int(to)]) => from < to,
                (Op::Truncate, [Int(from)], [Int(to)]) => from > to,
                (Op::Pair, &[Int(low), Int(high)], &[Int(to)]) => low == high && to == 2 * low,
                (Op::High, &[Int(from)], &[Int(to)]) => from == 2 * to,
                (Op::Load(access, _), [Other, Chain], &[Int(bits), Chain])
                | (Op::Store(access), &[Int(bits), Other, Chain], [Chain]) => fits(access, bits),
                _ => false,
            }
    }
}
