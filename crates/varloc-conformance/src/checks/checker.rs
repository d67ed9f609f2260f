//! Runs `varloc check` on the input and output of passes, both ours and LLVM's.

use crate::harness::context::Context;
use crate::harness::corpus::{Program, TARGET, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::{CLANG, CommandExt, OPT};
use crate::harness::workspace;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PASSES: [&str; 7] = ["early-cse", "reassociate", "instcombine", "licm", "dse", "bdce", "dce"];

const LLVM_PASSES: [&str; 9] = [
    "dce",
    "bdce",
    "dse",
    "early-cse",
    "instcombine<no-verify-fixpoint>",
    "loop-mssa(licm)",
    "reassociate",
    "gvn",
    "simplifycfg",
];

/// Turning one output function into another does change the external calls, so that is turned off.
const LLVM_FLAGS: &[&str] = &[
    "-S",
    "-disable-verify",
    "-disable-builtin=fputs",
    "-disable-builtin=fputc",
    "-disable-builtin=fwrite",
];

const FUNCTIONS_PER_MODULE: usize = 125;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Optimizer {
    Ours,
    Dag,
    Llvm,
}

#[derive(Default, Deserialize)]
struct Totals {
    functions: u64,
    functions_run: u64,
    changed: u64,
    right: u64,
    wrong: u64,
    lost: u64,
}

#[derive(Deserialize)]
struct Report {
    totals: Totals,
}

/// Our passes, each alone and all in a row, on 10,000 random functions.
pub(super) fn random(context: &Context) -> Result<()> {
    let files = random_files(context, 10_000)?;
    let all = PASSES.join(",");
    PASSES.into_iter().chain([&*all]).try_for_each(|it| ours(context, it, &files, 4))
}

/// Our passes on Lua and LZ4, as they are after `sroa`.
pub(super) fn corpus(context: &Context) -> Result<()> {
    ours(context, &PASSES.join(","), &corpus_files(context)?, 16)
}

/// `varloc dag` on random functions, and on the corpus before and after LLVM's optimizer.
pub(super) fn dag(context: &Context) -> Result<()> {
    let mut optimized = Vec::new();
    for program in [Program::Lua, Program::Lz4] {
        for unit in Unit::compile_all(&context.sources.files(program)?, Mode::ARM, &context.cache)?
        {
            optimized.push(context.scratch("judged")?.join(format!("{}-O2.ll", unit.name)));
            fs::copy(unit.ir, &optimized[optimized.len() - 1])?;
        }
    }
    let inputs = [
        ("random", random_files(context, 10_000)?, 4),
        ("after sroa", corpus_files(context)?, 16),
        ("at -O2", optimized, 16),
    ];
    for (name, files, inputs) in inputs {
        let totals = judge(context, Optimizer::Dag, name, &files, inputs)?;
        ensure!(totals.wrong + totals.changed == 0, "the DAG is at fault");
    }
    Ok(())
}

/// LLVM's passes keep behaviour, so a change that is found in them is a false alarm.
pub(super) fn llvm(context: &Context) -> Result<()> {
    let case = [context.scratch("judged")?.join("demanded-bits-sext.ll")];
    fs::copy(workspace::testdata("cases/demanded-bits-sext.ll"), &case[0])?;
    let totals = judge(context, Optimizer::Llvm, "bdce", &case, 32)?;
    ensure!(totals.wrong == 1, "LLVM's wrong value after `bdce` was not found");
    ours(context, "bdce", &case, 32)?;

    let (random, corpus) = (random_files(context, 500)?, corpus_files(context)?);
    let all = LLVM_PASSES[..7].join(",");
    let runs = LLVM_PASSES.iter().map(|&it| (it, &random)).chain([(&*all, &corpus)]);
    for (passes, files) in runs {
        let totals = judge(context, Optimizer::Llvm, passes, files, 16)?;
        ensure!(totals.changed == 0, "`{passes}` is said to change behaviour");
    }
    Ok(())
}

fn ours(context: &Context, passes: &str, files: &[PathBuf], inputs: u32) -> Result<()> {
    let totals = judge(context, Optimizer::Ours, passes, files, inputs)?;
    ensure!(totals.wrong + totals.changed == 0, "`{passes}` is at fault");
    Ok(())
}

/// Prints and returns the totals. The output for a file stays beside it until the next run.
fn judge(
    context: &Context,
    optimizer: Optimizer,
    passes: &str,
    files: &[PathBuf],
    inputs: u32,
) -> Result<Totals> {
    let judge = |before: &PathBuf| {
        let after = before.with_extension("after.ll");
        let (program, flags) = match optimizer {
            Optimizer::Ours => (&*context.varloc, &["opt", "--jobs=1"][..]),
            Optimizer::Dag => (&*context.varloc, &["dag", "--jobs=1"][..]),
            Optimizer::Llvm => (Path::new(OPT), LLVM_FLAGS),
        };
        let mut opt = Command::new(program);
        opt.args(flags)
            .args((optimizer != Optimizer::Dag).then(|| format!("--passes={passes}")))
            .arg(before)
            .arg("-o")
            .arg(&after)
            .read()?;
        let mut check = Command::new(&context.varloc);
        check.args(["check", "--json", "--jobs=1", &format!("--inputs={inputs}")]);
        let output = check.arg(before).arg(&after).capture()?;
        let Report { totals } = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("{check:?}: {}", String::from_utf8_lossy(&output.stderr)))?;
        if totals.changed > 0 || totals.wrong > 0 && optimizer != Optimizer::Llvm {
            println!("see {check:?}");
        }
        Ok(totals)
    };
    let mut sum = Totals::default();
    for each in files.par_iter().map(judge).collect::<Result<Vec<_>>>()? {
        sum.functions += each.functions;
        sum.functions_run += each.functions_run;
        sum.changed += each.changed;
        sum.right += each.right;
        sum.wrong += each.wrong;
        sum.lost += each.lost;
    }
    let Totals { functions, functions_run, changed, right, wrong, lost } = sum;
    println!(
        "{passes}: {functions_run} of {functions} functions run, {changed} changed; \
         {right} right, {wrong} wrong, {lost} lost"
    );
    ensure!(functions_run * 4 >= functions * 3 && right + wrong > 0, "too little was judged");
    Ok(sum)
}

fn random_files(context: &Context, functions: usize) -> Result<Vec<PathBuf>> {
    let directory = context.scratch("judged")?;
    let write = |seed| {
        let path = directory.join(format!("random-{seed}.ll"));
        fs::write(&path, varloc_random::module(seed as u64, FUNCTIONS_PER_MODULE))?;
        Ok(path)
    };
    (0..functions / FUNCTIONS_PER_MODULE).into_par_iter().map(write).collect()
}

fn corpus_files(context: &Context) -> Result<Vec<PathBuf>> {
    let directory = context.scratch("judged")?;
    let compile = |source: PathBuf| {
        let path = directory.join(source.file_name().unwrap_or_default()).with_extension("ll");
        if !path.exists() {
            let mut clang = Command::new(CLANG);
            clang.args([
                TARGET,
                "-O2",
                "-g",
                "-S",
                "-emit-llvm",
                "-Xclang",
                "-disable-llvm-passes",
            ]);
            clang.arg(source).arg("-o").arg(&path).read()?;
            Command::new(OPT)
                .args(["-S", "-passes=sroa"])
                .arg(&path)
                .arg("-o")
                .arg(&path)
                .read()?;
        }
        Ok(path)
    };
    let sources = [context.sources.files(Program::Lua)?, context.sources.files(Program::Lz4)?];
    sources.concat().into_par_iter().map(compile).collect()
}
