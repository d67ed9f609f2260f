//! Builds one program in the ways that are compared.

use crate::Context;
use crate::harness::machine::Mode;
use crate::harness::plugin::Units;
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Compiler {
    Varloc,
    Clang,
    Gcc,
}

/// Builds for one machine.
pub(super) struct Builder<'a> {
    context: &'a Context,
    mode: Mode,
    pub(super) directory: PathBuf,
    /// Objects that are linked into each program, and that no optimizer sees.
    runtime: Vec<PathBuf>,
}

impl<'a> Builder<'a> {
    /// `runtime` are C files of `testdata/programs`, beside the one that has `stop`.
    pub(super) fn new(
        context: &'a Context,
        check: &str,
        mode: Mode,
        runtime: &[&str],
    ) -> Result<Self> {
        let directory = context.scratch(&format!("{check}/{}", mode.name()))?;
        let compile = |name: &&str| {
            let (mut clang, object) = (Command::new(CLANG), directory.join(format!("{name}.o")));
            // GNU ld, which GCC uses, crashes on the debug info of code that clang has left to be relaxed.
            clang.args(mode.machine.linker_relaxes.then_some("-mno-relax"));
            clang.args(mode.flags()).args(["-O1", "-g", "-c", "-o"]).arg(&object);
            clang.arg(testdata(&format!("programs/{name}.c"))).read().map(|_| object)
        };
        let runtime = ["stop"].iter().chain(runtime).map(compile).collect::<Result<_>>()?;
        Ok(Builder { context, mode, directory, runtime })
    }

    /// `flags` are divided by spaces. The executable is named after the first source and them.
    pub(super) fn build(
        &self,
        compiler: Compiler,
        sources: &[PathBuf],
        flags: &str,
        more: &[&str],
    ) -> Result<PathBuf> {
        let (machine, first) = (self.mode.machine, Path::new(&sources[0]));
        let name = first.file_stem().unwrap_or_default().display();
        let program = self.directory.join(format!("{name}-{compiler:?}{}", flags.replace(' ', "")));
        let is_cxx = first.extension().is_some_and(|it| it == "cpp");
        let mut command = match compiler {
            Compiler::Varloc => self.context.plugin()?.cc(),
            Compiler::Clang => Command::new(CLANG),
            Compiler::Gcc => {
                Command::new(format!("{}-gcc", machine.triple().replace("armv7a", "arm")))
            }
        };
        if compiler == Compiler::Gcc {
            command.args(Some(self.mode.flag()).filter(|it| it.starts_with("-m")));
            command.arg("-Wno-psabi");
        } else {
            command.args(self.mode.flags()).arg(machine.linker);
        }
        command
            .args(["-g", "-w", "-static", "-ffp-contract=off"])
            .args(flags.split(' '))
            .args(more);
        command.args(sources).args(&self.runtime).args(is_cxx.then_some("-lstdc++"));
        command.args(["-lm", "-o"]).arg(&program);
        let output = command.capture()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() && !messages.contains("varloc:"),
            "{command:?}: {messages}"
        );
        ensure!(
            compiler != Compiler::Varloc || Units::of(&program)?.marked > 0,
            "the plugin did not run"
        );
        Ok(program)
    }
}
