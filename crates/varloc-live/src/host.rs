//! The input of the analysis: the trait that a host compiler implements, the machine and the
//! options.

use crate::Sink;
use std::ops::Range;
use varloc_core::{Reg, RegisterFile, ScopeId, VariableId, define_id};

define_id! {
    /// A basic block. Blocks are numbered in the order of their code, and block 0 is the entry.
    pub struct Block;
}

define_id! {
    /// An instruction. Instructions are numbered from 0 in the order of the code.
    pub struct Inst;
}

/// A read-only view of a function after register allocation.
///
/// Control leaves a block only at its end: split a block after a call that can unwind to a
/// handler. A host without lexical scopes leaves the scope methods as they are.
pub trait Function {
    /// The number of blocks.
    fn block_count(&self) -> usize;

    /// The block's instructions. Each block starts where the one before it ends.
    fn instructions(&self, block: Block) -> Range<Inst>;

    /// Every block that can run right after this one.
    fn successors(&self, block: Block) -> &[Block];

    /// The number of variables.
    fn variable_count(&self) -> usize;

    /// Reports every effect of the instruction to the sink, in order.
    fn effects(&self, inst: Inst, sink: &mut Sink);

    /// A fact that holds on one of the edges out of the block. For example, if a branch found a
    /// variable to be zero, the variable keeps a location at a join with a path that sets a
    /// register to zero.
    fn edge_fact(&self, _block: Block) -> Option<EdgeFact> {
        None
    }

    /// Whether a debugger can do more with the variable if it has an address, such as call its
    /// methods. It is then in a stack slot wherever one holds it.
    fn prefers_memory(&self, _variable: VariableId) -> bool {
        false
    }

    /// The number of scopes. Scope 0 is the function's own.
    fn scope_count(&self) -> usize {
        1
    }

    /// The scope around this one, which has a lower number. Not asked of scope 0.
    fn parent_scope(&self, _scope: ScopeId) -> ScopeId {
        ScopeId::new(0)
    }

    /// The scope that declares the variable.
    fn variable_scope(&self, _variable: VariableId) -> ScopeId {
        ScopeId::new(0)
    }

    /// The innermost scope of the instruction's code, or `None` for a marker that has no code.
    /// No range starts at a marker.
    fn instruction_scope(&self, _inst: Inst) -> Option<ScopeId> {
        Some(ScopeId::new(0))
    }
}

/// Something that holds whenever control passes from a block to one of its successors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeFact {
    pub(crate) successor: Block,
    pub(crate) register: Reg,
    pub(crate) value: u64,
}

impl EdgeFact {
    /// On the way to `successor`, the one-word register holds the low bits of `value`.
    pub fn equals(successor: Block, register: Reg, value: u64) -> EdgeFact {
        EdgeFact { successor, register, value }
    }
}

/// The machine that a function runs on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Machine<'a> {
    /// Its registers.
    pub registers: &'a RegisterFile,
    /// The one-word registers whose value on entry a debugger can get from the caller.
    pub entry_values: &'a [Reg],
    /// Whether memory holds the most significant byte first.
    pub big_endian: bool,
}

impl<'a> Machine<'a> {
    /// A little-endian machine without entry values.
    pub fn new(registers: &'a RegisterFile) -> Machine<'a> {
        Machine { registers, entry_values: &[], big_endian: false }
    }
}

/// Options that choose among the correct results that [`analyze`](crate::analyze) could return.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Start and end each range inside the variable's scope. On by default.
    pub prune_by_scope: bool,
    /// Move a variable to the place that a bind names even when its present place is still right.
    /// Off by default, which gives fewer ranges.
    pub follow_binds: bool,
    /// Use what instructions [compute](Sink::compute) and [store](Sink::store). On by default. An
    /// operand may then be a [`Computed`](varloc_core::Source::Computed) value, or be in
    /// [`Memory`](varloc_core::Source::Memory).
    pub recomputes: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { prune_by_scope: true, follow_binds: false, recomputes: true }
    }
}

/// A broken precondition of [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// A block's instructions do not follow those of the block before it.
    #[error("block {} does not start where the block before it ends", .0.index())]
    Layout(Block),
    /// A block has a successor that does not exist.
    #[error("block {} has a successor that does not exist", .0.index())]
    Successor(Block),
    /// A scope's parent does not come before it.
    #[error("the parent of scope {} does not come before it", .0.index())]
    ParentScope(ScopeId),
    /// A variable's scope does not exist.
    #[error("the scope of variable {} does not exist", .0.index())]
    VariableScope(VariableId),
    /// An instruction names a scope, variable or register that does not exist.
    #[error("instruction {} names {}, which does not exist", .0.index(), .1)]
    Reference(Inst, Reference),
    /// A bind with an empty expression has no input, or several.
    #[error(
        "instruction {} binds variable {} to {count} inputs, but an empty expression takes one",
        .inst.index(),
        .variable.index()
    )]
    Inputs {
        /// The instruction that binds.
        inst: Inst,
        /// The variable that is bound.
        variable: VariableId,
        /// How many inputs it has.
        count: usize,
    },
}

/// What a [`HostError::Reference`] is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reference {
    /// The instruction's scope.
    Scope(ScopeId),
    /// A variable that it binds or unbinds.
    Variable(VariableId),
    /// A register in one of its effects.
    Register(Reg),
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Reference::Scope(it) => write!(f, "scope {}", it.index()),
            Reference::Variable(it) => write!(f, "variable {}", it.index()),
            Reference::Register(it) => write!(f, "register {}", it.index()),
        }
    }
}
