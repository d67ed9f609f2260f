//! The methods that edit a body's values, instructions and blocks, and keep its use lists right.

use super::body::{InstData, ValueData};
use super::order::Link;
use super::{
    Argument, BlockId, Body, Constant, Def, Flags, Inst, InstId, Item, Op, Position, Source,
    TypeId, Use, ValueId,
};
use crate::MdId;
use smallvec::SmallVec;
use std::borrow::Cow;

/// Values.
impl<'a> Body<'a> {
    /// Adds an argument after the others.
    pub fn add_argument(&mut self, ty: TypeId, attributes: Argument<'a>) -> ValueId {
        let value = self.add_value(ty, Def::Argument(self.arguments.len()));
        self.arguments.push((value, attributes));
        value
    }

    /// The value of a constant.
    pub fn constant(&mut self, ty: TypeId, constant: Constant<'a>) -> ValueId {
        let key = (ty, constant);
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.add_value(ty, Def::Constant(key.1.clone()));
        self.constants.insert(key, value);
        value
    }

    /// The constant with the low bits of `bits`, in every lane if `ty` is a vector.
    pub fn int(&mut self, ty: TypeId, bits: u128) -> ValueId {
        let scalar = self.types.scalar(ty);
        let mask = !u128::MAX.unbounded_shl(scalar.int_bits().unwrap_or(128));
        let lane = self.constant(scalar, Constant::Int(bits & mask));
        match bits & mask {
            _ if scalar == ty => lane,
            0 => self.constant(ty, Constant::Zero),
            _ => self.constant(ty, Constant::Splat(lane)),
        }
    }

    /// `poison`. A file from before it existed gets `undef` when printed.
    pub fn poison(&mut self, ty: TypeId) -> ValueId {
        self.constant(ty, Constant::Poison)
    }

    /// A value that may be used before [`insert_as`](Self::insert_as) defines it.
    pub fn reserve_value(&mut self, ty: TypeId) -> ValueId {
        self.add_value(ty, Def::Reserved)
    }

    /// Names a result, as written after `%`. A clash gets a suffix when printed.
    pub fn set_name(&mut self, value: ValueId, name: impl Into<Cow<'a, str>>) {
        self.values[value].name = name.into();
        self.changed = true;
    }

    /// Makes every real use and every debug use of `old` one of `new`, which has the same type.
    pub fn replace_all_uses(&mut self, old: ValueId, new: ValueId) {
        self.replace_real_uses(old, new);
        self.replace_debug_uses(old, new);
    }

    /// Makes every real use of `old` one of `new`, and leaves the records alone.
    pub fn replace_real_uses(&mut self, old: ValueId, new: ValueId) {
        while let Some(last) = self.uses(old).last().filter(|_| old != new) {
            self.set_operand(last.inst, last.operand(), new);
        }
    }

    fn add_value(&mut self, ty: TypeId, def: Def<'a>) -> ValueId {
        let (uses, debug_uses) = (SmallVec::new(), SmallVec::new());
        self.values.push(ValueData { def, ty, name: Cow::Borrowed(""), uses, debug_uses })
    }
}

/// Instructions.
impl<'a> Body<'a> {
    /// Adds an instruction, with no name or location.
    pub fn insert(&mut self, inst: Inst<'a>, position: Position) -> InstId {
        let result = self.reserve_value(inst.ty);
        self.insert_as(result, inst, position)
    }

    /// Adds an instruction whose result is a reserved value.
    pub fn insert_as(&mut self, result: ValueId, inst: Inst<'a>, position: Position) -> InstId {
        self.values[result].ty = inst.ty;
        let id = self.insts.push(InstData {
            inst,
            use_indices: SmallVec::new(),
            result,
            location: None,
            attachments: Cow::Borrowed(""),
            link: Link::default(),
            source: None,
            changed: true,
        });
        self.values[result].def = Def::Inst(id);
        self.attach(id);
        self.link(id.into(), position);
        id
    }

    /// Adds an unnamed copy of an instruction, with its attributes and metadata.
    pub fn insert_copy(&mut self, original: InstId, position: Position) -> InstId {
        let InstData { inst, location, attachments, source, .. } = self.insts[original].clone();
        let id = self.insert(inst, position);
        let copy = &mut self.insts[id];
        (copy.location, copy.attachments, copy.source) = (location, attachments, source);
        id
    }

    /// Removes an instruction. Any real or debug use that is left becomes one of `poison`.
    pub fn erase(&mut self, id: InstId) {
        if !self.contains(id) {
            return;
        }
        let result = self.result(id);
        if !self.uses(result).is_empty() || !self.debug_uses(result).is_empty() {
            let poison = self.poison(self.ty(result));
            self.replace_all_uses(result, poison);
        }
        self.detach(id);
        self.unlink(id.into());
    }

    /// Replaces one operand of an instruction that has not been erased.
    pub fn set_operand(&mut self, id: InstId, index: usize, value: ValueId) {
        self.remove_use(id, index);
        self.touch(id).inst.operands[index] = value;
        self.insts[id].use_indices[index] = self.add_use(id, index);
    }

    /// Replaces an instruction's flags.
    pub fn set_flags(&mut self, id: InstId, flags: Flags) {
        if self.inst(id).flags != flags {
            self.touch(id).inst.flags = flags;
        }
    }

    /// Replaces an instruction in place, keeping its result value, name and location.
    ///
    /// Its other metadata is dropped if the opcode changes. Phis are not updated for changed edges.
    pub fn replace(&mut self, id: InstId, inst: Inst<'a>) {
        self.detach(id);
        let result = self.result(id);
        self.values[result].ty = inst.ty;
        let data = self.touch(id);
        let shape = |inst: &Inst| (inst.ty, inst.operands.len(), inst.blocks.len());
        if data.inst.op != inst.op || shape(&data.inst) != shape(&inst) {
            data.source = None;
        }
        if data.inst.op.name() != inst.op.name() || data.inst.blocks.len() != inst.blocks.len() {
            data.attachments = Cow::Borrowed("");
        }
        data.inst = inst;
        self.attach(id);
    }

    /// Sets an instruction's `!dbg`.
    pub fn set_location(&mut self, id: InstId, location: Option<MdId>) {
        if self.location(id) != location {
            self.touch(id).location = location;
        }
    }

    /// Sets an instruction's other metadata, in the form of [`attachments`](Self::attachments).
    pub fn set_attachments(&mut self, id: InstId, text: impl Into<Cow<'a, str>>) {
        self.touch(id).attachments = text.into();
    }

    /// Keeps the attachments whose kind, such as `tbaa`, is accepted.
    pub fn retain_attachments(&mut self, id: InstId, keep: impl Fn(&str) -> bool) {
        let (mut kept, mut keeping) = (String::new(), true);
        for part in self.attachments(id).split(',').skip(1) {
            // A comma may also be inside an inline node, where no name and node follow it.
            let attachment = part.trim().strip_prefix('!').and_then(|rest| rest.split_once(" !"));
            keeping = attachment.map_or(keeping, |(kind, _)| keep(kind));
            if keeping {
                kept.extend([",", part]);
            }
        }
        if kept != self.attachments(id) {
            self.set_attachments(id, kept);
        }
    }

    /// For a parser: reserves room for about this many more instructions and records.
    pub fn reserve(&mut self, insts: usize, records: usize) {
        self.values.reserve(insts + insts / 4);
        self.insts.reserve(insts);
        self.records.reserve(records);
    }

    /// For a parser: records the text of an item, and marks the item as unchanged from it.
    pub fn set_source(&mut self, item: Item, source: Source) {
        let (slot, changed) = match item {
            Item::Inst(id) => {
                let data = &mut self.insts[id];
                (&mut data.source, &mut data.changed)
            }
            Item::Record(id) => {
                let data = &mut self.records[id];
                (&mut data.source, &mut data.changed)
            }
        };
        (*slot, *changed) = (Some(source), false);
    }

    /// For a parser: marks the whole body as unchanged from its text.
    pub fn mark_unchanged(&mut self) {
        self.changed = false;
    }

    fn touch(&mut self, id: InstId) -> &mut InstData<'a> {
        self.changed = true;
        self.insts[id].changed = true;
        &mut self.insts[id]
    }

    fn attach(&mut self, id: InstId) {
        for index in 0..self.inst(id).operands.len() {
            let position = self.add_use(id, index);
            self.insts[id].use_indices.push(position);
        }
        let inst = &self.insts[id].inst;
        if inst.op != Op::Phi {
            inst.blocks.iter().for_each(|&block| self.blocks[block].edges.push(id));
        }
    }

    fn detach(&mut self, id: InstId) {
        (0..self.inst(id).operands.len()).for_each(|index| self.remove_use(id, index));
        self.insts[id].use_indices.clear();
        for &block in &self.insts[id].inst.blocks {
            self.blocks[block].edges.retain(|edge| *edge != id);
        }
    }

    fn add_use(&mut self, inst: InstId, index: usize) -> u32 {
        let value = &mut self.values[self.insts[inst].inst.operands[index]];
        let position = value.uses.len() as u32;
        if !matches!(value.def, Def::Constant(_)) {
            value.uses.push(Use { inst, operand: index as u32 });
        }
        position
    }

    fn remove_use(&mut self, inst: InstId, index: usize) {
        let value = &mut self.values[self.insts[inst].inst.operands[index]];
        if !matches!(value.def, Def::Constant(_)) {
            let position = self.insts[inst].use_indices[index];
            value.uses.swap_remove(position as usize);
            if let Some(moved) = value.uses.get(position as usize) {
                self.insts[moved.inst].use_indices[moved.operand()] = position;
            }
        }
    }
}

/// Blocks and edges.
impl<'a> Body<'a> {
    /// Adds an empty block after the others.
    pub fn add_block(&mut self) -> BlockId {
        let block = self.reserve_block();
        self.place_block(block, self.block_order.len());
        block
    }

    /// An empty block that is not yet in the order of blocks.
    pub fn reserve_block(&mut self) -> BlockId {
        self.blocks.push(Default::default())
    }

    /// Puts a reserved block at this index of [`blocks`](Self::blocks).
    pub fn place_block(&mut self, block: BlockId, index: usize) {
        self.block_order.insert(index, block);
        self.changed = true;
    }

    /// Labels a block, as [`set_name`](Self::set_name) names a value.
    pub fn set_block_name(&mut self, block: BlockId, name: impl Into<Cow<'a, str>>) {
        self.blocks[block].name = name.into();
        self.changed = true;
    }

    /// For a parser: records that a `blockaddress` names the block.
    pub fn mark_address_taken(&mut self, block: BlockId) {
        self.blocks[block].is_address_taken = true;
    }

    /// Erases a block with all that it holds, and its entries in the phis of its successors.
    pub fn remove_block(&mut self, block: BlockId) {
        for successor in self.successors(block).to_vec() {
            self.remove_incoming(successor, block);
        }
        for item in self.items(block).collect::<Vec<_>>() {
            match item {
                Item::Inst(id) => self.erase(id),
                Item::Record(id) => self.remove_record(id),
            }
        }
        self.block_order.retain(|&each| each != block);
        self.changed = true;
    }

    /// Takes one edge from `from` out of each phi of `block`.
    fn remove_incoming(&mut self, block: BlockId, from: BlockId) {
        for phi in self.phis(block).collect::<Vec<_>>() {
            let mut inst = self.inst(phi).clone();
            if let Some(index) = inst.blocks.iter().position(|&each| each == from) {
                inst.operands.remove(index);
                inst.blocks.remove(index);
                self.replace(phi, inst);
            }
        }
    }
}
