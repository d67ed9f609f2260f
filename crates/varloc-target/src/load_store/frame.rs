//! Follows the registers that point into the frame, and the caller's saved values.

use super::{Index, Machine, Memory, Operation};
use crate::{Effect, FrameState, SavedValue, Storage};
use std::sync::Arc;
use varloc_core::{Reg, RegisterFile};

const WORD: u16 = 8;

/// What a followed register holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Constant(i64),
    /// An address in the frame, with its offset if that is known.
    Frame(Option<i64>),
    Nothing,
}

impl Known {
    fn plus(self, other: Known) -> Known {
        match (self, other) {
            (Known::Constant(a), Known::Constant(b)) => Known::Constant(a.wrapping_add(b)),
            (Known::Frame(at), Known::Constant(by)) | (Known::Constant(by), Known::Frame(at)) => {
                Known::Frame(at.map(|at| at.wrapping_add(by)))
            }
            (Known::Frame(_), _) | (_, Known::Frame(_)) => Known::Frame(None),
            _ => Known::Nothing,
        }
    }

    fn offset(self) -> Option<i64> {
        if let Known::Frame(offset) = self { offset } else { None }
    }
}

/// The frame before an instruction runs.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Frame {
    /// For each of [`Machine::followed`].
    known: [Known; 5],
    /// For each of [`Machine::saved`].
    saved: Arc<[SavedValue]>,
    /// A bit for each of those whose own register has the caller's value, even if the frame does too.
    intact: u64,
    is_signed: bool,
}

impl Frame {
    pub(super) fn on_entry(saved: &[Reg]) -> Frame {
        let mut known = [Known::Nothing; 5];
        known[0] = Known::Frame(Some(0));
        let saved = saved.iter().copied().map(SavedValue::InRegister).collect();
        Frame { known, saved, intact: u64::MAX, is_signed: false }
    }

    pub(super) fn state(&self) -> FrameState {
        FrameState {
            stack_pointer: self.stack_pointer(),
            frame_pointer: self.known[1].offset(),
            saved: self.saved.clone(),
            is_return_address_signed: self.is_signed,
        }
    }

    pub(super) fn stack_pointer(&self) -> Option<i64> {
        self.known[0].offset()
    }

    pub(super) fn raised(mut self, bytes: i64) -> Frame {
        self.known[0] = self.known[0].plus(Known::Constant(bytes));
        self
    }

    /// What both frames agree on.
    pub(super) fn meet(&self, other: &Frame) -> Frame {
        let known = std::array::from_fn(|at| match (self.known[at], other.known[at]) {
            (one, other) if one == other => one,
            (Known::Frame(_), Known::Frame(_)) => Known::Frame(None),
            _ => Known::Nothing,
        });
        let common = |(&one, &other)| if one == other { one } else { SavedValue::Lost };
        let saved = match self.saved == other.saved {
            true => self.saved.clone(),
            false => self.saved.iter().zip(&*other.saved).map(common).collect(),
        };
        Frame { known, saved, intact: self.intact & other.intact, is_signed: self.is_signed }
    }

    /// The operation, in terms that are common to all machines.
    pub(super) fn effect(&self, machine: &Machine, operation: &Operation) -> Option<Effect> {
        let slot = |memory: Memory| {
            let offset = self.address(machine, memory).offset()?.try_into().ok()?;
            Some(Storage::Stack { offset, bytes: memory.bytes })
        };
        let copy = |to, from| Effect::Add { to, from, addend: 0 };
        Some(match *operation {
            Operation::Def(to) | Operation::Insert { to, .. } | Operation::Sum { to, .. } => {
                Effect::Def(to)
            }
            Operation::Add { to, from, addend } => {
                Effect::Add { to: Storage::Reg(to), from: Storage::Reg(from), addend }
            }
            Operation::Constant { to, value } => Effect::Constant { to, value },
            Operation::Load { to, memory } => {
                slot(memory).map_or(Effect::Def(to), |from| copy(Storage::Reg(to), from))
            }
            Operation::Store { from, memory } => match slot(memory).zip(from) {
                Some((to, from)) => copy(to, Storage::Reg(from)),
                // Spill slots and arguments are never reached through another register.
                None => Effect::Store(match self.address(machine, memory) {
                    Known::Frame(Some(at)) => at..at.saturating_add(memory.bytes.into()),
                    Known::Frame(None) => i32::MIN.into()..i32::MAX.into(),
                    _ => return None,
                }),
            },
            Operation::Sign { .. } => Effect::Def(*machine.saved.last()?),
        })
    }

    /// `restores` is true in a prologue or an epilogue, where a load restores a saved register.
    pub(super) fn run(
        &mut self,
        machine: &Machine,
        registers: &RegisterFile,
        operations: &[Operation],
        restores: bool,
    ) {
        for &operation in operations {
            let get = |register| self.get(machine, register);
            let (to, value) = match operation {
                Operation::Def(to) => (to, Known::Nothing),
                Operation::Add { to, from, addend } => {
                    (to, get(from).plus(Known::Constant(addend)))
                }
                Operation::Constant { to, value } => (to, Known::Constant(value as i64)),
                Operation::Insert { to, mask, value } => match get(to) {
                    Known::Constant(old) => {
                        (to, Known::Constant(old & !mask as i64 | value as i64))
                    }
                    _ => (to, Known::Nothing),
                },
                Operation::Sum { to, left, right, subtracts } => match (get(right), subtracts) {
                    (right, false) => (to, get(left).plus(right)),
                    (Known::Constant(by), _) => {
                        (to, get(left).plus(Known::Constant(by.wrapping_neg())))
                    }
                    _ => (to, get(left).plus(Known::Nothing)),
                },
                Operation::Load { to, memory } => {
                    let offset = self.address(machine, memory).offset().filter(|_| restores);
                    self.load(machine, to, offset);
                    continue;
                }
                Operation::Store { from, memory } => {
                    if let Some(offset) = self.address(machine, memory).offset() {
                        let from = from.filter(|_| memory.bytes >= WORD);
                        self.store(machine, registers, from, offset);
                    }
                    continue;
                }
                Operation::Sign { is_signed } => {
                    self.is_signed = is_signed;
                    continue;
                }
            };
            self.set(machine, to, value);
        }
    }

    /// A callee keeps the stack pointer and the frame pointer.
    pub(super) fn call(&mut self) {
        self.known[2..].fill(Known::Nothing);
    }

    fn get(&self, machine: &Machine, register: Reg) -> Known {
        let at = machine.followed.iter().position(|&it| it == register);
        at.map_or(Known::Nothing, |at| self.known[at])
    }

    fn address(&self, machine: &Machine, memory: Memory) -> Known {
        let index = match memory.index {
            Index::None => Known::Constant(0),
            Index::Register(register) => self.get(machine, register),
            Index::Unknown => Known::Nothing,
        };
        self.get(machine, memory.base).plus(index).plus(Known::Constant(memory.offset))
    }

    fn set(&mut self, machine: &Machine, register: Reg, value: Known) {
        if let Some(at) = machine.followed.iter().position(|&it| it == register) {
            self.known[at] = if at == 0 { Known::Frame(value.offset()) } else { value };
        }
        if let Some(column) = machine.saved.iter().position(|&it| it == register) {
            self.intact &= !(1 << column);
            if self.saved[column] == SavedValue::InRegister(register) {
                Arc::make_mut(&mut self.saved)[column] = SavedValue::Lost;
            }
        }
    }

    fn load(&mut self, machine: &Machine, to: Reg, offset: Option<i64>) {
        self.set(machine, to, Known::Nothing);
        if let Some(column) = machine.saved.iter().position(|&it| it == to)
            && offset.map(SavedValue::At) == Some(self.saved[column])
        {
            Arc::make_mut(&mut self.saved)[column] = SavedValue::InRegister(to);
            self.intact |= 1 << column;
        }
    }

    /// A frame that grows for a tail call's arguments saves the return address a second time.
    fn store(&mut self, machine: &Machine, registers: &RegisterFile, from: Option<Reg>, at: i64) {
        for (column, &register) in machine.saved.iter().enumerate() {
            let is_intact = self.intact >> column & 1 != 0;
            let now = if is_intact && from.is_some_and(|it| registers.overlap(it, register)) {
                SavedValue::At(at)
            } else if self.saved[column] != SavedValue::At(at) {
                continue;
            } else if is_intact {
                SavedValue::InRegister(register)
            } else {
                SavedValue::Lost
            };
            Arc::make_mut(&mut self.saved)[column] = now;
        }
    }
}
