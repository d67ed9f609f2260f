//! Checks that run programs under qemu and read them with gdb.

pub(super) mod cases;
pub(super) mod cc;
pub(super) mod comparison;

use crate::tools::{CommandExt, GDB, QEMU};
use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

/// Runs gdb commands on an ARM program that waits at its first instruction, and returns the output.
///
/// The program's memory does not depend on who runs it, only on its arguments and its path's length.
pub(super) fn debug(executable: &Path, arguments: &[&OsStr], commands: &[&str]) -> Result<String> {
    // A socket's path has to be short, which one under `target/` may not be.
    let directory = tempfile::tempdir()?;
    let socket = directory.path().join("gdb");
    let mut qemu = Command::new(QEMU);
    qemu.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    qemu.args(["-seed", "1", "-0", "program", "-g"]).arg(&socket).arg(executable).args(arguments);
    let mut qemu =
        qemu.stdout(Stdio::null()).stderr(Stdio::null()).spawn().context("cannot start qemu")?;
    while !socket.exists() {
        ensure!(qemu.try_wait()?.is_none(), "qemu could not start {}", executable.display());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }

    // A gdb that spins must fail the check, not hang it.
    let mut gdb = Command::new("timeout");
    gdb.args(["--signal=KILL", "120", GDB, "-batch", "-nx"]).arg(executable);
    let connect = format!("target remote {}", socket.display());
    let setup = ["set breakpoint always-inserted on", "set trust-readonly-sections on", &connect];
    for command in setup.iter().chain(commands) {
        gdb.args(["-ex", command]);
    }
    let output = gdb.read();
    qemu.kill()?;
    qemu.wait()?;
    output
}

/// Fails unless each part is in the text, after the one before it.
fn expect_in_order(text: &str, parts: &[&str]) -> Result<()> {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).with_context(|| format!("expected `{part}` in:\n{text}"))?.1;
    }
    Ok(())
}
