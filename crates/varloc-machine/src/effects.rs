//! Reports what each instruction does to registers, spill slots and other memory.

use crate::{Call, Code, Frame, FrameInfo, Role, Stores, Traced};
use std::cell::OnceCell;
use std::ops::Range;
use varloc_core::{Computation, InstId, Operator, Reg, RegisterFile, RegisterSet};
use varloc_live::{Place, Sink};
use varloc_target::{Abi, Action, Address, Change, Flow};

const WHOLE_FRAME: Range<i64> = i64::MIN..i64::MAX;

pub(crate) struct Effects<'a> {
    registers: &'a RegisterFile,
    abi: &'a Abi,
    code: &'a Code<'a>,
    info: &'a FrameInfo,
    frame: &'a Frame,
    all_registers: OnceCell<RegisterSet>,
}

impl<'a> Effects<'a> {
    pub(crate) fn new(Traced { target, function, frame, .. }: &'a Traced<'a>) -> Self {
        let (registers, abi, all_registers) = (target.registers(), target.abi(), OnceCell::new());
        Effects {
            registers,
            abi,
            code: &function.code,
            info: &function.frame,
            frame,
            all_registers,
        }
    }

    #[inline]
    pub(crate) fn report(&self, inst: InstId, sink: &mut Sink) {
        let (instruction, call) = (&self.code[inst], self.code.call(inst));
        if let Some(call) = call {
            self.before_callee(inst, call, sink);
        }
        // A debugger that stops inside a sequence sees it with its results half written.
        let has_inside = call.is_some() || instruction.is_sequence() || instruction.is_resumable;
        let is_exact = !has_inside && instruction.condition.is_none();
        let (actions, mut keeps_memory) = (self.code.actions(inst), instruction.keeps_memory);
        let is_plain = is_exact && keeps_memory && instruction.has_plain_accesses;
        for &action in actions {
            keeps_memory &= self.on_memory(inst, action, is_plain, sink);
            let computed = self.code.computed(inst).filter(|_| is_exact && actions.len() == 1);
            match (action, computed.filter(|it| is_plain || !it.value.has_load())) {
                (Action::Def(_) | Action::Load { .. }, Some(computed))
                    if let Some(value) = computed.value.try_map(|&it| Some(Place::Reg(it))) =>
                {
                    sink.compute(Place::Reg(computed.to), value)
                }
                (Action::Load { to, address }, _) if is_plain && self.registers.bits(to) <= 64 => {
                    let base = Computation::input(Place::Reg(address.base), self.abi.address_bits);
                    let value = base
                        .with(Operator::Add, address.offset.into())
                        .load(self.registers.bits(to));
                    sink.compute(Place::Reg(to), value);
                }
                _ => self.action(inst, action, sink),
            }
        }
        if has_inside {
            sink.call();
        } else if !keeps_memory && instruction.role == Role::Code {
            sink.clobber_memory();
        }
    }

    /// Reports a store outside the slots. False if any memory may have changed.
    fn on_memory(&self, inst: InstId, action: Action, is_plain: bool, sink: &mut Sink) -> bool {
        let (address, bytes, from) = match action {
            Action::Store { from, address } => {
                (address, (self.registers.bits(from) / 8) as u8, Some(from))
            }
            Action::Update { address, bytes, .. } => (address, bytes, None),
            // A signal handler may overwrite what the stack pointer has left behind.
            _ => {
                return action
                    .written()
                    .is_some_and(|it| !self.registers.overlap(it, self.abi.stack_pointer));
            }
        };
        if is_plain {
            sink.store(address.base, address.offset, bytes, from);
        }
        let start = || Some(self.frame.offset_in(address.base, inst)? + i64::from(address.offset));
        is_plain || start().is_some_and(|it| self.frame.slot(it..it + i64::from(bytes)).is_some())
    }

    fn all_registers(&self) -> &RegisterSet {
        self.all_registers
            .get_or_init(|| RegisterSet::all_but(self.registers, [self.abi.stack_pointer]))
    }

    fn before_callee(&self, inst: InstId, call: &Call<'_>, sink: &mut Sink) {
        call.arguments.iter().chain(&call.target).for_each(|&reg| sink.argument(reg));
        let is_tail = self.code[inst].flow == Flow::TailCall;
        match &call.clobbers {
            _ if is_tail => sink.clobber(self.all_registers()),
            Some(registers) => sink.clobber(registers),
            None => {}
        }
        // After `longjmp`, the slots are as some later call left them.
        if is_tail || call.shares_frame || self.info.returns_twice {
            sink.clobber_stack(WHOLE_FRAME);
        } else if self.frame.red_zone > 0 && self.frame.has_slots() {
            let stack_pointer = self.abi.stack_pointer;
            if let Some(offset) = self.frame.offset_in(stack_pointer, inst) {
                sink.clobber_stack(WHOLE_FRAME.start..offset);
            }
        }
    }

    fn action(&self, inst: InstId, action: Action, sink: &mut Sink) {
        let always = self.code[inst].condition.is_none();
        match action {
            Action::Add { to, from, addend } if always => {
                let offset = self.frame.offset_in(from, inst);
                let Some(offset) = offset.filter(|_| self.frame.pointers_are_addresses()) else {
                    return sink.add(Place::Reg(to), Place::Reg(from), addend.into());
                };
                let offset = offset + i64::from(addend);
                sink.frame_address(Place::Reg(to), offset);
                let abi = self.abi;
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
        if self.abi.frame_space.is_some() && self.code.accesses(inst).next().is_none() {
            return None;
        }
        let start = self.frame.offset_in(address.base, inst)? + i64::from(address.offset);
        Some(start..start + i64::from(self.registers.bits(reg) / 8))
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
        for access in self.code.accesses(inst).filter(|access| access.is_store) {
            if let Some(Range { start, end }) =
                self.frame.bytes_of(&self.info.objects[access.object])
            {
                sink.clobber_stack(start..end.max(start.saturating_add(access.reach.unwrap_or(0))));
            }
        }
        // A stack pointer that is not followed pushes below the whole frame, or probes pages there.
        let is_below_frame = self.frame.is_dynamic || self.code[inst].is_prologue;
        let points_into_frame = |reg: Reg| {
            self.frame.offset_in(reg, inst).is_some()
                || reg == self.abi.stack_pointer && !is_below_frame
        };
        let may_reach_slot = match self.code[inst].stores {
            Stores::Anywhere => true,
            Stores::ThroughRegisters => self.code.address_registers(inst).any(points_into_frame),
            Stores::Listed => false,
        };
        if may_reach_slot {
            sink.clobber_stack(WHOLE_FRAME);
        }
    }
}
