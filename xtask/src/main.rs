//! The workspace's tests, conformance checks and benchmarks: `cargo xtask --help`.

mod conformance;
mod fuzz;
#[cfg(test)]
mod tidy;

use clap::Parser;
use std::process::ExitCode;
use varloc_conformance::{CommandExt, bench, workspace};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs the unit, property and text suites, and the tidy check. Needs only Rust.
    Test {
        /// Rewrites the text suites' expectations from what the command prints now.
        #[arg(long)]
        bless: bool,
    },
    /// Runs the checks that need LLVM, gdb or qemu.
    Conformance {
        /// The checks to run; all of them if none is named.
        checks: Vec<String>,
        /// A check to leave out.
        #[arg(long, value_name = "CHECK")]
        skip: Vec<String>,
        /// Leaves out, and names, the checks that take longest.
        #[arg(long, conflicts_with = "checks")]
        quick: bool,
        /// Leaves out, and names, each check that asks for LLVM's test files in `../shared`.
        #[arg(long)]
        skip_shared: bool,
        /// Lists the checks and runs none.
        #[arg(long)]
        list: bool,
    },
    /// Measures our speed against LLVM's.
    Bench(bench::Options),
    /// Looks for input that causes a panic or a hang. Needs cargo-fuzz.
    Fuzz(fuzz::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test { bless } => test(bless),
        Task::Conformance { list: true, .. } => conformance::list(),
        Task::Conformance { checks, mut skip, quick, skip_shared, .. } => {
            if quick {
                skip.extend(conformance::LONG.iter().map(|it| it.to_string()));
            }
            conformance::run(&checks, &skip, skip_shared)
        }
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(bless: bool) -> anyhow::Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--locked", "--no-fail-fast"]);
    if bless {
        cargo.env("VARLOC_BLESS", "1");
    }
    cargo.run()
}
