//! Each variable in terms of optimized values, at each position of the optimized IR.

use super::arguments::{self, Passed, Unpassed};
use super::belief::Believer;
use super::body::ValueId;
use super::facts::Facts;
use super::follow::{Follower, State};
use super::frames::{self, Frames};
use super::matches::Matches;
use super::model::{Event, Model};
use super::objects::{Object, Objects};
use super::optimized::{Code, Optimized, Step};
use super::reader::{Form, Part, Parts, Reader};
use super::request::{Orders, Request, Watch};
use super::stale::Staleness;
use super::translate::Translator;
use super::variables::{Variable, Variables, real_scope};
use super::watches;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, define_id};
use varloc_dwarf::causes::Kind;
use varloc_expr::Fragment;
use varloc_ir::{Key, MdId};
use varloc_source::{Block, Flow, Graph, Node, Point};
use varloc_target::Abi;

define_id! {
    /// Instructions of the optimized IR that have one location and are between the same calls.
    /// Those of a block are in order.
    pub(super) struct Position;
}

/// What is kept of a function while LLVM makes its code.
pub(crate) struct Plan {
    pub(super) graph: Graph,
    pub(super) flow: Flow,
    pub(super) positions: IdVec<Position, PositionData>,
    pub(super) variables: Vec<Instance>,
    /// What implicit pointers point into, each with its size in bytes.
    pub(super) objects: FxHashMap<Object, (u32, Runs)>,
    pub(super) unpassed: Vec<Unpassed>,
    /// The addresses of globals that are needed, each with the number of its name.
    pub(super) symbols: Vec<(Node, u32)>,
    /// Their variables are the next nodes of the metadata.
    pub(super) watched: Vec<Watch>,
    pub(super) first_watch: usize,
    /// The objects that are written by stores that have no position, as a parameter's has not.
    pub(super) written_on_entry: SmallVec<[Object; 2]>,
}

pub(super) struct PositionData {
    pub(super) block: Block,
    /// If it is a call: the number of its callee's name, unless that is computed.
    pub(super) callee: Option<Option<u32>>,
    pub(super) passed: Passed,
    pub(super) written: SmallVec<[Object; 2]>,
}

/// A variable, or an inlined copy of one.
pub(super) struct Instance {
    pub(super) node: MdId,
    pub(super) scope: MdId,
    pub(super) inlined_at: Option<MdId>,
    variable: Variable,
    pub(super) runs: Runs,
    /// Why it is nothing outside those, each from a position on.
    pub(super) absences: Vec<(u32, Absence)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Absence {
    pub(super) kind: Kind,
    /// The source's value, which tells one absence from the next.
    pub(super) value: Option<Node>,
}

/// What a variable is at some positions, in their order.
pub(super) type Runs = Vec<(Range<u32>, Parts)>;

pub(super) struct Analysis<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) model: &'a Model,
    pub(super) optimized: &'a Optimized<'a>,
    pub(super) objects: &'a Objects,
    pub(super) variables: &'a Variables,
    pub(super) facts: &'a Facts,
    pub(super) matches: &'a Matches,
    pub(super) staleness: &'a Staleness,
}

/// The points that an instruction may be at. A variable is shown only as it is at all of them.
struct Site {
    points: SmallVec<[Point; 2]>,
    /// The first key whose binding may be of another trip than the instruction is.
    doubtful: u32,
}

pub(super) fn make(
    analysis: &Analysis<'_>,
    frames: &mut Frames<'_>,
    mut believer: Believer<'_>,
    (follower, states): (Follower<'_, '_>, IdVec<Block, Option<State>>),
    unpassed: Vec<Unpassed>,
    abi: &Abi,
) -> (Plan, Orders) {
    let Analysis { optimized, model, .. } = *analysis;
    let mut planner = Planner {
        analysis,
        positions: IdVec::default(),
        instances: Vec::new(),
        objects: FxHashMap::default(),
        scopes: Vec::new(),
        known_scopes: FxHashMap::default(),
        written_on_entry: SmallVec::new(),
    };
    let mut orders =
        Orders { kept_records: optimized.foreign_records.clone(), ..Orders::default() };
    for (block, state) in optimized.flow.blocks().zip(states.into_values()) {
        let Some(mut state) = state else { continue };
        let (mut known, mut reached) = (FxHashMap::default(), None);
        for step in &optimized.blocks[block].steps {
            if let Step::Marker(_) = step {
                reached = None;
            }
            if let Step::Code(code) = step {
                let own = &optimized.body.values[code.value];
                let written = planner.written(code.value);
                if own.place.is_none() && block.index() == 0 {
                    planner.written_on_entry.extend(written.iter().copied());
                }
                let callee =
                    optimized.body.call(code.value).filter(|it| it.is_real()).map(|it| it.name());
                let is_shared = callee.is_none() && written.is_empty();
                let position = match known.get(&own.place).filter(|_| is_shared) {
                    Some(&position) => Some(position),
                    None => frames::node(own.place).and_then(|location| {
                        let site = site(
                            model,
                            &believer.translator,
                            &state,
                            code,
                            callee.map(|_| follower.calls(&state, code)),
                            &mut reached,
                        )?;
                        let (bindings, translator) = (&state.bindings, &mut believer.translator);
                        let mut reader = Reader {
                            analysis,
                            block,
                            bindings,
                            translator,
                            doubtful: site.doubtful,
                        };
                        let passed = callee
                            .map(|_| planner.passed(code.value, &site, &mut reader))
                            .unwrap_or_default();
                        let position =
                            planner.positions.push(PositionData { block, callee, passed, written });
                        planner.describe(position, location, &site, &mut reader, frames);
                        Some(position)
                    }),
                };
                if callee.is_some() {
                    known.clear();
                }
                known.extend(position.filter(|_| is_shared).map(|it| (own.place, it)));
                orders.tags.extend(position.map(|it| (code.value, it.index() as u32)));
            }
            follower.step(&mut state, block, step, &mut believer);
        }
    }
    let Planner { positions, instances: variables, objects, written_on_entry, .. } = planner;
    let Believer { translator: Translator { mut values, .. }, demand, .. } = believer;
    let runs = variables.iter().map(|it| &it.runs).chain(objects.values().map(|it| &it.1));
    let parts = runs.flatten().flat_map(|it| &it.1).flat_map(Part::nodes);
    let passed = positions.values().iter().flat_map(|it| &it.passed).map(|it| it.1);
    let wanted = watches::wanted(optimized, parts.chain(passed), &mut values);
    let watched = watches::choose(optimized, &wanted, &mut values, &demand, abi);
    let symbols = values.globals.symbols().filter(|it| wanted.contains(it.0.index())).collect();
    orders.watches.clone_from(&watched);
    let edges = optimized
        .flow
        .blocks()
        .flat_map(|it| optimized.flow.successors(it).iter().map(move |&to| (it, to)));
    let (flow, first_watch) =
        (Flow::new(optimized.blocks.len(), edges), analysis.request.metadata.len());
    (
        Plan {
            graph: values.graph,
            flow,
            positions,
            variables,
            objects,
            unpassed,
            symbols,
            watched,
            first_watch,
            written_on_entry,
        },
        orders,
    )
}

/// `reached` is the last point since the marker that an instruction was found at.
fn site(
    model: &Model,
    translator: &Translator<'_>,
    state: &State,
    code: &Code,
    calls: Option<SmallVec<[Point; 2]>>,
    reached: &mut Option<Point>,
) -> Option<Site> {
    let (flow, at, block) = (&model.flow, state.at, model.block(state.at));
    // While a callee runs, it may have written all that it writes.
    let during = |it: Point| {
        if let Event::Call { .. } = model.points[it].event {
            Point::new(it.index() + 1)
        } else {
            it
        }
    };
    let certain = |point| Some(Site { points: [during(point)][..].into(), doubtful: u32::MAX });
    let last = reached.unwrap_or(at).max(at);
    let is_near = |&it: &Point| {
        state.is_exact() && model.block(it) == block && !model.has_call(it.min(at)..it.max(at))
    };
    let (is_call, candidates) = (calls.is_some(), calls.as_ref().unwrap_or(&code.candidates));
    let near = candidates.iter().copied().filter(is_near);
    if code.is_marked {
        return certain(code.candidates[0]);
    }
    if let Some(point) = near
        .clone()
        .find(|&it| it >= at)
        .or(near.last())
        .filter(|_| !is_call || candidates.len() == 1)
    {
        *reached = Some(last.max(point));
        return certain(point);
    }
    if candidates.is_empty() {
        return match is_call {
            true => Some(Site { points: SmallVec::new(), doubtful: 0 }),
            false if state.is_exact() => certain(last),
            false => state.markers().map(|points| Site { points, doubtful: u32::MAX }),
        };
    }
    let own = if is_call { &candidates[..] } else { &candidates[..1] };
    let doubtful = own.iter().filter_map(|&point| {
        // A point before all the last markers is on a loop's next trip.
        if is_call && point < at {
            return flow.loops(model.block(point)).find(|&it| flow.contains(it, block));
        }
        let is_ahead = |it: &varloc_source::Loop| {
            !flow.contains(*it, block) || it.header == block && model.block(point) != block
        };
        flow.loops(model.block(point)).take_while(is_ahead).last()
    });
    let doubtful = doubtful
        .map(|it| translator.first_key(model.blocks[it.header].start))
        .min()
        .unwrap_or(u32::MAX);
    let mut points: SmallVec<_> = own.iter().map(|&it| during(it)).collect();
    points.extend((!is_call).then_some(last));
    Some(Site { points, doubtful })
}

struct Planner<'a> {
    analysis: &'a Analysis<'a>,
    positions: IdVec<Position, PositionData>,
    instances: Vec<Instance>,
    objects: FxHashMap<Object, (u32, Runs)>,
    /// The instances of a scope, and the next scope around it that has any.
    scopes: Vec<(Range<usize>, Option<usize>)>,
    known_scopes: FxHashMap<(MdId, Option<MdId>), Option<usize>>,
    written_on_entry: SmallVec<[Object; 2]>,
}

impl Planner<'_> {
    fn written(&self, value: ValueId) -> SmallVec<[Object; 2]> {
        let Analysis { objects, matches, staleness, .. } = *self.analysis;
        let Some(&pointer) = matches.written.get(&value) else { return SmallVec::new() };
        staleness
            .watched()
            .filter(|&it| matches.reaches(pointer, objects.all[it].address))
            .collect()
    }

    /// The innermost scope that has variables, from this one outwards.
    fn scope(
        &mut self,
        scope: MdId,
        inlined_at: Option<MdId>,
        frames: &mut Frames<'_>,
    ) -> Option<usize> {
        let Analysis { request, variables, .. } = *self.analysis;
        let (metadata, mut next, mut path) =
            (&request.metadata, Some((scope, inlined_at)), Vec::new());
        let mut outer = loop {
            let Some(key @ (scope, inlined_at)) = next else { break None };
            if let Some(&known) = self.known_scopes.get(&key) {
                break known;
            }
            self.known_scopes.insert(key, None);
            path.push(key);
            let caller = || metadata.location(inlined_at?).map(|it| (it.scope, it.inlined_at));
            next = metadata
                .node(scope)
                .reference(Key::Scope)
                .map(|it| (it, inlined_at))
                .or_else(caller);
        };
        for key @ (scope, inlined_at) in path.into_iter().rev() {
            let own = frames.context(inlined_at).filter(|_| real_scope(metadata, scope) == scope);
            let (own, first) =
                (own.map_or(&[][..], |it| variables.of_scope(it, scope)), self.instances.len());
            let instance = |&variable: &Variable| Instance {
                node: variables.all[variable].node,
                scope,
                inlined_at,
                variable,
                runs: Vec::new(),
                absences: Vec::new(),
            };
            self.instances.extend(own.iter().map(instance));
            if !own.is_empty() {
                self.scopes.push((first..self.instances.len(), outer));
                outer = Some(self.scopes.len() - 1);
            }
            self.known_scopes.insert(key, outer);
        }
        outer
    }

    fn describe(
        &mut self,
        position: Position,
        location: MdId,
        site: &Site,
        reader: &mut Reader<'_, '_>,
        frames: &mut Frames<'_>,
    ) {
        let location =
            self.analysis.request.metadata.location(location).filter(|_| !site.points.is_empty());
        let mut scope = location.and_then(|it| self.scope(it.scope, it.inlined_at, frames));
        let mut pointed = SmallVec::new();
        while let Some((instances, outer)) = scope.map(|it| self.scopes[it].clone()) {
            scope = outer;
            for Instance { variable, runs, absences, .. } in &mut self.instances[instances] {
                extend(runs, position, site, &mut pointed, |point, parts| {
                    reader.variable(*variable, point, parts)
                });
                let number = position.index() as u32;
                if runs.last().is_none_or(|it| it.0.end <= number) {
                    let absence = reader.absence(*variable, &site.points);
                    let is_new = absences.last().is_none_or(|it| it.1 != absence);
                    absences.extend(is_new.then_some((number, absence)));
                }
            }
        }
        for object in pointed.clone() {
            let bytes = self.analysis.objects.all[object].size.unwrap_or(0);
            let (_, runs) = self.objects.entry(object).or_insert((bytes, Runs::new()));
            extend(runs, position, site, &mut pointed, |point, parts| {
                reader.object(object, point, parts)
            });
        }
    }

    fn passed(&self, call: ValueId, site: &Site, reader: &mut Reader<'_, '_>) -> Passed {
        let Analysis { model, optimized, .. } = *self.analysis;
        let mut passed = arguments::computed(optimized, call, &mut reader.translator.values);
        let &[during] = &site.points[..] else { return passed };
        for (index, node) in arguments::left_out(
            model,
            optimized,
            call,
            Point::new(during.index().saturating_sub(1)),
        ) {
            let part = reader.value(node, Fragment { offset: 0, bits: u64::MAX }, during);
            if let Some(part) = part.filter(|it| it.object.is_none()) {
                arguments::pass(&mut reader.translator.values, index, part.node, &mut passed);
            }
        }
        passed
    }
}

/// Adds a position to the runs, with what `read` gives at all of its points.
fn extend(
    runs: &mut Runs,
    position: Position,
    site: &Site,
    pointed: &mut SmallVec<[Object; 4]>,
    mut read: impl FnMut(Point, &mut Parts),
) {
    let (number, mut parts) = (position.index() as u32, Parts::new());
    read(site.points[0], &mut parts);
    for &point in &site.points[1..] {
        let mut other = Parts::new();
        read(point, &mut other);
        parts.retain(|it| it.meet(&other));
    }
    for part in &parts {
        if let Form::Pointer(object) = part.form
            && !pointed.contains(&object)
        {
            pointed.push(object);
        }
    }
    match runs.last_mut() {
        Some((run, last)) if run.end == number && *last == parts => run.end += 1,
        _ => runs.extend((!parts.is_empty()).then_some((number..number + 1, parts))),
    }
}
