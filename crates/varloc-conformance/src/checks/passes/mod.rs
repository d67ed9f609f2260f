//! Checks on the optimizer's passes, judged by FileCheck, LLVM's verifier and running programs.

pub(super) mod inputs;

use super::Context;
use crate::harness::corpus::{LLC_FLAGS, Program};
use crate::harness::tools::{CommandExt, FILECHECK, LLC, OPT};
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each pass that changes code, in an order in which they make work for each other.
const PIPELINE: &str = "dce,bdce,early-cse,reassociate,instcombine,licm,early-cse,dse,dce";

/// What `varloc opt --stats` writes: for each pass, the count of each kind of rewrite.
#[derive(serde::Deserialize)]
struct Stats {
    passes: BTreeMap<String, BTreeMap<String, u64>>,
}

pub(super) fn cast_salvage(context: &Context) -> Result<()> {
    let test = context.shared("reviews/2-cast-salvage.ll")?;
    let output = context.scratch("passes")?.join("cast-salvage.ll");
    let with_variables = ["--passes", "debugify,instcombine", "--debug-format", "intrinsics"];
    for (prefix, flags) in
        [("CHECK", &["--passes", "instcombine"][..]), ("DBGINFO", &with_variables)]
    {
        Command::new(&context.varloc)
            .arg("opt")
            .arg(&test)
            .args(flags)
            .arg("-o")
            .arg(&output)
            .read()?;
        let mut check = Command::new(FILECHECK);
        check.arg(&test).args(["--check-prefix", prefix, "--input-file"]).arg(&output).read()?;
    }
    Ok(())
}

pub(super) fn stay_valid(context: &Context) -> Result<()> {
    let directory = context.scratch("passes/valid")?;
    let files = inputs::all(context)?;
    let judge = |(index, file): (usize, &PathBuf)| -> Result<bool> {
        let output = directory.join(format!("{index}.ll"));
        let after = optimize(context, file, PIPELINE, &output).and_then(|_| verify(&output));
        if after.is_err() && verify(file).is_err() {
            return Ok(false);
        }
        after.with_context(|| file.display().to_string())?;
        if !fs::read_to_string(file)?.contains("!llvm.dbg.cu") {
            optimize(context, file, &format!("debugify,{PIPELINE}"), &output)?;
            verify(&output).with_context(|| format!("{}, debugified", file.display()))?;
        }
        Ok(true)
    };
    let judged: Vec<_> = files.par_iter().enumerate().map(judge).collect();
    let faults: Vec<_> =
        judged.iter().filter_map(|it| it.as_ref().err()).map(|it| format!("{it:#}")).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    let accepted = judged.iter().filter(|it| matches!(it, Ok(true))).count();
    println!("opt accepts {accepted} files, and refused {} before", files.len() - accepted);
    Ok(())
}

pub(super) fn programs_run(context: &Context) -> Result<()> {
    let directory = context.scratch("passes/run")?;
    let mut fired = BTreeMap::new();
    for program in [Program::Lua, Program::Lz4] {
        let compile = |input: &PathBuf| -> Result<_> {
            let ir = directory.join(input.file_name().context("a file has no name")?);
            let counts = optimize(context, input, PIPELINE, &ir)?;
            // The quick code generator adds no optimization of LLVM's to ours.
            let object = ir.with_extension("o");
            let mut llc = Command::new(LLC);
            llc.args(["-O0", LLC_FLAGS[1], "-filetype=obj"]).arg(&ir).arg("-o").arg(&object);
            llc.read_without_warnings()?;
            Ok((object, counts))
        };
        let inputs = inputs::unoptimized(context, program)?;
        let units: Vec<_> = inputs.par_iter().map(compile).collect::<Result<_>>()?;
        let objects: Vec<_> = units.iter().map(|(object, _)| object.clone()).collect();
        context.link_and_run(program, &objects, &directory)?;

        for (pass, counts) in units.into_iter().flat_map(|(_, stats)| stats.passes) {
            for (rewrite, count) in counts {
                *fired.entry((pass.clone(), rewrite)).or_insert(0) += count;
            }
        }
    }
    println!("| Pass | Rewrite | Count |\n|---|---|---|");
    for ((pass, rewrite), count) in &fired {
        println!("| `{pass}` | {rewrite} | {count} |");
    }
    for pass in PIPELINE.split(',') {
        ensure!(fired.keys().any(|(each, _)| each == pass), "`{pass}` never fired");
    }
    Ok(())
}

fn optimize(context: &Context, input: &Path, passes: &str, output: &Path) -> Result<Stats> {
    let stats = output.with_extension("json");
    let mut opt = Command::new(&context.varloc);
    opt.arg("opt").arg(input).args(["--passes", passes, "-o"]).arg(output);
    opt.arg("--stats").arg(&stats).read()?;
    Ok(serde_json::from_slice(&fs::read(stats)?)?)
}

/// Invalid debug information is only a warning to LLVM, so any warning is a failure.
pub(super) fn verify(file: &Path) -> Result<()> {
    let mut opt = Command::new(OPT);
    opt.args(["-passes=verify", "-disable-output"]).arg(file).read_without_warnings().map(drop)
}
