//! A control-flow graph, with its dominators and loops.

use smallvec::SmallVec;
use std::cell::OnceCell;
use varloc_core::{IdVec, define_id};

define_id! {
    /// A basic block. Block 0 is the entry, and only an edge that closes a cycle leads to a block
    /// with no higher a number, as in reverse post-order.
    pub struct Block;
}

/// A loop, by the block that its back edges lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// That block.
    pub header: Block,
}

type Blocks = SmallVec<[Block; 2]>;

/// The edges of a function. A block that no path from the entry reaches has none.
pub struct Flow {
    blocks: IdVec<Block, BlockData>,
    frontiers: OnceCell<IdVec<Block, Blocks>>,
}

#[derive(Clone, Default)]
struct BlockData {
    predecessors: Blocks,
    successors: Blocks,
    dominator: Option<Block>,
    /// The place of the block in a walk of the dominator tree, and the place after its subtree.
    first: u32,
    end: u32,
    innermost: Option<Loop>,
    /// For a header: the loop around its own.
    outer: Option<Loop>,
}

impl Flow {
    /// Edges that name no block are ignored.
    pub fn new(count: usize, edges: impl IntoIterator<Item = (Block, Block)>) -> Flow {
        let mut blocks = IdVec::from(vec![BlockData::default(); count]);
        let mut edges: Vec<_> =
            edges.into_iter().filter(|it| it.0.max(it.1).index() < count).collect();
        edges.sort_unstable();
        edges.dedup();
        for (from, to) in edges {
            if from.index() == 0 || !blocks[from].predecessors.is_empty() {
                let is_reached =
                    from < to || to.index() == 0 || !blocks[to].predecessors.is_empty();
                blocks[from].successors.extend(is_reached.then_some(to));
                blocks[to].predecessors.extend(is_reached.then_some(from));
            }
        }
        let mut flow = Flow { blocks, frontiers: OnceCell::new() };
        flow.find_dominators();
        flow.find_loops();
        flow
    }

    /// Every block, in order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    /// In order, each once.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block].predecessors
    }

    /// In order, each once.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    /// The last other block that every path to this one passes.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.blocks[block].dominator
    }

    /// Whether every path to `block` passes `other`, or they are one.
    #[inline]
    pub fn dominates(&self, other: Block, block: Block) -> bool {
        (self.blocks[other].first..self.blocks[other].end).contains(&self.blocks[block].first)
    }

    /// The last block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.dominator(*later).unwrap_or(Block::new(0));
        }
        a
    }

    /// The loops that a block is in, the innermost first.
    #[inline]
    pub fn loops(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.blocks[block].innermost, |it| self.blocks[it.header].outer)
    }

    /// Whether a back edge leads to the block.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].innermost == Some(Loop { header: block })
    }

    /// Whether a block is in a loop.
    pub fn contains(&self, own: Loop, block: Block) -> bool {
        self.loops(block).take_while(|it| it.header >= own.header).any(|it| it == own)
    }

    pub(crate) fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        self.blocks[block].first..self.blocks[block].end
    }

    /// The joins at which the block's dominance ends.
    pub(crate) fn frontier(&self, block: Block) -> &[Block] {
        let all = self.frontiers.get_or_init(|| {
            let mut all = IdVec::from(vec![Blocks::new(); self.blocks.len()]);
            for (join, data) in self.blocks.iter() {
                for &from in &data.predecessors {
                    let path = std::iter::successors(Some(from), |&it| self.dominator(it));
                    for own in path.take_while(|&it| Some(it) != data.dominator) {
                        if all[own].last() == Some(&join) {
                            break;
                        }
                        all[own].push(join);
                    }
                }
            }
            all
        });
        &all[block]
    }

    fn find_dominators(&mut self) {
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for block in self.blocks().skip(1) {
                let is_seen = |it: &Block| it.index() == 0 || self.dominator(*it).is_some();
                let from = self.predecessors(block).iter().copied().filter(is_seen);
                // From the last on, so that the walk up the tree is made once for all of them.
                let found = from.rev().reduce(|a, b| self.common_dominator(a, b));
                is_changed |= std::mem::replace(&mut self.blocks[block].dominator, found) != found;
            }
        }
        let mut sizes = IdVec::from(vec![1; self.blocks.len()]);
        for block in self.blocks().rev() {
            self.dominator(block).into_iter().for_each(|it| sizes[it] += sizes[block]);
        }
        // Each subtree is given out from its start, which `end` marks until it is full.
        let mut unused = 0;
        for block in self.blocks() {
            let next = self.dominator(block).map_or(&mut unused, |it| &mut self.blocks[it].end);
            let first = std::mem::replace(next, *next + sizes[block]);
            (self.blocks[block].first, self.blocks[block].end) = (first, first + 1);
        }
    }

    /// A loop is all that leads to a back edge without going above its header.
    fn find_loops(&mut self) {
        // For each block, a header of a loop around it; the last of that chain is the outermost.
        let mut around: IdVec<Block, Block> = self.blocks().collect();
        let mut entries = IdVec::from(vec![Blocks::new(); self.blocks.len()]);
        for header in self.blocks().rev() {
            let mut pending: Vec<_> = self.predecessors(header).to_vec();
            if pending.last().is_none_or(|&it| it < header) {
                continue;
            }
            self.blocks[header].innermost = Some(Loop { header });
            while let Some(mut block) = pending.pop() {
                while around[block] != block {
                    around[block] = around[around[block]];
                    block = around[block];
                }
                if block < header {
                    entries[header].push(block);
                } else if block > header && self.is_header(block) {
                    (self.blocks[block].outer, around[block]) = (Some(Loop { header }), header);
                    pending.extend(entries[block].drain(..));
                } else if block > header {
                    (self.blocks[block].innermost, around[block]) = (Some(Loop { header }), header);
                    pending.extend(self.predecessors(block));
                }
            }
        }
    }
}
