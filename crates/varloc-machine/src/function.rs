//! The host's description of a function: blocks, frame objects and variables.

use crate::{Code, Error, Scopes};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{BlockId, IdVec, InstId, NodeId, RegisterFile, ScopeId, StackId, VariableId};
use varloc_expr::Expr;

/// A function after register allocation and frame layout.
#[non_exhaustive]
pub struct Function<'a> {
    /// In the order of their code; the first is the entry.
    pub blocks: IdVec<BlockId, Block>,
    /// The instructions of all blocks.
    pub code: Code<'a>,
    /// The frame.
    pub frame: FrameInfo,
    /// The lexical scopes, with one for each inlined copy.
    pub scopes: Scopes,
    /// The variables, with one for each inlined copy.
    pub variables: IdVec<VariableId, Variable>,
    /// The variables that are in the frame throughout.
    pub homes: Vec<Home>,
    /// Whether a debugger can trust the call in the frame above for the registers' values on entry.
    /// It cannot if tail calls may lead back to this function.
    pub has_entry_values: bool,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Block {
    /// The indices of its instructions.
    pub insts: Range<usize>,
    /// Its successors, landing pads included; `None` to have them worked out from its branches.
    pub successors: Option<SmallVec<[BlockId; 2]>>,
    /// Whether the unwinder enters it.
    pub is_landing_pad: bool,
}

/// What the frame holds, and how it was allocated. The default is an empty frame.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FrameInfo {
    /// Its objects.
    pub objects: IdVec<StackId, StackObject>,
    /// The bytes that the prologue allocates.
    pub size: u64,
    /// The largest alignment of any object.
    pub max_alignment: u64,
    /// The alignment of the stack on entry, if it is not the target's usual one.
    pub stack_alignment: Option<u64>,
    /// Whether the prologue may realign the frame even if no object needs that.
    pub forces_realignment: bool,
    /// Whether something moves the stack pointer by an amount that its description does not give.
    pub has_opaque_adjustment: bool,
    /// Whether memory past the stack pointer may be overwritten at any time.
    pub lacks_red_zone: bool,
    /// Whether the function calls `setjmp` or the like.
    pub returns_twice: bool,
    /// Whether the function is a GPU kernel.
    pub is_kernel: bool,
}

/// An object of the frame.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StackObject {
    /// Who writes it.
    pub kind: ObjectKind,
    /// Its distance from the stack pointer on entry, or in a realigned frame from the frame base.
    pub offset: i64,
    /// Its size in bytes.
    pub size: u64,
    /// Whether the calling convention fixes its place, so that realignment does not move it.
    pub is_fixed: bool,
}

/// The kinds of [`StackObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObjectKind {
    /// A spill slot, or an argument that nothing writes. Values are followed through it.
    Slot,
    /// Memory that the program may write through a pointer, or that saves a caller's register.
    Other,
    /// Memory whose size is known only at run time.
    VariableSized,
    /// A scalable vector, whose size and place depend on the processor.
    Scalable,
}

/// A variable, or an inlined copy of one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// The host's name for it.
    pub node: NodeId,
    /// The scope that declares it.
    pub scope: ScopeId,
    /// Whether it should have an address wherever it can, as a C++ object's methods need.
    pub prefers_memory: bool,
}

/// A variable, or a fragment of one, that lives in one object of the frame throughout.
#[derive(Clone, Debug)]
pub struct Home {
    /// The variable.
    pub variable: VariableId,
    /// The object.
    pub object: StackId,
    /// How the variable follows from the object's address.
    pub expr: Expr,
}

impl Function<'_> {
    /// A function with these scopes and nothing else.
    pub fn new(scopes: Scopes) -> Self {
        Function {
            blocks: IdVec::default(),
            code: Code::default(),
            frame: FrameInfo::default(),
            scopes,
            variables: IdVec::default(),
            homes: Vec::new(),
            has_entry_values: true,
        }
    }

    /// The instructions of a block.
    pub fn instructions(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        self.blocks[block].insts.clone().map(InstId::new)
    }

    pub(crate) fn check(&self, registers: &RegisterFile) -> Result<(), Error> {
        let mut end = 0;
        for (id, block) in self.blocks.iter() {
            if block.insts.start != end || !(end..=self.code.len()).contains(&block.insts.end) {
                return Err(Error::Layout(id));
            }
            end = block.insts.end;
            if block.successors.iter().flatten().any(|it| self.blocks.get(*it).is_none()) {
                return Err(Error::Successor(id));
            }
        }
        if end != self.code.len() {
            return Err(Error::Layout(BlockId::new(self.blocks.len())));
        }
        let objects = &self.frame.objects;
        let dangling =
            self.code.first_dangling(self.blocks.len(), self.scopes.len(), objects.len());
        let dangling = dangling.or_else(|| self.code.first_with_unknown_register(registers));
        dangling.map_or(Ok(()), |inst| Err(Error::Reference(inst)))?;
        self.code.first_undescribed_call().map_or(Ok(()), |inst| Err(Error::Call(inst)))?;
        let unscoped = self.variables.iter().find(|(_, it)| it.scope.index() >= self.scopes.len());
        let is_dangling = |it: &&Home| {
            self.variables.get(it.variable).is_none() || objects.get(it.object).is_none()
        };
        let homeless = self.homes.iter().find(is_dangling).map(|home| home.variable);
        unscoped.map(|(id, _)| id).or(homeless).map_or(Ok(()), |id| Err(Error::Variable(id)))
    }
}

impl Block {
    /// A block of these instructions, with these successors.
    pub fn new(insts: Range<usize>, successors: impl IntoIterator<Item = BlockId>) -> Block {
        Block { insts, successors: Some(successors.into_iter().collect()), is_landing_pad: false }
    }
}

impl FrameInfo {
    /// Whether the stack pointer moves by amounts that are known only at run time.
    pub(crate) fn is_dynamic(&self) -> bool {
        self.objects.values().iter().any(|it| it.kind == ObjectKind::VariableSized)
    }

    pub(crate) fn has_scalable_objects(&self) -> bool {
        self.objects.values().iter().any(|it| it.kind == ObjectKind::Scalable)
    }
}

impl StackObject {
    /// An object that realignment would move.
    pub fn new(kind: ObjectKind, offset: i64, size: u64) -> StackObject {
        StackObject { kind, offset, size, is_fixed: false }
    }
}

impl Variable {
    /// A variable of this scope.
    pub fn new(node: NodeId, scope: ScopeId) -> Variable {
        Variable { node, scope, prefers_memory: false }
    }
}
