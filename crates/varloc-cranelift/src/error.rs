//! The crate's error type.

use cranelift_codegen::CodegenError;
use cranelift_module::ModuleError;

/// Why a function could not be defined, or a unit written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A target, named by its triple, with another machine or object format than those supported.
    #[error(
        "cannot write debug information for {0}: the machine must be x86-64, AArch64 or RISC-V, \
         and a unit's objects ELF or Mach-O"
    )]
    UnsupportedTarget(String),
    /// Something that was recorded does not fit the function.
    #[error("in the debug information of `{function}`: {fault}")]
    Misuse {
        /// The function's name.
        function: String,
        /// What is wrong.
        fault: &'static str,
    },
    /// [`Unit::write`](crate::Unit::write) got the product of another module.
    #[error("the object file does not have the functions that the unit defined")]
    ForeignObject,
    /// With this setting, Cranelift would compile the function a second time.
    #[error("cannot locate variables with `enable_incremental_compilation_cache_checks` set")]
    CacheChecks,
    /// The compiled code could not be put into the context.
    #[error("this version of Cranelift serializes compiled code in a form that is not known")]
    Serialization,
    /// Cranelift refused the function.
    #[error(transparent)]
    Module(Box<ModuleError>),
    /// The types or files are not those of this unit, or DWARF cannot hold them.
    #[error(transparent)]
    Dwarf(#[from] varloc_dwarf::Error),
    /// The object file refused a relocation.
    #[error(transparent)]
    Object(#[from] cranelift_object::object::write::Error),
}

impl From<ModuleError> for Error {
    fn from(error: ModuleError) -> Error {
        Error::Module(Box::new(error))
    }
}

impl From<CodegenError> for Error {
    fn from(error: CodegenError) -> Error {
        ModuleError::Compilation(error).into()
    }
}
