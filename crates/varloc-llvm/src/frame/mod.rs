//! From a function of IR or MIR to the request that a target lays its frame out from.

mod homes;
mod ir;
mod mir;
mod variables;

pub use homes::{Home, homes};
pub use ir::IrFrame;
pub use mir::mir_request;
pub use variables::{stack_facts, stack_variables};

use crate::Error;
use varloc_ir::{Function, Span};
use varloc_target::{FrameError, FrameLayout, FrameRequest, ObjectId, Target};

/// Has the target lay out the frame of the function `name`.
///
/// # Errors
///
/// If the frame is beyond the target. `span` then gives the text of the object that is most to blame,
/// or else of the function.
pub fn lay_out(
    target: &dyn Target,
    request: &FrameRequest,
    name: &str,
    span: impl FnOnce(Option<ObjectId>) -> Span,
) -> Result<FrameLayout, Error> {
    target.lay_out_frame(request).map_err(|source| {
        let culprit = match source {
            FrameError::Alignment(object) | FrameError::VariableSize(object) => Some(object),
            FrameError::TooLarge => {
                request.objects.iter().max_by_key(|it| it.1.size).map(|it| it.0)
            }
            _ => None,
        };
        Error::Frame { function: name.into(), offset: span(culprit).range().start, source }
    })
}

fn keeps_frame_pointer(function: &Function<'_>, has_calls: bool) -> bool {
    match function.attribute("frame-pointer") {
        Some(policy) => policy == "all" || (has_calls && policy.starts_with("non-leaf")),
        // The spelling before LLVM 8.
        None => function.attribute("no-frame-pointer-elim") == Some("true"),
    }
}
