//! The `dag` command.

use super::commands::{locate, text};
use super::diagnostics;
use super::files::{self, Input};
use crate::DagOptions;
use anyhow::{Context, Result};
use clap::Args;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use varloc_passes::Drawing;

/// How much of a function's name goes into a file's.
const MAX_STEM: usize = 100;

#[derive(Args)]
pub(super) struct Dag {
    /// An IR module
    #[arg(value_name = "F.ll")]
    input: PathBuf,

    /// The machine to legalize for [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// Where to write a Graphviz file for each stage of each block
    #[arg(long, value_name = "DIR")]
    dot: Option<PathBuf>,

    /// Where to write the module [default: standard output]
    #[arg(short, value_name = "OUT.ll")]
    output: Option<PathBuf>,
}

pub(super) fn run(arguments: &Dag) -> Result<()> {
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    files::require_distinct(("-o", Some(output)), ("--dot", arguments.dot.as_deref()));
    let input = Input::read(&arguments.input)?;
    let options = DagOptions { target: arguments.target.clone(), draw: arguments.dot.is_some() };
    let selected =
        crate::dag(text(&input)?, &options).map_err(|error| locate(error, &input, None))?;
    diagnostics::warn(&input, &selected.warnings);
    if let Some(directory) = &arguments.dot {
        write_drawings(directory, &selected.drawings, output)?;
    }
    files::write(Some(output), selected.text.as_bytes())
}

fn write_drawings(directory: &Path, drawings: &[Drawing], output: &Path) -> Result<()> {
    std::fs::create_dir_all(directory)
        .with_context(|| format!("cannot make {}", directory.display()))?;
    let (mut taken, mut named) = (BTreeSet::new(), Vec::new());
    for (index, function) in drawings.chunk_by(|a, b| a.function == b.function).enumerate() {
        let safe = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
        let mut stem: String = function[0].function.chars().take(MAX_STEM).map(safe).collect();
        if !taken.insert(stem.to_ascii_lowercase()) {
            stem = format!("{stem}-{index}");
        }
        for Drawing { block, stage, dot, .. } in function {
            let path = directory.join(format!("{stem}.{block}.{stage}.dot"));
            files::require_distinct(("-o", Some(output)), ("--dot", Some(&path)));
            named.push((path, dot));
        }
    }
    named.iter().try_for_each(|(path, dot)| files::write(Some(path), dot.as_bytes()))
}
