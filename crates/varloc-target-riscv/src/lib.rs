//! The RISC-V target: RV32 and RV64, with the calling conventions of the psABI.
//!
//! The linker may shorten RISC-V code, so only a compiler can write its DWARF.
//!
//! ```
//! use varloc_target::{Action, Instruction, Machine, Operand, Target};
//!
//! let riscv = varloc_target_riscv::RiscV::for_machine(&Machine::new("riscv64-linux-gnu")).unwrap();
//! let [a0, low] = ["x10", "x10_w"].map(|name| riscv.registers().find(name).unwrap());
//!
//! // addiw a0, a0, 1: the low half can be undone, and the high half is lost.
//! let operands = [Operand::Def(a0), Operand::Use(a0), Operand::Immediate(1)];
//! let description = riscv.describe(&Instruction::new("ADDIW", &operands));
//! assert_eq!(description.actions[..], [Action::Add { to: a0, from: low, addend: 1 }]);
//! ```

mod compute;
mod describe;
mod disassembly;
mod opcodes;
mod registers;

pub use disassembly::RiscVDisassembler;

use registers::Registers;
use varloc_core::{RegisterFile, RegisterSet};
use varloc_target::{
    Abi, BitRange, Computed, Description, FrameError, FrameLayout, FramePointer, FrameRegisters,
    FrameRequest, Instruction, Machine, Target,
};

const EM_RISCV: u16 = 243;

/// The target.
pub struct RiscV {
    registers: Registers,
    abi: Abi,
    masks: Vec<(&'static str, RegisterSet)>,
}

impl RiscV {
    /// The target, if the triple is a little-endian RISC-V one.
    pub fn for_machine(machine: &Machine<'_>) -> Option<RiscV> {
        let (bits, extensions) =
            machine.architecture().strip_prefix("riscv")?.split_at_checked(2)?;
        let bits = bits.parse().ok().filter(|it| matches!(it, 32 | 64) && extensions != "be")?;
        let registers = Registers::new(bits);
        let mut abi = Abi::new(EM_RISCV, bits, registers.general[2]);
        (abi.linker_relaxes, abi.folds_offsets, abi.narrows_across_blocks) = (true, true, true);
        let is_embedded = machine.feature("e").unwrap_or(extensions.starts_with('e'));
        abi.stack_alignment = if is_embedded { (bits / 8).into() } else { 16 };
        abi.puts_scalable_last = true;
        abi.zero_registers = registers.zeros();
        abi.frame_registers = registers.general[8..10].into();
        abi.entry_values = registers.general[10..18].into();
        Some(RiscV { abi, masks: registers.call_masks(), registers })
    }
}

impl Target for RiscV {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        let general = &self.registers.general;
        let machine = FrameRegisters {
            stack: general[2],
            frame: general[8],
            frame_pointer: FramePointer::AboveLink,
            base: general[9],
            link: general[1],
            word: (self.abi.address_bits / 8).into(),
            alignment: self.abi.stack_alignment,
        };
        FrameLayout::downward(request, &machine)
    }

    fn describes_instructions(&self) -> bool {
        true
    }

    fn subregister(&self, index: u32) -> Option<BitRange> {
        (1..=3).contains(&index).then(|| BitRange { offset: 0, bits: 8 << index })
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        // The convention for vectors keeps more only of registers that hold no variables.
        let mask = mask.strip_suffix("_v").unwrap_or(mask);
        let known = self.masks.iter().find(|(names, _)| names.split(' ').any(|it| it == mask));
        known.map(|(_, set)| set)
    }

    fn scratch_registers(&self) -> Option<&RegisterSet> {
        self.call_clobbers("csr_ilp32_lp64")
    }

    fn compute(&self, instruction: &Instruction<'_>) -> Option<Computed> {
        compute::computed(&self.abi, instruction)
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        describe::describe(&self.registers, &self.abi, instruction)
    }
}
