//! The plugin as a build meets it: through `varloc-cc`, `varloc cargo`, `varloc flags` or the crate.

pub(super) mod cargo;
pub(super) mod faults;
pub(super) mod like_clang;
pub(super) mod linked;
pub(super) mod systems;

use crate::harness::workspace::testdata;
use anyhow::Result;
use std::fs;
use std::path::Path;

/// Puts a small program in C, C++ and assembler in a directory, with the files of its build systems.
fn copy_sources(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    for entry in testdata("programs/mixed").read_dir()? {
        let entry = entry?;
        fs::copy(entry.path(), directory.join(entry.file_name()))?;
    }
    Ok(())
}
