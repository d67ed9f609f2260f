//! On seeded random functions every range is right, and none of regalloc2's right ones is missed.

use crate::generate::{self, VARIABLES};
use crate::host::{Function, Hardware, Statement};
use crate::simulate::{Program, Run};
use fastrand::Rng;
use regalloc2::{Algorithm, Block, Function as _, Inst, Output, ProgPoint, RegallocOptions};
use std::collections::BTreeMap;
use std::ops::Range;
use varloc_core::{IdVec, LocationRange, VariableId};
use varloc_regalloc2::{Code, Input};

const FUNCTIONS: u64 = 100;
const PATHS: usize = 20;

#[test]
fn with_ion() {
    let tally = run_all(Algorithm::Ion);
    assert!(tally.ours_of_labelled * 10 > tally.theirs_right * 12, "{tally:?}");
}

#[test]
fn with_fastalloc() {
    let tally = run_all(Algorithm::Fastalloc);
    assert!(tally.ours_of_labelled * 10 > tally.theirs_right * 12, "{tally:?}");
}

/// Counts pairs of a variable and an instruction.
#[derive(Debug, Default)]
struct Tally {
    functions: u64,
    /// Of those, the ones in which a use reads another value. They are judged, but not compared.
    misallocated: u64,
    /// The variable is one virtual register on every path, so regalloc2 can be asked for it.
    labelled: u64,
    theirs_right: u64,
    theirs_wrong: u64,
    ours_of_labelled: u64,
    ours: u64,
    /// Each time that the simulation compared one of our ranges.
    judged: u64,
}

fn run_all(algorithm: Algorithm) -> Tally {
    let count = std::env::var("VARLOC_FUNCTIONS").map_or(FUNCTIONS, |it| it.parse().unwrap());
    let mut tally = Tally::default();
    (0..count).for_each(|seed| run_one(seed, algorithm, &mut tally));
    println!("{algorithm:?}: {tally:?}");
    assert!(
        (tally.functions - tally.misallocated) * 2 > count,
        "regalloc2 allocated too few: {tally:?}"
    );
    tally
}

fn run_one(seed: u64, algorithm: Algorithm, tally: &mut Tally) {
    let random = &mut Rng::with_seed(seed);
    let hardware = &Hardware::new(random.bool(), random.bool(), random.bool());
    let shuffle = matches!(algorithm, Algorithm::Ion) && random.bool();
    let (mut function, statements) = generate::function(random, shuffle);
    let reaching = reaching_inputs(&function, &statements);
    function.labels = labels(&reaching);
    let (function, statements) = (&function, &statements[..]);
    let options = RegallocOptions { algorithm, validate_ssa: true, verbose_log: false };
    // regalloc2 refuses a few of the functions, and panics on a few more.
    let allocated = std::panic::catch_unwind(|| regalloc2::run(function, &hardware.env, &options));
    let Ok(Ok(output)) = &allocated else { return };
    tally.functions += 1;

    let assignments: Vec<_> = statements.iter().map(Statement::assignment).collect();
    let analysis =
        varloc_regalloc2::analyze(function, output, &hardware.machine(), &assignments).unwrap();
    assert_eq!(analysis.check(seed), Ok(()), "seed {seed}");
    let (code, bytes) = lay_out(function, output, random);
    let ranges = analysis.ranges(&code).unwrap();

    // Whether regalloc2's location was right each time, and whether we have one.
    let mut seen = BTreeMap::<(Inst, VariableId), (Option<bool>, bool)>::new();
    let program = Program { hardware, function, statements, output, bytes };
    let mut is_faithful = true;
    for _ in 0..PATHS {
        Run::observe(&program, random.fork(), &mut |run, bytes, inst| {
            is_faithful &= run.is_faithful;
            for variable in (0..VARIABLES).map(VariableId::new) {
                let mut is_located = false;
                for range in covering(&ranges, variable, &bytes) {
                    let is_right = run.shows(variable, &range.location);
                    assert!(is_right, "seed {seed}: {variable:?} at {bytes:?} is not {range:?}");
                    tally.judged += 1;
                    is_located = true;
                }
                let Some(inst) = inst.filter(|_| !bytes.is_empty()) else { continue };
                let entry = seen.entry((inst, variable)).or_insert((None, is_located));
                let Some(input) = reaching[inst.index()][variable.index()] else { continue };
                for &(label, from, to, at) in &output.debug_locations {
                    if label as usize == variable.index()
                        && (from..to).contains(&ProgPoint::before(inst))
                    {
                        entry.0 = Some(entry.0 != Some(false) && run.holds(variable, at, input));
                    }
                }
            }
        });
    }
    if !is_faithful {
        tally.misallocated += 1;
        return;
    }
    for ((inst, variable), (theirs, ours)) in seen {
        assert!(ours || theirs != Some(true), "seed {seed}: {variable:?} is lost at {inst:?}");
        let is_labelled = reaching[inst.index()][variable.index()].is_some();
        tally.labelled += u64::from(is_labelled);
        tally.theirs_right += u64::from(theirs == Some(true));
        tally.theirs_wrong += u64::from(theirs == Some(false));
        tally.ours_of_labelled += u64::from(ours && is_labelled);
        tally.ours += u64::from(ours);
    }
}

fn covering<'r>(
    ranges: &'r IdVec<VariableId, Vec<LocationRange>>,
    variable: VariableId,
    bytes: &Range<u64>,
) -> impl Iterator<Item = &'r LocationRange> {
    let own = ranges.get(variable).into_iter().flatten();
    own.filter(|range| range.start.max(bytes.start) < range.end.min(bytes.end))
}

/// Blocks in any order, with gaps between some, and some items without code.
fn lay_out(function: &Function, output: &Output, random: &mut Rng) -> (Code, Vec<Vec<Range<u64>>>) {
    let mut order: Vec<_> = (0..function.num_blocks()).map(Block::new).collect();
    if random.bool() {
        random.shuffle(&mut order);
    }
    let (mut code, mut bytes, mut end) = (Code::default(), vec![Vec::new(); order.len()], 0);
    for block in order {
        end += random.u64(..2);
        for _ in output.block_insts_and_edits(function, block) {
            let start = end;
            end += if random.u8(..16) == 0 { 0 } else { random.u64(2..6) };
            code.record(block, start..end);
            bytes[block.index()].push(start..end);
        }
    }
    (code, bytes)
}

/// Before each instruction, the virtual register that each variable is on every path.
type Reaching = [Option<Input>; VARIABLES];

fn reaching_inputs(function: &Function, statements: &[Statement]) -> Vec<Reaching> {
    let mut starts: Vec<Option<Reaching>> = vec![None; function.num_blocks()];
    let mut before = vec![Reaching::default(); function.num_insts()];
    starts[function.entry.index()] = Some(Reaching::default());
    let mut pending = vec![function.entry];
    while let Some(block) = pending.pop() {
        let mut state = starts[block.index()].unwrap();
        let assign = |state: &mut Reaching, at| {
            for statement in statements.iter().filter(|it| it.at == at) {
                let input = statement.inputs.first().filter(|it| matches!(it, Input::VReg { .. }));
                state[statement.variable.index()] =
                    input.copied().filter(|_| statement.expr == Default::default());
            }
        };
        for inst in function.block_insns(block).iter() {
            assign(&mut state, ProgPoint::before(inst));
            before[inst.index()] = state;
            assign(&mut state, ProgPoint::after(inst));
        }
        for &next in function.block_succs(block) {
            let old = starts[next.index()].unwrap_or(state);
            let met = Some(std::array::from_fn(|at| old[at].filter(|_| old[at] == state[at])));
            if std::mem::replace(&mut starts[next.index()], met) != met {
                pending.push(next);
            }
        }
    }
    before
}

/// What a host asks of regalloc2: each run of instructions over which a variable is one register.
fn labels(reaching: &[Reaching]) -> Vec<(regalloc2::VReg, Inst, Inst, u32)> {
    let mut labels = Vec::new();
    for variable in 0..VARIABLES {
        let mut end = 0;
        for run in reaching.chunk_by(|a, b| a[variable] == b[variable]) {
            end += run.len();
            if let Some(Input::VReg { vreg, .. }) = run[0][variable] {
                labels.push((vreg, Inst::new(end - run.len()), Inst::new(end), variable as u32));
            }
        }
    }
    labels.sort_unstable();
    labels
}
