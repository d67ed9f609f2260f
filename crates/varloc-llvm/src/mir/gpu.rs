//! Corrects the debug values of AMDGPU, whose operands cannot all be taken literally.

use super::records::Records;
use super::{DebugValue, Function};
use varloc_core::Reg;
use varloc_expr::Expr;
use varloc_ir::machine::{InstId, MemoryBase, Operand, StackKind, StackObject};
use varloc_ir::{DebugRecord, Key, MdId, RecordKind};
use varloc_machine::Scopes;

/// Whether a debug value names a truth value in a register that the wave shares. That is a mask
/// with a bit for each lane, and not the value.
pub(super) fn names_lane_mask(
    function: &Function<'_>,
    records: &Records<'_>,
    value: &DebugValue<'_>,
    is_boolean: bool,
) -> bool {
    let target = function.context.target;
    let is_shared = |operand: &Operand<'_>| {
        let reg = operand.as_register().and_then(|it| function.context.register(it.name()));
        reg.is_some_and(|reg| !target.registers().is_per_lane(reg))
    };
    let has_one_bit = |record: &DebugRecord| record.operand_bits.contains(&Some(1));
    target.abi().lane_mask.is_some()
        && value.indirect.is_none()
        && value.operands.iter().any(is_shared)
        && (is_boolean || records.of(value.variable).iter().any(has_one_bit))
}

/// Whether a debug value names a spill slot of a kernel. A kernel has no frame register, so that
/// is written `$noreg` plus an offset, and must be distinguished from a value that is lost.
pub(super) fn names_kernel_slot(
    function: &Function<'_>,
    records: &Records<'_>,
    inst: InstId,
    value: &DebugValue<'_>,
    expr: &Expr,
) -> bool {
    let ([Operand::NoRegister], Some(0)) = (value.operands, value.indirect) else {
        return false;
    };
    let Some(offset) = expr.indirect().memory_offset() else { return false };
    let is_slot = |it: &StackObject<'_>| it.kind == StackKind::SpillSlot && it.offset == offset;
    function.frame().is_kernel()
            && function.mir.stack.values().iter().any(is_slot)
            && is_always_an_operand(records, value.variable)
            // A lost value has no offset either.
            && (offset != 0 || follows_store_to(function, inst, is_slot))
}

/// Whether a debug value may be that of a parameter on entry, left behind a prologue instruction
/// that the scheduler moved down. The sign is an argument register that has been written, but
/// not by the instruction before.
pub(super) fn may_be_stale_argument(
    function: &Function<'_>,
    inst: InstId,
    value: &DebugValue<'_>,
) -> bool {
    let (target, metadata) = (function.context.target, &function.context.module.metadata);
    let registers = target.registers();
    let is_stale = |reg: Reg| {
        let mut arguments =
            function.mir.live_ins.iter().filter_map(|it| function.context.register(it));
        let mut writes =
            changes_before(function, inst).map(|it| function.code().writes(it, reg, registers));
        arguments.any(|it| registers.overlap(it, reg))
            && writes.next() == Some(false)
            && writes.any(|it| it)
    };
    let named = value.operands.iter().filter_map(|operand| operand.as_register());
    target.abi().lane_mask.is_some()
        && function
            .mir
            .blocks
            .values()
            .first()
            .is_some_and(|it| inst.index() < it.instructions.range().end)
        && function.variable_of[inst]
            .is_some_and(|it| function.instances.variables[it].scope == Scopes::FUNCTION)
        && metadata.node(value.variable).uint(Key::Arg).is_some()
        && named.filter_map(|it| function.context.register(it.name())).any(is_stale)
}

/// The earlier instructions that change anything, nearest first.
fn changes_before(function: &Function<'_>, inst: InstId) -> impl Iterator<Item = InstId> {
    (0..inst.index()).rev().map(InstId::new).filter(|&it| !function.code().actions(it).is_empty())
}

/// Whether no record of the variable has an address or an offset of its own.
fn is_always_an_operand(records: &Records<'_>, variable: MdId) -> bool {
    let records = records.of(variable);
    let is_operand =
        |it: &DebugRecord| it.kind == RecordKind::Value && it.expression.ops().is_empty();
    !records.is_empty() && records.iter().all(is_operand)
}

/// Whether the last instruction before this one that changes anything stores to such an object.
fn follows_store_to(
    function: &Function<'_>,
    inst: InstId,
    is_wanted: impl Fn(&StackObject<'_>) -> bool,
) -> bool {
    let last = changes_before(function, inst).next();
    last.into_iter().flat_map(|it| function.mir.memory_operands(it)).any(|access| {
        access.store
            && matches!(access.base, MemoryBase::Object(it) if is_wanted(&function.mir.stack[it]))
    })
}
