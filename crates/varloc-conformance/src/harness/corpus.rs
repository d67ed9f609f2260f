//! Real programs, fetched through cargo and compiled by LLVM. LLVM's outputs are cached.

use crate::harness::machine::{Machine, Mode};
use crate::harness::tools::{CLANG, CommandExt, OPT, SPLIT};
use crate::harness::workspace::Workspace;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The target of the checks that need only one, and of a unit whose flags name no mode.
pub(crate) const TARGET: &str = Machine::ARM.target;
pub(crate) const LLC_FLAGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-emit-call-site-info"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    Lua,
    Lz4,
}

/// The decoders that are compiled but not run. Each has its crate, its file there, and clang's flags.
/// `-I` is from the crate.
const DECODERS: [(&str, &str, &str); 8] = [
    ("libz-sys", "src/zlib/inflate.c", ""),
    ("libz-sys", "src/zlib/infback.c", ""),
    ("bzip2-sys", "bzip2-1.0.8/decompress.c", ""),
    ("miniz-sys", "miniz.c", ""),
    ("brotli-sys", "brotli/dec/decode.c", "-Ibrotli/include"),
    ("zstd-sys", "zstd/lib/decompress/zstd_decompress_block.c", ""),
    ("expat-sys", "expat/lib/xmlparse.c", "-DHAVE_MEMMOVE -DXML_DTD -DXML_NS"),
    (
        "lzma-sys",
        "xz-5.2/src/liblzma/lzma/lzma_decoder.c",
        "-DHAVE_CONFIG_H -I. -Ixz-5.2/src/common -Ixz-5.2/src/liblzma/api \
         -Ixz-5.2/src/liblzma/common -Ixz-5.2/src/liblzma/lz -Ixz-5.2/src/liblzma/rangecoder",
    ),
];

/// A C file, and the flags that it needs.
pub(crate) struct Source {
    pub(crate) file: PathBuf,
    pub(crate) flags: Vec<String>,
}

/// Where the programs' sources are.
pub(crate) struct Sources {
    pub(crate) lua: PathBuf,
    pub(crate) lz4: PathBuf,
    pub(crate) sqlite: PathBuf,
    pub(crate) decoders: Vec<Source>,
}

impl Sources {
    pub(crate) fn fetch(workspace: &Workspace) -> Result<Self> {
        let decoder = |&(package, file, flags): &(&str, &str, &str)| {
            let package = workspace.package_directory(package)?;
            let flags = flags.split_whitespace().map(|flag| match flag.strip_prefix("-I") {
                Some(headers) => format!("-I{}", package.join(headers).display()),
                None => flag.to_owned(),
            });
            Ok(Source { file: package.join(file), flags: flags.collect() })
        };
        Ok(Sources {
            sqlite: workspace.package_directory("libsqlite3-sys")?.join("sqlite3/sqlite3.c"),
            decoders: DECODERS.iter().map(decoder).collect::<Result<_>>()?,
            lua: workspace.package_directory("lua-src")?.join("lua-5.4.9"),
            lz4: workspace.package_directory("lz4-sys")?.join("liblz4/lib"),
        })
    }

    /// A program's C files, sorted.
    pub(crate) fn files(&self, program: Program) -> Result<Vec<PathBuf>> {
        if program == Program::Lz4 {
            return Ok(vec![self.lz4.join("lz4.c"), self.lz4.join("lz4hc.c")]);
        }
        crate::harness::workspace::files_under(&self.lua, "c")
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
    pub(crate) fn compile(source: &Path, flags: &[&str], directory: &Path) -> Result<Unit> {
        let unit = Unit::beside(&directory.join(format!("{}.ll", stem(source)?)))?;
        unless_cached(source, flags, directory, |machine| {
            optimize(machine, source, flags).arg("-S").arg("-o").arg(&unit.ir).read()?;
            unit.generate(machine, flags.iter().copied().find(|flag| flag.starts_with("-O")))
        })?;
        Ok(unit)
    }

    /// Optimizes a large file whole, and makes code for it in parts: llc takes quadratic time to
    /// print the MIR of a module.
    pub(crate) fn compile_in_parts(
        source: &Path,
        mode: Mode,
        directory: &Path,
    ) -> Result<Vec<Unit>> {
        const PARTS: usize = 16;
        let name = stem(source)?;
        let part = |index| Unit::beside(&directory.join(format!("{name}-{index}")));
        let units: Vec<_> = (0..PARTS).map(part).collect::<Result<_>>()?;
        let flags = [mode.flag()];
        unless_cached(source, &flags, directory, |machine| {
            let whole = directory.join(format!("{name}.bc"));
            optimize(machine, source, &flags).arg("-c").arg("-o").arg(&whole).read()?;
            let mut split = Command::new(SPLIT);
            split.arg(format!("-j={PARTS}")).arg(whole).arg("-o");
            split.arg(directory.join(format!("{name}-"))).read()?;
            units.par_iter().try_for_each(|unit| unit.generate(machine, None))
        })?;
        Ok(units)
    }

    /// Compiles optimized IR into files beside it.
    pub(crate) fn of_ir(ir: &Path, machine: Machine) -> Result<Unit> {
        let unit = Unit::beside(ir)?;
        unit.generate(machine, None).map(|()| unit)
    }

    fn beside(ir: &Path) -> Result<Unit> {
        let [mir, peer] = ["mir", "o"].map(|extension| ir.with_extension(extension));
        Ok(Unit { name: stem(ir)?, ir: ir.into(), mir, peer })
    }

    fn generate(&self, machine: Machine, level: Option<&str>) -> Result<()> {
        // gdb 13 finds nothing through LLVM's index of names.
        let object = ["-filetype=obj", "-accel-tables=Disable"];
        for (flags, output) in [(&object[..], &self.peer), (&machine.mir_flags(), &self.mir)] {
            let mut llc = machine.llc();
            llc.args(level).args(flags).arg(&self.ir).arg("-o").arg(output);
            llc.read_without_warnings()?;
        }
        Ok(())
    }

    /// The same unit with another object, which is made as the MIR is, with LLVM's analysis off.
    pub(crate) fn without_analysis(self, peer: PathBuf) -> Result<Unit> {
        let machine = Machine::of(&self.peer)?;
        let ([_, flags @ ..], mut llc) = (machine.mir_flags(), machine.llc());
        llc.args(flags).arg("-filetype=obj").arg(&self.ir).arg("-o").arg(&peer);
        llc.read_without_warnings().map(|_| Unit { peer, ..self })
    }

    /// The object that llc makes when the IR has no debug info. Its files go beside `output`.
    pub(crate) fn without_debug_info(&self, output: &Path) -> Result<PathBuf> {
        let [ir, object] = ["plain.bc", "plain.o"].map(|it| output.with_extension(it));
        Command::new(OPT).arg("--strip-debug").arg(&self.ir).arg("-o").arg(&ir).read()?;
        let mut llc = Machine::of(&self.peer)?.llc();
        llc.arg("-filetype=obj").arg(ir).arg("-o").arg(&object).read().map(|_| object)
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

pub(crate) fn stem(file: &Path) -> Result<String> {
    Ok(file.file_stem().context("a source has no name")?.to_string_lossy().into_owned())
}

fn optimize(machine: Machine, source: &Path, flags: &[&str]) -> Command {
    let mut clang = Command::new(CLANG);
    clang.args([machine.target, "-O2", "-g", "-emit-llvm"]).args(flags).arg(source);
    clang
}

/// The cache goes by the compiler's version, the flags and the source, but not its headers.
pub(crate) fn unless_cached(
    source: &Path,
    flags: &[&str],
    directory: &Path,
    compile: impl FnOnce(Machine) -> Result<()>,
) -> Result<()> {
    let mode = Mode::known().find(|mode| flags.contains(&mode.flag()));
    let machine = mode.map_or(Machine::ARM, |it| it.machine);
    let mut hasher = DefaultHasher::new();
    let text = fs::read(source).with_context(|| format!("reading {}", source.display()))?;
    (llvm_version()?, TARGET, LLC_FLAGS, machine.mir_flags(), flags, source, text)
        .hash(&mut hasher);
    let (stamp, key) =
        (directory.join(format!("{}.stamp", stem(source)?)), hasher.finish().to_string());
    if fs::read_to_string(&stamp).is_ok_and(|old| old == key) {
        return Ok(());
    }
    fs::create_dir_all(directory)?;
    fs::write(&stamp, "")?;
    compile(machine)?;
    Ok(fs::write(stamp, key)?)
}

pub(crate) fn llvm_version() -> Result<&'static str> {
    static VERSION: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    if let Some(version) = VERSION.get() {
        return Ok(version);
    }
    let version = Command::new(CLANG).arg("--version").read()?;
    Ok(VERSION.get_or_init(|| version))
}
