//! The report as text.

use crate::Report;
use crate::model::{Against, Coverage, FunctionReport, Gap, Span, State, Unit, Variable};
use std::fmt::{self, Display, Formatter};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(against) = &self.against {
            return self.write_comparison(f, against);
        }
        let unit = if self.unit == Unit::Bytes { "bytes" } else { "instructions" };
        for function in &self.functions {
            let name = if self.is_of_binary { function.title() } else { &function.name };
            writeln!(f, "{name}: {} {unit} in scope", function.coverage)?;
            for variable in &function.variables {
                write_heading(f, function, variable)?;
                match variable.coverage.in_scope {
                    0 => writeln!(f, "no code is left of its scope")?,
                    _ => writeln!(f, "{}", variable.coverage)?,
                }
                for spans in variable.spans.chunk_by(read_alike) {
                    let end = spans[spans.len() - 1].end;
                    write_span(
                        f,
                        function,
                        variable,
                        &Span { end, ..spans[0].clone() },
                        self.unit,
                    )?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "total: {} {unit} in scope", self.coverage)?;
        self.object.map_or(Ok(()), |it| writeln!(f, "the object's own DWARF: {}", it.coverage))
    }
}

impl Report {
    /// Lists the functions and variables that differ.
    fn write_comparison(&self, f: &mut Formatter<'_>, against: &Against) -> fmt::Result {
        let (name, mut counts) = (&against.name, [0; 3]);
        for function in &self.functions {
            let Some(theirs) = function.against else {
                writeln!(f, "{}: {}; not in {name}", function.title(), function.coverage)?;
                continue;
            };
            let order = |it: &Variable| it.coverage.cmp_share(it.against.unwrap_or_default());
            function.variables.iter().for_each(|it| counts[(order(it) as i8 + 1) as usize] += 1);
            let mut changed = function.variables.iter().filter(|it| order(it).is_ne()).peekable();
            if changed.peek().is_some() || function.coverage.cmp_share(theirs).is_ne() {
                writeln!(f, "{}: {}; against {theirs}", function.title(), function.coverage)?;
            }
            for variable in changed {
                write_heading(f, function, variable)?;
                match variable.against {
                    Some(theirs) => writeln!(f, "{}; against {theirs}", variable.coverage)?,
                    None => writeln!(f, "{}; not in {name}", variable.coverage)?,
                }
            }
        }
        against.only_there.iter().try_for_each(|it| writeln!(f, "{it}: only in {name}"))?;
        let [less, same, more] = counts;
        writeln!(
            f,
            "\nvariables: {more} located in more of their scope, {less} in less, {same} the same"
        )?;
        writeln!(
            f,
            "total: {} bytes in scope\n{name}: {} bytes in scope",
            self.coverage, against.coverage
        )
    }
}

/// The text says only where the first of several debug values dropped a variable.
fn read_alike(first: &Span, second: &Span) -> bool {
    let is_dropped = |span: &Span| matches!(span.state, State::Missing(Gap::Dropped { .. }));
    first.end == second.start && is_dropped(first) && is_dropped(second)
}

fn write_heading(
    f: &mut Formatter<'_>,
    function: &FunctionReport,
    variable: &Variable,
) -> fmt::Result {
    write!(f, "  {} (line {}", variable.title(), variable.declared.line)?;
    if let Some(inlined) = variable.inlined.map(|it| &function.inlined[it]) {
        write!(f, ", in {} inlined at line {}", inlined.function, inlined.call.line)?;
        if inlined.copy > 1 {
            write!(f, ", copy {}", inlined.copy)?;
        }
    }
    write!(f, "): ")
}

fn write_span(
    f: &mut Formatter<'_>,
    function: &FunctionReport,
    variable: &Variable,
    span: &Span,
    unit: Unit,
) -> fmt::Result {
    let (first, last) = (&function.instructions[span.start], &function.instructions[span.end - 1]);
    let base = function.address.unwrap_or(0);
    let (start, end) = (base + first.offset, base + last.offset + last.size);
    let range = match unit {
        Unit::Bytes => format!("{start:#x}..{end:#x}"),
        Unit::Instructions => format!("{start}..{end}"),
    };
    write!(f, "    {range:<14} ")?;
    match span.state {
        State::Located { ref location, .. } => writeln!(f, "{location}"),
        State::Missing(gap @ Gap::Unassigned) => {
            writeln!(f, "{}", function.reason(variable, span, gap))
        }
        State::Missing(gap) => writeln!(f, "lost: {}", function.reason(variable, span, gap)),
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let percent =
            (100 * u128::from(self.located)).checked_div(self.in_scope.into()).unwrap_or(100);
        write!(f, "{percent}% located, {} of {}", self.located, self.in_scope)
    }
}
