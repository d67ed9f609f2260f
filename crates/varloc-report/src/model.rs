//! The facts of a report, in the shape of its JSON. `docs/report.md` describes each field.
//!
//! Instructions, blocks and inlined calls are named by their index in their function's list.

use serde::Serialize;
use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Bytes,
    Instructions,
}

/// Another build that a report is compared with.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Against {
    pub(crate) name: String,
    pub(crate) coverage: Coverage,
    /// The functions that this build lacks.
    pub(crate) only_there: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct FunctionReport {
    pub(crate) name: String,
    pub(crate) source_name: String,
    pub(crate) qualified_name: String,
    /// In a binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<u64>,
    #[serde(flatten)]
    pub(crate) declared: SourceLine,
    pub(crate) coverage: Coverage,
    pub(crate) object: Option<ObjectCoverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) against: Option<Coverage>,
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
    /// Whether a breakpoint on its line may be put here.
    #[serde(skip)]
    pub(crate) is_statement: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) against: Option<Coverage>,
    /// Those that dropped one of its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) passes: Option<String>,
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
    /// That of a gap's cause in the variable's frame, or the nearest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u64>,
}

impl Span {
    pub(crate) fn new(run: Range<usize>, state: State) -> Span {
        Span { start: run.start, end: run.end, state, line: None }
    }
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
    /// Its location ends here, and the debug information does not say why.
    Ended {
        instruction: usize,
    },
    /// Its value is only computed here.
    Later {
        instruction: usize,
    },
    /// The code was moved or merged.
    Moved,
    /// From here on, its memory lacks a store.
    Stale {
        instruction: usize,
    },
}

impl Coverage {
    /// Compares the shares that are located. That of no scope is nothing.
    pub(crate) fn cmp_share(self, other: Coverage) -> Ordering {
        let scaled =
            |a: Coverage, b: Coverage| u128::from(a.located) * u128::from(b.in_scope.max(1));
        scaled(self, other).cmp(&scaled(other, self))
    }
}

impl Sum for Coverage {
    fn sum<I: Iterator<Item = Coverage>>(parts: I) -> Coverage {
        parts.fold(Coverage::default(), |sum, part| Coverage {
            located: sum.located.saturating_add(part.located),
            in_scope: sum.in_scope.saturating_add(part.in_scope),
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
