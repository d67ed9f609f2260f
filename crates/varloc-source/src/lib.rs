//! The values of a function as its front end wrote it, so that a debugger can be told the truth
//! whatever the optimizer has done.
//!
//! | Question | Answer |
//! |---|---|
//! | How is each value computed from others? | [`Graph`] |
//! | Which value is a variable at this point? | [`History`], on the function's [`Flow`] |
//! | Where is that value at this address? | [`Places`], which the host fills, as with `varloc-live` |
//! | And if it is nowhere? | [`Recomputer`] |
//!
//! ```
//! use varloc_core::{Operand, RegisterFile, Source};
//! use varloc_salvage::Binary;
//! use varloc_source::{Assignment, Block, Flow, Graph, History, Op, Places, Point, Recomputer};
//!
//! // `next = a + 1`, at point 3 of the only block.
//! let mut graph = Graph::default();
//! let (a, one) = (graph.leaf(32, false), graph.constant(1, 32));
//! let sum = graph.compute(Op::Binary(Binary::Add), 32, &[a, one]);
//! let (flow, block) = (Flow::new(1, []), Block::new(0));
//! let assigned = [Assignment { block, point: Point::new(3), value: Some(sum) }];
//! let next = History::new(&flow, &assigned, |_| unreachable!("there is no join"));
//! assert_eq!(next.before(&flow, block, Point::new(3)), None);
//! assert_eq!(next.before(&flow, block, Point::new(4)), Some(sum));
//!
//! // The optimizer has deleted the sum, but `a` is in a register.
//! let mut registers = RegisterFile::new(32);
//! let r4 = Operand::new(Source::Register(registers.add("r4", 32, Some(4))), 32);
//! let places = Places::from_iter([(a, 0..20, r4)]);
//! let found = Recomputer::new(32, false).value(&graph, &places, &[sum], 8);
//! assert_eq!((found.locations[0].expr.as_offset(), found.end), (Some(1), 20));
//! ```

mod build;
mod flow;
mod graph;
mod history;
mod places;
mod recompute;
mod simplify;
mod term;

pub use flow::{Block, Flow, Loop};
pub use graph::{Graph, Node};
pub use history::{Assignment, History, Instant, Point};
pub use places::{Around, Places};
pub use recompute::{Found, Recomputer};
pub use term::{Float, Op, Term, reciprocal};
pub use {varloc_core, varloc_salvage};
