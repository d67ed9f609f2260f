//! The target for AMD's GPUs from Southern Islands on: the `amdgcn` triples.
//!
//! Frames are laid out for every processor, and instructions are described up to GFX10. A vector
//! register is taken as one lane sees it.
//!
//! ```
//! use varloc_target::{Action, Instruction, Machine, Operand, Target};
//!
//! let mut machine = Machine::new("amdgcn-amd-amdhsa");
//! machine.cpu = "gfx1030";
//! let si = varloc_target_si::Si::for_machine(&machine).unwrap();
//! let [v1, s4] = ["vgpr1", "sgpr4"].map(|name| si.registers().find(name).unwrap());
//! assert_eq!(si.registers().dwarf_number(v1), Some(1537));
//!
//! let operands = [Operand::Def(v1), Operand::Use(s4)];
//! let description = si.describe(&Instruction::new("V_MOV_B32_e32", &operands));
//! assert_eq!(description.actions[..], [Action::Add { to: v1, from: s4, addend: 0 }]);
//! ```

mod describe;
mod elf;
mod encoding;
mod frame;
mod masks;
mod processor;
mod registers;

use processor::{Generation, Processor};
use registers::Registers;
use varloc_core::{RegisterFile, RegisterSet};
use varloc_target::{
    Abi, Decoded, Description, FrameError, FrameLayout, FrameRequest, Instruction, InstructionSet,
    Machine, Target,
};

const EM_AMDGPU: u16 = 224;
/// `DW_ASPACE_AMDGPU_private_lane`: scratch memory as the focused lane sees it.
const PRIVATE_LANE: u32 = 5;
const STACK_ALIGNMENT: u64 = 16;

/// The target, for one processor and wave size.
pub struct Si {
    processor: Processor,
    registers: Registers,
    abi: Abi,
    call_clobbers: RegisterSet,
}

impl Si {
    /// The target, if the triple is an `amdgcn` one.
    pub fn for_machine(machine: &Machine<'_>) -> Option<Si> {
        (machine.architecture() == "amdgcn").then(|| {
            let mut si = Si::new(Processor::of(machine));
            elf::describe_header(&mut si.abi, machine);
            si
        })
    }

    fn new(processor: Processor) -> Si {
        let registers = Registers::new(processor.wave);
        let mut abi = Abi::new(EM_AMDGPU, 64, registers.stack_pointer());
        abi.stack_alignment = STACK_ALIGNMENT;
        abi.noreturn_skips_saves = true;
        abi.stack_grows_up = true;
        abi.frame_registers = vec![registers.frame_pointer(), registers.base_pointer()];
        abi.frame_space = Some(PRIVATE_LANE);
        abi.frame_register_shift = processor.frame_register_shift();
        abi.kernel_frame = Some(registers.kernel_frame);
        abi.lane_mask = Some(registers.exec);
        Si { processor, abi, call_clobbers: registers.call_clobbers(), registers }
    }
}

impl Target for Si {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        frame::lay_out(&self.registers, request)
    }

    fn is_for(&self, machine: &Machine<'_>) -> bool {
        Processor::of(machine) == self.processor
    }

    fn describes_instructions(&self) -> bool {
        self.processor.generation != Generation::Later
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        matches!(mask, "csr_amdgpu" | "csr_amdgpu_gfx90ainsts").then_some(&self.call_clobbers)
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        describe::describe(&self.registers, instruction)
    }

    fn decode(&self, code: &[u8], _: InstructionSet) -> Option<Decoded> {
        encoding::decode(code, self.processor.generation)
    }
}
