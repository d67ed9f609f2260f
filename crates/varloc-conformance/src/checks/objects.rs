//! Checks on the objects that `emit` writes for the corpus.

use super::Context;
use crate::harness::context::Emitted;
use crate::harness::corpus::Program;
use crate::harness::machine::Mode;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use crate::harness::{contents, machine, plugin};
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::Path;
use std::process::Command;

pub(super) fn verify(context: &Context) -> Result<()> {
    for mode in Mode::for_emit() {
        let (lua, lz4) = (context.corpus(Program::Lua, mode)?, context.corpus(Program::Lz4, mode)?);
        lua.par_iter().chain(&lz4).try_for_each(|Emitted { unit, ours }| {
            plugin::verify(ours)?;
            contents::require_same(&unit.peer, ours)?;
            let (before, after) = (unwind_rules(&unit.peer)?, unwind_rules(ours)?);
            ensure!(before == after, "{} has other unwind rules", ours.display());
            Ok(())
        })?;

        let executable = context.scratch(mode.name())?.join("lz4");
        context.link(Program::Lz4, lz4.iter().map(|it| it.ours.as_path()), &executable)?;
        let output = machine::run(&executable)?.read()?;
        println!("{}: {} objects; {}", mode.name(), lua.len() + lz4.len(), output.trim());
    }
    Ok(())
}

/// Each function's extent and rows in `.debug_frame`, less the rules that say that a register is lost.
fn unwind_rules(path: &Path) -> Result<Vec<String>> {
    let dump = Command::new(DWARFDUMP).arg("--debug-frame").arg(path).read()?;
    let rows = dump.lines().filter_map(|line| {
        let (place, rules) = line.split_once(": CFA=").or(line.split_once(" pc="))?;
        let kept = rules.split([':', ',']).filter(|rule| !rule.ends_with("=undefined"));
        Some((if line.contains(" pc=") { "" } else { place }, kept.collect::<String>()))
    });
    let mut rows: Vec<_> = rows.collect();
    rows.dedup_by(|next, last| !next.0.is_empty() && next.1 == last.1);
    Ok(rows.into_iter().map(|(place, rules)| format!("{place} {rules}")).collect())
}

pub(super) fn jobs(context: &Context) -> Result<()> {
    let output = context.scratch("jobs")?.join("out.o");
    let mut corpus = context.corpus(Program::Lz4, Mode::THUMB)?;
    let lua = context.corpus(Program::Lua, Mode::ARM)?;
    corpus.push(lua.into_iter().find(|it| it.unit.name == "lparser").context("no lparser.c")?);
    for Emitted { unit, ours } in &corpus {
        let live = |jobs| {
            Command::new(&context.varloc).args(["live", "--jobs", jobs]).arg(&unit.mir).read()
        };
        let (object, mir) = (fs::read(ours)?, live("1")?);
        for jobs in ["1", "2", "7"] {
            unit.emit(&context.varloc, &output).args(["--jobs", jobs]).read()?;
            ensure!(fs::read(&output)? == object, "`emit --jobs {jobs}` changes {}", unit.name);
            ensure!(live(jobs)? == mir, "`live --jobs {jobs}` changes {}", unit.name);
        }
    }
    Ok(())
}
