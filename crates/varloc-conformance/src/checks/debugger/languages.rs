//! Programs in C, C++ and Rust on x86-64, judged by single-stepping and against LLVM's DWARF in gdb.

use super::comparison::{Pair, compare};
use crate::checks::{Context, execution};
use crate::harness::context::Emitted;
use crate::harness::corpus::Unit;
use crate::harness::machine::{Machine, Mode};
use crate::harness::plugin::{self, Route};
use crate::harness::tools::{CommandExt, OBJCOPY};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result};
use rayon::prelude::*;
use std::ffi::OsStr;
use std::process::Command;

pub(crate) fn check(context: &Context, route: Route) -> Result<()> {
    let results = [rust, cpp, c].into_par_iter().map(|check| check(context, route));
    results.collect::<Vec<_>>().into_iter().collect()
}

fn c(context: &Context, route: Route) -> Result<()> {
    let flags = [Mode::X86.flag(), "-fPIC", "-fstack-clash-protection", "-fstack-protector-strong"];
    let source = testdata("programs/x86-features.c");
    let unit = Unit::compile(&source, &flags, &context.cache.join("running"))?;
    judge(context, route, "C", unit, "-lc".as_ref())
}

fn cpp(context: &Context, route: Route) -> Result<()> {
    let flags = [Mode::X86.flag(), "-std=c++20", "-fPIC"];
    let source = testdata("programs/exceptions.cpp");
    let unit = Unit::compile(&source, &flags, &context.cache.join("running"))?;
    judge(context, route, "C++", unit, "-lstdc++".as_ref())
}

fn rust(context: &Context, route: Route) -> Result<()> {
    let directory = context.scratch("running")?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=staticlib", "--emit=llvm-ir,link", "-g"]);
    rustc.args(["--target=x86_64-unknown-linux-gnu", "-Copt-level=2", "-Ccodegen-units=1"]);
    rustc.arg(testdata("programs/tokens.rs")).arg("--out-dir").arg(&directory).read()?;
    // The archive is only there for the standard library.
    let library = directory.join("libtokens.a");
    Command::new(OBJCOPY).arg("--strip-debug").arg(&library).read()?;
    let unit = Unit::of_ir(&directory.join("tokens.ll"), Machine::X86)?;
    judge(context, route, "Rust", unit, library.as_ref())
}

fn judge(
    context: &Context,
    route: Route,
    language: &str,
    unit: Unit,
    library: &OsStr,
) -> Result<()> {
    let directory = context.scratch(&format!("running/{route}-{}", unit.name))?;
    let files = [context.locate(route, unit, &directory)?];
    let [Emitted { unit, ours }] = &files;
    plugin::verify(ours)?;
    let pair = Pair { ours: directory.join("ours"), llvm: directory.join("llvm") };
    for (object, executable) in [(ours, &pair.ours), (&unit.peer, &pair.llvm)] {
        let mut link = Machine::X86.link();
        link.arg("-static").arg(object).arg(library);
        link.args(["-lm", "-o"]).arg(executable).read()?;
    }
    let tally = execution::judge(&pair.ours, &[], &files, 4, usize::MAX)?;
    println!("{language}, by execution: {tally}");
    tally.verify(1000).with_context(|| language.to_owned())?;
    compare(language, &pair, &[], &files, 100).map(drop)
}
