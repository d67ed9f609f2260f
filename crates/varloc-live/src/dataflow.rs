//! Finds what is known at the start of each block.
//!
//! **State.** Each cell is unknown, or equals a root plus a constant. Variables are cells too, so a
//! state says which variables and places hold the same value, up to a constant.
//!
//! **Transfer.** A def makes a cell unknown. A copy or bind gives the target the source's value,
//! and first names that value after the operation if it was unknown.
//!
//! **Meet.** Two cells stay related if they differ by the same constant on every edge. Cells that
//! do so under different roots get a new root, named after the block and the first of them. Edges
//! from blocks not yet visited are ignored, and later sweeps withdraw what they disprove.
//!
//! **Soundness.** Blocks are visited in reverse post-order, and a state keeps a root only if a
//! forward edge brings it. So no state holds the root of a later block, and a name is never
//! confused with the value that it had on an earlier trip round a loop.
//!
//! **Termination.** A block with a back edge also meets its own earlier state, so its classes of
//! related cells only ever split. The rest of the graph is acyclic.

use crate::Block;
use crate::body::Body;
use crate::program::{Program, Values};
use crate::store::{State, Store};
use crate::value::{Cell, Root, Value, Width};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::IdVec;

pub(crate) struct Solution {
    pub(crate) store: Store,
    pub(crate) states: IdVec<Block, BlockStates>,
    pub(crate) root_count: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct BlockStates {
    pub(crate) start: State,
    pub(crate) end: State,
}

pub(crate) fn solve(body: &Body, program: &Program) -> Solution {
    let order = reverse_post_order(body);
    let mut rank = IdVec::from(vec![usize::MAX; body.blocks.len()]);
    let mut predecessors: IdVec<Block, SmallVec<[Block; 2]>> =
        vec![SmallVec::new(); body.blocks.len()].into();
    for (position, &block) in order.iter().enumerate() {
        rank[block] = position;
        body.blocks[block].successors.iter().for_each(|&next| predecessors[next].push(block));
    }

    let mut store = Store::new(program.cell_count());
    let mut on_entry = State::EMPTY;
    program.entry.iter().for_each(|&(cell, value)| store.set(&mut on_entry, cell, value));
    store.freeze();

    let mut states: IdVec<Block, Option<BlockStates>> = vec![None; body.blocks.len()].into();
    let mut meet = Meet::new(program);
    let mut inputs = Vec::new();
    let mut pending = FixedBitSet::with_capacity(order.len());
    pending.insert_range(..);
    while let Some(first) = pending.minimum() {
        for (position, &block) in order.iter().enumerate().skip(first) {
            if !pending.contains(position) {
                continue;
            }
            pending.remove(position);
            let old = states[block];
            let has_back_edge = predecessors[block].last().is_some_and(|&p| rank[p] >= position);
            inputs.clear();
            inputs.extend(old.filter(|_| has_back_edge).map(|old| old.start));
            inputs.extend((position == 0).then_some(on_entry));
            inputs.extend(predecessors[block].iter().filter_map(|&from| Some(states[from]?.end)));
            let start = meet.run(block, &inputs, &mut store);
            if old.is_some_and(|old| same(&store, old.start, start)) {
                continue;
            }
            let end = run_block(body, program, block, start, &mut store);
            states[block] = Some(BlockStates { start, end });
            if !old.is_some_and(|old| same(&store, old.end, end)) {
                pending.extend(body.blocks[block].successors.iter().map(|&next| rank[next]));
            }
        }
    }

    let states = states.iter().map(|(block, states)| {
        states.unwrap_or_else(|| {
            let end = run_block(body, program, block, State::EMPTY, &mut store);
            BlockStates { start: State::EMPTY, end }
        })
    });
    let states = states.collect();
    Solution { store, states, root_count: program.root_count() + meet.roots.len() }
}

fn reverse_post_order(body: &Body) -> Vec<Block> {
    let mut order = Vec::with_capacity(body.blocks.len());
    let mut seen = FixedBitSet::with_capacity(body.blocks.len());
    let mut path = Vec::new();
    if let Some(entry) = body.blocks.get(Block::new(0)) {
        seen.insert(0);
        path.push((Block::new(0), entry.successors.iter()));
    }
    while let Some((block, successors)) = path.last_mut() {
        if let Some(&next) = successors.rfind(|next| !seen.put(next.index())) {
            path.push((next, body.blocks[next].successors.iter()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}

fn same(store: &Store, a: State, b: State) -> bool {
    let mut same = true;
    store.differences(a, b, &mut |_, _, _| same = false);
    same
}

fn run_block(
    body: &Body,
    program: &Program,
    block: Block,
    start: State,
    store: &mut Store,
) -> State {
    let mut cursor = Cursor { store, state: start };
    for index in program.ops_of(body.blocks[block].insts.clone()) {
        program.apply(index, &mut cursor);
    }
    cursor.store.freeze();
    cursor.state
}

struct Cursor<'a> {
    store: &'a mut Store,
    state: State,
}

impl Values for Cursor<'_> {
    #[inline]
    fn get(&self, cell: Cell) -> Value {
        self.store.get(self.state, cell)
    }

    #[inline]
    fn set(&mut self, cell: Cell, value: Value) {
        self.store.set(&mut self.state, cell, value);
    }
}

/// The meet operator, with the roots that it has made and its scratch space.
struct Meet<'a> {
    program: &'a Program,
    roots: FxHashMap<(Block, Cell), Root>,
    /// The cells known in the first input that another input disagrees on.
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
    fn new(program: &'a Program) -> Meet<'a> {
        Meet {
            program,
            roots: FxHashMap::default(),
            disputed: Vec::new(),
            is_disputed: FixedBitSet::with_capacity(program.cell_count()),
            candidates: Vec::new(),
            keys: Vec::new(),
        }
    }

    fn run(&mut self, block: Block, inputs: &[State], store: &mut Store) -> State {
        let Some((&first, others)) = inputs.split_first() else { return State::EMPTY };
        for &other in others {
            store.differences(first, other, &mut |cell, value, _| {
                if value.is_known() && !self.is_disputed.put(cell.index()) {
                    self.disputed.push(cell);
                }
            });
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
    fn settle(&mut self, cell: Cell, inputs: &[State], store: &Store) -> Option<Value> {
        let first = store.get(inputs[0], cell);
        if first.root() == Root::SHAPE {
            return Some(Value::UNKNOWN);
        }
        let key = self.keys.len();
        let mut width = first.width();
        for &input in inputs {
            let value = store.get(input, cell);
            if !value.is_known() {
                self.keys.truncate(key);
                return Some(Value::UNKNOWN);
            }
            width = width.min(value.width());
            self.keys.push((value.root(), value.offset().wrapping_sub(first.offset())));
        }
        if self.keys[key..].iter().all(|&part| part == (first.root(), 0)) {
            self.keys.truncate(key);
            return Some(first.plus(0, width));
        }
        self.candidates.push(Candidate { cell, offset: first.offset(), width, key });
        None
    }
}
