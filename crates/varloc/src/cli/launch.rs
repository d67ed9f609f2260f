//! The commands that put the plugin into a compiler, and the calls that come back from there.
//!
//! These run for every file of a build, so they set up no threads and parse no more than they must.

use super::{FlagsFor, Launch};
use crate::Targets;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode};
use varloc_launch::{Clang, Installation, Language, WRAPPER_NAME};

/// The analysis recurses on expressions and scopes. Only the pages that it touches cost memory.
const SERVER_STACK: u64 = 120 << 20;

/// Runs a call whose arguments are not ours to parse. `arguments` starts with the program's name.
pub(super) fn run_early(arguments: &[OsString], targets: &Targets) -> Option<Result<ExitCode>> {
    let (program, arguments) = arguments.split_first()?;
    let word = |index: usize| arguments.get(index).and_then(|it| it.to_str());
    Some(match (Path::new(program).file_name()?.to_str(), word(0)) {
        (Some("varloc-cc"), _) => clang(Language::C, arguments),
        (Some("varloc-c++" | "varloc-cxx"), _) => clang(Language::Cxx, arguments),
        (Some(WRAPPER_NAME), _) => rustc(program.as_ref(), arguments),
        (_, Some("cc")) => cc(&arguments[1..]),
        (_, Some("cargo")) => cargo(&arguments[1..]),
        (_, Some(varloc_plugin::SERVER_ARGUMENT)) if arguments.len() == 1 => serve(targets),
        _ => return None,
    })
}

pub(super) fn run(command: &Launch) -> Result<ExitCode> {
    let line = match command {
        Launch::Cc { arguments } => return cc(arguments),
        Launch::Cargo { arguments } => return cargo(arguments),
        Launch::Flags { purpose } => {
            let purpose = match purpose {
                FlagsFor::Compile => varloc_launch::FlagsFor::Compiling,
                FlagsFor::Link => varloc_launch::FlagsFor::Linking,
                FlagsFor::Lld => varloc_launch::FlagsFor::Lld,
            };
            varloc_launch::flags(&Installation::prepare(&Clang::find()?)?, purpose)
        }
        Launch::Setup => {
            let installation = Installation::prepare(&Clang::find()?)?;
            varloc_launch::link_cxx_launcher()?;
            [installation.directory().as_os_str().as_encoded_bytes(), b"\n"].concat()
        }
    };
    io::stdout().write_all(&line).context("cannot write to standard output")?;
    Ok(ExitCode::SUCCESS)
}

fn cc(arguments: &[OsString]) -> Result<ExitCode> {
    // Every command takes `--jobs`, and clang does not. Here it is clang that decides on threads.
    let arguments = match arguments {
        [option, _, rest @ ..] if option == "--jobs" => rest,
        [option, rest @ ..] if option.as_encoded_bytes().starts_with(b"--jobs=") => rest,
        all => all,
    };
    clang(Language::C, arguments)
}

fn clang(language: Language, arguments: &[OsString]) -> Result<ExitCode> {
    let clang = Clang::find()?;
    let mut command = clang.command(language);
    let arguments = arguments.iter().filter(|&it| {
        if it == "--explain" {
            command.env("VARLOC_EXPLAIN", "1");
        }
        it != "--explain"
    });
    let arguments: Vec<_> = arguments.collect();
    Installation::prepare(&clang)?.preload(command.args(arguments))?;
    replace_process(command)
}

fn cargo(arguments: &[OsString]) -> Result<ExitCode> {
    replace_process(varloc_launch::cargo(&Installation::prepare(&Clang::find()?)?, arguments)?)
}

/// From here on, signals and the exit status are the command's own.
fn replace_process(mut command: Command) -> Result<ExitCode> {
    tracing::info!(?command);
    Err(command.exec())
        .with_context(|| format!("cannot start `{}`", command.get_program().display()))
}

fn rustc(wrapper: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let (rustc, arguments) =
        arguments.split_first().context("this is for `varloc cargo` to call")?;
    let status = varloc_launch::wrap_rustc(wrapper, rustc, arguments)?;
    if status.signal().is_some() {
        bail!("`{}` was ended by {status}", rustc.display());
    }
    Ok(status.code().and_then(|it| u8::try_from(it).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

fn serve(targets: &Targets) -> Result<ExitCode> {
    // Standard output would look for line endings in the replies.
    let output = std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    // The plugin keeps this thread on the compiler's processor, so the work stays here.
    varloc_launch::allow_stack(SERVER_STACK);
    varloc_plugin::serve(targets, io::stdin().lock(), output)?;
    Ok(ExitCode::SUCCESS)
}
