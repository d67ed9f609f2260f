//! What debug information states of one function. Offsets count bytes from its first instruction.

use crate::{Scopes, Variable};
use std::ops::Range;
use varloc_core::{IdVec, Location, LocationRange, NodeId, Reg, ScopeId, VariableId};

/// Everything known about one function's code.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FunctionFacts {
    /// The bytes of each instruction: empty for one that has no code, and `None` where the address
    /// is not certain.
    pub code: Vec<Option<Range<u32>>>,
    /// The function's own scope is the first, and a parent comes before its children.
    pub scopes: IdVec<ScopeId, ScopeFacts>,
    /// The variables.
    pub variables: IdVec<VariableId, VariableFacts>,
    /// The labels of the source.
    pub labels: Vec<LabelFacts>,
    /// The calls, in code order.
    pub calls: Vec<CallFacts>,
    /// False if the address of a call is not certain, so that it is left out.
    pub has_all_calls: bool,
    /// The value of the frame base: a register plus an addend, range by range. Empty if no location
    /// needs it.
    pub frame_base: Vec<LocationRange>,
}

/// A function or a lexical block, or an inlined copy of one.
#[derive(Debug)]
#[non_exhaustive]
pub struct ScopeFacts {
    /// The host's name for it.
    pub node: NodeId,
    /// The host's name for the call that this copy was inlined at.
    pub inlined_at: Option<NodeId>,
    /// The scope around it.
    pub parent: Option<ScopeId>,
    /// Sorted and disjoint, with the children's code included. Empty if no code is left.
    pub ranges: Vec<Range<u64>>,
    /// Where it is entered, if its first bytes are padding that some ways into it miss.
    pub entry: Option<u64>,
}

/// Where a variable is.
#[derive(Debug)]
#[non_exhaustive]
pub struct VariableFacts {
    /// The host's name for it.
    pub node: NodeId,
    /// The scope that declares it.
    pub scope: ScopeId,
    /// Locations that hold all through the function, one a fragment: a stack variable's.
    pub homes: Vec<Location>,
    /// Used where there are no homes. Ranges of one fragment are sorted and disjoint; those of
    /// fragments that share no bit may overlap.
    pub ranges: Vec<LocationRange>,
}

/// Where a label of the source is.
#[derive(Debug)]
#[non_exhaustive]
pub struct LabelFacts {
    /// The host's name for it.
    pub node: NodeId,
    /// The scope that it is in.
    pub scope: ScopeId,
    /// Its address.
    pub offset: u64,
}

/// A call site.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallFacts {
    /// The bytes of the call instruction; the end is the return address.
    pub code: Range<u64>,
    /// Whether the callee returns in this function's stead.
    pub is_tail: bool,
    /// What is called.
    pub callee: Callee,
    /// The argument registers whose values can still be worked out while the callee runs.
    pub arguments: Vec<ArgumentFacts>,
}

/// What a [`CallFacts`] calls.
#[derive(Debug)]
pub enum Callee {
    /// The function with this symbol.
    Named(String),
    /// A computed address, with its value while the callee runs if that is known.
    Computed(Option<Location>),
}

/// What a register held when a call began.
#[derive(Debug)]
pub struct ArgumentFacts {
    /// The register.
    pub register: Reg,
    /// Its value, in the caller's frame.
    pub value: Location,
}

impl FunctionFacts {
    /// Scopes that have no code yet, and variables that are nowhere.
    pub fn new(scopes: &Scopes, variables: impl IntoIterator<Item = Variable>) -> FunctionFacts {
        let scopes = scopes.iter().map(|(_, it)| ScopeFacts {
            node: it.node,
            inlined_at: it.inlined_at,
            parent: it.parent,
            ranges: Vec::new(),
            entry: None,
        });
        let variables = variables.into_iter().map(|it| VariableFacts {
            node: it.node,
            scope: it.scope,
            homes: Vec::new(),
            ranges: Vec::new(),
        });
        FunctionFacts {
            scopes: scopes.collect(),
            variables: variables.collect(),
            ..Default::default()
        }
    }
}
