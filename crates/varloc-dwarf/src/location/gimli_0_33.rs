//! Writes locations into a unit of gimli 0.33, which Cranelift 0.135 and its hosts use.
//!
//! ```
//! use varloc_core::{Location, LocationRange, Operand, RegisterFile, Source};
//! use varloc_dwarf::location::Variable;
//! use varloc_dwarf::location::gimli_0_33::{Locations, gimli};
//!
//! let mut registers = RegisterFile::new(64);
//! let rdi = Operand::new(Source::Register(registers.add("rdi", 64, Some(5))), 32);
//! let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };
//! let unit = &mut gimli::write::DwarfUnit::new(encoding).unit;
//!
//! let ranges = [LocationRange { start: 0, end: 8, location: Location::of(rdi) }];
//! let variable = Variable { bits: Some(32), signed: true, ranges: &ranges, scope: &[0..40] };
//! let function = gimli::write::Address::Symbol { symbol: 0, addend: 0 };
//!
//! let mut locations = Locations::new(&registers, gimli::RunTimeEndian::Little);
//! let location = locations.variable(unit, function, &variable).unwrap();
//! let entry = unit.add(unit.root(), gimli::DW_TAG_variable);
//! unit.get_mut(entry).set(gimli::DW_AT_location, location);
//! ```

pub use gimli_0_33 as gimli;

use super::{Entry, Piece, Shape, Step, Variable, encode, throughout};
use gimli_0_33::write::{
    Address, AttributeValue, Expression, Location, LocationList, Unit, UnitEntryId,
};
use gimli_0_33::{DwOp, Endianity, Register, RunTimeEndian};
use std::ops::Range;
use varloc_core::{LocationRange, RegisterFile};
use varloc_expr::{BaseType, Dialect, DwarfOp, Fragment};

/// Writes the locals of one unit for a CPU. It adds the base types that they need to the unit.
#[derive(Debug)]
pub struct Locations<'a> {
    registers: &'a RegisterFile,
    big_endian: bool,
    base_types: [Option<UnitEntryId>; 5],
}

impl<'a> Locations<'a> {
    /// A writer for one unit of a machine with these registers and this byte order.
    pub fn new(registers: &'a RegisterFile, endian: RunTimeEndian) -> Locations<'a> {
        Locations { registers, big_endian: endian.is_big_endian(), base_types: [None; 5] }
    }

    /// The variable's `DW_AT_location`, if it has one. Its ranges count from `function`.
    pub fn variable(
        &mut self,
        unit: &mut Unit,
        function: Address,
        variable: &Variable<'_>,
    ) -> Option<AttributeValue> {
        let shape = if variable.signed { Shape::Scalar } else { Shape::Members };
        let entries = super::entries(self.registers, self.dialect(unit), variable, shape);
        self.attribute(unit, function, &entries, variable.scope, variable.bits)
    }

    /// A function's `DW_AT_frame_base`, from ranges whose value is the base.
    pub fn frame_base(
        &mut self,
        unit: &mut Unit,
        function: Address,
        ranges: &[LocationRange],
    ) -> Option<AttributeValue> {
        let entries = super::frame_base_entries(self.registers, self.dialect(unit), ranges);
        let whole = 0..ranges.iter().map(|it| it.end).max()?;
        self.attribute(unit, function, &entries, &[whole], None)
    }

    fn dialect(&self, unit: &Unit) -> Dialect {
        Dialect::new(u32::from(unit.address_size()) * 8, unit.version(), self.big_endian)
    }

    fn attribute(
        &mut self,
        unit: &mut Unit,
        function: Address,
        entries: &[Entry],
        scope: &[Range<u64>],
        bits: Option<u64>,
    ) -> Option<AttributeValue> {
        if let Some(pieces) = throughout(entries, scope) {
            return self.expression(unit, pieces, bits).map(AttributeValue::Exprloc);
        }
        let mut list = vec![Location::BaseAddress { address: function }];
        list.extend(entries.iter().filter_map(|entry| {
            let data = self.expression(unit, &entry.pieces, bits)?;
            Some(Location::OffsetPair { begin: entry.code.start, end: entry.code.end, data })
        }));
        (list.len() > 1)
            .then(|| AttributeValue::LocationListRef(unit.locations.add(LocationList(list))))
    }

    fn expression(
        &mut self,
        unit: &mut Unit,
        pieces: &[Piece],
        bits: Option<u64>,
    ) -> Option<Expression> {
        let mut own = encode::fits(pieces, unit.version()).then(Expression::new)?;
        super::describe(pieces, bits, self.dialect(unit), |step| {
            match step {
                Step::Register(number) => own.op_reg(Register(number)),
                Step::Program(ops, _) => {
                    ops.iter().try_for_each(|&it| self.op(unit, &mut own, it))?
                }
                Step::StackValue => own.op(gimli::DW_OP_stack_value),
                Step::ImplicitValue(bytes) => own.op_implicit_value(bytes.into()),
                Step::ImplicitPointer { .. } => return None,
                Step::Hole(Fragment { bits, .. }) | Step::Piece { bits, offset: 0 } => {
                    match bits % 8 {
                        0 => own.op_piece(bits / 8),
                        _ => own.op_bit_piece(bits, 0),
                    }
                }
                Step::Piece { bits, offset } => own.op_bit_piece(bits, offset.into()),
            }
            Some(())
        })?;
        Some(own)
    }

    fn op(&mut self, unit: &mut Unit, expression: &mut Expression, op: DwarfOp) -> Option<()> {
        let mut inner = Expression::new();
        match op {
            DwarfOp::Simple(code) => expression.op(DwOp(code)),
            DwarfOp::Constu(value) => expression.op_constu(value),
            DwarfOp::Consts(value) => expression.op_consts(value),
            DwarfOp::PlusUconst(value) => expression.op_plus_uconst(value),
            DwarfOp::Pick(index) => expression.op_pick(index),
            DwarfOp::DerefSize(bytes) => expression.op_deref_size(bytes),
            DwarfOp::BaseRegister(number, offset) => expression.op_breg(Register(number), offset),
            DwarfOp::FrameBase(offset) => expression.op_fbreg(offset),
            DwarfOp::EntryValue(number) => {
                inner.op_reg(Register(number));
                expression.op_entry_value(inner);
            }
            DwarfOp::TypedRegister(number, ty) => {
                expression.op_regval_type(Register(number), self.base_type(unit, ty))
            }
            DwarfOp::Convert(to) => expression.op_convert(to.map(|to| self.base_type(unit, to))),
            DwarfOp::WideEntryValue(_) | DwarfOp::XDerefSize(_) | DwarfOp::Symbol(_) => {
                return None;
            }
        }
        Some(())
    }

    fn base_type(&mut self, unit: &mut Unit, ty: BaseType) -> UnitEntryId {
        *self.base_types[ty as usize].get_or_insert_with(|| {
            let (encoding, bytes) = super::base_type(ty, unit.address_size());
            let id = unit.add(unit.root(), gimli::DW_TAG_base_type);
            let (entry, name) = (unit.get_mut(id), format!("{encoding}_{}", bytes * 8));
            entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
            entry.set(gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DwAte(encoding.0)));
            entry.set(gimli::DW_AT_byte_size, AttributeValue::Data1(bytes));
            id
        })
    }
}
