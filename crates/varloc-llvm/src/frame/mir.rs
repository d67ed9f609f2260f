//! The frame of a machine function.

use super::keeps_frame_pointer;
use crate::forces_realignment;
use varloc_ir::Module;
use varloc_ir::machine::{InstructionFlags, MachineFunction, StackKind, StackObject};
use varloc_target::{FrameObject, FrameRequest, ObjectKind, Target};

/// What a machine function asks of its frame. The objects are those of `mir.stack`, in its order.
pub fn mir_request(
    module: &Module<'_>,
    mir: &MachineFunction<'_>,
    triple: &str,
    target: &dyn Target,
) -> FrameRequest {
    let function = mir.ir_function.and_then(|at| module.functions.get(at));
    let mut request = FrameRequest::default();
    request.objects = mir.stack.values().iter().map(|it| object(it, target)).collect();
    // Which objects lie past the scalable ones depends on more than the MIR says.
    let has_scalable = mir.stack.values().iter().any(|it| it.kind == StackKind::Scalable);
    if has_scalable {
        request.objects.values_mut().iter_mut().for_each(|it| it.kind = ObjectKind::Scalable);
    }
    // Until the prologue is inserted, the size and the offsets are all 0.
    let is_settled = mir.frame.stack_size > 0
        || mir.stack.values().iter().any(|object| !object.fixed && object.offset != 0);
    request.settled_size = is_settled.then_some(mir.frame.stack_size);
    request.has_calls = mir.frame.has_calls;
    // LLVM writes the largest 32-bit number for a size that it has yet to compute.
    let outgoing = mir.frame.max_call_frame_size.filter(|&size| size != u64::from(u32::MAX));
    request.outgoing_bytes = outgoing.unwrap_or(0);
    request.keeps_frame_pointer = if is_settled {
        sets_frame_register(mir, target)
    } else {
        let is_asked = function.is_some_and(|it| keeps_frame_pointer(it, request.has_calls));
        is_asked || mir.frame.frame_address_taken
    };
    // The object that needed the alignment may be gone.
    request.forces_realignment = mir.frame.max_alignment > target.abi().stack_alignment
        || function.is_some_and(forces_realignment);
    request.is_kernel = function.is_some_and(|it| it.is_kernel);
    request.instruction_set = target.instruction_set(&crate::machine(triple, function));
    request
}

fn object(object: &StackObject<'_>, target: &dyn Target) -> FrameObject {
    let saved = object.callee_saved_register.and_then(|name| target.registers().find(name));
    let kind = match (object.kind, saved) {
        (_, Some(register)) => ObjectKind::Saved(register),
        _ if object.fixed => ObjectKind::Fixed,
        (StackKind::VariableSized, _) => ObjectKind::VariableSized,
        (StackKind::SpillSlot, _) => ObjectKind::Spill,
        _ => ObjectKind::Local,
    };
    let offset = object.offset.saturating_add(target.abi().return_address_bytes.into());
    FrameObject::new(kind, object.size, object.alignment.unwrap_or(1).max(1)).at(offset)
}

/// Whether the prologue writes one of the registers through which a frame may be reached.
fn sets_frame_register(mir: &MachineFunction<'_>, target: &dyn Target) -> bool {
    let prologue =
        mir.instructions.iter().filter(|(_, it)| it.flags.contains(InstructionFlags::FRAME_SETUP));
    let operands = prologue.flat_map(|(id, _)| mir.operands(id));
    let written = operands.filter_map(|it| it.as_register()).filter(|it| it.is_def());
    let mut written = written.filter_map(|it| target.registers().find(it.name()));
    written.any(|register| target.abi().frame_registers.contains(&register))
}
