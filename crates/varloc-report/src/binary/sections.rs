//! The debug sections of one ELF file, uncompressed and relocated.

use super::{BinaryError, Reader};
use gimli::{Endianity, RunTimeEndian, SectionId};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind,
    RelocationTarget, SectionKind, elf,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Neither zlib nor zstd gets near this with DWARF.
const MAX_COMPRESSION: u64 = 2000;

pub(super) struct Sections {
    by_name: FxHashMap<String, Vec<u8>>,
    endian: RunTimeEndian,
    pub(super) architecture: Architecture,
    /// The addresses that have code. A function at any other was discarded by the linker.
    pub(super) code: Vec<Range<u64>>,
}

pub(super) fn parse(bytes: &[u8]) -> Result<object::File<'_>, BinaryError> {
    bytes.starts_with(b"\x7fELF").then_some(()).ok_or(BinaryError::NotElf)?;
    Ok(object::File::parse(bytes)?)
}

impl Sections {
    pub(super) fn read(file: &object::File<'_>) -> Result<Sections, BinaryError> {
        let endian =
            if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let (by_name, code) = Default::default();
        let mut own = Sections { by_name, endian, architecture: file.architecture(), code };

        // An object's sections are laid out as a linker might: those of one name, and all code, in a row.
        let (mut starts, mut code_end) = (FxHashMap::default(), 0u64);
        let mut debug = Vec::new();
        for section in file.sections() {
            let name = section.name()?.replacen(".zdebug_", ".debug_", 1);
            let is_code = section.kind() == SectionKind::Text
                || section.kind() == SectionKind::UninitializedData && is_executable(&section);
            if is_code {
                let start = if file.kind() == ObjectKind::Relocatable {
                    code_end
                } else {
                    section.address()
                };
                code_end = start.saturating_add(section.size());
                own.code.push(start..code_end);
                starts.insert(section.index(), start);
            } else if name.starts_with(".debug_") {
                let data = section.compressed_data()?;
                if data.uncompressed_size / MAX_COMPRESSION > data.data.len() as u64 {
                    return Err(BinaryError::Damaged(format!(
                        "`{name}` claims an impossible size"
                    )));
                }
                let bytes = own.by_name.entry(name.clone()).or_default();
                starts.insert(section.index(), bytes.len() as u64);
                bytes.extend_from_slice(&data.decompress()?);
                debug.push((section, name));
            }
        }
        for (section, name) in debug.iter().filter(|_| file.kind() == ObjectKind::Relocatable) {
            let Some(bytes) = own.by_name.get_mut(name) else { continue };
            let bytes = &mut bytes[starts[&section.index()] as usize..];
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let symbol = file.symbol_by_index(index)?;
                let start = symbol.section_index().and_then(|it| starts.get(&it)).unwrap_or(&0);
                let value =
                    start.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend());
                let field = usize::try_from(offset).ok().and_then(|it| bytes.get_mut(it..));
                field
                    .and_then(|it| relocate(it, &relocation, value, own.architecture, endian))
                    .ok_or_else(|| {
                        BinaryError::Damaged(format!("a relocation lies outside `{name}`"))
                    })?;
            }
        }
        Ok(own)
    }

    pub(super) fn has_units(&self) -> bool {
        self.by_name.get(".debug_info").is_some_and(|it| !it.is_empty())
    }

    /// A section of a file of split units, or of any other.
    pub(super) fn get(&self, id: SectionId, is_split: bool) -> Reader<'_> {
        let name = if is_split { id.dwo_name() } else { Some(id.name()) };
        Reader::new(name.and_then(|it| self.by_name.get(it)).map_or(&[], |it| it), self.endian)
    }

    pub(super) fn dwarf(&self, is_split: bool) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) =
            gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.get(id, is_split)));
        dwarf
    }
}

/// In a file of debug information alone, the code's sections have no content.
fn is_executable(section: &object::Section<'_, '_>) -> bool {
    matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_EXECINSTR))
}

/// `None` if the field is cut short. A relocation of a kind that no address of code needs is ignored.
fn relocate(
    field: &mut [u8],
    relocation: &object::Relocation,
    value: u64,
    architecture: Architecture,
    endian: RunTimeEndian,
) -> Option<()> {
    let mut change = |bits: u32, new: &dyn Fn(u64) -> u64| {
        let (field, mask) = (field.get_mut(..bits.div_ceil(8) as usize)?, u64::MAX >> (64 - bits));
        let old = endian.clone().read_uint(field);
        let mut bytes = (old & !mask | new(old & mask) & mask).to_le_bytes();
        let bytes = &mut bytes[..field.len()];
        if endian.is_big_endian() {
            bytes.reverse();
        }
        field.copy_from_slice(bytes);
        Some(())
    };
    let (add, subtract) = (|old: u64| old.wrapping_add(value), |old: u64| old.wrapping_sub(value));
    let is_riscv = matches!(architecture, Architecture::Riscv32 | Architecture::Riscv64);
    let RelocationFlags::Elf { r_type } = relocation.flags() else { return Some(()) };
    match (relocation.kind(), u32::from(relocation.size())) {
        (RelocationKind::Absolute, bits @ 1..=64) if relocation.has_implicit_addend() => {
            change(bits, &add)
        }
        (RelocationKind::Absolute, bits @ 1..=64) => change(bits, &|_| value),
        _ if !is_riscv => Some(()),
        // The linker may shorten code, so each distance in it is a pair of relocations.
        _ => match r_type {
            elf::R_RISCV_ADD8 => change(8, &add),
            elf::R_RISCV_ADD16 => change(16, &add),
            elf::R_RISCV_ADD32 => change(32, &add),
            elf::R_RISCV_ADD64 => change(64, &add),
            elf::R_RISCV_SUB8 => change(8, &subtract),
            elf::R_RISCV_SUB16 => change(16, &subtract),
            elf::R_RISCV_SUB32 => change(32, &subtract),
            elf::R_RISCV_SUB64 => change(64, &subtract),
            elf::R_RISCV_SET_ULEB128 => change_uleb128(field, |_| value),
            elf::R_RISCV_SUB_ULEB128 => change_uleb128(field, subtract),
            _ => Some(()),
        },
    }
}

/// Keeps the number's length, and so its low bits alone.
fn change_uleb128(field: &mut [u8], new: impl Fn(u64) -> u64) -> Option<()> {
    let length = field.iter().take(9).position(|it| it & 0x80 == 0)? + 1;
    let mut value =
        new(field[..length].iter().rev().fold(0, |all, it| all << 7 | u64::from(it & 0x7f)));
    for byte in &mut field[..length] {
        *byte = *byte & 0x80 | value as u8 & 0x7f;
        value >>= 7;
    }
    Some(())
}
