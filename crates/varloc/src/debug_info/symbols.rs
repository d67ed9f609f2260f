//! The object's symbols as the source model's addresses, and back.

use crate::object::{
    CodeObject, DebugRelocation, DebugSection, RelocationKind, RelocationTarget, SectionId,
};
use rustc_hash::FxHashMap;
use varloc_core::IdVec;
use varloc_core::source::{Address, SymbolId};
use varloc_dwarf::Section;

pub(super) struct Symbols<'m> {
    object: &'m CodeObject<'m>,
    targets: IdVec<SymbolId, RelocationTarget>,
    sections: FxHashMap<SectionId, SymbolId>,
}

impl<'m> Symbols<'m> {
    pub(super) fn new(object: &'m CodeObject<'m>) -> Self {
        Symbols { object, targets: IdVec::default(), sections: FxHashMap::default() }
    }

    /// The address and size of what the object defines under an IR name.
    ///
    /// Addresses count from their section, so that functions in one section share a base, and so
    /// that the linker can tell when it discards this copy of a function for another.
    pub(super) fn defined(&mut self, name: &str) -> Option<(Address, u64)> {
        let symbol = self.object.symbol(name)?;
        if symbol.thread_local {
            let id = self.targets.push(RelocationTarget::Symbol(name.to_owned()));
            return Some((Address::of(id), symbol.size));
        }
        let section = self.sections.entry(symbol.section);
        let id =
            section.or_insert_with(|| self.targets.push(RelocationTarget::Section(symbol.section)));
        Some((Address { symbol: *id, offset: symbol.offset }, symbol.size))
    }

    /// The address of an IR name that the object defines, or leaves to the linker to find or place.
    pub(super) fn address(&mut self, name: &str) -> Option<Address> {
        self.defined(name).map(|(address, _)| address).or_else(|| {
            self.object.symbol_index(name)?;
            Some(Address::of(self.targets.push(RelocationTarget::Symbol(name.to_owned()))))
        })
    }

    pub(super) fn resolve(&self, section: Section) -> DebugSection {
        use varloc_dwarf::RelocationTarget as Written;
        let relocations = section.relocations.iter().map(|relocation| {
            let (target, kind) = match relocation.target {
                Written::Symbol(id) => (self.targets[id].clone(), RelocationKind::Absolute),
                Written::ThreadSymbol(id) => (self.targets[id].clone(), RelocationKind::TlsOffset),
                Written::Section(name) => {
                    (RelocationTarget::DebugSection(name), RelocationKind::Absolute)
                }
            };
            let (offset, size, addend) =
                (relocation.offset as u64, relocation.size, relocation.addend);
            DebugRelocation { offset, size, target, addend, kind }
        });
        DebugSection {
            name: section.name.into(),
            relocations: relocations.collect(),
            bytes: section.bytes,
        }
    }
}
