//! The function's machine code as instructions in basic blocks.
//!
//! The target disassembles the bytes. This module supplies what only Cranelift knows, such as
//! exception handlers, and ties each instruction to the optimized instruction that it comes from.

use crate::classes::edges;
use crate::compile::Compiled;
use cranelift_codegen::FinalizedMachExceptionHandler as Handler;
use cranelift_codegen::ir::{Inst, Opcode};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_live::Block;
use varloc_target::{Disassembler, Effect, FrameState, FunctionCode, Purpose};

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
    pub(crate) frame: FrameState,
    pub(crate) effects: SmallVec<[Effect; 1]>,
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

/// `None` if the code has a jump whose targets are not known, as in a switch of stacks.
pub(crate) fn decode(compiled: &Compiled<'_>, target: &dyn Disassembler) -> Option<Code> {
    let emitted = Emitted::new(compiled);
    let decoded = target.disassemble(&emitted)?;

    let branches = decoded.iter().filter(|it| it.successors[..] != [it.bytes.end]);
    let targets: FxHashSet<_> = branches.flat_map(|it| it.successors.iter().copied()).collect();
    let mut code = Code { instructions: Vec::with_capacity(decoded.len()), ..Code::default() };
    let mut block_at = FxHashMap::default();
    let mut exits = IdVec::<Block, SmallVec<[u64; 2]>>::default();
    let (mut falls_through, mut stored_for) = (false, None);
    for (index, decoded) in decoded.into_iter().enumerate() {
        let offset = decoded.bytes.start;
        if !falls_through || targets.contains(&offset) {
            let (successors, predecessors) = Default::default();
            let block = CodeBlock { instructions: index..index, successors, predecessors };
            block_at.insert(offset, code.blocks.push(block));
            exits.push(SmallVec::new());
        }
        falls_through = decoded.successors[..] == [decoded.bytes.end];
        let (block, origin) = (Block::new(code.blocks.len() - 1), emitted.origin(offset));
        code.blocks[block].instructions.end += 1;
        exits[block] = decoded.successors;
        code.instructions.push(Instruction {
            bytes: decoded.bytes,
            block,
            frame: decoded.frame,
            effects: decoded.effects,
            is_call: decoded.is_call,
            is_tail_call: decoded.is_tail_call,
            origin: origin.map(|(origin, _)| origin),
            is_first: origin.is_some_and(|(_, start)| start == offset),
            follows_store: origin.is_some() && origin == stored_for,
        });
        if decoded.writes_memory {
            stored_for = origin;
        }
    }
    for (block, offsets) in exits.iter() {
        for offset in offsets {
            let next = *block_at.get(offset)?;
            code.blocks[block].successors.push(next);
            code.blocks[next].predecessors.push(block);
        }
    }
    Some(code)
}

/// Cranelift's output, as the target's disassembler sees it.
struct Emitted<'a> {
    compiled: &'a Compiled<'a>,
    /// By return address.
    handlers: FxHashMap<u64, &'a [Handler]>,
}

impl<'a> Emitted<'a> {
    fn new(compiled: &'a Compiled<'a>) -> Self {
        let calls = compiled.code.buffer.call_sites();
        let handlers = calls.map(|call| (call.ret_addr.into(), call.exception_handlers)).collect();
        Emitted { compiled, handlers }
    }

    /// The instruction that the code at an offset comes from, and where that run of it starts.
    fn origin(&self, offset: u64) -> Option<(Inst, u64)> {
        let runs = self.compiled.code.buffer.get_srclocs_sorted();
        let run = runs.get(runs.partition_point(|run| u64::from(run.end) <= offset))?;
        (u64::from(run.start) <= offset && !run.loc.is_default())
            .then(|| (Inst::from_u32(run.loc.bits()), run.start.into()))
    }
}

impl FunctionCode for Emitted<'_> {
    fn bytes(&self) -> &[u8] {
        self.compiled.code.code_buffer()
    }

    fn frame_size(&self) -> u32 {
        self.compiled.code.buffer.frame_layout().map_or(0, |it| it.frame_to_fp_offset)
    }

    fn purpose(&self, offset: u64) -> Purpose {
        let Some((inst, _)) = self.origin(offset) else { return Purpose::Frame };
        let dfg = &self.compiled.optimized.dfg;
        match dfg.insts[inst].opcode() {
            Opcode::ReturnCall | Opcode::ReturnCallIndirect => Purpose::TailCall,
            Opcode::BrTable => Purpose::JumpTable { entries: edges(dfg, inst).len() },
            opcode if opcode.is_return() => Purpose::Frame,
            _ => Purpose::Other,
        }
    }

    fn landing_pads(&self, return_address: u64) -> SmallVec<[u64; 2]> {
        let handlers = self.handlers.get(&return_address).copied().unwrap_or_default().iter();
        let offsets = handlers.filter_map(|handler| match *handler {
            Handler::Tag(_, offset) | Handler::Default(offset) => Some(u64::from(offset)),
            Handler::Context(_) => None,
        });
        offsets.collect()
    }
}
