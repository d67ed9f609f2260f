//! `varloc report`.

use super::commands::{locate, text};
use super::diagnostics;
use super::files::{self, Input};
use crate::{ReportOptions, Targets};
use anyhow::Result;
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct Report {
    /// MIR after register allocation
    #[arg(value_name = "F.mir")]
    input: PathBuf,

    /// The object made from the same IR, to count in bytes and to compare with its own DWARF
    #[arg(long, value_name = "F.o")]
    code: Option<PathBuf>,

    /// Shows only this function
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
    let mir = Input::read(&arguments.input)?;
    let code = arguments.code.as_deref().map(Input::read).transpose()?;
    let options = ReportOptions { function: arguments.function.clone(), targets };
    let report = crate::report(text(&mir)?, code.as_ref().map(|it| &*it.bytes), &options)
        .map_err(|error| locate(error, &mir, code.as_ref()))?;
    diagnostics::warn(&mir, &report.warnings);

    if let Some(output) = &arguments.html {
        let title = Path::new(&mir.name).file_name().unwrap_or_default().to_string_lossy();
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

/// A relative path is tried beside the MIR, and then from the current directory.
fn read_source(path: &Path, mir: &Path) -> Option<Vec<u8>> {
    let candidates = [&mir.parent().unwrap_or(mir).join(path), path];
    std::fs::read(candidates.into_iter().find(|it| it.is_file())?).ok()
}
