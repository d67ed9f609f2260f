//! Most of a [`Disassembler`](crate::Disassembler), for a machine on which only loads and stores
//! touch memory and a call leaves its return address in a register.
//!
//! The target decodes one instruction at a time into [`Operation`]s. [`Machine::disassemble`] follows
//! the branches, and works out the frame and the effects.

mod frame;

use crate::{CallingConvention, DecodedInstruction, FunctionCode, Purpose};
use frame::Frame;
use smallvec::{SmallVec, smallvec};
use std::collections::{BTreeMap, BTreeSet};
use varloc_core::{Reg, RegisterFile, RegisterSet};

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// Its size in bytes.
    pub length: u8,
    /// What runs next.
    pub next: Next,
    /// Every write, in order.
    pub operations: Operations,
}

/// The writes of one instruction.
pub type Operations = SmallVec<[Operation; 3]>;

/// Where control goes after an instruction. Targets are offsets in the function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// To the instruction that follows.
    Following,
    /// To one of these. A return and a trap have none.
    OneOf(SmallVec<[u64; 2]>),
    /// To a function that returns.
    Call,
    /// To a function that does not return here.
    TailCall,
}

/// One write. Each `to` is a whole register, and each `from` is the part that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant names its fields")]
pub enum Operation {
    /// The register gets an unknown value.
    Def(Reg),
    /// `to = from + addend`, in as many bits as `from` has.
    Add { to: Reg, from: Reg, addend: i64 },
    /// `to = value`.
    Constant { to: Reg, value: u64 },
    /// `to = to & !mask | value`.
    Insert { to: Reg, mask: u64, value: u64 },
    /// `to = left + right`, or the difference, of whole registers.
    Sum { to: Reg, left: Reg, right: Reg, subtracts: bool },
    /// The low bytes of `to` get those of the memory.
    Load { to: Reg, memory: Memory },
    /// The memory gets the value of `from`, or else an unknown one.
    Store { from: Option<Reg>, memory: Memory },
    /// The return address gets a signature, or loses it.
    Sign { is_signed: bool },
}

/// The memory at `base + index + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// A whole register.
    pub base: Reg,
    /// What else is added.
    pub index: Index,
    /// In bytes.
    pub offset: i64,
    /// The size of the access, or the most that it can be.
    pub bytes: u16,
}

/// The part of an address that is neither its base nor a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// Nothing.
    None,
    /// A whole register.
    Register(Reg),
    /// Something else.
    Unknown,
}

/// The roles of a machine's registers. All are whole registers.
pub struct Roles<'a> {
    /// The stack pointer, the frame pointer, and then those in which the compiler forms large frame
    /// offsets and addresses.
    pub followed: [Reg; 5],
    /// Where the return address is on entry.
    pub link: Reg,
    /// The registers for integer arguments, in order.
    pub arguments: &'a [Reg],
    /// The callee-saved ones, with the frame pointer.
    pub saved: &'a [Reg],
    /// What a callee may overwrite.
    pub clobbered: RegisterSet,
}

/// Disassembles the functions of one machine.
pub struct Machine {
    /// For [`Disassembler::convention`](crate::Disassembler::convention).
    pub convention: CallingConvention,
    followed: [Reg; 5],
    /// The register of each unwind column.
    saved: Vec<Reg>,
}

struct Reached {
    decoded: Decoded,
    successors: SmallVec<[u64; 2]>,
    frame: Option<Frame>,
}

impl Machine {
    /// A machine whose saved registers all have DWARF numbers.
    pub fn new(registers: &RegisterFile, roles: Roles<'_>) -> Machine {
        let Roles { followed, link, arguments, saved, clobbered } = roles;
        let saved = [saved, &[link]].concat();
        let convention = CallingConvention {
            stack_pointer: followed[0],
            frame_pointer: followed[1],
            arguments: arguments.into(),
            clobbered,
            unwind_columns: saved.iter().filter_map(|&it| registers.dwarf_number(it)).collect(),
            return_address_column: registers.dwarf_number(link).unwrap_or_default(),
            entry_frame: Frame::on_entry(&saved).state(),
        };
        Machine { convention, followed, saved }
    }

    /// As [`Disassembler::disassemble`](crate::Disassembler::disassemble). `decode` reads the
    /// instruction at an offset.
    pub fn disassemble(
        &self,
        registers: &RegisterFile,
        code: &dyn FunctionCode,
        decode: impl Fn(u64) -> Option<Decoded>,
    ) -> Option<Vec<DecodedInstruction>> {
        let mut reached = BTreeMap::new();
        let mut pending = vec![0];
        while let Some(offset) = pending.pop() {
            if reached.contains_key(&offset) {
                continue;
            }
            let decoded = decode(offset)?;
            let end = offset + u64::from(decoded.length);
            let mut successors = match &decoded.next {
                Next::Following => smallvec![end],
                Next::OneOf(targets) => targets.clone(),
                Next::Call => code.landing_pads(end).into_iter().chain([end]).collect(),
                Next::TailCall => SmallVec::new(),
            };
            successors.sort_unstable();
            successors.dedup();
            pending.extend(&successors);
            reached.insert(offset, Reached { decoded, successors, frame: None });
        }
        let (offsets, mut reached): (Vec<_>, Vec<_>) = reached.into_iter().unzip();
        self.follow_frames(registers, code, &offsets, &mut reached)?;

        let instructions = offsets.into_iter().zip(reached).map(|(offset, it)| {
            let (Decoded { length, next, operations }, frame) = (it.decoded, it.frame?);
            Some(DecodedInstruction {
                bytes: offset..offset + u64::from(length),
                successors: it.successors,
                effects: operations.iter().filter_map(|it| frame.effect(self, it)).collect(),
                frame: frame.state(),
                is_call: next == Next::Call,
                is_tail_call: next == Next::TailCall,
                writes_memory: operations.iter().any(|it| matches!(it, Operation::Store { .. })),
            })
        });
        instructions.collect()
    }

    fn follow_frames(
        &self,
        registers: &RegisterFile,
        code: &dyn FunctionCode,
        offsets: &[u64],
        reached: &mut [Reached],
    ) -> Option<()> {
        reached[0].frame = Some(Frame::on_entry(&self.saved));
        let mut pending = BTreeSet::from([0]);
        while let Some(at) = pending.pop_first() {
            let Reached { decoded, successors, frame } = &reached[at];
            let (mut frame, end) = (frame.clone()?, offsets[at] + u64::from(decoded.length));
            let restores = matches!(code.purpose(offsets[at]), Purpose::Frame | Purpose::TailCall);
            frame.run(self, registers, &decoded.operations, restores);
            let mut popped = 0;
            if decoded.next == Next::Call {
                frame.call();
                popped = self.popped(registers, &frame, &reached[at + 1..]);
            }
            for successor in successors.clone() {
                // A handler starts with the stack as it was before the call.
                let arriving = frame.clone().raised(if successor == end { popped } else { 0 });
                let next = offsets.binary_search(&successor).ok()?;
                let own = &mut reached[next].frame;
                let met = own.as_ref().map_or_else(|| arriving.clone(), |it| it.meet(&arriving));
                if own.as_ref() != Some(&met) {
                    *own = Some(met);
                    pending.insert(next);
                }
            }
        }
        Some(())
    }

    /// The bytes that a callee took off the stack, which the code after the call takes again at once.
    fn popped(&self, registers: &RegisterFile, frame: &Frame, after: &[Reached]) -> i64 {
        const MAX_INSTRUCTIONS: usize = 3;
        let mut later = frame.clone();
        let straight = after.iter().take_while(|it| it.decoded.next == Next::Following);
        let lowered = straight.take(MAX_INSTRUCTIONS).find_map(|it| {
            later.run(self, registers, &it.decoded.operations, false);
            Some(frame.stack_pointer()? - later.stack_pointer()?).filter(|&it| it != 0)
        });
        lowered.unwrap_or(0).max(0)
    }
}
