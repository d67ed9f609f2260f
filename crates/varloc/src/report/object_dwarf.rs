//! Measures the DWARF that an object came with.

use super::listing::Sizes;
use super::model::{Coverage, FunctionReport, ObjectCoverage};
use crate::object::Symbol;
use gimli::{EndianSlice, Reader as _, RelocateReader, RunTimeEndian, SectionId, UnitRef};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::rc::Rc;

pub(super) struct ObjectDwarf {
    /// The address that each section of code is given, to keep the functions of each apart.
    bases: Vec<u64>,
    /// By the address of their start.
    functions: FxHashMap<u64, Subprogram>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error(transparent)]
    Object(#[from] object::Error),
    #[error(transparent)]
    Dwarf(#[from] gimli::Error),
}

#[derive(Default)]
struct Subprogram {
    variables: Vec<Variable>,
    in_scope: u64,
}

struct Variable {
    /// `None` if it is another entry's, as that of an inlined copy is.
    name: Option<String>,
    /// The addresses in its scope at which it has a location.
    located: Vec<Range<u64>>,
}

/// What to add at each offset of a section.
#[derive(Clone, Debug, Default)]
struct Relocations(Rc<FxHashMap<usize, u64>>);

type Reader<'a> = RelocateReader<EndianSlice<'a, RunTimeEndian>, Relocations>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

impl ObjectDwarf {
    /// `None` if the object has no DWARF.
    pub(super) fn read(bytes: &[u8]) -> Result<Option<ObjectDwarf>, Unreadable> {
        let file = object::File::parse(bytes)?;
        let (mut bases, mut next) = (vec![0], 1u64);
        for section in file.sections() {
            let is_code = section.kind() == SectionKind::Text;
            bases.push(if is_code { next } else { 0 });
            next = next.saturating_add(if is_code { section.size() } else { 0 });
        }
        let mut dwarf = gimli::Dwarf::load(|id| {
            let section = file.section_by_name(id.name());
            reader(&file, section.as_ref(), &bases)
        })?;
        let mut functions = None;
        // Each type unit has a section of this name to itself.
        for section in file.sections().filter(|it| it.name() == Ok(SectionId::DebugInfo.name())) {
            dwarf.debug_info = reader(&file, Some(&section), &bases)?.into();
            let mut headers = dwarf.units();
            while let Some(header) = headers.next()? {
                read_unit(dwarf.unit(header)?.unit_ref(&dwarf), functions.get_or_insert_default())?;
            }
        }
        Ok(functions.map(|functions| ObjectDwarf { bases, functions }))
    }

    /// Counts as the lanes do: an instruction is located if its first byte is, and data among the
    /// code and static variables are left out.
    pub(super) fn coverage(&self, symbol: Symbol, ours: &FunctionReport) -> ObjectCoverage {
        let base = self.bases.get(symbol.section.index()).copied().unwrap_or(0);
        let start = base.wrapping_add(symbol.offset);
        let function = self.functions.get(&start);
        let names: FxHashSet<_> = ours.variables.iter().map(|it| &it.name).collect();
        let sizes = Sizes::new(&ours.instructions);
        let index = |address: u64| {
            ours.instructions.partition_point(|it| it.offset < address.saturating_sub(start))
        };
        let (mut located, mut listed) = (0, 0u64);
        for variable in function.iter().flat_map(|it| &it.variables) {
            listed = listed.saturating_add(length(&variable.located));
            if variable.name.as_ref().is_none_or(|name| names.contains(name)) {
                let runs = variable.located.iter().map(|it| index(it.start)..index(it.end));
                located += runs.map(|run| sizes.of(run)).sum::<u64>();
            }
        }
        let in_scope = ours.coverage.in_scope;
        ObjectCoverage {
            coverage: Coverage { located: located.min(in_scope), in_scope },
            listed: Coverage { located: listed, in_scope: function.map_or(0, |it| it.in_scope) },
        }
    }
}

fn reader<'a>(
    file: &object::File<'a>,
    section: Option<&object::Section<'a, '_>>,
    bases: &[u64],
) -> Result<Reader<'a>, Unreadable> {
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let (mut bytes, mut added) = (&[][..], FxHashMap::default());
    if let Some(section) = section {
        // This borrows the bytes, or fails because they are compressed.
        section.uncompressed_data()?;
        bytes = section.data()?;
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol)?;
            let base = symbol.section_index().and_then(|it| bases.get(it.0)).unwrap_or(&0);
            let address = base.wrapping_add(symbol.address());
            added.insert(offset as usize, address.wrapping_add_signed(relocation.addend()));
        }
    }
    Ok(RelocateReader::new(EndianSlice::new(bytes, endian), Relocations(added.into())))
}

impl gimli::Relocate for Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(value.wrapping_add(self.0.get(&offset).copied().unwrap_or(0)))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        self.relocate_address(offset, value as u64).map(|it| it as usize)
    }
}

fn read_unit(
    unit: UnitRef<'_, Reader<'_>>,
    functions: &mut FxHashMap<u64, Subprogram>,
) -> gimli::Result<()> {
    // For each entry around the current one: its function's address, and its own code.
    let mut around: Vec<(Option<u64>, Vec<Range<u64>>)> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        around.truncate(entry.depth().try_into().unwrap_or(0));
        let (mut function, mut code) = (around.last().and_then(|it| it.0), Vec::new());
        match (entry.tag(), function.zip(around.last())) {
            (gimli::DW_TAG_subprogram, _) => {
                code = code_of(unit, entry)?;
                function = code.first().map(|it| it.start);
            }
            (gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine, _) => {
                code = code_of(unit, entry)?;
            }
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some((at, (_, scope)))) => {
                let function = functions.entry(at).or_default();
                function.in_scope = function.in_scope.saturating_add(length(scope));
                function.variables.push(read_variable(unit, entry, scope)?);
            }
            _ => {}
        }
        around.push((function, code));
    }
    Ok(())
}

fn code_of<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> gimli::Result<Vec<Range<u64>>> {
    let (mut ranges, mut code) = (unit.die_ranges(entry)?, Vec::new());
    while let Some(range) = ranges.next()? {
        code.push(range.begin..range.end);
    }
    code.sort_by_key(|range| range.start);
    Ok(code)
}

fn read_variable<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    entry: &Entry<'a>,
    scope: &[Range<u64>],
) -> gimli::Result<Variable> {
    let name = entry.attr_value(gimli::DW_AT_name).map(|it| unit.attr_string(it)).transpose()?;
    let name = name.map(|it| it.to_string_lossy().map(String::from)).transpose()?;
    let location = entry.attr_value(gimli::DW_AT_location);
    let is_somewhere = location.is_some() || entry.has_attr(gimli::DW_AT_const_value);
    let mut located = Vec::new();
    match location.map(|it| unit.attr_locations(it)).transpose()?.flatten() {
        Some(mut list) => {
            while let Some(gimli::LocationListEntry { range, .. }) = list.next()? {
                let first = scope.partition_point(|it| it.end <= range.begin);
                let touched = scope[first..].iter().take_while(|it| it.start < range.end);
                located.extend(touched.map(|it| it.start.max(range.begin)..it.end.min(range.end)));
            }
        }
        None if is_somewhere => located = scope.to_vec(),
        None => {}
    }
    Ok(Variable { name, located })
}

fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().fold(0, |sum, it| sum.saturating_add(it.end.saturating_sub(it.start)))
}
