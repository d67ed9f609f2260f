//! `varloc report` and `why`: the page in a browser, and what they read in an object's DWARF.

pub(super) mod binaries;
mod browser;

pub(super) use browser::page;

use super::Context;
use super::coverage::Statistics;
use crate::harness::corpus::Unit;
use crate::harness::machine::Mode;
use crate::harness::tools::CommandExt;
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use std::path::Path;
use std::process::Command;

#[derive(Deserialize)]
struct Report {
    object: ObjectCoverage,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    coverage: Coverage,
    object: ObjectCoverage,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Coverage {
    located: u64,
    in_scope: u64,
}

#[derive(Deserialize)]
struct ObjectCoverage {
    located: u64,
    listed: Coverage,
}

pub(super) fn object_coverage(context: &Context) -> Result<()> {
    let lua = ["lvm.c", "lstrlib.c", "lparser.c"].map(|name| context.sources.lua.join(name));
    let mut units = Vec::new();
    for mode in Mode::for_emit() {
        units.extend(Unit::compile_all(&lua, mode, &context.cache)?);
    }
    // C++ has a section for each inline function, all at address 0.
    let (classes, cache) = (testdata("units/classes.cpp"), context.cache.join("report"));
    units.push(Unit::compile(&classes, &["-gdwarf-4", "-fno-inline"], &cache)?);

    let scratch = context.scratch("report-dwarf")?;
    units.par_iter().enumerate().try_for_each(|(index, unit)| {
        let name = &unit.name;
        let (listed, theirs) =
            (report(context, unit, &unit.peer)?.object.listed, Statistics::of(&unit.peer)?);
        let theirs = Coverage { located: theirs.located, in_scope: theirs.scope };
        ensure!(listed == theirs && listed.located > 0, "{name}: {listed:?}, not {theirs:?}");

        let ours = scratch.join(format!("{index}.o"));
        unit.emit(&context.varloc, &ours).read_without_warnings()?;
        for Function { name, coverage, object } in report(context, unit, &ours)?.functions {
            let (lanes, dwarf) = (coverage.located, object.located);
            ensure!(lanes == dwarf, "{name}: {lanes} bytes in the lanes, {dwarf} in our DWARF");
        }
        println!("  {name:8} {} of {} bytes", listed.located, listed.in_scope);
        Ok(())
    })
}

fn report(context: &Context, unit: &Unit, code: &Path) -> Result<Report> {
    let mut varloc = Command::new(&context.varloc);
    varloc.args(["report", "--json"]).arg(&unit.mir).arg("--code").arg(code);
    Ok(serde_json::from_str(&varloc.read_without_warnings()?)?)
}
