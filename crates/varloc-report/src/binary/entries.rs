//! Reads the functions of a unit from its entries.

use super::Reader;
use super::places::Printer;
use super::units::{EntryId, Units, covers};
use crate::model::State;
use crate::names;
use gimli::{AttributeValue, DwAt, UnitOffset, UnitRef, constants as dw};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;
use varloc_dwarf::causes::{self, Cause};

/// How many references are followed to a declaration, and how deeply namespaces may nest.
const MAX_STEPS: usize = 8;
const MAX_QUALIFIER_BYTES: usize = 4096;

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// The functions to read.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    All,
    Named(&'a str),
    /// Those with code at one of these addresses, which are sorted.
    At(&'a [u64]),
}

pub(super) struct Function {
    pub(super) unit: usize,
    pub(super) declaration: Declaration,
    /// The first is its own and has code. Each comes after the one around it.
    pub(super) scopes: Vec<Scope>,
    pub(super) variables: Vec<Variable>,
    /// The return addresses of its calls.
    pub(super) calls: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) qualified: String,
    pub(super) linkage_name: String,
    pub(super) at: Line,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// The unit whose line table numbers the file, and the number.
    pub(super) file: Option<(usize, usize)>,
    pub(super) line: u64,
}

pub(super) struct Scope {
    /// Sorted and disjoint.
    pub(super) code: Vec<Range<u64>>,
    pub(super) parent: Option<usize>,
    /// If it is an inlined call: the callee's name, and the call.
    pub(super) call: Option<(String, Line)>,
    origin: Option<EntryId>,
}

pub(super) struct Variable {
    pub(super) declaration: Declaration,
    pub(super) scope: usize,
    pub(super) is_parameter: bool,
    pub(super) located: Vec<(Range<u64>, State)>,
    pub(super) causes: Vec<Cause>,
    pub(super) passes: Option<String>,
}

impl Function {
    /// Those whose line tables number its files.
    pub(super) fn units(&self) -> impl Iterator<Item = usize> {
        let declared = self.variables.iter().map(|it| &it.declaration).chain([&self.declaration]);
        declared.filter_map(|it| Some(it.at.file?.0)).chain([self.unit])
    }
}

struct FunctionReader<'u, 'a> {
    units: &'u Units<'a>,
    index: usize,
    unit: UnitRef<'u, Reader<'a>>,
}

pub(super) fn functions(
    units: &Units<'_>,
    index: usize,
    wanted: Wanted<'_>,
) -> gimli::Result<Vec<Function>> {
    let reader = FunctionReader { units, index, unit: units.all[index].entries() };
    let (mut entries, mut functions) = (reader.unit.entries_raw(None)?, Vec::new());
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        let has_code = |it: &gimli::AttributeSpecification| {
            matches!(it.name(), dw::DW_AT_low_pc | dw::DW_AT_ranges)
        };
        if abbreviation.tag() == dw::DW_TAG_subprogram
            && abbreviation.attributes().iter().any(has_code)
        {
            functions.extend(reader.function(offset, wanted)?);
        }
    }
    Ok(functions)
}

/// What stands before the name of each function in a namespace or a type.
pub(super) fn qualifiers(
    unit: UnitRef<'_, Reader<'_>>,
) -> gimli::Result<FxHashMap<UnitOffset, Arc<str>>> {
    let (mut entries, mut all) = (unit.entries_raw(None)?, FxHashMap::default());
    let mut around = Vec::<Option<Arc<str>>>::new();
    while !entries.is_empty() {
        let offset = entries.next_offset();
        around.truncate(entries.next_depth().try_into().unwrap_or(0));
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        let mut own = around.last().cloned().flatten();
        match abbreviation.tag() {
            dw::DW_TAG_subprogram => all.extend(own.clone().map(|it| (offset, it))),
            dw::DW_TAG_namespace
            | dw::DW_TAG_class_type
            | dw::DW_TAG_structure_type
            | dw::DW_TAG_union_type
            | dw::DW_TAG_enumeration_type
                if abbreviation.has_children() =>
            {
                let outer = own.as_deref().unwrap_or_default();
                if let Some(name) = unit
                    .entry(offset)?
                    .attr_value(dw::DW_AT_name)
                    .filter(|_| outer.len() < MAX_QUALIFIER_BYTES)
                {
                    own = Some(
                        format!("{outer}{}::", unit.attr_string(name)?.to_string_lossy()).into(),
                    );
                }
            }
            _ => {}
        }
        around.push(own);
    }
    Ok(all)
}

impl<'a> FunctionReader<'_, 'a> {
    fn function(&self, offset: UnitOffset, wanted: Wanted<'_>) -> gimli::Result<Option<Function>> {
        let (mut entries, root) = (self.unit.entries_at_offset(offset)?, self.unit.entry(offset)?);
        let mut own = self.scope(&root, None)?;
        own.code.retain(|it| self.units.is_code(it.start));
        let is_elsewhere =
            matches!(wanted, Wanted::At(all) if !own.code.iter().any(|it| covers(it, all)));
        if own.code.is_empty() || is_elsewhere {
            return Ok(None);
        }
        let declaration = self.declaration(self.index, &root)?;
        if matches!(wanted, Wanted::Named(name) if !names::is_named(name, &declaration.linkage_name, &declaration.qualified))
        {
            return Ok(None);
        }
        let (variables, calls) = Default::default();
        let mut function =
            Function { unit: self.index, declaration, scopes: vec![own], variables, calls };
        let printer = Printer::new(self.unit, self.units.binary.main.architecture);
        // The scope of each entry around the current one, unless that is of no interest.
        let (mut around, mut described) = (vec![Some(0)], FxHashSet::default());
        entries.next_dfs()?;
        while let Some(entry) = entries.next_dfs()?.filter(|it| it.depth() > 0) {
            around.truncate(entry.depth() as usize);
            let outer = around.last().copied().flatten();
            around.push(None);
            let Some(outer) = outer else { continue };
            let inner = match entry.tag() {
                dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine => {
                    function.scopes.push(self.scope(entry, Some(outer))?);
                    Some(function.scopes.len() - 1)
                }
                dw::DW_TAG_GNU_formal_parameter_pack => Some(outer),
                dw::DW_TAG_variable | dw::DW_TAG_formal_parameter
                    if !entry.has_attr(dw::DW_AT_declaration) =>
                {
                    described.extend(self.origin(self.index, entry).map(|it| (outer, it)));
                    function.variables.push(self.variable(entry, outer, &printer)?);
                    None
                }
                dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => {
                    let value = [dw::DW_AT_call_return_pc, dw::DW_AT_low_pc]
                        .into_iter()
                        .find_map(|it| entry.attr_value(it));
                    function
                        .calls
                        .extend(value.map(|it| self.unit.attr_address(it)).transpose()?.flatten());
                    None
                }
                _ => None,
            };
            around.last_mut().into_iter().for_each(|it| *it = inner);
        }
        function.calls.sort_unstable();
        self.add_removed(&mut function, &described)?;
        Ok(Some(function))
    }

    /// Adds the variables that a scope's abstract entry has and its concrete one lacks.
    fn add_removed(
        &self,
        function: &mut Function,
        described: &FxHashSet<(usize, EntryId)>,
    ) -> gimli::Result<()> {
        for (scope, own) in function.scopes.iter().enumerate() {
            let Some(EntryId { unit, offset }) = own.origin else { continue };
            let (abstract_unit, mut children) = (self.units.all[unit].entries(), Vec::new());
            let mut tree = abstract_unit.entries_tree(Some(offset))?;
            let mut each = tree.root()?.children();
            while let Some(child) = each.next()? {
                children.extend(Some(child.entry().clone()).filter(|it| {
                    matches!(it.tag(), dw::DW_TAG_variable | dw::DW_TAG_formal_parameter)
                        && ![dw::DW_AT_location, dw::DW_AT_const_value, dw::DW_AT_declaration]
                            .iter()
                            .any(|&name| it.has_attr(name))
                        && !described.contains(&(scope, EntryId { unit, offset: it.offset() }))
                }));
            }
            for child in children {
                let (declaration, is_parameter) =
                    (self.declaration(unit, &child)?, child.tag() == dw::DW_TAG_formal_parameter);
                let (located, causes, passes) = Default::default();
                function.variables.push(Variable {
                    declaration,
                    scope,
                    is_parameter,
                    located,
                    causes,
                    passes,
                });
            }
        }
        Ok(())
    }

    fn origin(&self, unit: usize, entry: &Entry<'a>) -> Option<EntryId> {
        self.units.target(unit, entry.attr_value(dw::DW_AT_abstract_origin)?)
    }

    fn scope(&self, entry: &Entry<'a>, parent: Option<usize>) -> gimli::Result<Scope> {
        let (mut ranges, mut code) = (self.unit.die_ranges(entry)?, Vec::<Range<u64>>::new());
        while let Some(range) = ranges.next()? {
            code.extend((range.begin < range.end).then_some(range.begin..range.end));
        }
        code.sort_by_key(|it| it.start);
        code.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        let call = match entry.tag() {
            dw::DW_TAG_inlined_subroutine => {
                let at = line(self.index, entry, [dw::DW_AT_call_file, dw::DW_AT_call_line]);
                Some((self.declaration(self.index, entry)?.qualified, at))
            }
            _ => None,
        };
        Ok(Scope { code, parent, call, origin: self.origin(self.index, entry) })
    }

    /// What an entry says of its name and position, and then the entries that it completes.
    fn declaration(&self, mut unit: usize, entry: &Entry<'a>) -> gimli::Result<Declaration> {
        let (mut own, mut entry) = (Declaration::default(), entry.clone());
        for _ in 0..MAX_STEPS {
            let entries = self.units.all[unit].entries();
            let text = |name: DwAt| {
                let value = entry.attr_value(name).and_then(|it| entries.attr_string(it).ok());
                value.map(|it| it.to_string_lossy().into_owned())
            };
            if let Some(name) = text(dw::DW_AT_name).filter(|_| own.name.is_empty()) {
                own.name = name;
            }
            if let Some(name) =
                text(dw::DW_AT_linkage_name).or_else(|| text(dw::DW_AT_MIPS_linkage_name))
            {
                own.linkage_name =
                    if own.linkage_name.is_empty() { name } else { own.linkage_name };
            }
            let at = line(unit, &entry, [dw::DW_AT_decl_file, dw::DW_AT_decl_line]);
            own.at = Line {
                file: own.at.file.or(at.file),
                line: if own.at.line == 0 { at.line } else { own.at.line },
            };
            let completed = [dw::DW_AT_abstract_origin, dw::DW_AT_specification].into_iter();
            let Some(next) = completed
                .filter_map(|it| entry.attr_value(it))
                .find_map(|it| self.units.target(unit, it))
            else {
                break;
            };
            (unit, entry) = (next.unit, self.units.all[next.unit].entries().entry(next.offset)?);
        }
        if entry.tag() == dw::DW_TAG_subprogram {
            own.qualified =
                format!("{}{}", self.units.all[unit].qualifier(entry.offset()), own.name);
        }
        Ok(own)
    }

    fn variable(
        &self,
        entry: &Entry<'a>,
        scope: usize,
        printer: &Printer<'_, 'a>,
    ) -> gimli::Result<Variable> {
        let mut located = Vec::new();
        let everywhere = |state: Option<State>| state.map(|it| (0..u64::MAX, it));
        match entry.attr_value(dw::DW_AT_location) {
            Some(value) => match self.unit.attr_locations(value)? {
                Some(mut list) => {
                    while let Some(it) = list.next()? {
                        let state =
                            (it.range.begin < it.range.end).then(|| printer.location(it.data));
                        located.extend(
                            state.flatten().map(|state| (it.range.begin..it.range.end, state)),
                        );
                    }
                }
                None => located
                    .extend(everywhere(value.exprloc_value().and_then(|it| printer.location(it)))),
            },
            None => {
                let origin = self.origin(self.index, entry);
                let origin = origin
                    .map(|it| self.units.all[it.unit].entries().entry(it.offset))
                    .transpose()?;
                let value = [Some(entry), origin.as_ref()]
                    .into_iter()
                    .find_map(|it| it?.attr_value(dw::DW_AT_const_value));
                located.extend(everywhere(value.map(|it| printer.constant(&it))));
            }
        }
        located.sort_by_key(|it| it.0.start);
        let causes = entry.attr_value(causes::DW_AT_VARLOC_CAUSES);
        let causes = causes
            .and_then(|it| causes::decode(&self.unit.attr_string(it).ok()?))
            .unwrap_or_default();
        let passes =
            entry.attr_value(causes::DW_AT_VARLOC_PASSES).map(|it| self.unit.attr_string(it));
        Ok(Variable {
            declaration: self.declaration(self.index, entry)?,
            scope,
            is_parameter: entry.tag() == dw::DW_TAG_formal_parameter,
            located,
            causes,
            passes: passes.transpose()?.map(|it| it.to_string_lossy().into_owned()),
        })
    }
}

fn line(unit: usize, entry: &Entry<'_>, [file, line]: [DwAt; 2]) -> Line {
    let file = entry.attr_value(file).and_then(|it| match it {
        AttributeValue::FileIndex(number) => Some((unit, number as usize)),
        _ => None,
    });
    Line { file, line: entry.attr_value(line).and_then(|it| it.udata_value()).unwrap_or(0) }
}
