//! Checks on LLVM's own test files, and on llc's reading of ours.

use super::Context;
use crate::harness::corpus::Program;
use crate::harness::machine::Mode;
use crate::harness::tools::{CommandExt, FILECHECK};
use crate::harness::workspace::files_under;
use anyhow::{Context as _, Result, anyhow, ensure};
use std::fs;
use std::process::Command;
use varloc_text::{MirEdits, read_mir};

pub(super) fn range_extension(context: &Context) -> Result<()> {
    let test = context.shared("reviews/1-dbg-range-extension.mir")?;
    let output = context.scratch("review")?.join("live.mir");
    // The output repeats the CHECK lines, as comments that would match themselves.
    let live = |flags: &[&str]| -> Result<String> {
        let text = Command::new(&context.varloc).arg("live").arg(&test).args(flags).read()?;
        Ok(text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect())
    };
    let unpruned = live(&["--no-scope-pruning"])?;
    fs::write(&output, &unpruned)?;
    Command::new(FILECHECK).arg(&test).arg("--input-file").arg(&output).read()?;

    let i_reaches_exit = |text: &str| -> Result<bool> {
        let declaration = text.lines().find(|line| line.contains("= !DILocalVariable(name: \"i\""));
        let variable =
            declaration.and_then(|line| line.split_whitespace().next()).context("no `i`")?;
        let (_, block) = text.rsplit_once("  bb.4.for.cond.cleanup:").context("no block 4")?;
        Ok(block.split("  bb.5").next().unwrap_or(block).contains(&format!(", {variable},")))
    };
    ensure!(
        i_reaches_exit(&unpruned)?,
        "without pruning, `i` should reach the block after the loop"
    );
    ensure!(!i_reaches_exit(&live(&[])?)?, "by default, `i` should not outlive its scope");
    Ok(())
}

pub(super) fn round_trip(context: &Context) -> Result<()> {
    let mut paths = files_under(&context.shared("upstream")?, "mir")?;
    paths.extend(files_under(&context.shared("reviews")?, "mir")?);
    ensure!(!paths.is_empty(), "found no MIR among LLVM's tests");
    let llvm_tests = paths.len();
    paths.extend(context.corpus(Program::Lz4, Mode::THUMB)?.into_iter().map(|it| it.unit.mir));

    for path in &paths {
        let text = fs::read_to_string(path)?;
        let file = read_mir(&text).map_err(|error| anyhow!("{}:{error}", path.display()))?;
        ensure!(MirEdits::new(&file).print() == text, "{} prints back changed", path.display());

        // The printer copies what it is not told to change, so also count what was understood.
        let is_debug_value = |text: &&str| text.trim_start().starts_with("DBG_VALUE");
        let instructions = file.functions.iter().flat_map(|it| it.instructions.values());
        let read =
            instructions.map(|instruction| instruction.opcode).filter(is_debug_value).count();
        let written = text.lines().filter(is_debug_value).count();
        ensure!(read == written, "{}: read {read} of {written} debug values", path.display());
        let functions = text.lines().filter(|line| line.starts_with("name:")).count();
        ensure!(file.functions.len() == functions, "{}: a function is missing", path.display());
    }
    println!("{llvm_tests} of LLVM's tests and {} files of the corpus", paths.len() - llvm_tests);
    Ok(())
}
