//! Finished sections: bytes, and the relocations that the host's object writer applies.

use gimli::write::{self, EndianVec, RelocateWriter};
use gimli::{RunTimeEndian, SectionId, constants as dw};
use varloc_core::source::{Address, SymbolId};

/// A section of DWARF.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// Its name in an ELF file, such as `.debug_info`.
    pub name: &'static str,
    /// Its content, with zeros where the relocations go.
    pub bytes: Vec<u8>,
    /// The relocations, sorted by offset.
    pub relocations: Vec<Relocation>,
}

/// A field of a [`Section`] that the linker fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// The field's first byte.
    pub offset: usize,
    /// The field's size in bytes.
    pub size: u8,
    /// What the field refers to.
    pub target: RelocationTarget,
    /// Added to the target.
    pub addend: i64,
}

/// What a [`Relocation`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// A symbol's address.
    Symbol(SymbolId),
    /// A thread-local symbol's offset in its module's block.
    ThreadSymbol(SymbolId),
    /// The start of the [`Section`] with this name.
    Section(&'static str),
}

/// The address as gimli carries it. The symbol's low bit tells a thread-local one.
pub(crate) fn address(address: Address) -> write::Address {
    write::Address::Symbol { symbol: address.symbol.index() * 2, addend: address.offset as i64 }
}

/// An operand of `DW_OP_addr` that turns the operation into a push of a thread-local offset: gimli
/// has no other operation with a relocated operand.
pub(crate) fn thread_offset(address: Address) -> write::Address {
    write::Address::Symbol { symbol: address.symbol.index() * 2 + 1, addend: address.offset as i64 }
}

/// A section being written.
#[derive(Clone)]
pub(crate) struct Buffer {
    bytes: EndianVec<RunTimeEndian>,
    pub(crate) relocations: Vec<write::Relocation>,
}

impl Buffer {
    pub(crate) fn new(endian: RunTimeEndian) -> Buffer {
        Buffer { bytes: EndianVec::new(endian), relocations: Vec::new() }
    }

    /// Takes out what was written, unless that is nothing.
    pub(crate) fn finish(&mut self, id: SectionId) -> Option<Section> {
        let mut bytes = self.bytes.take();
        let mut relocations = Vec::with_capacity(self.relocations.len());
        for write::Relocation { offset, size, target, addend, .. } in self.relocations.drain(..) {
            let target = match target {
                write::RelocationTarget::Section(id) => RelocationTarget::Section(id.name()),
                write::RelocationTarget::Symbol(symbol) if symbol % 2 == 0 => {
                    RelocationTarget::Symbol(SymbolId::new(symbol / 2))
                }
                write::RelocationTarget::Symbol(symbol) => {
                    let push = if size == 8 { dw::DW_OP_const8u } else { dw::DW_OP_const4u };
                    bytes[offset - 1] = push.0;
                    RelocationTarget::ThreadSymbol(SymbolId::new(symbol / 2))
                }
            };
            relocations.push(Relocation { offset, size, target, addend });
        }
        relocations.sort_by_key(|relocation| relocation.offset);
        (!bytes.is_empty()).then_some(Section { name: id.name(), bytes, relocations })
    }
}

impl RelocateWriter for Buffer {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}
