//! The first stage: runs Cranelift's optimizer and back end as `Context::compile` does, and tags
//! the function between them.
//!
//! The tags are source locations and value labels, neither of which affects the code.

use crate::Error;
use crate::points::{Point, Points};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::incremental_cache::serialize_compiled;
use cranelift_codegen::ir::{
    self, Inst, RelSourceLoc, SourceLoc, Value, ValueLabel, ValueLabelAssignments, ValueLabelStart,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, Context, ValueLabelsRanges};
use std::cell::RefCell;

/// A function at each stage. In `code`, a source location is the number of an instruction of
/// `optimized`, and a value label is the number of one of its values.
pub(crate) struct Compiled<'a> {
    pub(crate) unoptimized: ir::Function,
    pub(crate) points: Points,
    pub(crate) optimized: &'a ir::Function,
    /// The point of the instruction that each optimized one is, or replaces.
    pub(crate) origins: SecondaryMap<Inst, Option<Point>>,
    pub(crate) code: CompiledCode,
}

/// The tag of instruction 0 in serialized code, where `hand_back` could not tell small numbers from
/// others.
pub(crate) const TAG_BASE: u32 = 0x7a5c_0000;

/// Gives the code as Cranelift's cache stores it, with these value label ranges.
pub(crate) type Serializer = Box<dyn FnOnce(ValueLabelsRanges) -> Option<Vec<u8>>>;

thread_local! {
    /// The register allocator's memory. A context keeps its own for the next function, but in private.
    static ALLOCATOR: RefCell<regalloc2::Ctx> = RefCell::default();
}

/// The function must have been verified.
pub(crate) fn compile_with_tags<'a>(
    context: &'a mut Context,
    isa: &dyn TargetIsa,
) -> Result<(Compiled<'a>, Serializer), Error> {
    let Context { func: unoptimized, domtree, .. } = with_aliases(&context.func, isa)?;
    let points = Points::number(&unoptimized, &domtree);
    context.func.dfg.values_labels = None;
    for (point, data) in points.data.iter() {
        context.func.srclocs[data.inst] = RelSourceLoc::new(point.index() as u32);
    }
    let mut control = ControlPlane::default();
    context.optimize(isa, &mut control)?;

    let function = &mut context.func;
    let mut origins = SecondaryMap::new();
    origins.resize(function.dfg.num_insts());
    for inst in instructions(function).collect::<Vec<_>>() {
        let location = function.srclocs[inst].expand(SourceLoc::new(0));
        let point = Point::new(location.bits() as usize);
        origins[inst] = points.data.get(point).map(|_| point);
        function.srclocs[inst] = RelSourceLoc::new(TAG_BASE + inst.as_u32());
    }
    let labels = values(function).map(|value| {
        let label = ValueLabel::from_u32(value.as_u32());
        let start = ValueLabelStart { from: RelSourceLoc::default(), label };
        (value, ValueLabelAssignments::Starts(vec![start]))
    });
    function.dfg.values_labels = Some(labels.collect());

    let (tree, disassembles) = (&context.domtree, context.want_disasm);
    let mut stencil = ALLOCATOR.with_borrow_mut(|allocator| {
        isa.compile_function(function, tree, allocator, disassembles, &mut control)
    })?;
    let mut from_zero = ir::Function::new().params;
    from_zero.ensure_base_srcloc(SourceLoc::new(TAG_BASE.wrapping_neg()));
    let ranges = std::mem::take(&mut stencil.value_labels_ranges);
    let mut code = stencil.clone().apply_params(&from_zero);
    code.value_labels_ranges = ranges;
    let serializer = Box::new(move |ranges| {
        stencil.value_labels_ranges = ranges;
        serialize_compiled(stencil).1.ok()
    });
    Ok((Compiled { unoptimized, points, optimized: function, origins, code }, serializer))
}

/// A copy of the function after the optimizer's first steps, whose aliases the next step deletes.
fn with_aliases(function: &ir::Function, isa: &dyn TargetIsa) -> Result<Context, Error> {
    let mut copy = Context::for_function(function.clone());
    copy.flowgraph();
    copy.eliminate_unreachable_code(isa)?;
    copy.remove_constant_phis(isa)?;
    Ok(copy)
}

/// The instructions in the layout.
pub(crate) fn instructions(function: &ir::Function) -> impl Iterator<Item = Inst> {
    function.layout.blocks().flat_map(|block| function.layout.block_insts(block))
}

/// The values that the layout defines.
fn values(function: &ir::Function) -> impl Iterator<Item = Value> {
    let parameters = function.layout.blocks().flat_map(|block| function.dfg.block_params(block));
    let results = instructions(function).flat_map(|inst| function.dfg.inst_results(inst));
    parameters.chain(results).copied()
}

/// Whether the optimizer may compute the instruction elsewhere than where it was written.
pub(crate) fn is_movable(dfg: &ir::DataFlowGraph, inst: Inst) -> bool {
    let data = &dfg.insts[inst];
    let is_constant_load = matches!(*data, ir::InstructionData::Load { flags, .. } if {
        let flags = dfg.mem_flags[flags];
        flags.readonly() && flags.notrap() && flags.can_move()
    });
    is_constant_load || is_pure(data.opcode())
}

/// Whether the results depend on the operands alone, and there is no other effect.
pub(crate) fn is_pure(opcode: ir::Opcode) -> bool {
    !(opcode.is_call()
        || opcode.is_branch()
        || opcode.is_terminator()
        || opcode.can_trap()
        || opcode.can_load()
        || opcode.can_store()
        || opcode.other_side_effects())
}
