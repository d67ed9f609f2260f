//! The rows for whole builds: `varloc cc` against plain clang, and `varloc cargo` against cargo.

use super::measure::least;
use super::{Bench, Goal, Unit, usage};
use crate::harness::corpus::{Program, Sources};
use crate::harness::machine::Machine;
use crate::harness::plugin::{self, Plugin};
use crate::harness::tools::CLANG;
use crate::harness::{rust_program, workspace};
use anyhow::{Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const GOAL: Goal = Goal::AtMost(1.15);
const SMALL_FUNCTIONS: usize = 5000;

/// Our figure and then the peer's.
#[derive(Default)]
struct Cost {
    seconds: [f64; 2],
    megabytes: [f64; 2],
    had_server: bool,
}

impl Bench {
    pub(super) fn cc_lua(&mut self, sources: &Sources) -> Result<()> {
        self.cc("Lua, file by file", Machine::X86, &sources.files(Program::Lua)?, 7)
    }

    pub(super) fn cc_lua_cross(&mut self, sources: &Sources) -> Result<()> {
        let files = sources.files(Program::Lua)?;
        let mut others = Machine::all().filter(|&it| it != Machine::X86);
        others.try_for_each(|it| self.cc(&format!("Lua for {it}"), it, &files, 3))
    }

    pub(super) fn cc_sqlite(&mut self, sources: &Sources) -> Result<()> {
        self.cc("SQLite as one unit", Machine::X86, std::slice::from_ref(&sources.sqlite), 3)
    }

    pub(super) fn cc_small_functions(&mut self) -> Result<()> {
        let function = |n| {
            format!(
                "int f{n}(int a, int b) {{\n  int sum = a + b * {n};\n  int first = next(sum);\n  \
                 if (first > b) sum += next(first);\n  return sum ^ a;\n}}\n"
            )
        };
        let functions: String = (0..SMALL_FUNCTIONS).map(function).collect();
        let source = self.directory.join("small-functions.c");
        fs::write(&source, format!("int next(int);\n{functions}"))?;
        self.cc("5,000 small functions", Machine::X86, &[source], 7)
    }

    /// One function, and then one ten times as long.
    pub(super) fn cc_long_function(&mut self) -> Result<()> {
        let step = |n| {
            format!(
                "  int v{n} = sum * {n} + b;\n  if (v{n} > table[{n}]) sum += next(v{n});\n  \
                 for (int i = 0; i < b; i++) sum ^= next(i + v{n});\n"
            )
        };
        for count in [100, 1000] {
            let steps: String = (0..count).map(step).collect();
            let source = self.directory.join("long-function.c");
            let head = "int next(int);\nextern int table[];\nint f(int sum, int b) {";
            fs::write(&source, format!("{head}\n{steps}  return sum;\n}}\n"))?;
            self.cc(&format!("A function of {count} loops"), Machine::X86, &[source], 3)?;
        }
        Ok(())
    }

    pub(super) fn cargo(&mut self) -> Result<()> {
        let (plugin, directory) = (self.plugin()?, self.directory.join("cargo"));
        rust_program::write(&directory)?;
        let cost =
            cost(self.runs.unwrap_or(5), [&|| plugin.cargo(), &workspace::cargo], |cargo| {
                rust_program::add_build_arguments(cargo, &directory)?;
                // With more jobs, the peak depends on which of them happen to overlap.
                cargo.arg("--jobs=1");
                Ok(())
            })?;
        self.add_cost("A cargo release build", cost)
    }

    pub(super) fn plugin(&self) -> Result<Plugin> {
        Plugin::build(&self.varloc, &self.directory)
    }

    /// Times add up over the files, and the peak is that of the largest.
    fn cc(&mut self, work: &str, machine: Machine, files: &[PathBuf], runs: usize) -> Result<()> {
        let (plugin, mut total) = (self.plugin()?, Cost::default());
        let [ours, peer] = ["ours.o", "clang.o"].map(|it| self.directory.join(it));
        let writing = |mut compiler: Command, object| {
            compiler.arg("-o").arg(object);
            compiler
        };
        for file in files {
            let cc = || writing(plugin.cc(), &ours);
            let clang = || writing(Command::new(CLANG), &peer);
            let cost = cost(self.runs.unwrap_or(runs), [&cc, &clang], |compiler| {
                compiler.args([machine.target, "-O2", "-g", "-c"]).arg(file);
                Ok(())
            })?;
            plugin::require_mark(&ours)?;
            total.seconds = [0, 1].map(|at| total.seconds[at] + cost.seconds[at]);
            total.megabytes = [0, 1].map(|at| total.megabytes[at].max(cost.megabytes[at]));
            total.had_server |= cost.had_server;
        }
        self.add_cost(work, total)
    }

    fn add_cost(&mut self, work: &str, cost: Cost) -> Result<()> {
        ensure!(cost.had_server, "{work}: the plugin's server was not seen, and so not measured");
        self.add(&format!("{work}: CPU time"), cost.seconds, Unit::Seconds, GOAL);
        self.add(&format!("{work}: peak memory"), cost.megabytes, Unit::Other("MB"), GOAL);
        Ok(())
    }
}

/// The least over some runs, in which our command and the peer take turns.
fn cost(
    runs: usize,
    commands: [&dyn Fn() -> Command; 2],
    add_arguments: impl Fn(&mut Command) -> Result<()>,
) -> Result<Cost> {
    let run = |mut command| add_arguments(&mut command).and_then(|()| usage::of(&command));
    let mut had_server = false;
    let [our_time, peer_time, our_peak, peer_peak] = least(runs, || {
        let (ours, peer) = (run(commands[0]())?, run(commands[1]())?);
        had_server |= ours.had_server;
        Ok([ours.seconds, peer.seconds, ours.megabytes, peer.megabytes])
    })?;
    Ok(Cost { seconds: [our_time, peer_time], megabytes: [our_peak, peer_peak], had_server })
}
