//! Allocas, loads, stores and copies.

use super::{Frame, Machine};
use crate::compute::Evaluator;
use crate::memory::{Byte, Endian, MAX_BYTES};
use crate::report::Obstacle;
use crate::trace::{Action, Event};
use crate::value::{Scalar, Value};
use std::ops::Range;
use varloc_ir::ssa::{Access, InstId, Type, TypeId};

/// How many bytes of a copy count as one step.
const BYTES_PER_STEP: u64 = 16;

impl Machine<'_> {
    pub(super) fn alloca(
        &mut self,
        frame: &Frame,
        id: InstId,
        element: TypeId,
        count: Option<&Value>,
    ) -> Result<Value, Obstacle> {
        let Evaluator { image, body } = frame.evaluator;
        let slot = image.frames[&body.function()].get(&id).ok_or(Obstacle::MemoryLimit)?;
        let count = count.map_or(Some(1), |it| it.scalar().defined());
        let count = count.ok_or(Obstacle::undefined("an alloca of undefined size"))?;
        let size = count.saturating_mul(frame.evaluator.sizes(element)?.1.into());
        if size > slot.size.into() {
            return Err(Obstacle::MemoryLimit);
        }
        self.memory.allocate(frame.base() + slot.offset, size as u64);
        Ok(Scalar::new((frame.base() + slot.offset).into()).into())
    }

    pub(super) fn load(
        &mut self,
        frame: &Frame,
        id: InstId,
        access: Access,
        pointer: Scalar,
    ) -> Result<Value, Obstacle> {
        let (evaluator, ty) = (frame.evaluator, frame.evaluator.body.inst(id).ty);
        let address = self.memory.reach(pointer, stored_size(evaluator, ty)?)?;
        if access.volatile {
            for (at, _) in words(evaluator, ty, pointer).unwrap_or(vec![(pointer, 0..0)]) {
                self.event(Event::new(Action::VolatileLoad, vec![at]));
            }
        }
        let attachments = evaluator.body.attachments(id);
        let ranges = evaluator.image.ranges(attachments);
        let value = evaluator.build(ty, &mut |leaf| {
            let is_allowed = |it: Scalar| {
                (it.bits != 0 || !attachments.contains("!nonnull"))
                    && (ranges.is_empty() || ranges.iter().any(|range| range.holds(it, leaf.width)))
            };
            let scalar = self.memory.read(address + leaf.offset, leaf.width, |world| {
                let made = world.scalar(evaluator.get(leaf.ty), leaf.width);
                let fallback = ranges.first().map_or(made, |range| Scalar::new(range.low));
                if is_allowed(made) { made } else { fallback }
            });
            scalar.poison_if(!is_allowed(scalar))
        })?;
        if attachments.contains("!noundef") && value.scalars().iter().any(|it| it.unknown() != 0) {
            return Err(Obstacle::undefined("an undefined value where `!noundef` is stated"));
        }
        Ok(value)
    }

    pub(super) fn store(
        &mut self,
        frame: &Frame,
        ty: TypeId,
        access: Access,
        value: &Value,
        pointer: Scalar,
    ) -> Result<(), Obstacle> {
        let (evaluator, scalars) = (frame.evaluator, value.scalars());
        let address = self.memory.reach(pointer, stored_size(evaluator, ty)?)?;
        let event = |operands| Event::new(Action::VolatileStore, operands);
        match access.volatile.then(|| words(evaluator, ty, pointer)) {
            None => self.internal_stop(frame, address),
            Some(None) => self.event(event([&[pointer], &*scalars].concat())),
            Some(Some(words)) => {
                for (at, bits) in words {
                    let Scalar { bits: all, undefined, poison } = value.scalar();
                    let [low, undefined] = [all, undefined].map(|it| it >> bits.start);
                    let word = Scalar { bits: low, undefined, poison };
                    self.event(event(vec![at, word.truncated(bits.end - bits.start)]));
                }
            }
        }
        for (leaf, scalar) in evaluator.leaves(ty)?.iter().zip(scalars) {
            let bytes = evaluator.image.endian.split(scalar, leaf.width);
            self.memory.write(address + leaf.offset, bytes)?;
        }
        Ok(())
    }

    /// The address and length of a block of memory, which takes steps to go through.
    fn span(&mut self, pointer: Scalar, length: Scalar) -> Result<(u64, u64), Obstacle> {
        let length = length.defined().ok_or(Obstacle::undefined("an undefined length"))?;
        if length == 0 {
            return Ok((0, 0));
        }
        if length > MAX_BYTES.into() {
            return Err(Obstacle::MemoryLimit);
        }
        let length = length as u64;
        self.spend(length / BYTES_PER_STEP)?;
        Ok((self.memory.reach(pointer, length)?, length))
    }

    pub(super) fn fill(
        &mut self,
        to: Scalar,
        byte: Scalar,
        length: Scalar,
    ) -> Result<(), Obstacle> {
        let (to, length) = self.span(to, length)?;
        self.memory.write(to, (0..length).map(|_| Byte::of(byte, 0)))
    }

    pub(super) fn copy(
        &mut self,
        frame: &Frame,
        [to, from, length]: [Scalar; 3],
        may_overlap: bool,
    ) -> Result<(), Obstacle> {
        let ((to, _), (from, length)) = (self.span(to, length)?, self.span(from, length)?);
        if !may_overlap && (1..length).contains(&to.abs_diff(from)) {
            return Err(Obstacle::undefined("a `memcpy` that overlaps"));
        }
        // What is copied has no type. A pointer will do for an integer, but not the reverse.
        let word = frame.evaluator.image.address_bits;
        for offset in (0..length).step_by(word as usize / 8) {
            let width = u64::from(word).min((length - offset) * 8) as u32;
            self.memory.read(from + offset, width, |world| world.object());
        }
        let bytes: Vec<_> = (0..length).filter_map(|it| self.memory.byte(from + it)).collect();
        self.memory.write(to, bytes)
    }
}

/// No machine reaches an integer that is wider than its registers in one step. This gives the
/// address and the bits of each step, in the order of the addresses.
fn words(evaluator: Evaluator, ty: TypeId, pointer: Scalar) -> Option<Vec<(Scalar, Range<u32>)>> {
    let image = evaluator.image;
    let native = image.program.layout.native_widths().iter().copied().max();
    let word = native.unwrap_or(image.address_bits).max(8);
    let bits = ty.int_bits().filter(|&bits| bits > word && bits.is_multiple_of(8))?;
    let parts = (0..bits).step_by(word as usize).map(|low| {
        let high = bits.min(low + word);
        let offset = if image.endian == Endian::Big { bits - high } else { low };
        (Scalar { bits: pointer.bits + u128::from(offset / 8), ..pointer }, low..high)
    });
    let mut parts: Vec<_> = parts.collect();
    parts.sort_by_key(|(at, _)| at.bits);
    Some(parts)
}

fn stored_size(evaluator: Evaluator, ty: TypeId) -> Result<u64, Obstacle> {
    if matches!(evaluator.get(ty), Type::Vector { .. }) && !evaluator.width(ty)?.is_multiple_of(8) {
        return Err(Obstacle::unsupported("vectors of bits in memory"));
    }
    Ok(evaluator.sizes(ty)?.0)
}
