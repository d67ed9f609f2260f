//! `varloc cc`: runs what clang would, but makes each object through llc and `emit`.

mod plan;

use super::commands;
use crate::{OptOptions, Targets};
use anyhow::{Context, Result, bail};
use plan::{Job, Plan};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use varloc_passes::{Consumer, Pass};

/// Turns LLVM's analysis off: it does not change the code, and its results would be thrown away.
const NO_ANALYSIS: [&str; 2] =
    ["-livedebugvalues-input-bb-limit=0", "-livedebugvalues-input-dbg-value-limit=0"];

pub(super) fn run(arguments: &[OsString], targets: &Targets) -> Result<ExitCode> {
    // A makefile may put our flag in `CC` or among the `CFLAGS`.
    let (salvage, arguments): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|it| *it == "--salvage");
    let arguments = &arguments[..];
    let clang = find("VARLOC_CLANG", ["clang-22", "clang"])?;
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let mut planner = Command::new(&clang);
    planner.arg("-###").args(arguments).env("TMPDIR", scratch.path());
    let planned = planner.output().with_context(|| cannot_start(&clang))?;
    let plan = Plan::parse(str::from_utf8(&planned.stderr).context("a path is not UTF-8")?);

    let only_asks = arguments.iter().any(|&argument| argument == "-###");
    if only_asks || !planned.status.success() || !plan.jobs.iter().any(Job::describes_variables) {
        return status(Command::new(&clang).args(arguments)).map(exit_code);
    }
    for warning in &plan.warnings {
        super::diagnostics::print(warning);
    }
    for job in &plan.jobs {
        let status = if job.describes_variables() {
            compile(job, scratch.path(), !salvage.is_empty(), targets)?
        } else {
            run_job(job)?
        };
        if !status.success() {
            return Ok(exit_code(status));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the status of clang, which reports its own errors.
fn compile(job: &Job, scratch: &Path, salvage: bool, targets: &Targets) -> Result<ExitStatus> {
    let last_pass = job.last_pass(targets)?;
    let llc = find("VARLOC_LLC", ["llc-22", "llc"])?;
    let output = job.output().context("clang's job has no output")?;
    let [ir, mir, code] = ["unit.bc", "unit.mir", "unit.o"].map(|name| scratch.join(name));
    let mut optimizer = job.clone();
    if salvage && job.optimizes() {
        let raw = scratch.join("raw.ll").to_string_lossy().into_owned();
        let status = run_job(&job.to_raw_ir(&raw))?;
        if !status.success() {
            return Ok(status);
        }
        salvage_dead_code(Path::new(&raw))?;
        optimizer = job.reading_ir(&raw).context("clang's job names no source")?;
    }
    let status = run_job(&optimizer.to_bitcode(&ir.to_string_lossy()))?;
    if !status.success() {
        return Ok(status);
    }

    let generate = |stop: &str, output: &Path| {
        let mut command = Command::new(&llc);
        command.args(job.llc_options()).args(NO_ANALYSIS).arg(stop).arg(&ir).arg("-o").arg(output);
        run_llvm(&mut command)
    };
    let span = tracing::info_span!("llc").entered();
    let (warnings, final_mir) = rayon::join(
        || generate("-filetype=obj", &code),
        || generate(&format!("-stop-after={last_pass}"), &mir),
    );
    drop(span);
    warnings?.lines().for_each(super::diagnostics::print);
    final_mir?;
    commands::emit(&commands::Emit::of_generated(mir, code, output.into()), targets.clone())?;
    Ok(status)
}

/// Removes what is dead once variables are in registers, before LLVM's own salvager can.
fn salvage_dead_code(ir: &Path) -> Result<()> {
    let mut sroa = Command::new(find("VARLOC_OPT", ["opt-22", "opt"])?);
    run_llvm(sroa.args(["-passes=sroa", "-S", "-o"]).arg(ir).arg(ir))?;
    let mut options = OptOptions { passes: vec![Pass::Dce], ..Default::default() };
    options.pass_options.consumer = Consumer::Exact;
    let salvaged = crate::opt(&std::fs::read_to_string(ir)?, &options)?;
    Ok(std::fs::write(ir, salvaged.text)?)
}

/// Runs llc or opt, and returns its warnings.
fn run_llvm(tool: &mut Command) -> Result<String> {
    tracing::info!(command = ?tool);
    let output = tool.output().with_context(|| cannot_start(tool.get_program()))?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    // On metadata that it rejects, llc warns, drops every variable and still exits with 0.
    let dropped = ["ignoring invalid debug info", "ignoring debug info"];
    if !output.status.success() || dropped.iter().any(|warning| messages.contains(warning)) {
        bail!(
            "{} failed ({}):\n{}",
            tool.get_program().display(),
            output.status,
            messages.trim_end()
        );
    }
    Ok(messages)
}

fn run_job(job: &Job) -> Result<ExitStatus> {
    status(Command::new(&job.program).args(&job.arguments))
}

fn status(command: &mut Command) -> Result<ExitStatus> {
    tracing::info!(?command);
    command.status().with_context(|| cannot_start(command.get_program()))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

fn cannot_start(program: impl AsRef<OsStr>) -> String {
    format!("cannot start `{}`", program.as_ref().display())
}

/// The program that an environment variable names, or else the first of these on the `PATH`.
fn find(variable: &str, names: [&str; 2]) -> Result<PathBuf> {
    if let Some(given) = std::env::var_os(variable) {
        return Ok(given.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = |name| std::env::split_paths(&path).map(move |directory| directory.join(name));
    let found = names.into_iter().flat_map(candidates).find(|candidate| candidate.is_file());
    found.with_context(|| format!("cannot find `{}`; install LLVM 22 or set {variable}", names[0]))
}
