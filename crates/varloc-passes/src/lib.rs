//! Optimizer passes over SSA IR that keep each debug value right, or mark it unavailable.
//!
//! A pass changes code only through an editor that updates the debug uses, so no pass can forget
//! them.
//!
//! ```
//! use varloc_ir::ssa::{BinaryOp, Body, Inst, Op, Position, Program, TypeId};
//! use varloc_passes::{Event, Options, Pass};
//!
//! let mut body = Body::default();
//! let x = body.add_argument(TypeId::int(32), Default::default());
//! let end = Position::End(body.add_block());
//! body.insert(Inst::new(Op::Binary(BinaryOp::Mul), body.ty(x), [x, x]), end);
//! body.insert(Inst::new(Op::Ret, TypeId::VOID, []), end);
//! let mut program = Program::default();
//! program.bodies.push(body);
//!
//! let stats = varloc_passes::run(&mut program, &["dce".parse()?], &Options::default())?;
//! assert_eq!(stats.get(Pass::Dce, Event::DeadInstruction), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bdce;
mod bits;
mod dce;
mod debug_uses;
mod debugify;
mod dse;
mod early_cse;
mod editor;
mod instcombine;
mod licm;
mod memory;
mod pass;
mod reassociate;
mod run;
mod select;
mod stats;

pub use pass::{Pass, UnknownPass};
pub use run::{Error, Options, run};
pub use select::{Drawing, select};
pub use stats::{Event, Stats};
pub use varloc_salvage::Consumer;
