//! The dominator tree, computed with Cooper, Harvey and Kennedy's iterative algorithm.

use super::{BlockId, Body, Def, Item, Op, Use, ValueId};
use varloc_core::IdVec;

/// The dominator tree of a body. It is valid until an edge changes.
///
/// As in LLVM, a block that cannot be reached is dominated by every block.
#[derive(Clone, Debug)]
pub struct Dominators {
    order: Vec<BlockId>,
    nodes: IdVec<BlockId, Option<Node>>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    children: Vec<BlockId>,
    /// The subtree is `size` consecutive preorder numbers from `first`.
    first: usize,
    size: usize,
}

impl Dominators {
    /// Computes the tree.
    pub fn new(body: &Body) -> Dominators {
        let order = reverse_postorder(body);
        let parents = parents(body, &order);
        let mut sizes = vec![1; order.len()];
        for index in (1..order.len()).rev() {
            sizes[parents[index]] += sizes[index];
        }
        let mut nodes = vec![Node::default(); order.len()];
        let mut next_free = vec![1; order.len()];
        for index in 0..order.len() {
            nodes[index].size = sizes[index];
            if index > 0 {
                let parent = parents[index];
                nodes[parent].children.push(order[index]);
                nodes[index].first = next_free[parent];
                next_free[index] = next_free[parent] + 1;
                next_free[parent] += sizes[index];
            }
        }
        let mut by_block: IdVec<BlockId, _> = vec![None; body.block_count()].into();
        order.iter().zip(nodes).for_each(|(&block, node)| by_block[block] = Some(node));
        Dominators { order, nodes: by_block }
    }

    /// The reachable blocks, each before its successors but for back edges.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// Whether a path leads from the entry to the block.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.node(block).is_some()
    }

    /// The blocks whose immediate dominator this is, in reverse post-order.
    pub fn children(&self, block: BlockId) -> &[BlockId] {
        self.node(block).map_or(&[], |node| &node.children)
    }

    /// Whether every path to `below` goes through `above`. A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.node(below).is_none_or(|below| {
            self.node(above).is_some_and(|it| (it.first..it.first + it.size).contains(&below.first))
        })
    }

    /// Whether a value has been defined on every path to just before an instruction or record.
    pub fn is_available(&self, body: &Body, value: ValueId, at: impl Into<Item>) -> bool {
        let at = at.into();
        let Some(block) = body.block_of(at) else { return false };
        match body.defining_inst(value) {
            Some(def) if body.block_of(def) == Some(block) => {
                body.comes_before(def, at) || !self.is_reachable(block)
            }
            _ => self.reaches(body, value, block),
        }
    }

    /// Whether a value could be this operand. A phi reads its operand on the edge.
    pub(crate) fn dominates_use(&self, body: &Body, value: ValueId, usage: Use) -> bool {
        let user = body.inst(usage.inst);
        let Some(&from) = user.blocks.get(usage.operand()).filter(|_| user.op == Op::Phi) else {
            return self.is_available(body, value, usage.inst);
        };
        match body.defining_inst(value) {
            Some(def) if body.block_of(def) == Some(from) => match body.inst(def).op {
                Op::Invoke(_) => {
                    body.inst(def).blocks.first().copied() == body.block_of(usage.inst)
                }
                _ => true,
            },
            _ => self.reaches(body, value, from),
        }
    }

    /// Whether a value from outside `block` is defined on entry to it.
    fn reaches(&self, body: &Body, value: ValueId, block: BlockId) -> bool {
        let &Def::Inst(def) = body.def(value) else { return *body.def(value) != Def::Reserved };
        let Some(home) = body.block_of(def) else { return false };
        match (&body.inst(def).op, body.inst(def).blocks.first()) {
            // An invoke has a result on its normal edge only.
            (Op::Invoke(_), Some(&normal)) if self.is_reachable(block) => {
                let mut entries = body.predecessors(normal);
                self.dominates(normal, block)
                    && entries.all(|from| from == home || self.dominates(normal, from))
            }
            _ => self.dominates(home, block),
        }
    }

    fn node(&self, block: BlockId) -> Option<&Node> {
        self.nodes.get(block)?.as_ref()
    }
}

fn reverse_postorder(body: &Body) -> Vec<BlockId> {
    let mut seen = vec![false; body.block_count()];
    let mut order = Vec::with_capacity(body.blocks().len());
    let mut stack = Vec::new();
    if let Some(&entry) = body.blocks().first() {
        seen[entry.index()] = true;
        stack.push((entry, body.successors(entry).iter()));
    }
    while let Some((block, successors)) = stack.last_mut() {
        match successors.rfind(|next| !std::mem::replace(&mut seen[next.index()], true)) {
            Some(&next) => stack.push((next, body.successors(next).iter())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The immediate dominator of each block, both as positions in `order`.
fn parents(body: &Body, order: &[BlockId]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut positions = vec![UNKNOWN; body.block_count()];
    order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
    let mut parents = vec![UNKNOWN; order.len()];
    parents.iter_mut().take(1).for_each(|entry| *entry = 0);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in order.iter().enumerate().skip(1) {
            let predecessors = body.predecessors(block).map(|from| positions[from.index()]);
            let known = predecessors.filter(|&from| from != UNKNOWN && parents[from] != UNKNOWN);
            let common = known.rev().reduce(|mut left, mut right| {
                while left != right {
                    let later = if left > right { &mut left } else { &mut right };
                    *later = parents[*later];
                }
                left
            });
            let parent = common.unwrap_or(0);
            changed |= std::mem::replace(&mut parents[position], parent) != parent;
        }
    }
    parents
}
