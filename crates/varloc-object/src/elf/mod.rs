//! The ELF object that holds the code: what is in it, and a copy of it with other DWARF.

mod code;
mod compression;
mod debug;
mod empty;
mod globals;
mod old_dwarf;
mod tables;
#[cfg(test)]
mod tests;
mod unwind;
mod write;

pub(crate) use code::FunctionCode;
pub use code::{CodeObject, Place, SectionId, Symbol};
pub(crate) use debug::{DebugRelocation, DebugSection, RelocationTarget};
pub use empty::without_code;
pub use old_dwarf::{DwarfReader, OldDwarf, Unreadable};
pub use unwind::Overwrites;

/// Why an object cannot be read or rewritten.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    /// The file is something else.
    #[error("expected an ELF object file")]
    NotElf,
    /// The file is an executable or a shared library.
    #[error("expected a relocatable object, found a linked file")]
    Linked,
    /// The file's tables do not hold together.
    #[error("the object is damaged or cut short: {0}")]
    Malformed(String),
    /// The file uses something that cannot be carried over.
    #[error("{0} are not supported")]
    Unsupported(String),
    /// The linker may shorten the machine's code, so the object gives no address.
    #[error(
        "on this machine the linker may shorten code, so only the compiler can write DWARF for it; build with `varloc cc`"
    )]
    Relaxed,
    /// The debug information names something that the object does not have.
    #[error("the object has no `{0}`")]
    Missing(String),
    /// The object was not made from this MIR.
    #[error("the object is not this MIR's: {reason}")]
    Mismatch {
        /// The first difference found.
        reason: String,
    },
}

impl From<object::read::Error> for ObjectError {
    fn from(error: object::read::Error) -> Self {
        ObjectError::Malformed(error.to_string())
    }
}
