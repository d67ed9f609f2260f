//! What a user is told when the plugin cannot be built, does not know the machine, or fails.

use super::copy_sources;
use crate::Context;
use crate::checks::debugger::expect_in_order;
use crate::harness::contents;
use crate::harness::plugin::{self, Plugin};
use crate::harness::tools::{CLANG, CommandExt, DWARFDUMP};
use anyhow::{Context as _, Result, ensure};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMPILE: [&str; 5] = ["-O2", "-g", "-c", "options.c", "-o"];

pub(crate) fn check(context: &Context) -> Result<()> {
    let (plugin, directory) = (context.plugin()?, context.scratch("cc-faults")?);
    copy_sources(&directory)?;
    missing_tools(plugin, &directory)?;
    unsupported(plugin, &directory)?;
    failed_function(context, &directory)
}

pub(super) fn write_script(file: PathBuf, body: &str) -> Result<PathBuf> {
    // A file that this process has had open for writing may be busy in a thread's forked child.
    let text = file.with_extension("txt");
    fs::write(&text, format!("#!/bin/sh\n{body}\n"))?;
    Command::new("cp").arg(text).arg(&file).read()?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
    Ok(file)
}

fn missing_tools(plugin: &Plugin, directory: &Path) -> Result<()> {
    let old = write_script(directory.join("old"), "echo clang version 17.0.6")?;
    let bare = write_script(
        directory.join("bare"),
        "case $1 in --version) echo clang version 22.1.0;; *) echo no-llvm-config;; esac",
    )?;
    for (variable, value, cause) in [
        ("PATH", directory, "cannot find `clang-22`"),
        ("VARLOC_CLANG", &old, "version 17.0.6"),
        ("VARLOC_CLANG", &bare, "the headers of LLVM 22"),
    ] {
        let mut cc = plugin.launcher("varloc-cc");
        cc.env(variable, value).current_dir(directory).args(COMPILE).arg("never.o");
        let output = cc.capture()?;
        ensure!(output.status.code() == Some(1), "{cc:?}: {}", output.status);
        let advice = [cause, "apt-get install", "llvm-22-dev"];
        expect_in_order(&String::from_utf8_lossy(&output.stderr), &advice)?;
        ensure!(!directory.join("never.o").exists(), "{cc:?} left an object");
    }
    Ok(())
}

/// The object is then clang's, with all of its debug info.
fn unsupported(plugin: &Plugin, directory: &Path) -> Result<()> {
    for (flags, cause) in [
        ("--target=powerpc64le-linux-gnu", "powerpc64le"),
        ("--target=i686-linux-gnu", "i686"),
        ("--target=wasm32", "wasm32"),
        ("-mbranches-within-32B-boundaries -mpad-max-prefix-size=5", "padding"),
    ] {
        let compile = |mut compiler: Command, object| -> Result<_> {
            compiler.current_dir(directory).arg("-Werror").args(flags.split(' '));
            let output = compiler.args(COMPILE).arg(object).capture()?;
            ensure!(output.status.success(), "{compiler:?}: {}", output.status);
            Ok((String::from_utf8(output.stderr)?, fs::read(directory.join(object))?))
        };
        let (_, expected) = compile(Command::new(CLANG), "peer.o")?;
        let (notice, found) = compile(plugin.cc(), "ours.o")?;
        ensure!(found == expected, "the object for {flags} is not clang's");
        ensure!(notice.lines().count() == 1, "for {flags} it prints:\n{notice}");
        expect_in_order(&notice, &["varloc: note:", cause, "LLVM's locations"])?;
    }
    Ok(())
}

/// A copy of the plugin gets a server that, the first time, ends after two requests: those about the
/// machine and the module.
fn failed_function(context: &Context, directory: &Path) -> Result<()> {
    let flag = context.plugin()?.subcommand("flags").read()?;
    let library = flag.trim().split_once('=').context("`flags` names no file")?.1;
    fs::copy(library, directory.join("plugin.so"))?;
    std::os::unix::fs::symlink(&context.varloc, directory.join("varloc"))?;
    write_script(
        directory.join("varloc-server"),
        "mkdir started 2>/dev/null || exec ./varloc serve
         for _ in 1 2; do
           dd bs=4 count=1 of=length
           cat length
           dd bs=4 iflag=fullblock count=$(od -An -tu4 length | tr -d ' ')
         done | ./varloc serve",
    )?;
    let clang = |object| {
        let mut clang = Command::new(CLANG);
        clang.current_dir(directory).arg("-Werror").args(COMPILE).arg(object);
        clang
    };
    clang("peer.o").read()?;
    let output = clang("ours.o").arg("-fpass-plugin=./plugin.so").capture()?;
    let warning = String::from_utf8(output.stderr)?;
    ensure!(output.status.success() && warning.lines().count() == 1, "clang prints:\n{warning}");
    expect_in_order(&warning, &["varloc: warning:", "`first`"])?;

    let ours = directory.join("ours.o");
    contents::require_same(&directory.join("peer.o"), &ours)?;
    plugin::verify(&ours)?;
    let has_locations = |function| {
        let mut dump = Command::new(DWARFDUMP);
        let entries = dump.args(["--show-children", "--name", function]).arg(&ours).read()?;
        let variables = entries.split("DW_TAG_call_site").next().unwrap_or_default();
        anyhow::Ok(variables.contains("DW_AT_location"))
    };
    ensure!(!has_locations("first")?, "the function that failed has locations");
    ensure!(has_locations("second")?, "the function after it has none");
    Ok(())
}
