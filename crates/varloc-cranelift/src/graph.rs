//! The value graph: a node for each class of equal values, with the formulas that compute it from
//! other nodes. `recompute` searches it.

use crate::classes::Classes;
use crate::compile::{Compiled, instructions, is_pure};
use crate::definitions;
use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::ir::{Inst, Value};
use rustc_hash::FxHashMap;
use varloc_core::{IdVec, define_id};
use varloc_salvage::{Compare, Definition, Operand, ValueClass};

define_id! {
    /// A class of equal values, or a step in a definition that no instruction computes.
    pub(crate) struct Node;
}

/// A node keeps at most this many formulas of each kind, so a value with many users stays cheap.
const MAX_FORMULAS: usize = 8;

pub(crate) struct Graph {
    pub(crate) nodes: IdVec<Node, NodeData>,
    of_value: SecondaryMap<Value, Option<Node>>,
    steps: FxHashMap<Step, Node>,
}

#[derive(Default)]
pub(crate) struct NodeData {
    pub(crate) bits: u32,
    is_float: bool,
    pub(crate) constant: Option<u128>,
    pub(crate) definitions: Vec<Definition<Node>>,
    /// Formulas that recover the value from one of its users, as `a` from `a + b` and `b`.
    pub(crate) inverses: Vec<(Node, Definition<Node>)>,
}

/// Steps that must be one node each, however often they are asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    IsNonzero(Node),
    Choice([Node; 3]),
}

impl Graph {
    pub(crate) fn new(compiled: &Compiled<'_>) -> Graph {
        let (unoptimized, dfg) = (&compiled.unoptimized, &compiled.optimized.dfg);
        let mut classes = Classes::find(unoptimized, compiled.optimized);
        let mut graph = Graph {
            nodes: IdVec::default(),
            of_value: SecondaryMap::new(),
            steps: FxHashMap::default(),
        };
        let values = [&unoptimized.dfg, dfg].map(|dfg| dfg.values().map(move |value| (dfg, value)));
        for (dfg, value) in values.into_iter().flatten() {
            let leader = classes.leader(value);
            let node = *graph.of_value[leader].get_or_insert_with(|| {
                let ty = dfg.value_type(dfg.resolve_aliases(value));
                graph.nodes.push(NodeData {
                    bits: ty.bits(),
                    is_float: !ty.is_int(),
                    ..NodeData::default()
                })
            });
            graph.of_value[value] = Some(node);
        }

        // The optimizer's rewrites count too, whether it chose them or not.
        let all = || (0..dfg.num_insts()).map(Inst::new);
        for inst in all() {
            if let Some(constant) = definitions::constant(dfg, inst)
                && let Some(node) = graph.node(dfg.first_result(inst))
            {
                graph.nodes[node].constant = Some(constant);
            }
        }
        for inst in instructions(unoptimized) {
            definitions::add(&mut graph, &unoptimized.dfg, inst);
        }
        for inst in all().skip(unoptimized.dfg.num_insts()) {
            if is_pure(dfg.insts[inst].opcode()) {
                definitions::add(&mut graph, dfg, inst);
            }
        }
        for inst in instructions(compiled.optimized) {
            definitions::add_inverses(&mut graph, dfg, inst);
        }
        graph
    }

    pub(crate) fn node(&self, value: Value) -> Option<Node> {
        self.of_value[value]
    }

    pub(crate) fn operand(&self, node: Node) -> Operand<Node> {
        let NodeData { bits, is_float, constant, .. } = self.nodes[node];
        let class = if is_float { ValueClass::Float } else { ValueClass::Integer };
        match constant {
            Some(constant) => Operand::constant(constant, bits),
            None => Operand::Value { value: node, bits, class },
        }
    }

    pub(crate) fn define(&mut self, node: Node, definition: Definition<Node>) {
        let known = &mut self.nodes[node].definitions;
        if known.len() < MAX_FORMULAS && !known.contains(&definition) {
            known.push(definition);
        }
    }

    pub(crate) fn invert(&mut self, node: Node, user: Node, definition: Definition<Node>) {
        let known = &mut self.nodes[node].inverses;
        if known.len() < MAX_FORMULAS && known.iter().all(|&(other, _)| other != user) {
            known.push((user, definition));
        }
    }

    /// A new integer node.
    pub(crate) fn step(&mut self, bits: u32, definition: Definition<Node>) -> Node {
        self.nodes.push(NodeData { bits, definitions: vec![definition], ..NodeData::default() })
    }

    /// `if_true` where the condition is not zero, and otherwise `if_false`.
    pub(crate) fn select(&mut self, [condition, if_true, if_false]: [Node; 3]) -> Definition<Node> {
        let zero = Operand::constant(0, self.nodes[condition].bits);
        let test = Definition::Compare(Compare::NotEqual, self.operand(condition), zero);
        let bit = self.shared(Step::IsNonzero(condition), 1, test);
        let [condition, if_true, if_false] = [bit, if_true, if_false].map(|it| self.operand(it));
        Definition::Select { condition, if_true, if_false }
    }

    /// The node for [`select`](Self::select), if the arms are equally wide.
    pub(crate) fn choice(&mut self, operands @ [_, if_true, if_false]: [Node; 3]) -> Option<Node> {
        let bits = self.nodes[if_true].bits;
        (bits == self.nodes[if_false].bits).then(|| {
            let definition = self.select(operands);
            self.shared(Step::Choice(operands), bits, definition)
        })
    }

    fn shared(&mut self, step: Step, bits: u32, definition: Definition<Node>) -> Node {
        let node = self.steps.get(&step).copied().unwrap_or_else(|| self.step(bits, definition));
        self.steps.insert(step, node);
        node
    }
}
