//! `varloc why`: where each variable is at a line or an address of a binary, or why it is nowhere.

use crate::binary::{Units, Wanted};
use crate::model::{FunctionReport, Gap, LocationKind, SourceLine, Span, State, Variable};
use crate::sources::SourceFile;
use crate::{Binary, BinaryError};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::str::FromStr;

/// A line that has more copies than this is answered for the first of them.
const MAX_SITES: usize = 6;

/// Where a program is stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At a breakpoint on a line of each file whose path ends so.
    Line {
        /// The end of the path.
        file: String,
        /// From 1.
        line: u64,
    },
    /// At an address, as the binary's own symbols have them.
    Address(u64),
}

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WhyError {
    /// The text is no [`Stop`].
    #[error("expected FILE:LINE, or an address in hexadecimal")]
    Syntax,
    /// No line table names the file.
    #[error("the debug information names no file `{0}`")]
    NoFile(String),
    /// The file has no code there or later.
    #[error("there is no code at or after {file}:{line}")]
    NoCode {
        /// As it was asked for.
        file: String,
        /// As it was asked for.
        line: u64,
    },
    /// No function has the address.
    #[error(
        "no function with debug information is at {0:#x}; from an address in a running or dumped \
         program, subtract where the file was loaded"
    )]
    NoFunction(u64),
    /// No variable of that name is in scope.
    #[error("no variable `{name}` is in scope there; {}", in_scope(.others))]
    NoVariable {
        /// As it was asked for.
        name: String,
        /// Those that are.
        others: Vec<String>,
    },
    /// The binary cannot be read.
    #[error(transparent)]
    Binary(#[from] BinaryError),
}

fn in_scope(names: &[String]) -> String {
    if names.is_empty() { "none is".into() } else { format!("these are: {}", names.join(", ")) }
}

impl FromStr for Stop {
    type Err = WhyError;

    fn from_str(text: &str) -> Result<Stop, WhyError> {
        let stop = match text.rsplit_once(':') {
            Some((file, line)) => {
                let line = line.parse().ok().filter(|&it| it > 0 && !file.is_empty());
                line.map(|line| Stop::Line { file: file.trim_start_matches("./").into(), line })
            }
            None => u64::from_str_radix(text.trim_start_matches("0x"), 16).ok().map(Stop::Address),
        };
        stop.ok_or(WhyError::Syntax)
    }
}

/// A run of a function's code.
struct Site<'a> {
    function: &'a FunctionReport,
    files: &'a [SourceFile],
    address: u64,
    at: usize,
}

impl Binary {
    /// Says in a few lines where each variable is at a stop, or `only` those of one name.
    ///
    /// # Errors
    ///
    /// If there is no code there, no such variable, or the DWARF is corrupt.
    pub fn why(&self, stop: &Stop, only: Option<&str>) -> Result<String, WhyError> {
        let (units, mut text) = (Units::read(self)?, String::new());
        let addresses = match *stop {
            Stop::Address(address) => vec![address],
            Stop::Line { ref file, line } => {
                let all = units.statements(|path| Path::new(path).ends_with(file))?;
                let all = all.ok_or_else(|| WhyError::NoFile(file.clone()))?;
                let next = all.iter().map(|it| it.line).filter(|&it| it >= line).min();
                let next = next.ok_or_else(|| WhyError::NoCode { file: file.clone(), line })?;
                if next != line {
                    _ = writeln!(
                        text,
                        "Line {line} has no code, so a breakpoint on it stops at line {next}."
                    );
                }
                let all: BTreeSet<_> =
                    all.iter().filter(|it| it.line == next).map(|it| it.address).collect();
                all.into_iter().collect()
            }
        };
        let (functions, files) = units.functions(Wanted::At(&addresses))?;
        let (mut sites, mut seen) = (Vec::new(), BTreeSet::new());
        for &address in &addresses {
            let here = functions
                .iter()
                .enumerate()
                .find_map(|(index, it)| Some((index, it.run_at(address)?)));
            // A debugger puts one breakpoint into each copy of a function.
            let here = here.filter(|&(index, at)| {
                seen.insert((index, functions[index].instructions[at].inlined))
            });
            sites.extend(here.map(|(index, at)| Site {
                function: &functions[index],
                files: &files,
                address,
                at,
            }));
        }
        if sites.is_empty() {
            return Err(WhyError::NoFunction(addresses[0]));
        }
        if let Some(name) = only {
            let others: BTreeSet<_> =
                sites.iter().flat_map(Site::variables).map(|it| it.0.name.clone()).collect();
            sites.retain(|site| site.variables().any(|it| it.0.name == name));
            if sites.is_empty() {
                return Err(WhyError::NoVariable {
                    name: name.into(),
                    others: others.into_iter().collect(),
                });
            }
        }
        let answers: Vec<_> = sites.iter().take(MAX_SITES).map(|it| it.answer(only)).collect();
        text += &answers.join("\n");
        if let [next, ..] = sites.get(MAX_SITES..).unwrap_or_default() {
            let more = sites.len() - MAX_SITES;
            _ = writeln!(
                text,
                "\nThe line has {more} more copies. Ask for one by its address, such as {:#x}.",
                next.address
            );
        }
        Ok(text)
    }
}

impl<'a> Site<'a> {
    fn variables(&self) -> impl Iterator<Item = (&'a Variable, &'a Span)> {
        self.function.variables.iter().filter_map(|it| Some((it, it.span_at(self.at)?)))
    }

    fn answer(&self, only: Option<&str>) -> String {
        let (mut text, function) = (String::new(), self.function);
        let shown: Vec<_> =
            self.variables().filter(|it| only.is_none_or(|name| it.0.name == name)).collect();
        let width = shown.iter().map(|it| it.0.title().chars().count()).max().unwrap_or(0);
        for (depth, (frame, _)) in function.frames(self.at).enumerate() {
            let own: Vec<_> = shown.iter().filter(|it| it.0.inlined == frame).collect();
            let name = frame.map_or(function.title(), |it| &function.inlined[it].function);
            let place = self.place(function.nearest_line(self.at, frame).unwrap_or_default());
            match depth {
                0 => _ = writeln!(text, "{name}{place}, {:#x}", self.address),
                _ => _ = writeln!(text, "inlined into {name}{place}"),
            }
            for (variable, span) in own {
                _ = writeln!(text, "  {:width$}  {}", variable.title(), self.state(variable, span));
            }
        }
        if shown.is_empty() { text + "  no variable is in scope\n" } else { text }
    }

    fn place(&self, SourceLine { file, line }: SourceLine) -> String {
        let name = file.and_then(|it| Path::new(&self.files[it].path).file_name());
        name.filter(|_| line > 0)
            .map(|it| format!(" at {}:{line}", it.display()))
            .unwrap_or_default()
    }

    fn state(&self, variable: &Variable, span: &Span) -> String {
        let gap = match span.state {
            State::Located { kind, ref location } => {
                return match kind {
                    LocationKind::Register | LocationKind::Pieces => format!("in {location}"),
                    LocationKind::Memory => format!("in memory, {location}"),
                    LocationKind::Constant => format!("the constant {location}"),
                    LocationKind::Computed => format!("computed as {location}"),
                    LocationKind::EntryValue => format!(
                        "{location}, an entry value: the debugger shows it only if the caller says what it passed"
                    ),
                };
            }
            State::Missing(gap) => gap,
        };
        let mut text = self.function.reason(variable, span, gap);
        if gap != Gap::Unassigned {
            text.insert_str(0, "optimized out: ");
        }
        match self.readable_lines(variable)[..] {
            [] if variable.coverage.located == 0 => text + "; it cannot be read anywhere",
            [] => text + "; it can be read only within lines",
            [only] => format!("{text}; readable at line {only}"),
            [before, after, ..] => format!("{text}; readable at lines {before} and {after}"),
        }
    }

    /// The nearest lines before and after this one at whose breakpoints the variable has a location.
    fn readable_lines(&self, variable: &Variable) -> Vec<u64> {
        let (function, mut is_readable) = (self.function, BTreeMap::new());
        for span in &variable.spans {
            for at in (span.start..span.end).filter(|&it| function.instructions[it].is_statement) {
                let line = function.line_in(at, variable.inlined).map_or(0, |it| it.line);
                is_readable.entry(line).or_insert(matches!(span.state, State::Located { .. }));
            }
        }
        let here = function.nearest_line(self.at, variable.inlined).map_or(0, |it| it.line);
        let lines = || is_readable.iter().filter(|it| *it.1 && *it.0 > 0).map(|it| *it.0);
        [lines().rfind(|&it| it < here), lines().find(|&it| it >= here)]
            .into_iter()
            .flatten()
            .collect()
    }
}
