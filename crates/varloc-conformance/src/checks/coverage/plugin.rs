//! The plugin's covered bytes: against `emit`'s on the same code, and against LLVM's in whole programs.

use super::{Statistics, ratio};
use crate::Context;
use crate::harness::context::Emitted;
use crate::harness::corpus::Program;
use crate::harness::machine::Mode;
use crate::harness::plugin::{self, Route};
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::{self, testdata};
use crate::harness::{contents, machine, rust_program};
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How far the plugin's covered bytes may be from `emit`'s, either way.
const TOLERANCE: f64 = 0.01;

/// The covered bytes of some files, and the size of their debug sections.
#[derive(Clone, Copy, Default)]
struct Totals {
    covered: u64,
    size: u64,
}

impl Totals {
    fn of<'p>(files: impl IntoIterator<Item = &'p Path>) -> Result<Totals> {
        files.into_iter().try_fold(Totals::default(), |sum, file| {
            let (covered, size) = (Statistics::of(file)?.covered(), contents::debug_bytes(file)?);
            Ok(Totals { covered: sum.covered + covered, size: sum.size + size })
        })
    }

    /// The cells that compare these totals with LLVM's.
    fn against(self, llvm: Totals) -> String {
        let (covered, size) = (ratio(self.covered, llvm.covered), ratio(self.size, llvm.size));
        format!("{} | {} | {covered:.3} | {size:.3}", llvm.covered, self.covered)
    }
}

const CELLS: &str = "LLVM | Plugin | Ratio | Size of debug sections";

pub(crate) fn against_emit(context: &Context) -> Result<()> {
    println!("| Program | Mode | {CELLS} | Against `emit` |");
    let mut faults = Vec::new();
    for program in [Program::Lua, Program::Lz4] {
        for mode in Mode::for_emit() {
            let ours = context.corpus_by(Route::Plugin, program, mode)?;
            ours.par_iter().try_for_each(|it| plugin::verify(&it.ours))?;
            let total = |files: &[Emitted]| Totals::of(files.iter().map(|it| &*it.ours));
            let (plugin, emit) = (total(&ours)?, total(&context.corpus(program, mode)?)?);
            let llvm = Totals::of(ours.iter().map(|it| &*it.unit.peer))?;
            let (share, mode) = (ratio(plugin.covered, emit.covered), mode.name());
            println!("| {program:?} | {mode} | {} | {share:.4} |", plugin.against(llvm));
            if !(1.0 - TOLERANCE..=1.0 + TOLERANCE).contains(&share) {
                faults.push(format!("{program:?} in {mode} has {share:.4} of `emit`'s bytes"));
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

/// Lua, with each kind of LTO in each mode.
pub(crate) fn under_lto(context: &Context) -> Result<()> {
    println!("| Build | {CELLS} |");
    let (sources, plugin) = (context.sources.files(Program::Lua)?, context.plugin()?);
    let builds: Vec<_> =
        Mode::all().flat_map(|mode| ["-flto", "-flto=thin"].map(|kind| (mode, kind))).collect();
    let results = builds.par_iter().map(|&(mode, kind)| {
        let directory = context.scratch(&format!("lto/{}{kind}", mode.name()))?;
        let build = |mut compiler: Command, name, debug| {
            compiler.args(mode.flags()).args([mode.machine.linker, "-O2", debug, kind, "-static"]);
            compiler.arg("-I").arg(&context.sources.lua).arg(testdata("programs/lua-host.c"));
            // The build id is a hash of the debug info too.
            compiler.args(&sources).args(["-lm", "-Wl,--build-id=none", "-o"]);
            compiler.arg(directory.join(name)).read().map(|_| directory.join(name))
        };
        let (peer, ours) =
            (build(Command::new(CLANG), "llvm", "-g")?, build(plugin.cc(), "ours", "-g")?);
        plugin::require_mark(&ours)?;
        let printed = machine::run(&ours)?.arg(testdata("programs/workout.lua")).read()?;
        ensure!(printed.contains("parts passed"), "Lua printed {printed}");
        contents::require_same(&peer, &ours).or_else(|fault| {
            // Where clang's own code depends on `-g`, either will do.
            let plain = build(Command::new(CLANG), "plain", "-g0")?;
            contents::require_same(&plain, &ours).map_err(|_| fault)
        })?;
        exceeds(&format!("Lua in {}, `{kind}`", mode.name()), &peer, &ours)
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

/// A release build of a Rust program, without LTO between its crates and with it.
pub(crate) fn through_cargo(context: &Context) -> Result<()> {
    println!("| Build | {CELLS} |");
    let directory = context.scratch("cargo")?;
    rust_program::write(&directory)?;
    // The linker would leave the functions that it drops at address 0, on top of each other.
    let no_id = "-Clink-arg=-Wl,--build-id=none,--no-gc-sections";
    // The standard library is compiled already, so it is left out unless LTO compiles it again.
    let builds = [("false", format!("{no_id} -Cprefer-dynamic")), ("fat", no_id.to_owned())];
    for (lto, flags) in builds {
        let build = |mut cargo: Command, name, more| -> Result<PathBuf> {
            cargo.env("CARGO_PROFILE_RELEASE_LTO", lto).env("RUSTFLAGS", format!("{flags} {more}"));
            let kept = directory.join(format!("{name}-{lto}"));
            let executable = rust_program::add_build_arguments(&mut cargo, &directory)?;
            cargo.read()?;
            std::fs::copy(executable, &kept)?;
            Ok(kept)
        };
        let peer = build(workspace::cargo(), "rustc", "")?;
        let ours = build(context.plugin()?.cargo(), "ours", "")?;
        plugin::require_mark(&ours)?;
        contents::require_same(&peer, &ours).or_else(|fault| {
            // Where rustc's own code depends on its debug records, either will do.
            let plain =
                build(workspace::cargo(), "plain", "-Cpasses=strip-nonlinetable-debuginfo")?;
            println!("Some section is that of rustc without variables, and not with them");
            contents::require_either([&peer, &plain], &ours).context(fault)
        })?;
        exceeds(&format!("Rust, `lto = {lto}`"), &peer, &ours)?;
    }
    Ok(())
}

/// Fails unless our executable's debug info verifies, and covers more than the peer's.
fn exceeds(title: &str, peer: &Path, ours: &Path) -> Result<()> {
    let (llvm, plugin) = (Totals::of([peer])?, Totals::of([ours])?);
    println!("| {title} | {} |", plugin.against(llvm));
    plugin::verify(ours)?;
    ensure!(llvm.covered > 0 && plugin.covered > llvm.covered, "{title}: no more than LLVM");
    Ok(())
}
