//! An ELF object as plain tables, the same for both classes and byte orders.

use super::ObjectError;
use object::read::elf::{FileHeader, SectionHeader as _};
use object::write::elf::{self as raw, Rel, SectionHeader, Sym};
use object::{Endian, Endianness, FileKind, elf};
use std::borrow::Cow;

/// Indices are those of the file: entry 0 of each table is the null one.
#[derive(Clone)]
pub(super) struct Tables<'a> {
    pub(super) endian: Endianness,
    pub(super) is_64: bool,
    pub(super) header: raw::FileHeader,
    pub(super) sections: Vec<Section<'a>>,
    pub(super) symbols: Vec<Symbol<'a>>,
    /// The index of the symbol table's section.
    pub(super) symbol_table: usize,
    /// The index of the section that holds the sections' names.
    pub(super) name_table: usize,
}

#[derive(Clone, Default)]
pub(super) struct Section<'a> {
    pub(super) name: Cow<'a, [u8]>,
    pub(super) header: SectionHeader,
    pub(super) bytes: Cow<'a, [u8]>,
    /// The entries of a `SHT_REL` or `SHT_RELA` section.
    pub(super) relocations: Vec<Rel>,
}

#[derive(Clone)]
pub(super) struct Symbol<'a> {
    pub(super) name: &'a [u8],
    pub(super) entry: Sym,
}

impl Section<'_> {
    /// What follows `.debug_` in its name, or `.zdebug_`.
    pub(super) fn dwarf_name(&self) -> Option<&[u8]> {
        self.name.strip_prefix(b".debug_").or(self.name.strip_prefix(b".zdebug_"))
    }

    /// The index of the section that this one's relocations apply to, if it has any.
    pub(super) fn relocated_section(&self) -> Option<usize> {
        let is_relocations = matches!(self.header.sh_type, elf::SHT_REL | elf::SHT_RELA);
        is_relocations.then_some(self.header.sh_info as usize)
    }
}

impl<'a> Tables<'a> {
    /// The number of `size` bytes, at most 8, at an offset.
    pub(super) fn number(&self, bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
        let field = bytes.get(offset..)?.get(..size)?.iter();
        let push = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        Some(if self.endian.is_big_endian() { field.fold(0, push) } else { field.rfold(0, push) })
    }

    /// Fills a field of at most 8 bytes.
    pub(super) fn store(&self, field: &mut [u8], value: u64) {
        field.copy_from_slice(&value.to_le_bytes()[..field.len()]);
        if self.endian.is_big_endian() {
            field.reverse();
        }
    }

    /// Reads the tables, and checks each index that they hold.
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, ObjectError> {
        let tables = match FileKind::parse(bytes) {
            Ok(FileKind::Elf32) => Self::parse_class::<elf::FileHeader32<Endianness>>(bytes),
            Ok(FileKind::Elf64) => Self::parse_class::<elf::FileHeader64<Endianness>>(bytes),
            _ => Err(ObjectError::NotElf),
        }?;
        let is_section = |index: usize| index < tables.sections.len();
        let sections_hold = tables.sections.iter().all(|section| {
            is_section(section.header.sh_link as usize)
                && section.relocated_section().is_none_or(is_section)
                && section.relocations.iter().all(|it| (it.r_sym as usize) < tables.symbols.len())
        });
        let mut homes = tables.symbols.iter().filter_map(|symbol| symbol.entry.section);
        if !sections_hold || !homes.all(|index| is_section(index as usize)) {
            return Err(ObjectError::Malformed("an index is out of range".to_owned()));
        }
        if tables.symbols.is_empty() {
            return Err(ObjectError::Missing(".symtab".to_owned()));
        }
        Ok(tables)
    }

    fn parse_class<Elf: FileHeader<Endian = Endianness>>(
        bytes: &'a [u8],
    ) -> Result<Self, ObjectError> {
        let header = Elf::parse(bytes)?;
        let endian = header.endian()?;
        if header.e_type(endian) != elf::ET_REL {
            return Err(ObjectError::Linked);
        }
        let section_table = header.sections(endian, bytes)?;
        let symbol_table = section_table.symbols(endian, bytes, elf::SHT_SYMTAB)?;

        let mut sections = vec![Section::default()];
        for section in section_table.iter().skip(1) {
            if section.sh_type(endian) == elf::SHT_CREL {
                return Err(ObjectError::Unsupported("compact relocations".to_owned()));
            }
            let rel = section.rel(endian, bytes)?.map_or(&[][..], |(entries, _)| entries);
            let rela = section.rela(endian, bytes)?.map_or(&[][..], |(entries, _)| entries);
            let rel = rel.iter().map(|entry| Rel::from_rel(endian, entry));
            let rela = rela.iter().map(|it| Rel::from_rela(endian, it, header.is_mips64el(endian)));
            sections.push(Section {
                name: section_table.section_name(endian, section)?.into(),
                header: SectionHeader::from_raw(endian, section),
                bytes: section.data(endian, bytes)?.into(),
                relocations: rel.chain(rela).collect(),
            });
        }

        let mut symbols = Vec::new();
        for (index, symbol) in symbol_table.enumerate() {
            let section = symbol_table.symbol_section(endian, symbol, index)?;
            symbols.push(Symbol {
                name: symbol_table.symbol_name(endian, symbol)?,
                entry: Sym::from_raw(endian, symbol, section.map(|section| section.0 as u32)),
            });
        }
        Ok(Tables {
            endian,
            is_64: header.is_type_64(),
            header: raw::FileHeader::from_raw(endian, header),
            sections,
            symbols,
            symbol_table: symbol_table.section().0,
            name_table: header.section_strings_index(endian, bytes)?.0,
        })
    }
}
