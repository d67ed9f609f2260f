//! The control-flow graph, with the host's blocks cut wherever control can leave them early.

use crate::{Code, Function, Role};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{BlockId, IdVec, InstId, RegisterFile, RegisterSet};
use varloc_live::Block;
use varloc_target::{Equality, Flow, Target};

/// Every path through a function, those to landing pads and those of a GPU's lanes included.
pub struct Graph {
    /// In code order. Those of a GPU's skipped code come last, each with one instruction that is
    /// numbered after the function's own.
    pub segments: IdVec<Block, Segment>,
    /// The first segment of each of the host's blocks.
    firsts: IdVec<BlockId, Block>,
    instruction_count: usize,
    /// What changes while a lane skips code.
    skips: Vec<RegisterSet>,
}

/// A run of one block's instructions, which control leaves only at its end.
#[non_exhaustive]
pub struct Segment {
    /// The indices of its instructions.
    pub insts: Range<usize>,
    /// The segments that can run next.
    pub successors: SmallVec<[Block; 2]>,
    pub(crate) is_landing_pad: bool,
}

impl Graph {
    pub(crate) fn new(function: &Function<'_>, target: &dyn Target) -> Graph {
        let count = function.blocks.len();
        let (segments, edges) =
            (Vec::with_capacity(count * 5 / 4).into(), Vec::with_capacity(2 * count));
        let mut splitter = Splitter { function, target, segments, edges };
        let firsts: IdVec<BlockId, Block> =
            function.blocks.iter().map(|(block, _)| splitter.split(block)).collect();
        let Splitter { mut segments, edges, .. } = splitter;
        for (block, &first) in firsts.iter() {
            segments[first].is_landing_pad = function.blocks[block].is_landing_pad;
        }
        for (from, to) in edges {
            segments[from].successors.push(firsts[to]);
        }
        Graph { segments, firsts, instruction_count: function.code.len(), skips: Vec::new() }
    }

    /// Adds a path on which a lane skips code that overwrites these registers.
    pub(crate) fn add_skip(
        &mut self,
        from: Block,
        to: SmallVec<[Block; 2]>,
        overwritten: RegisterSet,
    ) {
        let inst = self.instruction_count + self.skips.len();
        let skip = self.segments.push(Segment {
            insts: inst..inst + 1,
            successors: to,
            is_landing_pad: false,
        });
        self.segments[from].successors.push(skip);
        self.skips.push(overwritten);
    }

    pub(crate) fn has_skips(&self) -> bool {
        !self.skips.is_empty()
    }

    /// What is overwritten, if the instruction of this index stands for code that a lane skips.
    #[inline]
    pub(crate) fn skip(&self, index: usize) -> Option<&RegisterSet> {
        self.skips.get(index.checked_sub(self.instruction_count)?)
    }

    /// The register that equals a constant on one of the two edges out of a segment, and that edge.
    pub(crate) fn equality(
        &self,
        block: Block,
        code: &Code<'_>,
        registers: &RegisterFile,
    ) -> Option<(Block, Equality)> {
        let segment =
            Some(&self.segments[block]).filter(|it| self.skip(it.insts.start).is_none())?;
        let [one, other] = segment.successors[..] else { return None };
        let mut earlier = segment.insts.clone().rev().map(InstId::new);
        let branch = earlier
            .by_ref()
            .find(|&it| code[it].condition.is_some() || code[it].tests.is_some())?;
        let taken_if_equal = code[branch].taken_if_equal?;
        let target = self.firsts[code.targets(branch).next()?];
        let test = match code[branch].tests {
            Some(_) => branch,
            None => earlier.find(|&it| code[it].sets_conditions)?,
        };
        let equality = code[test].tests.filter(|_| code[test].condition.is_none())?;
        let spoils = |inst: InstId| {
            code.writes(inst, equality.reg, registers)
                || code[inst].flow == Flow::Call
                || inst < branch && code[inst].has_targets
        };
        // A second way to the same successor, by an earlier branch, would not have been tested.
        let mut before = (segment.insts.start..test.index()).map(InstId::new);
        if one == other
            || target != one && target != other
            || (test.index() + 1..segment.insts.end).map(InstId::new).any(spoils)
            || before
                .any(|inst| code[inst].flow == Flow::Jump || code[inst].taken_if_equal.is_some())
        {
            return None;
        }
        Some((if (target == one) == taken_if_equal { one } else { other }, equality))
    }
}

struct Splitter<'a> {
    function: &'a Function<'a>,
    target: &'a dyn Target,
    segments: IdVec<Block, Segment>,
    /// The edges to the host's blocks, whose first segments may not exist yet.
    edges: Vec<(Block, BlockId)>,
}

impl Splitter<'_> {
    /// Adds the segments of a block, and returns the first.
    fn split(&mut self, block: BlockId) -> Block {
        let (function, code) = (self.function, &self.function.code);
        let Range { mut start, end } = function.blocks[block].insts.clone();
        let first = Block::new(self.segments.len());
        let guessed;
        let successors = match &function.blocks[block].successors {
            Some(successors) => successors,
            None => {
                guessed = self.guess_successors(block);
                &guessed
            }
        };
        let is_pad = |next: &BlockId| function.blocks[*next].is_landing_pad;
        let invokes = if successors.iter().any(is_pad) { self.invokes(block) } else { Vec::new() };
        let changes =
            |&inst: &InstId| code[inst].role == Role::Assignment || !code.actions(inst).is_empty();
        let last_change = function.instructions(block).rfind(changes);
        let (lane_mask, registers) = (self.target.abi().lane_mask, self.target.registers());

        for inst in function.instructions(block) {
            let (instruction, after) = (&code[inst], inst.index() + 1);
            if instruction.role != Role::Code {
                continue;
            }
            if instruction.condition.is_some()
                && matches!(instruction.flow, Flow::Return | Flow::TailCall)
            {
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
            } else if instruction.has_targets && Some(inst) < last_change {
                let segment = self.push(start..after, &[1]);
                self.edges.extend(code.targets(inst).map(|target| (segment, target)));
                start = after;
            } else if lane_mask.is_some_and(|mask| code.writes(inst, mask, registers)) {
                // A GPU's lanes can leave or join the path here.
                self.push(start..after, &[1]);
                start = after;
            }
        }
        let last = self.push(start..end, &[]);
        let remaining = successors.iter().filter(|next| invokes.is_empty() || !is_pad(next));
        remaining.for_each(|&next| self.edges.push((last, next)));
        first
    }

    /// Adds a segment whose successors are this many segments further on.
    fn push(&mut self, insts: Range<usize>, ahead: &[usize]) -> Block {
        let mut successors = SmallVec::new();
        ahead.iter().for_each(|ahead| successors.push(Block::new(self.segments.len() + ahead)));
        self.segments.push(Segment { insts, successors, is_landing_pad: false })
    }

    /// The first of the instructions up to `exit` that run only if it does.
    fn predicated_run(&self, start: usize, exit: InstId) -> usize {
        let mut run = exit.index();
        for inst in (start..run).rev().map(InstId::new) {
            let instruction = &self.function.code[inst];
            let same = instruction.condition == self.function.code[exit].condition
                && instruction.flow == Flow::Next;
            match instruction.role {
                Role::Assignment => break,
                Role::Code if same && !instruction.sets_conditions => run = inst.index(),
                _ if instruction.role == Role::Code && instruction.condition.is_some() => break,
                _ if instruction.sets_conditions
                    || !self.function.code.actions(inst).is_empty() =>
                {
                    break;
                }
                _ if instruction.has_targets => break,
                _ => {}
            }
        }
        run
    }

    /// The calls that can unwind to the block's landing pads: those between its labels.
    fn invokes(&self, block: BlockId) -> Vec<InstId> {
        let insts = || self.function.instructions(block);
        let is_label = |&inst: &InstId| self.function.code[inst].bounds_unwinding;
        let calls = || insts().filter(|&inst| self.function.code[inst].flow == Flow::Call);
        let labelled = insts().find(is_label)..insts().rfind(is_label);
        let between: Vec<_> = calls().filter(|&call| labelled.contains(&Some(call))).collect();
        if between.is_empty() { calls().collect() } else { between }
    }

    /// The successors of a block that does not list them.
    fn guess_successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        let (function, code) = (self.function, &self.function.code);
        let mut successors = SmallVec::new();
        let mut falls_through = true;
        for inst in function.instructions(block).filter(|&it| code[it].role == Role::Code) {
            successors.extend(code.targets(inst));
            let instruction = &code[inst];
            falls_through = instruction.condition.is_some()
                || matches!(instruction.flow, Flow::Next | Flow::Call);
        }
        let next = BlockId::new(block.index() + 1);
        successors.extend(function.blocks.get(next).filter(|_| falls_through).map(|_| next));
        successors
    }
}
