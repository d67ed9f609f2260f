//! x86-64 machine code as Cranelift emits it. No other module names a register or an opcode.

mod abi;
mod decode;
mod effects;
mod frame;
mod registers;
mod unwind;

pub(crate) use abi::{argument_registers, parameter_places, result_place};
pub(crate) use decode::{Code, Instruction, decode};
pub(crate) use effects::Effect;
pub(crate) use registers::Registers;
pub(crate) use unwind::UnwindTable;
