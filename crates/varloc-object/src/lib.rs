//! ELF objects in and out.
//!
//! | Step | Item |
//! |---|---|
//! | Read the object that llc made | [`CodeObject`] |
//! | Find each MIR instruction in it, and refuse any difference | [`Matcher`] |
//! | Write DWARF against its symbols | [`Draft`] |
//! | Copy it with that DWARF in place of its own | [`CodeObject::with_debug_info`] |
//!
//! This crate serves the `varloc` command, and may change in any release.

mod dwarf;
mod elf;
mod matching;

pub use dwarf::{DebugInfo, Draft};
pub use elf::{
    CodeObject, DwarfReader, ObjectError, OldDwarf, Overwrites, Place, SectionId, Symbol,
    Unreadable, without_code,
};
pub use matching::{KnownCode, Matcher, Placement};
