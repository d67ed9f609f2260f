//! Turns a line table into lines of text that do not depend on how it was encoded.

use super::{Reading, Unit};
use anyhow::Result;
use std::path::PathBuf;

/// The whole path of a file of the unit's table.
pub(super) fn path(unit: Unit<'_>, index: u64) -> Result<String> {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Ok("no table".into());
    };
    let Some(file) = header.file(index) else { return Ok("no such file".into()) };
    let mut path =
        PathBuf::from(&*unit.comp_dir.map(|it| it.to_string_lossy()).unwrap_or_default());
    for part in file.directory(header).into_iter().chain([file.path_name()]) {
        path.push(&*unit.attr_string(part)?.to_string_lossy());
    }
    Ok(path.components().collect::<PathBuf>().display().to_string())
}

/// LLVM starts a row of line 0 wherever its own variable locations need a label, and then another
/// row to come back. Those are counted apart, and the rows that only come back are left out.
pub(super) fn read(unit: Unit<'_>, reading: &mut Reading) -> Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let header = program.header();
    for (index, file) in (0..).zip(header.file_names()).filter(|_| header.file_has_md5()) {
        let statement = format!("file {} has digest {:02x?}", path(unit, index)?, file.md5());
        reading.entries.0.insert(statement, 1);
    }
    let (mut rows, mut previous) = (program.rows(), None);
    while let Some((_, row)) = rows.next_row()? {
        let address = row.address();
        if row.end_sequence() {
            previous = None;
            continue;
        }
        let flags = [
            (row.is_stmt(), " is_stmt"),
            (row.prologue_end(), " prologue_end"),
            (row.epilogue_begin(), " epilogue_begin"),
        ];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let Some(line) = row.line() else {
            reading.line_zero_rows.add(format!("{address:#x}"));
            continue;
        };
        let place = (row.file_index(), line, row.column(), row.discriminator());
        if previous.replace(place) != Some(place) || !flags.is_empty() {
            let (file, _, column, discriminator) = place;
            let file = path(unit, file)?;
            reading
                .rows
                .add(format!("{address:#010x} {line}:{column:?}/{discriminator}{flags} {file}"));
        }
    }
    Ok(())
}
