//! `varloc frame`: each function's frame, and how each object in it is reached.

use crate::{Error, Frames, Targets};

/// The choices of [`frames_of_ir`] and [`frames_of_mir`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FrameOptions {
    /// The triple to lay frames out for, in place of the module's.
    pub target: Option<String>,
    /// The machines that the module may be for.
    pub targets: Targets,
}

/// Lays out the allocas and `byval` arguments of each function of an `.ll` file.
///
/// # Errors
///
/// If the text is malformed, its target unknown, or a frame beyond that target.
pub fn frames_of_ir(text: &str, options: &FrameOptions) -> Result<Frames, Error> {
    let mut file = varloc_llvm::read_verified(text)?;
    let (triple, target) =
        crate::targets::of_ir(&options.targets, &mut file, options.target.as_deref())?;
    Ok(varloc_report::frames_of_ir(&file, triple, &*target)?)
}

/// Says how each frame object of a `.mir` file is reached. Offsets that the MIR has are kept.
///
/// # Errors
///
/// If the text is malformed, its target unknown, or a frame beyond that target.
pub fn frames_of_mir(text: &str, options: &FrameOptions) -> Result<Frames, Error> {
    let file = varloc_text::read_mir(text)?;
    let triple = options.target.as_deref().or(file.module.triple).ok_or(Error::NoTarget)?;
    let target = crate::targets::of_triple(&options.targets, &file.module, triple)?;
    Ok(varloc_report::frames_of_mir(&file, triple, &*target)?)
}
