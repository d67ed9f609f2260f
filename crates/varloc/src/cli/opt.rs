//! The `opt` command.

use super::commands::{locate, text};
use super::diagnostics;
use super::files::{self, Input};
use crate::OptOptions;
use anyhow::Result;
use clap::{Args, ValueEnum};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use varloc_passes::Pass;
use varloc_text::DebugFormat;

#[derive(Args)]
pub(super) struct Opt {
    /// An IR module
    #[arg(value_name = "F.ll")]
    input: PathBuf,

    /// The passes to run, in order [default: none]
    #[arg(long, value_name = "a,b,c", value_delimiter = ',')]
    passes: Vec<Pass>,

    /// How to write debug records [default: as the file does]
    #[arg(long, value_name = "FORMAT")]
    debug_format: Option<Format>,

    /// Where to write the module [default: standard output]
    #[arg(short, value_name = "OUT.ll")]
    output: Option<PathBuf>,

    /// Where to write how often each pass fired, as JSON
    #[arg(long, value_name = "S.json")]
    stats: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Records,
    Intrinsics,
}

pub(super) fn run(arguments: &Opt) -> Result<()> {
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    files::require_distinct(("-o", Some(output)), ("--stats", arguments.stats.as_deref()));
    let input = Input::read(&arguments.input)?;
    let debug_format = arguments.debug_format.map(|format| match format {
        Format::Records => DebugFormat::Records,
        Format::Intrinsics => DebugFormat::Intrinsics,
    });
    let options =
        OptOptions { passes: arguments.passes.clone(), debug_format, ..Default::default() };
    let optimized =
        crate::opt(text(&input)?, &options).map_err(|error| locate(error, &input, None))?;
    diagnostics::warn(&input, &optimized.warnings);
    files::write(Some(output), optimized.text.as_bytes())?;

    let Some(path) = &arguments.stats else { return Ok(()) };
    let mut passes: BTreeMap<_, BTreeMap<_, _>> =
        options.passes.iter().map(|pass| (pass.name(), BTreeMap::new())).collect();
    for (pass, event, count) in optimized.stats.iter() {
        passes.entry(pass.name()).or_default().insert(event.to_string(), count);
    }
    let json = serde_json::to_string_pretty(&serde_json::json!({ "passes": passes }))?;
    files::write(Some(path), (json + "\n").as_bytes())
}
