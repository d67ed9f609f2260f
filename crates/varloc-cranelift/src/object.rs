//! The last stage: adds the debug and unwind sections to the object file. A symbol's number is that
//! of its function in the module.

use crate::Error;
use cranelift_module::FuncId;
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{Relocation, StandardSection, SymbolId};
use cranelift_object::object::{RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};
use gimli::LittleEndian;
use gimli::write::{self, EhFrame, EndianVec, FrameTable, RelocateWriter};
use rustc_hash::FxHashMap;
use varloc_dwarf::{RelocationTarget, Section};

pub(crate) fn add_dwarf(
    product: &mut ObjectProduct,
    mut sections: Vec<Section>,
) -> Result<(), Error> {
    let mut ids = FxHashMap::default();
    for section in &mut sections {
        let id = product.object.add_section(Vec::new(), section.name.into(), SectionKind::Debug);
        product.object.set_section_data(id, std::mem::take(&mut section.bytes), 1);
        ids.insert(section.name, id);
    }
    for section in &sections {
        for field in &section.relocations {
            let (symbol, start) = match field.target {
                RelocationTarget::Symbol(symbol) => function_address(product, symbol.index())?,
                RelocationTarget::Section(name) => (product.object.section_symbol(ids[name]), 0),
                RelocationTarget::ThreadSymbol(_) => return Err(Error::ForeignObject),
            };
            let flags = flags(RelocationKind::Absolute, field.size);
            let (offset, addend) = (field.offset as u64, start + field.addend);
            let relocation = Relocation { offset, symbol, addend, flags };
            product.object.add_relocation(ids[section.name], relocation)?;
        }
    }
    Ok(())
}

pub(crate) fn add_unwind_rules(
    product: &mut ObjectProduct,
    table: &FrameTable,
) -> Result<(), Error> {
    let mut written = EhFrame(Buffer { bytes: EndianVec::new(LittleEndian), fields: Vec::new() });
    table.write_eh_frame(&mut written).map_err(varloc_dwarf::Error::from)?;
    let section = product.object.section_id(StandardSection::EhFrame);
    let start = product.object.append_section_data(section, written.bytes.slice(), 8);
    for field in &written.fields {
        let write::RelocationTarget::Symbol(number) = field.target else { continue };
        let (symbol, function) = function_address(product, number)?;
        let relocation = Relocation {
            offset: start + field.offset as u64,
            symbol,
            addend: function + field.addend,
            flags: flags(RelocationKind::Relative, field.size),
        };
        product.object.add_relocation(section, relocation)?;
    }
    Ok(())
}

/// A function's section and its offset there, since the linker may give its name to another copy.
fn function_address(product: &mut ObjectProduct, number: usize) -> Result<(SymbolId, i64), Error> {
    let defined = product.functions[FuncId::from_u32(number as u32)].filter(|it| it.1);
    let address = defined.and_then(|(symbol, _)| product.object.symbol_section_and_offset(symbol));
    address.map(|(section, offset)| (section, offset as i64)).ok_or(Error::ForeignObject)
}

fn flags(kind: RelocationKind, bytes: u8) -> RelocationFlags {
    RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: bytes * 8 }
}

struct Buffer {
    bytes: EndianVec<LittleEndian>,
    fields: Vec<write::Relocation>,
}

impl RelocateWriter for Buffer {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.fields.push(relocation);
    }
}
