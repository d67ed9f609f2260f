//! Follows the stack pointer, the frame pointer and the saved registers through the code.
//!
//! Offsets count from the canonical frame address, which is the caller's stack pointer before the call
//! and also serves as the frame base.

use crate::registers::Registers;
use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register};
use varloc_target::{FrameState, SavedValue};

const WORD: i64 = crate::frame::WORD as i64;

pub(super) const CALLEE_SAVED: [Register; 6] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

/// The frame before an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    stack_pointer: Option<i64>,
    frame_pointer: Option<i64>,
    /// Where the caller's value of each of [`CALLEE_SAVED`] is, and last the return address.
    saved: [Saved; 7],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Saved {
    InRegister(Register),
    At(i64),
    Lost,
}

pub(super) fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

impl Frame {
    pub(super) fn on_entry() -> Frame {
        let saved = std::array::from_fn(|index| {
            CALLEE_SAVED.get(index).map_or(Saved::At(-WORD), |&it| Saved::InRegister(it))
        });
        Frame { stack_pointer: Some(-WORD), frame_pointer: None, saved }
    }

    /// What both frames agree on.
    pub(super) fn meet(self, other: Frame) -> Frame {
        Frame {
            stack_pointer: self.stack_pointer.filter(|_| self.stack_pointer == other.stack_pointer),
            frame_pointer: self.frame_pointer.filter(|_| self.frame_pointer == other.frame_pointer),
            saved: std::array::from_fn(|at| match self.saved[at] == other.saved[at] {
                true => self.saved[at],
                false => Saved::Lost,
            }),
        }
    }

    /// Where the register points.
    pub(super) fn pointer(&self, register: Register) -> Option<i64> {
        match register {
            Register::RSP => self.stack_pointer,
            Register::RBP => self.frame_pointer,
            _ => None,
        }
    }

    /// The same frame in terms that are common to all machines.
    pub(super) fn state(&self, registers: &Registers) -> FrameState {
        let saved = self.saved.map(|saved| match saved {
            Saved::InRegister(register) => SavedValue::InRegister(registers.general(register)),
            Saved::At(offset) => SavedValue::At(offset),
            Saved::Lost => SavedValue::Lost,
        });
        let Frame { stack_pointer, frame_pointer, .. } = *self;
        FrameState {
            stack_pointer,
            frame_pointer,
            saved: saved.into(),
            is_return_address_signed: false,
        }
    }

    /// Whether exactly `size` bytes are allocated below the frame pointer.
    fn has_size(&self, size: u32) -> bool {
        self.frame_pointer.is_some_and(|it| self.stack_pointer == Some(it - i64::from(size)))
    }

    /// The offset of the instruction's memory operand, if that is a known place in the frame.
    pub(super) fn address(&self, inst: &Instruction) -> Option<i64> {
        let base =
            self.pointer(inst.memory_base()).filter(|_| inst.memory_index() == Register::None);
        Some(base?.wrapping_add(inst.memory_displacement64() as i64))
    }

    /// The frame after an instruction. `size` is the whole frame's, below the frame pointer.
    /// `is_frame_code` is true in a prologue or an epilogue, where a load restores a register.
    pub(super) fn after(
        &self,
        inst: &Instruction,
        info: &InstructionInfo,
        next: Option<&Instruction>,
        size: u32,
        is_frame_code: impl Fn() -> bool,
    ) -> Frame {
        let mut after = *self;
        let moved = |by: i64| self.stack_pointer.map(|it| it + by);
        let written = info.used_registers().iter().filter(|it| writes(it.access()));
        for register in written.map(|it| it.register().full_register()) {
            after.overwrite(register);
        }
        let [to, from] = [0, 1].map(|operand| inst.op_register(operand));
        match (inst.mnemonic(), to, from) {
            (Mnemonic::Call, ..) => {
                // The bytes that a callee popped are taken again at once.
                let popped = next.and_then(lowering).filter(|_| self.has_size(size));
                after.stack_pointer = moved(popped.unwrap_or(0));
            }
            (Mnemonic::Push, ..) => {
                after.stack_pointer = moved(-WORD);
                after.store(to, moved(-WORD));
            }
            (Mnemonic::Pop, ..) => {
                after.stack_pointer = moved(WORD);
                after.load(to, self.stack_pointer);
            }
            (Mnemonic::Sub, Register::RSP, Register::None) => {
                // A loop of stack probes loses the pointer, and ends where it began.
                let whole = lowering(inst).filter(|&bytes| bytes == i64::from(size));
                let from = self.stack_pointer.or(whole.and(self.frame_pointer));
                after.stack_pointer = from.zip(lowering(inst)).map(|(from, bytes)| from - bytes);
            }
            (Mnemonic::Add, Register::RSP, Register::None) => {
                after.stack_pointer = immediate(inst).and_then(moved);
            }
            (Mnemonic::Mov, Register::RSP, Register::RBP) => {
                after.stack_pointer = self.frame_pointer
            }
            (Mnemonic::Mov, Register::RBP, Register::RSP) => {
                after.frame_pointer = self.stack_pointer
            }
            (Mnemonic::Mov, ..) if inst.op0_kind() == OpKind::Memory => {
                after.store(from, self.address(inst));
            }
            (Mnemonic::Mov, ..) if inst.op1_kind() == OpKind::Memory && is_frame_code() => {
                after.load(to, self.address(inst));
            }
            _ => {}
        }
        after
    }

    fn overwrite(&mut self, register: Register) {
        match register {
            Register::RSP => self.stack_pointer = None,
            Register::RBP => self.frame_pointer = None,
            _ => {}
        }
        self.relocate(Saved::InRegister(register), Saved::Lost);
    }

    fn store(&mut self, register: Register, offset: Option<i64>) {
        if let Some(offset) = offset {
            self.relocate(Saved::At(offset), Saved::Lost);
            self.relocate(Saved::InRegister(register), Saved::At(offset));
        }
    }

    /// An epilogue restores registers, and a tail call moves the return address through one.
    fn load(&mut self, register: Register, offset: Option<i64>) {
        if let Some(offset) = offset.filter(|_| register.is_gpr64()) {
            self.relocate(Saved::At(offset), Saved::InRegister(register));
        }
    }

    fn relocate(&mut self, from: Saved, to: Saved) {
        self.saved.iter_mut().filter(|saved| **saved == from).for_each(|saved| *saved = to);
    }
}

/// The second operand, if it is an immediate.
pub(super) fn immediate(inst: &Instruction) -> Option<i64> {
    inst.try_immediate(1).ok().map(|bits| bits as i64)
}

/// The bytes by which the instruction lowers the stack pointer, if it is a subtraction.
fn lowering(inst: &Instruction) -> Option<i64> {
    immediate(inst)
        .filter(|_| (inst.mnemonic(), inst.op0_register()) == (Mnemonic::Sub, Register::RSP))
}
