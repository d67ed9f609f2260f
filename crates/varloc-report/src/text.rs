//! The report as text.

use crate::Report;
use crate::model::{Coverage, FunctionReport, Gap, Span, State, Unit, Variable};
use std::fmt::{self, Display, Formatter};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let unit = if self.unit == Unit::Bytes { "bytes" } else { "instructions" };
        for function in &self.functions {
            writeln!(f, "{}: {} {unit} in scope", function.name, function.coverage)?;
            for variable in &function.variables {
                write_heading(f, function, variable)?;
                for spans in variable.spans.chunk_by(read_alike) {
                    let end = spans[spans.len() - 1].end;
                    write_span(f, function, &Span { end, ..spans[0].clone() }, self.unit)?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "total: {} {unit} in scope", self.coverage)?;
        self.object.map_or(Ok(()), |it| writeln!(f, "the object's own DWARF: {}", it.coverage))
    }
}

/// The text does not say which debug value dropped a variable.
fn read_alike(first: &Span, second: &Span) -> bool {
    let is_dropped = |span: &Span| matches!(span.state, State::Missing(Gap::Dropped { .. }));
    first.end == second.start && is_dropped(first) && is_dropped(second)
}

fn write_heading(
    f: &mut Formatter<'_>,
    function: &FunctionReport,
    variable: &Variable,
) -> fmt::Result {
    let name = if variable.name.is_empty() { "(unnamed)" } else { &variable.name };
    write!(f, "  {name} (line {}", variable.declared.line)?;
    if let Some(inlined) = variable.inlined.map(|it| &function.inlined[it]) {
        write!(f, ", in {} inlined at line {}", inlined.function, inlined.call.line)?;
        if inlined.copy > 1 {
            write!(f, ", copy {}", inlined.copy)?;
        }
    }
    match variable.coverage.in_scope {
        0 => writeln!(f, "): no code is left of its scope"),
        _ => writeln!(f, "): {}", variable.coverage),
    }
}

fn write_span(
    f: &mut Formatter<'_>,
    function: &FunctionReport,
    span: &Span,
    unit: Unit,
) -> fmt::Result {
    let (first, last) = (&function.instructions[span.start], &function.instructions[span.end - 1]);
    let (start, end) = (first.offset, last.offset + last.size);
    let range = match unit {
        Unit::Bytes => format!("{start:#x}..{end:#x}"),
        Unit::Instructions => format!("{start}..{end}"),
    };
    write!(f, "    {range:<14} ")?;
    match span.state {
        State::Located { ref location, .. } => writeln!(f, "{location}"),
        State::Missing(Gap::Overwritten { instruction }) => {
            let by = &function.instructions[instruction];
            match by.source.line {
                0 => writeln!(f, "lost: overwritten by `{}`", by.text),
                line => writeln!(f, "lost: overwritten by `{}` at line {line}", by.text),
            }
        }
        State::Missing(Gap::LostAtJoin { block }) => {
            let number = function.blocks[block].number;
            writeln!(f, "lost: not in one place on every path to bb.{number}")
        }
        State::Missing(Gap::Dropped { .. }) => writeln!(f, "lost: dropped before code generation"),
        State::Missing(Gap::Unassigned) => writeln!(f, "not yet assigned"),
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let percent = (100 * self.located).checked_div(self.in_scope).unwrap_or(100);
        write!(f, "{percent}% located, {} of {}", self.located, self.in_scope)
    }
}
