//! A target that lives outside the tree: the toy, built into a command of its own.

use super::Context;
use super::importing::toml_string;
use crate::harness::tools::{CommandExt, DWARFDUMP, YAML2OBJ};
use crate::harness::workspace::{self, root, testdata};
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MAIN: &str = "mod toy;

fn main() -> std::process::ExitCode {
    varloc::main(varloc::Targets::default().with(&[\"toy\"], toy::Toy::for_machine))
}
";

pub(super) fn check(context: &Context) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let command = build(temporary.path())?;
    let mir = testdata("toy/spill.mir");
    let [code, object] = ["code.o", "spill.o"].map(|name| temporary.path().join(name));
    Command::new(YAML2OBJ).arg(testdata("toy/spill.yaml")).arg("-o").arg(&code).read()?;
    let emit = |varloc: &Path| {
        let mut emit = Command::new(varloc);
        emit.arg("emit").arg(&mir).arg("--code").arg(&code).arg("-o").arg(&object);
        emit.read_without_warnings()
    };
    ensure!(emit(&context.varloc).is_err(), "our own command knows the toy");
    emit(&command)?;

    let lists = Command::new(DWARFDUMP).arg("--debug-loclists").arg(&object).read()?;
    let places: Vec<_> = lists.lines().filter_map(|it| Some(it.split_once("): ")?.1)).collect();
    ensure!(places == ["DW_OP_reg0", "DW_OP_fbreg +8"], "`x` does not move to its slot:\n{lists}");
    for (subcommand, expected) in
        [("live", "DBG_VALUE $sp"), ("report", "[frame+8]"), ("frame", "sp+8")]
    {
        let printed = Command::new(&command).arg(subcommand).arg(&mir).read_without_warnings()?;
        ensure!(printed.contains(expected), "`{subcommand}` printed:\n{printed}");
    }
    println!("built in another workspace, the toy's command runs emit, live, report and frame");
    Ok(())
}

/// Makes a workspace of the example and a `main`, and returns the command that it builds.
fn build(directory: &Path) -> Result<PathBuf> {
    fs::create_dir(directory.join("src"))?;
    fs::copy(root().join("crates/varloc-target/examples/toy.rs"), directory.join("src/toy.rs"))?;
    fs::write(directory.join("src/main.rs"), MAIN)?;
    // The same versions as ours, so that a new release elsewhere changes nothing here.
    fs::copy(root().join("Cargo.lock"), directory.join("Cargo.lock"))?;
    let mut text = String::from(
        "[package]\nname = \"toy\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n",
    );
    for name in ["varloc", "varloc-core", "varloc-target"] {
        let path = root().join("crates").join(name);
        text += &format!("{name}.path = {}\n", toml_string(&path.to_string_lossy()));
    }
    let (manifest, target) = (directory.join("Cargo.toml"), directory.join("target"));
    fs::write(&manifest, text)?;

    // It runs in the checkout, to have the user's registry settings.
    let mut cargo = workspace::cargo();
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_INCREMENTAL", "0");
    cargo.arg("build").arg("--manifest-path").arg(&manifest).read()?;
    Ok(target.join("debug/toy"))
}
