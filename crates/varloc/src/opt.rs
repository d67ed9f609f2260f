//! `varloc opt`: runs passes over an IR module.

use crate::{Error, Warning};
use varloc_llvm::{lint, read_verified};
use varloc_passes::{Pass, Stats};
use varloc_text::DebugFormat;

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
