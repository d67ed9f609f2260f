//! Builds varloc's LLVM plugin, and starts clang and cargo with it loaded.
//!
//! `cargo install` delivers no shared library, so the command carries the plugin's source, and
//! [`Installation::prepare`] builds it on first use against the user's LLVM. A small loader in
//! `LD_PRELOAD` then opens the plugin in each process that has that LLVM in it. No command line
//! changes, so neither does anything that a compiler derives from one.

#![cfg(target_os = "linux")]

mod cache;
mod cargo;
mod clang;
mod error;
mod flags;
mod installation;

pub use cargo::{WRAPPER_NAME, cargo, wrap_rustc};
pub use clang::{Clang, Language};
pub use error::Error;
pub use flags::{FlagsFor, flags};
pub use installation::{Installation, link_cxx_launcher};

/// The major version of LLVM that the plugin is written for.
const LLVM_VERSION: &str = "22";

/// Whether a version such as `22.1.8` is of that LLVM.
fn is_supported(version: &str) -> bool {
    version.split('.').next() == Some(LLVM_VERSION)
}

/// Lets the main thread's stack grow to this size, as far as the system allows. Linux leaves room for
/// 128 MB.
pub fn allow_stack(bytes: u64) {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Stack);
    limit.current = limit.current.map(|it| it.max(bytes).min(limit.maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Stack, limit).ok();
}
