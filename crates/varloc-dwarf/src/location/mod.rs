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

mod bytecode;
mod encode;
#[cfg(feature = "gimli-0-33")]
pub mod gimli_0_33;
mod gimli_unit;
pub(crate) mod list;
mod piece;
mod real;
mod steps;
#[cfg(test)]
mod tests;

pub use bytecode::Bytecode;
pub(crate) use encode::{Encoded, Encoder, Expression, List, Reference};
pub use gimli_unit::Locations;
pub use list::{Entry, throughout};
pub use piece::{Bytes, Piece, Pieces, Place};
pub use steps::{Step, base_type, describe};

use gimli::write::Address;
use piece::Describer;
use std::ops::Range;
use varloc_core::{Location, LocationRange, RegisterFile};
use varloc_expr::{Dialect, Expr, Program};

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

impl Shape {
    /// What can be told without the variable's type.
    fn of(variable: &Variable<'_>) -> Shape {
        if variable.signed { Shape::Scalar } else { Shape::Members }
    }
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
