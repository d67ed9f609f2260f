//! `varloc-cc` beside clang, on the command lines of `testdata/programs/mixed/commands.txt`.

use super::copy_sources;
use crate::Context;
use crate::checks::debugger::expect_in_order;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::plugin::{self, Units};
use crate::harness::tools::{CLANG, CLANG_CXX, CommandExt, OPT};
use crate::harness::workspace::testdata;
use crate::harness::{contents, machine};
use anyhow::{Context as _, Result, bail, ensure};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

pub(crate) fn check(context: &Context) -> Result<()> {
    let text = fs::read_to_string(testdata("programs/mixed/commands.txt"))?;
    let lines: Vec<_> = text.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    context.plugin()?;
    let faults = lines.par_iter().enumerate().with_max_len(1).filter_map(|(index, line)| {
        Some(format!("{line}\n  {:#}", compare(context, index, line).err()?))
    });
    let faults: Vec<_> = faults.collect();
    println!("{} command lines, {} with a fault", lines.len(), faults.len());
    ensure!(!lines.is_empty() && faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

fn compare(context: &Context, index: usize, line: &str) -> Result<()> {
    let (expectation, script) = line.split_once(": ").context("expected a colon")?;
    let run = |name: &str, [cc, cxx]: [OsString; 2]| -> Result<_> {
        let directory = context.scratch(&format!("cc/{index}/{name}/a dir's $name"))?;
        copy_sources(&directory)?;
        let mut shell = Command::new("sh");
        shell.env("VARLOC_CACHE", &context.plugin()?.cache).env("CC", cc).env("CXX", cxx);
        // The directory would be in bitcode, and the build id is a hash of the debug info too.
        let definitions = r#"G='-g -ffile-compilation-dir=.' LINK='-Wl,--build-id=none -o mixed'
            cc() { "$CC" "$@"; }; cxx() { "$CXX" "$@"; }"#;
        shell.arg("-ec").arg(format!("{definitions}; {script}")).current_dir(&directory);
        Ok((shell.capture()?, directory))
    };
    let launchers = ["varloc-cc", "varloc-c++"].map(|it| context.varloc.with_file_name(it).into());
    let (expected, peer) = run("clang", [CLANG.into(), CLANG_CXX.into()])?;
    let (found, ours) = run("ours", launchers)?;
    let show = |it: &Output| {
        let [out, err] = [&it.stdout, &it.stderr].map(|it| String::from_utf8_lossy(it));
        format!("{}\n{out}{err}", it.status)
    };
    ensure!(found == expected, "clang: {}\nours: {}", show(&expected), show(&found));
    ensure!(found.status.success() != (expectation == "fails"), "both: {}", show(&found));

    let names = |directory: &Path| -> Result<BTreeSet<_>> {
        directory.read_dir()?.map(|it| Ok(it?.file_name())).collect()
    };
    let (expected, found) = (names(&peer)?, names(&ours)?);
    ensure!(found == expected, "only one leaves {:?}", expected.symmetric_difference(&found));
    let mut marked = 0;
    for name in found {
        marked += compare_file(&peer.join(&name), &ours.join(&name))?;
    }
    match expectation {
        "same" | "fails" => ensure!(marked == 0, "{marked} units are varloc's"),
        "located" => ensure!(marked > 0, "the plugin did not run"),
        "debugged" => debug(&ours.join("mixed"))?,
        _ => bail!("`{expectation}` is no expectation"),
    }
    Ok(())
}

/// Returns how many of our file's units show that the plugin ran.
fn compare_file(peer: &Path, ours: &Path) -> Result<usize> {
    if peer.is_dir() {
        return Ok(0);
    }
    let bytes = fs::read(ours)?;
    if bytes == fs::read(peer)? {
        return Ok(0);
    }
    if ours.extension().is_some_and(|it| it == "s") {
        let assemble = |file: &Path| {
            let object = file.with_extension("assembled");
            Command::new(CLANG).arg("-c").arg(file).arg("-o").arg(&object).read().map(|_| object)
        };
        return compare_file(&assemble(peer)?, &assemble(ours)?);
    }
    if bytes.starts_with(b"BC") || ours.extension().is_some_and(|it| it == "ll") {
        return compare_ir(peer, ours).map(|()| 0);
    }
    ensure!(bytes.starts_with(b"\x7fELF"), "{} differs from clang's", ours.display());
    contents::require_same(peer, ours)?;
    if let (Some(expected), Some(found)) = (contents::bitcode(peer)?, contents::bitcode(ours)?) {
        let files = [peer, ours].map(|it| it.with_extension("embedded"));
        fs::write(&files[0], expected)?;
        fs::write(&files[1], found)?;
        compare_ir(&files[0], &files[1])?;
    }
    Ok(Units::of(ours)?.marked)
}

/// IR has debug info of its own, so it is compared without that.
fn compare_ir(peer: &Path, ours: &Path) -> Result<()> {
    let stripped = |file: &Path| {
        let mut opt = Command::new(OPT);
        let text = opt.args(["-S", "--strip-debug", "--strip-named-metadata"]).arg(file).read()?;
        anyhow::Ok(text.split_once("source_filename").context("expected IR")?.1.to_owned())
    };
    ensure!(stripped(peer)? == stripped(ours)?, "{} differs from clang's", ours.display());
    Ok(())
}

fn debug(executable: &Path) -> Result<()> {
    plugin::require_mark(executable)?;
    expect_in_order(&machine::run(executable)?.read()?, &["total 66"])?;
    // `scaled` is in both C++ objects, and the linker keeps one copy.
    let commands = ["break note", "continue", "backtrace", "continue", "backtrace", "print total"];
    let output = Gdb.on(executable).run(&commands)?;
    let first = ["note (value=", "15)", "scaled<int>", "shared.h:", "first ", "main "];
    let second = ["note (value=", "51)", "scaled<int>", "shared.h:", "second ", "main ", "= 15"];
    expect_in_order(&output, &[&first[..], &second].concat())
}
