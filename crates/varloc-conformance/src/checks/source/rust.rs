//! The Rust programs of `testdata/source`, through `varloc cargo`.

use super::compare::{self, Tally};
use super::reading::Plan;
use crate::Context;
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::{self, files_under, testdata};
use anyhow::Result;
use std::fs;
use std::process::Command;

const MANIFEST: &str = r#"package = { name = "judged", edition = "2024" }
profile.release.debug = true
profile.unoptimized = { inherits = "release", opt-level = 0 }
profile.small = { inherits = "release", opt-level = "s", lto = "thin" }
[workspace]
"#;

/// rustc's MIR passes make this argument one place with a local, before LLVM starts. It must be right
/// in the build without them.
const CHANGED_IN_MIR: &str = "iterators::run start:";

pub(crate) fn check(context: &Context) -> Result<()> {
    let directory = context.scratch("source-rust")?;
    let (stop, sources) = (directory.join("stop.o"), files_under(&testdata("source"), "rs")?);
    let mut clang = Command::new(CLANG);
    clang
        .args(["-O1", "-g", "-fPIC", "-c", "-o"])
        .arg(&stop)
        .arg(testdata("programs/stop.c"))
        .read()?;
    fs::create_dir_all(directory.join("src/bin"))?;
    fs::write(directory.join("Cargo.toml"), MANIFEST)?;
    let names: Vec<_> = sources.iter().filter_map(|it| it.file_stem()?.to_str()).collect();
    for (source, name) in sources.iter().zip(&names) {
        fs::copy(source, directory.join(format!("src/bin/{name}.rs")))?;
    }
    // The standard library's start-up code is compiled already.
    let ignored_files =
        &["stop.c", "/rt.rs", "/function.rs", "/panicking.rs", "/panic.rs", "/backtrace.rs"];
    let plan = Plan { limit: 200, ignored_files, ..Plan::AT_CALLS };
    let read = |mut cargo: Command, profile: &str, flags: &str| {
        cargo.current_dir(&directory).env_remove("CARGO_TARGET_DIR");
        cargo.env("RUSTFLAGS", format!("-Clink-arg={} {flags}", stop.display()));
        cargo.env("RUSTC_BOOTSTRAP", "1");
        cargo.args(["build", "--offline", "--profile", profile]).read()?;
        let program = |name| directory.join(format!("target/{profile}/{name}"));
        names.iter().map(|it| plan.read(&program(it), &[])).collect::<Result<Vec<_>>>()
    };
    let truth = read(workspace::cargo(), "unoptimized", "")?;
    let mut all = Tally::default();
    for (profile, flags) in [("release", ""), ("small", ""), ("release", "-Zmir-opt-level=0")] {
        for (is_ours, cargo) in [(false, workspace::cargo()), (true, context.plugin()?.cargo())] {
            let mut tally = Tally::default();
            for ((truth, shown), name) in truth.iter().zip(read(cargo, profile, flags)?).zip(&names)
            {
                tally.add(name, compare::at_calls(truth, &shown)?);
            }
            println!("{profile} {flags}, {}: {tally}", if is_ours { "varloc" } else { "rustc" });
            if is_ours {
                if flags.is_empty() {
                    tally.faults.retain(|name, _| !name.contains(CHANGED_IN_MIR));
                }
                all.add(profile, tally);
            }
        }
    }
    all.require_none_wrong()
}
