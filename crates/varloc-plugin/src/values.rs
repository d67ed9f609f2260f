//! Turns the pieces of a location into the debug values from which LLVM writes just those pieces.

use crate::programs::{self, Elements, First, FrameBase, code};
use crate::registers::{LlvmRegister, Registers};
use smallvec::SmallVec;
use varloc_core::RegisterFile;
use varloc_dwarf::gimli::{self as dw, DwOp};
use varloc_dwarf::location::{Piece, Place};
use varloc_expr::{Dialect, DwarfOp, Fragment};

const LLVM_FRAGMENT: u64 = 0x1000;

/// A `DBG_VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DebugValue {
    pub(crate) operand: Operand,
    pub(crate) elements: Elements,
    pub(crate) is_fragment: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(LlvmRegister),
    Constant(u64),
    /// Makes the writer say that the bits before its fragment are missing.
    Absent,
}

pub(crate) type DebugValues = SmallVec<[DebugValue; 1]>;

/// What is the same for all the locations of one variable.
pub(crate) struct Encoder<'a> {
    pub(crate) registers: &'a Registers,
    pub(crate) file: &'a RegisterFile,
    pub(crate) dialect: Dialect,
    pub(crate) bits: Option<u64>,
    pub(crate) is_signed: bool,
}

impl Encoder<'_> {
    /// Empty if LLVM can write none of the pieces.
    pub(crate) fn values(&self, pieces: &[Piece], base: Option<FrameBase>) -> DebugValues {
        let (mut values, mut end) = (DebugValues::new(), None);
        for run in pieces.chunk_by(continues_register) {
            let (piece, count) = (&run[0], values.len());
            let bits = run.iter().map(|it| it.bits).sum();
            let fragment = Fragment { offset: piece.offset, bits };
            let fragment = (!piece.is_whole(self.bits)).then_some(fragment);
            // The writer counts a piece's offset in 32 bits.
            if fragment.is_some_and(|it| it.end().max(self.bits.unwrap_or(0)) >> 31 != 0) {
                return DebugValues::new();
            }
            match &piece.place {
                Place::Constant(bytes) => self.constant(bytes, piece, fragment, &mut values),
                place => values.extend(self.value(place, bits, base).map(|it| it.of(fragment))),
            }
            if values.len() > count {
                end = fragment.map(Fragment::end);
            }
        }
        // gdb 13 shows zeros for the bits after the last piece.
        if let Some(size) = self.bits.filter(|&size| end.is_some_and(|end| end < size)) {
            let rest = DebugValue::new(Operand::Absent);
            values.push(rest.of(Some(Fragment { offset: size, bits: 8 })));
        }
        values
    }

    /// Before version 4 the writer leaves out `DW_OP_stack_value`, so a value reads as an address.
    pub(crate) fn has_values(&self) -> bool {
        self.dialect.version >= 4
    }

    fn value(&self, place: &Place, bits: u64, base: Option<FrameBase>) -> Option<DebugValue> {
        let register = match *place {
            Place::Register { number, offset: 0 } => self.registers.whole(number),
            Place::Register { number, offset } => {
                self.registers.part(self.file, number, offset, bits)
            }
            // The writer drops a last `deref`, and makes the rest an address.
            Place::Memory(ref program, _) => return self.program(program, dw::DW_OP_deref, base),
            Place::Value(ref program, _) if self.has_values() => {
                return self.program(program, dw::DW_OP_stack_value, base);
            }
            _ => None,
        };
        Some(DebugValue::new(Operand::Register(register?)))
    }

    fn program(&self, ops: &[DwarfOp], last: DwOp, base: Option<FrameBase>) -> Option<DebugValue> {
        let (first, mut elements) = programs::translate(ops, base)?;
        elements.push(code(last));
        let operand = match first {
            First::Register(number) => Operand::Register(self.registers.whole(number)?),
            // For a boolean variable, the writer makes any other constant 1.
            First::Constant(value @ ..2) => Operand::Constant(value),
            First::Constant(value) => {
                elements.insert_from_slice(0, &[code(dw::DW_OP_plus_uconst), value]);
                Operand::Constant(0)
            }
        };
        Some(DebugValue { operand, elements, is_fragment: false })
    }

    /// A piece for each word, since a debugger's stack holds no more.
    fn constant(&self, bytes: &[u8], piece: &Piece, part: Option<Fragment>, out: &mut DebugValues) {
        let (word, first) = (u64::from(self.dialect.address_bits), out.len());
        for (bytes, low) in
            bytes.chunks(word as usize / 8).zip((0..piece.bits).step_by(word as usize))
        {
            let bits = word.min(piece.bits - low);
            let within = if self.dialect.big_endian { piece.bits - low - bits } else { low };
            let own =
                (bits < piece.bits).then_some(Fragment { offset: piece.offset + within, bits });
            let mut value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            if self.is_signed {
                value = ((value << (64 - bits)).cast_signed() >> (64 - bits)).cast_unsigned();
            }
            let value = DebugValue::new(Operand::Constant(value));
            out.push(value.of(own.or(part)));
        }
        if self.dialect.big_endian {
            out[first..].reverse();
        }
    }
}

impl DebugValue {
    fn new(operand: Operand) -> DebugValue {
        DebugValue { operand, elements: Elements::new(), is_fragment: false }
    }

    fn of(mut self, fragment: Option<Fragment>) -> DebugValue {
        self.elements
            .extend(fragment.into_iter().flat_map(|it| [LLVM_FRAGMENT, it.offset, it.bits]));
        self.is_fragment = fragment.is_some();
        self
    }
}

/// LLVM has no name for the upper part of a vector register, so the parts become one piece.
fn continues_register(a: &Piece, b: &Piece) -> bool {
    let (Place::Register { number, offset }, Place::Register { number: next, offset: from }) =
        (&a.place, &b.place)
    else {
        return false;
    };
    number == next && a.end() == b.offset && u64::from(*offset) + a.bits == u64::from(*from)
}
