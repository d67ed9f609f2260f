//! Finds a function's instructions by following its branches from the entry, and carries the state
//! of the frame along the same edges.

use super::frame::Frame;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use varloc_target::{FunctionCode, Purpose};

/// An instruction that the entry can reach.
pub(super) struct Reached {
    pub(super) inst: Instruction,
    pub(super) successors: SmallVec<[u64; 2]>,
}

/// The instructions by their offsets. `None` if one is invalid or has unknown successors.
pub(super) fn reachable(code: &dyn FunctionCode) -> Option<BTreeMap<u64, Reached>> {
    let mut decoder = Decoder::new(64, code.bytes(), DecoderOptions::NONE);
    let mut reached = BTreeMap::new();
    let mut pending = vec![0];
    while let Some(offset) = pending.pop() {
        if reached.contains_key(&offset) {
            continue;
        }
        decoder.set_position(offset.try_into().ok()?).ok()?;
        decoder.set_ip(offset);
        let inst = Some(decoder.decode()).filter(|inst| !inst.is_invalid())?;
        let mut successors = successors(code, &inst)?;
        successors.sort_unstable();
        successors.dedup();
        pending.extend(&successors);
        reached.insert(offset, Reached { inst, successors });
    }
    Some(reached)
}

/// The frame before each instruction.
pub(super) fn frames(
    code: &dyn FunctionCode,
    reached: &BTreeMap<u64, Reached>,
) -> FxHashMap<u64, Frame> {
    let size = code.frame_size();
    let mut frames = FxHashMap::from_iter([(0, Frame::on_entry())]);
    let mut factory = InstructionInfoFactory::new();
    let mut outs = FxHashMap::<u64, Frame>::default();
    let mut pending = BTreeSet::from([0]);
    while let Some(offset) = pending.pop_first() {
        let Reached { inst, successors } = &reached[&offset];
        let next = reached.get(&inst.next_ip()).map(|it| &it.inst);
        let is_frame_code = matches!(code.purpose(offset), Purpose::Frame | Purpose::TailCall);
        let after = frames[&offset].after(inst, factory.info(inst), next, size, is_frame_code);
        if outs.insert(offset, after) == Some(after) {
            continue;
        }
        for &successor in successors {
            // A handler starts with the frame as it was before the call.
            let is_handler = inst.mnemonic() == Mnemonic::Call && successor != inst.next_ip();
            let arriving = if is_handler { frames[&offset] } else { after };
            frames.entry(successor).and_modify(|it| *it = it.meet(arriving)).or_insert(arriving);
            pending.insert(successor);
        }
    }
    frames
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
