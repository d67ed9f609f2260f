//! A dataflow analysis that finds the value of each variable at each point of the unoptimized
//! function.
//!
//! **State.** A variable has a set of values, all of them equal to it. After an assignment the set
//! has one member.
//!
//! **Meet.** A value is in the set at the start of a block if it is on every edge into it. A
//! parameter of that block is, if every edge passes it one of the variable's values. At the end of
//! an `if`, so is the `select` that its condition makes between the two arms' values. Edges not yet
//! visited are ignored, and a block with a back edge also meets its own earlier state, so the
//! iteration ends.

use crate::classes::{edges, passed};
use crate::compile::Compiled;
use crate::function::{Content, FunctionInfo, Local};
use crate::points::{Point, Points};
use crate::values::Values;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{self, Block};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_expr::Fragment;
use varloc_source::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableValue {
    Node(Node),
    Slot(ir::StackSlot),
}

impl VariableValue {
    pub(crate) fn node(&self) -> Option<Node> {
        if let VariableValue::Node(node) = *self { Some(node) } else { None }
    }
}

type VariableValues = SmallVec<[VariableValue; 2]>;

/// A variable, or a part of it that is assigned by itself.
pub(crate) struct Piece {
    pub(crate) local: Local,
    pub(crate) fragment: Option<Fragment>,
    /// In order, each with the first point that it holds at.
    assignments: Vec<(Point, VariableValues)>,
}

/// The pieces of all variables.
pub(crate) fn pieces(info: &FunctionInfo, points: &Points, classes: &Values) -> Vec<Piece> {
    let mut events: IdVec<Local, Vec<_>> = vec![Vec::new(); info.locals.len()].into();
    for assignment in &info.assignments {
        let point = match assignment.after {
            Some(inst) => points.before(inst).map(|point| Point::new(point.index() + 1)),
            None => points.of_block(assignment.block).next(),
        };
        let (fragment, value) = match assignment.content {
            Content::Whole(value) => (None, classes.node(value).map(VariableValue::Node)),
            Content::Part { byte, value } => {
                let (node, offset) = (classes.node(value), u64::from(byte) * 8);
                let part = node.map(|it| Fragment { offset, bits: classes.graph.bits(it).into() });
                (part, node.map(VariableValue::Node))
            }
            Content::Slot(slot) => (None, Some(VariableValue::Slot(slot))),
            Content::Unknown => (None, None),
        };
        events[assignment.local].extend(point.map(|point| (point, fragment, value)));
    }

    let mut pieces = Vec::new();
    for (index, events) in events.values_mut().iter_mut().enumerate() {
        events.sort_by_key(|&(point, ..)| point);
        let mut fragments: Vec<_> = events.iter().map(|&(_, fragment, _)| fragment).collect();
        fragments.sort_by_key(|it| it.map(|it| (it.offset, it.bits)));
        fragments.dedup();
        pieces.extend(fragments.into_iter().map(|fragment| {
            let touching = events.iter().filter(|(_, other, _)| {
                fragment.zip(*other).is_none_or(|(own, other)| own.overlaps(other))
            });
            let assignments = touching.map(|&(point, other, value)| {
                (point, value.filter(|_| other == fragment).into_iter().collect())
            });
            Piece { local: Local::new(index), fragment, assignments: assignments.collect() }
        }));
    }
    pieces
}

impl Piece {
    /// The value that the variable gets first, if that is in the entry block.
    pub(crate) fn first_values(&self, points: &Points) -> &[VariableValue] {
        let entry = points.data.values().first().map(|it| it.block);
        let first = self.assignments.first().filter(|it| Some(points.data[it.0].block) == entry);
        first.map_or(&[], |(_, values)| values)
    }

    /// The last assignment in the point's block that holds there.
    fn assigned(&self, point: Point, points: &Points) -> Option<&VariableValues> {
        let count = self.assignments.partition_point(|&(from, _)| from <= point);
        let (from, values) = self.assignments[..count].last()?;
        (points.data[*from].block == points.data[point].block).then_some(values)
    }
}

/// The reachable blocks of the unoptimized function.
pub(crate) struct Flow<'a> {
    points: &'a Points,
    /// In reverse post-order.
    order: Vec<Block>,
    joins: SecondaryMap<Block, Join>,
}

#[derive(Clone, Default)]
struct Join {
    edges: Vec<Edge>,
    parameters: FxHashSet<Node>,
    has_back_edge: bool,
    /// If there are two edges: a value that is zero on the second, and only there.
    condition: Option<Node>,
}

#[derive(Clone)]
struct Edge {
    from: Block,
    /// The point before the branch.
    branch: Point,
    /// Which of the branch's edges this is.
    index: usize,
    /// The parameters that get each argument.
    parameters: FxHashMap<Node, SmallVec<[Node; 1]>>,
}

/// One piece's values at every point.
pub(crate) struct States<'a> {
    piece: &'a Piece,
    points: &'a Points,
    starts: SecondaryMap<Block, Option<VariableValues>>,
}

impl States<'_> {
    pub(crate) fn at(&self, point: Point) -> &[VariableValue] {
        let start = self.starts[self.points.data[point].block].as_ref();
        self.piece.assigned(point, self.points).or(start).map_or(&[], |it| it)
    }
}

impl<'a> Flow<'a> {
    pub(crate) fn new(compiled: &'a Compiled<'_>, classes: &Values) -> Flow<'a> {
        let Compiled { unoptimized, points, .. } = compiled;
        let tree = DominatorTree::with_function(
            unoptimized,
            &ControlFlowGraph::with_function(unoptimized),
        );
        let order: Vec<_> = tree.cfg_postorder().iter().rev().copied().collect();
        let mut joins = SecondaryMap::<Block, Join>::new();
        let mut is_visited = SecondaryMap::<Block, bool>::new();
        for &from in &order {
            is_visited[from] = true;
            let parameters = unoptimized.dfg.block_params(from).iter();
            joins[from].parameters = parameters.filter_map(|&it| classes.node(it)).collect();
            let Some(branch) = points.of_block(from).last() else { continue };
            for (index, &edge) in
                edges(&unoptimized.dfg, points.data[branch].inst).iter().enumerate()
            {
                let mut parameters = FxHashMap::<_, SmallVec<_>>::default();
                for (parameter, argument) in passed(&unoptimized.dfg, edge) {
                    if let Some(argument) = classes.node(argument) {
                        parameters.entry(argument).or_default().extend(classes.node(parameter));
                    }
                }
                let to = edge.block(&unoptimized.dfg.value_lists);
                joins[to].has_back_edge |= is_visited[to];
                joins[to].edges.push(Edge { from, branch, index, parameters });
            }
        }
        let mut flow = Flow { points, order, joins };
        for index in 0..flow.order.len() {
            let block = flow.order[index];
            if let Some((condition, is_swapped)) = flow.condition(block, unoptimized, &tree) {
                flow.joins[block].condition = classes.node(condition);
                flow.joins[block].edges.rotate_left(is_swapped.into());
            }
        }
        flow
    }

    /// The value that decides between a block's two edges, and whether zero takes the first.
    fn condition(
        &self,
        block: Block,
        function: &ir::Function,
        tree: &DominatorTree,
    ) -> Option<(ir::Value, bool)> {
        let Join { edges, has_back_edge: false, .. } = &self.joins[block] else { return None };
        let ([first, second], fork) = (&edges[..], tree.idom(block)?) else { return None };
        let branch = function.dfg.insts[function.layout.last_inst(fork)?];
        let ir::InstructionData::Brif { arg, blocks, .. } = branch else { return None };
        let follows = |edge: &Edge, arm: usize| {
            let start = blocks[arm].block(&function.dfg.value_lists);
            (edge.from == fork && edge.index == arm)
                || (self.joins[start].edges.len() == 1 && tree.block_dominates(start, edge.from))
        };
        let arm = (0..2).find(|&arm| follows(first, arm) && follows(second, 1 - arm))?;
        Some((arg, arm == 1))
    }

    pub(crate) fn solve(&self, piece: &'a Piece, classes: &mut Values) -> States<'a> {
        let mut states = States { piece, points: self.points, starts: SecondaryMap::new() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order {
                let mut start = meet(&self.joins[block], &states, classes);
                if let (true, Some(old)) = (self.joins[block].has_back_edge, &states.starts[block])
                {
                    start = old.iter().copied().filter(|it| start.contains(it)).collect();
                }
                changed |= states.starts[block].as_ref() != Some(&start);
                states.starts[block] = Some(start);
            }
        }
        states
    }

    /// The blocks in reverse post-order, each with those that lead to it.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (Block, impl Iterator<Item = Block>)> {
        self.order.iter().map(|&block| (block, self.joins[block].edges.iter().map(|it| it.from)))
    }
}

fn meet(join: &Join, states: &States<'_>, classes: &mut Values) -> VariableValues {
    let visited = join.edges.iter().filter(|edge| states.starts[edge.from].is_some());
    let arriving = visited.map(|edge| {
        let mut all = VariableValues::new();
        for &value in states.at(edge.branch) {
            let parameters = value.node().and_then(|node| edge.parameters.get(&node));
            // The edge gives the block's own parameters new values.
            let kept = value.node().is_none_or(|node| !join.parameters.contains(&node));
            let parameters = parameters.into_iter().flatten().map(|&it| VariableValue::Node(it));
            for each in parameters.chain(kept.then_some(value)) {
                all.extend((!all.contains(&each)).then_some(each));
            }
        }
        all
    });
    let common = arriving.reduce(|mut common, next| {
        common.retain(|it| next.contains(it));
        common
    });
    let mut common = common.unwrap_or_default();
    if let (Some(condition), [first, second]) = (join.condition, &join.edges[..])
        && let [ones, others] = [first, second].map(|edge| states.at(edge.branch))
        && !ones.iter().any(|it| others.contains(it))
        && let (Some(&VariableValue::Node(one)), Some(&VariableValue::Node(other))) =
            (ones.first(), others.first())
    {
        common.extend(classes.choice([condition, one, other]).map(VariableValue::Node));
    }
    common
}
