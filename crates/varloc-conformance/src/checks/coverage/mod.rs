//! Bytes of scope in which a variable has a location, ours against LLVM's on the same code.

pub(super) mod plugin;

use super::Context;
use crate::harness::context::Emitted;
use crate::harness::corpus::Program;
use crate::harness::machine::Mode;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use std::path::Path;
use std::process::Command;

/// The least that each program's covered bytes may be, as a multiple of LLVM's.
fn goal(program: Program, mode: Mode) -> f64 {
    match program {
        Program::Lua => mode.machine.coverage_goals.lua,
        Program::Lz4 => mode.machine.coverage_goals.lz4,
    }
}

/// The files that are below LLVM, and by how many bytes. Each is the last byte of a call, where LLVM
/// names a register that the callee overwrites: see `testdata/cases/caller-frame-clobber.c`.
const BELOW: [(&str, &str, u64); 2] = [("x86-64", "linit", 1), ("riscv64", "lzio", 2)];

/// Part of the output of `llvm-dwarfdump --statistics`.
#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) struct Statistics {
    #[serde(rename = "#source variables with location")]
    pub(crate) located_variables: u64,
    #[serde(rename = "sum_all_variables(#bytes in parent scope)")]
    pub(super) scope: u64,
    #[serde(rename = "sum_all_variables(#bytes in parent scope covered by DW_AT_location)")]
    pub(super) located: u64,
    #[serde(rename = "sum_all_variables(#bytes in parent scope covered by DW_OP_entry_value)")]
    entry_values: u64,
}

impl Statistics {
    pub(crate) fn of(object: &Path) -> Result<Self> {
        Ok(serde_json::from_str(&Command::new(DWARFDUMP).arg("--statistics").arg(object).read()?)?)
    }

    /// Entry values are left out, since a debugger can seldom evaluate them.
    pub(crate) fn covered(self) -> u64 {
        self.located.saturating_sub(self.entry_values)
    }

    fn add(&mut self, other: Statistics) {
        self.scope += other.scope;
        self.located += other.located;
        self.entry_values += other.entry_values;
    }
}

pub(super) fn check(context: &Context) -> Result<()> {
    let mut shortfalls = Vec::new();
    for mode in Mode::all() {
        println!("{:10} {:>19} {:>19}  ratio", mode.name(), "LLVM", "varloc");
        let mut both = [0, 0];
        for program in [Program::Lua, Program::Lz4] {
            let goal = goal(program, mode);
            let corpus = context.corpus_by(mode.machine.route(), program, mode)?;
            let measure =
                |it: &Emitted| Ok((Statistics::of(&it.unit.peer)?, Statistics::of(&it.ours)?));
            let rows: Vec<_> = corpus.par_iter().map(measure).collect::<Result<_>>()?;
            let (mut llvm_total, mut our_total) = (Statistics::default(), Statistics::default());
            for (Emitted { unit, .. }, (llvm, ours)) in corpus.iter().zip(rows) {
                print_row(&unit.name, llvm, ours);
                let short = llvm.covered().saturating_sub(ours.covered());
                if BELOW.contains(&(mode.name(), &unit.name, short)) {
                    println!("           {short} below, where LLVM's location is wrong");
                } else if short > 0 {
                    shortfalls.push(format!("{} {} is below LLVM", mode.name(), unit.name));
                }
                llvm_total.add(llvm);
                our_total.add(ours);
            }
            print_row(&format!("all {program:?}"), llvm_total, our_total);
            ensure!(llvm_total.covered() > 0, "LLVM's objects have no locations");
            if ratio(our_total.covered(), llvm_total.covered()) < goal {
                shortfalls.push(format!("{} {program:?} is below {goal} times LLVM", mode.name()));
            }
            both = [both[0] + our_total.covered(), both[1] + llvm_total.covered()];
        }
        let (found, goal) = (ratio(both[0], both[1]), mode.machine.coverage_goals.both);
        println!("  both: {found:.3}");
        if found < goal {
            shortfalls.push(format!("{} is below {goal} times LLVM", mode.name()));
        }
    }
    ensure!(shortfalls.is_empty(), "{}", shortfalls.join("; "));
    Ok(())
}

fn print_row(name: &str, llvm: Statistics, ours: Statistics) {
    let cell = |it: Statistics| {
        format!("{:11} ({:4.1}%)", it.covered(), 100.0 * ratio(it.covered(), it.scope))
    };
    if llvm.scope > 0 {
        let ratio = ratio(ours.covered(), llvm.covered());
        println!("  {name:8} {} {}  {ratio:.3}", cell(llvm), cell(ours));
    }
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole as f64
}
