//! Why a command fails.

use crate::ObjectError;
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
    Object(ObjectError),
    /// The module does not say what it is for.
    #[error("expected a `target triple` in the module, or `--target`")]
    NoTarget,
    /// The module is for a machine that varloc does not know.
    #[error("unknown target `{triple}`; the known ones are {}", known.join(", "))]
    UnknownTarget {
        /// The module's triple.
        triple: String,
        /// The architectures that have a target.
        known: Vec<&'static str>,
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
    /// A binary's debug information cannot be read.
    #[error(transparent)]
    Binary(#[from] crate::BinaryError),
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
    /// A pass cannot run on this module, or its check fails.
    #[error(transparent)]
    Pass(#[from] varloc_passes::Error),
    /// The debug information cannot be written as DWARF.
    #[error(transparent)]
    Dwarf(#[from] varloc_dwarf::Error),
}

impl From<ObjectError> for Error {
    fn from(error: ObjectError) -> Error {
        match error {
            ObjectError::Mismatch { reason } => Error::Mismatch { reason },
            error => Error::Object(error),
        }
    }
}

impl From<varloc_llvm::Error> for Error {
    fn from(error: varloc_llvm::Error) -> Error {
        match error {
            varloc_llvm::Error::Parse(error) => Error::Parse(error),
            varloc_llvm::Error::Function { function, source } => {
                Error::Analysis { function, source }
            }
            varloc_llvm::Error::Frame { function, offset, source } => {
                Error::Frame { function, offset, source }
            }
        }
    }
}

impl From<varloc_ptx::Error> for Error {
    fn from(error: varloc_ptx::Error) -> Error {
        match error {
            varloc_ptx::Error::Parse(error) => Error::Ptx(error),
            varloc_ptx::Error::Mismatch { reason } => Error::ForeignPtx { reason },
            varloc_ptx::Error::Llvm(error) => error.into(),
            varloc_ptx::Error::Dwarf(error) => error.into(),
        }
    }
}

impl From<varloc_report::Error> for Error {
    fn from(error: varloc_report::Error) -> Error {
        match error {
            varloc_report::Error::NoFunction { function } => Error::NoFunction { function },
            varloc_report::Error::Binary(error) => error.into(),
            varloc_report::Error::Llvm(error) => error.into(),
            varloc_report::Error::Object(error) => error.into(),
        }
    }
}
