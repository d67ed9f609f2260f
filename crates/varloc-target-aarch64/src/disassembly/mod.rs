//! Reads a function's control flow, effects and frame from its bytes, for hosts that give only
//! machine code.

mod decode;
mod memory;

use crate::registers::Registers;
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::load_store::{Machine, Roles};
use varloc_target::{
    CallingConvention, DecodedInstruction, Disassembler, FunctionCode, PassedValue, RegisterClass,
    Signature, Storage,
};

const ARGUMENT_REGISTERS: usize = 8;

/// A64 code without scalable vectors, with the AAPCS64 or Apple's variant of it.
pub struct AArch64Disassembler {
    registers: Registers,
    machine: Machine,
}

impl AArch64Disassembler {
    /// For `aarch64` triples.
    pub fn new() -> AArch64Disassembler {
        let registers = Registers::new();
        let Registers { file, general: x, vectors, stack_pointer, .. } = &registers;
        let halves = vectors[8..16].iter().filter_map(|&it| registers.low(it, 64));
        let roles = Roles {
            followed: [*stack_pointer, x[29], x[16], x[17], x[17]],
            link: x[30],
            arguments: &x[..ARGUMENT_REGISTERS],
            saved: &[&x[19..30], &vectors[8..16]].concat(),
            clobbered: RegisterSet::all_but(file, x[19..30].iter().copied().chain(halves)),
        };
        AArch64Disassembler { machine: Machine::new(file, roles), registers }
    }

    /// The places of values that are passed or returned, while the two conventions agree on them.
    fn places(&self, signature: &Signature, values: &[PassedValue]) -> Vec<Storage> {
        let (mut general, mut vector) = (if signature.allows_tail_calls { 2 } else { 0 }, 0);
        let mut stack = Some(0);
        let places = values.iter().map_while(|value| {
            let (next, bank) = match value.class? {
                RegisterClass::Integer if value.bytes == 16 => {
                    let pair = format!("x{general}_x{}", general + 1);
                    general += 2;
                    let pair = self.registers.file.find(&pair);
                    return pair.filter(|_| general <= ARGUMENT_REGISTERS).map(Storage::Reg);
                }
                RegisterClass::Integer => (&mut general, &self.registers.general),
                _ => (&mut vector, &self.registers.vectors),
            };
            *next += 1;
            if *next <= ARGUMENT_REGISTERS {
                return Some(Storage::Reg(bank[*next - 1]));
            }
            // Apple's convention packs narrow values.
            let offset = stack.filter(|_| value.bytes <= 8)?;
            stack = (value.bytes == 8).then_some(offset + 8);
            Some(Storage::Stack { offset, bytes: value.bytes as u16 })
        });
        places.collect()
    }
}

impl Default for AArch64Disassembler {
    fn default() -> AArch64Disassembler {
        AArch64Disassembler::new()
    }
}

impl Disassembler for AArch64Disassembler {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn convention(&self) -> &CallingConvention {
        &self.machine.convention
    }

    fn register(&self, class: RegisterClass, encoding: u8) -> Option<Reg> {
        let Registers { general, vectors, .. } = &self.registers;
        let bank = if class == RegisterClass::Integer { general } else { vectors };
        bank.get(usize::from(encoding)).copied()
    }

    fn parameters(&self, signature: &Signature) -> Vec<Storage> {
        self.places(signature, &signature.parameters)
    }

    fn result(&self, signature: &Signature) -> Option<Storage> {
        self.places(signature, &signature.results).pop().filter(|_| signature.results.len() == 1)
    }

    fn result_address(&self) -> Option<Reg> {
        Some(self.registers.general[8])
    }

    fn disassemble(&self, code: &dyn FunctionCode) -> Option<Vec<DecodedInstruction>> {
        let decode = |offset| decode::decode(&self.registers, code, offset);
        self.machine.disassemble(&self.registers.file, code, decode)
    }
}
