//! The main job: an object with varloc's DWARF.

use crate::stats::Stopwatch;
use crate::{Error, Stats, Targets, Warning};
use rayon::prelude::*;
use std::time::{Duration, Instant};
use tracing::info_span;
use varloc_ir::machine::MachineFunction;
use varloc_llvm::debug_info::{FunctionInput, LineTable};
use varloc_llvm::lint;
use varloc_llvm::mir::{Context, Function, Memo, Overwrite, overwrites};
use varloc_object::{CodeObject, Draft, KnownCode, Matcher, Overwrites, Placement};

/// The choices of [`emit`] and [`emit_ir`](crate::emit_ir).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmitOptions {
    /// The version of DWARF to write, from 2 to 5, in place of the module's.
    pub dwarf_version: Option<u16>,
    /// The triple to lay frames out for, in place of the module's. It has no effect on MIR.
    pub target: Option<String>,
    /// The machines that the module may be for.
    pub targets: Targets,
}

/// What [`emit`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted {
    /// The ELF object.
    pub object: Vec<u8>,
    /// What was left out of it, and why.
    pub warnings: Vec<Warning>,
    /// Times and counts.
    pub stats: Stats,
}

/// Gives the object `code`, which llc made from the same IR as `mir`, new DWARF in place of its own.
///
/// # Errors
///
/// If an input is malformed, or the object is not this MIR's.
pub fn emit(mir: &str, code: &[u8], options: &EmitOptions) -> Result<Emitted, Error> {
    let (mut stats, mut clock) = (Stats::default(), Stopwatch::start());

    let mut file = info_span!("read").in_scope(|| varloc_text::read_mir(mir))?;
    file.check_complete()?;
    let target = crate::targets::of_module(&options.targets, &file.module)?;
    let object = CodeObject::read(code, target.abi())?;
    // A GPU's local memory is laid out by the compiler, which leaves its symbols undefined.
    for global in &mut file.module.globals {
        global.is_definition &= !object.is_undefined(&global.name);
    }
    crate::targets::hide_thread_locals(&mut file.module, &*target);
    let mut warnings = lint::mir(&file);
    let functions = std::mem::take(&mut file.functions);
    let context = Context::of_file(&file, &functions, &*target);
    let matcher = Matcher::new(&file, &*target, &object)?;
    stats.seconds.read = clock.lap();

    let count = functions.iter().filter(|function| function.subprogram.is_some()).count();
    let describe_all = || -> Vec<Result<_, Error>> {
        let all = functions.into_par_iter();
        all.map_init(Default::default, |memo, mir| describe(&context, memo, mir, &matcher))
            .collect()
    };
    let draft = || {
        let start = Instant::now();
        (Draft::new(&file.module, &object, &*target), start.elapsed())
    };
    let (described, (draft, mut describing)) =
        info_span!("analysis", count).in_scope(|| rayon::join(describe_all, draft));
    let (mut functions, mut analyzing) = (Vec::new(), Duration::ZERO);
    let mut overwritten = Overwrites::default();
    // Collected first, so that the error is the first function's for any number of threads.
    for described in described {
        let described = described?;
        if !described.overwrites.is_empty()
            && let Some(symbol) = object.symbol(&described.input.name)
        {
            overwritten.insert(symbol.start, described.overwrites);
        }
        functions.push(described.input);
        warnings.extend(described.warning.map(Warning::LeftOut));
        analyzing += described.analyzing;
        describing += described.describing;
    }
    stats.count(&functions);
    // The two stages took turns, so each gets its share of their time.
    let both = clock.lap();
    let working = (analyzing + describing).max(Duration::from_nanos(1));
    stats.seconds.analysis = both * analyzing.div_duration_f64(working);

    let dwarf = info_span!("dwarf").in_scope(|| draft.finish(functions, options.dwarf_version))?;
    stats.seconds.dwarf = both - stats.seconds.analysis + clock.lap();

    let object = info_span!("write")
        .in_scope(|| object.with_debug_info(&dwarf, &overwritten, target.abi()))?;
    stats.seconds.write = clock.lap();
    warnings.extend(dwarf.warnings.into_iter().map(Warning::LeftOut));
    Ok(Emitted { object, warnings, stats })
}

/// One function's part of the work, and the time that each stage of that took.
struct Described<'a> {
    input: FunctionInput<'a>,
    overwrites: Vec<Overwrite>,
    warning: Option<String>,
    analyzing: Duration,
    describing: Duration,
}

/// Takes the function's MIR, so that its memory serves the next.
fn describe<'a>(
    context: &Context<'a>,
    (memo, known): &mut (Memo, KnownCode),
    mir: MachineFunction<'a>,
    matcher: &Matcher<'_>,
) -> Result<Described<'a>, Error> {
    let start = Instant::now();
    let function = Function::new(context, &mir, memo)?;
    let locate = |_| function.locate(&function.assignments(), &Default::default());
    let output = mir.subprogram.map(locate).transpose()?;
    let analyzing = start.elapsed();

    let Placement { map, warning } = matcher.place(&mir, &function.layouts(), known)?;
    let warning = mir.subprogram.and(warning);
    let overwrites = map.as_ref().map(|map| overwrites(&function, map));
    let overwrites = overwrites.unwrap_or_default();
    let facts = output.zip(map).map(|(output, map)| function.place(output, map)).transpose()?;
    let metadata = &context.module.metadata;
    let lines = facts.as_ref().zip(mir.subprogram);
    let lines = lines.map(|(facts, subprogram)| LineTable::new(metadata, &mir, subprogram, facts));
    let input = FunctionInput { name: mir.name.clone(), subprogram: mir.subprogram, lines, facts };
    drop(function);
    drop(mir);
    Ok(Described { input, overwrites, warning, analyzing, describing: start.elapsed() - analyzing })
}
