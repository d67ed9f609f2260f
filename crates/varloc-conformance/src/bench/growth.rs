//! The rows for inputs that are large in one way.

use super::measure::{self, emit, least, seconds};
use super::shapes::{self, Shape};
use super::{Bench, Goal, Unit as Measure};
use crate::checks::Statistics;
use crate::harness::corpus::{LLC_FLAGS, Unit};
use crate::harness::machine::Machine;
use crate::harness::tools::{CLANG, CommandExt, LLC, OPT};
use anyhow::{Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const RUNS: usize = 7;

/// How many times as long ten times the input may take. Caches account for what is over ten.
const IN_PROPORTION: Goal = Goal::AtMost(15.0);

/// Keeps the branches and loops as they are written.
const KEEP_SHAPE: [&str; 2] = ["-ifcvt-limit=0", "-disable-lsr"];

impl Bench {
    pub(super) fn growth(&mut self) -> Result<()> {
        let small = self.unit(Shape::Branches, 1_000)?;
        let llc = || seconds(measure::llc(&small).args(KEEP_SHAPE));
        let figures = least(3, || Ok([llc()?, seconds(&mut emit(&self.varloc, &small, 1))?]))?;
        let work = "1,000 variables across 1,000 branches";
        self.add(work, figures, Measure::SecondsAgainstLlvm, Goal::AtLeast(50.0));

        let large =
            self.tenfold("10,000 across 10,000", Shape::Branches, 10_000, Goal::AtMost(20.0))?;
        let figures = [measure::peak_megabytes(&emit(&self.varloc, &large, 1))?, 500.0];
        self.add(
            "Its peak memory, against the limit",
            figures,
            Measure::Other("MB"),
            Goal::AtMost(1.0),
        );
        let located = Statistics::of(&large.mir.with_extension("1.o"))?.located_variables;
        ensure!(located >= 10_000, "only {located} of 10,000 variables have a location");

        self.tenfold("12,000 nested scopes", Shape::Scopes, 12_000, IN_PROPORTION)?;
        self.tenfold("2,000 nested loops", Shape::Loops, 2_000, IN_PROPORTION)?;
        self.tenfold("20,000 inlined calls on one pointer", Shape::Inlined, 20_000, IN_PROPORTION)?;
        self.dag()?;
        self.chains()
    }

    /// Each line has a debug value, and a pass deletes them all.
    fn chains(&mut self) -> Result<()> {
        let hash = self.chain("hash", "h = h * 31 + g();", "0")?;
        let sum = self.chain("sum", "h += p[@] + @;", "h")?;
        let rows = [
            ("`opt --passes dce` on 1,000 dead lines", &hash, &["opt", "--passes=dce"][..], "dce"),
            ("`dag` on the same", &hash, &["dag"], "dce"),
            (
                "`reassociate` on a sum of 1,000 lines",
                &sum,
                &["opt", "--passes=reassociate"],
                "reassociate",
            ),
        ];
        for (work, input, flags, pass) in rows {
            let time =
                |command: &mut Command| seconds(command.arg(input).args(["-o", "/dev/null"]));
            let figures = least(RUNS, || {
                let llvm = time(Command::new(OPT).args(["-S", "-passes", pass]))?;
                Ok([llvm, time(Command::new(&self.varloc).args(flags).arg("--jobs=1"))?])
            })?;
            self.add(work, figures, Measure::SecondsAgainstLlvm, Goal::AtLeast(1.0 / 3.0));
        }
        Ok(())
    }

    /// The IR of a line of C that repeats, with its number for `@`.
    fn chain(&self, name: &str, line: &str, result: &str) -> Result<PathBuf> {
        let [source, ir] = ["c", "ll"].map(|it| self.directory.join(format!("{name}.{it}")));
        let lines: String =
            (0..1_000).map(|it| line.replace('@', &it.to_string()) + "\n").collect();
        fs::write(
            &source,
            format!("int g(void);\nint f(int h, int *p) {{\n{lines}return {result};\n}}\n"),
        )?;
        let mut clang = Command::new(CLANG);
        clang.args(["-g", "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]);
        clang.arg(&source).arg("-o").arg(&ir).read()?;
        Command::new(OPT).args(["-S", "-passes=sroa"]).arg(&ir).arg("-o").arg(&ir).read()?;
        Ok(ir)
    }

    /// Compares a shape with one a tenth of its size, and returns the larger.
    fn tenfold(&mut self, work: &str, shape: Shape, size: usize, goal: Goal) -> Result<Unit> {
        let (large, small) = (self.unit(shape, size)?, self.unit(shape, size / 10)?);
        let time = |unit| seconds(&mut emit(&self.varloc, unit, 1));
        let figures = least(RUNS, || Ok([time(&large)?, time(&small)?]))?;
        self.add(&format!("{work}, against a tenth"), figures, Measure::Seconds, goal);
        Ok(large)
    }

    fn dag(&mut self) -> Result<()> {
        let inputs =
            [100_000, 10_000].map(|size| (size, self.directory.join(format!("block-{size}.ll"))));
        for (size, input) in &inputs {
            fs::write(input, shapes::long_block(*size))?;
            let mut debugify = Command::new(&self.varloc);
            debugify.args(["opt", "--passes=debugify"]).arg(input).arg("-o").arg(input).read()?;
        }
        let flags = ["dag", "--jobs=1", "-o", "/dev/null"];
        let time = |input| seconds(Command::new(&self.varloc).args(flags).arg(input));
        let figures = least(RUNS, || Ok([time(&inputs[0].1)?, time(&inputs[1].1)?]))?;
        self.add(
            "`dag` on a block of 100,000, against a tenth",
            figures,
            Measure::Seconds,
            IN_PROPORTION,
        );
        Ok(())
    }

    /// Compiles a shape with LLVM's analysis off, unless that has been done.
    fn unit(&self, shape: Shape, size: usize) -> Result<Unit> {
        let name = format!("{shape:?}-{size}");
        let [ir, mir, peer] =
            ["ll", "mir", "o"].map(|it| self.directory.join(format!("{name}.{it}")));
        let text = shape.write(size);
        if !(mir.exists() && fs::read_to_string(&ir).is_ok_and(|old| old == text)) {
            fs::write(&ir, text)?;
            let [stop, off @ ..] = Machine::ARM.mir_flags();
            for (flag, output) in [("-filetype=obj", &peer), (stop, &mir)] {
                // llc recurses once for each level of scopes.
                let mut llc = Command::new("prlimit");
                llc.args(["--stack=unlimited", LLC]).args(LLC_FLAGS).args(KEEP_SHAPE).args(off);
                llc.arg(flag).arg(&ir).arg("-o").arg(output).read_without_warnings()?;
            }
        }
        Ok(Unit { name, ir, mir, peer })
    }
}
