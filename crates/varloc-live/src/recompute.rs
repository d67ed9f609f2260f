//! Finds locations for values that no place holds, from what the host says its instructions compute.
//!
//! The walk in `ranges` keeps a [`Journal`]. Roots are like the values of SSA form: a state holds
//! only the latest value of each. So a formula among roots is true wherever they are held, and
//! `varloc-source` can search the formulas as it does those of a source.

use crate::body::Body;
use crate::locate::{Choice, LocationBuilder};
use crate::value::{Cell, Root, Value};
use crate::{Place, Position};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ops::Range;
use varloc_core::{Computation, IdVec, Operand, Operator, Source, Step, StepKind};
use varloc_source::varloc_salvage::{Binary, Cast};
use varloc_source::{Graph, Node, Op, Places, Recomputer, Term};

/// How many instructions away from a lost value its sources are looked for.
const MAX_DISTANCE: u8 = 4;
/// How many of the instructions that read a value are tried as its source.
const MAX_USERS: usize = 6;
/// How many stores to other bytes a load is followed across.
const MAX_STORES: usize = 8;
/// Accesses that are further apart are not compared, so that no distance wraps.
const MAX_GAP: i64 = 1 << 12;

/// What the walk has seen. Its clock counts the positions at which a debugger can stop.
pub(crate) struct Journal {
    pub(crate) positions: Vec<Position>,
    pub(crate) inputs: Vec<Value>,
    pub(crate) results: Vec<Result>,
    pub(crate) stores: Vec<Store>,
    pub(crate) stays: Vec<Stay>,
}

impl Journal {
    pub(crate) fn with_room(body: &Body) -> Journal {
        let count = body.computations.len();
        Journal {
            positions: Vec::with_capacity(body.insts.len()),
            inputs: Vec::with_capacity(2 * count),
            results: Vec::with_capacity(count),
            stores: Vec::with_capacity(count / 2),
            stays: Vec::with_capacity(5 * count),
        }
    }
}

/// One of the host's computations, as it ran.
pub(crate) struct Result {
    pub(crate) root: Root,
    /// An index into [`Body::computations`].
    pub(crate) computation: u32,
    /// The first of its [`Journal::inputs`]: one for each input and load, in the order of its steps.
    pub(crate) inputs: u32,
}

pub(crate) struct Store {
    /// The roots of memory.
    pub(crate) before: Root,
    pub(crate) after: Root,
    pub(crate) address: Value,
    pub(crate) bytes: u8,
    pub(crate) value: Value,
}

/// The time for which a cell has held a value.
pub(crate) struct Stay {
    pub(crate) cell: Cell,
    pub(crate) value: Value,
    pub(crate) time: Range<u32>,
}

/// The operand that gives a value, if any, and the first later time at which that may change.
pub(crate) struct Found {
    pub(crate) operand: Option<Operand>,
    pub(crate) end: u32,
}

/// The formulas near the lost values, and the places of the values in them.
pub(crate) struct Formulas {
    graph: Graph,
    places: Places,
    recomputer: Recomputer,
    /// The lost values that have any formula.
    lost: FxHashMap<Value, Node>,
}

impl Formulas {
    pub(crate) fn new(
        body: &Body,
        journal: &Journal,
        builder: &LocationBuilder<'_>,
        root_count: usize,
        lost: impl Iterator<Item = Value>,
    ) -> Formulas {
        let word_bits = builder.program.word.bits();
        let mut maker = Maker {
            body,
            journal,
            word_bits,
            index: Index::new(body, journal, root_count),
            graph: Graph::with_capacity(journal.results.len()),
            nodes: Vec::with_capacity(journal.results.len()),
            numbers: vec![0; root_count].into(),
            pending: VecDeque::new(),
            is_explained: vec![false; root_count].into(),
        };
        let mut nodes = FxHashMap::default();
        for value in lost {
            if maker.index.has_formula(value.root()) {
                nodes.entry(value).or_insert_with(|| maker.source(value, value.width().bits(), 0));
            }
        }
        while let Some((root, distance)) = maker.pending.pop_front() {
            maker.explain(root, distance);
        }
        let places = maker.places(builder);
        let recomputer = Recomputer::new(word_bits, builder.machine.big_endian);
        Formulas { graph: maker.graph, places, recomputer, lost: nodes }
    }

    /// `None` if the value has no formula.
    pub(crate) fn find(&mut self, value: Value, time: u32) -> Option<Found> {
        let node = *self.lost.get(&value)?;
        let mut found = self.recomputer.value(&self.graph, &self.places, &[node], time.into());
        let whole = found.locations.pop().filter(|it| it.expr.fragment().is_none());
        let operand = whole.map(|it| Operand::computed(it, value.width().bits()));
        Some(Found { operand, end: found.end.try_into().unwrap_or(u32::MAX) })
    }
}

/// The journal's entries by root.
struct Index {
    results: IdVec<Root, Option<u32>>,
    /// What a root can be had back from, sorted.
    users: Vec<(Root, User)>,
    /// The stores by the memory that they change, sorted.
    stores: Vec<(Root, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum User {
    Result(u32),
    Store(u32),
}

impl Index {
    fn new(body: &Body, journal: &Journal, root_count: usize) -> Index {
        let mut results = IdVec::from(vec![None; root_count]);
        let mut users = Vec::with_capacity(journal.results.len() + journal.stores.len());
        let mut stores = Vec::with_capacity(journal.stores.len());
        for (result, number) in journal.results.iter().zip(0..) {
            results[result.root] = Some(number);
            let computation = &body.computations[result.computation as usize];
            if can_be_undone(computation.steps()) {
                let inputs = &journal.inputs[result.inputs as usize..][..input_count(computation)];
                users.extend(inputs.iter().map(|it| (it.root(), User::Result(number))));
            }
        }
        for (store, number) in journal.stores.iter().zip(0..) {
            users.extend(
                store.value.is_known().then_some((store.value.root(), User::Store(number))),
            );
            stores.push((store.before, number));
        }
        users.sort_unstable();
        stores.sort_unstable();
        Index { results, users, stores }
    }

    fn has_formula(&self, root: Root) -> bool {
        self.results[root].is_some() || entries(&self.users, root).next().is_some()
    }
}

fn entries<T: Copy>(table: &[(Root, T)], root: Root) -> impl Iterator<Item = T> {
    let later = &table[table.partition_point(|it| it.0 < root)..];
    later.iter().take_while(move |it| it.0 == root).map(|it| it.1)
}

pub(crate) fn input_count(computation: &Computation<Place>) -> usize {
    let reads = |it: &&Step<Place>| matches!(it.kind, StepKind::Input(_) | StepKind::Load);
    computation.steps().iter().filter(reads).count()
}

fn can_be_undone(steps: &[Step<Place>]) -> bool {
    let is_cast =
        |it: &&Step<Place>| matches!(it.kind, StepKind::ZeroExtend | StepKind::SignExtend);
    let last = steps.iter().rfind(|it| !is_cast(it)).map(|it| it.kind);
    matches!(
        last,
        Some(StepKind::Apply(Operator::Add | Operator::Sub | Operator::Xor | Operator::Mul))
    )
}

/// Puts the formulas into a graph, nearest first.
struct Maker<'a> {
    body: &'a Body,
    journal: &'a Journal,
    word_bits: u32,
    index: Index,
    graph: Graph,
    /// Each root as a whole word, and then its narrower parts.
    nodes: Vec<SmallVec<[Node; 4]>>,
    /// One more than each root's index in `nodes`, or 0.
    numbers: IdVec<Root, u32>,
    pending: VecDeque<(Root, u8)>,
    is_explained: IdVec<Root, bool>,
}

impl Maker<'_> {
    #[inline]
    fn nodes_of(&self, root: Root) -> &[Node] {
        self.numbers[root].checked_sub(1).map_or(&[], |it| &self.nodes[it as usize])
    }

    /// The low bits of a root.
    fn low(&mut self, root: Root, bits: u32) -> Node {
        let graph = &mut self.graph;
        if self.numbers[root] == 0 {
            self.nodes.push(SmallVec::from_buf_and_len([graph.leaf(self.word_bits, false); 4], 1));
            self.numbers[root] = self.nodes.len() as u32;
        }
        let known = &mut self.nodes[self.numbers[root] as usize - 1];
        known.iter().copied().find(|&it| graph.bits(it) == bits).unwrap_or_else(|| {
            known.push(graph.slice(known[0], 0, bits));
            known[known.len() - 1]
        })
    }

    /// The low bits of a value, which may itself have to be computed.
    fn source(&mut self, value: Value, bits: u32, distance: u8) -> Node {
        let (root, offset) = (value.root(), i128::from(value.offset()).cast_unsigned());
        if root == Root::ZERO {
            return self.graph.constant(offset, bits);
        }
        if distance <= MAX_DISTANCE && !std::mem::replace(&mut self.is_explained[root], true) {
            self.pending.push_back((root, distance));
        }
        let base = self.low(root, bits);
        let sum =
            if offset == 0 { base } else { self.graph.with_constant(Binary::Add, base, offset) };
        if sum != base {
            let constant = self.graph.constant(offset, bits);
            self.define(base, Op::Binary(Binary::Sub), &[sum, constant]);
        }
        sum
    }

    fn define(&mut self, node: Node, op: Op, operands: &[Node]) {
        if let Some(term) = Term::new(op, operands) {
            self.graph.define(node, term, None);
        }
    }

    fn explain(&mut self, root: Root, distance: u8) {
        if let Some(number) = self.index.results[root] {
            let value = self.result(number, distance + 1);
            let bits = self.graph.bits(value);
            let own = self.low(root, bits);
            self.define(own, Op::Same, &[value]);
        }
        let users: SmallVec<[_; MAX_USERS]> =
            entries(&self.index.users, root).take(MAX_USERS).collect();
        for user in users {
            match user {
                User::Result(number) => {
                    let value = self.result(number, distance + 1);
                    let is_widened = |it: &Term| {
                        matches!(it.op, Op::Cast(_))
                            && self.graph.bits(it.operands()[0]) < self.graph.bits(value)
                    };
                    let value = self
                        .graph
                        .term(value)
                        .filter(is_widened)
                        .map_or(value, |it| it.operands()[0]);
                    let user = self
                        .low(self.journal.results[number as usize].root, self.graph.bits(value));
                    if let Some(term) = self.graph.term(value) {
                        self.graph.invert(user, term, |_| ());
                    }
                }
                User::Store(number) => {
                    let Store { after, address, bytes, value, .. } =
                        self.journal.stores[number as usize];
                    let bits = u32::from(bytes) * 8;
                    let (address, value) = (
                        self.source(address, self.word_bits, distance + 1),
                        self.source(value, bits, distance),
                    );
                    self.keep_in_memory(value, address, after);
                }
            }
        }
    }

    fn result(&mut self, number: u32, distance: u8) -> Node {
        let (journal, result) = (self.journal, &self.journal.results[number as usize]);
        let mut inputs = journal.inputs[result.inputs as usize..].iter().copied();
        let mut stack = SmallVec::<[Node; 4]>::new();
        for step in self.body.computations[result.computation as usize].steps() {
            let bits = step.bits.into();
            let mut pop = || stack.pop().expect("a computation is well formed");
            let mut input = || inputs.next().expect("the journal has each input");
            let node = match step.kind {
                StepKind::Input(_) => self.source(input(), bits, distance),
                StepKind::Constant(value) => {
                    self.graph.constant(i128::from(value).cast_unsigned(), bits)
                }
                StepKind::ZeroExtend => {
                    self.graph.compute(Op::Cast(Cast::Unsigned), bits, &[pop()])
                }
                StepKind::SignExtend => self.graph.compute(Op::Cast(Cast::Signed), bits, &[pop()]),
                StepKind::Apply(operator) => {
                    let (right, left) = (pop(), pop());
                    self.apply(operator, left, right)
                }
                StepKind::Load => {
                    let address =
                        self.graph.compute(Op::Cast(Cast::Unsigned), self.word_bits, &[pop()]);
                    let value = self.graph.leaf(bits, false);
                    self.keep_in_memory(value, address, input().root());
                    value
                }
            };
            stack.push(node);
        }
        stack[0]
    }

    fn apply(&mut self, operator: Operator, left: Node, right: Node) -> Node {
        let bits = self.graph.bits(left);
        let (op, is_shift) = match operator {
            Operator::Add => (Binary::Add, false),
            Operator::Sub => (Binary::Sub, false),
            Operator::Mul => (Binary::Mul, false),
            Operator::And => (Binary::And, false),
            Operator::Or => (Binary::Or, false),
            Operator::Xor => (Binary::Xor, false),
            Operator::ShiftLeft => (Binary::ShiftLeft, true),
            Operator::LogicalShiftRight => (Binary::LogicalShiftRight, true),
            Operator::ArithmeticShiftRight => (Binary::ArithmeticShiftRight, true),
        };
        let right = if is_shift {
            self.graph.with_constant(Binary::UnsignedRem, right, bits.into())
        } else {
            right
        };
        self.graph.compute(Op::Binary(op), bits, &[left, right])
    }

    /// Says that a value is at an address in one state of memory, and in those that follow from it
    /// by stores to other bytes of the same object.
    fn keep_in_memory(&mut self, value: Node, address: Node, memory: Root) {
        let (base, offset) = self.graph.split_sum(address);
        let unused = 64 - self.word_bits;
        let mut states = SmallVec::<[Root; MAX_STORES + 1]>::from_slice(&[memory]);
        let mut done = 0;
        while let Some(&state) = states.get(done) {
            done += 1;
            let node = self.low(state, self.word_bits);
            self.define(value, Op::Load, &[address, node]);
            let misses = |store: &&Store| {
                let gap = i64::from(store.address.offset()).wrapping_sub(offset as i64) << unused
                    >> unused;
                self.nodes_of(store.address.root()).first().is_some_and(|&it| Some(it) == base)
                    && (-MAX_GAP..MAX_GAP).contains(&gap)
                    && (gap + i64::from(store.bytes) <= 0
                        || gap * 8 >= self.graph.bits(value).into())
            };
            let stores = entries(&self.index.stores, state).take(MAX_STORES);
            let later = stores.map(|it| &self.journal.stores[it as usize]).filter(misses);
            let room = MAX_STORES + 1 - states.len();
            states.extend(later.map(|it| it.after).take(room));
        }
    }

    fn places(&self, builder: &LocationBuilder<'_>) -> Places {
        let mut places = Vec::with_capacity(2 * self.nodes.len());
        let mut add = |root, time: Range<u64>, choice, known| {
            for &node in self.nodes_of(root) {
                let bits = self.graph.bits(node);
                let operand = match choice {
                    // No location names the state of memory, but a load is right only while it lasts.
                    Choice::Cell { cell, .. } if cell == builder.program.cells.memory => {
                        Some(Operand::new(Source::Constant(0), bits))
                    }
                    _ => (bits <= known).then(|| builder.word(choice, bits)).flatten(),
                };
                if let Some(operand) = operand {
                    places.push((node, time.clone(), operand));
                }
            }
        };
        for root in builder.program.roots_without_place() {
            add(root, 0..u64::MAX, Choice::Root { root, addend: 0 }, self.word_bits);
        }
        let stays = self.journal.stays.iter().filter(|it| self.numbers[it.value.root()] != 0);
        for &Stay { cell, value, ref time } in stays {
            let choice = Choice::Cell { cell, addend: value.offset().wrapping_neg() };
            add(value.root(), time.start.into()..time.end.into(), choice, value.width().bits());
        }
        places.into_iter().collect()
    }
}
