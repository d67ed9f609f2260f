//! The order of instructions and records: one linked list a block.
//!
//! Debug records are in the same list, so they stay in place whatever happens to their neighbours.

use super::{BlockId, Body, InstId, Op, RecordId};
use std::iter::successors;

/// What a block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// An instruction.
    Inst(InstId),
    /// A debug record.
    Record(RecordId),
}

/// A gap between items. An item that it names must be in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Before everything in a block.
    Start(BlockId),
    /// After everything in a block.
    End(BlockId),
    /// Directly before an item, and so after the records that precede it.
    Before(Item),
    /// Directly after an item, and so before the records that follow it.
    After(Item),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    block: Option<BlockId>,
    previous: Option<Item>,
    next: Option<Item>,
    /// Grows along the block, with gaps for insertions.
    rank: u64,
}

const RANK_GAP: u64 = 1 << 30;

impl From<InstId> for Item {
    fn from(id: InstId) -> Item {
        Item::Inst(id)
    }
}

impl From<RecordId> for Item {
    fn from(id: RecordId) -> Item {
        Item::Record(id)
    }
}

impl Item {
    /// The instruction, if this is one.
    pub fn inst(self) -> Option<InstId> {
        if let Item::Inst(id) = self { Some(id) } else { None }
    }

    /// The record, if this is one.
    pub fn record(self) -> Option<RecordId> {
        if let Item::Record(id) = self { Some(id) } else { None }
    }
}

impl Position {
    /// Directly before an instruction or record.
    pub fn before(item: impl Into<Item>) -> Position {
        Position::Before(item.into())
    }

    /// Directly after an instruction or record.
    pub fn after(item: impl Into<Item>) -> Position {
        Position::After(item.into())
    }
}

impl Body<'_> {
    /// The block that holds an item, unless it has been erased.
    pub fn block_of(&self, item: impl Into<Item>) -> Option<BlockId> {
        self.link_of(item.into()).block
    }

    /// Whether an item has not been erased.
    pub fn contains(&self, item: impl Into<Item>) -> bool {
        self.block_of(item).is_some()
    }

    /// A block's instructions and records, in order.
    pub fn items(&self, block: BlockId) -> impl Iterator<Item = Item> {
        successors(self.blocks[block].first, |&item| self.next(item))
    }

    /// A block's instructions, in order.
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.items(block).filter_map(Item::inst)
    }

    /// Every instruction, in the order of the text.
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks().iter().flat_map(|&block| self.insts(block))
    }

    /// Every record, in the order of the text.
    pub fn all_records(&self) -> impl Iterator<Item = RecordId> {
        self.blocks().iter().flat_map(|&block| self.items(block)).filter_map(Item::record)
    }

    /// The phis at the start of a block.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.insts(block).take_while(|&inst| self.inst(inst).op == Op::Phi)
    }

    /// The item after this one in its block.
    pub(crate) fn next(&self, item: impl Into<Item>) -> Option<Item> {
        self.link_of(item.into()).next
    }

    /// The item before this one in its block.
    pub fn previous(&self, item: impl Into<Item>) -> Option<Item> {
        self.link_of(item.into()).previous
    }

    /// The next instruction in the block.
    pub fn next_inst(&self, item: impl Into<Item>) -> Option<InstId> {
        successors(self.next(item), |&item| self.next(item)).find_map(Item::inst)
    }

    /// The previous instruction in the block.
    pub fn previous_inst(&self, item: impl Into<Item>) -> Option<InstId> {
        successors(self.previous(item), |&item| self.previous(item)).find_map(Item::inst)
    }

    /// The instruction that ends a block.
    pub fn terminator(&self, block: BlockId) -> Option<InstId> {
        let last = self.blocks[block].last?.inst()?;
        self.inst(last).op.is_terminator().then_some(last)
    }

    /// The first gap after a block's phis and exception pad.
    pub fn after_phis(&self, block: BlockId) -> Position {
        let leads = |op: &Op| *op == Op::Phi || op.is_pad();
        let last = self.insts(block).take_while(|&inst| leads(&self.inst(inst).op)).last();
        last.map_or(Position::Start(block), Position::after)
    }

    /// Whether `first` is earlier than `second`, which is in the same block. Takes constant time.
    pub fn comes_before(&self, first: impl Into<Item>, second: impl Into<Item>) -> bool {
        self.link_of(first.into()).rank < self.link_of(second.into()).rank
    }

    /// Moves an instruction or record. Its neighbours stay where they are.
    pub fn move_to(&mut self, item: impl Into<Item>, position: Position) {
        let item = item.into();
        if position != Position::Before(item) && position != Position::After(item) {
            self.unlink(item);
            self.link(item, position);
        }
    }

    pub(super) fn link(&mut self, item: Item, position: Position) {
        let home = |anchor| self.block_of(anchor).expect("a position names an item in a block");
        let (block, previous, next) = match position {
            Position::Start(block) => (block, None, self.blocks[block].first),
            Position::End(block) => (block, self.blocks[block].last, None),
            Position::Before(anchor) => (home(anchor), self.previous(anchor), Some(anchor)),
            Position::After(anchor) => (home(anchor), Some(anchor), self.next(anchor)),
        };
        let low = previous.map_or(0, |previous| self.link_of(previous).rank);
        let high = next.map_or(low + 2 * RANK_GAP, |next| self.link_of(next).rank);
        let rank = low.midpoint(high);
        *self.link_mut(item) = Link { block: Some(block), previous, next, rank };
        self.join(block, previous, Some(item));
        self.join(block, Some(item), next);
        if rank == low {
            self.spread_ranks(item, low);
        }
    }

    pub(super) fn unlink(&mut self, item: Item) {
        let Link { block, previous, next, .. } = std::mem::take(self.link_mut(item));
        if let Some(block) = block {
            self.join(block, previous, next);
        }
    }

    /// Raises ranks from `item` on, until they are below those that follow.
    fn spread_ranks(&mut self, item: Item, mut rank: u64) {
        let mut next = Some(item);
        while let Some(item) = next.filter(|&item| self.link_of(item).rank <= rank) {
            rank += 1 << 10;
            self.link_mut(item).rank = rank;
            next = self.next(item);
        }
    }

    fn join(&mut self, block: BlockId, first: Option<Item>, second: Option<Item>) {
        self.changed = true;
        match first {
            Some(first) => self.link_mut(first).next = second,
            None => self.blocks[block].first = second,
        }
        match second {
            Some(second) => self.link_mut(second).previous = first,
            None => self.blocks[block].last = first,
        }
    }

    fn link_of(&self, item: Item) -> &Link {
        match item {
            Item::Inst(id) => &self.insts[id].link,
            Item::Record(id) => &self.records[id].link,
        }
    }

    fn link_mut(&mut self, item: Item) -> &mut Link {
        match item {
            Item::Inst(id) => &mut self.insts[id].link,
            Item::Record(id) => &mut self.records[id].link,
        }
    }
}
