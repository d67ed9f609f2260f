//! The registers of RV64 with the D extension.

use super::{InQemu, Register, Registers};

const F0: u16 = 32;
/// DWARF has no number for it.
const PC: u16 = u16::MAX;

/// qemu's number of `f0`.
const QEMU_F0: u16 = 33;

pub(crate) struct RiscV;

impl Registers for RiscV {
    fn named(&self, name: &str) -> Option<Register> {
        match name.split_once('_') {
            None => Register::in_bank(name, "x", 0, 64),
            Some((name, "d")) => Register::in_bank(name, "f", F0, 64),
            Some((name, "f")) => Register::in_bank(name, "f", F0, 32),
            Some(_) => None,
        }
    }

    fn is_zero(&self, name: &str) -> bool {
        name == "x0"
    }

    fn bytes(&self, _: u16) -> usize {
        8
    }

    fn stack_pointer(&self) -> u16 {
        2
    }

    fn program_counter(&self) -> u16 {
        PC
    }

    fn link_register(&self) -> Option<u16> {
        Some(1)
    }

    fn return_address_bytes(&self) -> u64 {
        0
    }

    fn entry_registers(&self) -> Vec<u16> {
        (10..18).chain(F0 + 10..F0 + 18).collect()
    }

    fn is_scratch(&self, number: u16) -> bool {
        !matches!(number, 2..=4) && !matches!(number % 32, 8 | 9 | 18..=27)
    }

    fn in_qemu(&self, number: u16) -> Option<InQemu> {
        Some(match number {
            ..F0 => InQemu::Core { offset: 8 * usize::from(number) },
            PC => InQemu::Core { offset: 8 * 32 },
            F0..64 => InQemu::Single { number: QEMU_F0 + (number - F0), offset: 0 },
            _ => return None,
        })
    }

    fn scratch_in_gdb(&self) -> Vec<(String, u32)> {
        // gdb has no integer view of the floating-point registers.
        (2..32).filter(|&n| self.is_scratch(n)).map(|n| (format!("x{n}"), 64)).collect()
    }
}
