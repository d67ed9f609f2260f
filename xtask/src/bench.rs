//! Our speed as a ratio to LLVM's, on the same input in the same run.

use crate::corpus::{LLC_FLAGS, Program, Sources, Unit};
use crate::tools::{self, CommandExt, LLC, OPT};
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

/// Each figure is the least of this many runs, since noise only ever adds time.
const RUNS: usize = 7;

/// How many times as fast as LLVM's pass the analysis must be.
const ANALYSIS_GOAL: f64 = 2.0;

/// How many times as fast as LLVM's `opt` ours must be.
const OPT_GOAL: f64 = 5.0;

/// How many times as long ten times the input may take. Caches account for what is over ten.
const GROWTH_LIMIT: f64 = 15.0;

pub(crate) fn run() -> Result<()> {
    tools::require_all()?;
    let workspace = Workspace::with_dependencies()?;
    let varloc = workspace.build_varloc()?;
    let directory = workspace.target_directory.join("corpus/bench");
    let unit = lua_as_one_unit(&Sources::fetch(&workspace)?, &directory)?;

    let (mut llvm, mut ours) = ([f64::INFINITY; 2], [f64::INFINITY; 5]);
    let mut opts = [f64::INFINITY; 2];
    for _ in 0..RUNS {
        keep_least(&mut opts, time_opts(&varloc, &unit, &directory)?);
        keep_least(&mut llvm, time_llvm(&unit)?);
        keep_least(&mut ours, time_ours(&varloc, &unit, &directory)?);
    }
    let ([pass, printer], [read, analysis, dwarf, write, process]) = (llvm, ours);
    let megabytes = fs::metadata(&unit.mir)?.len() / 1_000_000;
    println!(
        "All of Lua as one unit, A32, {megabytes} MB of MIR, one thread; least of {RUNS} runs"
    );
    println!("{:58} {:>7} {:>7} {:>6}", "seconds", "LLVM", "varloc", "ratio");
    let row = |name: &str, llvm: f64, ours: f64| {
        println!("{name:58} {llvm:7.3} {ours:7.3} {:6.2}", llvm / ours)
    };
    row("analysis, against LiveDebugValues", pass, analysis);
    row("the whole process, against that and the assembly printer", pass + printer, process);
    row("`opt --passes dce`, against `opt -S -disable-verify`", opts[0], opts[1]);
    println!(
        "varloc emit: read {read:.3}, analysis {analysis:.3}, dwarf {dwarf:.3}, write {write:.3}"
    );
    let growth = dag_growth(&varloc, &directory)?;
    ensure!(growth <= GROWTH_LIMIT, "`dag` does not grow in proportion");
    ensure!(pass / analysis >= ANALYSIS_GOAL, "the analysis is not {ANALYSIS_GOAL} times as fast");
    ensure!(opts[0] / opts[1] >= OPT_GOAL, "`opt` is not {OPT_GOAL} times as fast");
    Ok(())
}

fn keep_least<const N: usize>(least: &mut [f64; N], new: [f64; N]) {
    least.iter_mut().zip(new).for_each(|(least, new)| *least = least.min(new));
}

fn lua_as_one_unit(sources: &Sources, directory: &Path) -> Result<Unit> {
    // Each file defines these before the headers that test them; here the headers come once.
    let mut text =
        String::from("#define LUA_CORE\n#define LUA_LIB\n#define ltable_c\n#define lvm_c\n");
    for file in sources.files(Program::Lua)? {
        writeln!(text, "#include \"{}\"", file.display())?;
    }
    let source = directory.join("lua.c");
    fs::create_dir_all(directory)?;
    fs::write(&source, text)?;
    Unit::compile(&source, &["-marm"], directory)
}

/// The wall-clock seconds of LiveDebugValues and of the assembly printer.
fn time_llvm(unit: &Unit) -> Result<[f64; 2]> {
    let mut llc = Command::new(LLC);
    llc.args(LLC_FLAGS).args([
        "-time-passes",
        "-info-output-file=-",
        "-filetype=obj",
        "-o",
        "/dev/null",
    ]);
    let report = llc.arg(&unit.ir).read()?;
    // A row is cells of `seconds (share%)`, the wall clock last, and then the pass's name.
    let seconds = |pass: &str| {
        let row = report.lines().find(|row| row.ends_with(pass));
        let cell =
            row.and_then(|row| row.rsplit_once('(')?.0.split_whitespace().last()?.parse().ok());
        cell.with_context(|| format!("llc gave no time for `{pass}`"))
    };
    Ok([seconds("Live DEBUG_VALUE analysis")?, seconds("ARM Assembly Printer")?])
}

/// The seconds of each stage of `emit`, and of the whole process.
fn time_ours(varloc: &Path, unit: &Unit, directory: &Path) -> Result<[f64; 5]> {
    let start = Instant::now();
    let stats =
        unit.emit(varloc, &directory.join("ours.o")).args(["--jobs=1", "--stats=-"]).read()?;
    let process = start.elapsed().as_secs_f64();
    let stats: serde_json::Value = serde_json::from_str(&stats)?;
    let stage =
        |name| stats["seconds"][name].as_f64().with_context(|| format!("no time for `{name}`"));
    Ok([stage("read")?, stage("analysis")?, stage("dwarf")?, stage("write")?, process])
}

/// The seconds of LLVM's `opt` with no pass, and of ours with `dce`, as whole processes.
fn time_opts(varloc: &Path, unit: &Unit, directory: &Path) -> Result<[f64; 2]> {
    let time = |command: &mut Command| -> Result<f64> {
        let start = Instant::now();
        command.arg(&unit.ir).arg("-o").arg(directory.join("opt.ll")).read()?;
        Ok(start.elapsed().as_secs_f64())
    };
    Ok([
        time(Command::new(OPT).args(["-S", "-disable-verify"]))?,
        time(Command::new(varloc).args(["opt", "--passes=dce", "--jobs=1"]))?,
    ])
}

/// How many times as long `dag` takes on a block of 100,000 instructions as on one of 10,000.
fn dag_growth(varloc: &Path, directory: &Path) -> Result<f64> {
    let mut seconds = [f64::INFINITY; 2];
    for (least, size) in seconds.iter_mut().zip([10_000, 100_000]) {
        let input = directory.join(format!("block-{size}.ll"));
        fs::write(&input, long_block(size))?;
        let mut debugify = Command::new(varloc);
        debugify.args(["opt", "--passes=debugify"]).arg(&input).arg("-o").arg(&input).read()?;
        for _ in 0..RUNS {
            let (start, mut dag) = (Instant::now(), Command::new(varloc));
            dag.args(["dag", "--jobs=1", "-o", "/dev/null"]).arg(&input).read()?;
            *least = least.min(start.elapsed().as_secs_f64());
        }
    }
    let [small, large] = seconds;
    println!("varloc dag, one block: 10,000 nodes {small:.3}, 100,000 nodes {large:.3}");
    Ok(large / small)
}

/// Work for each stage: a load to fold, an identity, a repeat, a dead value, wide and narrow sums.
fn long_block(instructions: usize) -> String {
    let round = |at: usize| {
        let next = at + 1;
        format!(
            "%load{at} = load i16, ptr %p\n%wide{at} = sext i16 %load{at} to i64\n\
             %sum{at} = add i64 %x{at}, %wide{at}\n%again{at} = add i64 %x{at}, %wide{at}\n\
             %same{at} = or i64 %again{at}, 0\n%dead{at} = sub i64 %sum{at}, {at}\n\
             %x{next} = xor i64 %same{at}, 7\n%low{at} = trunc i64 %sum{at} to i8\n\
             %byte{at} = mul i8 %low{at}, 3\nstore i8 %byte{at}, ptr %p\n"
        )
    };
    let rounds = instructions / 10;
    format!(
        "target triple = \"armv7-unknown-linux-gnueabihf\"\n\
         define i64 @f(ptr %p, i64 %x0) {{\n{}ret i64 %x{rounds}\n}}\n",
        (0..rounds).map(round).collect::<String>()
    )
}
