//! Stands between cargo and rustc, and keeps each cache from confusing our objects with LLVM's.
//!
//! | Cache | How it tells them apart |
//! |---|---|
//! | Cargo's, after a plain build | `rustc -vV` lacks its last line ending |
//! | Cargo's, after one by another varloc | Each dep-info file names [`IDENTITY`] |
//! | rustc's incremental one | It has a directory of its own |
//! | sccache | It hashes [`IDENTITY`] |

use super::invocation::Invocation;
use super::{IDENTITY, USER_WRAPPER, hint};
use crate::error::{Error, IoContext, capture};
use crate::{Installation, is_supported};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

/// Does the work of `RUSTC_WRAPPER`, which cargo has started as `wrapper rustc arguments…`.
///
/// `rustc` may itself be a workspace's wrapper, such as clippy's.
pub fn wrap_rustc(
    wrapper: &Path,
    rustc: &OsStr,
    arguments: &[OsString],
) -> Result<ExitStatus, Error> {
    let installation = Installation::at(wrapper.parent().unwrap_or(wrapper));
    let user_wrapper = env::var_os(USER_WRAPPER).filter(|it| !it.is_empty());
    let mut command = Command::new(user_wrapper.as_deref().unwrap_or(rustc));
    command.args(user_wrapper.is_some().then_some(rustc)).args(arguments);
    if arguments.last().is_some_and(|it| it == "-vV") {
        return version(command, &installation, Command::new(rustc).args(arguments));
    }

    let (invocation, identity) = (Invocation::new(arguments), installation.identity()?);
    if let Some(directory) = invocation.codegen("incremental") {
        let mut option = OsString::from("-Cincremental=");
        option.push(Path::new(directory).join(format!("varloc-{identity}")));
        command.arg(option);
    }
    installation.preload(&mut command)?;
    let status = command.status().doing("start", command.get_program())?;
    if !status.success() {
        return Ok(status);
    }
    if let Some(file) = invocation.dep_info().filter(|it| it.is_file()) {
        let opened = File::options().append(true).open(&file);
        opened
            .and_then(|mut it| writeln!(it, "# env-dep:{IDENTITY}={identity}"))
            .doing("write", file)?;
    }
    if let Some(hint) =
        env::var_os("CARGO_PRIMARY_PACKAGE").and_then(|_| hint::diagnostic(&invocation))
    {
        writeln!(io::stderr(), "{hint}").ok();
    }
    Ok(status)
}

/// Answers cargo's first question, after making sure that this rustc can take the plugin.
fn version(
    mut command: Command,
    installation: &Installation,
    rustc: &mut Command,
) -> Result<ExitStatus, Error> {
    let output = capture(&mut command)?;
    let text = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        let llvm = text.lines().find_map(|line| line.strip_prefix("LLVM version: "));
        if !llvm.is_some_and(is_supported) {
            return Err(Error::OtherRustc {
                rustc: text.lines().next().unwrap_or("this one").to_owned(),
                found: llvm.map_or("none".to_owned(), |it| format!("LLVM {it}")),
            });
        }
        installation.probe(rustc)?;
    }
    io::stderr().write_all(&output.stderr).ok();
    // Cargo's fingerprints hash this text whole, but its symbol names hash it line by line.
    let mut stdout = io::stdout();
    write!(stdout, "{}", text.strip_suffix('\n').unwrap_or(&text))
        .and_then(|()| stdout.flush())
        .doing("write to", "standard output")?;
    Ok(output.status)
}
