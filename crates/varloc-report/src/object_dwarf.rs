//! Measures the DWARF that an object came with.

use crate::listing::Sizes;
use crate::model::{Coverage, FunctionReport, ObjectCoverage};
use gimli::{Reader as _, UnitRef};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use varloc_object::{CodeObject, DwarfReader as Reader, OldDwarf, Symbol, Unreadable};

pub(crate) struct ObjectDwarf {
    /// The address that each section of code is given, to keep the functions of each apart.
    bases: Vec<u64>,
    /// By the address of their start.
    functions: FxHashMap<u64, Subprogram>,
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

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

impl ObjectDwarf {
    /// `None` if the object has no DWARF.
    pub(crate) fn read(object: &CodeObject<'_>) -> Result<Option<ObjectDwarf>, Unreadable> {
        let (dwarf, mut functions) = (OldDwarf::load(object)?, None);
        dwarf.for_each_unit(|unit| read_unit(unit, functions.get_or_insert_default()))?;
        Ok(functions.map(|functions| ObjectDwarf { bases: dwarf.bases().into(), functions }))
    }

    /// Counts as the lanes do: an instruction is located if its first byte is, and data among the
    /// code and static variables are left out.
    pub(crate) fn coverage(&self, symbol: Symbol, ours: &FunctionReport) -> ObjectCoverage {
        let base = self.bases.get(symbol.start.section.index()).copied().unwrap_or(0);
        let start = base.wrapping_add(symbol.start.offset);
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
