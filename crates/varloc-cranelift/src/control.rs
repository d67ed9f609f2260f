//! The control flow of the unoptimized function, with what each edge passes.

use crate::classes::{edges, passed};
use crate::compile::Compiled;
use crate::points::{Point, Points};
use crate::values::Values;
use cranelift_codegen::ir;
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_source::{Block, Flow, Instant, Node};

pub(crate) struct Control<'a> {
    pub(crate) points: &'a Points,
    pub(crate) flow: Flow,
    pub(crate) joins: IdVec<Block, Join>,
}

#[derive(Clone, Default)]
pub(crate) struct Join {
    pub(crate) edges: SmallVec<[Edge; 2]>,
    /// Sorted.
    pub(crate) parameters: SmallVec<[Node; 2]>,
    /// If there are two edges: a value that is zero on the second, and only there.
    pub(crate) condition: Option<Node>,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) from: Block,
    /// Which of the branch's edges this is.
    index: usize,
    /// Sorted.
    passed: SmallVec<[Passed; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Passed {
    argument: Node,
    parameter: Node,
}

impl Edge {
    /// The parameters that get a value.
    pub(crate) fn parameters(&self, argument: Node) -> impl Iterator<Item = Node> {
        let from = self.passed[self.passed.partition_point(|it| it.argument < argument)..].iter();
        from.take_while(move |it| it.argument == argument).map(|it| it.parameter)
    }
}

impl<'a> Control<'a> {
    pub(crate) fn new(compiled: &'a Compiled<'_>, classes: &Values) -> Control<'a> {
        let (points, dfg) = (&compiled.points, &compiled.unoptimized.dfg);
        let mut joins = IdVec::from(vec![Join::default(); points.blocks.len()]);
        for (from, block) in points.blocks.iter() {
            let parameters = dfg.block_params(block.own).iter();
            joins[from].parameters = parameters.filter_map(|&it| classes.node(it)).collect();
            joins[from].parameters.sort_unstable();
            let Some(branch) = compiled.unoptimized.layout.last_inst(block.own) else { continue };
            for (index, &edge) in edges(dfg, branch).iter().enumerate() {
                let pairs = passed(dfg, edge).filter_map(|(parameter, argument)| {
                    let (argument, parameter) = (classes.node(argument)?, classes.node(parameter)?);
                    Some(Passed { argument, parameter })
                });
                let mut passed: SmallVec<_> = pairs.collect();
                passed.sort_unstable();
                if let Some(to) = points.block(edge.block(&dfg.value_lists)) {
                    joins[to].edges.push(Edge { from, index, passed });
                }
            }
        }
        let all =
            joins.iter().flat_map(|(to, join)| join.edges.iter().map(move |it| (it.from, to)));
        let mut control = Control { points, flow: Flow::new(joins.len(), all), joins };
        for block in control.flow.blocks() {
            if let Some((condition, is_swapped)) = control.condition(block, &compiled.unoptimized) {
                control.joins[block].condition = classes.node(condition);
                control.joins[block].edges.rotate_left(is_swapped.into());
            }
        }
        control
    }

    /// When an instruction is about to run. The assignments before it come just before this.
    pub(crate) fn instant(&self, point: Point) -> Instant {
        let running = varloc_source::Point::new(2 * point.index() + 1);
        self.flow.instant(self.points.data[point].block, running)
    }

    /// The value that decides between a block's two edges, and whether zero takes the first.
    fn condition(&self, block: Block, function: &ir::Function) -> Option<(ir::Value, bool)> {
        let [first, second] = &self.joins[block].edges[..] else { return None };
        let fork = self.flow.dominator(block).filter(|_| first.from.max(second.from) < block)?;
        let branch = function.dfg.insts[function.layout.last_inst(self.points.blocks[fork].own)?];
        let ir::InstructionData::Brif { arg, blocks, .. } = branch else { return None };
        let follows = |edge: &Edge, arm: usize| {
            let start = self.points.block(blocks[arm].block(&function.dfg.value_lists));
            let start = start.filter(|&it| self.joins[it].edges.len() == 1);
            (edge.from == fork && edge.index == arm)
                || start.is_some_and(|it| self.flow.dominates(it, edge.from))
        };
        let arm = (0..2).find(|&arm| follows(first, arm) && follows(second, 1 - arm))?;
        Some((arg, arm == 1))
    }
}
