//! Questions about a function's report that the text, the page and `why` share.

use crate::model::{FunctionReport, Gap, SourceLine, Span, State, Variable};

/// How many instructions either way are searched for one that has a line.
const MAX_DISTANCE: usize = 64;

impl FunctionReport {
    /// Sums up and sorts the variables, and gives each cause its line.
    pub(crate) fn finish(mut self) -> FunctionReport {
        let mut variables = std::mem::take(&mut self.variables);
        variables
            .sort_by_key(|it| (it.inlined, it.parameter.unwrap_or(u64::MAX), it.declared.line));
        for Variable { spans, inlined, declared, .. } in &mut variables {
            for span in spans {
                let State::Missing(gap) = span.state else { continue };
                let line = match gap {
                    Gap::Unassigned => continue,
                    Gap::Dropped { instruction: None } => None,
                    Gap::Moved => self.nearest_line(span.start, *inlined),
                    _ => self.culprit(gap).and_then(|it| self.nearest_line(it, *inlined)),
                };
                span.line = Some(line.unwrap_or(*declared).line);
            }
        }
        FunctionReport { coverage: variables.iter().map(|it| it.coverage).sum(), variables, ..self }
    }

    /// The name that people know it by.
    pub(crate) fn title(&self) -> &str {
        if self.qualified_name.is_empty() { &self.name } else { &self.qualified_name }
    }

    pub(crate) fn run_at(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.address?)?;
        let at = self.instructions.partition_point(|it| it.offset <= offset).checked_sub(1)?;
        (offset - self.instructions[at].offset < self.instructions[at].size).then_some(at)
    }

    /// The frames at an instruction, the innermost first, each with its line.
    pub(crate) fn frames(&self, at: usize) -> impl Iterator<Item = (Option<usize>, SourceLine)> {
        let own = self.instructions.get(at).map(|it| (it.inlined, it.source));
        std::iter::successors(own, |&(call, _)| {
            call.map(|it| (self.inlined[it].parent, self.inlined[it].call))
        })
    }

    /// An instruction's line in a frame, if it is in that one.
    pub(crate) fn line_in(&self, at: usize, frame: Option<usize>) -> Option<SourceLine> {
        self.frames(at).find(|it| it.0 == frame).map(|it| it.1)
    }

    /// That of an instruction, or of the nearest that has one. Outside the frame, it is the line in the
    /// innermost frame that has both.
    pub(crate) fn nearest_line(&self, at: usize, frame: Option<usize>) -> Option<SourceLine> {
        let line = |at| {
            let mut around =
                std::iter::successors(Some(frame), |it| it.map(|it| self.inlined[it].parent));
            around.find_map(|it| self.line_in(at, it)).filter(|it| it.line > 0)
        };
        (0..MAX_DISTANCE).flat_map(|it| [at.saturating_sub(it), at + it]).find_map(line)
    }

    /// The instruction that a gap is blamed on.
    pub(crate) fn culprit(&self, gap: Gap) -> Option<usize> {
        match gap {
            Gap::Overwritten { instruction }
            | Gap::Ended { instruction }
            | Gap::Later { instruction }
            | Gap::Stale { instruction } => Some(instruction),
            Gap::Dropped { instruction } => instruction,
            Gap::LostAtJoin { block } => Some(self.blocks[block].start),
            Gap::Moved | Gap::Unassigned => None,
        }
    }

    /// A gap's cause in words.
    pub(crate) fn reason(&self, variable: &Variable, span: &Span, gap: Gap) -> String {
        let (line, is_of_binary) = (span.line.unwrap_or(0), self.address.is_some());
        let at = if line > 0 { format!(" at line {line}") } else { String::new() };
        let by = variable.passes.as_ref().map(|it| format!(", by {it}")).unwrap_or_default();
        match gap {
            Gap::Overwritten { .. } if is_of_binary => format!("overwritten{at}"),
            Gap::Overwritten { instruction } => {
                format!("overwritten by `{}`{at}", self.instructions[instruction].text)
            }
            Gap::LostAtJoin { .. } if is_of_binary => {
                format!("not in one place on all the paths that meet{at}")
            }
            Gap::LostAtJoin { block } => {
                format!("not in one place on every path to bb.{}{at}", self.blocks[block].number)
            }
            Gap::Dropped { instruction: None } if line > 0 => {
                format!("declared{at}, and removed altogether{by}")
            }
            Gap::Dropped { instruction: None } => format!("removed altogether{by}"),
            Gap::Dropped { .. } if is_of_binary => {
                format!("the value that it first has{at} was deleted{by}")
            }
            Gap::Dropped { .. } => {
                format!("dropped before code generation,{at}").trim_end_matches(',').into()
            }
            Gap::Ended { .. } => {
                format!("its location ends{at}, and the compiler does not say why")
            }
            Gap::Later { .. } => format!("its value is only computed later,{at}"),
            Gap::Moved => format!("the code{at} was moved or merged, so its value is not certain"),
            Gap::Stale { .. } => {
                format!("a store to it was deleted or delayed, so its memory is out of date{at}")
            }
            Gap::Unassigned => "not yet assigned".into(),
        }
    }
}

impl Variable {
    pub(crate) fn title(&self) -> &str {
        if self.name.is_empty() { "(unnamed)" } else { &self.name }
    }

    /// `None` if it is out of scope there.
    pub(crate) fn span_at(&self, at: usize) -> Option<&Span> {
        self.spans.get(self.spans.partition_point(|it| it.end <= at)).filter(|it| it.start <= at)
    }
}
