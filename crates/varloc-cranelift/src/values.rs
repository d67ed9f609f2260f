//! A node of the value graph for each class of equal values, with the formulas that compute it from
//! other nodes.

use crate::classes::Classes;
use crate::compile::{Compiled, instructions, is_pure};
use crate::definitions;
use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::ir::{Inst, Value};
use varloc_salvage::Compare;
use varloc_source::{Graph, Node, Op};

pub(crate) struct Values {
    pub(crate) graph: Graph,
    of_value: SecondaryMap<Value, Option<Node>>,
}

impl Values {
    pub(crate) fn new(compiled: &Compiled<'_>) -> Values {
        let (unoptimized, dfg) = (&compiled.unoptimized, &compiled.optimized.dfg);
        let mut classes = Classes::find(unoptimized, compiled.optimized);
        let mut own = Values { graph: Graph::default(), of_value: SecondaryMap::new() };
        own.of_value.resize(dfg.num_values());
        let values = [&unoptimized.dfg, dfg].map(|dfg| dfg.values().map(move |value| (dfg, value)));
        for (dfg, value) in values.into_iter().flatten() {
            let leader = classes.leader(value);
            let node = *own.of_value[leader].get_or_insert_with(|| {
                let ty = dfg.value_type(dfg.resolve_aliases(value));
                own.graph.leaf(ty.bits(), !ty.is_int())
            });
            own.of_value[value] = Some(node);
        }

        // The optimizer's rewrites count too, whether it chose them or not.
        let all = || (0..dfg.num_insts()).map(Inst::new);
        for inst in all() {
            if let Some(constant) = definitions::constant(dfg, inst)
                && let Some(node) = own.node(dfg.first_result(inst))
            {
                own.graph.set_constant(node, constant);
            }
        }
        for inst in instructions(unoptimized) {
            definitions::add(&mut own, &unoptimized.dfg, inst);
        }
        for inst in all().skip(unoptimized.dfg.num_insts()) {
            if is_pure(dfg.insts[inst].opcode()) {
                definitions::add(&mut own, dfg, inst);
            }
        }
        for inst in instructions(compiled.optimized) {
            definitions::add_inverses(&mut own, dfg, inst);
        }
        own
    }

    pub(crate) fn node(&self, value: Value) -> Option<Node> {
        self.of_value[value]
    }

    /// `if_true` where the condition is not zero, and otherwise `if_false`, if they are equally wide.
    pub(crate) fn choice(&mut self, [condition, if_true, if_false]: [Node; 3]) -> Option<Node> {
        let graph = &mut self.graph;
        let (width, test) = (graph.bits(if_true), is_nonzero(graph, condition));
        (width == graph.bits(if_false))
            .then(|| graph.compute(Op::Select, width, &[test, if_true, if_false]))
    }
}

pub(crate) fn is_nonzero(graph: &mut Graph, node: Node) -> Node {
    let zero = graph.constant(0, graph.bits(node));
    graph.compute(Op::Compare(Compare::NotEqual), 1, &[node, zero])
}
