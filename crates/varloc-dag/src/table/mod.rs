//! The table of a graph's debug values, indexed by the nodes that they read.

mod emit;

pub use emit::Placed;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;
use varloc_core::{IdVec, VariableId, define_id};
use varloc_salvage::{Cast, DebugUse, Definition, Operand, Options, ValueClass};

/// One result of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value<N> {
    /// The node.
    pub node: N,
    /// Which of its results.
    pub result: u32,
}

impl<N> Value<N> {
    /// That result of that node.
    pub fn new(node: N, result: u32) -> Self {
        Value { node, result }
    }
}

/// A position in source order. A debug value comes after the nodes that have the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Order(pub u32);

define_id! {
    /// The host's number for an object in the frame.
    pub struct FrameIndex;
}

define_id! {
    /// The host's number for a value that has no node yet.
    pub struct PendingId;
}

define_id! {
    struct EntryId;
}

/// What a debug value reads, other than a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source<N> {
    /// A result of a node.
    Value(Value<N>),
    /// The address of an object in the frame, which is always available.
    Frame(FrameIndex),
    /// Dangles until it is [resolved](DebugTable::resolve), and is unavailable if it never is.
    Pending(PendingId),
}

/// An assignment to a variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DebugValue<N, T> {
    /// The variable. Each inlined copy is one of its own.
    pub variable: VariableId,
    /// Where the assignment is.
    pub order: Order,
    /// What is assigned, and the host's tag.
    pub debug_use: DebugUse<Source<N>, T>,
    /// Breaks ties in the order, and stays with whatever the value is rewritten to.
    sequence: EntryId,
}

/// The debug values of a graph whose nodes have handles of type `N`. Each has a tag of type `T`.
///
/// Each change invalidates the debug values that it reads and adds new ones, so an assignment comes
/// out once, whatever becomes of its old node.
#[derive(Clone, Debug)]
pub struct DebugTable<N, T = ()> {
    options: Options,
    /// `None` once invalidated.
    entries: IdVec<EntryId, Option<DebugValue<N, T>>>,
    /// May still list entries that a change to another of their operands has invalidated.
    readers: FxHashMap<Source<N>, SmallVec<[EntryId; 2]>>,
}

impl<N: Copy + Eq + Hash, T: Clone> DebugTable<N, T> {
    /// An empty table, which salvages with these options.
    pub fn new(options: Options) -> Self {
        DebugTable { options, entries: IdVec::default(), readers: FxHashMap::default() }
    }

    /// Adds an assignment. Those of one order stay in the order in which they were added.
    pub fn add(&mut self, variable: VariableId, order: Order, debug_use: DebugUse<Source<N>, T>) {
        let sequence = EntryId::new(self.entries.len());
        self.insert(DebugValue { variable, order, debug_use, sequence });
    }

    /// The debug values that have not been invalidated.
    pub fn values(&self) -> impl Iterator<Item = &DebugValue<N, T>> {
        self.entries.values().iter().flatten()
    }

    /// The debug values that read one result of a node.
    pub fn on(&self, value: Value<N>) -> impl Iterator<Item = &DebugValue<N, T>> {
        let ids = self.readers.get(&Source::Value(value)).into_iter().flatten();
        ids.filter_map(|&id| self.entries[id].as_ref())
    }

    /// Moves the debug values of `from` to `to`, which has the same bits.
    ///
    /// Call it before the graph changes, so that the debug values move again if `to` is then
    /// merged.
    pub fn transfer(&mut self, from: Value<N>, to: Value<N>) {
        self.transfer_all(&[(from, to)]);
    }

    /// Makes several transfers at once: a destination may be another pair's origin.
    pub fn transfer_all(&mut self, pairs: &[(Value<N>, Value<N>)]) {
        let moves = pairs.iter().filter(|(from, to)| from != to);
        self.rename(moves.map(|&(from, to)| (Source::Value(from), Source::Value(to))));
    }

    /// Moves the debug values of `from` to a value of `bits`, of which `from` is the low bits or
    /// else the extension that `cast` names.
    pub fn transfer_resized(&mut self, from: Value<N>, to: Value<N>, bits: u32, cast: Cast) {
        self.salvage(from, &Definition::Cast(cast, Operand::value(Source::Value(to), bits)));
    }

    /// Moves the debug values of `from` to the parts that it is split into, least significant
    /// first, each `bits` wide.
    ///
    /// They become fragments, placed by the target's byte order. An expression that cannot be cut
    /// stays whole, and reads all the parts.
    pub fn transfer_split(&mut self, from: Value<N>, parts: &[Value<N>], bits: u32) {
        let parts = parts.iter().map(|&part| Operand::value(Source::Value(part), bits));
        self.salvage(from, &Definition::Parts(parts.collect()));
    }

    /// Rewrites the debug values of a dying value in terms of its definition, or marks them
    /// unavailable. The definition may be a constant or a frame index.
    pub fn salvage(&mut self, dying: Value<N>, definition: &Definition<Source<N>>) {
        let dying = Source::Value(dying);
        for DebugValue { variable, order, debug_use, sequence } in self.invalidate(dying) {
            let mut parts = vec![debug_use];
            varloc_salvage::salvage(&dying, definition, &mut parts, &self.options);
            for debug_use in parts {
                self.insert(DebugValue { variable, order, debug_use, sequence });
            }
        }
    }

    /// Gives dangling debug values their node.
    pub fn resolve(&mut self, pending: PendingId, value: Value<N>) {
        self.rename([(Source::Pending(pending), Source::Value(value))].into_iter());
    }

    fn rename(&mut self, moves: impl Iterator<Item = (Source<N>, Source<N>)> + Clone) {
        // All are taken out before any goes back, since a new one may read another origin.
        let taken: Vec<_> = moves.clone().flat_map(|(from, _)| self.invalidate(from)).collect();
        for mut moved in taken {
            for operand in &mut moved.debug_use.operands {
                if let Operand::Value { value, class, .. } = operand
                    && let Some((_, to)) = moves.clone().find(|(from, _)| from == value)
                {
                    *value = to;
                    if *class == ValueClass::ZeroExtended {
                        *class = ValueClass::Integer;
                    }
                }
            }
            self.insert(moved);
        }
    }

    fn invalidate(&mut self, source: Source<N>) -> Vec<DebugValue<N, T>> {
        let ids = self.readers.remove(&source).unwrap_or_default();
        ids.into_iter().filter_map(|id| self.entries[id].take()).collect()
    }

    fn insert(&mut self, value: DebugValue<N, T>) {
        let id = EntryId::new(self.entries.len());
        for source in value.sources() {
            let readers = self.readers.entry(source).or_default();
            if readers.last() != Some(&id) {
                readers.push(id);
            }
        }
        self.entries.push(Some(value));
    }
}

impl<N: Copy, T> DebugValue<N, T> {
    pub(crate) fn sources(&self) -> impl Iterator<Item = Source<N>> {
        self.debug_use.operands.iter().filter_map(|operand| match operand {
            Operand::Value { value, .. } => Some(*value),
            _ => None,
        })
    }
}
