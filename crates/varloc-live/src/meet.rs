//! What is known where paths meet. The rules are stated in the `dataflow` module.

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

/// All the ways into a block. The head of a loop that was visited before has its own state from
/// then first, and its back edges last.
#[derive(Default)]
pub(crate) struct Ways {
    pub(crate) edges: Vec<Edge>,
    pub(crate) forward: Range<usize>,
}

impl Edge {
    pub(crate) fn new(state: State, fact: Option<CellFact>, store: &Store) -> Edge {
        let equal = fact.and_then(|CellFact { cell, constant, .. }| {
            let held = store.get(state, cell);
            let root = constant.plus(held.offset().wrapping_neg(), held.width());
            // A fact on the low bits alone would part the cell from its narrower copies.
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
    /// The cells that do not simply keep their value from the first forward edge.
    disputed: Vec<Cell>,
    is_disputed: FixedBitSet,
    /// Which of those are among the loop's [`LoopChanges::varying`].
    is_varying: FixedBitSet,
    candidates: Vec<Candidate>,
    /// For each candidate and deciding input: the root, and the offset less that in the first input.
    keys: Vec<(Root, i32)>,
}

/// What trips round a loop were ever seen to do.
#[derive(Default)]
struct LoopChanges {
    /// The cells that came back with another value.
    varying: Vec<Cell>,
    /// The cells that came back with their own value, known to another width.
    resized: Vec<Cell>,
}

/// A disputed cell that every input knows.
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
            disputed: Vec::new(),
            is_disputed: FixedBitSet::with_capacity(program.cell_count()),
            is_varying: FixedBitSet::with_capacity(program.cell_count()),
            candidates: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub(crate) fn root_count(&self) -> usize {
        self.program.root_count() + self.roots.len()
    }

    pub(crate) fn run(&mut self, block: Block, ways: &Ways, store: &mut Store) -> State {
        let inputs = &ways.edges[..];
        let [Edge { state: first, .. }, ref others @ ..] = inputs[ways.forward.clone()] else {
            return State::EMPTY;
        };
        let mut dispute = |cell: Cell| {
            let is_new = !self.is_disputed.put(cell.index());
            self.disputed.extend(is_new.then_some(cell));
            is_new
        };
        if let [earlier] = inputs[..ways.forward.start] {
            let LoopChanges { varying, resized } = self.loops.entry(block).or_default();
            varying.iter().chain(&*resized).for_each(|&cell| _ = dispute(cell));
            varying.iter().for_each(|cell| self.is_varying.insert(cell.index()));
            for back in &inputs[ways.forward.end..] {
                store.disagreements(earlier.state, back.state, |cell, before, after| {
                    let is_new = dispute(cell);
                    if (before.root(), before.offset()) == (after.root(), after.offset()) {
                        resized.extend(is_new.then_some(cell));
                    } else if !self.is_varying.put(cell.index()) {
                        varying.push(cell);
                    }
                });
            }
        }
        for other in others {
            store.disagreements(first, other.state, |cell, _, _| _ = dispute(cell));
        }
        let mut result = first;
        self.candidates.clear();
        self.keys.clear();
        while let Some(cell) = self.disputed.pop() {
            self.is_disputed.remove(cell.index());
            // The roots of the sweep before would part a cell that the loop preserves from its
            // undisputed copies, which take their value from the forward edges.
            let is_varying = self.is_varying.contains(cell.index());
            self.is_varying.remove(cell.index());
            let deciding = if is_varying { 0..inputs.len() } else { ways.forward.clone() };
            if let Some(value) = self.settle(cell, inputs, deciding, store) {
                store.set(&mut result, cell, value);
            }
        }

        let key = |candidate: &Candidate| &self.keys[candidate.key.clone()];
        self.candidates.sort_unstable_by(|a, b| key(a).cmp(key(b)).then(a.cell.cmp(&b.cell)));
        for class in self.candidates.chunk_by(|a, b| key(a) == key(b)) {
            // A class is of no use with one member, or with none that a debugger can read, now or
            // once a label is fulfilled.
            let (leader, cells) = (class[0].cell, &self.program.cells);
            let is_awaited = |member: &Candidate| cells.awaited.contains(member.cell.index());
            let useful = class.len() > 1
                && (leader.index() < cells.readable.len() || class.iter().any(is_awaited));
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

    /// The value of a disputed cell, or `None` once it is queued to be classed with others.
    /// The inputs that are not `deciding` only limit its width.
    fn settle(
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
        // One value may still do for all edges: they differ in width, or in what they know of it.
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
