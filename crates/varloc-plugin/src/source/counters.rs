//! The counters of the source's loops: phis that grow by the same step on each trip. One follows
//! from another, and after the loop from the test that ended it.

use super::model::{Event, Model, Written};
use super::values::Values;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_salvage::{Binary, Cast, Compare};
use varloc_source::{Block, Graph, Loop, Node, Op, Point};

/// The limits on a loop that is run to its end.
const MAX_TRIPS: u128 = 32;
const MAX_PHIS: usize = 16;

#[derive(Default)]
pub(super) struct Counters(FxHashMap<Loop, LoopData>);

#[derive(Default)]
pub(super) struct LoopData {
    pub(super) counters: SmallVec<[Counter; 2]>,
    /// Those that test a counter on every trip.
    pub(super) exits: SmallVec<[Exit; 1]>,
    /// The constants that its other phis end as.
    pub(super) ends: Vec<(Node, Node)>,
    /// How many edges leave it.
    exit_count: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub(super) phi: Node,
    pub(super) start: Node,
    /// The loop does not change it.
    pub(super) step: Node,
}

/// The loop goes on while a counter plus a constant is in a relation to a bound.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) to: Block,
    pub(super) counter: Counter,
    addend: u128,
    /// How that sum is brought to the bound's width.
    cast: Cast,
    relation: Relation,
    pub(super) bound: Node,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Differs,
    /// It has yet to reach the bound, or to pass it, in the direction of its step.
    Before {
        is_signed: bool,
        rises: bool,
        is_inclusive: bool,
    },
}

impl Counters {
    pub(super) fn find(model: &Model, values: &Values) -> Counters {
        let (flow, mut all) = (&model.flow, Counters::default());
        if !flow.blocks().any(|it| flow.is_header(it)) {
            return all;
        }
        let finder = Finder { model, values, points: values.points() };
        for header in flow.blocks().filter(|&it| flow.is_header(it)) {
            let own = Loop { header };
            let counters =
                model.blocks[header].phis.iter().filter_map(|&it| finder.counter(own, it));
            all.0.insert(own, LoopData { counters: counters.collect(), ..LoopData::default() });
        }
        for from in flow.blocks() {
            for &to in flow.successors(from) {
                for (depth, own) in
                    flow.loops(from).take_while(|&it| !flow.contains(it, to)).enumerate()
                {
                    let data = all.0.entry(own).or_default();
                    data.exit_count += 1;
                    data.exits.extend(
                        (depth == 0)
                            .then(|| finder.exit(own, &data.counters, [from, to]))
                            .flatten(),
                    );
                }
            }
        }
        all
    }

    /// Runs each short loop of a constant length, for the phis that it computes from constants.
    pub(super) fn with_ends(mut self, model: &Model, values: &mut Values) -> Counters {
        for (own, data) in &mut self.0 {
            let trips = data
                .only_exit()
                .filter(|it| values.graph.as_constant(values.resolve(it.bound)).is_some())
                .and_then(|it| {
                    let bound = values.resolve(it.bound);
                    it.trips(&mut values.graph, it.counter.start, bound)
                });
            let Some(trips @ ..=MAX_TRIPS) = trips.and_then(|it| values.graph.as_constant(it))
            else {
                continue;
            };
            let phis = &model.blocks[own.header].phis[..];
            let next = |known: &[(Node, u128)], is_first| -> Vec<_> {
                let value = |phi| values.evaluate(incoming(values, *own, phi, is_first)?, known);
                phis.iter().take(MAX_PHIS).filter_map(|&it| Some((it, value(it)?))).collect()
            };
            let last = (0..trips).fold(next(&[], true), |known, _| next(&known, false));
            data.ends = last
                .into_iter()
                .map(|(phi, it)| (phi, values.graph.constant(it, values.graph.bits(phi))))
                .collect();
        }
        self
    }

    pub(super) fn of(&self, own: Loop) -> Option<&LoopData> {
        self.0.get(&own)
    }
}

impl LoopData {
    pub(super) fn counter(&self, phi: Node) -> Option<Counter> {
        self.counters.iter().copied().find(|it| it.phi == phi)
    }

    pub(super) fn only_exit(&self) -> Option<&Exit> {
        self.exits.first().filter(|_| self.exit_count == 1)
    }

    /// The exit by which the source has come from the loop to a block outside.
    pub(super) fn exit_to(&self, model: &Model, block: Block) -> Option<&Exit> {
        let leads = |it: &&Exit| {
            model.flow.predecessors(it.to).len() == 1 && model.flow.dominates(it.to, block)
        };
        self.only_exit().or_else(|| self.exits.iter().find(leads))
    }
}

impl Exit {
    /// Whether the loop ends before the counter has had each value of its width.
    pub(super) fn comes_before_wrap(&self, graph: &Graph) -> bool {
        let bits = graph.bits(self.counter.phi);
        let is_unit = graph
            .as_constant(self.counter.step)
            .is_some_and(|it| it == 1 || it == u128::MAX >> (128 - bits));
        is_unit
            && bits == graph.bits(self.bound)
            && !matches!(self.relation, Relation::Before { is_inclusive: true, .. })
    }

    /// How many trips pass the test, given the counter's start and the bound in any terms.
    pub(super) fn trips(&self, graph: &mut Graph, start: Node, bound: Node) -> Option<Node> {
        let (own, bits) = (graph.bits(start), graph.bits(bound));
        let step = graph.as_constant(self.counter.step)?;
        let first = graph.with_constant(Binary::Add, start, self.addend);
        let Relation::Before { is_signed, rises, is_inclusive } = self.relation else {
            return (own == bits).then(|| steps_between(graph, first, bound, step))?;
        };
        let first = graph.compute(Op::Cast(self.cast), bits, &[first]);
        let stride = if rises { step } else { step.wrapping_neg() } & u128::MAX >> (128 - own);
        let [low, high] = if rises { [first, bound] } else { [bound, first] };
        // A longer stride could pass the bound and wrap round, unless that is far from either end.
        let is_small = |it: u128| it < 1 << (own - 2);
        let has_room =
            |it: u128| is_small(it) && is_small(stride) && (rises || is_signed || it >= stride);
        (stride == 1 || own == bits && graph.as_constant(bound).is_some_and(has_room))
            .then_some(())?;
        let relation = match (is_signed, is_inclusive) {
            (true, true) => Compare::SignedLessOrEqual,
            (true, false) => Compare::SignedLess,
            (false, true) => Compare::UnsignedLessOrEqual,
            (false, false) => Compare::UnsignedLess,
        };
        let runs = graph.compute(Op::Compare(relation), 1, &[low, high]);
        let distance = graph.compute(Op::Binary(Binary::Sub), bits, &[high, low]);
        let distance = graph.with_constant(Binary::Sub, distance, (!is_inclusive).into());
        let later = graph.with_constant(Binary::UnsignedDiv, distance, stride);
        let (trips, none) = (graph.with_constant(Binary::Add, later, 1), graph.constant(0, bits));
        Some(graph.compute(Op::Select, bits, &[runs, trips, none]))
    }
}

/// The least number of steps, wrapping, that lead from one value to another, if any do.
pub(super) fn steps_between(graph: &mut Graph, from: Node, to: Node, step: u128) -> Option<Node> {
    let (bits, zeros) = (graph.bits(from), step.trailing_zeros());
    let kept = bits.checked_sub(zeros).filter(|&it| it > 0)?;
    let falls = step >> (bits - 1) & 1 == 1;
    let (operands, stride) =
        if falls { ([from, to], step.wrapping_neg()) } else { ([to, from], step) };
    let distance = graph.compute(Op::Binary(Binary::Sub), bits, &operands);
    let distance = graph.slice(distance, zeros, kept);
    Some(graph.with_constant(Binary::Mul, distance, varloc_source::reciprocal(stride >> zeros)))
}

/// A counter's value after a number of trips.
pub(super) fn after(graph: &mut Graph, start: Node, step: Node, trips: Node) -> Node {
    let bits = graph.bits(start);
    let trips = graph.compute(Op::Cast(Cast::Unsigned), bits, &[trips]);
    let distance = graph.compute(Op::Binary(Binary::Mul), bits, &[trips, step]);
    graph.compute(Op::Binary(Binary::Add), bits, &[start, distance])
}

/// clang clears the rest of an array in a loop of one block. This makes that one write at its exit, so
/// that the other elements keep their values.
pub(super) fn summarize_fills(model: &mut Model, values: &mut Values) {
    let is_lone = |it: &Block| {
        model.flow.successors(*it).contains(it) && model.flow.predecessors(*it).len() == 2
    };
    let lone: SmallVec<[_; 2]> = model.flow.blocks().filter(is_lone).collect();
    let counters = if lone.is_empty() { return } else { Counters::find(model, values) };
    for header in lone {
        summarize_fill(model, values, &counters, header);
    }
}

fn summarize_fill(
    model: &mut Model,
    values: &mut Values,
    counters: &Counters,
    header: Block,
) -> Option<()> {
    const MAX_BYTES: u128 = 128;
    let mut events =
        model.block_points(header).filter(|&it| !matches!(model.points[it].event, Event::Nothing));
    let (point, data) =
        (events.next().filter(|_| events.next().is_none())?, counters.of(Loop { header })?);
    let Event::Write { address, size, content: Written::Value(value) } = model.points[point].event
    else {
        return None;
    };
    let (exit, counter, graph) = (data.only_exit()?, data.counter(address?)?, &mut values.graph);
    let is_dense = graph.as_constant(counter.step) == Some(size?.into())
        && graph.as_constant(value?) == Some(0);
    let after = Some(model.blocks[exit.to].start)
        .filter(|_| is_dense && model.flow.predecessors(exit.to) == [header])?;
    let trips = exit.trips(graph, exit.counter.start, exit.bound)?;
    let bytes =
        Some((graph.as_constant(trips)? + 1) * u128::from(size?)).filter(|&it| it <= MAX_BYTES)?;
    let write =
        |content| Event::Write { address: Some(counter.start), size: Some(bytes as u32), content };
    model.points[point].event = write(Written::Value(None));
    model.points[after].event = write(Written::Fill(Some(graph.constant(0, 8))));
    Some(())
}

/// The one value that a phi of a loop's header gets as the loop starts, or else from a trip.
pub(super) fn incoming(values: &Values, own: Loop, phi: Node, is_first: bool) -> Option<Node> {
    let all = values.as_phi(phi)?.incoming.iter().filter(|it| (it.0 < own.header) == is_first);
    let mut all = all.map(|it| it.1.map(|it| values.resolve(it)));
    all.next().filter(|&first| all.all(|it| it == first))?
}

struct Finder<'a> {
    model: &'a Model,
    values: &'a Values,
    points: IdVec<Node, Option<Point>>,
}

impl Finder<'_> {
    fn is_invariant(&self, own: Loop, node: Node) -> bool {
        self.points[self.values.resolve(node)]
            .is_none_or(|it| it < self.model.blocks[own.header].start)
    }

    fn counter(&self, own: Loop, phi: Node) -> Option<Counter> {
        let values = self.values;
        let only = |is_first| incoming(values, own, phi, is_first);
        let sum = values.graph.term(only(false)?).filter(|it| it.op == Op::Binary(Binary::Add))?;
        let [a, b] = [0, 1].map(|at| values.resolve(sum.operands()[at]));
        let step = if a == phi { b } else { Some(a).filter(|_| b == phi)? };
        let start = only(true).filter(|&it| self.is_invariant(own, it))?;
        (self.is_invariant(own, step) && (8..=64).contains(&values.graph.bits(phi)))
            .then_some(Counter { phi, start, step })
    }

    fn exit(&self, own: Loop, counters: &[Counter], [from, to]: [Block; 2]) -> Option<Exit> {
        let (flow, values, graph) = (&self.model.flow, self.values, &self.values.graph);
        let mut latches = flow.predecessors(own.header).iter().filter(|&&it| it >= own.header);
        latches.all(|&it| flow.dominates(from, it)).then_some(())?;
        let branch = self.model.blocks[from].branch.as_ref().filter(|it| it.cases[..] == [1])?;
        let test = graph.term(values.resolve(branch.condition))?;
        let (Op::Compare(op), &[left, right]) = (test.op, test.operands()) else { return None };
        let goes_on_if_true = branch.target(0) == to;
        let is_left = self.is_invariant(own, right);
        let (tested, bound) = if is_left { (left, right) } else { (right, left) };
        let before = |is_signed, is_inclusive| Relation::Before {
            is_signed,
            rises: is_left == goes_on_if_true,
            is_inclusive: is_inclusive == goes_on_if_true,
        };
        let relation = match op {
            Compare::NotEqual if goes_on_if_true => Relation::Differs,
            Compare::Equal if !goes_on_if_true => Relation::Differs,
            Compare::SignedLess => before(true, false),
            Compare::SignedLessOrEqual => before(true, true),
            Compare::UnsignedLess => before(false, false),
            Compare::UnsignedLessOrEqual => before(false, true),
            _ => return None,
        };
        let tested = values.resolve(tested);
        let (cast, sum) = match graph.term(tested).map(|it| (it.op, it.operands()[0])) {
            Some((Op::Cast(cast @ (Cast::Signed | Cast::Unsigned)), it))
                if graph.bits(it) < graph.bits(tested) =>
            {
                (cast, it)
            }
            _ => (Cast::Unsigned, tested),
        };
        let is_in_order =
            cast == Cast::Unsigned || matches!(relation, Relation::Before { is_signed: true, .. });
        let (phi, addend) = graph.split_sum(values.resolve(sum));
        let counter =
            *counters.iter().find(|it| Some(it.phi) == phi.map(|it| values.resolve(it)))?;
        (is_in_order && self.is_invariant(own, bound)).then_some(Exit {
            to,
            counter,
            addend,
            cast,
            relation,
            bound,
        })
    }
}
