//! Finds functions and data in the object.

use super::tables::Tables;
use super::{DebugSection, ObjectError, debug, write};
use object::elf;
use object::{Endian, write::elf::Sym};
use rustc_hash::FxHashMap;
use std::ops::Range;

varloc_core::define_id! {
    /// A section of a [`CodeObject`].
    pub(crate) struct SectionId;
}

/// A relocatable ELF object.
pub(crate) struct CodeObject<'a> {
    pub(super) tables: Tables<'a>,
    /// The index of each named symbol.
    pub(super) by_name: FxHashMap<&'a [u8], usize>,
    /// For each section of code, its relocations in order.
    relocations: Vec<Vec<CodeRelocation<'a>>>,
}

/// Where a symbol is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub(crate) section: SectionId,
    /// The offset in the section, without the Thumb bit.
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) thread_local: bool,
}

/// A function's code. The offsets of its relocations count from its start.
#[derive(Clone, Debug)]
pub(crate) struct FunctionCode<'a> {
    /// The offset in the section, without the Thumb bit.
    pub(crate) offset: u64,
    pub(crate) bytes: &'a [u8],
    /// Whether the symbol has the Thumb bit.
    pub(crate) thumb: bool,
    pub(crate) relocations: Vec<CodeRelocation<'a>>,
}

/// A place in the code that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodeRelocation<'a> {
    pub(crate) offset: u64,
    /// The target's name; empty for a section symbol.
    pub(crate) symbol: &'a str,
}

impl<'a> CodeObject<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, ObjectError> {
        let tables = Tables::parse(bytes)?;
        let symbols = tables.symbols.iter().enumerate();
        let by_name = symbols
            .filter(|(_, it)| {
                !matches!(it.entry.st_info.st_type(), elf::STT_FILE | elf::STT_SECTION)
            })
            .map(|(index, symbol)| (symbol.name, index))
            .collect();

        let mut relocations = vec![Vec::new(); tables.sections.len()];
        for section in &tables.sections {
            let is_code =
                |&it: &usize| tables.sections[it].header.sh_flags.contains(elf::SHF_EXECINSTR);
            let Some(target) = section.relocated_section().filter(is_code) else { continue };
            relocations[target].extend(section.relocations.iter().map(|entry| CodeRelocation {
                offset: entry.r_offset,
                symbol:
                    str::from_utf8(tables.symbols[entry.r_sym as usize].name).unwrap_or_default(),
            }));
            relocations[target].sort_by_key(|relocation| relocation.offset);
        }
        Ok(CodeObject { tables, by_name, relocations })
    }

    /// The ELF machine, such as `EM_ARM`.
    pub(crate) fn machine(&self) -> elf::Machine {
        self.tables.header.e_machine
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
    pub(crate) fn symbol(&self, name: &str) -> Option<Symbol> {
        let entry = &self.tables.symbols[self.symbol_index(name)?].entry;
        Some(Symbol {
            section: SectionId::new(entry.section? as usize),
            offset: entry.st_value - u64::from(self.is_thumb(entry)),
            size: entry.st_size,
            thread_local: entry.st_info.st_type() == elf::STT_TLS,
        })
    }

    /// Whether the object has a symbol for this IR name that it leaves to another to define.
    pub(crate) fn is_undefined(&self, name: &str) -> bool {
        let entry = self.symbol_index(name).map(|index| &self.tables.symbols[index].entry);
        entry.is_some_and(|it| it.section.is_none() && it.st_shndx == elf::SHN_UNDEF)
    }

    /// The code of the function with this IR name.
    pub(crate) fn function(&self, name: &str) -> Option<FunctionCode<'_>> {
        let entry = &self.tables.symbols[self.symbol_index(name)?].entry;
        let Symbol { section, offset, size, .. } = self.symbol(name)?;
        let range = offset..offset.checked_add(size)?;
        let contents = &self.tables.sections[section.index()].bytes;
        let bytes = contents.get(range.start.try_into().ok()?..range.end.try_into().ok()?)?;

        let relocations = within(&self.relocations[section.index()], range).iter();
        (entry.st_info.st_type() == elf::STT_FUNC).then(|| FunctionCode {
            offset,
            bytes,
            thumb: self.is_thumb(entry),
            relocations: relocations
                .map(|it| CodeRelocation { offset: it.offset - offset, ..*it })
                .collect(),
        })
    }

    /// The object's bytes, with these sections in place of the DWARF that it had.
    ///
    /// `.debug_frame` is unwind data, and stays.
    pub(crate) fn with_debug_sections(
        &self,
        sections: &[DebugSection],
    ) -> Result<Vec<u8>, ObjectError> {
        let mut tables = self.tables.clone();
        debug::add_sections(self, &mut tables, sections)?;
        write::write(tables, &debug::old_sections(&self.tables))
    }

    fn is_thumb(&self, symbol: &Sym) -> bool {
        self.machine() == elf::EM_ARM
            && symbol.st_info.st_type() == elf::STT_FUNC
            && symbol.st_value & 1 == 1
    }
}

/// The part of a sorted list whose offsets are in a range.
fn within<'r, 'a>(list: &'r [CodeRelocation<'a>], range: Range<u64>) -> &'r [CodeRelocation<'a>] {
    let list = &list[..list.partition_point(|it| it.offset < range.end)];
    &list[list.partition_point(|it| it.offset < range.start)..]
}
