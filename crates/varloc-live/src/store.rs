//! Maps from cells to values that share what they have in common.
//!
//! A map is a tree of fixed depth. A write copies one path, and comparing two maps skips the
//! subtrees they share, so both cost in proportion to the difference and not to the number of cells.

use crate::value::{Cell, Value};

const SHIFT: u32 = 4;
const FAN: usize = 1 << SHIFT;

/// A map in a [`Store`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(u32);

impl State {
    /// Nothing is known of any cell.
    pub(crate) const EMPTY: State = State(0);
}

/// Owns the nodes of all maps. Node 0 of either kind is the empty subtree.
pub(crate) struct Store {
    leaves: Vec<[Value; FAN]>,
    branches: Vec<[u32; FAN]>,
    /// The number of branch nodes above a leaf.
    depth: u32,
    /// Nodes below these numbers may be shared, and so are copied before a write.
    frozen_leaves: usize,
    frozen_branches: usize,
}

impl Store {
    pub(crate) fn new(cells: usize) -> Store {
        let depth = (cells.max(FAN * FAN) - 1).ilog2() / SHIFT;
        Store {
            leaves: vec![[Value::UNKNOWN; FAN]],
            branches: vec![[0; FAN]],
            depth,
            frozen_leaves: 1,
            frozen_branches: 1,
        }
    }

    /// Makes every map so far immutable. Only one map may be written between two calls.
    pub(crate) fn freeze(&mut self) {
        self.frozen_leaves = self.leaves.len();
        self.frozen_branches = self.branches.len();
    }

    #[inline]
    pub(crate) fn get(&self, state: State, cell: Cell) -> Value {
        let mut node = state.0;
        for level in (1..=self.depth).rev() {
            node = self.branches[node as usize][slot(cell, level)];
        }
        self.leaves[node as usize][slot(cell, 0)]
    }

    #[inline]
    pub(crate) fn set(&mut self, state: &mut State, cell: Cell, value: Value) {
        if self.get(*state, cell) != value {
            self.write(state, cell, value);
        }
    }

    fn write(&mut self, state: &mut State, cell: Cell, value: Value) {
        state.0 = thaw(&mut self.branches, self.frozen_branches, state.0);
        let mut node = state.0 as usize;
        for level in (1..=self.depth).rev() {
            let child = self.branches[node][slot(cell, level)];
            let child = match level {
                1 => thaw(&mut self.leaves, self.frozen_leaves, child),
                _ => thaw(&mut self.branches, self.frozen_branches, child),
            };
            self.branches[node][slot(cell, level)] = child;
            node = child as usize;
        }
        self.leaves[node][slot(cell, 0)] = value;
    }

    /// Visits, in order, each cell whose values differ, with its value in `a` and in `b`.
    pub(crate) fn differences(
        &self,
        a: State,
        b: State,
        visit: &mut impl FnMut(Cell, Value, Value),
    ) {
        if a != b {
            self.compare(a.0, b.0, self.depth, 0, visit);
        }
    }

    fn compare(
        &self,
        a: u32,
        b: u32,
        level: u32,
        prefix: usize,
        visit: &mut impl FnMut(Cell, Value, Value),
    ) {
        if level == 0 {
            let (a, b) = (&self.leaves[a as usize], &self.leaves[b as usize]);
            for slot in (0..FAN).filter(|&slot| a[slot] != b[slot]) {
                visit(Cell::new(prefix << SHIFT | slot), a[slot], b[slot]);
            }
        } else {
            let (a, b) = (&self.branches[a as usize], &self.branches[b as usize]);
            for slot in (0..FAN).filter(|&slot| a[slot] != b[slot]) {
                self.compare(a[slot], b[slot], level - 1, prefix << SHIFT | slot, visit);
            }
        }
    }
}

#[inline]
fn slot(cell: Cell, level: u32) -> usize {
    cell.index() >> (level * SHIFT) & (FAN - 1)
}

#[inline]
fn thaw<T: Copy>(nodes: &mut Vec<T>, frozen: usize, node: u32) -> u32 {
    if node as usize >= frozen {
        return node;
    }
    nodes.push(nodes[node as usize]);
    (nodes.len() - 1) as u32
}
