//! A whole target: four registers, a frame that grows up, and instructions of one word.

use varloc_core::{RegisterFile, RegisterSet};
use varloc_target::{
    Abi, Action, Address, Decoded, Description, Flow, FrameError, FrameLayout, FrameReference,
    FrameRequest, Instruction, InstructionSet, Layout, Machine, Operand, Pattern, RelocationKind,
    Target,
};

/// The target.
pub struct Toy {
    registers: RegisterFile,
    abi: Abi,
    call_clobbers: RegisterSet,
}

impl Toy {
    /// The target, if the triple is a `toy` one.
    pub fn for_machine(machine: &Machine<'_>) -> Option<Toy> {
        let mut registers = RegisterFile::new(32);
        let [_, _, r2, sp] = [("r0", 0), ("r1", 1), ("r2", 2), ("sp", 3)]
            .map(|(name, dwarf)| registers.add(name, 32, Some(dwarf)));
        let mut abi = Abi::new(0, 32, sp);
        abi.stack_grows_up = true;
        abi.elf_relocations = const { &[RelocationKind::Absolute.numbered(4, 1)] };
        let call_clobbers = RegisterSet::all_but(&registers, [r2, sp]);
        (machine.architecture() == "toy").then_some(Toy { registers, abi, call_clobbers })
    }
}

impl Target for Toy {
    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        FrameLayout::upward(request, FrameReference::new(self.abi.stack_pointer, 0), 0, 4)
    }

    fn describes_instructions(&self) -> bool {
        true
    }

    fn call_clobbers(&self, mask: &str) -> Option<&RegisterSet> {
        (mask == "csr_toy").then_some(&self.call_clobbers)
    }

    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        known(instruction).unwrap_or_else(|| Description::opaque(instruction))
    }

    fn decode(&self, code: &[u8], _: InstructionSet) -> Option<Decoded> {
        Some(Decoded::new(4, u32::from_le_bytes(*code.first_chunk()?)))
    }
}

fn known(instruction: &Instruction<'_>) -> Option<Description> {
    let register = |index| instruction.register(index);
    let constant = || instruction.immediate(2)?.try_into().ok();
    let address = || Some(Address { base: register(1)?, offset: constant()? });
    let (opcode, action) = match instruction.opcode {
        "ADDI" => {
            (1, Some(Action::Add { to: register(0)?, from: register(1)?, addend: constant()? }))
        }
        "LOAD" => (2, Some(Action::Load { to: register(0)?, address: address()? })),
        "STORE" => (3, Some(Action::Store { from: register(0)?, address: address()? })),
        "RET" => (4, None),
        _ => return None,
    };
    let mut description = Description::nothing();
    description.actions.extend(action);
    description.flow = if instruction.opcode == "RET" { Flow::Return } else { Flow::Next };
    description.layout = Layout::One(Pattern { mask: 0xff, bits: opcode });
    Some(description)
}

fn main() {
    let toy = Toy::for_machine(&Machine::new("toy-unknown-none")).expect("the triple is its own");
    let [r0, sp] = ["r0", "sp"].map(|name| toy.registers().find(name).expect("it was added"));

    let operands = [Operand::Use(r0), Operand::Use(sp), Operand::Immediate(8)];
    let spill = toy.describe(&Instruction::new("STORE", &operands));
    let address = Address { base: sp, offset: 8 };
    assert_eq!(spill.actions[..], [Action::Store { from: r0, address }]);

    let code = toy.decode(&[3, 0x30, 8, 0], InstructionSet::Primary).expect("it is a whole word");
    assert!(matches!(spill.layout, Layout::One(pattern) if pattern.matches(code.word)));
}
