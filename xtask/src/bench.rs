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
