//! Counts of what the passes did.

use crate::Pass;
use std::collections::BTreeMap;
use std::fmt;

macro_rules! events {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A kind of rewrite, or a finding of `check-debugify`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Event {
            $($(#[$doc])* $variant,)*
        }

        impl fmt::Display for Event {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Event::$variant => $name,)*
                })
            }
        }
    };
}

events! {
    /// An instruction with no use and no effect was erased.
    DeadInstruction = "dead-instruction",
    /// An instruction that only a dead cycle used was erased.
    DeadCycle = "dead-cycle",
    /// A branch whose arms do nothing was folded.
    DeadBranch = "dead-branch",
    /// An operation on constants became a constant.
    Folded = "folded",
    /// An instruction became a value that was already there.
    Identity = "identity",
    /// An instruction became a cheaper one, or merged with its operand.
    Combined = "combined",
    /// Two casts became at most one operation.
    CastChain = "cast-chain",
    /// An expression is now evaluated in another width.
    Resized = "resized",
    /// An operation on bits that nothing reads was bypassed.
    UnreadBits = "unread-bits",
    /// A sign extension whose new bits nothing reads became a zero extension.
    UnreadSign = "unread-sign",
    /// An instruction moved down to its uses.
    Sunk = "sunk",
    /// An instruction moved above its loop.
    Hoisted = "hoisted",
    /// A store that a later one overwrites was erased.
    OverwrittenStore = "overwritten-store",
    /// A store to a local that is not read afterwards was erased.
    UnreadStore = "unread-store",
    /// A store of what the memory already held was erased.
    RedundantStore = "redundant-store",
    /// An instruction became an equal one that dominates it.
    CommonValue = "common-value",
    /// A load became the value that was last loaded or stored there.
    CommonLoad = "common-load",
    /// A tree of one operator was rebuilt.
    Regrouped = "regrouped",
    /// A synthetic line was added, or is still there.
    Line = "line",
    /// A synthetic variable was added, or still has a value.
    Variable = "variable",
    /// No instruction has this synthetic line any more.
    LostLine = "lost-line",
    /// This synthetic variable is marked unavailable.
    UnavailableVariable = "unavailable-variable",
}

/// How often each pass did each thing. It displays as a line for each pair that happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    counts: BTreeMap<(Pass, Event), u64>,
}

impl Stats {
    /// How often a pass did one thing.
    pub fn get(&self, pass: Pass, event: Event) -> u64 {
        self.counts.get(&(pass, event)).copied().unwrap_or(0)
    }

    /// Each event that happened, with its pass and count.
    pub fn iter(&self) -> impl Iterator<Item = (Pass, Event, u64)> {
        self.counts.iter().map(|(&(pass, event), &count)| (pass, event, count))
    }

    /// How often a pass did anything.
    pub fn total(&self, pass: Pass) -> u64 {
        self.counts.iter().filter(|((each, _), _)| *each == pass).map(|(_, count)| count).sum()
    }

    pub(crate) fn add(&mut self, pass: Pass, event: Event, count: u64) {
        if count > 0 {
            *self.counts.entry((pass, event)).or_default() += count;
        }
    }

    pub(crate) fn merged(mut self, other: Stats) -> Stats {
        for ((pass, event), count) in other.counts {
            self.add(pass, event, count);
        }
        self
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts
            .iter()
            .try_for_each(|((pass, event), count)| writeln!(f, "{pass:15}{event:21}{count:>7}"))
    }
}
