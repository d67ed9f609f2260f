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
    /// For the head of each loop, the cells that a trip round it was ever seen to change.
    varying: FxHashMap<Block, Vec<Cell>>,
    /// The cells that do not simply keep their value from the first forward edge.
    disputed: Vec<Cell>,
    is_disputed: FixedBitSet,
    candidates: Vec<Candidate>,
    /// For each candidate and input: the root, and the offset less that in the first input.
    keys: Vec<(Root, i32)>,
}

/// A disputed cell that every input knows.
#[derive(Clone, Copy)]
struct Candidate {
    cell: Cell,
    offset: i32,
    width: Width,
    key: usize,
}

impl<'a> Meet<'a> {
    pub(crate) fn new(program: &'a Program) -> Meet<'a> {
        Meet {
            program,
            roots: FxHashMap::default(),
            varying: FxHashMap::default(),
            disputed: Vec::new(),
            is_disputed: FixedBitSet::with_capacity(program.cell_count()),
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
            let varying = self.varying.entry(block).or_default();
            varying.iter().for_each(|&cell| _ = dispute(cell));
            for back in &inputs[ways.forward.end..] {
                store.disagreements(earlier.state, back.state, |cell| {
                    varying.extend(dispute(cell).then_some(cell));
                });
            }
        }
        for other in others {
            store.disagreements(first, other.state, |cell| _ = dispute(cell));
        }
        let mut result = first;
        self.candidates.clear();
        self.keys.clear();
        while let Some(cell) = self.disputed.pop() {
            self.is_disputed.remove(cell.index());
            if let Some(value) = self.settle(cell, inputs, store) {
                store.set(&mut result, cell, value);
            }
        }

        let key = |candidate: &Candidate| &self.keys[candidate.key..][..inputs.len()];
        self.candidates.sort_unstable_by(|a, b| key(a).cmp(key(b)).then(a.cell.cmp(&b.cell)));
        for class in self.candidates.chunk_by(|a, b| key(a) == key(b)) {
            // A class is of no use with one member, or with none that a debugger can read.
            let leader = class[0].cell;
            let useful = class.len() > 1 && leader.index() < self.program.cells.readable.len();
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
    fn settle(&mut self, cell: Cell, inputs: &[Edge], store: &Store) -> Option<Value> {
        let first = inputs[0].simplify(store.get(inputs[0].state, cell));
        if first.root() == Root::SHAPE {
            return Some(Value::UNKNOWN);
        }
        let key = self.keys.len();
        let (mut width, mut common) = (first.width(), first);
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
        self.candidates.push(Candidate { cell, offset: first.offset(), width, key });
        None
    }
}
