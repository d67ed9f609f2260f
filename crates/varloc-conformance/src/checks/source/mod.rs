//! Judges variables against the source: what gdb shows of an optimized build must be what it shows
//! of the same program at `-O0`, built by plain clang. Nothing here is shared with the product.
//!
//! | Module | Job |
//! |---|---|
//! | `generate` | Writes C programs |
//! | `build` | Builds a program with each compiler |
//! | `reading`, `read.py` | Reads its variables in gdb |
//! | `compare` | Compares two readings |
//! | `real`, `rust`, `guality` | Lua and LZ4, Rust, and GCC's tests |
//! | `wasmtime` | The generated programs as WebAssembly |

mod build;
mod compare;
mod generate;
pub(super) mod guality;
mod reading;
pub(super) mod real;
pub(super) mod rust;
pub(super) mod wasmtime;

use crate::Context;
use crate::harness::machine::Mode;
use crate::harness::workspace::{files_under, testdata};
use anyhow::{Context as _, Result, ensure};
use build::{Builder, Compiler};
use compare::Tally;
use rayon::prelude::*;
use reading::Plan;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

const LEVELS: [&str; 8] = [
    "-O2",
    "-O1",
    "-O3",
    "-Os",
    "-O2 -flto=thin",
    "-O1 -flto=thin",
    "-O3 -flto=thin",
    "-Os -flto=thin",
];

/// A compiler and its flags.
type Build = (Compiler, &'static str);

type Tallies = BTreeMap<Build, Tally>;

/// A few programs on each machine. Plain clang must fail and show less, and `-O0` must be right in full.
pub(super) fn quick(context: &Context) -> Result<()> {
    let builds = |index| {
        [Compiler::Varloc, Compiler::Clang].map(|it| (it, LEVELS[index % LEVELS.len()])).into()
    };
    for (at, mode) in Mode::all().enumerate() {
        let seeds = 8 * at as u64..8 * at as u64 + if mode.machine.is_host() { 12 } else { 4 };
        let mut tallies = generated(context, mode, seeds, &Plan::AT_CALLS, builds)?;
        let mut clang = Tally::default();
        tallies.extract_if(.., |it, _| it.0 == Compiler::Clang).for_each(|it| clang.add("", it.1));
        let tally = ours(tallies);
        println!("{}: {tally}\n  plain clang: {clang}", mode.name());
        tally.require_none_wrong()?;
        ensure!(tally.right > clang.right, "plain clang shows more");
        ensure!(clang.wrong > 0, "the judge finds nothing wrong in clang's own locations");
    }
    let unoptimized = ours(generated(context, Mode::X86, 0..3, &Plan::AT_CALLS, |_| {
        vec![(Compiler::Varloc, "-O0")]
    })?);
    println!("unoptimized: {unoptimized}");
    ensure!(unoptimized.right == unoptimized.judged(), "a value is lost at -O0");
    Ok(())
}

/// Many programs, each at two levels.
pub(super) fn many(context: &Context) -> Result<()> {
    let builds = |index: usize| {
        [index % 4, 4 + index / 4 % 4].map(|level| (Compiler::Varloc, LEVELS[level])).into()
    };
    let mut all = Tally::default();
    for mode in Mode::all() {
        let tally = ours(generated(context, mode, seeds(100..190)?, &Plan::AT_CALLS, builds)?);
        println!("{}: {tally}", mode.name());
        all.add(mode.name(), tally);
    }
    println!("all: {all}");
    all.require_none_wrong()
}

/// The same programs from each compiler, at `-O2`.
pub(super) fn peers(context: &Context) -> Result<()> {
    let builds = [Compiler::Varloc, Compiler::Clang, Compiler::Gcc].map(|it| (it, "-O2"));
    let mut all = Tally::default();
    for mode in Mode::all().filter(|&it| it != Mode::THUMB) {
        let tallies = generated(context, mode, seeds(0..24)?, &Plan::AT_CALLS, |_| builds.into())?;
        tallies.iter().for_each(|(build, it)| println!("{}, {:?}: {it}", mode.name(), build.0));
        all.add(mode.name(), ours(tallies));
    }
    all.require_none_wrong()
}

/// At each instruction of the generated programs, until `stop` has been called some times.
pub(super) fn steps(context: &Context) -> Result<()> {
    let plan = Plan { steps: true, limit: 8, follows_pointers: false, ..Plan::AT_CALLS };
    let builds =
        |index: usize| vec![(Compiler::Varloc, LEVELS[index % 4]), (Compiler::Clang, "-O2")];
    let mut all = Tally::default();
    for mode in Mode::all().filter(|it| it.machine.is_host()) {
        let tallies = generated(context, mode, seeds(0..8)?, &plan, builds)?;
        let clang = &tallies[&(Compiler::Clang, "-O2")];
        println!("plain clang: {clang}");
        ensure!(clang.wrong > 0, "the judge finds nothing wrong in clang's own locations");
        all.add(mode.name(), ours(tallies));
    }
    println!("varloc: {all}");
    all.require_none_wrong()
}

/// The C and C++ programs of `testdata/source`. `VARLOC_CASE` picks those whose names contain it.
pub(super) fn cases(context: &Context) -> Result<()> {
    let (wanted, directory) =
        (std::env::var("VARLOC_CASE").unwrap_or_default(), testdata("source"));
    let mut sources = [files_under(&directory, "c")?, files_under(&directory, "cpp")?].concat();
    sources.retain(|it| it.file_name().is_some_and(|it| it.to_string_lossy().contains(&wanted)));
    let builds = |index: usize| {
        let is_cxx = sources[index].extension().is_some_and(|it| it == "cpp");
        LEVELS[..if is_cxx { 5 } else { 1 }].iter().map(|&it| (Compiler::Varloc, it)).collect()
    };
    let mut all = Tally::default();
    for mode in [Mode::X86, Mode::ARM].into_iter().filter(|it| it.is_wanted()) {
        let builder = Builder::new(context, "source-cases", mode, &[])?;
        let tally = ours(judge(&builder, &sources, &Plan::AT_CALLS, builds)?);
        println!("{}: {tally}", mode.name());
        all.add(mode.name(), tally);
    }
    all.require_none_wrong()
}

/// `VARLOC_SEEDS=FIRST..END` picks other programs.
fn seeds(default: Range<u64>) -> Result<Range<u64>> {
    let Ok(given) = std::env::var("VARLOC_SEEDS") else { return Ok(default) };
    let (first, end) = given.split_once("..").context("expected VARLOC_SEEDS=FIRST..END")?;
    Ok(first.parse()?..end.parse()?)
}

fn ours(tallies: Tallies) -> Tally {
    let mut all = Tally::default();
    let own = tallies.into_iter().filter(|it| it.0.0 == Compiler::Varloc);
    own.for_each(|((_, flags), tally)| all.add(flags, tally));
    all
}

fn generated(
    context: &Context,
    mode: Mode,
    seeds: Range<u64>,
    plan: &Plan,
    builds: impl Fn(usize) -> Vec<Build> + Sync,
) -> Result<Tallies> {
    let builder = Builder::new(context, "source", mode, &["outside"])?;
    let first = seeds.start as usize;
    let write = |seed| {
        let path = builder.directory.join(format!("seed{seed}.c"));
        std::fs::write(&path, generate::program(seed)).map(|()| path)
    };
    judge(&builder, &seeds.map(write).collect::<Result<Vec<_>, _>>()?, plan, |it| {
        builds(first + it)
    })
}

/// Judges each source in the builds that its position asks for.
fn judge(
    builder: &Builder<'_>,
    sources: &[PathBuf],
    plan: &Plan,
    builds: impl Fn(usize) -> Vec<Build> + Sync,
) -> Result<Tallies> {
    let one = |(index, source): (usize, &PathBuf)| {
        let read = |(compiler, flags): Build| {
            plan.read(&builder.build(compiler, std::slice::from_ref(source), flags, &[])?, &[])
        };
        let truth = read((Compiler::Clang, "-O0"))?;
        let compare = |build| {
            let tally = match read(build)? {
                shown if plan.steps => compare::at_instructions(&truth, &shown),
                shown => compare::at_calls(&truth, &shown)?,
            };
            anyhow::Ok((build, tally))
        };
        let tallies: Result<Vec<_>> = builds(index).into_iter().map(compare).collect();
        tallies.with_context(|| source.display().to_string())
    };
    let each: Vec<_> =
        sources.par_iter().enumerate().with_max_len(1).map(one).collect::<Result<_>>()?;
    let mut all = Tallies::new();
    for (source, tallies) in sources.iter().zip(each) {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        tallies.into_iter().for_each(|(build, it)| all.entry(build).or_default().add(&name, it));
    }
    Ok(all)
}
