//! Writes DWARF as text, for an assembler that resolves addresses and builds the line table itself,
//! as PTX's does.
//!
//! Such an assembler cannot subtract labels. So every address is written whole, units have no base
//! address, and strings are in place. It has no section for macros, and those are left out.

use crate::sections::{RelocationTarget, Section};
use crate::{Error, Options, unit};
use std::fmt::{self, Write};
use varloc_core::source::{Address, FileId, Program, SymbolId};

/// The labels, file numbers and register numbers of the host's assembler text.
pub trait Assembler: fmt::Debug {
    /// The label at an address. In a function, the offset is in whatever unit the host counts.
    fn label(&self, address: Address) -> String;

    /// The number of a file's `.file` directive.
    fn file_number(&self, file: FileId) -> u32;

    /// The number to write for the register that has this one in [`Options::registers`].
    fn register_number(&self, number: u16) -> u64;

    /// The symbol that is the frame base of the function at this address, if it has a frame.
    fn frame(&self, function: Address) -> Option<SymbolId>;

    /// The `DW_AT_address_class` of a variable with this kind of storage.
    fn address_class(&self, storage: VariableStorage) -> Option<u8>;
}

/// What holds a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VariableStorage {
    /// The memory of a global or a frame.
    Symbol(SymbolId),
    /// Registers alone.
    Registers,
}

/// Writes every unit of a program as `.section` blocks of `.b8`, `.b32` and `.b64`.
///
/// # Errors
///
/// As [`write_program`](crate::write_program).
pub fn write_assembly(
    program: &Program<'_>,
    options: &Options<'_>,
    assembler: &dyn Assembler,
) -> Result<String, Error> {
    let sections = unit::write_sections(program, options, Some(assembler))?;
    let mut text = String::new();
    for section in sections.iter().filter(|section| !is_built_by_assembler(section.name)) {
        write!(text, "{}", fmt::from_fn(|f| write_section(f, section, assembler))).ok();
    }
    Ok(text)
}

fn is_built_by_assembler(section: &str) -> bool {
    section.starts_with(".debug_line")
}

fn write_section(f: &mut impl Write, section: &Section, assembler: &dyn Assembler) -> fmt::Result {
    writeln!(f, "\t.section\t{}\n\t{{", section.name)?;
    let mut done = 0;
    for relocation in &section.relocations {
        write_bytes(f, &section.bytes[done..relocation.offset])?;
        write!(f, ".b{} ", relocation.size * 8)?;
        match (relocation.target, relocation.addend) {
            (RelocationTarget::Section(name), addend)
                if addend == 0 || is_built_by_assembler(name) =>
            {
                writeln!(f, "{name}")?;
            }
            (RelocationTarget::Section(name), addend) => writeln!(f, "{name}+{addend}")?,
            (RelocationTarget::Symbol(symbol) | RelocationTarget::ThreadSymbol(symbol), addend) => {
                writeln!(f, "{}", assembler.label(Address { symbol, offset: addend as u64 }))?;
            }
        }
        done = relocation.offset + usize::from(relocation.size);
    }
    write_bytes(f, &section.bytes[done..])?;
    writeln!(f, "\t}}")
}

fn write_bytes(f: &mut impl Write, bytes: &[u8]) -> fmt::Result {
    const PER_LINE: usize = 24;
    for line in bytes.chunks(PER_LINE) {
        for (index, byte) in line.iter().enumerate() {
            write!(f, "{}{byte}", if index == 0 { ".b8 " } else { "," })?;
        }
        writeln!(f)?;
    }
    Ok(())
}
