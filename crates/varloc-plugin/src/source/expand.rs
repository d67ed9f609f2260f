//! Spells out LLVM's operations on floats and vectors, where a variable needs one. Until then they
//! are [`Op::Other`], which is enough to compare them.

use super::values::{INSERT_ELEMENT, Other, SHUFFLE, Values, operation};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_salvage::Binary;
use varloc_source::{Float, Node, Op, Term};

const EXTRACT_ELEMENT: u32 = 62;
const MAX_LANES: u32 = 16;
/// How many operations back a lane is followed.
const MAX_DEPTH: u32 = 12;

#[derive(Default)]
pub(super) struct Expander {
    lanes: FxHashMap<(Node, Lane), Option<Node>>,
    /// The vectors from which some lane may be taken.
    pub(super) vectors: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    index: u32,
    count: u32,
}

impl Other {
    /// How many lanes its result has, if that is a vector.
    fn result_lanes(&self) -> Option<u32> {
        match self.opcode {
            EXTRACT_ELEMENT => None,
            SHUFFLE => Some(self.extras.len() as u32),
            _ => self.lanes,
        }
    }
}

impl Expander {
    /// A node that equals this one, in operations that can be recomputed.
    pub(super) fn expand(&mut self, values: &mut Values, node: Node) -> Option<Node> {
        let (term, other) = values.other(node)?;
        let bits = values.graph.bits(node);
        let Some(count) = other.lanes else { return scalar(values, &other, bits, term.operands()) };
        (!values.big_endian).then_some(())?;
        let Some(count) = other.result_lanes() else {
            let index = values.graph.as_constant(term.operands()[1])?.try_into().ok()?;
            return self.lane(values, term.operands()[0], Lane { index, count }, MAX_DEPTH);
        };
        (count <= MAX_LANES && (bits / count).is_multiple_of(8)).then_some(())?;
        let mut lanes = (0..count).map(|index| {
            let lane = self.lane(values, node, Lane { index, count }, MAX_DEPTH);
            lane.unwrap_or_else(|| values.undefined(bits / count))
        });
        let (first, rest): (_, SmallVec<[_; 4]>) = (lanes.next()?, lanes.collect());
        Some(rest.into_iter().fold(first, |low, lane| {
            values.graph.compute(
                Op::Concatenate,
                values.graph.bits(low) + bits / count,
                &[low, lane],
            )
        }))
    }

    fn lane(&mut self, values: &mut Values, vector: Node, lane: Lane, depth: u32) -> Option<Node> {
        if let Some(&known) = self.lanes.get(&(vector, lane)) {
            return known;
        }
        let whole = values.graph.bits(vector);
        let bits = Some(whole / lane.count).filter(|&it| it > 0 && lane.index < lane.count)?;
        let sliced = (whole <= 128).then(|| values.graph.slice(vector, lane.index * bits, bits));
        let computed =
            depth.checked_sub(1).and_then(|it| self.computed_lane(values, vector, lane, it));
        if let (Some(computed), Some(sliced)) =
            (computed.filter(|&it| values.graph.term(it).is_some()), sliced)
        {
            values.graph.define(computed, Term::new(Op::Same, &[sliced])?, Some(vector));
            self.vectors.push(vector);
        }
        *self.lanes.entry((vector, lane)).or_insert(computed.or(sliced))
    }

    fn computed_lane(
        &mut self,
        values: &mut Values,
        vector: Node,
        lane: Lane,
        depth: u32,
    ) -> Option<Node> {
        let (term, other) =
            values.other(vector).filter(|it| it.1.result_lanes() == Some(lane.count))?;
        match (other.opcode, term.operands()) {
            (INSERT_ELEMENT, &[rest, element, at]) => {
                match values.graph.as_constant(at)? == lane.index.into() {
                    true => Some(element),
                    false => self.lane(values, rest, lane, depth),
                }
            }
            (SHUFFLE, both) => {
                let (at, count) = (other.extras[lane.index as usize], other.lanes?);
                self.lane(
                    values,
                    *both.get((at / count) as usize)?,
                    Lane { index: at % count, count },
                    depth,
                )
            }
            (_, operands) => {
                let operands = operands.iter().map(|&it| self.lane(values, it, lane, depth));
                let operands: SmallVec<[_; 3]> = operands.collect::<Option<_>>()?;
                scalar(values, &other, values.graph.bits(vector) / lane.count, &operands)
            }
        }
    }
}

fn scalar(values: &mut Values, other: &Other, bits: u32, operands: &[Node]) -> Option<Node> {
    let (graph, predicate) = (&mut values.graph, other.extras.first().copied());
    if let Some(op) = operation(other.opcode, predicate) {
        let wanted = if matches!(op, Op::Unary(_)) { 1 } else { operands.len() };
        return Some(graph.compute(op, bits, &operands[..wanted]));
    }
    operands.iter().all(|&it| matches!(graph.bits(it), 32 | 64)).then_some(())?;
    let op = match other.opcode {
        14 => Float::Add,
        16 => Float::Sub,
        18 => Float::Mul,
        21 => Float::Div,
        45 | 46 if matches!(bits, 32 | 64) => Float::Resize,
        // The source may not convert a float that its integer cannot hold.
        41 | 42 if bits < 64 || bits == 64 && other.opcode == 42 => Float::ToSigned,
        55 => return compare(values, predicate?, operands.try_into().ok()?),
        _ => return None,
    };
    Some(graph.compute(Op::Float(op), bits, operands))
}

/// The bits of LLVM's predicate stand for equal, greater, less and unordered.
fn compare(values: &mut Values, predicate: u32, [a, b]: [Node; 2]) -> Option<Node> {
    let (graph, is_negated) = (&mut values.graph, predicate & 8 != 0);
    let ordered = if is_negated { !predicate } else { predicate };
    let mut any = graph.constant(0, 1);
    for (bit, op, operands) in
        [(1, Float::Equal, [a, b]), (2, Float::Less, [b, a]), (4, Float::Less, [a, b])]
    {
        if ordered & bit != 0 {
            let holds = graph.compute(Op::Float(op), 1, &operands);
            any = graph.compute(Op::Binary(Binary::Or), 1, &[any, holds]);
        }
    }
    (predicate < 16).then(|| graph.with_constant(Binary::Xor, any, is_negated.into()))
}
