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

use super::encode::{self, Encoded, Encoder, Reference};
use super::{AddressSpaces, Shape, Variable, throughout};
use gimli_0_33::write::{
    Address, AttributeValue, Expression, Location, LocationList, Unit, UnitEntryId,
};
use gimli_0_33::{DwOp, Endianity, Register, RunTimeEndian};
use varloc_core::{LocationRange, RegisterFile};
use varloc_expr::BaseType;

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
        let encoder = self.encoder(unit);
        let entries = encoder.describer.entries(variable, Shape::of(variable));
        let encoded = match throughout(&entries, variable.scope) {
            Some(pieces) => Encoded::Single(encoder.pieces(pieces, variable.bits)?),
            None => encoder.list(&entries, variable.bits)?,
        };
        self.attribute(unit, function, encoded)
    }

    /// A function's `DW_AT_frame_base`, from ranges whose value is the base.
    pub fn frame_base(
        &mut self,
        unit: &mut Unit,
        function: Address,
        ranges: &[LocationRange],
    ) -> Option<AttributeValue> {
        self.attribute(unit, function, self.encoder(unit).frame_base(ranges)?)
    }

    fn encoder(&self, unit: &Unit) -> Encoder<'a> {
        let (version, address_size) = (unit.version(), unit.address_size());
        let encoding =
            ::gimli::Encoding { format: ::gimli::Format::Dwarf32, version, address_size };
        Encoder::new(self.registers, encoding, self.big_endian, AddressSpaces::default())
    }

    fn attribute(
        &mut self,
        unit: &mut Unit,
        function: Address,
        encoded: Encoded,
    ) -> Option<AttributeValue> {
        match encoded {
            Encoded::Single(own) => self.expression(unit, &own).map(AttributeValue::Exprloc),
            Encoded::List(entries) => {
                let mut list = vec![Location::BaseAddress { address: function }];
                list.extend(entries.iter().filter_map(|(code, own)| {
                    let data = self.expression(unit, own)?;
                    Some(Location::OffsetPair { begin: code.start, end: code.end, data })
                }));
                (list.len() > 1).then(|| {
                    AttributeValue::LocationListRef(unit.locations.add(LocationList(list)))
                })
            }
            _ => None,
        }
    }

    fn expression(&mut self, unit: &mut Unit, own: &encode::Expression) -> Option<Expression> {
        let mut out = Expression::new();
        for (bytes, reference) in own.parts() {
            bytes.iter().for_each(|&byte| out.op(DwOp(byte)));
            match reference.copied() {
                None => {}
                Some(Reference::Convert(ty)) => out.op_convert(Some(self.base_type(unit, ty))),
                Some(Reference::TypedRegister(number, ty)) => {
                    out.op_regval_type(Register(number), self.base_type(unit, ty))
                }
                Some(_) => return None,
            }
        }
        Some(out)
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
