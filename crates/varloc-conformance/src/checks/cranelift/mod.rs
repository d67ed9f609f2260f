//! Steps the example compiler's programs in gdb, against an interpreter of its language.

pub(super) mod hosts;
mod interpreter;
mod judge;
mod random;
#[allow(dead_code, reason = "the interpreter has no use for hints to the compiler")]
#[path = "../../../../varloc-cranelift/examples/tiny/syntax.rs"]
mod syntax;

use super::Context;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine::Machine;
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
const VARIANTS: [&[&str]; 4] = [
    &["--set", "opt_level=none"],
    &["--set", "regalloc_algorithm=single_pass"],
    &["--convention", "tail"],
    &[
        "--set=enable_probestack=true",
        "--set=probestack_strategy=inline",
        "--set=probestack_size_log2=4",
        "--set=enable_nan_canonicalization=true",
    ],
];

/// What is particular to a machine that Cranelift compiles for.
struct Target {
    name: &'static str,
    /// gdb's expression for the return address, at a function's first instruction.
    return_address: &'static str,
    variant: &'static [&'static str],
}

const TARGETS: [Target; 3] = [
    Target {
        name: "x86-64",
        return_address: "*(unsigned long *)$sp",
        variant: &["--convention", "windows_fastcall"],
    },
    Target { name: "aarch64", return_address: "$x30", variant: &["--set=use_bti=true"] },
    Target {
        name: "riscv64",
        return_address: "$ra",
        variant: &["--set=has_zca=true", "--set=has_zcd=true"],
    },
];

struct Case {
    source: PathBuf,
    flags: &'static [&'static str],
}

/// Builds one of the crate's examples, and returns its path.
fn example(name: &str) -> Result<PathBuf> {
    // With the features of the whole workspace, this is the build that the tests made.
    workspace::cargo().args(["build", "--workspace", "--locked", "--example", name]).run()?;
    Ok(Workspace::with_dependencies()?.target_directory.join("debug/examples").join(name))
}

pub(super) fn check(context: &Context) -> Result<()> {
    let compiler = example("tiny")?;
    println!(
        "{:28} {:>7} {:>8} {:>6} {:>7} {:>7} {:>6}",
        "programs", "stops", "judged", "wrong", "raw", "varloc", "ratio"
    );
    let mut faults = Vec::new();
    for machine in Machine::all() {
        if let Some(target) = TARGETS.iter().find(|it| it.name == machine.name) {
            let directory = context.scratch(&format!("cranelift/{machine}"))?;
            faults.extend(Stepper { compiler: &compiler, machine, target, directory }.check()?);
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

struct Stepper<'a> {
    compiler: &'a Path,
    machine: Machine,
    target: &'a Target,
    directory: PathBuf,
}

impl Stepper<'_> {
    /// Prints the figures, and returns the faults.
    fn check(&self) -> Result<Vec<String>> {
        let count =
            std::env::var("VARLOC_PROGRAMS").map_or(Ok(RANDOM_PROGRAMS), |it| it.parse())?;
        let random = |seed: u64, flags| {
            let source = self.directory.join(format!("random-{seed}.tiny"));
            fs::write(&source, random::program(seed))?;
            Ok(Case { source, flags })
        };
        let sources = files_under(&workspace::testdata("tiny"), "tiny")?;
        let written = |flags| sources.iter().map(move |it| Ok(Case { source: it.clone(), flags }));
        let variants = VARIANTS.into_iter().chain([self.target.variant]).cycle();
        let variants = variants.take((VARIANTS.len() + 1) * count.div_ceil(16) as usize);
        let variants = variants.zip(count.max(MOVE_AFTER_STORE + 1)..);
        let even = (0..count).step_by(2).chain(Some(MOVE_AFTER_STORE).filter(|&it| it >= count));
        let inlined = (0..count / 4).map(|seed| random(seed, &["--inline"]));
        let groups: [(_, Result<Vec<_>>); 5] = [
            ("written", written(&[]).collect()),
            ("random, i64", even.map(|seed| random(seed, &[])).collect()),
            ("random, all types", (1..count).step_by(2).map(|seed| random(seed, &[])).collect()),
            ("inlined", written(&["--inline"]).chain(inlined).collect()),
            ("other settings", variants.map(|(flags, seed)| random(seed, flags)).collect()),
        ];

        let mut faults = Vec::new();
        for (name, cases) in groups {
            let (name, cases) = (format!("{}, {name}", self.machine), cases?);
            let run = |case: &Case| {
                let about =
                    || format!("{name}: {} {}", case.source.display(), case.flags.join(" "));
                self.step(case).with_context(about)
            };
            let tally =
                cases.par_iter().map(run).try_reduce(Tally::default, |a, b| Ok(a.add(b)))?;
            let Tally { stops, judged, wrong, wanted, shown, raw } = tally;
            let [raw, shown] = [raw, shown].map(|count| 100.0 * count as f64 / wanted as f64);
            let ratio = shown / raw;
            println!(
                "{name:28} {stops:7} {judged:8} {:6} {raw:6.1}% {shown:6.1}% {ratio:6.2}",
                wrong.len()
            );
            wrong.iter().take(20).for_each(|fault| println!("  {fault}"));
            faults.extend((!wrong.is_empty()).then(|| format!("{name}: wrong values")));
            if cases.iter().all(|case| case.flags.is_empty()) && ratio < WANTED_RATIO {
                faults.push(format!("{name}: the ratio is below {WANTED_RATIO}"));
            }
        }
        Ok(faults)
    }

    fn step(&self, case: &Case) -> Result<Tally> {
        let name = case.source.file_stem().context("no name")?.to_string_lossy();
        let [ours, plain] = ["", "-plain"].map(|it| self.directory.join(format!("{name}{it}")));
        let compile = |output: &Path, extra: &[&str]| {
            let mut command = Command::new(self.compiler);
            command.arg(&case.source).args([self.machine.target, "-c", "-o"]).arg(output);
            command.args(case.flags).args(extra).read_without_warnings()
        };
        compile(&ours, &[])?;
        let raw = raw_ranges(&compile(&plain, &["--plain"])?)?;
        ensure!(code(&ours)? == code(&plain)?, "the code differs from Cranelift's own");
        let object = ours.with_added_extension("o");
        self.machine
            .link()
            .arg("-static")
            .arg(object)
            .arg("-o")
            .arg(&ours)
            .read_without_warnings()?;
        Command::new(DWARFDUMP).arg("--verify").arg(&ours).read()?;

        let program = syntax::parse(&fs::read_to_string(&case.source)?)?;
        let mut trace = interpreter::run(&program);
        let printed = Command::new(self.machine.qemu).arg(&ours).capture()?.stdout;
        ensure!(
            printed == trace.printed.as_bytes(),
            "the program and the interpreter print other things"
        );

        let stops: Vec<_> = Gdb
            .on(&ours)
            .native_on_host()
            .run_python(include_str!("step.py"), &self.target.return_address)?;
        let mut tally = judge(&program, &trace, &stops, &raw)?;
        tally.wrong.iter_mut().for_each(|fault| *fault = format!("{name}: {fault}"));

        trace.delay();
        let late = judge(&program, &trace, &stops, &raw)?;
        // With constants for its arguments, no assignment of this program has code.
        let is_folded = case.flags == ["--inline"] && name == "dead";
        ensure!(
            is_folded || !late.wrong.is_empty(),
            "the judge accepts values that come one line late"
        );
        Ok(tally)
    }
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
