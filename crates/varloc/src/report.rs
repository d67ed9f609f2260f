//! `varloc report`: where each variable lives, and why it is lost where it is.

use crate::{Error, Report, Targets};
use tracing::info_span;

/// The choices of [`report`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// Report on this function alone, by its name in the object or in the source.
    pub function: Option<String>,
    /// The machines that the module may be for.
    pub targets: Targets,
}

/// Finds where the variables of a MIR file live. With `code`, it counts in that object's bytes,
/// and also measures the object's own DWARF.
///
/// # Errors
///
/// If an input is malformed, the object is not this MIR's, or there is no such function.
pub fn report(mir: &str, code: Option<&[u8]>, options: &ReportOptions) -> Result<Report, Error> {
    let file = info_span!("read").in_scope(|| varloc_text::read_mir(mir))?;
    let target = crate::targets::of_module(&options.targets, &file.module)?;
    Ok(varloc_report::variables(&file, &*target, code, options.function.as_deref())?)
}
