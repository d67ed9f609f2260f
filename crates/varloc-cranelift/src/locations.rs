//! The entry points that return data, for a host that writes its own debug information.

use crate::analysis::Analysis;
use crate::assignments::{Assignment, Assignments, Local};
use crate::compile::compile_with_tags;
use crate::locator::Extent;
use crate::order::BuildOrder;
use crate::value_locations::Holders;
use crate::{Error, hand_back, labels, schedule, target};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, ValueLabelsRanges};
use std::collections::BTreeMap;
use varloc_core::{LocationRange, RegisterFile};

/// Where the variables of one compiled function are. `varloc_dwarf` writes these into a gimli unit.
///
/// At each instruction, a variable has the value that it has in the source just before the IR
/// instruction whose source location Cranelift gives that code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Locations {
    /// The ranges of each variable that has any, by their start. A range's end is exclusive.
    pub variables: BTreeMap<Local, Vec<LocationRange>>,
    /// The value of the frame base, which is the canonical frame address. A host with call frame
    /// information can write `DW_OP_call_frame_cfa` in its place.
    pub frame_base: Vec<LocationRange>,
    /// The registers that the locations name.
    pub registers: &'static RegisterFile,
}

/// Takes the place of `Context::compile`, and returns where the variables are.
///
/// `Context::compiled_code` then has Cranelift's own code, relocations and source locations, and no
/// value label ranges.
///
/// # Errors
///
/// If the machine is not supported, Cranelift refuses the function, or the assignments do not fit it.
pub fn compile(
    context: &mut Context,
    isa: &dyn TargetIsa,
    assignments: &Assignments,
) -> Result<Locations, Error> {
    context.verify_if(isa)?;
    let placed = assignments.place(&context.func, &BuildOrder::of(&context.func));
    let misuse = |fault| Error::Misuse { function: context.func.name.to_string(), fault };
    locate(context, isa, &placed.map_err(misuse)?, Holders::Offset, |_| {
        ValueLabelsRanges::default()
    })
}

/// The same for a host that calls `FunctionBuilder::set_val_label` beside each `def_var`. A label
/// converts to its [`Local`].
///
/// The `value_labels_ranges` of the compiled code are those of the returned ranges that are a
/// register or a stack slot. The others are constants and computed values, which have no such form.
///
/// A label is placed by the builder's source location, so each statement needs its own, and they
/// must rise in the order of the source. A variable has no value before its first label.
///
/// # Errors
///
/// If the machine is not supported, or Cranelift refuses the function.
pub fn compile_labelled(context: &mut Context, isa: &dyn TargetIsa) -> Result<Locations, Error> {
    let target = target::for_isa(isa)?;
    context.verify_if(isa)?;
    context.flowgraph();
    let assignments = labels::assignments(&context.func, &context.domtree);
    locate(context, isa, &assignments, Holders::Exact, |all| {
        let plain =
            all.iter().map(|(&own, it)| (labels::label(own), labels::plain_ranges(target, it)));
        plain.filter(|(_, ranges)| !ranges.is_empty()).collect()
    })
}

fn locate(
    context: &mut Context,
    isa: &dyn TargetIsa,
    assignments: &[Assignment],
    holders: Holders,
    label_ranges: impl FnOnce(&BTreeMap<Local, Vec<LocationRange>>) -> ValueLabelsRanges,
) -> Result<Locations, Error> {
    let target = target::for_isa(isa)?;
    let (variables, frame_base) = Default::default();
    let mut found = Locations { variables, frame_base, registers: target.registers() };
    let hosts = hand_back::Saved::take(context, isa)?;
    let (compiled, serializer) = compile_with_tags(context, isa)?;
    if let Some(mut analysis) = Analysis::new(&compiled, isa, target, holders) {
        schedule::keep_own_points(&compiled, &analysis.code, &mut analysis.source_points);
        let code = 0..u64::from(compiled.code.buffer.total_size());
        // A caller's arguments are of no use without the call sites, which the host does not get.
        let whole = Extent { code: &[code], is_parameter: true, takes_entry_values: false };
        found.variables = analysis.ranges(assignments, |_| whole);
        found.frame_base = analysis.frame_base();
    }
    let result = hosts.prepare(&compiled, serializer(label_ranges(&found.variables)))?;
    result.install(context, isa)?;
    Ok(found)
}
