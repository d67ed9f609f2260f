//! Variable locations from varloc, inside an unmodified LLVM 22.
//!
//! The C++ in `cpp/` copies each machine function out of LLVM just before it is printed. This crate
//! finds its variables' locations, and the C++ puts those into the entries that LLVM's DWARF writer makes.
//!
//! A compiler that is built on `inkwell` or `llvm-sys` turns on the feature `llvm22-1`, and makes one
//! call before it generates code:
//!
//! ```
//! # #[cfg(feature = "llvm22-1")]
//! varloc_plugin::enable();
//! ```
//!
//! `examples/inkwell.rs` is such a compiler. For clang, lld and rustc, the `varloc` command builds the
//! [`SOURCES`] into a shared library, and calls [`serve`].

mod expression;
#[cfg(feature = "llvm22-1")]
mod linked;
mod lists;
mod loadable;
mod locate;
mod points;
mod reply;
mod request;
mod session;
mod source;
mod wire;

#[cfg(feature = "llvm22-1")]
pub use linked::{enable, enable_with};
pub use loadable::{MAIN_SOURCE, SERVER_ARGUMENT, SERVER_NAME, SOURCES, SourceFile, serve};
pub use varloc_targets::Targets;
