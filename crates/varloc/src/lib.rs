//! The varloc driver: each command of `varloc` as a function from file contents to a result.
//!
//! Functions of a file are worked on in parallel, in the current rayon pool. The result is the
//! same for any number of threads. [`emit()`] is the main job. Here [`opt()`] salvages a dead value:
//!
//! ```
//! let ir = "define i32 @f(i32 %a) {\n  %next = add i32 %a, 1\n  ret i32 %a\n}\n";
//! let mut options = varloc::OptOptions::default();
//! options.passes = vec!["debugify".parse()?, "dce".parse()?];
//! let optimized = varloc::opt(ir, &options)?.text;
//! assert!(!optimized.contains("add i32") && optimized.contains("DW_OP_plus_uconst, 1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A crate in another workspace gets the whole command for its own machine by adding to [`Targets`]
//! and calling [`main`]:
//!
//! ```no_run
//! # use varloc_target_arm::Arm as Toy;
//! fn main() -> std::process::ExitCode {
//!     varloc::main(varloc::Targets::default().with(&["toy"], Toy::for_machine))
//! }
//! ```

mod check;
mod cli;
mod dag;
mod emit;
mod emit_ir;
mod error;
mod frames;
mod live;
mod opt;
mod report;
mod stats;
mod targets;

pub use check::{CheckError, check};
pub use cli::main;
pub use dag::{DagOptions, Selected, dag};
pub use emit::{EmitOptions, Emitted, emit};
pub use emit_ir::{emit_ir, emit_ptx};
pub use error::Error;
pub use frames::{FrameOptions, frames_of_ir, frames_of_mir};
pub use live::{LiveOptions, Propagated, live};
pub use opt::{OptOptions, Optimized, opt};
pub use report::{ReportOptions, report};
pub use stats::{Seconds, Stats};
pub use varloc_check::{Options as CheckOptions, Report as CheckReport};
pub use varloc_llvm::Warning;
pub use varloc_object::ObjectError;
pub use varloc_report::{Binary, BinaryError, Frames, Report, Stop, WhyError};
pub use varloc_targets::Targets;
