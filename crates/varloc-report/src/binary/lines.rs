//! A unit's line table.

use super::Reader;
use super::files::path_of;
use crate::sources::SourceFile;
use gimli::UnitRef;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct LineTable {
    /// By the numbers that rows and entries have for them.
    pub(super) files: Vec<SourceFile>,
    /// By sequence, and then by address. The row that ends a sequence has line 0.
    pub(super) rows: Vec<Row>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The first address of its sequence.
    pub(super) sequence: u64,
    pub(super) address: u64,
    pub(super) file: usize,
    pub(super) line: u64,
    pub(super) is_statement: bool,
}

impl LineTable {
    pub(super) fn read(unit: UnitRef<'_, Reader<'_>>) -> gimli::Result<LineTable> {
        let mut table = LineTable { files: LineTable::files(unit)?, rows: Vec::new() };
        let Some(mut rows) = unit.line_program.clone().map(|it| it.rows()) else {
            return Ok(table);
        };
        let mut sequence = None;
        while let Some((_, row)) = rows.next_row()? {
            let line = row.line().filter(|_| !row.end_sequence()).map_or(0, |it| it.get());
            table.rows.push(Row {
                sequence: *sequence.get_or_insert(row.address()),
                address: row.address(),
                file: row.file_index() as usize,
                line,
                is_statement: row.is_stmt() && line != 0,
            });
            sequence.take_if(|_| row.end_sequence());
        }
        table.rows.sort_by_key(|it| (it.sequence, it.address));
        Ok(table)
    }

    pub(super) fn files(unit: UnitRef<'_, Reader<'_>>) -> gimli::Result<Vec<SourceFile>> {
        let Some(header) = unit.line_program.as_ref().map(|it| it.header()) else {
            return Ok(Vec::new());
        };
        let text = |value| unit.attr_string(value).map(|it| it.slice());
        let count = header.file_names().len() as u64 + u64::from(header.version() < 5);
        let file = |number| {
            let mut path = path_of(unit.comp_dir.map_or(&[], |it| it.slice()));
            let Some(file) = header.file(number) else { return Ok(SourceFile::default()) };
            for part in file
                .directory(header)
                .filter(|_| file.directory_index() != 0)
                .into_iter()
                .chain([file.path_name()])
            {
                path.push(path_of(text(part)?));
            }
            let embedded = file.source().map(text).transpose()?.filter(|it| !it.is_empty());
            let md5 =
                header.file_has_md5().then(|| format!("{:032x}", u128::from_be_bytes(*file.md5())));
            Ok(SourceFile {
                path: path.components().collect::<PathBuf>().display().to_string(),
                embedded: embedded.map(|it| String::from_utf8_lossy(it).into_owned()),
                md5,
            })
        };
        (0..count).map(file).collect()
    }

    /// The rows that say something of a range of code: from the last at or before its start.
    pub(super) fn within(&self, code: &std::ops::Range<u64>) -> &[Row] {
        let after =
            self.rows.partition_point(|it| (it.sequence, it.address) <= (code.start, code.start));
        let Some(sequence) = after.checked_sub(1).map(|it| self.rows[it].sequence) else {
            return &[];
        };
        let index = |address| {
            self.rows.partition_point(|it| (it.sequence, it.address) < (sequence, address))
        };
        let first = index(code.start);
        let starts_here = self
            .rows
            .get(first)
            .is_some_and(|it| (it.sequence, it.address) == (sequence, code.start));
        &self.rows
            [if starts_here { first } else { first.saturating_sub(1) }..index(code.end).max(first)]
    }
}
