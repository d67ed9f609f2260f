//! Follows which registers point into the frame, so that a frame address is known wherever the
//! stack pointer has moved to.
//!
//! The frame base is the stack pointer on entry. In a realigned frame it is where that would be if
//! the realignment had taken no space, and the caller's arguments are not at a known distance.
//! Scalable vectors in the middle of a frame count as such a gap.
//! If the stack grows up, it is the start of the realigned frame. A GPU kernel's is address 0.

mod pointers;

use crate::{Function, Graph, ObjectKind, StackObject};
use pointers::{Pointer, Solution};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{InstId, Reg};
use varloc_target::{Action, Target};

/// Which registers point into the frame before each instruction, and where the spill slots are.
pub struct Frame {
    pointers: Solution,
    is_realigned: bool,
    /// Whether it has objects of variable size, so that no slot is reached from the stack pointer.
    pub(crate) is_dynamic: bool,
    /// In a kernel, the register that stands for the frame base.
    kernel_frame: Option<Reg>,
    /// The registers that the frame base may be had from, the best first.
    bases: SmallVec<[Reg; 4]>,
    /// A pointer's offset is a number of bytes shifted left by this.
    shift: u32,
    /// The bytes past the stack pointer that keep their values until the next call.
    pub(crate) red_zone: i64,
    /// The registers that stay put from prologue to epilogue, with their offsets if those are known.
    fixed: SmallVec<[(Reg, Option<i64>); 2]>,
    /// The objects that only the compiler writes, as sorted offsets from the frame base.
    slots: Vec<Range<i64>>,
}

impl Frame {
    pub(crate) fn new(function: &Function<'_>, target: &dyn Target, graph: &Graph) -> Frame {
        let (abi, info) = (target.abi(), &function.frame);
        let kernel_frame = abi.kernel_frame.filter(|_| info.is_kernel);
        let pointers = pointers::solve(function, target, graph, kernel_frame);
        let bases = kernel_frame.iter().chain([&abi.stack_pointer]).chain(&abi.frame_registers);
        let mut frame = Frame {
            is_realigned: pointers.is_realigned(),
            pointers,
            is_dynamic: info.is_dynamic(),
            kernel_frame,
            bases: bases.copied().collect(),
            shift: abi.frame_register_shift,
            red_zone: if info.lacks_red_zone { 0 } else { abi.red_zone_bytes.into() },
            fixed: SmallVec::new(),
            slots: Vec::new(),
        };
        if !abi.stack_grows_up {
            frame.fixed = frame.fixed_registers(function, target);
        }
        let slots = info.objects.values().iter().filter(|it| it.kind == ObjectKind::Slot);
        frame.slots = slots.filter_map(|object| frame.bytes_of(object)).collect();
        frame.slots.sort_by_key(|slot| (slot.start, slot.end));
        frame
    }

    fn fixed_registers(
        &self,
        function: &Function<'_>,
        target: &dyn Target,
    ) -> SmallVec<[(Reg, Option<i64>); 2]> {
        let (abi, code, mut fixed) = (target.abi(), &function.code, SmallVec::new());
        let in_body = pointers::stack_pointer_in_body(&function.frame);
        let in_body =
            in_body.filter(|_| self.is_realigned || !function.frame.has_scalable_objects());
        fixed.extend(in_body.map(|offset| (abi.stack_pointer, Some(offset))));
        for (inst, _) in
            code.iter().filter(|(inst, it)| it.is_prologue && inst.index() + 1 < code.len())
        {
            let next = InstId::new(inst.index() + 1);
            let written = code.actions(inst).iter().filter_map(Action::written);
            for reg in
                written.filter(|it| abi.frame_registers.contains(it) && self.is_pointer(*it, next))
            {
                fixed.retain(|&mut (old, _)| old != reg);
                fixed.push((reg, self.offset_in(reg, next)));
            }
        }
        fixed
    }

    /// The distance of a register's value from the frame base, before an instruction.
    #[inline]
    pub fn offset_in(&self, reg: Reg, inst: InstId) -> Option<i64> {
        if Some(reg) == self.kernel_frame {
            return Some(0);
        }
        let Pointer { offset, after_realignment, .. } = self.pointers.before(inst, reg)?;
        let is_whole = offset.trailing_zeros() >= self.shift;
        (is_whole && after_realignment == self.is_realigned)
            .then(|| i64::from(offset) >> self.shift)
    }

    /// The same, but for a register that stays put in the function's body: its distance there, even
    /// before a late prologue and among the pushes of a call's arguments.
    pub fn offset_in_body(&self, reg: Reg, inst: InstId) -> Option<i64> {
        let fixed = self.fixed.iter().find(|it| it.0 == reg);
        fixed.map_or_else(|| self.offset_in(reg, inst), |it| it.1)
    }

    /// Whether a register points into the frame in the function's body, but not before this instruction.
    pub fn is_frame_pointer_invalid(&self, reg: Reg, inst: InstId) -> bool {
        self.fixed.iter().any(|it| it.0 == reg) && !self.is_pointer(reg, inst)
    }

    /// Whether a register points into the stack, even if not at a known distance from the base.
    pub fn is_pointer(&self, reg: Reg, inst: InstId) -> bool {
        self.pointers.before(inst, reg).is_some()
    }

    /// An object's bytes as offsets from the frame base, if it is at a known distance from that.
    pub fn bytes_of(&self, object: &StackObject) -> Option<Range<i64>> {
        let has_no_place = matches!(object.kind, ObjectKind::VariableSized | ObjectKind::Scalable);
        if has_no_place || object.is_fixed && self.is_realigned {
            return None;
        }
        Some(object.offset..object.offset.checked_add_unsigned(object.size)?)
    }

    /// Whether the frame is a GPU kernel's, and so at address 0.
    pub fn is_kernel(&self) -> bool {
        self.kernel_frame.is_some()
    }

    /// The registers from which the frame base can be had before an instruction, each with its
    /// offset. The stack pointer comes before the frame pointer.
    pub fn base_registers(&self, inst: InstId) -> impl Iterator<Item = (Reg, i64)> {
        self.bases.iter().filter_map(move |&reg| Some((reg, self.offset_in(reg, inst)?)))
    }

    /// The slot that holds all these bytes.
    pub fn slot(&self, bytes: Range<i64>) -> Option<&Range<i64>> {
        let after = self.slots.partition_point(|slot| slot.start <= bytes.start);
        self.slots[..after].last().filter(|slot| bytes.end <= slot.end)
    }

    /// Whether there is any slot.
    pub fn has_slots(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Whether what a pointer holds is the address itself, so that it can be a variable's value.
    pub(crate) fn pointers_are_addresses(&self) -> bool {
        self.shift == 0 && !self.is_kernel()
    }
}
