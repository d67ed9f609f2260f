//! Translates the host's effects on places into operations on cells, once, before the dataflow
//! analysis runs.

use super::pieces::{is_followed, words_in};
use super::{CellFact, FixedRoot, Op, Piece, Pieces, Program, Shape, ShapeOperand, Transfer};
use crate::body::Body;
use crate::cells::{Cells, Lane, Word, lanes, only_lane, place_bits};
use crate::sink::{Bind, Effect, Origin};
use crate::value::{Cell, Root, Value, Width};
use crate::{EdgeFact, Input, Machine, Place};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{Computation, Operand, Reg, Source, Step, StepKind, VariableId};
use varloc_expr::{Expr, Fragment};

impl Program {
    pub(crate) fn compile(body: &Body, machine: &Machine<'_>) -> Program {
        let word_bits = machine.registers.word_bits();
        let cells = Cells::number(body, machine);
        let pieces = Pieces::number(body, cells.count(), word_bits);
        let kill_lists = (body.sets.iter())
            .map(|set| cells.units().filter(|it| set.contains(it.1)).map(|it| it.0).collect())
            .collect();
        let facts = body.blocks.values().iter().map(|block| {
            let EdgeFact { successor, register, value } = block.fact?;
            let cell = cells.of(Word::Unit(machine.registers.units(register)[0]))?;
            let width = Width::within(machine.registers.bits(register))?;
            let constant = Value::new(Root::ZERO, value as i64, width);
            constant.is_known().then_some(CellFact { successor, cell, constant })
        });
        let facts = facts.collect();
        let mut compiler = Compiler {
            machine,
            shapes: FxHashMap::default(),
            recent_shape: 0,
            constants: FxHashMap::default(),
            stack_lists: FxHashMap::default(),
            fragments: FxHashMap::default(),
            program: Program {
                last_shapes: vec![None; pieces.data.len()].into(),
                cells,
                pieces,
                ops: Vec::with_capacity(
                    body.effects.len() + body.binds.len() + 2 * body.computations.len(),
                ),
                starts: Vec::with_capacity(body.insts.len() + 1),
                kill_lists,
                register_sets: body.sets.len(),
                shapes: Vec::new(),
                fixed_roots: Vec::new(),
                entry: Vec::new(),
                facts,
                word: Width::covering(word_bits),
            },
        };
        compiler.entry_values();
        for (inst, _) in body.insts.iter() {
            compiler.program.starts.push(compiler.program.ops.len() as u32);
            body.effects_of(inst).iter().for_each(|&effect| compiler.effect(effect, body));
        }
        compiler.program.starts.push(compiler.program.ops.len() as u32);
        compiler.program
    }
}

struct Compiler<'a> {
    machine: &'a Machine<'a>,
    program: Program,
    shapes: FxHashMap<Shape, u32>,
    /// A cache that lets most binds skip hashing their shape.
    recent_shape: u32,
    constants: FxHashMap<u64, Root>,
    stack_lists: FxHashMap<Range<i64>, u32>,
    fragments: FxHashMap<(VariableId, Option<Fragment>), Overlap>,
}

/// What a bind or unbind of one fragment touches.
#[derive(Clone, Copy)]
struct Overlap {
    own: Option<Piece>,
    /// The kill list of the other pieces that it overlaps.
    others: Option<u32>,
}

impl Compiler<'_> {
    fn entry_values(&mut self) {
        let registers = self.machine.registers;
        let known = |reg: &&Reg| reg.index() < registers.registers().len();
        for &reg in self.machine.entry_values.iter().filter(known) {
            if let Some(lane) = only_lane(Place::Reg(reg), self.machine)
                && let Some(cell) = self.program.cells.of(lane.word)
                && let Some(width) = Width::within(lane.bits)
            {
                let root = self.fixed_root(FixedRoot::Entry(reg));
                self.program.entry.push((cell, Value::new(root, 0, width)));
            }
        }
    }

    #[inline]
    fn effect(&mut self, effect: Effect, body: &Body) {
        match effect {
            Effect::Def(place) => self.write(place, |_, _, _, _| None),
            Effect::Add { to, from, addend } => self.add(to, from, addend),
            Effect::Constant { to, value } => self.write(to, |this, index, cell, lane| {
                let word = value.checked_shr(index as u32 * this.program.word.bits()).unwrap_or(0);
                Some(Op::Set(cell, this.constant(word, Width::within(lane.bits)?)))
            }),
            Effect::FrameAddress { to, offset } => self.write(to, |_, index, cell, lane| {
                let value = Value::new(Root::FRAME_BASE, offset, Width::within(lane.bits)?);
                (index == 0).then_some(Op::Set(cell, value))
            }),
            Effect::Compute { to, computation } => {
                self.compute(to, &body.computations[computation as usize], computation)
            }
            Effect::Store { base, offset, bytes, from } => self.store(base, offset, bytes, from),
            Effect::ClobberMemory => self.clobber_memory(),
            Effect::Fulfil { label, place } => self.fulfil(label, place),
            Effect::Clobber(set) => self.push(Op::KillList(set as u32)),
            Effect::ClobberStack { start, end } => self.clobber_stack(start..end),
            Effect::Bind(index) => self.bind(&body.binds[index]),
            Effect::Unbind { variable, fragment } => {
                if let Some(piece) = self.end_overlapping(variable, fragment) {
                    self.kill(self.program.pieces.data[piece].cells());
                }
            }
            Effect::Argument(reg) => {
                if let Some(lane) = only_lane(Place::Reg(reg), self.machine)
                    && let Some(cell) = self.program.cells.of(lane.word)
                {
                    self.push(Op::Argument(cell, reg));
                }
            }
            Effect::Call => {
                self.clobber_memory();
                self.push(Op::Call);
            }
        }
    }

    /// Reads the low bits of a place, if they are in one word.
    fn read(&self, place: Place, bits: u32) -> Option<Op> {
        let lane = only_lane(place, self.machine)
            .or_else(|| lanes(place, self.machine).first().copied())?;
        let width = Some(Width::covering(bits)).filter(|it| it.bits() <= lane.bits)?;
        Some(Op::Input(self.program.cells.of(lane.word)?, width))
    }

    fn compute(&mut self, to: Place, computation: &Computation<Place>, number: u32) {
        let (first, word) = (self.program.ops.len(), self.program.word);
        let mut read = |step: &Step<Place>| {
            let op = match step.kind {
                _ if u32::from(step.bits) > word.bits() => return None,
                StepKind::Input(place) => self.read(place, step.bits.into())?,
                StepKind::Load => Op::Input(self.program.cells.memory, word),
                _ => return Some(()),
            };
            self.push(op);
            Some(())
        };
        let is_read = computation.steps().iter().try_for_each(&mut read).is_some();
        let fits = is_read && computation.bits() <= place_bits(to, self.machine);
        if !fits {
            self.program.ops.truncate(first);
        }
        self.write(to, |_, index, cell, _| {
            (fits && index == 0).then_some(Op::Compute(cell, number))
        });
    }

    fn store(&mut self, base: Reg, offset: i32, bytes: u8, from: Option<Reg>) {
        let word = self.program.word;
        let Some(base) = self.read(Place::Reg(base), word.bits()) else {
            return self.clobber_memory();
        };
        let bits = Some(u32::from(bytes) * 8).filter(|it| (8..=word.bits()).contains(it));
        let value = from.zip(bits).and_then(|(from, bits)| self.read(Place::Reg(from), bits));
        self.program.ops.extend([Op::Input(self.program.cells.memory, word), base]);
        self.program.ops.extend(value);
        self.push(Op::Store { offset, bytes });
    }

    #[inline]
    fn clobber_memory(&mut self) {
        self.push(Op::Kill(self.program.cells.memory));
    }

    fn add(&mut self, to: Place, from: Place, addend: i64) {
        if to == from && addend == 0 {
            return;
        }
        if let Some(source) = only_lane(from, self.machine) {
            return self.write(to, |this, index, cell, lane| {
                this.copy(cell, lane, source, addend).filter(|_| index == 0)
            });
        }
        let sources = lanes(from, self.machine);
        // Words are copied one at a time, so one that is written first cannot be a source.
        let overlapped = sources.len() > 1
            && lanes(to, self.machine).iter().any(|a| sources.iter().any(|b| a.word == b.word));
        let overlapped =
            overlapped || to != from && stack_bytes(to).zip(stack_bytes(from)).is_some_and(overlap);
        self.write(to, |this, index, cell, lane| {
            // A carry may reach the upper words.
            let source =
                sources.get(index).filter(|_| !overlapped && (index == 0 || addend == 0))?;
            this.copy(cell, lane, *source, addend)
        });
    }

    #[inline]
    fn copy(&self, to: Cell, lane: Lane, source: Lane, addend: i64) -> Option<Op> {
        let width = Width::within(lane.bits.min(source.bits))?;
        let from = self.program.cells.of(source.word)?;
        let transfer = Transfer { to, from, addend: narrow(addend, width)?, width };
        // A bind would give a partly known label a new root that no place has.
        let is_label = matches!(lane.word, Word::Label(..));
        Some(if is_label { Op::Read(transfer) } else { Op::Copy(transfer) })
    }

    fn fulfil(&mut self, label: Place, place: Place) {
        let targets = lanes(place, self.machine);
        for (index, lane) in lanes(label, self.machine).into_iter().enumerate() {
            let Some(from) = self.program.cells.of(lane.word) else { continue };
            let op = targets.get(index).and_then(|target| {
                let width = Width::within(lane.bits.min(target.bits))?;
                let to = self.program.cells.of(target.word)?;
                Some(Op::Fulfil(Transfer { to, from, addend: 0, width }))
            });
            self.push(op.unwrap_or(Op::Kill(from)));
        }
    }

    /// Writes a place: each word by the operation that `known` gives, or else with a new value.
    #[inline]
    fn write(
        &mut self,
        place: Place,
        mut known: impl FnMut(&mut Self, usize, Cell, Lane) -> Option<Op>,
    ) {
        let mut write_lane = |this: &mut Self, index, lane: Lane| {
            if let Some(cell) = this.program.cells.of(lane.word) {
                let op = known(this, index, cell, lane);
                this.push(op.unwrap_or(Op::Kill(cell)));
            }
        };
        if let Some(lane) = only_lane(place, self.machine) {
            return write_lane(self, 0, lane);
        }
        let lanes = lanes(place, self.machine);
        if let Some(bytes) = stack_bytes(place) {
            let Program { cells, ops, .. } = &mut self.program;
            let own = |cell: &Cell| lanes.iter().any(|lane| lane.word == cells.readable[*cell]);
            ops.extend(cells.overlapping(bytes).filter(|cell| !own(cell)).map(Op::Kill));
        }
        lanes.iter().enumerate().for_each(|(index, &lane)| write_lane(self, index, lane));
    }

    fn clobber_stack(&mut self, bytes: Range<i64>) {
        let Program { cells, kill_lists, .. } = &mut self.program;
        let list = *self.stack_lists.entry(bytes.clone()).or_insert_with(|| {
            kill_lists.push(cells.overlapping(bytes).collect());
            kill_lists.len() as u32 - 1
        });
        self.push(Op::KillList(list));
    }

    /// Ends the other pieces that overlap a fragment, and returns the fragment's own.
    fn end_overlapping(
        &mut self,
        variable: VariableId,
        fragment: Option<Fragment>,
    ) -> Option<Piece> {
        let Program { pieces, kill_lists, .. } = &mut self.program;
        if let Some(only) = pieces.only(variable, fragment) {
            return Some(only);
        }
        let overlap = *self.fragments.entry((variable, fragment)).or_insert_with(|| {
            let (mut own, mut cells) = (None, Vec::new());
            for (piece, is_own) in pieces.overlapping(variable, fragment) {
                if is_own {
                    own = Some(piece);
                } else {
                    cells.extend(pieces.data[piece].cells().map(Cell::new));
                }
            }
            let others = (!cells.is_empty()).then(|| {
                kill_lists.push(cells);
                kill_lists.len() as u32 - 1
            });
            Overlap { own, others }
        });
        if let Some(list) = overlap.others {
            self.push(Op::KillList(list));
        }
        overlap.own
    }

    fn bind(&mut self, bind: &Bind) {
        let Some(piece) = self.end_overlapping(bind.variable, bind.expr.fragment()) else { return };
        let data = &self.program.pieces.data[piece];
        let (cells, words, is_plain) = (data.cells(), data.words(), data.is_plain);
        let has_shape = is_plain && self.program.last_shapes[piece].is_some();
        let first_op = self.program.ops.len();
        let mut next = words.start;
        let mut operands = SmallVec::<[_; 1]>::new();
        for input in &bind.inputs {
            let Some(operand) = self.input(input, &mut next) else {
                self.program.ops.truncate(first_op);
                return self.kill(cells);
            };
            if has_shape {
                return;
            }
            operands.push(operand);
        }
        self.kill(next..cells.end);
        let shape = self.shape(piece, &bind.expr, operands, next - words.start);
        if !is_plain {
            let header = Value::new(Root::SHAPE, shape.into(), Width::Bits32);
            self.push(Op::Set(Cell::new(cells.start), header));
        }
    }

    /// Reads an input into the cells from `next` on.
    #[inline]
    fn input(&mut self, input: &Input, next: &mut usize) -> Option<ShapeOperand> {
        let &Input { ref origin, bits, addend } = input;
        let word_bits = self.program.word.bits();
        let fixed =
            |source| Some(ShapeOperand::Fixed(Box::new(Operand::new(source, bits).plus(addend))));
        let followed = is_followed(origin, bits);
        let mut words = (0..words_in(bits, word_bits) as u32).map(|index| {
            *next += 1;
            (Cell::new(*next - 1), Width::covering((bits - index * word_bits).min(word_bits)))
        });
        let mut left_over = 0;
        match *origin {
            _ if bits == 0 => return None,
            Origin::WideConstant(ref bytes) => return fixed(Source::WideConstant(bytes.clone())),
            Origin::Constant(value) if !followed => return fixed(Source::Constant(value)),
            Origin::Constant(value) => {
                let value = value.wrapping_add_signed(addend);
                for (index, (cell, width)) in words.enumerate() {
                    let value = self.constant(value >> (index as u32 * word_bits), width);
                    self.push(Op::Set(cell, value));
                }
            }
            Origin::FrameBase => {
                let (cell, width) = words.next().filter(|_| bits <= word_bits)?;
                self.push(Op::Set(cell, Value::new(Root::FRAME_BASE, addend, width)));
            }
            Origin::Place(place) if !followed || bits > place_bits(place, self.machine) => {
                return None;
            }
            Origin::Place(place) => {
                let folded = narrow(addend, Width::covering(bits)).filter(|_| bits <= word_bits);
                left_over = if folded.is_some() { 0 } else { addend };
                let (only, several);
                let lanes = match only_lane(place, self.machine) {
                    Some(lane) => {
                        only = [lane];
                        &only[..]
                    }
                    None => {
                        several = lanes(place, self.machine);
                        &several[..]
                    }
                };
                for (lane, (to, width)) in lanes.iter().zip(words) {
                    let from = self.program.cells.of(lane.word)?;
                    self.push(Op::Read(Transfer { to, from, addend: folded.unwrap_or(0), width }));
                }
            }
        }
        Some(ShapeOperand::Words { bits, addend: left_over })
    }

    fn shape(
        &mut self,
        piece: Piece,
        expr: &Expr,
        operands: SmallVec<[ShapeOperand; 1]>,
        words: usize,
    ) -> u32 {
        let Program { shapes: known, last_shapes, .. } = &mut self.program;
        let guess = last_shapes[piece].unwrap_or(self.recent_shape);
        let is_right = |it: &Shape| it.operands[..] == operands[..] && it.expr == *expr;
        let number = match known.get(guess as usize).is_some_and(is_right) {
            true => guess,
            false => {
                let shape = Shape { expr: expr.clone(), operands, words };
                *self.shapes.entry(shape).or_insert_with_key(|shape| {
                    known.push(shape.clone());
                    known.len() as u32 - 1
                })
            }
        };
        (last_shapes[piece], self.recent_shape) = (Some(number), number);
        number
    }

    fn constant(&mut self, value: u64, width: Width) -> Value {
        let small = Value::new(Root::ZERO, value as i64, width);
        if small.is_known() {
            return small;
        }
        let known = self.constants.get(&value).copied();
        let root = known.unwrap_or_else(|| self.fixed_root(FixedRoot::Constant(value)));
        self.constants.insert(value, root);
        Value::new(root, 0, width)
    }

    fn fixed_root(&mut self, meaning: FixedRoot) -> Root {
        self.program.fixed_roots.push(meaning);
        Root::new(Root::FIRST_FREE + self.program.fixed_roots.len() - 1)
    }

    #[inline]
    fn kill(&mut self, cells: Range<usize>) {
        cells.for_each(|cell| self.push(Op::Kill(Cell::new(cell))));
    }

    #[inline]
    fn push(&mut self, op: Op) {
        self.program.ops.push(op);
    }
}

/// An addend in 32 bits, if that is exact at this width.
fn narrow(addend: i64, width: Width) -> Option<i32> {
    if width == Width::Bits64 { addend.try_into().ok() } else { Some(addend as i32) }
}

fn stack_bytes(place: Place) -> Option<Range<i64>> {
    let Place::Stack { offset, bytes } = place else { return None };
    Some(offset.into()..i64::from(offset) + i64::from(bytes))
}

fn overlap((a, b): (Range<i64>, Range<i64>)) -> bool {
    a.start < b.end && b.start < a.end
}
