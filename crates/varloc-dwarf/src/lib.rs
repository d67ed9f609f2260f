//! The last stage of the pipeline: writes DWARF. It writes whole units from a [source
//! model](varloc_core::source), or only the [`location`] attributes for a host that builds its own
//! gimli unit.
//!
//! Addresses stay symbolic, and the host writes the object file. A host that writes assembler text
//! calls [`write_assembly`].
//!
//! ```
//! use varloc_core::source::*;
//! use varloc_core::{Location, LocationRange, Operand, RegisterFile, Source};
//! use varloc_dwarf::{Options, RelocationTarget, write_program};
//!
//! let mut registers = RegisterFile::new(64);
//! let rdi = registers.add("rdi", 64, Some(5));
//!
//! let mut program = Program::default();
//! let file = program.files.push(File::new("/src", "twice.c"));
//! let int = program.add(Item::new("int", Type::base(BaseEncoding::SIGNED, 32)));
//! let twice = program.add(Item::new("twice", Subprogram::definition()).at(file, 1));
//! let n = program.add(Item::new("n", Local::parameter(1, int)).within(twice));
//!
//! let symbol = SymbolId::new(0);
//! let mut function = Function::new(twice, Address::of(symbol), 4);
//! function.lines.push(LineRow::statement(0, Position::new(file, 1)));
//! let location = Location::of(Operand::new(Source::Register(rdi), 32));
//! let ranges = Whereabouts::Ranges(vec![LocationRange { start: 0, end: 3, location }]);
//! function.variables.push(Variable::new(n, Function::OUTERMOST, ranges));
//!
//! let mut unit = CompileUnit::new(file, Language::C11);
//! unit.functions.push(function);
//! program.units.push(unit);
//!
//! let sections = write_program(&program, &Options::new(&registers, 8))?;
//! let info = sections.iter().find(|section| section.name == ".debug_info").unwrap();
//! assert!(info.relocations.iter().any(|it| it.target == RelocationTarget::Symbol(symbol)));
//! # Ok::<(), varloc_dwarf::Error>(())
//! ```

mod assembly;
pub mod causes;
pub mod location;
mod sections;
mod unit;

pub use assembly::{Assembler, VariableStorage, write_assembly};
pub use sections::{Relocation, RelocationTarget, Section};
pub use unit::{Error, NameIndex, Options, write_program};
pub use {gimli, varloc_core, varloc_expr};
