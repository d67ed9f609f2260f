//! Finds the assignments that the MIR lacks.
//!
//! An assignment *reaches* the first call on each path from it. If a record of the IR reaches a
//! call, and no debug value for the same piece reaches that call in the MIR, the piece is out of
//! date there. Pieces are followed 64 at a time, as the bits of a word.

use super::pieces::PieceId;
use super::{Comparison, Corrections, MAX_DISTANCE};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use varloc_ir::machine::InstId;

/// One side's blocks and calls. A position counts the IR's events, or the MIR's instructions.
struct Paths {
    blocks: Vec<Block>,
    /// In order of their positions.
    calls: Vec<Call>,
}

struct Block {
    positions: Range<usize>,
    successors: Vec<usize>,
    /// The event of a call that tail merging took from its end.
    merged: Option<usize>,
}

struct Call {
    position: usize,
    /// The IR's event.
    event: usize,
    /// Whether it is predicated, so that a path goes past it too.
    is_optional: bool,
}

/// An assignment to the piece with this index among those that change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    index: usize,
    position: usize,
}

/// Pieces as the bits of a word, by the event of the call that they reach.
type Reached = FxHashMap<usize, u64>;

impl Comparison<'_, '_> {
    pub(super) fn find_missing(&self, found: &mut Corrections) {
        let assignments = &self.assignments;
        let changing = assignments.pieces.iter().filter(|(_, piece)| piece.changes);
        let changing: Vec<PieceId> = changing.map(|(id, _)| id).collect();
        if changing.is_empty() || self.anchors.all.is_empty() {
            return;
        }
        let source = |piece, position| {
            Some(Source { index: changing.binary_search(&piece).ok()?, position })
        };
        let records =
            assignments.records_by_piece.iter().filter_map(|it| source(it.piece, it.event));
        let records: Vec<_> = records.collect();
        let mut values: Vec<_> =
            assignments.values.iter().filter_map(|it| source(it.piece, it.inst.index())).collect();
        for moved in &found.moved {
            let first = assignments.values.partition_point(|it| it.inst < moved.debug_value);
            let own =
                assignments.values[first..].iter().take_while(|it| it.inst == moved.debug_value);
            values.extend(own.filter_map(|it| source(it.piece, moved.after.index())));
        }
        values.sort_unstable();

        let mut anchors: Vec<_> = self.anchors.all.iter().collect();
        anchors.sort_by_key(|anchor| anchor.event);
        let (ir, mir) = (self.ir_paths(), self.mir_paths());
        let predecessors = std::cell::OnceCell::new();
        let (mut records, mut values) = (&records[..], &values[..]);
        for (word, pieces) in changing.chunks(64).enumerate() {
            let [wanted, present] =
                [(&ir, &mut records), (&mir, &mut values)].map(|(paths, rest)| {
                    let count = rest.partition_point(|it| it.index / 64 == word);
                    paths.follow(rest.split_off(..count).unwrap_or_default())
                });
            for (event, bits) in wanted {
                let merged = self.anchors.merged.get(&event);
                let kept = merged.map_or(event, |it| it.kept);
                let place = if merged.is_some_and(|it| it.is_in_place) { kept } else { event };
                let missing = bits & !present.get(&place).unwrap_or(&0);
                let missing = pieces
                    .iter()
                    .enumerate()
                    .take(64 - missing.leading_zeros() as usize)
                    .filter(|(bit, _)| missing >> bit & 1 == 1);
                let predecessors = || predecessors.get_or_init(|| ir.predecessors());
                let missing = missing
                    .filter(|&(_, &piece)| !self.only_restates(piece, event, predecessors()));
                for (_, &piece) in missing {
                    let own = &anchors[anchors.partition_point(|it| it.event < kept)..];
                    let own = own.iter().take_while(|it| it.event == kept);
                    found.stale.extend(own.map(|anchor| self.stale_at(anchor, piece)));
                }
            }
        }
    }

    /// Whether all the records that reach a call give a piece the value that it had before them.
    fn only_restates(&self, piece: PieceId, call: usize, predecessors: &[Vec<usize>]) -> bool {
        // Each entry is a place to search back from, and whether another call was passed on the way.
        let mut pending = vec![(self.anchors.block_of(call), call, false)];
        let (mut seen, mut first) = (FxHashSet::default(), None);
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
                None if seen.len() > MAX_DISTANCE || predecessors[block].is_empty() => {
                    return false;
                }
                None => {
                    let new =
                        predecessors[block].iter().filter(|&&it| seen.insert((it, is_past_call)));
                    pending
                        .extend(new.map(|&it| (it, self.ir.blocks[it].events.end, is_past_call)));
                }
            }
        }
        true
    }

    fn ir_paths(&self) -> Paths {
        let blocks = self.ir.blocks.iter();
        let boundaries = (0..self.ir.events.len()).filter(|&it| self.anchors.is_boundary[it]);
        Paths {
            blocks: blocks
                .map(|it| Block {
                    positions: it.events.clone(),
                    successors: it.successors.clone(),
                    merged: None,
                })
                .collect(),
            calls: boundaries
                .map(|event| Call { position: event, event, is_optional: false })
                .collect(),
        }
    }

    fn mir_paths(&self) -> Paths {
        let blocks = self.function.traced.graph.segments.values().iter().map(|segment| Block {
            positions: segment.insts.clone(),
            successors: segment.successors.iter().map(|it| it.index()).collect(),
            merged: segment
                .insts
                .clone()
                .next()
                .and(self.anchors.merged_at.get(&segment.insts.end))
                .copied(),
        });
        let call = |inst: InstId, event| Call {
            position: inst.index(),
            event,
            is_optional: self.function.code()[inst].condition.is_some(),
        };
        let calls = self.anchors.all.iter().map(|anchor| call(anchor.inst, anchor.event));
        Paths { blocks: blocks.collect(), calls: calls.collect() }
    }
}

impl Paths {
    fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&to| predecessors[to].push(from));
        }
        predecessors
    }

    /// The calls that these assignments reach. Each is just after its position.
    fn follow(&self, sources: &[Source]) -> Reached {
        let mut reached = Reached::default();
        let mut entering = FxHashMap::<usize, u64>::default();
        let mut pending = BinaryHeap::new();
        let mut sources = sources.iter().map(|source| {
            let block = self.blocks.partition_point(|it| it.positions.end <= source.position);
            (block, source.position + 1, 1 << (source.index % 64))
        });
        loop {
            let next = sources.next().or_else(|| {
                let Reverse(block): Reverse<usize> = pending.pop()?;
                while pending.peek() == Some(&Reverse(block)) {
                    pending.pop();
                }
                Some((block, self.blocks[block].positions.start, entering[&block]))
            });
            let Some((block, from, bits)) = next else { return reached };
            let Block { positions, successors, merged } = &self.blocks[block];
            let calls = self.calls[self.calls.partition_point(|it| it.position < from)..].iter();
            let mut calls = calls.take_while(|call| call.position < positions.end);
            let goes_on = calls.all(|call| {
                *reached.entry(call.event).or_default() |= bits;
                call.is_optional
            });
            if !goes_on {
                continue;
            }
            merged.iter().for_each(|&event| *reached.entry(event).or_default() |= bits);
            for &successor in successors {
                let known = entering.entry(successor).or_default();
                if bits & !*known != 0 {
                    *known |= bits;
                    pending.push(Reverse(successor));
                }
            }
        }
    }
}
