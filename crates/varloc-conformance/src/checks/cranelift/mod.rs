//! Steps the example compiler's programs in gdb, against an interpreter of its language.

mod interpreter;
mod judge;
mod random;
#[allow(dead_code, reason = "the interpreter has no use for hints to the compiler")]
#[path = "../../../../varloc-cranelift/examples/tiny/syntax.rs"]
mod syntax;

use super::Context;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use crate::harness::workspace::{self, Workspace, files_under};
use anyhow::{Context as _, Result, ensure};
use judge::{RawRanges, Tally, judge};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How many times the share of Cranelift's own ranges is wanted, at `opt_level=speed`.
const WANTED_RATIO: f64 = 1.5;
const RANDOM_PROGRAMS: u64 = 16;
/// A seed whose program has a move between a store and a branch that was folded away.
const MOVE_AFTER_STORE: u64 = 70;

/// Other ways to compile, each of which gets one random program for every sixteen.
const VARIANTS: [&[&str]; 5] = [
    &["--set", "opt_level=none"],
    &["--set", "regalloc_algorithm=single_pass"],
    &["--convention", "tail"],
    &["--convention", "windows_fastcall"],
    &[
        "--set=enable_probestack=true",
        "--set=probestack_strategy=inline",
        "--set=probestack_size_log2=4",
        "--set=enable_nan_canonicalization=true",
    ],
];

struct Case {
    source: PathBuf,
    flags: &'static [&'static str],
}

pub(super) fn check(context: &Context) -> Result<()> {
    // With the features of the whole workspace, this is the build that the tests made.
    workspace::cargo().args(["build", "--workspace", "--locked", "--example", "tiny"]).run()?;
    let compiler = Workspace::with_dependencies()?.target_directory.join("debug/examples/tiny");
    let directory = context.scratch("cranelift")?;
    let count = std::env::var("VARLOC_PROGRAMS").map_or(Ok(RANDOM_PROGRAMS), |it| it.parse())?;
    let random = |seed: u64, flags| {
        let source = directory.join(format!("random-{seed}.tiny"));
        fs::write(&source, random::program(seed))?;
        Ok(Case { source, flags })
    };
    let written = files_under(&workspace::testdata("tiny"), "tiny")?.into_iter();
    let variants = VARIANTS.iter().cycle().take(VARIANTS.len() * count.div_ceil(16) as usize);
    let even = (0..count).step_by(2).chain(Some(MOVE_AFTER_STORE).filter(|&it| it >= count));
    let groups: [(_, Result<Vec<_>>); 4] = [
        ("written", Ok(written.map(|source| Case { source, flags: &[] }).collect())),
        ("random, i64", even.map(|seed| random(seed, &[])).collect()),
        ("random, all types", (1..count).step_by(2).map(|seed| random(seed, &[])).collect()),
        (
            "other settings",
            variants
                .zip(count.max(MOVE_AFTER_STORE + 1)..)
                .map(|(flags, seed)| random(seed, flags))
                .collect(),
        ),
    ];

    println!(
        "{:18} {:>7} {:>8} {:>6} {:>7} {:>7} {:>6}",
        "programs", "stops", "judged", "wrong", "raw", "varloc", "ratio"
    );
    let mut faults = Vec::new();
    for (name, cases) in groups {
        let cases = cases?;
        let run = |case: &Case| {
            step(&compiler, case, &directory)
                .with_context(|| format!("{} {}", case.source.display(), case.flags.join(" ")))
        };
        let tally = cases.par_iter().map(run).try_reduce(Tally::default, |a, b| Ok(a.add(b)))?;
        let Tally { stops, judged, wrong, wanted, shown, raw } = tally;
        let [raw, shown] = [raw, shown].map(|count| 100.0 * count as f64 / wanted as f64);
        let ratio = shown / raw;
        println!(
            "{name:18} {stops:7} {judged:8} {:6} {raw:6.1}% {shown:6.1}% {ratio:6.2}",
            wrong.len()
        );
        wrong.iter().take(20).for_each(|fault| println!("  {fault}"));
        faults.extend((!wrong.is_empty()).then(|| format!("{name}: wrong values")));
        if cases.iter().all(|case| case.flags.is_empty()) && ratio < WANTED_RATIO {
            faults.push(format!("{name}: the ratio is below {WANTED_RATIO}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

fn step(compiler: &Path, case: &Case, directory: &Path) -> Result<Tally> {
    let name = case.source.file_stem().context("no name")?.to_string_lossy();
    let [ours, plain] = ["", "-plain"].map(|it| directory.join(format!("{name}{it}")));
    let compile = |output: &Path, extra: &[&str]| {
        let mut command = Command::new(compiler);
        command.arg(&case.source).arg("-o").arg(output).args(case.flags).args(extra);
        command.read_without_warnings()
    };
    compile(&ours, &[])?;
    let raw = raw_ranges(&compile(&plain, &["--plain"])?)?;
    ensure!(code(&ours)? == code(&plain)?, "the code differs from Cranelift's own");
    Command::new(DWARFDUMP).arg("--verify").arg(&ours).read()?;

    let program = syntax::parse(&fs::read_to_string(&case.source)?)?;
    let mut trace = interpreter::run(&program);
    let printed = Command::new(&ours).capture()?.stdout;
    ensure!(
        printed == trace.printed.as_bytes(),
        "the program and the interpreter print other things"
    );

    let stops: Vec<_> = Gdb.on(&ours).native_on_host().run_python(include_str!("step.py"), &())?;
    let mut tally = judge(&program, &trace, &stops, &raw)?;
    tally.wrong.iter_mut().for_each(|fault| *fault = format!("{name}: {fault}"));

    trace.delay();
    let late = judge(&program, &trace, &stops, &raw)?;
    ensure!(!late.wrong.is_empty(), "the judge accepts values that come one line late");
    Ok(tally)
}

fn raw_ranges(printed: &str) -> Result<RawRanges> {
    let mut ranges = RawRanges::new();
    for line in printed.lines() {
        let words: Vec<_> = line.split(' ').collect();
        let [function, variable, start, end] = words[..].try_into()?;
        let own = ranges.entry((function.to_owned(), variable.to_owned())).or_default();
        own.push(start.parse()?..end.parse()?);
    }
    Ok(ranges)
}

/// The bytes and relocations of the code in the object file beside an executable.
fn code(executable: &Path) -> Result<(Vec<u8>, Vec<String>)> {
    let bytes = fs::read(executable.with_added_extension("o"))?;
    let file = object::File::parse(&*bytes)?;
    let text = file.section_by_name(".text").context("no code")?;
    let relocation = |(offset, it): (u64, object::Relocation)| {
        let name = match it.target() {
            object::RelocationTarget::Symbol(index) => {
                object::ObjectSymbol::name(&file.symbol_by_index(index)?)?
            }
            _ => "",
        };
        Ok(format!("{offset} {:?} {name} {}", it.flags(), it.addend()))
    };
    Ok((text.data()?.to_vec(), text.relocations().map(relocation).collect::<Result<_>>()?))
}
