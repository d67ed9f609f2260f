//! DWARF for IR that has no code yet: globals, and stack variables in frames of our own layout.

use crate::analysis::Instances;
use crate::analysis::facts::{FunctionFacts, ScopeFacts, VariableFacts};
use crate::debug_info::{Draft, FunctionInput};
use crate::frame::{Home, IrFrame, homes};
use crate::object::{self, CodeObject};
use crate::{EmitOptions, Emitted, Error, Stats, Warning, lint, opt, ptx, targets};
use rayon::prelude::*;
use std::time::Instant;
use tracing::info_span;
use varloc_core::{IdVec, Location, LocationRange, Operand, Source, VariableId};
use varloc_ir::Linkage;
use varloc_ir::ssa::{Body, Program};
use varloc_target::{FrameLayout, OffsetUnit, Target};

/// Makes an object of DWARF alone for an `.ll` file. Its addresses are relocations against undefined
/// symbols, and each function's code is empty. For NVPTX it is PTX text, with an outline of the code.
///
/// # Errors
///
/// If the text is malformed, its target unknown, or a frame beyond that target.
pub fn emit_ir(text: &str, options: &EmitOptions) -> Result<Emitted, Error> {
    let mut stats = Stats::default();
    let mut clock = Instant::now();
    let mut lap = || std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();

    let mut file = info_span!("read").in_scope(|| opt::read_verified(text))?;
    let (triple, target) = targets::of_ir(&mut file, options.target.as_deref())?;
    let (program, module) = (&file.program, &file.program.module);
    stats.seconds.read = lap();
    if let Some(nvptx) = ptx::target(triple) {
        return ptx::emit(&file, (triple, &nvptx), None, options, stats);
    }

    let function_of = |body: &Body<'_>| &module.functions[body.function()];
    let bodies = program.bodies.par_iter().filter(|body| {
        let function = function_of(body);
        function.subprogram.is_some() && function.linkage != Linkage::AvailableExternally
    });
    let functions = bodies.map(|body| {
        let frame = IrFrame::new(&file, body, triple, &*target)?;
        let mut facts =
            facts(program, body, &frame, |home| location(home, &frame.layout, &*target));
        if facts.variables.values().iter().any(|variable| !variable.homes.is_empty()) {
            facts.frame_base.push(frame_base(&frame.layout, &*target));
        }
        let function = function_of(body);
        let (name, subprogram) = (&*function.name, function.subprogram);
        Ok(FunctionInput { name: name.into(), subprogram, lines: None, facts: Some(facts) })
    });
    // Collected first, so that the error is the first function's for any number of threads.
    let functions = info_span!("analysis").in_scope(|| functions.collect::<Vec<_>>());
    let functions = functions.into_iter().collect::<Result<Vec<_>, Error>>()?;
    functions.iter().filter_map(|it| it.facts.as_ref()).for_each(|facts| stats.count(facts));
    stats.seconds.analysis = lap();

    let empty = object::without_code(module, target.abi())?;
    let object = CodeObject::parse(&empty)?;
    let dwarf = info_span!("dwarf").in_scope(|| {
        Draft::new(module, &object, &*target).finish(functions, options.dwarf_version)
    })?;
    stats.seconds.dwarf = lap();

    let object = info_span!("write").in_scope(|| {
        object.with_debug_sections(&dwarf.sections, &Default::default(), target.abi())
    })?;
    stats.seconds.write = lap();
    let mut warnings = lint::ir(&file);
    warnings.extend(dwarf.warnings.into_iter().map(Warning::LeftOut));
    Ok(Emitted { object, warnings, stats })
}

/// Every variable that the function's records mention, with the locations that `locate` gives its
/// homes. Each scope has one empty range, and there is no frame base.
pub(crate) fn facts(
    program: &Program<'_>,
    body: &Body<'_>,
    frame: &IrFrame,
    locate: impl Fn(&Home) -> Option<Location>,
) -> FunctionFacts<'static> {
    let homes = homes(program, body, frame);
    let records = body.all_records().map(|id| body.record(id));
    let records: Vec<_> = records.filter_map(|it| Some((it.variable, it.location?))).collect();
    let mentions = records.iter().copied().chain(homes.iter().map(|it| (it.variable, it.location)));
    let subprogram = program.module.functions[body.function()].subprogram;
    let (instances, ids) = Instances::of_mentions(&program.module.metadata, subprogram, mentions);

    let variables = instances.variables.values().iter().map(|it| VariableFacts {
        node: it.node,
        scope: it.scope,
        homes: Vec::new(),
        ranges: Vec::new(),
    });
    let mut variables: IdVec<VariableId, _> = variables.collect();
    for (home, id) in homes.iter().zip(&ids[records.len()..]) {
        if let Some(id) = *id {
            variables[id].homes.extend(locate(home));
        }
    }
    let scopes = instances.scopes.values().iter().map(|it| ScopeFacts {
        entry: None,
        node: it.node,
        inlined_at: it.inlined_at,
        parent: it.parent,
        ranges: std::iter::once(0..0).collect(),
    });
    FunctionFacts {
        has_all_calls: false,
        code: Vec::new(),
        scopes: scopes.collect(),
        variables,
        labels: Vec::new(),
        calls: Vec::new(),
        frame_base: Vec::new(),
    }
}

fn location(home: &Home, layout: &FrameLayout, target: &dyn Target) -> Option<Location> {
    let reference = layout.places[home.object]?.reference;
    let expr = home.expr.indirect();
    let named = expr.split_address_space();
    let within = named.as_ref().map_or(&expr, |(plain, _)| plain).memory_offset();
    // A number of bytes cannot be added to a register's index.
    if reference.unit != OffsetUnit::Bytes && (home.offset, within) != (0, Some(0)) {
        return None;
    }
    let expr = match reference.address_space.filter(|_| named.is_none()) {
        None => expr,
        // What a pointer in the frame leads to may be in any space.
        Some(space) => within.map(|_| expr.in_address_space(space))?,
    };
    let base = match reference.base {
        base if base == layout.frame_register => Source::FrameBase,
        base if target.abi().frame_register_shift == 0 => Source::Register(base),
        _ => return None,
    };
    let address = Operand::new(base, target.abi().address_bits).plus(reference.offset);
    Some(Location { expr, ..Location::of(address.plus(home.offset)) })
}

fn frame_base(layout: &FrameLayout, target: &dyn Target) -> LocationRange {
    let location = match target.registers().dwarf_parts(layout.frame_register) {
        Some(_) => target.frame_base(layout.frame_register, 0),
        None => Location::of(Operand::new(Source::Constant(0), target.abi().address_bits)),
    };
    LocationRange { start: 0, end: u64::MAX, location }
}
