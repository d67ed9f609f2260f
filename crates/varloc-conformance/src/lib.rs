//! The conformance checks and benchmarks, which `cargo xtask` picks and runs.
//!
//! A check judges varloc's output with something that varloc did not write: gdb, lldb, LLVM's
//! tools, or the running program. It uses the product as a user would, mostly as a command.
//!
//! | Folder | Holds |
//! |---|---|
//! | `checks/` | The judges. [`CHECKS`] lists each with the claim that it tests |
//! | `harness/` | What they share: machines, debuggers, the corpus and other outside tools |
//! | `bench/` | Speed, memory and size, as ratios to LLVM's |
//!
//! To add a check, write a function that takes a [`Context`], and list it in `checks/mod.rs`.
//! To add a machine, add a row to the table in `harness/machine.rs`, and its register layout to
//! `harness/registers/`. Start gdb and lldb only through `harness/debugger.rs`.

pub mod bench;
mod checks;
mod harness;

pub use checks::{CHECKS, Check};
pub use harness::context::{Context, SharedSkipped};
pub use harness::tools::CommandExt;
pub use harness::workspace;
