//! The editor through which every pass changes a function. Each edit updates the debug uses that it
//! affects.

use crate::debug_uses::{self, DebugContext, Relation};
use crate::{Event, Pass, Stats};
use rustc_hash::FxHashMap;
use std::ops::Deref;
use varloc_expr::Expr;
use varloc_ir::ssa::{
    BlockId, Body, DataLayout, Dominators, Flags, Inst, InstId, Item, Op, Position, Record,
    RecordKind, TypeId, ValueId,
};

/// So few instructions are quick to salvage, whatever comes of it.
const SHORT_CHAIN: usize = 32;

/// A function that a pass is editing. It dereferences to a [`Body`], but never mutably.
pub(crate) struct Editor<'e, 'a> {
    body: &'e mut Body<'a>,
    pub(crate) layout: &'e DataLayout,
    debug: DebugContext<'e>,
    pass: Pass,
    stats: Stats,
}

/// Whether an instruction could be erased if its result were unused.
pub(crate) fn is_removable(op: &Op<'_>) -> bool {
    !op.effects().is_observable() && !op.is_terminator() && !op.call().is_some_and(|it| it.pinned)
}

/// Whether the result follows from the operands alone, wherever it is computed.
pub(crate) fn is_pure(op: &Op<'_>) -> bool {
    use Op::*;
    matches!(op, Binary(_) | Float(_) | ICmp(_) | FCmp(_) | Cast(_) | Select | GetElementPtr(_))
        || matches!(op, ExtractValue(_) | InsertValue(_))
}

impl<'a> Deref for Editor<'_, 'a> {
    type Target = Body<'a>;

    fn deref(&self) -> &Body<'a> {
        self.body
    }
}

impl<'e, 'a> Editor<'e, 'a> {
    pub(crate) fn new(
        body: &'e mut Body<'a>,
        layout: &'e DataLayout,
        debug: DebugContext<'e>,
        pass: Pass,
    ) -> Self {
        Editor { body, layout, debug, pass, stats: Stats::default() }
    }

    pub(crate) fn finish(self) -> Stats {
        self.stats
    }

    pub(crate) fn count(&mut self, event: Event) {
        self.stats.add(self.pass, event, 1);
    }

    /// The instructions that can run, each after those that dominate it.
    pub(crate) fn reachable(&self, dominators: &Dominators) -> Vec<InstId> {
        dominators.reverse_postorder().iter().flat_map(|&block| self.insts(block)).collect()
    }

    /// The instruction that defines a value.
    pub(crate) fn producer(&self, value: ValueId) -> Option<&Inst<'a>> {
        Some(self.inst(self.defining_inst(value)?))
    }

    /// The width of a scalar integer, if constants of its type can be computed with.
    pub(crate) fn width(&self, value: ValueId) -> Option<u32> {
        self.ty(value).int_bits().filter(|bits| (1..=128).contains(bits))
    }

    pub(crate) fn is_dead(&self, id: InstId) -> bool {
        self.uses(self.result(id)).is_empty()
            && is_removable(&self.inst(id).op)
            && self.contains(id)
    }

    pub(crate) fn int(&mut self, ty: TypeId, bits: u128) -> ValueId {
        self.body.int(ty, bits)
    }

    /// Adds an instruction just before `origin`, whose work it takes over.
    pub(crate) fn insert(&mut self, inst: Inst<'a>, origin: InstId) -> ValueId {
        self.insert_at(inst, origin, Position::before(origin))
    }

    pub(crate) fn insert_at(&mut self, inst: Inst<'a>, origin: InstId, at: Position) -> ValueId {
        let id = self.body.insert(inst, at);
        self.body.set_location(id, self.location(origin));
        self.result(id)
    }

    /// Erases a dead instruction and the operands that die with it, users first.
    pub(crate) fn erase_if_dead(&mut self, id: InstId) -> u64 {
        if !self.is_dead(id) {
            return 0;
        }
        let (mut pending, mut dying, mut lost_uses) = (vec![id], Vec::new(), FxHashMap::default());
        while let Some(id) = pending.pop() {
            dying.push(id);
            for operand in self.operand_insts(id) {
                let lost: &mut usize = lost_uses.entry(operand).or_default();
                *lost += 1;
                if *lost == self.uses(self.result(operand)).len()
                    && is_removable(&self.inst(operand).op)
                {
                    pending.push(operand);
                }
            }
        }
        self.look_ahead(dying.iter().rev().copied());
        dying.iter().for_each(|&id| self.erase(id));
        dying.len() as u64
    }

    /// Saves time on instructions that will all be erased. Operands come first.
    pub(crate) fn look_ahead(&mut self, dying: impl ExactSizeIterator<Item = InstId>) {
        if dying.len() > SHORT_CHAIN {
            debug_uses::look_ahead(self.body, &self.debug, dying);
        }
    }

    /// The same, and counts each as a rewrite of its own.
    pub(crate) fn sweep(&mut self, id: InstId) {
        let erased = self.erase_if_dead(id);
        self.stats.add(self.pass, Event::DeadInstruction, erased);
    }

    /// Erases instructions that only each other use. Users come first, but for back edges.
    pub(crate) fn erase_cycles(&mut self, members: &[InstId]) {
        members.iter().for_each(|&id| self.salvage(id));
        members.iter().for_each(|&id| self.body.erase(id));
    }

    /// Erases a store whose effect the program cannot observe, though a debugger might.
    pub(crate) fn erase_dead_store(&mut self, store: InstId) {
        debug_uses::before_dead_store(self.body, &self.debug, store);
        self.erase_with_operands(store);
    }

    /// Replaces an instruction by a value that is equal to it in every bit.
    pub(crate) fn replace(&mut self, old: InstId, new: ValueId, dominators: &Dominators) {
        self.describe_by(old, new, Relation::Same, dominators);
        self.body.replace_real_uses(self.result(old), new);
        self.erase_with_operands(old);
    }

    /// Moves the debug uses of an instruction that is about to be erased to a value that it can be
    /// computed from.
    pub(crate) fn describe_by(
        &mut self,
        old: InstId,
        new: ValueId,
        relation: Relation,
        dominators: &Dominators,
    ) {
        let old = self.result(old);
        debug_uses::replace(self.body, &self.debug, old, new, relation, dominators);
    }

    /// Replaces instructions by values that differ in bits which no real use reads.
    ///
    /// `affected` has those instructions and each whose value changes with them, users first. No
    /// record may go on naming one. `replacement` is asked for each, and may add instructions.
    pub(crate) fn change_unread_bits(
        &mut self,
        affected: &[InstId],
        mut replacement: impl FnMut(&mut Self, InstId) -> Option<ValueId>,
    ) {
        affected.iter().for_each(|&id| self.salvage(id));
        for &id in affected {
            // A poison flag that held for the old operands may not hold for the new.
            for user in self.users(self.result(id)).collect::<Vec<_>>() {
                self.body.set_flags(user, Flags::NONE);
            }
        }
        for &id in affected {
            if self.contains(id)
                && let Some(new) = replacement(self, id)
            {
                self.body.replace_real_uses(self.result(id), new);
                self.erase_with_operands(id);
            }
        }
    }

    /// Lets `kept` replace `other`, by dropping the flags and metadata that `other` lacks.
    pub(crate) fn weaken(&mut self, kept: InstId, other: InstId) {
        self.body.set_flags(kept, self.inst(kept).flags & self.inst(other).flags);
        if self.attachments(kept) != self.attachments(other) {
            self.body.set_attachments(kept, "");
        }
    }

    /// Moves an instruction up. It loses its line, at which a debugger would stop too early.
    pub(crate) fn hoist(&mut self, id: InstId, before: InstId) {
        self.body.move_to(id, Position::before(before));
        self.body.set_location(id, None);
    }

    /// Moves an instruction down to the start of a block that it dominates.
    pub(crate) fn sink(&mut self, id: InstId, block: BlockId, dominators: &Dominators) {
        self.body.move_to(id, self.after_phis(block));
        self.body.set_location(id, None);
        debug_uses::sink(self.body, &self.debug, id, dominators);
    }

    /// Makes a branch jump to `join`, and removes the blocks between, which hold only records.
    pub(crate) fn fold_branch(&mut self, branch: InstId, arms: &[BlockId], join: BlockId) {
        let items = arms.iter().flat_map(|&arm| self.items(arm));
        for id in items.filter_map(Item::record).collect::<Vec<_>>() {
            let Record { kind, variable, expression, location, .. } = self.record(id).clone();
            match kind {
                RecordKind::Label => {}
                RecordKind::Declare | RecordKind::DeclareValue => {
                    self.body.move_to(id, Position::before(branch));
                }
                // Whether the arm's assignment happened is no longer known.
                _ => {
                    let unknown = [self.body.poison(TypeId::BOOL)];
                    let part = Some(Expr::new([], expression.and_then(|it| it.fragment())));
                    let record = Record::new(RecordKind::Value, unknown, variable, part, location);
                    self.body.insert_record(record, Position::before(branch));
                }
            }
        }
        let condition = self.operand_insts(branch);
        self.body.replace(branch, Inst::new(Op::Br, TypeId::VOID, []).with_blocks([join]));
        arms.iter().for_each(|&arm| self.body.remove_block(arm));
        condition.into_iter().for_each(|id| self.sweep(id));
    }

    fn operand_insts(&self, id: InstId) -> Vec<InstId> {
        self.inst(id).operands.iter().filter_map(|&it| self.defining_inst(it)).collect()
    }

    fn erase_with_operands(&mut self, id: InstId) {
        let operands = self.operand_insts(id);
        self.erase(id);
        for operand in operands {
            self.erase_if_dead(operand);
        }
    }

    fn erase(&mut self, id: InstId) {
        self.salvage(id);
        self.body.erase(id);
    }

    fn salvage(&mut self, id: InstId) {
        let value = self.result(id);
        debug_uses::salvage(self.body, &self.debug, value);
    }
}
