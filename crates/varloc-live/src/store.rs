//! Persistent maps from cells to values, which hold the dataflow states of all blocks.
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
    /// `states` is about how many maps there will be.
    pub(crate) fn new(cells: usize, states: usize) -> Store {
        let depth = (cells.max(FAN * FAN) - 1).ilog2() / SHIFT;
        let (mut leaves, mut branches) =
            (Vec::with_capacity(4 * states), Vec::with_capacity(2 * depth as usize * states));
        leaves.push([Value::UNKNOWN; FAN]);
        branches.push([0; FAN]);
        Store { leaves, branches, depth, frozen_leaves: 1, frozen_branches: 1 }
    }

    /// Makes every map so far immutable. Only one map may be written between two calls.
    pub(crate) fn freeze(&mut self) {
        self.frozen_leaves = self.leaves.len();
        self.frozen_branches = self.branches.len();
    }

    #[inline]
    pub(crate) fn get(&self, state: State, cell: Cell) -> Value {
        self.leaves[self.leaf(state, cell)][slot(cell, 0)]
    }

    #[inline]
    fn leaf(&self, state: State, cell: Cell) -> usize {
        let (mut node, mut level) = (state.0, self.depth);
        while level > 1 {
            node = self.branches[node as usize][slot(cell, level)];
            level -= 1;
        }
        self.branches[node as usize][slot(cell, 1)] as usize
    }

    #[inline]
    pub(crate) fn set(&mut self, state: &mut State, cell: Cell, value: Value) {
        let leaf = self.leaf(*state, cell);
        let held = &mut self.leaves[leaf][slot(cell, 0)];
        if leaf >= self.frozen_leaves {
            *held = value;
        } else if *held != value {
            self.write(state, cell, value);
        }
    }

    /// Copies the path to a frozen leaf.
    fn write(&mut self, state: &mut State, cell: Cell, value: Value) {
        state.0 = thaw(&mut self.branches, self.frozen_branches, state.0);
        let (mut node, mut level) = (state.0 as usize, self.depth);
        while level > 1 {
            let child = self.branches[node][slot(cell, level)];
            let child = thaw(&mut self.branches, self.frozen_branches, child);
            self.branches[node][slot(cell, level)] = child;
            (node, level) = (child as usize, level - 1);
        }
        let leaf = &mut self.branches[node][slot(cell, 1)];
        *leaf = thaw(&mut self.leaves, self.frozen_leaves, *leaf);
        self.leaves[*leaf as usize][slot(cell, 0)] = value;
    }

    /// Whether two maps give each cell the same value.
    pub(crate) fn same(&self, a: State, b: State) -> bool {
        a == b || self.same_below(a.0, b.0, self.depth)
    }

    fn same_below(&self, a: u32, b: u32, level: u32) -> bool {
        let (a, b) = (&self.branches[a as usize], &self.branches[b as usize]);
        unequal(a, b).all(|slot| match level {
            1 => self.leaves[a[slot] as usize] == self.leaves[b[slot] as usize],
            _ => self.same_below(a[slot], b[slot], level - 1),
        })
    }

    /// Visits, in order, each cell whose values differ, with its value in `a` and in `b`.
    pub(crate) fn differences(
        &self,
        a: State,
        b: State,
        visit: &mut impl FnMut(Cell, Value, Value),
    ) {
        if a != b {
            self.compare::<false>(a.0, b.0, self.depth, 0, visit);
        }
    }

    /// The same, for the cells that are known in `a`.
    pub(crate) fn disagreements(
        &self,
        a: State,
        b: State,
        mut visit: impl FnMut(Cell, Value, Value),
    ) {
        if a != b {
            self.compare::<true>(a.0, b.0, self.depth, 0, &mut |cell, value, other| {
                if value.is_known() {
                    visit(cell, value, other);
                }
            });
        }
    }

    fn compare<const SKIPS_EMPTY: bool>(
        &self,
        a: u32,
        b: u32,
        level: u32,
        prefix: usize,
        visit: &mut impl FnMut(Cell, Value, Value),
    ) {
        let (a, b) = (&self.branches[a as usize], &self.branches[b as usize]);
        for slot in unequal(a, b).filter(|&slot| !SKIPS_EMPTY || a[slot] != 0) {
            let prefix = prefix << SHIFT | slot;
            if level > 1 {
                self.compare::<SKIPS_EMPTY>(a[slot], b[slot], level - 1, prefix, visit);
                continue;
            }
            let (a, b) = (&self.leaves[a[slot] as usize], &self.leaves[b[slot] as usize]);
            for slot in unequal(a, b) {
                visit(Cell::new(prefix << SHIFT | slot), a[slot], b[slot]);
            }
        }
    }
}

/// The slots in which two nodes differ. All are compared at once, without a branch.
#[inline(always)]
fn unequal<T: PartialEq>(a: &[T; FAN], b: &[T; FAN]) -> impl Iterator<Item = usize> + use<T> {
    let mut slots = (0..FAN).fold(0u16, |all, slot| all | u16::from(a[slot] != b[slot]) << slot);
    std::iter::from_fn(move || {
        let slot = (slots != 0).then(|| slots.trailing_zeros() as usize % FAN)?;
        slots &= slots - 1;
        Some(slot)
    })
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
