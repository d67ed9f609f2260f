//! Picks conformance checks by name, runs them, and sums up.

use anyhow::{Result, bail, ensure};
use std::time::Instant;
use varloc_conformance::{CHECKS, Context, SharedSkipped};

/// The checks that `--quick` leaves out. Together they take far longer than all the others.
pub(crate) const LONG: &[&str] = &[
    "source-many",
    "source-peers",
    "source-real",
    "source-steps",
    "guality",
    "execution",
    "plugin-execution",
    "plugin-coverage",
    "salvage",
    "sabotage",
    "outside-target",
    "plugin-gdb",
    "plugin-lto",
    "plugin-rust",
    "same-code-corpus",
    "same-code-sqlite",
    "variables",
    "gdb",
    "frame-corpus",
    "units",
    "check-llvm",
    "check-random",
    "dag-check",
    "importing",
    "inkwell",
    "cranelift",
    "wasmtime",
];

/// The checks that run only when they are named, since they need hardware.
const ON_REQUEST: &[&str] = &["ptx-device"];

pub(crate) fn list() -> Result<()> {
    for check in CHECKS {
        println!("{:12} {}", check.name, check.claim);
    }
    Ok(())
}

/// Runs the named checks, or all. One that fails does not stop the rest.
pub(crate) fn run(names: &[String], skipped: &[String], skip_shared: bool) -> Result<()> {
    if let Some(name) =
        names.iter().chain(skipped).find(|&name| CHECKS.iter().all(|check| check.name != name))
    {
        bail!("there is no check `{name}`; `--list` names them");
    }
    let context = Context::new(skip_shared)?;
    let (mut failed, mut left_out) = (Vec::new(), Vec::new());
    for check in
        CHECKS.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.name))
    {
        if names.is_empty() && ON_REQUEST.contains(&check.name) {
            println!("== {}: SKIPPED, since it was not named\n", check.name);
            continue;
        }
        if skipped.iter().any(|name| name == check.name) {
            println!("== {}: SKIPPED, as asked\n", check.name);
            continue;
        }
        println!("== {}: {}", check.name, check.claim);
        let start = Instant::now();
        match (check.run)(&context) {
            Ok(()) => println!("passed in {:.1?}\n", start.elapsed()),
            Err(error) if error.is::<SharedSkipped>() => {
                println!("SKIPPED: {SharedSkipped}\n");
                left_out.push(check.name);
            }
            Err(error) => {
                println!("FAILED: {error:#}\n");
                failed.push(check.name);
            }
        }
    }
    if !skipped.is_empty() {
        println!("skipped as asked: {}", skipped.join(", "));
    }
    if !left_out.is_empty() {
        println!("skipped for `--skip-shared`: {}", left_out.join(", "));
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
