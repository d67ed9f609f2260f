//! Where each instruction of the MIR is, by LLVM's own assembler.
//!
//! llc prints the unit as text, each instruction of that gets two labels, and the text is assembled.
//! The code must be that of the unit's object. The MIR's instructions are then matched in order with
//! the labels.

use crate::harness::corpus::{LLC_FLAGS, Unit};
use crate::harness::machine::Machine;
use crate::harness::tools::{CommandExt, LLC, MC};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use varloc_ir::machine::MachineFunction;

/// How the opcodes start that become no instruction: markers, and data among the code.
const WITHOUT_CODE: [&str; 11] = [
    "DBG_",
    "CFI_INSTRUCTION",
    "EH_LABEL",
    "KILL",
    "IMPLICIT_DEF",
    "BUNDLE",
    "MEMBARRIER",
    "FAKE_USE",
    "LIFETIME_",
    "CONSTPOOL_ENTRY",
    "JUMPTABLE_",
];

/// What x86 prints ahead of its call of `__tls_get_addr`. The MIR has all as one instruction.
const TLS_SEQUENCE: [&str; 4] = ["data16", "rex64", "@TLSGD", "@TLSLD"];

/// By function: the bytes of each instruction or statement of inline assembly, from its start.
pub(super) struct Addresses(HashMap<String, Vec<Range<u64>>>);

impl Addresses {
    pub(super) fn of(unit: &Unit) -> Result<Addresses> {
        let labelled = unit.peer.with_extension("labels.o");
        let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
        if modified(&labelled) < modified(&unit.peer) {
            assemble(unit, &labelled)?;
        }
        let (labelled, peer) = (fs::read(labelled)?, fs::read(&unit.peer)?);
        let (labelled, peer) = (object::File::parse(&*labelled)?, object::File::parse(&*peer)?);
        ensure!(code(&labelled)? == code(&peer)?, "{} assembles to other code", unit.name);

        let mut labels = HashMap::<_, Vec<_>>::new();
        for symbol in labelled.symbols() {
            if let Some(label) = symbol.name()?.strip_prefix("label ") {
                let (number, function) = label.split_once(' ').context("an odd label")?;
                labels.entry(function).or_default().push((number.parse()?, symbol.address()));
            }
        }
        let functions = labels.into_iter().map(|(function, mut labels): (_, Vec<(u32, u64)>)| {
            labels.sort_unstable();
            let entry = labels[0].1;
            let bytes = labels[1..].chunks_exact(2).map(|it| it[0].1 - entry..it[1].1 - entry);
            (function.to_owned(), bytes.collect())
        });
        Ok(Addresses(functions.collect()))
    }

    /// The bytes of each instruction of a function. They are empty for one without code.
    pub(super) fn place(&self, function: &MachineFunction) -> Result<Vec<Range<u64>>> {
        let name = &*function.name;
        let mut printed = self.0.get(name).with_context(|| format!("llc omits {name}"))?.iter();
        let instructions = function.instructions.values().iter();
        let placed: Option<Vec<_>> = instructions
            .map(|it| match WITHOUT_CODE.iter().any(|start| it.opcode.starts_with(start)) {
                true => Some(0..0),
                false => printed.next().cloned(),
            })
            .collect();
        let placed = placed.filter(|_| printed.next().is_none());
        placed.with_context(|| format!("llc prints another number of instructions for {name}"))
    }
}

fn assemble(unit: &Unit, output: &Path) -> Result<()> {
    let machine = Machine::of(&unit.peer)?;
    let [_, without_analysis @ ..] = machine.mir_flags();
    let mut llc = Command::new(LLC);
    llc.args(LLC_FLAGS).args(without_analysis).arg(&unit.ir).args(["-o", "-"]);
    // Two checks may want one unit's labels at once.
    let directory = tempfile::tempdir_in(output.parent().context("an object has no directory")?)?;
    let [text, object] = ["labels.s", "labels.o"].map(|name| directory.path().join(name));
    fs::write(&text, with_labels(&llc.read()?)?)?;
    let triple = format!("--triple={}", machine.triple());
    Command::new(MC).args([&triple, "--filetype=obj"]).arg(text).arg("-o").arg(&object).read()?;
    Ok(fs::rename(object, output)?)
}

/// Labels each function's start, and both ends of its instructions, as `label NUMBER FUNCTION`.
fn with_labels(listing: &str) -> Result<String> {
    let (mut text, mut count) = (String::new(), 0);
    let mut label = |text: &mut String, function: &str| {
        count += 1;
        writeln!(text, "\"label {count} {function}\":")
    };
    let (mut function, mut in_assembly, mut in_sequence) = (None, false, false);
    for line in listing.lines() {
        if let Some((_, name)) = line.split_once(" -- Begin function ") {
            function = Some(name);
        }
        function = function.filter(|_| !line.ends_with(" -- End function"));
        let statement = line.strip_prefix('\t').unwrap_or_default();
        let is_instruction = statement.starts_with(|it: char| it.is_ascii_alphabetic())
            || statement.starts_with(".inst");
        let (before, after) = match statement {
            "#APP" | "@APP" => (true, false),
            "#NO_APP" | "@NO_APP" => (false, true),
            _ if in_assembly => (false, false),
            _ if is_instruction => {
                let goes_on = TLS_SEQUENCE.iter().any(|it| statement.contains(it));
                (!std::mem::replace(&mut in_sequence, goes_on), !goes_on)
            }
            _ => (line.starts_with(".Lfunc_begin"), false),
        };
        in_assembly = matches!(statement, "#APP" | "@APP") || in_assembly && !after;
        if let Some(function) = function.filter(|_| before) {
            label(&mut text, function)?;
        }
        writeln!(text, "{line}")?;
        if let Some(function) = function.filter(|_| after) {
            label(&mut text, function)?;
        }
    }
    Ok(text)
}

fn code<'a>(file: &object::File<'a>) -> Result<Vec<&'a [u8]>> {
    let sections = file.sections().filter(|section| section.kind() == SectionKind::Text);
    sections.map(|section| Ok(section.data()?)).collect()
}
