//! Where the program's stack slots may lag behind the source, because a store was removed.
//!
//! The optimizer removes a store that another overwrites before anything could read it. So memory is
//! up to date again after a store that stayed to the same address, or at a call.

use crate::compile::{Compiled, instructions};
use crate::graph::{Graph, Node};
use crate::points::Point;
use crate::states::Flow;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, Block, InstructionData};
use std::collections::BTreeSet;
use varloc_core::IdVec;

/// What a store writes to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    address: Option<Node>,
    offset: i32,
    opcode: u32,
    bytes: u32,
}

/// Whether memory may lag at each point.
pub(crate) fn lagging(
    compiled: &Compiled<'_>,
    flow: &Flow<'_>,
    graph: &Graph,
) -> IdVec<Point, bool> {
    let Compiled { built, optimized, points, origins, .. } = compiled;
    let mut lags = IdVec::from(vec![false; points.data.len()]);
    let mut stayed = lags.clone();
    instructions(optimized).filter_map(|inst| origins[inst]).for_each(|it| stayed[it] = true);

    let mut ends = SecondaryMap::<Block, BTreeSet<Target>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, predecessors) in flow.blocks() {
            let mut missing: BTreeSet<_> = predecessors.flat_map(|it| &ends[it]).copied().collect();
            for point in points.of_block(block) {
                let inst = points.data[point].inst;
                let opcode = built.dfg.insts[inst].opcode();
                if opcode.is_call() {
                    missing.clear();
                }
                lags[point] = !missing.is_empty();
                if opcode.can_store() && stayed[point] {
                    missing.remove(&target(&built.dfg, inst, graph));
                } else if opcode.can_store() {
                    missing.insert(target(&built.dfg, inst, graph));
                }
            }
            changed |= ends[block] != missing;
            ends[block] = missing;
        }
    }
    lags
}

fn target(dfg: &ir::DataFlowGraph, inst: ir::Inst, graph: &Graph) -> Target {
    let opcode = dfg.insts[inst].opcode() as u32;
    match dfg.insts[inst] {
        InstructionData::Store { args: [value, address], offset, .. } => {
            let bytes = dfg.value_type(dfg.resolve_aliases(value)).bytes();
            Target { address: graph.node(address), offset: offset.into(), opcode, bytes }
        }
        // No other instruction has this target.
        _ => Target { address: None, offset: inst.as_u32() as i32, opcode, bytes: 0 },
    }
}
