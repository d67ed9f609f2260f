//! Frames with run-time allocation and realignment, read by gdb while the program runs.

use super::{Context, frames};
use crate::harness::corpus::Unit;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine::Mode;
use crate::harness::tools::CommandExt;
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};

/// The callers of `stop` in `cases/frames.c`, in order, and the values of expressions in each.
const STOPS: [(&str, &[(&str, &str)]); 4] = [
    ("with_alloca", &[("plain", "11"), ("block[0]", "12"), ("block[2]", "13")]),
    ("with_array", &[("plain", "21"), ("array", "{22, 23, 24}")]),
    (
        "aligned",
        &[("plain", "31"), ("line", "{32, 33}"), ("(int)&line % 64", "0"), ("passed", "34")],
    ),
    (
        "with_all",
        &[
            ("plain", "41"),
            ("line", "{42, 43}"),
            ("(int)&line % 64", "0"),
            ("array", "{44, 45, 46}"),
            ("copy.words[0]", "48"),
            ("copy.words[19]", "49"),
        ],
    ),
];

const BUILDS: [(&str, &[&str]); 3] = [
    ("O0", &["-O0"]),
    ("O2", &["-O2"]),
    ("O2-untracked", &["-O2", "-Xclang", "-fexperimental-assignment-tracking=disabled"]),
];

pub(crate) fn check(context: &Context) -> Result<()> {
    let mut faults = Vec::new();
    for (mode, (build, flags)) in Mode::for_emit().flat_map(|mode| BUILDS.map(|it| (mode, it))) {
        let name = format!("frames-{}-{build}", mode.name());
        let directory = context.scratch(&name)?;
        let unit = Unit::compile(
            &testdata("cases/frames.c"),
            &[&[mode.flag()], flags].concat(),
            &directory,
        )?;
        let (ours, executable) = (directory.join("ours.o"), directory.join("frames"));
        unit.emit(&context.varloc, &ours).read()?;
        let mut clang = mode.machine.link();
        clang.args([mode.flag(), "-static", "-o"]).arg(&executable).arg(&ours).read()?;

        let frames = frames(context, &unit.mir, &[])?;
        let (mut commands, mut expected) = (vec!["break stop".to_owned()], Vec::new());
        for (function, values) in STOPS {
            let frame =
                frames.iter().find(|it| it.name == function).context("a frame is missing")?;
            // `varloc frame` must lead to the same places, from the registers as they really are.
            // On AArch64, the object of a large parameter holds only a pointer to it.
            let is_direct = |name| name != "copy" || mode.name() != "aarch64";
            let direct = frame.variables().filter(|it| is_direct(&it.0.name));
            let references = direct.map(|(variable, it)| {
                (format!("(int)&{} - (int)${}", variable.name, it.base), it.offset.to_string())
            });
            let values = values.iter().map(|&(asked, value)| (asked.into(), value.into()));
            commands.extend(["continue", "up"].map(String::from));
            for (asked, value) in values.chain(references) {
                // With assignment tracking, llc drops an array's record, and the MIR has no trace of it.
                let value = if build == "O2" && asked == "array" {
                    "<optimized out>".into()
                } else {
                    value
                };
                // llc drops the length there, and gdb 13 then shows one element.
                let lacks_length = mode.name() == "aarch64" && build == "O2-untracked";
                let asked = if lacks_length && asked == "array" {
                    format!("array[0]@{}", value.split(',').count())
                } else {
                    asked
                };
                let label = format!("{function}: {asked} =");
                commands.extend([format!("echo \\n{label}"), format!("output {asked}")]);
                expected.push(label + &value);
            }
            commands.push("echo \\n".into());
        }
        let output = Gdb.on(&executable).run(&commands)?;
        let missing = expected.iter().filter(|&wanted| output.lines().all(|line| line != wanted));
        let missing: Vec<_> = missing.collect();
        println!("{name}: {} of {} are right", expected.len() - missing.len(), expected.len());
        if !missing.is_empty() {
            faults.push(format!("{name}: expected {missing:?} in\n{output}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
