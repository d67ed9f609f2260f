//! Writes whole compile units from the source model.
//!
//! Each unit stands alone: it has an entry for every item that it can reach, and refers to no other
//! unit. `tree` decides where entries go, `items` and `types` give them their attributes, and
//! `code` adds what has an address. `entries` holds the result and writes it.

mod attributes;
mod code;
mod entries;
mod expressions;
mod indexes;
mod items;
mod lines;
mod lists;
mod macros;
mod places;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod variables;

use crate::Assembler;
use crate::location::{self, AddressSpaces, Encoder};
use crate::sections::{Buffer, Section};
use entries::{Entries, EntryId, Value};
use expressions::ExpressionWriter;
use gimli::write::{self, Writer};
use gimli::{Encoding, Format, RunTimeEndian, SectionId, constants as dw};
use lists::{ListKind, Lists};
use rustc_hash::FxHashMap;
use varloc_core::source::{Address, CompileUnit, FileId, Function, ItemId, Program};
use varloc_core::{RegisterFile, ScopeId};

/// The machine, and the DWARF wanted for it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options<'a> {
    /// The registers that locations name.
    pub registers: &'a RegisterFile,
    /// The bytes in an address: 4 or 8.
    pub address_size: u8,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// The DWARF version, 2 to 5.
    pub version: u16,
    /// How memory outside the default address space is described.
    pub address_spaces: AddressSpaces,
    /// Whether to write `.debug_aranges`.
    pub address_index: bool,
    /// The index of names to write, if any.
    pub name_index: Option<NameIndex>,
}

/// A pair of sections that list each unit's global names and types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameIndex {
    /// `.debug_pubnames` and `.debug_pubtypes`.
    Standard,
    /// `.debug_gnu_pubnames` and `.debug_gnu_pubtypes`, from which a linker makes `.gdb_index`.
    Gnu,
}

impl<'a> Options<'a> {
    /// DWARF 5 for a little-endian machine.
    pub fn new(registers: &'a RegisterFile, address_size: u8) -> Self {
        Options {
            registers,
            address_size,
            big_endian: false,
            version: 5,
            address_spaces: AddressSpaces::default(),
            address_index: false,
            name_index: None,
        }
    }

    fn endian(&self) -> RunTimeEndian {
        if self.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little }
    }

    fn encoder(&self, assembler: Option<&'a dyn Assembler>) -> Encoder<'a> {
        let mut encoder =
            Encoder::new(self.registers, self.encoding(), self.big_endian, self.address_spaces);
        encoder.assembler = assembler;
        encoder
    }

    fn encoding(&self) -> Encoding {
        Encoding { format: Format::Dwarf32, version: self.version, address_size: self.address_size }
    }
}

/// Why a program could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A version outside 2 to 5.
    #[error("cannot write DWARF {0}: the versions supported are 2 to 5")]
    Version(u16),
    /// An address size other than 4 or 8.
    #[error("cannot write DWARF for {0}-byte addresses: the sizes supported are 4 and 8")]
    AddressSize(u8),
    /// An id that is not of this program.
    #[error("the program has no item {}", .0.index())]
    UnknownItem(ItemId),
    /// An id that is not of this program.
    #[error("the program has no file {}", .0.index())]
    UnknownFile(FileId),
    /// A function that does not start with its own scope, or has a scope before its parent.
    #[error("scope {} of the function at {function:?} is missing or out of order", .scope.index())]
    Scope {
        /// The function's address.
        function: Address,
        /// The scope at fault.
        scope: ScopeId,
    },
    /// Line rows that go backwards.
    #[error("the line rows of the function at {0:?} are not sorted by offset")]
    UnsortedLines(Address),
    /// A value that DWARF's encoding cannot hold.
    #[error("cannot encode DWARF: {0}")]
    Encoding(#[from] write::Error),
    /// The units that were written could not be read back to index them.
    #[error("cannot index the DWARF: {0}")]
    Index(#[from] gimli::Error),
}

type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Writes every unit of a program. The same program always gives the same bytes.
///
/// A location that DWARF of this version cannot express exactly is left out.
pub fn write_program(program: &Program<'_>, options: &Options<'_>) -> Result<Vec<Section>> {
    write_sections(program, options, None)
}

pub(crate) fn write_sections(
    program: &Program<'_>,
    options: &Options<'_>,
    assembler: Option<&dyn Assembler>,
) -> Result<Vec<Section>> {
    if !(2..=5).contains(&options.version) {
        return Err(Error::Version(options.version));
    }
    if !matches!(options.address_size, 4 | 8) {
        return Err(Error::AddressSize(options.address_size));
    }
    let (encoding, buffer) = (options.encoding(), || Buffer::new(options.endian()));
    let [mut ranges, mut locations] = [buffer(), buffer()];
    let mut shared = Shared {
        abbreviations: buffer(),
        info: buffer(),
        lines: buffer().into(),
        macros: buffer(),
    };
    let (mut strings, mut line_strings) =
        (write::StringTable::default(), write::LineStringTable::default());
    let contents = tree::LocalContents::new(program);
    let mut runs = Vec::new();
    for source in &program.units {
        let expressions = || ExpressionWriter::new(encoding, assembler.is_some());
        let mut writer = UnitWriter {
            program,
            options,
            assembler,
            contents: &contents,
            lines: lines::Lines::new(program, source.file, encoding, &mut line_strings)?,
            strings: &mut strings,
            line_strings: &mut line_strings,
            entries: Entries::with_capacity(source.functions.iter().map(entry_count).sum()),
            ranges: Lists::new(ListKind::Ranges, encoding, &mut ranges, expressions()),
            encoder: options.encoder(assembler),
            locator: variables::Locator { program, options, base: None },
            tree: tree::Tree::default(),
            code: code::Code::default(),
            index_type: None,
            runs: Vec::new(),
        };
        let mut lists = Lists::new(ListKind::Locations, encoding, &mut locations, expressions());
        writer.build(source, &mut lists)?;
        writer.write_line_table(source, &mut shared)?;
        writer.write_unit(lists, expressions(), &mut shared)?;
        runs.push(writer.runs);
    }

    let (mut text, mut line_text) = (buffer().into(), buffer().into());
    strings.write(&mut text)?;
    line_strings.write(&mut line_text)?;
    Value::offset(SectionId::DebugStr, text.len())?;
    let sections = [
        shared.abbreviations.finish(SectionId::DebugAbbrev),
        text.0.finish(SectionId::DebugStr),
        line_text.0.finish(SectionId::DebugLineStr),
        shared.lines.0.finish(SectionId::DebugLine),
        ranges.finish(ListKind::Ranges.section(options.version)),
        locations.finish(ListKind::Locations.section(options.version)),
        shared.info.finish(SectionId::DebugInfo),
        shared.macros.finish(macros::section(options.version)),
    ];
    let mut sections: Vec<_> = sections.into_iter().flatten().collect();
    if options.address_index || options.name_index.is_some() {
        sections.extend(indexes::write(&sections, &runs, options)?);
    }
    Ok(sections)
}

/// About how many entries a function needs, with its share of those for declarations.
fn entry_count(function: &Function) -> usize {
    2 * (function.scopes.len() + function.variables.len()) + 3 * function.calls.len()
}

/// The sections to which each unit adds its part once it is built.
struct Shared {
    abbreviations: Buffer,
    info: Buffer,
    lines: write::DebugLine<Buffer>,
    macros: Buffer,
}

/// One unit being built.
struct UnitWriter<'a> {
    program: &'a Program<'a>,
    options: &'a Options<'a>,
    /// Present if the sections are to become its text.
    assembler: Option<&'a dyn Assembler>,
    contents: &'a tree::LocalContents,
    strings: &'a mut write::StringTable,
    line_strings: &'a mut write::LineStringTable,
    entries: Entries,
    lines: lines::Lines,
    ranges: Lists<'a>,
    encoder: Encoder<'a>,
    locator: variables::Locator<'a>,
    tree: tree::Tree,
    code: code::Code,
    /// The type of array indices, once an array needs it.
    index_type: Option<EntryId>,
    runs: indexes::Runs,
}

impl UnitWriter<'_> {
    fn build(&mut self, source: &CompileUnit<'_>, locations: &mut Lists<'_>) -> Result {
        let (root, file) = (Entries::ROOT, &self.program.files[source.file]);
        self.set_text(root, dw::DW_AT_producer, &source.producer);
        self.set(root, dw::DW_AT_language, Value::Half(source.language.0));
        self.set_text(root, dw::DW_AT_name, &file.name);
        self.set_text(root, dw::DW_AT_comp_dir, &file.directory);
        self.set_flag(root, dw::DW_AT_GNU_pubnames, self.options.name_index.is_some());

        self.scan_functions(&source.functions)?;
        self.with_variables(&source.functions, locations, |writer| writer.write_entries(source))
    }

    /// Writes the line table, after the macros that may add to its files.
    fn write_line_table(&mut self, source: &CompileUnit<'_>, out: &mut Shared) -> Result {
        let (offset, has_macros) = (out.lines.len(), !source.macros.is_empty());
        if has_macros && self.assembler.is_none() {
            self.write_macros(&source.macros, offset, &mut out.macros)?;
        }
        if self.lines.has_files() || has_macros || self.assembler.is_some() {
            let encoding = self.options.encoding();
            self.lines.program.write(&mut out.lines, encoding, self.line_strings, self.strings)?;
            self.set(
                Entries::ROOT,
                dw::DW_AT_stmt_list,
                Value::offset(SectionId::DebugLine, offset)?,
            );
        }
        Ok(())
    }

    /// Writes the entries, with one for each type that an expression refers to.
    fn write_unit(
        &mut self,
        mut locations: Lists<'_>,
        mut expressions: ExpressionWriter,
        out: &mut Shared,
    ) -> Result {
        let used: Vec<_> = locations.expressions.types().chain(self.entries.types()).collect();
        let mut types = FxHashMap::default();
        for ty in used {
            types.entry(ty).or_insert_with(|| {
                let (encoding, bytes) = location::base_type(ty, self.options.address_size);
                let entry = self.entries.add_first(dw::DW_TAG_base_type);
                self.set_text(entry, dw::DW_AT_name, &format!("{encoding}_{}", bytes * 8));
                self.set_number(entry, dw::DW_AT_encoding, encoding.0);
                self.set(entry, dw::DW_AT_byte_size, Value::Byte(bytes));
                entry
            });
        }
        let (encoding, info) = (self.options.encoding(), &mut out.info);
        let offsets =
            self.entries.write(encoding, &mut expressions, info, &mut out.abbreviations)?;
        expressions.fill_types(info, |ty| offsets[types[&ty]])?;
        locations.expressions.fill_types(locations.out, |ty| offsets[types[&ty]])?;
        locations.finish()?;
        self.ranges.finish()
    }

    /// Returns the entry of each variable of each function.
    fn write_entries(&mut self, source: &CompileUnit<'_>) -> Result<Vec<Option<EntryId>>> {
        let mut variables = Vec::new();
        for &item in &source.items {
            self.entry(item);
        }
        self.describe_pending()?;
        for function in &source.functions {
            self.write_function(function, &mut variables)?;
            self.write_lines(function)?;
        }
        for (index, function) in source.functions.iter().enumerate() {
            self.write_calls(index, function)?;
        }
        self.describe_pending()?;
        Ok(variables)
    }
}
