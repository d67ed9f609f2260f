//! Follows which registers point into the frame, so that a frame address is known wherever the
//! stack pointer has moved to.
//!
//! The frame base is the stack pointer on entry. In a realigned frame it is where that would be if
//! the realignment had taken no space, and the caller's arguments are not at a known distance.
//! If the stack grows up, it is the start of the realigned frame. A GPU kernel's is address 0.

use super::Context;
use super::flow::Graph;
use super::steps::Steps;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use varloc_core::{IdVec, Reg, RegisterFile};
use varloc_ir::machine::{InstId, InstructionFlags, MachineFunction, StackKind, StackObject};
use varloc_live::Block;
use varloc_target::{Action, Flow};

pub(crate) struct Frame {
    /// An index into `states` for each instruction.
    before: IdVec<InstId, u32>,
    states: Vec<Pointers>,
    is_realigned: bool,
    /// Whether it has objects of variable size, so that no slot is reached from the stack pointer.
    pub(super) is_dynamic: bool,
    /// In a kernel, the register that stands for the frame base.
    kernel_frame: Option<Reg>,
    /// A pointer's offset is a number of bytes shifted left by this.
    shift: u32,
    /// MIR counts offsets from this far above the frame base.
    return_address_bytes: i64,
    /// The bytes past the stack pointer that keep their values until the next call.
    pub(super) red_zone: i64,
    /// The registers that stay put from prologue to epilogue, with their offsets if those are known.
    resting: SmallVec<[(Reg, Option<i64>); 2]>,
    /// The objects that only the compiler writes, as sorted offsets from the frame base.
    slots: Vec<Range<i64>>,
}

/// The registers that point into the frame at one place.
#[derive(Default, PartialEq, Eq)]
struct Pointers(SmallVec<[Pointer; 4]>);

impl Clone for Pointers {
    /// The derived one copies item by item.
    fn clone(&self) -> Self {
        Pointers(SmallVec::from_slice(&self.0))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Pointer {
    reg: Reg,
    offset: i32,
    after_realignment: bool,
}

impl Frame {
    pub(super) fn new(
        context: &Context<'_>,
        function: &MachineFunction<'_>,
        steps: &Steps<'_>,
        graph: &Graph,
    ) -> Frame {
        let is_kernel =
            function.ir_function.is_some_and(|at| context.file.module.functions[at].is_kernel);
        let mut tracker = Tracker {
            context,
            function,
            steps,
            kernel_frame: context.target.abi().kernel_frame.filter(|_| is_kernel),
            realignment: realignment(context, function),
            settled: settled(context, function, steps),
            calls_keep_stack_pointer: true,
            returns_are_balanced: true,
        };
        let mut frame = tracker.run(graph);
        if !tracker.returns_are_balanced {
            // Some callee pops its arguments, which MIR does not show.
            tracker.calls_keep_stack_pointer = false;
            frame = tracker.run(graph);
        }
        let attributes = function.ir_function.map(|at| &context.file.module.functions[at]);
        if !attributes.is_some_and(|it| it.has_attribute("noredzone")) {
            frame.red_zone = context.target.abi().red_zone_bytes.into();
        }
        frame.resting = frame.find_resting(context, function, steps);
        let is_slot = |object: &&StackObject<'_>| match object.fixed {
            true => object.immutable && !object.aliased,
            false => object.kind == StackKind::SpillSlot,
        };
        let objects = function.stack.values().iter().filter(is_slot);
        let objects = objects.filter(|object| object.callee_saved_register.is_none());
        frame.slots = objects.filter_map(|object| frame.bytes_of(object)).collect();
        frame.slots.sort_by_key(|slot| (slot.start, slot.end));
        frame
    }

    fn find_resting(
        &self,
        context: &Context<'_>,
        function: &MachineFunction<'_>,
        steps: &Steps<'_>,
    ) -> SmallVec<[(Reg, Option<i64>); 2]> {
        let (abi, mut resting) = (context.target.abi(), SmallVec::new());
        if abi.stack_grows_up {
            return resting;
        }
        resting.extend(resting_stack_pointer(function).map(|it| (abi.stack_pointer, Some(it))));
        for (inst, instruction) in function.instructions.iter() {
            let next = InstId::new(inst.index() + 1);
            if instruction.flags.contains(InstructionFlags::FRAME_SETUP)
                && self.before.get(next).is_some()
            {
                let written = steps.actions(inst).iter().filter_map(Action::written);
                for reg in written
                    .filter(|it| abi.frame_registers.contains(it) && self.is_pointer(*it, next))
                {
                    resting.retain(|&mut (old, _)| old != reg);
                    resting.push((reg, self.offset_in(reg, next)));
                }
            }
        }
        resting
    }

    /// The offset that a debug value means by a register. LLVM counts from the whole frame, even
    /// outside the code that has one and among the pushes of a call's arguments.
    pub(crate) fn offset_meant(&self, reg: Reg, inst: InstId) -> Option<i64> {
        let resting = self.resting.iter().find(|it| it.0 == reg);
        resting.map_or_else(|| self.offset_in(reg, inst), |it| it.1)
    }

    /// Whether a register is to point into the frame, but does not before this instruction.
    pub(super) fn is_astray(&self, reg: Reg, inst: InstId) -> bool {
        self.resting.iter().any(|it| it.0 == reg) && !self.is_pointer(reg, inst)
    }

    /// The reference of a frame index: the object's bytes as offsets from the frame base.
    pub(super) fn bytes_of(&self, object: &StackObject<'_>) -> Option<Range<i64>> {
        if object.kind == StackKind::VariableSized || object.fixed && self.is_realigned {
            return None;
        }
        let start = object.offset.checked_add(self.return_address_bytes)?;
        Some(start..start.checked_add_unsigned(object.size)?)
    }

    /// The distance of a register's value from the frame base, before an instruction.
    #[inline]
    pub(crate) fn offset_in(&self, reg: Reg, inst: InstId) -> Option<i64> {
        if Some(reg) == self.kernel_frame {
            return Some(0);
        }
        let pointer = self.states[self.before[inst] as usize].find(reg)?;
        let is_whole = pointer.offset.trailing_zeros() >= self.shift;
        (is_whole && pointer.after_realignment == self.is_realigned)
            .then(|| i64::from(pointer.offset) >> self.shift)
    }

    /// Whether a register points into the stack, even if not at a known distance from the base.
    pub(super) fn is_pointer(&self, reg: Reg, inst: InstId) -> bool {
        self.states[self.before[inst] as usize].find(reg).is_some()
    }

    /// Whether what a pointer holds is the address itself, so that it can be a variable's value.
    pub(super) fn pointers_are_addresses(&self) -> bool {
        self.shift == 0 && !self.is_kernel()
    }

    pub(super) fn is_kernel(&self) -> bool {
        self.kernel_frame.is_some()
    }

    /// A register from which the frame base can be had before an instruction, and its offset.
    pub(crate) fn base_register(&self, context: &Context<'_>, inst: InstId) -> Option<(Reg, i64)> {
        self.base_registers(context, inst).next()
    }

    /// All such registers, the stack pointer first.
    pub(super) fn base_registers<'c>(
        &'c self,
        context: &'c Context<'_>,
        inst: InstId,
    ) -> impl Iterator<Item = (Reg, i64)> + use<'c> {
        let abi = context.target.abi();
        let candidates =
            self.kernel_frame.iter().chain([&abi.stack_pointer]).chain(&abi.frame_registers);
        candidates.filter_map(move |&reg| Some((reg, self.offset_in(reg, inst)?)))
    }

    /// The slot that holds all these bytes.
    pub(super) fn slot(&self, bytes: Range<i64>) -> Option<&Range<i64>> {
        let after = self.slots.partition_point(|slot| slot.start <= bytes.start);
        self.slots[..after].last().filter(|slot| bytes.end <= slot.end)
    }

    pub(super) fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }
}

/// The register that a prologue rounds, with its offset before and after.
#[derive(Clone, Copy)]
struct Realignment {
    reg: Reg,
    before: i32,
    after: i32,
}

/// How the prologue realigns the frame, if it may.
fn realignment(context: &Context<'_>, function: &MachineFunction<'_>) -> Option<Realignment> {
    let (abi, frame) = (context.target.abi(), &function.frame);
    let attributes = function.ir_function.and_then(|at| context.file.module.functions.get(at));
    let forced = attributes.is_some_and(|it| {
        it.attributes
            .iter()
            .any(|text| text.contains("stackrealign") || text.contains("alignstack"))
    });
    let asked = context.file.module.metadata.module_flag("override-stack-alignment");
    let asked = asked.and_then(|it| u64::try_from(it.as_int()?).ok()).filter(|&bytes| bytes > 0);
    if !forced && frame.max_alignment <= asked.unwrap_or(abi.stack_alignment) {
        return None;
    }
    if abi.stack_grows_up {
        let slack = i32::try_from(frame.max_alignment.checked_sub(1)?).ok()?;
        let before = slack.checked_mul(1 << abi.frame_register_shift)?;
        return Some(Realignment { reg: *abi.frame_registers.first()?, before, after: 0 });
    }
    let offset = -i32::try_from(frame.stack_size).ok()?;
    Some(Realignment { reg: abi.stack_pointer, before: offset, after: offset })
}

/// The instruction by which the prologue has allocated the frame, and the stack pointer after it.
/// It may have got there by rounding, or in a loop that touches each page.
fn settled(
    context: &Context<'_>,
    function: &MachineFunction<'_>,
    steps: &Steps<'_>,
) -> Option<(InstId, Pointer)> {
    let (registers, abi) = (context.target.registers(), context.target.abi());
    let prologue = || {
        function
            .instructions
            .iter()
            .filter(|(_, it)| it.flags.contains(InstructionFlags::FRAME_SETUP))
    };
    let mut settled = None;
    for (inst, _) in prologue().rev() {
        if steps[inst].flow != Flow::Next {
            break;
        }
        settled = Some(inst);
        if steps.writes(inst, abi.stack_pointer, registers) {
            break;
        }
    }
    let offset = -i32::try_from(function.frame.stack_size).ok()?;
    let is_rounded = |(inst, _)| steps.actions(inst).contains(&Action::Def(abi.stack_pointer));
    let after_realignment = prologue().any(is_rounded);
    let pointer = Pointer { reg: abi.stack_pointer, offset, after_realignment };
    Some((settled.filter(|_| !abi.stack_grows_up)?, pointer))
}

fn is_dynamic(function: &MachineFunction<'_>) -> bool {
    function.stack.values().iter().any(|it| it.kind == StackKind::VariableSized)
}

/// The stack pointer's offset between prologue and epilogue, if only calls move it there.
fn resting_stack_pointer(function: &MachineFunction<'_>) -> Option<i64> {
    let is_dynamic = function.frame.has_opaque_sp_adjustment || is_dynamic(function);
    // A file written by hand may not state the size.
    0i64.checked_sub_unsigned(function.frame.stack_size).filter(|&it| it < 0 && !is_dynamic)
}

impl Pointer {
    fn at_base(reg: Reg) -> Pointer {
        Pointer { reg, offset: 0, after_realignment: false }
    }
}

impl Pointers {
    #[inline]
    fn find(&self, reg: Reg) -> Option<Pointer> {
        self.0.iter().copied().find(|pointer| pointer.reg == reg)
    }

    /// Returns whether there was anything to forget.
    #[inline]
    fn forget(&mut self, reg: Reg, registers: &RegisterFile) -> bool {
        let is_known = self.0.iter().any(|pointer| registers.overlap(pointer.reg, reg));
        if is_known {
            self.0.retain(|pointer| !registers.overlap(pointer.reg, reg));
        }
        is_known
    }
}

struct Tracker<'a> {
    context: &'a Context<'a>,
    function: &'a MachineFunction<'a>,
    steps: &'a Steps<'a>,
    kernel_frame: Option<Reg>,
    realignment: Option<Realignment>,
    settled: Option<(InstId, Pointer)>,
    calls_keep_stack_pointer: bool,
    returns_are_balanced: bool,
}

impl Tracker<'_> {
    fn run(&mut self, graph: &Graph) -> Frame {
        let abi = self.context.target.abi();
        let mut states = vec![Pointers::default()];
        let mut before = IdVec::from(vec![0; self.steps.iter().len()]);
        let mut starts: IdVec<Block, Option<Pointers>> = vec![None; graph.blocks.len()].into();
        let mut pending = BinaryHeap::new();
        if let Some(entry) = starts.values_mut().first_mut() {
            let pointer = self.kernel_frame.is_none().then(|| Pointer::at_base(abi.stack_pointer));
            *entry = Some(Pointers(pointer.into_iter().collect()));
            pending.push(Reverse(Block::new(0)));
        }
        while let Some(Reverse(block)) = pending.pop() {
            let mut state = starts[block].clone().unwrap_or_default();
            let mut changed = true;
            for inst in graph.blocks[block].insts.clone().map(InstId::new) {
                if changed && states.last() != Some(&state) {
                    states.push(state.clone());
                }
                before[inst] = states.len() as u32 - 1;
                changed = self.step(inst, &mut state);
                if let Some((_, pointer)) = self.settled.filter(|it| it.0 == inst)
                    && state.find(abi.stack_pointer).is_none()
                {
                    state.0.push(pointer);
                    changed = true;
                }
            }
            state
                .0
                .retain(|it| it.reg == abi.stack_pointer || abi.frame_registers.contains(&it.reg));
            for &next in &graph.blocks[block].successors {
                let is_unwound = abi.unwinder_pops_arguments && graph.blocks[next].is_landing_pad;
                let unwound = is_unwound.then(|| self.without_arguments(&state));
                let state = unwound.as_ref().unwrap_or(&state);
                if starts[next].as_ref() == Some(state) {
                    continue;
                }
                let known = starts[next].as_ref().map(|start| start.0.len());
                let start = starts[next].get_or_insert_with(|| state.clone());
                start.0.retain(|pointer| state.0.contains(pointer));
                if known != Some(start.0.len()) {
                    pending.push(Reverse(next));
                }
            }
        }
        let is_realigned = states.iter().flat_map(|state| &state.0).any(|it| it.after_realignment);
        let (kernel_frame, shift) = (self.kernel_frame, abi.frame_register_shift);
        Frame {
            before,
            states,
            is_realigned,
            is_dynamic: is_dynamic(self.function),
            kernel_frame,
            shift,
            return_address_bytes: abi.return_address_bytes.into(),
            red_zone: 0,
            resting: SmallVec::new(),
            slots: Vec::new(),
        }
    }

    /// The state in which a handler starts, once the unwinder has popped the call's arguments.
    fn without_arguments(&self, state: &Pointers) -> Pointers {
        let sp = self.context.target.abi().stack_pointer;
        let offset = resting_stack_pointer(self.function).and_then(|it| it.try_into().ok());
        let popped = |&it: &Pointer| {
            if it.reg == sp { Some(Pointer { offset: offset?, ..it }) } else { Some(it) }
        };
        Pointers(state.0.iter().filter_map(popped).collect())
    }

    /// The program's own code, such as an `alloca`, has a source location.
    fn may_be_prologue(&self, inst: InstId) -> bool {
        let instruction = &self.function.instructions[inst];
        instruction.debug_location.is_none()
            || instruction.flags.contains(InstructionFlags::FRAME_SETUP)
    }

    /// Returns whether the state may have changed.
    fn step(&mut self, inst: InstId, state: &mut Pointers) -> bool {
        let (step, actions) = (&self.steps[inst], self.steps.actions(inst));
        if actions.is_empty() && step.flow == Flow::Next {
            return false;
        }
        let (registers, abi) = (self.context.machine_registers, self.context.abi);
        let sp = abi.stack_pointer;
        let mut changed = false;
        if let Some(call) = self.steps.call(inst) {
            changed = true;
            if let Some(set) = &call.clobbers {
                state
                    .0
                    .retain(|it| !registers.units(it.reg).iter().any(|&unit| set.contains(unit)));
            }
            if !self.calls_keep_stack_pointer {
                state.forget(sp, registers);
            }
        }
        for &action in actions {
            let Some(to) = action.written() else { continue };
            let mut value = match action {
                // A kernel may give these registers to the program. Only 0 is the same either way.
                Action::Constant { value: 0, .. } if self.kernel_frame.is_some() => {
                    abi.frame_registers.contains(&to).then(|| Pointer::at_base(to))
                }
                _ if self.kernel_frame.is_some() => None,
                Action::Add { from, addend, .. } if registers.bits(to) == registers.bits(from) => {
                    let moved = |it: Pointer| {
                        Some(Pointer { offset: it.offset.checked_add(addend)?, ..it })
                    };
                    state.find(from).and_then(moved)
                }
                _ => None,
            };
            if let Some(rounded) = self.realignment.filter(|it| it.reg == to && value.is_none())
                && self.may_be_prologue(inst)
            {
                let old = state.find(to).filter(|old| !old.after_realignment);
                let old = old.filter(|old| old.offset == rounded.before);
                value = old.map(|old| Pointer {
                    offset: rounded.after,
                    after_realignment: true,
                    ..old
                });
            }
            changed |= state.forget(to, registers);
            if let Some(value) = value.filter(|_| step.condition.is_none()) {
                state.0.push(Pointer { reg: to, ..value });
                changed = true;
            }
        }
        if step.flow == Flow::Return && step.condition.is_none() {
            let is_freed =
                |it: Pointer| if abi.stack_grows_up { it.offset <= 0 } else { it.offset >= 0 };
            self.returns_are_balanced &= state.find(sp).is_none_or(is_freed);
        }
        changed
    }
}
