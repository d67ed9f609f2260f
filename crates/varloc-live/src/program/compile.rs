//! Turns the host's effects on places into operations on cells.

use super::pieces::is_followed;
use super::{CellFact, FixedRoot, Op, Piece, Pieces, Program, Shape, ShapeOperand, Transfer};
use crate::body::Body;
use crate::cells::{Cells, Lane, Word, lanes, place_bits};
use crate::sink::{Bind, Effect, Origin};
use crate::value::{Cell, Root, Value, Width};
use crate::{EdgeFact, Input, Machine, Place};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{IdVec, Operand, Source, VariableId};
use varloc_expr::Fragment;

impl Program {
    pub(crate) fn compile(body: &Body, machine: &Machine<'_>) -> Program {
        let word_bits = machine.registers.word_bits();
        let cells = Cells::number(body, machine);
        let pieces = Pieces::number(body, cells.count(), word_bits);
        let kill_lists = (body.sets.iter())
            .map(|set| set.units().filter_map(|unit| cells.of(Word::Unit(unit))).collect())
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
            last_shapes: vec![None; pieces.data.len()].into(),
            constants: FxHashMap::default(),
            stack_lists: FxHashMap::default(),
            fragments: FxHashMap::default(),
            program: Program {
                cells,
                pieces,
                ops: Vec::with_capacity(body.effects.len() + body.binds.len()),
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
    /// Spares most binds the hashing of their shape.
    last_shapes: IdVec<Piece, Option<u32>>,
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
        let known = |reg: &&varloc_core::Reg| reg.index() < registers.registers().len();
        for &reg in self.machine.entry_values.iter().filter(known) {
            if let [lane] = lanes(Place::Reg(reg), self.machine)[..]
                && let Some(cell) = self.program.cells.of(lane.word)
                && let Some(width) = Width::within(lane.bits)
            {
                let root = self.fixed_root(FixedRoot::Entry(reg));
                self.program.entry.push((cell, Value::new(root, 0, width)));
            }
        }
    }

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
            Effect::Fulfil { label, place } => self.fulfil(label, place),
            Effect::Clobber(set) => self.push(Op::KillList(set as u32)),
            Effect::ClobberStack { start, end } => self.clobber_stack(start..end),
            Effect::Bind(index) => self.bind(&body.binds[index]),
            Effect::Unbind { variable, fragment } => {
                if let Some(piece) = self.end_overlapping(variable, fragment) {
                    self.kill(self.program.pieces.data[piece].cells.clone());
                }
            }
            Effect::Argument(reg) => {
                if let [lane] = lanes(Place::Reg(reg), self.machine)[..]
                    && let Some(cell) = self.program.cells.of(lane.word)
                {
                    self.push(Op::Argument(cell, reg));
                }
            }
            Effect::Call => self.push(Op::Call),
        }
    }

    fn add(&mut self, to: Place, from: Place, addend: i64) {
        if to == from && addend == 0 {
            return;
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
            let width = Width::within(lane.bits.min(source.bits))?;
            let from = this.program.cells.of(source.word)?;
            let transfer = Transfer { to: cell, from, addend: narrow(addend, width)?, width };
            // A bind would give a label that lacks some bits a name that no place has.
            let is_label = matches!(to, Place::Label { .. });
            Some(if is_label { Op::Read(transfer) } else { Op::Copy(transfer) })
        });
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
        let lanes = lanes(place, self.machine);
        if let Some(bytes) = stack_bytes(place) {
            let Program { cells, ops, .. } = &mut self.program;
            let own = |cell: &Cell| lanes.iter().any(|lane| lane.word == cells.readable[*cell]);
            ops.extend(cells.overlapping(bytes).filter(|cell| !own(cell)).map(Op::Kill));
        }
        for (index, &lane) in lanes.iter().enumerate() {
            if let Some(cell) = self.program.cells.of(lane.word) {
                let op = known(self, index, cell, lane);
                self.push(op.unwrap_or(Op::Kill(cell)));
            }
        }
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
        let overlap = *self.fragments.entry((variable, fragment)).or_insert_with(|| {
            let (mut own, mut cells) = (None, Vec::new());
            for (piece, is_own) in pieces.overlapping(variable, fragment) {
                if is_own {
                    own = Some(piece);
                } else {
                    cells.extend(pieces.data[piece].cells.clone().map(Cell::new));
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
        let cells = self.program.pieces.data[piece].cells.clone();
        let first_op = self.program.ops.len();
        let mut next = cells.start + 1;
        let mut operands = SmallVec::new();
        for input in &bind.inputs {
            let Some(operand) = self.input(input, &mut next) else {
                self.program.ops.truncate(first_op);
                return self.kill(cells);
            };
            operands.push(operand);
        }
        self.kill(next..cells.end);
        let shape = self.shape(piece, Shape { expr: bind.expr.clone(), operands });
        let header = Value::new(Root::SHAPE, shape.into(), Width::Bits32);
        self.push(Op::Set(Cell::new(cells.start), header));
    }

    /// Reads an input into the cells from `next` on.
    fn input(&mut self, input: &Input, next: &mut usize) -> Option<ShapeOperand> {
        let &Input { ref origin, bits, addend } = input;
        let word_bits = self.program.word.bits();
        let fixed =
            |source| Some(ShapeOperand::Fixed(Box::new(Operand::new(source, bits).plus(addend))));
        let followed = is_followed(origin, bits);
        let mut words = (0..bits.div_ceil(word_bits)).map(|index| {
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
                for (lane, (to, width)) in lanes(place, self.machine).into_iter().zip(words) {
                    let from = self.program.cells.of(lane.word)?;
                    self.push(Op::Read(Transfer { to, from, addend: folded.unwrap_or(0), width }));
                }
            }
        }
        Some(ShapeOperand::Words { bits, addend: left_over })
    }

    fn shape(&mut self, piece: Piece, shape: Shape) -> u32 {
        let known = &mut self.program.shapes;
        let last = self.last_shapes[piece].filter(|&last| known[last as usize] == shape);
        let number = last.unwrap_or_else(|| {
            *self.shapes.entry(shape).or_insert_with_key(|shape| {
                known.push(shape.clone());
                known.len() as u32 - 1
            })
        });
        self.last_shapes[piece] = Some(number);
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

    fn kill(&mut self, cells: Range<usize>) {
        self.program.ops.extend(cells.map(Cell::new).map(Op::Kill));
    }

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
