//! Describes an instruction's effects and control flow from its opcode and operands.

use crate::encoding::{self, Family};
use crate::masks;
use crate::registers::Registers;
use smallvec::SmallVec;
use varloc_target::{Action, Address, Description, Flow, Instruction, Layout, Operand};

pub(crate) type Actions = SmallVec<[Action; 2]>;

/// The opcodes that have no code and change nothing. A bundle's members follow its header.
const MARKERS: [&str; 16] = [
    "BUNDLE",
    "KILL",
    "IMPLICIT_DEF",
    "CFI_INSTRUCTION",
    "EH_LABEL",
    "FAKE_USE",
    "MEMBARRIER",
    "PSEUDO_PROBE",
    "ATOMIC_FENCE",
    "WAVE_BARRIER",
    "SCHED_BARRIER",
    "SCHED_GROUP_BARRIER",
    "IGLP_OPT",
    "SI_MASK_BRANCH",
    "SI_MASKED_UNREACHABLE",
    "SI_RETURN_TO_EPILOG",
];

pub(crate) fn describe(registers: &Registers, instruction: &Instruction<'_>) -> Description {
    let opcode = instruction.opcode;
    let mut description = Description::nothing();
    if MARKERS.contains(&opcode) {
        description.layout = Layout::Empty;
        return description;
    }
    description.layout = match opcode {
        "INLINEASM" | "INLINEASM_BR" => Layout::AtLeast(0),
        _ => encoding::layout(registers, instruction),
    };
    description.flow = match opcode {
        "S_BRANCH" | "S_SETPC_B64" => Flow::Jump,
        "S_SETPC_B64_return" | "S_ENDPGM" | "SI_RETURN" => Flow::Return,
        _ if opcode.starts_with("SI_TCRETURN") => Flow::TailCall,
        _ if instruction.operands.contains(&Operand::RegisterMask) => Flow::Call,
        _ => Flow::Next,
    };
    let reader = Reader { registers, instruction };
    description.actions = masks::actions(registers, instruction)
        .or_else(|| reader.arithmetic())
        .or_else(|| reader.scratch_access().map(|action| [action].into_iter().collect()))
        .unwrap_or_else(|| reader.opaque());
    description
}

struct Reader<'a> {
    registers: &'a Registers,
    instruction: &'a Instruction<'a>,
}

impl Reader<'_> {
    fn opaque(&self) -> Actions {
        let may_store =
            matches!(Family::of(self.instruction.opcode), Family::Memory | Family::Other);
        let defs = self.instruction.defs().map(Action::Def);
        defs.chain(may_store.then_some(Action::StoreElsewhere)).collect()
    }

    /// Moves, constants, and additions of a constant.
    fn arithmetic(&self) -> Option<Actions> {
        let inst = self.instruction;
        let to = inst.register(0)?;
        let short = |at| inst.immediate(at).map(|value| i32::from(value as i16));
        let is_unclamped = |at| inst.immediate(at) == Some(0);
        let action = match inst.opcode {
            // A further operand is the register that indexes an indirect move.
            "V_MOV_B32_e32" | "V_MOV_B32_e64" if inst.operands.contains(&Operand::Other) => None,
            "S_MOV_B32"
            | "S_MOV_B64"
            | "V_MOV_B32_e32"
            | "V_MOV_B32_e64"
            | "V_MOV_B64_e32"
            | "V_ACCVGPR_READ_B32_e64"
            | "V_ACCVGPR_WRITE_B32_e64"
            | "V_ACCVGPR_MOV_B32" => self.moved(),
            "S_MOVK_I32" => Some(Action::Constant { to, value: (short(1)? as u32).into() }),
            "S_ADDK_I32" => Some(Action::Add { to, from: inst.register(1)?, addend: short(2)? }),
            "S_ADD_I32" | "S_ADD_U32" | "V_ADD_U32_e32" | "V_ADD_CO_U32_e32" => self.sum(1),
            "V_ADD_U32_e64" if is_unclamped(3) => self.sum(1),
            "V_ADD_CO_U32_e64" if is_unclamped(4) => self.sum(2),
            "S_SUB_I32" | "S_SUB_U32" => {
                let addend = (inst.immediate(2)? as i32).wrapping_neg();
                Some(Action::Add { to, from: inst.register(1)?, addend })
            }
            _ => None,
        }?;
        // A def of a tuple around the result only marks the tuple as live for LLVM.
        let carries = inst.defs().filter(|&reg| !self.registers.file.overlap(reg, to));
        Some([action].into_iter().chain(carries.map(Action::Def)).collect())
    }

    fn moved(&self) -> Option<Action> {
        let to = self.instruction.register(0)?;
        match (*self.instruction.operands.get(1)?, self.registers.file.bits(to)) {
            (Operand::Use(from), _) => Some(Action::Add { to, from, addend: 0 }),
            (Operand::Immediate(value), 32) => {
                Some(Action::Constant { to, value: (value as u32).into() })
            }
            // How a literal is extended to 64 bits depends on the opcode.
            (Operand::Immediate(value @ -16..=0x7fff_ffff), _) => {
                Some(Action::Constant { to, value: value as u64 })
            }
            _ => None,
        }
    }

    /// The sum of the two operands from `at` on, if one is a constant.
    fn sum(&self, at: usize) -> Option<Action> {
        match *self.instruction.operands.get(at..at + 2)? {
            [Operand::Use(from), Operand::Immediate(value)]
            | [Operand::Immediate(value), Operand::Use(from)] => {
                Some(Action::Add { to: self.instruction.register(0)?, from, addend: value as i32 })
            }
            _ => None,
        }
    }

    /// The forms of load and store that spills take: whole registers, at one address in all lanes.
    fn scratch_access(&self) -> Option<Action> {
        let inst = self.instruction;
        let words: SmallVec<[&str; 4]> = inst.opcode.split('_').collect();
        let [memory, access, "DWORD" | "DWORDX2" | "DWORDX3" | "DWORDX4", form] = words[..] else {
            return None;
        };
        let (base, offset_at) = match (memory, form) {
            ("BUFFER", "OFFSET") if inst.immediate(2) == Some(0) => {
                (self.registers.kernel_frame, 3)
            }
            ("BUFFER", "OFFSET") => (inst.register(2)?, 3),
            ("SCRATCH", "SADDR") => (inst.register(1)?, 2),
            ("SCRATCH", "ST") => (self.registers.kernel_frame, 1),
            _ => return None,
        };
        let address = Address { base, offset: inst.immediate(offset_at)?.try_into().ok()? };
        match (access, inst.operands[0]) {
            ("LOAD", Operand::Def(to)) => Some(Action::Load { to, address }),
            ("STORE", Operand::Use(from)) => Some(Action::Store { from, address }),
            _ => None,
        }
    }
}
