//! Messages on standard error.

use super::files::Input;
use crate::Warning;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::io::{self, Write};
use varloc_text::ParseError;

/// Prints a line. If standard error is closed, there is nobody to tell.
pub(super) fn print(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

pub(super) fn warn(input: &Input, warnings: &[Warning]) {
    for warning in warnings {
        print(&match warning {
            Warning::Ignored(fault) => render(Level::WARNING, "warning", input, fault),
            _ => format!("warning: {warning}"),
        });
    }
}

pub(super) fn error(error: &anyhow::Error) {
    match error.downcast_ref::<SourceError>() {
        Some(SourceError(rendered)) => print(rendered),
        None => print(&format!("error: {error:#}")),
    }
}

/// An error already rendered with its line of the input.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct SourceError(String);

impl SourceError {
    pub(super) fn new(input: &Input, error: &ParseError) -> Self {
        SourceError(render(Level::ERROR, "error", input, error))
    }
}

fn render(level: Level<'_>, name: &str, input: &Input, error: &ParseError) -> String {
    let Ok(text) = varloc_text::decode(&input.bytes) else {
        return format!("{name}: {}:{error}", input.name);
    };
    let offset = text.floor_char_boundary(error.offset);
    let before = text[..offset].rsplit('\n').next().unwrap_or_default();
    let after = text[offset..].lines().next().unwrap_or_default();
    let line = [before.trim_start_matches('\u{feff}'), after].concat();
    if line.is_empty() {
        return format!("{name}: {}:{error}", input.name);
    }
    let column = line.len() - after.len();
    let snippet = Snippet::source(&line)
        .path(&input.name)
        .line_start(error.line)
        .annotation(AnnotationKind::Primary.span(column..column));
    let report = [level.primary_title(&error.message).element(snippet)];
    Renderer::plain().render(&report)
}
