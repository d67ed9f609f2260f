//! What stands in for the commands that load the plugin, on a host where they cannot work.

use super::Launch;
use crate::Targets;
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::process::ExitCode;

pub(super) fn run_early(arguments: &[OsString], _: &Targets) -> Option<Result<ExitCode>> {
    let is_launcher = |it: &OsString| it == "varloc-cc" || it == "varloc-cxx";
    arguments.first().is_some_and(is_launcher).then(|| run(&Launch::Setup))
}

pub(super) fn run(_: &Launch) -> Result<ExitCode> {
    bail!("varloc can load its plugin into a compiler on Linux only; `varloc emit` works here")
}
