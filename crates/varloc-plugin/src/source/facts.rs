//! What the source's branches tell of the values that they test.

use super::model::Model;
use super::values::Values;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_salvage::{Binary, Compare};
use varloc_source::{Block, Node, Op};

/// A node keeps this many, so that one which is tested all over a long function stays cheap.
const MAX_FACTS: usize = 16;

/// For each node, the blocks in and below which it is a constant.
#[derive(Default)]
pub(super) struct Facts(FxHashMap<Node, SmallVec<[(Block, Node); 2]>>);

impl Facts {
    pub(super) fn find(model: &Model, values: &mut Values) -> Facts {
        let mut facts = Facts::default();
        for branch in model.blocks.values().iter().filter_map(|it| it.branch.as_ref()) {
            let is_test = values.graph.bits(branch.condition) == 1 && branch.cases[..] == [1];
            let cases =
                [is_test.then_some(0)].into_iter().chain(branch.cases.iter().copied().map(Some));
            for (case, &to) in cases.zip(&branch.targets) {
                let is_only_way = || {
                    model.flow.predecessors(to).len() == 1
                        && branch.targets.iter().filter(|&&it| it == to).count() == 1
                };
                if let Some(case) =
                    case.filter(|_| branch.targets.len() <= MAX_FACTS && is_only_way())
                {
                    facts.add(values, to, branch.condition, case.into());
                }
            }
        }
        facts
    }

    fn add(&mut self, values: &mut Values, block: Block, node: Node, value: u128) {
        let node = values.resolve(node);
        let (known, graph) = (self.0.entry(node).or_default(), &mut values.graph);
        known.extend(
            (known.len() < MAX_FACTS).then(|| (block, graph.constant(value, graph.bits(node)))),
        );
        let Some(term) = graph.term(node) else { return };
        match (term.op, term.operands().get(1).and_then(|&it| graph.as_constant(it)), value) {
            (Op::Compare(Compare::Equal), Some(other), 1)
            | (Op::Compare(Compare::NotEqual), Some(other), 0) => {
                self.add(values, block, term.operands()[0], other)
            }
            (Op::Binary(Binary::Xor), Some(flipped), _) => {
                self.add(values, block, term.operands()[0], value ^ flipped)
            }
            _ => {}
        }
    }

    pub(super) fn has_any(&self, node: Node) -> bool {
        self.0.contains_key(&node)
    }

    /// The constant that a node is in a block.
    pub(super) fn at(&self, model: &Model, node: Node, block: Block) -> Option<Node> {
        self.0.get(&node)?.iter().find(|it| model.flow.dominates(it.0, block)).map(|it| it.1)
    }
}
