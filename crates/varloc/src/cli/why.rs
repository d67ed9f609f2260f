//! `varloc why`.

use super::files::{self, Input};
use crate::Stop;
use anyhow::{Context, Result};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct Why {
    /// A linked ELF file or an object with DWARF, which may be in a separate file
    binary: PathBuf,

    /// Where the program is stopped; an address is in hexadecimal, as the file itself has it
    #[arg(value_name = "FILE:LINE|ADDRESS")]
    stop: Stop,

    /// Shows only the variables of this name
    variable: Option<String>,
}

pub(super) fn run(arguments: &Why) -> Result<()> {
    let input = Input::read(&arguments.binary)?;
    let answer =
        input.binary(&arguments.binary)?.why(&arguments.stop, arguments.variable.as_deref());
    files::write(None, answer.with_context(|| input.name.clone())?.as_bytes())
}
