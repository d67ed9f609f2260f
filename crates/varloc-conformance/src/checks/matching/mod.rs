//! `emit` must accept the object that was compiled from its MIR, and refuse one with other code.

mod builds;
mod damage;
mod edits;

use super::{Context, Statistics};
use crate::harness::tools::{CommandExt, DWARFDUMP, OBJDUMP};
use anyhow::{Context as _, Result, ensure};
use builds::{BUILDS, Build, Compiled};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

pub(super) fn good(context: &Context) -> Result<()> {
    let directory = context.scratch("good-objects")?;
    let rows = BUILDS.par_iter().map(|build| {
        let compiled = build.compile(context)?;
        let ours = directory.join(format!("{}.o", build.name));
        compiled.emit(context, &compiled.object, &ours).read_without_warnings()?;

        let (theirs, our_lines) = (lines(&compiled.object)?, lines(&ours)?);
        let line_at = |address| our_lines.range(..=address).next_back().map(|(_, &line)| line);
        let lost = theirs.iter().find(|&(&at, &line)| line != 0 && line_at(at) != Some(line));
        ensure!(!theirs.is_empty() && lost.is_none(), "{}: lost the row {lost:x?}", build.name);

        let (before, after) = (Statistics::of(&compiled.object)?, Statistics::of(&ours)?);
        let row = format!(
            "{:16} {:4} rows; {:3} variables, LLVM {:3}; {:5} covered bytes, LLVM {:5}",
            build.name,
            theirs.len(),
            after.located_variables,
            before.located_variables,
            after.covered(),
            before.covered()
        );
        let keeps_all = after.located_variables >= before.located_variables;
        let covers_all = !build.has_code_of_unknown_length() || after.covered() >= before.covered();
        ensure!(keeps_all && covers_all, "less than LLVM has: {row}");
        Ok(row)
    });
    let (rows, faults): (Vec<_>, Vec<_>) = rows.partition(Result::is_ok);
    rows.iter().flatten().for_each(|row| println!("{row}"));
    let faults: Vec<_> =
        faults.iter().filter_map(|it| Some(format!("{:#}", it.as_ref().err()?))).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The line that starts at each address, by llvm-dwarfdump.
fn lines(object: &Path) -> Result<BTreeMap<u64, u32>> {
    let table = Command::new(DWARFDUMP).arg("--debug-line").arg(object).read()?;
    let row = |text: &str| {
        let mut words = text.strip_prefix("0x")?.split_whitespace();
        Some((u64::from_str_radix(words.next()?, 16).ok()?, words.next()?.parse().ok()?))
    };
    Ok(table.lines().filter(|it| !it.contains("end_sequence")).filter_map(row).collect())
}

pub(super) fn stale(context: &Context) -> Result<()> {
    let scale = std::env::var("VARLOC_MUTANTS").map_or(Ok(1), |it| it.parse())?;
    let mut missed = Vec::new();
    println!("{:28} {:>8} {:>9} {:>9} {:>8}", "", "refused", "the same", "unjudged", "MISSED");
    for build in BUILDS.iter().filter(|it| it.is_mutated) {
        let compiled = build.compile(context)?;
        let directory = context.scratch(&format!("stale-objects/{}", build.name))?;
        let subject = Subject::new(context, build, &compiled, &directory)?;
        for (kind, verdicts) in
            [("edits", edits::judge(&subject, scale)?), ("damage", damage::judge(&subject, scale)?)]
        {
            let count = |verdict| verdicts.iter().filter(|it| it.1 == verdict).count();
            let [refused, same, unjudged, misses] =
                [Verdict::Refused, Verdict::Same, Verdict::Unjudged, Verdict::Missed].map(count);
            println!(
                "{:28} {refused:8} {same:9} {unjudged:9} {misses:8}",
                format!("{}, {kind}", build.name)
            );
            ensure!(
                refused > 4 * (same + unjudged),
                "too few of the {kind} tell anything of {}",
                build.name
            );
            let own = verdicts.into_iter().filter(|it| it.1 == Verdict::Missed);
            missed.extend(own.map(|(what, _)| format!("{}: {what}", build.name)));
        }
    }
    ensure!(missed.is_empty(), "accepted:\n{}", missed.join("\n"));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Refused,
    /// It was accepted, and llvm-objdump shows the same functions.
    Same,
    /// It was accepted, and llvm-objdump cannot read it, as with a reserved twin of an encoding.
    Unjudged,
    Missed,
}

/// A build whose object is changed.
struct Subject<'a> {
    context: &'a Context,
    build: &'a Build,
    compiled: &'a Compiled,
    directory: &'a Path,
    listing: Vec<String>,
}

impl<'a> Subject<'a> {
    fn new(
        context: &'a Context,
        build: &'a Build,
        compiled: &'a Compiled,
        directory: &'a Path,
    ) -> Result<Self> {
        Ok(Subject { context, build, compiled, directory, listing: listing(&compiled.object)? })
    }

    /// What `emit` makes of another object with this build's MIR, and how that object differs.
    fn judge(&self, what: String, object: &Path) -> Result<(String, Verdict)> {
        let output = object.with_extension("out");
        let result = self.compiled.emit(self.context, object, &output).capture()?;
        if !result.status.success() {
            let message = String::from_utf8_lossy(&result.stderr);
            ensure!(message.contains("the object is not this MIR's"), "{what}: {message}");
            ensure!(!output.exists(), "{what}: a refusal left {}", output.display());
            return Ok((what, Verdict::Refused));
        }
        let other = listing(object).with_context(|| what.clone())?;
        Ok(match self.listing.iter().zip(&other).find(|(a, b)| a != b) {
            None if other.len() == self.listing.len() => (what, Verdict::Same),
            Some((_, line)) if line.contains("<unknown>") && self.build.is_x86() => {
                (what, Verdict::Unjudged)
            }
            difference => (format!("{what}: {difference:?}"), Verdict::Missed),
        })
    }
}

/// The instructions, relocations and symbols of the code, by llvm-objdump.
fn listing(object: &Path) -> Result<Vec<String>> {
    let mut objdump = Command::new(OBJDUMP);
    let text = objdump.args(["-dr", "--no-show-raw-insn"]).arg(object).read()?;
    // `%riz` is an index of zero, so the address is the same whatever its scale.
    let text = [",%riz,2", ",%riz,4", ",%riz,8", ",%riz"]
        .iter()
        .fold(text, |text, it| text.replace(it, ""));
    Ok(text.lines().skip_while(|it| !it.starts_with("Disassembly")).map(str::to_owned).collect())
}
