//! `varloc live`: MIR with the propagated locations written in.

use crate::{Error, Targets, Warning};
use tracing::info_span;
use varloc_llvm::lint;

/// The choices of [`live`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LiveOptions {
    /// Keep each variable out of the blocks beyond its lexical scope. On by default.
    pub scope_pruning: bool,
    /// The machines that the module may be for.
    pub targets: Targets,
}

impl Default for LiveOptions {
    fn default() -> LiveOptions {
        LiveOptions { scope_pruning: true, targets: Targets::default() }
    }
}

/// What [`live`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Propagated {
    /// The MIR.
    pub text: String,
    /// What is wrong with the input's debug information.
    pub warnings: Vec<Warning>,
}

/// Returns the MIR with a `DBG_VALUE` at the start of each block for each variable that has a
/// location there, and one wherever a variable moves. All else is printed as it came.
///
/// # Errors
///
/// If the MIR is malformed or for an unknown target.
pub fn live(mir: &str, options: &LiveOptions) -> Result<Propagated, Error> {
    let file = info_span!("read").in_scope(|| varloc_text::read_mir(mir))?;
    let target = crate::targets::of_module(&options.targets, &file.module)?;
    let text = varloc_llvm::live::propagate(&file, &*target, options.scope_pruning)?;
    Ok(Propagated { text, warnings: lint::mir(&file) })
}
