//! `varloc cc`: runs what clang would, but makes each object through llc and `emit`.

mod plan;

use super::commands;
use anyhow::{Context, Result, bail};
use plan::{Job, Plan};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

/// Turns LLVM's analysis off: it does not change the code, and its results would be thrown away.
const NO_ANALYSIS: [&str; 2] =
    ["-livedebugvalues-input-bb-limit=0", "-livedebugvalues-input-dbg-value-limit=0"];

pub(super) fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let clang = find("VARLOC_CLANG", ["clang-22", "clang"])?;
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let mut planner = Command::new(&clang);
    planner.arg("-###").args(arguments).env("TMPDIR", scratch.path());
    let planned = planner.output().with_context(|| cannot_start(&clang))?;
    let plan = Plan::parse(str::from_utf8(&planned.stderr).context("a path is not UTF-8")?);

    let only_asks = arguments.iter().any(|argument| argument == "-###");
    if only_asks || !planned.status.success() || !plan.jobs.iter().any(Job::describes_variables) {
        return status(Command::new(&clang).args(arguments)).map(exit_code);
    }
    for warning in &plan.warnings {
        super::diagnostics::print(warning);
    }
    for job in &plan.jobs {
        let status =
            if job.describes_variables() { compile(job, scratch.path())? } else { run_job(job)? };
        if !status.success() {
            return Ok(exit_code(status));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the status of clang, which reports its own errors.
fn compile(job: &Job, scratch: &Path) -> Result<ExitStatus> {
    let last_pass = job.last_pass()?;
    let llc = find("VARLOC_LLC", ["llc-22", "llc"])?;
    let output = job.output().context("clang's job has no output")?;
    let [ir, mir, code] = ["unit.ll", "unit.mir", "unit.o"].map(|name| scratch.join(name));
    let status = run_job(&job.to_ir(&ir.to_string_lossy()))?;
    if !status.success() {
        return Ok(status);
    }

    let generate = |stop: &str, output: &Path| {
        let mut command = Command::new(&llc);
        command.args(job.llc_options()).args(NO_ANALYSIS).arg(stop).arg(&ir).arg("-o").arg(output);
        run_llc(&mut command)
    };
    let (warnings, final_mir) = rayon::join(
        || generate("-filetype=obj", &code),
        || generate(&format!("-stop-after={last_pass}"), &mir),
    );
    warnings?.lines().for_each(super::diagnostics::print);
    final_mir?;
    commands::emit(&commands::Emit::new(mir, code, output.into()))?;
    Ok(status)
}

/// Returns llc's warnings.
fn run_llc(llc: &mut Command) -> Result<String> {
    tracing::info!(command = ?llc);
    let output = llc.output().with_context(|| cannot_start(llc.get_program()))?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    // On metadata that it rejects, llc warns, drops every variable and still exits with 0.
    let dropped = ["ignoring invalid debug info", "ignoring debug info"];
    if !output.status.success() || dropped.iter().any(|warning| messages.contains(warning)) {
        bail!("llc failed ({}):\n{}", output.status, messages.trim_end());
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
