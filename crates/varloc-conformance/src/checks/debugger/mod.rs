//! Checks that run programs under qemu and read them with gdb.

pub(super) mod cases;
pub(super) mod cc;
pub(super) mod comparison;
pub(super) mod emit_cases;
pub(super) mod languages;
mod lldb;

use crate::harness::machine::Machine;
use crate::harness::tools::{CommandExt, GDB};
use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

/// Runs gdb commands on a program that waits at its first instruction, and returns the output.
///
/// The program's memory does not depend on who runs it, only on its arguments and its path's length.
pub(super) fn debug(executable: &Path, arguments: &[&OsStr], commands: &[&str]) -> Result<String> {
    serve(executable, arguments, |socket| {
        // A gdb that spins must fail the check, not hang it.
        let mut gdb = Command::new("timeout");
        gdb.args(["--signal=KILL", "300", GDB, "-batch", "-nx"]).arg(executable);
        if Machine::of(executable)? == Machine::X86 {
            let description = socket.with_extension("xml");
            std::fs::write(&description, x86_description())?;
            gdb.args(["-ex", &format!("set tdesc filename {}", description.display())]);
        }
        let connect = format!("target remote {}", socket.display());
        let setup =
            ["set breakpoint always-inserted on", "set trust-readonly-sections on", &connect];
        for command in setup.iter().chain(commands) {
            gdb.args(["-ex", command]);
        }
        gdb.read()
    })
}

/// x86's registers in qemu's order. By qemu's own description, gdb reads another register wherever
/// DWARF names a vector register.
fn x86_description() -> String {
    let numbered = |stem, count| (0..count).map(|n| format!("{stem}{n} ")).collect::<String>();
    let groups = [
        ("core", "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15", 64, "int64"),
        ("core", "rip", 64, "code_ptr"),
        ("core", "eflags cs ss ds es fs gs", 32, "int32"),
        ("segments", "fs_base gs_base", 64, "int64"),
        ("system", "k_gs_base cr0 cr2 cr3 cr4 cr8 efer", 64, "int64"),
        ("core", &numbered("st", 8), 80, "i387_ext"),
        ("core", "fctrl fstat ftag fiseg fioff foseg fooff fop", 32, "int32"),
        ("sse", &numbered("xmm", 16), 128, "halves"),
        ("sse", "mxcsr", 32, "int32"),
    ];
    let registers = groups.iter().flat_map(|&(feature, names, bits, kind)| {
        names.split_whitespace().map(move |name| (feature, name, bits, kind))
    });
    let mut text = String::from("<target><architecture>i386:x86-64</architecture>");
    for feature in ["core", "sse", "segments", "system"] {
        text += &format!(
            r#"<feature name="org.gnu.gdb.i386.{feature}"><vector id="halves" type="int64" count="2"/>"#
        );
        for (number, (_, name, bits, kind)) in
            registers.clone().enumerate().filter(|it| it.1.0 == feature)
        {
            text += &format!(
                r#"<reg name="{name}" bitsize="{bits}" type="{kind}" regnum="{number}"/>"#
            );
        }
        text += "</feature>";
    }
    text + "</target>"
}

/// Starts a program under qemu, and gives a debugger the socket to reach it by.
fn serve(
    executable: &Path,
    arguments: &[&OsStr],
    debugger: impl FnOnce(&Path) -> Result<String>,
) -> Result<String> {
    // A socket's path has to be short, which one under `target/` may not be.
    let directory = tempfile::tempdir()?;
    let socket = directory.path().join("gdb");
    let mut qemu = Machine::of(executable)?.qemu();
    qemu.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    qemu.args(["-seed", "1", "-0", "program", "-g"]).arg(&socket).arg(executable).args(arguments);
    let mut qemu =
        qemu.stdout(Stdio::null()).stderr(Stdio::null()).spawn().context("cannot start qemu")?;
    while !socket.exists() {
        ensure!(qemu.try_wait()?.is_none(), "qemu could not start {}", executable.display());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }

    let output = debugger(&socket);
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
