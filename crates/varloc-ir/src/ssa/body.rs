//! One function's values, instructions and blocks, and the queries on them.

use super::order::Link;
use super::record::RecordData;
use super::{Argument, Constant, Def, Inst, Item, RecordId, Symbol, TypeId, Types, ValueId};
use crate::MdId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;
use varloc_core::{IdVec, define_id};

define_id! {
    /// An instruction of one body. The id of an erased one is never used again.
    pub struct InstId;
}

define_id! {
    /// A basic block of one body.
    pub struct BlockId;
}

define_id! {
    /// The reader's handle on the text that an instruction or record came from.
    pub struct Source;
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The user.
    pub inst: InstId,
    pub(super) operand: u32,
}

impl Use {
    /// The position among the user's operands.
    pub fn operand(self) -> usize {
        self.operand as usize
    }
}

/// A function's code. Every edit keeps the use lists and predecessors up to date.
#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    pub(super) types: Arc<Types>,
    pub(super) function: usize,
    pub(super) result_type: Option<TypeId>,
    pub(super) arguments: Vec<(ValueId, Argument<'a>)>,
    pub(super) values: IdVec<ValueId, ValueData<'a>>,
    pub(super) constants: FxHashMap<(TypeId, Constant<'a>), ValueId>,
    pub(super) insts: IdVec<InstId, InstData<'a>>,
    pub(super) records: IdVec<RecordId, RecordData>,
    pub(super) blocks: IdVec<BlockId, BlockData<'a>>,
    pub(super) block_order: Vec<BlockId>,
    pub(super) changed: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ValueData<'a> {
    pub(super) def: Def<'a>,
    pub(super) ty: TypeId,
    pub(super) name: Cow<'a, str>,
    pub(super) uses: SmallVec<[Use; 2]>,
    pub(super) debug_uses: SmallVec<[RecordId; 4]>,
}

#[derive(Clone, Debug)]
pub(super) struct InstData<'a> {
    pub(super) inst: Inst<'a>,
    /// Where each operand is in its value's list of uses.
    pub(super) use_indices: SmallVec<[u32; 4]>,
    pub(super) result: ValueId,
    pub(super) location: Option<MdId>,
    pub(super) attachments: Cow<'a, str>,
    pub(super) link: Link,
    pub(super) source: Option<Source>,
    pub(super) changed: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct BlockData<'a> {
    pub(super) name: Cow<'a, str>,
    pub(super) is_address_taken: bool,
    pub(super) first: Option<Item>,
    pub(super) last: Option<Item>,
    /// The terminator of each edge that arrives.
    pub(super) edges: SmallVec<[InstId; 4]>,
}

impl<'a> Body<'a> {
    /// An empty body for the function at this index of the module's functions.
    pub fn new(types: Arc<Types>, function: usize, result_type: TypeId) -> Self {
        Body { types, function, result_type: Some(result_type), ..Body::default() }
    }

    /// The module's types.
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// Its index among the module's functions.
    pub fn function(&self) -> usize {
        self.function
    }

    /// The type that the function returns.
    pub fn result_type(&self) -> TypeId {
        self.result_type.unwrap_or(TypeId::VOID)
    }

    /// The arguments and their attributes.
    pub fn arguments(&self) -> &[(ValueId, Argument<'a>)] {
        &self.arguments
    }

    /// A bound on value ids, for side tables.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A bound on instruction ids.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// A bound on record ids.
    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    /// A bound on block ids.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// A value's type.
    pub fn ty(&self, value: ValueId) -> TypeId {
        self.values[value].ty
    }

    /// Where a value comes from.
    pub fn def(&self, value: ValueId) -> &Def<'a> {
        &self.values[value].def
    }

    /// The name of an argument or result as written after `%`, with any quotes. That of an
    /// unnamed one is the number it was read with, or empty.
    pub fn name(&self, value: ValueId) -> &str {
        &self.values[value].name
    }

    /// The instruction that gives a value, if one does.
    pub fn defining_inst(&self, value: ValueId) -> Option<InstId> {
        if let Def::Inst(inst) = self.def(value) { Some(*inst) } else { None }
    }

    /// The constant, if the value is one.
    pub fn as_constant(&self, value: ValueId) -> Option<&Constant<'a>> {
        if let Def::Constant(constant) = self.def(value) { Some(constant) } else { None }
    }

    /// A scalar integer constant, zero-extended.
    pub fn as_int(&self, value: ValueId) -> Option<u128> {
        if let Constant::Int(bits) = self.as_constant(value)? { Some(*bits) } else { None }
    }

    /// A scalar integer constant, sign-extended.
    pub fn as_signed(&self, value: ValueId) -> Option<i128> {
        let unused = 128u32.checked_sub(self.ty(value).int_bits()?)?;
        Some(self.as_int(value)?.cast_signed().checked_shl(unused)? >> unused)
    }

    /// Whether the value is `undef` or `poison`.
    pub fn is_undefined(&self, value: ValueId) -> bool {
        matches!(self.as_constant(value), Some(Constant::Undef | Constant::Poison))
    }

    /// The real uses of an argument or result, in no set order. Constants keep no list.
    pub fn uses(&self, value: ValueId) -> &[Use] {
        &self.values[value].uses
    }

    /// The instruction of each use.
    pub fn users(&self, value: ValueId) -> impl Iterator<Item = InstId> {
        self.uses(value).iter().map(|each| each.inst)
    }

    /// What an instruction does, or did before it was erased.
    pub fn inst(&self, id: InstId) -> &Inst<'a> {
        &self.insts[id].inst
    }

    /// An instruction's value. Each has one, if only of type `void`.
    pub fn result(&self, id: InstId) -> ValueId {
        self.insts[id].result
    }

    /// An instruction's `!dbg`.
    pub fn location(&self, id: InstId) -> Option<MdId> {
        self.insts[id].location
    }

    /// An instruction's other metadata, as written: `, !tbaa !3, !noundef !4`.
    pub fn attachments(&self, id: InstId) -> &str {
        &self.insts[id].attachments
    }

    /// The index among the module's functions of what a call or invoke names directly.
    pub fn callee(&self, id: InstId) -> Option<usize> {
        match self.called_constant(id)? {
            Constant::Global { symbol: Symbol::Function(index), .. } => Some(*index),
            _ => None,
        }
    }

    /// The name after `llvm.` of the intrinsic that is called, as in `smax.i32`.
    pub fn intrinsic(&self, id: InstId) -> Option<&'a str> {
        match self.called_constant(id)? {
            Constant::Global { name, .. } => name.0.strip_prefix("llvm."),
            _ => None,
        }
    }

    /// The blocks in the order of the text. The first is the entry.
    pub fn blocks(&self) -> &[BlockId] {
        &self.block_order
    }

    /// A block's label, in the form of [`name`](Self::name).
    pub fn block_name(&self, block: BlockId) -> &str {
        &self.blocks[block].name
    }

    /// Whether a `blockaddress` names the block, which must then stay.
    pub fn is_address_taken(&self, block: BlockId) -> bool {
        self.blocks[block].is_address_taken
    }

    /// The target of each edge that leaves a block.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.terminator(block).map_or(&[], |terminator| &self.inst(terminator).blocks)
    }

    /// The origin of each edge that arrives at a block.
    pub fn predecessors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.blocks[block].edges.iter().filter_map(|&terminator| self.block_of(terminator))
    }

    /// The text that an item, or the one that it is a copy of, was read from.
    pub fn source(&self, item: Item) -> Option<Source> {
        match item {
            Item::Inst(id) => self.insts[id].source,
            Item::Record(id) => self.records[id].source,
        }
    }

    /// Whether an item is new, or its contents differ from its source.
    pub fn is_item_changed(&self, item: Item) -> bool {
        match item {
            Item::Inst(id) => self.insts[id].changed,
            Item::Record(id) => self.records[id].changed,
        }
    }

    /// Whether there has been an edit since it was read.
    pub fn is_changed(&self) -> bool {
        self.changed
    }

    fn called_constant(&self, id: InstId) -> Option<&Constant<'a>> {
        let inst = self.inst(id);
        inst.op.call().and_then(|_| self.as_constant(*inst.operands.first()?))
    }
}
