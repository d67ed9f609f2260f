//! Finds where variables live in a function of machine code, and at which addresses.
//!
//! The host describes a [`Function`] in the neutral terms of `varloc-target`. Three stages follow,
//! each of which takes data and returns data:
//!
//! 1. [`trace`] adds the paths that the blocks do not show, and finds the registers that point into
//!    the frame.
//! 2. [`locate`] takes the host's [`Assignments`], and gives each variable's ranges by instruction.
//! 3. [`place`] takes the host's [`CodeMap`], and gives ranges, scopes, calls and the frame base by
//!    address.
//!
//! ```
//! use varloc_core::{NodeId, Source};
//! use varloc_expr::Expr;
//! use varloc_live::{Input, Place};
//! use varloc_machine::{Assignments, Block, CodeMap, Function, Instruction, Scopes, Variable, When};
//! use varloc_target::{Operand, Target};
//!
//! let x86 = varloc_target_x86::X86::new();
//! let [eax, edi] = ["eax", "edi"].map(|name| x86.registers().find(name).unwrap());
//!
//! // mov eax, edi; mov edi, 0; ret
//! let mut function = Function::new(Scopes::new(NodeId::new(0)));
//! for (opcode, operands) in [
//!     ("MOV32rr", &[Operand::Def(eax), Operand::Use(edi)][..]),
//!     ("MOV32ri", &[Operand::Def(edi), Operand::Immediate(0)]),
//!     ("RET64", &[]),
//! ] {
//!     let description = x86.describe(&varloc_target::Instruction::new(opcode, operands));
//!     function.code.push(Instruction::new(&description), &description.actions);
//! }
//! function.blocks.push(Block::new(0..3, []));
//!
//! // `n` arrives in edi.
//! let n = function.variables.push(Variable::new(NodeId::new(1), Scopes::FUNCTION));
//! let mut assignments = Assignments::default();
//! assignments.at(When::Entry).bind(n, &Expr::default(), [Input::place(Place::Reg(edi), 32)]);
//!
//! let traced = varloc_machine::trace(function, &x86)?;
//! let ranges = varloc_machine::locate(&traced, &assignments, &Default::default())?;
//! let facts = varloc_machine::place(&traced, ranges, CodeMap::of_lengths([2, 5, 1]))?;
//!
//! // edi is overwritten, so `n` is followed into its copy.
//! let last = facts.variables[n].ranges.last().unwrap();
//! assert_eq!((last.start, last.end), (2, 8));
//! let Source::Register(holder) = last.location.operands[0].source else { panic!() };
//! assert!(x86.registers().overlap(holder, eax));
//! # Ok::<(), varloc_machine::Error>(())
//! ```

mod assignments;
mod code;
mod effects;
mod error;
pub mod facts;
mod frame;
mod function;
mod graph;
mod lanes;
mod locate;
mod place;
mod scopes;

pub use assignments::{Assignments, Recorder, When};
pub use code::{Call, Code, Instruction, ObjectAccess, Role, Stores};
pub use error::Error;
pub use frame::Frame;
pub use function::{Block, FrameInfo, Function, Home, ObjectKind, StackObject, Variable};
pub use graph::{Graph, Segment};
pub use locate::locate;
pub use place::{CodeMap, place};
pub use scopes::{Scope, ScopeNumbering, Scopes, SourceScope, SourceScopes};
pub use {varloc_core, varloc_expr, varloc_live, varloc_target};

use varloc_target::Target;

/// A function with its control flow and its frame worked out.
#[non_exhaustive]
pub struct Traced<'a> {
    /// The machine that it runs on.
    pub target: &'a dyn Target,
    /// The function, in which code that had no scope has been given one.
    pub function: Function<'a>,
    /// Every path through it.
    pub graph: Graph,
    /// Which registers point into the frame at each instruction.
    pub frame: Frame,
}

/// Works out a function's control flow and frame.
///
/// # Errors
///
/// If its blocks do not cover its instructions in order, it names something that it does not have,
/// or a call does not say what it overwrites.
pub fn trace<'a>(mut function: Function<'a>, target: &'a dyn Target) -> Result<Traced<'a>, Error> {
    function.check(target.registers())?;
    scopes::fill_gaps(&mut function);
    let mut graph = Graph::new(&function, target);
    let frame = Frame::new(&function, target, &graph);
    if let Some(mask) = target
        .abi()
        .lane_mask
        .filter(|_| !function.variables.is_empty() && !function.blocks.is_empty())
    {
        graph = lanes::with_skips(graph, &function.code, target.registers(), mask);
    }
    Ok(Traced { target, function, graph, frame })
}
