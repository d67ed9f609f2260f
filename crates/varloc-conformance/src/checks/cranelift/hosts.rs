//! Single cases: code in memory, a breakpoint in a loop, and Mach-O.

use super::example;
use crate::Context;
use crate::harness::debugger::Debugger::{Gdb, Lldb};
use crate::harness::tools::{CommandExt, DSYMUTIL, DWARFDUMP};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;

pub(in super::super) fn check(context: &Context) -> Result<()> {
    in_memory()?;
    let (compiler, directory) = (example("tiny")?, context.scratch("cranelift-hosts")?);
    loop_counter(&compiler, &directory)?;
    mach_o(&compiler, &directory, "x86_64", "x86_64")?;
    mach_o(&compiler, &directory, "aarch64", "arm64")
}

/// Fails unless the parts are all in the text, in order.
fn require_in_order(text: &str, parts: &[&str]) -> Result<()> {
    let found = parts.iter().try_fold(text, |rest, &part| Ok(rest.split_once(part).ok_or(part)?.1));
    found.map(drop).map_err(|part: &str| anyhow::anyhow!("`{part}` is missing from:\n{text}"))
}

fn in_memory() -> Result<()> {
    let printed = Gdb.on(&example("jit")?).native_on_host().run(&[
        "set breakpoint pending on",
        "break sums.cpp:4",
        "continue",
        "continue",
        "backtrace 3",
        "up",
        "info locals",
        "print limit",
        "info source",
        "delete",
        "continue",
    ])?;
    require_in_order(
        &printed,
        &[
            "#0  square<long> (x=5) at sums.cpp:4",
            "#1  sums::of_squares (first=",
            "at sums.cpp:11",
            "in jit::main",
            "i = 5",
            "total = 16",
            "$1 = 7",
            "Producer is sums 1.0",
            "DWARF 4",
            "77",
            "exited normally",
        ],
    )?;
    println!("gdb stops in the code in memory, and reads its inlined frame, locals and global");
    Ok(())
}

fn loop_counter(compiler: &Path, directory: &Path) -> Result<()> {
    let program = directory.join("squares");
    Command::new(compiler).arg(testdata("tiny/squares.tiny")).arg("-o").arg(&program).read()?;
    let commands = [r#"dprintf squares.tiny:7,"(%ld, %ld)", i, s"#, "continue"];
    let printed = Gdb.on(&program).native_on_host().run(&commands)?;
    require_in_order(&printed, &["squares.tiny, line 7", "(0, 0)(1, 1)(2, 5)(3, 14)"])
}

/// No Mac is at hand to run the program, so lldb is only asked where its variables are.
fn mach_o(compiler: &Path, directory: &Path, machine: &str, apples_name: &str) -> Result<()> {
    let program = directory.join(machine);
    let mut compile = Command::new(compiler);
    compile.arg(testdata("tiny/collatz.tiny")).arg(format!("--target={machine}-apple-darwin"));
    compile.args(["-c", "-o"]).arg(&program).read_without_warnings()?;
    let mut link = Command::new("ld64.lld-22");
    link.args(["-arch", apples_name, "-platform_version", "macos", "12", "12"]);
    link.args(["-undefined", "dynamic_lookup", "-o"]).arg(&program);
    link.arg(program.with_added_extension("o")).read()?;
    Command::new(DSYMUTIL).arg(&program).read_without_warnings()?;
    let bundle = program.with_added_extension("dSYM");
    Command::new(DWARFDUMP).arg("--verify").arg(&bundle).read()?;
    let frames = Command::new(DWARFDUMP).arg("--debug-frame").arg(&bundle).read()?;
    ensure!(frames.matches(" FDE ").count() == 2, "not every function has unwind rules:\n{frames}");

    let session = Lldb.on(&program).without_running();
    let printed = session.run(&["image lookup --verbose --file collatz.tiny --line 13"])?;
    require_in_order(&printed, &["chain + ", "collatz.tiny:13", "name = \"steps\"", "DW_OP_reg"])?;
    println!("{machine}: the Mach-O object links, and lldb finds its lines and variables");
    Ok(())
}
