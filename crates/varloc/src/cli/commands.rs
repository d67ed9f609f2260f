//! The commands that read MIR: files in, a library call, files out.

use super::diagnostics::{self, SourceError};
use super::files::{self, Input};
use crate::{EmitOptions, Error, LiveOptions, ReportOptions, Targets};
use anyhow::Result;
use clap::Args;
use std::path::{Path, PathBuf};
use std::time::Instant;
use varloc_text::ParseError;

#[derive(Args)]
pub(super) struct Emit {
    /// The final MIR of a unit, or IR
    #[arg(value_name = "F.mir|F.ll")]
    input: PathBuf,

    /// What llc made from the same IR: for MIR its object, and for NVPTX's IR its PTX
    #[arg(long, value_name = "F.o|F.ptx")]
    code: Option<PathBuf>,

    /// For IR, the machine to lay frames out for [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// Where to write the object
    #[arg(short, value_name = "OUT.o")]
    output: PathBuf,

    /// The version of DWARF to write [default: the module's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=5))]
    dwarf_version: Option<u16>,

    /// Where to write each stage's time, and counts, as JSON
    #[arg(long, value_name = "S.json")]
    stats: Option<PathBuf>,

    /// Also prints where each variable lives, as `report` does
    #[arg(long, requires = "code")]
    report: bool,
}

#[derive(Args)]
pub(super) struct Live {
    /// MIR after register allocation
    #[arg(value_name = "F.mir")]
    input: PathBuf,

    /// Also propagates a variable into blocks outside its lexical scope
    #[arg(long)]
    no_scope_pruning: bool,

    /// Where to write the MIR [default: standard output]
    #[arg(short, value_name = "OUT.mir")]
    output: Option<PathBuf>,
}

pub(super) fn emit(arguments: &Emit, targets: Targets) -> Result<()> {
    let output = ("-o", Some(&*arguments.output));
    let stats = ("--stats", arguments.stats.as_deref());
    let report = ("--report", arguments.report.then_some(Path::new("-")));
    for (first, second) in [(output, stats), (output, report), (stats, report)] {
        files::require_distinct(first, second);
    }
    // After llc, a virtual machine has often given its free huge pages back to its host. Getting
    // them again adds half to the run, where small pages add a seventh.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let start = Instant::now();
    let input = Input::map(&arguments.input)?;
    let code = arguments.code.as_deref().map(Input::read).transpose()?;
    let text = text(&input)?;
    let loading = start.elapsed();

    let options = EmitOptions {
        dwarf_version: arguments.dwarf_version,
        target: arguments.target.clone(),
        targets,
    };
    let emitted = match (&code, input.is_mir()) {
        (None, false) => crate::emit_ir(text, &options),
        (None, true) => wrong_call("MIR needs `--code F.o`, the object made from the same IR"),
        (Some(_), true) if arguments.target.is_some() => {
            wrong_call("`--target` is for IR; MIR names its own")
        }
        (Some(_), false) if arguments.report => wrong_call("`--report` is for MIR"),
        (Some(code), false) if !code.bytes.starts_with(&object::elf::ELFMAG) => {
            crate::emit_ptx(text, &code.bytes, &options)
        }
        (Some(code), _) => crate::emit(text, &code.bytes, &options),
    };
    let mut emitted = emitted.map_err(|error| locate(error, &input, code.as_ref()))?;
    diagnostics::warn(&input, &emitted.warnings);

    let start = Instant::now();
    files::write(Some(&arguments.output), &emitted.object)?;
    if let Some(path) = &arguments.stats {
        emitted.stats.seconds.read += loading.as_secs_f64();
        emitted.stats.seconds.write += start.elapsed().as_secs_f64();
        files::write(
            Some(path),
            (serde_json::to_string_pretty(&emitted.stats)? + "\n").as_bytes(),
        )?;
    }
    if let Some(code) = code.filter(|_| arguments.report) {
        let options = ReportOptions { function: None, targets: options.targets };
        let report = crate::report(text, Some(&code.bytes), &options)?;
        files::write(None, report.to_string().as_bytes())?;
    }
    Ok(())
}

/// Exits as clap does when the arguments do not go together.
pub(super) fn wrong_call(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

pub(super) fn live(arguments: &Live, targets: Targets) -> Result<()> {
    let mir = Input::read(&arguments.input)?;
    let options = LiveOptions { scope_pruning: !arguments.no_scope_pruning, targets };
    let live = crate::live(text(&mir)?, &options).map_err(|error| locate(error, &mir, None))?;
    diagnostics::warn(&mir, &live.warnings);
    files::write(arguments.output.as_deref(), live.text.as_bytes())
}

pub(super) fn text(input: &Input) -> Result<&str, SourceError> {
    varloc_text::decode(&input.bytes).map_err(|error| SourceError::new(input, &error))
}

/// Adds the name of the file at fault, which the library does not know.
pub(super) fn locate(error: Error, mir: &Input, code: Option<&Input>) -> anyhow::Error {
    let culprit = match (&error, code) {
        (Error::Parse(error), _) => return SourceError::new(mir, error).into(),
        (Error::Frame { offset, .. }, _) => {
            let fault = ParseError::at(text(mir).unwrap_or_default(), *offset, error.to_string());
            return SourceError::new(mir, &fault).into();
        }
        (Error::Ptx(error), Some(code)) => return SourceError::new(code, error).into(),
        (Error::Object(_) | Error::Mismatch { .. } | Error::ForeignPtx { .. }, Some(code)) => code,
        _ => mir,
    };
    anyhow::anyhow!("{}: {error}", culprit.name)
}
