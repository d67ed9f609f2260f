//! Keeps debug values right through every rewrite of an instruction selection graph, such as LLVM's
//! SelectionDAG.
//!
//! A [`DebugTable`] works with any graph, and knows its nodes only as handles. The host reports
//! each replacement and each deleted node to it, and finally asks where the debug values go in its
//! schedule.
//!
//! ```
//! use varloc_core::VariableId;
//! use varloc_dag::{DebugTable, Order, Source, Value};
//! use varloc_expr::Expr;
//! use varloc_salvage::{Binary, DebugUse, Definition, Operand, Options};
//!
//! // A toy graph, whose nodes are their names: `x`, `twice = x * 2` and `next = x + 1`.
//! let operand = |node| Operand::value(Source::Value(Value::new(node, 0)), 32);
//! let mut table = DebugTable::new(Options::new(32));
//! for (at, node) in [(1, "twice"), (2, "next")] {
//!     let debug_use = DebugUse::new(node, Expr::default(), [operand(node)], Some(32));
//!     table.add(VariableId::new(at), Order(at as u32), debug_use);
//! }
//!
//! // The product becomes a shift, and the sum is dead.
//! table.transfer(Value::new("twice", 0), Value::new("shift", 0));
//! let sum = Definition::Binary(Binary::Add, operand("x"), Operand::constant(1, 32));
//! table.salvage(Value::new("next", 0), &sum);
//!
//! let placed = table.emit([("x", Order(0)), ("shift", Order(1))]);
//! assert_eq!(placed[0].debug_use.operands[..], [operand("shift")]);
//! assert_eq!(placed[1].debug_use.operands[..], [operand("x")]);
//! assert_eq!(placed[1].debug_use.expr.as_offset(), Some(1));
//! ```
//!
//! A [`Dag`] is a whole graph for one block, with such a table inside. Its stages are
//! [`combine`](Dag::combine), [`legalize`](Dag::legalize), [`remove_dead`](Dag::remove_dead) and
//! [`schedule`](Dag::schedule).

mod combine;
mod dag;
mod dead;
mod dot;
mod fold;
mod legalize;
mod node;
mod replace;
mod schedule;
mod table;

pub use dag::{Dag, Error};
pub use legalize::Widths;
pub use node::{Access, Extension, HostId, Node, NodeId, Op, Type};
pub use schedule::Step;
pub use table::{DebugTable, DebugValue, FrameIndex, Order, PendingId, Placed, Source, Value};
