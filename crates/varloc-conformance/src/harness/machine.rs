//! What the checks know of the machines that they run programs on. None of it is from a target crate.

use crate::harness::tools::{QEMU, QEMU_X86};
use anyhow::Result;
use std::io::Read;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    Arm,
    X86,
}

/// Some bits of a register, which goes by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register {
    pub(crate) number: u16,
    pub(crate) shift: u32,
    pub(crate) bits: u32,
}

/// The DWARF numbers of ARM's `lr`, `s0` and `d0`, and of x86's `xmm0`.
pub(crate) const LR: u16 = 14;
pub(crate) const S0: u16 = 64;
pub(crate) const D0: u16 = 256;
pub(crate) const XMM0: u16 = 17;

impl Machine {
    /// The machine of an ELF file.
    pub(crate) fn of(file: &Path) -> Result<Machine> {
        let mut header = [0; 20];
        std::fs::File::open(file)?.read_exact(&mut header)?;
        let is_x86 = u16::from_le_bytes([header[18], header[19]]) == object::elf::EM_X86_64.0;
        Ok(if is_x86 { Machine::X86 } else { Machine::Arm })
    }

    /// The flag that asks clang for it.
    pub(crate) const fn target(self) -> &'static str {
        match self {
            Machine::Arm => "--target=armv7a-linux-gnueabihf",
            Machine::X86 => "--target=x86_64-linux-gnu",
        }
    }

    /// With these, llc stops at the final MIR, and its own analysis is off.
    pub(crate) const fn mir_flags(self) -> [&'static str; 3] {
        let stop = match self {
            Machine::Arm => "-stop-after=arm-low-overhead-loops",
            Machine::X86 => "-stop-after=stack-frame-layout",
        };
        [stop, "-livedebugvalues-input-bb-limit=0", "-livedebugvalues-input-dbg-value-limit=0"]
    }

    pub(crate) fn qemu(self) -> Command {
        Command::new(if self == Machine::Arm { QEMU } else { QEMU_X86 })
    }

    pub(crate) fn address_bits(self) -> u32 {
        if self == Machine::Arm { 32 } else { 64 }
    }

    pub(crate) fn stack_pointer(self) -> u16 {
        if self == Machine::Arm { 13 } else { 7 }
    }

    /// The bytes that a call pushes.
    pub(crate) fn return_address_bytes(self) -> u64 {
        if self == Machine::Arm { 0 } else { 8 }
    }

    pub(crate) fn register_bytes(self, number: u16) -> usize {
        match (self, number) {
            (Machine::Arm, ..D0) => 4,
            (Machine::X86, XMM0..) => 16,
            _ => 8,
        }
    }

    /// The registers that may hold something of interest on entry.
    pub(crate) fn entry_registers(self) -> Vec<u16> {
        match self {
            Machine::Arm => (0..16).chain(S0..S0 + 16).chain(D0..D0 + 8).collect(),
            Machine::X86 => (0..16).chain(XMM0..XMM0 + 8).collect(),
        }
    }

    /// Whether a callee is free to overwrite a register.
    pub(crate) fn is_scratch(self, number: u16) -> bool {
        match self {
            Machine::Arm => matches!(number, 0..=3 | 12 | LR | S0..80 | D0..264 | 272..),
            Machine::X86 => !matches!(number, 3 | 6 | 7 | 12..=15),
        }
    }

    /// The register that has this name in MIR.
    pub(crate) fn register(self, name: &str) -> Option<Register> {
        let low = |number, bits| Some(Register { number, shift: 0, bits });
        let numbered = |prefix, first: u16, bits| {
            low(first + name.strip_prefix(prefix)?.parse::<u16>().ok()?, bits)
        };
        if self == Machine::Arm {
            return match name {
                "sp" => low(self.stack_pointer(), 32),
                "lr" => low(LR, 32),
                _ => numbered("r", 0, 32).or(numbered("s", S0, 32)).or(numbered("d", D0, 64)),
            };
        }
        const NAMES: [(&str, u32, u32); 5] = [
            ("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15", 0, 64),
            ("eax edx ecx ebx esi edi ebp esp r8d r9d r10d r11d r12d r13d r14d r15d", 0, 32),
            ("ax dx cx bx si di bp sp r8w r9w r10w r11w r12w r13w r14w r15w", 0, 16),
            ("al dl cl bl sil dil bpl spl r8b r9b r10b r11b r12b r13b r14b r15b", 0, 8),
            ("ah dh ch bh", 8, 8),
        ];
        let general = NAMES.iter().find_map(|&(names, shift, bits)| {
            let number = names.split(' ').position(|it| it == name)? as u16;
            Some(Register { number, shift, bits })
        });
        general.or(numbered("xmm", XMM0, 128))
    }
}

/// The command that runs an executable.
pub(crate) fn run(executable: &Path) -> Result<Command> {
    let mut qemu = Machine::of(executable)?.qemu();
    qemu.arg(executable);
    Ok(qemu)
}
