//! The IR that the passes are tried on.

use super::Context;
use crate::harness::corpus::{Program, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::{CLANG, CommandExt, OPT};
use crate::harness::workspace::{files_under, testdata};
use anyhow::{Context as _, Result};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// LLVM's tests, our cases, the corpus before and after LLVM's optimizer, C++ and Rust.
pub(crate) fn all(context: &Context) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for directory in ["upstream", "reviews", "cases"] {
        files.extend(files_under(&context.shared(directory)?, "ll")?);
    }
    for program in [Program::Lua, Program::Lz4] {
        files.extend(unoptimized(context, program)?);
        let units =
            Unit::compile_all(&context.sources.files(program)?, Mode::THUMB, &context.cache)?;
        files.extend(units.into_iter().map(|unit| unit.ir));
    }
    let directory = context.scratch("passes/inputs")?;
    for source in files_under(&testdata("units"), "cpp")? {
        files.push(after_sroa(&source, &directory)?);
    }
    for level in ["0", "2"] {
        let ir = directory.join(format!("rust-{level}.ll"));
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g"]);
        rustc.arg(format!("-Copt-level={level}")).arg(testdata("units/enums.rs"));
        rustc.arg("-o").arg(&ir).read()?;
        files.push(ir);
    }
    files.push(crate::checks::ir_text::own_crate(context)?);
    Ok(files)
}

/// A program's files in SSA form, with no other optimization.
pub(super) fn unoptimized(context: &Context, program: Program) -> Result<Vec<PathBuf>> {
    let directory = context.cache.join("sroa");
    fs::create_dir_all(&directory)?;
    context.sources.files(program)?.par_iter().map(|it| after_sroa(it, &directory)).collect()
}

/// Compiles a file into `directory`, unless it is there.
fn after_sroa(source: &Path, directory: &Path) -> Result<PathBuf> {
    let ir = directory.join(source.file_name().context("a source has no name")?);
    let [raw, ir] = ["bc", "ll"].map(|extension| ir.with_extension(extension));
    if !ir.exists() {
        let mut clang = Command::new(CLANG);
        clang.args(Mode::THUMB.flags()).args(["-O2", "-g", "-c", "-emit-llvm"]);
        clang.args(["-Xclang", "-disable-llvm-passes"]).arg(source).arg("-o").arg(&raw).read()?;
        Command::new(OPT).args(["-S", "-passes=sroa"]).arg(&raw).arg("-o").arg(&ir).read()?;
        fs::remove_file(raw)?;
    }
    Ok(ir)
}
