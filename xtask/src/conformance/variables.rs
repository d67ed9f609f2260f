//! Our DWARF against LLVM's on the same code, one variable at a time.
//!
//! A total hides a variable that is lost, so each that lacks much of what LLVM locates must be
//! traced to a location of LLVM's that is wrong.

use super::Context;
use super::execution::claims::{self, Claim, FunctionClaims, VariableClaims};
use super::execution::names;
use crate::corpus::{Mode, Program, Source, Unit};
use crate::tools::CommandExt;
use anyhow::{Context as _, Result, ensure};
use fixedbitset::FixedBitSet;
use gimli::Operation;
use rayon::prelude::*;
use std::fs;
use std::iter::Sum;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// A shortfall is large from this many bytes, and this share of the variable's scope.
const LARGE_BYTES: usize = 128;
const LARGE_SHARE: f64 = 0.1;

#[derive(Default)]
struct Tally {
    /// The variables that LLVM locates somewhere.
    variables: usize,
    /// Bytes of scope, summed over those.
    both: usize,
    only_ours: usize,
    only_llvm: usize,
    shortfalls: Vec<Shortfall>,
}

/// A variable that lacks much of what LLVM locates.
struct Shortfall {
    unit: String,
    function: String,
    variable: String,
    line: u64,
    scope: usize,
    lost: usize,
    /// Why LLVM's locations there are wrong, if so many are that the rest is not large.
    fault: Option<Fault>,
}

pub(super) fn check(context: &Context) -> Result<()> {
    let mut untraced = 0;
    for mode in Mode::ALL {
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
        if mode != Mode::Arm {
            groups.push(("SQLite", Unit::compile_in_parts(&context.sources.sqlite, mode, &cache)?));
        }
        let directory = context.scratch(&format!("variables/{}", mode.name()))?;
        for (group, units) in groups {
            let tallies = units.par_iter().map(|unit| compare_unit(context, unit, &directory));
            let Tally { variables, both, only_ours, only_llvm, shortfalls } =
                tallies.collect::<Result<Vec<_>>>()?.into_iter().sum();
            println!(
                "{group}, {}: {variables} variables; bytes located by both {both}, only by us \
                 {only_ours}, only by LLVM {only_llvm}; {} large shortfalls",
                mode.name(),
                shortfalls.len()
            );
            ensure!(both > 0, "{group} has no locations");
            for Shortfall { unit, function, variable, line, scope, lost, fault } in shortfalls {
                println!(
                    "  {unit}: {function}: {variable} of line {line} lacks {lost} of {scope} bytes: {}",
                    fault.map_or("UNTRACED", Fault::description)
                );
                untraced += usize::from(fault.is_none());
            }
        }
    }
    ensure!(untraced == 0, "{untraced} shortfalls are untraced; `varloc report` has their reasons");
    Ok(())
}

fn compare_unit(context: &Context, unit: &Unit, directory: &Path) -> Result<Tally> {
    let file = |extension| directory.join(format!("{}.{extension}", unit.name));
    unit.emit(&context.varloc, &file("o")).read()?;
    let (llvm, ours) = (linked(&unit.peer, &file("llvm"))?, linked(&file("o"), &file("ours"))?);
    let (llvm, ours) = (claims::read(&llvm)?.functions, claims::read(&ours)?.functions);
    let mut functions: Vec<_> = llvm.iter().collect();
    functions.sort_by_key(|(_, function)| function.code.start);
    let compare = |(key, llvm): (&(String, String), _)| {
        let ours = ours.get(key).with_context(|| format!("{} has no DWARF", key.1))?;
        Ok(compare_function(&unit.name, &key.1, llvm, ours))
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

fn compare_function(
    unit: &str,
    function: &str,
    llvm: &FunctionClaims,
    ours: &FunctionClaims,
) -> Tally {
    let scope = |function, variable: &VariableClaims| bytes(function, variable.scope.iter());
    let overlap = |a: usize, b: usize| {
        let (a, b) = (scope(llvm, &llvm.variables[a]), scope(ours, &ours.variables[b]));
        a.intersection_count(&b) as f64 / a.union_count(&b).max(1) as f64
    };
    let [llvm_names, our_names] = [llvm, ours].map(|it| it.variables.iter().map(|it| &it.name));
    let partners = names::pair(llvm_names, our_names, overlap);
    let mut tally = Tally::default();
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
        let is_large = |bytes| bytes >= LARGE_BYTES && bytes as f64 >= LARGE_SHARE * scope as f64;
        if is_large(lost.count_ones(..)) {
            let explains = |fault: &Fault| {
                !is_large(lost.difference_count(&located(llvm, variable, |it| fault.is_in(it))))
            };
            tally.shortfalls.push(Shortfall {
                unit: unit.to_owned(),
                function: function.to_owned(),
                variable: variable.name.name.clone(),
                line: variable.name.line,
                scope,
                lost: lost.count_ones(..),
                fault: Fault::ALL.into_iter().find(explains),
            });
        }
    }
    tally
}

type Operations<'a> = [Operation<claims::Reader<'a>>];

/// The bytes of a variable's scope in which it has a location of some kind. Entry values are left
/// out, since a debugger can seldom evaluate them.
fn located(
    function: &FunctionClaims,
    variable: &VariableClaims,
    is_wanted: impl Fn(&Operations) -> bool,
) -> FixedBitSet {
    let claims = variable.claims.iter().filter(|(_, claim)| {
        let Claim::Location(expression) = claim else { return is_wanted(&[]) };
        let mut rest = expression.operations(function.encoding);
        let operations: Vec<_> = std::iter::from_fn(|| rest.next().ok()?).collect();
        !operations.iter().any(|it| matches!(it, Operation::EntryValue { .. }))
            && is_wanted(&operations)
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

/// A way in which a location of LLVM's can be seen to be wrong.
#[derive(Clone, Copy)]
enum Fault {
    ValueAsAddress,
    ComplementedTruth,
}

impl Fault {
    const ALL: [Fault; 2] = [Fault::ValueAsAddress, Fault::ComplementedTruth];

    fn description(self) -> &'static str {
        match self {
            Fault::ValueAsAddress => "LLVM gives a converted integer as an address",
            Fault::ComplementedTruth => "LLVM negates a truth value with `DW_OP_not`, to -1 or -2",
        }
    }

    fn is_in(self, operations: &Operations) -> bool {
        use Operation::{Convert, Eq, Ge, Gt, Le, Lt, Ne, Not, Piece};
        match self {
            Fault::ValueAsAddress => operations
                .split(|it| matches!(it, Piece { .. }))
                .any(|piece| matches!(piece, [.., Convert { .. }])),
            Fault::ComplementedTruth => {
                operations.windows(2).any(|it| matches!(it, [Eq | Ne | Lt | Le | Gt | Ge, Not]))
            }
        }
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(parts: I) -> Tally {
        parts.fold(Tally::default(), |mut sum, part| {
            sum.variables += part.variables;
            sum.both += part.both;
            sum.only_ours += part.only_ours;
            sum.only_llvm += part.only_llvm;
            sum.shortfalls.extend(part.shortfalls);
            sum
        })
    }
}
