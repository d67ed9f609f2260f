//! What can keep a compiler from starting with the plugin in it.

use crate::LLVM_VERSION as V;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Why a compiler cannot be started with the plugin. Each message says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error(
        "cannot find `clang-{V}` or `clang` on the PATH; install clang {V} and LLVM's headers \
         (Debian: `apt-get install clang-{V} llvm-{V}-dev`), or set VARLOC_CLANG"
    )]
    NoClang,
    #[error(
        "VARLOC_CLANG is `{}`, which is not a program; name clang {V} there, or unset it",
        .0.display()
    )]
    NoGivenClang(PathBuf),
    #[error(
        "VARLOC_CLANG is `{}`, which only stands in for a compiler; name clang {V} itself, and put \
         any cache in front, as in `ccache varloc-cc`",
        .0.display()
    )]
    GivenClangIsWrapper(PathBuf),
    #[error(
        "varloc needs clang {V}, but `{}` is {found}; install it (Debian: `apt-get install \
         clang-{V} llvm-{V}-dev`), or set VARLOC_CLANG",
        clang.display()
    )]
    OtherClang { clang: PathBuf, found: String },
    #[error(
        "varloc needs the headers of LLVM {V} to build its plugin, but {reason}; install them \
         (Debian: `apt-get install llvm-{V}-dev`)"
    )]
    NoHeaders { reason: String },
    #[error(
        "varloc needs a rustc with LLVM {V}, but {rustc} has {found}; install Rust 1.95 \
         (`rustup toolchain install 1.95`) and run `varloc cargo +1.95`"
    )]
    OtherRustc { rustc: String, found: String },
    #[error(
        "cannot build varloc's plugin, which takes the C++ standard library's headers and a linker \
         (Debian: `apt-get install clang-{V} llvm-{V}-dev g++`):\n{messages}"
    )]
    Build { messages: String },
    #[error(
        "`{}` does not load varloc's plugin; it must be linked dynamically and export the symbols \
         of LLVM {V}, as Debian's `clang-{V}` and rustup's rustc do{messages}",
        compiler.display()
    )]
    NotLoaded { compiler: PathBuf, messages: String },
    #[error("`{}` is not private to this user; remove it, or set VARLOC_CACHE", .0.display())]
    NotPrivate(PathBuf),
    #[error("cannot write to `{}`; set VARLOC_CACHE to another directory", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error("cannot {action} `{}`", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
}

/// Says which file an operation failed on.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action, path: path.as_ref().to_owned(), source })
    }
}

/// Runs a command and keeps both streams. Standard input is left for the compiler to read.
pub(crate) fn capture(command: &mut Command) -> Result<Output, Error> {
    command.stdin(Stdio::null()).output().doing("start", command.get_program())
}
