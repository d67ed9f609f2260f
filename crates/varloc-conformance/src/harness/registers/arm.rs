//! The registers of 32-bit ARM with VFP.

use super::{InQemu, Register, Registers};

const SP: u16 = 13;
const LR: u16 = 14;
const PC: u16 = 15;
const S0: u16 = 64;
const D0: u16 = 256;

/// qemu's number of `d0`.
const QEMU_D0: u16 = 26;

pub(crate) struct Arm;

impl Registers for Arm {
    fn named(&self, name: &str) -> Option<Register> {
        let in_bank = |prefix, first, bits| Register::in_bank(name, prefix, first, bits);
        match name {
            "sp" => Some(Register::low(SP, 32)),
            "lr" => Some(Register::low(LR, 32)),
            _ => in_bank("r", 0, 32).or(in_bank("s", S0, 32)).or(in_bank("d", D0, 64)),
        }
    }

    fn bytes(&self, number: u16) -> usize {
        if number < D0 { 4 } else { 8 }
    }

    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn program_counter(&self) -> u16 {
        PC
    }

    fn link_register(&self) -> Option<u16> {
        Some(LR)
    }

    fn return_address_bytes(&self) -> u64 {
        0
    }

    fn entry_registers(&self) -> Vec<u16> {
        (0..16).chain(S0..S0 + 16).chain(D0..D0 + 8).collect()
    }

    fn is_scratch(&self, number: u16) -> bool {
        matches!(number, 0..=3 | 12 | LR | S0..80 | D0..264 | 272..)
    }

    fn in_qemu(&self, number: u16) -> Option<InQemu> {
        Some(match number {
            ..=PC => InQemu::Core { offset: 4 * usize::from(number) },
            S0..96 => InQemu::Single {
                number: QEMU_D0 + (number - S0) / 2,
                offset: 4 * usize::from(number % 2),
            },
            D0..288 => InQemu::Single { number: QEMU_D0 + (number - D0), offset: 0 },
            _ => return None,
        })
    }

    fn scratch_in_gdb(&self) -> Vec<(String, u32)> {
        let core = [0, 1, 2, 3, 12].map(|n| (format!("r{n}"), 32));
        core.into_iter().chain((0..8).map(|n| (format!("d{n}.u64"), 64))).collect()
    }
}
