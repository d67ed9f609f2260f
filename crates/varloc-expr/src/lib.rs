//! Debug expressions: how a variable's value follows from its operands.
//!
//! ```
//! use varloc_expr::{Expr, Kind};
//!
//! let next: Expr = "DW_OP_plus_uconst, 1, DW_OP_stack_value".parse()?;
//! assert_eq!((next.kind(), next.as_offset()), (Kind::Value, Some(1)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Meaning
//!
//! An [`Expr`] is LLVM's `DIExpression`: a stack program, and the [`Fragment`] of the variable
//! that it describes. Its [`Kind`] says whether the result is the variable's value or its address.
//!
//! - An *untyped* entry is as wide as an address. Division and ordered compares on it are signed,
//!   and the remainder is unsigned.
//! - An operand has the width that the caller gives it, whatever the machine holds above that. It
//!   is pushed zero-extended and untyped, or with an unsigned type if it is wider than an address.
//! - A conversion gives a *typed* entry of exactly that many bits. It extends by the signedness of
//!   its source, and with zeros from an untyped one. Arithmetic on a typed entry wraps at its
//!   width, and divides and compares by its signedness.
//! - A constant or an untyped entry that meets a typed one takes its type. Two typed entries must
//!   be equally wide, and the left one's signedness counts. A shift has the type of its left side,
//!   unless that is a constant.
//! - A compare gives an untyped 0 or 1.
//! - Division by zero, a quotient that overflows and a shift by the width or more have no value.
//! - The variable is the low bits of the result. A typed or constant result that is too narrow is
//!   extended by its signedness.
//!
//! What LLVM's optimizer writes is often wrong when read this way, or any debugger's way:
//! [`Expr::repair`] restores the meaning that it intended.

mod bits;
mod code;
mod compose;
mod elements;
mod evaluate;
mod expr;
mod loads;
mod lower;
mod op;
mod repair;
mod simplify;
mod space;
mod split;
mod text;
mod typing;
mod validate;

pub use code::element_named;
pub use elements::DecodeError;
pub use evaluate::{EvalError, Evaluated, Integer};
pub use expr::{Expr, Fragment, Kind};
pub use loads::{Load, LoadSize, OperandUse};
pub use lower::{
    BaseType, Dialect, DwarfOp, Formula, Input, InputSource, LowerError, Lowered, MAX_DEPTH, Node,
    Program, Word, Written,
};
pub use op::{BinaryOp, Op, Signedness, StackOp, UnaryOp};
pub use repair::RepairError;
pub use split::SplitError;
pub use text::ParseError;
pub use validate::{Invalid, MAX_BITS, MAX_OPS};
