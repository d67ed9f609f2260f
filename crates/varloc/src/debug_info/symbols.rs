//! Symbols as the source model's addresses, and back.

use crate::object::{
    CodeObject, DebugRelocation, DebugSection, Declaration, Place, RelocationTarget, SectionId,
};
use rustc_hash::FxHashMap;
use varloc_core::source::{Address, SymbolId};
use varloc_dwarf::Section;
use varloc_target::RelocationKind;

/// Where the functions and globals of a module are, by their IR names.
pub(crate) trait Symbols: Sync {
    /// The address and size of something whose extent is known.
    fn defined(&self, name: &str) -> Option<(Address, u64)>;

    /// The address that the program knows something by, even if it is left to the linker to find or
    /// place it, or to choose among several definitions.
    fn address(&self, name: &str) -> Option<Address> {
        self.defined(name).map(|(address, _)| address)
    }

    /// The private globals that have a section to themselves, by name.
    fn private_sections(&self) -> FxHashMap<&str, Address> {
        FxHashMap::default()
    }

    /// The addresses that earlier debug information gives the globals with each declaration, in order.
    fn described_globals(&self) -> FxHashMap<Declaration, Vec<Option<Address>>> {
        FxHashMap::default()
    }
}

/// An even id is twice the index of a section, and an odd one names a symbol in the same way.
impl Symbols for CodeObject<'_> {
    /// Addresses count from their section, so that functions in one section share a base, and so
    /// that the linker can tell when it discards this copy of a function for another.
    fn defined(&self, name: &str) -> Option<(Address, u64)> {
        let symbol = self.symbol(name)?;
        let address = match symbol.thread_local {
            true => by_symbol(self.symbol_index(name)?),
            false => in_section(symbol.section, symbol.offset),
        };
        Some((address, symbol.size))
    }

    fn address(&self, name: &str) -> Option<Address> {
        self.symbol_index(name).map(by_symbol)
    }

    fn private_sections(&self) -> FxHashMap<&str, Address> {
        let sections = CodeObject::private_sections(self).into_iter();
        sections.map(|(name, section)| (name, in_section(section, 0))).collect()
    }

    fn described_globals(&self) -> FxHashMap<Declaration, Vec<Option<Address>>> {
        let address = |place: Option<Place>| place.map(|it| in_section(it.section, it.offset));
        let all = CodeObject::described_globals(self).unwrap_or_default().into_iter();
        all.map(|(key, places)| (key, places.into_iter().map(address).collect())).collect()
    }
}

fn in_section(section: SectionId, offset: u64) -> Address {
    Address { symbol: SymbolId::new(section.index() * 2), offset }
}

fn by_symbol(index: usize) -> Address {
    Address::of(SymbolId::new(index * 2 + 1))
}

/// Turns the ids that an object gave into its own relocation targets.
pub(super) fn resolve(section: Section) -> DebugSection {
    use varloc_dwarf::RelocationTarget as Written;
    let target_of = |id: SymbolId| match id.index() % 2 {
        0 => RelocationTarget::Section(SectionId::new(id.index() / 2)),
        _ => RelocationTarget::Symbol(id.index() / 2),
    };
    let relocations = section.relocations.iter().map(|relocation| {
        let (target, kind) = match relocation.target {
            Written::Symbol(id) if relocation.is_base_relative => {
                (target_of(id), RelocationKind::StaticBaseOffset)
            }
            Written::Symbol(id) => (target_of(id), RelocationKind::Absolute),
            Written::ThreadSymbol(id) => (target_of(id), RelocationKind::ThreadOffset),
            Written::Section(name) => {
                (RelocationTarget::DebugSection(name), RelocationKind::Absolute)
            }
        };
        let (offset, size, addend) = (relocation.offset as u64, relocation.size, relocation.addend);
        DebugRelocation { offset, size, target, addend, kind }
    });
    DebugSection {
        name: section.name.into(),
        relocations: relocations.collect(),
        bytes: section.bytes,
    }
}
