//! `varloc frame`.

use super::commands::{locate, text};
use super::diagnostics;
use super::files::{self, Input};
use crate::{FrameOptions, Targets};
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct Frame {
    /// IR, or MIR
    #[arg(value_name = "F.ll|F.mir")]
    input: PathBuf,

    /// The machine to lay frames out for [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// Prints JSON in place of tables
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: &Frame, targets: Targets) -> Result<()> {
    let input = Input::read(&arguments.input)?;
    let options = FrameOptions { target: arguments.target.clone(), targets };
    let lay_out = if input.is_mir() { crate::frames_of_mir } else { crate::frames_of_ir };
    let frames = lay_out(text(&input)?, &options).map_err(|error| locate(error, &input, None))?;
    diagnostics::warn(&input, &frames.warnings);
    let printed = match arguments.json {
        true => serde_json::to_string_pretty(&frames)? + "\n",
        false => frames.to_string(),
    };
    files::write(None, printed.as_bytes())
}
