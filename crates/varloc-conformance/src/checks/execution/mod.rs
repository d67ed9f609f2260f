//! Judges our DWARF by running the code.
//!
//! A program is single-stepped under qemu. Whenever it passes a debug value of its MIR, the
//! variable's value is recorded. At every step, whatever gimli reads from our DWARF must be that
//! value. Nothing here uses the analysis, our addresses, or the lowering of expressions.
//!
//! | Module | Job |
//! |---|---|
//! | `script`, `references`, `addresses` | Read the MIR: what each variable is assigned, and where |
//! | `claims` | Reads the DWARF: what a debugger would show |
//! | `names` | Matches the variables of the two |
//! | `remote`, `trace` | Run the program, and choose what to single-step |
//! | `judge` | Compares the two values at each step |

mod addresses;
pub(super) mod claims;
mod judge;
pub(super) mod names;
mod references;
mod remote;
pub(super) mod script;
mod trace;

use crate::harness::contents;
use crate::harness::context::{Context, Emitted};
use crate::harness::corpus::{Program, Unit};
use crate::harness::machine::{Machine, Mode};
use crate::harness::plugin::Route;
use crate::harness::tools::CommandExt;
use crate::harness::workspace;
use anyhow::{Result, ensure};
use judge::Tally;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::path::Path;

/// The fewest steps that each program must be judged at, in each instruction set.
const MIN_STEPS: u64 = 20_000;

pub(super) fn check(context: &Context, route: Route) -> Result<()> {
    let mut runs = Vec::new();
    for mode in route.modes() {
        for program in [Program::Lua, Program::Lz4] {
            runs.push((program, mode, context.corpus_by(route, program, mode)?));
        }
    }
    let judge = |(program, mode, files): &(Program, Mode, Vec<Emitted>)| {
        let directory =
            context.scratch(&format!("execution/{route}-{program:?}-{}", mode.name()))?;
        let tally = run(context, *program, files, &directory, usize::MAX)?;
        println!("{program:?}, {}: {tally}", mode.name());
        Ok(tally)
    };
    let tallies: Vec<Tally> = runs.par_iter().map(judge).collect::<Result<_>>()?;
    tallies.iter().try_for_each(|tally| tally.verify(MIN_STEPS))
}

/// Hides from `varloc emit` that some instructions write their registers, and expects the judge to
/// notice.
pub(super) fn sabotage(context: &Context) -> Result<()> {
    Machine::for_emit().try_for_each(|machine| notices_hidden_defs(context, machine))
}

fn notices_hidden_defs(context: &Context, machine: Machine) -> Result<()> {
    let (mode, opcode) = (machine.mode(0), machine.sabotaged_opcode);
    let separator = format!(" = {opcode} ");
    let directory = context.scratch(&format!("execution/fault-{}", mode.name()))?;
    let mut files = context.corpus(Program::Lz4, mode)?;
    for Emitted { unit, ours } in &mut files {
        let text = fs::read_to_string(&unit.mir)?;
        let lines = text.lines().map(|line| match line.split_once(&separator) {
            // The def becomes a use, so that the instruction still matches the object's code.
            Some((def, operands)) => {
                let register = def.rsplit(' ').next().unwrap_or(def);
                format!("    {opcode} {register}, {operands}\n")
            }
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
    // LZ4 has few functions, whose loops run long before they reach anything new.
    let budget_factor = if program == Program::Lz4 { 2 } else { 1 };
    let script = workspace::testdata("programs/workout.lua");
    let arguments = (program == Program::Lua).then_some(script.as_os_str());
    link_twin(context, program, files, &executable)?;
    judge(&executable, arguments.as_slice(), files, budget_factor, max_wrong)
}

/// If the linker has moved an executable's instructions, links the same code with a label on each.
pub(super) fn link_twin(
    context: &Context,
    program: Program,
    files: &[Emitted],
    executable: &Path,
) -> Result<()> {
    if !Machine::of(executable)?.linker_relaxes {
        return Ok(());
    }
    let labelled: Vec<_> =
        files.par_iter().map(|it| addresses::labelled(&it.unit)).collect::<Result<_>>()?;
    let twin = addresses::twin(executable);
    context.link(program, labelled.iter().map(|it| &**it), &twin)?;
    ensure!(contents::code(&twin)? == contents::code(executable)?, "the labels change the code");
    Ok(())
}

/// Judges a program that was linked from these files.
pub(super) fn judge(
    executable: &Path,
    arguments: &[&OsStr],
    files: &[Emitted],
    budget_factor: usize,
    max_wrong: usize,
) -> Result<Tally> {
    let image = fs::read(executable)?;
    let mut judged = Vec::new();
    for file in files {
        match file.has_code_of_mir()? {
            true => judged.push(file),
            false => println!(
                "{} is not judged: it has the code that LLVM makes without -g",
                file.ours.display()
            ),
        }
    }
    let (functions, long_jumps) = read_functions(executable, &image, &judged)?;
    let mut remote = remote::Remote::launch(executable, arguments)?;
    trace::run(&mut remote, &functions, &long_jumps, budget_factor, max_wrong)
}

/// What running a program shows of the DWARF that LLVM wrote for it.
pub(super) struct Evidence {
    /// Each address at which a variable, as `name:line`, showed a wrong value.
    pub(super) wrong_at: HashMap<String, BTreeSet<u64>>,
    /// The code of the functions that were judged.
    pub(super) functions: Vec<Range<u64>>,
    /// Where the pieces of a variable stop before its end. gdb shows the rest as zero.
    pub(super) short_pieces: Vec<(Range<u64>, String)>,
    /// The addresses at which a function's frame is not yet, or no longer, set up.
    pub(super) without_frame: BTreeSet<u64>,
}

/// Judges the functions at these addresses in a program that has LLVM's DWARF.
pub(super) fn evidence(
    executable: &Path,
    arguments: &[&OsStr],
    files: &[Emitted],
    addresses: &BTreeSet<u64>,
) -> Result<Evidence> {
    let image = fs::read(executable)?;
    let (mut functions, long_jumps) = read_functions(executable, &image, &Vec::from_iter(files))?;
    let mut without_frame = BTreeSet::new();
    for judge::Function { script, claims, .. } in &functions {
        without_frame.extend(script.lines.iter().filter_map(|line| match line {
            script::Line::Code(code) if code.lacks_frame => {
                Some(claims.code.start + code.bytes.start)
            }
            _ => None,
        }));
    }
    let short_pieces = functions.iter().flat_map(judge::Function::short_pieces).collect();
    functions.retain(|function| addresses.range(function.claims.code.clone()).next().is_some());
    let mut remote = remote::Remote::launch(executable, arguments)?;
    let tally = trace::run(&mut remote, &functions, &long_jumps, 4, usize::MAX)?;
    let functions = functions.iter().map(|function| function.claims.code.clone()).collect();
    Ok(Evidence { wrong_at: tally.wrong_at, functions, short_pieces, without_frame })
}

/// Each function of a program, and the addresses of the C library's long jumps.
fn read_functions<'a>(
    executable: &Path,
    image: &'a [u8],
    files: &[&Emitted],
) -> Result<(Vec<judge::Function<'a>>, Vec<u64>)> {
    let mut claims = claims::read(image)?;
    let mut functions = Vec::new();
    let scripts: Vec<_> = files
        .par_iter()
        .map(|file| script::read_linked(&file.unit, Some(executable)))
        .collect::<Result<_>>()?;
    for (Emitted { unit, .. }, scripts) in files.iter().zip(scripts) {
        for script in scripts {
            let claims = claims.functions.remove(&(unit.name.clone(), script.name.clone()));
            ensure!(claims.is_some() || !script.is_described, "{} has no DWARF", script.name);
            functions.extend(claims.map(|claims| judge::Function::new(script, claims)));
        }
    }
    Ok((functions, claims.long_jumps))
}
