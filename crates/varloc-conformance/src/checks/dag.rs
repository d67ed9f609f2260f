//! What `varloc dag` writes, compiled, run and read in gdb.

use super::passes::{inputs, verify};
use super::salvage::cases::answers;
use super::salvage::sweep::Sweep;
use super::salvage::{Score, Toolchain, build, locals};
use crate::harness::context::Context;
use crate::harness::corpus::{LLC_FLAGS, Program, Unit};
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine::{Machine, Mode};
use crate::harness::tools::{CommandExt, DOT, LLC};
use crate::harness::workspace::{files_under, testdata};
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DAG: &[&str] = &["dag"];
const DCE: &[&str] = &["opt", "--passes", "dce"];

const CASES: [(&str, &str); 7] = [
    ("split-wide-arith", "next=12884901888 shifted=50331647 mixed=34359738366 low=255"),
    ("extload-fold", "raw=-300"),
    ("narrow-var-wide-value", "flag=1"),
    ("bool-call-result", "ok=true"),
    ("icmp-unsigned-full-width", "above64=true above32=true"),
    ("srem-negative", "rem32=-2 rem64=-2"),
    ("demanded-bits-sext", "wide=-2"),
];

pub(super) fn values(context: &Context) -> Result<()> {
    let sweep = Sweep::new(&[64]);
    for (name, steps) in [("dag", &[DAG][..]), ("dce-dag", &[DCE, DAG])] {
        let executable =
            build(context, Toolchain::varloc(Machine::ARM), name, &sweep.module(), steps)?;
        let score = Score::new(sweep.answers(), &locals(Gdb, &executable)?);
        println!("i64 sweep, {name}: {score}");
        ensure!(score.wrong.is_empty() && score.share_right() >= 0.9, "fewer than 90% are right");
    }
    let mut failed = Vec::new();
    for (name, right) in CASES {
        for toolchain in Machine::for_emit().map(Toolchain::preferred) {
            let module = fs::read_to_string(testdata(&format!("cases/{name}.ll")))?;
            let executable = build(context, toolchain, &format!("dag-{name}"), &module, &[DAG])?;
            let score = Score::new(answers(right), &locals(Gdb, &executable)?);
            println!("{name}, {toolchain}: {score}");
            failed.extend((score.share_right() < 1.0).then_some(name));
        }
    }
    ensure!(failed.is_empty(), "{} do not show their answers", failed.join(", "));
    Ok(())
}

pub(super) fn programs(context: &Context) -> Result<()> {
    stays_valid(context)?;
    draws(context)?;
    let directory = context.scratch("dag/run")?;
    for program in [Program::Lua, Program::Lz4] {
        let compile = |unit: &Unit| {
            let [ir, object] = ["ll", "o"].map(|it| directory.join(&unit.name).with_extension(it));
            dag(context, &unit.ir, &ir).read_without_warnings()?;
            // The quick code generator does not undo the legalization.
            let mut llc = Command::new(LLC);
            llc.args(["-O0", LLC_FLAGS[1], "-filetype=obj"]).arg(&ir).arg("-o").arg(&object);
            llc.read_without_warnings().map(|_| object)
        };
        let units = Unit::compile_all(&context.sources.files(program)?, Mode::ARM, &context.cache)?;
        let objects: Vec<_> = units.par_iter().map(compile).collect::<Result<_>>()?;
        context.link_and_run(program, &objects, &directory)?;
    }
    Ok(())
}

fn dag(context: &Context, input: &Path, output: &Path) -> Command {
    let mut dag = Command::new(&context.varloc);
    dag.arg("dag").arg(input).arg("-o").arg(output);
    dag
}

fn stays_valid(context: &Context) -> Result<()> {
    let directory = context.scratch("dag/valid")?;
    let judge = |(index, file): (usize, &PathBuf)| {
        if verify(file).is_err() {
            return Ok(0);
        }
        let (output, text) = (directory.join(format!("{index}.ll")), fs::read_to_string(file)?);
        let target = (!text.contains("\ntarget ")).then_some("--target=armv7-none-eabi");
        dag(context, file, &output).args(target).read_without_warnings()?;
        verify(&output).with_context(|| file.display().to_string()).map(|()| 1)
    };
    let accepted: Result<usize> = inputs::all(context)?.par_iter().enumerate().map(judge).sum();
    println!("opt accepts all {} files that it accepted before", accepted?);
    Ok(())
}

/// Names that mean something to Graphviz or to a file system must stay text.
fn draws(context: &Context) -> Result<()> {
    let directory = context.scratch("dag/dot")?;
    let module = fs::read_to_string(testdata("cases/split-wide-arith.ll"))?;
    let module = module.replace("@f(", "@\"../f\"(").replace("\"next\"", r#""\22]<b>\5CN&lt;""#);
    let input = directory.join("in.ll");
    fs::write(&input, module)?;
    let mut draw = dag(context, &input, &input);
    draw.args(["--target=armv7", "--dot"]).arg(&directory).read_without_warnings()?;
    let drawings = files_under(&directory, "dot")?;
    ensure!(drawings.len() == 15, "expected five stages of three functions");
    let svg = Command::new(DOT).arg("-Tsvg").args(drawings).read_without_warnings()?;
    ensure!(
        svg.contains(r">&quot;]&lt;b&gt;\N&amp;lt;<"),
        "a variable's name is not shown as it is"
    );
    Ok(())
}
