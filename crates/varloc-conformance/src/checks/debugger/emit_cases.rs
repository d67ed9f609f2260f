//! The programs of `testdata/emit`, built by `emit` or by the plugin, and read in gdb and lldb. The plugin
//! also builds those of `testdata/source` that have a header.
//!
//! A program's header has directives, one to a line:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `// build: x86-64 arm thumb: FLAGS` | One build for each machine, with clang's flags. May repeat. |
//! | `// units: -DA \| -DB` | Compile once with each, and link in this order. |
//! | `// link: FLAGS` | More flags for the link. |
//! | `// break: NAME` | Where to look; by default in `stop`, which has overwritten the scratch registers. |
//! | `// step: NAME` | Look at every instruction of this function instead. |
//! | `// frame: NAME` | Whose variables to read; by default those of `stop`'s caller, or of the function. |
//! | `// debuggers: gdb` | Use only this one. |
//! | `// shown: EXPRESSION = INTEGER` | Must be shown, and right. |
//! | `// shown in gdb: EXPRESSION = INTEGER` | The same, but lldb may lack it. |
//! | `// shown beside a hole: EXPRESSION = INTEGER` | The same through the plugin, which keeps lldb from reading the hole as zeros. |
//! | `// right or absent: EXPRESSION = INTEGER` | May be absent, unless LLVM's DWARF shows it rightly. |
//! | `// never wrong: EXPRESSION = INTEGER` | May be absent, for a reason that the program gives. |
//!
//! `VARLOC_CASE` picks the programs whose names contain it.

use crate::Context;
use crate::harness::debugger::Debugger;
use crate::harness::machine::Mode;
use crate::harness::plugin::{self, Route};
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::{files_under, testdata};
use anyhow::{Context as _, Result, bail, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Default)]
struct Case {
    source: PathBuf,
    builds: Vec<Build>,
    units: Vec<Vec<String>>,
    link: Vec<String>,
    debuggers: Vec<Debugger>,
    /// Whether its variable lacks a member, so that the plugin hides all of it from lldb.
    has_hole: bool,
    plan: Plan,
    /// One for each of the plan's expressions.
    answers: Vec<Answer>,
}

struct Build {
    mode: Mode,
    flags: Vec<String>,
}

/// What the debuggers' scripts are asked to do.
#[derive(Default, Serialize)]
struct Plan {
    breakpoint: Option<String>,
    steps: bool,
    frame: Option<String>,
    expressions: Vec<String>,
}

struct Answer {
    value: String,
    need: Need,
}

#[derive(PartialEq)]
enum Need {
    Always,
    InGdb,
    WhereLlvmHasIt,
    Never,
}

/// For each place where the debugger looked, the value of each expression that it could show.
type Readings = Vec<Vec<Option<String>>>;

pub(crate) fn check(context: &Context, route: Route) -> Result<()> {
    let wanted = std::env::var("VARLOC_CASE").unwrap_or_default();
    let mut sources = files_under(&testdata("emit"), "c")?;
    sources.extend(files_under(&testdata("emit"), "cpp")?);
    if route == Route::Plugin {
        let has_header =
            |it: &PathBuf| fs::read_to_string(it).is_ok_and(|it| it.contains("// build: "));
        sources.extend(files_under(&testdata("source"), "c")?.into_iter().filter(has_header));
    }
    sources.retain(|it| it.file_name().is_some_and(|it| it.to_string_lossy().contains(&wanted)));
    let cases =
        sources.iter().map(|it| Case::read(it, route).with_context(|| it.display().to_string()));
    let cases: Vec<_> = cases.collect::<Result<_>>()?;
    let runs = cases.iter().flat_map(|case| (0..case.builds.len()).map(move |at| (case, at)));
    let runs: Vec<_> =
        runs.filter(|&(case, at)| route.modes().any(|it| it == case.builds[at].mode)).collect();
    let faults = runs.par_iter().filter_map(|&(case, index)| {
        let Build { mode, flags } = &case.builds[index];
        let fault = case.run(context, route, index).err()?;
        Some(format!("{} for {} {}: {fault:#}", case.name(), mode.name(), flags.join(" ")))
    });
    let faults: Vec<_> = faults.collect();
    println!("{} programs in {} builds, {} with a fault", cases.len(), runs.len(), faults.len());
    ensure!(!runs.is_empty() && faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

impl Case {
    fn read(source: &Path, route: Route) -> Result<Case> {
        let mut case = Case { source: source.into(), ..Case::default() };
        (case.units, case.debuggers) = (vec![Vec::new()], Debugger::BOTH.into());
        let text = fs::read_to_string(source)?;
        for (key, value) in text.lines().filter_map(|it| it.strip_prefix("// ")?.split_once(": ")) {
            match key {
                "build" => {
                    let (machines, flags) = value.split_once(':').context("expected flags")?;
                    for name in machines.split(' ') {
                        case.builds.push(Build { mode: Mode::named(name)?, flags: words(flags) });
                    }
                }
                "units" => case.units = value.split('|').map(words).collect(),
                "link" => case.link = words(value),
                "break" | "step" => {
                    (case.plan.breakpoint, case.plan.steps) = (Some(value.into()), key == "step");
                }
                "frame" => case.plan.frame = Some(value.into()),
                "debuggers" => case.debuggers.retain(|it| it.to_string() == value),
                "shown"
                | "shown in gdb"
                | "shown beside a hole"
                | "right or absent"
                | "never wrong" => {
                    case.has_hole |= key == "shown beside a hole" && route == Route::Plugin;
                    let need = match key {
                        "shown" => Need::Always,
                        "shown beside a hole" if route == Route::Emit => Need::Always,
                        "shown in gdb" | "shown beside a hole" => Need::InGdb,
                        "never wrong" => Need::Never,
                        _ => Need::WhereLlvmHasIt,
                    };
                    let (expression, value) = value.rsplit_once(" = ").context("expected `=`")?;
                    case.plan.expressions.push(expression.into());
                    case.answers.push(Answer { value: value.into(), need });
                }
                _ => {}
            }
        }
        let is_whole =
            !(case.builds.is_empty() || case.answers.is_empty() || case.debuggers.is_empty());
        ensure!(is_whole, "no build, answer or debugger");
        Ok(case)
    }

    fn name(&self) -> String {
        self.source.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn run(&self, context: &Context, route: Route, index: usize) -> Result<()> {
        let build = &self.builds[index];
        let directory = context.scratch(&format!("{route}-cases/{}-{index}", self.name()))?;
        let (mut ours, mut peers) = (Vec::new(), Vec::new());
        for (unit, defines) in self.units.iter().enumerate() {
            let [peer, object] = ["llvm.o", "o"].map(|it| directory.join(format!("{unit}.{it}")));
            let arguments = self.arguments(build, defines);
            match route {
                Route::Emit => through_emit(context, build, &arguments, &peer, &object)?,
                Route::Plugin => context.plugin()?.compile_both(&arguments, [&peer, &object])?,
            }
            plugin::verify(&object)?;
            ours.push(object);
            peers.push(peer);
        }
        let program = self.link(build, &ours, &directory.join("ours"))?;
        for &debugger in &self.debuggers {
            let mut absent = Vec::new();
            for (place, values) in self.look(debugger, &program)?.into_iter().enumerate() {
                for (at, (shown, answer)) in values.iter().zip(&self.answers).enumerate() {
                    let name = &self.plan.expressions[at];
                    match shown {
                        Some(shown) if *shown == answer.value => {}
                        Some(shown) => bail!("{debugger}, look {place}: WRONG {name} = {shown}"),
                        None if answer.need == Need::Never => {}
                        None if answer.need == Need::InGdb && debugger != Debugger::Gdb => {}
                        None if answer.need != Need::WhereLlvmHasIt => {
                            bail!("{debugger}, look {place}: no {name}")
                        }
                        None => absent.push((place, at)),
                    }
                }
            }
            if absent.is_empty() || self.has_hole && debugger == Debugger::Lldb {
                continue;
            }
            let peer = self.look(debugger, &self.link(build, &peers, &directory.join("llvm"))?)?;
            for (place, at) in absent {
                let shown = peer.get(place).and_then(|values| values[at].as_ref());
                let name = &self.plan.expressions[at];
                let is_lost = shown == Some(&self.answers[at].value);
                ensure!(!is_lost, "{debugger}, look {place}: only LLVM has {name}");
            }
        }
        Ok(())
    }

    /// The arguments with which clang compiles one unit, less the kind of output and its path.
    fn arguments(&self, build: &Build, defines: &[String]) -> Vec<OsString> {
        let flags = build.flags.iter().chain(defines).map(String::as_str);
        let flags = build.mode.flags().into_iter().chain(["-g"]).chain(flags).map(OsString::from);
        flags.chain([self.source.clone().into()]).collect()
    }

    fn link(&self, build: &Build, objects: &[PathBuf], output: &Path) -> Result<PathBuf> {
        let mut clang = build.mode.machine.link();
        clang.args([build.mode.flag(), "-O1", "-g", "-static"]).args(objects);
        clang.arg(testdata("programs/stop.c")).args(&self.link).arg("-o").arg(output).read()?;
        Ok(output.into())
    }

    fn look(&self, debugger: Debugger, program: &Path) -> Result<Readings> {
        let script = include_str!("look.py");
        let readings: Readings = debugger.on(program).run_python(script, &self.plan)?;
        ensure!(!readings.is_empty(), "{debugger} read nothing");
        Ok(readings)
    }
}

fn through_emit(
    context: &Context,
    build: &Build,
    arguments: &[OsString],
    peer: &Path,
    ours: &Path,
) -> Result<()> {
    let [ir, mir] = ["ll", "mir"].map(|it| ours.with_extension(it));
    Command::new(CLANG).args(arguments).args(["-S", "-emit-llvm", "-o"]).arg(&ir).read()?;
    let level = build.flags.iter().filter(|it| matches!(&***it, "-O0" | "-O1" | "-O3"));
    // gdb 13 finds nothing through LLVM's index of names.
    let as_object = ["-filetype=obj", "-accel-tables=Disable"];
    for (flags, output) in [(&as_object[..], peer), (&build.mode.machine.mir_flags(), &mir)] {
        let mut llc = build.mode.machine.llc();
        llc.args(level.clone()).args(flags);
        llc.arg(&ir).arg("-o").arg(output).read_without_warnings()?;
    }
    let mut emit = Command::new(&context.varloc);
    emit.arg("emit").arg(&mir).arg("--code").arg(peer).arg("-o").arg(ours).read().map(drop)
}
