//! Says a value of the source in terms of the optimized function's values.

use super::bindings::Bindings;
use super::model::Model;
use super::values::{Origin, Values};
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_salvage::Compare;
use varloc_source::{Block, Node, Op, Point};

/// The most nodes and blocks that one translation looks at.
const MAX_VISITS: u32 = 40;

pub(super) struct Translator<'a> {
    pub(super) model: &'a Model,
    pub(super) values: Values,
    /// Each node of the source has a key in [`Bindings`]. They are in the order of the last points
    /// that the nodes depend on, so what a loop computes comes after all that it starts from.
    keys: IdVec<Node, Option<u32>>,
    /// The point and the node of each key.
    pub(super) by_key: Vec<(Point, Node)>,
    visits: u32,
}

/// What a phi is, on the paths from some block.
enum Outcome {
    /// None of them reaches the phi.
    Elsewhere,
    Value(Node),
}

impl<'a> Translator<'a> {
    pub(super) fn new(model: &'a Model, values: Values) -> Self {
        let points = values.points();
        let mut by_key: Vec<_> =
            points.iter().filter_map(|(node, point)| Some(((*point)?, node))).collect();
        by_key.sort_unstable();
        let mut keys = IdVec::from(vec![None; points.len()]);
        by_key.iter().zip(0..).for_each(|(&(_, node), key)| keys[node] = Some(key));
        Translator { model, values, keys, by_key, visits: 0 }
    }

    pub(super) fn empty(&self) -> Bindings {
        Bindings::new(self.by_key.len() as u32)
    }

    /// `None` for a node that is the same on both sides, as a constant is.
    #[inline]
    pub(super) fn key(&self, node: Node) -> Option<u32> {
        *self.keys.get(node)?
    }

    /// The first key of what is computed from a point on.
    pub(super) fn first_key(&self, point: Point) -> u32 {
        self.by_key.partition_point(|it| it.0 < point) as u32
    }

    #[inline]
    pub(super) fn translate(&mut self, bindings: &Bindings, node: Node) -> Option<Node> {
        self.visits = MAX_VISITS;
        self.node(bindings, node)
    }

    fn node(&mut self, bindings: &Bindings, node: Node) -> Option<Node> {
        let node = self.values.resolve(node);
        let Some(key) = self.key(node) else { return Some(node) };
        if let Some(bound) = bindings.get(key) {
            return Some(bound);
        }
        self.visits = self.visits.checked_sub(1)?;
        let Some(term) = self.values.graph.term(node) else { return self.join(bindings, node) };
        let mut operands = SmallVec::<[Node; 3]>::new();
        for &operand in term.operands() {
            if let (Op::Select, &[condition]) = (term.op, &operands[..])
                && let Some(known) = self.values.graph.as_constant(condition)
            {
                return self.node(bindings, term.operands()[if known == 0 { 2 } else { 1 }]);
            }
            operands.push(self.node(bindings, operand)?);
        }
        let bits = self.values.graph.bits(node);
        Some(self.values.graph.compute(term.op, bits, &operands))
    }

    /// A phi as the choice that the branches before it make.
    fn join(&mut self, bindings: &Bindings, node: Node) -> Option<Node> {
        let (Origin::Phi(phi), flow) = (self.values.origin(node), &self.model.flow) else {
            return None;
        };
        let block = Some(self.values.phis[phi].block).filter(|&it| !flow.is_header(it))?;
        match self.from(bindings, node, block, flow.dominator(block)?)? {
            Outcome::Value(value) => Some(value),
            Outcome::Elsewhere => None,
        }
    }

    fn from(
        &mut self,
        bindings: &Bindings,
        phi: Node,
        join: Block,
        block: Block,
    ) -> Option<Outcome> {
        let model = self.model;
        self.visits = self.visits.checked_sub(1)?;
        let Some(branch) = &model.blocks[block].branch else {
            let mut onward = model.flow.successors(block).iter().filter(|&&it| it <= join);
            return match (onward.next(), onward.next()) {
                (Some(&only), None) => self.along(bindings, phi, join, [block, only]),
                (None, _) => Some(Outcome::Elsewhere),
                _ => None,
            };
        };
        let condition = self.node(bindings, branch.condition);
        if let Some(known) = condition.and_then(|it| self.values.graph.as_constant(it)) {
            return self.along(bindings, phi, join, [block, branch.target(known)]);
        }
        let mut all = self.along(bindings, phi, join, [block, branch.targets[0]])?;
        for (&case, &target) in branch.cases.iter().zip(&branch.targets[1..]) {
            all = match (self.along(bindings, phi, join, [block, target])?, all) {
                (Outcome::Elsewhere, other) | (other, Outcome::Elsewhere) => other,
                (Outcome::Value(a), Outcome::Value(b)) if a == b => Outcome::Value(a),
                (Outcome::Value(a), Outcome::Value(b)) => {
                    let (graph, mut test) = (&mut self.values.graph, condition?);
                    if graph.bits(test) > 1 || case == 0 {
                        let case = graph.constant(case.into(), graph.bits(test));
                        test = graph.compute(Op::Compare(Compare::Equal), 1, &[test, case]);
                    }
                    Outcome::Value(graph.compute(Op::Select, graph.bits(a), &[test, a, b]))
                }
            };
        }
        Some(all)
    }

    fn along(
        &mut self,
        bindings: &Bindings,
        phi: Node,
        join: Block,
        [from, to]: [Block; 2],
    ) -> Option<Outcome> {
        let flow = &self.model.flow;
        if to == join {
            return self.node(bindings, self.values.as_phi(phi)?.from(from)?).map(Outcome::Value);
        }
        // The branches of the last trip round a loop are the ones that led here.
        if to > join || to <= flow.dominator(join)? {
            return Some(Outcome::Elsewhere);
        }
        (!flow.is_header(to)).then(|| self.from(bindings, phi, join, to))?
    }
}
