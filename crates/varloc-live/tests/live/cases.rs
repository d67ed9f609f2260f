//! The ranges that the analysis must find, each on the smallest function that shows the case.

use crate::listing::Listing;
use crate::listing::Step::{self, Add, Bind, Call, Constant, Def, Nop, Unbind};
use pretty_assertions::assert_eq;
use varloc_core::Reg;
use varloc_expr::Fragment;
use varloc_live::{Block, EdgeFact, HostError, Input, Machine, Options, Output, Place, Position};

const fn r(number: usize) -> Place {
    Place::Reg(Reg::new(number))
}

const fn slot(offset: i32) -> Place {
    Place::Stack { offset, bytes: 4 }
}

fn bind(variable: usize, place: Place) -> Step {
    Bind(variable, None, vec![Input::place(place, 32)])
}

/// Analyzes and checks a function whose `r0` has an entry value.
fn run(listing: &Listing) -> Output {
    let mut machine = Machine::new(&listing.registers);
    let entry_values = [listing.reg("r0")];
    machine.entry_values = &entry_values;
    let output = varloc_live::analyze(listing, &machine, &Options::default()).unwrap();
    varloc_live::check(listing, &machine, &output, 0).unwrap();
    output
}

/// Each range as `variable start..end location reason`, with `*` for the inside of a call.
fn ranges(listing: &Listing) -> Vec<String> {
    let at =
        |at: Position| format!("{}{}", at.inst().index(), if at.is_inside() { "*" } else { "" });
    let output = run(listing);
    let lines = output.ranges.iter().map(|range| {
        let mut location = range.location.clone();
        location.expr = location.expr.with_fragment(None);
        let (variable, location) = (range.variable.index(), location.display(&listing.registers));
        format!("v{variable} {}..{} {location} {:?}", at(range.start), at(range.end), range.reason)
    });
    lines.collect()
}

#[test]
fn a_value_survives_a_spill_and_a_reload() {
    let mut f = Listing::new(32, 1);
    let reload = Add(r(2), slot(-4), 0);
    f.block(
        [bind(0, r(1)), Add(slot(-4), r(1), 0), Def(r(1)), reload, Def(slot(-4)), Def(r(2)), Nop],
        &[],
    );
    assert_eq!(
        ranges(&f),
        ["v0 1..3 r1 Replaced", "v0 3..5 [frame-4] Replaced", "v0 5..6 r2 Overwritten(Inst(5))"]
    );
}

#[test]
fn a_copy_made_before_the_bind_counts() {
    let mut f = Listing::new(32, 1);
    f.block([Add(r(4), r(1), 0), bind(0, r(1)), Call, Nop], &[]);
    assert_eq!(ranges(&f), ["v0 2..4 r4 EndOfCode"]);
}

#[test]
fn a_clobbered_register_ends_inside_the_call() {
    let mut f = Listing::new(32, 2);
    f.block([bind(0, r(0)), bind(1, r(1)), Call, Nop], &[]);
    assert_eq!(
        ranges(&f),
        [
            "v0 2..2* r0 Replaced",
            "v0 2*..4 entry(r0) EndOfCode",
            "v1 2..2* r1 Overwritten(Inst(2))"
        ]
    );
}

#[test]
fn arguments_are_described_by_what_outlives_the_call() {
    let mut f = Listing::new(32, 0);
    f.block([Add(r(0), r(4), 8), Constant(r(1), 7), Call, Call], &[]);
    let arguments = run(&f).arguments.into_iter().map(|argument| {
        varloc_core::Location::of(argument.value).display(&f.registers).to_string()
    });
    assert_eq!(arguments.collect::<Vec<_>>(), ["r4+8", "7"]);
}

#[test]
fn a_loop_keeps_what_it_leaves_alone_and_withdraws_the_rest() {
    let mut f = Listing::new(32, 2);
    f.block([bind(0, r(3)), bind(1, r(4)), Nop], &[1]);
    f.block([Nop], &[2, 3]);
    f.block([Def(r(4))], &[1]);
    f.block([Nop], &[]);
    assert_eq!(ranges(&f), ["v0 2..6 r3 EndOfCode", "v1 2..3 r4 Join(Block(1))"]);
}

#[test]
fn an_irreducible_loop_keeps_a_value() {
    let mut f = Listing::new(32, 1);
    f.block([bind(0, r(3)), Add(r(4), r(3), 0)], &[1, 2]);
    f.block([Def(r(4))], &[2]);
    f.block([Nop], &[1]);
    assert_eq!(ranges(&f), ["v0 1..4 r3 EndOfCode"]);
}

#[test]
fn a_constant_meets_a_register_that_holds_it() {
    let mut f = Listing::new(32, 1);
    f.block([Constant(r(3), 1), Bind(0, None, vec![Input::constant(1, 32)]), Nop], &[1]);
    f.block([Add(r(3), r(3), 1), Nop, bind(0, r(3)), Nop], &[1]);
    assert_eq!(
        ranges(&f),
        [
            "v0 2..3 1 Replaced",
            "v0 3..4 r3 Replaced",
            "v0 4..6 r3-1 Replaced",
            "v0 6..7 r3 EndOfCode"
        ]
    );
}

#[test]
fn a_value_that_a_branch_found_to_be_zero_meets_a_zero() {
    let mut f = Listing::new(32, 2);
    let zero = Bind(1, None, vec![Input::constant(0, 32)]);
    f.block([bind(0, r(3)), zero, Constant(r(4), 0)], &[1, 2]);
    f.block([Add(r(4), r(3), 0), bind(1, r(3)), Def(r(3))], &[2]);
    f.block([Nop], &[]);
    let reach_the_end =
        |f: &Listing| ranges(f).iter().filter(|it| it.ends_with("r4 EndOfCode")).count();
    assert_eq!(reach_the_end(&f), 1);
    f.facts.insert(Block::new(0), EdgeFact::equals(Block::new(2), f.reg("r3"), 0));
    assert_eq!(reach_the_end(&f), 2);
}

#[test]
fn a_distance_holds_round_a_loop() {
    let mut f = Listing::new(32, 1);
    f.block([bind(0, r(3)), Add(r(4), r(3), 4), Def(r(3))], &[1]);
    f.block([Def(r(3)), Add(r(4), r(3), 4), bind(0, r(3)), Def(r(3))], &[1]);
    assert_eq!(ranges(&f)[1], "v0 3..7 r4-4 EndOfCode");
}

#[test]
fn a_pair_is_found_in_pieces_and_whole_again() {
    let mut f = Listing::new(32, 1);
    let pair = Place::Reg(f.reg("p2"));
    let whole = Bind(0, None, vec![Input::place(pair, 64)]);
    let spill = Add(Place::Stack { offset: 8, bytes: 8 }, pair, 0);
    f.block([whole, Nop, spill, Def(r(3)), Def(r(2)), Nop], &[]);
    assert_eq!(
        ranges(&f),
        ["v0 1..4 p2 Replaced", "v0 4..5 r2:[frame+12] Replaced", "v0 5..6 [frame+8] EndOfCode"]
    );
}

#[test]
fn a_narrow_copy_keeps_only_a_narrow_variable() {
    let mut f = Listing::new(64, 2);
    let (from, to) = (Place::Reg(f.reg("h3")), Place::Reg(f.reg("h4")));
    let wide = Bind(1, None, vec![Input::place(r(3), 64)]);
    f.block([bind(0, from), wide, Nop, Add(to, from, 0), Def(r(3)), Nop], &[]);
    assert_eq!(
        ranges(&f),
        ["v0 2..5 r3 Replaced", "v0 5..6 r4 EndOfCode", "v1 2..5 r3 Overwritten(Inst(4))"]
    );
}

#[test]
fn a_fragment_ends_only_those_it_overlaps() {
    let part = |offset, bits| Some(Fragment { offset, bits });
    let input = |number| vec![Input::place(r(number), 32)];
    let mut f = Listing::new(32, 1);
    let (low, high) = (Bind(0, part(0, 32), input(3)), Bind(0, part(32, 32), input(4)));
    f.block([low, high, Nop, Unbind(0, part(40, 8)), Nop], &[]);
    assert_eq!(ranges(&f), ["v0 2..5 r3 EndOfCode", "v0 2..4 r4 Unbound(Inst(3))"]);
}

#[test]
fn a_range_is_cut_to_its_scope() {
    let mut f = Listing::new(32, 1);
    f.block([bind(0, r(3)), Nop, Nop, Nop, Nop, Nop], &[]);
    (f.parents, f.variable_scopes) = (vec![0, 0], vec![1]);
    (f.steps[2].1, f.steps[4].1) = (1, 1);
    assert_eq!(ranges(&f), ["v0 2..5 r3 OutOfScope"]);
}

#[test]
fn thousands_of_variables_cross_thousands_of_branches() {
    const COUNT: usize = 3000;
    let mut f = Listing::new(32, COUNT);
    let spill = |n: usize| [Def(r(3)), bind(n, r(3)), Add(slot(4 * n as i32), r(3), 0)];
    f.block((0..COUNT).flat_map(spill), &[1]);
    for n in 0..COUNT {
        f.block([Def(r(3))], &[2 * n + 2, 2 * n + 3]);
        f.block([Call], &[2 * n + 3]);
    }
    f.block([Nop], &[]);
    let output =
        varloc_live::analyze(&f, &Machine::new(&f.registers), &Options::default()).unwrap();
    let to_the_end = output.ranges.iter().filter(|range| range.end.inst().index() == f.steps.len());
    assert_eq!(to_the_end.count(), COUNT);
}

#[test]
fn a_broken_precondition_is_named() {
    let mut f = Listing::new(32, 0);
    f.block([Nop], &[7]);
    let result = varloc_live::analyze(&f, &Machine::new(&f.registers), &Options::default());
    assert_eq!(result, Err(HostError::Successor(Block::new(0))));

    let two = vec![Input::place(r(0), 32); 2];
    for (step, message) in [
        (Def(r(999)), "instruction 1 names register 999, which does not exist"),
        (bind(5, r(0)), "instruction 1 names variable 5, which does not exist"),
        (
            Bind(0, None, Vec::new()),
            "instruction 1 binds variable 0 to 0 inputs, but an empty expression takes one",
        ),
        (
            Bind(0, None, two),
            "instruction 1 binds variable 0 to 2 inputs, but an empty expression takes one",
        ),
    ] {
        let mut f = Listing::new(32, 1);
        f.block([Nop, step], &[]);
        let result = varloc_live::analyze(&f, &Machine::new(&f.registers), &Options::default());
        assert_eq!(result.unwrap_err().to_string(), message);
    }
}

#[test]
fn a_wide_register_needs_no_names_for_its_parts() {
    let mut f = Listing::new(32, 1);
    let [a, b] = ["a", "b"].map(|name| Place::Reg(f.registers.add(name, 64, None)));
    let whole = |place| Bind(0, None, vec![Input::place(place, 64)]);
    // The low word comes to prefer `b`, while the high one was last in `a`.
    f.block([Def(a), whole(a), Def(b), bind(0, b), Add(a, b, 0), whole(a), Nop], &[]);
    assert_eq!(ranges(&f), ["v0 2..4 a Replaced", "v0 4..6 b Replaced", "v0 6..7 b EndOfCode"]);
}

#[test]
fn a_bind_ahead_of_its_value_waits_for_this_trip_round_the_loop() {
    let label = Place::Label { label: varloc_live::Label::new(0), bits: 32 };
    let mut f = Listing::new(32, 1);
    f.block([Nop], &[1]);
    f.block([bind(0, label), Nop], &[2]);
    f.block([Def(r(1)), Step::Fulfil(label, r(1)), Nop], &[1]);
    assert_eq!(ranges(&f), ["v0 5..6 r1 EndOfCode"]);
}

#[test]
fn binds_ahead_of_their_value_meet_before_it_comes() {
    let label = Place::Label { label: varloc_live::Label::new(0), bits: 32 };
    let mut f = Listing::new(32, 1);
    f.block([Nop], &[1, 2]);
    f.block([bind(0, label)], &[3]);
    f.block([bind(0, label)], &[3]);
    f.block([Def(r(1)), Step::Fulfil(label, r(1)), Nop], &[]);
    assert_eq!(ranges(&f), ["v0 5..6 r1 EndOfCode"]);
}

#[test]
fn an_inner_loop_that_narrows_a_value_keeps_it_when_the_outer_one_changes_it() {
    let mut f = Listing::new(64, 1);
    let [h3, h4] = ["h3", "h4"].map(|name| Place::Reg(f.reg(name)));
    f.block([bind(0, r(3))], &[1]);
    f.block([Nop], &[2]);
    f.block([Add(r(4), h3, 0), Def(r(3)), Add(r(3), h4, 0), Def(r(4))], &[2, 3]);
    f.block([Nop, Def(r(3)), bind(0, r(3))], &[1]);
    assert_eq!(ranges(&f), ["v0 1..4 r3 Replaced", "v0 4..6 r4 Replaced", "v0 6..9 r3 EndOfCode"]);
}

#[test]
fn an_argument_of_which_only_some_bits_are_known_has_no_value() {
    let mut f = Listing::new(64, 0);
    f.block([Add(r(0), Place::Reg(f.reg("h4")), 0), Add(r(1), r(5), 0), Call], &[]);
    let passed: Vec<_> = run(&f).arguments.iter().map(|it| it.register).collect();
    assert_eq!(passed, [f.reg("r1")]);
}
