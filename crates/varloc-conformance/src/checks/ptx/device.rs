//! A kernel that runs on an NVIDIA GPU, read in cuda-gdb with llc's DWARF and with ours.

use super::{Build, CUDA, NEW_PTX, Tools, WIDE};
use crate::checks::salvage::Score;
use crate::harness::context::Context;
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

pub(crate) fn check(context: &Context) -> Result<()> {
    let (tools, source) = (Tools::new(context, "ptx-device")?, testdata("ptx/device.cu"));
    let text = fs::read_to_string(&source)?;
    let answers = text.lines().filter_map(|it| it.strip_prefix("// is ")?.split_once(" = "));
    let line = 1 + text.lines().position(|it| it.ends_with("// STOP")).context("no stop")?;
    let launcher = tools.directory.join("launch");
    let mut clang = Command::new(CLANG);
    clang.args(["-std=gnu17", "-w", "-o"]).arg(&launcher).arg(testdata("ptx/launch.c")).read()?;

    let mut kernels = Vec::new();
    for level in ["-O0", "-O2"] {
        let ir = tools.directory.join("device.ll");
        let mut clang = Command::new(CLANG);
        clang.args(CUDA.split_whitespace()).args([level, "-g", "-S", "-emit-llvm", "-o"]);
        clang.arg(&ir).arg(&source).read()?;
        let build = Build { group: "", ir, triple: WIDE, level, version: NEW_PTX };
        let theirs = tools.llc(&build)?;
        let ours = tools.emit(&build, Some(&theirs), theirs.with_extension("ours.ptx"))?;
        tools.assemble(&ours)?;
        kernels.push((level, theirs, ours));
    }

    let mut query = Command::new("nvidia-smi");
    query.args(["--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]);
    let capability = query.read().context("this check needs an NVIDIA GPU and cuda-gdb")?;
    let architecture = format!("sm_{}", capability.trim().replace('.', ""));
    for (level, theirs, ours) in kernels {
        let score = |ptx: &Path| {
            let (mut ptxas, cubin) = (Command::new(&tools.ptxas), ptx.with_extension("run.cubin"));
            ptxas.args(["-g", "-arch", &architecture, "-o"]).arg(&cubin).arg(ptx).read()?;
            Command::new(&launcher).arg(&cubin).read().context("the kernel's result is wrong")?;
            let shown = read(&launcher, &cubin, line, answers.clone().map(|it| it.0))?;
            anyhow::Ok(Score::new(answers.clone(), &shown))
        };
        let (theirs, ours) = (score(&theirs)?, score(&ours)?);
        println!("{level}, llc: {theirs}\n{level}, varloc: {ours}");
        ensure!(ours.wrong.is_empty(), "a value is wrong");
        ensure!(ours.right >= theirs.right.max(1), "llc's DWARF shows more");
    }
    Ok(())
}

/// The integers that cuda-gdb shows at a line of the kernel.
fn read<'a>(
    launcher: &Path,
    cubin: &Path,
    line: usize,
    expressions: impl Iterator<Item = &'a str>,
) -> Result<BTreeMap<String, String>> {
    let start =
        ["set breakpoint pending on".into(), format!("break device.cu:{line}"), "run".into()];
    let looks = expressions.flat_map(|it| [format!("echo \\n{it} = "), format!("output {it}")]);
    let mut gdb = Command::new("cuda-gdb");
    for command in start.into_iter().chain(looks).chain(["echo \\n".into()]) {
        gdb.arg("-ex").arg(command);
    }
    let output = gdb.args(["-batch", "-nx", "--args"]).arg(launcher).arg(cubin).capture()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let shown = printed.lines().filter_map(|it| it.split_once(" = "));
    let numbers = shown.filter(|it| it.1.parse::<i64>().is_ok());
    Ok(numbers.map(|(name, value)| (name.into(), value.into())).collect())
}
