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
    /// Pushes a constant below 32 (`DW_OP_lit0` and on).
    Literal(u8),
    /// Adds a constant to the top entry.
    PlusUconst(u64),
    /// Replaces the top entry by a function of it.
    Unary(UnaryOp),
    /// Replaces the top two entries by a function of them; the top one is the right operand.
    Binary(BinaryOp),
    /// Copies or reorders entries.
    Stack(StackOp),
    /// Replaces an address by the address-sized value stored there.
    Deref,
    /// Replaces an address by the value of this many bytes stored there.
    DerefSize(u8),
    /// Like [`Op::Deref`], in the address space that the second entry names.
    XDeref,
    /// Converts the top entry to an integer type (`DW_OP_LLVM_convert`).
    Convert {
        /// The width of the type.
        bits: u32,
        /// How a later, wider conversion extends it.
        signedness: Signedness,
    },
    /// Replaces the top entry by a field of it, extended to the entry's width
    /// (`DW_OP_LLVM_extract_bits_sext` and `_zext`). The expression then gives a value, with or
    /// without [`Op::StackValue`].
    ExtractBits {
        /// The first bit of the field, from the least significant.
        offset: u32,
        /// The width of the field.
        bits: u32,
        /// How the field is extended.
        signedness: Signedness,
    },
    /// Says that the operand is read as it was on entry to the function.
    EntryValue,
    /// Says that the variable is a pointer which no longer exists, to the value described.
    ImplicitPointer,
    /// Names the memory tag of the variable's address, and leaves the stack alone.
    TagOffset(u64),
    /// Pushes the address of the object whose type holds this expression.
    PushObjectAddress,
    /// Names a register by its DWARF number (`DW_OP_reg0` and on, `DW_OP_regx`).
    Register(u16),
    /// Pushes a register's content plus a constant (`DW_OP_breg0` and on, `DW_OP_bregx`).
    BaseRegister {
        /// The DWARF register number.
        number: u16,
        /// The constant.
        offset: i64,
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
    /// Wrapping negation.
    Neg,
    /// Wrapping absolute value.
    Abs,
}

/// An operation on two stack entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BinaryOp {
    /// Wrapping sum.
    Plus,
    /// Wrapping difference.
    Minus,
    /// Wrapping product.
    Mul,
    /// Quotient, rounded towards zero.
    Div,
    /// Remainder, with the sign of the dividend.
    Mod,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Left shift.
    Shl,
    /// Right shift that brings in zeros.
    Shr,
    /// Right shift that copies the top bit.
    Shra,
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Less.
    Lt,
    /// Less or equal.
    Le,
    /// Greater.
    Gt,
    /// Greater or equal.
    Ge,
}

/// An operation that copies or reorders stack entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StackOp {
    /// `a` becomes `a a`.
    Dup,
    /// `a b` becomes `a b a`.
    Over,
    /// `a b` becomes `b a`.
    Swap,
    /// `a b c` becomes `c a b`.
    Rot,
}

impl Op {
    /// The value that a constant pushes.
    pub(crate) fn constant(self) -> Option<i128> {
        match self {
            Op::Constu(value) => Some(value.into()),
            Op::Consts(value) => Some(value.into()),
            Op::Literal(value) => Some(value.into()),
            _ => None,
        }
    }

    /// How many entries the operation takes, and how many it leaves.
    pub(crate) fn stack_effect(self) -> (usize, usize) {
        match self {
            Op::Arg(_) | Op::Constu(_) | Op::Consts(_) | Op::Literal(_) => (0, 1),
            Op::PushObjectAddress | Op::Register(_) | Op::BaseRegister { .. } => (0, 1),
            Op::EntryValue | Op::ImplicitPointer | Op::TagOffset(_) => (0, 0),
            Op::PlusUconst(_) | Op::Unary(_) | Op::Deref | Op::DerefSize(_) => (1, 1),
            Op::Convert { .. } | Op::ExtractBits { .. } | Op::StackValue => (1, 1),
            Op::Binary(_) | Op::XDeref => (2, 1),
            Op::Stack(StackOp::Dup) => (1, 2),
            Op::Stack(StackOp::Over) => (2, 3),
            Op::Stack(StackOp::Swap) => (2, 2),
            Op::Stack(StackOp::Rot) => (3, 3),
        }
    }
}

impl BinaryOp {
    /// Whether the result is a truth value.
    pub fn is_compare(self) -> bool {
        matches!(self, BinaryOp::Eq | BinaryOp::Ne) || self.is_ordering()
    }

    pub(crate) fn is_ordering(self) -> bool {
        matches!(self, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge)
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Shra)
    }

    pub(crate) fn is_bitwise(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
    }

    /// Whether the low bits of the result follow from the same low bits of both operands.
    pub fn is_modular(self) -> bool {
        self.is_bitwise() || matches!(self, BinaryOp::Plus | BinaryOp::Minus | BinaryOp::Mul)
    }
}

impl StackOp {
    /// Applies the operation to a stack that is deep enough.
    pub(crate) fn apply<T: Copy>(self, stack: &mut Vec<T>) {
        let depth = stack.len();
        match self {
            StackOp::Dup => stack.push(stack[depth - 1]),
            StackOp::Over => stack.push(stack[depth - 2]),
            StackOp::Swap => stack.swap(depth - 1, depth - 2),
            StackOp::Rot => stack[depth - 3..].rotate_right(1),
        }
    }
}
