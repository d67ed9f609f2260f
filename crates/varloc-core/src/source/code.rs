//! A function's machine code in terms of the source: its scopes, variables, calls and line table.
//! Offsets count bytes from its first instruction.

use super::{ItemId, Position};
use crate::{IdVec, Location, LocationRange, Reg, ScopeId, define_id};
use std::ops::Range;

define_id! {
    /// A symbol of the host's object file, numbered as the host likes.
    pub struct SymbolId;
}

/// An address that the linker will resolve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The symbol. For code that the linker may drop in favour of another copy, use its section's.
    pub symbol: SymbolId,
    /// The bytes from there.
    pub offset: u64,
}

impl Address {
    /// The address of a symbol.
    pub fn of(symbol: SymbolId) -> Address {
        Address { symbol, offset: 0 }
    }
}

/// The code of one subprogram.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// The first instruction.
    pub address: Address,
    /// The number of bytes. With 0, for code yet to be made, scopes that have an empty range and
    /// variables with a fixed location are still described.
    pub size: u64,
    /// The scopes. The first is the subprogram's own, and a parent comes before its children.
    pub scopes: IdVec<ScopeId, Scope>,
    /// The variables that have a location somewhere. The others are described without one.
    pub variables: Vec<Variable>,
    /// The labels that have an address.
    pub labels: Vec<LabelAddress>,
    /// The calls.
    pub calls: Vec<Call>,
    /// Whether `calls` lists every call and tail call in the code.
    pub has_all_calls: bool,
    /// The value of the frame base, range by range.
    pub frame_base: Vec<LocationRange>,
    /// The line table, sorted by offset.
    pub lines: Vec<LineRow>,
}

impl Function {
    /// The scope of the subprogram itself.
    pub const OUTERMOST: ScopeId = ScopeId::new(0);

    /// Code with one scope, of which nothing else is known yet.
    pub fn new(subprogram: ItemId, address: Address, size: u64) -> Function {
        let whole = 0..size;
        Function {
            address,
            size,
            scopes: vec![Scope::new(subprogram, None, vec![whole])].into(),
            variables: Vec::new(),
            labels: Vec::new(),
            calls: Vec::new(),
            has_all_calls: false,
            frame_base: Vec::new(),
            lines: Vec::new(),
        }
    }
}

/// The code of a block or subprogram. A subprogram inside another scope was inlined there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scope {
    /// The block or subprogram.
    pub item: ItemId,
    /// The scope around it.
    pub parent: Option<ScopeId>,
    /// Its code, sorted and disjoint, with that of its children.
    pub ranges: Vec<Range<u64>>,
    /// Where it is entered, if that is past the start of its first range. A breakpoint goes there.
    pub entry: Option<u64>,
    /// The call that was inlined.
    pub call_position: Option<Position>,
    /// Distinguishes that call from others at the same position.
    pub call_discriminator: u32,
}

impl Scope {
    /// A scope with no call position.
    pub fn new(item: ItemId, parent: Option<ScopeId>, ranges: Vec<Range<u64>>) -> Scope {
        Scope { item, parent, ranges, entry: None, call_position: None, call_discriminator: 0 }
    }
}

/// One instance of a local variable. Each inlined copy has its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// The [`Local`](super::Local).
    pub item: ItemId,
    /// The instance of the scope that declares it. With any other scope, the variable gets no
    /// location.
    pub scope: ScopeId,
    /// Where it is.
    pub whereabouts: Whereabouts,
}

impl Variable {
    /// A variable of a scope.
    pub fn new(item: ItemId, scope: ScopeId, whereabouts: Whereabouts) -> Variable {
        Variable { item, scope, whereabouts }
    }
}

/// The location of a variable over its function's code.
#[derive(Clone, Debug)]
pub enum Whereabouts {
    /// The same location throughout the function, with one entry for each fragment.
    Fixed(Vec<Location>),
    /// A location list. Ranges overlap only if their fragments do not.
    Ranges(Vec<LocationRange>),
}

/// One copy of a label.
#[derive(Clone, Copy, Debug)]
pub struct LabelAddress {
    /// The label.
    pub item: ItemId,
    /// The copy of its parent.
    pub scope: ScopeId,
    /// The instruction that it marks.
    pub offset: u64,
}

/// A call that was not inlined.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The call instruction; its end is the return address.
    pub code: Range<u64>,
    /// What is called.
    pub callee: Callee,
    /// Whether the callee returns to this function's caller.
    pub is_tail: bool,
    /// The arguments whose values can still be computed while the callee runs.
    pub arguments: Vec<Argument>,
}

impl Call {
    /// A call that returns, with no argument known.
    pub fn new(code: Range<u64>, callee: Callee) -> Call {
        Call { code, callee, is_tail: false, arguments: Vec::new() }
    }
}

/// The target of a [`Call`].
#[derive(Clone, Debug)]
pub enum Callee {
    /// A subprogram.
    Direct(ItemId),
    /// A computed address, with its value while the callee runs if that is known.
    Computed(Option<Location>),
}

/// What a register held at a call.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The register.
    pub register: Reg,
    /// How to get that value in the caller's frame.
    pub value: Location,
}

/// The source position of the code from one offset to the next row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineRow {
    /// The first instruction.
    pub offset: u64,
    /// The position. Line 0 marks code that belongs to no line, which debuggers tend to count with
    /// the line before; `None` leaves the code out of the table.
    pub position: Option<Position>,
    /// Distinguishes blocks at one position.
    pub discriminator: u32,
    /// Whether a breakpoint on the line belongs here.
    pub is_statement: bool,
    /// Whether a breakpoint on the function belongs here.
    pub ends_prologue: bool,
    /// Whether the epilogue starts here.
    pub begins_epilogue: bool,
}

impl LineRow {
    /// The start of code whose position is not known.
    pub fn unknown(offset: u64) -> LineRow {
        LineRow {
            offset,
            position: None,
            discriminator: 0,
            is_statement: false,
            ends_prologue: false,
            begins_epilogue: false,
        }
    }

    /// A row that is no place for a breakpoint.
    pub fn new(offset: u64, position: Position) -> LineRow {
        LineRow { position: Some(position), ..LineRow::unknown(offset) }
    }

    /// The start of a statement.
    pub fn statement(offset: u64, position: Position) -> LineRow {
        LineRow { is_statement: true, ..LineRow::new(offset, position) }
    }
}
