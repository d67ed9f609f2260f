//! Where the machine holds each value.

use crate::Node;
use std::ops::Range;
use varloc_core::Operand;

/// Each node's places, collected from nodes with a run of code and the operand that holds there.
/// Runs may overlap.
#[derive(Default)]
pub struct Places {
    /// By key and start, and disjoint for each key.
    all: Vec<Place>,
    /// For each key, and one more: its first place.
    starts: Vec<u32>,
}

pub(crate) struct Place {
    key: usize,
    pub(crate) code: Range<u64>,
    pub(crate) operand: Operand,
}

/// Entry values are kept apart, since a debugger has to get them from the caller.
fn key(node: Node, on_entry: bool) -> usize {
    2 * node.index() + usize::from(on_entry)
}

impl FromIterator<(Node, Range<u64>, Operand)> for Places {
    fn from_iter<Items: IntoIterator<Item = (Node, Range<u64>, Operand)>>(items: Items) -> Places {
        let place = |(node, code, operand): (_, _, Operand)| Place {
            key: key(node, operand.is_entry_value()),
            code,
            operand,
        };
        let mut all: Vec<_> = items.into_iter().map(place).collect();
        all.sort_by_key(|it| (it.key, it.code.start));
        let (mut starts, mut covered, mut count) = (Vec::new(), 0, 0);
        all.retain_mut(|place| {
            if starts.len() <= place.key {
                starts.resize(place.key + 1, count);
                covered = 0;
            }
            place.code.start = place.code.start.max(covered);
            covered = covered.max(place.code.end);
            count += u32::from(!place.code.is_empty());
            !place.code.is_empty()
        });
        starts.push(count);
        Places { all, starts }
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

    /// The node's place at the address, or else its next one.
    #[inline]
    pub(crate) fn next(&self, node: Node, address: u64, on_entry: bool) -> Option<&Place> {
        let &[start, end] = self.starts.get(key(node, on_entry)..)?.first_chunk()?;
        let own = &self.all[start as usize..end as usize];
        own.get(own.partition_point(|it| it.code.end <= address))
    }
}
