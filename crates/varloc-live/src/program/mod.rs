//! The function as a list of operations on cells, and the transfer function of each. Both the
//! dataflow analysis and the walk that makes ranges run these operations.

mod compile;
mod pieces;

pub(crate) use pieces::{Piece, Pieces};

use crate::Block;
use crate::cells::Cells;
use crate::value::{Cell, Root, Value, Width};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, Operand, Reg};
use varloc_expr::Expr;

pub(crate) struct Program {
    pub(crate) cells: Cells,
    pub(crate) pieces: Pieces,
    pub(crate) ops: Vec<Op>,
    /// The first operation of each instruction, and one more for the end.
    starts: Vec<u32>,
    /// The cells of each [`Op::KillList`].
    pub(crate) kill_lists: Vec<Vec<Cell>>,
    /// How many of the kill lists, from the first, are the host's register sets.
    pub(crate) register_sets: usize,
    pub(crate) shapes: Vec<Shape>,
    /// The shape of each piece's last bind, which for a plain one is that of all.
    pub(crate) last_shapes: IdVec<Piece, Option<u32>>,
    /// What each root from [`Root::FIRST_FREE`] on stands for. Later roots belong to operations.
    pub(crate) fixed_roots: Vec<FixedRoot>,
    /// The cells that are known on entry.
    pub(crate) entry: Vec<(Cell, Value)>,
    /// What each block knows on one of its edges.
    pub(crate) facts: IdVec<Block, Option<CellFact>>,
    pub(crate) word: Width,
}

/// On the edge to `successor`, the cell holds a constant.
#[derive(Clone, Copy)]
pub(crate) struct CellFact {
    pub(crate) successor: Block,
    pub(crate) cell: Cell,
    pub(crate) constant: Value,
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Kill(Cell),
    KillList(u32),
    Set(Cell, Value),
    /// Keeps as many bits, up to the width, as are known of the source.
    Copy(Transfer),
    /// Keeps exactly the width: a variable needs all its bits.
    Read(Transfer),
    /// Resolves a forward reference: moves the root that binds read from a label, if any, to a
    /// place.
    Fulfil(Transfer),
    /// Gives the cell a root if it has none. The next `Compute` or `Store` reads this many bits of it.
    Input(Cell, Width),
    /// Gives the cell a new root, which is the result of the host's computation with this number.
    Compute(Cell, u32),
    /// Gives memory a new root. The inputs are memory, the base and perhaps the value.
    Store {
        offset: i32,
        bytes: u8,
    },
    Argument(Cell, Reg),
    Call,
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) to: Cell,
    pub(crate) from: Cell,
    pub(crate) addend: i32,
    pub(crate) width: Width,
}

/// A bind's expression and operand widths, without the operands' values. A variable survives a join
/// only if its shape is the same on all edges.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) expr: Expr,
    pub(crate) operands: SmallVec<[ShapeOperand; 1]>,
    /// How many cells the operands take.
    pub(crate) words: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum ShapeOperand {
    /// The next cells of the piece, one a word, and what is added to them as a whole.
    Words {
        bits: u32,
        addend: i64,
    },
    Fixed(Box<Operand>),
}

/// A value that a debugger can get without any cell.
#[derive(Clone, Copy)]
pub(crate) enum FixedRoot {
    Entry(Reg),
    Constant(u64),
}

/// The values of all cells at one point.
pub(crate) trait Values {
    fn get(&self, cell: Cell) -> Value;
    fn set(&mut self, cell: Cell, value: Value);
}

impl Program {
    /// The operations of a run of instructions.
    #[inline]
    pub(crate) fn ops_of(&self, insts: Range<usize>) -> Range<usize> {
        self.starts[insts.start] as usize..self.starts[insts.end] as usize
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.pieces.cell_end()
    }

    /// The number of roots, less those that joins make.
    pub(crate) fn root_count(&self) -> usize {
        Root::FIRST_FREE + self.fixed_roots.len() + self.ops.len()
    }

    #[inline]
    pub(crate) fn fixed_root(&self, root: Root) -> Option<FixedRoot> {
        self.fixed_roots.get(root.index().checked_sub(Root::FIRST_FREE)?).copied()
    }

    #[inline]
    pub(crate) fn is_entry_value(&self, root: Root) -> bool {
        matches!(self.fixed_root(root), Some(FixedRoot::Entry(_)))
    }

    /// The roots that a debugger can get without a cell, other than zero.
    pub(crate) fn roots_without_place(&self) -> impl Iterator<Item = Root> {
        let fixed = Root::FIRST_FREE..Root::FIRST_FREE + self.fixed_roots.len();
        fixed.map(Root::new).chain([Root::FRAME_BASE])
    }

    /// The value that an operation names first.
    #[inline]
    pub(crate) fn new_value(&self, op: usize) -> Value {
        Value::new(Root::new(Root::FIRST_FREE + self.fixed_roots.len() + op), 0, self.word)
    }

    /// The transfer function of one operation.
    #[inline]
    pub(crate) fn apply(&self, index: usize, values: &mut impl Values) {
        match self.ops[index] {
            Op::Kill(cell) => values.set(cell, Value::UNKNOWN),
            Op::KillList(list) => {
                for &cell in &self.kill_lists[list as usize] {
                    values.set(cell, Value::UNKNOWN);
                }
            }
            Op::Set(cell, value) => values.set(cell, value),
            Op::Copy(transfer) => self.transfer(index, transfer, Width::Bits8, values),
            Op::Read(transfer) => self.transfer(index, transfer, transfer.width, values),
            Op::Fulfil(Transfer { to, from, width, .. }) => {
                let forward_ref = values.get(from);
                if forward_ref.is_known() {
                    values.set(to, forward_ref.plus(0, width));
                    values.set(from, Value::UNKNOWN);
                }
            }
            Op::Input(cell, _) if values.get(cell).is_known() => {}
            Op::Input(cell, _) | Op::Compute(cell, _) => values.set(cell, self.new_value(index)),
            Op::Store { .. } => values.set(self.cells.memory, self.new_value(index)),
            Op::Argument(..) | Op::Call => {}
        }
    }

    #[inline]
    fn transfer(&self, index: usize, transfer: Transfer, least: Width, values: &mut impl Values) {
        let mut value = values.get(transfer.from);
        if !value.is_known() || value.width() < least {
            // A value gets a root only when it is first copied, which keeps states sparse.
            value = self.new_value(index);
            values.set(transfer.from, value);
        }
        values.set(transfer.to, value.plus(transfer.addend, transfer.width));
    }
}
