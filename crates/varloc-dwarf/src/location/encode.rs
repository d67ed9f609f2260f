//! Encodes locations for any unit: what depends on the unit is left as a reference.

use super::piece::{self, Describer, Piece, Place, integer};
use super::steps::{self, Step, in_memory_order, signed};
use super::{AddressSpaces, Bytecode, Entry, GlobalPart, Shape, Storage, Variable, list};
use crate::Assembler;
use gimli::constants as dw;
use gimli::leb128::write::Leb128;
use gimli::write::Address;
use std::ops::Range;
use varloc_core::{Location, LocationRange, RegisterFile};
use varloc_expr::{BaseType, Dialect, DwarfOp};

/// Before version 5 a list entry's expression has a 16-bit length.
const MAX_BYTES: usize = u16::MAX as usize;
const MAX_REFERENCE_BYTES: usize = 16;

/// LLVM's extensions for GPUs: a prefix, and two of the operations that follow it.
const DW_OP_LLVM_USER: u8 = 0xe9;
const PUSH_LANE: u8 = 0x03;
const OFFSET: u8 = 0x04;

pub(crate) type Expression = Bytecode<Reference>;

/// An operation that has a relocation, or the offset of a base type's entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reference {
    Address(Address),
    ThreadOffset(Address),
    BaseOffset(Address),
    Convert(BaseType),
    TypedRegister(u16, BaseType),
    WideEntryValue(u16),
}

impl Reference {
    pub(crate) fn base_type(self) -> Option<BaseType> {
        match self {
            Reference::Convert(ty) | Reference::TypedRegister(_, ty) => Some(ty),
            Reference::WideEntryValue(_) => Some(BaseType::U64),
            Reference::Address(_) | Reference::ThreadOffset(_) | Reference::BaseOffset(_) => None,
        }
    }
}

/// Sorted, disjoint ranges of a function's code. There is at least one.
pub(crate) type List = Vec<(Range<u64>, Expression)>;

/// The value of a `DW_AT_const_value`, or else of a location attribute.
pub(crate) enum Encoded<L = List> {
    Signed(i64),
    Unsigned(u64),
    /// In the order of memory.
    Wide(Vec<u8>),
    Single(Expression),
    List(L),
}

impl<L> Encoded<L> {
    /// The attribute that it is, for a variable.
    pub(crate) fn name(&self) -> gimli::DwAt {
        match self {
            Encoded::Single(_) | Encoded::List(_) => dw::DW_AT_location,
            _ => dw::DW_AT_const_value,
        }
    }

    pub(crate) fn map_list<M, E>(
        self,
        map: impl FnOnce(L) -> Result<M, E>,
    ) -> Result<Encoded<M>, E> {
        Ok(match self {
            Encoded::Signed(value) => Encoded::Signed(value),
            Encoded::Unsigned(value) => Encoded::Unsigned(value),
            Encoded::Wide(bytes) => Encoded::Wide(bytes),
            Encoded::Single(expression) => Encoded::Single(expression),
            Encoded::List(list) => Encoded::List(map(list)?),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub(super) describer: Describer<'a>,
    pub(crate) assembler: Option<&'a dyn Assembler>,
    /// The frame base, for an assembler.
    pub(crate) frame_symbol: Option<Address>,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(
        registers: &'a RegisterFile,
        encoding: gimli::Encoding,
        big_endian: bool,
        spaces: AddressSpaces,
    ) -> Encoder<'a> {
        let mut dialect =
            Dialect::new(u32::from(encoding.address_size) * 8, encoding.version, big_endian);
        dialect.frame_space = spaces.frame;
        let describer = Describer { registers, dialect, spaces_left_out: spaces.left_out };
        Encoder { describer, assembler: None, frame_symbol: None }
    }

    pub(crate) fn variable(&self, variable: &Variable<'_>, shape: Shape) -> Option<Encoded> {
        let entries = self.describer.entries(variable, shape);
        match list::throughout(&entries, variable.scope) {
            Some(pieces) => self.single(pieces, variable.bits, variable.signed),
            None => self.list(&entries, variable.bits),
        }
    }

    pub(crate) fn location(&self, location: &Location, bits: Option<u64>) -> Option<Expression> {
        self.pieces(&self.describer.location(location, bits), bits)
    }

    pub(crate) fn value(&self, location: &Location) -> Option<Expression> {
        let mut out = Expression::default();
        self.program(&mut out, &self.describer.value(location)?, Storage::None)?;
        Some(out)
    }

    pub(crate) fn frame_base(&self, ranges: &[LocationRange]) -> Option<Encoded> {
        let Describer { registers, dialect, .. } = self.describer;
        let entries = super::frame_base_entries(registers, dialect, ranges);
        let whole = 0..ranges.iter().map(|range| range.end).max()?;
        match list::throughout(&entries, &[whole]) {
            Some(pieces) => self.pieces(pieces, None).map(Encoded::Single),
            None => self.list(&entries, None),
        }
    }

    pub(crate) fn global<L>(
        &self,
        parts: &[GlobalPart],
        bits: Option<u64>,
        signed: bool,
    ) -> Option<Encoded<L>> {
        let described: Vec<_> = parts.iter().map(|it| self.describer.global(it, bits)).collect();
        self.single(&piece::compose(described.iter()), bits, signed)
    }

    pub(super) fn list(&self, entries: &[Entry], bits: Option<u64>) -> Option<Encoded> {
        let mut list = Vec::with_capacity(entries.len());
        list.extend(
            entries.iter().filter_map(|it| Some((it.code.clone(), self.pieces(&it.pieces, bits)?))),
        );
        (!list.is_empty()).then_some(Encoded::List(list))
    }

    fn single<L>(
        &self,
        pieces: &[Piece],
        bits: Option<u64>,
        is_signed: bool,
    ) -> Option<Encoded<L>> {
        Some(match pieces {
            [piece @ Piece { place: Place::Constant(bytes), .. }] if piece.is_whole(bits) => {
                match piece.bits {
                    65.. => {
                        Encoded::Wide(in_memory_order(bytes, self.describer.dialect.big_endian))
                    }
                    bits if is_signed => Encoded::Signed(signed(bytes, bits)),
                    _ => Encoded::Unsigned(integer(bytes) as u64),
                }
            }
            _ => Encoded::Single(self.pieces(pieces, bits)?),
        })
    }

    /// The location description of a variable of `size`.
    pub(super) fn pieces(&self, pieces: &[Piece], size: Option<u64>) -> Option<Expression> {
        let (mut out, dialect) = (Expression::default(), self.describer.dialect);
        steps::describe(pieces, size, dialect, |step| {
            match step {
                Step::Register(number) => self.register(&mut out, number),
                Step::Program(ops, storage) => self.program(&mut out, ops, storage)?,
                Step::StackValue => out.op(dw::DW_OP_stack_value, []),
                Step::ImplicitValue(bytes) => out.implicit_value(bytes),
                Step::ImplicitPointer { .. } => return None,
                Step::Hole(hole) => out.piece(hole.bits, 0),
                Step::Piece { bits, offset } => out.piece(bits, offset),
            }
            Some(())
        })?;
        let most_bytes = out.bytes().len() + out.references().len() * MAX_REFERENCE_BYTES;
        (dialect.version >= 5 || most_bytes <= MAX_BYTES).then_some(out)
    }

    fn program(&self, out: &mut Expression, program: &[DwarfOp], storage: Storage) -> Option<()> {
        for &op in program {
            match op {
                DwarfOp::BaseRegister(number, offset) => self.read_register(out, number, offset)?,
                DwarfOp::FrameBase(offset) if self.assembler.is_some() => {
                    out.refer(Reference::Address(self.frame_symbol?));
                    if offset != 0 {
                        self.plain(out, DwarfOp::PlusUconst(offset.try_into().ok()?))?;
                    }
                }
                DwarfOp::TypedRegister(number, ty) => {
                    out.refer(Reference::TypedRegister(number, ty))
                }
                DwarfOp::WideEntryValue(number) => out.refer(Reference::WideEntryValue(number)),
                DwarfOp::Convert(Some(ty)) => out.refer(Reference::Convert(ty)),
                DwarfOp::Symbol(_) => match storage {
                    Storage::None => return None,
                    Storage::Static(address) => out.refer(Reference::Address(address)),
                    // gdb leaves the address unrelocated only if the GNU operation follows it.
                    Storage::ThreadLocal(offset) => {
                        out.refer(Reference::ThreadOffset(offset));
                        out.op(dw::DW_OP_GNU_push_tls_address, []);
                    }
                    Storage::BaseRelative(base, offset) => {
                        out.refer(Reference::BaseOffset(offset));
                        self.plain(out, DwarfOp::BaseRegister(base.0, 0))?;
                        out.op(dw::DW_OP_plus, []);
                    }
                },
                _ => self.plain(out, op)?,
            }
        }
        Some(())
    }

    fn plain(&self, out: &mut Expression, op: DwarfOp) -> Option<()> {
        out.plain(op, self.describer.dialect.version)
    }

    /// A register as a location. Of one with a value for each lane, that is the focused lane's part.
    fn register(&self, out: &mut Expression, number: u16) {
        if let Some(assembler) = self.assembler {
            return out.op(dw::DW_OP_regx, [Leb128::unsigned(assembler.register_number(number))]);
        }
        out.register(number);
        if let Some(bytes) = self.describer.registers.lane_bytes(number) {
            out.extend(&[DW_OP_LLVM_USER, PUSH_LANE]);
            out.unsigned(bytes.into());
            out.extend(&[dw::DW_OP_mul.0, DW_OP_LLVM_USER, OFFSET]);
        }
    }

    fn read_register(&self, out: &mut Expression, number: u16, addend: i64) -> Option<()> {
        if let Some(assembler) = self.assembler {
            let number = Leb128::unsigned(assembler.register_number(number));
            out.op(dw::DW_OP_bregx, [number, Leb128::signed(addend)]);
            return Some(());
        }
        let Some(bytes) = self.describer.registers.lane_bytes(number) else {
            return self.plain(out, DwarfOp::BaseRegister(number, addend));
        };
        self.register(out, number);
        self.plain(out, DwarfOp::DerefSize(bytes))?;
        if addend != 0 {
            self.plain(out, DwarfOp::Consts(addend))?;
            out.op(dw::DW_OP_plus, []);
        }
        Some(())
    }
}
