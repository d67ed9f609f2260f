//! The last stage: converts ranges over instructions and edits into ranges of code bytes.

use crate::Error;
use crate::steps::{Step, Steps};
use regalloc2::Block;
use std::ops::Range;
use varloc_core::{IdVec, LocationRange, VariableId};
use varloc_live::Position;

/// Where each instruction and edit is in the function's code.
///
/// Blocks may be laid out in any order. Bytes that no record covers, such as the prologue's, get
/// no locations.
#[derive(Clone, Debug, Default)]
pub struct Code {
    blocks: Vec<Vec<Range<u64>>>,
}

impl Code {
    /// Records the bytes, counted from the function's start, of the next item that
    /// [`block_insts_and_edits`](regalloc2::Output::block_insts_and_edits) gives for the block. One
    /// that needs no code has an empty range.
    pub fn record(&mut self, block: Block, bytes: Range<u64>) {
        if self.blocks.len() <= block.index() {
            self.blocks.resize_with(block.index() + 1, Vec::new);
        }
        self.blocks[block.index()].push(bytes);
    }

    pub(crate) fn place(
        &self,
        steps: &Steps<'_>,
        live: &varloc_live::Output,
    ) -> Result<IdVec<VariableId, Vec<LocationRange>>, Error> {
        let bytes = self.bytes_of_positions(steps)?;
        let jumps: Vec<_> =
            (1..bytes.len()).filter(|&at| bytes[at].start != bytes[at - 1].end).collect();
        let number = |at: Position| at.inst().index() * 2 + usize::from(at.is_inside());

        let mut variables = IdVec::from(vec![Vec::new(); steps.variable_count]);
        for range in &live.ranges {
            let (mut first, last) = (number(range.start), number(range.end));
            let within = jumps[jumps.partition_point(|&at| at <= first)..].iter().copied();
            for next in within.take_while(|&at| at < last).chain([last]) {
                let (start, end) = (bytes[first].start, bytes[next - 1].end);
                if start < end {
                    let location = range.location.clone();
                    variables[range.variable].push(LocationRange { start, end, location });
                }
                first = next;
            }
        }
        for ranges in variables.values_mut() {
            ranges.sort_by_key(|range| range.start);
        }
        Ok(variables)
    }

    /// The bytes that stand for the start, and then for the inside, of each step.
    fn bytes_of_positions(&self, steps: &Steps<'_>) -> Result<Vec<Range<u64>>, Error> {
        let all = steps.steps.values();
        let mut records = vec![None; all.len()];
        for index in 0..steps.own_blocks.len().max(self.blocks.len()) {
            let own = steps.own_blocks.get(index).cloned().unwrap_or_default();
            let own = own.filter(|&step| all[step].has_code());
            let recorded = self.blocks.get(index).map_or(&[][..], Vec::as_slice);
            let (expected, found) = (own.clone().count(), recorded.len());
            if expected != found {
                return Err(Error::Code { block: Block::new(index), expected, found });
            }
            own.zip(recorded).for_each(|(step, record)| records[step] = Some(record));
        }

        let mut end = 0;
        let halves = all.iter().zip(records).flat_map(|(step, record)| {
            let bytes = record.filter(|bytes| !bytes.is_empty()).cloned().unwrap_or(end..end);
            end = bytes.end;
            // Debuggers look a caller up at the call's last byte, even if that is its only one.
            let is_call = matches!(step, Step::Inst { is_call: true, .. });
            let latest = end.saturating_sub(is_call.into()).max(bytes.start);
            let inside = bytes.start.saturating_add(1).min(latest);
            [bytes.start..inside, inside..end]
        });
        Ok(halves.collect())
    }
}
