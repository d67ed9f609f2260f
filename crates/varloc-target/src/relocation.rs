//! The relocations that debug information needs.

/// What the linker puts in a field of a debug section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationKind {
    /// An address, or an offset in a debug section.
    Absolute,
    /// An offset in the module's thread-local storage.
    ThreadOffset,
    /// An offset from the [static base](crate::Target::static_base).
    StaticBaseOffset,
}

/// One of a machine's ELF relocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RelocationType {
    /// What it computes.
    pub kind: RelocationKind,
    /// The size of the field.
    pub bytes: u8,
    /// Its `r_type`.
    pub number: u32,
}

impl RelocationKind {
    /// The relocation that does this for a field of `bytes`, and has that `r_type`.
    pub const fn numbered(self, bytes: u8, number: u32) -> RelocationType {
        RelocationType { kind: self, bytes, number }
    }
}
