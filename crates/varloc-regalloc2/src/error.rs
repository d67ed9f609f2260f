//! The errors that report a broken precondition of the adapter.

use regalloc2::{Block, Inst, PReg, SpillSlot, VReg};

/// A broken precondition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A block is empty, or names an instruction, a successor or branch arguments that do not fit.
    #[error("block {} is not one that regalloc2 accepts", .0.index())]
    Block(Block),
    /// The output's allocations or edits at this instruction are not the function's.
    #[error("the output does not fit instruction {} of the function", .0.index())]
    Output(Inst),
    /// The allocator used a register that the machine does not place.
    #[error("{0} is allocated, but is no register or stack slot of the machine")]
    Register(PReg),
    /// A spill slot has no size, or is too far from the frame base.
    #[error("{0} has no place in the frame")]
    SpillSlot(SpillSlot),
    /// An assignment is at an instruction that does not exist.
    #[error("an assignment is at instruction {}, which does not exist", .0.index())]
    AssignmentPoint(Inst),
    /// An assignment or a definition names a virtual register that does not exist.
    #[error("an assignment or a definition names {0}, which does not exist")]
    AssignmentInput(VReg),
    /// The records of a block's code are too few or too many.
    #[error(
        "block {} has {expected} instructions and edits, but {found} were recorded",
        block.index()
    )]
    Code {
        /// The block.
        block: Block,
        /// The number of its instructions and edits.
        expected: usize,
        /// The number of its records.
        found: usize,
    },
    /// `varloc-live` refused the function that the adapter built.
    #[error(transparent)]
    Host(#[from] varloc_live::HostError),
}
