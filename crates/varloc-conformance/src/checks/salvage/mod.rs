//! Runs a pass that deletes instructions, compiles the result, and reads the salvaged values in a
//! debugger.

pub(super) mod cases;
pub(super) mod sweep;

use super::Context;
use crate::harness::debugger::Debugger;
use crate::harness::machine::Machine;
use crate::harness::plugin::Route;
use crate::harness::tools::CommandExt;
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A machine to compile for, and which tool writes the DWARF.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Toolchain {
    machine: Machine,
    writer: Writer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Writer {
    Llc,
    Varloc,
}

impl Toolchain {
    pub(super) fn varloc(machine: Machine) -> Toolchain {
        Toolchain { machine, writer: Writer::Varloc }
    }

    fn llc(machine: Machine) -> Toolchain {
        Toolchain { machine, writer: Writer::Llc }
    }

    /// llc's DWARF judges a pass apart from `varloc emit`, wherever it keeps what the pass wrote.
    pub(super) fn preferred(machine: Machine) -> Toolchain {
        let writer = if machine.llc_keeps_operand_lists { Writer::Llc } else { Writer::Varloc };
        Toolchain { machine, writer }
    }

    /// For each machine, the preferred toolchain, and `other` too if that differs.
    fn preferred_and(other: fn(Machine) -> Toolchain) -> Vec<Toolchain> {
        let pairs = Machine::all().flat_map(|it| [Toolchain::preferred(it), other(it)]);
        let mut toolchains: Vec<_> = pairs.collect();
        toolchains.dedup();
        toolchains
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let writer = if self.writer == Writer::Llc { "llc" } else { "varloc" };
        write!(f, "{}-{writer}", self.machine)
    }
}

/// Takes a module without a target through some commands of varloc's, llc and the linker.
pub(super) fn build(
    context: &Context,
    toolchain: Toolchain,
    name: &str,
    module: &str,
    steps: &[&[&str]],
) -> Result<PathBuf> {
    let Toolchain { machine, writer } = toolchain;
    let base = context.scratch(&format!("salvage/{toolchain}"))?.join(name);
    let [ir, mir, object] = ["ll", "mir", "o"].map(|extension| base.with_extension(extension));
    fs::write(&ir, format!("{}{module}", machine.ir_header))?;
    for step in steps {
        Command::new(&context.varloc)
            .args(*step)
            .arg(&ir)
            .arg("-o")
            .arg(&ir)
            .read_without_warnings()?;
    }
    let llc = |flags: &[&str], output: &Path| {
        machine.llc().args(flags).arg(&ir).arg("-o").arg(output).read_without_warnings()
    };
    llc(&["-filetype=obj"], &object)?;
    if writer == Writer::Varloc && machine.route() == Route::Plugin {
        context.plugin()?.compile_ir(&ir, machine, &object)?;
    } else if writer == Writer::Varloc {
        llc(&machine.mir_flags(), &mir)?;
        let mut emit = Command::new(&context.varloc);
        emit.arg("emit").arg(&mir).arg("--code").arg(&object).arg("-o").arg(&object);
        emit.read_without_warnings()?;
    }
    machine.link().arg("-static").arg(&object).arg("-o").arg(&base).read()?;
    Ok(base)
}

/// The locals of the function that calls `stop`, just after that returns. One that the debugger
/// cannot show is left out.
pub(super) fn locals(debugger: Debugger, executable: &Path) -> Result<BTreeMap<String, String>> {
    let session = debugger.on(executable).native_on_host();
    let output = match debugger {
        Debugger::Gdb => session.run(&["break stop", "continue", "finish", "info locals"]),
        Debugger::Lldb => {
            session.run_allowing_errors(&["b stop", "continue", "finish", "frame variable -f u"])
        }
    }?;
    let shown = output.lines().filter_map(|line| line.split_once(" = "));
    let shown = shown.filter(|(_, value)| !value.starts_with('<')).filter_map(|(name, value)| {
        Some((name.rsplit(' ').next()?.to_owned(), value.split(' ').next()?.to_owned()))
    });
    Ok(shown.collect())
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
