//! The variables of an IR function that has no code yet, in a frame of our own layout.

use super::{Home, IrFrame, homes};
use crate::Instances;
use varloc_core::{Location, LocationRange, Operand, Source};
use varloc_ir::ssa::{Body, Program};
use varloc_machine::facts::FunctionFacts;
use varloc_target::{FrameLayout, OffsetUnit, Target};

/// The [`stack_variables`] of a function, each at its distance from the frame base.
pub fn stack_facts(
    program: &Program<'_>,
    body: &Body<'_>,
    frame: &IrFrame,
    target: &dyn Target,
) -> FunctionFacts {
    let mut facts =
        stack_variables(program, body, frame, |home| location(home, &frame.layout, target));
    if facts.variables.values().iter().any(|variable| !variable.homes.is_empty()) {
        facts.frame_base.push(frame_base(&frame.layout, target));
    }
    facts
}

/// Every variable that the function's records mention, with the locations that `locate` gives its
/// homes. Each scope has one empty range, and there is no frame base.
pub fn stack_variables(
    program: &Program<'_>,
    body: &Body<'_>,
    frame: &IrFrame,
    locate: impl Fn(&Home) -> Option<Location>,
) -> FunctionFacts {
    let homes = homes(program, body, frame);
    let records = body.all_records().map(|id| body.record(id));
    let records: Vec<_> = records.filter_map(|it| Some((it.variable, it.location?))).collect();
    let mentions = records.iter().copied().chain(homes.iter().map(|it| (it.variable, it.location)));
    let subprogram = program.module.functions[body.function()].subprogram;
    let (instances, ids, _) =
        Instances::of_mentions(&program.module.metadata, subprogram, mentions, &[]);

    let mut facts = instances.empty_facts();
    for (home, id) in homes.iter().zip(&ids[records.len()..]) {
        if let Some(id) = *id {
            facts.variables[id].homes.extend(locate(home));
        }
    }
    facts.scopes.values_mut().iter_mut().for_each(|scope| scope.ranges.push(0..0));
    facts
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
