//! The rows for real programs, each as one unit.

use super::measure::{self, emit, least, megabytes, seconds};
use super::{Bench, Goal, Unit as Measure};
use crate::checks::Statistics;
use crate::harness::corpus::{Program, Sources, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::OPT;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

const RUNS: usize = 7;

impl Bench {
    pub(super) fn lua(&mut self, sources: &Sources) -> Result<()> {
        let (arm, x86) = (self.lua_unit(sources, Mode::ARM)?, self.lua_unit(sources, Mode::X86)?);
        self.against_llc("ARM", &arm, [Goal::AtLeast(5.0), Goal::AtLeast(1.5)])?;
        self.against_llc("x86-64", &x86, [Goal::AtLeast(5.0), Goal::None])?;
        let aarch64 = self.lua_unit(sources, Mode::AARCH64)?;
        self.against_llc("AArch64", &aarch64, [Goal::AtLeast(5.0), Goal::None])?;

        let output = self.directory.join("opt.ll");
        let opt = |program: &Path, flags: &[&str]| {
            seconds(Command::new(program).args(flags).arg(&arm.ir).arg("-o").arg(&output))
        };
        let figures = least(RUNS, || {
            let llvm = opt(Path::new(OPT), &["-S", "-disable-verify"])?;
            Ok([llvm, opt(&self.varloc, &["opt", "--passes=dce", "--jobs=1"])?])
        })?;
        self.add(
            "Lua: `opt --passes dce`",
            figures,
            Measure::SecondsAgainstLlvm,
            Goal::AtLeast(5.0),
        );

        let with = |jobs| seconds(&mut emit(&self.varloc, &arm, jobs));
        let figures = least(2 * RUNS, || Ok([with(1)?, with(2)?]))?;
        self.add("Lua: one thread against two", figures, Measure::Seconds, Goal::AtLeast(1.6));
        let ours = arm.mir.with_extension("1.o");
        let is_same = fs::read(&ours)? == fs::read(arm.mir.with_extension("2.o"))?;
        ensure!(is_same, "two threads give other bytes than one");

        for (name, unit) in [("ARM", &arm), ("x86-64", &x86)] {
            let figures = [list_bytes(&unit.mir.with_extension("1.o"))?, list_bytes(&unit.peer)?];
            let work = format!("Lua on {name}: location lists, ours against LLVM's");
            self.add(&work, figures, Measure::Other("bytes per 1,000 covered"), Goal::AtMost(1.0));
        }
        Ok(())
    }

    pub(super) fn sqlite(&mut self, sources: &Sources) -> Result<()> {
        let lua = &self.lua_unit(sources, Mode::ARM)?;
        let unit = Unit::compile(&sources.sqlite, &[Mode::ARM.flag()], &self.directory)?;
        let per_megabyte = |it: &Unit| {
            anyhow::Ok(1e3 * seconds(&mut emit(&self.varloc, it, 1))? / megabytes(&it.mir)?)
        };
        let figures = least(RUNS, || Ok([per_megabyte(&unit)?, per_megabyte(lua)?]))?;
        self.add("SQLite against Lua", figures, Measure::Other("ms per MB"), Goal::AtMost(1.5));
        let peak = measure::peak_megabytes(&emit(&self.varloc, &unit, 1))?;
        let figures = [peak, megabytes(&unit.mir)?];
        self.add(
            "SQLite: peak memory against its MIR",
            figures,
            Measure::Other("MB"),
            Goal::AtMost(5.0),
        );
        Ok(())
    }

    fn against_llc(&mut self, machine: &str, unit: &Unit, goals: [Goal; 2]) -> Result<()> {
        let [pass, printer, analysis, first, again] = least(RUNS, || {
            let [pass, printer] = measure::llvm_passes(unit)?;
            // A virtual machine may have given its idle memory back, which slows the first run.
            let [analysis, first] = measure::our_stages(&self.varloc, unit)?;
            let [repeated, again] = measure::our_stages(&self.varloc, unit)?;
            Ok([pass, printer, analysis.min(repeated), first, again])
        })?;
        let rows = [
            ("analysis", [pass, analysis], goals[0]),
            ("all of `emit`", [pass + printer, first], goals[1]),
            ("`emit` again at once", [pass + printer, again], goals[1]),
        ];
        for (work, figures, goal) in rows {
            self.add(
                &format!("Lua on {machine}: {work}"),
                figures,
                Measure::SecondsAgainstLlvm,
                goal,
            );
        }
        Ok(())
    }

    fn lua_unit(&self, sources: &Sources, mode: Mode) -> Result<Unit> {
        // Each file defines these before the headers that test them; here the headers come once.
        let mut text =
            String::from("#define LUA_CORE\n#define LUA_LIB\n#define ltable_c\n#define lvm_c\n");
        for file in sources.files(Program::Lua)? {
            writeln!(text, "#include \"{}\"", file.display())?;
        }
        let source = self.directory.join(format!("lua-{}.c", mode.name()));
        fs::write(&source, text)?;
        Unit::compile(&source, &[mode.flag()], &self.directory)
    }
}

/// The bytes of location lists for each 1,000 bytes of scope that have a location.
fn list_bytes(path: &Path) -> Result<f64> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let lists = file.section_by_name(".debug_loclists").context("no location lists")?;
    Ok(1e3 * lists.size() as f64 / Statistics::of(path)?.covered() as f64)
}
