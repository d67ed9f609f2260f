//! The output of the writer: the bytes of each section, and the relocations that the host's object
//! writer applies.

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
    /// Whether the static base is subtracted, which only
    /// [`Storage::BaseRelative`](varloc_core::source::Storage::BaseRelative) leads to.
    pub is_base_relative: bool,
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

/// The low bits of a gimli symbol number, which encode the kind of relocation.
const KIND_BITS: u32 = 2;
const ADDRESS: usize = 0;
const THREAD_OFFSET: usize = 1;
const BASE_OFFSET: usize = 2;

/// The address in gimli's representation.
pub(crate) fn address(address: Address) -> write::Address {
    with_kind(address, ADDRESS)
}

/// An operand of `DW_OP_addr` that turns the operation into a push of a thread-local offset: gimli
/// has no other operation with a relocated operand.
pub(crate) fn thread_offset(address: Address) -> write::Address {
    with_kind(address, THREAD_OFFSET)
}

/// Like [`thread_offset`], for an offset from the static base.
pub(crate) fn base_offset(address: Address) -> write::Address {
    with_kind(address, BASE_OFFSET)
}

fn with_kind(Address { symbol, offset }: Address, kind: usize) -> write::Address {
    write::Address::Symbol { symbol: symbol.index() << KIND_BITS | kind, addend: offset as i64 }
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

    /// Takes the section that was written, or `None` if it is empty.
    pub(crate) fn finish(&mut self, id: SectionId) -> Option<Section> {
        let mut bytes = self.bytes.take();
        let mut relocations = Vec::with_capacity(self.relocations.len());
        for write::Relocation { offset, size, target, addend, .. } in self.relocations.drain(..) {
            let (target, kind) = match target {
                write::RelocationTarget::Section(id) => {
                    (RelocationTarget::Section(id.name()), ADDRESS)
                }
                write::RelocationTarget::Symbol(symbol) => {
                    let id = SymbolId::new(symbol >> KIND_BITS);
                    match symbol % (1 << KIND_BITS) {
                        THREAD_OFFSET => (RelocationTarget::ThreadSymbol(id), THREAD_OFFSET),
                        kind => (RelocationTarget::Symbol(id), kind),
                    }
                }
            };
            if kind != ADDRESS {
                bytes[offset - 1] = if size == 8 { dw::DW_OP_const8u } else { dw::DW_OP_const4u }.0;
            }
            let is_base_relative = kind == BASE_OFFSET;
            relocations.push(Relocation { offset, size, target, addend, is_base_relative });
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
