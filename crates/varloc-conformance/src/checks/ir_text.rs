//! Checks that `.ll` files are understood in full, and printed back as they mean.

use super::Context;
use crate::harness::corpus::{Program, TARGET, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::{CLANG, CommandExt, OPT};
use crate::harness::workspace::{cargo, files_under, testdata};
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use varloc_ir::ssa::{Body, verify};
use varloc_text::{DebugFormat, read_ll};

pub(super) fn check(context: &Context) -> Result<()> {
    let scratch = context.scratch("ir-text")?;
    let mut paths = files_under(&context.shared("upstream")?, "ll")?;
    paths.extend(files_under(&context.shared("reviews")?, "ll")?);
    let llvm_tests = paths.len();
    ensure!(llvm_tests > 0, "found no IR among LLVM's tests");
    for program in [Program::Lua, Program::Lz4] {
        let units = Unit::compile_all(&context.sources.files(program)?, Mode::ARM, &context.cache)?;
        paths.extend(units.into_iter().map(|unit| unit.ir));
    }
    paths.extend([cpp(&scratch, "-O0")?, cpp(&scratch, "-O2")?, own_crate(context)?]);

    let one = |(index, path): (usize, &PathBuf)| {
        check_file(path, &scratch.join(format!("{index}.ll")))
            .with_context(|| path.display().to_string())
    };
    let results: Vec<_> = paths.par_iter().enumerate().map(one).collect();
    let faults: Vec<_> = results.iter().filter_map(|it| it.as_ref().err()).collect();
    faults.iter().for_each(|fault| println!("{fault:#}"));
    ensure!(faults.is_empty(), "{} files failed", faults.len());
    let judged: Vec<_> = results.iter().map(|it| matches!(it, Ok(true))).collect();
    ensure!(!judged[llvm_tests..].contains(&false), "opt refuses a compiler's output");
    println!(
        "{llvm_tests} of LLVM's tests and {} files from clang and rustc; opt judged {} reprinted",
        paths.len() - llvm_tests,
        judged.iter().filter(|&&judged| judged).count(),
    );
    Ok(())
}

/// Returns whether `opt` accepts the file, and so could judge its reprinted form.
fn check_file(path: &Path, copy: &Path) -> Result<bool> {
    let text = fs::read_to_string(path)?;
    let mut file = read_ll(&text).map_err(|error| anyhow!("{error}"))?;
    if let Some(fault) = file.program.bodies.iter().flat_map(verify).next() {
        bail!("{}", fault.kind);
    }
    ensure!(file.print(None) == text, "prints back changed");
    let Ok(expected) = normalized(path) else { return Ok(false) };

    // The printer copies what has not changed, so make it write everything from the data.
    file.program.bodies.iter_mut().for_each(touch_everything);
    for format in [DebugFormat::Records, DebugFormat::Intrinsics] {
        fs::write(copy, file.print(Some(format)))?;
        let found = normalized(copy)?;
        let difference = expected.iter().zip(&found).find(|(expected, found)| expected != found);
        ensure!(expected == found, "as {format:?} in {}: {difference:#?}", copy.display());
    }
    Ok(true)
}

fn touch_everything(body: &mut Body) {
    for id in body.all_insts().collect::<Vec<_>>() {
        body.replace(id, body.inst(id).clone());
    }
    for id in body.all_records().collect::<Vec<_>>() {
        body.set_record(id, body.record(id).clone());
    }
}

/// The lines that `opt` prints for a file.
fn normalized(path: &Path) -> Result<Vec<String>> {
    // From standard input, the module's name is the same for every file.
    let printed = Command::new(OPT).arg("-S").stdin(fs::File::open(path)?).output()?;
    ensure!(printed.status.success(), "opt: {}", String::from_utf8_lossy(&printed.stderr));
    Ok(String::from_utf8_lossy(&printed.stdout).lines().map(str::to_owned).collect())
}

fn cpp(directory: &Path, level: &str) -> Result<PathBuf> {
    let output = directory.join(format!("classes{level}.ll"));
    let mut clang = Command::new(CLANG);
    clang.args([TARGET, level, "-g", "-DWITH_LIBRARY", "-std=c++20", "-S", "-emit-llvm", "-o"]);
    clang.arg(&output).arg(testdata("units/classes.cpp")).read()?;
    Ok(output)
}

/// `varloc-core`, optimized. Cargo writes the file only when it compiles, so it lives in the cache.
pub(super) fn own_crate(context: &Context) -> Result<PathBuf> {
    let directory = context.cache.join("rustc");
    let output = directory.join("varloc-core.ll");
    let mut cargo = cargo();
    cargo.args(["rustc", "--package=varloc-core", "--lib", "--target-dir"]).arg(&directory);
    cargo.args(["--", "-Cdebuginfo=2", "-Copt-level=2", "-Ccodegen-units=1"]);
    cargo.arg(format!("--emit=llvm-ir={}", output.display())).read()?;
    Ok(output)
}
