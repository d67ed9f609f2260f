//! Finds the `build.rustc-wrapper` that cargo would have used.
//!
//! It can come from many files, from their includes, from the environment or from `--config`, so
//! we ask cargo. `cargo config` is unstable, and is unlocked for that question alone.

use crate::error::{Error, IoContext, capture};
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The wrapper for a call of cargo with these arguments.
pub(super) fn wrapper(arguments: &[OsString]) -> Result<Option<PathBuf>, Error> {
    let Some(json) = ask(arguments, "--format=json-value")? else { return Ok(None) };
    let Ok(value) = serde_json::from_str::<String>(&json) else { return Ok(None) };
    let mut base = PathBuf::from(".");
    if value.contains('/') && Path::new(&value).is_relative() {
        // The answer is `KEY = "VALUE" # ORIGIN`. A path in a file counts from above `.cargo`.
        let line = ask(arguments, "--show-origin")?.unwrap_or_default();
        let origin = line.split_once("\" # ").or_else(|| line.split_once("' # "));
        let file = origin.map(|it| Path::new(it.1.trim_end())).filter(|it| it.is_file());
        base.extend(file.and_then(|it| it.ancestors().nth(2)));
    }
    program(value.as_ref(), &base).map(Some)
}

/// As cargo reads a program's name: one with a slash is a path from `base`.
pub(super) fn program(name: &OsStr, base: &Path) -> Result<PathBuf, Error> {
    if name.as_bytes().contains(&b'/') {
        std::path::absolute(base.join(name)).doing("find", name)
    } else {
        Ok(name.into())
    }
}

fn ask(arguments: &[OsString], format: &str) -> Result<Option<String>, Error> {
    let own = arguments.split(|it| it == "--").next().unwrap_or_default();
    let mut cargo = Command::new("cargo");
    cargo.args(own.first().filter(|it| it.as_bytes().starts_with(b"+")));
    for setting in values(own, "--config") {
        let file = Path::new(setting).canonicalize();
        cargo.arg("--config").arg(file.as_deref().map_or(setting, Path::as_os_str));
    }
    if let Some(directory) = install_directory(own).filter(|it| it.is_dir()) {
        cargo.current_dir(directory);
    }
    cargo.args(["-Zunstable-options", "config", "get", "build.rustc-wrapper", format]);
    let output = capture(cargo.env("RUSTC_BOOTSTRAP", "1"))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() && !messages.contains("is not set") {
        let warning = "warning: varloc cannot tell if cargo's settings name a rustc wrapper";
        write!(std::io::stderr(), "{warning}:\n{messages}").ok();
    }
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

/// `cargo install` reads the settings of the package or of the user, not of the current directory.
fn install_directory(arguments: &[OsString]) -> Option<PathBuf> {
    let settings: Vec<_> =
        values(arguments, "--config").chain(values(arguments, "--color")).collect();
    let is_option =
        |it: &OsStr| matches!(it.as_bytes(), [b'-' | b'+', ..]) || settings.contains(&it);
    arguments.iter().find(|it| !is_option(it)).filter(|&subcommand| subcommand == "install")?;
    let path = values(arguments, "--path").last().map(PathBuf::from);
    path.or_else(|| env::var_os("CARGO_HOME").map(PathBuf::from)).or_else(env::home_dir)
}

/// The value in each `--option VALUE` and `--option=VALUE`.
pub(super) fn values<'a>(
    arguments: &'a [OsString],
    option: &'static str,
) -> impl Iterator<Item = &'a OsStr> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.as_bytes().strip_prefix(option.as_bytes())? {
            [] => arguments.get(index + 1).map(OsString::as_os_str),
            [b'=', value @ ..] => Some(OsStr::from_bytes(value)),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_install_reads_another_directory() {
        let directory = |line: &str| {
            install_directory(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
        };
        assert_eq!(directory("+stable --config a=1 install --path=p"), Some("p".into()));
        assert_eq!(directory("--color never install --path p"), Some("p".into()));
        assert_eq!(directory("test install --path p"), None);
    }
}
