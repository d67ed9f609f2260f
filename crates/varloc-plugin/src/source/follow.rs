//! Follows the source through the optimized code: a dataflow analysis that finds, at each
//! instruction, how far the source has come and which optimized value each of its values is.
//!
//! **State.** The last marker, and a binding for some values of the source. A binding is of the
//! latest time that the source has computed that value.
//!
//! **Transfer.** A hint that is believed binds its value. A marker that starts a loop's next trip
//! ends the bindings of all that the loop computes, so a hint that a pass has dropped cannot leave
//! an older one standing. So does a marker after the loop, unless its last trip was seen.
//!
//! **Meet.** A binding stays if every edge has it. It moves to a phi if each edge brings that phi
//! what it has bound, give or take one constant.
//!
//! **Termination.** After a few visits, a loop header keeps only what it had before.

use super::arguments::Unpassed;
use super::belief::Believer;
use super::bindings::Bindings;
use super::body::Kind;
use super::counters;
use super::model::{Event, Model};
use super::optimized::{Code, Optimized, Step};
use super::translate::Translator;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_salvage::Binary;
use varloc_source::{Block, Loop, Node, Point};

const FREE_VISITS: u8 = 5;
const MAX_PHIS_TRIED: usize = 48;
const MAX_MARKERS: usize = 24;
const MAX_BLOCKS_SEARCHED: usize = 64;

#[derive(Clone)]
pub(super) struct State {
    pub(super) bindings: Bindings,
    /// The last marker; where paths with different ones have met, a point that they all passed.
    pub(super) at: Point,
    /// The latest of those markers.
    latest: Point,
    /// Each of those markers; none if there are too many.
    markers: SmallVec<[Point; 2]>,
    left: Left,
}

/// Which kind of optimized loop has ended since the last marker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Left {
    Marked,
    None,
    /// One without markers, as the vectorizer makes.
    Unmarked,
}

pub(super) struct Follower<'f, 'a> {
    optimized: &'f Optimized<'f>,
    model: &'a Model,
    /// The headers of the optimized loops that have markers.
    marked_loops: FxHashSet<Block>,
    /// Each optimized loop, with the loops of the source whose trips it starts.
    repeats: FxHashSet<(Loop, Loop)>,
    marked_calls: FxHashSet<Point>,
    /// The bindings on entry.
    first: Bindings,
}

/// The state at the start of each block.
pub(super) fn solve<'f, 'a>(
    optimized: &'f Optimized<'f>,
    model: &'a Model,
    unpassed: &[Unpassed],
    believer: &mut Believer<'a>,
) -> (Follower<'f, 'a>, IdVec<Block, Option<State>>) {
    let mut first = believer.translator.empty();
    for own in unpassed {
        believer
            .translator
            .key(own.parameter)
            .into_iter()
            .for_each(|it| first.set(it, Some(own.node)));
    }
    let (flow, follower) = (&optimized.flow, Follower::new(optimized, model, first));
    let mut starts = IdVec::<Block, Option<State>>::from(vec![None; optimized.blocks.len()]);
    let mut ends = starts.clone();
    let mut visits = IdVec::<Block, u8>::from(vec![0; starts.len()]);
    let mut pending = std::collections::BTreeSet::from([Block::new(0)]);
    let mut next = Block::new(0);
    while let Some(&block) = pending.range(next..).next().or(pending.first()) {
        pending.remove(&block);
        next = Block::new(block.index() + 1);
        let mut start = follower.meet(block, &ends, &mut believer.translator);
        visits[block] = visits[block].saturating_add(1);
        if let Some(old) = &starts[block] {
            if visits[block] > FREE_VISITS && flow.is_header(block) {
                start.keep_within(old, model);
            }
            if start.is_same(old) {
                continue;
            }
        }
        starts[block] = Some(start.clone());
        optimized.blocks[block]
            .steps
            .iter()
            .for_each(|it| follower.step(&mut start, block, it, believer));
        ends[block] = Some(start);
        pending.extend(flow.successors(block));
    }
    (follower, starts)
}

impl State {
    /// Whether all paths here have the same last marker.
    pub(super) fn is_exact(&self) -> bool {
        self.at == self.latest
    }

    /// The last marker of each path here, if there are few.
    pub(super) fn markers(&self) -> Option<SmallVec<[Point; 2]>> {
        Some(self.markers.clone()).filter(|it| !it.is_empty())
    }

    fn is_same(&self, other: &State) -> bool {
        let rest = |it: &State| (it.at, it.latest, it.left);
        rest(self) == rest(other)
            && self.markers == other.markers
            && self.bindings.is_same(&other.bindings)
    }

    /// Takes in the other's marker.
    fn widen(&mut self, other: &State, model: &Model) {
        let block = model.flow.common_dominator(model.block(self.at), model.block(other.at));
        let last = model.block_points(block).last().unwrap_or(self.at);
        self.at = [self.at, other.at]
            .into_iter()
            .filter(|&it| model.block(it) == block)
            .fold(last, Point::min);
        self.latest = self.latest.max(other.latest);
        let is_unknown = self.markers.is_empty() || other.markers.is_empty();
        self.markers.extend(other.markers.iter().copied());
        self.markers.sort_unstable();
        self.markers.dedup();
        if is_unknown || self.markers.len() > MAX_MARKERS {
            self.markers.clear();
        }
        self.left = self.left.max(other.left);
    }

    fn keep_within(&mut self, old: &State, model: &Model) {
        self.widen(old, model);
        let new = std::mem::replace(&mut self.bindings, old.bindings.clone());
        old.bindings.differences(&new, &mut |key| self.bindings.set(key, None));
    }
}

impl<'f, 'a> Follower<'f, 'a> {
    fn new(optimized: &'f Optimized<'f>, model: &'a Model, first: Bindings) -> Self {
        let (mut marked_loops, mut repeats) = <(FxHashSet<_>, FxHashSet<_>)>::default();
        for (block, data) in optimized.blocks.iter() {
            let Some(own) = optimized.flow.loops(block).next() else { continue };
            for marker in data.markers() {
                marked_loops.extend(optimized.flow.loops(block).map(|it| it.header));
                repeats.extend(started_loop(model, marker).map(|it| (own, it)));
            }
        }
        let marked_calls =
            optimized.blocks.values().iter().flat_map(|it| &it.steps).filter_map(|it| match it {
                Step::Code(code) if code.is_marked => Some(code.candidates[0]),
                _ => None,
            });
        Follower {
            optimized,
            model,
            marked_loops,
            repeats,
            marked_calls: marked_calls.collect(),
            first,
        }
    }

    pub(super) fn step(
        &self,
        state: &mut State,
        block: Block,
        step: &Step,
        believer: &mut Believer<'_>,
    ) {
        let model = self.model;
        match *step {
            Step::Marker(point) => self.pass(state, block, point, &mut believer.translator),
            Step::Hint(hint) => {
                // A hint that has been moved away from its point may be of an earlier trip.
                let [own, here] = [hint.point, state.at].map(|it| model.block(it));
                let next = Point::new(hint.point.index() + 1).min(state.at);
                let has_moved = !hint.is_at_home && (own != here || model.has_call(next..state.at));
                if model.flow.dominates(own, here) {
                    let may_be_old = has_moved && model.flow.loops(own).next().is_some();
                    believer.consider(&mut state.bindings, hint, here, may_be_old);
                }
            }
            Step::Code(ref code) => self.run(state, code),
        }
    }

    fn run(&self, state: &mut State, code: &Code) {
        let (model, kind) = (self.model, self.optimized.body.values[code.value].kind);
        if code.is_marked && kind == Kind::Call && state.at == code.candidates[0] {
            state.at = model.after_call(state.at);
            (state.latest, state.markers) = (state.at, [state.at][..].into());
        } else if !code.is_marked
            && self.optimized.body.call(code.value).is_some_and(|it| it.is_real())
        {
            let calls = self
                .calls(state, code)
                .into_iter()
                .filter(|&it| model.has_call(it..Point::new(it.index() + 1)));
            let after: SmallVec<_> = calls.map(|it| model.after_call(it)).collect();
            if !after.is_empty() {
                state.markers = after;
            }
        }
    }

    /// The points that a call without a marker may be. It was merged from several, or has moved, so
    /// it is one of those that come next after the last markers.
    pub(super) fn calls(&self, state: &State, code: &Code) -> SmallVec<[Point; 2]> {
        let (model, mut found) = (self.model, SmallVec::<[Point; 2]>::new());
        let (mut pending, mut seen) = (state.markers.clone(), SmallVec::<[Block; 16]>::new());
        let name = self.optimized.body.call(code.value).map(|it| it.name_hash());
        while let Some(from) = pending.pop() {
            let is_it = |it: &Point| match code.candidates.is_empty() {
                true => {
                    matches!(model.points[*it].event, Event::Call { name_hash, .. } if Some(name_hash) == name)
                }
                false => code.candidates.contains(it),
            };
            // A call that is nowhere in the code does not end the search.
            match model.calls_from(from).find(|it| is_it(it) || self.marked_calls.contains(it)) {
                Some(call) => found.extend(Some(call).filter(is_it)),
                None => {
                    for &next in model.flow.successors(model.block(from)) {
                        pending.extend((!seen.contains(&next)).then(|| model.blocks[next].start));
                        seen.push(next);
                    }
                }
            }
            if seen.len() > MAX_BLOCKS_SEARCHED {
                return code.candidates.clone();
            }
        }
        found.sort_unstable();
        found.dedup();
        if found.is_empty() { code.candidates.clone() } else { found }
    }

    /// The source comes to a marker.
    fn pass(&self, state: &mut State, here: Block, point: Point, translator: &mut Translator<'_>) {
        let (model, flow) = (self.model, &self.model.flow);
        let (from, to) = (model.block(state.latest), model.block(point));
        let start = |it: Loop| model.blocks[it.header].start;
        let exited = flow.loops(from).take_while(|&it| !flow.contains(it, to));
        let unseen = exited.filter(|&it| !self.saw_last_trip(state, it, to, translator)).last();
        let mut end = unseen.map(start);
        // The next trip of an outer loop must not start from what these have left.
        end.into_iter().for_each(|it| state.bindings.truncate(translator.first_key(it)));
        let mut end_at = |point: Point| end = Some(end.map_or(point, |it: Point| it.min(point)));
        let common = flow.loops(to).find(|&it| flow.contains(it, from));
        if point <= state.latest && (state.is_exact() || common.is_some() || point <= state.at) {
            end_at(common.map_or(point, start));
        }
        // A loop that seems to go on after its end may be in the next copy of an unrolled outer loop.
        if state.left != Left::None
            && let Some(own) = common.filter(|&it| flow.loops(from).next() == Some(it))
        {
            let is_repeated = |it: Loop| {
                self.optimized.flow.loops(here).any(|own| self.repeats.contains(&(own, it)))
            };
            flow.loops(own.header)
                .skip(1)
                .take_while(|&it| !is_repeated(it))
                .for_each(|it| end_at(start(it)));
        }
        let started = started_loop(model, point);
        // With its first marker gone, a loop may have lost whole trips too. If it is still a loop,
        // its phis will show that.
        let may_start = |it: &Loop| started == Some(*it) || self.optimized.flow.is_header(here);
        let entered = flow
            .loops(to)
            .next()
            .filter(|&it| !flow.contains(it, from) && state.left != Left::Unmarked);
        let is_next_trip = |it: &Loop| flow.contains(*it, from) && state.left == Left::None;
        let counted =
            entered.filter(may_start).or(started.filter(is_next_trip)).filter(|_| state.is_exact());
        let counters = counted
            .map(|it| self.counters(state, it, entered.is_some(), translator))
            .unwrap_or_default();
        started.into_iter().chain(entered).for_each(|it| end_at(start(it)));
        if let Some(end) = end {
            state.bindings.truncate(translator.first_key(end));
        }
        if counted.is_some_and(|it| end == Some(start(it))) {
            counters.into_iter().for_each(|(key, value)| state.bindings.set(key, Some(value)));
        }
        (state.at, state.latest, state.left) = (point, point, Left::None);
        state.markers = [point][..].into();
    }

    /// The values that a loop's phis get as it starts, or from the trip that ends.
    fn counters(
        &self,
        state: &State,
        own: Loop,
        is_first: bool,
        translator: &mut Translator<'_>,
    ) -> SmallVec<[(u32, Node); 4]> {
        let mut counter = |phi: Node| {
            let value = counters::incoming(&translator.values, own, phi, is_first)?;
            Some((translator.key(phi)?, translator.translate(&state.bindings, value)?))
        };
        self.model.blocks[own.header].phis.iter().filter_map(|&it| counter(it)).collect()
    }

    /// Whether the markers have shown the trip on which the source leaves a loop for a block.
    fn saw_last_trip(
        &self,
        state: &State,
        own: Loop,
        to: Block,
        translator: &mut Translator<'_>,
    ) -> bool {
        let (model, flow, from) = (self.model, &self.model.flow, self.model.block(state.at));
        let mut exits = flow.successors(from).iter().filter(|&&it| !flow.contains(own, it));
        // Two branches may have become one, which passes the markers of both whichever ends the loop.
        let is_only_way = |&exit: &Block| {
            let inside = flow.predecessors(exit).iter().all(|&it| it == from || it < own.header);
            inside && flow.dominates(exit, to)
        };
        let Some(&exit) = exits.find(|it| is_only_way(it)).filter(|_| state.is_exact()) else {
            return false;
        };
        let branch = model.blocks[from].branch.as_ref();
        let known = branch.and_then(|it| translator.translate(&state.bindings, it.condition));
        match (known.and_then(|it| translator.values.graph.as_constant(it)), branch) {
            (Some(known), Some(branch)) if state.left != Left::Marked => {
                branch.target(known) == exit
            }
            _ => state.left == Left::Marked,
        }
    }

    /// The state in which an edge arrives.
    fn cross(
        &self,
        mut state: State,
        [from, to]: [Block; 2],
        translator: &mut Translator<'_>,
    ) -> State {
        let (flow, model) = (&self.optimized.flow, self.model);
        let is_marked = |it: Loop| self.marked_loops.contains(&it.header);
        if let Some(outermost) = flow.loops(from).take_while(|&it| !flow.contains(it, to)).last() {
            state.left = if is_marked(outermost) { Left::Marked } else { Left::Unmarked };
        }
        // It runs trips of the source's loop that no marker shows.
        if flow.is_header(to) && from < to && !is_marked(Loop { header: to }) {
            let is_repeated =
                |it: &Loop| flow.loops(to).any(|own| self.repeats.contains(&(own, *it)));
            let own =
                model.flow.loops(model.block(state.latest)).next().filter(|it| !is_repeated(it));
            own.into_iter().for_each(|it| {
                state.bindings.truncate(translator.first_key(model.blocks[it.header].start))
            });
        }
        self.optimized.blocks[to]
            .entry
            .into_iter()
            .for_each(|it| self.pass(&mut state, to, it, translator));
        state
    }

    fn meet(
        &self,
        block: Block,
        ends: &IdVec<Block, Option<State>>,
        translator: &mut Translator<'_>,
    ) -> State {
        let (model, from) = (self.model, self.optimized.flow.predecessors(block).iter());
        let arrive = |&from: &Block| {
            Some((from, self.cross(ends[from].clone()?, [from, block], translator)))
        };
        let mut edges: SmallVec<[(Block, State); 2]> = from.filter_map(arrive).collect();
        let Some(mut state) = edges.first().map(|it| it.1.clone()) else {
            let at = self.optimized.blocks[block].entry.unwrap_or(Point::new(0));
            return State {
                bindings: self.first.clone(),
                at,
                latest: at,
                markers: [at][..].into(),
                left: Left::None,
            };
        };
        if edges.len() == 1 {
            return state;
        }
        edges[1..].iter().for_each(|it| state.widen(&it.1, model));
        for (_, edge) in edges.iter_mut().filter(|_| !state.is_exact()) {
            // The next marker will not be known to come from inside this edge's loops.
            let hidden = model
                .flow
                .loops(model.block(edge.latest))
                .take_while(|&it| !model.flow.contains(it, model.block(state.latest)));
            hidden.last().into_iter().for_each(|it| {
                edge.bindings.truncate(translator.first_key(model.blocks[it.header].start))
            });
        }
        state.bindings = edges[0].1.bindings.clone();
        let mut differing = Vec::new();
        edges[1..].iter().for_each(|it| {
            edges[0].1.bindings.differences(&it.1.bindings, &mut |key| differing.push(key))
        });
        if !self.optimized.blocks[block].phis.is_empty() {
            // A value may be bound on one edge, and only follow from its operands on another.
            edges[1].1.bindings.differences(&edges[0].1.bindings, &mut |key| differing.push(key));
        }
        differing.sort_unstable();
        differing.dedup();
        for key in differing {
            state.bindings.set(key, self.merge(block, &edges, key, translator));
        }
        state
    }

    /// The optimized value that a key's node is after a join.
    fn merge(
        &self,
        block: Block,
        edges: &[(Block, State)],
        key: u32,
        translator: &mut Translator<'_>,
    ) -> Option<Node> {
        let (point, node) = translator.by_key[key as usize];
        let is_defined = |it: &State| {
            point <= it.latest || self.model.block(point) == self.model.block(it.latest)
        };
        let value = |it: &(Block, State)| match it.1.bindings.get(key) {
            None if is_defined(&it.1) && translator.values.graph.term(node).is_some() => {
                translator.translate(&it.1.bindings, node)
            }
            bound => bound,
        };
        let each: SmallVec<[Node; 4]> = edges.iter().map(value).collect::<Option<_>>()?;
        if each.iter().all(|&it| it == each[0]) {
            return Some(each[0]);
        }
        let (bits, values) = (translator.values.graph.bits(node), &mut translator.values);
        self.optimized.blocks[block].phis.iter().take(MAX_PHIS_TRIED).find_map(|&phi| {
            let own = values.graph.bits(phi);
            (own == bits || own > bits && own <= 64).then_some(())?;
            let mut distances = edges.iter().zip(&each).map(|(edge, &value)| {
                let brought = values.graph.slice(values.as_phi(phi)?.from(edge.0)?, 0, bits);
                let [(a, first), (b, second)] =
                    [value, brought].map(|it| values.graph.split_sum(it));
                (a == b).then(|| values.graph.constant(first.wrapping_sub(second), bits))
            });
            let distance = distances.next()??;
            distances.all(|it| it == Some(distance)).then_some(())?;
            let low = values.graph.slice(phi, 0, bits);
            Some(values.graph.compute(
                varloc_source::Op::Binary(Binary::Add),
                bits,
                &[low, distance],
            ))
        })
    }
}

/// The loop whose header starts at a point.
fn started_loop(model: &Model, point: Point) -> Option<Loop> {
    let header = model.block(point);
    (model.blocks[header].start == point && model.flow.is_header(header)).then_some(Loop { header })
}
