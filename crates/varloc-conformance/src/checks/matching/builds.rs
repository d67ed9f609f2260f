//! The ways in which the sources of `testdata/objects` are compiled.

use super::Context;
use crate::harness::machine::Machine;
use crate::harness::tools::{CLANG, CommandExt, LLC};
use crate::harness::workspace::testdata;
use anyhow::Result;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Hash)]
pub(super) struct Build {
    pub(super) name: &'static str,
    source: &'static str,
    triple: &'static str,
    clang: &'static str,
    llc: &'static str,
    /// Whether its object is also mutated, to check that `emit` refuses it.
    pub(super) is_mutated: bool,
}

const X86: &str = Machine::X86.triple();
const ARM: &str = Machine::ARM.triple();
const M0: &str = "thumbv6m-none-eabi";
const M4: &str = "thumbv7em-none-eabihf";
const M23: &str = "thumbv8m.base-none-eabi";
const M55: &str = "thumbv8.1m.main-none-eabihf";

const PIC: &str = "-relocation-model=pic";
const PREFIXES: &str = "-x86-align-branch-boundary=32 -x86-pad-max-prefix-size=5 \
    -x86-align-branch=fused+jcc+jmp+call+ret+indirect";
const XRAY: &str = "-Os -fno-pic -fxray-instrument -fxray-instruction-threshold=1";

#[rustfmt::skip]
pub(super) const BUILDS: &[Build] = &[
    varied("x86-64",        X86, "-O2 -fPIC", PIC).mutated(),
    varied("x86-64-O0",     X86, "-O0 -fno-pic", "-O0"),
    varied("x86-64-v3",     X86, "-O3 -fPIC -fno-plt -march=x86-64-v3", PIC),
    varied("x86-64-v4",     X86, "-O3 -fno-pic -march=x86-64-v4 -ffast-math", "").mutated(),
    varied("large-model",   X86, "-O2 -fPIC -mcmodel=large", PIC),
    varied("hardened",      X86, "-O2 -fno-pic -mharden-sls=all", ""),
    varied("padded",        X86, "-O2 -fno-pic", "-x86-branches-within-32B-boundaries"),
    varied("prefixed",      X86, "-O2 -fno-pic", PREFIXES),
    varied("patchable",     X86, "-O2 -fno-pic -fpatchable-function-entry=16,3", ""),
    varied("profiled",      X86, "-O2 -fPIC -fprofile-instr-generate", PIC),
    varied("xray",          X86, XRAY, ""),
    varied("arm",           ARM, "-O2 -fPIC -mfpu=neon -ffast-math", PIC).mutated(),
    varied("arm-O0",        ARM, "-O0 -fno-pic", "-O0"),
    varied("arm-hardened",  ARM, "-O2 -fno-pic -mharden-sls=all", ""),
    varied("arm-xray",      ARM, XRAY, ""),
    varied("thumb",         ARM, "-Os -fno-pic -mthumb -mfpu=neon", "").mutated(),
    varied("thumb-v4",      "thumbv4t-none-eabi", "-O2 -mthumb", ""),
    varied("big-endian",    "thumbebv7m-none-eabi", "-O2", "-relocation-model=ropi"),
    varied("m0",            M0, "-Os", "").mutated(),
    varied("m0-no-pools",   M0, "-O2 -mexecute-only", ""),
    varied("m23",           M23, "-O2", ""),
    varied("m55",           M55, "-O3 -mcpu=cortex-m55 -ffast-math", ""),
    Build { source: "switch.c",     ..varied("m0-switch",  M0, "-Os", "") },
    Build { source: "switch.c",     ..varied("m23-switch", M23, "-Os", "") },
    Build { source: "fault-loop.c", ..varied("m0-fault",   M0, "-O2", "") },
    Build { source: "fault-loop.c", ..varied("m4-fault",   M4, "-Os", "") },
    Build { source: "assembly.c",   ..varied("assembly",   X86, "-O2 -fPIC", PIC) },
    Build { source: "assembly.c",   ..varied("m4-assembly", M4, "-O2", "") },
];

const fn varied(
    name: &'static str,
    triple: &'static str,
    clang: &'static str,
    llc: &'static str,
) -> Build {
    Build { name, source: "varied.c", triple, clang, llc, is_mutated: false }
}

pub(super) struct Compiled {
    mir: PathBuf,
    /// With LLVM's DWARF.
    pub(super) object: PathBuf,
}

impl Compiled {
    pub(super) fn emit(&self, context: &Context, code: &Path, output: &Path) -> Command {
        let mut command = Command::new(&context.varloc);
        command.arg("emit").arg(&self.mir).arg("--code").arg(code).arg("-o").arg(output);
        command
    }
}

impl Build {
    const fn mutated(self) -> Build {
        Build { is_mutated: true, ..self }
    }

    /// Whether it has code whose length the MIR does not give, around which bytes of a variable's
    /// range could be lost.
    pub(super) fn has_code_of_unknown_length(&self) -> bool {
        self.source != "varied.c" || self.clang == XRAY || self.clang.contains("patchable")
    }

    pub(super) fn is_x86(&self) -> bool {
        self.triple == X86
    }

    pub(super) fn text(&self) -> Result<String> {
        Ok(fs::read_to_string(testdata("objects").join(self.source))?)
    }

    pub(super) fn compile(&self, context: &Context) -> Result<Compiled> {
        let object = self.object(context, &self.text()?)?;
        let mir = object.with_extension("mir");
        if !mir.exists() {
            let machine = if self.is_x86() { Machine::X86 } else { Machine::ARM };
            self.generate(&object.with_extension("bc"), &machine.mir_flags(), &mir)?;
        }
        Ok(Compiled { mir, object })
    }

    /// The object of a source, which is kept for the next run.
    pub(super) fn object(&self, context: &Context, text: &str) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (crate::harness::corpus::llvm_version()?, self, text).hash(&mut hasher);
        let directory = context.cache.join("objects");
        let object = directory.join(format!("{}-{:x}.o", self.name, hasher.finish()));
        if !object.exists() {
            let [source, ir] = ["c", "bc"].map(|it| object.with_extension(it));
            fs::create_dir_all(&directory)?;
            fs::write(&source, text)?;
            let mut clang = Command::new(CLANG);
            clang.arg(format!("--target={}", self.triple)).args(self.clang.split_whitespace());
            clang.args(["-w", "-g", "-c", "-emit-llvm"]);
            clang.arg(source).arg("-o").arg(&ir).read()?;
            self.generate(&ir, &["-filetype=obj"], &object)?;
        }
        Ok(object)
    }

    fn generate(&self, ir: &Path, flags: &[&str], output: &Path) -> Result<()> {
        let mut llc = Command::new(LLC);
        llc.arg("-emit-call-site-info").args(self.llc.split_whitespace()).args(flags);
        llc.arg(ir).arg("-o").arg(output).read().map(drop)
    }
}
