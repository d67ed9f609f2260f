//! Which bits of each value the program surely reads. A pass may change the others.

use super::arguments;
use super::body::{Kind, Operand, ValueId};
use super::model::{self, Event, Model, Written};
use super::objects::Objects;
use super::optimized::{Optimized, Step};
use super::values::{self, Origin, Values};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_salvage::{Binary, Cast, Compare};
use varloc_source::{Graph, Node, Op, Term};

/// A mask for each node, of either side. One of more than 64 bits has all or none.
pub(super) struct Demand {
    nodes: IdVec<Node, u64>,
    /// Where several instructions compute one node, a pass sees only the users of each.
    copies: FxHashMap<ValueId, u64>,
    /// The nodes of the copies that are read less than the node is.
    uneven: FxHashSet<Node>,
}

fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(bits)).unwrap_or(0)
}

impl Demand {
    pub(super) fn find(
        model: &Model,
        optimized: &Optimized<'_>,
        objects: &Objects,
        values: &mut Values,
    ) -> Demand {
        let graph = &values.graph;
        // Any compare reads its operands, whatever becomes of its one bit.
        let is_compare =
            |it: &Node| graph.term(*it).is_some_and(|it| matches!(it.op, Op::Compare(_)));
        let compares = (0..graph.len()).map(Node::new).filter(is_compare);
        let used = used_by_source(model, optimized, objects)
            .chain(used_by_code(optimized))
            .chain(compares);
        let mut pending: Vec<_> = used.map(|it| (it, u64::MAX)).collect();
        let mut all = IdVec::from(vec![0; graph.len()]);
        while let Some((node, bits)) = pending.pop() {
            let bits = all[node] | bits & mask(graph.bits(node));
            if std::mem::replace(&mut all[node], bits) == bits {
                continue;
            }
            match (graph.term(node), values.origin(node)) {
                (Some(term), _) => {
                    let each = term.operands().iter().enumerate();
                    pending.extend(
                        each.map(|(at, &it)| (it, of_operand(values, node, term, at, bits))),
                    );
                }
                (_, Origin::Alias(other)) => pending.push((other, bits)),
                (_, Origin::Phi(phi)) => pending
                    .extend(values.phis[phi].incoming.iter().filter_map(|it| Some((it.1?, bits)))),
                _ => {}
            }
        }
        let mut demand =
            Demand { nodes: all, copies: FxHashMap::default(), uneven: FxHashSet::default() };
        demand.add_copies(optimized, values);
        demand
    }

    fn add_copies(&mut self, optimized: &Optimized<'_>, values: &mut Values) {
        let (body, mut seen) = (optimized.body, FixedBitSet::with_capacity(self.nodes.len()));
        let shared: FxHashSet<_> = optimized
            .nodes
            .values()
            .iter()
            .flatten()
            .copied()
            .filter(|it| seen.put(it.index()))
            .collect();
        let is_copy = |it: ValueId| {
            body.values[it].kind == Kind::Computed
                && optimized.nodes[it].is_some_and(|it| shared.contains(&it))
        };
        self.copies = body.values.iter().filter(|it| is_copy(it.0)).map(|it| (it.0, 0)).collect();
        // A phi comes before some of its operands, and any other user after them.
        let all =
            body.values.iter().take(if self.copies.is_empty() { 0 } else { body.values.len() });
        let (phis, others): (Vec<_>, Vec<_>) = all.partition(|it| it.1.kind == Kind::Phi);
        for (user, own) in phis.into_iter().chain(others.into_iter().rev()) {
            for (at, operand) in body.operands(user).iter().enumerate() {
                let Operand::Value(used) = *operand else { continue };
                let Some(&before) = self.copies.get(&used) else { continue };
                let node = optimized.nodes[user];
                let wanted = self
                    .copies
                    .get(&user)
                    .copied()
                    .or(node.map(|it| self.nodes[it]))
                    .unwrap_or(u64::MAX);
                let term = (own.kind == Kind::Computed)
                    .then(|| values.term(body, user, &optimized.nodes))
                    .flatten();
                let bits = match (term.filter(|it| at < it.operands().len()).zip(node), own.kind) {
                    (Some((term, node)), _) if matches!(term.op, Op::Compare(_)) => {
                        of_operand(values, node, term, at, 1)
                    }
                    (Some(_), _) if wanted == 0 => 0,
                    (Some((term, node)), _) => of_operand(values, node, term, at, wanted),
                    (_, Kind::Phi) => wanted,
                    _ => u64::MAX,
                };
                self.copies.insert(used, before | bits);
            }
        }
        let each =
            self.copies.iter().filter_map(|(&value, &bits)| Some((optimized.nodes[value]?, bits)));
        self.uneven =
            each.filter(|&(node, bits)| self.nodes[node] & !bits != 0).map(|it| it.0).collect();
    }

    /// Whether some instruction that computes a node is read less than the others.
    pub(super) fn is_uneven(&self, node: Node) -> bool {
        self.uneven.contains(&node)
    }

    /// [`Self::low_bits`], as far as this instruction's own users read them.
    pub(super) fn low_bits_of(&self, value: ValueId, node: Node) -> u32 {
        let own = self.copies.get(&value).map(|it| it.trailing_ones()).filter(|&it| it < 64);
        self.low_bits(node).min(own.unwrap_or(u32::MAX))
    }

    /// How many of a node's lowest bits are read; at least its width if all are.
    pub(super) fn low_bits(&self, node: Node) -> u32 {
        match self.nodes.get(node).map_or(0, |it| it.trailing_ones()) {
            64 => u32::MAX,
            count => count,
        }
    }

    pub(super) fn is_full(&self, graph: &Graph, node: Node) -> bool {
        self.low_bits(node) >= graph.bits(node)
    }
}

/// The bits of an operand that bear on these bits of a result.
fn of_operand(values: &Values, node: Node, term: Term, at: usize, wanted: u64) -> u64 {
    let (graph, operands) = (&values.graph, term.operands());
    let (bits, own) = (graph.bits(node), graph.bits(operands[at]));
    let all = if wanted == mask(bits) { u64::MAX } else { 0 };
    let constant = operands.iter().find_map(|&it| graph.as_constant(it)).map(|it| it as u64);
    let count = graph
        .as_constant(operands[operands.len() - 1])
        .filter(|&it| it < bits.into())
        .map(|it| it as u32);
    let below = u64::MAX >> wanted.leading_zeros();
    // The passes that look for unused bits in a compare do not look through a phi.
    let is_counter = || {
        graph
            .split_sum(operands[at])
            .0
            .is_some_and(|it| values.as_phi(values.resolve(it)).is_some())
    };
    match term.op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Xor) | Op::Select if bits > 64 => all,
        Op::Cast(Cast::Signed | Cast::Unsigned) if bits.max(own) > 64 => {
            if own < bits {
                all
            } else {
                0
            }
        }
        Op::Binary(_) if bits > 64 => 0,
        Op::Binary(Binary::Add | Binary::Sub) => below,
        Op::Binary(Binary::Mul) => below >> constant.map_or(0, |it| it.trailing_zeros().min(63)),
        Op::Select if at == 0 => u64::MAX,
        Op::Binary(Binary::Xor) | Op::Select | Op::Cast(Cast::Unsigned) => wanted,
        Op::Cast(Cast::Signed) => wanted | u64::from(wanted > mask(own)) << (own - 1),
        Op::Binary(Binary::And) => wanted & may_be_set(graph, operands[1 - at]),
        Op::Binary(Binary::Or) => wanted & !constant.unwrap_or(0),
        Op::Binary(Binary::LogicalShiftRight | Binary::ArithmeticShiftRight) => {
            count.map_or(all, |it| wanted << it)
        }
        Op::Binary(Binary::ShiftLeft) => all,
        Op::Binary(
            Binary::SignedDiv | Binary::UnsignedDiv | Binary::SignedRem | Binary::UnsignedRem,
        ) => all << constant.map_or(0, |it| it.trailing_zeros().min(63)),
        Op::Compare(Compare::Equal | Compare::NotEqual) => all,
        Op::Compare(_) if constant.is_some() && !is_counter() => 0,
        Op::Other(_) if !values::uses_all(term.op) => 0,
        _ => all,
    }
}

/// The bits of a node that are not plainly zero.
pub(super) fn may_be_set(graph: &Graph, node: Node) -> u64 {
    let Some(term) = graph.term(node) else {
        return graph.as_constant(node).map_or(u64::MAX, |it| it as u64);
    };
    let constant = term.operands().get(1).and_then(|&it| graph.as_constant(it)).map(|it| it as u64);
    match (term.op, constant) {
        (Op::Cast(Cast::Unsigned), _) => mask(graph.bits(term.operands()[0])),
        (Op::Binary(Binary::And), Some(kept)) => kept,
        (Op::Binary(Binary::Mul), Some(factor)) => u64::MAX << factor.trailing_zeros().min(63),
        (Op::Binary(Binary::LogicalShiftRight), Some(count)) => {
            mask(graph.bits(node)) >> count.min(63)
        }
        _ => u64::MAX,
    }
}

/// What the source passes, returns, stores, branches on, or uses as an address.
fn used_by_source(
    model: &Model,
    optimized: &Optimized<'_>,
    objects: &Objects,
) -> impl Iterator<Item = Node> {
    let mut unread = FxHashSet::default();
    for step in optimized.blocks.values().iter().flat_map(|it| &it.steps) {
        if let Step::Code(code) = step
            && optimized.body.call(code.value).is_some()
        {
            for &point in &code.candidates {
                unread.extend(
                    arguments::left_out(model, optimized, code.value, point)
                        .into_iter()
                        .map(|it| (point, it.1)),
                );
            }
        }
    }
    let is_promoted = |address| {
        objects.access(address, None).is_some_and(|it| !objects.all[it.object].is_escaped())
    };
    let events = model.points.iter().flat_map(move |(point, it)| -> SmallVec<[Node; 4]> {
        match it.event {
            Event::Write { address, .. } if is_promoted(address) => SmallVec::new(),
            Event::Write { address, content: Written::Value(it) | Written::CopyOf(it), .. } => {
                address.into_iter().chain(it).collect()
            }
            Event::Call { ref arguments, .. } => {
                model.arguments(arguments).filter(|&it| !unread.contains(&(point, it))).collect()
            }
            _ => SmallVec::new(),
        }
    });
    let conditions =
        model.blocks.values().iter().filter_map(|it| Some(it.branch.as_ref()?.condition));
    let others = model.results.iter().copied().chain(model.lost_track_of.iter().map(|it| it.1));
    events.chain(conditions).chain(others).chain(model.reads.iter().map(|it| it.address))
}

fn used_by_code(optimized: &Optimized<'_>) -> impl Iterator<Item = Node> {
    let body = optimized.body;
    body.values.iter().flat_map(move |(value, own)| {
        let is_sink = !matches!(own.kind, Kind::Computed | Kind::Address | Kind::Phi | Kind::Inert);
        let operands = body
            .operands(value)
            .iter()
            .filter(move |_| is_sink)
            .filter_map(|&it| optimized.node(it));
        operands.chain(model::indices(body, value, &optimized.nodes))
    })
}
