//! Frame lowering. Offsets count the bytes of one lane, up from the start of the frame.

use crate::registers::Registers;
use crate::{PRIVATE_LANE, STACK_ALIGNMENT};
use varloc_target::{FrameError, FrameLayout, FrameReference, FrameRequest, ObjectKind};

/// The unit in which the lanes' memory is interleaved.
const WORD: u64 = 4;

pub(crate) fn lay_out(
    registers: &Registers,
    request: &FrameRequest,
) -> Result<FrameLayout, FrameError> {
    let wants_realignment = request.forces_realignment || request.alignment() > STACK_ALIGNMENT;
    let is_realigned = wants_realignment && !request.is_kernel;
    // The stack pointer stays at the start of the frame until something needs the room above it.
    let moves_stack_pointer = request.has_calls || request.variable_sized().is_some();
    let base = if request.is_kernel {
        registers.kernel_frame
    } else if moves_stack_pointer || is_realigned || request.keeps_frame_pointer {
        registers.frame_pointer()
    } else {
        registers.stack_pointer()
    };
    // The first word is reserved, so that no object's address is 0.
    let origin = FrameReference::new(base, 0).in_space(PRIVATE_LANE);
    let mut layout = FrameLayout::upward(request, origin, WORD, WORD)?;
    if is_realigned {
        for (id, _) in request.objects.iter().filter(|(_, it)| it.kind == ObjectKind::Fixed) {
            if let Some(place) = &mut layout.places[id] {
                place.reference.base = registers.base_pointer();
            }
        }
    }
    Ok(layout)
}
