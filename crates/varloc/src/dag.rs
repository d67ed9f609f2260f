//! `varloc dag`: takes an IR module through the selection DAG.

use crate::{Error, Warning, targets};
use varloc_llvm::{lint, read_verified};
use varloc_passes::Drawing;

/// What [`dag`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DagOptions {
    /// The triple to legalize for, in place of the module's own target.
    pub target: Option<String>,
    /// Whether to draw each stage of each block.
    pub draw: bool,
}

/// A module after the DAG.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selected {
    /// The legalized and scheduled module, as IR.
    pub text: String,
    /// The drawings, if they were asked for.
    pub drawings: Vec<Drawing>,
    /// What is wrong with the input's debug information.
    pub warnings: Vec<Warning>,
}

/// Builds, combines, legalizes and schedules each block of an `.ll` file.
pub fn dag(text: &str, options: &DagOptions) -> Result<Selected, Error> {
    let mut file = read_verified(text)?;
    targets::require_layout(&mut file, options.target.as_deref())?;
    let warnings = lint::ir(&file);
    let drawings = varloc_passes::select(&mut file.program, options.draw)?;
    Ok(Selected { text: file.print(None), drawings, warnings })
}
