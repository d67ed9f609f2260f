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

mod analysis;
mod check;
mod code;
mod dag;
mod debug_info;
mod emit;
mod emit_ir;
mod error;
mod frame;
mod lint;
mod live;
mod object;
mod opt;
mod ptx;
mod report;
mod targets;
mod warning;

pub use crate::object::ObjectError;
pub use check::{CheckError, check};
pub use code::{FunctionMap, code_map};
pub use dag::{DagOptions, Selected, dag};
pub use emit::{EmitOptions, Emitted, Seconds, Stats, emit};
pub use emit_ir::emit_ir;
pub use error::Error;
pub use frame::{FrameOptions, Frames, frames_of_ir, frames_of_mir};
pub use live::{LiveOptions, Propagated, live};
pub use opt::{OptOptions, Optimized, opt};
pub use ptx::emit_ptx;
pub use report::{Report, ReportOptions, report};
pub use targets::last_pass;
pub use varloc_check::{Options as CheckOptions, Report as CheckReport};
pub use warning::Warning;
