//! What gdb shows of a running program.

use crate::harness::debugger::Debugger::Gdb;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

/// What `read.py` is asked to do.
#[derive(Clone, Serialize)]
pub(super) struct Plan {
    /// Whether to look at each instruction, rather than in each call of `stop`.
    pub(super) steps: bool,
    /// The most calls of `stop` to run to.
    pub(super) limit: usize,
    /// The most frames to look at.
    pub(super) depth: usize,
    /// A function to run to first, since the code to read is loaded before that.
    pub(super) start: Option<&'static str>,
    /// Whether to read the integer that a pointer leads to.
    pub(super) follows_pointers: bool,
    /// The addresses that are the same in every build.
    pub(super) arena: [u64; 2],
    /// The ends of the names of files whose frames are left out.
    pub(super) ignored_files: &'static [&'static str],
}

#[derive(Deserialize)]
pub(super) struct Stop {
    /// How often `stop` has returned.
    pub(super) calls: usize,
    /// Whether gdb would put a breakpoint on the innermost frame's line here.
    pub(super) at_breakpoint: bool,
    /// Outermost first.
    pub(super) frames: Vec<Frame>,
}

#[derive(Deserialize)]
pub(super) struct Frame {
    pub(super) function: String,
    pub(super) line: u32,
    /// By a variable's name and line, and the path to a scalar in it.
    pub(super) values: BTreeMap<String, Option<String>>,
}

impl Plan {
    pub(super) const AT_CALLS: Plan = Plan {
        steps: false,
        limit: 150,
        depth: 1000,
        start: None,
        follows_pointers: true,
        arena: [0, 0],
        ignored_files: &["stop.c", "outside.c"],
    };

    pub(super) fn read(&self, program: &Path, arguments: &[&OsStr]) -> Result<Vec<Stop>> {
        let session = Gdb.on(program).native_on_host().arguments(arguments);
        let stops: Vec<Stop> = session.run_python(include_str!("read.py"), self)?;
        ensure!(!stops.is_empty(), "{} never stopped", program.display());
        Ok(stops)
    }
}
