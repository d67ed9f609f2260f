//! The output of the writer: the bytes of each section, and the relocations that the host's object
//! writer applies.

use gimli::leb128::write::Leb128;
use gimli::write::{self, Writer};
use gimli::{RunTimeEndian, SectionId};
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

/// The address in gimli's representation.
pub(crate) fn address(Address { symbol, offset }: Address) -> write::Address {
    write::Address::Symbol { symbol: symbol.index(), addend: offset as i64 }
}

/// A section being written, from its start to its end.
pub(crate) struct Buffer {
    endian: RunTimeEndian,
    pub(crate) bytes: Vec<u8>,
    pub(crate) relocations: Vec<Relocation>,
}

impl Buffer {
    pub(crate) fn new(endian: RunTimeEndian) -> Buffer {
        Buffer { endian, bytes: Vec::new(), relocations: Vec::new() }
    }

    /// The section that was written, or `None` if it is empty.
    pub(crate) fn finish(self, id: SectionId) -> Option<Section> {
        let Buffer { bytes, relocations, .. } = self;
        (!bytes.is_empty()).then_some(Section { name: id.name(), bytes, relocations })
    }

    /// An unsigned LEB128 number. Most have one byte, for which gimli would call `memcpy`.
    #[inline]
    pub(crate) fn number(&mut self, value: u64) {
        match u8::try_from(value) {
            Ok(byte @ ..0x80) => self.bytes.push(byte),
            _ => Leb128::unsigned(value).bytes().iter().for_each(|&byte| self.bytes.push(byte)),
        }
    }

    /// Sets the 32-bit length at `start` to that of all that follows it.
    pub(crate) fn end_length(&mut self, start: usize) -> write::Result<()> {
        self.write_udata_at(start, (self.len() - start - 4) as u64, 4)
    }

    #[inline]
    fn relocated(&mut self, target: RelocationTarget, addend: i64, size: u8) -> write::Result<()> {
        let offset = self.len();
        self.relocations.push(Relocation { offset, size, target, addend, is_base_relative: false });
        self.write_udata(0, size)
    }
}

impl Writer for Buffer {
    type Endian = RunTimeEndian;

    #[inline]
    fn endian(&self) -> RunTimeEndian {
        self.endian
    }

    #[inline]
    fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> write::Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> write::Result<()> {
        let field = self.bytes.get_mut(offset..offset + bytes.len());
        field.map(|it| it.copy_from_slice(bytes)).ok_or(write::Error::OffsetOutOfBounds)
    }

    #[inline]
    fn write_uleb128(&mut self, value: u64) -> write::Result<()> {
        self.number(value);
        Ok(())
    }

    #[inline]
    fn write_address(&mut self, address: write::Address, size: u8) -> write::Result<()> {
        match address {
            write::Address::Constant(value) => self.write_udata(value, size),
            write::Address::Symbol { symbol, addend } => {
                self.relocated(RelocationTarget::Symbol(SymbolId::new(symbol)), addend, size)
            }
        }
    }

    #[inline]
    fn write_offset(&mut self, offset: usize, section: SectionId, size: u8) -> write::Result<()> {
        self.relocated(RelocationTarget::Section(section.name()), offset as i64, size)
    }
}
