//! Writes `.debug_aranges` and the name indexes, which tell a reader which unit has an address or a
//! name.
//!
//! They hold offsets into `.debug_info`, so they are made by reading that back.

use super::{NameIndex, Options, Result};
use crate::sections::{self, Buffer, Section};
use gimli::constants as dw;
use gimli::write::Writer;
use gimli::{DwTag, EndianSlice, Reader as _, RelocateReader, RunTimeEndian, SectionId, UnitRef};
use varloc_core::source::Address;

/// A qualified name has at most this many scopes, so that the index stays linear in the depth of
/// nesting.
const MOST_SCOPES: usize = 256;

/// gdb's kinds of names, in the byte that GNU's form has for each.
const TYPE: u8 = 0x10;
const VARIABLE: u8 = 0x20;
const FUNCTION: u8 = 0x30;
const STATIC: u8 = 0x80;

/// The start and size of each run of a unit's code and data. gdb needs the data to find the
/// virtual table of a Rust trait object.
pub(super) type Runs = Vec<(Address, u64)>;

type Reader<'a> = RelocateReader<EndianSlice<'a, RunTimeEndian>, Addends<'a>>;

/// Reads each reference to another section as the offset in it.
#[derive(Clone, Copy, Debug)]
struct Addends<'a>(&'a [sections::Relocation]);

impl gimli::Relocate for Addends<'_> {
    fn relocate_address(&self, _: usize, value: u64) -> gimli::Result<u64> {
        Ok(value)
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        let found = self.0.binary_search_by_key(&offset, |it| it.offset);
        Ok(found.map_or(value, |index| self.0[index].addend as usize))
    }
}

/// The indexes that the options ask for, of sections whose units have these runs.
pub(super) fn write(
    written: &[Section],
    units: &[Runs],
    options: &Options<'_>,
) -> Result<Vec<Section>> {
    let dwarf = gimli::Dwarf::load(|id| -> Result<_> {
        let section = written.iter().find(|section| section.name == id.name());
        let (bytes, relocations) =
            section.map(|it| (&it.bytes[..], &it.relocations[..])).unwrap_or_default();
        Ok(RelocateReader::new(EndianSlice::new(bytes, options.endian()), Addends(relocations)))
    })?;
    let [mut ranges, mut names, mut types] = [(); 3].map(|()| Buffer::new(options.endian()));
    let (mut headers, mut start) = (dwarf.units(), 0);
    for runs in units {
        let Some(header) = headers.next()? else { break };
        let length = header.length_including_self();
        if options.address_index && !runs.is_empty() {
            set(&mut ranges, start, |out| write_ranges(out, runs, options.address_size))?;
        }
        if let Some(form) = options.name_index {
            let all = public_names(dwarf.unit(header)?.unit_ref(&dwarf))?;
            for (out, wants_types) in [(&mut names, false), (&mut types, true)] {
                let listed = all.iter().filter(|name| name.is_type == wants_types);
                set(out, start, |out| write_names(out, length, listed, form))?;
            }
        }
        start += length;
    }
    let ids = match options.name_index {
        Some(NameIndex::Gnu) => [SectionId::DebugGnuPubNames, SectionId::DebugGnuPubTypes],
        _ => [SectionId::DebugPubNames, SectionId::DebugPubTypes],
    };
    let sections =
        [ranges.finish(SectionId::DebugAranges), names.finish(ids[0]), types.finish(ids[1])];
    Ok(sections.into_iter().flatten().collect())
}

/// Writes one unit's part of an index, after the header that all of them have.
fn set(out: &mut Buffer, unit: usize, rest: impl FnOnce(&mut Buffer) -> Result) -> Result {
    let start = out.len();
    out.write_u32(0)?;
    out.write_u16(2)?;
    out.write_offset(unit, SectionId::DebugInfo, 4)?;
    rest(out)?;
    Ok(out.end_length(start)?)
}

fn write_ranges(out: &mut Buffer, runs: &Runs, address_size: u8) -> Result {
    // No segments, and padding to the size of a pair.
    out.write(&[address_size, 0, 0, 0, 0, 0])?;
    for &(start, size) in runs {
        out.write_address(sections::address(start), address_size)?;
        out.write_udata(size, address_size)?;
    }
    Ok(out.write(&[0; 16][..usize::from(address_size) * 2])?)
}

fn write_names<'n>(
    out: &mut Buffer,
    unit_length: usize,
    names: impl Iterator<Item = &'n PublicName>,
    form: NameIndex,
) -> Result {
    out.write_udata(unit_length as u64, 4)?;
    for name in names {
        out.write_udata(name.offset as u64, 4)?;
        if form == NameIndex::Gnu {
            out.write_u8(name.kind)?;
        }
        out.write(&name.qualified)?;
        out.write_u8(0)?;
    }
    Ok(out.write_u32(0)?)
}

struct PublicName {
    /// That of the entry, in its unit.
    offset: usize,
    qualified: Vec<u8>,
    kind: u8,
    /// Which of the two sections it goes in.
    is_type: bool,
}

/// The attributes of an entry that decide its qualified name.
struct Entry {
    offset: usize,
    tag: DwTag,
    parent: Option<usize>,
    name: Vec<u8>,
    /// The offset of the declaration that has its name and its scope.
    specification: Option<usize>,
    is_declaration: bool,
    is_external: bool,
    is_scoped_enum: bool,
}

/// The definitions that can be named from outside any function.
fn public_names(unit: UnitRef<'_, Reader<'_>>) -> gimli::Result<Vec<PublicName>> {
    let (mut entries, mut around, mut is_c) = (Vec::new(), Vec::new(), false);
    let mut cursor = unit.entries();
    while let Some(entry) = cursor.next_dfs()? {
        if let Some(gimli::AttributeValue::Language(it)) = entry.attr_value(dw::DW_AT_language) {
            is_c = matches!(it, dw::DW_LANG_C89 | dw::DW_LANG_C | dw::DW_LANG_C99)
                || matches!(it, dw::DW_LANG_C11 | dw::DW_LANG_C17);
        }
        around.truncate(entry.depth() as usize);
        let name = match entry.attr_value(dw::DW_AT_name) {
            Some(name) => unit.attr_string(name)?.to_slice()?.into_owned(),
            None if entry.tag() == dw::DW_TAG_namespace => b"(anonymous namespace)".into(),
            None => Vec::new(),
        };
        entries.push(Entry {
            offset: entry.offset().0,
            tag: entry.tag(),
            parent: around.last().copied(),
            name,
            specification: match entry.attr_value(dw::DW_AT_specification) {
                Some(gimli::AttributeValue::UnitRef(offset)) => Some(offset.0),
                _ => None,
            },
            is_declaration: entry.has_attr(dw::DW_AT_declaration),
            is_external: entry.has_attr(dw::DW_AT_external),
            is_scoped_enum: entry.has_attr(dw::DW_AT_enum_class),
        });
        around.push(entries.len() - 1);
    }
    Ok(entries.iter().filter_map(|entry| public_name(&entries, entry, is_c)).collect())
}

fn public_name(entries: &[Entry], entry: &Entry, is_c: bool) -> Option<PublicName> {
    let named = match entry.specification {
        Some(offset) => &entries[entries.binary_search_by_key(&offset, |it| it.offset).ok()?],
        None => entry,
    };
    let static_if = |is_static| if is_static { STATIC } else { 0 };
    let (kind, is_type) = match entry.tag {
        _ if entry.is_declaration || named.name.is_empty() => return None,
        dw::DW_TAG_subprogram => (FUNCTION | static_if(!named.is_external), false),
        dw::DW_TAG_variable => (VARIABLE | static_if(!named.is_external), false),
        dw::DW_TAG_enumerator => (VARIABLE | STATIC, false),
        dw::DW_TAG_namespace => (TYPE, false),
        dw::DW_TAG_class_type
        | dw::DW_TAG_structure_type
        | dw::DW_TAG_union_type
        | dw::DW_TAG_enumeration_type => (TYPE | static_if(is_c), true),
        dw::DW_TAG_typedef | dw::DW_TAG_base_type | dw::DW_TAG_unspecified_type => {
            (TYPE | STATIC, true)
        }
        _ => return None,
    };
    let mut parts = vec![&named.name[..]];
    let parent = |entry: &Entry| entry.parent.map(|index| &entries[index]);
    for scope in std::iter::successors(parent(named), |it| parent(it)).take(MOST_SCOPES) {
        match scope.tag {
            // The methods of a local class are defined outside its function.
            dw::DW_TAG_subprogram if entry.specification.is_none() => return None,
            dw::DW_TAG_compile_unit | dw::DW_TAG_module => {}
            dw::DW_TAG_enumeration_type if !scope.is_scoped_enum => {}
            _ if is_c || scope.name.is_empty() => {}
            _ => parts.push(&scope.name),
        }
    }
    parts.reverse();
    Some(PublicName { offset: entry.offset, qualified: parts.join(&b"::"[..]), kind, is_type })
}
