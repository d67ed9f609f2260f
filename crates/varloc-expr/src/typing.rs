//! The types of stack entries, and the type of an operation on two of them. Evaluation and lowering
//! share these rules.

use crate::{BinaryOp, Signedness};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// A constant that has not yet taken the type of another operand, held sign-extended to 128
    /// bits.
    Constant,
    Untyped,
    Typed(u32, Signedness),
}

impl Type {
    /// The type with which a value of this width is pushed.
    pub(crate) fn of_operand(bits: u32, address_bits: u32) -> Type {
        if bits > address_bits { Type::Typed(bits, Signedness::Unsigned) } else { Type::Untyped }
    }

    pub(crate) fn bits(self, address_bits: u32) -> u32 {
        match self {
            Type::Constant => 128,
            Type::Untyped => address_bits,
            Type::Typed(bits, _) => bits,
        }
    }

    /// How a conversion extends an entry of this type.
    pub(crate) fn extension(self) -> Signedness {
        match self {
            Type::Constant => Signedness::Signed,
            Type::Untyped => Signedness::Unsigned,
            Type::Typed(_, signedness) => signedness,
        }
    }

    /// The type at which an operation on this entry alone runs.
    pub(crate) fn defaulted(self) -> Type {
        if self == Type::Constant { Type::Untyped } else { self }
    }

    /// The type of an operation on two entries, or `None` if their widths differ.
    pub(crate) fn meet(op: BinaryOp, left: Type, right: Type) -> Option<Type> {
        match (left, right) {
            (Type::Untyped | Type::Typed(..), _) if op.is_shift() => Some(left),
            (Type::Typed(a, _), Type::Typed(b, _)) => (a == b).then_some(left),
            (Type::Typed(..), _) => Some(left),
            _ => Some(right.defaulted()),
        }
    }

    /// How an operation at this type divides or compares.
    pub(crate) fn signedness(self, op: BinaryOp) -> Signedness {
        match self {
            Type::Typed(_, signedness) => signedness,
            _ if op == BinaryOp::Mod => Signedness::Unsigned,
            _ => Signedness::Signed,
        }
    }
}
