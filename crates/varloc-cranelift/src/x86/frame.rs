//! Follows the stack pointer, the frame pointer and the saved registers through the code.
//!
//! Offsets count from the call frame address, which is the caller's stack pointer before the call
//! and also serves as the frame base.

use super::Registers;
use super::registers::CALLEE_SAVED;
use iced_x86::{Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, Register};
use varloc_core::{Location, Operand, Source};

const WORD: i64 = 8;

/// The frame before an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    stack_pointer: Option<i64>,
    frame_pointer: Option<i64>,
    /// Where the caller's value of each of [`CALLEE_SAVED`] is, and last the return address.
    pub(super) saved: [Saved; 7],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Saved {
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

    /// A register, and what to add to it to get the call frame address.
    pub(super) fn anchor(&self) -> Option<(Register, i64)> {
        [Register::RBP, Register::RSP].into_iter().find_map(|it| Some((it, -self.pointer(it)?)))
    }

    pub(crate) fn base(&self, registers: &Registers) -> Option<Location> {
        let (register, distance) = self.anchor()?;
        let register = Source::Register(registers.exact(register)?);
        Some(Location::of(Operand::new(register, 64).plus(distance)))
    }

    /// The offset of the lowest byte of the function's frame, while it has one of this size.
    pub(crate) fn bottom(&self, size: u32) -> Option<i64> {
        let bottom = self.frame_pointer? - i64::from(size);
        (self.stack_pointer == Some(bottom)).then_some(bottom)
    }

    /// The offset of the instruction's memory operand, if that is a known place in the frame.
    pub(super) fn address(&self, inst: &Instruction) -> Option<i64> {
        let base =
            self.pointer(inst.memory_base()).filter(|_| inst.memory_index() == Register::None);
        Some(base?.wrapping_add(inst.memory_displacement64() as i64))
    }

    /// The frame after an instruction. `size` is the whole frame's, below the frame pointer.
    /// `is_frame_code` tells the code that makes or ends the frame from code that only reads it.
    pub(super) fn after(
        &self,
        inst: &Instruction,
        info: &InstructionInfo,
        next: Option<&Instruction>,
        size: u32,
        is_frame_code: bool,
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
                let popped = next.and_then(lowering).filter(|_| self.bottom(size).is_some());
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
            (Mnemonic::Mov, ..) if inst.op1_kind() == OpKind::Memory && is_frame_code => {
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
