//! A summary of an IR function that has only its blocks, calls and debug records. The machine
//! analysis compares MIR's debug values with it.

use crate::{Escaped, MdId, RecordKind};
use std::ops::Range;
use varloc_expr::Expr;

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
    /// Where it starts in the file's text.
    pub offset: usize,
    /// Its part of [`Outline::events`].
    pub events: Range<usize>,
    /// Indices into [`Outline::blocks`].
    pub successors: Vec<usize>,
}

/// A call or a debug record.
#[derive(Clone, Debug)]
pub struct Event<'a> {
    /// Where it is in the file's text.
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
    /// The text of its operands.
    pub operand_text: &'a str,
    /// What they are.
    pub operand: Operand,
    /// A pointer and a number of bytes, if the instruction before the record adds them to make its operand.
    pub sum: Option<(&'a str, u64)>,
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
