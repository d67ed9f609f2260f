//! The `gdb-test` value checks of GCC's `guality` tests, run from Debian's source package.

use super::build::Compiler;
use crate::Context;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::files_under;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PACKAGE: &str = "gcc-12-source";

/// Stops once at each line, and compares the values of two expressions there.
const SCRIPT: &str = r#"
def main(probes: list[dict]) -> list[object]:
    verdicts: list[object] = [None] * len(probes)

    class Probe(gdb.Breakpoint):
        def stop(self) -> bool:
            if gdb.newest_frame().find_sal().line == self.probe["line"] and not self.is_done:
                self.is_done = True
                try:
                    found, wanted = (str(gdb.parse_and_eval(self.probe[it])) for it in ("asked", "answer"))
                    is_absent = any(word in found + wanted for word in ("<optimized", "<synthetic", "<error"))
                    verdicts[self.index] = None if is_absent else found == wanted
                except gdb.error:
                    pass
            return False

    for index, probe in enumerate(probes):
        point = Probe(f"{probe['file']}:{probe['line']}")
        point.index, point.probe, point.is_done = index, probe, False
    gdb.execute("continue")
    return verdicts
"#;

#[derive(Serialize)]
struct Probe {
    file: String,
    line: usize,
    asked: String,
    answer: String,
}

pub(crate) fn check(context: &Context) -> Result<()> {
    let (sources, directory) = (files_under(&fetch(context)?, "c")?, context.scratch("guality")?);
    let compilers = [Compiler::Varloc, Compiler::Clang, Compiler::Gcc];
    let one = |source: &PathBuf| {
        let probes = probes(source)?;
        let run = |compiler, level| run(context, compiler, level, source, &probes, &directory);
        // Only what clang gets right without optimization counts.
        let unoptimized = (!probes.is_empty()).then(|| run(Compiler::Clang, "-O0").ok()).flatten();
        let Some(unoptimized) = unoptimized else { return Ok(Vec::new()) };
        let ours = run(Compiler::Varloc, "-O2")?;
        let peers = compilers[1..].iter().map(|&it| run(it, "-O2").unwrap_or_default());
        let all: Vec<_> = [ours].into_iter().chain(peers).collect();
        let counted = probes.iter().enumerate().filter(|it| unoptimized[it.0] == Some(true));
        let row = |(at, probe): (usize, &Probe)| {
            let verdicts = [0, 1, 2].map(|it| all[it].get(at).copied().flatten());
            (format!("{}:{} {}", probe.file, probe.line, probe.asked), verdicts)
        };
        anyhow::Ok(counted.map(row).collect())
    };
    let rows = sources.par_iter().map(one).collect::<Result<Vec<_>>>()?.concat();
    let with = |at: usize, verdict| rows.iter().filter(move |it| it.1[at] == Some(verdict));
    for (at, compiler) in compilers.iter().enumerate() {
        let (right, wrong) = (with(at, true).count(), with(at, false).count());
        println!("{compiler:?}: {right} right and {wrong} wrong, of {}", rows.len());
    }
    let verdicts: Vec<_> = rows.iter().map(|(name, all)| format!("{name} {all:?}\n")).collect();
    fs::write(directory.join("verdicts.txt"), verdicts.concat())?;
    let wrong: Vec<_> = with(0, false).map(|it| &it.0).collect();
    ensure!(wrong.is_empty() && with(0, true).count() > 0, "wrong: {wrong:#?}");
    Ok(())
}

/// Unpacks the tests under `target`, unless they are there.
fn fetch(context: &Context) -> Result<PathBuf> {
    let cache = context.cache.join(PACKAGE);
    let tests = cache.join("testsuite/gcc.dg/guality");
    if !tests.exists() {
        fs::create_dir_all(&cache)?;
        let unpack = format!(
            "apt-get download {PACKAGE} && dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/gcc-*.tar.xz' \
             | tar -xJ --strip-components=2 --wildcards '*/gcc.dg/guality' '*/gcc.dg/nop.h' && rm *.deb"
        );
        Command::new("sh").args(["-c", &unpack]).current_dir(&cache).read()?;
    }
    Ok(tests)
}

/// Reads each `gdb-test LINE "EXPRESSION" "VALUE"`. A line may be `.+N` or `.-N`.
fn probes(source: &Path) -> Result<Vec<Probe>> {
    let file = source.file_name().context("no name")?.to_string_lossy();
    let text = String::from_utf8_lossy(&fs::read(source)?).replace("\\[", "[").replace("\\]", "]");
    let probe = |(index, text): (usize, &str)| {
        let mut parts = text.split_once("gdb-test ")?.1.split('"');
        let (line, asked, answer) = (parts.next()?.trim(), parts.next()?, parts.nth(1)?);
        let line = match line.strip_prefix('.') {
            Some("") => index + 1,
            Some(distance) => (index + 1).checked_add_signed(distance.parse().ok()?)?,
            None => line.parse().ok()?,
        };
        let probe =
            Probe { file: file.to_string(), line, asked: asked.into(), answer: answer.into() };
        (!asked.starts_with("type:")).then_some(probe)
    };
    Ok(text.lines().enumerate().filter_map(probe).collect())
}

/// For each probe, whether its value is right, if one is shown.
fn run(
    context: &Context,
    compiler: Compiler,
    level: &str,
    source: &Path,
    probes: &[Probe],
    directory: &Path,
) -> Result<Vec<Option<bool>>> {
    let program = directory.join(format!("{}-{compiler:?}{level}", probes[0].file));
    let mut command = match compiler {
        Compiler::Varloc => context.plugin()?.cc(),
        Compiler::Clang => Command::new(CLANG),
        Compiler::Gcc => Command::new("gcc"),
    };
    command.args((compiler != Compiler::Gcc).then_some("-Dnoipa=noinline"));
    command.args([level, "-g", "-w", "-std=gnu11"]).arg(source).arg("-o").arg(&program).read()?;
    Gdb.on(&program).native_on_host().run_python(SCRIPT, &probes)
}
