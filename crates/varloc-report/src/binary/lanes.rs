//! Makes a function's report from its DWARF. In place of instructions it has runs of code, cut wherever a
//! line, a scope or a location starts or ends.

use super::entries::{self, Function, Line};
use super::lines::LineTable;
use crate::listing::Sizes;
use crate::model::{
    Block, Coverage, FunctionReport, Gap, InlinedCall, Instruction, SourceLine, Span, State,
    Variable,
};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_dwarf::causes::{Cause, Kind};

/// No call instruction is longer, so a range that ends this near to a return address ends in the call.
const MAX_CALL_BYTES: u64 = 4;

struct Lanes<'a> {
    function: &'a Function,
    report: FunctionReport,
    start: u64,
    /// For each frame and line: the runs that are there, in order.
    by_line: FxHashMap<(Option<usize>, u64), Vec<usize>>,
}

/// `files` gives each unit's files their numbers in the report.
pub(super) fn function(
    function: &Function,
    lines: &LineTable,
    files: &[Vec<usize>],
) -> FunctionReport {
    let source = |at: Line| SourceLine {
        file: at.file.and_then(|(unit, number)| files[unit].get(number).copied()),
        line: at.line,
    };
    let (declaration, start) = (&function.declaration, function.scopes[0].code[0].start);
    let name = [&declaration.linkage_name, &declaration.name].into_iter().find(|it| !it.is_empty());
    let report = FunctionReport {
        name: name.cloned().unwrap_or_else(|| format!("{start:#x}")),
        source_name: declaration.name.clone(),
        qualified_name: declaration.qualified.clone(),
        declared: source(declaration.at),
        address: Some(start),
        instructions: runs(function, lines, |file, line| {
            source(Line { file: Some((function.unit, file)), line })
        }),
        ..FunctionReport::default()
    };
    let mut lanes = Lanes { function, report, start, by_line: FxHashMap::default() };

    let (mut frames, mut copies) = (Vec::new(), FxHashMap::default());
    for scope in &function.scopes {
        let mut frame = scope.parent.and_then(|it| frames[it]);
        if let Some((name, call)) = &scope.call {
            let copy = *copies.entry(name).and_modify(|it| *it += 1).or_insert(1);
            let (calls, call) = (&mut lanes.report.inlined, source(*call));
            calls.push(InlinedCall { function: name.clone(), copy, call, parent: frame });
            frame = Some(calls.len() - 1);
            for run in scope.code.iter().map(|it| lanes.indices(it)).collect::<Vec<_>>() {
                lanes.report.instructions[run].iter_mut().for_each(|it| it.inlined = frame);
            }
        }
        frames.push(frame);
    }
    for at in 0..lanes.report.instructions.len() {
        for (frame, source) in lanes.report.frames(at) {
            lanes.by_line.entry((frame, source.line)).or_default().push(at);
        }
    }

    let (sizes, mut numbers) =
        (Sizes::new(&lanes.report.instructions), vec![1..; function.scopes.len()]);
    for own in &function.variables {
        let spans = lanes.spans(own, frames[own.scope]);
        let coverage = |span: &Span| {
            let (size, is_located) =
                (sizes.of(span.start..span.end), matches!(span.state, State::Located { .. }));
            Coverage { located: if is_located { size } else { 0 }, in_scope: size }
        };
        lanes.report.variables.push(Variable {
            name: own.declaration.name.clone(),
            declared: source(own.declaration.at),
            parameter: own.is_parameter.then(|| numbers[own.scope].next()).flatten(),
            inlined: frames[own.scope],
            coverage: spans.iter().map(coverage).sum(),
            against: None,
            passes: own.passes.clone(),
            spans,
        });
    }
    lanes.report.finish()
}

fn runs(
    function: &Function,
    lines: &LineTable,
    source: impl Fn(usize, u64) -> SourceLine,
) -> Vec<Instruction> {
    let (code, mut runs) = (&function.scopes[0].code, Vec::new());
    let located = function.variables.iter().flat_map(|it| &it.located).map(|it| &it.0);
    let ranges = function.scopes.iter().flat_map(|it| &it.code).chain(located);
    let mut cuts: Vec<_> = ranges.flat_map(|it| [it.start, it.end]).collect();
    cuts.extend(code.iter().flat_map(|it| lines.within(it)).map(|it| it.address));
    cuts.sort_unstable();
    cuts.dedup();
    for range in code {
        let (mut rows, mut last) = (lines.within(range).iter().peekable(), SourceLine::default());
        let own = &cuts[cuts.partition_point(|&it| it < range.start)
            ..cuts.partition_point(|&it| it <= range.end)];
        for &[start, end] in own.array_windows() {
            let mut is_statement = false;
            while let Some(row) = rows.next_if(|it| it.address <= start) {
                // As in gdb, a statement keeps its address from the rows that follow it there.
                if row.is_statement || !is_statement {
                    (last, is_statement) =
                        (source(row.file, row.line), row.is_statement && row.address == start);
                }
            }
            let (offset, size) = (start - code[0].start, end - start);
            let text = format!("{size} byte{}", if size == 1 { "" } else { "s" });
            runs.push(Instruction {
                offset,
                size,
                text,
                source: last,
                inlined: None,
                is_statement,
            });
        }
    }
    runs
}

impl Lanes<'_> {
    fn indices(&self, code: &Range<u64>) -> Range<usize> {
        let index = |address| {
            self.report.instructions.partition_point(|it| self.start + it.offset < address)
        };
        index(code.start)..index(code.end)
    }

    fn spans(&mut self, variable: &entries::Variable, frame: Option<usize>) -> Vec<Span> {
        let (mut spans, mut located) = (Vec::<Span>::new(), variable.located.iter().peekable());
        let mut last_located = None;
        for range in &self.function.scopes[variable.scope].code {
            let Range { mut start, end } = self.indices(range);
            while start < end {
                while located.next_if(|it| self.indices(&it.0).end <= start).is_some() {}
                let next = located.peek().map(|it| (self.indices(&it.0), &it.1));
                let cut = match next {
                    Some((run, state)) if run.start <= start => {
                        last_located = Some(run.end.min(end) - 1);
                        push(&mut spans, start..run.end.min(end), state.clone());
                        run.end.min(end)
                    }
                    _ => {
                        let cut = next.map_or(end, |it| it.0.start.min(end));
                        self.add_gap(&mut spans, variable, frame, start..cut, last_located);
                        cut
                    }
                };
                start = cut;
            }
        }
        spans
    }

    fn add_gap(
        &mut self,
        spans: &mut Vec<Span>,
        variable: &entries::Variable,
        frame: Option<usize>,
        gap: Range<usize>,
        last_located: Option<usize>,
    ) {
        if variable.causes.is_empty() {
            return push(spans, gap, State::Missing(self.guess(variable, last_located)));
        }
        let mut last = None;
        for at in gap.clone() {
            let line = self.report.nearest_line(at, frame).map_or(0, |it| it.line);
            let count = variable.causes.partition_point(|it| u64::from(it.from_line) <= line);
            let cause = variable.causes[count.saturating_sub(1)];
            let reason = match last {
                Some((same, reason)) if same == cause => reason,
                _ => self.recorded(cause, frame, at),
            };
            last = Some((cause, reason));
            push(spans, at..at + 1, State::Missing(reason));
        }
    }

    /// What the ranges alone suggest.
    fn guess(&self, variable: &entries::Variable, last_located: Option<usize>) -> Gap {
        let Some(instruction) = last_located else {
            return if variable.located.is_empty() {
                Gap::Dropped { instruction: None }
            } else {
                Gap::Unassigned
            };
        };
        let (last, calls) = (&self.report.instructions[instruction], &self.function.calls);
        let end = self.start + last.offset + last.size;
        let next_call = calls.get(calls.partition_point(|&it| it < end));
        match next_call.is_some_and(|&it| it - end < MAX_CALL_BYTES) {
            true => Gap::Overwritten { instruction },
            false => Gap::Ended { instruction },
        }
    }

    /// A cause in terms of the run of its line that is nearest to the gap.
    fn recorded(&mut self, cause: Cause, frame: Option<usize>, at: usize) -> Gap {
        let runs = self.by_line.get(&(frame, cause.line.into())).map_or(&[][..], |it| it);
        let (before, after) = runs.split_at(runs.partition_point(|&it| it < at));
        let earlier = before.last().or(after.first()).copied().unwrap_or(at);
        match cause.kind {
            Kind::Unassigned => Gap::Unassigned,
            Kind::Deleted => Gap::Dropped { instruction: Some(earlier) },
            Kind::Overwritten => Gap::Overwritten { instruction: earlier },
            Kind::Later => Gap::Later { instruction: after.first().copied().unwrap_or(earlier) },
            Kind::Moved => Gap::Moved,
            Kind::Stale => Gap::Stale { instruction: earlier },
            Kind::LostAtJoin => {
                let blocks = &mut self.report.blocks;
                let start = after.first().copied().filter(|&it| it == at).unwrap_or(earlier);
                let block = blocks.iter().rposition(|it| it.start == start).unwrap_or_else(|| {
                    blocks.push(Block {
                        number: blocks.len() as u32,
                        start,
                        end: start,
                        predecessors: Vec::new(),
                    });
                    blocks.len() - 1
                });
                Gap::LostAtJoin { block }
            }
        }
    }
}

fn push(spans: &mut Vec<Span>, run: Range<usize>, state: State) {
    match spans.last_mut() {
        Some(last) if last.end == run.start && last.state == state => last.end = run.end,
        _ => spans.push(Span::new(run, state)),
    }
}
