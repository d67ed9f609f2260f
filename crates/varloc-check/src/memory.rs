//! The address space of a run.
//!
//! Globals and allocas are objects with bounds, in regions of their own. Any other address above
//! the null page is the *heap*, whose bytes the [`World`] generates when they are first read.

use crate::report::Obstacle;
use crate::value::{Scalar, mask};
use crate::world::World;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;

const NULL_PAGE: Range<u64> = 0..4096;
pub(crate) const GLOBALS: Range<u64> = 0xc000_0000..0xe000_0000;
pub(crate) const STACK: Range<u64> = 0xe000_0000..0xf000_0000;

/// How many bytes a run may write.
pub(crate) const MAX_BYTES: u64 = 1 << 18;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Byte {
    bits: u8,
    undefined: u8,
    poison: bool,
}

impl Byte {
    const UNDEF: Byte = Byte { bits: 0, undefined: 0xff, poison: false };

    /// The byte of `value` that is `index` from its least significant.
    pub(crate) fn of(value: Scalar, index: u64) -> Byte {
        let [bits, undefined] = [value.bits, value.undefined].map(|it| (it >> (8 * index)) as u8);
        Byte { bits, undefined, poison: value.poison }
    }

    pub(crate) fn scalar(self) -> Scalar {
        Scalar { bits: self.bits.into(), undefined: self.undefined.into(), poison: self.poison }
    }
}

/// The order of a scalar's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endian {
    Little,
    Big,
}

impl Endian {
    /// The significance of the part at `offset`, of `count` parts.
    pub(crate) fn significance(self, offset: u64, count: u64) -> u64 {
        if self == Endian::Big { count - 1 - offset } else { offset }
    }

    /// The bytes of a scalar of `width` bits, from the lowest address. Padding is undefined.
    pub(crate) fn split(self, mut value: Scalar, width: u32) -> impl Iterator<Item = Byte> {
        let count = width.div_ceil(8).into();
        value.undefined |= !mask(width);
        (0..count).map(move |offset| Byte::of(value, self.significance(offset, count)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Global {
    pub(crate) size: u64,
    pub(crate) is_constant: bool,
    pub(crate) is_initialized: bool,
}

/// A module's globals by address, and those of their first bytes that are not zero.
#[derive(Default)]
pub(crate) struct Statics {
    pub(crate) objects: BTreeMap<u64, Global>,
    pub(crate) bytes: FxHashMap<u64, Byte>,
}

impl Statics {
    fn at(&self, address: u64) -> Option<(Range<u64>, Global)> {
        let (&start, &global) = self.objects.range(..=address).next_back()?;
        (address - start <= global.size).then_some((start..start + global.size, global))
    }

    /// What a byte outside the stack holds before any write, if that has been generated.
    pub(crate) fn initial(&self, world: &World, address: u64) -> Option<Byte> {
        match self.at(address) {
            Some((_, global)) if global.is_initialized => {
                Some(self.bytes.get(&address).copied().unwrap_or_default())
            }
            _ => world.byte(address),
        }
    }
}

/// What an address points into.
#[derive(PartialEq, Eq)]
pub(crate) enum Object {
    /// A global or a live alloca, or the byte after it.
    Bounded(Range<u64>),
    Heap,
    Nothing,
}

pub(crate) struct Memory<'r> {
    pub(crate) world: &'r mut World,
    statics: &'r Statics,
    endian: Endian,
    /// The end of each live alloca, by its start.
    allocas: BTreeMap<u64, u64>,
    written: FxHashMap<u64, Byte>,
    /// What was written outside the stack, and is yet to be compared.
    pending_writes: FxHashSet<u64>,
    /// Grows with each change.
    pub(crate) version: u64,
}

impl<'r> Memory<'r> {
    pub(crate) fn new(world: &'r mut World, statics: &'r Statics, endian: Endian) -> Self {
        let (allocas, written, pending_writes) = Default::default();
        Memory { world, statics, endian, allocas, written, pending_writes, version: 0 }
    }

    pub(crate) fn object(&self, address: u64) -> Object {
        let bounds = if STACK.contains(&address) {
            let below = self.allocas.range(..=address).next_back();
            below.filter(|&(_, &end)| address <= end).map(|(&start, &end)| start..end)
        } else if GLOBALS.contains(&address) {
            self.statics.at(address).map(|(bounds, _)| bounds)
        } else if NULL_PAGE.contains(&address) {
            None
        } else {
            return Object::Heap;
        };
        bounds.map_or(Object::Nothing, Object::Bounded)
    }

    pub(crate) fn allocate(&mut self, start: u64, size: u64) {
        self.allocas.insert(start, start + size);
        self.forget(start);
    }

    /// Makes the alloca that starts here undefined.
    pub(crate) fn forget(&mut self, start: u64) {
        let Some(&end) = self.allocas.get(&start) else { return };
        if end - start < self.written.len() as u64 {
            (start..end).for_each(|address| _ = self.written.remove(&address));
        } else {
            self.written.retain(|address, _| !(start..end).contains(address));
        }
        self.version += 1;
    }

    /// Frees every alloca from an address up.
    pub(crate) fn release(&mut self, from: u64) {
        self.allocas.split_off(&from);
    }

    /// The address of an access of `size` bytes, if it is allowed.
    pub(crate) fn reach(&self, pointer: Scalar, size: u64) -> Result<u64, Obstacle> {
        let address = pointer.defined().ok_or(Obstacle::undefined("an undefined address"))? as u64;
        let last = address.checked_add(size.saturating_sub(1)).filter(|&it| self.world.holds(it));
        match (self.object(address), last) {
            (Object::Bounded(bounds), Some(last)) if last < bounds.end => Ok(address),
            (Object::Heap, Some(last)) if self.object(last) == Object::Heap => Ok(address),
            _ => Err(Obstacle::undefined("an access out of bounds")),
        }
    }

    pub(crate) fn byte(&self, address: u64) -> Option<Byte> {
        match self.written.get(&address) {
            Some(byte) => Some(*byte),
            None if STACK.contains(&address) => Some(Byte::UNDEF),
            None => self.statics.initial(self.world, address),
        }
    }

    /// Reads at most 16 bytes, unless some have yet to be generated.
    pub(crate) fn peek(&self, address: u64, size: u64) -> Option<Scalar> {
        (0..size).try_fold(Scalar::default(), |sum, offset| {
            let byte = self.byte(address + offset)?.scalar();
            let shift = 8 * self.endian.significance(offset, size);
            Some(Scalar {
                bits: sum.bits | byte.bits << shift,
                undefined: sum.undefined | byte.undefined << shift,
                poison: sum.poison || byte.poison,
            })
        })
    }

    /// Reads a scalar. `make` generates one for memory that has not been accessed yet.
    pub(crate) fn read(
        &mut self,
        address: u64,
        width: u32,
        make: impl FnOnce(&mut World) -> Scalar,
    ) -> Scalar {
        let size = width.div_ceil(8);
        let whole = self.peek(address, size.into()).or_else(|| {
            let made = make(self.world);
            self.world.initialize(address, self.endian.split(made, size * 8));
            self.peek(address, size.into())
        });
        whole.unwrap_or(Scalar::POISON).truncated(width)
    }

    pub(crate) fn write(
        &mut self,
        address: u64,
        bytes: impl IntoIterator<Item = Byte>,
    ) -> Result<(), Obstacle> {
        if self.statics.at(address).is_some_and(|(_, global)| global.is_constant) {
            return Err(Obstacle::undefined("a store to a constant"));
        }
        for (offset, byte) in bytes.into_iter().enumerate() {
            self.written.insert(address + offset as u64, byte);
            if !STACK.contains(&address) {
                self.pending_writes.insert(address + offset as u64);
            }
        }
        self.version += 1;
        if self.written.len() as u64 > MAX_BYTES { Err(Obstacle::MemoryLimit) } else { Ok(()) }
    }

    /// Takes the writes since the last call that are visible outside, now or when the run
    /// `has_ended`.
    pub(crate) fn take_visible_writes(&mut self, has_ended: bool) -> Vec<(u64, Byte)> {
        let visible = self.pending_writes.extract_if(|&it| self.world.is_visible(it, has_ended));
        let mut writes: Vec<_> = visible.map(|it| (it, self.written[&it])).collect();
        writes.sort_unstable_by_key(|&(address, _)| address);
        writes
    }
}
