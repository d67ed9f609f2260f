//! Walks the code in order and turns the block states into spans, which `spans` makes ranges of.
//!
//! A piece is examined only when its own cells change, when a place that it uses changes, or when a
//! value that it lacks becomes available. After the first such event outside its scope, it is
//! suspended until the scope opens again. So many inlined copies can share one value at no cost.

use crate::body::Body;
use crate::dataflow::Solution;
use crate::locate::{Choice, Holders, LocationBuilder};
use crate::program::{Op, Piece, Program, Values};
use crate::recompute::{self, Journal, Stay, Store};
use crate::scopes::OpenScopes;
use crate::spans::{Span, Spans, scope_of};
use crate::store::State;
use crate::value::{Cell, Root, Value, Width};
use crate::{Argument, Block, End, Inst, Machine, Options, Output, Position};
use varloc_core::{Id, IdVec, Reg, ScopeId};

pub(crate) fn collect(
    body: &Body,
    program: &Program,
    solution: &Solution,
    machine: &Machine<'_>,
    options: &Options,
) -> Output {
    let has_store = |it: &Op| matches!(it, Op::Store { .. });
    let recomputes = !body.computations.is_empty() || program.ops.iter().any(has_store);
    let mut walk = Walk {
        body,
        program,
        options,
        builder: LocationBuilder { program, machine, recomputed: Vec::new() },
        holders: Holders::new(program, solution.root_count),
        scopes: OpenScopes::new(&body.parents),
        pieces: vec![PieceState::default(); program.pieces.data.len()].into(),
        chosen: Vec::with_capacity(2 * body.binds.len()),
        preferred: vec![None; program.cell_count()],
        users: Lists::new(program.cells.readable.len(), 2 * body.binds.len()),
        waiters: Lists::new(solution.root_count, body.binds.len()),
        suspended: Lists::new(body.parents.len(), body.binds.len()),
        queue: Vec::with_capacity(64),
        choices: Vec::new(),
        cause: Cause::Edge(Block::new(0)),
        passed: Vec::new(),
        spans: Vec::with_capacity(3 * body.binds.len() / 2),
        arguments: Vec::with_capacity(body.insts.len() / 16),
        journal: Journal::with_room(body),
        since: vec![0; if recomputes { program.cells.memory.index() + 1 } else { 0 }].into(),
        inputs: Vec::new(),
    };
    let mut previous = State::EMPTY;
    for (block, states) in solution.states.iter() {
        walk.cause = Cause::Edge(block);
        solution.store.differences(previous, states.start, &mut |cell, _, new| walk.set(cell, new));
        body.blocks[block].insts.clone().for_each(|inst| walk.step(Inst::new(inst)));
        previous = states.end;
    }
    walk.finish(solution.root_count)
}

struct Walk<'a> {
    body: &'a Body,
    program: &'a Program,
    options: &'a Options,
    builder: LocationBuilder<'a>,
    holders: Holders<'a>,
    scopes: OpenScopes<'a>,
    pieces: IdVec<Piece, PieceState>,
    /// Where each span takes the words of its piece from.
    chosen: Vec<Choice>,
    /// For each word of a piece: the cell to keep using while it is right.
    preferred: Vec<Option<Cell>>,
    users: Lists<Cell>,
    waiters: Lists<Root>,
    suspended: Lists<ScopeId>,
    /// The pieces to examine before the next position.
    queue: Vec<Piece>,
    choices: Vec<Choice>,
    cause: Cause,
    /// The arguments of the call that is about to run.
    passed: Vec<(Reg, Value)>,
    spans: Vec<Span>,
    arguments: Vec<Argument>,
    journal: Journal,
    /// When each readable cell, and memory, got its value. Empty if nothing can be recomputed.
    since: IdVec<Cell, u32>,
    /// Those of the computation or store that is about to run; unknown if too few bits are.
    inputs: Vec<Value>,
}

#[derive(Clone, Copy, Default)]
struct PieceState {
    /// The index of the span that has not ended yet.
    open: Option<u32>,
    status: Status,
    /// The last change to the piece's own shape, or else the first to anything that it uses.
    cause: Option<Cause>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Current,
    Queued,
    Suspended,
}

#[derive(Clone, Copy)]
enum Cause {
    Inst(Inst),
    Edge(Block),
}

impl Values for Walk<'_> {
    #[inline]
    fn get(&self, cell: Cell) -> Value {
        self.holders.values[cell]
    }

    #[inline]
    fn set(&mut self, cell: Cell, value: Value) {
        let old = self.holders.values[cell];
        if old == value {
            return;
        }
        if cell.index() < self.since.len() {
            self.end_stay(cell);
        }
        if cell.index() < self.program.cells.readable.len() {
            self.holders.replace(cell, value);
            while let Some(piece) = self.users.pop(cell) {
                self.enqueue(piece);
            }
            while let Some(piece) = self.waiters.pop(value.root()) {
                self.enqueue(piece);
            }
        } else {
            self.holders.values[cell] = value;
            if let Some(piece) = self.program.pieces.owner(cell) {
                self.enqueue(piece);
                let is_plain = self.program.pieces.data[piece].is_plain;
                if old.root() == Root::SHAPE || is_plain && !value.is_known() {
                    self.pieces[piece].cause = Some(self.cause);
                }
            }
        }
    }
}

impl Walk<'_> {
    #[inline]
    fn step(&mut self, inst: Inst) {
        if let Some(scope) = self.body.insts[inst].scope {
            let at = Position::before(inst);
            self.scopes.enter(scope, at, |opened| {
                while let Some(piece) = self.suspended.pop(opened) {
                    self.pieces[piece].status = Status::Queued;
                    self.queue.push(piece);
                }
            });
            self.update_queued(at);
        }
        self.cause = Cause::Inst(inst);
        let program = self.program;
        for index in program.ops_of(inst.index()..inst.index() + 1) {
            program.apply(index, self);
            match program.ops[index] {
                Op::Read(read) if self.options.follow_binds => self.follow(read.to, read.from),
                Op::Argument(cell, register) => self.passed.push((register, self.get(cell))),
                Op::Call => self.call(inst),
                Op::Input(cell, width) => {
                    let value = Some(self.get(cell)).filter(|it| it.width() >= width);
                    self.inputs.push(value.unwrap_or(Value::UNKNOWN));
                }
                Op::Compute(_, computation) => self.record_result(index, computation),
                Op::Store { offset, bytes } => self.record_store(index, offset, bytes),
                _ => {}
            }
        }
        self.passed.clear();
    }

    #[inline]
    fn end_stay(&mut self, cell: Cell) {
        let (value, now) = (self.get(cell), self.journal.positions.len() as u32);
        let time = std::mem::replace(&mut self.since[cell], now)..now;
        if value.root().index() >= Root::FIRST_FREE && !time.is_empty() {
            self.journal.stays.push(Stay { cell, value, time });
        }
    }

    fn record_result(&mut self, op: usize, computation: u32) {
        if self.inputs.iter().all(|it| it.is_known()) {
            let (root, inputs) =
                (self.program.new_value(op).root(), self.journal.inputs.len() as u32);
            self.journal.results.push(recompute::Result { root, computation, inputs });
            self.journal.inputs.append(&mut self.inputs);
        }
        self.inputs.clear();
    }

    fn record_store(&mut self, op: usize, offset: i32, bytes: u8) {
        let (before, after) = (self.inputs[0].root(), self.program.new_value(op).root());
        let base = Some(self.inputs[1]).filter(|it| it.is_known());
        if let Some(address) = base.map(|it| it.plus(offset, it.width())).filter(|it| it.is_known())
        {
            let value = self.inputs.get(2).copied().unwrap_or(Value::UNKNOWN);
            self.journal.stores.push(Store { before, after, address, bytes, value });
        }
        self.inputs.clear();
    }

    fn follow(&mut self, word: Cell, place: Cell) {
        if let Some(piece) = self.program.pieces.owner(word) {
            self.preferred[word.index()] = self.program.cells.readable.get(place).map(|_| place);
            self.enqueue(piece);
        }
    }

    fn call(&mut self, inst: Inst) {
        if self.body.insts[inst].scope.is_some() {
            self.update_queued(Position::inside(inst));
        }
        for (register, value) in self.passed.drain(..) {
            let bits = self.builder.machine.registers.bits(register);
            let choice = self.holders.choose(value.plus(0, Width::covering(bits)), None);
            if let Some(operand) =
                choice.filter(|_| value.is_known() && value.width().bits() >= bits)
                && let Some(value) = self.builder.operand(&[operand], bits)
            {
                self.arguments.push(Argument { inst, register, value });
            }
        }
    }

    #[inline]
    fn enqueue(&mut self, piece: Piece) {
        let state = &mut self.pieces[piece];
        if state.status == Status::Current {
            state.status = Status::Queued;
            state.cause = Some(self.cause);
            self.queue.push(piece);
        }
    }

    #[inline]
    fn update_queued(&mut self, at: Position) {
        self.journal.positions.push(at);
        while let Some(piece) = self.queue.pop() {
            self.pieces[piece].status = Status::Current;
            self.update(piece, at);
        }
    }

    /// The number of the piece's shape, if it is bound.
    #[inline]
    fn shape_of(&self, piece: Piece) -> Option<u32> {
        let data = &self.program.pieces.data[piece];
        let first = Some(self.get(Cell::new(data.cells().start))).filter(|it| it.is_known())?;
        if data.is_plain { self.program.last_shapes[piece] } else { Some(first.offset() as u32) }
    }

    fn update(&mut self, piece: Piece, at: Position) {
        let (shape, open) = (self.shape_of(piece), self.pieces[piece].open);
        if shape.is_none() && open.is_none() {
            return;
        }
        let scope = self.scope_of(piece);
        let visible = self.scopes.is_open(scope);
        let located =
            shape.filter(|&shape| (visible || open.is_some()) && self.choose(piece, shape));
        if let Some(open) = open {
            let span = &self.spans[open as usize];
            if located == Some(span.shape)
                && self.chosen[span.choices as usize..].starts_with(&self.choices)
            {
                return;
            }
            let reason = match self.pieces[piece].cause {
                _ if located.is_some() && !self.choices.iter().any(is_lost) => End::Replaced,
                Some(Cause::Edge(block)) => End::Join(block),
                Some(Cause::Inst(inst)) if shape.is_some() => End::Overwritten(inst),
                Some(Cause::Inst(inst)) => End::Unbound(inst),
                None => End::EndOfCode,
            };
            self.close(piece, at, reason);
        }
        if !visible && shape.is_some() {
            self.pieces[piece].status = Status::Suspended;
            self.suspended.push(scope, piece);
        } else if let Some(shape) = located {
            self.pieces[piece].open = Some(self.spans.len() as u32);
            let (choices, reason) = (self.chosen.len() as u32, End::EndOfCode);
            self.spans.push(Span { piece, shape, choices, start: at, end: at, reason });
            self.choices.iter().for_each(|&choice| self.chosen.push(choice));
        }
    }

    /// Fills `choices` with a source for each word, and subscribes the piece to changes in those
    /// sources.
    #[inline]
    fn choose(&mut self, piece: Piece, shape: u32) -> bool {
        let first = self.program.pieces.data[piece].words().start;
        let prefers_memory = self.body.prefers_memory[self.program.pieces.data[piece].variable];
        self.choices.clear();
        for word in first..first + self.program.shapes[shape as usize].words {
            let value = self.get(Cell::new(word));
            let preferred = match self.choices.last() {
                Some(&before) => self.builder.preferred_after(before, self.preferred[word]),
                None => self.preferred[word],
            };
            let in_memory =
                prefers_memory.then(|| self.holders.in_memory(value, preferred)).flatten();
            let choice = match in_memory.or_else(|| self.holders.choose(value, preferred)) {
                choice if self.since.is_empty() || value.root().index() < Root::FIRST_FREE => {
                    choice
                }
                Some(Choice::Root { root, .. }) if self.program.is_entry_value(root) => {
                    Some(Choice::Lost(value))
                }
                choice => choice.or(Some(Choice::Lost(value))),
            };
            if let Some(Choice::Cell { cell, .. }) = choice {
                self.preferred[word] = Some(cell);
                self.users.push(cell, piece);
            }
            let could_be_better = match choice {
                Some(Choice::Cell { .. }) => prefers_memory && in_memory.is_none(),
                _ => true,
            };
            if could_be_better && value.root().index() >= Root::FIRST_FREE {
                self.waiters.push(value.root(), piece);
            }
            let Some(choice) = choice else { return false };
            self.choices.push(choice);
        }
        true
    }

    #[inline]
    fn close(&mut self, piece: Piece, at: Position, reason: End) {
        let Some(open) = self.pieces[piece].open.take() else { return };
        let left = self.scopes.left_before(self.scope_of(piece), at);
        let span = &mut self.spans[open as usize];
        (span.end, span.reason) = left.map_or((at, reason), |left| (left, End::OutOfScope));
    }

    #[inline]
    fn scope_of(&self, piece: Piece) -> ScopeId {
        scope_of(self.body, self.options, self.program.pieces.data[piece].variable)
    }

    fn finish(mut self, root_count: usize) -> Output {
        let end = Position::before(Inst::new(self.body.insts.len()));
        for piece in (0..self.pieces.len()).map(Piece::new) {
            self.close(piece, end, End::EndOfCode);
        }
        for cell in (0..self.since.len()).map(Cell::new) {
            self.end_stay(cell);
        }
        let Walk { body, options, builder, journal, spans, chosen, arguments, .. } = self;
        let runs = self.scopes.into_runs(end);
        let spans = Spans { body, options, builder, journal, runs, spans, chosen };
        Output { ranges: spans.into_ranges(root_count), arguments }
    }
}

fn is_lost(choice: &Choice) -> bool {
    matches!(choice, Choice::Lost(_))
}

/// A stack of pieces for each key, all in one vector.
struct Lists<K> {
    /// One more than the index of the top entry, or 0.
    tops: IdVec<K, u32>,
    entries: Vec<(Piece, u32)>,
}

impl<K: Id> Lists<K> {
    fn new(keys: usize, pushes: usize) -> Lists<K> {
        Lists { tops: vec![0; keys].into(), entries: Vec::with_capacity(pushes) }
    }

    #[inline]
    fn push(&mut self, key: K, piece: Piece) {
        self.entries.push((piece, self.tops[key]));
        self.tops[key] = self.entries.len() as u32;
    }

    #[inline]
    fn pop(&mut self, key: K) -> Option<Piece> {
        let (piece, below) = self.entries[self.tops[key].checked_sub(1)? as usize];
        self.tops[key] = below;
        Some(piece)
    }
}
