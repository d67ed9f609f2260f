//! Finds the equivalence classes of values, across the function before and after optimization. Each
//! class becomes a node of `values`.
//!
//! Cranelift does not report what became of a value, but its data-flow graph shows these
//! equalities:
//!
//! - an alias, or an e-graph union, is equal to what it names;
//! - an instruction's operand is equal to the one that it had in that position before;
//! - pure instructions with the same operation and equal operands have equal results.

use crate::compile::{instructions, is_pure};
use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self, BlockArg, BlockCall, Inst, Opcode, Value, ValueDef};
use rustc_hash::FxHashMap;

/// Each sweep finds copies of the copies found before. Stopping early only misses equalities.
const MAX_SWEEPS: usize = 16;

/// A union-find forest over the values of the optimized function.
pub(crate) struct Classes {
    parents: Vec<Value>,
}

impl Classes {
    pub(crate) fn find(unoptimized: &ir::Function, optimized: &ir::Function) -> Classes {
        let dfg = &optimized.dfg;
        let mut classes = Classes { parents: (0..dfg.num_values()).map(Value::new).collect() };
        for dfg in [&unoptimized.dfg, dfg] {
            for value in dfg.values() {
                if dfg.value_is_alias(value) {
                    classes.join(value, dfg.resolve_aliases(value));
                } else if let ValueDef::Union(one, other) = dfg.value_def(value) {
                    classes.join(value, one);
                    classes.join(value, other);
                }
            }
        }
        for inst in instructions(unoptimized) {
            classes.join_operands(inst, &unoptimized.dfg, dfg);
        }
        for _ in 0..MAX_SWEEPS {
            if !classes.join_congruent(dfg) {
                break;
            }
        }
        classes
    }

    /// The lowest-numbered value of the class.
    pub(crate) fn leader(&mut self, mut value: Value) -> Value {
        while self.parents[value.index()] != value {
            let grandparent = self.parents[self.parents[value.index()].index()];
            self.parents[value.index()] = grandparent;
            value = grandparent;
        }
        value
    }

    /// Returns whether the two were in different classes.
    fn join(&mut self, one: Value, other: Value) -> bool {
        let (one, other) = (self.leader(one), self.leader(other));
        self.parents[one.max(other).index()] = one.min(other);
        one != other
    }

    fn join_operands(&mut self, inst: Inst, before: &ir::DataFlowGraph, after: &ir::DataFlowGraph) {
        let opcode = before.insts[inst].opcode();
        if opcode != after.insts[inst].opcode() {
            return;
        }
        // A condition may be replaced by any value that is zero when it is.
        if !matches!(opcode, Opcode::Brif | Opcode::Trapz | Opcode::Trapnz) {
            for (&old, &new) in before.inst_args(inst).iter().zip(after.inst_args(inst)) {
                self.join(old, new);
            }
        }
        for (old, new) in edges(before, inst).iter().zip(edges(after, inst)) {
            let pairs = passed(before, *old).zip(passed(after, *new));
            for ((_, old), (_, new)) in pairs.filter(|(old, new)| old.0 == new.0) {
                self.join(old, new);
            }
        }
    }

    /// Returns whether anything changed.
    fn join_congruent(&mut self, dfg: &ir::DataFlowGraph) -> bool {
        let mut seen = FxHashMap::with_capacity_and_hasher(dfg.num_insts(), Default::default());
        let mut changed = false;
        for inst in (0..dfg.num_insts()).map(Inst::new) {
            let (mut data, &[result]) = (dfg.insts[inst], dfg.inst_results(inst)) else { continue };
            if !is_pure(data.opcode()) || matches!(data, ir::InstructionData::MultiAry { .. }) {
                continue;
            }
            for operand in data.arguments_mut(&mut ir::ValueListPool::new()) {
                *operand = self.leader(*operand);
            }
            let first = *seen.entry((data, dfg.value_type(result))).or_insert(result);
            changed |= self.join(first, result);
        }
        changed
    }
}

/// The outgoing edges of a branch.
pub(crate) fn edges(dfg: &ir::DataFlowGraph, inst: Inst) -> &[BlockCall] {
    dfg.insts[inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
}

/// Each parameter of an edge's target that gets a value, with that value.
pub(crate) fn passed(
    dfg: &ir::DataFlowGraph,
    edge: BlockCall,
) -> impl Iterator<Item = (Value, Value)> {
    let parameters = dfg.block_params(edge.block(&dfg.value_lists));
    let arguments = edge.args(&dfg.value_lists);
    parameters.iter().zip(arguments).filter_map(|(&parameter, argument)| match argument {
        BlockArg::Value(value) => Some((parameter, value)),
        _ => None,
    })
}
