//! The source as one function, in which each call that LLVM inlined is replaced by its callee's
//! source. Points and blocks are numbered in an order that only back edges go against.

use super::body::{Body, Class, Kind, Operand, ValueId};
use super::frames::{Context, Frame, Frames};
use super::request::Source;
use super::values::{Nodes, Origin, Stated, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_expr::Fragment;
use varloc_ir::MdId;
use varloc_source::{Assignment, Block, Flow, History, Node, Point};

const MAX_FIELDS: usize = 8;

pub(super) struct Model {
    pub(super) flow: Flow,
    pub(super) blocks: IdVec<Block, BlockData>,
    pub(super) points: IdVec<Point, PointData>,
    pub(super) frames: IdVec<Frame, Expanded>,
    /// In the order of their points.
    pub(super) assignments: Vec<Assigned>,
    pub(super) reads: Vec<Read>,
    /// The function's own arguments.
    pub(super) parameters: Vec<Option<Node>>,
    /// Those that point to a copy which the caller has made.
    pub(super) copied: Vec<Node>,
    /// The objects of the frame, each with its size if that is known.
    pub(super) objects: Vec<(Node, Option<u32>)>,
    /// Operands of instructions that may do anything with them.
    pub(super) lost_track_of: Vec<(Point, Node)>,
    /// What the function returns, and each index of an address.
    pub(super) results: Vec<Node>,
    pub(super) arguments: Vec<Option<Node>>,
    /// The points of the calls that are not expanded, and of the writes to globals; both in order.
    calls: Vec<Point>,
    global_writes: Vec<Point>,
}

pub(super) struct BlockData {
    pub(super) start: Point,
    pub(super) branch: Option<Branch>,
    /// The phis that it has from the start, or gets for variables and memory.
    pub(super) phis: SmallVec<[Node; 2]>,
}

/// The target is the one after the case that the condition equals, or else the first.
pub(super) struct Branch {
    pub(super) condition: Node,
    pub(super) cases: SmallVec<[u32; 1]>,
    pub(super) targets: SmallVec<[Block; 2]>,
}

pub(super) struct PointData {
    pub(super) block: Block,
    pub(super) event: Event,
}

pub(super) enum Event {
    Nothing,
    /// The start of the block that follows a call which may unwind instead.
    Resumed,
    Write {
        address: Option<Node>,
        size: Option<u32>,
        content: Written,
    },
    /// A call that is not expanded, or anything else that may use memory.
    Call {
        arguments: Range<u32>,
        name_hash: u64,
        is_real: bool,
    },
    Lifetime {
        address: Option<Node>,
        starts: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Written {
    Value(Option<Node>),
    CopyOf(Option<Node>),
    Fill(Option<Node>),
}

pub(super) struct Read {
    pub(super) point: Point,
    pub(super) address: Node,
    pub(super) size: Option<u32>,
    pub(super) result: Option<Node>,
}

pub(super) struct Assigned {
    pub(super) variable: MdId,
    pub(super) context: Context,
    pub(super) point: Point,
    pub(super) fragment: Option<Fragment>,
    pub(super) stated: Option<Stated>,
}

/// What the parts of a frame's source have become.
#[derive(Default)]
pub(super) struct Expanded {
    pub(super) nodes: Nodes,
    pub(super) points: IdVec<ValueId, Point>,
    pub(super) starts: IdVec<Block, Point>,
    /// The index in [`Model::assignments`] of each record.
    pub(super) records: Vec<Option<u32>>,
}

/// The ways out of a frame.
#[derive(Default)]
struct Exits {
    returns: SmallVec<[(Block, Option<Node>); 1]>,
    unwinds: Vec<Block>,
}

/// An edge to a block of the same source, from what has become of another.
struct Edge {
    to: Block,
    via: Block,
    from: Block,
}

impl Branch {
    pub(super) fn target(&self, condition: u128) -> Block {
        self.targets
            [self.cases.iter().position(|&it| u128::from(it) == condition).map_or(0, |it| it + 1)]
    }
}

impl Model {
    pub(super) fn expand(frames: &Frames<'_>, values: &mut Values) -> Model {
        let model = Model {
            flow: Flow::new(0, []),
            blocks: IdVec::default(),
            points: IdVec::default(),
            frames: frames.sources.iter().map(|_| Expanded::default()).collect(),
            assignments: Vec::new(),
            reads: Vec::new(),
            parameters: Vec::new(),
            copied: Vec::new(),
            objects: Vec::new(),
            lost_track_of: Vec::new(),
            results: Vec::new(),
            arguments: Vec::new(),
            calls: Vec::new(),
            global_writes: Vec::new(),
        };
        let mut expander =
            Expander { frames, values, model, edges: Vec::new(), aggregates: FxHashMap::default() };
        expander.start_block([]);
        let exits = expander.frame(Frames::ROOT, None, false);
        let Expander { mut model, edges, .. } = expander;
        model.results.extend(exits.returns.iter().filter_map(|it| it.1));
        model.flow = Flow::new(model.blocks.len(), edges);
        model
    }

    #[inline]
    pub(super) fn block(&self, point: Point) -> Block {
        self.points[point].block
    }

    pub(super) fn block_points(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Point> + use<> {
        let end = self
            .blocks
            .get(Block::new(block.index() + 1))
            .map_or(self.points.len(), |it| it.start.index());
        (self.blocks[block].start.index()..end).map(Point::new)
    }

    pub(super) fn arguments(&self, range: &Range<u32>) -> impl Iterator<Item = Node> {
        self.arguments[range.start as usize..range.end as usize].iter().copied().flatten()
    }

    pub(super) fn has_call(&self, points: Range<Point>) -> bool {
        self.calls
            .get(self.calls.partition_point(|&it| it < points.start))
            .is_some_and(|&it| it < points.end)
    }

    /// The calls of a point's block, from that point on.
    pub(super) fn calls_from(&self, point: Point) -> impl Iterator<Item = Point> {
        let later = self.calls[self.calls.partition_point(|&it| it < point)..].iter().copied();
        later.take_while(move |&it| self.block(it) == self.block(point))
    }

    /// The point at which the code after a call goes on.
    pub(super) fn after_call(&self, call: Point) -> Point {
        let [own, next] = [1, 2].map(|it| Point::new(call.index() + it));
        let goes_on = self.points.get(next).is_some_and(|it| matches!(it.event, Event::Resumed));
        if goes_on { next } else { own }
    }

    /// The blocks that no constant condition keeps the source from.
    pub(super) fn reachable(&self, values: &Values) -> IdVec<Block, bool> {
        let (mut found, mut pending) =
            (IdVec::from(vec![false; self.blocks.len()]), vec![Block::new(0)]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut found[block], true) {
                let branch = self.blocks[block].branch.as_ref();
                match branch.and_then(|it| Some(it.target(values.evaluate(it.condition, &[])?))) {
                    Some(only) => pending.push(only),
                    None => pending.extend(self.flow.successors(block)),
                }
            }
        }
        found
    }

    pub(super) fn writes_global(&self, point: Point) -> bool {
        self.global_writes.binary_search(&point).is_ok()
    }

    /// The history of a variable or of memory, whose phis are added to their blocks.
    pub(super) fn history(
        &mut self,
        values: &mut Values,
        bits: u32,
        assignments: &[Assignment],
    ) -> History {
        let mut phis = SmallVec::<[_; 4]>::new();
        let history = History::new(&self.flow, assignments, |block| {
            phis.push((block, Model::add_phi(&self.blocks, values, bits, block)));
            phis[phis.len() - 1].1
        });
        for (block, phi) in phis {
            let from = self.flow.predecessors(block).iter();
            values.set_incoming(phi, from.map(|&it| (it, history.at_end(&self.flow, it))));
            self.blocks[block].phis.push(phi);
        }
        history
    }

    /// Its operands are yet to be given.
    fn add_phi(
        blocks: &IdVec<Block, BlockData>,
        values: &mut Values,
        bits: u32,
        block: Block,
    ) -> Node {
        values.phi(bits, block, Some(blocks[block].start))
    }
}

struct Expander<'a> {
    frames: &'a Frames<'a>,
    values: &'a mut Values,
    model: Model,
    edges: Vec<(Block, Block)>,
    /// The fields of each aggregate that is built from them. Its node has no bits.
    aggregates: FxHashMap<Node, SmallVec<[(u32, Node); 2]>>,
}

/// A frame that is being expanded.
struct Open<'a> {
    frame: Frame,
    source: &'a Source,
    own: Expanded,
    edges: Vec<Edge>,
    exits: Exits,
    /// Whether some caller in the model has a landing pad for it.
    is_caught: bool,
}

impl<'a> Expander<'a> {
    fn block(&self) -> Block {
        Block::new(self.model.blocks.len() - 1)
    }

    fn start_block(&mut self, from: impl IntoIterator<Item = Block>) -> Point {
        let start = Point::new(self.model.points.len());
        let block =
            self.model.blocks.push(BlockData { start, branch: None, phis: SmallVec::new() });
        self.edges.extend(from.into_iter().map(|it| (it, block)));
        self.push(Event::Nothing)
    }

    fn push(&mut self, event: Event) -> Point {
        self.model.points.push(PointData { block: self.block(), event })
    }

    fn leaf(&mut self, bits: u32, origin: Origin) -> Option<Node> {
        let point = Point::new(self.model.points.len() - 1);
        (bits > 0).then(|| self.values.leaf(bits, origin, Some(point)))
    }

    fn object(&mut self, bits: u32, size: Option<u32>) -> Option<Node> {
        self.leaf(bits, Origin::Object).inspect(|&it| self.model.objects.push((it, size)))
    }

    fn frame(&mut self, frame: Frame, given: Option<&[Option<Node>]>, is_caught: bool) -> Exits {
        let source = self.frames.sources[frame];
        let (body, entry) = (&source.body, self.push(Event::Nothing));
        let own = Expanded {
            nodes: vec![None; body.values.len()].into(),
            points: vec![entry; body.values.len()].into(),
            starts: vec![entry; body.blocks.len()].into(),
            records: vec![None; body.records.len()],
        };
        let mut open =
            Open { frame, source, own, edges: Vec::new(), exits: Exits::default(), is_caught };
        for value in body.arguments() {
            let (bits, copied) = (body.values[value].bits, body.values[value].detail);
            let passed = given
                .and_then(|it| *it.get(value.index())?)
                .filter(|&it| self.values.graph.bits(it) == bits);
            open.own.nodes[value] = match copied {
                0 => passed.or_else(|| self.leaf(bits, Origin::Opaque)),
                _ => self.object(bits, Some(copied)),
            };
            self.model.parameters.extend(given.is_none().then_some(open.own.nodes[value]));
            let is_given = given.is_none() && body.values[value].class == Class::Pointer;
            self.values.given.extend(open.own.nodes[value].filter(|_| is_given));
            self.model
                .copied
                .extend(open.own.nodes[value].filter(|_| copied > 0 && given.is_none()));
            if copied > 0 && given.is_some() {
                let address = open.own.nodes[value];
                self.push(Event::Write {
                    address,
                    size: Some(copied),
                    content: Written::CopyOf(passed),
                });
            }
        }
        // With the return last, the caller's code goes on in its block.
        let returns = |&it: &Block| {
            it.index() > 0
                && body
                    .instructions(it)
                    .last()
                    .is_some_and(|it| body.values[it].kind == Kind::Return)
        };
        let blocks = || (0..body.blocks.len()).map(Block::new);
        let mut branches = Vec::new();
        for block in blocks().filter(|it| !returns(it)).chain(blocks().filter(returns)) {
            if block.index() > 0 {
                open.own.starts[block] = self.start_block([]);
            }
            for value in body.instructions(block) {
                body.records_before(value).for_each(|it| self.record(&mut open, it));
                open.own.points[value] = Point::new(self.model.points.len());
                open.own.nodes[value] = self.instruction(&mut open, block, value);
            }
            let from = self.block();
            open.edges.extend(body.blocks[block].successors.iter().map(|&to| Edge {
                to,
                via: block,
                from,
            }));
            branches.push((block, from));
        }
        self.connect(&mut open, &branches);
        self.model.frames[frame] = open.own;
        open.exits
    }

    /// Adds a frame's edges, with the branches that take them and the operands that they bring.
    fn connect(&mut self, open: &mut Open<'_>, ends: &[(Block, Block)]) {
        let (body, nodes) = (&open.source.body, &open.own.nodes);
        let points = &self.model.points;
        let expanded = |it: Block| points[open.own.starts[it]].block;
        open.edges.sort_unstable_by_key(|it| (it.to, it.via, it.from));
        self.edges.extend(open.edges.iter().map(|it| (it.from, expanded(it.to))));
        for &(block, end) in ends {
            for phi in body.instructions(block).take_while(|&it| body.values[it].kind == Kind::Phi)
            {
                let mut incoming = SmallVec::<[_; 4]>::new();
                for (&operand, &via) in body.operands(phi).iter().zip(body.extras(phi)) {
                    let (value, key) = (
                        self.values.operand(body, operand, nodes),
                        (block, Block::new(via as usize)),
                    );
                    let edges =
                        open.edges[open.edges.partition_point(|it| (it.to, it.via) < key)..].iter();
                    incoming.extend(
                        edges.take_while(|it| (it.to, it.via) == key).map(|it| (it.from, value)),
                    );
                }
                nodes[phi]
                    .into_iter()
                    .for_each(|it| self.values.set_incoming(it, incoming.iter().copied()));
            }
            let Some(last) = body.instructions(block).last() else { continue };
            let mut targets: SmallVec<_> =
                body.blocks[block].successors.iter().map(|&it| expanded(it)).collect();
            let cases = match body.values[last].kind {
                Kind::Branch => {
                    targets.reverse();
                    [1].into()
                }
                Kind::Switch if !body.extras(last).contains(&crate::wire::NONE) => {
                    body.extras(last).into()
                }
                _ => continue,
            };
            let condition =
                body.operands(last).first().and_then(|&it| self.values.operand(body, it, nodes));
            self.model.blocks[end].branch =
                condition.map(|condition| Branch { condition, cases, targets });
        }
    }

    fn record(&mut self, open: &mut Open<'_>, number: usize) {
        let (source, record) = (open.source, &open.source.body.records[number]);
        let Some(&Some(variable)) = source.nodes.get(record.subject as usize) else { return };
        open.own.records[number] = Some(self.model.assignments.len() as u32);
        let assigned = Assigned {
            variable,
            context: Context { frame: open.frame, inner: source.place(record.context) },
            point: self.push(Event::Nothing),
            fragment: record.expr.as_ref().and_then(|it| it.fragment()),
            stated: self.values.stated(&source.body, record, &open.own.nodes),
        };
        self.model.assignments.push(assigned);
    }

    fn instruction(&mut self, open: &mut Open<'_>, block: Block, value: ValueId) -> Option<Node> {
        let (body, nodes) = (&open.source.body, &open.own.nodes);
        let (kind, bits) = (body.values[value].kind, body.values[value].bits);
        if let Kind::Computed | Kind::Address = kind
            && let Some(node) = self.values.computed(body, value, nodes)
        {
            self.push(Event::Nothing);
            self.model.results.extend(indices(body, value, nodes));
            return Some(node);
        }
        let known = body.operands(value).iter().filter(|_| kind != Kind::Phi);
        let operands: SmallVec<[_; 4]> =
            known.map(|&it| self.values.operand(body, it, nodes)).collect();
        let at = |index: usize| operands.get(index).copied().flatten();
        let write = |content| Event::Write { address: at(0), size: body.size(value), content };
        let point = self.push(match kind {
            Kind::Call => return self.call(open, block, value, &operands),
            Kind::Store => write(Written::Value(at(1))),
            Kind::Copy => write(Written::CopyOf(at(1))),
            Kind::Fill => write(Written::Fill(at(1))),
            Kind::LifetimeStart | Kind::LifetimeEnd => {
                Event::Lifetime { address: at(0), starts: kind == Kind::LifetimeStart }
            }
            _ => Event::Nothing,
        });
        let own = self.block();
        if let (Kind::Load | Kind::Copy, words @ [_, ..]) = (kind, body.extras(value))
            && let Some(global) =
                at((kind == Kind::Copy).into()).and_then(|it| self.values.global_of(it))
        {
            self.values.globals.set_bytes(global, words);
        }
        match kind {
            Kind::Phi if bits > 0 => {
                let phi = Model::add_phi(&self.model.blocks, self.values, bits, own);
                self.model.blocks[own].phis.push(phi);
                return Some(phi);
            }
            Kind::Alloca => return self.object(bits, body.size(value)),
            Kind::Return => {
                open.exits.returns.push((own, at(0).or(self.aggregate(open, value, 0))))
            }
            Kind::Store if at(0).and_then(|it| self.values.global_of(it)).is_some() => {
                self.model.global_writes.push(point)
            }
            Kind::Resume => open.exits.unwinds.push(own),
            Kind::Computed | Kind::Address | Kind::Opaque => {
                self.model.lost_track_of.extend(operands.iter().flatten().map(|&it| (point, it)))
            }
            _ => {}
        }
        if let (Kind::Opaque, &[index]) = (kind, body.extras(value)) {
            let mut fields = self
                .aggregate(open, value, 0)
                .map(|it| self.aggregates[&it].clone())
                .unwrap_or_default();
            let old = fields.iter().position(|it| it.0 == index).map(|it| fields.remove(it).1);
            if operands.len() > 1 {
                fields.extend(at(1).filter(|_| fields.len() < MAX_FIELDS).map(|it| (index, it)));
                let node = self.values.leaf(0, Origin::Opaque, Some(point));
                self.aggregates.insert(node, fields);
                return Some(node);
            } else if old.is_some() {
                return old;
            }
        }
        let result = self.leaf(bits, Origin::Opaque);
        let address = at(0).filter(|_| kind == Kind::Load);
        self.model.reads.extend(address.map(|address| Read {
            point,
            address,
            size: body.size(value),
            result,
        }));
        result
    }

    /// An instruction's operand, if it is an aggregate with known fields.
    fn aggregate(&self, open: &Open<'_>, user: ValueId, at: usize) -> Option<Node> {
        let Operand::Value(value) = *open.source.body.operands(user).get(at)? else { return None };
        open.own.nodes[value].filter(|it| self.aggregates.contains_key(it))
    }

    fn call(
        &mut self,
        open: &mut Open<'_>,
        block: Block,
        value: ValueId,
        arguments: &[Option<Node>],
    ) -> Option<Node> {
        let body = &open.source.body;
        let (call, bits) = (body.call(value)?, body.values[value].bits);
        let pad = body.blocks[block]
            .successors
            .get(1)
            .filter(|_| body.instructions(block).last() == Some(value));
        let Some(callee) = self.frames.callee(open.frame, value) else {
            let first = self.model.arguments.len() as u32;
            self.model.arguments.extend(arguments);
            let arguments = first..self.model.arguments.len() as u32;
            let point = self.push(Event::Call {
                arguments,
                name_hash: call.name_hash(),
                is_real: call.is_real(),
            });
            self.model.calls.extend(call.is_real().then_some(point));
            // The state after a call has a point in the same block.
            self.push(Event::Nothing);
            let result = self.leaf(bits, Origin::Opaque);
            if open.is_caught && pad.is_none() && call.may_unwind() {
                open.exits.unwinds.push(self.block());
                let start = self.start_block([self.block()]);
                self.model.points[start].event = Event::Resumed;
            }
            return result;
        };
        self.push(Event::Nothing);
        let given =
            arguments.iter().enumerate().map(|(at, it)| it.or(self.aggregate(open, value, at)));
        let given: SmallVec<[_; 4]> = given.collect();
        let Exits { returns, unwinds } =
            self.frame(callee, Some(&given), open.is_caught || pad.is_some());
        match pad {
            Some(&to) => {
                open.edges.extend(unwinds.into_iter().map(|from| Edge { to, via: block, from }))
            }
            None => open.exits.unwinds.extend(unwinds),
        }
        if let [(from, result)] = returns[..]
            && from == self.block()
        {
            return result
                .filter(|&it| self.values.graph.bits(it) == bits)
                .or_else(|| self.leaf(bits, Origin::Opaque));
        }
        self.start_block(returns.iter().map(|it| it.0));
        let join = self.block();
        let phi =
            (bits > 0).then(|| Model::add_phi(&self.model.blocks, self.values, bits, join))?;
        self.values.set_incoming(phi, returns.into_iter());
        Some(phi)
    }
}

/// The indices of an address, all of whose bits LLVM takes to be used.
pub(super) fn indices(body: &Body, value: ValueId, nodes: &Nodes) -> impl Iterator<Item = Node> {
    let operands =
        body.operands(value).iter().filter(move |_| body.values[value].kind == Kind::Address);
    operands.filter_map(|it| if let Operand::Value(it) = *it { nodes[it] } else { None })
}
