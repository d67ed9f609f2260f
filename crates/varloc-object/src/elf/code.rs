//! Finds functions and data in the object.

use super::ObjectError;
use super::tables::Tables;
use object::elf;
use object::{Endian, write::elf::Sym};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_target::{Abi, Relocation};

varloc_core::define_id! {
    /// A section of a [`CodeObject`].
    pub struct SectionId;
}

/// A relocatable ELF object.
pub struct CodeObject<'a> {
    pub(super) tables: Tables<'a>,
    /// The index of each named symbol.
    pub(super) by_name: FxHashMap<&'a [u8], usize>,
    /// For each section that is loaded, its relocations in order.
    relocations: Vec<Vec<Relocation>>,
    /// The target's [`Abi::mode_bit`].
    mode_bit: u64,
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its start, without a function's [mode bit](Abi::mode_bit).
    pub start: Place,
    pub(crate) size: u64,
    pub(crate) thread_local: bool,
}

/// An offset in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The section.
    pub section: SectionId,
    /// The bytes from its start.
    pub offset: u64,
}

/// A function's code.
#[derive(Clone, Debug)]
pub(crate) struct FunctionCode<'a> {
    pub(crate) section: SectionId,
    /// The offset in the section, without the mode bit.
    pub(crate) offset: u64,
    /// The section, up to the function's end.
    pub(crate) section_bytes: &'a [u8],
    /// The symbol's [mode bit](Abi::mode_bit), or 0.
    pub(crate) mode_bit: u64,
    pub(crate) relocations: &'a [Relocation],
}

impl FunctionCode<'_> {
    pub(crate) fn size(&self) -> u64 {
        self.section_bytes.len() as u64 - self.offset
    }
}

impl<'a> CodeObject<'a> {
    /// Reads an object.
    ///
    /// # Errors
    ///
    /// If it is malformed, or for another machine.
    pub fn read(bytes: &'a [u8], abi: &Abi) -> Result<Self, ObjectError> {
        if abi.linker_relaxes {
            return Err(ObjectError::Relaxed);
        }
        let object = CodeObject::parse(bytes, abi.mode_bit)?;
        let same = object.tables.header.e_machine.0 == abi.elf_machine
            && object.is_big_endian() == abi.big_endian
            && u32::from(object.address_size()) * 8 == abi.address_bits;
        let reason = || "it is for another machine".into();
        same.then_some(object).ok_or_else(|| ObjectError::Mismatch { reason: reason() })
    }

    pub(super) fn parse(bytes: &'a [u8], mode_bit: u64) -> Result<Self, ObjectError> {
        let tables = Tables::parse(bytes)?;
        let symbols = tables.symbols.iter().enumerate();
        // The name of a group may be that of a private global, whose own symbol it is not.
        let is_group = |it: u32| tables.sections[it as usize].header.sh_type == elf::SHT_GROUP;
        let by_name = symbols
            .filter(|(_, it)| !it.entry.section.is_some_and(is_group))
            .filter(|(_, it)| {
                !matches!(it.entry.st_info.st_type(), elf::STT_FILE | elf::STT_SECTION)
            })
            .map(|(index, symbol)| (symbol.name, index))
            .collect();

        let mut relocations = vec![Vec::new(); tables.sections.len()];
        for section in &tables.sections {
            let is_loaded =
                |&it: &usize| tables.sections[it].header.sh_flags.contains(elf::SHF_ALLOC);
            let Some(target) = section.relocated_section().filter(is_loaded) else { continue };
            // Type 0 changes nothing, on any machine.
            let entries = section.relocations.iter().filter(|entry| entry.r_type.0 != 0);
            relocations[target].extend(entries.map(|entry| Relocation {
                offset: entry.r_offset,
                kind: entry.r_type.0,
                symbol: entry.r_sym,
                addend: entry.r_addend,
            }));
            relocations[target].sort_by_key(|relocation| relocation.offset);
        }
        Ok(CodeObject { tables, by_name, relocations, mode_bit })
    }

    pub(crate) fn is_big_endian(&self) -> bool {
        self.tables.endian.is_big_endian()
    }

    /// The size of an address in bytes.
    pub(crate) fn address_size(&self) -> u8 {
        if self.tables.is_64 { 8 } else { 4 }
    }

    /// The index of the symbol for an IR name, which has `.L` before it if it is private.
    pub(crate) fn symbol_index(&self, name: &str) -> Option<usize> {
        // A leading byte 1 tells LLVM to use the rest as it is.
        let name = name.strip_prefix('\u{1}').unwrap_or(name);
        let private = || self.by_name.get(format!(".L{name}").as_bytes());
        self.by_name.get(name.as_bytes()).or_else(private).copied()
    }

    /// The name of the symbol at an index.
    pub(crate) fn symbol_name(&self, index: usize) -> String {
        String::from_utf8_lossy(self.tables.symbols[index].name).into_owned()
    }

    /// Where the global or function with this IR name is, if a section of this object has it.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        let index = self.symbol_index(name)?;
        let entry = &self.tables.symbols[index].entry;
        Some(Symbol {
            start: self.place(index)?,
            size: entry.st_size,
            thread_local: entry.st_info.st_type() == elf::STT_TLS,
        })
    }

    /// Whether the object has a symbol for this IR name that it leaves to another to define.
    pub fn is_undefined(&self, name: &str) -> bool {
        let entry = self.symbol_index(name).map(|index| &self.tables.symbols[index].entry);
        entry.is_some_and(|it| it.section.is_none() && it.st_shndx == elf::SHN_UNDEF)
    }

    /// The code of the function with this IR name.
    pub(crate) fn function(&self, name: &str) -> Option<FunctionCode<'_>> {
        let entry = &self.tables.symbols[self.symbol_index(name)?].entry;
        let Symbol { start: Place { section, offset }, size, .. } = self.symbol(name)?;
        let range = offset..offset.checked_add(size)?;
        let contents = &self.tables.sections[section.index()].bytes;
        let section_bytes = contents.get(..range.end.try_into().ok()?)?;
        (entry.st_info.st_type() == elf::STT_FUNC).then(|| FunctionCode {
            section,
            offset,
            section_bytes,
            mode_bit: self.mode_bit_of(entry),
            relocations: within(&self.relocations[section.index()], range),
        })
    }

    /// The symbols of the functions that it defines.
    pub(crate) fn functions(&self) -> impl Iterator<Item = usize> {
        let is_function = |it: &Sym| it.section.is_some() && it.st_info.st_type() == elf::STT_FUNC;
        (0..self.tables.symbols.len())
            .filter(move |&it| is_function(&self.tables.symbols[it].entry))
    }

    /// Where the symbol at an index is, without its [mode bit](Self::mode_bit).
    pub(crate) fn place(&self, index: usize) -> Option<Place> {
        let entry = &self.tables.symbols.get(index)?.entry;
        let section = SectionId::new(entry.section? as usize);
        Some(Place { section, offset: entry.st_value - self.mode_bit(index) })
    }

    /// The bit that a function's address has set to choose its instruction set, or 0.
    pub(crate) fn mode_bit(&self, index: usize) -> u64 {
        self.mode_bit_of(&self.tables.symbols[index].entry)
    }

    pub(crate) fn is_local(&self, index: usize) -> bool {
        self.tables.symbols[index].entry.st_info.st_bind() == elf::STB_LOCAL
    }

    /// The rest of a section, which is empty for one that takes no room in the file.
    pub(crate) fn bytes_from(&self, place: Place) -> &[u8] {
        let bytes = &self.tables.sections[place.section.index()].bytes;
        usize::try_from(place.offset).ok().and_then(|it| bytes.get(it..)).unwrap_or_default()
    }

    pub(crate) fn relocation_at(&self, Place { section, offset }: Place) -> Option<&Relocation> {
        within(&self.relocations[section.index()], offset..offset.checked_add(1)?).first()
    }

    fn mode_bit_of(&self, symbol: &Sym) -> u64 {
        if symbol.st_info.st_type() == elf::STT_FUNC { symbol.st_value & self.mode_bit } else { 0 }
    }
}

/// The part of a sorted list whose offsets are in a range.
fn within(list: &[Relocation], range: Range<u64>) -> &[Relocation] {
    let list = &list[..list.partition_point(|it| it.offset < range.end)];
    &list[list.partition_point(|it| it.offset < range.start)..]
}
