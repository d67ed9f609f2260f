//! Finds debug values that LLVM's late passes left ahead of the instruction that makes them true.
//!
//! Taken at its word, such a debug value gives whatever its place held before.

use super::{Context, Function};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_core::{IdVec, Reg, Unit};
use varloc_ir::machine::{BlockId, InstId, MachineFunction, MemoryBase};
use varloc_live::{Label, Place};
use varloc_machine::{Assignments, Code, Frame, Role, StackObject, When};
use varloc_target::{Action, Flow};

pub(super) struct Misplaced {
    /// The debug values that name a register before its value is put there, in order.
    early: Vec<InstId>,
    /// Sorted by slot and position.
    sunk: Vec<SunkStore>,
    first_label: usize,
}

/// A spill that the scheduler, or merging with later spills, may have moved below a debug value.
struct SunkStore {
    /// Where it may have been before.
    over: Range<InstId>,
    slot: i64,
    from: Reg,
    /// The width of `from`.
    bits: u16,
    /// The last instruction of `over` that writes `from`.
    def: Option<InstId>,
    /// From where a debug value of the slot means what this stores, and not what was there.
    certain_from: InstId,
}

/// Where the value that a debug value ascribes to a slot is.
pub(super) enum SlotValue {
    InSlot,
    StillIn(Reg),
    /// It is yet to be computed, and this label stands for it.
    Awaited {
        label: Place,
        bits: u32,
    },
    Uncertain,
}

impl Misplaced {
    pub(super) fn find(described: &Function<'_>) -> Misplaced {
        let (context, function, code, frame) =
            (described.context, described.mir, described.code(), described.frame());
        let mut finder = Finder {
            context,
            function,
            code,
            objects: &described.traced.function.frame.objects,
            frame,
            has_value: vec![None; context.target.registers().unit_count()].into(),
            last_def: vec![None; context.target.registers().unit_count()].into(),
            last_access: FxHashMap::default(),
            found: Misplaced {
                early: Vec::new(),
                sunk: Vec::new(),
                // The labels before these hold entry values and dropped loads.
                first_label: context.target.registers().registers().len()
                    + function.instructions.len(),
            },
        };
        let tracks_liveness = function.blocks.values().iter().any(|it| !it.live_ins.is_empty());
        for (block, _) in function.blocks.iter() {
            if tracks_liveness {
                finder.early_registers(block);
            }
            if frame.has_slots() {
                finder.sunk_stores(block);
            }
        }
        let mut found = finder.found;
        found.early.sort_unstable();
        found.sunk.sort_by_key(|store| (store.slot, store.over.end));
        found
    }

    /// The first label that is free for others to use.
    pub(super) fn label_end(&self) -> usize {
        self.first_label + self.sunk.len()
    }

    pub(super) fn is_early(&self, inst: InstId) -> bool {
        self.early.binary_search(&inst).is_ok()
    }

    pub(super) fn slot_value(&self, inst: InstId, slot: i64) -> SlotValue {
        let index = self.sunk.partition_point(|it| (it.slot, it.over.end) <= (slot, inst));
        match self.sunk.get(index).filter(|it| it.slot == slot && it.over.contains(&inst)) {
            None => SlotValue::InSlot,
            Some(store) if inst < store.certain_from => SlotValue::Uncertain,
            Some(store) if store.def < Some(inst) => SlotValue::StillIn(store.from),
            Some(store) => SlotValue::Awaited { label: self.label(index), bits: store.bits.into() },
        }
    }

    /// Gives the debug values that wait for an instruction's result their value.
    pub(super) fn fulfil(&self, all: &mut Assignments) {
        for (index, store) in self.sunk.iter().enumerate() {
            if let Some(def) = store.def {
                all.at(When::After(def)).fulfil(self.label(index), Place::Reg(store.from));
            }
        }
    }

    fn label(&self, store: usize) -> Place {
        Place::Label { label: Label::new(self.first_label + store), bits: self.sunk[store].bits }
    }
}

struct Finder<'a> {
    context: &'a Context<'a>,
    function: &'a MachineFunction<'a>,
    code: &'a Code<'a>,
    objects: &'a IdVec<varloc_core::StackId, StackObject>,
    frame: &'a Frame,
    /// The last block in which each unit was live on entry or written.
    has_value: IdVec<Unit, Option<BlockId>>,
    /// The last instruction that wrote each unit, and that read or wrote each slot.
    last_def: IdVec<Unit, Option<InstId>>,
    last_access: FxHashMap<i64, Access>,
    found: Misplaced,
}

#[derive(Clone, Copy)]
struct Access {
    inst: InstId,
    is_store: bool,
}

impl Finder<'_> {
    /// The scheduler keeps a debug value behind the instruction that it followed, which need not be
    /// the def that it names. The sign of that is a register with no value yet that gets one later.
    fn early_registers(&mut self, block: BlockId) {
        let Finder { context, function, code, .. } = *self;
        let (registers, abi) = (context.machine_registers, context.abi);
        let has_role = |role| move |&inst: &InstId| code[inst].role == role;
        let first_code = function.block_instructions(block).find(has_role(Role::Code));
        let last_value = function.block_instructions(block).rfind(has_role(Role::Assignment));
        if first_code.is_none() || last_value < first_code {
            return;
        }
        // The entry block also lists the caller's registers, which it saves.
        let is_entry = block.index() == 0 && !function.live_ins.is_empty();
        let live_ins = if is_entry { &function.live_ins } else { &function.blocks[block].live_ins };
        for reg in live_ins.iter().filter_map(|name| context.register(name)) {
            registers.units(reg).iter().for_each(|&unit| self.has_value[unit] = Some(block));
        }
        let mut waiting: Vec<(InstId, Reg)> = Vec::new();
        for inst in function.block_instructions(block) {
            if waiting.is_empty() && Some(inst) > last_value {
                break;
            }
            if code[inst].role == Role::Assignment && Some(inst) > first_code {
                let named = function.operands(inst).iter().filter_map(|it| it.as_register());
                let empty = named.filter_map(|it| context.register(it.name())).filter(|&reg| {
                    // Reserved registers are in no list of live ones.
                    registers.units(reg).iter().all(|&unit| self.has_value[unit] != Some(block))
                        && reg != abi.stack_pointer
                        && self.frame.offset_in(reg, inst).is_none()
                });
                waiting.extend(empty.map(|reg| (inst, reg)));
            }
            for written in code.actions(inst).iter().filter_map(Action::written) {
                if !waiting.is_empty() {
                    let made_true =
                        waiting.extract_if(.., |(_, reg)| registers.overlap(*reg, written));
                    self.found.early.extend(made_true.map(|(inst, _)| inst));
                }
                registers
                    .units(written)
                    .iter()
                    .for_each(|&unit| self.has_value[unit] = Some(block));
            }
            // The scheduler moves nothing across a call.
            if code[inst].flow == Flow::Call {
                waiting.clear();
            }
        }
    }

    /// Merging and scheduling move stores down, and leave their debug values where they were. LLVM
    /// names a slot only while its value is live, so a debug value that no read of the slot follows
    /// means the next store's value. Where a read may have been moved above it, that is uncertain.
    fn sunk_stores(&mut self, block: BlockId) {
        let Finder { context, function, code, frame, .. } = *self;
        let registers = context.machine_registers;
        // Only a store below a debug value can have sunk, and nothing is kept for the next block.
        let spills = |inst| {
            let is_spill = |it: &Action| matches!(it, Action::Store { address, .. } if frame.offset_in(address.base, inst).is_some());
            code.actions(inst).iter().any(is_spill)
        };
        let mut below_value =
            function.block_instructions(block).skip_while(|&it| code[it].role != Role::Assignment);
        if !below_value.any(spills) {
            return;
        }
        let next = |inst: InstId| InstId::new(inst.index() + 1);
        // Nothing is moved across a call.
        let mut region = InstId::new(function.blocks[block].instructions.range().start);
        let (mut first_code, mut last_value) = (None, None);
        for inst in function.block_instructions(block) {
            match code[inst].role {
                Role::Assignment => last_value = Some(inst),
                Role::Code => first_code = first_code.or(Some(inst)),
                _ => {}
            }
            let actions = code.actions(inst);
            for action in actions {
                let (Action::Store { address, .. } | Action::Load { address, .. }) = *action else {
                    continue;
                };
                let Some(base) = frame.offset_in(address.base, inst) else { continue };
                let slot = base + i64::from(address.offset);
                let is_store = matches!(action, Action::Store { .. });
                let access = self.last_access.insert(slot, Access { inst, is_store });
                let access = access.filter(|it| it.inst >= region);
                let Action::Store { from, .. } = *action else { continue };
                let is_merged = actions.len() > 1;
                // The scheduler keeps a debug value behind the store before it, and first if it was.
                if !is_merged && access.is_some_and(|it| it.is_store) {
                    continue;
                }
                let top = first_code.filter(|_| !is_merged).unwrap_or(region);
                let over = access.map_or(top, |it| next(it.inst))..inst;
                if last_value < Some(over.start) || frame.slot(slot..slot + 1).is_none() {
                    continue;
                }
                let defs = registers.units(from).iter().filter_map(|&unit| self.last_def[unit]);
                let def = defs.max().filter(|def| over.contains(def));
                let certain_from = match access {
                    _ if code[inst].condition.is_some() => inst,
                    None => over.start,
                    Some(_) => def.filter(|_| is_merged).unwrap_or(inst),
                };
                let bits = registers.bits(from) as u16;
                self.found.sunk.push(SunkStore { over, slot, from, bits, def, certain_from });
            }
            // An instruction may read a slot as an operand.
            for access in function.memory_operands(inst) {
                if let MemoryBase::Object(object) = access.base
                    && let Some(bytes) = frame.bytes_of(&self.objects[object])
                {
                    let slot = bytes.start.saturating_add(access.offset);
                    self.last_access.insert(slot, Access { inst, is_store: access.store });
                }
            }
            for written in actions.iter().filter_map(Action::written) {
                registers.units(written).iter().for_each(|&unit| self.last_def[unit] = Some(inst));
            }
            if code[inst].flow == Flow::Call {
                (region, first_code) = (next(inst), None);
            }
        }
    }
}
