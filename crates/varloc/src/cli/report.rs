//! `varloc report`.

use super::commands::{locate, text, wrong_call};
use super::diagnostics;
use super::files::{self, Input};
use crate::{ReportOptions, Targets};
use anyhow::{Context, Result};
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct Report {
    /// A linked ELF file or an object with DWARF, or MIR after register allocation
    #[arg(value_name = "BINARY|F.mir")]
    input: PathBuf,

    /// With MIR: the object made from the same IR, to count in bytes and to compare with its own DWARF
    #[arg(long, value_name = "F.o")]
    code: Option<PathBuf>,

    /// Another build of the binary, to compare with by function and variable
    #[arg(long, value_name = "OTHER", conflicts_with = "code")]
    against: Option<PathBuf>,

    /// Shows only this function, by its symbol or the end of its qualified name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// Writes a page that needs no other file, in place of the text
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,

    /// Prints JSON in place of the text
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: &Report, targets: Targets) -> Result<()> {
    let json = arguments.json.then_some(Path::new("-"));
    files::require_distinct(("--html", arguments.html.as_deref()), ("--json", json));
    let input = Input::read(&arguments.input)?;
    let is_binary = input.bytes.starts_with(b"\x7fELF") || arguments.against.is_some();
    let report = match &arguments.code {
        None if is_binary => of_binary(&input, arguments)?,
        Some(_) if is_binary => wrong_call("`--code` goes with MIR, and a binary has its own code"),
        _ => of_mir(&input, arguments, targets)?,
    };

    if let Some(output) = &arguments.html {
        let title = Path::new(&input.name).file_name().unwrap_or_default().to_string_lossy();
        let page = report.to_html(&title, |path| read_source(path, &arguments.input));
        files::write(Some(output), page.as_bytes())?;
    }
    let printed = tracing::info_span!("print").in_scope(|| match arguments.json {
        true => serde_json::to_string_pretty(&report).map(|json| json + "\n"),
        false if arguments.html.is_some() => Ok(String::new()),
        false => Ok(report.to_string()),
    });
    files::write(None, printed?.as_bytes())
}

fn of_mir(mir: &Input, arguments: &Report, targets: Targets) -> Result<crate::Report> {
    let code = arguments.code.as_deref().map(Input::read).transpose()?;
    let options = ReportOptions { function: arguments.function.clone(), targets };
    let report = crate::report(text(mir)?, code.as_ref().map(|it| &*it.bytes), &options)
        .map_err(|error| locate(error, mir, code.as_ref()))?;
    diagnostics::warn(mir, &report.warnings);
    Ok(report)
}

fn of_binary(input: &Input, arguments: &Report) -> Result<crate::Report> {
    let of = |input: &Input, path| {
        input
            .binary(path)?
            .report(arguments.function.as_deref())
            .with_context(|| input.name.clone())
    };
    let mut report = of(input, &arguments.input)?;
    if let Some(path) = &arguments.against {
        let other = Input::read(path)?;
        report.compare(&of(&other, path)?, &other.name);
    }
    Ok(report)
}

/// A relative path is tried beside the input, and then from the current directory.
fn read_source(path: &Path, input: &Path) -> Option<Vec<u8>> {
    [&input.parent().unwrap_or(input).join(path), path].into_iter().find_map(files::read_plain_file)
}
