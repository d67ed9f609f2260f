//! Our speed, memory and size as ratios to LLVM's, on the same input in the same run.

mod builds;
mod chart;
mod growth;
mod measure;
mod programs;
mod shapes;
mod usage;
mod why;

use crate::harness::corpus::Sources;
use crate::harness::tools;
use crate::harness::workspace::{Workspace, root};
use anyhow::{Result, ensure};
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// The rows to measure.
    #[arg(default_values = ["lua", "growth"])]
    groups: Vec<Group>,
    /// Redraws the chart in the docs.
    #[arg(long)]
    chart: bool,
    /// How many times each side of a build runs, in place of the row's own number.
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Group {
    /// All of Lua as one unit.
    Lua,
    /// Inputs that are large in one way.
    Growth,
    /// SQLite as one unit, which takes llc some minutes the first time.
    Sqlite,
    /// `varloc cc` on Lua, file by file.
    CcLua,
    /// The same for each of the other machines.
    CcCross,
    /// `varloc cc` on SQLite, which takes some minutes.
    CcSqlite,
    /// `varloc cc` on one unit of many small functions.
    CcFunctions,
    /// `varloc cargo` on a release build with debug info.
    Cargo,
    /// `varloc why` on SQLite, which takes a minute to build.
    Why,
}

struct Bench {
    varloc: PathBuf,
    /// Holds LLVM's outputs from run to run.
    directory: PathBuf,
    runs: Option<usize>,
    rows: Vec<Row>,
}

/// Two measurements, and what is wanted of the first divided by the second.
struct Row {
    work: String,
    figures: [f64; 2],
    unit: Unit,
    goal: Goal,
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    /// LLVM's time, and then ours.
    SecondsAgainstLlvm,
    Seconds,
    Other(&'static str),
}

#[derive(Clone, Copy)]
enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// Prints a table of measurements, and fails if one misses its goal.
pub fn run(options: &Options) -> Result<()> {
    tools::require_all()?;
    let workspace = Workspace::with_dependencies()?;
    let directory = workspace.target_directory.join("corpus/bench");
    std::fs::create_dir_all(&directory)?;
    let runs = options.runs.map(NonZeroUsize::get);
    let mut bench = Bench { varloc: workspace.build_varloc()?, directory, runs, rows: Vec::new() };

    println!("| Work | Measured | Ratio | Goal |\n|---|---|---|---|");
    let sources = Sources::fetch(&workspace)?;
    for group in &options.groups {
        match group {
            Group::Lua => bench.lua(&sources)?,
            Group::Growth => bench.growth()?,
            Group::Sqlite => bench.sqlite(&sources)?,
            Group::CcLua => bench.cc_lua(&sources)?,
            Group::CcCross => bench.cc_lua_cross(&sources)?,
            Group::CcSqlite => bench.cc_sqlite(&sources)?,
            Group::CcFunctions => {
                bench.cc_small_functions()?;
                bench.cc_long_function()?;
            }
            Group::Cargo => bench.cargo()?,
            Group::Why => bench.why(&sources)?,
        }
    }
    if options.chart {
        std::fs::write(root().join("docs/images/speed.svg"), chart::draw(&bench.rows))?;
    }
    let missed = bench.rows.iter().filter(|row| !row.meets_goal()).count();
    ensure!(missed == 0, "{missed} of the goals were missed");
    Ok(())
}

impl Bench {
    fn add(&mut self, work: &str, figures: [f64; 2], unit: Unit, goal: Goal) {
        let row = Row { work: work.to_owned(), figures, unit, goal };
        println!("{row}");
        self.rows.push(row);
    }
}

impl Row {
    fn ratio(&self) -> f64 {
        self.figures[0] / self.figures[1]
    }

    fn meets_goal(&self) -> bool {
        match self.goal {
            Goal::AtLeast(least) => self.ratio() >= least,
            Goal::AtMost(most) => self.ratio() <= most,
            Goal::None => true,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.figures;
        write!(f, "| {} | ", self.work)?;
        match self.unit {
            Unit::Other(unit) => write!(f, "{first:.1} / {second:.1} {unit}")?,
            _ => write!(f, "{:.0} / {:.0} ms", first * 1e3, second * 1e3)?,
        }
        write!(f, " | {:.2} | ", self.ratio())?;
        match self.goal {
            Goal::AtLeast(least) => write!(f, "at least {}", (least * 100.0).round() / 100.0)?,
            Goal::AtMost(most) => write!(f, "at most {most}")?,
            Goal::None => {}
        }
        f.write_str(if self.meets_goal() { " |" } else { ", **missed** |" })
    }
}
