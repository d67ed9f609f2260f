//! Our DWARF against LLVM's on the same code, one variable at a time.
//!
//! A total hides a variable that is lost, so each that lacks much of what LLVM locates must be
//! traced to a location of LLVM's that is wrong.

mod faults;

use super::Context;
use super::execution::claims::{self, Claim, FunctionClaims, VariableClaims};
use super::execution::{names, script};
use crate::harness::corpus::{Program, Source, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::CommandExt;
use anyhow::{Context as _, Result, anyhow, ensure};
use faults::Fault;
use fixedbitset::FixedBitSet;
use gimli::Operation;
use rayon::prelude::*;
use std::cell::OnceCell;
use std::fs;
use std::iter::Sum;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// A shortfall is large from this many bytes, and this share of the variable's scope.
const LARGE_BYTES: usize = 128;
const LARGE_SHARE: f64 = 0.1;

/// The shortfalls that were traced by reading the source, the IR and the MIR: by function, variable
/// and line, how LLVM's value is wrong.
const TRACED: &[(&str, &str, u64, &str)] = &[
    (
        "tdefl_compress_block",
        "p",
        1033,
        "the MIR lacks the IR's last assignment, so LLVM has `p` 8 bytes short after its loop",
    ),
    ("tdefl_compress_block", "i", 1032, "LLVM ends on an earlier constant, 256, where `i` is 288"),
    (
        "tdefl_write_image_to_png_file_in_memory_ex",
        "i",
        2068,
        "an unrolled loop's constants are reversed, so LLVM has 0 after it, where `i` is 4",
    ),
    ("wherePathSatisfiesOrderBy", "eqOpMask", 178990, INITIALIZER_LAST),
    ("ReadHuffmanCode", "extra_bits", 494, INITIALIZER_LAST),
    ("ReadHuffmanCode", "new_len", 495, INITIALIZER_LAST),
    ("mz_zip_writer_add_cfile", "gen_flags", 6305, INITIALIZER_LAST),
    ("sqlite3WindowAlloc", "bImplicitFrame", 183027, INITIALIZER_LAST),
    (
        "exprSelectUsage",
        "mask",
        172665,
        "two operands are one register, so `a | b` is shown as `a | a`",
    ),
    ("sqlite3_str_vappendf", "i", 33980, COUNTER_AND_START),
    ("luaK_setlist", "tostore", 1811, ARGUMENT_RESTATED),
    ("sqlite3WindowAlloc", "eType", 183019, ARGUMENT_RESTATED),
    ("exp2reg", "p_f", 922, "an assignment is delayed past three calls, where LLVM still has -1"),
    ("traverseephemeron", "i", 484, COUNTER_AND_START),
    ("ZSTD_decompressSequencesLong", "sequence", 1040, END_FIRST),
    ("ZSTD_decompressSequencesLong", "sequence", 1139, END_FIRST),
];
const COUNTER_AND_START: &str = "a counter and its start are one operand, so `i` never counts";
const INITIALIZER_LAST: &str =
    "the initializer comes after the conditional assignment, so LLVM never shows the latter";
const END_FIRST: &str = "the record that ends the variable comes before a piece's, so LLVM keeps a piece that the IR ends";
const ARGUMENT_RESTATED: &str =
    "LLVM restates the argument after a conditional assignment that has no value in the IR";

#[derive(Default)]
struct Tally {
    /// The variables that LLVM locates somewhere.
    variables: usize,
    /// Bytes of scope, summed over those.
    both: usize,
    only_ours: usize,
    only_llvm: usize,
    /// The functions that are left out, since LLVM's analysis changes their code.
    other_code: usize,
    shortfalls: Vec<Shortfall>,
}

/// A variable that lacks much of what LLVM locates.
struct Shortfall {
    unit: String,
    function: String,
    variable: names::Name,
    /// In bytes. What is `untraced` is the part of the `lost` where no fault of LLVM's is seen.
    scope: usize,
    lost: usize,
    untraced: usize,
    faults: Vec<Fault>,
}

pub(super) fn check(context: &Context) -> Result<()> {
    let mut untraced = 0;
    for mode in Mode::for_emit() {
        let cache = context.cache.join(format!("variables-{}", mode.name()));
        let compile = |source: &Source| {
            let flags = source.flags.iter().map(String::as_str).chain([mode.flag()]);
            Unit::compile(&source.file, &flags.collect::<Vec<_>>(), &cache)
        };
        let corpus =
            |program| Unit::compile_all(&context.sources.files(program)?, mode, &context.cache);
        let mut groups = vec![
            ("Lua", corpus(Program::Lua)?),
            ("LZ4", corpus(Program::Lz4)?),
            ("decoders", context.sources.decoders.par_iter().map(compile).collect::<Result<_>>()?),
        ];
        // A32 and Thumb-2 differ little in this, and SQLite is slow to compile.
        if mode != Mode::ARM {
            groups.push(("SQLite", Unit::compile_in_parts(&context.sources.sqlite, mode, &cache)?));
        }
        let directory = context.scratch(&format!("variables/{}", mode.name()))?;
        for (group, units) in groups {
            let tallies = units.par_iter().map(|unit| compare_unit(context, unit, &directory));
            let Tally { variables, both, only_ours, only_llvm, other_code, shortfalls } =
                tallies.collect::<Result<Vec<_>>>()?.into_iter().sum();
            println!(
                "{group}, {}: {variables} variables; bytes located by both {both}, only by us \
                 {only_ours}, only by LLVM {only_llvm}; {} large shortfalls; \
                 {other_code} functions left out",
                mode.name(),
                shortfalls.len()
            );
            ensure!(both > 0, "{group} has no locations");
            for Shortfall { unit, function, variable, scope, lost, untraced: rest, faults } in
                shortfalls
            {
                let names::Name { name, line, .. } = variable;
                let mut causes: Vec<_> = faults.iter().map(|it| it.description().into()).collect();
                let traced =
                    TRACED.iter().find(|it| (it.0, it.1, it.2) == (&function, &name, line));
                if let Some(&(.., cause)) = traced {
                    causes.push(cause.into());
                } else if is_large(rest, scope) {
                    causes.push(format!("{rest} are UNTRACED"));
                    untraced += 1;
                }
                let causes = causes.join("; ");
                println!(
                    "  {unit}: {function}: {name} of line {line} lacks {lost} of {scope} bytes: {causes}"
                );
            }
        }
    }
    ensure!(untraced == 0, "{untraced} shortfalls are untraced; `varloc report` has their reasons");
    Ok(())
}

fn compare_unit(context: &Context, unit: &Unit, directory: &Path) -> Result<Tally> {
    let file = |extension| directory.join(format!("{}.{extension}", unit.name));
    let llvm = linked(&unit.peer, &file("llvm"))?;
    let mut unit = unit.clone();
    if unit.emit(&context.varloc, &file("o")).read().is_err() {
        // On Thumb, the debug values that LLVM's analysis adds can keep a dead `adr` in the code.
        unit = unit.without_analysis(file("plain.o"))?;
        unit.emit(&context.varloc, &file("o")).read()?;
    }
    let ours = linked(&file("o"), &file("ours"))?;
    let (llvm, ours) = (claims::read(&llvm)?.functions, claims::read(&ours)?.functions);
    let mut functions: Vec<_> = llvm.iter().collect();
    functions.sort_by_key(|(_, function)| function.code.start);
    // Few units have a shortfall to trace.
    let scripts = OnceCell::new();
    let compare = |(key, llvm): (&(String, String), &FunctionClaims)| {
        let name = &key.1;
        let ours = ours.get(key).with_context(|| format!("{name} has no DWARF"))?;
        if llvm.code.end - llvm.code.start != ours.code.end - ours.code.start {
            return Ok(Tally { other_code: 1, ..Tally::default() });
        }
        let (mut tally, gaps) = compare_function(llvm, ours);
        for Gap { variable, mut lost, scope } in gaps {
            let scripts = scripts.get_or_init(|| script::read(&unit));
            let scripts = scripts.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let script = scripts.iter().find(|it| it.name == *name).context("no MIR")?;
            let (bytes, mut faults) = (lost.count_ones(..), Fault::ALL.to_vec());
            faults.retain(|fault| {
                let wrong = fault.bytes(script, llvm, variable);
                let explains = !lost.is_disjoint(&wrong);
                lost.difference_with(&wrong);
                explains
            });
            tally.shortfalls.push(Shortfall {
                unit: unit.name.clone(),
                function: name.clone(),
                variable: variable.name.clone(),
                scope,
                lost: bytes,
                untraced: lost.count_ones(..),
                faults,
            });
        }
        Ok(tally)
    };
    functions.into_iter().map(compare).sum()
}

/// An object with its relocations applied.
fn linked(object: &Path, output: &Path) -> Result<Vec<u8>> {
    let mut lld = Command::new("ld.lld-22");
    lld.args(["--noinhibit-exec", "--unresolved-symbols=ignore-all", "--entry=0"]);
    lld.arg(object).arg("-o").arg(output).read()?;
    Ok(fs::read(output)?)
}

fn is_large(bytes: usize, scope: usize) -> bool {
    bytes >= LARGE_BYTES && bytes as f64 >= LARGE_SHARE * scope as f64
}

/// The bytes that only LLVM locates of one variable, if they are many.
struct Gap<'f, 'a> {
    variable: &'f VariableClaims<'a>,
    lost: FixedBitSet,
    scope: usize,
}

fn compare_function<'f, 'a>(
    llvm: &'f FunctionClaims<'a>,
    ours: &FunctionClaims,
) -> (Tally, Vec<Gap<'f, 'a>>) {
    let scope = |function, variable: &VariableClaims| bytes(function, variable.scope.iter());
    let overlap = |a: usize, b: usize| {
        let (a, b) = (scope(llvm, &llvm.variables[a]), scope(ours, &ours.variables[b]));
        a.intersection_count(&b) as f64 / a.union_count(&b).max(1) as f64
    };
    let [llvm_names, our_names] = [llvm, ours].map(|it| it.variables.iter().map(|it| &it.name));
    let partners = names::pair(llvm_names, our_names, overlap);
    let (mut tally, mut gaps) = (Tally::default(), Vec::new());
    for (variable, partner) in llvm.variables.iter().zip(partners) {
        let theirs = located(llvm, variable, |_| true);
        if variable.is_static || theirs.is_clear() {
            continue;
        }
        let own = partner.map(|index| located(ours, &ours.variables[index], |_| true));
        let own = own.unwrap_or_default();
        let mut lost = theirs.clone();
        lost.difference_with(&own);
        tally.variables += 1;
        tally.both += theirs.intersection_count(&own);
        tally.only_ours += own.difference_count(&theirs);
        tally.only_llvm += lost.count_ones(..);

        let scope = scope(llvm, variable).count_ones(..);
        if is_large(lost.count_ones(..), scope) {
            gaps.push(Gap { variable, lost, scope });
        }
    }
    (tally, gaps)
}

type Operations<'a> = [Operation<claims::Reader<'a>>];

fn operations<'a>(
    function: &FunctionClaims,
    claim: &Claim<'a>,
) -> Vec<Operation<claims::Reader<'a>>> {
    let Claim::Location(expression) = claim else { return vec![Operation::StackValue] };
    let mut rest = expression.operations(function.encoding);
    std::iter::from_fn(|| rest.next().ok()?).collect()
}

/// The bytes of a variable's scope in which a piece of it has a location that is wanted. Entry
/// values are left out, since a debugger can seldom evaluate them.
fn located(
    function: &FunctionClaims,
    variable: &VariableClaims,
    is_wanted: impl Fn(&Operations) -> bool,
) -> FixedBitSet {
    let claims = variable.claims.iter().filter(|(_, claim)| {
        let operations = operations(function, claim);
        operations.split(|it| matches!(it, Operation::Piece { .. })).any(|piece| {
            let on_entry = piece.iter().any(|it| matches!(it, Operation::EntryValue { .. }));
            !piece.is_empty() && !on_entry && is_wanted(piece)
        })
    });
    &bytes(function, claims.map(|(range, _)| range)) & &bytes(function, variable.scope.iter())
}

/// Addresses, as offsets in a function.
fn bytes<'r>(
    function: &FunctionClaims,
    ranges: impl Iterator<Item = &'r Range<u64>>,
) -> FixedBitSet {
    let Range { start, end } = function.code;
    let offset = |address: u64| (address.clamp(start, end) - start) as usize;
    let mut bytes = FixedBitSet::with_capacity(offset(end));
    ranges.for_each(|range| bytes.insert_range(offset(range.start)..offset(range.end)));
    bytes
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(parts: I) -> Tally {
        parts.fold(Tally::default(), |mut sum, part| {
            sum.variables += part.variables;
            sum.both += part.both;
            sum.only_ours += part.only_ours;
            sum.only_llvm += part.only_llvm;
            sum.other_code += part.other_code;
            sum.shortfalls.extend(part.shortfalls);
            sum
        })
    }
}
