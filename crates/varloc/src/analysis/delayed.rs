//! Finds debug values that instruction selection delayed past a call.
//!
//! LLVM emits a list of operands only once it has scheduled them all, and an argument is scheduled
//! at its first use. The embedded IR still says where the assignment was, and what it was.

use super::steps::Role;
use super::{DebugValue, Function};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::Reg;
use varloc_ir::DebugRecord;
use varloc_ir::machine::{InstId, Operand};
use varloc_target::{Action, Flow};

/// A debug value that is already true after an earlier instruction.
pub(super) struct Delayed {
    pub(super) after: InstId,
    pub(super) debug_value: InstId,
}

/// How far back a debug value is moved at most, which keeps the search linear.
const INSTRUCTIONS_CROSSED: usize = 200;

impl Function<'_> {
    /// In order of `after`.
    pub(super) fn find_delayed(&self) -> Vec<Delayed> {
        let mut found = Vec::new();
        let mut order = None;
        for (block, data) in self.mir.blocks.iter() {
            let mut after_call = false;
            for inst in self.mir.block_instructions(block) {
                after_call |= self.steps[inst].flow == Flow::Call;
                if !after_call || self.instances.variable_of[inst].is_none() {
                    continue;
                }
                let calls = self.calls_crossed(inst, data.instructions.range().start);
                let Some(record) = calls.first().and_then(|_| self.only_record(inst)) else {
                    continue;
                };
                let order: &FxHashMap<_, _> = order.get_or_insert_with(|| {
                    self.context
                        .file
                        .locations(self.mir)
                        .into_iter()
                        .rev()
                        .map(|(at, id)| (id, at))
                        .collect()
                });
                let is_later = |call: &InstId| {
                    let called =
                        self.mir.instructions[*call].debug_location.and_then(|it| order.get(&it));
                    let between = called
                        .and_then(|&called| self.context.file.text().get(record.offset..called));
                    let is_label = |line: &str| {
                        line.split_whitespace().next().is_some_and(|it| it.ends_with(':'))
                    };
                    between.is_some_and(|text| !text.lines().any(is_label))
                };
                let earliest = calls.into_iter().take_while(is_later).last();
                found.extend(earliest.map(|call| Delayed {
                    after: InstId::new(call.index() - 1),
                    debug_value: inst,
                }));
            }
        }
        found.sort_by_key(|delayed| delayed.after);
        found
    }

    /// The IR's record, if the debug value is a list that was delayed until one of its operands was
    /// dead. Where those are all arguments, their values are those of registers on entry.
    pub(super) fn list_of_arguments(
        &self,
        inst: InstId,
        value: &DebugValue<'_>,
    ) -> Option<&DebugRecord> {
        let is_lost = value.is_list && value.operands.contains(&Operand::NoRegister);
        let entry = self.mir.blocks.values().first()?.instructions.range();
        let record =
            (is_lost && entry.contains(&inst.index())).then(|| self.only_record(inst))??;
        let in_registers = |at: &usize| *at < self.context.target.abi().entry_values.len();
        record.arguments.as_ref()?.iter().all(in_registers).then_some(record)
    }

    /// The calls above a list of registers, nearest first, across which those keep their values.
    fn calls_crossed(&self, inst: InstId, block_start: usize) -> SmallVec<[InstId; 2]> {
        let mut calls = SmallVec::new();
        let Some(value) = DebugValue::read(self.mir, inst).filter(|it| it.is_list) else {
            return calls;
        };
        let names = value.operands.iter().filter_map(|operand| operand.as_register());
        let named: SmallVec<[Reg; 4]> =
            names.filter_map(|it| self.context.register(it.name())).collect();
        let references = || {
            value.operands.iter().filter_map(|operand| match *operand {
                Operand::InstrRef(reference) => Some(reference),
                _ => None,
            })
        };
        // A lone reference is spelled as a list, but is not delayed as one.
        let has_references = value.operands.len() > 1 && references().next().is_some();
        if named.is_empty() && !has_references && self.list_of_arguments(inst, &value).is_none()
            || named.iter().any(|&reg| self.frame.offset_in(reg, inst).is_some())
        {
            return calls;
        }
        let registers = self.context.target.registers();
        for earlier in
            (block_start + 1..inst.index()).rev().take(INSTRUCTIONS_CROSSED).map(InstId::new)
        {
            let mut written = self.steps.actions(earlier).iter().filter_map(Action::written);
            let call = self.steps.call(earlier);
            let mut units = named.iter().flat_map(|&reg| registers.units(reg));
            let clobbered = call.is_some_and(|it| {
                it.clobbers.as_ref().is_none_or(|set| units.any(|&unit| set.contains(unit)))
            });
            let is_rebound = self.steps[earlier].role == Role::DebugValue
                && self.instances.variable_of[earlier] == self.instances.variable_of[inst];
            if clobbered
                || is_rebound
                || references().any(|it| self.references.is_defined_by(it, earlier))
                || written.any(|reg| named.iter().any(|&own| registers.overlap(reg, own)))
            {
                break;
            }
            calls.extend(call.map(|_| earlier));
        }
        calls
    }
}
