//! The dataflow that finds the registers which point into the frame.
//!
//! **State.** A few registers, each with its offset from the frame base.
//! **Transfer.** An added constant moves a pointer or makes a new one; any other write forgets one.
//! **Meet.** The pointers that all edges agree on, so a state only ever shrinks.

use crate::{Code, FrameInfo, Function, Graph, Instruction};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use varloc_core::{IdVec, InstId, Reg, RegisterFile};
use varloc_live::Block;
use varloc_target::{Abi, Action, Flow, Target};

pub(super) struct Solution {
    /// An index into `states` for each instruction.
    before: IdVec<InstId, u32>,
    states: Vec<Pointers>,
}

pub(super) fn solve(
    function: &Function<'_>,
    target: &dyn Target,
    graph: &Graph,
    kernel_frame: Option<Reg>,
) -> Solution {
    let mut tracker = Tracker {
        registers: target.registers(),
        abi: target.abi(),
        frame: &function.frame,
        code: &function.code,
        kernel_frame,
        realignment: realignment(&function.frame, target.abi()),
        allocation: allocation(function, target),
        calls_keep_stack_pointer: true,
        returns_are_balanced: true,
    };
    let solution = tracker.run(graph);
    if tracker.returns_are_balanced {
        return solution;
    }
    // Some callee pops its arguments, which the call's description does not show.
    tracker.calls_keep_stack_pointer = false;
    tracker.run(graph)
}

impl Solution {
    #[inline]
    pub(super) fn before(&self, inst: InstId, reg: Reg) -> Option<Pointer> {
        self.states[self.before[inst] as usize].find(reg)
    }

    pub(super) fn is_realigned(&self) -> bool {
        self.states.iter().flat_map(|state| &state.0).any(|it| it.after_realignment)
    }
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
pub(super) struct Pointer {
    reg: Reg,
    pub(super) offset: i32,
    pub(super) after_realignment: bool,
}

/// The register that a prologue rounds, with its offset before and after.
#[derive(Clone, Copy)]
struct Realignment {
    reg: Reg,
    before: i32,
    after: i32,
}

/// How the prologue realigns the frame, if it may.
fn realignment(frame: &FrameInfo, abi: &Abi) -> Option<Realignment> {
    let on_entry = frame.stack_alignment.unwrap_or(abi.stack_alignment);
    if !frame.forces_realignment && frame.max_alignment <= on_entry {
        return None;
    }
    if abi.stack_grows_up {
        let slack = i32::try_from(frame.max_alignment.checked_sub(1)?).ok()?;
        let before = slack.checked_mul(1 << abi.frame_register_shift)?;
        return Some(Realignment { reg: *abi.frame_registers.first()?, before, after: 0 });
    }
    let offset = -i32::try_from(frame.size).ok()?;
    Some(Realignment { reg: abi.stack_pointer, before: offset, after: offset })
}

/// The instruction by which the prologue has allocated the frame, and the stack pointer after it.
/// It may have got there by rounding, or in a loop that touches each page.
fn allocation(function: &Function<'_>, target: &dyn Target) -> Option<(InstId, Pointer)> {
    let (registers, abi, code) = (target.registers(), target.abi(), &function.code);
    let prologue = || code.iter().filter(|(_, it)| it.is_prologue);
    let mut allocation = None;
    for (inst, _) in prologue().rev() {
        if code[inst].flow != Flow::Next {
            break;
        }
        allocation = Some(inst);
        if code.writes(inst, abi.stack_pointer, registers) {
            break;
        }
    }
    let offset = -i32::try_from(function.frame.size).ok()?;
    let is_rounded = |(inst, it): (InstId, &Instruction)| {
        !it.allocates_by_register && code.actions(inst).contains(&Action::Def(abi.stack_pointer))
    };
    let mut after_realignment = realignment(&function.frame, abi).is_some();
    if function.frame.has_scalable_objects() && !after_realignment {
        let frame_pointer = abi.frame_registers.first().filter(|_| abi.puts_scalable_last);
        if frame_pointer.is_some_and(|&reg| prologue().any(|it| code.writes(it.0, reg, registers)))
        {
            return None;
        }
        after_realignment = true;
    }
    after_realignment |= prologue().any(is_rounded);
    let pointer = Pointer { reg: abi.stack_pointer, offset, after_realignment };
    Some((allocation.filter(|_| !abi.stack_grows_up)?, pointer))
}

/// The stack pointer's offset between prologue and epilogue, if only calls move it there.
pub(super) fn stack_pointer_in_body(frame: &FrameInfo) -> Option<i64> {
    let is_dynamic = frame.has_opaque_adjustment || frame.is_dynamic();
    // A host may not know the size.
    0i64.checked_sub_unsigned(frame.size).filter(|&it| it < 0 && !is_dynamic)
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
    registers: &'a RegisterFile,
    abi: &'a Abi,
    frame: &'a FrameInfo,
    code: &'a Code<'a>,
    kernel_frame: Option<Reg>,
    realignment: Option<Realignment>,
    allocation: Option<(InstId, Pointer)>,
    calls_keep_stack_pointer: bool,
    returns_are_balanced: bool,
}

impl Tracker<'_> {
    fn run(&mut self, graph: &Graph) -> Solution {
        let abi = self.abi;
        let mut states = vec![Pointers::default()];
        let mut before = IdVec::from(vec![0; self.code.len()]);
        let mut starts: IdVec<Block, Option<Pointers>> = vec![None; graph.segments.len()].into();
        let mut pending = BinaryHeap::new();
        if let Some(entry) = starts.values_mut().first_mut() {
            let pointer = self.kernel_frame.is_none().then(|| Pointer::at_base(abi.stack_pointer));
            *entry = Some(Pointers(pointer.into_iter().collect()));
            pending.push(Reverse(Block::new(0)));
        }
        while let Some(Reverse(block)) = pending.pop() {
            let mut state = starts[block].clone().unwrap_or_default();
            let mut changed = true;
            for inst in graph.segments[block].insts.clone().map(InstId::new) {
                if changed && states.last() != Some(&state) {
                    states.push(state.clone());
                }
                before[inst] = states.len() as u32 - 1;
                changed = self.apply(inst, &mut state);
                if let Some((at, pointer)) = self.allocation
                    && at == inst
                    && state.find(abi.stack_pointer).is_none()
                {
                    state.0.push(pointer);
                    changed = true;
                }
            }
            let is_kept =
                |it: &Pointer| it.reg == abi.stack_pointer || abi.frame_registers.contains(&it.reg);
            if !state.0.iter().all(is_kept) {
                state.0.retain(|it| is_kept(it));
            }
            for &next in &graph.segments[block].successors {
                let is_unwound = abi.unwinder_pops_arguments && graph.segments[next].is_landing_pad;
                let unwound = is_unwound.then(|| self.without_arguments(&state));
                let state = unwound.as_ref().unwrap_or(&state);
                match &mut starts[next] {
                    Some(start) if start.0.iter().all(|it| state.0.contains(it)) => continue,
                    Some(start) => start.0.retain(|pointer| state.0.contains(pointer)),
                    unseen => *unseen = Some(state.clone()),
                }
                pending.push(Reverse(next));
            }
        }
        Solution { before, states }
    }

    /// The state in which a handler starts, once the unwinder has popped the call's arguments.
    fn without_arguments(&self, state: &Pointers) -> Pointers {
        let sp = self.abi.stack_pointer;
        let offset = stack_pointer_in_body(self.frame).and_then(|it| it.try_into().ok());
        let popped = |&it: &Pointer| {
            if it.reg == sp { Some(Pointer { offset: offset?, ..it }) } else { Some(it) }
        };
        Pointers(state.0.iter().filter_map(popped).collect())
    }

    /// The program's own code, such as an `alloca`, has a source location.
    fn may_be_prologue(&self, inst: InstId) -> bool {
        !self.code[inst].has_location || self.code[inst].is_prologue
    }

    /// Returns whether the state may have changed.
    #[inline]
    fn apply(&mut self, inst: InstId, state: &mut Pointers) -> bool {
        // Most instructions neither read a pointer into a register nor overwrite one.
        let is_apart = |action: &Action| {
            !matches!(*action, Action::Add { from, .. } if state.find(from).is_some())
                && action
                    .written()
                    .is_none_or(|to| !state.0.iter().any(|it| self.registers.overlap(it.reg, to)))
        };
        let is_plain =
            matches!(self.code[inst].flow, Flow::Next | Flow::Jump) && self.kernel_frame.is_none();
        !(is_plain && self.code.actions(inst).iter().all(is_apart)) && self.change(inst, state)
    }

    #[inline(never)]
    fn change(&mut self, inst: InstId, state: &mut Pointers) -> bool {
        let (instruction, actions) = (&self.code[inst], self.code.actions(inst));
        let (registers, abi) = (self.registers, self.abi);
        let sp = abi.stack_pointer;
        let mut changed = false;
        if let Some(call) = self.code.call(inst) {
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
            if let Some(value) = value.filter(|_| instruction.condition.is_none()) {
                state.0.push(Pointer { reg: to, ..value });
                changed = true;
            }
        }
        if instruction.flow == Flow::Return && instruction.condition.is_none() {
            let is_freed =
                |it: Pointer| if abi.stack_grows_up { it.offset <= 0 } else { it.offset >= 0 };
            self.returns_are_balanced &= state.find(sp).is_none_or(is_freed);
        }
        changed
    }
}
