//! Writes a unit's file table and line program.

use super::attributes::c_string;
use super::{Error, Result, UnitWriter};
use crate::sections;
use gimli::write::{self, FileInfo, LineProgram, LineString, LineStringTable};
use gimli::{Encoding, LineEncoding};
use rustc_hash::FxHashMap;
use varloc_core::source::{Address, File, FileId, Function, Program};

/// A unit's line program, and the files that the unit has used so far.
pub(super) struct Lines {
    pub(super) program: LineProgram,
    main: FileId,
    listed: FxHashMap<FileId, Listed>,
    /// gimli does not tell these.
    numbers: FxHashMap<write::FileId, u32>,
}

/// A file's place in the table.
#[derive(Clone, Copy)]
pub(super) struct Listed {
    id: write::FileId,
    pub(super) number: u32,
}

impl Lines {
    pub(super) fn new(
        program: &Program<'_>,
        main: FileId,
        encoding: Encoding,
        strings: &mut LineStringTable,
    ) -> Result<Lines> {
        let file = program.files.get(main).ok_or(Error::UnknownFile(main))?;
        let directory = LineString::new(c_string(&file.directory), encoding, strings);
        let name = LineString::new(name(file), encoding, strings);
        let info = Some(info(file, encoding, strings));
        let mut lines =
            LineProgram::new(encoding, LineEncoding::default(), directory, None, name, info);
        lines.file_has_md5 = file.md5.is_some();
        lines.file_has_source = file.content.is_some();
        let numbers = lines.files().map(|(id, ..)| id).zip(0..).collect();
        Ok(Lines { program: lines, main, listed: FxHashMap::default(), numbers })
    }

    pub(super) fn has_files(&self) -> bool {
        !self.listed.is_empty()
    }
}

/// Before DWARF 5 an empty name would end the table.
fn name<'a>(file: &'a File<'_>) -> &'a str {
    Some(c_string(&file.name)).filter(|name| !name.is_empty()).unwrap_or("<unknown>")
}

fn info(file: &File<'_>, encoding: Encoding, strings: &mut LineStringTable) -> FileInfo {
    let source =
        file.content.as_ref().map(|text| LineString::new(c_string(text), encoding, strings));
    FileInfo { md5: file.md5.unwrap_or_default(), source, ..FileInfo::default() }
}

impl UnitWriter<'_> {
    #[inline]
    pub(super) fn file(&mut self, id: FileId) -> Result<Listed> {
        self.lines.listed.get(&id).copied().map_or_else(|| self.add_file(id), Ok)
    }

    fn add_file(&mut self, id: FileId) -> Result<Listed> {
        let main = &self.program.files[self.lines.main];
        let file = self.program.files.get(id).ok_or(Error::UnknownFile(id))?;
        // A second entry for the main file would make two source files of it in a debugger.
        let is_local = file.directory.is_empty() || file.directory == main.directory;
        let is_main = file.name == main.name && (is_local || file.name.starts_with('/'));
        // Debuggers show a path as the table splits it, so this follows LLVM.
        let (directory, name) = match name(file).rsplit_once('/') {
            _ if is_main => ("", name(main)),
            Some((directory, name)) if is_local && !directory.is_empty() && !name.is_empty() => {
                (directory, name)
            }
            _ => (c_string(&file.directory), name(file)),
        };
        let file = if is_main { main } else { file };
        let (encoding, lines) = (self.options.encoding(), &mut self.lines.program);
        let directory = match directory {
            "" => lines.default_directory(),
            path => lines.add_directory(LineString::new(path, encoding, self.line_strings)),
        };
        let name = LineString::new(name, encoding, self.line_strings);
        let own = lines.add_file(name, directory, Some(info(file, encoding, self.line_strings)));
        // The table has a digest for every file or for none.
        lines.file_has_md5 &= file.md5.is_some();
        lines.file_has_source |= file.content.is_some();
        let next = self.lines.numbers.len() as u32 + u32::from(encoding.version < 5);
        let listed = Listed { id: own, number: *self.lines.numbers.entry(own).or_insert(next) };
        self.lines.listed.insert(id, listed);
        Ok(listed)
    }

    /// Adds a sequence for each run of the function's code whose positions are known.
    pub(super) fn write_lines(&mut self, function: &Function) -> Result {
        if !function.lines.is_sorted_by_key(|row| row.offset) {
            return Err(Error::UnsortedLines(function.address));
        }
        let rows =
            &function.lines[..function.lines.partition_point(|row| row.offset < function.size)];
        let has_discriminators = self.version() >= 4;
        let mut start = 0;
        for source in rows {
            let Some(position) = source.position else {
                self.end_sequence(source.offset - start);
                continue;
            };
            let file = self.file(position.file)?.id;
            let lines = &mut self.lines.program;
            if !lines.in_sequence() {
                start = source.offset;
                let offset = function.address.offset.wrapping_add(start);
                lines.begin_sequence(Some(sections::address(Address {
                    offset,
                    ..function.address
                })));
            }
            let row = lines.row();
            row.address_offset = source.offset - start;
            row.file = file;
            row.line = position.line.into();
            row.column = position.column.into();
            row.discriminator = if has_discriminators { source.discriminator.into() } else { 0 };
            row.is_statement = source.is_statement;
            row.prologue_end = source.ends_prologue;
            row.epilogue_begin = source.begins_epilogue;
            lines.generate_row();
        }
        self.end_sequence(function.size - start);
        Ok(())
    }

    fn end_sequence(&mut self, length: u64) {
        if self.lines.program.in_sequence() {
            self.lines.program.end_sequence(length);
        }
    }
}
