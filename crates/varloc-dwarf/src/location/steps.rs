//! Puts the pieces of a location in the order and form in which debuggers read them, for any encoder.

use super::Storage;
use super::piece::{Piece, Place, integer};
use smallvec::SmallVec;
use varloc_expr::{BaseType, Dialect, DwarfOp, Fragment};

/// A part of a location description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// `DW_OP_regx`, or a shorter form of it.
    Register(u16),
    /// These operations.
    Program(&'a [DwarfOp], Storage),
    /// `DW_OP_stack_value`.
    StackValue,
    /// `DW_OP_implicit_value`, with the bytes in the order of memory.
    ImplicitValue(&'a [u8]),
    /// `DW_OP_implicit_pointer`.
    ImplicitPointer {
        /// The host's number for the variable that it points into.
        variable: u32,
        /// The distance in bytes.
        offset: i64,
    },
    /// A piece with no place before it.
    Hole(Fragment),
    /// `DW_OP_piece` or `DW_OP_bit_piece`.
    Piece {
        /// Its size.
        bits: u64,
        /// Its first bit in the place before it.
        offset: u32,
    },
}

/// Gives `write` each step of the description of a variable of `size`, until that refuses one.
pub fn describe(
    pieces: &[Piece],
    size: Option<u64>,
    dialect: Dialect,
    mut write: impl FnMut(Step<'_>) -> Option<()>,
) -> Option<()> {
    let (word, mut done) = (dialect.address_bits as usize / 8, 0);
    let mut write = |step: Step<'_>| {
        if let Step::Hole(Fragment { bits: 0, .. }) = step { Some(()) } else { write(step) }
    };
    pieces.first()?;
    for piece in pieces {
        write(Step::Hole(Fragment { offset: done, bits: piece.offset - done }))?;
        done = piece.end();
        let mut offset = 0;
        match &piece.place {
            // A piece for each word, since lldb reads no piece of `DW_OP_implicit_value`.
            Place::Constant(bytes) if !piece.is_whole(size) => {
                let mut words: SmallVec<[_; 2]> =
                    bytes.chunks(word).zip((0..piece.bits).step_by(word * 8)).collect();
                if dialect.big_endian {
                    words.reverse();
                }
                for (bytes, low) in words {
                    let bits = (piece.bits - low).min(word as u64 * 8);
                    value(&[constant(bytes, bits)], Storage::None, &mut write)?;
                    write(Step::Piece { bits, offset })?;
                }
                continue;
            }
            Place::Constant(bytes) if bytes.len() > word => {
                write(Step::ImplicitValue(&in_memory_order(bytes, dialect.big_endian)))?
            }
            Place::Constant(bytes) => {
                value(&[constant(bytes, piece.bits)], Storage::None, &mut write)?
            }
            &Place::Register { number, offset: first } => {
                offset = first;
                write(Step::Register(number))?;
            }
            Place::Memory(program, storage) => write(Step::Program(program, *storage))?,
            Place::Value(program, storage) => value(program, *storage, &mut write)?,
            &Place::Pointer { variable, offset } => {
                write(Step::ImplicitPointer { variable, offset })?
            }
        }
        if offset == 0 && piece.is_whole(size) {
            return Some(());
        }
        write(Step::Piece { bits: piece.bits, offset })?;
    }
    // gdb 13 shows zeros for the bits after the last piece.
    write(Step::Hole(Fragment { offset: done, bits: size.map_or(0, |size| size - done) }))
}

/// The encoding of a base type, and its size in bytes.
pub fn base_type(ty: BaseType, address_bytes: u8) -> (gimli::DwAte, u8) {
    match ty {
        BaseType::Word => (gimli::DW_ATE_unsigned, address_bytes),
        BaseType::U64 => (gimli::DW_ATE_unsigned, 8),
        BaseType::I64 => (gimli::DW_ATE_signed, 8),
        BaseType::F32 => (gimli::DW_ATE_float, 4),
        BaseType::F64 => (gimli::DW_ATE_float, 8),
    }
}

fn value(
    program: &[DwarfOp],
    storage: Storage,
    write: &mut impl FnMut(Step<'_>) -> Option<()>,
) -> Option<()> {
    write(Step::Program(program, storage))?;
    write(Step::StackValue)
}

/// Pushes a constant that is no wider than an address.
fn constant(bytes: &[u8], bits: u64) -> DwarfOp {
    match (integer(bytes) as u64, signed(bytes, bits)) {
        (128.., negative @ ..0) => DwarfOp::Consts(negative),
        (value, _) => DwarfOp::Constu(value),
    }
}

/// The signed reading of a constant of 1 to 64 bits.
pub(super) fn signed(bytes: &[u8], bits: u64) -> i64 {
    (integer(bytes) as i64) << (64 - bits) >> (64 - bits)
}

pub(super) fn in_memory_order(bytes: &[u8], big_endian: bool) -> Vec<u8> {
    if big_endian { bytes.iter().rev().copied().collect() } else { bytes.to_vec() }
}
