//! Assigns a *cell* number to each machine word that can hold a value in one function. The dataflow
//! state is indexed by cell.
//!
//! Register units come first, then stack words by address, memory, labels, and last the variables.

use crate::body::Body;
use crate::sink::{Effect, Origin};
use crate::value::{Cell, Width};
use crate::{Label, Machine, Place};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, Unit};

/// One word of a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Word {
    Unit(Unit),
    /// By the offset of its least significant byte.
    Stack(i64),
    Label(Label, u32),
}

/// One word of a place, and how many bits of the place are in it.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub(crate) word: Word,
    pub(crate) bits: u32,
}

pub(crate) type Lanes = SmallVec<[Lane; 4]>;

/// The word of a place that is a register of one word, as most are.
#[inline]
pub(crate) fn only_lane(place: Place, machine: &Machine<'_>) -> Option<Lane> {
    let Place::Reg(reg) = place else { return None };
    let &[unit] = machine.registers.units(reg) else { return None };
    Some(Lane { word: Word::Unit(unit), bits: machine.registers.bits(reg) })
        .filter(|it| it.bits > 0)
}

/// The words of a place, least significant first.
#[inline]
pub(crate) fn lanes(place: Place, machine: &Machine<'_>) -> Lanes {
    let word_bits = machine.registers.word_bits();
    let total = place_bits(place, machine);
    let mut lanes = Lanes::new();
    let mut done = 0;
    while done < total {
        let index = lanes.len();
        let word = match place {
            Place::Reg(reg) => Word::Unit(machine.registers.units(reg)[index]),
            Place::Stack { offset, bytes } if machine.big_endian => {
                Word::Stack(i64::from(offset) + i64::from(bytes) - 1 - i64::from(done / 8))
            }
            Place::Stack { offset, .. } => Word::Stack(i64::from(offset) + i64::from(done / 8)),
            Place::Label { label, .. } => Word::Label(label, index as u32),
        };
        lanes.push(Lane { word, bits: (total - done).min(word_bits) });
        done += word_bits;
    }
    lanes
}

#[inline]
pub(crate) fn place_bits(place: Place, machine: &Machine<'_>) -> u32 {
    match place {
        Place::Reg(reg) => machine.registers.bits(reg),
        Place::Stack { bytes, .. } => u32::from(bytes) * 8,
        Place::Label { bits, .. } => bits.into(),
    }
}

pub(crate) struct Cells {
    /// The machine word behind each cell that a debugger can read.
    pub(crate) readable: IdVec<Cell, Word>,
    /// The cells of the labels that are forward references: binds read them before they have a
    /// value.
    pub(crate) forward_refs: FixedBitSet,
    /// Stands for all memory outside the stack cells, and gets a new value with each write there.
    pub(crate) memory: Cell,
    units: IdVec<Unit, Option<Cell>>,
    others: FxHashMap<Word, Cell>,
    /// The bytes that each stack cell can span, in the order of the cells.
    stack: Vec<Range<i64>>,
    count: usize,
}

impl Cells {
    /// Gives a cell to each word that is copied or read. No other word can hold a tracked value.
    pub(crate) fn number(body: &Body, machine: &Machine<'_>) -> Cells {
        let registers = machine.registers;
        let mut used = IdVec::from(vec![false; registers.unit_count()]);
        let mut widths = FxHashMap::<Word, u32>::default();
        let mut note = |place| match place {
            Place::Reg(reg) => registers.units(reg).iter().for_each(|&unit| used[unit] = true),
            _ => lanes(place, machine).iter().for_each(|lane| {
                let widest = widths.entry(lane.word).or_default();
                *widest = (*widest).max(Width::covering(lane.bits).bits());
            }),
        };
        let mut fulfilled = Vec::new();
        for effect in &body.effects {
            match *effect {
                Effect::Add { to, from, .. } => [to, from].into_iter().for_each(&mut note),
                Effect::Constant { to, .. } | Effect::FrameAddress { to, .. } => note(to),
                Effect::Compute { to, computation } => {
                    note(to);
                    body.computations[computation as usize].inputs().for_each(|&it| note(it));
                }
                Effect::Store { base, from, .. } => {
                    from.into_iter().chain([base]).for_each(|it| note(Place::Reg(it)))
                }
                Effect::Fulfil { label, place } => {
                    note(place);
                    fulfilled.push(label);
                }
                Effect::Argument(reg) => note(Place::Reg(reg)),
                _ => {}
            }
        }
        for input in body.binds.iter().flat_map(|bind| &bind.inputs) {
            if let Origin::Place(place) = input.origin {
                note(place);
            }
        }

        let mut readable = IdVec::from(Vec::with_capacity(32 + widths.len()));
        let units = used.iter().map(|(unit, used)| used.then(|| readable.push(Word::Unit(unit))));
        let units = units.collect();
        let (mut offsets, mut labels) = (Vec::new(), Vec::new());
        for (&word, &bits) in &widths {
            match word {
                Word::Stack(offset) => offsets.push((offset, i64::from(bits / 8))),
                Word::Label(label, lane) => labels.push((label, lane)),
                Word::Unit(_) => {}
            }
        }
        offsets.sort_unstable();
        labels.sort_unstable();
        let mut others = FxHashMap::default();
        let mut stack = Vec::with_capacity(offsets.len());
        for (offset, bytes) in offsets {
            others.insert(Word::Stack(offset), readable.push(Word::Stack(offset)));
            let start = if machine.big_endian { offset + 1 - bytes } else { offset };
            stack.push(start..start + bytes);
        }
        let (memory, mut count) = (Cell::new(readable.len()), readable.len() + 1);
        for (label, lane) in labels {
            others.insert(Word::Label(label, lane), Cell::new(count));
            count += 1;
        }
        let words = fulfilled.into_iter().flat_map(|label| lanes(label, machine));
        let forward_refs = words.filter_map(|lane| Some(others.get(&lane.word)?.index())).collect();
        Cells { readable, forward_refs, memory, units, others, stack, count }
    }

    /// The number of cells that are not a variable's.
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// The cells of the register units.
    pub(crate) fn units(&self) -> impl Iterator<Item = (Cell, Unit)> {
        self.readable.iter().map_while(|(cell, word)| match *word {
            Word::Unit(unit) => Some((cell, unit)),
            _ => None,
        })
    }

    #[inline]
    pub(crate) fn of(&self, word: Word) -> Option<Cell> {
        match word {
            Word::Unit(unit) => *self.units.get(unit)?,
            _ => self.others.get(&word).copied(),
        }
    }

    /// The stack cells that can share a byte with the range.
    pub(crate) fn overlapping(&self, bytes: Range<i64>) -> impl Iterator<Item = Cell> {
        let first_cell = self.readable.len() - self.stack.len();
        // Cells are sorted by one of their bytes, and none spans more than eight.
        let words = &self.readable.values()[first_cell..];
        let below =
            |limit: i64| words.partition_point(|w| matches!(w, Word::Stack(at) if *at < limit));
        (below(bytes.start.saturating_sub(8))..below(bytes.end.saturating_add(8)))
            .filter(move |&at| self.stack[at].start < bytes.end && bytes.start < self.stack[at].end)
            .map(move |at| Cell::new(first_cell + at))
    }
}
