//! The facts of a report, in the shape of its JSON. `docs/report.md` describes each field.
//!
//! Instructions, blocks and inlined calls are named by their index in their function's list.

use serde::Serialize;
use std::iter::Sum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Bytes,
    Instructions,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FunctionReport {
    pub(crate) name: String,
    pub(crate) source_name: String,
    #[serde(flatten)]
    pub(crate) declared: SourceLine,
    pub(crate) coverage: Coverage,
    pub(crate) object: Option<ObjectCoverage>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) inlined: Vec<InlinedCall>,
    pub(crate) variables: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct SourceLine {
    /// An index of the report's files.
    pub(crate) file: Option<usize>,
    /// 0 for none.
    pub(crate) line: u64,
}

/// How much of a scope has a location.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Coverage {
    pub(crate) located: u64,
    pub(crate) in_scope: u64,
}

/// The coverage of the object's own DWARF.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ObjectCoverage {
    /// By the rule of our own figure, and of the same bytes in scope.
    #[serde(flatten)]
    pub(crate) coverage: Coverage,
    /// As `llvm-dwarfdump --statistics` counts.
    pub(crate) listed: Coverage,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Block {
    /// The `N` of `bb.N`.
    pub(crate) number: u32,
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) predecessors: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Instruction {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) text: String,
    #[serde(flatten)]
    pub(crate) source: SourceLine,
    pub(crate) inlined: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct InlinedCall {
    pub(crate) function: String,
    /// Counts that function's copies in this one, from 1.
    pub(crate) copy: u32,
    #[serde(flatten)]
    pub(crate) call: SourceLine,
    /// The inlined call that this one is in.
    pub(crate) parent: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Variable {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) declared: SourceLine,
    /// Its number among the parameters, from 1.
    pub(crate) parameter: Option<u64>,
    pub(crate) inlined: Option<usize>,
    pub(crate) coverage: Coverage,
    /// Sorted and disjoint. The variable is out of scope between them.
    pub(crate) spans: Vec<Span>,
}

/// A half-open run of instructions, each about to run.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
    #[serde(flatten)]
    pub(crate) state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(crate) enum State {
    Located {
        kind: LocationKind,
        location: String,
    },
    #[serde(untagged)]
    Missing(Gap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LocationKind {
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
pub(crate) enum Gap {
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
