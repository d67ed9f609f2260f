//! Writes whole compile units from the source model.
//!
//! Each unit stands alone: it has an entry for every item that it can reach, and refers to no other
//! unit. `tree` decides where entries go, `items` and `types` give them their attributes, and
//! `code` adds what has an address.

mod attributes;
mod code;
mod indexes;
mod items;
mod lines;
mod macros;
mod places;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod variables;

use crate::Assembler;
use crate::location::{AddressSpaces, Locations};
use crate::sections::{Buffer, Section};
use gimli::write::{self, AttributeValue, UnitEntryId};
use gimli::{Encoding, Format, RunTimeEndian, constants as dw};
use varloc_core::source::{Address, CompileUnit, FileId, ItemId, Program};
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

    fn locations(&self) -> Locations<'a> {
        Locations::new(self.registers, self.endian()).with_address_spaces(self.address_spaces)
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
    /// No memory for the stack that deeply nested scopes need.
    #[error("no room to write entries nested {0} deep")]
    TooDeep(usize),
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
    let endian = options.endian();
    let mut dwarf = write::Dwarf::new();
    let mut macros = macros::MacroSection::new(endian, options.version);
    let contents = tree::LocalContents::new(program);
    let (mut depth, mut runs) = (0, Vec::new());
    for source in &program.units {
        let (files, line_program) =
            lines::Files::new(program, source.file, options.encoding(), &mut dwarf.line_strings)?;
        let mut writer = UnitWriter {
            program,
            options,
            assembler,
            contents: &contents,
            strings: &mut dwarf.strings,
            line_strings: &mut dwarf.line_strings,
            unit: write::Unit::new(options.encoding(), line_program),
            files,
            locations: options.locations().for_assembler(assembler),
            tree: tree::Tree::default(),
            code: code::Code::default(),
            index_type: None,
            runs: Vec::new(),
        };
        writer.write(source, &mut macros)?;
        depth = depth.max(writer.tree.depth);
        runs.push(writer.runs);
        let unit = writer.unit;
        dwarf.units.add(unit);
    }

    let mut buffers = write::Sections::new(Buffer::new(endian));
    with_stack_for(depth, || dwarf.write(&mut buffers))??;
    // Freeing all the entries takes a third as long as writing them.
    #[cfg(feature = "rayon")]
    rayon::spawn(move || drop(dwarf));
    let macros = macros.finish(&buffers.debug_info);
    let mut sections = Vec::new();
    buffers.for_each_mut(|id, buffer| -> Result {
        sections.extend(buffer.finish(id));
        Ok(())
    })?;
    sections.extend(macros);
    if options.address_index || options.name_index.is_some() {
        sections.extend(indexes::write(&sections, &runs, options)?);
    }
    Ok(sections)
}

/// gimli recurses once for each level of entries, so a deep tree gets a stack of its own.
fn with_stack_for<T: Send>(depth: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    const SHALLOW: usize = 64;
    const BYTES_PER_LEVEL: usize = 4096;
    if depth <= SHALLOW {
        return Ok(work());
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size((depth + 256) * BYTES_PER_LEVEL);
        let thread = builder.spawn_scoped(scope, work).map_err(|_| Error::TooDeep(depth))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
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
    unit: write::Unit,
    files: lines::Files,
    locations: Locations<'a>,
    tree: tree::Tree,
    code: code::Code,
    /// The type of array indices, once an array needs it.
    index_type: Option<UnitEntryId>,
    runs: indexes::Runs,
}

impl UnitWriter<'_> {
    fn write(&mut self, source: &CompileUnit<'_>, macros: &mut macros::MacroSection) -> Result {
        let root = self.unit.root();
        let file = &self.program.files[source.file];
        self.set_text(root, dw::DW_AT_producer, &source.producer);
        self.set(root, dw::DW_AT_language, AttributeValue::Data2(source.language.0));
        self.set_text(root, dw::DW_AT_name, &file.name);
        self.set_text(root, dw::DW_AT_comp_dir, &file.directory);
        self.set_flag(root, dw::DW_AT_GNU_pubnames, self.options.name_index.is_some());

        self.scan_functions(&source.functions)?;
        self.with_variables(&source.functions, |writer| writer.write_entries(source))?;
        if self.assembler.is_some() {
            // gimli points only to a line table that has something in it.
            self.unit.line_program.begin_sequence(None);
            self.unit.line_program.end_sequence(0);
            return Ok(());
        }
        self.write_macros(&source.macros, macros)
    }

    /// Returns the entry of each variable of each function.
    fn write_entries(&mut self, source: &CompileUnit<'_>) -> Result<Vec<Option<UnitEntryId>>> {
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
