//! An object with no code or data, for DWARF alone to be added to.

use super::tables::{Section, Symbol, Tables};
use super::{ObjectError, write};
use object::write::elf::{Encoder, FileHeader, Sym};
use object::{Endianness, elf};
use varloc_ir::{Linkage, Module};
use varloc_target::Abi;

const STRINGS: usize = 1;
const SYMBOLS: usize = 2;

/// An object with an undefined symbol for each definition that debug information can refer to.
pub fn without_code(module: &Module<'_>, abi: &Abi) -> Result<Vec<u8>, ObjectError> {
    let functions =
        module.functions.iter().filter(|it| it.body.is_some() && it.subprogram.is_some());
    let functions = functions.map(|it| (&*it.name, it.linkage, elf::STT_FUNC));
    let globals = module.globals.iter().filter(|it| it.is_definition).map(|it| {
        (&*it.name, it.linkage, if it.thread_local { elf::STT_TLS } else { elf::STT_OBJECT })
    });

    let mut strings = vec![0];
    let mut symbols = vec![undefined(0, elf::STB_LOCAL, elf::STT_NOTYPE)];
    for (name, linkage, kind) in functions.chain(globals) {
        let binding = match linkage {
            Linkage::AvailableExternally | Linkage::Appending => continue,
            // No other object can define a local symbol, and the link should not fail for that.
            Linkage::Private | Linkage::Internal => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        symbols.push(undefined(strings.len() as u32, binding, kind));
        strings.extend(name.strip_prefix('\u{1}').unwrap_or(name).bytes().chain([0]));
    }

    let endian = if abi.big_endian { Endianness::Big } else { Endianness::Little };
    let (is_64, e_machine) = (abi.address_bits > 32, elf::Machine(abi.elf_machine));
    let encoder = Encoder::new(endian, is_64, e_machine);
    let section = |name: &'static str, header, bytes: Vec<u8>| Section {
        name: name.as_bytes().into(),
        header,
        bytes: bytes.into(),
        relocations: Vec::new(),
    };
    let sections = vec![
        Section::default(),
        section(".strtab", encoder.strtab_section_header(), strings),
        section(".symtab", encoder.symtab_section_header(STRINGS as u32, 1), Vec::new()),
    ];
    let header = FileHeader {
        os_abi: elf::OsAbi(abi.elf_os_abi),
        abi_version: abi.elf_abi_version,
        e_type: elf::ET_REL,
        e_machine,
        e_entry: 0,
        e_flags: elf::FileFlags(abi.elf_flags),
    };
    let (symbol_table, name_table) = (SYMBOLS, STRINGS);
    write::write(Tables { endian, is_64, header, sections, symbols, symbol_table, name_table }, &[])
}

fn undefined(st_name: u32, binding: elf::SymbolBind, kind: elf::SymbolType) -> Symbol<'static> {
    let entry = Sym {
        section: None,
        st_name,
        st_info: binding | kind,
        st_other: Default::default(),
        st_shndx: elf::SHN_UNDEF,
        st_value: 0,
        st_size: 0,
    };
    Symbol { name: b"", entry }
}
