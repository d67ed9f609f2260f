//! Values: arguments, results and constants.

use super::{Inst, InstId, TypeId};
use crate::Escaped;
use varloc_core::define_id;

define_id! {
    /// A value of one body. Equal constants of one type have the same id.
    pub struct ValueId;
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Def<'a> {
    /// The argument at this position.
    Argument(usize),
    /// The result of an instruction.
    Inst(InstId),
    /// A constant.
    Constant(Constant<'a>),
    /// Reserved for an instruction that is yet to be inserted.
    Reserved,
}

/// A constant, apart from its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant<'a> {
    /// An integer of at most 128 bits, zero-extended.
    Int(u128),
    /// A floating-point number's encoding.
    Float(u128),
    /// The null pointer.
    Null,
    /// `undef`.
    Undef,
    /// `poison`.
    Poison,
    /// `zeroinitializer`, of a vector or aggregate.
    Zero,
    /// The elements of a struct, array or vector.
    Aggregate(Box<[ValueId]>),
    /// A vector with this in every lane.
    Splat(ValueId),
    /// An array of `i8`.
    String(Escaped<'a>),
    /// The address of a global.
    Global {
        /// Its name, without `@` or quotes.
        name: Escaped<'a>,
        /// What it is.
        symbol: Symbol,
    },
    /// A constant expression.
    Expr(Box<Inst<'a>>),
    /// Anything else, as written: `blockaddress`, inline assembly, a wider integer, metadata.
    Other(&'a str),
}

/// What a global's name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// An index into the module's functions.
    Function(usize),
    /// An index into the module's globals.
    Variable(usize),
    /// An alias, an ifunc, or an intrinsic that has no declaration.
    Alias,
}

/// The attributes of an argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument<'a> {
    /// The caller extends it with zeros.
    pub zeroext: bool,
    /// The caller extends its sign.
    pub signext: bool,
    /// It points to the callee's own copy of a value of this type.
    pub byval: Option<TypeId>,
    /// All the attributes, as written.
    pub attributes: &'a str,
}

impl Argument<'_> {
    /// Whether it has a keyword attribute such as `noalias`.
    pub fn has_attribute(&self, keyword: &str) -> bool {
        self.attributes.split([' ', '(']).any(|word| word == keyword)
    }
}
