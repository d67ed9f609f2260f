//! The control-flow graph, with MIR's blocks cut wherever control can leave them early.

use super::steps::{Role, Steps};
use super::{Context, Function};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_ir::machine::{BlockId, InstId, MachineFunction, Operand};
use varloc_live::Block;
use varloc_target::{Equality, Flow};

pub(super) struct Graph {
    /// The first segment of each MIR block.
    firsts: IdVec<BlockId, Block>,
    pub(super) blocks: IdVec<Block, Segment>,
}

/// A run of one MIR block's instructions.
pub(super) struct Segment {
    pub(super) insts: Range<usize>,
    pub(super) successors: SmallVec<[Block; 2]>,
    pub(super) is_landing_pad: bool,
}

impl Graph {
    pub(super) fn new(
        context: &Context<'_>,
        function: &MachineFunction<'_>,
        steps: &Steps<'_>,
    ) -> Graph {
        let mut cutter =
            Cutter { context, function, steps, blocks: IdVec::default(), edges: Vec::new() };
        let firsts: IdVec<BlockId, Block> =
            function.blocks.iter().map(|(block, _)| cutter.cut(block)).collect();
        let Cutter { mut blocks, edges, .. } = cutter;
        for (block, &first) in firsts.iter() {
            blocks[first].is_landing_pad = function.blocks[block].landing_pad;
        }
        for (from, to) in edges {
            blocks[from].successors.push(firsts[to]);
        }
        Graph { firsts, blocks }
    }

    /// The register that equals a constant on one of the two edges out of a segment, and that edge.
    pub(super) fn equality(
        &self,
        block: Block,
        function: &Function<'_>,
    ) -> Option<(Block, Equality)> {
        let (steps, segment) = (&function.steps, &self.blocks[block]);
        let [one, other] = segment.successors[..] else { return None };
        let mut earlier = segment.insts.clone().rev().map(InstId::new);
        let branch = earlier
            .by_ref()
            .find(|&it| steps[it].condition.is_some() || steps[it].tests.is_some())?;
        let taken_if_equal = steps[branch].taken_if_equal?;
        let target = self.firsts[branch_targets(function.mir, branch).next()?];
        let test = match steps[branch].tests {
            Some(_) => branch,
            None => earlier.find(|&it| steps[it].sets_conditions)?,
        };
        let equality = steps[test].tests.filter(|_| steps[test].condition.is_none())?;
        let registers = function.context.target.registers();
        let spoils = |inst: InstId| {
            steps.writes(inst, equality.reg, registers)
                || steps[inst].flow == Flow::Call
                || inst < branch && steps[inst].names_block
        };
        // A second way to the same successor, by an earlier branch, would not have been tested.
        let mut before = (segment.insts.start..test.index()).map(InstId::new);
        if one == other
            || target != one && target != other
            || (test.index() + 1..segment.insts.end).map(InstId::new).any(spoils)
            || before
                .any(|inst| steps[inst].flow == Flow::Jump || steps[inst].taken_if_equal.is_some())
        {
            return None;
        }
        Some((if (target == one) == taken_if_equal { one } else { other }, equality))
    }
}

struct Cutter<'a> {
    context: &'a Context<'a>,
    function: &'a MachineFunction<'a>,
    steps: &'a Steps<'a>,
    blocks: IdVec<Block, Segment>,
    /// The edges to MIR blocks, whose first segments may not exist yet.
    edges: Vec<(Block, BlockId)>,
}

impl Cutter<'_> {
    /// Adds the segments of a block, and returns the first.
    fn cut(&mut self, block: BlockId) -> Block {
        let (function, steps) = (self.function, self.steps);
        let Range { mut start, end } = function.blocks[block].instructions.range();
        let first = Block::new(self.blocks.len());
        let guessed;
        let successors = match &function.blocks[block].successors {
            Some(successors) => successors,
            None => {
                guessed = self.guess_successors(block);
                &guessed
            }
        };
        let is_pad = |next: &BlockId| function.blocks[*next].landing_pad;
        let invokes = if successors.iter().any(is_pad) { self.invokes(block) } else { Vec::new() };
        let changes = |&inst: &InstId| {
            steps[inst].role == Role::DebugValue || !steps.actions(inst).is_empty()
        };
        let last_change = function.block_instructions(block).rfind(changes);
        let (lane_mask, registers) =
            (self.context.target.abi().lane_mask, self.context.target.registers());

        for inst in function.block_instructions(block) {
            let (step, after) = (&steps[inst], inst.index() + 1);
            if step.role != Role::Code {
                continue;
            }
            if step.condition.is_some() && matches!(step.flow, Flow::Return | Flow::TailCall) {
                // Control gets past a predicated exit only if nothing under its predicate ran.
                let run = self.predicated_run(start, inst);
                self.push(start..run, &[1, 2]);
                self.push(run..after, &[]);
                start = after;
            } else if invokes.contains(&inst) {
                let segment = self.push(start..after, &[1]);
                self.edges
                    .extend(successors.iter().copied().filter(is_pad).map(|pad| (segment, pad)));
                start = after;
            } else if step.names_block && Some(inst) < last_change {
                let segment = self.push(start..after, &[1]);
                self.edges.extend(branch_targets(function, inst).map(|target| (segment, target)));
                start = after;
            } else if lane_mask.is_some_and(|mask| steps.writes(inst, mask, registers)) {
                // A GPU's lanes can leave or join the path here.
                self.push(start..after, &[1]);
                start = after;
            }
        }
        let last = self.push(start..end, &[]);
        let remaining = successors.iter().filter(|next| invokes.is_empty() || !is_pad(next));
        self.edges.extend(remaining.map(|&next| (last, next)));
        first
    }

    /// Adds a segment whose successors are this many segments further on.
    fn push(&mut self, insts: Range<usize>, ahead: &[usize]) -> Block {
        let successors = ahead.iter().map(|ahead| Block::new(self.blocks.len() + ahead)).collect();
        self.blocks.push(Segment { insts, successors, is_landing_pad: false })
    }

    /// The first of the instructions up to `exit` that run only if it does.
    fn predicated_run(&self, start: usize, exit: InstId) -> usize {
        let mut run = exit.index();
        for inst in (start..run).rev().map(InstId::new) {
            let step = &self.steps[inst];
            let same = step.condition == self.steps[exit].condition && step.flow == Flow::Next;
            match step.role {
                Role::DebugValue => break,
                Role::Code if same && !step.sets_conditions => run = inst.index(),
                _ if step.role == Role::Code && step.condition.is_some() => break,
                _ if step.sets_conditions || !self.steps.actions(inst).is_empty() => break,
                _ if step.names_block => break,
                _ => {}
            }
        }
        run
    }

    /// The calls that can unwind to the block's landing pads: those between its labels.
    fn invokes(&self, block: BlockId) -> Vec<InstId> {
        let insts = || self.function.block_instructions(block);
        let is_label = |&inst: &InstId| self.function.instructions[inst].opcode == "EH_LABEL";
        let calls = || insts().filter(|&inst| self.steps[inst].flow == Flow::Call);
        let labelled = insts().find(is_label)..insts().rfind(is_label);
        let between: Vec<_> = calls().filter(|&call| labelled.contains(&Some(call))).collect();
        if between.is_empty() { calls().collect() } else { between }
    }

    /// The successors of a block that does not list them.
    fn guess_successors(&self, block: BlockId) -> Vec<BlockId> {
        let (function, steps) = (self.function, self.steps);
        let mut successors = Vec::new();
        let mut falls_through = true;
        for inst in function.block_instructions(block).filter(|&it| steps[it].role == Role::Code) {
            successors.extend(branch_targets(function, inst));
            let step = &steps[inst];
            falls_through =
                step.condition.is_some() || matches!(step.flow, Flow::Next | Flow::Call);
        }
        let next = BlockId::new(block.index() + 1);
        successors.extend(function.blocks.get(next).filter(|_| falls_through).map(|_| next));
        successors
    }
}

fn branch_targets<'a>(
    function: &'a MachineFunction<'_>,
    inst: InstId,
) -> impl Iterator<Item = BlockId> + 'a {
    function.operands(inst).iter().filter_map(|operand| match *operand {
        Operand::Block(target) => Some(target),
        _ => None,
    })
}
