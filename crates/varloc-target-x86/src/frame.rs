//! Lays out stack frames by the System V ABI.
//!
//! ```text
//! arguments on the stack
//! the return address              <- rsp on entry, which is 8 bytes from aligned
//! the caller's rbp                <- the frame pointer
//! other saved registers
//! locals and spills, in order
//! outgoing arguments              <- rsp after the prologue, and the base pointer
//! ```

use crate::registers::Registers;
use std::cmp::Reverse;
use varloc_target::{
    FrameError, FrameLayout, FrameObject, FrameReference, FrameRequest, ObjectKind, Place,
};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
pub(crate) const WORD: u8 = 8;

pub(crate) fn lay_out(
    registers: &Registers,
    request: &FrameRequest,
) -> Result<FrameLayout, FrameError> {
    request.validate()?;
    let Registers { stack_pointer, frame_pointer, base_pointer, .. } = *registers;
    let is_realigned = request.forces_realignment || request.alignment() > STACK_ALIGNMENT;
    let is_dynamic = request.variable_sized().is_some();
    let frame =
        (request.keeps_frame_pointer || is_realigned || is_dynamic).then_some(frame_pointer);
    let base = (is_realigned && is_dynamic).then_some(base_pointer);
    let least = if request.has_calls || is_dynamic { STACK_ALIGNMENT } else { WORD.into() };
    let alignment = request.alignment().max(least);

    let mut objects = request.objects.values().to_vec();
    let size = request.settled_size.unwrap_or_else(|| {
        for kind in [frame, base].into_iter().flatten().map(ObjectKind::Saved) {
            if objects.iter().all(|object| object.kind != kind) {
                objects.push(FrameObject::new(kind, WORD.into(), WORD.into()));
            }
        }
        let outgoing = if is_dynamic { 0 } else { request.outgoing_bytes };
        let depth = assign_offsets(registers, &mut objects) + outgoing;
        depth.next_multiple_of(alignment) - u64::from(WORD)
    });

    let mut layout = FrameLayout::new(size, alignment, frame.unwrap_or(stack_pointer))?;
    for (index, object) in objects.iter().enumerate() {
        // A gap of unknown size lies between the saved registers and the rest of a realigned frame.
        let is_above_gap = matches!(object.kind, ObjectKind::Fixed | ObjectKind::Saved(_));
        let reference = match frame.filter(|_| is_above_gap || !is_realigned) {
            Some(frame) => FrameReference::new(frame, object.offset + i64::from(WORD)),
            None => FrameReference::new(base.unwrap_or(stack_pointer), object.offset + size as i64),
        };
        let place = Place::new(object.offset, reference);
        match object.kind {
            ObjectKind::Saved(reg) if index >= request.objects.len() => {
                layout.extra_saves.push((reg, place));
            }
            _ => drop(layout.places.push(object.has_place().then_some(place))),
        }
    }
    Ok(layout)
}

/// Gives an offset to each object that has none, and returns the bytes below the caller's `rsp`.
fn assign_offsets(registers: &Registers, objects: &mut [FrameObject]) -> u64 {
    let mut order: Vec<_> =
        objects.iter_mut().filter(|it| it.has_place() && it.kind != ObjectKind::Fixed).collect();
    order.sort_by_key(|object| match object.kind {
        ObjectKind::Saved(reg) if reg == registers.frame_pointer => (0, Reverse(0)),
        ObjectKind::Saved(reg) if object.size <= WORD.into() => (1, Reverse(reg.index())),
        ObjectKind::Saved(_) => (2, Reverse(0)),
        _ => (3, Reverse(0)),
    });
    let mut depth = u64::from(WORD);
    for object in order {
        depth = (depth + object.size).next_multiple_of(object.alignment);
        object.offset = i64::from(WORD) - depth as i64;
    }
    depth
}
