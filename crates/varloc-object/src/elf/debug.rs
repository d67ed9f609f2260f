//! Which sections are DWARF, and how new ones and their relocations join the tables.

use super::tables::{Section, Symbol, Tables};
use super::{CodeObject, ObjectError, Overwrites, SectionId, unwind, write};
use object::elf;
use object::write::elf::{Encoder, Rel, SectionHeader, Sym};
use rustc_hash::FxHashMap;
use varloc_dwarf::NameIndex;
use varloc_target::{Abi, RelocationKind};

/// A section to add.
#[derive(Clone, Debug, Default)]
pub(crate) struct DebugSection {
    /// Its name, such as `.debug_info`.
    pub(crate) name: String,
    /// Its contents. What a relocation covers is overwritten.
    pub(crate) bytes: Vec<u8>,
    pub(crate) relocations: Vec<DebugRelocation>,
}

/// A field of a [`DebugSection`] that the linker fills in.
#[derive(Clone, Debug)]
pub(crate) struct DebugRelocation {
    pub(crate) offset: u64,
    /// The field's size in bytes.
    pub(crate) size: u8,
    pub(crate) target: RelocationTarget,
    pub(crate) addend: i64,
    pub(crate) kind: RelocationKind,
}

#[derive(Clone, Debug)]
pub(crate) enum RelocationTarget {
    /// One of the object's symbols, by index.
    Symbol(usize),
    /// The start of one of the object's sections.
    Section(SectionId),
    /// The start of another of the added sections, by name.
    DebugSection(&'static str),
}

impl CodeObject<'_> {
    /// The object's bytes, with these sections in place of the DWARF that it had, and compressed if
    /// that was. `.debug_frame` stays, with rules added for the overwrites.
    pub(crate) fn with_debug_sections(
        &self,
        sections: &[DebugSection],
        overwrites: &Overwrites,
        abi: &Abi,
    ) -> Result<Vec<u8>, ObjectError> {
        let mut tables = self.tables.clone();
        if !overwrites.is_empty() {
            unwind::mark_undefined(&mut tables, overwrites)?;
        }
        add_sections(&mut tables, sections, abi)?;
        write::write(tables, &old_sections(&self.tables))
    }

    /// Whether its DWARF has `.debug_aranges`.
    pub(crate) fn has_address_index(&self) -> bool {
        self.has_dwarf_section("aranges")
    }

    /// The index of names that its DWARF has, if that is one that can be written.
    pub(crate) fn name_index(&self) -> Option<NameIndex> {
        let gnu = self.has_dwarf_section("gnu_pubnames").then_some(NameIndex::Gnu);
        gnu.or(self.has_dwarf_section("pubnames").then_some(NameIndex::Standard))
    }

    fn has_dwarf_section(&self, name: &str) -> bool {
        self.tables.sections.iter().any(|it| it.dwarf_name() == Some(name.as_bytes()))
    }
}

/// Marks the sections that hold the object's own DWARF or its relocations.
fn old_sections(tables: &Tables) -> Vec<bool> {
    let is_dwarf = |section: &Section| {
        let name = section.dwarf_name();
        let is_loaded = section.header.sh_flags.contains(elf::SHF_ALLOC);
        !is_loaded && name.is_some_and(|name| name != b"frame" && name != b"gdb_scripts")
    };
    let sections = &tables.sections;
    let subject = |section: &Section, index| section.relocated_section().unwrap_or(index);
    sections.iter().enumerate().map(|(index, it)| is_dwarf(&sections[subject(it, index)])).collect()
}

/// Appends the sections, their relocations and any section symbols that those need.
fn add_sections<'a>(
    tables: &mut Tables<'a>,
    sections: &'a [DebugSection],
    abi: &Abi,
) -> Result<(), ObjectError> {
    let compression = tables.sections.iter().find_map(|section| tables.compression(section));
    let sections: Vec<_> = sections.iter().filter(|section| !section.bytes.is_empty()).collect();
    let first = tables.sections.len();
    tables.sections.extend(sections.iter().map(|section| data_section(section)));

    let mut section_symbols = SectionSymbols::of(tables);
    for (index, section) in (first..).zip(&sections).filter(|(_, it)| !it.relocations.is_empty()) {
        let mut entries = Vec::with_capacity(section.relocations.len());
        let mut bytes = section.bytes.clone();
        for relocation in &section.relocations {
            let r_sym = match relocation.target {
                RelocationTarget::Symbol(index) => index as u32,
                RelocationTarget::Section(id) => section_symbols.get(tables, id.index()),
                RelocationTarget::DebugSection(name) => {
                    let position = sections.iter().position(|section| section.name == name);
                    let position = position.ok_or_else(|| ObjectError::Missing(name.to_owned()))?;
                    section_symbols.get(tables, first + position)
                }
            };
            let (r_offset, r_addend) = (relocation.offset, relocation.addend);
            let field = &mut bytes[r_offset as usize..][..relocation.size.into()];
            tables.store(field, if abi.elf_has_addends { 0 } else { r_addend as u64 });
            let r_type = relocation_type(abi, relocation)?;
            entries.push(Rel { r_offset, r_sym, r_type, r_addend });
        }
        tables.sections[index].bytes = bytes.into();
        tables.sections.push(relocation_section(tables, index, entries, abi.elf_has_addends));
    }
    if let Some(compression) = compression {
        (first..first + sections.len()).for_each(|index| tables.compress(index, compression));
    }
    Ok(())
}

fn data_section(section: &DebugSection) -> Section<'_> {
    let mut header =
        SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..Default::default() };
    if matches!(section.name.as_str(), ".debug_str" | ".debug_line_str") {
        header.sh_flags = elf::SHF_MERGE | elf::SHF_STRINGS;
        header.sh_entsize = 1;
    }
    let (name, bytes) = (section.name.as_bytes().into(), section.bytes.as_slice().into());
    Section { name, header, bytes, relocations: Vec::new() }
}

fn relocation_section<'a>(
    tables: &Tables,
    subject: usize,
    relocations: Vec<Rel>,
    has_addends: bool,
) -> Section<'a> {
    let encoder = Encoder::new(tables.endian, tables.is_64, tables.header.e_machine);
    let mut header = encoder.relocation_section_header(has_addends);
    header.sh_flags = elf::SHF_INFO_LINK;
    header.sh_link = tables.symbol_table as u32;
    header.sh_info = subject as u32;
    let prefix: &[u8] = if has_addends { b".rela" } else { b".rel" };
    let name = [prefix, &tables.sections[subject].name].concat().into();
    Section { name, header, relocations, ..Section::default() }
}

fn relocation_type(
    abi: &Abi,
    &DebugRelocation { kind, size, .. }: &DebugRelocation,
) -> Result<elf::RelocationType, ObjectError> {
    let known = abi.elf_relocations.iter().find(|it| (it.kind, it.bytes) == (kind, size));
    known.map(|it| elf::RelocationType(it.number)).ok_or_else(|| {
        let machine = abi.elf_machine;
        ObjectError::Unsupported(format!(
            "{size}-byte {kind:?} relocations for ELF machine {machine}"
        ))
    })
}

/// The symbol that stands for each section.
struct SectionSymbols(FxHashMap<usize, u32>);

impl SectionSymbols {
    fn of(tables: &Tables) -> Self {
        let symbols = (0..).zip(&tables.symbols);
        let symbols = symbols.filter(|(_, it)| it.entry.st_info.st_type() == elf::STT_SECTION);
        Self(symbols.filter_map(|(index, it)| Some((it.entry.section? as usize, index))).collect())
    }

    /// Adds the symbol if the object has none.
    fn get(&mut self, tables: &mut Tables, section: usize) -> u32 {
        *self.0.entry(section).or_insert_with(|| {
            let entry = Sym {
                section: Some(section as u32),
                st_name: 0,
                st_info: elf::STB_LOCAL | elf::STT_SECTION,
                st_other: Default::default(),
                st_shndx: elf::SHN_UNDEF,
                st_value: 0,
                st_size: 0,
            };
            tables.symbols.push(Symbol { name: b"", entry });
            tables.symbols.len() as u32 - 1
        })
    }
}
