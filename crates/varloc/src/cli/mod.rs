//! The command line: its arguments, threads, tracing and exit status.

mod check;
mod commands;
mod dag;
mod diagnostics;
mod files;
mod frame;
mod interrupts;
#[cfg_attr(not(target_os = "linux"), path = "no_launch.rs")]
mod launch;
mod opt;
mod progress;
mod report;
mod why;

use crate::Targets;
use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

/// Keeps source variables visible, and right, in a debugger when the code is optimized.
#[derive(Parser)]
#[command(name = "varloc", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Shows each step and its time on standard error; twice, each function too
    #[arg(short, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Writes an object's code with our DWARF in place of any it had; for IR, DWARF alone
    Emit(commands::Emit),
    /// Prints MIR with the propagated DBG_VALUEs inserted
    Live(commands::Live),
    /// Runs passes over IR; with none, prints the file as it came
    Opt(opt::Opt),
    /// Runs two versions of a module, and reports each variable as right, wrong or lost
    Check(check::Check),
    /// Builds, combines, legalizes and schedules a selection DAG; prints the result as IR
    Dag(dag::Dag),
    /// Shows each function's frame, and how each object in it is reached
    Frame(frame::Frame),
    /// Shows where each variable lives, and why it is lost where it is
    Report(report::Report),
    /// Says where each variable is at a line or address of a binary, or why it is optimized out
    Why(why::Why),
    #[command(flatten)]
    Launch(Launch),
}

#[derive(Subcommand)]
enum Launch {
    /// Runs clang, with varloc's variable locations in place of LLVM's
    #[command(disable_help_flag = true)]
    Cc {
        /// What clang would be given; with `--explain`, `why` also names the pass that drops a value
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CLANG-ARGS")]
        arguments: Vec<OsString>,
    },
    /// Runs cargo, with varloc's variable locations in every crate
    #[command(disable_help_flag = true)]
    Cargo {
        /// What cargo would be given
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CARGO-ARGS")]
        arguments: Vec<OsString>,
    },
    /// Prints the option that loads varloc into clang or lld
    Flags {
        /// The command line that it is for
        #[arg(value_enum, default_value = "compile", value_name = "FOR")]
        purpose: FlagsFor,
    },
    /// Builds the LLVM plugin now, not on first use, and links `varloc-c++`
    Setup,
}

#[derive(Clone, Copy, ValueEnum)]
enum FlagsFor {
    /// clang's, when it compiles
    Compile,
    /// clang's, when it links with lld and LTO
    Link,
    /// lld's own, with LTO
    Lld,
}

/// Runs the `varloc` command on this process's arguments, for these machines.
///
/// The status is 0 when done and 1 on bad input; a wrong call exits with 2. It sets up the process's
/// rayon pool, tracing and signal handlers, so call it from `main` alone.
pub fn main(targets: Targets) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let early = launch::run_early(&arguments, &targets);
    early.unwrap_or_else(|| run(Arguments::parse_from(arguments), targets)).unwrap_or_else(
        |error| {
            diagnostics::error(&error);
            ExitCode::FAILURE
        },
    )
}

fn run(arguments: Arguments, targets: Targets) -> Result<ExitCode> {
    if arguments.verbose > 0 {
        let level =
            if arguments.verbose > 1 { tracing::Level::TRACE } else { tracing::Level::INFO };
        tracing_subscriber::fmt()
            .with_max_level(level)
            .with_span_events(FmtSpan::CLOSE)
            .with_timer(tracing_subscriber::fmt::time::uptime())
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(std::io::stderr)
            .init();
    } else if std::io::stderr().is_terminal() {
        tracing_subscriber::registry().with(progress::Progress::start()?).init();
    }
    // This thread is one of the pool's, so that `--jobs 1` means one thread in all.
    let threads = arguments.jobs.map_or(0, NonZeroUsize::get);
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;

    match &arguments.command {
        Command::Emit(arguments) => commands::emit(arguments, targets)?,
        Command::Live(arguments) => commands::live(arguments, targets)?,
        Command::Opt(arguments) => opt::run(arguments)?,
        Command::Check(arguments) => return check::run(arguments),
        Command::Dag(arguments) => dag::run(arguments)?,
        Command::Frame(arguments) => frame::run(arguments, targets)?,
        Command::Report(arguments) => report::run(arguments, targets)?,
        Command::Why(arguments) => why::run(arguments)?,
        Command::Launch(command) => return launch::run(command),
    }
    Ok(ExitCode::SUCCESS)
}
