//! Finds why a variable has no location, for each line on which it has none.
//!
//! A line gets the cause at its first such instruction. A value is taken to be lost where it last had a
//! location in the order of the code, which on another path may be somewhere else.

use super::plan::{Absence, Instance};
use super::positions::Located;
use std::ops::Range;
use varloc_core::InstId;
use varloc_dwarf::causes::{Cause, Kind};
use varloc_ir::MdId;
use varloc_llvm::mir::Function;
use varloc_source::{Node, Places};

/// How many instructions are searched for one that has a line.
const MAX_DISTANCE: usize = 16;

/// The code of one function.
pub(super) struct Explainer<'a> {
    pub(super) function: &'a Function<'a>,
    pub(super) code: &'a [Located],
    /// Of each instruction of `code`.
    pub(super) bytes: Vec<Range<u64>>,
    pub(super) places: &'a Places,
}

/// What the plan says of a variable at an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Planned {
    Value(Node),
    Absent(Absence),
}

impl Explainer<'_> {
    /// `located` is where the variable has a location, in order and disjoint.
    pub(super) fn causes(
        &self,
        instance: &Instance,
        scope: &[Range<u64>],
        located: &[Range<u64>],
    ) -> Vec<Cause> {
        let index = |address| self.bytes.partition_point(|it| it.start < address);
        let mut causes = Vec::<Cause>::new();
        // What the variable last was, and the line from which it has been that.
        let mut last = None::<(Planned, u32)>;
        for gap in gaps(scope, located) {
            // A call's last byte stands for its frame, and may begin a gap.
            let (first, mut last_line) = (self.bytes.partition_point(|it| it.end <= gap.start), 0);
            for at in first..index(gap.end) {
                let from_line = self.line(self.code[at].inst, instance.inlined_at);
                if from_line == 0 || std::mem::replace(&mut last_line, from_line) == from_line {
                    continue;
                }
                let planned = self.planned(instance, at);
                let since = last.filter(|it| it.0 == planned).map_or(from_line, |it| it.1);
                last = Some((planned, since));
                let (kind, line) = match planned {
                    Planned::Absent(absence) => (absence.kind, since),
                    Planned::Value(node) => {
                        let address = self.bytes[at].start.max(gap.start);
                        self.lost(instance, node, address, located)
                            .unwrap_or((Kind::Deleted, since))
                    }
                };
                causes.push(Cause {
                    from_line,
                    kind,
                    line: if kind.has_line() { line } else { 0 },
                });
            }
        }
        causes.sort_by_key(|it| it.from_line);
        causes.dedup_by_key(|it| it.from_line);
        causes.dedup_by_key(|it| (it.kind, it.line));
        causes
    }

    fn planned(&self, instance: &Instance, at: usize) -> Planned {
        let at_position = |position: u32| {
            let run = instance.runs.get(instance.runs.partition_point(|it| it.0.end <= position));
            if let Some((_, parts)) = run.filter(|it| it.0.start <= position) {
                return Some(Planned::Value(parts[0].node));
            }
            let count = instance.absences.partition_point(|it| it.0 <= position);
            Some(Planned::Absent(instance.absences[..count].last()?.1))
        };
        let mut each = self.code[at].positions.iter().map(|it| at_position(it.index() as u32));
        let first = each.next().flatten().filter(|&first| each.all(|it| it == Some(first)));
        let first = first
            .filter(|it| matches!(it, Planned::Absent(_)) || self.code[at].unsettled.is_empty());
        first.unwrap_or(Planned::Absent(Absence { kind: Kind::Moved, value: None }))
    }

    /// What became of a value that the optimized IR has, unless the machine code never has it.
    fn lost(
        &self,
        instance: &Instance,
        node: Node,
        address: u64,
        located: &[Range<u64>],
    ) -> Option<(Kind, u32)> {
        let holding = |end: u64| self.bytes.partition_point(|it| it.start < end).saturating_sub(1);
        // A value that was computed from others has no place of its own.
        let shown = located[..located.partition_point(|it| it.end <= address)].last();
        let shown =
            shown.filter(|it| self.planned(instance, holding(it.end)) == Planned::Value(node));
        let around = self.places.around(node, address);
        let Some(end) = around.last_end.max(shown.map(|it| it.end)) else {
            let later = holding(around.next_start?);
            return Some((Kind::Later, self.nearest_line(later, instance.inlined_at)));
        };
        let last = holding(end);
        let starts_block = self.code.get(last + 1).is_some_and(|it| it.starts_block);
        Some(match starts_block && end >= self.bytes[last].end {
            true => (Kind::LostAtJoin, self.nearest_line(last + 1, instance.inlined_at)),
            false => (Kind::Overwritten, self.nearest_line(last, instance.inlined_at)),
        })
    }

    fn nearest_line(&self, at: usize, frame: Option<MdId>) -> u32 {
        let near =
            (0..MAX_DISTANCE).flat_map(|distance| [at + distance, at.saturating_sub(distance)]);
        let mut lines = near.filter_map(|it| Some(self.line(self.code.get(it)?.inst, frame)));
        lines.find(|&it| it != 0).unwrap_or(0)
    }

    /// An instruction's line in a frame: in code that is inlined into that, the call's. 0 for none.
    fn line(&self, inst: InstId, frame: Option<MdId>) -> u32 {
        let metadata = &self.function.context.module.metadata;
        let own = self.function.mir.instructions[inst].debug_location;
        let own = own.and_then(|it| metadata.location(it));
        let chain = std::iter::successors(own, |it| metadata.location(it.inlined_at?));
        chain.take(metadata.len()).find(|it| it.inlined_at == frame).map_or(0, |it| it.line)
    }
}

/// The parts of a scope that no range covers.
fn gaps(scope: &[Range<u64>], located: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut gaps = Vec::new();
    for range in scope {
        let (mut start, first) = (range.start, located.partition_point(|it| it.end <= range.start));
        for own in located[first..].iter().take_while(|it| it.start < range.end) {
            gaps.extend((start < own.start).then_some(start..own.start));
            start = own.end;
        }
        gaps.extend((start < range.end).then_some(start..range.end));
    }
    gaps
}
