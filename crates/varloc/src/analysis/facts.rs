//! What the analysis of one function hands to the DWARF writer. Offsets count bytes from the
//! function's first instruction.

use std::borrow::Cow;
use std::ops::Range;
use varloc_core::{IdVec, Location, LocationRange, Reg, ScopeId, VariableId};
use varloc_ir::MdId;

/// Everything known about one function's code.
pub(crate) struct FunctionFacts<'a> {
    /// The bytes of each MIR instruction, by its index in the function: empty for one that has no
    /// code, and `None` where the address is not certain.
    pub(crate) code: Vec<Option<Range<u32>>>,
    /// The function's own scope is the first, and a parent comes before its children.
    pub(crate) scopes: IdVec<ScopeId, ScopeFacts>,
    /// The variables that the code mentions. Those only in a `retainedNodes` list are not here.
    pub(crate) variables: IdVec<VariableId, VariableFacts>,
    pub(crate) labels: Vec<LabelFacts>,
    pub(crate) calls: Vec<CallFacts<'a>>,
    /// False if the address of a call is not certain, so that it is left out.
    pub(crate) has_all_calls: bool,
    /// The value of the frame base: a register plus an addend, range by range.
    pub(crate) frame_base: Vec<LocationRange>,
}

/// A subprogram or lexical block, or an inlined copy of one.
pub(crate) struct ScopeFacts {
    /// The `DISubprogram` or `DILexicalBlock`; never a `DILexicalBlockFile`.
    pub(crate) node: MdId,
    /// The `DILocation` of the call that this copy was inlined at.
    pub(crate) inlined_at: Option<MdId>,
    pub(crate) parent: Option<ScopeId>,
    /// Sorted and disjoint, with the children's code included. Empty if no code is left.
    pub(crate) ranges: Vec<Range<u64>>,
    /// Where it is entered, if its first bytes are padding that some ways into it miss.
    pub(crate) entry: Option<u64>,
}

pub(crate) struct VariableFacts {
    /// The `DILocalVariable`.
    pub(crate) node: MdId,
    pub(crate) scope: ScopeId,
    /// Locations that hold all through the function, one a fragment: a stack variable's.
    pub(crate) homes: Vec<Location>,
    /// Used where there are no homes. Ranges of one fragment are sorted and disjoint; those of
    /// fragments that share no bit may overlap.
    pub(crate) ranges: Vec<LocationRange>,
}

pub(crate) struct LabelFacts {
    /// The `DILabel`.
    pub(crate) node: MdId,
    pub(crate) scope: ScopeId,
    pub(crate) offset: u64,
}

pub(crate) struct CallFacts<'a> {
    /// The bytes of the call instruction; the end is the return address.
    pub(crate) code: Range<u64>,
    pub(crate) is_tail: bool,
    pub(crate) callee: Callee<'a>,
    /// The argument registers whose values can still be worked out while the callee runs.
    pub(crate) arguments: Vec<ArgumentFacts>,
}

pub(crate) enum Callee<'a> {
    /// A function of the module or a library routine, by its name in the IR.
    Named(Cow<'a, str>),
    /// A computed address, with its value while the callee runs if that is known.
    Computed(Option<Location>),
}

pub(crate) struct ArgumentFacts {
    pub(crate) register: Reg,
    pub(crate) value: Location,
}
