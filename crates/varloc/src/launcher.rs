//! The body of `varloc-cc` and `varloc-cxx`. They run for every file of a build, so they start clang
//! themselves, and do not link the library.

use std::process::ExitCode;

/// Becomes clang, with the plugin of the `varloc` beside this executable.
pub(crate) fn run(is_cxx: bool) -> ExitCode {
    let Err(error) = start(is_cxx);
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

#[cfg(target_os = "linux")]
fn start(is_cxx: bool) -> anyhow::Result<std::convert::Infallible> {
    use anyhow::{Context, ensure};
    use std::os::unix::process::CommandExt;
    use varloc_launch::{Clang, Installation, Language};

    let own = std::env::current_exe()?;
    let varloc = own.with_file_name("varloc");
    // sccache knows a compiler by its bytes, so the version makes it notice an upgrade.
    let version = env!("CARGO_PKG_VERSION");
    ensure!(
        varloc.is_file(),
        "cannot find `varloc` {version}, which must be beside `{}`",
        own.display()
    );
    let clang = Clang::find()?;
    let mut command = clang.command(if is_cxx { Language::Cxx } else { Language::C });
    Installation::prepare_for(&varloc, &clang)?
        .preload(command.args(std::env::args_os().skip(1)))?;
    Err(command.exec())
        .with_context(|| format!("cannot start `{}`", command.get_program().display()))
}

#[cfg(not(target_os = "linux"))]
fn start(_: bool) -> anyhow::Result<std::convert::Infallible> {
    anyhow::bail!("the plugin runs only on Linux")
}
