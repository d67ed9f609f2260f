//! Messages on standard error.

use super::files::Input;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::io::{self, Write};
use varloc_text::ParseError;

/// Prints a line. If standard error is closed, there is nobody to tell.
pub(super) fn print(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

pub(super) fn warning(message: impl std::fmt::Display) {
    print(&format!("warning: {message}"));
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
        let Ok(text) = varloc_text::decode(&input.bytes) else {
            return SourceError(format!("error: {}:{error}", input.name));
        };
        let offset = text.floor_char_boundary(error.offset);
        let before = text[..offset].rsplit('\n').next().unwrap_or_default();
        let after = text[offset..].lines().next().unwrap_or_default();
        let line = [before.trim_start_matches('\u{feff}'), after].concat();
        if line.is_empty() {
            return SourceError(format!("error: {}:{error}", input.name));
        }
        let column = line.len() - after.len();
        let snippet = Snippet::source(&line)
            .path(&input.name)
            .line_start(error.line)
            .annotation(AnnotationKind::Primary.span(column..column));
        let report = [Level::ERROR.primary_title(&error.message).element(snippet)];
        SourceError(Renderer::plain().render(&report))
    }
}
