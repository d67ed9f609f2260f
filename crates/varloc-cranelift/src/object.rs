//! The last stage: adds the debug and unwind sections to an ELF or Mach-O object file.

use crate::Error;
use crate::unwind::{Form, UnwindTable};
use cranelift_module::{DataId, FuncId};
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{
    self, Relocation, SectionId, StandardSection, StandardSegment,
};
use cranelift_object::object::{
    BinaryFormat, File, Object, ObjectSymbol, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionKind,
};
use rustc_hash::FxHashMap;
use varloc_core::source::{Address, SymbolId};
use varloc_dwarf::{RelocationTarget, Section};

/// A function or data object of the module.
#[derive(Clone, Copy)]
pub(crate) enum Symbol {
    Function(FuncId),
    Data(DataId),
}

impl Symbol {
    pub(crate) fn address(self) -> Address {
        Address::of(SymbolId::new(match self {
            Symbol::Function(id) => 2 * id.as_u32() as usize,
            Symbol::Data(id) => 2 * id.as_u32() as usize + 1,
        }))
    }

    pub(crate) fn of(id: SymbolId) -> Symbol {
        match (id.index() as u32 / 2, id.index() % 2) {
            (number, 0) => Symbol::Function(FuncId::from_u32(number)),
            (number, _) => Symbol::Data(DataId::from_u32(number)),
        }
    }
}

/// A field that gets a symbol's address.
pub(crate) struct Field {
    pub(crate) offset: usize,
    pub(crate) size: u8,
    pub(crate) symbol: Symbol,
    pub(crate) addend: i64,
}

/// A section in which only addresses are left to fill in.
pub(crate) struct Resolved {
    /// Its name in an ELF file.
    pub(crate) name: &'static str,
    pub(crate) bytes: Vec<u8>,
    pub(crate) fields: Vec<Field>,
}

impl Resolved {
    /// For sections that no linker joins to others, so that offsets into them are final.
    pub(crate) fn new(section: Section) -> Result<Resolved, Error> {
        let mut own = Resolved { name: section.name, bytes: section.bytes, fields: Vec::new() };
        for varloc_dwarf::Relocation { offset, size, target, addend, .. } in section.relocations {
            match target {
                RelocationTarget::Section(_) => own.fill(offset, size, addend as u64),
                RelocationTarget::Symbol(id) => {
                    own.fields.push(Field { offset, size, symbol: Symbol::of(id), addend })
                }
                RelocationTarget::ThreadSymbol(_) => return Err(Error::ForeignObject),
            }
        }
        Ok(own)
    }

    pub(crate) fn fill(&mut self, offset: usize, size: u8, value: u64) {
        self.bytes[offset..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
    }
}

pub(crate) fn add(
    product: &mut ObjectProduct,
    sections: Vec<Section>,
    unwind: &UnwindTable,
) -> Result<(), Error> {
    if product.object.format() == BinaryFormat::MachO {
        // Apple's linker rewrites `__eh_frame`, and takes only the forms that its assembler makes.
        let frames = unwind.write(Form::Debug);
        let mut sections = sections.into_iter().map(Resolved::new).chain([frames]);
        let addresses = symbol_addresses(product)?;
        return sections.try_for_each(|it| add_to_mach_o(product, it?, &addresses));
    }
    add_to_elf(product, sections)?;
    let frames = unwind.write(Form::Exceptions)?;
    let section = product.object.section_id(StandardSection::EhFrame);
    let start = product.object.append_section_data(section, &frames.bytes, 8) as usize;
    frames.fields.into_iter().try_for_each(|field| {
        let field = Field { offset: start + field.offset, ..field };
        relocate(product, section, field, RelocationKind::Relative)
    })
}

fn add_to_elf(product: &mut ObjectProduct, mut sections: Vec<Section>) -> Result<(), Error> {
    let mut ids = FxHashMap::default();
    for section in &mut sections {
        let id = product.object.add_section(Vec::new(), section.name.into(), SectionKind::Debug);
        product.object.set_section_data(id, std::mem::take(&mut section.bytes), 1);
        ids.insert(section.name, id);
    }
    for section in sections {
        let id = ids[section.name];
        for varloc_dwarf::Relocation { offset, size, target, addend, .. } in section.relocations {
            match target {
                RelocationTarget::Symbol(symbol) => {
                    let field = Field { offset, size, symbol: Symbol::of(symbol), addend };
                    relocate(product, id, field, RelocationKind::Absolute)?;
                }
                RelocationTarget::Section(name) => {
                    let symbol = product.object.section_symbol(ids[name]);
                    let (offset, flags) = (offset as u64, flags(RelocationKind::Absolute, size));
                    product
                        .object
                        .add_relocation(id, Relocation { offset, symbol, addend, flags })?;
                }
                RelocationTarget::ThreadSymbol(_) => return Err(Error::ForeignObject),
            }
        }
    }
    Ok(())
}

/// The address of each symbol in the object file, which only writing the file decides. More sections
/// do not move the code.
fn symbol_addresses(product: &ObjectProduct) -> Result<FxHashMap<Vec<u8>, u64>, Error> {
    let bytes = product.object.write()?;
    let file = File::parse(&*bytes).map_err(|_| Error::ForeignObject)?;
    Ok(file.symbols().filter_map(|it| Some((it.name_bytes().ok()?.into(), it.address()))).collect())
}

/// Apple's tools read an address of code as it stands, so it must be the one in the object file.
fn add_to_mach_o(
    product: &mut ObjectProduct,
    section: Resolved,
    addresses: &FxHashMap<Vec<u8>, u64>,
) -> Result<(), Error> {
    const MAX_NAME: usize = 16;
    let name = section.name.replace('.', "__").bytes().take(MAX_NAME).collect();
    let segment = product.object.segment_name(StandardSegment::Debug).into();
    let id = product.object.add_section(segment, name, SectionKind::Debug);
    product.object.set_section_data(id, section.bytes, 1);
    section.fields.into_iter().try_for_each(|mut field| {
        if let Symbol::Function(function) = field.symbol {
            let own = product.functions[function].ok_or(Error::ForeignObject)?.0;
            let own = product.object.symbol(own);
            let address = addresses.get(&own.name).ok_or(Error::ForeignObject)?;
            field.addend += address.wrapping_sub(own.value) as i64;
        }
        relocate(product, id, field, RelocationKind::Absolute)
    })
}

fn relocate(
    product: &mut ObjectProduct,
    section: SectionId,
    field: Field,
    kind: RelocationKind,
) -> Result<(), Error> {
    let (symbol, start) = target(product, field.symbol).ok_or(Error::ForeignObject)?;
    let (offset, addend) = (field.offset as u64, start as i64 + field.addend);
    let relocation = Relocation { offset, symbol, addend, flags: flags(kind, field.size) };
    Ok(product.object.add_relocation(section, relocation)?)
}

/// A function is named by its section and its offset there, since the linker may give its name to
/// another copy.
fn target(product: &mut ObjectProduct, symbol: Symbol) -> Option<(write::SymbolId, u64)> {
    match symbol {
        Symbol::Function(id) => {
            let (own, _) = product.functions[id].filter(|&(_, is_defined)| is_defined)?;
            product.object.symbol_section_and_offset(own)
        }
        Symbol::Data(id) => Some((product.data_objects[id]?.0, 0)),
    }
}

fn flags(kind: RelocationKind, bytes: u8) -> RelocationFlags {
    RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: bytes * 8 }
}
