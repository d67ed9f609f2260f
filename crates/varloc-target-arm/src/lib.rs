//! The 32-bit ARM target: A32 and Thumb-2, with the VFP and NEON registers.
//!
//! ```
//! use varloc_target::{Action, Instruction, Operand, Target};
//!
//! let arm = varloc_target_arm::Arm::little_endian();
//! let r7 = arm.registers().find("r7").unwrap();
//!
//! // add r7, r7, #1
//! let always = [Operand::Immediate(14), Operand::NoRegister];
//! let operands = [Operand::Def(r7), Operand::Use(r7), Operand::Immediate(1), always[0], always[1]];
//! let description = arm.describe(&Instruction::new("ADDri", &operands));
//! assert_eq!(description.actions[..], [Action::Add { to: r7, from: r7, addend: 1 }]);
//! ```

mod code;
mod compute;
mod describe;
mod elf;
mod frame;
mod opcodes;
mod registers;

use registers::Registers;
use rustc_hash::FxHashMap;
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::{
    Abi, Comparison, Computed, DataAddress, Decoded, Description, FrameError, FrameLayout,
    FrameRequest, Instruction, InstructionSet, Machine, Relocation, Site, Target, Written,
};

const EM_ARM: u16 = 40;

/// The target.
pub struct Arm {
    registers: Registers,
    abi: Abi,
    masks: Vec<(&'static str, RegisterSet)>,
    opcodes: FxHashMap<&'static str, opcodes::Form>,
    /// Whether `r7` is the frame pointer of A32 too, as on Apple's platforms.
    always_r7: bool,
}

impl Arm {
    /// For `arm` and `thumb` triples.
    pub fn little_endian() -> Arm {
        Arm::new(false)
    }

    /// For `armeb` and `thumbeb` triples.
    pub fn big_endian() -> Arm {
        Arm::new(true)
    }

    /// The target, if the triple is an ARM one of any version.
    pub fn for_machine(machine: &Machine<'_>) -> Option<Arm> {
        let name = machine.architecture();
        let is_arm = matches!(name.split('v').next()?, "arm" | "armeb" | "thumb" | "thumbeb");
        let always_r7 = machine.triple.contains("-apple-");
        is_arm.then(|| Arm { always_r7, ..Arm::new(name.contains("eb")) })
    }

    fn byte_order(&self) -> code::ByteOrder {
        code::ByteOrder { is_big: self.abi.big_endian }
    }

    fn new(big_endian: bool) -> Arm {
        let registers = Registers::new();
        let core = |numbers: &[usize]| numbers.iter().map(|&n| registers.core[n]).collect();
        let mut abi = Abi::new(EM_ARM, 32, registers.sp());
        elf::describe_objects(&mut abi);
        abi.big_endian = big_endian;
        abi.noreturn_skips_saves = true;
        abi.mode_bit = 1;
        abi.callee_saved = registers.callee_saved();
        abi.stack_alignment = frame::STACK_ALIGNMENT;
        // The frame pointers of A32 and Thumb, and the base pointer.
        abi.frame_registers = core(&[11, 7, 6]);
        abi.entry_values = core(&[0, 1, 2, 3]);
        Arm {
            abi,
            masks: registers.call_masks(),
            registers,
            opcodes: opcodes::table(),
            always_r7: false,
        }
    }
}

impl Target for Arm {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        frame::lay_out(&self.registers, self.always_r7, request)
    }

    fn instruction_set(&self, machine: &Machine<'_>) -> InstructionSet {
        let by_default = machine.architecture().starts_with("thumb");
        match machine.feature("thumb-mode").unwrap_or(by_default) {
            true => InstructionSet::Compact,
            false => InstructionSet::Primary,
        }
    }

    fn static_base(&self, vendor: &[u8], attributes: &[u8]) -> Option<Reg> {
        (vendor == b"aeabi" && elf::has_static_base(attributes)).then_some(self.registers.core[9])
    }

    fn describes_instructions(&self) -> bool {
        true
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        // Variants such as `_thisreturn` preserve more than the mask that they are named after.
        let known = self.masks.iter().find(|(name, _)| {
            mask.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | "_thisreturn"))
        });
        known.map(|(_, set)| set)
    }

    fn scratch_registers(&self) -> Option<&RegisterSet> {
        self.call_clobbers("csr_aapcs")
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        describe::describe(
            &self.registers,
            self.opcodes.get(instruction.opcode).copied(),
            instruction,
        )
    }

    fn compute(&self, instruction: &Instruction<'_>) -> Option<Computed> {
        compute::computed(&self.registers, instruction)
    }

    fn decode(&self, code: &[u8], set: InstructionSet) -> Option<Decoded> {
        self.byte_order().decode(code, set)
    }

    fn compare<'a>(&self, written: &Written<'a, '_>, site: &Site<'_>) -> Comparison<'a> {
        code::compare(self.byte_order(), written, site)
    }

    fn data_address(&self, relocation: &Relocation, data: &[u8]) -> Option<DataAddress> {
        code::in_data(relocation, self.byte_order().read(data, 4)?)
    }
}
