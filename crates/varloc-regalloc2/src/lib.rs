//! Variable locations for a compiler that allocates registers with regalloc2.
//!
//! The host says where each variable is [assigned](Assignment), and where each allocation is on its
//! [`Machine`]. [`analyze`] follows the values through the allocator's moves, spills and block
//! parameters, so a variable stays visible past its last use, until no place holds it. Either
//! algorithm will do, and the allocation is not changed.
//!
//! ```
#![doc = include_str!("../examples/gimli_unit.rs")]
//! ```
//!
//! # What the host must guarantee
//!
//! - An instruction writes only its defs, its clobbers and the scratch registers. A return may
//!   write anything. A fixed stack slot that a callee may change is a clobber of the call.
//! - An edit copies a whole register, or as much of it as the spill slots of its class hold, and
//!   writes no other allocatable register.
//! - Control leaves a block only at its end, or leaves the function.
//!
//! An instruction may be any number of machine instructions. From its second byte on, no location
//! names a place that it writes. That also makes locations right in a caller's frame.

mod assignment;
mod code;
mod definition;
mod error;
mod labels;
mod machine;
mod schedule;
mod steps;

pub use assignment::{Assignment, Input};
pub use code::Code;
pub use definition::Definition;
pub use error::Error;
pub use machine::{Machine, SpillArea};
pub use {varloc_core, varloc_expr, varloc_live};

use steps::Steps;
use varloc_core::{IdVec, LocationRange, VariableId};

/// Finds where each variable is at each instruction and edit.
///
/// Assignments come in any order. Those at one program point happen in the order given.
///
/// # Errors
///
/// If `output` is not an allocation of `function` on this machine, or an assignment names
/// something that the function lacks.
pub fn analyze<'a>(
    function: &impl regalloc2::Function,
    output: &regalloc2::Output,
    machine: &Machine<'a>,
    assignments: &'a [Assignment],
) -> Result<Analysis<'a>, Error> {
    analyze_with(function, output, machine, assignments, &[])
}

/// The same, given what instructions compute. A value that no place holds is then computed from its
/// operands, or from a result that can be undone.
///
/// # Errors
///
/// As for [`analyze`], or if a definition names a virtual register that does not exist.
pub fn analyze_with<'a>(
    function: &impl regalloc2::Function,
    output: &regalloc2::Output,
    machine: &Machine<'a>,
    assignments: &'a [Assignment],
    definitions: &[Definition],
) -> Result<Analysis<'a>, Error> {
    let steps = Steps::read(function, output, machine, assignments, definitions)?;
    let live = varloc_live::analyze(&steps, &machine.live, &varloc_live::Options::default())?;
    Ok(Analysis { steps, live, machine: machine.live })
}

/// The locations of one function's variables, before its code has offsets.
#[derive(Debug)]
pub struct Analysis<'a> {
    steps: Steps<'a>,
    live: varloc_live::Output,
    machine: varloc_live::Machine<'a>,
}

impl Analysis<'_> {
    /// The ranges of each variable up to the last one assigned, sorted by their start. They are what
    /// `varloc-dwarf` takes.
    ///
    /// # Errors
    ///
    /// If `code` does not have one record for each instruction and edit.
    pub fn ranges(&self, code: &Code) -> Result<IdVec<VariableId, Vec<LocationRange>>, Error> {
        code.place(&self.steps, &self.live)
    }

    /// Verifies every range with [`varloc_live::check`], along paths that the seed picks.
    ///
    /// # Errors
    ///
    /// The first wrong location.
    pub fn check(&self, seed: u64) -> Result<(), varloc_live::CheckError> {
        varloc_live::check(&self.steps, &self.machine, &self.live, seed)
    }
}
