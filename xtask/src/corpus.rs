//! Real programs, fetched through cargo and compiled by LLVM. LLVM's outputs are cached.

use crate::machine::Machine;
use crate::tools::{CLANG, CommandExt, LLC};
use crate::workspace::Workspace;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const TARGET: &str = Machine::Arm.target();
pub(crate) const LLC_FLAGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-emit-call-site-info"];

/// GNU ld orders its veneers by how many sections the objects have, so DWARF would move code.
pub(crate) const LINKER: &str = "-fuse-ld=lld";

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Arm,
    Thumb,
    X86,
}

impl Mode {
    pub(crate) const ALL: [Mode; 3] = [Mode::Arm, Mode::Thumb, Mode::X86];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Mode::Arm => "arm",
            Mode::Thumb => "thumb",
            Mode::X86 => "x86-64",
        }
    }

    /// The flag that asks clang for it, after [`TARGET`].
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Mode::Arm => "-marm",
            Mode::Thumb => "-mthumb",
            Mode::X86 => Machine::X86.target(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    Lua,
    Lz4,
}

/// Where the programs' sources are.
pub(crate) struct Sources {
    pub(crate) lua: PathBuf,
    pub(crate) lz4: PathBuf,
}

impl Sources {
    pub(crate) fn fetch(workspace: &Workspace) -> Result<Self> {
        Ok(Sources {
            lua: workspace.package_directory("lua-src")?.join("lua-5.4.9"),
            lz4: workspace.package_directory("lz4-sys")?.join("liblz4/lib"),
        })
    }

    /// A program's C files, sorted.
    pub(crate) fn files(&self, program: Program) -> Result<Vec<PathBuf>> {
        if program == Program::Lz4 {
            return Ok(vec![self.lz4.join("lz4.c"), self.lz4.join("lz4hc.c")]);
        }
        crate::workspace::files_under(&self.lua, "c")
    }
}

/// What LLVM makes of one source file.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    /// The source's name without its extension.
    pub(crate) name: String,
    /// The optimized IR.
    pub(crate) ir: PathBuf,
    /// The final MIR, with LLVM's analysis off.
    pub(crate) mir: PathBuf,
    /// The code, with LLVM's DWARF.
    pub(crate) peer: PathBuf,
}

impl Unit {
    /// Compiles a C or C++ file at `-O2 -g` into `directory`, unless that has been done. A level
    /// among the flags is llc's too.
    ///
    /// The cache goes by the compiler's version, the flags and the source, but not its headers.
    pub(crate) fn compile(source: &Path, flags: &[&str], directory: &Path) -> Result<Unit> {
        let name =
            source.file_stem().context("a source has no name")?.to_string_lossy().into_owned();
        let [ir, mir, peer, stamp] = ["ll", "mir", "o", "stamp"]
            .map(|extension| directory.join(format!("{name}.{extension}")));
        let unit = Unit { name, ir, mir, peer };

        let machine = if flags.contains(&Mode::X86.flag()) { Machine::X86 } else { Machine::Arm };
        let mut hasher = DefaultHasher::new();
        let text = fs::read(source).with_context(|| format!("reading {}", source.display()))?;
        (llvm_version()?, TARGET, LLC_FLAGS, machine.mir_flags(), flags, source, text)
            .hash(&mut hasher);
        let key = hasher.finish().to_string();
        if fs::read_to_string(&stamp).is_ok_and(|old| old == key) {
            return Ok(unit);
        }

        fs::create_dir_all(directory)?;
        fs::write(&stamp, "")?;
        let mut clang = Command::new(CLANG);
        clang.args([TARGET, "-O2", "-g", "-S", "-emit-llvm"]).args(flags).arg(source);
        clang.arg("-o").arg(&unit.ir).read()?;
        unit.generate(machine, flags.iter().copied().find(|flag| flag.starts_with("-O")))?;
        fs::write(stamp, key)?;
        Ok(unit)
    }

    /// Compiles optimized IR into files beside it.
    pub(crate) fn of_ir(ir: &Path, machine: Machine) -> Result<Unit> {
        let name = ir.file_stem().context("a source has no name")?.to_string_lossy().into_owned();
        let [mir, peer] = ["mir", "o"].map(|extension| ir.with_extension(extension));
        let unit = Unit { name, ir: ir.into(), mir, peer };
        unit.generate(machine, None).map(|()| unit)
    }

    fn generate(&self, machine: Machine, level: Option<&str>) -> Result<()> {
        // gdb 13 finds nothing through LLVM's index of names.
        let object = ["-filetype=obj", "-accel-tables=Disable"];
        for (flags, output) in [(&object[..], &self.peer), (&machine.mir_flags(), &self.mir)] {
            let mut llc = Command::new(LLC);
            llc.args(LLC_FLAGS).args(level).args(flags).arg(&self.ir).arg("-o").arg(output);
            llc.read_without_warnings()?;
        }
        Ok(())
    }

    /// Compiles each file of a program, in parallel.
    pub(crate) fn compile_all(files: &[PathBuf], mode: Mode, cache: &Path) -> Result<Vec<Unit>> {
        let directory = cache.join(mode.name());
        files.par_iter().map(|file| Unit::compile(file, &[mode.flag()], &directory)).collect()
    }

    /// The command that writes this unit's code with our DWARF.
    pub(crate) fn emit(&self, varloc: &Path, output: &Path) -> Command {
        let mut command = Command::new(varloc);
        command.arg("emit").arg(&self.mir).arg("--code").arg(&self.peer).arg("-o").arg(output);
        command
    }
}

fn llvm_version() -> Result<&'static str> {
    static VERSION: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    if let Some(version) = VERSION.get() {
        return Ok(version);
    }
    let version = Command::new(CLANG).arg("--version").read()?;
    Ok(VERSION.get_or_init(|| version))
}
