//! The registers of AArch64.

use super::{InQemu, Register, Registers};

const LR: u16 = 30;
const SP: u16 = 31;
const PC: u16 = 32;
const V0: u16 = 64;

/// qemu's number of `v0`, or of `z0`, which starts with it.
const QEMU_V0: u16 = 34;

pub(crate) struct AArch64;

impl Registers for AArch64 {
    fn named(&self, name: &str) -> Option<Register> {
        let banks = [
            ("x", 0, 64),
            ("w", 0, 32),
            ("q", V0, 128),
            ("d", V0, 64),
            ("s", V0, 32),
            ("h", V0, 16),
        ];
        match name {
            "fp" => Some(Register::low(29, 64)),
            "lr" => Some(Register::low(LR, 64)),
            "sp" => Some(Register::low(SP, 64)),
            _ => banks
                .into_iter()
                .find_map(|(prefix, first, bits)| Register::in_bank(name, prefix, first, bits)),
        }
    }

    fn is_zero(&self, name: &str) -> bool {
        matches!(name, "xzr" | "wzr")
    }

    fn bytes(&self, number: u16) -> usize {
        if number < V0 { 8 } else { 16 }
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
        (0..=8).chain(V0..V0 + 8).collect()
    }

    fn is_scratch(&self, number: u16) -> bool {
        matches!(number, 0..=18 | LR | V0..72 | 80..)
    }

    fn in_qemu(&self, number: u16) -> Option<InQemu> {
        Some(match number {
            ..=PC => InQemu::Core { offset: 8 * usize::from(number) },
            V0..96 => InQemu::Single { number: QEMU_V0 + (number - V0), offset: 0 },
            _ => return None,
        })
    }

    fn scratch_in_gdb(&self) -> Vec<(String, u32)> {
        // A write to `d0` would clear the rest of `v0`, which could then not be put back.
        let vectors = (0..8).chain(16..32).map(|n| format!("v{n}.d.u[0]"));
        (0..18).map(|n| format!("x{n}")).chain(vectors).map(|name| (name, 64)).collect()
    }
}
