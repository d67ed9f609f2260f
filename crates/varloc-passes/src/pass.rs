//! The list of passes, and their names on the command line.

use std::fmt;
use std::str::FromStr;

/// A pass. It parses from, and displays as, the name that LLVM gives its counterpart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// Erases dead instructions, dead cycles of phis, and branches that decide nothing.
    Dce,
    /// Folds, simplifies, changes the width of and sinks single instructions.
    InstCombine,
    /// Simplifies what computes bits that nothing reads.
    Bdce,
    /// Erases stores that nothing can observe.
    Dse,
    /// Reuses values and loads that are already available.
    EarlyCse,
    /// Hoists and sinks instructions out of loops.
    Licm,
    /// Reassociates trees of one associative operator.
    Reassociate,
    /// Gives a module without debug information a line per instruction and a variable per value.
    Debugify,
    /// Counts which of [`Debugify`](Self::Debugify)'s lines and variables are left.
    CheckDebugify,
}

/// A name that no [`Pass`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no pass `{0}`; expected one of {names}", names = Pass::names())]
pub struct UnknownPass(String);

impl Pass {
    /// Every pass.
    pub const ALL: &[Pass] = &[
        Pass::Dce,
        Pass::InstCombine,
        Pass::Bdce,
        Pass::Dse,
        Pass::EarlyCse,
        Pass::Licm,
        Pass::Reassociate,
        Pass::Debugify,
        Pass::CheckDebugify,
    ];

    /// The name that it parses from.
    pub fn name(self) -> &'static str {
        match self {
            Pass::Dce => "dce",
            Pass::InstCombine => "instcombine",
            Pass::Bdce => "bdce",
            Pass::Dse => "dse",
            Pass::EarlyCse => "early-cse",
            Pass::Licm => "licm",
            Pass::Reassociate => "reassociate",
            Pass::Debugify => "debugify",
            Pass::CheckDebugify => "check-debugify",
        }
    }

    fn names() -> String {
        Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(", ")
    }
}

impl FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Self, UnknownPass> {
        let found = Pass::ALL.iter().find(|pass| pass.name() == name);
        found.copied().ok_or_else(|| UnknownPass(name.to_owned()))
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
