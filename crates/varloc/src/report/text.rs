//! The report as text.

use super::{Coverage, FunctionReport, Report, Span, State, VariableReport};
use std::fmt::{self, Display, Formatter};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let unit = if self.in_bytes { "bytes" } else { "instructions" };
        for function in &self.functions {
            writeln!(f, "{}: {} {unit} in scope", function.name, function.coverage())?;
            for variable in &function.variables {
                write_variable(f, variable, self.in_bytes)?;
            }
            writeln!(f)?;
        }
        let total: Coverage = self.functions.iter().map(FunctionReport::coverage).sum();
        writeln!(f, "total: {total} {unit} in scope")
    }
}

fn write_variable(f: &mut Formatter<'_>, variable: &VariableReport, in_bytes: bool) -> fmt::Result {
    write!(f, "  {} (line {}", variable.name, variable.line)?;
    if let Some((callee, line)) = &variable.inlined_from {
        write!(f, ", in {callee} inlined at line {line}")?;
    }
    writeln!(f, "): {}", variable.coverage)?;
    for Span { start, end, state } in &variable.spans {
        let range =
            if in_bytes { format!("{start:#x}..{end:#x}") } else { format!("{start}..{end}") };
        write!(f, "    {range:<14} ")?;
        match state {
            State::At(location) => writeln!(f, "{location}"),
            State::Overwritten { by } => writeln!(f, "lost: overwritten by {by}"),
            State::LostAtJoin { block } => {
                writeln!(f, "lost: not in one place on every path to bb.{block}")
            }
            State::Dropped => writeln!(f, "lost: dropped before code generation"),
            State::Unassigned => writeln!(f, "not yet assigned"),
        }?;
    }
    Ok(())
}

impl FunctionReport {
    fn coverage(&self) -> Coverage {
        self.variables.iter().map(|variable| variable.coverage).sum()
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let percent = (100 * self.located).checked_div(self.in_scope).unwrap_or(100);
        write!(f, "{percent}% located, {} of {}", self.located, self.in_scope)
    }
}

impl std::iter::Sum for Coverage {
    fn sum<I: Iterator<Item = Coverage>>(parts: I) -> Coverage {
        parts.fold(Coverage::default(), |sum, part| Coverage {
            located: sum.located + part.located,
            in_scope: sum.in_scope + part.in_scope,
        })
    }
}
