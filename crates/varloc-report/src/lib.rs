//! Explanations for people: where each variable lives and why it is lost, and what each frame holds.
//!
//! [`variables`] makes the [`Report`] of `varloc report`, and [`frames_of_ir`] and [`frames_of_mir`]
//! the [`Frames`] of `varloc frame`. Each displays as text and serializes as JSON. A [`Binary`] gives
//! the same report from DWARF, and answers `varloc why`.
//!
//! This crate serves the `varloc` command, and may change in any release.

mod binary;
mod compare;
mod frames;
mod gaps;
mod html;
mod inlined;
mod lanes;
mod listing;
mod lookup;
mod model;
mod names;
mod object_dwarf;
mod sources;
mod text;
mod variables;
mod why;

pub use binary::{Binary, BinaryError};
pub use frames::{Frames, frames_of_ir, frames_of_mir};
pub use variables::{Report, variables};
pub use why::{Stop, WhyError};

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A function that was asked for is not in the file.
    #[error("there is no function `{function}`")]
    NoFunction {
        /// Its name.
        function: String,
    },
    /// The binary cannot be read.
    #[error(transparent)]
    Binary(#[from] BinaryError),
    /// The MIR cannot be worked on.
    #[error(transparent)]
    Llvm(#[from] varloc_llvm::Error),
    /// The object cannot be read, or is not this MIR's.
    #[error(transparent)]
    Object(#[from] varloc_object::ObjectError),
}
