//! Encodes the pieces of a location as a gimli expression, the last step in writing a location.

use super::Storage;
use super::piece::{Piece, Place, integer};
use super::steps::{self, Step, in_memory_order, signed};
use crate::Assembler;
use gimli::leb128::write::Leb128;
use gimli::write::{Address, AttributeValue, Expression, Unit, UnitEntryId};
use gimli::{DwOp, Register};
use varloc_core::RegisterFile;
use varloc_expr::{BaseType, Dialect, DwarfOp, Fragment};

/// Before version 5 a list entry's expression has a 16-bit length. No operation takes more than 24
/// bytes, but for a constant's own.
const MAX_BYTES: usize = u16::MAX as usize;
const MAX_OP_BYTES: usize = 24;

/// LLVM's extensions for GPUs: a prefix, and two of the operations that follow it.
const DW_OP_LLVM_USER: DwOp = DwOp(0xe9);
const PUSH_LANE: DwOp = DwOp(0x03);
const OFFSET: DwOp = DwOp(0x04);

#[derive(Debug)]
pub(super) struct Encoder<'a> {
    pub(super) registers: &'a RegisterFile,
    pub(super) big_endian: bool,
    pub(super) assembler: Option<&'a dyn Assembler>,
    pub(super) frame_symbol: Option<Address>,
    /// The entry of each [`BaseType`], once it has been needed.
    pub(super) base_types: [Option<UnitEntryId>; 5],
}

impl<'a> Encoder<'a> {
    pub(super) fn new(registers: &'a RegisterFile, big_endian: bool) -> Encoder<'a> {
        Encoder {
            registers,
            big_endian,
            assembler: None,
            frame_symbol: None,
            base_types: [None; 5],
        }
    }

    /// The location description of a variable of `size`.
    pub(super) fn pieces(
        &mut self,
        unit: &mut Unit,
        pieces: &[Piece],
        size: Option<u64>,
    ) -> Option<Expression> {
        if !fits(pieces, unit.version()) {
            return None;
        }
        let dialect =
            Dialect::new(u32::from(unit.address_size()) * 8, unit.version(), self.big_endian);
        let mut expression = Expression::new();
        steps::describe(pieces, size, dialect, |step| {
            match step {
                Step::Register(number) => self.register(&mut expression, number),
                Step::Program(ops, storage) => self.program(unit, &mut expression, ops, storage)?,
                Step::StackValue => expression.op(gimli::DW_OP_stack_value),
                Step::ImplicitValue(bytes) => expression.op_implicit_value(bytes.into()),
                Step::ImplicitPointer { .. } => return None,
                Step::Hole(Fragment { bits, .. }) | Step::Piece { bits, offset: 0 }
                    if bits.is_multiple_of(8) =>
                {
                    expression.op_piece(bits / 8)
                }
                Step::Hole(hole) => expression.op_bit_piece(hole.bits, 0),
                Step::Piece { bits, offset } => expression.op_bit_piece(bits, offset.into()),
            }
            Some(())
        })?;
        Some(expression)
    }

    pub(super) fn program(
        &mut self,
        unit: &mut Unit,
        expression: &mut Expression,
        program: &[DwarfOp],
        storage: Storage,
    ) -> Option<()> {
        for &op in program {
            match op {
                DwarfOp::Simple(code) => expression.op(DwOp(code)),
                DwarfOp::Constu(value) => expression.op_constu(value),
                DwarfOp::Consts(value) => expression.op_consts(value),
                DwarfOp::PlusUconst(value) => expression.op_plus_uconst(value),
                DwarfOp::Pick(index) => expression.op_pick(index),
                DwarfOp::DerefSize(bytes) => expression.op_deref_size(bytes),
                DwarfOp::XDerefSize(bytes) => expression.op_xderef_size(bytes),
                DwarfOp::BaseRegister(number, offset) => {
                    self.read_register(expression, number, offset)
                }
                DwarfOp::FrameBase(offset) if self.assembler.is_some() => {
                    expression.op_addr(self.frame_symbol?);
                    if offset != 0 {
                        expression.op_plus_uconst(offset.try_into().ok()?);
                    }
                }
                DwarfOp::FrameBase(offset) => expression.op_fbreg(offset),
                DwarfOp::EntryValue(number) => {
                    let mut inner = Expression::new();
                    inner.op_reg(Register(number));
                    expression.op_entry_value(inner);
                }
                DwarfOp::TypedRegister(number, ty) => {
                    let base = self.base_type(unit, ty);
                    expression.op_regval_type(Register(number), base);
                }
                DwarfOp::WideEntryValue(number) => {
                    let mut inner = Expression::new();
                    self.program(
                        unit,
                        &mut inner,
                        &[DwarfOp::TypedRegister(number, BaseType::U64)],
                        storage,
                    )?;
                    expression.op_entry_value(inner);
                }
                DwarfOp::Convert(to) => {
                    expression.op_convert(to.map(|to| self.base_type(unit, to)))
                }
                DwarfOp::Symbol(_) => match storage {
                    Storage::None => return None,
                    Storage::Static(address) => expression.op_addr(address),
                    // gdb leaves the address unrelocated only if the GNU operation follows it.
                    Storage::ThreadLocal(offset) => {
                        expression.op_addr(offset);
                        expression.op(gimli::DW_OP_GNU_push_tls_address);
                    }
                    Storage::BaseRelative(base, offset) => {
                        expression.op_addr(offset);
                        expression.op_breg(base, 0);
                        expression.op(gimli::DW_OP_plus);
                    }
                },
            }
        }
        Some(())
    }

    /// A register as a location. Of one with a value for each lane, that is the focused lane's part.
    fn register(&self, expression: &mut Expression, number: u16) {
        if let Some(assembler) = self.assembler {
            let number = Leb128::unsigned(assembler.register_number(number));
            return write_raw(expression, gimli::DW_OP_regx, &[number]);
        }
        expression.op_reg(Register(number));
        if let Some(bytes) = self.registers.lane_bytes(number) {
            [DW_OP_LLVM_USER, PUSH_LANE].into_iter().for_each(|op| expression.op(op));
            expression.op_constu(bytes.into());
            [gimli::DW_OP_mul, DW_OP_LLVM_USER, OFFSET]
                .into_iter()
                .for_each(|op| expression.op(op));
        }
    }

    fn read_register(&self, expression: &mut Expression, number: u16, addend: i64) {
        if let Some(assembler) = self.assembler {
            let number = Leb128::unsigned(assembler.register_number(number));
            return write_raw(expression, gimli::DW_OP_bregx, &[number, Leb128::signed(addend)]);
        }
        let Some(bytes) = self.registers.lane_bytes(number) else {
            return expression.op_breg(Register(number), addend);
        };
        self.register(expression, number);
        expression.op_deref_size(bytes);
        if addend != 0 {
            expression.op_consts(addend);
            expression.op(gimli::DW_OP_plus);
        }
    }

    pub(super) fn const_value(&self, bytes: &[u8], bits: u64, is_signed: bool) -> AttributeValue {
        match bits {
            65.. => AttributeValue::Block(in_memory_order(bytes, self.big_endian)),
            _ if is_signed => AttributeValue::Sdata(signed(bytes, bits)),
            _ => AttributeValue::Udata(integer(bytes) as u64),
        }
    }

    fn base_type(&mut self, unit: &mut Unit, ty: BaseType) -> UnitEntryId {
        *self.base_types[ty as usize].get_or_insert_with(|| {
            let (encoding, bytes) = steps::base_type(ty, unit.address_size());
            let name = format!("{encoding}_{}", bytes * 8);
            let id = unit.add(unit.root(), gimli::DW_TAG_base_type);
            let entry = unit.get_mut(id);
            entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
            entry.set(gimli::DW_AT_encoding, AttributeValue::Encoding(encoding));
            entry.set(gimli::DW_AT_byte_size, AttributeValue::Data1(bytes));
            id
        })
    }
}

/// Writes an operation byte by byte, since gimli's own take only 16-bit register numbers.
fn write_raw(expression: &mut Expression, op: DwOp, operands: &[Leb128]) {
    expression.op(op);
    operands.iter().flat_map(Leb128::bytes).for_each(|&byte| expression.op(DwOp(byte)));
}

pub(super) fn fits(pieces: &[Piece], version: u16) -> bool {
    version >= 5 || size_bound(pieces) <= MAX_BYTES
}

fn size_bound(pieces: &[Piece]) -> usize {
    let place_bound = |piece: &Piece| match &piece.place {
        Place::Register { .. } | Place::Pointer { .. } => 0,
        Place::Memory(program, _) | Place::Value(program, _) => program.len() * MAX_OP_BYTES,
        // A word of four bytes takes at most nine.
        Place::Constant(bytes) => bytes.len().div_ceil(4) * 9,
    };
    pieces.iter().map(|piece| place_bound(piece) + 3 * MAX_OP_BYTES).sum()
}
