//! The frame of a machine whose stack grows down, and whose calls leave a link register.
//!
//! ```text
//! arguments on the stack      <- the stack pointer on entry
//! other fixed objects
//! the link register
//! the caller's frame pointer
//! other saved registers
//! locals and spills, in order
//! outgoing arguments          <- the stack pointer after the prologue, and the base pointer
//! ```

use crate::{
    FrameError, FrameLayout, FrameObject, FrameReference, FrameRequest, ObjectKind, Place,
};
use varloc_core::Reg;

/// What [`FrameLayout::downward`] needs to know of a machine.
#[derive(Clone, Copy, Debug)]
pub struct FrameRegisters {
    /// The stack pointer.
    pub stack: Reg,
    /// The frame pointer.
    pub frame: Reg,
    /// Where that points.
    pub frame_pointer: FramePointer,
    /// Holds a copy of the realigned stack pointer, where that goes on moving.
    pub base: Reg,
    /// The link register.
    pub link: Reg,
    /// The bytes of each of these.
    pub word: u64,
    /// The alignment of the stack.
    pub alignment: u64,
}

/// Where a frame pointer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FramePointer {
    /// At the caller's.
    AtItsSave,
    /// Just above the saved link register.
    AboveLink,
}

impl FrameLayout {
    /// A frame that grows downward. A settled one keeps its offsets.
    ///
    /// # Errors
    ///
    /// If the request is not [valid](FrameRequest::validate), the frame is too large, or a settled
    /// one lacks the saves that its frame pointer needs.
    pub fn downward(
        request: &FrameRequest,
        machine: &FrameRegisters,
    ) -> Result<FrameLayout, FrameError> {
        request.validate()?;
        let is_realigned = request.forces_realignment || request.alignment() > machine.alignment;
        let is_dynamic = request.variable_sized().is_some();
        let frame =
            (request.keeps_frame_pointer || is_realigned || is_dynamic).then_some(machine.frame);
        let base = (is_realigned && is_dynamic).then_some(machine.base);
        let alignment = request.alignment().max(machine.alignment);

        let mut objects = request.objects.values().to_vec();
        let size = request.settled_size.unwrap_or_else(|| {
            let link = (request.has_calls || frame.is_some()).then_some(machine.link);
            for kind in [link, frame, base].into_iter().flatten().map(ObjectKind::Saved) {
                if objects.iter().all(|object| object.kind != kind) {
                    objects.push(FrameObject::new(kind, machine.word, machine.word));
                }
            }
            let outgoing = if is_dynamic { 0 } else { request.outgoing_bytes };
            (assign_offsets(machine, &mut objects) + outgoing).next_multiple_of(alignment)
        });

        let mut layout = FrameLayout::new(size, alignment, frame.unwrap_or(machine.stack))?;
        let saves = objects.iter().filter(|it| matches!(it.kind, ObjectKind::Saved(_)));
        let save_of =
            |reg| saves.clone().find(|it| it.kind == ObjectKind::Saved(reg)).map(|it| it.offset);
        let lowest_save = saves.clone().map(|it| it.offset).min().unwrap_or(0);
        let points_to = match machine.frame_pointer {
            FramePointer::AtItsSave => save_of(machine.frame),
            FramePointer::AboveLink => save_of(machine.link).map(|it| it + machine.word as i64),
        };
        for (index, object) in objects.iter().enumerate() {
            // A gap of unknown size lies between the saved registers and the rest of a realigned frame.
            let is_above_gap = object.kind == ObjectKind::Fixed || object.offset >= lowest_save;
            let reference = match frame
                .filter(|_| object.has_place() && (is_above_gap || !is_realigned))
            {
                Some(frame) => FrameReference::new(
                    frame,
                    object.offset - points_to.ok_or(FrameError::NoFramePointer)?,
                ),
                None => {
                    FrameReference::new(base.unwrap_or(machine.stack), object.offset + size as i64)
                }
            };
            let place = Place::new(object.offset, reference);
            match object.kind {
                ObjectKind::Saved(reg) if index >= request.objects.len() => {
                    layout.extra_saves.push((reg, place))
                }
                _ => drop(layout.places.push(object.has_place().then_some(place))),
            }
        }
        Ok(layout)
    }
}

/// Gives an offset to each object that has none, and returns the bytes that they reach down to.
fn assign_offsets(machine: &FrameRegisters, objects: &mut [FrameObject]) -> u64 {
    let fixed = objects.iter().filter(|object| object.kind == ObjectKind::Fixed);
    let mut depth = fixed.map(|object| object.offset).fold(0, i64::min).unsigned_abs();
    let mut order: Vec<_> =
        objects.iter_mut().filter(|it| it.has_place() && it.kind != ObjectKind::Fixed).collect();
    order.sort_by_key(|object| match object.kind {
        ObjectKind::Saved(reg) if reg == machine.link => 0,
        ObjectKind::Saved(reg) if reg == machine.frame => 1,
        ObjectKind::Saved(_) => 2,
        _ => 3,
    });
    for object in order {
        depth = (depth + object.size).next_multiple_of(object.alignment);
        object.offset = -(depth as i64);
    }
    depth
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_aligned_apart_and_inside_the_frame() {
        let mut random = fastrand::Rng::with_seed(13);
        let [stack, frame, base, link, other] = [0, 1, 2, 3, 4].map(Reg::new);
        for _ in 0..2000 {
            let frame_pointer =
                [FramePointer::AtItsSave, FramePointer::AboveLink][random.usize(..2)];
            let word = 4 << random.u32(..2);
            let machine =
                FrameRegisters { stack, frame, frame_pointer, base, link, word, alignment: 16 };
            let mut request = FrameRequest::default();
            request.objects.push(
                FrameObject::new(ObjectKind::Fixed, 64, 8).at(-8 * random.i64(..1).rem_euclid(4)),
            );
            request.objects.push(FrameObject::new(ObjectKind::Saved(other), word, word));
            for _ in 0..random.usize(..8) {
                let kinds = [ObjectKind::Dead, ObjectKind::VariableSized, ObjectKind::Spill];
                let kind = kinds.get(random.usize(..12)).copied().unwrap_or(ObjectKind::Local);
                request.objects.push(FrameObject::new(
                    kind,
                    random.u64(1..300),
                    1 << random.u32(..6),
                ));
            }
            (request.has_calls, request.keeps_frame_pointer) = (random.bool(), random.bool());
            let layout = FrameLayout::downward(&request, &machine).unwrap();

            let own = request.objects.iter().filter_map(|(id, it)| Some((*it, layout.places[id]?)));
            let extra = layout.extra_saves.iter();
            let extra =
                extra.map(|&(reg, at)| (FrameObject::new(ObjectKind::Saved(reg), word, word), at));
            let placed: Vec<_> = own.chain(extra).collect();
            let save = |reg| {
                placed.iter().find(|it| it.0.kind == ObjectKind::Saved(reg)).map(|it| it.1.offset)
            };
            let entry = 16 * random.i64(1 << 20..1 << 21);
            let bottom = (entry - layout.size as i64) & -(layout.alignment as i64);
            let mut extents = Vec::new();
            for (object, Place { reference, .. }) in &placed {
                let register = match (reference.base, frame_pointer) {
                    (it, _) if it == stack => {
                        Some(bottom).filter(|_| request.variable_sized().is_none())
                    }
                    (it, _) if it == base => save(base).map(|_| bottom),
                    (_, FramePointer::AtItsSave) => save(frame).map(|it| entry + it),
                    (_, FramePointer::AboveLink) => save(link).map(|it| entry + it + word as i64),
                };
                let start = register.unwrap() + reference.offset;
                assert_eq!(start % object.alignment as i64, 0);
                match object.kind {
                    ObjectKind::Fixed => assert_eq!(start, entry + object.offset),
                    _ => assert!(bottom <= start && start + object.size as i64 <= entry),
                }
                extents.push((start, start + object.size as i64));
            }
            extents.sort_unstable();
            assert!(extents.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{request:?}");
        }
    }
}
