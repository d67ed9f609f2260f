//! Chooses a register or stack slot that holds a value, and builds the operand that names it.
//! `ranges` uses this for each range that it opens.

use crate::Machine;
use crate::cells::Word;
use crate::program::{FixedRoot, Program, Shape, ShapeOperand};
use crate::value::{Cell, Root, Value};
use varloc_core::{IdVec, Location, Operand, Reg, Source, Unit};

/// Where one word of an operand is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Cell {
        cell: Cell,
        addend: i32,
    },
    /// A root that needs no place: a constant, the frame base or an entry value.
    Root {
        root: Root,
        addend: i32,
    },
    /// No cell holds the value. It may be recomputed, or be an entry value.
    Lost(Value),
}

/// The values of all cells at one point, with the readable ones indexed by root.
pub(crate) struct Holders<'a> {
    program: &'a Program,
    pub(crate) values: IdVec<Cell, Value>,
    /// The cell that most recently got each root; `links` leads to the earlier ones.
    first: IdVec<Root, Option<Cell>>,
    links: IdVec<Cell, Link>,
    /// Lower for a cell that is likely to keep its value longer.
    ranks: IdVec<Cell, u8>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    newer: Option<Cell>,
    older: Option<Cell>,
}

/// Any cell that holds the value is correct, so the search for the best one may stop early.
const HOLDERS_COMPARED: usize = 16;

impl<'a> Holders<'a> {
    pub(crate) fn new(program: &'a Program, root_count: usize) -> Holders<'a> {
        let readable = &program.cells.readable;
        let mut ranks: IdVec<Cell, u8> =
            readable.values().iter().map(|word| matches!(word, Word::Unit(_)).into()).collect();
        for &cell in program.kill_lists[..program.register_sets].iter().flatten() {
            ranks[cell] = 2;
        }
        Holders {
            program,
            values: vec![Value::UNKNOWN; program.cell_count()].into(),
            first: vec![None; root_count].into(),
            links: vec![Link::default(); readable.len()].into(),
            ranks,
        }
    }

    /// Gives a readable cell another value.
    #[inline]
    pub(crate) fn replace(&mut self, cell: Cell, value: Value) {
        let old = std::mem::replace(&mut self.values[cell], value);
        if old.is_known() {
            let Link { newer, older } = self.links[cell];
            match newer {
                Some(newer) => self.links[newer].older = older,
                None => self.first[old.root()] = older,
            }
            if let Some(older) = older {
                self.links[older].newer = newer;
            }
        }
        if value.is_known() {
            let older = self.first[value.root()].replace(cell);
            self.links[cell] = Link { newer: None, older };
            if let Some(older) = older {
                self.links[older].newer = Some(cell);
            }
        }
    }

    /// A stack cell that holds exactly this value: the preferred cell, if it does.
    pub(crate) fn in_memory(&self, value: Value, preferred: Option<Cell>) -> Option<Choice> {
        let first = self.first[value.root()].filter(|_| value.is_known())?;
        let holders = std::iter::successors(Some(first), |&cell| self.links[cell].older);
        let cell = preferred.into_iter().chain(holders.take(HOLDERS_COMPARED)).find(|&cell| {
            let held = self.values[cell];
            matches!(self.program.cells.readable[cell], Word::Stack(_))
                && held.is_known()
                && held.plus(0, value.width()) == value
        })?;
        Some(Choice::Cell { cell, addend: 0 })
    }

    /// Where to take a value from: the preferred cell, if it holds the value.
    pub(crate) fn choose(&self, value: Value, preferred: Option<Cell>) -> Option<Choice> {
        let root = Some(value.root()).filter(|_| value.is_known())?;
        let by_root = Choice::Root { root, addend: value.offset() };
        let fixed = self.program.fixed_root(root);
        if root == Root::ZERO || root == Root::FRAME_BASE {
            return Some(by_root);
        }
        if let Some(FixedRoot::Constant(_)) = fixed {
            return Some(by_root);
        }
        let holds = |&cell: &Cell| {
            self.values[cell].root() == root && self.values[cell].width() >= value.width()
        };
        let addend = |cell| value.offset().wrapping_sub(self.values[cell].offset());
        let best = preferred.filter(holds).or_else(|| {
            std::iter::successors(self.first[root], |&cell| self.links[cell].older)
                .filter(holds)
                .take(HOLDERS_COMPARED)
                .min_by_key(|&cell| (addend(cell) != 0, self.ranks[cell], cell))
        });
        best.map(|cell| Choice::Cell { cell, addend: addend(cell) }).or(fixed.map(|_| by_root))
    }
}

/// Builds the locations of the result from the chosen cells.
pub(crate) struct LocationBuilder<'a> {
    pub(crate) program: &'a Program,
    pub(crate) machine: &'a Machine<'a>,
    /// What stands for each [`Choice::Lost`] of the location that is being built.
    pub(crate) recomputed: Vec<(Value, Operand)>,
}

impl LocationBuilder<'_> {
    /// `choices` has one entry for each word of the shape's operands.
    #[inline]
    pub(crate) fn location(&self, shape: &Shape, mut choices: &[Choice]) -> Option<Location> {
        if let ([ShapeOperand::Words { bits, addend }], [choice]) = (&shape.operands[..], choices) {
            let operands = [self.word(*choice, *bits)?.plus(*addend)].into();
            return Some(Location { expr: shape.expr.clone(), operands });
        }
        let word_bits = self.program.word.bits();
        let operands = shape.operands.iter().map(|operand| match *operand {
            ShapeOperand::Fixed(ref operand) => Some(Operand::clone(operand)),
            ShapeOperand::Words { bits, addend } => {
                let own = choices.split_off(..bits.div_ceil(word_bits) as usize)?;
                Some(self.operand(own, bits)?.plus(addend))
            }
        });
        Some(Location { expr: shape.expr.clone(), operands: operands.collect::<Option<_>>()? })
    }

    pub(crate) fn operand(&self, choices: &[Choice], bits: u32) -> Option<Operand> {
        if let [choice] = *choices {
            return self.word(choice, bits);
        }
        // Try the whole register first, because its upper words may have no names of their own.
        if let Some(whole) = self.whole(choices, bits) {
            return Some(Operand::new(whole, bits));
        }
        let word_bits = self.program.word.bits();
        let parts = (choices.iter().zip(0..))
            .map(|(&choice, index)| self.word(choice, (bits - index * word_bits).min(word_bits)))
            .collect::<Option<Box<[_]>>>()?;
        if let [Operand { source: Source::Constant(low), .. }, high] = &parts[..]
            && let Source::Constant(high) = high.source
            && bits <= 64
        {
            return Some(Operand::new(Source::Constant(low | high << word_bits), bits));
        }
        Some(Operand::new(Source::Parts(parts), bits))
    }

    /// The cell to prefer for a word, given the choice for the word before it. An upper word that
    /// has no name of its own can be described only together with the rest of its register.
    pub(crate) fn preferred_after(&self, before: Choice, preferred: Option<Cell>) -> Option<Cell> {
        let is_nameless = |cell: &Cell| {
            let word = self.program.cells.readable.get(*cell);
            matches!(word, Some(&Word::Unit(unit)) if self.register(unit, 1).is_none())
        };
        let next = match before {
            Choice::Cell { cell, .. } => Some(Cell::new(cell.index() + 1)),
            Choice::Root { .. } | Choice::Lost(_) => None,
        };
        next.filter(is_nameless).or(preferred.filter(|cell| !is_nameless(cell)))
    }

    /// A value in terms of a register on entry, if it is one.
    pub(crate) fn on_entry(&self, value: Value) -> Option<Operand> {
        self.word(Choice::Root { root: value.root(), addend: value.offset() }, value.width().bits())
    }

    /// The one register or run of memory that several words make up, if there is one.
    fn whole(&self, choices: &[Choice], bits: u32) -> Option<Source> {
        let word_bits = self.program.word.bits();
        let word = |index: usize| match choices[index] {
            Choice::Cell { cell, addend: 0 } => Some(self.program.cells.readable[cell]),
            _ => None,
        };
        match word(0)? {
            Word::Unit(first) => {
                let registers = self.machine.registers;
                let spans = |&&reg: &&Reg| {
                    let units = registers.units(reg);
                    units.len() == choices.len()
                        && registers.bits(reg) >= bits
                        && (0..units.len()).all(|at| word(at) == Some(Word::Unit(units[at])))
                };
                registers.owners(first).iter().find(spans).map(|&reg| Source::Register(reg))
            }
            Word::Stack(first) => {
                let step = i64::from(word_bits / 8) * if self.machine.big_endian { -1 } else { 1 };
                (0..choices.len())
                    .all(|at| word(at) == Some(Word::Stack(first + step * at as i64)))
                    .then(|| self.frame(first, bits))
            }
            Word::Label(..) => None,
        }
    }

    #[inline]
    pub(crate) fn word(&self, choice: Choice, bits: u32) -> Option<Operand> {
        let constant = |value: u64| {
            Some(Operand::new(Source::Constant(value & u64::MAX >> (64 - bits)), bits))
        };
        let (source, addend) = match choice {
            Choice::Cell { cell, addend } => match self.program.cells.readable[cell] {
                Word::Unit(unit) => (Source::Register(self.register(unit, bits)?), addend),
                Word::Stack(offset) => (self.frame(offset, bits), addend),
                Word::Label(..) => return None,
            },
            Choice::Lost(value) => {
                let (_, operand) = self.recomputed.iter().find(|it| it.0 == value)?;
                return Some(match operand.source {
                    Source::EntryValue(reg) => {
                        Operand::new(Source::EntryValue(reg), bits).plus(operand.addend)
                    }
                    _ => Operand::computed(Location::of(operand.clone()), bits),
                });
            }
            Choice::Root { root: Root::ZERO, addend } => return constant(i64::from(addend) as u64),
            Choice::Root { root: Root::FRAME_BASE, addend } => (Source::FrameBase, addend),
            Choice::Root { root, addend } => match self.program.fixed_root(root)? {
                FixedRoot::Entry(reg) => (Source::EntryValue(reg), addend),
                FixedRoot::Constant(value) => {
                    return constant(value.wrapping_add_signed(addend.into()));
                }
            },
        };
        Some(Operand::new(source, bits).plus(addend.into()))
    }

    /// A register whose low bits are the unit's: one of a single word if there is any.
    fn register(&self, unit: Unit, bits: u32) -> Option<Reg> {
        let registers = self.machine.registers;
        let fits = |reg: &Reg| registers.units(*reg)[0] == unit && registers.bits(*reg) >= bits;
        if let Some(&first) = registers.owners(unit).first()
            && registers.units(first).len() == 1
            && registers.bits(first) >= bits
        {
            return Some(first);
        }
        let mut owners = registers.owners(unit).iter().copied().filter(fits);
        owners.clone().find(|&reg| registers.units(reg).len() == 1).or_else(|| owners.next())
    }

    fn frame(&self, least_significant: i64, bits: u32) -> Source {
        let below = if self.machine.big_endian { bits.div_ceil(8) - 1 } else { 0 };
        Source::Frame(least_significant - i64::from(below))
    }
}
