//! The dataflow analysis: computes the state at the start of each block from the operations of
//! `program`. `ranges` then turns those states into location ranges.
//!
//! **State.** Each cell is unknown, or equals a *root* plus a constant. A root is a value number.
//! Variables are cells too, so a state says which variables and places hold the same value, up to a
//! constant.
//!
//! **Transfer.** A def makes a cell unknown. A copy or bind gives the target the source's value. If
//! that was unknown, the operation first gives it a new root.
//!
//! **Meet.** Two cells stay related if they differ by the same constant on every edge. Cells that
//! do so under different roots get a new root, named after the block and the first of them. Edges
//! from blocks not yet visited are ignored, and later sweeps remove the facts that those edges
//! contradict. Except at a loop header, a root that an edge knows to be a constant counts as that
//! constant.
//!
//! **Loops.** A loop header compares its back edges with its own state on the sweep before. Only
//! the cells whose values ever differ there are met across all edges; the rest take their value
//! from the forward edges, and at most lose width. So a change in an outer loop costs the inner
//! ones nothing.
//!
//! **Soundness.** Blocks are visited in reverse post-order, and a state keeps a root only if a
//! forward edge brings it. So no state holds the root of a later block, and a root is never
//! confused with its own value in an earlier iteration of a loop.
//!
//! **Termination.** A loop header also meets its own earlier state, so the cells that vary only
//! ever grow in number, their classes only ever split, and widths only shrink. The rest of the
//! graph is acyclic.

use crate::Block;
use crate::body::Body;
use crate::meet::{Edge, Incoming, Meet};
use crate::program::{Program, Values};
use crate::store::{State, Store};
use crate::value::{Cell, Value};
use fixedbitset::FixedBitSet;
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

    let mut store = Store::new(program.cell_count(), 2 * body.blocks.len());
    let mut on_entry = State::EMPTY;
    program.entry.iter().for_each(|&(cell, value)| store.set(&mut on_entry, cell, value));
    store.freeze();

    let mut states: IdVec<Block, Option<BlockStates>> = vec![None; body.blocks.len()].into();
    let mut meet = Meet::new(program);
    let mut incoming = Incoming::default();
    let mut pending = FixedBitSet::with_capacity(order.len());
    pending.insert_range(..);
    let mut position = 0;
    while let Some(next) = next_pending(&pending, position).or_else(|| pending.minimum()) {
        pending.remove(next);
        let (block, is_entry) = (order[next], next == 0);
        let (old, from) = (states[block], &predecessors[block][..]);
        position = next + 1;
        let has_back_edge = from.last().is_some_and(|&last| rank[last] >= next);
        let start = if let ([only], false) = (from, has_back_edge || is_entry) {
            states[*only].map_or(State::EMPTY, |states| states.end)
        } else {
            let (forward, back) = from.split_at(from.partition_point(|&it| rank[it] < next));
            let edge = |&from: &Block| {
                let fact = program.facts[from].filter(|it| it.successor == block && !has_back_edge);
                Some(Edge::new(states[from]?.end, fact, &store))
            };
            incoming.edges.clear();
            let own = old.filter(|_| has_back_edge);
            incoming.edges.extend(own.map(|own| Edge::new(own.start, None, &store)));
            let first = incoming.edges.len();
            incoming.edges.extend(is_entry.then(|| Edge::new(on_entry, None, &store)));
            incoming.edges.extend(forward.iter().filter_map(edge));
            incoming.forward = first..incoming.edges.len();
            incoming.edges.extend(back.iter().filter_map(edge));
            meet.run(block, &incoming, &mut store)
        };
        if old.is_some_and(|old| store.same(old.start, start)) {
            continue;
        }
        // A changed state at a loop header has yet to be met with the back edges.
        pending.set(next, has_back_edge);
        let end = run_block(body, program, block, start, &mut store);
        states[block] = Some(BlockStates { start, end });
        if !old.is_some_and(|old| store.same(old.end, end)) {
            body.blocks[block].successors.iter().for_each(|&next| pending.insert(rank[next]));
        }
    }

    let states = states.iter().map(|(block, states)| {
        states.unwrap_or_else(|| {
            let end = run_block(body, program, block, State::EMPTY, &mut store);
            BlockStates { start: State::EMPTY, end }
        })
    });
    let states = states.collect();
    Solution { store, states, root_count: meet.root_count() }
}

/// The first member from `start` on.
fn next_pending(pending: &FixedBitSet, start: usize) -> Option<usize> {
    const BITS: usize = usize::BITS as usize;
    let mut words = pending.as_slice().iter().copied().enumerate().skip(start / BITS);
    let first = words.next().map(|(index, word)| (index, word & usize::MAX << (start % BITS)));
    let (index, word) = first.into_iter().chain(words).find(|&(_, word)| word != 0)?;
    Some(index * BITS + word.trailing_zeros() as usize)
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
