//! Builds location lists: merges the ranges of a variable's fragments, and picks the shortest
//! encoding.

use super::piece::{self, Pieces};
use super::{Code, Expression};
use gimli::leb128::write::uleb128_size;
use gimli::write::{Address, Range as Bounds};
use std::ops::Range;

/// Where a variable is over one range of code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The range.
    pub code: Range<u64>,
    /// The parts of the variable that have a location.
    pub pieces: Pieces,
}

/// Turns entries that may overlap into sorted, disjoint, non-empty ones. Adjacent entries with the
/// same location become one.
pub(super) fn merge(entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let mut entries: Vec<_> = entries.collect();
    entries.retain(|entry| !entry.code.is_empty() && !entry.pieces.is_empty());
    entries.sort_by_key(|entry| entry.code.start);
    if entries.windows(2).any(|pair| pair[0].code.end > pair[1].code.start) {
        entries = disjoint(&entries);
    }
    entries.dedup_by(|next, last| {
        let continues = last.code.end == next.code.start && last.pieces == next.pieces;
        if continues {
            last.code.end = next.code.end;
        }
        continues
    });
    entries
}

fn disjoint(sorted: &[Entry]) -> Vec<Entry> {
    let mut merged = Vec::with_capacity(sorted.len());
    let mut waiting = sorted.iter().peekable();
    let mut active = Vec::<&Entry>::new();
    let mut start = 0;
    loop {
        active.retain(|entry| entry.code.end > start);
        active.extend(std::iter::from_fn(|| waiting.next_if(|entry| entry.code.start <= start)));
        let next_start = waiting.peek().map(|entry| entry.code.start);
        let Some(end) = active.iter().map(|entry| entry.code.end).chain(next_start).min() else {
            return merged;
        };
        if !active.is_empty() {
            let pieces = piece::compose(active.iter().map(|entry| &entry.pieces));
            merged.push(Entry { code: start..end, pieces });
        }
        start = end;
    }
}

/// The single location description that merged entries give throughout a scope, if there is one.
pub fn throughout<'a>(entries: &'a [Entry], scope: &[Range<u64>]) -> Option<&'a Pieces> {
    let mut covering = scope.iter().filter(|range| !range.is_empty()).map(|range| {
        let entry = entries.get(entries.partition_point(|entry| entry.code.end < range.end))?;
        (entry.code.start <= range.start).then_some(&entry.pieces)
    });
    let first = covering.next()??;
    covering.all(|pieces| pieces == Some(first)).then_some(first)
}

/// The shortest encoding of ordered entries. One that sets the base address has no expression.
pub(crate) fn shortest(
    encoding: gimli::Encoding,
    code: Code,
    entries: &[(Range<u64>, Expression)],
) -> impl Iterator<Item = (Bounds, Option<&Expression>)> {
    let first = entries.first().map_or(0, |(range, _)| range.start);
    let compact = encoding.version >= 5;
    let pairs_size = |shift: u64| -> usize {
        let size = |end: u64| uleb128_size(end.wrapping_add(shift));
        entries.iter().map(|(range, _)| size(range.start) + size(range.end)).sum()
    };
    let base_size = 1 + usize::from(encoding.address_size);
    let from_unit = distance(code.unit_base, code.function).filter(|&distance| {
        !compact || pairs_size(distance) <= base_size + pairs_size(first.wrapping_neg())
    });

    let begin = offset(code.function, first);
    let is_lone = from_unit.is_none() && compact && entries.len() == 1;
    let base = (from_unit.is_none() && !is_lone).then_some(Bounds::BaseAddress { address: begin });
    let shift = from_unit.unwrap_or(first.wrapping_neg());
    let bounds = move |Range { start, end }: Range<u64>| match is_lone {
        true => Bounds::StartLength { begin, length: end - start },
        false => {
            Bounds::OffsetPair { begin: start.wrapping_add(shift), end: end.wrapping_add(shift) }
        }
    };
    let entries = entries.iter().map(move |(range, data)| (bounds(range.clone()), Some(data)));
    base.map(|it| (it, None)).into_iter().chain(entries)
}

/// How far `to` is after `from`, if that is known before linking. A base of zero may be a unit's
/// lack of one.
fn distance(from: Address, to: Address) -> Option<u64> {
    match (from, to) {
        (Address::Constant(from @ 1..), Address::Constant(to)) => to.checked_sub(from),
        (
            Address::Symbol { symbol, addend: from },
            Address::Symbol { symbol: other, addend: to },
        ) => (symbol == other).then_some(to.checked_sub(from)?.try_into().ok()?),
        _ => None,
    }
}

pub(crate) fn offset(address: Address, by: u64) -> Address {
    match address {
        Address::Constant(address) => Address::Constant(address.wrapping_add(by)),
        Address::Symbol { symbol, addend } => {
            Address::Symbol { symbol, addend: addend.wrapping_add_unsigned(by) }
        }
    }
}
