//! Finds a function's instructions by following its branches from the entry, and carries the state
//! of the frame along the same edges.

use super::frame::Frame;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory,
    Mnemonic,
};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use varloc_target::{FunctionCode, Purpose};

/// An instruction that the entry can reach.
pub(super) struct Reached {
    pub(super) inst: Instruction,
    pub(super) successors: SmallVec<[u64; 2]>,
}

/// The instructions by their offsets. `None` if one is invalid or has unknown successors.
pub(super) fn reachable(code: &dyn FunctionCode) -> Option<Vec<Reached>> {
    let mut decoder = Decoder::new(64, code.bytes(), DecoderOptions::NONE);
    let (mut reached, mut is_reached) = (Vec::new(), vec![false; code.bytes().len()]);
    let mut pending = vec![0];
    while let Some(offset) = pending.pop() {
        if std::mem::replace(is_reached.get_mut(usize::try_from(offset).ok()?)?, true) {
            continue;
        }
        decoder.set_position(offset as usize).ok()?;
        decoder.set_ip(offset);
        let inst = Some(decoder.decode()).filter(|inst| !inst.is_invalid())?;
        let mut successors = successors(code, &inst)?;
        successors.sort_unstable();
        successors.dedup();
        pending.extend(successors.iter().rev());
        reached.push(Reached { inst, successors });
    }
    reached.sort_by_key(|it| it.inst.ip());
    Some(reached)
}

/// Shows `visit` each instruction, by its index, with the frame before it. One may come again, and
/// then the last frame holds.
pub(super) fn follow_frames(
    code: &dyn FunctionCode,
    reached: &[Reached],
    mut visit: impl FnMut(usize, &InstructionInfo, &Frame),
) {
    let (size, mut factory) = (code.frame_size(), InstructionInfoFactory::new());
    let mut frames = vec![None; reached.len()];
    frames[0] = Some(Frame::on_entry());
    let mut pending = BinaryHeap::from([Reverse(0)]);
    while let Some(Reverse(at)) = pending.pop() {
        let (Reached { inst, successors }, Some(before)) = (&reached[at], frames[at]) else {
            continue;
        };
        let next = reached.get(at + 1).map(|it| &it.inst).filter(|it| it.ip() == inst.next_ip());
        let is_frame_code =
            || matches!(code.purpose(inst.ip()), Purpose::Frame | Purpose::TailCall);
        let info = factory.info(inst);
        visit(at, info, &before);
        let after = before.after(inst, info, next, size, is_frame_code);
        for &successor in successors {
            let follows = next.is_some_and(|it| it.ip() == successor);
            // A handler starts with the frame as it was before the call.
            let arriving =
                if inst.mnemonic() == Mnemonic::Call && !follows { before } else { after };
            let to = if follows {
                at + 1
            } else {
                reached.partition_point(|it| it.inst.ip() < successor)
            };
            let met = frames[to].map_or(arriving, |it: Frame| it.meet(arriving));
            if frames[to].replace(met) != Some(met) {
                pending.push(Reverse(to));
            }
        }
    }
}

pub(super) fn is_tail_call(code: &dyn FunctionCode, inst: &Instruction) -> bool {
    matches!(inst.flow_control(), FlowControl::UnconditionalBranch | FlowControl::IndirectBranch)
        && code.purpose(inst.ip()) == Purpose::TailCall
}

fn successors(code: &dyn FunctionCode, inst: &Instruction) -> Option<SmallVec<[u64; 2]>> {
    let next = inst.next_ip();
    Some(match inst.flow_control() {
        _ if is_tail_call(code, inst) => SmallVec::new(),
        FlowControl::Return | FlowControl::Exception => SmallVec::new(),
        FlowControl::UnconditionalBranch => [inst.near_branch_target()][..].into(),
        FlowControl::ConditionalBranch => [inst.near_branch_target(), next].into(),
        FlowControl::IndirectBranch => jump_table(code, inst)?,
        FlowControl::Call | FlowControl::IndirectCall => {
            code.landing_pads(next).into_iter().chain([next]).collect()
        }
        _ => [next][..].into(),
    })
}

/// The table follows the jump, and has each target's distance from its start in 32 bits.
fn jump_table(code: &dyn FunctionCode, jump: &Instruction) -> Option<SmallVec<[u64; 2]>> {
    let Purpose::JumpTable { entries } = code.purpose(jump.ip()) else { return None };
    let table = code.bytes().get(jump.next_ip() as usize..)?;
    let entries = table.as_chunks().0.get(..entries)?.iter();
    entries.map(|&it| jump.next_ip().checked_add_signed(i32::from_le_bytes(it).into())).collect()
}
