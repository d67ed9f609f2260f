//! Reads a function's control flow, effects and frame from its bytes.
//!
//! This serves hosts that give only machine code, such as Cranelift. For a host that names its
//! opcodes, `describe` gives the effects.

mod abi;
mod effects;
mod flow;
mod frame;

use crate::registers::{RETURN_ADDRESS_NUMBER, Registers};
use frame::{CALLEE_SAVED, Frame, writes};
use iced_x86::{FlowControl, Register};
use varloc_core::{Reg, RegisterFile, RegisterSet};
use varloc_target::{
    CallingConvention, DecodedInstruction, Disassembler, FunctionCode, RegisterClass, Signature,
    Storage,
};

/// x86-64 code that uses 16 general and 16 XMM registers, with the System V calling convention.
///
/// ```
/// use smallvec::SmallVec;
/// use varloc_target::{Disassembler, Effect, FunctionCode, Purpose, Storage};
///
/// struct Leaf(&'static [u8]);
///
/// impl FunctionCode for Leaf {
///     fn bytes(&self) -> &[u8] { self.0 }
///     fn frame_size(&self) -> u32 { 0 }
///     fn purpose(&self, _offset: u64) -> Purpose { Purpose::Other }
///     fn landing_pads(&self, _return_address: u64) -> SmallVec<[u64; 2]> { SmallVec::new() }
/// }
///
/// let x86 = varloc_target_x86::X86Disassembler::new();
/// let [rax, rdi] = ["rax", "rdi"].map(|name| Storage::Reg(x86.registers().find(name).unwrap()));
///
/// // lea rax, [rdi + 1]; ret
/// let code = x86.disassemble(&Leaf(&[0x48, 0x8d, 0x47, 0x01, 0xc3])).unwrap();
/// assert_eq!(code[0].effects[..], [Effect::Add { to: rax, from: rdi, addend: 1 }]);
/// assert_eq!(code[1].frame.stack_pointer, Some(-8));
/// ```
pub struct X86Disassembler {
    registers: Registers,
    convention: CallingConvention,
    pairs: abi::Pairs,
}

impl X86Disassembler {
    /// For `x86_64` triples.
    pub fn new() -> X86Disassembler {
        let mut registers = Registers::baseline();
        let pairs = abi::Pairs::add_to(&mut registers);
        let saved = CALLEE_SAVED.map(|it| registers.general(it));
        let columns = saved.iter().filter_map(|&it| registers.file.dwarf_number(it));
        let convention = CallingConvention {
            stack_pointer: registers.stack_pointer,
            frame_pointer: registers.frame_pointer,
            arguments: registers.arguments().into(),
            clobbered: RegisterSet::all_but(&registers.file, saved),
            unwind_columns: columns.chain([RETURN_ADDRESS_NUMBER]).collect(),
            return_address_column: RETURN_ADDRESS_NUMBER,
            entry_frame: Frame::on_entry().state(&registers),
        };
        X86Disassembler { registers, convention, pairs }
    }
}

impl Default for X86Disassembler {
    fn default() -> X86Disassembler {
        X86Disassembler::new()
    }
}

impl Disassembler for X86Disassembler {
    fn registers(&self) -> &RegisterFile {
        &self.registers.file
    }

    fn convention(&self) -> &CallingConvention {
        &self.convention
    }

    fn register(&self, class: RegisterClass, encoding: u8) -> Option<Reg> {
        let first = if class == RegisterClass::Integer { Register::RAX } else { Register::XMM0 };
        (encoding < 16).then(|| self.registers.decoded(first + u32::from(encoding)))?
    }

    fn parameters(&self, signature: &Signature) -> Vec<Storage> {
        abi::parameters(signature, &self.registers, &self.pairs)
    }

    fn result(&self, signature: &Signature) -> Option<Storage> {
        abi::result(signature, &self.registers, &self.pairs)
    }

    fn disassemble(&self, code: &dyn FunctionCode) -> Option<Vec<DecodedInstruction>> {
        let reached = flow::reachable(code)?;
        let mut last = (Frame::on_entry(), self.convention.entry_frame.clone());
        let mut all = vec![None; reached.len()];
        flow::follow_frames(code, &reached, |at, info, frame| {
            let flow::Reached { inst, successors } = &reached[at];
            if *frame != last.0 {
                last = (*frame, frame.state(&self.registers));
            }
            all[at] = Some(DecodedInstruction {
                bytes: inst.ip()..inst.next_ip(),
                successors: successors.clone(),
                frame: last.1.clone(),
                effects: effects::effects(inst, info, frame, &self.registers),
                is_call: matches!(
                    inst.flow_control(),
                    FlowControl::Call | FlowControl::IndirectCall
                ),
                is_tail_call: flow::is_tail_call(code, inst),
                writes_memory: info.used_memory().iter().any(|it| writes(it.access())),
            });
        });
        all.into_iter().collect()
    }
}
