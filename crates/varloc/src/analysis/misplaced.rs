//! Finds debug values that LLVM's late passes left ahead of the instruction that makes them true.
//!
//! Taken at its word, such a debug value gives whatever its place held before.

use super::Context;
use super::frame::Frame;
use super::steps::{Role, Steps};
use std::ops::Range;
use varloc_core::{IdVec, Reg, Unit};
use varloc_ir::machine::{BlockId, InstId, MachineFunction};
use varloc_target::{Action, Flow};

pub(super) struct Misplaced {
    /// The debug values that name a register before its value is put there, in order.
    early: Vec<InstId>,
    /// In order of their ends.
    sunk: Vec<SunkStore>,
}

/// A spill that was merged with later ones into one store of several registers.
struct SunkStore {
    /// Where it may have been before.
    over: Range<InstId>,
    slot: i64,
    /// What it stores; `None` if the slot's old value is also in use over that code.
    from: Option<Reg>,
}

/// Where the value that a debug value ascribes to a slot is.
pub(super) enum SlotValue {
    InSlot,
    StillIn(Reg),
    Uncertain,
}

impl Misplaced {
    pub(super) fn find(
        context: &Context<'_>,
        function: &MachineFunction<'_>,
        steps: &Steps<'_>,
        frame: &Frame,
    ) -> Misplaced {
        let mut finder = Finder {
            context,
            function,
            steps,
            frame,
            has_value: vec![None; context.target.registers().unit_count()].into(),
            found: Misplaced { early: Vec::new(), sunk: Vec::new() },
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
        finder.found.early.sort_unstable();
        finder.found
    }

    pub(super) fn is_early(&self, inst: InstId) -> bool {
        self.early.binary_search(&inst).is_ok()
    }

    pub(super) fn slot_value(&self, inst: InstId, slot: i64) -> SlotValue {
        let later = &self.sunk[self.sunk.partition_point(|store| store.over.end <= inst)..];
        let mut nearby = later.iter().take(SUNK_STORES_COMPARED);
        match nearby.find(|store| store.slot == slot && store.over.contains(&inst)) {
            None => SlotValue::InSlot,
            Some(store) => store.from.map_or(SlotValue::Uncertain, SlotValue::StillIn),
        }
    }
}

/// A store sinks only while its register keeps its value, so few can be under way at once.
const SUNK_STORES_COMPARED: usize = 64;

struct Finder<'a> {
    context: &'a Context<'a>,
    function: &'a MachineFunction<'a>,
    steps: &'a Steps<'a>,
    frame: &'a Frame,
    /// The last block in which each unit was live on entry or written.
    has_value: IdVec<Unit, Option<BlockId>>,
    found: Misplaced,
}

impl Finder<'_> {
    /// The scheduler keeps a debug value behind the instruction that it followed, which need not be
    /// the def that it names. The sign of that is a register with no value yet that gets one later.
    fn early_registers(&mut self, block: BlockId) {
        let Finder { context, function, steps, .. } = *self;
        let (registers, abi) = (context.machine_registers, context.abi);
        let has_role = |role| move |&inst: &InstId| steps[inst].role == role;
        let first_code = function.block_instructions(block).find(has_role(Role::Code));
        let last_value = function.block_instructions(block).rfind(has_role(Role::DebugValue));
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
            if steps[inst].role == Role::DebugValue && Some(inst) > first_code {
                let named = function.operands(inst).iter().filter_map(|it| it.as_register());
                let empty = named.filter_map(|it| context.register(it.name())).filter(|&reg| {
                    // Reserved registers are in no list of live ones.
                    registers.units(reg).iter().all(|&unit| self.has_value[unit] != Some(block))
                        && reg != abi.stack_pointer
                        && self.frame.offset_in(reg, inst).is_none()
                });
                waiting.extend(empty.map(|reg| (inst, reg)));
            }
            for written in steps.actions(inst).iter().filter_map(Action::written) {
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
            if steps[inst].flow == Flow::Call {
                waiting.clear();
            }
        }
    }

    /// Merging stores moves them down to the last one, and leaves their debug values where they were.
    fn sunk_stores(&mut self, block: BlockId) {
        let Finder { context, function, steps, frame, .. } = *self;
        let registers = context.target.registers();
        let start_of = |inst, address: varloc_target::Address| {
            Some(frame.offset_in(address.base, inst)? + i64::from(address.offset))
        };
        for inst in function.block_instructions(block).filter(|&it| steps.actions(it).len() > 1) {
            let stores = steps.actions(inst).iter().filter_map(|action| match *action {
                Action::Store { from, address } => Some((from, start_of(inst, address)?)),
                _ => None,
            });
            for (from, slot) in stores.filter(|&(_, slot)| frame.slot(slot..slot + 1).is_some()) {
                let mut store = SunkStore { over: inst..inst, slot, from: Some(from) };
                let first = function.blocks[block].instructions.range().start;
                for earlier in (first..inst.index()).rev().map(InstId::new) {
                    let stops = |action: &Action| match *action {
                        Action::Store { address, .. } => start_of(earlier, address) == Some(slot),
                        _ => action.written().is_some_and(|reg| registers.overlap(reg, from)),
                    };
                    let reads = |action: &Action| matches!(*action, Action::Load { address, .. } if start_of(earlier, address) == Some(slot));
                    if steps.actions(earlier).iter().any(reads) {
                        store.from = None;
                        break;
                    }
                    if steps[earlier].flow == Flow::Call || steps.actions(earlier).iter().any(stops)
                    {
                        break;
                    }
                    store.over.start = earlier;
                }
                self.found.sunk.push(store);
            }
        }
    }
}
