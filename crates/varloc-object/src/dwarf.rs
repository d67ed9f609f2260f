//! Writes a module's DWARF against the symbols of an object.

use crate::elf::{
    CodeObject, DebugRelocation, DebugSection, ObjectError, Overwrites, Place, RelocationTarget,
    SectionId,
};
use rustc_hash::FxHashMap;
use varloc_core::source::{Address, SymbolId};
use varloc_dwarf::Section;
use varloc_ir::Module;
use varloc_llvm::debug_info::{self, Declaration, FunctionInput, SourceModel, Symbols};
use varloc_target::{Abi, RelocationKind, Target};

/// A module being described, whose symbols are in an object.
pub struct Draft<'m> {
    model: debug_info::Draft<'m>,
    object: &'m CodeObject<'m>,
    target: &'m dyn Target,
}

/// The DWARF for one object.
pub struct DebugInfo {
    pub(crate) sections: Vec<DebugSection>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl<'m> Draft<'m> {
    /// Takes in what needs no analysis: globals, types and declarations.
    pub fn new(module: &'m Module<'m>, object: &'m CodeObject<'m>, target: &'m dyn Target) -> Self {
        Draft {
            model: debug_info::Draft::new(module, object, object.static_base(target)),
            object,
            target,
        }
    }

    /// Adds the functions, and writes DWARF of this version, or else of the module's.
    ///
    /// # Errors
    ///
    /// If DWARF cannot hold what there is to say.
    pub fn finish(
        self,
        functions: Vec<FunctionInput<'_>>,
        version: Option<u16>,
    ) -> Result<DebugInfo, varloc_dwarf::Error> {
        let Draft { mut model, object, target } = self;
        let mut options = varloc_dwarf::Options::new(target.registers(), object.address_size());
        options.address_spaces.frame = target.abi().frame_space;
        options.big_endian = object.is_big_endian();
        options.address_index = object.has_address_index();
        options.name_index = object.name_index();
        let version = version.unwrap_or_else(|| model.module_version());
        options.version = version.max(2);
        options.address_spaces.left_out = version == 1;

        let SourceModel { mut program, warnings } = model.finish(functions);
        let sections = varloc_dwarf::write_program(&program, &options)?;
        let sections = sections.into_iter().map(resolve).collect();
        // Freeing the ranges takes as long as anything that is left.
        let functions = program.units.iter_mut().flat_map(|unit| unit.functions.drain(..));
        let functions: Vec<_> = functions.collect();
        rayon::spawn(move || drop(functions));
        Ok(DebugInfo { sections, warnings: warnings.into_iter().collect() })
    }
}

impl CodeObject<'_> {
    /// A copy with this DWARF in place of its own, and with unwind rules for these overwrites.
    ///
    /// # Errors
    ///
    /// If the object uses something that cannot be carried over.
    pub fn with_debug_info(
        &self,
        dwarf: &DebugInfo,
        overwrites: &Overwrites,
        abi: &Abi,
    ) -> Result<Vec<u8>, ObjectError> {
        self.with_debug_sections(&dwarf.sections, overwrites, abi)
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
            false => in_section(symbol.start.section, symbol.start.offset),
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
fn resolve(section: Section) -> DebugSection {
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
