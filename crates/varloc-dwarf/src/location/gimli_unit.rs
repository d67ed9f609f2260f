//! Turns encoded locations into the attributes of a host's gimli unit.

use super::encode::{self, Encoded, Encoder, Reference};
use super::{AddressSpaces, Code, GlobalPart, Shape, Variable, list, steps};
use gimli::write::{self, AttributeValue, Expression, LocationList, Range, Unit, UnitEntryId};
use gimli::{DwAt, DwOp, Endianity, Register, RunTimeEndian};
use varloc_core::{Location, LocationRange, RegisterFile};
use varloc_expr::BaseType;

/// Writes the locations of one unit, to which it adds the base types that they need.
#[derive(Debug)]
pub struct Locations<'a> {
    registers: &'a RegisterFile,
    big_endian: bool,
    spaces: AddressSpaces,
    /// The entry of each [`BaseType`], once it has been needed.
    base_types: [Option<UnitEntryId>; 5],
}

impl<'a> Locations<'a> {
    /// A writer for one unit of a machine with these registers and this byte order.
    pub fn new(registers: &'a RegisterFile, endian: RunTimeEndian) -> Locations<'a> {
        let (big_endian, spaces) = (endian.is_big_endian(), AddressSpaces::default());
        Locations { registers, big_endian, spaces, base_types: [None; 5] }
    }

    /// The same writer, for a machine with several address spaces.
    #[must_use]
    pub fn with_address_spaces(self, spaces: AddressSpaces) -> Locations<'a> {
        Locations { spaces, ..self }
    }

    /// The variable's `DW_AT_location` or `DW_AT_const_value`, or `None` if it has no location.
    pub fn variable(
        &mut self,
        unit: &mut Unit,
        code: Code,
        variable: &Variable<'_>,
    ) -> Option<(DwAt, AttributeValue)> {
        let encoded = self.encoder(unit).variable(variable, Shape::of(variable))?;
        Some((encoded.name(), self.in_function(unit, code, encoded)))
    }

    /// One location description, for an object of `bits` if that is known.
    pub fn location(
        &mut self,
        unit: &mut Unit,
        location: &Location,
        bits: Option<u64>,
    ) -> Option<Expression> {
        self.encoder(unit).location(location, bits).map(|it| self.expression(unit, &it))
    }

    /// An expression that computes the location's value, for `DW_AT_call_value` and
    /// `DW_AT_call_target`. The value is as wide as the widest operand.
    pub fn value(&mut self, unit: &mut Unit, location: &Location) -> Option<Expression> {
        self.encoder(unit).value(location).map(|it| self.expression(unit, &it))
    }

    /// A function's `DW_AT_frame_base`, from ranges whose value is the base. One location is taken
    /// to hold throughout, if the ranges leave no gap from the function's start on.
    pub fn frame_base(
        &mut self,
        unit: &mut Unit,
        code: Code,
        ranges: &[LocationRange],
    ) -> Option<AttributeValue> {
        self.encoder(unit).frame_base(ranges).map(|it| self.in_function(unit, code, it))
    }

    /// A global variable's `DW_AT_location` or `DW_AT_const_value`, or `None` if it has no
    /// location.
    pub fn global(
        &mut self,
        unit: &mut Unit,
        parts: &[GlobalPart],
        bits: Option<u64>,
        signed: bool,
    ) -> Option<(DwAt, AttributeValue)> {
        let encoded = self.encoder(unit).global(parts, bits, signed)?;
        Some((encoded.name(), self.attribute(unit, encoded)))
    }

    fn encoder(&self, unit: &Unit) -> Encoder<'a> {
        Encoder::new(self.registers, unit.encoding(), self.big_endian, self.spaces)
    }

    fn in_function(&mut self, unit: &mut Unit, code: Code, encoded: Encoded) -> AttributeValue {
        let Ok(encoded) = encoded.map_list(|list| {
            let entries = list::shortest(unit.encoding(), code, &list);
            let entries = entries.map(|(bounds, own)| {
                let data = own.map(|it| self.expression(unit, it)).unwrap_or_default();
                match bounds {
                    Range::BaseAddress { address } => write::Location::BaseAddress { address },
                    Range::OffsetPair { begin, end } => {
                        write::Location::OffsetPair { begin, end, data }
                    }
                    Range::StartEnd { begin, end } => {
                        write::Location::StartEnd { begin, end, data }
                    }
                    Range::StartLength { begin, length } => {
                        write::Location::StartLength { begin, length, data }
                    }
                }
            });
            Ok::<_, std::convert::Infallible>(LocationList(entries.collect()))
        });
        self.attribute(unit, encoded)
    }

    fn attribute(&mut self, unit: &mut Unit, encoded: Encoded<LocationList>) -> AttributeValue {
        match encoded {
            Encoded::Signed(value) => AttributeValue::Sdata(value),
            Encoded::Unsigned(value) => AttributeValue::Udata(value),
            Encoded::Wide(bytes) => AttributeValue::Block(bytes),
            Encoded::Single(own) => AttributeValue::Exprloc(self.expression(unit, &own)),
            Encoded::List(list) => AttributeValue::LocationListRef(unit.locations.add(list)),
        }
    }

    fn expression(&mut self, unit: &mut Unit, own: &encode::Expression) -> Expression {
        let mut out = Expression::new();
        for (bytes, reference) in own.parts() {
            bytes.iter().for_each(|&byte| out.op(DwOp(byte)));
            match reference.copied() {
                None => {}
                Some(
                    Reference::Address(it)
                    | Reference::ThreadOffset(it)
                    | Reference::BaseOffset(it),
                ) => out.op_addr(it),
                Some(Reference::Convert(ty)) => out.op_convert(Some(self.base_type(unit, ty))),
                Some(Reference::TypedRegister(number, ty)) => {
                    out.op_regval_type(Register(number), self.base_type(unit, ty))
                }
                Some(Reference::WideEntryValue(number)) => {
                    let mut inner = Expression::new();
                    inner.op_regval_type(Register(number), self.base_type(unit, BaseType::U64));
                    out.op_entry_value(inner);
                }
            }
        }
        out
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
