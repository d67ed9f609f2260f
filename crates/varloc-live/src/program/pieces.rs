//! Allocates the cells of variables. A *piece* is one fragment of one variable that is ever bound.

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
    /// Whether all its binds have the same shape, with one word. It then needs no cell for its
    /// shape.
    pub(crate) is_plain: bool,
    cells: Range<u32>,
}

impl PieceData {
    /// Its shape's cell, if it has one, and those of its words.
    #[inline]
    pub(crate) fn cells(&self) -> Range<usize> {
        self.cells.start as usize..self.cells.end as usize
    }

    /// The cells for the words of its operands.
    #[inline]
    pub(crate) fn words(&self) -> Range<usize> {
        self.cells.start as usize + usize::from(!self.is_plain)..self.cells.end as usize
    }
}

/// The binds that cover a whole variable, with no fragment.
#[derive(Clone, Copy)]
struct Whole<'a> {
    words: usize,
    /// The first, if it has one word and all the others have its shape.
    plain: Option<&'a Bind>,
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
        let mut whole = vec![None::<Whole<'_>>; body.variable_scopes.len()];
        let mut fragments = Vec::new();
        for bind in &body.binds {
            let words = word_count(bind, word_bits);
            match bind.expr.fragment() {
                None => {
                    let all = &mut whole[bind.variable.index()];
                    let all = all.get_or_insert(Whole { words, plain: Some(bind) });
                    all.words = all.words.max(words);
                    all.plain = all.plain.filter(|first| words == 1 && have_one_shape(first, bind));
                }
                Some(fragment) => {
                    fragments.push((bind.variable, fragment, std::cmp::Reverse(words)))
                }
            }
        }
        fragments.sort_unstable();
        fragments.dedup_by_key(|&mut (variable, fragment, _)| (variable, fragment));

        let count = whole.len() + fragments.len();
        let mut pieces = Pieces {
            data: Vec::with_capacity(count).into(),
            starts: Vec::with_capacity(whole.len() + 1),
            first_cell,
            owners: Vec::with_capacity(2 * count),
        };
        let mut fragments = fragments.into_iter().peekable();
        for (index, all) in whole.into_iter().enumerate() {
            let variable = VariableId::new(index);
            pieces.starts.push(pieces.data.len() as u32);
            if let Some(Whole { words, plain }) = all {
                pieces.push(variable, None, words, plain.is_some());
            }
            while let Some((_, fragment, words)) = fragments.next_if(|next| next.0 == variable) {
                pieces.push(variable, Some(fragment), words.0, false);
            }
        }
        pieces.starts.push(pieces.data.len() as u32);
        pieces
    }

    fn push(
        &mut self,
        variable: VariableId,
        fragment: Option<Fragment>,
        words: usize,
        is_plain: bool,
    ) {
        let count = words + usize::from(!is_plain);
        let cells = self.cell_end() as u32..(self.cell_end() + count) as u32;
        let piece = self.data.push(PieceData { variable, fragment, is_plain, cells });
        (0..count).for_each(|_| self.owners.push(piece));
    }

    /// The variable's piece, if it has only one and that is this fragment.
    #[inline]
    pub(crate) fn only(&self, variable: VariableId, fragment: Option<Fragment>) -> Option<Piece> {
        let first = self.starts[variable.index()];
        let only =
            (self.starts[variable.index() + 1] == first + 1).then(|| Piece::new(first as usize));
        only.filter(|&piece| self.data[piece].fragment == fragment)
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

/// Whether two binds of one word have the same shape, whatever their values.
fn have_one_shape(first: &Bind, other: &Bind) -> bool {
    let ([a], [b]) = (&first.inputs[..], &other.inputs[..]) else { return false };
    a.bits == b.bits && i32::try_from(b.addend).is_ok() && first.expr == other.expr
}

fn word_count(bind: &Bind, word_bits: u32) -> usize {
    let followed = bind.inputs.iter().filter(|input| is_followed(&input.origin, input.bits));
    followed.map(|input| words_in(input.bits, word_bits)).sum()
}

/// A word has 32 or 64 bits, so this needs no division.
#[inline]
pub(crate) fn words_in(bits: u32, word_bits: u32) -> usize {
    (bits as usize + word_bits as usize - 1) >> word_bits.trailing_zeros()
}
