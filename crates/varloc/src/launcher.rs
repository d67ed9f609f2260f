//! The body of `varloc-cc` and `varloc-cxx`. It is no part of the library, and does not link it.

use std::process::{Command, ExitCode};

/// Becomes the `varloc` beside this executable, which picks its job by `name`.
pub(crate) fn run(name: &str) -> ExitCode {
    let error = match std::env::current_exe() {
        Ok(path) => replace(Command::new(path.with_file_name("varloc")), name),
        Err(error) => error,
    };
    // sccache knows a compiler by its bytes, so the version makes it notice an upgrade.
    let version = env!("CARGO_PKG_VERSION");
    eprintln!("error: cannot start `varloc` {version}, which must be beside `{name}`: {error}");
    ExitCode::FAILURE
}

#[cfg(unix)]
fn replace(mut varloc: Command, name: &str) -> std::io::Error {
    use std::os::unix::process::CommandExt;
    varloc.arg0(name).args(std::env::args_os().skip(1)).exec()
}

#[cfg(not(unix))]
fn replace(_: Command, _: &str) -> std::io::Error {
    std::io::ErrorKind::Unsupported.into()
}
