//! PTX in and out: new debug sections for the PTX that llc made from an IR module.
//!
//! PTX has no physical registers and no MIR to follow. Locations come from the IR's stack variables
//! and from what llc's own DWARF says, and scopes from the `.loc` of each instruction.
//!
//! This crate serves the `varloc` command, and may change in any release.

mod assembler;
mod depot;
mod function;
mod outline;
mod scopes;

use assembler::Names;
use function::IrFunction;
use rayon::prelude::*;
use varloc_core::source::ItemKind;
use varloc_ir::ssa::{Body, Program};
use varloc_ir::{Key, Linkage};
use varloc_llvm::debug_info::{Draft, FunctionInput, SourceModel};
use varloc_llvm::frame::IrFrame;
use varloc_target::{Machine, Target};
use varloc_target_nvptx::variables::Variables;
use varloc_target_nvptx::{Nvptx, ptx};
use varloc_text::{LlFile, ParseError};

/// The only version that NVIDIA's tools read.
const VERSION: u16 = 2;

/// Why PTX cannot be given debug sections.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The code is not PTX.
    #[error("in the PTX, {0}")]
    Parse(ParseError),
    /// The PTX was not made from this IR.
    #[error("the PTX is not this module's: {reason}")]
    Mismatch {
        /// The first difference found.
        reason: String,
    },
    /// The IR cannot be worked on.
    #[error(transparent)]
    Llvm(#[from] varloc_llvm::Error),
    /// The debug information cannot be written as DWARF.
    #[error(transparent)]
    Dwarf(#[from] varloc_dwarf::Error),
}

/// PTX with new debug sections.
pub struct Described {
    /// Its text.
    pub text: String,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// A stage that [`Writer::describe`] has just finished, for a caller that keeps times and counts.
pub enum Stage<'a> {
    /// The PTX is read.
    Read,
    /// The variables of these functions are located.
    Analysis(&'a [FunctionInput<'a>]),
    /// The DWARF is encoded.
    Dwarf,
}

/// Writes debug sections for the modules of one triple.
pub struct Writer<'t> {
    triple: &'t str,
    target: Nvptx,
}

impl<'t> Writer<'t> {
    /// `None` if the triple is not NVPTX.
    pub fn new(triple: &'t str) -> Option<Self> {
        Some(Writer { triple, target: Nvptx::for_machine(&Machine::new(triple))? })
    }

    /// Gives the PTX `code` new debug sections. Without code, describes an outline of the module.
    ///
    /// # Errors
    ///
    /// If the PTX is malformed or not this module's, or a frame is beyond the target.
    pub fn describe(
        &self,
        ir: &LlFile<'_>,
        code: Option<&[u8]>,
        dwarf_version: Option<u16>,
        mut finished: impl FnMut(Stage<'_>),
    ) -> Result<Described, Error> {
        let (triple, target) = (self.triple, &self.target);
        let program = &ir.program;
        let function_of = |body: &Body<'_>| &program.module.functions[body.function()];
        let bodies = program.bodies.iter();
        let bodies =
            bodies.filter(|body| function_of(body).linkage != Linkage::AvailableExternally);
        let functions = bodies.map(|body| {
            IrFunction::new(program, body, IrFrame::new(ir, body, triple, target)?, target)
        });
        let functions = functions.collect::<Result<Vec<_>, Error>>()?;

        let outline;
        let text = match code {
            Some(bytes) => varloc_text::decode(bytes).map_err(Error::Parse)?,
            None => {
                outline = outline::write(program, &functions, target);
                &outline
            }
        };
        let file = ptx::Module::read(text)
            .map_err(|error| Error::Parse(ParseError::at(text, error.offset, error.to_string())))?;
        let names = Names::new(&program.module, &file, target)?;
        let mut warnings = Vec::new();
        let stated = Variables::read(&file).unwrap_or_else(|error| {
            warnings.push(format!("the PTX tells of no variable in a register, as {error}"));
            Variables::none(&file)
        });
        finished(Stage::Read);

        let described =
            functions.par_iter().filter(|it| it.symbol.subprogram.is_some()).map(|it| {
                let index = names.function(&it.symbol.name)?;
                let facts = match code {
                    Some(_) => it.in_code(&file.functions[index], &stated.functions[index])?,
                    None => it.in_outline(),
                };
                let (name, subprogram) = (&*it.symbol.name, it.symbol.subprogram);
                Ok(FunctionInput { name: name.into(), subprogram, lines: None, facts: Some(facts) })
            });
        // Collected first, so that the error is the first function's for any number of threads.
        let described =
            described.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, Error>>()?;
        finished(Stage::Analysis(&described));

        let SourceModel { program: mut source, warnings: left_out } =
            Draft::new(&program.module, &names, None).finish(described);
        warnings.extend(left_out);
        if wants_only_directives(program) {
            source.units.clear();
        }
        // An address class says what the expression's mark of an address space would.
        for item in source.items.values_mut() {
            let ItemKind::Global(global) = &mut item.kind else { continue };
            for piece in &mut global.pieces {
                piece.expr = depot::without_space(&piece.expr);
            }
        }
        if let Some(asked) = dwarf_version.filter(|&asked| asked != VERSION) {
            warnings.push(format!("PTX has only DWARF {VERSION}; writing that instead of {asked}"));
        }
        let mut dwarf =
            varloc_dwarf::Options::new(&stated.registers, (file.address_bits / 8) as u8);
        dwarf.version = VERSION;
        let assembler = assembler::Text::new(&names, &source, &stated.register_numbers);
        let sections = varloc_dwarf::write_assembly(&source, &dwarf, &assembler)?;
        finished(Stage::Dwarf);
        Ok(Described { text: assembler.finish(&sections), warnings })
    }
}

/// Whether the module asks for `.loc` and `.file` alone. With sections, `ptxas` would not optimize.
fn wants_only_directives(program: &Program<'_>) -> bool {
    program
        .module
        .metadata
        .named("llvm.dbg.cu")
        .all(|unit| matches!(unit.word(Key::EmissionKind), Some("DebugDirectivesOnly" | "NoDebug")))
}

fn mismatch(reason: String) -> Error {
    Error::Mismatch { reason }
}

fn address_bits(target: &Nvptx) -> u32 {
    target.abi().address_bits
}
