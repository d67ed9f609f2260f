//! What a cubin's DWARF says of each variable, read with gimli.

use anyhow::{Context, Result};
use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, Reader, constants as dw};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::BTreeMap;
use std::path::Path;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Bytes<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

pub(super) struct Cubin {
    /// By function, inlined calls, name and line.
    pub(super) variables: BTreeMap<String, Variable>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Variable {
    pub(super) type_name: String,
    pub(super) class: Option<u64>,
    pub(super) place: Place,
}

#[derive(Debug, PartialEq)]
pub(super) enum Place {
    Nowhere,
    /// So many bytes from the frame base.
    Stack(i64),
    Global(String),
    /// Any other expressions: one, or those of a list.
    Other(Vec<Vec<u8>>),
}

impl Variable {
    pub(super) fn has_home(&self) -> bool {
        matches!(self.place, Place::Stack(_) | Place::Global(_))
    }
}

/// Relocation puts a symbol's index here in an address, above any offset in these small programs.
const SYMBOL_SHIFT: u32 = 20;

pub(super) fn read(path: &Path) -> Result<Cubin> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let mut sections = BTreeMap::new();
    for section in file.sections() {
        let mut data = section.data()?.to_vec();
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            if section.name()?.starts_with(".debug_")
                && !file.symbol_by_index(index)?.name()?.starts_with(".debug_")
            {
                let field = data[offset as usize..].first_chunk_mut().context("a short field")?;
                let value = u32::from_le_bytes(*field) + ((index.0 as u32) << SYMBOL_SHIFT);
                *field = (value + relocation.addend() as u32).to_le_bytes();
            } else if section.name()?.starts_with(".debug_") && !relocation.has_implicit_addend() {
                let field = data[offset as usize..].first_chunk_mut().context("a short field")?;
                *field = (relocation.addend() as u32).to_le_bytes();
            }
        }
        sections.insert(section.name()?.to_owned(), data);
    }
    let dwarf = gimli::Dwarf::load(|id| -> Result<_> {
        Ok(Bytes::new(sections.get(id.name()).map_or(&[], Vec::as_slice), LittleEndian))
    })?;
    let mut variables = BTreeMap::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        read_unit(dwarf.unit(header)?.unit_ref(&dwarf), &file, &mut variables)?;
    }
    Ok(Cubin { variables })
}

/// An attribute of an entry, or of one that it completes.
fn inherited<'a>(
    unit: Unit<'a>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> Option<AttributeValue<Bytes<'a>>> {
    entry.attr_value(name).or_else(|| {
        let origins = [dw::DW_AT_abstract_origin, dw::DW_AT_specification];
        let origin = origins.into_iter().find_map(|it| entry.attr_value(it))?;
        inherited(unit, &referred(unit, origin)?, name)
    })
}

fn referred<'a>(unit: Unit<'a>, value: AttributeValue<Bytes<'a>>) -> Option<Entry<'a>> {
    match value {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        AttributeValue::DebugInfoRef(offset) => {
            unit.entry(offset.to_unit_offset(&unit.header)?).ok()
        }
        _ => None,
    }
}

fn name<'a>(unit: Unit<'a>, entry: &Entry<'a>) -> String {
    let text = inherited(unit, entry, dw::DW_AT_name).and_then(|it| unit.attr_string(it).ok());
    text.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

fn type_name<'a>(unit: Unit<'a>, entry: &Entry<'a>) -> String {
    let ty = inherited(unit, entry, dw::DW_AT_type).and_then(|it| referred(unit, it));
    let Some(ty) = ty else { return "void".to_owned() };
    match name(unit, &ty) {
        name if name.is_empty() => format!("{} {}", ty.tag(), type_name(unit, &ty)),
        name => name,
    }
}

fn read_unit<'a>(
    unit: Unit<'a>,
    file: &object::File<'_>,
    variables: &mut BTreeMap<String, Variable>,
) -> Result<()> {
    // Each enclosing entry's part of a key; `None` inside a function that has no code.
    let mut path = Vec::<Option<String>>::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        path.truncate(entry.depth() as usize);
        let number = |name| inherited(unit, entry, name).and_then(|it| it.udata_value());
        let line = |name| number(name).unwrap_or(0);
        path.push(match entry.tag() {
            dw::DW_TAG_subprogram if entry.attr(dw::DW_AT_low_pc).is_none() => None,
            dw::DW_TAG_subroutine_type => None,
            dw::DW_TAG_subprogram => {
                let low = entry.attr_value(dw::DW_AT_low_pc);
                let Some(AttributeValue::Addr(address)) = low else { continue };
                Some(symbol(file, address).unwrap_or_else(|_| name(unit, entry)) + "/")
            }
            dw::DW_TAG_inlined_subroutine => {
                let (line, column) = (line(dw::DW_AT_call_line), line(dw::DW_AT_call_column));
                Some(format!("{}@{line}:{column}/", name(unit, entry)))
            }
            _ => Some(String::new()),
        });
        let is_variable = matches!(entry.tag(), dw::DW_TAG_variable | dw::DW_TAG_formal_parameter);
        let prefix = path.iter().map(Option::as_deref).collect::<Option<String>>();
        let place = if is_variable { place(unit, entry, file)? } else { continue };
        // A static of a function is the same wherever its entry is.
        let prefix = if matches!(place, Place::Global(_)) { Some(String::new()) } else { prefix };
        let Some(prefix) = prefix else { continue };
        let key = format!("{prefix}{}:{}", name(unit, entry), line(dw::DW_AT_decl_line));
        let class = entry.attr(dw::DW_AT_address_class).and_then(|it| it.raw_value().udata_value());
        variables.insert(key, Variable { type_name: type_name(unit, entry), class, place });
    }
    Ok(())
}

fn symbol(file: &object::File<'_>, address: u64) -> Result<String> {
    let index = object::SymbolIndex((address as u32 >> SYMBOL_SHIFT) as usize);
    Ok(file.symbol_by_index(index)?.name()?.to_owned())
}

fn place<'a>(unit: Unit<'a>, entry: &Entry<'a>, file: &object::File<'_>) -> Result<Place> {
    let expression = match entry.attr_value(dw::DW_AT_location) {
        Some(AttributeValue::Exprloc(expression)) => expression,
        Some(AttributeValue::LocationListsRef(offset)) => {
            let (mut list, mut all) = (unit.locations(offset)?, Vec::new());
            while let Some(entry) = list.next()? {
                all.push(entry.data.0.to_slice()?.to_vec());
            }
            return Ok(if all.is_empty() { Place::Nowhere } else { Place::Other(all) });
        }
        _ if entry.attr(dw::DW_AT_const_value).is_some() => return Ok(Place::Other(Vec::new())),
        _ => return Ok(Place::Nowhere),
    };
    let (mut operations, mut place) = (expression.operations(unit.encoding()), Place::Nowhere);
    loop {
        place = match (operations.next(), place) {
            (Ok(None), place) => return Ok(place),
            (Ok(Some(Operation::Nop)), place) => place,
            (Ok(Some(Operation::FrameOffset { offset })), Place::Nowhere) => Place::Stack(offset),
            (Ok(Some(Operation::PlusConstant { value })), Place::Stack(offset)) => {
                Place::Stack(offset + value as i64)
            }
            (Ok(Some(Operation::Address { address })), Place::Nowhere) => {
                Place::Global(symbol(file, address).unwrap_or_else(|_| format!("{address:#x}")))
            }
            _ => return Ok(Place::Other(vec![expression.0.to_slice()?.to_vec()])),
        };
    }
}
