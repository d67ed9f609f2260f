//! Finds the assignments that the MIR lacks.
//!
//! An assignment *reaches* the first call on each path from it. If a record of the IR reaches a
//! call, and no debug value for the same piece reaches that call in the MIR, the piece is out of
//! date there. Pieces are followed 64 at a time, as the bits of a word.

use super::pieces::PieceId;
use super::{Comparison, Corrections, MAX_DISTANCE};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::replace;
use std::ops::Range;
use varloc_core::{Groups, IdVec};
use varloc_ir::machine::InstId;
use varloc_machine::Segment;

/// One side's blocks and calls. A position counts the IR's events, or the MIR's instructions.
struct Paths {
    blocks: Vec<Block>,
    /// Those of all blocks.
    successors: Vec<usize>,
    /// In order of their positions.
    calls: Vec<Call>,
    /// The pieces that reach the start of each block, and each call by its event.
    entering: Reached,
    reached: Reached,
}

struct Block {
    end: usize,
    /// Its parts of [`Paths::successors`] and [`Paths::calls`].
    successors: Range<usize>,
    calls: Range<usize>,
    /// The event of a call that tail merging took from its end.
    merged: Option<usize>,
    is_pending: bool,
}

struct Call {
    position: usize,
    /// The IR's event.
    event: usize,
    /// Whether it is predicated, so that a path goes past it too.
    is_optional: bool,
}

/// An assignment to the piece that this bit of a word stands for.
#[derive(Clone, Copy)]
struct Source {
    bit: u8,
    position: usize,
}

/// Pieces as the bits of a word, for each of many places of which few have any.
struct Reached {
    bits: Vec<u64>,
    places: Vec<usize>,
}

/// The state of the searches back from calls.
struct Search {
    predecessors: Groups<usize, usize>,
    /// The last search that came to each block: before it passed a call, and after.
    seen: Vec<[usize; 2]>,
    count: usize,
    /// Each entry is a block, an event to search back from, and whether a call was passed on the way.
    pending: Vec<(usize, usize, bool)>,
}

impl Comparison<'_, '_> {
    pub(super) fn find_missing(&self, found: &mut Corrections) {
        let (assignments, mut changing) = (&self.assignments, Vec::new());
        if self.anchors.all.is_empty() {
            return;
        }
        let indices = assignments.pieces.iter().map(|(id, piece)| {
            piece.changes.then(|| {
                changing.push(id);
                changing.len() - 1
            })
        });
        let indices: IdVec<PieceId, Option<usize>> = indices.collect();
        if changing.is_empty() {
            return;
        }
        let source = |piece, position| {
            indices[piece].map(|index| (index / 64, Source { bit: index as u8 % 64, position }))
        };
        let words = changing.len().div_ceil(64);
        let records = assignments.records.iter().filter_map(|it| source(it.piece, it.event));
        let values = assignments.values.iter().filter_map(|it| source(it.piece, it.inst.index()));
        let moved = found.moved.iter().flat_map(|moved| {
            let start = assignments.values.partition_point(|it| it.inst < moved.debug_value);
            let end = assignments.values.partition_point(|it| it.inst <= moved.debug_value);
            assignments.values[start..end]
                .iter()
                .filter_map(|it| source(it.piece, moved.after.index()))
        });
        let (records, values) =
            (Groups::new(words, records), Groups::new(words, values.chain(moved)));

        let mut anchors: Vec<_> = self.anchors.all.iter().collect();
        anchors.sort_by_key(|anchor| anchor.event);
        let (mut ir, mut mir, mut search) = (self.ir_paths(), self.mir_paths(), None);
        for (word, pieces) in changing.chunks(64).enumerate() {
            ir.follow(&records[word]);
            mir.follow(&values[word]);
            for &event in &ir.reached.places {
                let merged = self.anchors.merged.get(&event);
                let kept = merged.map_or(event, |it| it.kept);
                let place = if merged.is_some_and(|it| it.is_in_place) { kept } else { event };
                let mut missing = ir.reached.bits[event] & !mir.reached.bits[place];
                while missing != 0 {
                    let piece = pieces[missing.trailing_zeros() as usize];
                    missing &= missing - 1;
                    if !self.only_restates(
                        piece,
                        event,
                        search.get_or_insert_with(|| self.search()),
                    ) {
                        let own = &anchors[anchors.partition_point(|it| it.event < kept)..];
                        let own = own.iter().take_while(|it| it.event == kept);
                        found.stale.extend(own.map(|anchor| self.stale_at(anchor, piece)));
                    }
                }
            }
        }
    }

    fn search(&self) -> Search {
        let blocks = self.ir.blocks.iter().enumerate();
        let edges = blocks.flat_map(|(from, it)| it.successors.iter().map(move |&to| (to, from)));
        let count = self.ir.blocks.len();
        let (predecessors, seen) = (Groups::new(count, edges), vec![[0; 2]; count]);
        Search { predecessors, seen, count: 0, pending: Vec::new() }
    }

    /// Whether all the records that reach a call give a piece the value that it had before them.
    fn only_restates(&self, piece: PieceId, call: usize, search: &mut Search) -> bool {
        let Search { predecessors, seen, count, pending } = search;
        *count += 1;
        pending.clear();
        pending.push((self.anchors.block_of(call), call, false));
        let (mut distance, mut first) = (0, None);
        while let Some((block, end, mut is_past_call)) = pending.pop() {
            let events = self.ir.blocks[block].events.start..end;
            let record = self.assignments.last_record(piece, events.clone());
            let mut passed = record.unwrap_or(events.start)..end;
            is_past_call = is_past_call || passed.any(|event| self.anchors.is_boundary[event]);
            match record {
                Some(record) if !self.assign_the_same(*first.get_or_insert(record), record) => {
                    return false;
                }
                Some(_) if is_past_call => {}
                Some(record) => pending.push((block, record, false)),
                None if distance > MAX_DISTANCE || predecessors[block].is_empty() => {
                    return false;
                }
                None => {
                    for &earlier in &predecessors[block] {
                        if replace(&mut seen[earlier][usize::from(is_past_call)], *count) != *count
                        {
                            distance += 1;
                            pending.push((
                                earlier,
                                self.ir.blocks[earlier].events.end,
                                is_past_call,
                            ));
                        }
                    }
                }
            }
        }
        true
    }

    fn ir_paths(&self) -> Paths {
        let boundaries = (0..self.ir.events.len()).filter(|&it| self.anchors.is_boundary[it]);
        let calls = boundaries.map(|event| Call { position: event, event, is_optional: false });
        let mut paths = Paths::new(calls, self.ir.blocks.len(), self.ir.events.len());
        for block in &self.ir.blocks {
            paths.add(block.events.end, block.successors.iter().copied(), None);
        }
        paths
    }

    fn mir_paths(&self) -> Paths {
        let call = |inst: InstId, event| Call {
            position: inst.index(),
            event,
            is_optional: self.function.code()[inst].condition.is_some(),
        };
        let calls = self.anchors.all.iter().map(|anchor| call(anchor.inst, anchor.event));
        let segments = self.function.traced.graph.segments.values();
        let mut paths = Paths::new(calls, segments.len(), self.ir.events.len());
        for Segment { insts, successors, .. } in segments {
            let merged = self.anchors.merged_at.get(&insts.end).filter(|_| !insts.is_empty());
            paths.add(insts.end, successors.iter().map(|it| it.index()), merged.copied());
        }
        paths
    }
}

impl Paths {
    fn new(calls: impl Iterator<Item = Call>, blocks: usize, events: usize) -> Paths {
        Paths {
            blocks: Vec::with_capacity(blocks),
            successors: Vec::with_capacity(2 * blocks),
            calls: calls.collect(),
            entering: Reached::new(blocks),
            reached: Reached::new(events),
        }
    }

    /// Adds the block that goes on from the last one to this position.
    fn add(&mut self, end: usize, successors: impl Iterator<Item = usize>, merged: Option<usize>) {
        let first = self.blocks.last().map_or(0, |it| it.calls.end);
        let calls =
            first..first + self.calls[first..].iter().take_while(|it| it.position < end).count();
        let first = self.successors.len();
        self.successors.extend(successors);
        let successors = first..self.successors.len();
        self.blocks.push(Block { end, successors, calls, merged, is_pending: false });
    }

    /// Finds the calls that these assignments reach. Each is just after its position.
    fn follow(&mut self, sources: &[Source]) {
        self.entering.clear();
        self.reached.clear();
        let (mut pending, mut block) = (BinaryHeap::new(), 0);
        let mut rest = sources;
        while let [first, ..] = rest {
            if block > 0 && first.position < self.blocks[block - 1].end
                || self.blocks[block].end <= first.position
            {
                block = self.blocks.partition_point(|it| it.end <= first.position);
            }
            // Those that have the same call ahead of them go on together.
            let Block { end, ref calls, .. } = self.blocks[block];
            let own = &self.calls[calls.clone()];
            let next = own.partition_point(|it| it.position <= first.position);
            let together = first.position..own.get(next).map_or(end, |it| it.position);
            let count = rest.iter().take_while(|it| together.contains(&it.position)).count();
            let bits = rest[..count].iter().fold(0, |all, it| all | 1 << it.bit);
            rest = &rest[count..];
            self.pass(block, calls.start + next, bits, &mut pending);
        }
        while let Some(Reverse(block)) = pending.pop() {
            self.blocks[block].is_pending = false;
            self.pass(
                block,
                self.blocks[block].calls.start,
                self.entering.bits[block],
                &mut pending,
            );
        }
    }

    /// Takes pieces through a block, from just before the call with this index.
    #[inline]
    fn pass(
        &mut self,
        block: usize,
        call: usize,
        bits: u64,
        pending: &mut BinaryHeap<Reverse<usize>>,
    ) {
        let Block { ref successors, ref calls, merged, .. } = self.blocks[block];
        for call in &self.calls[call..calls.end] {
            self.reached.add(call.event, bits);
            if !call.is_optional {
                return;
            }
        }
        merged.into_iter().for_each(|event| _ = self.reached.add(event, bits));
        for &next in &self.successors[successors.clone()] {
            if self.entering.add(next, bits) && !replace(&mut self.blocks[next].is_pending, true) {
                pending.push(Reverse(next));
            }
        }
    }
}

impl Reached {
    fn new(places: usize) -> Reached {
        Reached { bits: vec![0; places], places: Vec::with_capacity(places) }
    }

    /// Returns whether any is new there.
    #[inline]
    fn add(&mut self, place: usize, bits: u64) -> bool {
        let old = self.bits[place];
        if old == 0 {
            self.places.push(place);
        }
        self.bits[place] |= bits;
        bits & !old != 0
    }

    fn clear(&mut self) {
        self.places.drain(..).for_each(|place| self.bits[place] = 0);
    }
}
