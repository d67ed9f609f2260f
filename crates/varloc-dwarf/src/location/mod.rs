//! Writes locations as attributes of a gimli unit that the host owns.
//!
//! A location that DWARF cannot express exactly is left out, so a debugger shows it as optimized
//! out.
//!
//! ```
//! use gimli::write::{Address, DwarfUnit};
//! use varloc_core::{Location, LocationRange, Operand, RegisterFile, Source};
//! use varloc_dwarf::location::{Code, Locations, Variable};
//!
//! let mut registers = RegisterFile::new(32);
//! let r4 = registers.add("r4", 32, Some(4));
//! let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 4 };
//! let unit = &mut DwarfUnit::new(encoding).unit;
//!
//! // An `int` that is in a register, and then spilled.
//! let range = |start, end, source| {
//!     LocationRange { start, end, location: Location::of(Operand::new(source, 32)) }
//! };
//! let ranges = [range(0, 8, Source::Register(r4)), range(8, 40, Source::Frame(-12))];
//! let variable = Variable { bits: Some(32), signed: true, ranges: &ranges, scope: &[0..40] };
//! let code = Code { function: Address::Constant(0x1000), unit_base: Address::Constant(0) };
//!
//! let mut locations = Locations::new(&registers, gimli::RunTimeEndian::Little);
//! let entry = unit.add(unit.root(), gimli::DW_TAG_variable);
//! if let Some((name, value)) = locations.variable(unit, code, &variable) {
//!     unit.get_mut(entry).set(name, value);
//! }
//! assert!(unit.get(entry).get(gimli::DW_AT_location).is_some());
//! ```

mod encode;
#[cfg(feature = "gimli-0-33")]
pub mod gimli_0_33;
mod list;
mod piece;
mod real;
mod steps;
#[cfg(test)]
mod tests;

pub use list::{Entry, throughout};
pub use piece::{Bytes, Piece, Pieces, Place};

pub use steps::{Step, base_type, describe};

use crate::Assembler;
use encode::Encoder;
use gimli::write::{Address, AttributeValue, Expression, LocationList, Unit};
use gimli::{DwAt, Endianity, RunTimeEndian};
use piece::Describer;
use std::ops::Range;
use varloc_core::{Location, LocationRange, RegisterFile};
use varloc_expr::{Dialect, Expr, Program};

/// Writes the locations of one unit, to which it adds the base types that they need.
#[derive(Debug)]
pub struct Locations<'a> {
    encoder: Encoder<'a>,
    spaces: AddressSpaces,
}

/// How memory outside the default address space is described.
///
/// A location is in such memory if its expression [says so](Expr::in_address_space), or if it is in
/// a frame that is. Its address is followed by the space's number, `DW_OP_swap` and `DW_OP_xderef`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressSpaces {
    /// The DWARF number of the space that frames are in, if not the default one.
    pub frame: Option<u32>,
    /// Leave out each location that needs an address space, for a consumer of DWARF 1.
    pub left_out: bool,
}

/// Where a function's code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    /// The function's first byte, from which ranges count.
    pub function: Address,
    /// The unit's `DW_AT_low_pc`. A unit without one has the constant 0.
    pub unit_base: Address,
}

/// A local variable or a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    /// The size of its type, if known.
    pub bits: Option<u64>,
    /// Whether its type is a signed integer.
    pub signed: bool,
    /// Where it is, in any order. Ranges of different fragments may overlap.
    pub ranges: &'a [LocationRange],
    /// The code of its scope. A location that holds in all of it needs no list.
    pub scope: &'a [Range<u64>],
}

/// A global variable, or a fragment of one.
#[derive(Clone, Debug)]
pub struct GlobalPart {
    /// The address that the expression starts from.
    pub storage: Storage,
    /// The expression of LLVM's `DIGlobalVariableExpression`. Empty, it means "at that address".
    pub expr: Expr,
}

/// Where a global variable is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// It has no storage, so only a constant can describe it.
    None,
    /// At this address.
    Static(Address),
    /// At this offset in each thread's block. The host relocates it as such.
    ThreadLocal(Address),
    /// At this offset from the address in a register. The host relocates it as such.
    BaseRelative(gimli::Register, Address),
}

/// Whether a debugger can show one part of a variable without the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// It cannot.
    Scalar,
    /// It cannot, even if the part that is missing is only padding.
    Float,
    /// It can, or that is not known.
    Members,
}

/// A variable's location list before it is encoded, for a host with a DWARF writer of its own.
///
/// The entries are sorted and disjoint. What the dialect cannot express exactly is left out.
pub fn entries(
    registers: &RegisterFile,
    dialect: Dialect,
    variable: &Variable<'_>,
    shape: Shape,
) -> Vec<Entry> {
    Describer { registers, dialect, spaces_left_out: false }.entries(variable, shape)
}

/// The same for a function's frame base, from ranges whose value is the base.
pub fn frame_base_entries(
    registers: &RegisterFile,
    dialect: Dialect,
    ranges: &[LocationRange],
) -> Vec<Entry> {
    let describer = Describer { registers, dialect, spaces_left_out: false };
    list::merge(ranges.iter().map(|range| Entry {
        code: range.start..range.end,
        pieces: describer.frame_base(&range.location).into_iter().collect(),
    }))
}

/// The program that computes a location's value, such as a call's argument, for the same host.
pub fn program(registers: &RegisterFile, dialect: Dialect, location: &Location) -> Option<Program> {
    Describer { registers, dialect, spaces_left_out: false }.value(location)
}

/// A program that leaves the low `bits` of a location's value, and anything above them.
pub fn low_bits(
    registers: &RegisterFile,
    dialect: Dialect,
    location: &Location,
    bits: u32,
) -> Option<Program> {
    Describer { registers, dialect, spaces_left_out: false }.low_bits(location, bits)
}

/// A variable's encoded location, not yet added to a unit.
pub(crate) enum Encoded {
    Attribute(DwAt, AttributeValue),
    List(LocationList),
}

impl Encoded {
    pub(crate) fn add_to(self, unit: &mut Unit) -> (DwAt, AttributeValue) {
        match self {
            Encoded::Attribute(name, value) => (name, value),
            Encoded::List(list) => {
                (gimli::DW_AT_location, AttributeValue::LocationListRef(unit.locations.add(list)))
            }
        }
    }
}

impl<'a> Locations<'a> {
    /// A writer for one unit of a machine with these registers and this byte order.
    pub fn new(registers: &'a RegisterFile, endian: RunTimeEndian) -> Locations<'a> {
        let encoder = Encoder::new(registers, endian.is_big_endian());
        Locations { encoder, spaces: AddressSpaces::default() }
    }

    /// The same writer, for a machine with several address spaces.
    #[must_use]
    pub fn with_address_spaces(self, spaces: AddressSpaces) -> Locations<'a> {
        Locations { spaces, ..self }
    }

    pub(crate) fn for_assembler(mut self, assembler: Option<&'a dyn Assembler>) -> Locations<'a> {
        self.encoder.assembler = assembler;
        self
    }

    /// Names the frame base of the variables that follow, for an assembler.
    pub(crate) fn set_frame_symbol(&mut self, symbol: Option<Address>) {
        self.encoder.frame_symbol = symbol;
    }

    /// The variable's `DW_AT_location` or `DW_AT_const_value`, or `None` if it has no location.
    pub fn variable(
        &mut self,
        unit: &mut Unit,
        code: Code,
        variable: &Variable<'_>,
    ) -> Option<(DwAt, AttributeValue)> {
        let shape = if variable.signed { Shape::Scalar } else { Shape::Members };
        Some(self.encode(unit, code, variable, shape)?.add_to(unit))
    }

    /// Whether anything that it has written refers to an entry of its unit.
    pub(crate) fn refers_to_unit(&self) -> bool {
        self.encoder.base_types.iter().any(Option::is_some)
    }

    pub(crate) fn encode(
        &mut self,
        unit: &mut Unit,
        code: Code,
        variable: &Variable<'_>,
        shape: Shape,
    ) -> Option<Encoded> {
        let entries = self.describer(unit).entries(variable, shape);
        if let Some(pieces) = list::throughout(&entries, variable.scope) {
            let (name, value) = self.single(unit, pieces, variable.bits, variable.signed)?;
            return Some(Encoded::Attribute(name, value));
        }
        let mut expressions = Vec::with_capacity(entries.len());
        expressions.extend(entries.iter().filter_map(|entry| {
            Some((entry.code.clone(), self.encoder.pieces(unit, &entry.pieces, variable.bits)?))
        }));
        let list = match self.encoder.assembler {
            Some(_) => list::of_whole_addresses(code, expressions),
            None => list::shortest(unit, code, expressions),
        };
        list.map(Encoded::List)
    }

    /// One location description, for an object of `bits` if that is known.
    pub fn location(
        &mut self,
        unit: &mut Unit,
        location: &Location,
        bits: Option<u64>,
    ) -> Option<Expression> {
        let pieces = self.describer(unit).location(location, bits);
        self.encoder.pieces(unit, &pieces, bits)
    }

    /// An expression that computes the location's value, for `DW_AT_call_value` and
    /// `DW_AT_call_target`. The value is as wide as the widest operand.
    pub fn value(&mut self, unit: &mut Unit, location: &Location) -> Option<Expression> {
        let program = self.describer(unit).value(location)?;
        let mut expression = Expression::new();
        self.encoder.program(unit, &mut expression, &program, Storage::None)?;
        Some(expression)
    }

    /// A function's `DW_AT_frame_base`, from ranges whose value is the base. One location is taken
    /// to hold throughout, if the ranges leave no gap from the function's start on.
    pub fn frame_base(
        &mut self,
        unit: &mut Unit,
        code: Code,
        ranges: &[LocationRange],
    ) -> Option<AttributeValue> {
        let describer = self.describer(unit);
        let entries = frame_base_entries(describer.registers, describer.dialect, ranges);
        let whole = 0..ranges.iter().map(|range| range.end).max()?;
        if let Some(pieces) = list::throughout(&entries, &[whole]) {
            return self.encoder.pieces(unit, pieces, None).map(AttributeValue::Exprloc);
        }
        let expressions = entries.into_iter().filter_map(|entry| {
            Some((entry.code, self.encoder.pieces(unit, &entry.pieces, None)?))
        });
        let expressions = expressions.collect();
        Some(Encoded::List(list::shortest(unit, code, expressions)?).add_to(unit).1)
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
        let describer = self.describer(unit);
        let described: Vec<_> = parts.iter().map(|part| describer.global(part, bits)).collect();
        self.single(unit, &piece::compose(described.iter()), bits, signed)
    }

    fn single(
        &mut self,
        unit: &mut Unit,
        pieces: &Pieces,
        bits: Option<u64>,
        signed: bool,
    ) -> Option<(DwAt, AttributeValue)> {
        if let [piece @ Piece { place: Place::Constant(bytes), .. }] = &pieces[..]
            && piece.is_whole(bits)
        {
            let value = self.encoder.const_value(bytes, piece.bits, signed);
            return Some((gimli::DW_AT_const_value, value));
        }
        let expression = self.encoder.pieces(unit, pieces, bits)?;
        Some((gimli::DW_AT_location, AttributeValue::Exprloc(expression)))
    }

    fn describer(&self, unit: &Unit) -> Describer<'a> {
        let address_bits = u32::from(unit.address_size()) * 8;
        let mut dialect = Dialect::new(address_bits, unit.version(), self.encoder.big_endian);
        dialect.frame_space = self.spaces.frame;
        Describer {
            registers: self.encoder.registers,
            dialect,
            spaces_left_out: self.spaces.left_out,
        }
    }
}
