//! Salvaged values, read in real debuggers.

pub(super) mod cases;
pub(super) mod sweep;

use super::Context;
use super::debugger::debug;
use crate::harness::corpus::{LINKER, LLC_FLAGS, TARGET};
use crate::harness::tools::{CLANG, CommandExt, GDB, LLC, LLDB};
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Machine {
    /// With llc's own DWARF.
    X86,
    /// With that of `varloc emit`.
    X86Emitted,
    /// With that of `varloc emit`.
    Arm,
    /// With llc's own DWARF.
    ArmByLlc,
}

impl Machine {
    /// The first lines of a module for this machine.
    fn header(self) -> &'static str {
        match self {
            Machine::X86 | Machine::X86Emitted => concat!(
                "target datalayout = \"e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128\"\n",
                "target triple = \"x86_64-unknown-linux-gnu\"\n"
            ),
            Machine::Arm | Machine::ArmByLlc => concat!(
                "target datalayout = \"e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64\"\n",
                "target triple = \"armv7-unknown-linux-gnueabihf\"\n"
            ),
        }
    }
}

/// Takes a module without a target through some commands of varloc's, llc and the linker.
pub(super) fn build(
    context: &Context,
    machine: Machine,
    name: &str,
    module: &str,
    steps: &[&[&str]],
) -> Result<PathBuf> {
    let base = context.scratch(&format!("salvage/{machine:?}"))?.join(name);
    let [ir, mir, object] = ["ll", "mir", "o"].map(|extension| base.with_extension(extension));
    fs::write(&ir, format!("{}{module}", machine.header()))?;
    for step in steps {
        Command::new(&context.varloc)
            .args(*step)
            .arg(&ir)
            .arg("-o")
            .arg(&ir)
            .read_without_warnings()?;
    }
    let llc = |flags: &[&str], output: &Path| {
        Command::new(LLC)
            .args(LLC_FLAGS)
            .args(flags)
            .arg(&ir)
            .arg("-o")
            .arg(output)
            .read_without_warnings()
    };
    llc(&["-filetype=obj"], &object)?;
    let mut link = Command::new(CLANG);
    if machine == Machine::ArmByLlc {
        link.arg(TARGET);
    } else if machine != Machine::X86 {
        let machine = crate::harness::machine::Machine::of(&object)?;
        llc(&machine.mir_flags(), &mir)?;
        let mut emit = Command::new(&context.varloc);
        emit.arg("emit").arg(&mir).arg("--code").arg(&object).arg("-o").arg(&object);
        emit.read_without_warnings()?;
        link.arg(machine.target());
    }
    link.args([LINKER, "-static"]).arg(&object).arg("-o").arg(&base).read()?;
    Ok(base)
}

/// The locals of the function that calls `stop`, just after that returns. One that the debugger
/// cannot show is left out.
pub(super) fn locals(
    machine: Machine,
    debugger: &str,
    executable: &Path,
) -> Result<BTreeMap<String, String>> {
    let output = if matches!(machine, Machine::Arm | Machine::ArmByLlc) {
        debug(executable, &[], &["break stop", "continue", "finish", "info locals"])?
    } else if debugger == LLDB {
        lldb_after_stop(executable, "frame variable -f u")?
    } else {
        let commands = ["break stop", "run", "finish", "info locals"];
        let mut gdb = Command::new(GDB);
        gdb.args(["-batch", "-nx"]).args(commands.iter().flat_map(|it| ["-ex", it]));
        gdb.arg(executable).read()?
    };
    let shown = output.lines().filter_map(|line| line.split_once(" = "));
    let shown = shown.filter(|(_, value)| !value.starts_with('<')).filter_map(|(name, value)| {
        Some((name.rsplit(' ').next()?.to_owned(), value.split(' ').next()?.to_owned()))
    });
    Ok(shown.collect())
}

/// What lldb prints for a command in a native program, just after `stop` returns.
pub(super) fn lldb_after_stop(executable: &Path, command: &str) -> Result<String> {
    let commands = ["settings set target.disable-aslr false", "b stop", "run", "finish", command];
    let mut lldb = Command::new(LLDB);
    lldb.args(["--batch", "--no-lldbinit"]).args(commands.iter().flat_map(|it| ["-o", it]));
    Ok(String::from_utf8_lossy(&lldb.arg(executable).capture()?.stdout).into_owned())
}

/// How the values that a debugger shows compare with the right ones.
#[derive(Default)]
pub(super) struct Score {
    pub(super) right: usize,
    pub(super) wrong: Vec<String>,
    pub(super) lost: Vec<String>,
}

impl Score {
    pub(super) fn new<'a>(
        answers: impl IntoIterator<Item = (&'a str, &'a str)>,
        shown: &BTreeMap<String, String>,
    ) -> Score {
        let mut score = Score::default();
        for (name, answer) in answers {
            match shown.get(name) {
                Some(value) if value == answer => score.right += 1,
                Some(value) => score.wrong.push(format!("{name} = {value}, not {answer}")),
                None => score.lost.push(name.to_owned()),
            }
        }
        score
    }

    pub(super) fn share_right(&self) -> f64 {
        self.right as f64 / (self.right + self.wrong.len() + self.lost.len()) as f64
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} right, {} wrong, {} lost", self.right, self.wrong.len(), self.lost.len())?;
        self.wrong.iter().chain(&self.lost).take(12).try_for_each(|it| write!(f, "; {it}"))
    }
}
