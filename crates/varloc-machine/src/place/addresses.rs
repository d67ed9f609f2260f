//! Turns positions among the instructions into offsets in the code.

use super::CodeMap;
use crate::{Code, Function, Role};
use std::ops::Range;
use varloc_core::InstId;
use varloc_live::{Inst, LiveRange, Position};

/// Turns positions into offsets, leaving out data and uncertain code at either end.
pub(super) struct Addresses<'a> {
    code: &'a Code<'a>,
    pub(super) map: &'a CodeMap,
    /// For each instruction index: the start of the first certain code from there on, or of the
    /// padding before that.
    pub(super) starts: Vec<u64>,
    /// For each instruction index: the end of the last certain code before it.
    pub(super) ends: Vec<u64>,
    /// The bytes of the instructions that are not placed with certainty.
    pub(super) uncertain: Vec<Range<u64>>,
}

impl<'a> Addresses<'a> {
    pub(super) fn new(function: &'a Function<'a>, map: &'a CodeMap) -> Addresses<'a> {
        let count = map.bytes.len();
        let (mut starts, mut ends) = (vec![u64::from(map.size); count + 1], vec![0; count + 1]);
        let all = || map.bytes.values().iter().zip(function.code.iter());
        let code = || {
            all().map(|(bytes, (_, instruction))| {
                bytes.as_ref().filter(|_| instruction.role == Role::Code)
            })
        };
        code().zip(&mut ends[1..]).fold(0, |before, (bytes, end)| {
            *end = bytes.map_or(before, |it| it.end.into());
            *end
        });
        code().zip(&mut starts[..count]).rfold(map.size.into(), |after, (bytes, start)| {
            *start = bytes.map_or(after, |it| it.start.into());
            *start
        });
        // The no-ops that align a block run too, and change nothing on the way to its first code.
        let mut previous = None;
        for (inst, bytes) in
            map.bytes.iter().filter(|it| it.1.as_ref().is_none_or(|it| !it.is_empty()))
        {
            let own = bytes.as_ref().filter(|_| function.code[inst].role == Role::Code);
            if let Some(((after, end), own)) = previous.zip(own)
                && end < own.start
            {
                starts[after..=inst.index()].fill(u64::from(end));
            }
            previous = own.map(|it| (inst.index() + 1, it.end));
        }
        // Nor do the no-ops ahead of the assignments on entry, which are there to be patched.
        let mut code =
            function.code.iter().filter(|(_, instruction)| instruction.role == Role::Code);
        let is_patch_area = |inst| function.code[inst].is_patch_area;
        let is_inert = |inst| function.code.actions(inst).is_empty();
        let patch_area = code
            .by_ref()
            .take_while(|it| is_patch_area(it.0) || is_inert(it.0))
            .find(|it| is_patch_area(it.0));
        if let Some((next, _)) = patch_area.and_then(|_| code.next()) {
            let entry = function.blocks.values()[0].insts.end;
            starts[..=next.index().min(entry)].fill(0);
            ends[..=next.index().min(entry)].fill(0);
        }
        let lost = map.bytes.iter().filter(|(_, bytes)| bytes.is_none());
        let mut uncertain: Vec<_> =
            lost.map(|(inst, _)| ends[inst.index()]..starts[inst.index()]).collect();
        uncertain.dedup();
        Addresses { code: &function.code, map, starts, ends, uncertain }
    }

    /// The bytes at which a debugger sees an instruction under way.
    pub(super) fn inside(&self, inst: InstId) -> Option<Range<u64>> {
        let bytes = self.map.bytes.get(inst)?.as_ref()?;
        let (start, end) = (u64::from(bytes.start), u64::from(bytes.end));
        let first = match &self.code[inst] {
            instruction if instruction.is_resumable => start,
            instruction if instruction.is_sequence() => (start + 1).min(end),
            _ => Position::inside(Inst::new(inst.index())).address(start..end),
        };
        Some(first..end)
    }

    pub(super) fn of(&self, range: &LiveRange) -> Range<u64> {
        let inside = |position: Position| {
            let inst = position.is_inside().then(|| InstId::new(position.inst().index()))?;
            Some(self.inside(inst)?.start)
        };
        let start = inside(range.start).unwrap_or(self.starts[range.start.inst().index()]);
        let end = inside(range.end).unwrap_or(self.ends[range.end.inst().index()]);
        // A location that holds for all the code needs no list to leave out a trailing pool.
        let is_all = start == 0 && Some(&end) == self.ends.last();
        start..if is_all { self.map.size.into() } else { end }
    }
}

/// Gaps in order, with those that overlap joined.
pub(super) fn sorted(mut gaps: Vec<Range<u64>>) -> Vec<Range<u64>> {
    gaps.sort_by_key(|gap| gap.start);
    gaps.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        last.end = last.end.max(if overlaps { next.end } else { 0 });
        overlaps
    });
    gaps
}

/// The parts of a range outside some sorted gaps.
pub(super) fn without(range: Range<u64>, gaps: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let Range { mut start, end } = range;
    let first = gaps.partition_point(|gap| gap.end <= start);
    let inside = gaps[first..].iter().cloned().take_while(move |gap| gap.start < end);
    inside.chain(std::iter::once(end..end)).filter_map(move |gap| {
        let part = start..gap.start;
        start = start.max(gap.end);
        (!part.is_empty()).then_some(part)
    })
}
