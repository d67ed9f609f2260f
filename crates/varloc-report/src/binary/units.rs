//! The units of a binary, and the references between their entries.

use super::entries::{self, Wanted};
use super::files::Binary;
use super::lines::{LineTable, Row};
use super::{BinaryError, Reader, lanes};
use crate::model::FunctionReport;
use crate::sources::SourceFile;
use gimli::{AttributeValue, Dwarf, DwarfPackage, UnitOffset, UnitRef};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) struct Units<'a> {
    pub(super) binary: &'a Binary,
    /// Those of the main file in order, and then those of the supplementary one.
    pub(super) all: Vec<Unit<'a>>,
    main_count: usize,
}

pub(super) struct Unit<'a> {
    dwarf: Arc<Dwarf<Reader<'a>>>,
    own: gimli::Unit<Reader<'a>>,
    /// Where its entries are, if this is only their skeleton.
    split: Option<Box<Unit<'a>>>,
    lines: OnceLock<gimli::Result<LineTable>>,
    /// What stands before the name of each function that is declared in a namespace or a type.
    qualifiers: OnceLock<FxHashMap<UnitOffset, Arc<str>>>,
}

/// An entry of any unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    pub(super) unit: usize,
    pub(super) offset: UnitOffset,
}

/// A place for a breakpoint.
pub(crate) struct Statement {
    pub(crate) address: u64,
    pub(crate) line: u64,
}

impl<'a> Unit<'a> {
    fn new(dwarf: Arc<Dwarf<Reader<'a>>>, own: gimli::Unit<Reader<'a>>) -> Unit<'a> {
        Unit { dwarf, own, split: None, lines: OnceLock::new(), qualifiers: OnceLock::new() }
    }

    /// The unit that has the entries.
    pub(super) fn entries(&self) -> UnitRef<'_, Reader<'a>> {
        let own = self.split.as_deref().unwrap_or(self);
        own.own.unit_ref(&own.dwarf)
    }

    pub(super) fn lines(&self) -> gimli::Result<&LineTable> {
        let read = || LineTable::read(self.own.unit_ref(&self.dwarf));
        self.lines.get_or_init(read).as_ref().map_err(|it| *it)
    }

    pub(super) fn qualifier(&self, offset: UnitOffset) -> &str {
        let all =
            self.qualifiers.get_or_init(|| entries::qualifiers(self.entries()).unwrap_or_default());
        all.get(&offset).map_or("", |it| it)
    }

    /// Whether it may have code at one of the addresses, which are sorted.
    fn may_cover(&self, addresses: &[u64]) -> gimli::Result<bool> {
        let (mut ranges, mut has_ranges) = (self.dwarf.unit_ranges(&self.own)?, false);
        while let Some(range) = ranges.next()? {
            if covers(&(range.begin..range.end), addresses) {
                return Ok(true);
            }
            has_ranges = true;
        }
        Ok(!has_ranges)
    }
}

pub(super) fn covers(range: &Range<u64>, sorted: &[u64]) -> bool {
    sorted.get(sorted.partition_point(|&it| it < range.start)).is_some_and(|&it| it < range.end)
}

impl<'a> Units<'a> {
    pub(crate) fn read(binary: &'a Binary) -> Result<Units<'a>, BinaryError> {
        let _span = tracing::info_span!("units").entered();
        let mut main = binary.main.dwarf(false);
        main.sup = binary.supplementary.as_ref().map(|it| Arc::new(it.dwarf(false)));
        let (supplementary, mut all) = (main.sup.clone(), units_of(Arc::new(main))?);
        let package = binary.package.as_ref().map(|it| {
            let empty = it.get(gimli::SectionId::DebugAranges, true);
            DwarfPackage::load(|id| Ok::<_, gimli::Error>(it.get(id, true)), empty)
        });
        let package = package.transpose()?;
        for unit in &mut all {
            let Some(id) = unit.own.dwo_id else { continue };
            let dwarf = match &package {
                Some(package) => package.find_cu(id, &unit.dwarf)?,
                None => binary.split.get(&id.0).map(|it| {
                    let mut dwarf = it.dwarf(true);
                    dwarf.make_dwo(&unit.dwarf);
                    dwarf
                }),
            };
            let split = dwarf.map(|it| units_of(Arc::new(it))).transpose()?.unwrap_or_default();
            unit.split = split.into_iter().find(|it| it.own.dwo_id == Some(id)).map(|mut it| {
                it.own.copy_relocated_attributes(&unit.own);
                Box::new(it)
            });
        }
        let main_count = all.len();
        all.extend(supplementary.map(units_of).transpose()?.into_iter().flatten());
        Ok(Units { binary, all, main_count })
    }

    /// The entry that an attribute of one of a unit's entries refers to.
    pub(super) fn target(&self, unit: usize, value: AttributeValue<Reader<'a>>) -> Option<EntryId> {
        let (offset, is_main) = match value {
            AttributeValue::UnitRef(offset) => return Some(EntryId { unit, offset }),
            AttributeValue::DebugInfoRef(offset) if self.all[unit].split.is_some() => {
                return Some(EntryId {
                    unit,
                    offset: offset.to_unit_offset(&self.all[unit].entries().header)?,
                });
            }
            AttributeValue::DebugInfoRef(offset) => (offset, unit < self.main_count),
            AttributeValue::DebugInfoRefSup(offset) => (offset, false),
            _ => return None,
        };
        let own = if is_main { 0..self.main_count } else { self.main_count..self.all.len() };
        let count =
            self.all[own.clone()].partition_point(|it| it.own.header.offset().0 <= offset.0);
        let unit = own.start + count.checked_sub(1)?;
        Some(EntryId { unit, offset: offset.to_unit_offset(&self.all[unit].own.header)? })
    }

    pub(super) fn is_code(&self, address: u64) -> bool {
        self.binary.main.code.iter().any(|it| it.contains(&address))
    }

    /// The statements in the files whose paths pass a test, or `None` if there is no such file.
    pub(crate) fn statements(
        &self,
        is_wanted: impl Fn(&str) -> bool + Sync,
    ) -> Result<Option<Vec<Statement>>, BinaryError> {
        let each = self.all[..self.main_count].par_iter().map(|unit| {
            let files = LineTable::files(unit.own.unit_ref(&unit.dwarf))?;
            let wanted: Vec<_> = files.iter().map(|it| is_wanted(&it.path)).collect();
            if !wanted.contains(&true) {
                return Ok(None);
            }
            let rows = unit.lines()?.rows.iter().filter(|it| {
                it.is_statement && wanted.get(it.file) == Some(&true) && self.is_code(it.sequence)
            });
            let statement = |it: &Row| Statement { address: it.address, line: it.line };
            Ok(Some(rows.map(statement).collect::<Vec<_>>()))
        });
        let each: Vec<_> = each.collect::<gimli::Result<_>>()?;
        Ok(each.iter().any(Option::is_some).then(|| each.into_iter().flatten().flatten().collect()))
    }

    /// The functions that have code, by their addresses, and the files that they name.
    pub(crate) fn functions(
        &self,
        wanted: Wanted<'_>,
    ) -> Result<(Vec<FunctionReport>, Vec<SourceFile>), BinaryError> {
        let _span = tracing::info_span!("functions").entered();
        let each =
            self.all[..self.main_count].par_iter().enumerate().map(|(index, unit)| match wanted {
                Wanted::At(addresses) if !unit.may_cover(addresses)? => Ok(Vec::new()),
                _ => entries::functions(self, index, wanted),
            });
        // Collected first, so that the error is the first unit's for any number of threads.
        let each: gimli::Result<Vec<_>> = each.collect::<Vec<_>>().into_iter().collect();
        let mut functions: Vec<_> = each?.into_iter().flatten().collect();
        functions.sort_by_key(|it| it.scopes[0].code[0].start);

        let (mut files, mut by_path) = (Vec::new(), FxHashMap::default());
        let mut numbers = vec![Vec::new(); self.all.len()];
        for unit in functions.iter().flat_map(entries::Function::units) {
            if numbers[unit].is_empty() {
                numbers[unit].extend(self.all[unit].lines()?.files.iter().map(|file| {
                    *by_path.entry(&file.path).or_insert_with(|| {
                        files.push(file.clone());
                        files.len() - 1
                    })
                }));
            }
        }
        let reports = functions
            .par_iter()
            .map(|it| Ok(lanes::function(it, self.all[it.unit].lines()?, &numbers)));
        Ok((reports.collect::<gimli::Result<_>>()?, files))
    }
}

fn units_of(dwarf: Arc<Dwarf<Reader<'_>>>) -> gimli::Result<Vec<Unit<'_>>> {
    let mut headers = dwarf.units();
    let headers: Vec<_> =
        std::iter::from_fn(|| headers.next().transpose()).collect::<Result<_, _>>()?;
    let units = headers.into_par_iter().map(|it| Ok(Unit::new(dwarf.clone(), dwarf.unit(it)?)));
    units.collect::<Vec<_>>().into_iter().collect()
}
