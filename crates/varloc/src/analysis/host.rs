//! Shows a MIR function to `varloc-live`.

use super::Function;
use super::assignments::Stale;
use super::debug_value::entry_label;
use super::instances::ROOT;
use super::steps::{Call, Role};
use std::ops::Range;
use varloc_core::{Reg, RegisterSet, ScopeId, VariableId};
use varloc_ir::machine::{BlockId, InstId, InstructionFlags, MemoryBase, MemoryOperand};
use varloc_live::{Block, EdgeFact, Input, Inst, Place, Sink};
use varloc_target::{Action, Address, Change, Flow};

const WHOLE_FRAME: Range<i64> = i64::MIN..i64::MAX;

impl varloc_live::Function for Function<'_> {
    fn block_count(&self) -> usize {
        self.graph.blocks.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let insts = &self.graph.blocks[block].insts;
        Inst::new(insts.start)..Inst::new(insts.end)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.graph.blocks[block].successors
    }

    fn edge_fact(&self, block: Block) -> Option<EdgeFact> {
        if self.skip(self.graph.blocks[block].insts.start).is_some() {
            return None;
        }
        let (successor, equality) = self.graph.equality(block, self)?;
        Some(EdgeFact::equals(successor, equality.reg, i64::from(equality.value) as u64))
    }

    fn variable_count(&self) -> usize {
        self.instances.variables.len()
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        if let Some(overwritten) = self.skip(inst.index()) {
            return sink.clobber(overwritten);
        }
        let inst = InstId::new(inst.index());
        if inst.index() == 0 {
            self.on_entry(sink);
        }
        let step = &self.steps[inst];
        self.stale_from(inst).for_each(|it| sink.unbind(it.variable, it.fragment));
        if step.role == Role::DebugValue {
            let is_premature = self.corrections.premature.binary_search(&inst).is_ok();
            self.assign(inst, !is_premature, sink);
        }
        let call = self.steps.call(inst);
        if let Some(call) = call {
            self.before_callee(call, sink);
        }
        for &action in self.steps.actions(inst) {
            self.action(inst, action, sink);
        }
        for dropped in self.dropped.iter().filter(|it| it.load == inst) {
            sink.copy(dropped.label, Place::Reg(dropped.result));
        }
        // A debugger that stops inside a sequence sees it with its results half written.
        if call.is_some() || step.is_sequence() || step.is_resumable {
            sink.call();
        }
        self.misplaced.after(self.context, inst, sink);
        self.references.after(inst, sink);
        let moved = &self.corrections.moved;
        let moved = &moved[moved.partition_point(|it| it.after < inst)..];
        for moved in moved.iter().take_while(|it| it.after == inst) {
            self.assign(moved.debug_value, true, sink);
        }
    }

    fn prefers_memory(&self, variable: VariableId) -> bool {
        self.instances.variables[variable].is_object
    }

    fn scope_count(&self) -> usize {
        self.instances.scopes.len()
    }

    fn parent_scope(&self, scope: ScopeId) -> ScopeId {
        self.instances.scopes[scope].parent.unwrap_or(ROOT)
    }

    fn variable_scope(&self, variable: VariableId) -> ScopeId {
        self.instances.variables[variable].scope
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        let inst = InstId::new(inst.index());
        let is_code = self.skip(inst.index()).is_none() && self.steps[inst].role == Role::Code;
        is_code.then(|| self.instances.scope_of[inst].unwrap_or(ROOT))
    }
}

impl Function<'_> {
    /// What is overwritten, if the instruction of this index stands for code that a lane skips.
    fn skip(&self, index: usize) -> Option<&RegisterSet> {
        self.skips.get(index.checked_sub(self.mir.instructions.len())?)
    }

    pub(super) fn stale_from(&self, inst: InstId) -> impl Iterator<Item = &Stale> {
        let stale = &self.corrections.stale;
        stale[stale.partition_point(|it| it.from < inst)..]
            .iter()
            .take_while(move |it| it.from == inst)
    }

    fn on_entry(&self, sink: &mut Sink) {
        let (abi, metadata) = (self.context.target.abi(), &self.context.file.module.metadata);
        // If the first block is a loop, its first instruction is not only the entry.
        if self.graph.blocks.values().iter().any(|block| block.successors.contains(&Block::new(0)))
        {
            return;
        }
        for &reg in &abi.entry_values {
            sink.copy(entry_label(reg, abi.address_bits), Place::Reg(reg));
        }
        // A parameter that the caller put on the stack is there during the prologue, too.
        let prologue = self.mir.block_instructions(BlockId::new(0)).take_while(|&inst| {
            self.steps[inst].role != Role::Code
                || self.mir.instructions[inst].flags.contains(InstructionFlags::FRAME_SETUP)
        });
        prologue
            .filter(|&inst| self.is_stack_parameter(inst))
            .for_each(|inst| self.assign(inst, true, sink));
        // An argument beyond a realigned frame is found from any pointer to the old stack.
        for home in &self.instances.homes {
            let object = &self.mir.stack[home.object];
            if let Some(expr) = metadata.expr(home.expression).and_then(|it| self.indirect(it))
                && object.fixed
                && self.frame.pointers_are_addresses()
                && self.frame.bytes_of(object).is_none()
            {
                let address = Input::place(Place::Reg(abi.stack_pointer), abi.address_bits);
                let address = address.plus(object.offset).plus(abi.return_address_bytes.into());
                sink.bind(home.variable, &expr, [address]);
            }
        }
    }

    fn before_callee(&self, call: &Call<'_>, sink: &mut Sink) {
        call.arguments.iter().chain(&call.target).for_each(|&reg| sink.argument(reg));
        let is_tail = self.steps[call.inst].flow == Flow::TailCall;
        match &call.clobbers {
            _ if is_tail => sink.clobber(&self.context.all_registers),
            Some(registers) => sink.clobber(registers),
            None => {}
        }
        // A callee without a mask was outlined from this function, and shares its frame. After
        // `longjmp`, the slots are as some later call left them.
        if is_tail || call.clobbers.is_none() || self.mir.exposes_returns_twice {
            sink.clobber_stack(WHOLE_FRAME);
        } else if self.frame.red_zone > 0 && self.frame.has_slots() {
            let stack_pointer = self.context.target.abi().stack_pointer;
            if let Some(offset) = self.frame.offset_in(stack_pointer, call.inst) {
                sink.clobber_stack(WHOLE_FRAME.start..offset);
            }
        }
    }

    fn action(&self, inst: InstId, action: Action, sink: &mut Sink) {
        let always = self.steps[inst].condition.is_none();
        match action {
            Action::Add { to, from, addend } if always => {
                let offset = self.frame.offset_in(from, inst);
                let Some(offset) = offset.filter(|_| self.frame.pointers_are_addresses()) else {
                    return sink.add(Place::Reg(to), Place::Reg(from), addend.into());
                };
                let offset = offset + i64::from(addend);
                sink.frame_address(Place::Reg(to), offset);
                let abi = self.context.target.abi();
                if to == abi.stack_pointer
                    && !abi.stack_grows_up
                    && addend >= 0
                    && self.frame.has_slots()
                {
                    // A signal handler may overwrite what is below the stack pointer.
                    sink.clobber_stack(WHOLE_FRAME.start..offset - self.frame.red_zone);
                }
            }
            Action::Constant { to, value } if always => sink.constant(Place::Reg(to), value),
            Action::Load { to, address } if always => match self.slot_at(inst, address, to) {
                Some(slot) => sink.copy(Place::Reg(to), slot),
                None => sink.def(Place::Reg(to)),
            },
            Action::Def(to)
            | Action::Add { to, .. }
            | Action::Constant { to, .. }
            | Action::Bitwise { to, .. }
            | Action::Load { to, .. } => sink.def(Place::Reg(to)),
            _ if !self.frame.has_slots() => {}
            Action::Store { from, address } => match self.bytes_at(inst, address, from) {
                Some(bytes) => match self.slot_at(inst, address, from).filter(|_| always) {
                    Some(slot) => sink.copy(slot, Place::Reg(from)),
                    None => sink.clobber_stack(bytes),
                },
                None => self.store_elsewhere(inst, sink),
            },
            Action::Update { address, bytes, change } => {
                let Some(start) = self.frame.offset_in(address.base, inst) else {
                    return self.store_elsewhere(inst, sink);
                };
                let start = start + i64::from(address.offset);
                let bytes = start..start + i64::from(bytes);
                match (self.slot(bytes.clone()).filter(|_| always), change) {
                    (Some(slot), Change::Set(value)) => {
                        sink.constant(slot, i64::from(value) as u64)
                    }
                    (Some(slot), Change::Add(addend)) => sink.add(slot, slot, addend.into()),
                    _ => sink.clobber_stack(bytes),
                }
            }
            _ => self.store_elsewhere(inst, sink),
        }
    }

    /// The frame bytes that a register is moved to or from. An instruction changes its base only
    /// after it has used it.
    fn bytes_at(&self, inst: InstId, address: Address, reg: Reg) -> Option<Range<i64>> {
        // Where frames have an address space, the same address may be meant in another.
        let is_object = |it: &MemoryOperand<'_>| matches!(it.base, MemoryBase::Object(_));
        if self.context.target.abi().frame_space.is_some()
            && !self.mir.memory_operands(inst).iter().any(is_object)
        {
            return None;
        }
        let start = self.frame.offset_in(address.base, inst)? + i64::from(address.offset);
        Some(start..start + i64::from(self.context.target.registers().bits(reg) / 8))
    }

    fn slot_at(&self, inst: InstId, address: Address, reg: Reg) -> Option<Place> {
        self.slot(self.bytes_at(inst, address, reg)?)
    }

    fn slot(&self, bytes: Range<i64>) -> Option<Place> {
        self.frame.slot(bytes.clone())?;
        Some(Place::Stack {
            offset: bytes.start.try_into().ok()?,
            bytes: (bytes.end - bytes.start) as u16,
        })
    }

    /// A store to an address that is not followed. The program's own pointers never reach a slot.
    fn store_elsewhere(&self, inst: InstId, sink: &mut Sink) {
        let accesses = self.mir.memory_operands(inst);
        let mut is_told = !accesses.is_empty();
        for access in accesses.iter().filter(|access| access.store) {
            match access.base {
                MemoryBase::Object(object) => {
                    let Some(mut bytes) = self.frame.bytes_of(&self.mir.stack[object]) else {
                        continue;
                    };
                    let reach = access.size.map(|size| access.offset.saturating_add_unsigned(size));
                    bytes.end = bytes.end.max(bytes.start.saturating_add(reach.unwrap_or(0)));
                    sink.clobber_stack(bytes);
                }
                MemoryBase::Unknown => is_told = false,
                _ => {}
            }
        }
        let points_into_frame = |operand: &varloc_ir::machine::Operand<'_>| {
            // What a result's register held before is no address of this instruction.
            let used = operand.as_register().filter(|it| !it.is_def());
            let reg = used.and_then(|it| self.context.register(it.name()));
            let stack_pointer = self.context.target.abi().stack_pointer;
            reg.is_some_and(|reg| reg == stack_pointer || self.frame.offset_in(reg, inst).is_some())
        };
        // These push below the whole frame, or touch the pages there.
        let is_below_frame = |operand: &varloc_ir::machine::Operand<'_>| {
            let sp = self.context.target.abi().stack_pointer;
            let in_prologue =
                self.mir.instructions[inst].flags.contains(InstructionFlags::FRAME_SETUP);
            (self.frame.is_dynamic || in_prologue)
                && self.frame.offset_in(sp, inst).is_none()
                && operand.as_register().and_then(|it| self.context.register(it.name())) == Some(sp)
        };
        let points_into_frame = |operand| points_into_frame(operand) && !is_below_frame(operand);
        if !is_told && self.mir.operands(inst).iter().any(points_into_frame) {
            sink.clobber_stack(WHOLE_FRAME);
        }
    }
}
