//! Where each variable lives, and why it is lost where it is.

use crate::model::{Against, Coverage, FunctionReport, ObjectCoverage, Unit};
use crate::object_dwarf::ObjectDwarf;
use crate::sources::{Files, SourceFile};
use crate::{Error, lanes, names};
use rayon::prelude::*;
use serde::Serialize;
use tracing::{debug_span, info_span};
use varloc_llvm::mir::{Context, Function};
use varloc_llvm::{Warning, lint};
use varloc_object::{CodeObject, Matcher, Placement};
use varloc_target::Target;
use varloc_text::MirFile;

/// Rises only if a field of the JSON is removed or changes its meaning.
pub(crate) const JSON_VERSION: u32 = 1;

/// Where each variable of a MIR file or a binary lives. It displays as text for people, serializes as the JSON of
/// `varloc report --json`, and makes a [page](Self::to_html).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub(crate) version: u32,
    pub(crate) unit: Unit,
    pub(crate) coverage: Coverage,
    pub(crate) object: Option<ObjectCoverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) against: Option<Against>,
    /// What was left out, and why.
    pub warnings: Vec<Warning>,
    pub(crate) files: Vec<SourceFile>,
    pub(crate) functions: Vec<FunctionReport>,
    /// If so, it has runs of code in place of instructions.
    #[serde(skip)]
    pub(crate) is_of_binary: bool,
}

/// Finds where the variables of a MIR file live: of all its functions, or of `only` one, by its name
/// in the object or in the source. With `code`, it counts in that object's bytes, and also measures
/// the object's own DWARF.
///
/// # Errors
///
/// If an input is malformed, the object is not this MIR's, or there is no such function.
pub fn variables(
    file: &MirFile<'_>,
    target: &dyn Target,
    code: Option<&[u8]>,
    only: Option<&str>,
) -> Result<Report, Error> {
    let metadata = &file.module.metadata;
    let context = Context::of_file(file, target);
    let object = code.map(|code| CodeObject::read(code, target.abi())).transpose()?;
    let matcher = object.as_ref().map(|it| Matcher::new(file, target, it)).transpose()?;

    let wanted = file.functions.iter().filter(|mir| {
        let qualified = || mir.subprogram.map(|it| lanes::qualified_name(metadata.node(it)));
        only.is_none_or(|name| names::is_named(name, &mir.name, &qualified().unwrap_or_default()))
    });
    let mut wanted: Vec<_> = wanted.collect();
    if let Some(function) = only.map(String::from).filter(|_| wanted.is_empty()) {
        return Err(Error::NoFunction { function });
    }
    wanted.retain(|mir| mir.subprogram.is_some());

    let mut warnings = lint::mir(file);
    let dwarf = object.as_ref().and_then(|object| {
        info_span!("object").in_scope(|| ObjectDwarf::read(object)).unwrap_or_else(|error| {
            warnings.push(Warning::LeftOut(format!("the object's own DWARF is left out: {error}")));
            None
        })
    });

    let _span = info_span!("analysis", count = wanted.len()).entered();
    let files = Files::new(metadata);
    let reports = wanted.par_iter().map_init(Default::default, |(memo, known), mir| {
        let _span = debug_span!("lanes", function = &*mir.name).entered();
        let function = Function::new(&context, mir, memo)?;
        let placed = matcher.as_ref().map(|it| it.place(mir, &function.layouts(), known));
        let (map, warning) = match placed.transpose()? {
            Some(Placement { map: None, warning }) => return Ok((None, warning)),
            Some(Placement { map, warning }) => (map, warning),
            None => (None, None),
        };
        let mut report = lanes::function(&function, map.as_ref(), &files)?;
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
        against: None,
        is_of_binary: false,
    })
}
