//! Reads the variables and their locations from the DWARF that llc wrote in the file.

use super::Identity;
use super::assemble::Assembled;
use super::expression::{Bytes, Piece, Place, decode};
use crate::ptx::{Module, Point};
use gimli::{AttributeValue, DwAt, LittleEndian, RawLocListEntry, Result, constants as dw};
use std::ops::Range;

type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;
type Unit<'a> = gimli::UnitRef<'a, Bytes<'a>>;

pub(super) struct Stated {
    pub(super) identity: Identity,
    pub(super) scope: Range<usize>,
    pub(super) claims: Vec<Claim>,
}

pub(super) struct Claim {
    /// `None` if it is made for the whole scope.
    pub(super) code: Option<Range<usize>>,
    pub(super) piece: Piece,
}

/// An entry with code, around the one being read.
struct Scope {
    depth: isize,
    function: usize,
    code: Range<usize>,
    call: Option<Point>,
}

/// The variables of each function.
pub(super) fn read(module: &Module<'_>) -> Result<Vec<Vec<Stated>>> {
    let file = Assembled::new(module);
    let dwarf = gimli::Dwarf::load(|id| -> Result<_> {
        Ok(Bytes::new(file.section(id.name()), LittleEndian))
    })?;
    let mut functions: Vec<_> = module.functions.iter().map(|_| Vec::new()).collect();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        // `Dwarf::unit` would want the line table, which only the assembler makes.
        let unit = gimli::Unit {
            abbreviations: dwarf.abbreviations(&header)?,
            header,
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: gimli::DebugStrOffsetsBase(0),
            addr_base: gimli::DebugAddrBase(0),
            loclists_base: gimli::DebugLocListsBase(0),
            rnglists_base: gimli::DebugRngListsBase(0),
            line_program: None,
            dwo_id: None,
        };
        read_unit(unit.unit_ref(&dwarf), &file, &mut functions)?;
    }
    Ok(functions)
}

fn number(entry: &Entry<'_>, name: DwAt) -> Option<u32> {
    entry.attr(name)?.udata_value()?.try_into().ok()
}

fn read_unit(unit: Unit<'_>, file: &Assembled<'_>, functions: &mut [Vec<Stated>]) -> Result<()> {
    let mut scopes = Vec::<Scope>::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        let depth = entry.depth();
        scopes.truncate(scopes.partition_point(|scope| scope.depth < depth));
        let parent = scopes.last().filter(|scope| scope.depth + 1 == depth);
        match entry.tag() {
            dw::DW_TAG_subprogram | dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine => {
                let Some((function, code)) = extent(unit, entry, file)? else { continue };
                let call = (entry.tag() == dw::DW_TAG_inlined_subroutine).then(|| Point {
                    line: number(entry, dw::DW_AT_call_line).unwrap_or(0),
                    column: number(entry, dw::DW_AT_call_column).unwrap_or(0),
                });
                scopes.push(Scope { depth, function, code, call });
            }
            dw::DW_TAG_variable | dw::DW_TAG_formal_parameter => {
                let Some(Scope { function, code, .. }) = parent else { continue };
                let calls = scopes.iter().rev().filter_map(|scope| scope.call).collect();
                let identity = identity(unit, entry, calls)?;
                let claims = claims(unit, entry, file, *function)?;
                functions[*function].push(Stated { identity, scope: code.clone(), claims });
            }
            _ => {}
        }
    }
    Ok(())
}

fn extent(
    unit: Unit<'_>,
    entry: &Entry<'_>,
    file: &Assembled<'_>,
) -> Result<Option<(usize, Range<usize>)>> {
    let address = |name| match entry.attr_value(name)? {
        AttributeValue::Addr(address) => Some(address),
        _ => None,
    };
    let (mut low, mut high) = (address(dw::DW_AT_low_pc), address(dw::DW_AT_high_pc));
    if let Some(AttributeValue::RangeListsRef(list)) = entry.attr_value(dw::DW_AT_ranges) {
        let mut ranges = unit.raw_ranges(unit.ranges_offset_from_raw(list))?;
        while let Some(gimli::RawRngListEntry::AddressOrOffsetPair { begin, end }) =
            ranges.next()?
        {
            (low, high) = (low.or(Some(begin)), Some(end));
        }
    }
    Ok(low.zip(high).and_then(|(low, high)| file.code(low, high)))
}

fn identity<'a>(unit: Unit<'a>, entry: &Entry<'a>, calls: Vec<Point>) -> Result<Identity> {
    let offset = match entry.attr_value(dw::DW_AT_abstract_origin) {
        Some(AttributeValue::UnitRef(offset)) => Some(offset),
        Some(AttributeValue::DebugInfoRef(offset)) => offset.to_unit_offset(&unit.header),
        _ => None,
    };
    let origin = offset.map(|offset| unit.entry(offset)).transpose()?;
    let declared = origin.as_ref().unwrap_or(entry);
    let name = declared.attr_value(dw::DW_AT_name).map(|it| unit.attr_string(it)).transpose()?;
    let name = name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
    Ok(Identity { name, line: number(declared, dw::DW_AT_decl_line).unwrap_or(0), calls })
}

fn claims(
    unit: Unit<'_>,
    entry: &Entry<'_>,
    file: &Assembled<'_>,
    function: usize,
) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    let mut add = |code: Option<Range<usize>>, bytes| {
        let pieces = decode(bytes, unit.address_size(), file).unwrap_or_default();
        claims.extend(pieces.into_iter().map(|piece| Claim { code: code.clone(), piece }));
    };
    match entry.attr_value(dw::DW_AT_location) {
        Some(AttributeValue::Exprloc(expression)) => add(None, expression.0),
        Some(AttributeValue::LocationListsRef(list)) => {
            let mut list = unit.raw_locations(list)?;
            while let Some(RawLocListEntry::AddressOrOffsetPair { begin, end, data }) =
                list.next()?
            {
                if let Some((_, code)) = file.code(begin, end).filter(|it| it.0 == function) {
                    add(Some(code), data.0);
                }
            }
        }
        _ => {}
    }
    let constant = match entry.attr_value(dw::DW_AT_const_value) {
        Some(AttributeValue::Sdata(value)) => Some(value as u64),
        value => value.and_then(|value| value.udata_value()),
    };
    let piece = constant.map(|value| Piece { place: Place::Constant(value), fragment: None });
    claims.extend(piece.map(|piece| Claim { code: None, piece }));
    Ok(claims)
}
