//! Where each instruction of the MIR is, by LLVM's own assembler.
//!
//! llc prints the unit as text, each instruction of that gets two labels, and the text is assembled.
//! The code must be that of the unit's object. The MIR's instructions are then matched in order with
//! the labels.

use crate::harness::contents::code;
use crate::harness::corpus::Unit;
use crate::harness::machine::Machine;
use crate::harness::tools::{CommandExt, MC};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};
use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use varloc_ir::machine::MachineFunction;

/// How the opcodes start that become no instruction: markers, and data among the code.
const WITHOUT_CODE: [&str; 12] = [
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
    "JUMP_TABLE_DEBUG_INFO",
];

/// How the opcodes start that AArch64 prints as several instructions, and as how many.
const SEQUENCES: [(&str, usize); 2] = [("JumpTableDest", 3), ("TLSDESC_CALLSEQ", 4)];

/// What x86 prints ahead of its call of `__tls_get_addr`. The MIR has all as one instruction.
const TLS_SEQUENCE: [&str; 4] = ["data16", "rex64", "@TLSGD", "@TLSLD"];

/// By function: the bytes of each instruction or statement of inline assembly, from its start.
pub(super) struct Addresses(HashMap<String, Vec<Range<u64>>>);

impl Addresses {
    /// In the executable if one is given, and otherwise in the object.
    pub(super) fn of(unit: &Unit, executable: Option<&Path>) -> Result<Addresses> {
        let relaxes = Machine::of(&unit.peer)?.linker_relaxes;
        let labelled = fs::read(
            executable.filter(|_| relaxes).map_or_else(|| labelled(unit), |it| Ok(twin(it)))?,
        )?;
        let (labelled, own) = (object::File::parse(&*labelled)?, format!("label {} ", unit.name));

        let mut labels = HashMap::<_, Vec<_>>::new();
        for symbol in labelled.symbols() {
            if let Some(label) = symbol.name()?.strip_prefix(&own) {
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
                false => {
                    let more = SEQUENCES
                        .iter()
                        .find(|own| it.opcode.starts_with(own.0))
                        .map_or(0, |it| it.1 - 1);
                    printed
                        .by_ref()
                        .take(1 + more)
                        .cloned()
                        .reduce(|first, last| first.start..last.end)
                }
            })
            .collect();
        let placed = placed.filter(|_| printed.next().is_none());
        placed.with_context(|| format!("llc prints another number of instructions for {name}"))
    }
}

/// Where the executable that has labels is, beside the one that is judged.
pub(super) fn twin(executable: &Path) -> PathBuf {
    executable.with_extension("labels")
}

/// An object that has the unit's code, with labels.
pub(super) fn labelled(unit: &Unit) -> Result<PathBuf> {
    let labelled = unit.peer.with_extension("labels.o");
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    if modified(&labelled) < modified(&unit.peer) {
        assemble(unit, &labelled)?;
    }
    ensure!(code(&labelled)? == code(&unit.peer)?, "{} assembles to other code", unit.name);
    Ok(labelled)
}

fn assemble(unit: &Unit, output: &Path) -> Result<()> {
    let machine = Machine::of(&unit.peer)?;
    let [_, without_analysis @ ..] = machine.mir_flags();
    let mut llc = machine.llc();
    llc.args(without_analysis).arg(&unit.ir).args(["-o", "-"]);
    // Two checks may want one unit's labels at once.
    let directory = tempfile::tempdir_in(output.parent().context("an object has no directory")?)?;
    let [text, object] = ["labels.s", "labels.o"].map(|name| directory.path().join(name));
    fs::write(&text, with_labels(&llc.read()?, &unit.name)?)?;
    Command::new(MC)
        .args(machine.assembler_flags())
        .arg("--filetype=obj")
        .arg(text)
        .arg("-o")
        .arg(&object)
        .read()?;
    Ok(fs::rename(object, output)?)
}

/// Labels each function's start, and both ends of its instructions, as `label UNIT NUMBER FUNCTION`.
fn with_labels(listing: &str, unit: &str) -> Result<String> {
    let (mut text, mut count) = (String::new(), 0);
    let mut label = |text: &mut String, function: &str| {
        count += 1;
        writeln!(text, "\"label {unit} {count} {function}\":")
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
            "#APP" | "@APP" | "//APP" => (true, false),
            "#NO_APP" | "@NO_APP" | "//NO_APP" => (false, true),
            _ if in_assembly => (false, false),
            _ if is_instruction => {
                let goes_on = TLS_SEQUENCE.iter().any(|it| statement.contains(it));
                (!std::mem::replace(&mut in_sequence, goes_on), !goes_on)
            }
            _ => (line.starts_with(".Lfunc_begin"), false),
        };
        in_assembly = matches!(statement, "#APP" | "@APP" | "//APP") || in_assembly && !after;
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
