//! Reads the DWARF that an object came with.

use super::{CodeObject, ObjectError, Place, SectionId};
use gimli::{EndianSlice, RelocateReader, RunTimeEndian, UnitRef};
use object::elf;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// An object's DWARF, read as if its loaded sections lay one after another.
pub struct OldDwarf<'a> {
    endian: RunTimeEndian,
    /// The address that each section is given, and the end of the last. Nothing is at 0.
    bases: Vec<u64>,
    sections: Vec<Contents<'a>>,
}

struct Contents<'a> {
    /// What follows `.debug_`.
    name: &'a [u8],
    bytes: Cow<'a, [u8]>,
    /// Each relocated offset in order, and what to add there.
    added: Vec<(u64, u64)>,
}

/// Why the DWARF cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// A section cannot be had from the object.
    #[error(transparent)]
    Object(#[from] ObjectError),
    /// The DWARF is malformed.
    #[error(transparent)]
    Dwarf(#[from] gimli::Error),
}

#[derive(Clone, Copy, Debug)]
pub struct Relocations<'a>(&'a [(u64, u64)]);

/// What gimli reads an [`OldDwarf`] through.
pub type DwarfReader<'a> = RelocateReader<EndianSlice<'a, RunTimeEndian>, Relocations<'a>>;

impl<'a> OldDwarf<'a> {
    /// Decompresses the debug sections, and reads their relocations.
    pub fn load(object: &'a CodeObject<'_>) -> Result<Self, Unreadable> {
        let tables = &object.tables;
        let (mut bases, mut next) = (Vec::new(), 1u64);
        let mut relocations = FxHashMap::default();
        for section in &tables.sections {
            bases.push(next);
            if section.header.sh_flags.contains(elf::SHF_ALLOC) {
                next = next.saturating_add(section.header.sh_size).saturating_add(1);
            }
            relocations.extend(section.relocated_section().map(|it| (it, &section.relocations)));
        }
        bases.push(next);
        let mut sections = Vec::new();
        for (index, section) in tables.sections.iter().enumerate() {
            let Some(name) = section.dwarf_name() else { continue };
            let entries = relocations.get(&index).into_iter().copied().flatten().map(|it| {
                let symbol = &tables.symbols[it.r_sym as usize].entry;
                let home = symbol.section.map(|home| home as usize);
                let start = match home.map(|home| (home, tables.sections[home].header.sh_flags)) {
                    Some((home, flags)) if flags.contains(elf::SHF_ALLOC) => bases[home],
                    Some(_) => 0,
                    None => return (it.r_offset, 0),
                };
                (it.r_offset, start.wrapping_add(symbol.st_value).wrapping_add_signed(it.r_addend))
            });
            let mut added: Vec<_> = entries.collect();
            added.sort_unstable();
            sections.push(Contents { name, bytes: tables.contents(section)?, added });
        }
        let endian =
            if object.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Ok(OldDwarf { endian, bases, sections })
    }

    /// Visits the units in order.
    pub fn for_each_unit(
        &self,
        mut visit: impl FnMut(UnitRef<'_, DwarfReader<'_>>) -> gimli::Result<()>,
    ) -> gimli::Result<()> {
        let named = |id: gimli::SectionId| {
            let name = id.name().strip_prefix(".debug_").map(str::as_bytes);
            self.sections.iter().filter(move |section| Some(section.name) == name)
        };
        let mut dwarf = gimli::Dwarf::load(|id| gimli::Result::Ok(self.reader(named(id).next())))?;
        // Each type unit has a section of this name to itself.
        for section in named(gimli::SectionId::DebugInfo) {
            dwarf.debug_info = self.reader(Some(section)).into();
            let mut headers = dwarf.units();
            while let Some(header) = headers.next()? {
                visit(dwarf.unit(header)?.unit_ref(&dwarf))?;
            }
        }
        Ok(())
    }

    /// The address that is read for the start of each loaded section, by the section's index.
    pub fn bases(&self) -> &[u64] {
        &self.bases
    }

    /// The section and the offset that an address stands for.
    pub(crate) fn place(&self, address: u64) -> Option<Place> {
        let index = self.bases.partition_point(|&base| base <= address).checked_sub(1)?;
        let place = Place { section: SectionId::new(index), offset: address - self.bases[index] };
        (index + 1 < self.bases.len()).then_some(place)
    }

    fn reader<'s>(&self, section: Option<&'s Contents<'_>>) -> DwarfReader<'s> {
        let (bytes, added) = section.map(|it| (&it.bytes[..], &it.added[..])).unwrap_or_default();
        RelocateReader::new(EndianSlice::new(bytes, self.endian), Relocations(added))
    }
}

impl gimli::Relocate for Relocations<'_> {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        let found = self.0.binary_search_by_key(&(offset as u64), |&(offset, _)| offset);
        Ok(found.map_or(value, |index| value.wrapping_add(self.0[index].1)))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        self.relocate_address(offset, value as u64).map(|it| it as usize)
    }
}
