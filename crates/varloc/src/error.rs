//! Why a command fails.

use crate::{ObjectError, targets};
use varloc_ir::ssa::standard_architectures;
use varloc_text::ParseError;

/// Why a command fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not what was expected.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// The object cannot be read or rewritten.
    #[error(transparent)]
    Object(#[from] ObjectError),
    /// The module does not say what it is for.
    #[error("expected a `target triple` in the module, or `--target`")]
    NoTarget,
    /// The module is for a machine that varloc does not know.
    #[error("unknown target `{triple}`; the known ones are {}", targets::known())]
    UnknownTarget {
        /// The module's triple.
        triple: String,
    },
    /// The target lays out frames, but knows no machine instructions.
    #[error("varloc knows no instructions of `{triple}`; give `emit` or `frame` the IR instead")]
    NoInstructions {
        /// The module's triple.
        triple: String,
    },
    /// The module's functions differ in their registers or encoding.
    #[error("`{function}` is for another processor or wave size than the functions before it")]
    MixedProcessors {
        /// The first that differs.
        function: String,
    },
    /// The sizes of the target's types are not known.
    #[error(
        "unknown target `{triple}`; the known ones are {}, and any whose module has a `target datalayout`",
        standard_architectures().collect::<Vec<_>>().join(", ")
    )]
    UnknownLayout {
        /// The triple.
        triple: String,
    },
    /// The object was not made from this MIR.
    #[error("the object is not this MIR's: {reason}")]
    Mismatch {
        /// The first difference found.
        reason: String,
    },
    /// The code is not PTX.
    #[error("in the PTX, {0}")]
    Ptx(ParseError),
    /// The PTX was not made from this IR.
    #[error("the PTX is not this module's: {reason}")]
    ForeignPtx {
        /// The first difference found.
        reason: String,
    },
    /// Code was given with IR whose target needs MIR for that.
    #[error("expected MIR, or IR for NVPTX, to go with the code; this is IR for `{triple}`")]
    NotNvptx {
        /// The module's triple.
        triple: String,
    },
    /// A function that was asked for is not in the file.
    #[error("there is no function `{function}`")]
    NoFunction {
        /// Its name.
        function: String,
    },
    /// A function's blocks are inconsistent.
    #[error("function `{function}`: {source}")]
    Analysis {
        /// Its name.
        function: String,
        /// What is wrong with it.
        source: varloc_live::HostError,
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
    /// A pass cannot run on this module, or its check fails.
    #[error(transparent)]
    Pass(#[from] varloc_passes::Error),
    /// The debug information cannot be written as DWARF.
    #[error(transparent)]
    Dwarf(#[from] varloc_dwarf::Error),
}
