//! The errors in a host's description of a function.

use varloc_core::{BlockId, InstId, VariableId};

/// What is wrong with the host's description of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The blocks do not cover the instructions, each starting where the one before it ends.
    #[error("block {} does not cover the next instructions", .0.index())]
    Layout(BlockId),
    /// A block has a successor that does not exist.
    #[error("block {} has a successor that does not exist", .0.index())]
    Successor(BlockId),
    /// An instruction names a block, scope, stack object or register that does not exist.
    #[error("instruction {} names a block, scope, stack object or register that does not exist", .0.index())]
    Reference(InstId),
    /// A call has no [`Call`](crate::Call), so what it overwrites is not known.
    #[error("instruction {} is a call, and does not say what it overwrites", .0.index())]
    Call(InstId),
    /// A variable does not exist, or names a scope or stack object that does not.
    #[error("variable {} does not exist, or its scope or home does not", .0.index())]
    Variable(VariableId),
    /// The code map is not this function's.
    #[error("expected the bytes of {expected} instructions, found {found}")]
    CodeMap {
        /// How many instructions the function has.
        expected: usize,
        /// How many the map has.
        found: usize,
    },
    /// The code map puts an instruction before an earlier one, or past the function's end.
    #[error("the bytes of instruction {} are out of order, or past the function's end", .0.index())]
    CodeOrder(InstId),
    /// Value tracking refused the function.
    #[error(transparent)]
    Tracking(#[from] varloc_live::HostError),
}
