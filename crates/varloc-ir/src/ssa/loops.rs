//! Finds the natural loops of a body from its dominator tree.

use super::{BlockId, Body, Dominators};
use std::iter::successors;
use varloc_core::{IdVec, define_id};

define_id! {
    /// A loop of one body.
    pub struct LoopId;
}

/// A header that dominates some of its predecessors, and the blocks that lead to those.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The only block that is entered from outside.
    pub header: BlockId,
    /// The loop around this one.
    pub parent: Option<LoopId>,
    /// Its blocks and those of inner loops, in reverse post-order.
    pub blocks: Vec<BlockId>,
}

/// The loops of a body. A cycle with two entries is not one.
#[derive(Clone, Debug)]
pub struct Loops {
    loops: IdVec<LoopId, Loop>,
    innermost: IdVec<BlockId, Option<LoopId>>,
}

impl Loops {
    /// Finds the loops.
    pub fn new(body: &Body, dominators: &Dominators) -> Loops {
        let mut loops = IdVec::<LoopId, Loop>::default();
        let mut innermost: IdVec<BlockId, Option<LoopId>> = vec![None; body.block_count()].into();
        let reachable = |block| body.predecessors(block).filter(|&it| dominators.is_reachable(it));
        for &header in dominators.reverse_postorder().iter().rev() {
            let latches = reachable(header).filter(|&from| dominators.dominates(header, from));
            let mut work: Vec<_> = latches.collect();
            if work.is_empty() {
                continue;
            }
            let id = loops.push(Loop { header, parent: None, blocks: Vec::new() });
            innermost[header] = Some(id);
            while let Some(block) = work.pop() {
                match successors(innermost[block], |&inner| loops[inner].parent).last() {
                    Some(outermost) if outermost == id => {}
                    Some(inner) => {
                        loops[inner].parent = Some(id);
                        work.extend(reachable(loops[inner].header));
                    }
                    None => {
                        innermost[block] = Some(id);
                        work.extend(reachable(block));
                    }
                }
            }
        }
        for &block in dominators.reverse_postorder() {
            let mut around = innermost[block];
            while let Some(id) = around {
                loops[id].blocks.push(block);
                around = loops[id].parent;
            }
        }
        Loops { loops, innermost }
    }

    /// Every loop, each before the one around it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (LoopId, &Loop)> {
        self.loops.iter()
    }

    /// A loop's header, parent and blocks.
    pub fn get(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }

    /// The smallest loop that holds a block.
    pub(crate) fn innermost(&self, block: BlockId) -> Option<LoopId> {
        *self.innermost.get(block)?
    }

    /// Whether a block is in a loop, or in one inside it.
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        successors(self.innermost(block), |&inner| self.loops[inner].parent).any(|it| it == id)
    }

    /// The only block outside that leads to the header, if it leads nowhere else.
    pub fn preheader(&self, body: &Body, id: LoopId) -> Option<BlockId> {
        let entries = body.predecessors(self.loops[id].header);
        let mut outside = entries.filter(|&from| !self.contains(id, from));
        let only = outside.next()?;
        (outside.next().is_none() && body.successors(only).len() == 1).then_some(only)
    }

    /// The blocks outside that the loop branches to, each once.
    pub fn exits(&self, body: &Body, id: LoopId) -> Vec<BlockId> {
        let targets = self.loops[id].blocks.iter().flat_map(|&block| body.successors(block));
        let mut exits: Vec<_> = targets.copied().filter(|&to| !self.contains(id, to)).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }
}
