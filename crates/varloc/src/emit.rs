//! The main job: an object with varloc's DWARF.

use crate::analysis::facts::FunctionFacts;
use crate::analysis::{Context, Function, Memo};
use crate::code::{KnownCode, Matcher};
use crate::debug_info::{Draft, FunctionInput, LineTable, overwrites};
use crate::object::{Overwrite, Overwrites, Place};
use crate::{Error, Warning, code, lint, targets};
use rayon::prelude::*;
use serde::Serialize;
use std::time::{Duration, Instant};
use tracing::info_span;
use varloc_ir::machine::MachineFunction;

/// The choices of [`emit`] and [`emit_ir`](crate::emit_ir).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmitOptions {
    /// The version of DWARF to write, from 2 to 5, in place of the module's.
    pub dwarf_version: Option<u16>,
    /// The triple to lay frames out for, in place of the module's. It has no effect on MIR.
    pub target: Option<String>,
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

/// Times and counts of one run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The functions with code.
    pub functions: usize,
    /// Their MIR instructions, debug ones included.
    pub instructions: usize,
    /// The variables that the code mentions, each inlined copy counted.
    pub variables: usize,
    /// The location ranges found.
    pub ranges: usize,
}

/// The wall-clock time of each stage.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Reading the MIR and the object.
    pub read: f64,
    /// From MIR to each variable's locations, instruction by instruction.
    pub analysis: f64,
    /// Finding each instruction's address, and building and encoding the DWARF.
    pub dwarf: f64,
    /// Writing the object.
    pub write: f64,
}

/// Gives the object `code`, which llc made from the same IR as `mir`, new DWARF in place of its own.
///
/// # Errors
///
/// If an input is malformed, or the object is not this MIR's.
pub fn emit(mir: &str, code: &[u8], options: &EmitOptions) -> Result<Emitted, Error> {
    let mut stats = Stats::default();
    let mut clock = Instant::now();
    let mut lap = || std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();

    let mut file = info_span!("read").in_scope(|| varloc_text::read_mir(mir))?;
    file.check_complete()?;
    let target = targets::of_module(&file.module)?;
    let object = code::read_object(&*target, code)?;
    // A GPU's local memory is laid out by the compiler, which leaves its symbols undefined.
    for global in &mut file.module.globals {
        global.is_definition &= !object.is_undefined(&global.name);
    }
    let mut warnings = lint::mir(&file);
    let functions = std::mem::take(&mut file.functions);
    let context = Context::new(&file, &functions, &*target);
    let matcher = Matcher::new(&file, &*target, &object)?;
    stats.seconds.read = lap();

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
        described.input.facts.iter().for_each(|facts| stats.count(facts));
        if !described.overwrites.is_empty()
            && let Some(symbol) = object.symbol(&described.input.name)
        {
            overwritten.insert(
                Place { section: symbol.section, offset: symbol.offset },
                described.overwrites,
            );
        }
        functions.push(described.input);
        warnings.extend(described.warning.map(Warning::LeftOut));
        analyzing += described.analyzing;
        describing += described.describing;
    }
    // The two stages took turns, so each gets its share of their time.
    let both = lap();
    let working = (analyzing + describing).max(Duration::from_nanos(1));
    stats.seconds.analysis = both * analyzing.div_duration_f64(working);

    let dwarf = info_span!("dwarf").in_scope(|| draft.finish(functions, options.dwarf_version))?;
    stats.seconds.dwarf = both - stats.seconds.analysis + lap();

    let object = info_span!("write")
        .in_scope(|| object.with_debug_sections(&dwarf.sections, &overwritten, target.abi()))?;
    stats.seconds.write = lap();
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
    let function = Function::with_memo(context, &mir, memo)?;
    let output = mir.subprogram.map(|_| function.locate(&Default::default())).transpose()?;
    let analyzing = start.elapsed();

    let map = matcher.place(&mir, &function.steps.layouts(), known)?;
    let warning = mir.subprogram.and_then(|_| matcher.warning(&mir, map.as_ref()));
    let ir = mir.ir_function.map(|at| &context.file.module.functions[at]);
    let may_skip_saves = context.target.abi().noreturn_skips_saves
        && ir.is_some_and(|it| it.has_attribute("noreturn"));
    let placed = map.as_ref().filter(|_| may_skip_saves);
    let overwrites =
        placed.map(|map| overwrites(&mir, map.bytes.values(), context.target)).unwrap_or_default();
    let facts = output.zip(map).map(|(output, map)| function.facts(&mir, output, map));
    let metadata = &context.file.module.metadata;
    let lines = facts.as_ref().zip(mir.subprogram);
    let lines = lines.map(|(facts, subprogram)| LineTable::new(metadata, &mir, subprogram, facts));
    let input = FunctionInput { name: mir.name.clone(), subprogram: mir.subprogram, lines, facts };
    drop(function);
    drop(mir);
    Ok(Described { input, overwrites, warning, analyzing, describing: start.elapsed() - analyzing })
}

impl Stats {
    pub(crate) fn count(&mut self, facts: &FunctionFacts<'_>) {
        self.functions += 1;
        self.instructions += facts.code.len();
        self.variables += facts.variables.len();
        self.ranges += facts.variables.values().iter().map(|it| it.ranges.len()).sum::<usize>();
    }
}
