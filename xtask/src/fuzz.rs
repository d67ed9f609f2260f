//! Runs one of the targets in `xtask/fuzz` under cargo-fuzz.

use anyhow::{Context, Result};
use std::fs;
use varloc_conformance::CommandExt;
use varloc_conformance::workspace::{Workspace, cargo};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The reader to fuzz, with all that comes after it.
    #[arg(value_parser = ["ll", "mir", "expression", "binary"])]
    target: String,
    /// When to stop.
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub(crate) fn run(Options { target, seconds }: &Options) -> Result<()> {
    cargo()
        .args(["fuzz", "--version"])
        .read()
        .context("run `cargo install --locked cargo-fuzz` first")?;
    let directory = Workspace::with_dependencies()?.target_directory.join("fuzz");
    let corpus = directory.join(target);
    fs::create_dir_all(&corpus)?;
    for (index, seed) in varloc_fuzz::seeds(target)?.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed)?;
    }
    let mut fuzz = cargo();
    // Sanitizers need a nightly compiler, and the workspace has no `unsafe` for them to watch.
    fuzz.args(["fuzz", "run", "--fuzz-dir=xtask/fuzz", "--sanitizer=none"]);
    fuzz.arg("--features=libfuzzer,libfuzzer-sys/link_libfuzzer");
    fuzz.env("CARGO_PROFILE_RELEASE_LTO", "off").arg(target).arg(corpus);
    fuzz.args(["--", "-timeout=10", "-max_len=65536", &format!("-max_total_time={seconds}")]);
    fuzz.arg(format!("-artifact_prefix={}/", directory.display())).run()
}
