//! Debug expressions, which compute a variable's value from its operands. This crate parses,
//! composes, evaluates and simplifies them, and lowers them to DWARF operations.
//!
//! ```
//! use varloc_expr::{Dialect, Evaluated, Expr, Input, InputSource, Integer, Kind, Lowered, Op};
//!
//! // The variable is `x + 1`, and then `x = y + 4` is deleted.
//! let next: Expr = "DW_OP_plus_uconst, 1, DW_OP_stack_value".parse()?;
//! let of_y = next.prepend(0, &[Op::PlusUconst(4)]);
//! assert_eq!((of_y.kind(), of_y.simplify().as_offset()), (Kind::Value, Some(5)));
//!
//! let shown = of_y.evaluate(&[Integer::new(10, 32)], 64, |_, _| None)?;
//! assert!(matches!(shown, Evaluated::Value(value) if value.to_width(32) == 15));
//!
//! // DWARF 5 operations for an `int`, with `y` in the frame of a 64-bit machine.
//! let y = Input { source: InputSource::Frame(-8), bits: 32, addend: 0 };
//! let lowered = of_y.lower(&[y], Some(32), Dialect::new(64, 5, false))?;
//! assert!(matches!(lowered, Lowered::Value(_)));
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
//! The expressions that LLVM's optimizer writes are often wrong under these rules, and in any
//! debugger. [`Expr::repair`] restores the meaning that LLVM intended.

mod bits;
mod code;
mod compose;
mod elements;
mod evaluate;
mod expr;
pub mod infix;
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
