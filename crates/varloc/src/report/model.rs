//! The facts of a report, in the shape of its JSON. `docs/report.md` describes each field.
//!
//! Instructions, blocks and inlined calls are named by their index in their function's list.

use serde::Serialize;
use std::iter::Sum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Unit {
    Bytes,
    Instructions,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct FunctionReport {
    pub(super) name: String,
    pub(super) source_name: String,
    #[serde(flatten)]
    pub(super) declared: SourceLine,
    pub(super) coverage: Coverage,
    pub(super) object: Option<ObjectCoverage>,
    pub(super) blocks: Vec<Block>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) inlined: Vec<InlinedCall>,
    pub(super) variables: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct SourceLine {
    /// An index of the report's files.
    pub(super) file: Option<usize>,
    /// 0 for none.
    pub(super) line: u64,
}

/// How much of a scope has a location.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Coverage {
    pub(super) located: u64,
    pub(super) in_scope: u64,
}

/// The coverage of the object's own DWARF.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct ObjectCoverage {
    /// By the rule of our own figure, and of the same bytes in scope.
    #[serde(flatten)]
    pub(super) coverage: Coverage,
    /// As `llvm-dwarfdump --statistics` counts.
    pub(super) listed: Coverage,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Block {
    /// The `N` of `bb.N`.
    pub(super) number: u32,
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) predecessors: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Instruction {
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) text: String,
    #[serde(flatten)]
    pub(super) source: SourceLine,
    pub(super) inlined: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct InlinedCall {
    pub(super) function: String,
    /// Counts that function's copies in this one, from 1.
    pub(super) copy: u32,
    #[serde(flatten)]
    pub(super) call: SourceLine,
    /// The inlined call that this one is in.
    pub(super) parent: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Variable {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) declared: SourceLine,
    /// Its number among the parameters, from 1.
    pub(super) parameter: Option<u64>,
    pub(super) inlined: Option<usize>,
    pub(super) coverage: Coverage,
    /// Sorted and disjoint. The variable is out of scope between them.
    pub(super) spans: Vec<Span>,
}

/// A half-open run of instructions, each about to run.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) end: usize,
    #[serde(flatten)]
    pub(super) state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(super) enum State {
    Located {
        kind: LocationKind,
        location: String,
    },
    #[serde(untagged)]
    Missing(Gap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LocationKind {
    Register,
    Memory,
    Constant,
    Computed,
    Pieces,
    EntryValue,
}

/// Why a variable has no location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(super) enum Gap {
    Overwritten {
        instruction: usize,
    },
    LostAtJoin {
        block: usize,
    },
    /// The compiler's own debug value, ahead of this instruction, says that there is no value or
    /// gives one that cannot be trusted. Without an instruction, the code never mentions it.
    Dropped {
        instruction: Option<usize>,
    },
    Unassigned,
}

impl Sum for Coverage {
    fn sum<I: Iterator<Item = Coverage>>(parts: I) -> Coverage {
        parts.fold(Coverage::default(), |sum, part| Coverage {
            located: sum.located + part.located,
            in_scope: sum.in_scope + part.in_scope,
        })
    }
}

impl Sum for ObjectCoverage {
    fn sum<I: Iterator<Item = ObjectCoverage>>(parts: I) -> ObjectCoverage {
        parts.fold(ObjectCoverage::default(), |sum, part| ObjectCoverage {
            coverage: [sum.coverage, part.coverage].into_iter().sum(),
            listed: [sum.listed, part.listed].into_iter().sum(),
        })
    }
}
