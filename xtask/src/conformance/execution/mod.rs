//! Judges our DWARF by running the code.
//!
//! A program is single-stepped under qemu. Whenever it passes a `DBG_VALUE` of its MIR, the
//! variable's value is recorded. At every step, whatever gimli reads from our DWARF must be that
//! value. Nothing here uses the analysis, or the lowering of expressions.

mod claims;
mod judge;
mod remote;
mod script;
mod trace;

use super::context::{Context, Emitted};
use crate::corpus::{Mode, Program, Unit};
use crate::tools::CommandExt;
use crate::workspace;
use anyhow::{Result, ensure};
use judge::Tally;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The fewest steps that each program must be judged at, in each instruction set.
const MIN_STEPS: u64 = 20_000;

pub(super) fn check(context: &Context) -> Result<()> {
    let mut runs = Vec::new();
    for mode in Mode::ALL {
        for program in [Program::Lua, Program::Lz4] {
            runs.push((program, mode, context.corpus(program, mode)?));
        }
    }
    let judge = |(program, mode, files): &(Program, Mode, Vec<Emitted>)| {
        let directory = context.scratch(&format!("execution/{program:?}-{}", mode.name()))?;
        let tally = run(context, *program, files, &directory, usize::MAX)?;
        println!("{program:?}, {}: {tally}", mode.name());
        Ok(tally)
    };
    let tallies: Vec<Tally> = runs.par_iter().map(judge).collect::<Result<_>>()?;
    ensure!(tallies.iter().all(|tally| tally.wrong.is_empty()), "some values are wrong");
    ensure!(tallies.iter().all(|tally| tally.steps >= MIN_STEPS), "fewer than {MIN_STEPS} steps");
    Ok(())
}

/// Hides from `varloc emit` that loads overwrite their registers, and expects the judge to notice.
pub(super) fn notices_a_fault(context: &Context) -> Result<()> {
    let directory = context.scratch("execution/fault")?;
    let mut files = context.corpus(Program::Lz4, Mode::Arm)?;
    for Emitted { unit, ours } in &mut files {
        let text = fs::read_to_string(&unit.mir)?;
        let lines = text.lines().map(|line| match line.split_once(" = LDRi12 ") {
            Some((_, operands)) => format!("    $noreg = LDRi12 {operands}\n"),
            None => format!("{line}\n"),
        });
        let faulty = Unit { mir: directory.join(format!("{}.mir", unit.name)), ..unit.clone() };
        fs::write(&faulty.mir, lines.collect::<String>())?;
        *ours = faulty.mir.with_extension("o");
        faulty.emit(&context.varloc, ours).read_without_warnings()?;
    }
    let tally = run(context, Program::Lz4, &files, &directory, 5)?;
    println!("{tally}");
    ensure!(!tally.wrong.is_empty(), "the judge found nothing wrong");
    Ok(())
}

/// Links and judges a program, until it ends or so many variables were wrong.
fn run(
    context: &Context,
    program: Program,
    files: &[Emitted],
    directory: &Path,
    max_wrong: usize,
) -> Result<Tally> {
    let executable = directory.join("program");
    context.link(program, files.iter().map(|file| file.ours.as_path()), &executable)?;
    let image = fs::read(&executable)?;
    let (functions, long_jumps) = read_functions(&image, files)?;
    // LZ4 has few functions, whose loops run long before they reach anything new.
    let persistence = if program == Program::Lz4 { 2 } else { 1 };
    trace::run(&mut launch(program, &executable)?, &functions, &long_jumps, persistence, max_wrong)
}

/// What running Lua shows of the DWARF that LLVM wrote for it.
pub(super) struct Evidence {
    /// The variables that it gets wrong in the running frame: the function, and `name:line`.
    pub(super) wrong: BTreeSet<(String, String)>,
    /// The addresses at which a function's frame is not, or no longer, whole.
    pub(super) without_frame: BTreeSet<u64>,
}

/// Judges these functions in a Lua that has LLVM's DWARF.
pub(super) fn evidence(
    executable: &Path,
    files: &[Emitted],
    names: &BTreeSet<&str>,
) -> Result<Evidence> {
    let image = fs::read(executable)?;
    let (mut functions, long_jumps) = read_functions(&image, files)?;
    let mut without_frame = BTreeSet::new();
    for judge::Function { script, claims, .. } in &functions {
        without_frame.extend(script.lines.iter().filter_map(|line| match line {
            script::Line::Code(code) if code.lacks_frame => {
                Some(u64::from(claims.code.start + code.bytes.start))
            }
            _ => None,
        }));
    }
    functions.retain(|function| names.contains(&*function.script.name));
    let mut remote = launch(Program::Lua, executable)?;
    let tally = trace::run(&mut remote, &functions, &long_jumps, 4, usize::MAX)?;
    Ok(Evidence { wrong: tally.wrong_while_running, without_frame })
}

/// Each function of a program, and the addresses of the C library's long jumps.
fn read_functions<'a>(
    image: &'a [u8],
    files: &[Emitted],
) -> Result<(Vec<judge::Function<'a>>, Vec<u32>)> {
    let mut claims = claims::read(image)?;
    let mut functions = Vec::new();
    for Emitted { unit, .. } in files {
        for script in script::read(&fs::read_to_string(&unit.mir)?, &fs::read(&unit.peer)?)? {
            let claims = claims.functions.remove(&(unit.name.clone(), script.name.clone()));
            let claims = claims.ok_or_else(|| anyhow::anyhow!("{} has no DWARF", script.name))?;
            functions.push(judge::Function::new(script, claims));
        }
    }
    Ok((functions, claims.long_jumps))
}

fn launch(program: Program, executable: &Path) -> Result<remote::Remote> {
    let script = (program == Program::Lua).then(|| workspace::testdata("programs/workout.lua"));
    remote::Remote::launch(executable, script.as_deref())
}
