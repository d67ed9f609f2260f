//! The AArch64 target, with the AAPCS64 and its variants on Apple's systems and Windows.
//!
//! ```
//! use varloc_target::{Action, Instruction, Operand, Target};
//!
//! let aarch64 = varloc_target_aarch64::AArch64::little_endian();
//! let [w8, x8] = ["w8", "x8"].map(|name| aarch64.registers().find(name).unwrap());
//!
//! // add w8, w8, #1: the low half can be undone, and the high half is lost.
//! let operands = [Operand::Def(w8), Operand::Use(w8), Operand::Immediate(1), Operand::Immediate(0)];
//! let description = aarch64.describe(&Instruction::new("ADDWri", &operands));
//! assert_eq!(description.actions[..], [Action::Add { to: x8, from: w8, addend: 1 }]);
//! ```

mod code;
mod compute;
mod describe;
mod disassembly;
mod opcodes;
mod registers;

pub use disassembly::AArch64Disassembler;

use registers::Registers;
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::RelocationKind::Absolute;
use varloc_target::{
    Abi, BitRange, Comparison, Computed, DataAddress, Decoded, Description, FrameError,
    FrameLayout, FramePointer, FrameRegisters, FrameRequest, Instruction, InstructionSet, Machine,
    Relocation, RelocationType, Site, Target, Written,
};

const EM_AARCH64: u16 = 183;
const R_AARCH64_ABS64: RelocationType = Absolute.numbered(8, 257);
const R_AARCH64_ABS32: RelocationType = Absolute.numbered(4, 258);
const STACK_ALIGNMENT: u64 = 16;

/// The target.
pub struct AArch64 {
    registers: Registers,
    abi: Abi,
    masks: Vec<(&'static str, RegisterSet)>,
}

impl AArch64 {
    /// For `aarch64` and `arm64` triples.
    pub fn little_endian() -> AArch64 {
        let registers = Registers::new();
        let mut abi = Abi::new(EM_AARCH64, 64, registers.stack_pointer);
        // Linkers take no thread-local offset in debug sections.
        abi.elf_relocations = &[R_AARCH64_ABS64, R_AARCH64_ABS32];
        abi.stack_alignment = STACK_ALIGNMENT;
        abi.expands_constants = true;
        abi.zero_registers = registers.zeros.into();
        abi.frame_registers = vec![registers.general[29], registers.general[19]];
        abi.entry_values = registers.general[..8].into();
        AArch64 { abi, masks: registers.call_masks(), registers }
    }

    /// The target, if the triple is an AArch64 one with 64-bit addresses.
    pub fn for_machine(machine: &Machine<'_>) -> Option<AArch64> {
        let name = machine.architecture();
        let is_ours = matches!(name, "aarch64" | "aarch64_be" | "arm64" | "arm64e");
        let mut target =
            (is_ours && !machine.triple.contains("ilp32")).then(AArch64::little_endian)?;
        target.abi.big_endian = name.ends_with("_be");
        // A leaf function may use this much without moving the stack pointer.
        target.abi.red_zone_bytes = if machine.triple.contains("-apple-") { 128 } else { 0 };
        Some(target)
    }
}

impl Target for AArch64 {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        let general = &self.registers.general;
        let machine = FrameRegisters {
            stack: self.registers.stack_pointer,
            frame: general[29],
            frame_pointer: FramePointer::AtItsSave,
            base: general[19],
            link: general[30],
            word: 8,
            alignment: STACK_ALIGNMENT,
        };
        FrameLayout::downward(request, &machine)
    }

    fn describes_instructions(&self) -> bool {
        true
    }

    fn subregister(&self, index: u32) -> Option<BitRange> {
        let bits = match index {
            1 => 8,
            3 => 64,
            9 => 16,
            18 | 20 => 32,
            _ => return None,
        };
        Some(BitRange { offset: 0, bits })
    }

    fn meant_bits(&self, register: Reg) -> BitRange {
        let is_plain = self.registers.low(register, 8).is_some();
        BitRange { offset: 0, bits: if is_plain { self.registers.file.bits(register) } else { 0 } }
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        // The systems' variants of a convention keep at least what it does.
        let convention = mask.split_once("aarch64_")?.1;
        let convention = convention.strip_suffix("_scs").unwrap_or(convention);
        let known =
            self.masks.iter().find(|(names, _)| names.split(' ').any(|it| it == convention));
        known.map(|(_, set)| set)
    }

    fn scratch_registers(&self) -> Option<&RegisterSet> {
        self.masks.first().map(|(_, set)| set)
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        describe::describe(&self.registers, instruction)
    }

    fn compute(&self, instruction: &Instruction<'_>) -> Option<Computed> {
        compute::computed(&self.registers, instruction)
    }

    fn decode(&self, code: &[u8], _set: InstructionSet) -> Option<Decoded> {
        code::word(code).map(|word| Decoded::new(4, word))
    }

    fn compare<'a>(&self, written: &Written<'a, '_>, site: &Site<'_>) -> Comparison<'a> {
        code::compare(written, site)
    }

    fn data_address(&self, relocation: &Relocation, _data: &[u8]) -> Option<DataAddress> {
        code::in_data(relocation)
    }
}
