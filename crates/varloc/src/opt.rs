//! `varloc opt`: runs passes over an IR module.

use crate::{Error, Warning, lint};
use rayon::prelude::*;
use varloc_ir::ssa::{Fault, verify};
use varloc_passes::{Pass, Stats};
use varloc_text::{DebugFormat, LlFile, ParseError, read_ll};

/// What [`opt`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OptOptions {
    /// The passes, in order.
    pub passes: Vec<Pass>,
    /// How they run.
    pub pass_options: varloc_passes::Options,
    /// How to write debug records; by default, as the file does.
    pub debug_format: Option<DebugFormat>,
}

/// A module after its passes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The module. Whatever no pass changed is as it came.
    pub text: String,
    /// How often each pass fired.
    pub stats: Stats,
    /// What is wrong with the input's debug information.
    pub warnings: Vec<Warning>,
}

/// Reads an `.ll` file, verifies it, runs passes and prints it.
pub fn opt(text: &str, options: &OptOptions) -> Result<Optimized, Error> {
    let mut file = read_verified(text)?;
    let warnings = lint::ir(&file);
    let stats = varloc_passes::run(&mut file.program, &options.passes, &options.pass_options)?;
    Ok(Optimized { text: file.print(options.debug_format), stats, warnings })
}

/// Fails at the first fault, since passes rely on valid IR.
pub(crate) fn read_verified(text: &str) -> Result<LlFile<'_>, ParseError> {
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
