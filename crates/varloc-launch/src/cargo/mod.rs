//! Cargo, with the plugin in each rustc.
//!
//! Code and symbol names must be those of plain cargo. Flags, a workspace wrapper and the target
//! directory all feed into them, but `RUSTC_WRAPPER` does not, so that is all that we set.
//! It also keeps the loader away from the programs that cargo runs.

mod config;
mod hint;
mod invocation;
mod wrapper;

pub use wrapper::wrap_rustc;

use crate::{Error, Installation, cache};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// The name under which cargo starts this executable, which must then call [`wrap_rustc`].
pub const WRAPPER_NAME: &str = "varloc-rustc";

/// Holds the wrapper that ours has displaced.
const USER_WRAPPER: &str = "VARLOC_RUSTC_WRAPPER";

/// Holds the identity of this varloc. sccache tells builds apart by variables named `CARGO_*`.
const IDENTITY: &str = "CARGO_VARLOC";

/// The command that runs cargo on these arguments.
pub fn cargo(installation: &Installation, arguments: &[OsString]) -> Result<Command, Error> {
    let mut command = Command::new("cargo");
    command.args(arguments).env(IDENTITY, installation.identity()?);
    command.env("RUSTC_WRAPPER", cache::plain_path(installation.directory())?.join(WRAPPER_NAME));
    match std::env::var_os("RUSTC_WRAPPER") {
        // An outer `varloc cargo` has already put the user's aside.
        Some(wrapper) if Path::new(&wrapper).ends_with(WRAPPER_NAME) => &mut command,
        Some(wrapper) => command.env(USER_WRAPPER, config::program(&wrapper, ".".as_ref())?),
        None => command.env(USER_WRAPPER, config::wrapper(arguments)?.unwrap_or_default()),
    };
    Ok(command)
}
