//! The output of the analysis: location ranges, and the values of call arguments.

use crate::{Block, Inst};
use std::ops::Range;
use varloc_core::{Location, Operand, Reg, VariableId};

/// The locations of a function's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Sorted by variable, fragment and start. The ranges of one fragment are disjoint, and
    /// fragments that overlap are never located at one position.
    pub ranges: Vec<LiveRange>,
    /// The call arguments whose values outlive the start of the call, in the order of the code.
    pub arguments: Vec<Argument>,
}

/// A variable's location over a half-open run of the code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveRange {
    /// The variable. The location's expression names the fragment, if any.
    pub variable: VariableId,
    /// The first position at which the location is right.
    pub start: Position,
    /// The position after the last.
    pub end: Position,
    /// Where the variable is.
    pub location: Location,
    /// Why the range ends.
    pub reason: End,
}

/// Why a range ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// Another range of the same fragment starts here.
    Replaced,
    /// This instruction overwrote the last copy of the value.
    Overwritten(Inst),
    /// This instruction unbound the variable, or bound a fragment that overlaps.
    Unbound(Inst),
    /// The paths into this block do not all keep the variable in one place.
    Join(Block),
    /// The variable's scope ended.
    OutOfScope,
    /// The function's code ended.
    EndOfCode,
}

/// The value that a register held when a call began, in terms that hold while the callee runs. It
/// becomes a `DW_AT_call_value`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// The call.
    pub inst: Inst,
    /// The register.
    pub register: Reg,
    /// Its value, in the caller's frame.
    pub value: Operand,
}

/// A point in the code at which a debugger can inspect a frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(u64);

impl std::fmt::Debug for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", if self.is_inside() { "inside" } else { "before" }, self.inst())
    }
}

impl Position {
    /// The instruction is about to run.
    #[inline]
    pub fn before(inst: Inst) -> Position {
        Position(2 * inst.index() as u64)
    }

    /// The instruction is a call, and its callee is running.
    #[inline]
    pub fn inside(inst: Inst) -> Position {
        Position(2 * inst.index() as u64 + 1)
    }

    /// The instruction.
    #[inline]
    pub fn inst(self) -> Inst {
        Inst::new((self.0 / 2) as usize)
    }

    /// Whether this is inside a call.
    #[inline]
    pub fn is_inside(self) -> bool {
        self.0 % 2 == 1
    }

    /// The address of this position, given the bytes of its instruction. Debuggers look a caller up
    /// one byte before the return address, so that byte stands for the inside of a call.
    pub fn address(self, code: Range<u64>) -> u64 {
        if self.is_inside() { code.end.saturating_sub(1).max(code.start) } else { code.start }
    }
}
