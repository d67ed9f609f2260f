//! The optimized function: the nodes of its values, and what its records and locations say of the
//! source.

use super::body::{Body, Class, Kind, Operand, Record, Role, ValueId};
use super::frames::{self, Frame, Frames, Mark};
use super::model::{Event, Model};
use super::request::Request;
use super::values::{Nodes, Origin, Stated, Values};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_source::{Block, Flow, Graph, Node, Point};

/// An instruction that may be at more points than this is taken to be at none.
const MAX_CANDIDATES: usize = 48;

pub(super) struct Optimized<'a> {
    pub(super) body: &'a Body,
    pub(super) flow: Flow,
    pub(super) nodes: Nodes,
    pub(super) blocks: IdVec<Block, BlockData>,
    /// The records of variables that the model does not have.
    pub(super) foreign_records: Vec<usize>,
    /// The inlined calls whose markers are all further on than the steps that have been read.
    calls_ahead: FxHashSet<(Frame, ValueId)>,
}

#[derive(Default)]
pub(super) struct BlockData {
    pub(super) phis: SmallVec<[Node; 2]>,
    /// A marker that comes before any code. It is passed on each edge, before the edges meet.
    pub(super) entry: Option<Point>,
    pub(super) steps: Vec<Step>,
}

pub(super) enum Step {
    Marker(Point),
    Hint(Hint),
    Code(Code),
}

/// At this point of the source, its `node` is the optimized `value`.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    pub(super) point: Point,
    pub(super) node: Node,
    pub(super) value: Node,
    /// Whether it was made for the place where it is: at a loop's exit, or for a phi there.
    pub(super) is_at_home: bool,
    pub(super) is_at_exit: bool,
}

pub(super) struct Code {
    pub(super) value: ValueId,
    /// The points of the source that it may be, in order.
    pub(super) candidates: SmallVec<[Point; 2]>,
    /// Whether it is the call or write that the marker before it stands for.
    pub(super) is_marked: bool,
    /// Whether it is one more store of those that such a write was split into.
    pub(super) continues: bool,
}

impl BlockData {
    pub(super) fn markers(&self) -> impl Iterator<Item = Point> {
        let later = self
            .steps
            .iter()
            .filter_map(|it| if let Step::Marker(it) = *it { Some(it) } else { None });
        self.entry.into_iter().chain(later)
    }
}

impl<'a> Optimized<'a> {
    pub(super) fn new(
        request: &'a Request<'_>,
        frames: &mut Frames<'_>,
        model: &Model,
        values: &mut Values,
    ) -> Self {
        let body = &request.body;
        let edges = body
            .blocks
            .iter()
            .flat_map(|(from, it)| it.successors.iter().map(move |&to| (from, to)));
        let mut own = Optimized {
            body,
            flow: Flow::new(body.blocks.len(), edges),
            nodes: vec![None; body.values.len()].into(),
            blocks: body.blocks.iter().map(|_| BlockData::default()).collect(),
            foreign_records: Vec::new(),
            calls_ahead: body.records.iter().filter_map(|it| inlined_call(it, frames)).collect(),
        };
        own.add_nodes(values);
        for block in own.flow.blocks() {
            own.add_steps(block, request, frames, model, values);
            hoist_entry(&mut own.blocks[block], body, model);
        }
        own
    }

    pub(super) fn hints(&self) -> impl Iterator<Item = Hint> {
        let steps = self.blocks.values().iter().flat_map(|it| &it.steps);
        steps.filter_map(|it| if let Step::Hint(it) = *it { Some(it) } else { None })
    }

    /// The node of an operand that is not a constant.
    pub(super) fn node(&self, operand: Operand) -> Option<Node> {
        if let Operand::Value(value) = operand { self.nodes[value] } else { None }
    }

    fn add_nodes(&mut self, values: &mut Values) {
        let body = self.body;
        body.globals.values().iter().for_each(|it| _ = values.globals.node(&mut values.graph, it));
        let arguments = body.arguments().map(|it| (Block::new(0), it));
        let all = self
            .flow
            .blocks()
            .flat_map(|block| body.instructions(block).map(move |it| (block, it)));
        let mut phis = Vec::new();
        for (block, value) in arguments.chain(all).filter(|it| body.values[it.1].bits > 0) {
            let own = &body.values[value];
            let node = match own.kind {
                Kind::Computed | Kind::Address => values.computed(body, value, &self.nodes),
                Kind::Phi => Some(values.phi(own.bits, block, None)),
                Kind::Alloca => Some(values.leaf(own.bits, Origin::Object, None)),
                _ => None,
            };
            self.nodes[value] = node.or_else(|| Some(values.leaf(own.bits, Origin::Opaque, None)));
            values.given.extend(
                self.nodes[value]
                    .filter(|_| (own.kind, own.class) == (Kind::Argument, Class::Pointer)),
            );
            if let (Kind::Phi, Some(node)) = (own.kind, node) {
                self.blocks[block].phis.push(node);
                phis.push((value, node));
            }
        }
        for (value, node) in phis {
            let pairs = body
                .extras(value)
                .iter()
                .zip(body.operands(value))
                .filter(|it| *it.0 != crate::wire::NONE);
            let incoming = pairs.map(|(&from, &it)| {
                (Block::new(from as usize), values.operand(body, it, &self.nodes))
            });
            let incoming: SmallVec<[_; 4]> = incoming.collect();
            values.set_incoming(node, incoming.into_iter());
        }
    }

    fn add_steps(
        &mut self,
        block: Block,
        request: &Request<'_>,
        frames: &mut Frames<'_>,
        model: &Model,
        values: &mut Values,
    ) {
        let has_line = |place| {
            frames::node(place)
                .and_then(|it| request.metadata.location(it))
                .is_some_and(|it| it.line != 0)
        };
        let (body, mut steps, mut pending) = (self.body, Vec::new(), None);
        // The marked write, and how many of its bytes are yet to be stored.
        let mut unwritten = None::<(Point, u32)>;
        for value in body.instructions(block) {
            for number in body.records_before(value) {
                let record = &body.records[number];
                if record.role == Role::Foreign
                    && frames.context(frames::node(record.context)).is_none()
                {
                    self.foreign_records.push(number);
                }
                let mut step = self.read_record(record, frames, model, values);
                if matches!(step, Some(Step::Marker(_))) && self.is_hoisted(record, frames) {
                    continue;
                }
                if let Some(Step::Hint(hint)) = &mut step {
                    hint.is_at_home |=
                        starts_from(&values.graph, hint.value, &self.blocks[block].phis);
                }
                if let Some(Step::Marker(point)) = step {
                    (pending, unwritten) = (Some(point), None);
                }
                steps.extend(step);
            }
            let own = &body.values[value];
            if own.kind == Kind::Phi {
                continue;
            }
            let found = frames::node(own.place).and_then(|it| frames.instructions(it));
            let points = found.iter().flat_map(|&(frame, all)| {
                all.iter().map(move |&it| model.frames[frame].points[it])
            });
            let is_like = |&point: &Point| match (&model.points[point].event, body.call(value)) {
                (Event::Call { is_real, .. }, Some(call)) => *is_real == call.is_real(),
                (Event::Write { .. }, None) => {
                    matches!(own.kind, Kind::Store | Kind::Copy | Kind::Fill)
                }
                _ => false,
            };
            // A write that the front end gave no location is known by its marker alone.
            let marked = pending.take_if(|it| {
                is_like(it) && (own.place.is_none() || points.clone().any(|own| own == *it))
            });
            let size = body
                .size(value)
                .filter(|_| matches!(own.kind, Kind::Store | Kind::Copy | Kind::Fill));
            let whole = marked.and_then(|it| {
                if let Event::Write { size, .. } = model.points[it].event {
                    Some((it, size?))
                } else {
                    None
                }
            });
            let rest =
                unwritten.filter(|&(it, _)| size.is_some() && points.clone().any(|own| own == it));
            let rest =
                whole.or(rest).and_then(|(point, left)| Some((point, left.checked_sub(size?)?)));
            if size.is_some() || own.kind == Kind::Call {
                unwritten = rest;
            }
            let (continues, marked) =
                (marked.is_none() && rest.is_some(), marked.or(rest.map(|it| it.0)));
            let mut candidates: SmallVec<_> =
                match (marked, body.call(value).filter(|it| it.is_real())) {
                    (Some(point), _) => [point][..].into(),
                    (None, None) => points.take(MAX_CANDIDATES).collect(),
                    (None, Some(_)) if points.clone().any(|it| is_like(&it)) => {
                        points.filter(is_like).collect()
                    }

                    // A merged call has line 0, and so may other instructions of the source.
                    (None, Some(_)) if !has_line(own.place) => SmallVec::new(),
                    (None, Some(_)) => points.collect(),
                };
            candidates.sort_unstable();
            candidates.truncate(if candidates.len() > MAX_CANDIDATES { 0 } else { MAX_CANDIDATES });
            steps.push(Step::Code(Code {
                value,
                candidates,
                is_marked: marked.is_some(),
                continues,
            }));
        }
        self.blocks[block].steps = steps;
    }

    /// LLVM hoists the records that two arms have in common, even if they are of two calls of one
    /// function. Such a marker is ahead of its call's own.
    fn is_hoisted(&mut self, marker: &Record, frames: &mut Frames<'_>) -> bool {
        inlined_call(marker, frames).map(|it| self.calls_ahead.remove(&it));
        let is_label = self.body.record_operands(marker).is_empty();
        let frame = frames.of_record(marker.context).filter(|_| !is_label);
        frame.is_some_and(|it| frames.callers(it).any(|call| self.calls_ahead.contains(&call)))
    }

    fn read_record(
        &self,
        record: &Record,
        frames: &mut Frames<'_>,
        model: &Model,
        values: &mut Values,
    ) -> Option<Step> {
        matches!(record.role, Role::Mark | Role::Tagged).then_some(())?;
        let frame = &model.frames[frames.of_record(record.context)?];
        // A marker with no operand is a label. Any other that has lost its operand has been moved.
        if let (Role::Mark, Mark::Block(it), []) =
            (record.role, Mark::new(record.subject), self.body.record_operands(record))
        {
            return frame.starts.get(it).copied().map(Step::Marker);
        }
        let stated = values.stated(self.body, record, &self.nodes)?;
        let (point, node, value) = match (record.role, Mark::new(record.subject), stated) {
            (Role::Tagged, ..) => {
                let assigned =
                    &model.assignments[(*frame.records.get(record.subject as usize)?)? as usize];
                (record.expr.as_ref()?.fragment() == assigned.fragment).then_some(())?;
                let ((Stated::Value(node), Stated::Value(value))
                | (Stated::Memory(node), Stated::Memory(value))) = (assigned.stated?, stated)
                else {
                    return None;
                };
                (assigned.point, node, value)
            }
            (_, Mark::Value(it) | Mark::Exit(it), Stated::Value(value)) => {
                (*frame.points.get(it)?, frame.nodes[it]?, value)
            }
            (_, Mark::Instruction(it), _) => {
                return frame.points.get(it).copied().map(Step::Marker);
            }
            (_, Mark::Block(it), _) => return frame.starts.get(it).copied().map(Step::Marker),
            _ => return None,
        };
        let bits = values.graph.bits(node);
        // A pass that widens a value in place keeps its records.
        let value = match values.graph.bits(value) {
            own if own == bits => value,
            own if own > bits && own <= 64 => values.graph.slice(value, 0, bits),
            _ => return None,
        };
        let is_at_exit =
            record.role == Role::Mark && matches!(Mark::new(record.subject), Mark::Exit(_));
        values.graph.as_constant(node).is_none().then_some(Step::Hint(Hint {
            point,
            node,
            value,
            is_at_home: is_at_exit,
            is_at_exit,
        }))
    }
}

/// The inlined call that a record is the marker of.
fn inlined_call(record: &Record, frames: &mut Frames<'_>) -> Option<(Frame, ValueId)> {
    let (Role::Mark, Mark::Instruction(call)) = (record.role, Mark::new(record.subject)) else {
        return None;
    };
    let frame = frames.of_record(record.context)?;
    frames.callee(frame, call).map(|_| (frame, call))
}

/// Whether a value is one of these, or a short chain of operations on one.
fn starts_from(graph: &Graph, value: Node, phis: &[Node]) -> bool {
    let chain = std::iter::successors(Some(value), |&it| Some(graph.term(it)?.operands()[0]));
    chain.take(4).any(|it| phis.contains(&it))
}

/// Moves the block's first marker to its entry, if only hints that hold after it come before it.
fn hoist_entry(block: &mut BlockData, body: &Body, model: &Model) {
    let is_lead = |it: &&Step| match it {
        Step::Hint(_) => true,
        Step::Code(code) => {
            code.candidates.is_empty() && !body.call(code.value).is_some_and(|it| it.is_real())
        }
        Step::Marker(_) => false,
    };
    let count = block.steps.iter().take_while(is_lead).count();
    let Some(&Step::Marker(marker)) = block.steps.get(count) else { return };
    let holds = |it: &Step| match it {
        Step::Hint(hint) => {
            hint.point < marker
                && model.flow.dominates(model.block(hint.point), model.block(marker))
        }
        _ => true,
    };
    if block.steps[..count].iter().all(holds) {
        block.steps.remove(count);
        block.entry = Some(marker);
    }
}
