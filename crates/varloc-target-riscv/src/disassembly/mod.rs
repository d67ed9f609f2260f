//! Reads a function's control flow, effects and frame from its bytes, for hosts that give only
//! machine code.

mod compressed;
mod decode;
mod opcode;

use crate::registers::{Registers, SAVED};
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::load_store::{Machine, Roles};
use varloc_target::{
    CallingConvention, DecodedInstruction, Disassembler, FunctionCode, PassedValue, RegisterClass,
    Signature, Storage,
};

/// The numbers of `a0` to `a7`, and of `fa0` to `fa7`.
const ARGUMENTS: std::ops::Range<usize> = 10..18;

/// RV64 code with the LP64D calling convention, which no linker shortens.
pub struct RiscVDisassembler {
    registers: Registers,
    machine: Machine,
}

impl RiscVDisassembler {
    /// For `riscv64` triples.
    pub fn new() -> RiscVDisassembler {
        let registers = Registers::new(64);
        let Registers { file, general: x, floats, .. } = &registers;
        let saved = [SAVED.map(|it| x[it]), SAVED.map(|it| floats[it])].concat();
        // The psABI has `fs1` saved, but Cranelift's functions overwrite it.
        let kept = saved.iter().copied().filter(|&it| it != floats[9]);
        let roles = Roles {
            followed: [x[2], x[8], x[28], x[30], x[31]],
            link: x[1],
            arguments: &x[ARGUMENTS],
            saved: &saved,
            clobbered: RegisterSet::all_but(file, kept),
        };
        RiscVDisassembler { machine: Machine::new(file, roles), registers }
    }

    /// The places of values that are passed or returned, while they are certain.
    fn places(&self, values: &[PassedValue]) -> Vec<Storage> {
        let (mut general, mut floats, mut stack) = (ARGUMENTS, ARGUMENTS, (0..).step_by(8));
        let places = values.iter().map_while(|value| {
            let register = match (value.class?, value.bytes) {
                (RegisterClass::Integer, 16) => {
                    let pair = format!("x{}_x{}", general.next()?, general.next()?);
                    Some(self.registers.file.find(&pair)?)
                }
                (RegisterClass::Vector, _) | (_, 9..) => return None,
                (RegisterClass::Integer, _) => general.next().map(|it| self.registers.general[it]),
                (RegisterClass::Float, _) => Some(self.registers.floats[floats.next()?]),
            };
            let on_stack = || Some(Storage::Stack { offset: stack.next()?, bytes: 8 });
            register.map(Storage::Reg).or_else(on_stack)
        });
        places.collect()
    }
}

impl Default for RiscVDisassembler {
    fn default() -> RiscVDisassembler {
        RiscVDisassembler::new()
    }
}

impl Disassembler for RiscVDisassembler {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn convention(&self) -> &CallingConvention {
        &self.machine.convention
    }

    fn register(&self, class: RegisterClass, encoding: u8) -> Option<Reg> {
        let bank = match class {
            RegisterClass::Integer => &self.registers.general,
            RegisterClass::Float => &self.registers.floats,
            RegisterClass::Vector => return None,
        };
        bank.get(usize::from(encoding)).copied()
    }

    fn parameters(&self, signature: &Signature) -> Vec<Storage> {
        // Results that do not fit two registers get a hidden first parameter.
        let words = signature.results.iter().map(|it| match it.class {
            Some(RegisterClass::Integer | RegisterClass::Float) => it.bytes.div_ceil(8),
            _ => 3,
        });
        if words.sum::<u32>() > 2 { Vec::new() } else { self.places(&signature.parameters) }
    }

    fn result(&self, signature: &Signature) -> Option<Storage> {
        self.places(&signature.results).pop().filter(|_| signature.results.len() == 1)
    }

    fn disassemble(&self, code: &dyn FunctionCode) -> Option<Vec<DecodedInstruction>> {
        let decode = |offset| decode::decode(&self.registers, code, offset);
        self.machine.disassemble(&self.registers.file, code, decode)
    }
}
