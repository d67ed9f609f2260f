//! Debug expressions: how a variable's value follows from its operands.

mod expr;
mod op;

pub use expr::{Expr, Fragment};
pub use op::{BinaryOp, Op, Signedness, UnaryOp};
