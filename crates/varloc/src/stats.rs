//! The times and counts that `emit --stats` writes.

use serde::Serialize;
use std::time::Instant;
use varloc_llvm::debug_info::FunctionInput;

/// Times and counts of one run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The functions with code.
    pub functions: usize,
    /// Their MIR instructions, debug ones included.
    pub instructions: usize,
    /// The variables that the code mentions, each inlined copy counted.
    pub variables: usize,
    /// The location ranges found.
    pub ranges: usize,
}

/// The wall-clock time of each stage.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Reading the MIR, the IR in it, and the object.
    pub read: f64,
    /// From MIR to each variable's locations, instruction by instruction.
    pub analysis: f64,
    /// Finding each instruction's address, and building and encoding the DWARF.
    pub dwarf: f64,
    /// Writing the object.
    pub write: f64,
}

impl Seconds {
    /// Adds a multiple of other times.
    pub(crate) fn add(&mut self, other: &Seconds, factor: f64) {
        self.read += other.read * factor;
        self.analysis += other.analysis * factor;
        self.dwarf += other.dwarf * factor;
        self.write += other.write * factor;
    }

    pub(crate) fn total(&self) -> f64 {
        self.read + self.analysis + self.dwarf + self.write
    }
}

impl Stats {
    pub(crate) fn count(&mut self, functions: &[FunctionInput<'_>]) {
        for facts in functions.iter().filter_map(|it| it.facts.as_ref()) {
            self.functions += 1;
            self.instructions += facts.code.len();
            self.variables += facts.variables.len();
            self.ranges += facts.variables.values().iter().map(|it| it.ranges.len()).sum::<usize>();
        }
    }
}

/// Times one stage after another.
pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    pub(crate) fn start() -> Stopwatch {
        Stopwatch(Instant::now())
    }

    /// The seconds since the last lap.
    pub(crate) fn lap(&mut self) -> f64 {
        std::mem::replace(&mut self.0, Instant::now()).elapsed().as_secs_f64()
    }
}
