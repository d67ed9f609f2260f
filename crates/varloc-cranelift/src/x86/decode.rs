//! Finds a function's instructions and blocks by following its branches from the entry.

use super::Registers;
use super::effects::{Effects, effects};
use super::frame::{Frame, writes};
use crate::classes::edges;
use crate::compile::Compiled;
use cranelift_codegen::FinalizedMachExceptionHandler as Handler;
use cranelift_codegen::ir::{Inst, Opcode};
use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use varloc_core::IdVec;
use varloc_live::Block;

/// The code that can run. Constants, jump tables and padding lie in the gaps.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) blocks: IdVec<Block, CodeBlock>,
}

pub(crate) struct CodeBlock {
    pub(crate) instructions: Range<usize>,
    pub(crate) successors: SmallVec<[Block; 2]>,
    pub(crate) predecessors: SmallVec<[Block; 2]>,
}

pub(crate) struct Instruction {
    pub(crate) bytes: Range<u64>,
    pub(crate) block: Block,
    pub(crate) frame: Frame,
    pub(crate) effects: Effects,
    pub(crate) is_call: bool,
    /// Whether it is a jump to another function.
    pub(crate) is_tail_call: bool,
    /// The optimized instruction that it comes from, or that it follows if it is the register
    /// allocator's. The prologue has none, nor have moves at the start of a block.
    pub(crate) origin: Option<Inst>,
    /// Whether that instruction's code starts here.
    pub(crate) is_first: bool,
    /// Whether earlier code of that instruction wrote to memory.
    pub(crate) follows_store: bool,
}

struct Decoded {
    inst: iced_x86::Instruction,
    successors: SmallVec<[u64; 2]>,
}

/// `None` if the code has a jump whose targets are not known, as in a switch of stacks.
pub(crate) fn decode(compiled: &Compiled<'_>, registers: &Registers) -> Option<Code> {
    let reader = Reader::new(compiled);
    let decoded = reader.reachable()?;
    let frames = frames(&reader, &decoded);

    let branches = decoded.values().filter(|it| it.successors[..] != [it.inst.next_ip()]);
    let targets: FxHashSet<_> = branches.flat_map(|it| it.successors.iter().copied()).collect();
    let mut code = Code::default();
    let mut block_at = FxHashMap::default();
    let mut factory = InstructionInfoFactory::new();
    let (mut falls_through, mut stored_for) = (false, None);
    for (index, (&offset, Decoded { inst, successors })) in decoded.iter().enumerate() {
        if !falls_through || targets.contains(&offset) {
            let (successors, predecessors) = Default::default();
            let block = CodeBlock { instructions: index..index, successors, predecessors };
            block_at.insert(offset, code.blocks.push(block));
        }
        falls_through = successors[..] == [inst.next_ip()];
        let (block, frame) = (Block::new(code.blocks.len() - 1), *frames.get(&offset)?);
        code.blocks[block].instructions.end += 1;
        let (origin, info) = (reader.origin(offset), factory.info(inst));
        code.instructions.push(Instruction {
            bytes: offset..inst.next_ip(),
            block,
            frame,
            effects: effects(inst, info, &frame, registers),
            is_call: matches!(inst.flow_control(), FlowControl::Call | FlowControl::IndirectCall),
            is_tail_call: reader.is_tail_call(inst),
            origin: origin.map(|(origin, _)| origin),
            is_first: origin.is_some_and(|(_, start)| start == offset),
            follows_store: origin.is_some() && origin == stored_for,
        });
        if info.used_memory().iter().any(|it| writes(it.access())) {
            stored_for = origin;
        }
    }
    for block in (0..code.blocks.len()).map(Block::new) {
        let last = &code.instructions[code.blocks[block].instructions.end - 1];
        for offset in &decoded[&last.bytes.start].successors {
            let next = *block_at.get(offset)?;
            code.blocks[block].successors.push(next);
            code.blocks[next].predecessors.push(block);
        }
    }
    Some(code)
}

/// The frame before each instruction.
fn frames(reader: &Reader<'_>, decoded: &BTreeMap<u64, Decoded>) -> FxHashMap<u64, Frame> {
    let size = reader.compiled.code.buffer.frame_layout().map_or(0, |it| it.frame_to_fp_offset);
    let mut frames = FxHashMap::from_iter([(0, Frame::on_entry())]);
    let mut factory = InstructionInfoFactory::new();
    let mut outs = FxHashMap::<u64, Frame>::default();
    let mut pending = BTreeSet::from([0]);
    while let Some(offset) = pending.pop_first() {
        let Decoded { inst, successors } = &decoded[&offset];
        let next = decoded.get(&inst.next_ip()).map(|it| &it.inst);
        let is_frame_code = reader.opcode(inst).is_none_or(Opcode::is_return);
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

struct Reader<'a> {
    compiled: &'a Compiled<'a>,
    /// By return address.
    handlers: FxHashMap<u64, &'a [Handler]>,
}

impl<'a> Reader<'a> {
    fn new(compiled: &'a Compiled<'a>) -> Self {
        let calls = compiled.code.buffer.call_sites();
        let handlers = calls.map(|call| (call.ret_addr.into(), call.exception_handlers)).collect();
        Reader { compiled, handlers }
    }

    fn reachable(&self) -> Option<BTreeMap<u64, Decoded>> {
        let mut decoder = Decoder::new(64, self.compiled.code.code_buffer(), DecoderOptions::NONE);
        let mut decoded = BTreeMap::new();
        let mut pending = vec![0];
        while let Some(offset) = pending.pop() {
            if decoded.contains_key(&offset) {
                continue;
            }
            decoder.set_position(offset.try_into().ok()?).ok()?;
            decoder.set_ip(offset);
            let inst = Some(decoder.decode()).filter(|inst| !inst.is_invalid())?;
            let mut successors = self.successors(&inst)?;
            successors.sort_unstable();
            successors.dedup();
            pending.extend(&successors);
            decoded.insert(offset, Decoded { inst, successors });
        }
        Some(decoded)
    }

    /// The instruction that the code at an offset comes from, and where that run of it starts.
    fn origin(&self, offset: u64) -> Option<(Inst, u64)> {
        let runs = self.compiled.code.buffer.get_srclocs_sorted();
        let run = runs.get(runs.partition_point(|run| u64::from(run.end) <= offset))?;
        (u64::from(run.start) <= offset && !run.loc.is_default())
            .then(|| (Inst::from_u32(run.loc.bits()), run.start.into()))
    }

    fn opcode(&self, inst: &iced_x86::Instruction) -> Option<Opcode> {
        Some(self.compiled.optimized.dfg.insts[self.origin(inst.ip())?.0].opcode())
    }

    fn is_tail_call(&self, inst: &iced_x86::Instruction) -> bool {
        matches!(
            inst.flow_control(),
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch
        ) && matches!(self.opcode(inst), Some(Opcode::ReturnCall | Opcode::ReturnCallIndirect))
    }

    fn successors(&self, inst: &iced_x86::Instruction) -> Option<SmallVec<[u64; 2]>> {
        let next = inst.next_ip();
        Some(match inst.flow_control() {
            _ if self.is_tail_call(inst) => SmallVec::new(),
            FlowControl::Return | FlowControl::Exception => SmallVec::new(),
            FlowControl::UnconditionalBranch => [inst.near_branch_target()][..].into(),
            FlowControl::ConditionalBranch => [inst.near_branch_target(), next].into(),
            FlowControl::IndirectBranch => self.jump_table(inst)?,
            FlowControl::Call | FlowControl::IndirectCall => {
                let handlers = self.handlers.get(&next).copied().unwrap_or_default().iter();
                let handlers = handlers.filter_map(|handler| match *handler {
                    Handler::Tag(_, offset) | Handler::Default(offset) => Some(offset.into()),
                    Handler::Context(_) => None,
                });
                handlers.chain([next]).collect()
            }
            _ => [next][..].into(),
        })
    }

    /// The table follows the jump, and has each target's distance from its start in 32 bits.
    fn jump_table(&self, jump: &iced_x86::Instruction) -> Option<SmallVec<[u64; 2]>> {
        let is_switch = self.opcode(jump) == Some(Opcode::BrTable);
        let (branch, _) = self.origin(jump.ip()).filter(|_| is_switch)?;
        let count = edges(&self.compiled.optimized.dfg, branch).len();
        let table = self.compiled.code.code_buffer().get(jump.next_ip() as usize..)?;
        let entries = table.as_chunks().0.get(..count)?.iter();
        entries
            .map(|&it| jump.next_ip().checked_add_signed(i32::from_le_bytes(it).into()))
            .collect()
    }
}
