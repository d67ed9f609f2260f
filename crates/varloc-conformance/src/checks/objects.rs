//! Checks on the objects that `emit` writes for the corpus.

use super::Context;
use crate::harness::context::Emitted;
use crate::harness::corpus::Program;
use crate::harness::machine;
use crate::harness::machine::Mode;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use anyhow::{Context as _, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

pub(super) fn verify(context: &Context) -> Result<()> {
    for mode in Mode::all() {
        let (lua, lz4) = (context.corpus(Program::Lua, mode)?, context.corpus(Program::Lz4, mode)?);
        lua.par_iter().chain(&lz4).try_for_each(|Emitted { unit, ours }| {
            Command::new(DWARFDUMP).args(["--verify", "--quiet"]).arg(ours).read()?;
            let (before, after) = (program_sections(&unit.peer)?, program_sections(ours)?);
            ensure!(before.contains_key(".text"), "{} has no code", unit.peer.display());
            ensure!(before == after, "{} differs in more than its DWARF", ours.display());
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

/// A section's bytes, and its relocations in words.
type Contents = (Vec<u8>, Vec<String>);

/// The sections that are neither DWARF nor tables of indices.
fn program_sections(path: &Path) -> Result<BTreeMap<String, Contents>> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let mut sections = BTreeMap::new();
    for section in file.sections() {
        let name = section.name()?;
        if name.starts_with(".debug_") || section.kind() == object::SectionKind::Metadata {
            continue;
        }
        let mut relocations = Vec::new();
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol)?;
            let home = symbol.section_index().map(|index| file.section_by_index(index)?.name());
            let target = (symbol.name()?, home.transpose()?, symbol.address());
            relocations.push(format!("{offset} {:?} {target:?}", relocation.flags()));
        }
        sections.insert(name.to_owned(), (section.data()?.to_vec(), relocations));
    }
    Ok(sections)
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
