//! Which sections are DWARF, and how new ones and their relocations join the tables.

use super::tables::{Section, Symbol, Tables};
use super::{CodeObject, ObjectError, SectionId};
use object::write::elf::{Encoder, Rel, SectionHeader, Sym};
use object::{Endian, elf};
use rustc_hash::FxHashMap;

const R_AMDGPU_ABS64: elf::RelocationType = elf::RelocationType(3);
const R_AMDGPU_ABS32: elf::RelocationType = elf::RelocationType(6);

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
    /// A global or function, by its IR name.
    Symbol(String),
    /// The start of one of the object's sections.
    Section(SectionId),
    /// The start of another of the added sections, by name.
    DebugSection(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RelocationKind {
    /// An address, or an offset in a debug section.
    Absolute,
    /// An offset in the module's thread-local storage.
    TlsOffset,
}

/// Marks the sections that hold the object's own DWARF or its relocations.
pub(super) fn old_sections(tables: &Tables) -> Vec<bool> {
    let is_dwarf = |section: &Section| {
        let name = section.name.strip_prefix(b".debug_").or(section.name.strip_prefix(b".zdebug_"));
        let is_loaded = section.header.sh_flags.contains(elf::SHF_ALLOC);
        !is_loaded && name.is_some_and(|name| name != b"frame" && name != b"gdb_scripts")
    };
    let sections = &tables.sections;
    let subject = |section: &Section, index| section.relocated_section().unwrap_or(index);
    sections.iter().enumerate().map(|(index, it)| is_dwarf(&sections[subject(it, index)])).collect()
}

/// Appends the sections, their relocations and any section symbols that those need.
pub(super) fn add_sections<'a>(
    object: &CodeObject,
    tables: &mut Tables<'a>,
    sections: &'a [DebugSection],
) -> Result<(), ObjectError> {
    let sections: Vec<_> = sections.iter().filter(|section| !section.bytes.is_empty()).collect();
    let first = tables.sections.len();
    tables.sections.extend(sections.iter().map(|section| data_section(section)));

    let mut section_symbols = SectionSymbols::of(tables);
    let has_addends = !matches!(tables.header.e_machine, elf::EM_ARM | elf::EM_386);
    for (index, section) in (first..).zip(&sections).filter(|(_, it)| !it.relocations.is_empty()) {
        let mut entries = Vec::with_capacity(section.relocations.len());
        for relocation in &section.relocations {
            let (r_sym, offset) = match &relocation.target {
                RelocationTarget::Section(id) => (section_symbols.get(tables, id.index()), 0),
                RelocationTarget::DebugSection(name) => {
                    let position = sections.iter().position(|section| section.name == *name);
                    let position =
                        position.ok_or_else(|| ObjectError::Missing(name.to_string()))?;
                    (section_symbols.get(tables, first + position), 0)
                }
                // Through its section, a function's address has no Thumb bit; and the linker sees
                // that a discarded copy is meant rather than the one that it kept.
                RelocationTarget::Symbol(name) => match object.symbol(name) {
                    Some(symbol) if !symbol.thread_local => {
                        (section_symbols.get(tables, symbol.section.index()), symbol.offset)
                    }
                    _ => {
                        let index = object.symbol_index(name);
                        (index.ok_or_else(|| ObjectError::Missing(name.clone()))? as u32, 0)
                    }
                },
            };
            let r_addend = relocation.addend.wrapping_add_unsigned(offset);
            let r_type = relocation_type(tables.header.e_machine, relocation)?;
            store(tables, index, relocation, if has_addends { 0 } else { r_addend });
            entries.push(Rel { r_offset: relocation.offset, r_sym, r_type, r_addend });
        }
        tables.sections.push(relocation_section(tables, index, entries, has_addends));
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

/// Writes a value into the field that a relocation covers.
fn store(tables: &mut Tables, section: usize, relocation: &DebugRelocation, value: i64) {
    let size = usize::from(relocation.size);
    let field = &mut tables.sections[section].bytes.to_mut()[relocation.offset as usize..][..size];
    field.copy_from_slice(&value.to_le_bytes()[..size]);
    if tables.endian.is_big_endian() {
        field.reverse();
    }
}

fn relocation_type(
    machine: elf::Machine,
    relocation: &DebugRelocation,
) -> Result<elf::RelocationType, ObjectError> {
    use RelocationKind::{Absolute, TlsOffset};
    Ok(match (machine, relocation.kind, relocation.size) {
        (elf::EM_ARM, Absolute, 4) => elf::R_ARM_ABS32,
        (elf::EM_ARM, TlsOffset, 4) => elf::R_ARM_TLS_LDO32,
        (elf::EM_AMDGPU, Absolute, 4) => R_AMDGPU_ABS32,
        (elf::EM_AMDGPU, Absolute, 8) => R_AMDGPU_ABS64,
        (elf::EM_386, Absolute, 4) => elf::R_386_32,
        (elf::EM_386, TlsOffset, 4) => elf::R_386_TLS_LDO_32,
        (elf::EM_X86_64, Absolute, 4) => elf::R_X86_64_32,
        (elf::EM_X86_64, Absolute, 8) => elf::R_X86_64_64,
        (elf::EM_X86_64, TlsOffset, 4) => elf::R_X86_64_DTPOFF32,
        (elf::EM_X86_64, TlsOffset, 8) => elf::R_X86_64_DTPOFF64,
        (_, kind, size) => {
            let what = format!("{size}-byte {kind:?} relocations for ELF machine {}", machine.0);
            return Err(ObjectError::Unsupported(what));
        }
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
