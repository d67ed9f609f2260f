//! Computes the location of each variable at each instruction of a function after register
//! allocation, as LLVM's LiveDebugValues pass does.
//!
//! The host implements [`Function`]: blocks, successors, scopes, and what each instruction does to
//! registers, stack slots and variables. A *bind* assigns a value to a variable, like LLVM's
//! `DBG_VALUE`. [`analyze`] tracks values rather than registers, so a variable has a location while
//! any register or slot holds its value, or that value plus a constant. If the host says what its
//! instructions [compute](Sink::compute), a value that is nowhere is computed from others. [`check`]
//! runs the same function along many paths and verifies every range.
//!
//! ```
//! use std::ops::Range;
//! use varloc_core::{Reg, RegisterFile, ScopeId, VariableId};
//! use varloc_expr::Expr;
//! use varloc_live::{Block, Function, Input, Inst, Machine, Options, Place, Sink};
//!
//! /// `x = r0; r1 = r0 + 1; r0 = ...; return`
//! struct Tiny([Reg; 2]);
//!
//! impl Function for Tiny {
//!     fn block_count(&self) -> usize { 1 }
//!     fn instructions(&self, _: Block) -> Range<Inst> { Inst::new(0)..Inst::new(4) }
//!     fn successors(&self, _: Block) -> &[Block] { &[] }
//!     fn variable_count(&self) -> usize { 1 }
//!     fn effects(&self, inst: Inst, sink: &mut Sink) {
//!         let [r0, r1] = self.0.map(Place::Reg);
//!         match inst.index() {
//!             0 => sink.bind(VariableId::new(0), &Expr::default(), [Input::place(r0, 32)]),
//!             1 => sink.add(r1, r0, 1),
//!             2 => sink.def(r0),
//!             _ => {}
//!         }
//!     }
//! }
//!
//! let mut registers = RegisterFile::new(32);
//! let function = Tiny([registers.add("r0", 32, Some(0)), registers.add("r1", 32, Some(1))]);
//! let machine = Machine::new(&registers);
//! let output = varloc_live::analyze(&function, &machine, &Options::default())?;
//!
//! let places: Vec<_> =
//!     output.ranges.iter().map(|range| range.location.display(&registers).to_string()).collect();
//! assert_eq!(places, ["r0", "r1-1"]);
//! varloc_live::check(&function, &machine, &output, 1)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod cells;
mod check;
mod dataflow;
mod host;
mod locate;
mod meet;
mod output;
mod program;
mod ranges;
mod recompute;
mod scopes;
mod sink;
mod spans;
mod store;
mod value;

pub use check::{CheckError, check};
pub use host::{Block, EdgeFact, Function, HostError, Inst, Machine, Options, Reference};
pub use output::{Argument, End, LiveRange, Output, Position};
pub use sink::{Input, Label, Place, Sink};
pub use {varloc_core, varloc_expr};

/// Finds the location of every variable at every instruction.
///
/// Time and memory grow with the size of the function and of the result. There is no size limit.
///
/// # Errors
///
/// If the function breaks a precondition of [`Function`].
pub fn analyze(
    function: &impl Function,
    machine: &Machine<'_>,
    options: &Options,
) -> Result<Output, HostError> {
    Ok(analyze_body(&body::Body::read(function, machine, options.recomputes)?, machine, options))
}

fn analyze_body(body: &body::Body, machine: &Machine<'_>, options: &Options) -> Output {
    let program = program::Program::compile(body, machine);
    let solution = dataflow::solve(body, &program);
    ranges::collect(body, &program, &solution, machine, options)
}
