//! Parses an IR file and verifies it, so that later stages can assume that it is well formed.

use rayon::prelude::*;
use varloc_ir::ssa::{Fault, verify};
use varloc_text::{LlFile, ParseError, read_ll};

/// Reads an `.ll` file.
///
/// # Errors
///
/// At the first fault of syntax, or the first that the verifier finds.
pub fn read_verified(text: &str) -> Result<LlFile<'_>, ParseError> {
    let file = read_ll(text)?;
    let _span = tracing::info_span!("verify").entered();
    let bodies = &file.program.bodies;
    let first = |(index, body)| Some((index, *verify(body).first()?));
    let Some((index, Fault { block, item, kind, .. })) =
        bodies.par_iter().enumerate().find_map_first(first)
    else {
        return Ok(file);
    };
    let span = item.or(bodies[index].items(block).next()).and_then(|item| file.span(index, item));
    Err(ParseError::at(text, span.unwrap_or_default().start as usize, kind.to_string()))
}
