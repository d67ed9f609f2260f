//! Symbols as the source model's addresses, and back.

use crate::object::{
    CodeObject, DebugRelocation, DebugSection, RelocationKind, RelocationTarget, SectionId,
};
use varloc_core::source::{Address, SymbolId};
use varloc_dwarf::Section;

/// Where the functions and globals of a module are, by their IR names.
pub(crate) trait Symbols: Sync {
    /// The address and size of something whose extent is known.
    fn defined(&self, name: &str) -> Option<(Address, u64)>;

    /// The address of anything, even what is left to the linker to find or place.
    fn address(&self, name: &str) -> Option<Address> {
        self.defined(name).map(|(address, _)| address)
    }
}

/// An even id is twice the index of a section, and an odd one names a symbol in the same way.
impl Symbols for CodeObject<'_> {
    /// Addresses count from their section, so that functions in one section share a base, and so
    /// that the linker can tell when it discards this copy of a function for another.
    fn defined(&self, name: &str) -> Option<(Address, u64)> {
        let symbol = self.symbol(name)?;
        let address = match symbol.thread_local {
            true => by_symbol(self, name)?,
            false => {
                Address { symbol: SymbolId::new(symbol.section.index() * 2), offset: symbol.offset }
            }
        };
        Some((address, symbol.size))
    }

    fn address(&self, name: &str) -> Option<Address> {
        self.defined(name).map(|(address, _)| address).or_else(|| by_symbol(self, name))
    }
}

fn by_symbol(object: &CodeObject<'_>, name: &str) -> Option<Address> {
    Some(Address::of(SymbolId::new(object.symbol_index(name)? * 2 + 1)))
}

/// Turns the ids that an object gave into its own relocation targets.
pub(super) fn resolve(object: &CodeObject<'_>, section: Section) -> DebugSection {
    use varloc_dwarf::RelocationTarget as Written;
    let target_of = |id: SymbolId| match id.index() % 2 {
        0 => RelocationTarget::Section(SectionId::new(id.index() / 2)),
        _ => RelocationTarget::Symbol(object.symbol_name(id.index() / 2)),
    };
    let relocations = section.relocations.iter().map(|relocation| {
        let (target, kind) = match relocation.target {
            Written::Symbol(id) => (target_of(id), RelocationKind::Absolute),
            Written::ThreadSymbol(id) => (target_of(id), RelocationKind::TlsOffset),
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
