//! What LLVM's debug values mean on a GPU, where that is not what they say.

use super::Function;
use super::debug_value::DebugValue;
use super::instances::ROOT;
use varloc_core::Reg;
use varloc_expr::{Expr, Kind, Op};
use varloc_ir::machine::{InstId, MemoryBase, Operand, StackKind, StackObject};
use varloc_ir::{DebugRecord, Key, MdId, RecordKind};

/// An expression without the mark of an address space, and that space.
///
/// clang marks the address of each variable, and the mark stays when the variable is promoted to a
/// value. It then means nothing, but makes LLVM leave out `DW_OP_stack_value`. `None` if the mark
/// has ended up among other operations.
pub(super) fn without_mark(expr: &Expr, is_indirect: bool) -> Option<(Expr, Option<u32>)> {
    let split = expr.split_address_space();
    let (mut rest, space) = split.map_or((expr.clone(), None), |(rest, it)| (rest, Some(it)));
    if space.is_some() && !is_indirect && rest.kind() == Kind::Memory && !reads_memory(&rest) {
        rest = Expr::new(rest.ops().iter().copied().chain([Op::StackValue]), rest.fragment());
    }
    (!rest.ops().contains(&Op::XDeref)).then_some((rest, space))
}

pub(super) fn reads_memory(expr: &Expr) -> bool {
    expr.ops().iter().any(|op| matches!(op, Op::Deref | Op::DerefSize(_)))
}

impl Function<'_> {
    /// Whether a debug value names a truth value in a register that the wave shares. That is a mask
    /// with a bit for each lane, and not the value.
    pub(super) fn names_lane_mask(&self, value: &DebugValue<'_>, is_boolean: bool) -> bool {
        let target = self.context.target;
        let is_shared = |operand: &Operand<'_>| {
            let reg = operand.as_register().and_then(|it| self.context.register(it.name()));
            reg.is_some_and(|reg| !target.registers().is_per_lane(reg))
        };
        let has_one_bit = |record: &DebugRecord| record.operand_bits.contains(&Some(1));
        target.abi().lane_mask.is_some()
            && value.indirect.is_none()
            && value.operands.iter().any(is_shared)
            && (is_boolean || self.records_of(value.variable).iter().any(has_one_bit))
    }

    /// Whether a debug value names a spill slot of a kernel. A kernel has no frame register, so that
    /// is written `$noreg` plus an offset, and must be told from a value that is lost.
    pub(super) fn names_kernel_slot(
        &self,
        inst: InstId,
        value: &DebugValue<'_>,
        expr: &Expr,
    ) -> bool {
        let ([Operand::NoRegister], Some(0)) = (value.operands, value.indirect) else {
            return false;
        };
        let Some(offset) = expr.indirect().memory_offset() else { return false };
        let is_slot = |it: &StackObject<'_>| it.kind == StackKind::SpillSlot && it.offset == offset;
        self.frame.is_kernel()
            && self.mir.stack.values().iter().any(is_slot)
            && self.is_always_an_operand(value.variable)
            // A lost value has no offset either.
            && (offset != 0 || self.follows_store_to(inst, is_slot))
    }

    /// Whether a debug value may be that of a parameter on entry, left behind a prologue instruction
    /// that the scheduler moved down. The sign is an argument register that has been written, but
    /// not by the instruction before.
    pub(super) fn may_be_stale_argument(&self, inst: InstId, value: &DebugValue<'_>) -> bool {
        let (target, metadata) = (self.context.target, &self.context.file.module.metadata);
        let registers = target.registers();
        let is_stale = |reg: Reg| {
            let mut arguments = self.mir.live_ins.iter().filter_map(|it| self.context.register(it));
            let mut writes =
                self.changes_before(inst).map(|it| self.steps.writes(it, reg, registers));
            arguments.any(|it| registers.overlap(it, reg))
                && writes.next() == Some(false)
                && writes.any(|it| it)
        };
        let named = value.operands.iter().filter_map(|operand| operand.as_register());
        target.abi().lane_mask.is_some()
            && self
                .mir
                .blocks
                .values()
                .first()
                .is_some_and(|it| inst.index() < it.instructions.range().end)
            && self.instances.variable_of[inst]
                .is_some_and(|it| self.instances.variables[it].scope == ROOT)
            && metadata.node(value.variable).uint(Key::Arg).is_some()
            && named.filter_map(|it| self.context.register(it.name())).any(is_stale)
    }

    /// The earlier instructions that change anything, nearest first.
    fn changes_before(&self, inst: InstId) -> impl Iterator<Item = InstId> {
        (0..inst.index()).rev().map(InstId::new).filter(|&it| !self.steps.actions(it).is_empty())
    }

    /// Whether no record of the variable has an address or an offset of its own.
    fn is_always_an_operand(&self, variable: MdId) -> bool {
        let records = self.records_of(variable);
        let is_operand =
            |it: &DebugRecord| it.kind == RecordKind::Value && it.expression.ops().is_empty();
        !records.is_empty() && records.iter().all(is_operand)
    }

    /// Whether the last instruction before this one that changes anything stores to such an object.
    fn follows_store_to(&self, inst: InstId, is_wanted: impl Fn(&StackObject<'_>) -> bool) -> bool {
        let last = self.changes_before(inst).next();
        last.into_iter().flat_map(|it| self.mir.memory_operands(it)).any(|access| {
            access.store
                && matches!(access.base, MemoryBase::Object(it) if is_wanted(&self.mir.stack[it]))
        })
    }
}
