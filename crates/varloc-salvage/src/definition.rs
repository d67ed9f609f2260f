//! The host's description of what a deleted instruction computed.

use crate::{Operand, ValueClass};

/// How a value is computed from others. Its width is the one that its uses give it.
///
/// There is no load here: memory may have changed by the time that a debugger looks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Definition<V> {
    /// Nothing that can be described. Every use becomes unavailable.
    Opaque,
    /// The same bits: a no-op cast, a `freeze`, or a replacement.
    Same(Operand<V>),
    /// A change of width or of representation.
    Cast(Cast, Operand<V>),
    /// An operation on one value.
    Unary(Unary, Operand<V>),
    /// An operation on two values of the result's width.
    Binary(Binary, Operand<V>, Operand<V>),
    /// One bit that says how two values of one width relate.
    Compare(Compare, Operand<V>, Operand<V>),
    /// A choice between two values.
    Select {
        /// One bit.
        condition: Operand<V>,
        /// The value if it is set.
        if_true: Operand<V>,
        /// The value if it is not.
        if_false: Operand<V>,
    },
    /// One half of two values side by side, after a shift. A rotate has the same value twice.
    FunnelShift {
        /// The more significant value.
        high: Operand<V>,
        /// The less significant one.
        low: Operand<V>,
        /// The distance, which is taken modulo the width.
        count: Operand<V>,
        /// A shift to the left keeps the high half, and one to the right the low half.
        left: bool,
    },
    /// Address arithmetic: a base, plus a constant, plus scaled indices.
    Address {
        /// The pointer.
        base: Operand<V>,
        /// The constant, in bytes.
        offset: i64,
        /// The rest.
        indices: Vec<Index<V>>,
    },
    /// Values side by side, least significant first, as when a wide one is split.
    Parts(Vec<Operand<V>>),
}

impl<V> Definition<V> {
    /// The same definition over other operands. The function gets each value with its width and
    /// class, and may refuse it.
    pub fn try_map<W>(
        &self,
        mut replace: impl FnMut(&V, u32, ValueClass) -> Option<Operand<W>>,
    ) -> Option<Definition<W>> {
        use Definition as D;
        let mut new = |operand: &Operand<V>| match *operand {
            Operand::Value { ref value, bits, class } => replace(value, bits, class),
            Operand::Constant { value, bits } => Some(Operand::Constant { value, bits }),
        };
        Some(match self {
            D::Opaque => D::Opaque,
            D::Same(value) => D::Same(new(value)?),
            D::Cast(op, value) => D::Cast(*op, new(value)?),
            D::Unary(op, value) => D::Unary(*op, new(value)?),
            D::Binary(op, left, right) => D::Binary(*op, new(left)?, new(right)?),
            D::Compare(op, left, right) => D::Compare(*op, new(left)?, new(right)?),
            D::Select { condition, if_true, if_false } => D::Select {
                condition: new(condition)?,
                if_true: new(if_true)?,
                if_false: new(if_false)?,
            },
            D::FunnelShift { high, low, count, left } => {
                D::FunnelShift { high: new(high)?, low: new(low)?, count: new(count)?, left: *left }
            }
            D::Address { base, offset, indices } => {
                let base = new(base)?;
                let index = |it: &Index<V>| Some(Index { value: new(&it.value)?, scale: it.scale });
                let indices = indices.iter().map(index).collect::<Option<_>>()?;
                D::Address { base, offset: *offset, indices }
            }
            D::Parts(parts) => D::Parts(parts.iter().map(new).collect::<Option<_>>()?),
        })
    }
}

/// A term of [`Definition::Address`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index<V> {
    /// It is cut or sign-extended to the width of the pointer.
    pub value: Operand<V>,
    /// The bytes that it counts.
    pub scale: i64,
}

/// A change of width or of representation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cast {
    /// To any width: the low bits, or the value with zeros above it.
    Unsigned,
    /// To any width: the low bits, or the value with copies of its top bit above it.
    Signed,
    /// From an unsigned integer of up to 64 bits to the nearest IEEE float of 32 or 64.
    UnsignedToFloat,
    /// The same from a signed one.
    SignedToFloat,
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unary {
    /// The magnitude of a signed integer, wrapping.
    Abs,
    /// The bytes in the opposite order.
    SwapBytes,
    /// The number of bits that are set.
    CountOnes,
    /// The number of zeros above the highest bit that is set.
    LeadingZeros,
    /// The number of zeros below the lowest bit that is set.
    TrailingZeros,
    /// An IEEE float with the other sign.
    FloatNeg,
    /// An IEEE float without its sign.
    FloatAbs,
}

/// An operation on two integers. Arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the operation that it names")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    SignedDiv,
    UnsignedDiv,
    SignedRem,
    UnsignedRem,
    And,
    Or,
    Xor,
    ShiftLeft,
    LogicalShiftRight,
    ArithmeticShiftRight,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
}

/// A relation of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the relation that it names")]
pub enum Compare {
    Equal,
    NotEqual,
    SignedLess,
    SignedLessOrEqual,
    SignedGreater,
    SignedGreaterOrEqual,
    UnsignedLess,
    UnsignedLessOrEqual,
    UnsignedGreater,
    UnsignedGreaterOrEqual,
    SignedAddOverflows,
    UnsignedAddOverflows,
    SignedSubOverflows,
}
