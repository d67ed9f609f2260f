//! The last stage of the analysis: builds the location of each span. One whose value is lost is
//! divided into the ranges over which that can be recomputed.

use crate::body::Body;
use crate::locate::{Choice, LocationBuilder};
use crate::program::Piece;
use crate::recompute::{Formulas, Found, Journal};
use crate::scopes::Runs;
use crate::value::Value;
use crate::{Block, End, LiveRange, Options, Position};
use varloc_core::{Groups, ScopeId, VariableId};

/// A run of code over which a piece takes its words from the same sources.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) piece: Piece,
    pub(crate) shape: u32,
    /// The first of its entries in [`Spans::chosen`].
    pub(crate) choices: u32,
    pub(crate) start: Position,
    pub(crate) end: Position,
    pub(crate) reason: End,
}

pub(crate) struct Spans<'a> {
    pub(crate) body: &'a Body,
    pub(crate) options: &'a Options,
    pub(crate) builder: LocationBuilder<'a>,
    pub(crate) journal: Journal,
    pub(crate) runs: Runs,
    pub(crate) spans: Vec<Span>,
    pub(crate) chosen: Vec<Choice>,
}

/// The scope to which a variable's ranges are cut.
#[inline]
pub(crate) fn scope_of(body: &Body, options: &Options, variable: VariableId) -> ScopeId {
    if options.prune_by_scope { body.variable_scopes[variable] } else { ScopeId::new(0) }
}

fn lost(choices: &[Choice]) -> impl Iterator<Item = Value> {
    choices.iter().filter_map(|it| if let Choice::Lost(value) = *it { Some(value) } else { None })
}

impl Spans<'_> {
    pub(crate) fn into_ranges(mut self, root_count: usize) -> Vec<LiveRange> {
        let (program, chosen) = (self.builder.program, std::mem::take(&mut self.chosen));
        let new =
            |_| Formulas::new(self.body, &self.journal, &self.builder, root_count, lost(&chosen));
        let mut formulas = lost(&chosen).next().map(new);
        let mut ranges = Vec::with_capacity(self.spans.len() + 8);
        let pieces = self.spans.iter().enumerate().map(|(index, it)| (it.piece, index as u32));
        for &index in Groups::new(program.pieces.data.len(), pieces).items() {
            let span = self.spans[index as usize];
            let choices =
                &chosen[span.choices as usize..][..program.shapes[span.shape as usize].words];
            match formulas.as_mut().filter(|_| lost(choices).next().is_some()) {
                Some(formulas) => self.recompute(span, choices, formulas, &mut ranges),
                None => self.push(span, choices, &mut ranges),
            }
        }
        ranges
    }

    #[inline]
    fn push(&self, span: Span, choices: &[Choice], ranges: &mut Vec<LiveRange>) {
        let (program, Span { start, end, reason, .. }) = (self.builder.program, span);
        let shape = &program.shapes[span.shape as usize];
        let Some(location) = (start < end).then(|| self.builder.location(shape, choices)).flatten()
        else {
            return;
        };
        let variable = program.pieces.data[span.piece].variable;
        let is_before = |it: &&mut LiveRange| {
            (it.end, it.variable) == (start, variable)
                && it.location.expr.fragment() == shape.expr.fragment()
        };
        match ranges.last_mut().filter(is_before) {
            Some(last) if last.location == location => {
                return (last.end, last.reason) = (end, reason);
            }
            Some(last) => last.reason = End::Replaced,
            None => {}
        }
        ranges.push(LiveRange { variable, start, end, location, reason });
    }

    fn recompute(
        &mut self,
        span: Span,
        choices: &[Choice],
        formulas: &mut Formulas,
        ranges: &mut Vec<LiveRange>,
    ) {
        let program = self.builder.program;
        let scope = scope_of(self.body, self.options, program.pieces.data[span.piece].variable);
        let mut next = span.start;
        while let Some(first) = self.runs.first_from(scope, next) {
            let positions = &self.journal.positions;
            let time = positions.partition_point(|&it| it < first);
            let Some(&start) = positions.get(time).filter(|&&it| it < span.end) else { return };
            self.builder.recomputed.clear();
            let mut until = u32::MAX;
            for value in lost(choices) {
                let on_entry = || Found { operand: self.builder.on_entry(value), end: u32::MAX };
                let found = formulas.find(value, time as u32).unwrap_or_else(on_entry);
                until = until.min(found.end);
                self.builder.recomputed.extend(found.operand.map(|it| (value, it)));
            }
            next = positions.get(until as usize).map_or(span.end, |&it| it.min(span.end));
            let end = self.runs.end_before(scope, next);
            let reason = match end {
                _ if end == span.end => span.reason,
                _ if end < next => End::OutOfScope,
                _ => self.cause(positions[until as usize - 1], end),
            };
            self.push(Span { start, end, reason, ..span }, choices, ranges);
        }
    }

    /// Why what held at one position does not at the next.
    fn cause(&self, last: Position, next: Position) -> End {
        let blocks = self.body.blocks.values();
        let block = blocks.partition_point(|it| it.insts.end <= next.inst().index());
        match blocks[block].insts.contains(&last.inst().index()) {
            true => End::Overwritten(last.inst()),
            false => End::Join(Block::new(block)),
        }
    }
}
