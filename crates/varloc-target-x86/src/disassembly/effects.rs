//! What a decoded instruction does to registers and to the frame.

use super::frame::{Frame, immediate, writes};
use crate::registers::Registers;
use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpKind, Register};
use smallvec::{SmallVec, smallvec};
use varloc_target::{Effect, Storage};

/// The instruction's writes, apart from what a callee does.
pub(super) fn effects(
    inst: &Instruction,
    info: &InstructionInfo,
    frame: &Frame,
    registers: &Registers,
) -> SmallVec<[Effect; 1]> {
    if let Some(effect) = exact(inst, frame, registers) {
        return smallvec![effect];
    }
    let written = info.used_registers().iter().filter(|it| writes(it.access()));
    let defs = written.filter_map(|it| registers.decoded_whole(it.register())).map(Effect::Def);
    // Spill slots and arguments are never reached through another register.
    let stored = info.used_memory().iter().filter(|it| writes(it.access()));
    let stores = stored.filter(|it| matches!(it.base(), Register::RSP | Register::RBP)).map(|it| {
        let base = frame.pointer(it.base()).filter(|_| it.index() == Register::None);
        let start = base.map(|base| base.wrapping_add(it.displacement() as i64));
        let bytes = start.map(|start| start..start + it.memory_size().size() as i64);
        Effect::Store(bytes.unwrap_or(i32::MIN.into()..i32::MAX.into()))
    });
    defs.chain(stores).collect()
}

/// The one effect of an instruction that keeps a value, or makes a known one.
fn exact(inst: &Instruction, frame: &Frame, registers: &Registers) -> Option<Effect> {
    use Mnemonic as M;
    let place = |operand| match inst.op_kind(operand) {
        OpKind::Register => registers.decoded(inst.op_register(operand)).map(Storage::Reg),
        OpKind::Memory => Some(Storage::Stack {
            offset: frame.address(inst)?.try_into().ok()?,
            bytes: inst.memory_size().size().try_into().ok()?,
        }),
        _ => None,
    };
    let target = inst.op0_register();
    // A write of 32 bits clears the upper half of its register, even in `mov eax, eax`.
    let add = |from: Option<Storage>, addend| {
        let is_in_place = from == place(0) && target.is_gpr32();
        let to =
            if is_in_place { Storage::Reg(registers.decoded_whole(target)?) } else { place(0)? };
        Some(Effect::Add { to, from: from?, addend })
    };
    let constant = |value: u64| match target.size() {
        4 => Some(Effect::Constant {
            to: registers.decoded_whole(target)?,
            value: (value as u32).into(),
        }),
        _ => Some(Effect::Constant { to: registers.decoded(target)?, value }),
    };
    let has_memory = (0..inst.op_count()).any(|it| inst.op_kind(it) == OpKind::Memory);
    match (inst.mnemonic(), inst.op_count()) {
        (M::Mov, _) if immediate(inst).is_some() => constant(immediate(inst)? as u64),
        (M::Xor, _) if target == inst.op1_register() => constant(0),
        (M::Add, _) => add(place(0), immediate(inst)?),
        (M::Sub, _) => add(place(0), immediate(inst)?.wrapping_neg()),
        (M::Lea, _) if inst.memory_index() == Register::None => add(
            registers.decoded(inst.memory_base()).map(Storage::Reg),
            inst.memory_displacement64() as i64,
        ),
        (M::Mov | M::Movzx | M::Movsx | M::Movsxd, _)
        | (M::Movaps | M::Movapd | M::Movups | M::Movupd | M::Movdqa | M::Movdqu, _)
        | (M::Vmovaps | M::Vmovapd | M::Vmovups | M::Vmovupd | M::Vmovdqa | M::Vmovdqu, _) => {
            add(place(1), 0)
        }
        // Between two vector registers, these move only a part.
        (
            M::Movss | M::Movsd | M::Movd | M::Movq | M::Vmovss | M::Vmovsd | M::Vmovd | M::Vmovq,
            2,
        ) if has_memory || target.is_gpr() || inst.op1_register().is_gpr() => add(place(1), 0),
        _ => None,
    }
}
