//! Finds the debug values that are out of order within their block.
//!
//! The calls of a block cut it into intervals. A debug value is late if the MIR has fewer than the
//! IR before a call, and more after it. It is early if that is the other way round. At the end of
//! each interval, the last debug value must also fit the last record at least as well as any other.

use super::calls::Anchor;
use super::likeness::Likeness;
use super::pieces::{PieceId, Value, may_be_delayed};
use super::{Comparison, Corrections, MAX_DISTANCE, Moved, Stale};
use crate::mir::{DebugValue, Function};
use rustc_hash::FxHashSet;
use std::ops::Range;
use varloc_ir::machine::{Block, BlockId, InstId};
use varloc_ir::outline::EventKind;

/// How many records on either side of the last one a debug value is compared with.
const RECORDS_COMPARED: usize = 4;

/// An assignment of either side. Interval `n` ends at the block's call `n`, counted from 0.
#[derive(Clone, Copy)]
struct Mark {
    piece: PieceId,
    interval: usize,
    side: Side,
}

#[derive(Clone, Copy)]
enum Side {
    /// The event of a record.
    Ir(usize),
    Mir(Value),
}

#[derive(Clone, Copy, Default)]
struct Counts {
    records: usize,
    values: usize,
    /// The values that do not merely restate.
    new_values: usize,
    last_value: Option<Value>,
    value_before_last: Option<Value>,
}

impl Counts {
    fn with(mut self, marks: &[Mark]) -> Counts {
        for mark in marks {
            match mark.side {
                Side::Ir(_) => self.records += 1,
                Side::Mir(value) => {
                    self.values += 1;
                    self.new_values += usize::from(!value.may_restate);
                    self.value_before_last = self.last_value.replace(value);
                }
            }
        }
        self
    }
}

impl Comparison<'_, '_> {
    pub(super) fn find_crossings(&self, found: &mut Corrections) {
        let (anchors, mir, mut marks) = (&self.anchors, self.function.mir, Vec::new());
        let mut check = |run: &[Anchor], insts: Range<usize>, events: Range<usize>| {
            self.mark(run, insts, events, &mut marks);
            for own in marks.chunk_by(|a, b| a.piece == b.piece) {
                match self.assignments.pieces[own[0].piece].changes {
                    true => self.compare(run, own, found),
                    false => found.moved.extend(self.delayed_list(run, own)),
                }
            }
        };
        let are_neighbours = |a: &Anchor, b: &Anchor| {
            a.event < b.event && anchors.block_of(a.event) == anchors.block_of(b.event)
        };
        let is_boundary = |event: &usize| anchors.is_boundary[*event];
        let mut later = &anchors.all[..];
        for (block, data) in mir.blocks.iter() {
            let count = later.partition_point(|anchor| anchor.block == block);
            let mut rest = later.split_off(..count).unwrap_or_default();
            if let Some(source) = anchors.sources[block].filter(|_| rest.is_empty()) {
                let events = self.ir.blocks[source].events.clone();
                if !events.clone().any(|it| is_boundary(&it)) {
                    check(&[], data.instructions.range(), events);
                }
            }
            for run in rest.chunk_by(are_neighbours) {
                rest = &rest[run.len()..];
                let (first, last) = (&run[0], &run[run.len() - 1]);
                let events = &self.ir.blocks[anchors.block_of(first.event)].events;
                let start = (events.start..first.event).rfind(is_boundary).unwrap_or(events.start);
                let end = (last.event + 1..events.end).find(is_boundary).unwrap_or(events.end);
                let next = rest.first().map_or(data.instructions.range().end, |it| it.inst.index());
                check(run, first.interval_start..next, start..end);
            }
        }
    }

    /// Lists the assignments around a run of calls, by piece and interval.
    fn mark(
        &self,
        run: &[Anchor],
        insts: Range<usize>,
        events: Range<usize>,
        marks: &mut Vec<Mark>,
    ) {
        let records = &self.assignments.records;
        let records = records[records.partition_point(|it| it.event < events.start)..].iter();
        marks.clear();
        marks.extend(records.take_while(|it| it.event < events.end).map(|record| {
            let interval = run.partition_point(|anchor| anchor.event < record.event);
            Mark { piece: record.piece, interval, side: Side::Ir(record.event) }
        }));
        if marks.is_empty() || marks.len() < 2 && run.is_empty() {
            return marks.clear();
        }
        let values = &self.assignments.values;
        let values = &values[values.partition_point(|it| it.inst.index() < insts.start)..];
        marks.extend(values.iter().take_while(|it| it.inst.index() < insts.end).map(|&value| {
            let interval = run.partition_point(|anchor| anchor.inst < value.inst);
            Mark { piece: value.piece, interval, side: Side::Mir(value) }
        }));
        marks.sort_by_key(|mark| (mark.piece, mark.interval));
    }

    /// Checks one piece at the end of each interval that assigns it.
    fn compare(&self, run: &[Anchor], marks: &[Mark], found: &mut Corrections) {
        // With no call to cross, a value can only be taken for another record's.
        let is_record = |it: &&Mark| matches!(it.side, Side::Ir(_));
        if marks.iter().filter(is_record).nth(usize::from(run.is_empty())).is_none() {
            return;
        }
        let records = marks
            .iter()
            .filter_map(|it| if let Side::Ir(event) = it.side { Some(event) } else { None });
        let records: smallvec::SmallVec<[usize; 8]> = records.collect();
        let (total, mut before) = (Counts::default().with(marks), Counts::default());
        // No older value is restated at the start of a block whose phi gives the piece a new one.
        let has_phi_value = records.first().is_some_and(|&event| {
            matches!(&self.ir.events[event].kind, EventKind::Record(it) if it.follows_phi)
        }) && marks.iter().any(
            |it| matches!(it.side, Side::Mir(value) if value.may_restate && value.previous.is_none()),
        );
        // The first record since the two sides were last in step.
        let mut unsettled = None;
        let mut intervals = marks.chunk_by(|a, b| a.interval == b.interval).peekable();
        while let Some(own) = intervals.next() {
            let (piece, earlier_records) = (own[0].piece, before.records);
            before = before.with(own);
            let records_after = total.records - before.records;
            let is_late = before.new_values + usize::from(has_phi_value) < before.records
                && total.new_values - before.new_values > records_after;
            let has_value = |marks: &[Mark]| marks.iter().any(|it| matches!(it.side, Side::Mir(_)));
            let next = intervals.peek().filter(|next| !has_value(next) && has_value(own));
            let is_early = next.is_some()
                && before.values > before.records
                && total.values - before.values < records_after;
            let in_doubt = match (is_late || is_early, unsettled.take()) {
                (true, first) => {
                    *unsettled.insert(first.unwrap_or(earlier_records))
                        ..before.records + usize::from(is_early)
                }
                (false, first) => first.unwrap_or(before.records)..before.records,
            };

            let anchor = run.get(own[0].interval);
            let Some(value) = before.last_value else {
                found.stale.extend(anchor.filter(|_| is_late).map(|it| self.stale_at(it, piece)));
                continue;
            };
            let last = before.records.checked_sub(1);
            let nearby = before.records.saturating_sub(1 + RECORDS_COMPARED)
                ..records.len().min(before.records + RECORDS_COMPARED);
            let fit = |index: usize| self.likeness(value, records[index]);
            let own_fit = std::cell::LazyCell::new(|| last.map_or(Likeness::Possible, fit));
            let is_rival = |&index: &usize| {
                let differs =
                    last.is_none_or(|last| !self.assign_the_same(records[last], records[index]));
                differs
                    && match fit(index) {
                        Likeness::Different => false,
                        fit if in_doubt.contains(&index) => fit >= *own_fit,
                        // A block that was merged into this one brings debug values of its own.
                        fit => {
                            last.is_some() && fit > *own_fit && total.new_values <= total.records
                        }
                    }
            };
            let rival = nearby.rev().find(is_rival);
            match (rival, anchor) {
                (Some(rival), Some(anchor)) if rival >= before.records => {
                    let call = run.partition_point(|it| it.event < records[rival]) - 1;
                    let is_next = rival == before.records && next.is_some();
                    let is_current = |it: &Value| {
                        last.is_some_and(|last| self.likeness(*it, records[last]) == Likeness::Same)
                    };
                    let current = before.value_before_last.filter(is_current);
                    self.postpone(value, current, anchor, is_next.then(|| run[call].inst), found);
                }
                (Some(_), Some(anchor)) => found.stale.push(self.stale_at(anchor, piece)),
                (Some(_), None) if run.is_empty() && self.is_replaced_in_block(value) => {}
                (Some(_), None) if has_value(own) => found.premature.push(value.inst),
                (None, Some(anchor))
                    if is_late && (!has_value(own) || *own_fit < Likeness::Same) =>
                {
                    found.stale.push(self.stale_at(anchor, piece));
                }
                _ => {}
            }
        }
    }

    /// Corrects a debug value that is not yet true at `anchor`, and becomes so after a later call.
    /// Until then the `current` one holds.
    fn postpone(
        &self,
        value: Value,
        current: Option<Value>,
        anchor: &Anchor,
        call: Option<InstId>,
        found: &mut Corrections,
    ) {
        if value.may_restate {
            let piece = self.assignments.pieces[value.piece];
            let (variable, fragment) = (piece.variable, piece.fragment);
            return found.stale.push(Stale { from: anchor.inst, variable, fragment });
        }
        found.premature.push(value.inst);
        let after =
            call.filter(|call| self.can_cross(value.inst, value.inst.index()..call.index() + 1));
        let Some(after) = after else { return };
        found.moved.push(Moved { after, debug_value: value.inst });
        let current = current.filter(|it| {
            self.assignments.pieces[it.piece].fragment.is_none()
                && self.can_cross(it.inst, it.inst.index()..value.inst.index())
        });
        found.moved.extend(current.map(|it| Moved { after: value.inst, debug_value: it.inst }));
    }

    /// A select that becomes a branch cuts a block of the IR into several. Whether every path from
    /// a debug value's block meets another of its variable in a later one, before any call.
    fn is_replaced_in_block(&self, value: Value) -> bool {
        let (Function { mir, variable_of, .. }, code) = (self.function, self.function.code());
        let (sources, piece) = (&self.anchors.sources, self.assignments.pieces[value.piece]);
        let is_earlier = |it: &Block<'_>| it.instructions.range().end <= value.inst.index();
        let own = BlockId::new(mir.blocks.values().partition_point(is_earlier));
        let (mut pending, mut seen) = (vec![own], FxHashSet::default());
        while let Some(block) = pending.pop() {
            let successors = mir.blocks[block].successors.as_deref().unwrap_or_default();
            if successors.is_empty() || seen.len() > MAX_DISTANCE {
                return false;
            }
            for &next in successors.iter().filter(|&&it| seen.insert(it)) {
                let first = mir
                    .block_instructions(next)
                    .find(|&it| code.call(it).is_some() || variable_of[it] == Some(piece.variable));
                let is_part = next != own && sources[next] == sources[own];
                match first {
                    Some(inst) if is_part && code.call(inst).is_none() => {}
                    None if is_part || sources[next].is_none() => pending.push(next),
                    _ => return false,
                }
            }
        }
        piece.fragment.is_none()
    }

    /// An argument is scheduled at its first use, which delays a list that names it. Such a list
    /// goes back above the calls that it can cross.
    fn delayed_list(&self, run: &[Anchor], marks: &[Mark]) -> Option<Moved> {
        let [
            record @ Mark { side: Side::Ir(_), .. },
            Mark { side: Side::Mir(value), interval, .. },
            ..,
        ] = *marks
        else {
            return None;
        };
        DebugValue::read(self.function.mir, value.inst).filter(may_be_delayed)?;
        let block_start = self.function.mir.blocks[run.first()?.block].instructions.range().start;
        let crossed = run[record.interval..interval].iter().rev().take_while(|anchor| {
            anchor.inst.index() > block_start
                && self.can_cross(value.inst, anchor.inst.index()..value.inst.index())
        });
        let after = InstId::new(crossed.last()?.inst.index() - 1);
        Some(Moved { after, debug_value: value.inst })
    }
}
