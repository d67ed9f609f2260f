//! Reads the addresses of globals from build attributes, section names and the object's own DWARF.

use super::{CodeObject, DwarfReader, OldDwarf, Place, SectionId, Unreadable};
use gimli::{AttributeValue, Operation, Reader as _, UnitRef};
use object::read::elf::AttributesSection;
use object::{Endianness, elf};
use rustc_hash::FxHashMap;
use varloc_core::Reg;
use varloc_llvm::debug_info::Declaration;
use varloc_target::Target;

/// The place of each variable with one declaration, in the order of their entries.
pub(crate) type Described = FxHashMap<Declaration, Vec<Option<Place>>>;

impl CodeObject<'_> {
    /// The register that writable globals are relative to, if there is one.
    pub(crate) fn static_base(&self, target: &dyn Target) -> Option<Reg> {
        let (tables, kind) = (&self.tables, target.abi().elf_attributes_type?);
        let section = tables.sections.iter().find(|it| it.header.sh_type.0 == kind)?;
        // Their format is the same in both classes.
        let all =
            AttributesSection::<elf::FileHeader32<Endianness>>::new(tables.endian, &section.bytes);
        all.ok()?.subsections().ok()?.map_while(Result::ok).find_map(|vendor| {
            let mut parts = vendor.subsubsections().map_while(Result::ok);
            let of_file = parts.find(|part| part.tag() == elf::Tag_File)?;
            target.static_base(vendor.vendor(), of_file.attributes_data())
        })
    }

    /// The sections that `-data-sections` gives private globals, by their IR names.
    pub(crate) fn private_sections(&self) -> FxHashMap<&str, SectionId> {
        let sections = self.tables.sections.iter().enumerate();
        let data = sections.filter(|(_, it)| it.header.sh_flags.contains(elf::SHF_ALLOC));
        let named = data.filter_map(|(index, section)| {
            let (kind, name) = str::from_utf8(&section.name).ok()?.split_once("..L")?;
            let is_data = [".rodata", ".data", ".bss"].iter().any(|it| kind.starts_with(it));
            is_data.then_some((name, SectionId::new(index)))
        });
        named.collect()
    }

    /// Where the object's own DWARF has each variable whose location starts from an address.
    pub(crate) fn described_globals(&self) -> Result<Described, Unreadable> {
        let (dwarf, mut described) = (OldDwarf::load(self)?, Described::default());
        dwarf.for_each_unit(|unit| {
            let mut entries = unit.entries_raw(None)?;
            while !entries.is_empty() {
                let offset = entries.next_offset();
                let Some(abbreviation) = entries.read_abbreviation()? else { continue };
                entries.skip_attributes(abbreviation.attributes())?;
                if abbreviation.tag() == gimli::DW_TAG_variable
                    && let Some((declaration, address)) = read_global(unit, offset)?
                {
                    described.entry(declaration).or_default().push(dwarf.place(address));
                }
            }
            Ok(())
        })?;
        Ok(described)
    }
}

fn read_global(
    unit: UnitRef<'_, DwarfReader<'_>>,
    offset: gimli::UnitOffset,
) -> gimli::Result<Option<(Declaration, u64)>> {
    let entry = unit.entry(offset)?;
    let Some(AttributeValue::Exprloc(location)) = entry.attr_value(gimli::DW_AT_location) else {
        return Ok(None);
    };
    let address = match location.operations(unit.encoding()).next() {
        Ok(Some(Operation::Address { address })) => address,
        Ok(Some(Operation::AddressIndex { index })) => unit.address(index)?,
        _ => return Ok(None),
    };
    let name = match entry.attr_value(gimli::DW_AT_name) {
        Some(name) => unit.attr_string(name)?.to_slice()?.into_owned(),
        None => Vec::new(),
    };
    let line = entry.attr_value(gimli::DW_AT_decl_line).and_then(|it| it.udata_value());
    Ok(Some((Declaration { name, line: line.unwrap_or(0) }, address)))
}
