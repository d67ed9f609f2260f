//! The `check` command.

use super::diagnostics::SourceError;
use super::files::{self, Input};
use crate::{CheckError, CheckOptions};
use anyhow::{Result, anyhow};
use clap::{Args, value_parser};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub(super) struct Check {
    /// The IR that a pass was given
    #[arg(value_name = "BEFORE.ll")]
    before: PathBuf,

    /// What the pass made of it
    #[arg(value_name = "AFTER.ll")]
    after: PathBuf,

    /// How many inputs each function is run on
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = CheckOptions::default().inputs)]
    inputs: u32,

    /// Chooses other inputs
    #[arg(long, value_name = "N", default_value_t = CheckOptions::default().seed)]
    seed: u64,

    /// Prints every function and variable, as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: &Check) -> Result<ExitCode> {
    let (before, after) = (Input::read(&arguments.before)?, Input::read(&arguments.after)?);
    let [first, second] = [&before, &after].map(|input| {
        varloc_text::decode(&input.bytes).map_err(|error| SourceError::new(input, &error))
    });
    let mut options = CheckOptions::default();
    (options.inputs, options.seed) = (arguments.inputs, arguments.seed);
    let report = crate::check(first?, second?, &options).map_err(|error| match error {
        CheckError::Before(error) => SourceError::new(&before, &error).into(),
        CheckError::After(error) => SourceError::new(&after, &error).into(),
        error => anyhow!("{} and {}: {error}", before.name, after.name),
    })?;
    let text = match arguments.json {
        true => serde_json::to_string_pretty(&report)? + "\n",
        false => report.to_string(),
    };
    files::write(None, text.as_bytes())?;
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
