//! The x86-64 target, with the System V calling convention.
//!
//! [`X86`] describes instructions by LLVM's opcodes, compares them with an object's code, and lays
//! out frames. [`X86Disassembler`] reads the same facts from the bytes of a function, for a host
//! such as Cranelift.
//!
//! ```
//! use varloc_target::{Action, Instruction, Operand, Target};
//!
//! let x86 = varloc_target_x86::X86::new();
//! let [eax, rax] = ["eax", "rax"].map(|name| x86.registers().find(name).unwrap());
//!
//! // inc eax: the low half can be undone, and the high half is lost.
//! let operands = [Operand::Def(eax), Operand::Use(eax)];
//! let description = x86.describe(&Instruction::new("INC32r", &operands));
//! assert_eq!(description.actions[..], [Action::Add { to: rax, from: eax, addend: 1 }]);
//! ```

mod code;
mod compute;
mod describe;
mod disassembly;
mod frame;
mod opcodes;
mod registers;

pub use disassembly::X86Disassembler;

use registers::Registers;
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::{
    Abi, BitRange, Comparison, Computed, DataAddress, Decoded, Description, FrameError,
    FrameLayout, FrameRequest, Instruction, InstructionSet, Machine, Relocation, RelocationKind,
    RelocationType, Site, Target, Written,
};

const EM_X86_64: u16 = 62;
const R_X86_64_64: RelocationType = RelocationKind::Absolute.numbered(8, 1);
const R_X86_64_32: RelocationType = RelocationKind::Absolute.numbered(4, 10);
const R_X86_64_DTPOFF64: RelocationType = RelocationKind::ThreadOffset.numbered(8, 17);

/// The target.
pub struct X86 {
    registers: Registers,
    abi: Abi,
    masks: Vec<(&'static str, RegisterSet)>,
    opcodes: opcodes::Table,
}

impl X86 {
    /// For `x86_64` triples.
    pub fn new() -> X86 {
        let registers = Registers::new();
        let mut abi = Abi::new(EM_X86_64, 64, registers.stack_pointer);
        abi.elf_relocations = &[R_X86_64_64, R_X86_64_32, R_X86_64_DTPOFF64];
        abi.stack_alignment = frame::STACK_ALIGNMENT;
        abi.return_address_bytes = frame::WORD;
        abi.red_zone_bytes = 128;
        abi.unwinder_pops_arguments = true;
        abi.frame_registers = vec![registers.frame_pointer, registers.base_pointer];
        abi.entry_values = registers.arguments().into();
        X86 { abi, masks: registers.call_masks(), registers, opcodes: opcodes::table() }
    }

    /// The target, if the triple has 64-bit addresses and the System V convention.
    pub fn for_machine(machine: &Machine<'_>) -> Option<X86> {
        let is_other = ["x32", "windows", "win32", "mingw", "cygwin", "uefi"]
            .iter()
            .any(|name| machine.triple.contains(name));
        (matches!(machine.architecture(), "x86_64" | "x86_64h" | "amd64") && !is_other)
            .then(X86::new)
    }
}

impl Default for X86 {
    fn default() -> X86 {
        X86::new()
    }
}

impl Target for X86 {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        frame::lay_out(&self.registers, request)
    }

    fn describes_instructions(&self) -> bool {
        true
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        self.masks.iter().find(|(name, _)| *name == mask).map(|(_, set)| set)
    }

    fn scratch_registers(&self) -> Option<&RegisterSet> {
        self.call_clobbers("csr_64")
    }

    fn subregister(&self, index: u32) -> Option<BitRange> {
        let (offset, bits) = match index {
            1 => (0, 8),
            2 => (8, 8),
            4 => (0, 16),
            6 => (0, 32),
            9 => (0, 128),
            10 => (0, 256),
            _ => return None,
        };
        Some(BitRange { offset, bits })
    }

    fn meant_bits(&self, register: Reg) -> BitRange {
        match self.registers.is_high_byte(register) {
            true => BitRange { offset: 8, bits: 8 },
            false => BitRange { offset: 0, bits: self.registers.file.bits(register) },
        }
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        let instruction = &describe::without_sled(instruction);
        describe::describe(&self.registers, self.opcodes.get(instruction.opcode), instruction)
    }

    fn compute(&self, instruction: &Instruction<'_>) -> Option<Computed> {
        compute::computed(&self.registers, instruction)
    }

    fn decode(&self, code: &[u8], _set: InstructionSet) -> Option<Decoded> {
        code::decode(code)
    }

    fn compare<'a>(&self, written: &Written<'a, '_>, site: &Site<'_>) -> Comparison<'a> {
        code::compare(written, site)
    }

    fn data_address(&self, relocation: &Relocation, _data: &[u8]) -> Option<DataAddress> {
        code::in_data(relocation)
    }

    fn instruction_alignment(&self, _set: InstructionSet) -> u32 {
        1
    }
}
