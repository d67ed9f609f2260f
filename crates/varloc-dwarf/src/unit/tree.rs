//! Builds the tree of debugging information entries: decides under which parent each item's entry
//! goes.
//!
//! An item gets an entry id when something first refers to it, and waits on a list to be placed and
//! described. So references may form cycles, and nothing recurses. An entry is only ever placed
//! under one that is already in the tree, which keeps it a tree whatever the parents say.
//!
//! A subprogram that has exactly one copy of code, and is never inlined, is *concrete*: its entries
//! and those of its blocks and variables have the addresses themselves. Any other is an abstract
//! instance, to which each copy of the code refers.

use super::entries::{Entries, EntryId};
use super::{Error, Result, UnitWriter};
use gimli::DwTag;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use varloc_core::source::{Item, ItemId, ItemKind, Local, Program};

/// What each subprogram and block declares: parameters in order, then the rest.
pub(super) struct LocalContents(FxHashMap<ItemId, Vec<ItemId>>);

impl LocalContents {
    pub(super) fn new(program: &Program<'_>) -> LocalContents {
        let mut contents = FxHashMap::<ItemId, Vec<ItemId>>::default();
        for (id, item) in program.items.iter() {
            let Some(parent) = item.parent else { continue };
            let kind = program.items.get(parent).map(|parent| &parent.kind);
            if matches!(kind, Some(ItemKind::Subprogram(_) | ItemKind::Block)) {
                contents.entry(parent).or_default().push(id);
            }
        }
        for items in contents.values_mut() {
            items.sort_by_key(|&id| match program.items[id].kind {
                ItemKind::Local(Local { parameter: Some(number), .. }) => u64::from(number),
                _ => u64::MAX,
            });
        }
        LocalContents(contents)
    }

    pub(super) fn of(&self, scope: ItemId) -> &[ItemId] {
        self.0.get(&scope).map_or(&[], Vec::as_slice)
    }
}

/// An entry that is in the tree.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) entry: EntryId,
    /// Whether it is a concrete subprogram or lies in one.
    pub(super) is_concrete: bool,
}

#[derive(Clone, Copy)]
enum State {
    /// Referred to, and no more.
    Wanted,
    /// To be placed once its parent is described.
    Waiting,
    /// In the tree, with no attributes yet.
    Placed(Node),
    Described(Node),
    /// A block that needs no entry: what it holds goes in this node.
    Elided(Node),
}

#[derive(Default)]
pub(super) struct Tree {
    items: FxHashMap<ItemId, Slot>,
    pending: VecDeque<ItemId>,
}

#[derive(Clone, Copy)]
struct Slot {
    /// Reserved for the item once another entry refers to it.
    entry: Option<EntryId>,
    state: State,
}

impl<'a> UnitWriter<'a> {
    pub(super) fn item(&self, id: ItemId) -> Result<&'a Item<'a>> {
        self.program.items.get(id).ok_or(Error::UnknownItem(id))
    }

    pub(super) fn root(&self) -> Node {
        Node { entry: Entries::ROOT, is_concrete: false }
    }

    /// Adds an entry that belongs to no item.
    pub(super) fn add(&mut self, parent: Node, tag: DwTag) -> Node {
        let entry = self.entries.reserve();
        self.attach(entry, parent, tag)
    }

    fn attach(&mut self, entry: EntryId, parent: Node, tag: DwTag) -> Node {
        self.entries.attach(entry, parent.entry, tag);
        Node { entry, ..parent }
    }

    /// Queues the item to be placed and described.
    fn enqueue(&mut self, id: ItemId) -> &mut Slot {
        self.tree.items.entry(id).or_insert_with(|| {
            self.tree.pending.push_back(id);
            Slot { entry: None, state: State::Wanted }
        })
    }

    /// The item's entry, to refer to.
    pub(super) fn entry(&mut self, id: ItemId) -> EntryId {
        let id = self.without_unknown_modifiers(id);
        match *self.enqueue(id) {
            Slot { entry: Some(entry), .. } => entry,
            Slot { state: State::Elided(node), .. } => node.entry,
            _ => {
                let entry = self.entries.reserve();
                self.enqueue(id).entry = Some(entry);
                entry
            }
        }
    }

    /// The item's own node, once it has one.
    pub(super) fn node(&self, id: ItemId) -> Option<Node> {
        match self.tree.items.get(&id)?.state {
            State::Placed(node) | State::Described(node) => Some(node),
            _ => None,
        }
    }

    /// Makes the items the next children of a node, but for those already placed elsewhere.
    pub(super) fn place_all(&mut self, items: &[ItemId], parent: Node) -> Result {
        items.iter().try_for_each(|&item| self.place(item, parent))
    }

    fn place(&mut self, id: ItemId, parent: Node) -> Result {
        let item = self.item(id)?;
        let Slot { entry, state: State::Wanted | State::Waiting } = *self.enqueue(id) else {
            return Ok(());
        };
        let entry = entry.unwrap_or_else(|| self.entries.reserve());
        let mut node = self.attach(entry, parent, self.tag(item));
        if let ItemKind::Subprogram(_) = item.kind {
            node.is_concrete = self.code.is_concrete(id);
        }
        *self.enqueue(id) = Slot { entry: Some(entry), state: State::Placed(node) };
        Ok(())
    }

    /// Places what a subprogram or block declares.
    pub(super) fn place_contents(&mut self, scope: ItemId, node: Node) -> Result {
        for &id in self.contents.of(scope) {
            match self.program.items[id].kind {
                ItemKind::Local(_) | ItemKind::Label => self.place(id, node)?,
                _ => _ = self.enqueue(id),
            }
        }
        Ok(())
    }

    /// Describes every queued item, and every item that those refer to.
    pub(super) fn describe_pending(&mut self) -> Result {
        let mut stack = Vec::new();
        while let Some(id) = stack.pop().or_else(|| self.tree.pending.pop_front()) {
            let state = self.enqueue(id).state;
            match state {
                State::Described(_) | State::Elided(_) => {}
                State::Placed(node) => {
                    self.enqueue(id).state = State::Described(node);
                    self.describe(id, node)?;
                }
                State::Wanted | State::Waiting => {
                    stack.push(id);
                    let parent = container(self.item(id)?);
                    match (parent.map(|parent| self.enqueue(parent).state), state) {
                        (Some(State::Described(node) | State::Elided(node)), _) => {
                            self.place_or_elide(id, node)?;
                        }
                        // The parent goes first, since it may place its members in a particular
                        // order.
                        (Some(_), State::Wanted) => {
                            self.enqueue(id).state = State::Waiting;
                            stack.extend(parent);
                        }
                        // No parent, or a cycle of them.
                        _ => self.place_or_elide(id, self.root())?,
                    }
                }
            }
        }
        Ok(())
    }

    fn place_or_elide(&mut self, id: ItemId, parent: Node) -> Result {
        let kind = |id| &self.program.items[id].kind;
        let contents = self.contents.of(id);
        // A block that has only labels gets no entry, as gdb looks for labels only in the function.
        // Nor does a block with no code: gdb would move its variables into the scope around it.
        let is_useless = matches!(kind(id), ItemKind::Block)
            && (contents
                .iter()
                .all(|&inner| matches!(kind(inner), ItemKind::Block | ItemKind::Label))
                || (parent.is_concrete && !self.code.has_own_code(id)));
        if !is_useless || self.enqueue(id).entry.is_some() {
            return self.place(id, parent);
        }
        self.enqueue(id).state = State::Elided(parent);
        for &inner in contents {
            if !matches!(self.program.items[inner].kind, ItemKind::Local(_)) {
                self.enqueue(inner);
            }
        }
        Ok(())
    }
}

/// The item whose entry holds this one's.
fn container(item: &Item<'_>) -> Option<ItemId> {
    match &item.kind {
        // A definition goes where its declaration says.
        ItemKind::Subprogram(subprogram) if subprogram.declaration.is_some() => None,
        _ => item.parent,
    }
}
