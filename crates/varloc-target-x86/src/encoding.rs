//! Recognizes an instruction in an object's code.
//!
//! The assembler chooses among encodings, so a word here is a digest of what was decoded: the
//! mnemonic, the register or base of two operands, and a byte folded from the numbers.

use crate::opcodes::{Opcode, Slot};
use crate::registers::Registers;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use varloc_target::{Decoded, Instruction, Operand, Pattern};

const MNEMONIC: Field = Field { shift: 20, bits: 12 };
const REGISTERS: [Field; 2] = [Field { shift: 14, bits: 6 }, Field { shift: 8, bits: 6 }];
const NUMBERS: Field = Field { shift: 0, bits: 8 };

#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    fn place(self, value: u32) -> u32 {
        (value & ((1 << self.bits) - 1)) << self.shift
    }

    fn require(self, value: Option<u32>, pattern: &mut Pattern) {
        if let Some(value) = value {
            pattern.mask |= self.place(u32::MAX);
            pattern.bits |= self.place(value);
        }
    }
}

pub(crate) fn decode(code: &[u8]) -> Option<Decoded> {
    let found = Decoder::new(64, code, DecoderOptions::NONE).decode();
    if found.is_invalid() {
        return None;
    }
    let mut word = MNEMONIC.place(found.mnemonic() as u32);
    for (field, operand) in REGISTERS.into_iter().zip(0..found.op_count()) {
        let immediate = |bits| fold(found.try_immediate(operand).unwrap_or(0) as i64, bits);
        word ^= match found.op_kind(operand) {
            OpKind::Register => field.place(found.op_register(operand) as u32),
            OpKind::Memory => {
                field.place(found.memory_base() as u32)
                    | fold(found.memory_displacement32().into(), 32)
            }
            OpKind::Immediate8 => immediate(8),
            OpKind::Immediate16 | OpKind::Immediate8to16 => immediate(16),
            _ => immediate(32),
        };
    }
    Some(Decoded::new(found.len() as u32, word))
}

pub(crate) fn pattern(
    opcode: &Opcode,
    instruction: &Instruction<'_>,
    registers: &Registers,
) -> Pattern {
    let mut pattern = Pattern::default();
    let Some(mnemonic) = opcode.mnemonic else { return pattern };
    MNEMONIC.require(Some(mnemonic as u32), &mut pattern);
    let code = |at: u8| registers.code(instruction.register(at.into())?);
    let number = |at: u8, bits| Some(fold(instruction.immediate(at.into())?, bits));
    let mut numbers = None;
    let mut is_symbolic = false;
    for (field, slot) in REGISTERS.into_iter().zip(opcode.slots) {
        let folded = match slot {
            Slot::None => continue,
            Slot::Register(at) => {
                field.require(code(at), &mut pattern);
                continue;
            }
            Slot::Memory(at) => {
                field.require(code(at), &mut pattern);
                let is_relative =
                    instruction.operands.get(usize::from(at)) == Some(&Operand::Other);
                number(at + 3, 32).filter(|_| !is_relative)
            }
            Slot::Immediate(at) => number(at, opcode.bits),
        };
        is_symbolic |= folded.is_none();
        numbers = folded.map(|folded| folded ^ numbers.unwrap_or(0));
    }
    NUMBERS.require(numbers.filter(|_| !is_symbolic), &mut pattern);
    pattern
}

/// The pattern of a jump on one of the sixteen conditions.
pub(crate) fn branch(condition: u8) -> Pattern {
    use Mnemonic::*;
    const JUMPS: [Mnemonic; 16] =
        [Jo, Jno, Jb, Jae, Je, Jne, Jbe, Ja, Js, Jns, Jp, Jnp, Jl, Jge, Jle, Jg];
    let mut pattern = Pattern::default();
    MNEMONIC.require(JUMPS.get(usize::from(condition)).map(|&it| it as u32), &mut pattern);
    pattern
}

/// One byte from up to four of a number that has this width.
fn fold(number: i64, bits: u16) -> u32 {
    let bytes = &number.to_le_bytes()[..usize::from(bits.min(32) / 8)];
    bytes.iter().zip(0..).fold(0, |sum, (byte, turn)| sum ^ byte.rotate_left(turn)).into()
}
