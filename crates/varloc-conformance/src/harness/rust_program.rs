//! A cargo package around `testdata/programs/patterns.rs`, on crates that the workspace has fetched.

use super::workspace::{root, testdata};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MANIFEST: &str = r#"
[package]
name = "patterns"
edition = "2024"

[dependencies]
miniz_oxide = "*"
regex-syntax = "*"
ruzstd = "*"

[profile.release]
debug = true

[workspace]
"#;

/// Writes the package, with the workspace's lock file to pick the versions.
pub(crate) fn write(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory.join("src"))?;
    fs::write(directory.join("Cargo.toml"), MANIFEST)?;
    fs::copy(root().join("Cargo.lock"), directory.join("Cargo.lock"))?;
    fs::copy(testdata("programs/patterns.rs"), directory.join("src/main.rs"))?;
    Ok(())
}

/// Makes a cargo command build all of the package anew, and returns where the executable will be.
pub(crate) fn add_build_arguments(cargo: &mut Command, directory: &Path) -> Result<PathBuf> {
    let target = directory.join("target");
    if target.exists() {
        fs::remove_dir_all(&target)?;
    }
    cargo.current_dir(directory).env("CARGO_TARGET_DIR", &target).env_remove("CARGO_INCREMENTAL");
    cargo.args(["build", "--release", "--offline"]);
    Ok(target.join("release/patterns"))
}
