//! The small programs in `testdata/cases`, each with its right answer.

use super::{Score, Toolchain, Writer, build, locals};
use crate::Context;
use crate::harness::corpus::Unit;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine::{Machine, Mode};
use crate::harness::tools::{CLANG, CommandExt, OPT};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A file, the pass that it goes through, its right answers, and the least address size in bits of
/// the machines that must show them all. On the others, none may be wrong.
type Case = (&'static str, &'static str, &'static str, u32);

const ALL: u32 = 0;
const WIDE: u32 = 64;

const CASES: &[Case] = &[
    ("convert-odd-width", "dce", "low_bit=0 mask=-1 field=-10", ALL),
    ("demanded-bits-sext", "bdce", "wide=-2", ALL),
    ("dwarf4-extend", "dce", "widened=7 low_byte=52", ALL),
    ("i128-salvage", "dce", "joined=18446744073709551621", WIDE),
    ("icmp-eq-negative-constant", "dce", "failed=true differs=false", ALL),
    ("icmp-signed", "dce", "less=true negative=true above=true halved=-50", ALL),
    ("icmp-unsigned-full-width", "dce", "above64=true above32=true", WIDE),
    ("join-no-phi", "dce", "both=12", WIDE),
    ("limit-expression-size", "dce", "hash=3446769083682728152", WIDE),
    ("sdiv-negative", "dce", "quot=-14 tenth=-10", ALL),
    ("spill-double", "dce", "x=2.5 minus=-2.5", WIDE),
    (
        "split-wide-arith",
        "dce",
        "next=12884901888 shifted=50331647 mixed=34359738366 low=255",
        WIDE,
    ),
    ("spill-indirect", "dce", "pointee=41", WIDE),
    ("srem-negative", "dce", "rem32=-2 rem64=-2", WIDE),
    ("two-argument-list", "dce", "of_args=42 of_loads=12", ALL),
    (
        "unsalvaged-ops",
        "dce",
        "v_udiv=14 v_urem=2 v_select=7 v_umax=100 v_freeze=100 v_checked=107 v_float=100 v_rotate=800",
        ALL,
    ),
];

/// Where llc's instruction selection drops a value that the pass salvaged.
const DROPPED_BY_LLC: [(&str, &[&str]); 2] = [
    ("aarch64", &["demanded-bits-sext", "join-no-phi"]),
    (
        "riscv64",
        &[
            "demanded-bits-sext",
            "icmp-signed",
            "sdiv-negative",
            "two-argument-list",
            "unsalvaged-ops",
        ],
    ),
];

fn may_lose(machine: Machine, &(name, _, _, least_bits): &Case) -> bool {
    machine.address_bits < least_bits
        || DROPPED_BY_LLC.iter().any(|it| it.0 == machine.name && it.1.contains(&name))
}

const PLAIN_C: &str =
    "tenth=-10 rem=-2 sh=-25 negative=1 failed=1 bucket=159 large=1 per=123 least=-100";

pub(crate) fn answers(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(' ').filter_map(|answer| answer.split_once('='))
}

pub(crate) fn check(context: &Context) -> Result<()> {
    let toolchains = Toolchain::preferred_and(Toolchain::varloc);
    let runs: Vec<_> =
        CASES.iter().flat_map(|case| toolchains.iter().map(move |&it| (case, it))).collect();
    let results = runs.par_iter().map(|&(case @ &(name, pass, right, _), toolchain)| {
        let module = fs::read_to_string(testdata(&format!("cases/{name}.ll")))?;
        let executable = build(context, toolchain, name, &module, &[&["opt", "--passes", pass]])?;
        let score = Score::new(answers(right), &locals(Gdb, &executable)?);
        let passes =
            score.wrong.is_empty() && (score.lost.is_empty() || may_lose(toolchain.machine, case));
        Ok((format!("{name}, {toolchain}: {score}"), passes))
    });
    let mut results: Vec<_> = results.collect::<Result<_>>()?;
    let untargeted = CASES.par_iter().map(|case| before_the_machine_is_chosen(context, case));
    results.extend(untargeted.collect::<Result<Vec<_>>>()?.into_iter().flatten());

    for mode in Mode::for_emit() {
        let executable = plain_c(context, mode)?;
        let score = Score::new(answers(PLAIN_C), &locals(Gdb, &executable)?);
        let line = format!("plain-c-arithmetic, {}: {score}", mode.name());
        results.push((line, score.wrong.is_empty() && score.right >= 8));
    }
    results
        .iter()
        .for_each(|(line, passes)| println!("{line}{}", if *passes { "" } else { "  FAILS" }));
    ensure!(results.iter().all(|(_, passes)| *passes), "some cases do not show their answers");
    Ok(())
}

/// Salvages what is dead once variables are in registers, before LLVM's optimizer can.
fn plain_c(context: &Context, mode: Mode) -> Result<PathBuf> {
    let executable = context.scratch("salvage")?.join(format!("plain-c-{}", mode.name()));
    let [ir, object] = ["ll", "ours.o"].map(|extension| executable.with_extension(extension));
    let mut clang = Command::new(CLANG);
    clang.args(mode.flags()).args([
        "-O2",
        "-g",
        "-S",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
    ]);
    clang.arg(testdata("cases/plain-c-arithmetic.c")).arg("-o").arg(&ir).read()?;
    let rewrite = |program: &Path, flags: &[&str]| {
        Command::new(program).args(flags).arg(&ir).arg("-o").arg(&ir).read_without_warnings()
    };
    rewrite(OPT.as_ref(), &["-S", "-passes=sroa"])?;
    rewrite(&context.varloc, &["opt", "--passes=dce"])?;
    rewrite(OPT.as_ref(), &["-S", "-O2"])?;
    Unit::of_ir(&ir, mode.machine)?.emit(&context.varloc, &object).read_without_warnings()?;
    mode.machine.link().arg("-static").arg(&object).arg("-o").arg(&executable).read()?;
    Ok(executable)
}

/// Runs the pass on the module as it is, with no target, and then compiles that for each machine.
fn before_the_machine_is_chosen(
    context: &Context,
    case @ &(name, pass, right, _): &Case,
) -> Result<Vec<(String, bool)>> {
    let mut opt = Command::new(&context.varloc);
    opt.args(["opt", "--passes", pass]).arg(testdata(&format!("cases/{name}.ll")));
    let module = opt.read_without_warnings()?;
    let judge = |toolchain: Toolchain| {
        let executable = build(context, toolchain, &format!("{name}-untargeted"), &module, &[])?;
        let score = Score::new(answers(right), &locals(Gdb, &executable)?);
        let drops_lists =
            toolchain.writer == Writer::Llc && !toolchain.machine.llc_keeps_operand_lists;
        // A float's bits have no form that is right for both address sizes.
        let may_lose = name == "spill-double" || drops_lists || may_lose(toolchain.machine, case);
        let is_whole = may_lose || score.lost.is_empty();
        Ok((format!("{name}, no target, {toolchain}: {score}"), score.wrong.is_empty() && is_whole))
    };
    Toolchain::preferred_and(Toolchain::llc).into_iter().map(judge).collect()
}
