//! The programs in `testdata/units`, built in many ways with each side's DWARF.

use super::{Context, Pair};
use crate::harness::corpus::{LLC_FLAGS, TARGET};
use crate::harness::machine::Machine;
use crate::harness::tools::{CLANG, CommandExt, LLC};
use crate::harness::workspace::testdata;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    C,
    Cpp,
    Rust,
}

pub(super) struct Sample {
    pub(super) language: Language,
    level: &'static str,
    version: u16,
    /// More flags for clang.
    pub(super) flags: &'static [&'static str],
}

pub(super) struct Built {
    /// The objects with our DWARF.
    pub(super) objects: Vec<PathBuf>,
    /// What each linker made of them.
    pub(super) programs: Vec<Pair>,
}

pub(super) fn all() -> Vec<Sample> {
    let mut samples = Vec::new();
    for language in [Language::C, Language::Cpp, Language::Rust] {
        for level in ["0", "2"] {
            samples.extend((2..=5).map(|version| Sample { language, level, version, flags: &[] }));
        }
    }
    let variations: [(_, _, _, &[_]); 7] = [
        (Language::Cpp, "2", 5, &["-DWITH_LIBRARY"]),
        (Language::C, "z", 5, &["-mthumb", "-fdebug-macro"]),
        (Language::C, "2", 4, &["-fdebug-macro", "-ffunction-sections"]),
        (Language::C, "2", 5, &["-gno-key-instructions", "-fdebug-info-for-profiling"]),
        (Language::Cpp, "2", 5, &["-mthumb", "-ffunction-sections", "-fstandalone-debug"]),
        (Language::Cpp, "2", 4, &["-gno-key-instructions"]),
        (Language::Cpp, "2", 5, &["-gline-tables-only"]),
    ];
    let sample = |(language, level, version, flags)| Sample { language, level, version, flags };
    samples.extend(variations.map(sample));
    samples
}

impl Sample {
    pub(super) fn name(&self) -> String {
        format!("{:?}-O{}-v{}{}", self.language, self.level, self.version, self.flags.concat())
    }

    pub(super) fn build(&self, context: &Context) -> Result<Built> {
        let directory = context.scratch(&format!("units/{}", self.name()))?;
        let sources: &[_] = match self.language {
            Language::C => &["types.c"],
            Language::Cpp => &["classes.cpp", "other.cpp"],
            Language::Rust => &["enums.rs"],
        };
        let (mut peers, mut objects) = (Vec::new(), Vec::new());
        for source in sources {
            let [ir, mir, peer, ours] = ["ll", "mir", "peer.o", "ours.o"]
                .map(|it| directory.join(source).with_extension(it));
            self.compile(&testdata(&format!("units/{source}")), &ir)?;
            for (flags, output) in
                [(&["-filetype=obj"][..], &peer), (&Machine::ARM.mir_flags(), &mir)]
            {
                let mut llc = Command::new(LLC);
                llc.arg(if self.level == "0" { "-O0" } else { "-O2" }).args(&LLC_FLAGS[1..]);
                llc.args(
                    self.flags.contains(&"-ffunction-sections").then_some("-function-sections"),
                );
                // gdb 13 finds nothing through LLVM's index of names.
                llc.arg("-accel-tables=Disable");
                llc.args(flags).arg(&ir).arg("-o").arg(output).read_without_warnings()?;
            }
            let mut emit = Command::new(&context.varloc);
            emit.arg("emit").arg(&mir).arg("--code").arg(&peer).arg("-o").arg(&ours);
            emit.read_without_warnings()?;
            peers.push(peer);
            objects.push(ours);
        }

        let linkers = if self.language == Language::Cpp { &["bfd", "lld"][..] } else { &["bfd"] };
        let mut programs = Vec::new();
        for linker in linkers {
            let path = |side| directory.join(format!("{linker}-{side}"));
            let pair = Pair { peer: path("peer"), ours: path("ours") };
            self.link(linker, &peers, &pair.peer)?;
            self.link(linker, &objects, &pair.ours)?;
            programs.push(pair);
        }
        Ok(Built { objects, programs })
    }

    fn compile(&self, source: &Path, ir: &Path) -> Result<()> {
        let Sample { level, version, .. } = self;
        if self.language != Language::Rust {
            let mut clang = Command::new(CLANG);
            clang.args([
                TARGET,
                "-S",
                "-emit-llvm",
                &format!("-O{level}"),
                &format!("-gdwarf-{version}"),
            ]);
            return clang.args(self.flags).arg(source).arg("-o").arg(ir).read().map(drop);
        }
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"]);
        rustc.args(["-Cdebug-assertions=off", &format!("-Copt-level={level}")]);
        rustc.arg(format!("-Cdwarf-version={version}")).arg(source).arg("-o").arg(ir).read()?;
        Ok(fs::write(ir, retargeted(&fs::read_to_string(ir)?))?)
    }

    fn link(&self, linker: &str, objects: &[PathBuf], output: &Path) -> Result<()> {
        let mut clang = Command::new(CLANG);
        clang.args([TARGET, &format!("-fuse-ld={linker}")]).args(objects);
        clang.args(match self.language {
            Language::C => &["-no-pie"][..],
            Language::Cpp => &["-no-pie", "-lstdc++"],
            Language::Rust => &["-shared", "-nostdlib"],
        });
        clang.arg("-o").arg(output).read().map(drop)
    }
}

/// The host's IR as a module for ARM, since rustc need not have ARM's `core`. Its types keep the
/// host's layout, so the code is for reading only, not for running.
fn retargeted(ir: &str) -> String {
    let mut arm = String::from("target triple = \"armv7a-unknown-linux-gnueabihf\"\n");
    for line in ir.lines().filter(|line| !line.starts_with("target ")) {
        let is_attributes = line.starts_with("attributes ");
        let words = line.split(' ').filter(|word| !(is_attributes && word.starts_with('"')));
        arm += &words.collect::<Vec<_>>().join(" ");
        arm.push('\n');
    }
    arm
}
