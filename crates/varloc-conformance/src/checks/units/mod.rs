//! Our compilation units against LLVM's for the same code: entries, line tables, and what gdb makes of them.
//!
//! Both sides are linked first, which judges the relocations too.

mod debugger;
mod entries;
mod lines;
mod samples;

use super::Context;
use crate::harness::corpus::{self, Program};
use crate::harness::machine::Mode;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use anyhow::{Context as _, Result, ensure};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;

/// One program, linked with each side's DWARF.
struct Pair {
    peer: PathBuf,
    ours: PathBuf,
}

/// What a file says, each statement with the number of times that it does.
#[derive(Default)]
struct Statements(BTreeMap<String, usize>);

impl Statements {
    fn add(&mut self, statement: String) {
        *self.0.entry(statement).or_default() += 1;
    }

    fn len(&self) -> usize {
        self.0.values().sum()
    }

    fn without<'a>(&'a self, other: &'a Statements) -> impl Iterator<Item = &'a str> {
        let is_missing = |&(text, count): &(&String, &usize)| other.0.get(text) < Some(count);
        self.0.iter().filter(is_missing).map(|(text, _)| text.as_str())
    }
}

#[derive(Default)]
struct Reading {
    entries: Statements,
    rows: Statements,
    line_zero_rows: Statements,
}

fn read(path: &Path) -> Result<Reading> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let dwarf = gimli::Dwarf::load(|id| -> Result<_> {
        let data = file.section_by_name(id.name()).map(|section| section.data()).transpose()?;
        Ok(Reader::new(data.unwrap_or_default(), gimli::LittleEndian))
    })?;
    let (mut reading, mut headers) = (Reading::default(), dwarf.units());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        entries::read(
            unit.unit_ref(&dwarf),
            &|address| past_padding(&file, address),
            &mut reading.entries,
        )?;
        lines::read(unit.unit_ref(&dwarf), &mut reading)?;
    }
    Ok(reading)
}

/// The end of the x86 no-ops that start at an address and align what follows.
fn past_padding(file: &object::File<'_>, address: u64) -> u64 {
    let aligned = address.next_multiple_of(16);
    let text = file.section_by_name(".text").filter(|_| file.is_64());
    let bytes = text.and_then(|it| it.data_range(address, aligned - address).ok()?);
    let opcode =
        bytes.and_then(|it| it.get(it.iter().position(|it| !matches!(it, 0x66 | 0x2e))?..));
    if matches!(opcode, Some([0x90, ..] | [0x0f, 0x1f, ..])) { aligned } else { address }
}

/// How much was compared.
#[derive(Default)]
struct Tally {
    entries: usize,
    rows: usize,
    line_zero_rows: usize,
    line_zero_rows_missing: usize,
}

impl std::ops::Add for Tally {
    type Output = Tally;

    fn add(self, other: Tally) -> Tally {
        Tally {
            entries: self.entries + other.entries,
            rows: self.rows + other.rows,
            line_zero_rows: self.line_zero_rows + other.line_zero_rows,
            line_zero_rows_missing: self.line_zero_rows_missing + other.line_zero_rows_missing,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { entries, rows, line_zero_rows: zero, line_zero_rows_missing: missing } = self;
        write!(
            f,
            "{entries} entries and {rows} rows agree; so do {} of {zero} rows of line 0",
            zero - missing
        )
    }
}

/// Every entry of LLVM's must be among ours, and the rows that have a line must be the same.
fn compare(pair: &Pair) -> Result<Tally> {
    let (peer, ours) = (read(&pair.peer)?, read(&pair.ours)?);
    ensure!(peer.entries.len() > 0 && peer.rows.len() > 0, "{} has no DWARF", pair.peer.display());
    let mut faults = Vec::new();
    for entry in peer.entries.without(&ours.entries) {
        let place = entry.split(entries::SEPARATOR).next().unwrap_or(entry);
        let mut alike = ours.entries.without(&peer.entries).filter(|it| it.starts_with(place));
        let alike = (faults.len() < 8).then(|| alike.next()).flatten().unwrap_or("nothing");
        faults.push(format!("LLVM has {entry}\n we have {alike}"));
    }
    let mut rows: Vec<_> =
        peer.rows.without(&ours.rows).map(|row| format!("{row}: only LLVM")).collect();
    rows.extend(ours.rows.without(&peer.rows).map(|row| format!("{row}: only ours")));
    rows.sort();
    ensure!(
        faults.is_empty() && rows.is_empty(),
        "{}: {} entries and {} rows differ\n{}",
        pair.ours.display(),
        faults.len(),
        rows.len(),
        [&faults, &rows].map(|list| list[..list.len().min(8)].join("\n")).join("\n")
    );
    Ok(Tally {
        entries: peer.entries.len(),
        rows: peer.rows.len(),
        line_zero_rows: peer.line_zero_rows.len(),
        line_zero_rows_missing: peer.line_zero_rows.without(&ours.line_zero_rows).count(),
    })
}

/// The sum of the results, or all their errors.
fn total(results: Vec<Result<Tally>>) -> Result<Tally> {
    let errors: Vec<_> =
        results.iter().filter_map(|it| Some(format!("{:#}", it.as_ref().err()?))).collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(results.into_iter().flatten().fold(Tally::default(), |sum, tally| sum + tally))
}

pub(super) fn corpus(context: &Context) -> Result<()> {
    let directory = context.scratch("units")?;
    let mut pairs = Vec::new();
    for (program, mode) in [Program::Lua, Program::Lz4]
        .into_iter()
        .flat_map(|it| Mode::for_emit().map(move |mode| (it, mode)))
    {
        let objects = context.corpus(program, mode)?;
        let path = |side| directory.join(format!("{program:?}-{}-{side}", mode.name()));
        let pair = Pair { peer: path("peer"), ours: path("ours") };
        context.link(program, objects.iter().map(|it| it.unit.peer.as_path()), &pair.peer)?;
        context.link(program, objects.iter().map(|it| it.ours.as_path()), &pair.ours)?;
        pairs.push(pair);
    }
    // Without Key Instructions, as in rustc's output, statements follow other rules.
    let files = context.sources.files(Program::Lua)?;
    let plain = |file: &PathBuf| -> Result<_> {
        let unit =
            corpus::Unit::compile(file, &["-gno-key-instructions"], &context.cache.join("plain"))?;
        let ours = directory.join(format!("{}.o", unit.name));
        unit.emit(&context.varloc, &ours).read_without_warnings()?;
        Ok((unit.peer, ours))
    };
    let (peers, objects): (Vec<_>, Vec<_>) = files.par_iter().map(plain).collect::<Result<_>>()?;
    let pair = Pair { peer: directory.join("plain-peer"), ours: directory.join("plain-ours") };
    context.link(Program::Lua, peers.iter().map(PathBuf::as_path), &pair.peer)?;
    context.link(Program::Lua, objects.iter().map(PathBuf::as_path), &pair.ours)?;
    pairs.push(pair);
    println!("{}", total(pairs.par_iter().map(compare).collect())?);
    Ok(())
}

pub(super) fn samples(context: &Context) -> Result<()> {
    let check = |sample: &samples::Sample| {
        let built = sample.build(context).with_context(|| sample.name())?;
        for object in &built.objects {
            Command::new(DWARFDUMP).arg("--verify").arg(object).read()?;
        }
        let mut tally = Tally::default();
        for pair in &built.programs {
            tally = tally + compare(pair)?;
            debugger::compare(pair, sample)?;
        }
        Ok(tally)
    };
    let samples = samples::all();
    println!("{} builds: {}", samples.len(), total(samples.par_iter().map(check).collect())?);
    Ok(())
}
