//! Times and memory of processes.

use crate::harness::corpus::{LLC_FLAGS, Unit};
use crate::harness::tools::{CommandExt, LLC, TIME};
use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

/// Part of the output of `varloc emit --stats`.
#[derive(Deserialize)]
struct Stats {
    seconds: Stages,
}

#[derive(Deserialize)]
struct Stages {
    analysis: f64,
}

/// The least of each figure over some runs, since noise only ever adds time. Figures that are
/// compared come from one closure, so that they take turns.
pub(super) fn least<const N: usize>(
    runs: usize,
    mut run: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    (0..runs).try_fold([f64::INFINITY; N], |least, _| {
        run().map(|new| std::array::from_fn(|at| least[at].min(new[at])))
    })
}

pub(super) fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    command.read().map(|_| start.elapsed().as_secs_f64())
}

/// The command that emits a unit beside its inputs.
pub(super) fn emit(varloc: &Path, unit: &Unit, jobs: u32) -> Command {
    let mut command = unit.emit(varloc, &unit.mir.with_extension(format!("{jobs}.o")));
    command.arg(format!("--jobs={jobs}"));
    command
}

/// The seconds of our analysis and of the whole process, on one thread.
pub(super) fn our_stages(varloc: &Path, unit: &Unit) -> Result<[f64; 2]> {
    let start = Instant::now();
    let stats = emit(varloc, unit, 1).arg("--stats=-").read()?;
    let process = start.elapsed().as_secs_f64();
    Ok([serde_json::from_str::<Stats>(&stats)?.seconds.analysis, process])
}

pub(super) fn llc(unit: &Unit) -> Command {
    let mut llc = Command::new(LLC);
    llc.args(LLC_FLAGS).args(["-filetype=obj", "-o", "/dev/null"]).arg(&unit.ir);
    llc
}

/// The wall-clock seconds of LiveDebugValues and of the assembly printer.
pub(super) fn llvm_passes(unit: &Unit) -> Result<[f64; 2]> {
    let report = llc(unit).args(["-time-passes", "-info-output-file=-"]).read()?;
    // A row is cells of `seconds (share%)`, the wall clock last, and then the pass's name.
    let seconds = |pass: &str| {
        let row = report.lines().find(|row| row.ends_with(pass));
        let cell =
            row.and_then(|row| row.rsplit_once('(')?.0.split_whitespace().last()?.parse().ok());
        cell.with_context(|| format!("llc gave no time for `{pass}`"))
    };
    Ok([seconds("Live DEBUG_VALUE analysis")?, seconds(" Assembly Printer")?])
}

/// The most that a process has resident.
pub(super) fn peak_megabytes(command: &Command) -> Result<f64> {
    let mut time = Command::new(TIME);
    time.args(["--format=%M", "--output=/dev/stdout"]).arg(command.get_program());
    let kibibytes: f64 = time.args(command.get_args()).read()?.trim().parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}

pub(super) fn megabytes(file: &Path) -> Result<f64> {
    Ok(file.metadata()?.len() as f64 / 1e6)
}
