//! The meet operator of the dataflow analysis: the state where paths join. The `dataflow` module
//! states the rules.

use crate::Block;
use crate::program::{CellFact, Program};
use crate::store::{State, Store};
use crate::value::{Cell, Root, Value, Width};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// One way into a block.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    state: State,
    /// A root, and the constant that it equals on this edge.
    equal: Option<(Root, Value)>,
}

/// All the edges into a block. For a loop header that was visited before, the first is its own
/// earlier state and the last are its back edges.
#[derive(Default)]
pub(crate) struct Incoming {
    pub(crate) edges: Vec<Edge>,
    pub(crate) forward: Range<usize>,
}

impl Edge {
    pub(crate) fn new(state: State, fact: Option<CellFact>, store: &Store) -> Edge {
        let equal = fact.and_then(|CellFact { cell, constant, .. }| {
            let held = store.get(state, cell);
            let root = constant.plus(held.offset().wrapping_neg(), held.width());
            // A fact on the low bits alone would separate the cell from its narrower copies.
            let is_whole = held.width() <= constant.width();
            (held.root().index() >= Root::FIRST_FREE && root.is_known() && is_whole)
                .then_some((held.root(), root))
        });
        Edge { state, equal }
    }

    /// The value as a constant, if it is one on this edge.
    fn simplify(&self, value: Value) -> Value {
        let equal = self
            .equal
            .filter(|(root, equal)| *root == value.root() && equal.width() >= value.width());
        let constant = equal.map(|(_, equal)| equal.plus(value.offset(), value.width()));
        constant.filter(|constant| constant.is_known()).unwrap_or(value)
    }
}

/// The meet operator, with the roots that it has made and its scratch space.
pub(crate) struct Meet<'a> {
    program: &'a Program,
    roots: FxHashMap<(Block, Cell), Root>,
    /// By the loop's head.
    loops: FxHashMap<Block, LoopChanges>,
    /// The cells whose value is not simply that of the first forward edge.
    conflicting: Vec<Cell>,
    is_conflicting: FixedBitSet,
    /// Which of those are among the loop's [`LoopChanges::varying`].
    is_varying: FixedBitSet,
    candidates: Vec<Candidate>,
    /// For each candidate and deciding input: the root, and the offset less that in the first input.
    keys: Vec<(Root, i32)>,
}

/// The changes to cells that any iteration of a loop has been seen to make.
#[derive(Default)]
struct LoopChanges {
    /// The cells that have another value on a back edge.
    varying: Vec<Cell>,
    /// The cells that have the same value on a back edge, but known to another width.
    resized: Vec<Cell>,
}

/// A conflicting cell whose value is known on every incoming edge.
struct Candidate {
    cell: Cell,
    offset: i32,
    width: Width,
    /// Its part of [`Meet::keys`].
    key: Range<usize>,
}

impl<'a> Meet<'a> {
    pub(crate) fn new(program: &'a Program) -> Meet<'a> {
        Meet {
            program,
            roots: FxHashMap::default(),
            loops: FxHashMap::default(),
            conflicting: Vec::new(),
            is_conflicting: FixedBitSet::with_capacity(program.cell_count()),
            is_varying: FixedBitSet::with_capacity(program.cell_count()),
            candidates: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub(crate) fn root_count(&self) -> usize {
        self.program.root_count() + self.roots.len()
    }

    pub(crate) fn run(&mut self, block: Block, incoming: &Incoming, store: &mut Store) -> State {
        let inputs = &incoming.edges[..];
        let [Edge { state: first, .. }, ref others @ ..] = inputs[incoming.forward.clone()] else {
            return State::EMPTY;
        };
        let mut add_conflict = |cell: Cell| {
            let is_new = !self.is_conflicting.put(cell.index());
            self.conflicting.extend(is_new.then_some(cell));
            is_new
        };
        if let [earlier] = inputs[..incoming.forward.start] {
            let LoopChanges { varying, resized } = self.loops.entry(block).or_default();
            varying.iter().chain(&*resized).for_each(|&cell| _ = add_conflict(cell));
            varying.iter().for_each(|cell| self.is_varying.insert(cell.index()));
            for back in &inputs[incoming.forward.end..] {
                store.disagreements(earlier.state, back.state, |cell, before, after| {
                    let is_new = add_conflict(cell);
                    if (before.root(), before.offset()) == (after.root(), after.offset()) {
                        resized.extend(is_new.then_some(cell));
                    } else if !self.is_varying.put(cell.index()) {
                        varying.push(cell);
                    }
                });
            }
        }
        for other in others {
            store.disagreements(first, other.state, |cell, _, _| _ = add_conflict(cell));
        }
        let mut result = first;
        self.candidates.clear();
        self.keys.clear();
        while let Some(cell) = self.conflicting.pop() {
            self.is_conflicting.remove(cell.index());
            // The roots of the previous sweep would separate a cell that the loop preserves from
            // its copies, which have no conflict and take their value from the forward edges.
            let is_varying = self.is_varying.contains(cell.index());
            self.is_varying.remove(cell.index());
            let deciding = if is_varying { 0..inputs.len() } else { incoming.forward.clone() };
            if let Some(value) = self.meet_cell(cell, inputs, deciding, store) {
                store.set(&mut result, cell, value);
            }
        }

        let key = |candidate: &Candidate| &self.keys[candidate.key.clone()];
        self.candidates.sort_unstable_by(|a, b| key(a).cmp(key(b)).then(a.cell.cmp(&b.cell)));
        for class in self.candidates.chunk_by(|a, b| key(a) == key(b)) {
            // A class is of no use with one member, or with none that a debugger can read, now or
            // once a label is fulfilled.
            let (leader, cells) = (class[0].cell, &self.program.cells);
            let is_forward_ref =
                |member: &Candidate| cells.forward_refs.contains(member.cell.index());
            let useful = class.len() > 1
                && (leader.index() < cells.readable.len() || class.iter().any(is_forward_ref));
            let fresh = Root::new(self.program.root_count() + self.roots.len());
            let root = useful.then(|| *self.roots.entry((block, leader)).or_insert(fresh));
            for member in class {
                let value = root.map(|root| Value::new(root, member.offset.into(), member.width));
                store.set(&mut result, member.cell, value.unwrap_or(Value::UNKNOWN));
            }
        }
        store.freeze();
        result
    }

    /// The value of a conflicting cell, or `None` if it was queued to be grouped with others. The
    /// inputs that are not `deciding` only limit its width.
    fn meet_cell(
        &mut self,
        cell: Cell,
        inputs: &[Edge],
        deciding: Range<usize>,
        store: &Store,
    ) -> Option<Value> {
        let others = inputs[..deciding.start].iter().chain(&inputs[deciding.end..]);
        let inputs = &inputs[deciding];
        let first = inputs[0].simplify(store.get(inputs[0].state, cell));
        if first.root() == Root::SHAPE {
            return Some(Value::UNKNOWN);
        }
        let key = self.keys.len();
        let (mut width, mut common) = (first.width(), first);
        for other in others {
            let held = store.get(other.state, cell);
            if !held.is_known() {
                return Some(Value::UNKNOWN);
            }
            width = width.min(held.width());
        }
        for input in inputs {
            let held = store.get(input.state, cell);
            if !held.is_known() {
                self.keys.truncate(key);
                return Some(Value::UNKNOWN);
            }
            let value = input.simplify(held);
            width = width.min(value.width());
            common = if value.root() == Root::ZERO { common } else { value };
            self.keys.push((value.root(), value.offset().wrapping_sub(first.offset())));
        }
        // One value may still fit all edges, if they differ only in its width or in an edge fact.
        let common = common.plus(0, width);
        let is_common = |(input, key): (&Edge, &(Root, i32))| {
            let value = input.simplify(common);
            *key == (value.root(), value.offset().wrapping_sub(first.offset()))
        };
        if inputs.iter().zip(&self.keys[key..]).all(is_common) {
            self.keys.truncate(key);
            return Some(common);
        }
        let key = key..self.keys.len();
        self.candidates.push(Candidate { cell, offset: first.offset(), width, key });
        None
    }
}
