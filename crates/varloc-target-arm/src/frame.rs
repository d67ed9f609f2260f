//! Lays out stack frames by the AAPCS.
//!
//! ```text
//! arguments on the stack          <- sp on entry
//! other fixed objects
//! saved core registers, lr first  <- the frame pointer, at its own saved value
//! saved VFP registers
//! locals and spills, in order
//! outgoing arguments              <- sp after the prologue, and the base pointer
//! ```

use crate::registers::Registers;
use std::cmp::Reverse;
use varloc_core::Reg;
use varloc_target::{
    FrameError, FrameLayout, FrameObject, FrameReference, FrameRequest, InstructionSet, ObjectKind,
    Place,
};

pub(crate) const STACK_ALIGNMENT: u64 = 8;
/// From this size on, outgoing arguments are allocated around each call and not in the prologue,
/// so that the locals stay within reach of a load's offset.
const LARGE_CALL_FRAME: u64 = 2047;

/// The registers through which a function reaches its frame.
struct Bases {
    stack: Reg,
    frame: Option<Reg>,
    /// A copy of the realigned stack pointer, where that goes on moving.
    base: Option<Reg>,
    is_realigned: bool,
    stack_moves: bool,
    is_thumb: bool,
}

/// `always_r7` is for platforms whose frame pointer is `r7` in A32 as well.
pub(crate) fn lay_out(
    registers: &Registers,
    always_r7: bool,
    request: &FrameRequest,
) -> Result<FrameLayout, FrameError> {
    request.validate()?;
    let bases = Bases::choose(registers, always_r7, request);
    let alignment = request.alignment().max(STACK_ALIGNMENT);
    let mut objects = request.objects.values().to_vec();
    let size = request.settled_size.unwrap_or_else(|| {
        let link = (request.has_calls || bases.frame.is_some()).then_some(registers.core[14]);
        for kind in [link, bases.frame, bases.base].into_iter().flatten().map(ObjectKind::Saved) {
            if objects.iter().all(|object| object.kind != kind) {
                objects.push(FrameObject::new(kind, 4, 4));
            }
        }
        let outgoing = if bases.stack_moves { 0 } else { request.outgoing_bytes };
        (assign_offsets(registers, &bases, &mut objects) + outgoing).next_multiple_of(alignment)
    });

    let mut layout = FrameLayout::new(size, alignment, bases.frame.unwrap_or(bases.stack))?;
    let frame_pointer = bases.frame.map(|frame| {
        let slot = objects.iter().find(|object| object.kind == ObjectKind::Saved(frame));
        slot.map(|slot| (frame, slot.offset)).ok_or(FrameError::NoFramePointer)
    });
    let frame_pointer = frame_pointer.transpose()?;
    for (index, object) in objects.iter().enumerate() {
        let place = Place::new(object.offset, bases.reference(object, size, frame_pointer));
        match object.kind {
            ObjectKind::Saved(reg) if index >= request.objects.len() => {
                layout.extra_saves.push((reg, place));
            }
            _ => drop(layout.places.push(object.has_place().then_some(place))),
        }
    }
    Ok(layout)
}

/// Gives an offset to each object that has none, and returns the bytes below the entry's `sp`.
fn assign_offsets(registers: &Registers, bases: &Bases, objects: &mut [FrameObject]) -> u64 {
    let fixed = objects.iter().filter(|object| object.kind == ObjectKind::Fixed);
    let mut depth = fixed.map(|object| object.offset).fold(0, i64::min).unsigned_abs();
    // With `r7` as the frame pointer, the high registers take a second push, which keeps `r7` next
    // to `lr`.
    let splits_push = bases.frame == Some(registers.core[7]);
    let mut order: Vec<_> =
        objects.iter_mut().filter(|it| it.has_place() && it.kind != ObjectKind::Fixed).collect();
    order.sort_by_key(|object| match object.kind {
        ObjectKind::Saved(reg) => match registers.core_number(reg) {
            Some(8..=12) if splits_push => (1, Reverse(reg.index())),
            Some(_) => (0, Reverse(reg.index())),
            None => (2, Reverse(reg.index())),
        },
        _ => (3, Reverse(0)),
    });
    for object in order {
        depth = (depth + object.size).next_multiple_of(object.alignment);
        object.offset = -(depth as i64);
    }
    depth
}

impl Bases {
    fn choose(registers: &Registers, always_r7: bool, request: &FrameRequest) -> Bases {
        let is_thumb = request.instruction_set == InstructionSet::Compact;
        let is_realigned = request.forces_realignment || request.alignment() > STACK_ALIGNMENT;
        let is_dynamic = request.variable_sized().is_some();
        let stack_moves = is_dynamic || request.outgoing_bytes >= LARGE_CALL_FRAME;
        let frame = registers.core[if is_thumb || always_r7 { 7 } else { 11 }];
        Bases {
            stack: registers.sp(),
            frame: (request.keeps_frame_pointer || is_realigned || is_dynamic).then_some(frame),
            base: (is_realigned && stack_moves).then_some(registers.core[6]),
            is_realigned,
            stack_moves,
            is_thumb,
        }
    }

    /// `frame_pointer` comes with the offset that it points to.
    fn reference(
        &self,
        object: &FrameObject,
        size: u64,
        frame_pointer: Option<(Reg, i64)>,
    ) -> FrameReference {
        let below =
            FrameReference::new(self.base.unwrap_or(self.stack), object.offset + size as i64);
        let Some((frame, points_to)) = frame_pointer else { return below };
        let above = FrameReference::new(frame, object.offset - points_to);
        let is_from_above = match object.kind {
            ObjectKind::Fixed | ObjectKind::Saved(_) => true,
            // A gap of unknown size lies between the saved registers and the rest.
            _ if self.is_realigned => false,
            _ if self.stack_moves => true,
            // Thumb has a short load from `sp`, and reaches only 255 bytes below a register.
            _ if self.is_thumb => {
                let is_short = below.offset % 4 == 0 && below.offset <= 1020;
                !is_short && (-255..0).contains(&above.offset)
            }
            _ => above.offset.abs() < below.offset,
        };
        if is_from_above { above } else { below }
    }
}
