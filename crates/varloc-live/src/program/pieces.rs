//! Gives cells to each fragment of each variable that is ever bound.

use crate::body::Body;
use crate::sink::{Bind, Origin};
use crate::value::Cell;
use std::ops::Range;
use varloc_core::{IdVec, VariableId, define_id};
use varloc_expr::Fragment;

define_id! {
    /// One fragment of one variable. Pieces are sorted by variable and fragment.
    pub(crate) struct Piece;
}

#[derive(Clone)]
pub(crate) struct PieceData {
    pub(crate) variable: VariableId,
    fragment: Option<Fragment>,
    /// The first holds the shape, and the others the words of the operands.
    pub(crate) cells: Range<usize>,
}

pub(crate) struct Pieces {
    pub(crate) data: IdVec<Piece, PieceData>,
    /// The first piece of each variable, and one more for the end.
    starts: Vec<u32>,
    first_cell: usize,
    owners: Vec<Piece>,
}

impl Pieces {
    pub(crate) fn number(body: &Body, first_cell: usize, word_bits: u32) -> Pieces {
        // Most variables are only ever bound whole, and need no sorting.
        let mut whole = vec![None; body.variable_scopes.len()];
        let mut fragments = Vec::new();
        for bind in &body.binds {
            let words = word_count(bind, word_bits);
            match bind.expr.fragment() {
                None => {
                    whole[bind.variable.index()] = whole[bind.variable.index()].max(Some(words))
                }
                Some(fragment) => {
                    fragments.push((bind.variable, fragment, std::cmp::Reverse(words)))
                }
            }
        }
        fragments.sort_unstable();
        fragments.dedup_by_key(|&mut (variable, fragment, _)| (variable, fragment));

        let mut pieces =
            Pieces { data: IdVec::default(), starts: Vec::new(), first_cell, owners: Vec::new() };
        let mut fragments = fragments.into_iter().peekable();
        for (index, words) in whole.into_iter().enumerate() {
            let variable = VariableId::new(index);
            pieces.starts.push(pieces.data.len() as u32);
            if let Some(words) = words {
                pieces.push(variable, None, words);
            }
            while let Some((_, fragment, words)) = fragments.next_if(|next| next.0 == variable) {
                pieces.push(variable, Some(fragment), words.0);
            }
        }
        pieces.starts.push(pieces.data.len() as u32);
        pieces
    }

    fn push(&mut self, variable: VariableId, fragment: Option<Fragment>, words: usize) {
        let cells = self.cell_end()..self.cell_end() + 1 + words;
        let piece = self.data.push(PieceData { variable, fragment, cells });
        self.owners.extend(std::iter::repeat_n(piece, 1 + words));
    }

    pub(crate) fn cell_end(&self) -> usize {
        self.first_cell + self.owners.len()
    }

    /// The piece that a cell belongs to, if it is a variable's.
    #[inline]
    pub(crate) fn owner(&self, cell: Cell) -> Option<Piece> {
        self.owners.get(cell.index().wrapping_sub(self.first_cell)).copied()
    }

    /// The pieces of a variable that share a bit with the fragment, each with whether it is that
    /// very fragment.
    pub(crate) fn overlapping(
        &self,
        variable: VariableId,
        fragment: Option<Fragment>,
    ) -> impl Iterator<Item = (Piece, bool)> {
        let pieces = self.starts[variable.index()]..self.starts[variable.index() + 1];
        pieces.map(|index| Piece::new(index as usize)).filter_map(move |piece| {
            let own = self.data[piece].fragment;
            let overlaps = own.zip(fragment).is_none_or(|(a, b)| a.overlaps(b));
            (overlaps || own == fragment).then_some((piece, own == fragment))
        })
    }
}

/// The widest operand that is followed word by word: more than any register has.
pub(super) const MAX_OPERAND_BITS: u32 = 1 << 16;

/// Whether an input takes cells. Constants do where they can meet a register's value at a join.
pub(super) fn is_followed(origin: &Origin, bits: u32) -> bool {
    match origin {
        Origin::Place(_) => bits <= MAX_OPERAND_BITS,
        Origin::Constant(_) | Origin::FrameBase => bits <= 64,
        Origin::WideConstant(_) => false,
    }
}

fn word_count(bind: &Bind, word_bits: u32) -> usize {
    let followed = bind.inputs.iter().filter(|input| is_followed(&input.origin, input.bits));
    followed.map(|input| input.bits.div_ceil(word_bits) as usize).sum()
}
