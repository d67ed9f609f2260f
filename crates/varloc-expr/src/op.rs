//! The operations of an expression.

/// One step of an expression's stack program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Pushes the operand with this index (`DW_OP_LLVM_arg`).
    Arg(u32),
    /// Pushes an unsigned constant.
    Constu(u64),
    /// Pushes a signed constant.
    Consts(i64),
    /// Adds a constant to the top entry.
    PlusUconst(u64),
    /// Replaces the top entry by a function of it.
    Unary(UnaryOp),
    /// Replaces the top two entries by a function of them; the top one is the right operand.
    Binary(BinaryOp),
    /// Replaces an address by the address-sized value stored there.
    Deref,
    /// Replaces an address by the value of this many bytes stored there.
    DerefSize(u8),
    /// Converts the top entry to an integer type (`DW_OP_LLVM_convert`).
    Convert {
        /// The width of the type.
        bits: u32,
        /// How a later, wider conversion extends it.
        signedness: Signedness,
    },
    /// Says that the top entry is the variable's value, not its address.
    StackValue,
}

/// Whether an integer's top bit is a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// Two's complement.
    Signed,
    /// No sign.
    Unsigned,
}

/// An operation on one stack entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UnaryOp {
    /// Bitwise complement.
    Not,
}

/// An operation on two stack entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BinaryOp {
    /// Wrapping sum.
    Plus,
    /// Wrapping difference.
    Minus,
}
