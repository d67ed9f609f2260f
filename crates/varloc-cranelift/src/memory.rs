//! Finds the points at which the program's memory may be stale, because a dead store was
//! removed. A variable in memory has no location there.
//!
//! The optimizer removes a store that another overwrites before anything could read it. So memory
//! is up to date again after a remaining store to the same address, or at a call.

use crate::compile::{Compiled, instructions};
use crate::control::Control;
use crate::points::Point;
use crate::values::Values;
use cranelift_codegen::ir::{self, InstructionData};
use std::collections::BTreeSet;
use varloc_core::IdVec;
use varloc_source::Node;

/// What a store writes to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    address: Option<Node>,
    offset: i32,
    opcode: u32,
    bytes: u32,
}

/// Whether memory may be stale at each point.
pub(crate) fn stale_points(
    compiled: &Compiled<'_>,
    control: &Control<'_>,
    classes: &Values,
) -> IdVec<Point, bool> {
    let Compiled { unoptimized, optimized, points, origins, .. } = compiled;
    let mut is_stale = IdVec::from(vec![false; points.data.len()]);
    let mut is_kept = is_stale.clone();
    instructions(optimized).filter_map(|inst| origins[inst]).for_each(|it| is_kept[it] = true);

    let mut ends = IdVec::from(vec![BTreeSet::<Target>::new(); points.blocks.len()]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in control.flow.blocks() {
            let predecessors = control.flow.predecessors(block).iter();
            let mut missing: BTreeSet<_> =
                predecessors.flat_map(|&it| &ends[it]).copied().collect();
            for point in points.of_block(block) {
                let inst = points.data[point].inst;
                let opcode = unoptimized.dfg.insts[inst].opcode();
                if opcode.is_call() {
                    missing.clear();
                }
                is_stale[point] = !missing.is_empty();
                if opcode.can_store() && is_kept[point] {
                    missing.remove(&target(&unoptimized.dfg, inst, classes));
                } else if opcode.can_store() {
                    missing.insert(target(&unoptimized.dfg, inst, classes));
                }
            }
            changed |= ends[block] != missing;
            ends[block] = missing;
        }
    }
    is_stale
}

fn target(dfg: &ir::DataFlowGraph, inst: ir::Inst, classes: &Values) -> Target {
    let opcode = dfg.insts[inst].opcode() as u32;
    match dfg.insts[inst] {
        InstructionData::Store { args: [value, address], offset, .. } => {
            let bytes = dfg.value_type(dfg.resolve_aliases(value)).bytes();
            Target { address: classes.node(address), offset: offset.into(), opcode, bytes }
        }
        // No other instruction has this target.
        _ => Target { address: None, offset: inst.as_u32() as i32, opcode, bytes: 0 },
    }
}
