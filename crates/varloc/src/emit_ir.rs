//! `emit` for IR: DWARF alone where there is no code yet, and debug sections for PTX.

use crate::stats::Stopwatch;
use crate::{EmitOptions, Emitted, Error, Stats, Warning};
use rayon::prelude::*;
use tracing::info_span;
use varloc_ir::Linkage;
use varloc_ir::ssa::Body;
use varloc_llvm::debug_info::FunctionInput;
use varloc_llvm::frame::{IrFrame, stack_facts};
use varloc_llvm::{lint, read_verified};
use varloc_object::{CodeObject, Draft};
use varloc_ptx::{Stage, Writer};
use varloc_text::LlFile;

/// Makes an object of DWARF alone for an `.ll` file. Its addresses are relocations against undefined
/// symbols, and each function's code is empty. For NVPTX it is PTX text, with an outline of the code.
///
/// # Errors
///
/// If the text is malformed, its target unknown, or a frame beyond that target.
pub fn emit_ir(text: &str, options: &EmitOptions) -> Result<Emitted, Error> {
    let (mut stats, mut clock) = (Stats::default(), Stopwatch::start());

    let mut file = info_span!("read").in_scope(|| read_verified(text))?;
    let (triple, target) =
        crate::targets::of_ir(&options.targets, &mut file, options.target.as_deref())?;
    if let Some(writer) = Writer::new(triple) {
        return describe_ptx(&writer, &file, None, options, clock);
    }
    crate::targets::hide_thread_locals(&mut file.program.module, &*target);
    let (program, module) = (&file.program, &file.program.module);
    stats.seconds.read = clock.lap();

    let function_of = |body: &Body<'_>| &module.functions[body.function()];
    let bodies = program.bodies.par_iter().filter(|body| {
        let function = function_of(body);
        function.subprogram.is_some() && function.linkage != Linkage::AvailableExternally
    });
    let functions = bodies.map(|body| {
        let frame = IrFrame::new(&file, body, triple, &*target)?;
        let facts = stack_facts(program, body, &frame, &*target);
        let function = function_of(body);
        let (name, subprogram) = (&*function.name, function.subprogram);
        Ok(FunctionInput { name: name.into(), subprogram, lines: None, facts: Some(facts) })
    });
    // Collected first, so that the error is the first function's for any number of threads.
    let functions = info_span!("analysis").in_scope(|| functions.collect::<Vec<_>>());
    let functions = functions.into_iter().collect::<Result<Vec<_>, Error>>()?;
    stats.count(&functions);
    stats.seconds.analysis = clock.lap();

    let empty = varloc_object::without_code(module, target.abi())?;
    let object = CodeObject::read(&empty, target.abi())?;
    let dwarf = info_span!("dwarf").in_scope(|| {
        Draft::new(module, &object, &*target).finish(functions, options.dwarf_version)
    })?;
    stats.seconds.dwarf = clock.lap();

    let object = info_span!("write")
        .in_scope(|| object.with_debug_info(&dwarf, &Default::default(), target.abi()))?;
    stats.seconds.write = clock.lap();
    let mut warnings = lint::ir(&file);
    warnings.extend(dwarf.warnings.into_iter().map(Warning::LeftOut));
    Ok(Emitted { object, warnings, stats })
}

/// Gives the PTX `code`, which llc made from the `.ll` file `text`, new debug sections in place of
/// its own.
///
/// # Errors
///
/// If an input is malformed, the target is not NVPTX, or the PTX is not this module's.
pub fn emit_ptx(text: &str, code: &[u8], options: &EmitOptions) -> Result<Emitted, Error> {
    let clock = Stopwatch::start();
    let mut file = read_verified(text)?;
    let (triple, _) =
        crate::targets::of_ir(&options.targets, &mut file, options.target.as_deref())?;
    let writer = Writer::new(triple).ok_or_else(|| Error::NotNvptx { triple: triple.into() })?;
    describe_ptx(&writer, &file, Some(code), options, clock)
}

fn describe_ptx(
    writer: &Writer<'_>,
    file: &LlFile<'_>,
    code: Option<&[u8]>,
    options: &EmitOptions,
    mut clock: Stopwatch,
) -> Result<Emitted, Error> {
    let mut stats = Stats::default();
    let described = writer.describe(file, code, options.dwarf_version, |stage| match stage {
        Stage::Read => stats.seconds.read = clock.lap(),
        Stage::Analysis(functions) => {
            stats.count(functions);
            stats.seconds.analysis = clock.lap();
        }
        Stage::Dwarf => stats.seconds.dwarf = clock.lap(),
    })?;
    stats.seconds.write = clock.lap();
    let mut warnings = lint::ir(file);
    warnings.extend(described.warnings.into_iter().map(Warning::LeftOut));
    Ok(Emitted { object: described.text.into_bytes(), warnings, stats })
}
