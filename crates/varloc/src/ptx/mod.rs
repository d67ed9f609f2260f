//! DWARF for NVPTX, as the debug sections of a PTX file.

mod assembler;
mod depot;
mod function;
mod outline;
mod scopes;

use crate::debug_info::{self, FunctionInput};
use crate::frame::IrFrame;
use crate::{EmitOptions, Emitted, Error, Stats, Warning, lint, opt, targets};
use assembler::Names;
use function::IrFunction;
use rayon::prelude::*;
use std::time::Instant;
use varloc_core::source::ItemKind;
use varloc_ir::ssa::{Body, Program};
use varloc_ir::{Key, Linkage};
use varloc_target::{Machine, Target};
use varloc_target_nvptx::variables::Variables;
use varloc_target_nvptx::{Nvptx, ptx};
use varloc_text::{LlFile, ParseError};

/// The only version that NVIDIA's tools read.
const VERSION: u16 = 2;

/// Gives the PTX `code`, which llc made from the `.ll` file `text`, new debug sections in place of
/// its own.
///
/// # Errors
///
/// If an input is malformed, the target is not NVPTX, or the PTX is not this module's.
pub fn emit_ptx(text: &str, code: &[u8], options: &EmitOptions) -> Result<Emitted, Error> {
    let start = Instant::now();
    let mut file = opt::read_verified(text)?;
    let (triple, _) = targets::of_ir(&mut file, options.target.as_deref())?;
    let target = target(triple).ok_or_else(|| Error::NotNvptx { triple: triple.into() })?;
    let mut stats = Stats::default();
    stats.seconds.read = start.elapsed().as_secs_f64();
    emit(&file, (triple, &target), Some(code), options, stats)
}

pub(crate) fn target(triple: &str) -> Option<Nvptx> {
    Nvptx::for_machine(&Machine::new(triple))
}

/// Gives the PTX `code` new debug sections. Without code, describes an outline of the module.
pub(crate) fn emit(
    ir: &LlFile<'_>,
    (triple, target): (&str, &Nvptx),
    code: Option<&[u8]>,
    options: &EmitOptions,
    mut stats: Stats,
) -> Result<Emitted, Error> {
    let mut clock = Instant::now();
    let mut lap = || std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
    let program = &ir.program;
    let function_of = |body: &Body<'_>| &program.module.functions[body.function()];
    let bodies = program.bodies.iter();
    let bodies = bodies.filter(|body| function_of(body).linkage != Linkage::AvailableExternally);
    let functions = bodies.map(|body| {
        IrFunction::new(program, body, IrFrame::new(ir, body, triple, target)?, target)
    });
    let functions = functions.collect::<Result<Vec<_>, Error>>()?;

    let outline;
    let text = match code {
        Some(bytes) => varloc_text::decode(bytes).map_err(Error::Ptx)?,
        None => {
            outline = outline::write(program, &functions, target);
            &outline
        }
    };
    let file = ptx::Module::read(text)
        .map_err(|error| Error::Ptx(ParseError::at(text, error.offset, error.to_string())))?;
    let names = Names::new(&program.module, &file, target)?;
    let mut warnings = Vec::new();
    let stated = Variables::read(&file).unwrap_or_else(|error| {
        warnings.push(format!("the PTX tells of no variable in a register, as {error}"));
        Variables::none(&file)
    });
    stats.seconds.read += lap();

    let described = functions.par_iter().filter(|it| it.symbol.subprogram.is_some()).map(|it| {
        let index = names.function(&it.symbol.name)?;
        let facts = match code {
            Some(_) => it.in_code(&file.functions[index], &stated.functions[index])?,
            None => it.in_outline(),
        };
        let (name, subprogram) = (&*it.symbol.name, it.symbol.subprogram);
        Ok(FunctionInput { name: name.into(), subprogram, lines: None, facts: Some(facts) })
    });
    // Collected first, so that the error is the first function's for any number of threads.
    let described = described.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, Error>>()?;
    described.iter().filter_map(|it| it.facts.as_ref()).for_each(|facts| stats.count(facts));
    stats.seconds.analysis = lap();

    let (mut source, left_out) = debug_info::source_model(&program.module, described, &names);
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
    if let Some(asked) = options.dwarf_version.filter(|&asked| asked != VERSION) {
        warnings.push(format!("PTX has only DWARF {VERSION}; writing that instead of {asked}"));
    }
    let mut dwarf = varloc_dwarf::Options::new(&stated.registers, (file.address_bits / 8) as u8);
    dwarf.version = VERSION;
    let assembler = assembler::Text::new(&names, &source, &stated.register_numbers);
    let sections = varloc_dwarf::write_assembly(&source, &dwarf, &assembler)?;
    stats.seconds.dwarf = lap();

    let object = assembler.finish(&sections).into_bytes();
    stats.seconds.write = lap();
    let warnings = lint::ir(ir).into_iter().chain(warnings.into_iter().map(Warning::LeftOut));
    Ok(Emitted { object, warnings: warnings.collect(), stats })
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
    Error::ForeignPtx { reason }
}

fn address_bits(target: &Nvptx) -> u32 {
    target.abi().address_bits
}
