//! A summary of an IR function that has only its blocks, calls and debug records. The machine
//! analysis compares MIR's debug values with it.

use crate::machine::MachineFunction;
use crate::{DebugRecord, Escaped, MdId, RecordKind};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::Range;
use varloc_expr::Expr;

/// The IR that machine functions were made from, read on demand.
///
/// An *offset* is a position in a function's IR, and only its order has a meaning.
pub trait Bodies: Sync {
    /// The blocks, calls and debug records.
    fn outline(&self, function: &MachineFunction<'_>) -> Cow<'_, Outline<'_>>;

    /// The `DILocation` of each instruction, after its offset.
    fn locations(&self, function: &MachineFunction<'_>) -> Vec<(usize, MdId)>;

    /// The variable and the offset of each debug record, in order.
    fn mentions(&self, function: &MachineFunction<'_>) -> Vec<(MdId, usize)>;

    /// The records at some of those offsets. A malformed one is left out.
    fn debug_records(
        &self,
        function: &MachineFunction<'_>,
        offsets: &mut dyn Iterator<Item = usize>,
    ) -> Vec<DebugRecord>;

    /// The `DILocation` of the instruction before a record, if that is known to be a `load` of its
    /// one operand. Only a GPU's debug values need this.
    fn load_before(&self, _record: &DebugRecord) -> Option<MdId> {
        None
    }
}

/// The order of a function's calls and debug records.
#[derive(Clone, Debug, Default)]
pub struct Outline<'a> {
    /// In the order of the text; the first is the entry.
    pub blocks: Vec<Block<'a>>,
    /// Those of all blocks, in the order of the text.
    pub events: Vec<Event<'a>>,
}

/// A basic block.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    /// Its name or number as written; empty for an entry block that has no label.
    pub name: &'a str,
    /// Where it starts in the IR.
    pub offset: usize,
    /// Its part of [`Outline::events`].
    pub events: Range<usize>,
    /// Indices into [`Outline::blocks`].
    pub successors: SmallVec<[usize; 2]>,
}

/// A call or a debug record.
#[derive(Clone, Debug)]
pub struct Event<'a> {
    /// Where it is in the IR.
    pub offset: usize,
    /// Its `DILocation`.
    pub location: Option<MdId>,
    /// What it is.
    pub kind: EventKind<'a>,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug)]
pub enum EventKind<'a> {
    /// A `call`, `invoke` or `callbr`. Intrinsics that stand for plain instructions are left out.
    Call(Callee<'a>),
    /// A debug record, or a call of an `llvm.dbg` intrinsic.
    Record(Record<'a>),
}

/// A debug record.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// Whether its operands give a value or an address.
    pub kind: RecordKind,
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The expression that computes the variable from the operands.
    pub expression: Expr,
    /// Names its operands, the last one at the end. Other operands have another spelling.
    pub spelling: &'a [u8],
    /// What they are.
    pub operand: Operand,
    /// A pointer's spelling and a number of bytes, if the record's operand is known to be their sum.
    pub sum: Option<(&'a [u8], u64)>,
    /// Whether only phis and records come before it in its block, and a phi is among them.
    pub follows_phi: bool,
}

/// What a [`Record`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// `undef` or `poison`, alone or among others.
    Lost,
    /// An integer constant.
    Integer(i64),
    /// An argument or an instruction's result, with the `DILocation` of that instruction if it is
    /// the last before the record.
    Result(Option<MdId>),
    /// A list, or another constant.
    Other,
}

/// What is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee<'a> {
    /// A function of this name.
    Named(Escaped<'a>),
    /// An indirect call.
    Computed,
    /// Inline assembly.
    Assembly,
    /// An intrinsic such as `llvm.memcpy`, which may become a call of the C library.
    Library,
}
