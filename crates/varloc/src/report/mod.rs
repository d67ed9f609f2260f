//! Where each variable lives, and why it is lost where it is.

mod build;
mod text;

use crate::analysis::{Context, Function};
use crate::{Error, code, targets};
use rayon::prelude::*;

/// The choices of [`report`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// Report on this function alone, by its name in the object or in the source.
    pub function: Option<String>,
}

/// What [`report`] found. It displays as text for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What was left out, and why.
    pub warnings: Vec<String>,
    /// Whether positions are bytes of the object, and not numbers of instructions.
    in_bytes: bool,
    functions: Vec<FunctionReport>,
}

#[derive(Clone, Debug)]
struct FunctionReport {
    name: String,
    variables: Vec<VariableReport>,
}

#[derive(Clone, Debug)]
struct VariableReport {
    name: String,
    line: u64,
    /// The function that it was inlined from, and the line of that call.
    inlined_from: Option<(String, u32)>,
    coverage: Coverage,
    /// In order of their starts. Those of different fragments may overlap.
    spans: Vec<Span>,
}

/// How much of a scope has a location.
#[derive(Clone, Copy, Debug, Default)]
struct Coverage {
    located: u64,
    in_scope: u64,
}

#[derive(Clone, Debug)]
struct Span {
    start: u64,
    end: u64,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    At(String),
    Overwritten {
        by: String,
    },
    LostAtJoin {
        block: u32,
    },
    /// The compiler's own debug value says that there is none, or gives one that cannot be trusted.
    Dropped,
    Unassigned,
}

/// Finds where the variables of a MIR file live. With `code`, it counts in that object's bytes.
///
/// # Errors
///
/// If an input is malformed, the object is not this MIR's, or there is no such function.
pub fn report(mir: &str, code: Option<&[u8]>, options: &ReportOptions) -> Result<Report, Error> {
    let file = varloc_text::read_mir(mir)?;
    let target = targets::of_module(&file.module)?;
    let context = Context::new(&file, &*target);
    let object = code.map(|code| code::read_object(context.target, code)).transpose()?;

    let wanted = file.functions.iter().filter(|mir| {
        let in_source = mir
            .subprogram
            .and_then(|it| file.module.metadata.node(it).string(varloc_ir::Key::Name));
        options
            .function
            .as_deref()
            .is_none_or(|name| name == mir.name || Some(name) == in_source.as_deref())
    });
    let wanted: Vec<_> = wanted.collect();
    if let Some(function) = options.function.clone().filter(|_| wanted.is_empty()) {
        return Err(Error::NoFunction { function });
    }
    let reports = wanted.par_iter().filter(|mir| mir.subprogram.is_some()).map(|mir| {
        let function = Function::new(&context, mir)?;
        let map = object.as_ref().map(|object| code::place(&function, object)).transpose()?;
        let warning = map.as_ref().and_then(|map| code::warning(&mir.name, map.as_ref()));
        let ranges = function.locate(&Default::default())?.ranges;
        let report = match map {
            Some(None) => None,
            map => Some(build::function(&function, &ranges, map.flatten().as_ref())),
        };
        Ok((report, warning))
    });
    let reports = reports.collect::<Vec<Result<_, Error>>>().into_iter();
    let (functions, warnings): (Vec<_>, Vec<_>) = reports.collect::<Result<_, _>>()?;
    Ok(Report {
        warnings: warnings.into_iter().flatten().collect(),
        in_bytes: object.is_some(),
        functions: functions.into_iter().flatten().collect(),
    })
}
