//! Writes the tables as a file, leaving sections out and renumbering all that refers to the rest.

use super::ObjectError;
use super::tables::{Section, Symbol, Tables};
use gimli::leb128;
use object::write::elf::{Encoder, FileHeaderLayout};
use object::{Endian, Endianness, elf};

/// The symbols whose addresses matter to the program, as LEB128 indices.
const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);

/// No section's place in the file needs more alignment than this, whatever its address needs.
const MAX_FILE_ALIGNMENT: u64 = 4096;

/// The file's bytes, without the sections marked in `removed` or the symbols defined in them.
pub(super) fn write(mut tables: Tables, removed: &[bool]) -> Result<Vec<u8>, ObjectError> {
    let mut removed = removed.to_vec();
    removed.resize(tables.sections.len(), false);
    for (index, section) in tables.sections.iter().enumerate() {
        if section.header.sh_type == elf::SHT_GROUP {
            let mut members = words(section, tables.endian).skip(1);
            removed[index] = members.all(|member| removed.get(member as usize) == Some(&true));
        }
    }
    let sections = Renumbering::new(removed.len(), (0..removed.len()).filter(|&it| !removed[it]));
    let symbols = renumber_symbols(&mut tables, &sections);
    tables.symbol_table = sections.require(tables.symbol_table as u32)? as usize;
    tables.name_table = sections.require(tables.name_table as u32)? as usize;

    let mut removed = removed.into_iter();
    tables.sections.retain(|_| removed.next() == Some(false));
    for section in &mut tables.sections {
        renumber_references(section, &sections, &symbols, tables.endian)?;
    }
    let encoder = Encoder::new(tables.endian, tables.is_64, tables.header.e_machine);
    encode_symbols(&mut tables, encoder);
    encode_names(&mut tables);
    lay_out(tables, encoder)
}

/// The new index of each entry of a table, if it stays.
struct Renumbering(Vec<Option<u32>>);

impl Renumbering {
    fn new(count: usize, order: impl Iterator<Item = usize>) -> Self {
        let mut indices = vec![None; count];
        for (new, old) in (0..).zip(order) {
            indices[old] = Some(new);
        }
        Renumbering(indices)
    }

    fn get(&self, old: u32) -> Option<u32> {
        *self.0.get(old as usize)?
    }

    fn require(&self, old: u32) -> Result<u32, ObjectError> {
        let message = "references into debug sections from other sections";
        self.get(old).ok_or_else(|| ObjectError::Unsupported(message.to_owned()))
    }
}

fn is_local(symbol: &Symbol) -> bool {
    symbol.entry.st_info.st_bind() == elf::STB_LOCAL
}

fn renumber_symbols(tables: &mut Tables, sections: &Renumbering) -> Renumbering {
    let old = std::mem::take(&mut tables.symbols);
    let stays = |&it: &usize| old[it].entry.section.is_none_or(|home| sections.get(home).is_some());
    let mut order: Vec<usize> = (0..old.len()).filter(stays).collect();
    order.sort_by_key(|&index| !is_local(&old[index]));
    for &index in &order {
        let mut symbol = old[index].clone();
        symbol.entry.section = symbol.entry.section.and_then(|home| sections.get(home));
        tables.symbols.push(symbol);
    }
    Renumbering::new(old.len(), order.into_iter())
}

fn renumber_references(
    section: &mut Section,
    sections: &Renumbering,
    symbols: &Renumbering,
    endian: Endianness,
) -> Result<(), ObjectError> {
    section.header.sh_link = sections.require(section.header.sh_link)?;
    if section.relocated_section().is_some() || section.header.sh_flags.contains(elf::SHF_INFO_LINK)
    {
        section.header.sh_info = sections.require(section.header.sh_info)?;
    }
    for relocation in &mut section.relocations {
        relocation.r_sym = symbols.require(relocation.r_sym)?;
    }
    if section.header.sh_type == elf::SHT_GROUP {
        section.header.sh_info = symbols.require(section.header.sh_info)?;
        let flags = words(section, endian).take(1);
        let members = words(section, endian).skip(1).filter_map(|member| sections.get(member));
        section.bytes = flags.chain(members).flat_map(|word| word_bytes(word, endian)).collect();
    } else if section.header.sh_type == SHT_LLVM_ADDRSIG {
        let mut old = gimli::EndianSlice::new(&section.bytes, gimli::LittleEndian);
        let mut new = Vec::new();
        while let Ok(index) = leb128::read::unsigned(&mut old) {
            if let Some(index) = index.try_into().ok().and_then(|index| symbols.get(index)) {
                new.extend_from_slice(leb128::write::Leb128::unsigned(index.into()).bytes());
            }
        }
        section.bytes = new.into();
    }
    Ok(())
}

fn words<'s>(section: &'s Section, endian: Endianness) -> impl Iterator<Item = u32> + 's {
    let from = if endian.is_big_endian() { u32::from_be_bytes } else { u32::from_le_bytes };
    section.bytes.as_chunks().0.iter().map(move |&bytes| from(bytes))
}

fn word_bytes(word: u32, endian: Endianness) -> [u8; 4] {
    if endian.is_big_endian() { word.to_be_bytes() } else { word.to_le_bytes() }
}

fn encode_symbols(tables: &mut Tables, encoder: Encoder<Endianness>) {
    let (mut entries, mut large_indices) = (Vec::new(), Vec::new());
    for symbol in &tables.symbols {
        large_indices.push(encoder.symbol(&mut entries, &symbol.entry));
    }
    let table = &mut tables.sections[tables.symbol_table];
    table.header.sh_info = tables.symbols.partition_point(is_local) as u32;
    table.bytes = entries.into();

    let is_extension = |section: &Section| section.header.sh_type == elf::SHT_SYMTAB_SHNDX;
    if large_indices.iter().any(Option::is_some) && !tables.sections.iter().any(is_extension) {
        let header = encoder.symtab_shndx_section_header(tables.symbol_table as u32);
        tables.sections.push(Section {
            name: b".symtab_shndx".into(),
            header,
            ..Default::default()
        });
    }
    if let Some(extension) = tables.sections.iter_mut().find(|section| is_extension(section)) {
        let indices = large_indices.iter().map(|index| index.unwrap_or(0));
        extension.bytes = indices.flat_map(|index| word_bytes(index, encoder.endian())).collect();
    }
}

/// Appends the new sections' names. The old table stays, since symbols may share it.
fn encode_names(tables: &mut Tables) {
    let mut names = tables.sections[tables.name_table].bytes.to_vec();
    for section in tables.sections.iter_mut().skip(1).filter(|it| it.header.sh_name == 0) {
        section.header.sh_name = names.len() as u32;
        names.extend(section.name.iter().chain(b"\0"));
    }
    tables.sections[tables.name_table].bytes = names.into();
}

fn lay_out(mut tables: Tables, encoder: Encoder<Endianness>) -> Result<Vec<u8>, ObjectError> {
    let align = |file: &mut Vec<u8>, alignment: u64| {
        let alignment = alignment.clamp(1, MAX_FILE_ALIGNMENT) as usize;
        file.resize(file.len().next_multiple_of(alignment), 0);
        file.len() as u64
    };
    let mut file = vec![0; encoder.file_header_size() as usize];
    for section in &mut tables.sections[1..] {
        section.header.sh_offset = align(&mut file, section.header.sh_addralign);
        if section.relocated_section().is_none() {
            file.extend_from_slice(&section.bytes);
        }
        for relocation in &section.relocations {
            encoder.relocation(&mut file, section.header.sh_type == elf::SHT_RELA, relocation);
        }
        if section.header.sh_type != elf::SHT_NOBITS {
            section.header.sh_size = file.len() as u64 - section.header.sh_offset;
        }
    }

    let layout = FileHeaderLayout {
        e_shoff: align(&mut file, encoder.address_size()),
        section_num: tables.sections.len() as u32,
        shstrtab_index: tables.name_table as u32,
        ..Default::default()
    };
    encoder.null_section_header(&mut file, &layout);
    for section in &tables.sections[1..] {
        encoder.section_header(&mut file, &section.header);
    }
    let mut header = Vec::new();
    encoder
        .file_header(&mut header, &tables.header, &layout)
        .map_err(|error| ObjectError::Malformed(error.to_string()))?;
    file[..header.len()].copy_from_slice(&header);
    Ok(file)
}
