//! From a function of IR or MIR to the request that a target lays its frame out from.

mod homes;
mod ir;
mod mir;
mod report;

pub(crate) use homes::{Home, homes};
pub(crate) use ir::IrFrame;
pub use report::{FrameOptions, Frames, frames_of_ir, frames_of_mir};

use crate::Error;
use varloc_ir::Function;
use varloc_target::{FrameLayout, FrameRequest, Target};

pub(crate) fn lay_out(
    target: &dyn Target,
    request: &FrameRequest,
    name: &str,
) -> Result<FrameLayout, Error> {
    target.lay_out_frame(request).map_err(|source| Error::Frame { function: name.into(), source })
}

fn keeps_frame_pointer(function: &Function<'_>, has_calls: bool) -> bool {
    match function.attribute("frame-pointer") {
        Some(policy) => policy == "all" || (has_calls && policy.starts_with("non-leaf")),
        // The spelling before LLVM 8.
        None => function.attribute("no-frame-pointer-elim") == Some("true"),
    }
}

fn forces_realignment(function: &Function<'_>) -> bool {
    let asks = |text: &&str| text.contains("stackrealign") || text.contains("alignstack");
    function.attributes.iter().any(asks)
}
