//! Where the machine holds each value.

use crate::Node;
use std::ops::Range;
use varloc_core::{Groups, Operand};

/// Each node's places, collected from nodes with a run of code and the operand that holds there.
/// Runs may overlap.
#[derive(Default)]
pub struct Places {
    /// By key and start, and disjoint for each key.
    all: Vec<Place>,
    /// For each key, and one more: its first place.
    starts: Vec<u32>,
    operands: Vec<Operand>,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) code: Range<u64>,
    /// An index into [`Places::operands`].
    operand: u32,
    key: u32,
}

/// Entry values are kept apart, since a debugger has to get them from the caller.
fn key(node: Node, on_entry: bool) -> usize {
    2 * node.index() + usize::from(on_entry)
}

impl FromIterator<(Node, Range<u64>, Operand)> for Places {
    fn from_iter<Items: IntoIterator<Item = (Node, Range<u64>, Operand)>>(items: Items) -> Places {
        let items = items.into_iter();
        let (mut operands, mut keys) = (Vec::with_capacity(items.size_hint().0), 0);
        let place = |(node, code, operand): (_, _, Operand)| {
            let key = key(node, operand.is_entry_value());
            keys = keys.max(key + 1);
            operands.push(operand);
            Place { code, operand: operands.len() as u32 - 1, key: key as u32 }
        };
        let given: Vec<_> = items.map(place).collect();
        let mut all =
            Groups::new(keys, given.iter().map(|it| (it.key as usize, it.clone()))).into_items();
        all.chunk_by_mut(|a, b| a.key == b.key).for_each(|own| own.sort_by_key(|it| it.code.start));
        let (mut starts, mut covered, mut count) = (Vec::with_capacity(keys + 1), 0, 0);
        all.retain_mut(|place| {
            while starts.len() <= place.key as usize {
                starts.push(count);
                covered = 0;
            }
            place.code.start = place.code.start.max(covered);
            covered = covered.max(place.code.end);
            count += u32::from(!place.code.is_empty());
            !place.code.is_empty()
        });
        starts.push(count);
        Places { all, starts, operands }
    }
}

/// The places of a node that are nearest to an address at which it has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Around {
    /// Where the last one before it ends.
    pub last_end: Option<u64>,
    /// Where the next one starts.
    pub next_start: Option<u64>,
}

impl Places {
    /// Entry values do not count.
    pub fn around(&self, node: Node, address: u64) -> Around {
        let own = self.starts.get(key(node, false)..).and_then(|it| it.first_chunk());
        let own = own.map_or(&[][..], |&[start, end]| &self.all[start as usize..end as usize]);
        let (before, after) = own.split_at(own.partition_point(|it| it.code.end <= address));
        let next_start = after.first().map(|it| it.code.start).filter(|&it| it > address);
        Around { last_end: before.last().map(|it| it.code.end), next_start }
    }

    #[inline]
    pub(crate) fn operand(&self, place: &Place) -> &Operand {
        &self.operands[place.operand as usize]
    }

    /// The node's place at the address, or else its next one.
    #[inline]
    pub(crate) fn next(&self, node: Node, address: u64, on_entry: bool) -> Option<&Place> {
        let &[start, end] = self.starts.get(key(node, on_entry)..)?.first_chunk()?;
        let own = &self.all[start as usize..end as usize];
        own.get(own.partition_point(|it| it.code.end <= address))
    }
}
