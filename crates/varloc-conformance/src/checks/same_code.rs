//! `varloc cc` against plain clang: all outside the debug info is the same, and nothing is printed.

use super::Context;
use crate::harness::contents;
use crate::harness::corpus::{self, Program};
use crate::harness::machine::Mode;
use crate::harness::plugin;
use crate::harness::tools::{CLANG, CommandExt, READOBJ};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];
const LEAST_OPTION_SETS: usize = 50;

/// Lends ARM's C library to a target that has none.
const BARE_METAL: [&str; 2] = ["-isystem/usr/arm-linux-gnueabihf/include", "-D__ARM_PCS_VFP"];

/// A file, and clang's flags for it.
struct Build {
    source: PathBuf,
    mode: Mode,
    options: String,
    /// Whether a pass is known to heed debug values here, so that our code must be that without any.
    is_sensitive: bool,
}

/// Files of Lua, with a mode and options, in which a pass of LLVM's heeds debug instructions.
const SENSITIVE: [(&str, &str, &str); 6] = [
    ("lcode.c", "arm", "-O2"),
    ("lstrlib.c", "thumb", "-O1"),
    ("lstrlib.c", "aarch64", "-mllvm -global-isel -mllvm -global-isel-abort=0"),
    ("ldo.c", "aarch64", "-Oz -mllvm -enable-machine-outliner=always"),
    ("lcode.c", "aarch64", "-O3"),
    ("lstrlib.c", "x86-64", "-mllvm -experimental-debug-variable-locations=false"),
];

/// The same for `counters.c`, where that pass is strength reduction.
const SENSITIVE_LOOPS: [(&str, &str); 2] = [("x86-64", "-O2"), ("aarch64", "-Os")];

/// One small file at each level, and under each set of options.
pub(super) fn quick(context: &Context) -> Result<()> {
    let files = [testdata("programs/back-end.cpp")];
    let in_lua =
        SENSITIVE.map(|(file, mode, options)| (context.sources.lua.join(file), mode, options));
    let loops =
        SENSITIVE_LOOPS.map(|(mode, options)| (testdata("programs/counters.c"), mode, options));
    let sensitive = in_lua.into_iter().chain(loops).map(|(source, mode, options)| {
        Ok(Build { source, mode: Mode::named(mode)?, options: options.into(), is_sensitive: true })
    });
    let sensitive = sensitive.collect::<Result<_>>()?;
    compare(context, &[sensitive, at_each_level(&files, Mode::all()), with_each_option(&files)?])
}

/// Lua and LZ4 at each level, and some of Lua under each set of options.
pub(super) fn corpus(context: &Context) -> Result<()> {
    let sources = &context.sources;
    let files = [sources.files(Program::Lz4)?, sources.files(Program::Lua)?].concat();
    let some = ["lstrlib.c", "ldo.c"].map(|it| sources.lua.join(it));
    // clang itself cannot compile a file that returns a double without SSE.
    let mut with_options = with_each_option(&some)?;
    with_options
        .retain(|it| !(it.options.contains("-mno-sse") && it.source.ends_with("lstrlib.c")));
    compare(context, &[with_options, at_each_level(&files, Mode::all())])
}

pub(super) fn sqlite(context: &Context) -> Result<()> {
    let modes = Mode::all().filter(|&it| it != Mode::ARM);
    compare(context, &[at_each_level(std::slice::from_ref(&context.sources.sqlite), modes)])
}

/// Mach-O and COFF objects, which nothing here can run.
pub(super) fn other_formats(context: &Context) -> Result<()> {
    const SYSTEMS: [&str; 4] =
        ["apple-macos12", "windows-gnu", "windows-msvc", "windows-msvc -gdwarf"];
    let plugin = context.plugin()?;
    let flags = ["x86_64", "aarch64"].into_iter().flat_map(|machine| {
        let at = move |level| SYSTEMS.map(|it| format!("--target={machine}-{it} {level}"));
        ["-O0", "-O2"].into_iter().flat_map(at)
    });
    flags.collect::<Vec<_>>().par_iter().try_for_each(|flags| {
        let directory = context.scratch(&format!("other-formats/{}", flags.replace(' ', "")))?;
        let [peer, ours] = ["clang.o", "varloc.o"].map(|it| directory.join(it));
        for (mut compiler, object) in [(Command::new(CLANG), &peer), (plugin.cc(), &ours)] {
            compiler.args(["-g", "-c"]).args(flags.split(' '));
            compiler.arg(testdata("programs/back-end.cpp")).arg("-o").arg(object).read()?;
        }
        let loaded = |object: &PathBuf| {
            if !flags.contains("apple") {
                return contents::loaded(object);
            }
            // In a Mach-O object, addresses of data count the debug sections before it.
            let (mut link, library) = (Command::new(CLANG), object.with_extension("dylib"));
            link.args(flags.split(' ')).args(["-fuse-ld=lld", "-shared", "-nostdlib", "-o"]);
            // Its name is in the header, and would be the path.
            link.arg(&library).arg("-Wl,-install_name,library");
            link.arg("-Wl,-undefined,dynamic_lookup").arg(object).read()?;
            contents::loaded(&library)
        };
        ensure!(loaded(&peer)? == loaded(&ours)?, "{flags}: other code");
        if flags.contains("msvc") && !flags.contains("-gdwarf") {
            let dump =
                Command::new(READOBJ).arg("--codeview").arg(&ours).read_without_warnings()?;
            ensure!(dump.contains("DefRange"), "{flags}: no variable has a location");
            return Ok(());
        }
        // There is no target for the Windows convention on x86-64.
        if !flags.contains("x86_64-windows") {
            plugin::require_mark(&ours)?;
        }
        plugin::verify(&ours)
    })
}

fn at_each_level(files: &[PathBuf], modes: impl Iterator<Item = Mode>) -> Vec<Build> {
    modes.flat_map(|mode| LEVELS.iter().flat_map(move |it| builds(files, mode, it))).collect()
}

fn with_each_option(files: &[PathBuf]) -> Result<Vec<Build>> {
    let text = fs::read_to_string(testdata("programs/back-end-options.txt"))?;
    let sets: Vec<_> = text.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    ensure!(sets.len() >= LEAST_OPTION_SETS, "only {} sets of options", sets.len());
    let mut all = Vec::new();
    for line in sets {
        let (modes, options) =
            line.split_once(": ").with_context(|| format!("reading `{line}`"))?;
        for name in modes.split(' ') {
            all.extend(builds(files, Mode::named(name)?, options));
        }
    }
    Ok(all)
}

fn builds(files: &[PathBuf], mode: Mode, options: &str) -> Vec<Build> {
    files
        .iter()
        .map(|it| Build { source: it.clone(), mode, options: options.into(), is_sensitive: false })
        .collect()
}

/// `VARLOC_CASE` picks the builds whose file, mode and options, in that order, contain it.
fn compare(context: &Context, builds: &[Vec<Build>]) -> Result<()> {
    let wanted = std::env::var("VARLOC_CASE").unwrap_or_default();
    let builds: Vec<_> = builds
        .iter()
        .flatten()
        .filter(|it| it.mode.is_wanted() && it.title().contains(&wanted))
        .collect();
    context.plugin()?;
    let faults = builds.par_iter().with_max_len(1).filter_map(|build| {
        Some(format!("{}: {:#}", build.title(), build.compare(context).err()?))
    });
    let faults: Vec<_> = faults.collect();
    let sets: BTreeSet<_> = builds.iter().map(|it| &it.options).collect();
    let (count, sets) = (builds.len(), sets.len());
    println!("{count} objects under {sets} sets of options, {} with a fault", faults.len());
    ensure!(count > 0 && faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

impl Build {
    fn title(&self) -> String {
        let file = self.source.file_name().unwrap_or_default().display();
        format!("{file} {} {}", self.mode.name(), self.options)
    }

    fn compare(&self, context: &Context) -> Result<()> {
        let mut flags = [&self.mode.flags()[..], &["-O2", "-g", "-c"]].concat();
        flags.extend(self.options.split(' '));
        flags.extend(BARE_METAL.iter().filter(|_| self.options.contains("-none-e")));
        let name = format!("same-code/{}{}", self.mode.name(), self.options.replace(' ', ""));
        let object = format!("{}.o", corpus::stem(&self.source)?);
        let cache = context.cache.join(&name);
        let (peer, ours) = (cache.join(&object), context.scratch(&name)?.join(&object));

        let compile = |mut compiler: Command, output| {
            compiler.args(&flags).arg(&self.source).arg("-o").arg(output);
            compiler.read_without_warnings().map(drop)
        };
        corpus::unless_cached(&self.source, &flags, &cache, |_| {
            compile(Command::new(CLANG), &peer)
        })?;
        compile(context.plugin()?.cc(), &ours)?;
        plugin::require_mark(&ours)?;
        let plain = ours.with_extension("plain.o");
        let is_plain = || {
            // The line tables stay, since a sanitizer puts lines in its data.
            let mut clang = Command::new(CLANG);
            clang
                .args(&flags)
                .arg("-gline-tables-only")
                .arg(&self.source)
                .arg("-o")
                .arg(&plain)
                .read()?;
            contents::require_same(&plain, &ours)
        };
        if self.is_sensitive {
            is_plain()?;
        } else {
            // Where clang's own code depends on the variables, either will do.
            contents::require_same(&peer, &ours).or_else(|fault| is_plain().map_err(|_| fault))?;
        }
        match plugin::verify(&ours) {
            Err(_) if plugin::verify(&peer).is_err() => {
                println!("{}: not verified, since clang's own DWARF fails", self.title());
                Ok(())
            }
            verdict => verdict,
        }
    }
}
