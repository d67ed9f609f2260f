//! All that an ELF file holds outside its debug info, in a form that can be compared.
//!
//! Debug sections and their symbols take up indexes, so each index is replaced by what it names.

use anyhow::{Context, Result, bail, ensure};
use object::elf::{SHF_ALLOC, SHT_GROUP, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB};
use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{
    Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind,
    SymbolIndex,
};
use std::fs;
use std::path::Path;

const BITCODE: &str = ".llvm.lto";

/// Fails unless two files have the same sections, relocations, groups and symbols, in one order.
pub(crate) fn require_same(peer: &Path, ours: &Path) -> Result<()> {
    let (expected, found) = (parts(peer)?, parts(ours)?);
    let files = format!("{} and {} differ", peer.display(), ours.display());
    if let Some((expected, found)) = expected.iter().zip(&found).find(|(a, b)| a != b) {
        ensure!(expected.title == found.title, "{files}: {}, or {}", expected.title, found.title);
        let same = expected.bytes.iter().zip(&found.bytes).take_while(|(a, b)| a == b).count();
        bail!("{files} at byte {same:#x} of {}", found.title);
    }
    ensure!(expected.len() == found.len(), "{files} in how many symbols they have");
    Ok(())
}

/// The same, where each section may be that of either of two files.
pub(crate) fn require_either(peers: [&Path; 2], ours: &Path) -> Result<()> {
    let (first, second, found) = (parts(peers[0])?, parts(peers[1])?, parts(ours)?);
    ensure!([first.len(), second.len()] == [found.len(); 2], "{} has other parts", ours.display());
    for ((own, first), second) in found.iter().zip(&first).zip(&second) {
        ensure!(own == first || own == second, "{} differs in {}", ours.display(), own.title);
    }
    Ok(())
}

/// The bytes of each section of code.
pub(crate) fn code(file: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = fs::read(file)?;
    let file = object::File::parse(&*bytes)?;
    let sections = file.sections().filter(|it| it.kind() == SectionKind::Text && it.size() > 0);
    sections.map(|section| Ok(section.data()?.to_vec())).collect()
}

/// The bytes of each section outside the debug info, in an object of any format.
pub(crate) fn loaded(file: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = std::fs::read(file)?;
    let file = object::File::parse(&*bytes)?;
    let is_debug = |name: &str| name.contains("debug") || name.starts_with("__apple_");
    // This one lists symbols by their indices, and debug sections have symbols too.
    let is_debug = |name: &str| is_debug(name) || name == ".llvm_addrsig";
    let kept = file.sections().filter(|it| !it.name().is_ok_and(is_debug));
    Ok(kept.map(|it| it.data().map(Vec::from)).collect::<Result<_, _>>()?)
}

/// The bitcode in an object that also has machine code. [`require_same`] leaves its bytes out.
pub(crate) fn bitcode(file: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = fs::read(file)?;
    let file = object::File::parse(&*bytes)?;
    Ok(file.section_by_name(BITCODE).map(|it| it.data().map(Vec::from)).transpose()?)
}

/// The size of all debug sections, without their relocations.
pub(crate) fn debug_bytes(file: &Path) -> Result<u64> {
    let bytes = fs::read(file)?;
    let file = object::File::parse(&*bytes)?;
    Ok(file.sections().filter(|it| it.name().is_ok_and(is_debug)).map(|it| it.size()).sum())
}

fn is_debug(section: &str) -> bool {
    section.starts_with(".debug_")
}

/// A section, or a relocation, group or symbol, which has no bytes.
#[derive(PartialEq)]
struct Part {
    title: String,
    bytes: Vec<u8>,
}

impl From<String> for Part {
    fn from(title: String) -> Part {
        Part { title, bytes: Vec::new() }
    }
}

fn parts(path: &Path) -> Result<Vec<Part>> {
    let bytes = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
    match object::File::parse(&*bytes)? {
        object::File::Elf32(file) => elf_parts(&file),
        object::File::Elf64(file) => elf_parts(&file),
        _ => bail!("{} is not ELF", path.display()),
    }
}

fn elf_parts<Elf: FileHeader>(file: &ElfFile<Elf>) -> Result<Vec<Part>> {
    let endian = file.endian();
    let section_name = |index| anyhow::Ok(file.section_by_index(index)?.name()?);
    let describe = |index| {
        let symbol = file.symbol_by_index(index)?;
        let home = symbol.section_index().map(section_name).transpose()?;
        // ThinLTO adds a hash of the module, debug info and all, to a local symbol that others use.
        let name = symbol.name_bytes()?.escape_ascii().to_string();
        let name = name.split_inclusive(".llvm.").next().unwrap_or_default();
        let (address, size) = (symbol.address(), symbol.size());
        anyhow::Ok(format!(
            "`{name}` at {address:#x} of {home:?}, {size} bytes, {:?}",
            symbol.flags()
        ))
    };

    let mut parts = vec![format!("flags {:?}", file.flags()).into()];
    for section in file.sections() {
        let (name, header) = (section.name()?, section.elf_section_header());
        let is_table = [SHT_GROUP, SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB]
            .contains(&header.sh_type(endian));
        if is_debug(name) || is_table && !header.sh_flags(endian).contains(SHF_ALLOC) {
            continue;
        }
        let link = Some(header.sh_link(endian) as usize).filter(|&it| it != 0);
        let link = link.map(|it| section_name(SectionIndex(it))).transpose()?;
        let layout = (section.address(), section.align(), header.sh_entsize(endian).into());
        let title = format!("{name} {:?} {layout:?} {link:?}", section.flags());
        if name == ".llvm_addrsig" {
            parts.push(title.into());
            let mut indexes = gimli::EndianSlice::new(section.data()?, gimli::LittleEndian);
            while !indexes.is_empty() {
                let index = SymbolIndex(gimli::leb128::read::unsigned(&mut indexes)? as usize);
                parts.push(format!("significant address {}", describe(index)?).into());
            }
            continue;
        }
        if name == BITCODE {
            parts.push(title.into());
            continue;
        }
        parts.push(Part { title, bytes: section.data()?.to_vec() });
        parts.push(format!("{name} has {} bytes", section.size()).into());
        for (offset, relocation) in section.relocations() {
            let target = match relocation.target() {
                RelocationTarget::Symbol(index) => describe(index)?,
                other => format!("{other:?}"),
            };
            let (kind, addend) = (relocation.flags(), relocation.addend());
            parts.push(format!("{kind:?} at {offset:#x} of {name}: {target} + {addend}").into());
        }
    }
    let mut debug_groups = Vec::new();
    for group in file.comdats() {
        let members: Vec<_> = group.sections().map(section_name).collect::<Result<_>>()?;
        if members.first().is_some_and(|it| is_debug(it)) {
            debug_groups.push(group.symbol());
        } else {
            parts.push(format!("group {} of {members:?}", group.name()?).into());
        }
    }
    for symbol in file.symbols().filter(|it| !debug_groups.contains(&it.index())) {
        let home = symbol.section_index().map(section_name).transpose()?;
        // A section has a symbol only if a relocation uses that, which may be one in the debug info.
        // So has a label, where the linker may move code.
        let is_label = symbol.is_local() && symbol.name_bytes()?.starts_with(b".L");
        if symbol.kind() != object::SymbolKind::Section && !is_label && !home.is_some_and(is_debug)
        {
            parts.push(format!("symbol {}", describe(symbol.index())?).into());
        }
    }
    Ok(parts)
}
