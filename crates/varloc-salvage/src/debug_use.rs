//! The input and output of salvaging: a debug record that gives a variable as an expression of the
//! host's values.

use smallvec::SmallVec;
use varloc_expr::Expr;

/// One debug record of the host's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DebugUse<V, T> {
    /// The host's own name for the record.
    pub tag: T,
    /// How the variable follows from the operands. It may be one that LLVM's salvager wrote.
    pub expr: Expr,
    /// The inputs of the expression. None at all means that the variable is unavailable.
    pub operands: SmallVec<[Operand<V>; 2]>,
    /// The size of the whole variable, if it is known.
    pub variable_bits: Option<u64>,
}

/// An input of an instruction or of an expression: a scalar of 1 to 128 bits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand<V> {
    /// A value of the host's.
    Value {
        /// Its handle.
        value: V,
        /// Its width.
        bits: u32,
        /// What kind of register it will be in.
        class: ValueClass,
    },
    /// A constant.
    Constant {
        /// Its bits, zero-extended.
        value: u128,
        /// Its width.
        bits: u32,
    },
}

/// What is known of the register that a value will be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueClass {
    /// An integer or a pointer. The register's bits above it may hold anything.
    Integer,
    /// An integer with zeros above it, as a `zeroext` argument has.
    ZeroExtended,
    /// A pointer, where that has to be distinguished from an integer: see
    /// [`Options::any_address_size`](crate::Options::any_address_size).
    Pointer,
    /// A floating-point number.
    Float,
}

impl<V, T> DebugUse<V, T> {
    /// A record. For one that gives the variable's address, pass [`Expr::indirect`].
    pub fn new(
        tag: T,
        expr: Expr,
        operands: impl IntoIterator<Item = Operand<V>>,
        variable_bits: Option<u64>,
    ) -> Self {
        DebugUse { tag, expr, operands: operands.into_iter().collect(), variable_bits }
    }

    /// Whether the record says only that the variable, or its fragment, has no known value.
    pub fn is_unavailable(&self) -> bool {
        self.operands.is_empty()
    }

    pub(crate) fn mark_unavailable(&mut self) {
        self.operands.clear();
        self.expr = Expr::default().with_fragment(self.expr.fragment());
    }

    /// The size of what the record describes.
    pub(crate) fn bits(&self) -> Option<u64> {
        self.expr.fragment().map(|part| part.bits).or(self.variable_bits)
    }
}

impl<V> Operand<V> {
    /// An integer or a pointer.
    pub fn value(value: V, bits: u32) -> Self {
        Operand::Value { value, bits, class: ValueClass::Integer }
    }

    /// The low bits of a constant.
    pub fn constant(value: u128, bits: u32) -> Self {
        let above = 128u32.saturating_sub(bits);
        Operand::Constant { value: value & u128::MAX.checked_shr(above).unwrap_or(0), bits }
    }

    /// Its width.
    pub fn bits(&self) -> u32 {
        let (Operand::Value { bits, .. } | Operand::Constant { bits, .. }) = *self;
        bits
    }

    pub(crate) fn class(&self) -> Option<ValueClass> {
        if let Operand::Value { class, .. } = self { Some(*class) } else { None }
    }

    pub(crate) fn is(&self, other: &V) -> bool
    where
        V: PartialEq,
    {
        matches!(self, Operand::Value { value, .. } if value == other)
    }
}
