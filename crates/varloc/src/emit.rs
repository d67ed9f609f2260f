//! The main job: an object with varloc's DWARF.

use crate::analysis::facts::FunctionFacts;
use crate::analysis::{Context, Function, Memo};
use crate::debug_info::FunctionInput;
use crate::{Error, code, debug_info, targets};
use rayon::prelude::*;
use serde::Serialize;
use std::time::Instant;
use tracing::info_span;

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
    pub warnings: Vec<String>,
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
    /// From MIR to location ranges at addresses.
    pub analysis: f64,
    /// Building and encoding the DWARF.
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
    let context = Context::new(&file, &*target);
    stats.seconds.read = lap();

    let span = info_span!("analysis").entered();
    let analyzed = file.functions.par_iter().map_init(Memo::default, |memo, mir| {
        let function = Function::with_memo(&context, mir, memo)?;
        let map = code::place(&function, &object)?;
        let warning = mir.subprogram.and_then(|_| code::warning(&mir.name, map.as_ref()));
        let facts = match map.filter(|_| mir.subprogram.is_some()) {
            Some(map) => Some(function.facts(function.locate(&Default::default())?, map)),
            None => None,
        };
        Ok((
            FunctionInput { name: &mir.name, subprogram: mir.subprogram, mir: Some(mir), facts },
            warning,
        ))
    });
    // Collected first, so that the error is the first function's for any number of threads.
    let analyzed = analyzed.collect::<Vec<Result<_, Error>>>().into_iter();
    let (functions, warnings): (Vec<_>, Vec<_>) = analyzed.collect::<Result<_, _>>()?;
    functions.iter().filter_map(|it| it.facts.as_ref()).for_each(|facts| stats.count(facts));
    drop(span);
    stats.seconds.analysis = lap();

    let dwarf = info_span!("dwarf").in_scope(|| {
        debug_info::build(&file.module, functions, &*target, &object, options.dwarf_version)
    })?;
    stats.seconds.dwarf = lap();

    let object = info_span!("write").in_scope(|| object.with_debug_sections(&dwarf.sections))?;
    stats.seconds.write = lap();
    Ok(Emitted {
        object,
        warnings: warnings.into_iter().flatten().chain(dwarf.warnings).collect(),
        stats,
    })
}

impl Stats {
    pub(crate) fn count(&mut self, facts: &FunctionFacts<'_>) {
        self.functions += 1;
        self.instructions += facts.code.len();
        self.variables += facts.variables.len();
        self.ranges += facts.variables.values().iter().map(|it| it.ranges.len()).sum::<usize>();
    }
}
