//! The errors of this crate.

use varloc_ir::ParseError;

/// Why a function cannot be worked on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is not what was expected.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// A machine function is inconsistent.
    #[error("function `{function}`: {source}")]
    Function {
        /// Its name.
        function: String,
        /// What is wrong with it.
        source: varloc_machine::Error,
    },
    /// A function's frame cannot be laid out.
    #[error("function `{function}`: {source}")]
    Frame {
        /// Its name.
        function: String,
        /// Where the object at fault, or else the function, is in the text.
        offset: usize,
        /// What is wrong with it.
        source: varloc_target::FrameError,
    },
}
