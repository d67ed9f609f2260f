//! The trace of one run: its events, its stops, and what its variables showed.

use crate::memory::{Byte, Endian};
use crate::value::{Scalar, mask};
use crate::variables::InstanceId;
use smallvec::SmallVec;
use std::fmt;
use varloc_ir::MdId;

/// How many changes of variables a trace may have.
const MAX_CHANGES: usize = 1 << 18;

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) events: Vec<Event>,
    pub(crate) stops: Vec<Stop>,
    pub(crate) changes: Vec<Change>,
}

impl Trace {
    pub(crate) fn stop(&mut self, rank: Rank, key: u64, location: Option<MdId>) {
        self.stops.push(Stop { rank, key, location, changes: self.changes.len() });
    }

    pub(crate) fn is_full(&self) -> bool {
        self.changes.len() > MAX_CHANGES
    }
}

/// An externally visible effect, which no pass may remove or reorder.
pub(crate) struct Event {
    pub(crate) action: Action,
    pub(crate) operands: Vec<Scalar>,
    /// The writes outside the stack that have become visible.
    pub(crate) writes: Vec<(u64, Byte)>,
    /// The bytes of allocas that a callee is pointed to.
    pub(crate) locals: Vec<(u64, Byte)>,
}

impl Event {
    pub(crate) fn new(action: Action, operands: Vec<Scalar>) -> Event {
        Event { action, operands, writes: Vec::new(), locals: Vec::new() }
    }
}

#[derive(PartialEq, Eq)]
pub(crate) enum Action {
    Call(String),
    VolatileLoad,
    VolatileStore,
    Return,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands: Vec<_> = self.operands.iter().map(Scalar::to_string).collect();
        let operands = operands.join(", ");
        match &self.action {
            Action::Call(name) => write!(f, "call {name}({operands})"),
            Action::VolatileLoad => write!(f, "volatile load({operands})"),
            Action::VolatileStore => write!(f, "volatile store({operands})"),
            Action::Return => write!(f, "return({operands})"),
        }
    }
}

/// How certain it is that a stop has a counterpart in the other run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rank {
    Event,
    /// The end of a block.
    Block,
    /// A plain store, or a call of a function of the module.
    Internal,
}

/// A point just before an instruction, which may be found in the other run too.
pub(crate) struct Stop {
    pub(crate) rank: Rank,
    pub(crate) key: u64,
    pub(crate) location: Option<MdId>,
    /// How many changes came before it.
    pub(crate) changes: usize,
}

/// From the instruction at `location` on, a variable shows these pieces.
pub(crate) struct Change {
    pub(crate) instance: InstanceId,
    pub(crate) location: Option<MdId>,
    pub(crate) pieces: Pieces,
}

pub(crate) type Pieces = SmallVec<[Piece; 1]>;

/// Up to 128 bits of a variable. Bit 0 is the one at `offset` in memory order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) offset: u64,
    pub(crate) width: u32,
    /// What is shown if the registers have zeros above their operands, and if they have garbage.
    pub(crate) readings: [u128; 2],
    /// The bits that the program defines.
    pub(crate) known: u128,
    pub(crate) is_in_memory: bool,
}

/// Turns a number into memory order, or back.
pub(crate) fn in_memory_order(bits: u128, width: u32, endian: Endian) -> u128 {
    match endian {
        Endian::Little => bits & mask(width),
        Endian::Big => bits.reverse_bits() >> (128 - width),
    }
}

impl Piece {
    /// Bits of this piece, moved to where they lie in `other`.
    fn within(&self, bits: u128, other: &Piece) -> u128 {
        let distance = self.offset.abs_diff(other.offset).min(128) as u32;
        let moved = if self.offset > other.offset {
            bits.checked_shl(distance)
        } else {
            bits.checked_shr(distance)
        };
        moved.unwrap_or(0) & mask(other.width)
    }

    /// The bits of `truth` that this piece shows something for.
    pub(crate) fn covers(&self, truth: &Piece) -> u128 {
        self.within(mask(self.width), truth)
    }

    /// Which reading differs from a known bit of `truth`, if any does.
    pub(crate) fn contradiction(&self, truth: &Piece) -> Option<usize> {
        let judged = self.covers(truth) & truth.known;
        self.readings
            .iter()
            .position(|&it| (self.within(it, truth) ^ truth.readings[0]) & judged != 0)
    }
}
