//! Writes the ELF file that describes code in memory: its addresses, its names and its DWARF.

use crate::object::Resolved;
use crate::{Error, target};
use cranelift_codegen::isa::TargetIsa;
use cranelift_object::object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use cranelift_object::object::{Endianness, elf};
use std::borrow::Cow;
use std::ops::Range;

/// Functions that are no further apart than this share a section. Less could not hold other code.
const MAX_PADDING: u64 = 31;

pub(crate) struct Function<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) code: Range<u64>,
}

pub(crate) fn write(
    isa: &dyn TargetIsa,
    mut functions: Vec<Function<'_>>,
    debug: &[Resolved],
) -> Result<Vec<u8>, Error> {
    functions.sort_by_key(|it| it.code.start);
    let texts: Vec<_> =
        functions.chunk_by(|a, b| b.code.start <= a.code.end + MAX_PADDING).collect();
    let mut bytes = Vec::new();
    let mut file = Writer::new(Endianness::Little, true, &mut bytes);

    file.reserve_file_header();
    let (text_name, mut symbols) = (file.add_section_name(b".text"), Vec::new());
    for &text in &texts {
        let section = Some(file.reserve_section_index());
        for function in text {
            file.reserve_symbol_index(section);
            symbols.push(Sym {
                name: Some(file.add_string(function.name.as_bytes())),
                section,
                st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
                st_other: elf::STV_DEFAULT,
                st_shndx: 0,
                st_value: function.code.start,
                st_size: function.code.end - function.code.start,
            });
        }
    }
    let header = |name, sh_type, sh_offset, sh_size| SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    };
    let texts = texts.iter().map(|text| {
        let (start, end) = (text[0].code.start, text[text.len() - 1].code.end);
        let sh_flags = (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into();
        SectionHeader {
            sh_flags,
            sh_addr: start,
            ..header(text_name, elf::SHT_NOBITS, 0, end - start)
        }
    });
    let mut headers: Vec<_> = texts.collect();
    for section in debug {
        file.reserve_section_index();
        let (name, size) = (file.add_section_name(section.name.as_bytes()), section.bytes.len());
        headers.push(header(name, elf::SHT_PROGBITS, file.reserve(size, 1) as u64, size as u64));
    }
    file.reserve_symtab_section_index();
    file.reserve_strtab_section_index();
    file.reserve_shstrtab_section_index();
    file.reserve_symtab();
    file.reserve_strtab();
    file.reserve_shstrtab();
    file.reserve_section_headers();

    let (e_machine, e_flags) = target::elf_machine(isa);
    let (os_abi, abi_version, e_entry) = Default::default();
    let e_type = elf::ET_EXEC;
    file.write_file_header(&FileHeader {
        os_abi,
        abi_version,
        e_type,
        e_machine,
        e_entry,
        e_flags,
    })?;
    debug.iter().for_each(|it| file.write(&it.bytes));
    file.write_null_symbol();
    symbols.iter().for_each(|it| file.write_symbol(it));
    file.write_strtab();
    file.write_shstrtab();
    file.write_null_section_header();
    headers.iter().for_each(|it| file.write_section_header(it));
    file.write_symtab_section_header(1);
    file.write_strtab_section_header();
    file.write_shstrtab_section_header();
    Ok(bytes)
}
