//! Each machine's registers: their names, their part in calls, and where qemu has them.
//!
//! A register goes by its DWARF number throughout.

mod aarch64;
mod arm;
mod riscv;
mod x86;

pub(crate) use aarch64::AArch64;
pub(crate) use arm::Arm;
pub(crate) use riscv::RiscV;
pub(crate) use x86::X86;

/// What a judge needs to read and overwrite the registers of a running program.
pub(crate) trait Registers: Sync {
    /// The register that has this name in MIR.
    fn named(&self, name: &str) -> Option<Register>;

    /// Whether the register of this name always reads as zero.
    fn is_zero(&self, _name: &str) -> bool {
        false
    }

    fn bytes(&self, number: u16) -> usize;

    fn stack_pointer(&self) -> u16;

    fn program_counter(&self) -> u16;

    /// The register in which a call leaves the return address, unless it pushes that.
    fn link_register(&self) -> Option<u16>;

    /// The bytes that a call pushes.
    fn return_address_bytes(&self) -> u64;

    /// The registers that the entry values of a function may name.
    fn entry_registers(&self) -> Vec<u16>;

    /// Whether a callee is free to overwrite a register.
    fn is_scratch(&self, number: u16) -> bool;

    /// Where qemu's gdb stub has a register.
    fn in_qemu(&self, number: u16) -> Option<InQemu>;

    /// The scratch registers as integers that gdb can assign to, each with its width in bits.
    fn scratch_in_gdb(&self) -> Vec<(String, u32)>;

    /// A target description for gdb to use in place of qemu's.
    fn gdb_description(&self) -> Option<String> {
        None
    }
}

/// Some bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register {
    pub(crate) number: u16,
    pub(crate) shift: u32,
    pub(crate) bits: u32,
}

impl Register {
    fn low(number: u16, bits: u32) -> Register {
        Register { number, shift: 0, bits }
    }

    /// Reads a name such as `r4`, in a bank whose register 0 has the number `first`.
    fn in_bank(name: &str, prefix: &str, first: u16, bits: u32) -> Option<Register> {
        Some(Register::low(first + name.strip_prefix(prefix)?.parse::<u16>().ok()?, bits))
    }
}

/// Where a register's bytes start in a reply of the gdb remote protocol.
#[derive(Clone, Copy)]
pub(crate) enum InQemu {
    /// In the reply to `g`, which has all the core registers.
    Core { offset: usize },
    /// In the reply to `p` for the register that qemu gives this number.
    Single { number: u16, offset: usize },
}
