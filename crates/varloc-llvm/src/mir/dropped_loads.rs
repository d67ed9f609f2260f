//! Finds the loads whose debug values a GPU's instruction selection dropped.
//!
//! LLVM loads a 64-bit value as a vector of two words, and forgets that the result is a variable.
//! The embedded IR still says which load it was.

use super::records::Records;
use super::{DebugValue, Function};
use rustc_hash::FxHashMap;
use varloc_core::Reg;
use varloc_ir::MdId;
use varloc_ir::machine::{InstId, MemoryBase, Operand};
use varloc_live::{Label, Place};
use varloc_target::Action;

/// A debug value with no operand, whose variable is what an earlier instruction loads.
pub(super) struct Dropped {
    pub(super) load: InstId,
    pub(super) result: Reg,
    pub(super) debug_value: InstId,
    /// Remembers the result from the one to the other.
    pub(super) label: Place,
}

pub(super) fn find(function: &Function<'_>, records: &Records<'_>) -> Vec<Dropped> {
    let registers = function.context.target.registers();
    if function.context.target.abi().lane_mask.is_none() {
        return Vec::new();
    }
    // The load at each source location, if there is only one.
    let mut loads = FxHashMap::<MdId, Option<InstId>>::default();
    for (inst, instruction) in function.mir.instructions.iter() {
        let mut accesses = function.mir.memory_operands(inst).iter();
        let is_load = accesses.any(|it| it.load && !matches!(it.base, MemoryBase::Object(_)));
        if let Some(location) = instruction.debug_location.filter(|_| is_load) {
            loads.entry(location).and_modify(|only| *only = None).or_insert(Some(inst));
        }
    }
    let dropped = |inst: InstId, block_start: usize| {
        function.variable_of[inst]?;
        DebugValue::read(function.mir, inst).filter(|it| it.operands == [Operand::NoRegister])?;
        let record = records.only_plain_record(inst)?;
        let load = (*loads.get(&function.context.bodies.load_before(record)?)?)?;
        let [access] = function.mir.memory_operands(load) else { return None };
        let mut written = function.code().actions(load).iter().filter_map(Action::written);
        let result = written.next()?;
        let bits = registers.bits(result);
        let is_all_of_it = (block_start..inst.index()).contains(&load.index())
            && written.next().is_none()
            && !access.store
            && access.size == Some(u64::from(bits / 8))
            && record.operand_bits == [Some(bits)];
        // The labels before these hold the registers' values on entry.
        let label = Label::new(registers.registers().len() + load.index());
        let label = Place::Label { label, bits: bits.try_into().ok()? };
        is_all_of_it.then_some(Dropped { load, result, debug_value: inst, label })
    };
    let blocks = function.mir.blocks.values().iter().map(|block| block.instructions.range());
    let insts = blocks.flat_map(|all| all.clone().map(move |at| (InstId::new(at), all.start)));
    insts.filter_map(|(inst, start)| dropped(inst, start)).collect()
}
