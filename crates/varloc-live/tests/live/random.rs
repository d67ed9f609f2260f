//! Random control-flow graphs, irreducible ones too, judged by the checker.

use crate::listing::{Listing, Step};
use fastrand::Rng;
use varloc_core::{Computation, Operator, Reg, Source};
use varloc_expr::Fragment;
use varloc_live::{
    Block, EdgeFact, Input, Inst, Label, Machine, Options, Output, Place, Position, analyze, check,
};

const VARIABLES: usize = 5;

struct Generator {
    random: Rng,
    word_bits: u32,
    computes: bool,
}

impl Generator {
    fn place(&mut self) -> Place {
        let word = self.word_bits as u16 / 8;
        let is_plain = self.computes && self.random.u8(..4) > 0;
        match self.random.u8(..if is_plain { 9 } else { 16 }) {
            0..9 => Place::Reg(Reg::new(self.random.usize(..6))),
            9..11 => Place::Reg(Reg::new(self.random.usize(6..23))),
            11..14 => {
                Place::Stack { offset: self.random.i32(-2..2) * i32::from(word), bytes: word }
            }
            14 => {
                Place::Stack { offset: self.random.i32(-4..4) * 2, bytes: 1 << self.random.u8(..5) }
            }
            _ => Place::Label { label: Label::new(self.random.usize(..2)), bits: word * 8 },
        }
    }

    /// The label that is a forward reference.
    fn forward_ref(&self) -> Place {
        Place::Label { label: Label::new(2), bits: self.word_bits as u16 }
    }

    fn number(&mut self) -> i64 {
        match self.random.u8(..12) {
            0 => self.random.i64(..),
            1 => (1 << self.random.u32(27..33)) - self.random.i64(0..2),
            2..6 => self.random.i64(-2..3),
            _ => 0,
        }
    }

    fn input(&mut self) -> Input {
        let widths = [1, 8, self.word_bits / 2, self.word_bits * 2];
        let bits = widths.get(self.random.usize(..12)).copied().unwrap_or(self.word_bits);
        let input = match self.random.u8(..12) {
            0 | 1 => Input::constant(self.number() as u64, bits),
            2 => Input::frame_address(self.number(), bits),
            3 => Input::place(self.forward_ref(), bits),
            _ => Input::place(self.place(), bits),
        };
        input.plus(self.number())
    }

    fn fragment(&mut self, variable: usize) -> Option<Fragment> {
        let fragment =
            Fragment { offset: 32 * self.random.u64(..3), bits: 32 << self.random.u8(..2) };
        (variable == 0 && self.random.u8(..5) > 0).then_some(fragment)
    }

    fn computation(&mut self, depth: u32) -> Computation<Place> {
        use Operator::*;
        let widths = [7, 8, 16, self.word_bits / 2, self.word_bits * 2];
        let bits = widths.get(self.random.usize(..24)).copied().unwrap_or(self.word_bits);
        let operators =
            [Add, Add, Sub, Mul, And, Or, Xor, ShiftLeft, LogicalShiftRight, ArithmeticShiftRight];
        let operator = self.random.choice(operators).unwrap();
        match self.random.u8(..if depth == 0 { 1 } else { 9 }) {
            0 => Computation::input(self.place(), bits),
            1..4 => self.computation(depth - 1).apply(operator, self.computation(0)),
            4 => self.computation(depth - 1).with(operator, self.number()),
            5 => self.computation(depth - 1).sign_extend(bits),
            6 => self.computation(depth - 1).zero_extend(bits),
            _ => {
                let base = Computation::input(
                    Place::Reg(Reg::new(self.random.usize(4..6))),
                    self.word_bits,
                );
                base.with(Add, self.random.i64(-8..8)).load(bits)
            }
        }
    }

    fn step(&mut self) -> Step {
        let variable = self.random.usize(..VARIABLES);
        match self.random.u8(..if self.computes { 64 } else { 32 }) {
            32..48 => Step::Compute(self.place(), self.computation(2)),
            48..55 => {
                let (base, from) =
                    (Reg::new(self.random.usize(3..6)), Reg::new(self.random.usize(..9)));
                let from = Some(from).filter(|_| self.random.u8(..4) > 0);
                Step::Store(base, self.random.i32(-12..12), 1 << self.random.u8(..5), from)
            }
            55 => Step::ClobberMemory,
            0..4 => Step::Def(self.place()),
            4 | 5 => Step::Fulfil(self.forward_ref(), self.place()),
            6..16 => Step::Add(self.place(), self.place(), self.number()),
            16..18 => Step::Constant(self.place(), self.number() as u64),
            18 => Step::FrameAddress(self.place(), self.number()),
            19 => Step::ClobberStack(self.random.i64(-20..4)..self.random.i64(-4..12)),
            20 | 21 => Step::Call,
            22 => Step::Unbind(variable, self.fragment(variable)),
            23 => Step::Nop,
            _ => {
                let count = if self.random.u8(..8) == 0 { 2 } else { 1 };
                let inputs = (0..count).map(|_| self.input()).collect();
                let bind = if count == 2 { Step::BindSum } else { Step::Bind };
                bind(variable, self.fragment(variable), inputs)
            }
        }
    }
}

fn function(seed: u64) -> Listing {
    let word_bits = if seed.is_multiple_of(2) { 32 } else { 64 };
    let mut generator =
        Generator { random: Rng::with_seed(seed), word_bits, computes: seed % 4 < 2 };
    let mut random = generator.random.fork();
    let mut listing = Listing::new(word_bits, VARIABLES);
    let blocks = random.usize(1..10);
    for block in 0..blocks {
        let mut steps = Vec::new();
        if block == 0 {
            // Otherwise most paths would reach a join with no variable bound.
            let register = |variable| Input::place(Place::Reg(Reg::new(variable)), word_bits);
            steps.extend((0..VARIABLES).map(|it| Step::Bind(it, None, vec![register(it)])));
        }
        for _ in 0..random.usize(..9) {
            steps.push(generator.step());
            if let Some(&Step::Compute(to, ref value)) = steps.last()
                && random.bool()
            {
                let input = Input::place(to, value.bits());
                steps.push(Step::Bind(random.usize(..VARIABLES), None, vec![input]));
            }
        }
        let mut successors: Vec<_> =
            (0..random.usize(..2)).map(|_| random.usize(..blocks)).collect();
        successors.extend(Some(block + 1).filter(|&next| next < blocks && random.u8(..8) > 0));
        if let [taken, _] = successors[..]
            && random.bool()
        {
            let fact =
                EdgeFact::equals(Block::new(taken), Reg::new(random.usize(..8)), random.u64(..2));
            listing.facts.insert(Block::new(block), fact);
        }
        listing.block(steps, &successors);
    }
    listing.parents = vec![0, 0, 1, 0];
    listing.variable_scopes = (0..VARIABLES).map(|_| random.usize(..4)).collect();
    listing.steps.iter_mut().for_each(|(_, scope)| *scope = random.usize(..4));
    listing
}

fn machine<'a>(listing: &'a Listing, entry_values: &'a [Reg], seed: u64) -> Machine<'a> {
    let mut machine = Machine::new(&listing.registers);
    machine.entry_values = entry_values;
    machine.big_endian = seed.is_multiple_of(3);
    machine
}

#[test]
fn every_range_passes_the_checker() {
    let (mut ranges, mut computed, mut loaded) = (0, 0, 0);
    for seed in 0..std::env::var("VARLOC_FUNCTIONS").map_or(3000, |it| it.parse().unwrap()) {
        let listing = function(seed);
        let entry_values = [listing.reg("r0"), listing.reg("r1")];
        let machine = machine(&listing, &entry_values, seed);
        let mut options = Options::default();
        options.prune_by_scope = seed % 5 != 0;
        options.follow_binds = seed % 7 == 0;
        let output = analyze(&listing, &machine, &options).unwrap();
        if let Err(error) = check(&listing, &machine, &output, seed) {
            panic!("seed {seed}: {error:?}\n{:#?}\n{:?}", listing.steps, listing.blocks);
        }
        ranges += output.ranges.len();
        for range in &output.ranges {
            computed += usize::from(range.location.reads(&|it| matches!(it, Source::Computed(_))));
            loaded += usize::from(range.location.reads(&|it| matches!(it, Source::Memory(_))));
        }
    }
    assert!(ranges > 10_000, "only {ranges} ranges were judged");
    assert!(computed > 100 && loaded > 50, "only {computed} were computed and {loaded} loaded");
}

#[test]
fn pruning_loses_nothing_inside_a_scope() {
    for seed in 0..1000 {
        let listing = function(seed);
        let machine = machine(&listing, &[], seed);
        let mut options = Options::default();
        let pruned = analyze(&listing, &machine, &options).unwrap();
        options.prune_by_scope = false;
        let full = analyze(&listing, &machine, &options).unwrap();
        for (index, (step, scope)) in listing.steps.iter().enumerate() {
            let open = [*scope, listing.parents[*scope], 0];
            let at = Position::before(Inst::new(index));
            let shown = |output: &Output| -> Vec<_> {
                (output.ranges.iter())
                    .filter(|range| (range.start..range.end).contains(&at))
                    .filter(|range| open.contains(&listing.variable_scopes[range.variable.index()]))
                    .map(|range| (range.variable, range.location.expr.fragment()))
                    .collect()
            };
            if !matches!(step, Step::Bind(..) | Step::BindSum(..) | Step::Unbind(..)) {
                assert_eq!(shown(&pruned), shown(&full), "seed {seed}, instruction {index}");
            }
        }
    }
}

/// Each block leaves a 32-bit variable in `r3`, after moves of either width.
#[test]
fn a_value_that_is_in_one_register_at_every_join_is_never_lost() {
    for seed in 0..1000 {
        let mut random = Rng::with_seed(seed);
        let mut listing = Listing::new(64, 1);
        let [r3, r4, h3, h4] = ["r3", "r4", "h3", "h4"].map(|it| Place::Reg(listing.reg(it)));
        let slot = Place::Stack { offset: -8, bytes: 4 };
        let bind = Step::Bind(0, None, vec![Input::place(r3, 32)]);
        listing.block([bind.clone()], &[1]);
        let blocks = random.usize(2..12);
        for block in 1..blocks {
            let through = |to, from, back| {
                vec![Step::Add(to, from, 0), Step::Def(r3), Step::Add(r3, back, 0), Step::Nop]
            };
            let steps = match random.u8(..6) {
                0 => vec![Step::Nop, Step::Def(r3), bind.clone()],
                1 => through(r4, h3, h4),
                2 => through(r4, r3, r4),
                3 => through(slot, h3, slot),
                _ => vec![Step::Nop],
            };
            let mut successors = vec![random.usize(1..blocks)];
            successors.extend(Some(block + 1).filter(|&next| next < blocks));
            listing.block(steps, &successors);
        }
        let machine = Machine::new(&listing.registers);
        let output = analyze(&listing, &machine, &Options::default()).unwrap();
        check(&listing, &machine, &output, seed).unwrap();
        for (index, (step, _)) in listing.steps.iter().enumerate() {
            let at = Position::before(Inst::new(index));
            let is_located = output.ranges.iter().any(|it| (it.start..it.end).contains(&at));
            assert!(is_located || !matches!(step, Step::Nop), "seed {seed}, instruction {index}");
        }
    }
}

#[test]
fn the_checker_notices_ignored_defs() {
    let caught = (0..300).filter(|&seed| {
        let listing = function(seed);
        let mut careless = listing.clone();
        for (step, _) in &mut careless.steps {
            if matches!(step, Step::Def(_)) {
                *step = Step::Nop;
            }
        }
        let machine = machine(&listing, &[], seed);
        let output = analyze(&careless, &machine, &Options::default()).unwrap();
        check(&listing, &machine, &output, seed).is_err()
    });
    assert!(caught.count() > 50);
}

#[test]
fn the_checker_notices_a_wrong_computation_and_an_ignored_store() {
    let caught = |spoil: fn(Step) -> Step| {
        let is_caught = |&seed: &u64| {
            let listing = function(seed * 4);
            let mut careless = listing.clone();
            careless.steps.iter_mut().for_each(|(step, _)| *step = spoil(step.clone()));
            let machine = machine(&listing, &[], seed);
            let output = analyze(&careless, &machine, &Options::default()).unwrap();
            check(&listing, &machine, &output, seed).is_err()
        };
        (0..300).filter(is_caught).count()
    };
    let off_by_one = |step| match step {
        Step::Compute(to, value) => Step::Compute(to, value.with(Operator::Add, 1)),
        _ => step,
    };
    assert!(caught(off_by_one) > 20);
    assert!(caught(|step| if matches!(step, Step::Store(..)) { Step::Nop } else { step }) > 2);
}

#[test]
fn recomputing_loses_nothing() {
    for seed in (0..2000).step_by(4).flat_map(|it| [it, it + 1]) {
        let listing = function(seed);
        let entry_values = [listing.reg("r0")];
        let (machine, mut options) = (machine(&listing, &entry_values, seed), Options::default());
        options.prune_by_scope = false;
        let with = analyze(&listing, &machine, &options).unwrap();
        options.recomputes = false;
        for range in analyze(&listing, &machine, &options).unwrap().ranges {
            let has_it = |it: &varloc_live::LiveRange| {
                it.variable == range.variable && (it.start..it.end).contains(&range.start)
            };
            assert!(with.ranges.iter().any(has_it), "seed {seed}: {range:?}");
        }
    }
}
