//! Objects are built, and results read back, with the `object` crate's general interfaces.

use super::*;
use object::read::elf::ElfFile32;
use object::write::{self, Comdat, SymbolSection};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, Object, ObjectComdat, ObjectSection,
    ObjectSymbol, RelocationEncoding, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};
use varloc_target::{RelocationKind, Target};

const TARGETS: [(Architecture, Endianness); 3] = [
    (Architecture::Arm, Endianness::Little),
    (Architecture::Arm, Endianness::Big),
    (Architecture::X86_64, Endianness::Little),
];

/// Old DWARF, then a COMDAT function `shared` at offset 4 that refers to `callee`.
fn sample(architecture: Architecture, endian: Endianness) -> Vec<u8> {
    let mut object = write::Object::new(BinaryFormat::Elf, architecture, endian);
    let mut section = |name: &str, kind| {
        let id = object.add_section(Vec::new(), name.into(), kind);
        object.append_section_data(id, &[7; 16], 4);
        id
    };
    let names = section(".debug_names", SectionKind::Debug);
    let frame = section(".debug_frame", SectionKind::Debug);
    let text = section(".text.shared", SectionKind::Text);
    let tls = section(".tdata", SectionKind::Tls);
    object.section_symbol(names);
    let mut symbol = |name: &str, kind, scope, section, value, size| {
        let (name, weak, flags) = (name.into(), false, SymbolFlags::None);
        object.add_symbol(write::Symbol { name, value, size, kind, scope, weak, section, flags })
    };
    let (local, global) = (SymbolScope::Compilation, SymbolScope::Dynamic);
    let start = 4 + u64::from(architecture == Architecture::Arm);
    let shared =
        symbol("shared", SymbolKind::Text, global, SymbolSection::Section(text), start, 12);
    let callee = symbol("callee", SymbolKind::Text, global, SymbolSection::Undefined, 0, 0);
    symbol("counter", SymbolKind::Tls, global, SymbolSection::Section(tls), 8, 4);
    symbol("$t", SymbolKind::Label, local, SymbolSection::Section(text), 0, 0);
    object.add_comdat(Comdat { kind: ComdatKind::Any, symbol: shared, sections: vec![text] });
    for section in [names, frame, text] {
        let (kind, encoding) = (object::RelocationKind::Absolute, RelocationEncoding::Generic);
        let flags = RelocationFlags::Generic { kind, encoding, size: 32 };
        let relocation = write::Relocation { offset: 12, symbol: callee, addend: 0, flags };
        object.add_relocation(section, relocation).unwrap();
    }
    object.write().unwrap()
}

/// The object with new DWARF that refers to `shared`, another debug section and `counter`.
fn rewritten(object: &CodeObject) -> Result<Vec<u8>, ObjectError> {
    let target: &dyn Target = match object.tables.header.e_machine {
        object::elf::EM_ARM => &varloc_target_arm::Arm::little_endian(),
        _ => &varloc_target_x86::X86::new(),
    };
    let symbol = |name| RelocationTarget::Symbol(object.symbol_index(name).unwrap_or(0));
    let text = object.symbol("shared").map_or(SectionId::new(0), |it| it.start.section);

    let relocation =
        |offset, size, target, kind| DebugRelocation { offset, size, target, addend: 2, kind };
    let word = object.address_size();
    let relocations = vec![
        relocation(0, 4, RelocationTarget::Section(text), RelocationKind::Absolute),
        relocation(4, 4, RelocationTarget::DebugSection(".debug_str"), RelocationKind::Absolute),
        relocation(8, word, symbol("counter"), RelocationKind::ThreadOffset),
    ];
    let sections = [
        DebugSection { name: ".debug_info".into(), bytes: vec![0xff; 16], relocations },
        DebugSection {
            name: ".debug_str".into(),
            bytes: b"a\0b\0".into(),
            relocations: Vec::new(),
        },
    ];
    object.with_debug_sections(&sections, &Overwrites::default(), target.abi())
}

/// Each relocation of a section as `target+addend`.
fn relocations(file: &object::File, section: &str) -> Vec<String> {
    let section = file.section_by_name(section).unwrap();
    let describe = |(offset, relocation): (u64, object::Relocation)| {
        let object::RelocationTarget::Symbol(symbol) = relocation.target() else { panic!() };
        let symbol = file.symbol_by_index(symbol).unwrap();
        let name = match symbol.kind() {
            SymbolKind::Section => {
                file.section_by_index(symbol.section_index().unwrap()).unwrap().name()
            }
            _ => symbol.name(),
        };
        let field = section.data().unwrap()[offset as usize..][..4].try_into().unwrap();
        let read = if file.is_little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
        format!("{}+{}", name.unwrap(), relocation.addend() + i64::from(read(field)))
    };
    section.relocations().map(describe).collect()
}

#[test]
fn a_function_is_found_without_its_mode_bit() {
    let bytes = sample(Architecture::Arm, Endianness::Little);
    let object = CodeObject::parse(&bytes, 1).unwrap();
    let code = object.function("shared").unwrap();
    assert_eq!((code.offset, code.size(), code.mode_bit), (4, 12, 1));
    let named =
        code.relocations.iter().map(|it| (it.offset, object.symbol_name(it.symbol as usize)));
    assert_eq!(named.collect::<Vec<_>>(), [(12, "callee".to_owned())]);
    assert!(object.function("callee").is_none() && object.function("counter").is_none());
    assert!(object.symbol("counter").unwrap().thread_local);
}

#[test]
fn dwarf_is_replaced_and_the_rest_survives() {
    for (architecture, endian) in TARGETS {
        let before = sample(architecture, endian);
        let after = rewritten(&CodeObject::parse(&before, 1).unwrap()).unwrap();
        let [before, after] = [&before, &after].map(|it| object::File::parse(&it[..]).unwrap());

        assert!(after.sections().all(|section| !section.name().unwrap().contains("debug_names")));
        for name in [".text.shared", ".debug_frame", ".tdata"] {
            let [old, new] = [&before, &after].map(|file| file.section_by_name(name).unwrap());
            assert_eq!(old.data(), new.data());
            assert_eq!(relocations(&before, name), relocations(&after, name));
        }
        assert_eq!(
            relocations(&after, ".debug_info"),
            [".text.shared+2", ".debug_str+2", "counter+2"]
        );

        let group = after.comdats().next().unwrap();
        assert_eq!(group.name(), Ok("shared"));
        let member = after.section_by_index(group.sections().next().unwrap()).unwrap();
        assert_eq!(member.name(), Ok(".text.shared"));
    }
}

#[test]
fn significant_addresses_follow_their_symbols() {
    let bytes = sample(Architecture::Arm, Endianness::Little);
    let mut object = CodeObject::parse(&bytes, 1).unwrap();
    let mut section = tables::Section { name: b".llvm_addrsig".into(), ..Default::default() };
    section.header.sh_type = object::elf::SectionType(0x6fff_4c03);
    section.bytes = vec![object.symbol_index("callee").unwrap() as u8].into();
    object.tables.sections.push(section);

    let after = rewritten(&object).unwrap();
    let after = ElfFile32::<Endianness>::parse(&after[..]).unwrap();
    let index = after.symbol_by_name("callee").unwrap().index().0;
    assert_ne!(Some(index), object.symbol_index("callee"));
    assert_eq!(after.section_by_name(".llvm_addrsig").unwrap().data().unwrap(), [index as u8]);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let bytes = sample(Architecture::Arm, Endianness::Little);
    for length in 0..bytes.len() {
        assert!(CodeObject::parse(&bytes[..length], 1).is_err());
        for byte in [0, 3, 0xff] {
            let mut damaged = bytes.clone();
            damaged[length] = byte;
            if let Ok(object) = CodeObject::parse(&damaged, 1) {
                object.function("shared");
                rewritten(&object).ok();
            }
        }
    }
}
