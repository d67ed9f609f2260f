//! Compiling through varloc's LLVM plugin, and seeing that it ran.

use super::corpus::Unit;
use super::machine::{Machine, Mode};
use super::tools::{CLANG, CommandExt, DWARFDUMP};
use super::{contents, workspace};
use anyhow::{Result, ensure};
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the plugin appends to `DW_AT_producer`, up to its version.
const MARK: &str = " (varloc ";

/// How varloc's locations get into an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// llc, and then `varloc emit`, which writes all of the DWARF.
    Emit,
    /// `varloc cc`, where LLVM writes the DWARF from the plugin's ranges.
    Plugin,
}

impl Route {
    /// The modes in which it works.
    pub(crate) fn modes(self) -> impl Iterator<Item = Mode> {
        Mode::all().filter(move |it| self.takes(it.machine))
    }

    pub(crate) fn takes(self, machine: Machine) -> bool {
        self == Route::Plugin || !machine.linker_relaxes
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Route::Emit => "emit",
            Route::Plugin => "plugin",
        })
    }
}

/// The command under test, with its plugin already built.
pub(crate) struct Plugin {
    varloc: PathBuf,
    /// Its `VARLOC_CACHE`.
    pub(crate) cache: PathBuf,
}

impl Plugin {
    /// Uses the plugin once, so that building it adds nothing to a later command's messages or time.
    pub(crate) fn build(varloc: &Path, cache: &Path) -> Result<Plugin> {
        let plugin = Plugin { varloc: varloc.into(), cache: cache.join("plugin") };
        plugin.cc().args(["-g", "-O1", "-c", "-xc", "/dev/null", "-o", "/dev/null"]).read()?;
        Ok(plugin)
    }

    /// `varloc cc`, to be given clang's arguments.
    pub(crate) fn cc(&self) -> Command {
        self.subcommand("cc")
    }

    /// A program beside the command, such as `varloc-cc`.
    pub(crate) fn launcher(&self, name: &str) -> Command {
        let mut command = Command::new(self.varloc.with_file_name(name));
        command.env("VARLOC_CACHE", &self.cache);
        command
    }

    /// `varloc cargo`, to be given cargo's arguments.
    pub(crate) fn cargo(&self) -> Command {
        workspace::like_cargo(self.subcommand("cargo"))
    }

    /// Makes the code of a unit from its optimized IR. It must be the code of the unit's MIR, or
    /// else what LLVM makes without debug info.
    pub(crate) fn compile_unit(&self, unit: &Unit, output: &Path) -> Result<()> {
        self.compile_ir(&unit.ir, Machine::of(&unit.peer)?, output)?;
        let code = contents::code(output)?;
        let is_same = code == contents::code(&unit.peer)?
            || code == contents::code(&unit.without_debug_info(output)?)?;
        ensure!(is_same, "{} has other code than llc makes", output.display());
        Ok(())
    }

    /// Makes code from IR, without optimizing that.
    pub(crate) fn compile_ir(&self, ir: &Path, machine: Machine, output: &Path) -> Result<()> {
        let mut cc = self.cc();
        cc.arg(machine.target).args(["-O2", "-g", "-Xclang", "-disable-llvm-passes"]);
        // Each function of the IR names its own instruction set.
        cc.args(["-Wno-override-module", "-c"]).arg(ir).arg("-o").arg(output);
        cc.read_without_warnings()?;
        require_mark(output)
    }

    /// Compiles one file with plain clang and with `varloc cc`. The second must print just what the
    /// first does, and its object must show that the plugin ran.
    pub(crate) fn compile_both(
        &self,
        arguments: &[impl AsRef<OsStr>],
        [peer, ours]: [&Path; 2],
    ) -> Result<()> {
        let compile = |mut compiler: Command, object| {
            let output = compiler.args(arguments).args(["-c", "-o"]).arg(object).capture()?;
            let messages = String::from_utf8_lossy(&output.stderr).into_owned();
            ensure!(output.status.success(), "{compiler:?}: {}\n{messages}", output.status);
            Ok(messages)
        };
        let (expected, printed) = (compile(Command::new(CLANG), peer)?, compile(self.cc(), ours)?);
        ensure!(printed == expected, "`varloc cc` prints what clang does not:\n{printed}");
        let split = ours.with_extension("dwo");
        require_mark(if split.exists() { &split } else { ours })
    }

    pub(crate) fn subcommand(&self, name: &str) -> Command {
        let mut command = Command::new(&self.varloc);
        command.env("VARLOC_CACHE", &self.cache).arg(name);
        command
    }
}

/// Fails unless the file has units from LLVM, and each says that varloc made its locations.
pub(crate) fn require_mark(file: &Path) -> Result<()> {
    let Units { marked, unmarked } = Units::of(file)?;
    let file = file.display();
    ensure!(marked > 0 && unmarked == 0, "{file}: the plugin made {marked} units, not {unmarked}");
    Ok(())
}

/// How many of a file's units from LLVM say that varloc made their locations, and how many do not.
pub(crate) struct Units {
    pub(crate) marked: usize,
    pub(crate) unmarked: usize,
}

impl Units {
    pub(crate) fn of(file: &Path) -> Result<Units> {
        let mut dump = Command::new(DWARFDUMP);
        let units = dump.args(["--debug-info", "--recurse-depth=0"]).arg(file).read()?;
        // rustc also calls itself clang. The C library's units are GCC's, and assembly has no variables.
        let is_from_llvm = |unit: &&str| {
            unit.contains(MARK) || unit.contains("clang") && !unit.contains("Mips_Assembler")
        };
        let units = units.split("DW_TAG_compile_unit").skip(1).filter(is_from_llvm);
        let (marked, unmarked): (Vec<_>, Vec<_>) = units.partition(|it| it.contains(MARK));
        Ok(Units { marked: marked.len(), unmarked: unmarked.len() })
    }
}

/// Fails unless llvm-dwarfdump finds no fault in the file's DWARF.
pub(crate) fn verify(file: &Path) -> Result<()> {
    Command::new(DWARFDUMP).args(["--verify", "--quiet"]).arg(file).read().map(drop)
}
