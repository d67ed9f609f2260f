//! The length of an instruction from its code, and the bits by which it is recognized there.

use crate::processor::Generation::{self, *};
use crate::registers::Registers;
use varloc_target::{Decoded, Instruction, Layout, Operand, Pattern};

/// The source operand that stands for a constant in the next word.
const LITERAL: u32 = 0xff;

pub(crate) fn decode(code: &[u8], generation: Generation) -> Option<Decoded> {
    let word_at = |index: usize| Some(u32::from_le_bytes(*code.get(4 * index..)?.first_chunk()?));
    let first = word_at(0)?;
    let words = match first >> 30 {
        _ if generation == Later => return None,
        0 | 1 => 1 + u32::from(short_vector_has_second_word(first, generation)),
        2 => 1 + u32::from(scalar_has_literal(first, generation)),
        _ => match (generation, first >> 26) {
            // A scalar load, whose offset may be a literal.
            (Gfx6To7, 0x30 | 0x31) => 1 + u32::from(first & 0x1ff == LITERAL),
            // Interpolation.
            (Gfx6To7 | Gfx10, 0x32) | (Gfx8To9, 0x35) => 1,
            // The long vector forms, any of whose three sources may be a literal.
            (Gfx10, 0x33 | 0x35) => {
                let sources = word_at(1)?;
                2 + u32::from([0, 9, 18].iter().any(|at| sources >> at & 0x1ff == LITERAL))
            }
            // An image access, with words of further address registers.
            (Gfx10, 0x3c) => 2 + (first >> 1 & 3),
            _ => 2,
        },
    };
    word_at(words as usize - 1).map(|_| Decoded::new(4 * words, first))
}

fn short_vector_has_second_word(word: u32, generation: Generation) -> bool {
    // These multiply and add with a constant that always follows.
    let takes_constant = matches!(
        (generation, word >> 25),
        (Gfx6To7 | Gfx10, 0x20 | 0x21)
            | (Gfx8To9, 0x17 | 0x18 | 0x24 | 0x25)
            | (Gfx10, 0x2c | 0x2d | 0x37 | 0x38)
    );
    // Besides a literal, a source may select an extra word for SDWA or DPP.
    takes_constant
        || matches!(
            (generation, word & 0x1ff),
            (_, LITERAL) | (Gfx8To9 | Gfx10, 0xf9 | 0xfa) | (Gfx10, 0xe9 | 0xea)
        )
}

fn scalar_has_literal(word: u32, generation: Generation) -> bool {
    const SOP1: u32 = 0x17d;
    const SOPP: u32 = 0x17f;
    const FIRST_SOPK: u32 = 0x160;
    let set_register_to_constant = FIRST_SOPK + if generation == Gfx8To9 { 20 } else { 21 };
    let [first, second, ..] = word.to_le_bytes().map(|source| u32::from(source) == LITERAL);
    match word >> 23 {
        SOPP => false,
        SOP1 => first,
        opcode @ FIRST_SOPK..SOP1 => opcode == set_register_to_constant,
        _ => first || second,
    }
}

/// The groups of opcodes whose encodings start alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Scalar,
    ShortVector,
    LongVector,
    /// Vector arithmetic whose name does not tell its form.
    OtherVector,
    Memory,
    /// A pseudo-instruction, or an opcode that is not known.
    Other,
}

impl Family {
    pub(crate) fn of(opcode: &str) -> Family {
        const SCALAR_MEMORY: [&str; 10] = [
            "LOAD",
            "STORE",
            "BUFFER",
            "SCRATCH",
            "ATOMIC",
            "DCACHE",
            "MEM",
            "GL1",
            "ATC",
            "GET_WAVEID",
        ];
        match opcode.split_once('_').unwrap_or_default() {
            ("S", rest) if SCALAR_MEMORY.iter().any(|it| rest.starts_with(it)) => Family::Memory,
            ("S", _) => Family::Scalar,
            ("V", rest) if rest.starts_with("INTERP") => Family::OtherVector,
            ("V", rest) if rest.ends_with("_e32") => Family::ShortVector,
            ("V", rest) if rest.ends_with("_e64") => Family::LongVector,
            ("V", _) => Family::OtherVector,
            ("BUFFER" | "TBUFFER" | "DS" | "FLAT" | "GLOBAL" | "SCRATCH" | "IMAGE", _) => {
                Family::Memory
            }
            _ => Family::Other,
        }
    }
}

/// An instruction has its family's top bits, and arithmetic has its result's register.
pub(crate) fn layout(registers: &Registers, instruction: &Instruction<'_>) -> Layout {
    let result = match instruction.operands.first() {
        Some(&Operand::Def(reg)) => Some(reg),
        _ => None,
    };
    let (scalar, vector) = (
        result.and_then(|reg| registers.scalar_number(reg)),
        result.and_then(|reg| registers.vector_number(reg)),
    );
    let top =
        |count: u32, bits: u32| Pattern { mask: !(u32::MAX >> count), bits: bits << (32 - count) };
    let with = |pattern: Pattern, number: Option<u32>, ones: u32, at: u32| match number {
        Some(it) => Pattern { mask: pattern.mask | ones << at, bits: pattern.bits | it << at },
        None => pattern,
    };
    Layout::One(match Family::of(instruction.opcode) {
        Family::Scalar => with(top(2, 0b10), scalar, 0x7f, 16),
        Family::ShortVector => with(top(1, 0), vector, 0xff, 17),
        Family::LongVector => with(top(3, 0b110), vector, 0xff, 0),
        Family::Memory => top(2, 0b11),
        Family::OtherVector => Pattern::default(),
        Family::Other => return Layout::Unknown,
    })
}
