//! Finds the machine instructions that are at some of the source's instants. The code is mostly in
//! the order of those, so a segment tree passes over long runs at once.

use std::ops::Range;
use varloc_source::Instant;

pub(crate) struct Instants {
    /// The root is at 1, and the second half has one node for each instruction.
    nodes: Vec<Summary>,
    count: usize,
}

#[derive(Clone, Copy)]
struct Summary {
    first: Instant,
    last: Instant,
    /// Whether some instruction is at no instant.
    has_gap: bool,
}

impl Instants {
    pub(crate) fn new(each: impl ExactSizeIterator<Item = Option<Instant>>) -> Instants {
        let gap = Summary { first: Instant::MAX, last: Instant::MIN, has_gap: true };
        let (count, half) = (each.len(), each.len().next_power_of_two());
        let mut nodes = vec![gap; 2 * half];
        for (node, own) in nodes[half..].iter_mut().zip(each) {
            *node = own.map_or(gap, |it| Summary { first: it, last: it, has_gap: false });
        }
        for at in (1..half).rev() {
            let (a, b) = (nodes[2 * at], nodes[2 * at + 1]);
            let has_gap = a.has_gap || b.has_gap;
            nodes[at] = Summary { first: a.first.min(b.first), last: a.last.max(b.last), has_gap };
        }
        Instants { nodes, count }
    }

    /// The first instructions from `from` on that are all at wanted instants.
    pub(crate) fn next_run(&self, from: usize, wanted: &Range<Instant>) -> Option<Range<usize>> {
        let start = self.find(from, |it| it.first < wanted.end && it.last >= wanted.start)?;
        let leaves = |it: Summary| it.has_gap || it.first < wanted.start || it.last >= wanted.end;
        Some(start..self.find(start, leaves).unwrap_or(self.count))
    }

    fn find(&self, from: usize, may_hold: impl Fn(Summary) -> bool) -> Option<usize> {
        let half = self.nodes.len() / 2;
        let mut at = (from < self.count).then_some(half + from)?;
        loop {
            if !may_hold(self.nodes[at]) {
                at = (at >> at.trailing_ones()).checked_sub(1)? + 2;
            } else if at < half {
                at *= 2;
            } else {
                return Some(at - half);
            }
        }
    }
}
