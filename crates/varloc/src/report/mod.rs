//! Where each variable lives, and why it is lost where it is.

mod gaps;
mod html;
mod inlined;
mod lanes;
mod listing;
mod model;
mod object_dwarf;
mod sources;
mod text;

use crate::analysis::{Context, Function};
use crate::{Error, Warning, code, lint, targets};
use model::{Coverage, FunctionReport, ObjectCoverage, Unit};
use object_dwarf::ObjectDwarf;
use rayon::prelude::*;
use serde::Serialize;
use sources::{Files, SourceFile};
use tracing::{debug_span, info_span};
use varloc_ir::Key;

/// Rises only if a field of the JSON is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

/// The choices of [`report`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// Report on this function alone, by its name in the object or in the source.
    pub function: Option<String>,
}

/// What [`report`] found. It displays as text for people, serializes as the JSON of
/// `varloc report --json`, and makes a [page](Self::to_html).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    version: u32,
    unit: Unit,
    coverage: Coverage,
    object: Option<ObjectCoverage>,
    /// What was left out, and why.
    pub warnings: Vec<Warning>,
    files: Vec<SourceFile>,
    functions: Vec<FunctionReport>,
}

/// Finds where the variables of a MIR file live. With `code`, it counts in that object's bytes,
/// and also measures the object's own DWARF.
///
/// # Errors
///
/// If an input is malformed, the object is not this MIR's, or there is no such function.
pub fn report(mir: &str, code: Option<&[u8]>, options: &ReportOptions) -> Result<Report, Error> {
    let file = info_span!("read").in_scope(|| varloc_text::read_mir(mir))?;
    let metadata = &file.module.metadata;
    let target = targets::of_module(&file.module)?;
    let context = Context::new(&file, &file.functions, &*target);
    let object = code.map(|code| code::read_object(context.target, code)).transpose()?;
    let matcher = object.as_ref().map(|it| code::Matcher::new(&file, &*target, it)).transpose()?;

    let wanted = file.functions.iter().filter(|mir| {
        let in_source = mir.subprogram.and_then(|it| metadata.node(it).string(Key::Name));
        options
            .function
            .as_deref()
            .is_none_or(|name| name == mir.name || Some(name) == in_source.as_deref())
    });
    let mut wanted: Vec<_> = wanted.collect();
    if let Some(function) = options.function.clone().filter(|_| wanted.is_empty()) {
        return Err(Error::NoFunction { function });
    }
    wanted.retain(|mir| mir.subprogram.is_some());

    let mut warnings = lint::mir(&file);
    let dwarf = object.as_ref().and_then(|object| {
        info_span!("object").in_scope(|| ObjectDwarf::read(object)).unwrap_or_else(|error| {
            warnings.push(Warning::LeftOut(format!("the object's own DWARF is left out: {error}")));
            None
        })
    });

    let _span = info_span!("analysis", count = wanted.len()).entered();
    let files = Files::new(metadata);
    let reports = wanted.par_iter().map(|mir| {
        let _span = debug_span!("lanes", function = &*mir.name).entered();
        let function = Function::new(&context, mir)?;
        let place = |it: &code::Matcher<'_>| {
            it.place(mir, &function.steps.layouts(), &mut Default::default())
        };
        let map = matcher.as_ref().map(place).transpose()?;
        let warning =
            matcher.as_ref().zip(map.as_ref()).and_then(|(it, map)| it.warning(mir, map.as_ref()));
        if let Some(None) = map {
            return Ok((None, warning));
        }
        let mut report = lanes::function(&function, map.flatten().as_ref(), &files)?;
        let symbol = object.as_ref().and_then(|object| object.symbol(&mir.name));
        report.object = dwarf.as_ref().zip(symbol).map(|(it, at)| it.coverage(at, &report));
        Ok((Some(report), warning))
    });
    // Collected first, so that the error is the first function's for any number of threads.
    let reports = reports.collect::<Vec<Result<_, Error>>>().into_iter();
    let (functions, uncertain): (Vec<_>, Vec<_>) = reports.collect::<Result<_, _>>()?;
    let functions: Vec<_> = functions.into_iter().flatten().collect();
    warnings.extend(uncertain.into_iter().flatten().map(Warning::LeftOut));
    Ok(Report {
        version: JSON_VERSION,
        unit: if object.is_some() { Unit::Bytes } else { Unit::Instructions },
        coverage: functions.iter().map(|it| it.coverage).sum(),
        object: dwarf.map(|_| functions.iter().filter_map(|it| it.object).sum()),
        warnings,
        files: files.into_list(),
        functions,
    })
}
