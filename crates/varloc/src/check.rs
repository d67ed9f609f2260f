//! `varloc check`: judges a pass by its input and output.

use varloc_check::{DifferentTargets, Options, Report};
use varloc_text::ParseError;

/// Why two files cannot be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The first is not IR.
    #[error("before: {0}")]
    Before(ParseError),
    /// The second is not IR.
    #[error("after: {0}")]
    After(ParseError),
    /// They are for different machines.
    #[error(transparent)]
    Targets(#[from] DifferentTargets),
}

/// Runs each function of two `.ll` files, and compares its behaviour and its variables.
pub fn check(before: &str, after: &str, options: &Options) -> Result<Report, CheckError> {
    let (before, after) =
        rayon::join(|| varloc_text::read_ll(before), || varloc_text::read_ll(after));
    let mut before = before.map_err(CheckError::Before)?;
    let after = after.map_err(CheckError::After)?;
    // A tool that was given the target has written it into its output only.
    let (first, second) = (&before.program.module, &after.program.module);
    if let (None, None, Some(triple)) = (first.triple, first.data_layout, second.triple) {
        _ = before.set_target(triple);
    }
    Ok(varloc_check::check(&before.program, &after.program, options)?)
}
