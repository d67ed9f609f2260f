//! Says a value of the source in terms of the optimized function's values.

use super::bindings::Bindings;
use super::counters::{self, Counter, Counters, LoopData};
use super::model::Model;
use super::objects::Object;
use super::plan::Analysis;
use super::values::{Origin, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_salvage::{Binary, Compare};
use varloc_source::{Block, Loop, Node, Op, Point, Term};

/// The most nodes and blocks that one translation looks at.
const MAX_VISITS: u32 = 40;

pub(super) struct Translator<'a> {
    pub(super) model: &'a Model,
    counters: &'a Counters,
    pub(super) values: Values,
    /// Each node of the source has a key in [`Bindings`]. They are in the order of the last points
    /// that the nodes depend on, so what a loop computes comes after all that it starts from.
    keys: IdVec<Node, Option<u32>>,
    /// The point and the node of each key.
    pub(super) by_key: Vec<(Point, Node)>,
    failures: Failures,
}

/// For some phis, an optimized block in which they could not be had as a choice. It is not worth
/// another try in the blocks below that.
type Failures = FxHashMap<Node, Block>;

/// A point of the source, for the definitions that hold only at some.
pub(super) struct Situation<'s> {
    analysis: &'s Analysis<'s>,
    point: Point,
    /// Of the optimized function.
    block: Block,
    /// The one object that may be read.
    pub(super) object: Option<Object>,
    /// Whether a definition is to be used even where there is a binding.
    pub(super) prefers_definitions: bool,
    /// Whether that may give another result.
    pub(super) has_choice: bool,
}

impl<'s> Situation<'s> {
    pub(super) fn new(
        analysis: &'s Analysis<'s>,
        point: Point,
        block: Block,
        object: Option<Object>,
    ) -> Self {
        Situation { analysis, point, block, object, prefers_definitions: false, has_choice: false }
    }
}

struct Translation<'t, 's> {
    model: &'t Model,
    /// With the block of the source that has been reached, if counters may be used.
    counters: Option<(&'t Counters, Block)>,
    values: &'t mut Values,
    keys: &'t IdVec<Node, Option<u32>>,
    failures: &'t mut Failures,
    bindings: &'t Bindings,
    situation: Option<&'t mut Situation<'s>>,
    visits: u32,
}

/// What a phi is, on the paths from some block.
enum Outcome {
    /// None of them reaches the phi.
    Elsewhere,
    Value(Node),
}

impl<'a> Translator<'a> {
    pub(super) fn new(model: &'a Model, counters: &'a Counters, values: Values) -> Self {
        let points = values.points();
        let mut by_key: Vec<_> =
            points.iter().filter_map(|(node, point)| Some(((*point)?, node))).collect();
        by_key.sort_unstable();
        let mut keys = IdVec::from(vec![None; points.len()]);
        by_key.iter().zip(0..).for_each(|(&(_, node), key)| keys[node] = Some(key));
        Translator { model, counters, values, keys, by_key, failures: Failures::default() }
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
        let Translator { model, values, keys, failures, .. } = self;
        Translation {
            model,
            counters: None,
            values,
            keys,
            failures,
            bindings,
            situation: None,
            visits: MAX_VISITS,
        }
        .node(node)
    }

    /// The same with the counters of the loops that have ended before a block.
    pub(super) fn translate_after_loops(
        &mut self,
        bindings: &Bindings,
        node: Node,
        block: Block,
    ) -> Option<Node> {
        let Translator { model, counters, values, keys, failures, .. } = self;
        let counters = Some((*counters, block));
        Translation {
            model,
            counters,
            values,
            keys,
            failures,
            bindings,
            situation: None,
            visits: MAX_VISITS,
        }
        .node(node)
    }

    #[inline]
    pub(super) fn translate_at(
        &mut self,
        bindings: &Bindings,
        node: Node,
        situation: &mut Situation<'_>,
    ) -> Option<Node> {
        let Translator { model, counters, values, keys, failures, .. } = self;
        let counters = Some((*counters, model.block(situation.point)));
        Translation {
            model,
            counters,
            values,
            keys,
            failures,
            bindings,
            situation: Some(situation),
            visits: MAX_VISITS,
        }
        .node(node)
    }
}

impl Translation<'_, '_> {
    fn node(&mut self, node: Node) -> Option<Node> {
        let node = self.values.resolve(node);
        let Some(&Some(key)) = self.keys.get(node) else { return Some(node) };
        let Some(bound) = self.bindings.get(key) else { return self.defined(node) };
        let Some(own) =
            self.situation.as_mut().filter(|_| self.values.graph.as_constant(bound).is_none())
        else {
            return Some(bound);
        };
        if own.prefers_definitions {
            return self.defined(node).or(Some(bound));
        }
        own.has_choice |= self.values.origin(node) != Origin::Opaque
            && self.values.origin(node) != Origin::Object
            || own.analysis.facts.has_any(node)
            || self.values.definitions.contains_key(&node)
            || own.analysis.objects.contents.contains_key(&node);
        Some(bound)
    }

    fn defined(&mut self, node: Node) -> Option<Node> {
        self.visits = self.visits.checked_sub(1)?;
        if let Some(own) = &mut self.situation
            && let Some(known) =
                own.analysis.facts.at(self.model, node, self.model.block(own.point))
        {
            // Where an instruction may be at several points, the binding is what they agree on.
            own.has_choice = true;
            return if own.prefers_definitions {
                Some(known)
            } else {
                self.derived(node).or(Some(known))
            };
        }
        self.derived(node)
    }

    fn derived(&mut self, node: Node) -> Option<Node> {
        match (self.values.graph.term(node), self.values.origin(node)) {
            (Some(term), _) => self.computed(node, term),
            (_, Origin::Phi(phi)) => match self.values.phis[phi].block {
                header if self.model.flow.is_header(header) => self.counter(node, Loop { header }),
                block => self.join(node, block),
            },
            _ => self.loaded(node),
        }
    }

    /// A leaf as what some memory holds.
    fn loaded(&mut self, leaf: Node) -> Option<Node> {
        let own = self.situation.as_mut()?;
        if let Some(&definition) = self.values.definitions.get(&leaf) {
            return self.node(definition);
        }
        let Analysis { objects, staleness, .. } = *own.analysis;
        let &(object, part) =
            objects.contents.get(&leaf).filter(|it| own.object.is_none_or(|own| own == it.0))?;
        let data = &objects.all[object];
        let is_there = data
            .value(self.model, part, own.point)
            .is_some_and(|it| self.values.resolve(it) == leaf);
        own.object = Some((is_there && !staleness.at(object, own.point)(part)).then_some(object)?);
        let (base, graph) = (self.node(data.address)?, &mut self.values.graph);
        let address = graph.with_constant(Binary::Add, base, data.part(part).start.into());
        Some(graph.compute(Op::Load, graph.bits(leaf), &[address]))
    }

    /// A counter from the test that has ended its loop, or else from another counter.
    fn counter(&mut self, phi: Node, own: Loop) -> Option<Node> {
        let (counters, here) = self.counters?;
        let data = counters.of(own)?;
        let has_ended = !self.model.flow.contains(own, here);
        let Some(counter) = data.counter(phi) else {
            return data.ends.iter().find(|it| has_ended && it.0 == phi).map(|it| it.1);
        };
        let (start, step) = (self.node(counter.start)?, self.node(counter.step)?);
        let exit = data.exit_to(self.model, here).filter(|_| has_ended);
        let at_exit = exit.and_then(|exit| {
            let (start, bound) = (self.node(exit.counter.start)?, self.node(exit.bound)?);
            exit.trips(&mut self.values.graph, start, bound)
        });
        let trips = at_exit
            .or_else(|| data.counters.iter().find_map(|&it| self.trips_by(it, counter, data)))?;
        Some(counters::after(&mut self.values.graph, start, step, trips))
    }

    /// As many bits of the number of trips as a counter needs, from the binding of another.
    fn trips_by(&mut self, other: Counter, counter: Counter, data: &LoopData) -> Option<Node> {
        let bound =
            self.bindings.get(self.keys[other.phi]?).filter(|_| other.phi != counter.phi)?;
        let (start, graph) = (self.node(other.start)?, &mut self.values.graph);
        let trips = counters::steps_between(graph, start, bound, graph.as_constant(other.step)?)?;
        let unneeded = graph.as_constant(counter.step).map_or(0, u128::trailing_zeros);
        let is_whole =
            data.exits.iter().any(|it| it.counter.phi == other.phi && it.comes_before_wrap(graph));
        (is_whole || graph.bits(trips) + unneeded >= graph.bits(counter.phi)).then_some(trips)
    }

    fn computed(&mut self, node: Node, term: Term) -> Option<Node> {
        let mut operands = SmallVec::<[Node; 3]>::new();
        for &operand in term.operands() {
            if let (Op::Select, &[condition]) = (term.op, &operands[..])
                && let Some(known) = self.values.graph.as_constant(condition)
            {
                return self.node(term.operands()[if known == 0 { 2 } else { 1 }]);
            }
            operands.push(self.node(operand)?);
        }
        let bits = self.values.graph.bits(node);
        Some(self.values.graph.compute(term.op, bits, &operands))
    }

    /// A phi as the choice that the branches before it make.
    fn join(&mut self, node: Node, block: Block) -> Option<Node> {
        let here = self.situation.as_ref().map(|it| (&it.analysis.optimized.flow, it.block));
        if here.is_some_and(|(flow, here)| {
            self.failures.get(&node).is_some_and(|&it| flow.dominates(it, here))
        }) {
            return None;
        }
        let had_all_visits = self.visits + 2 >= MAX_VISITS;
        if let Some(Outcome::Value(value)) =
            self.from(node, block, self.model.flow.dominator(block)?)
        {
            return Some(value);
        }
        self.failures
            .extend(here.filter(|_| had_all_visits || self.visits > 0).map(|it| (node, it.1)));
        None
    }

    fn from(&mut self, phi: Node, join: Block, block: Block) -> Option<Outcome> {
        let model = self.model;
        self.visits = self.visits.checked_sub(1)?;
        let Some(branch) = &model.blocks[block].branch else {
            let mut onward = model.flow.successors(block).iter().filter(|&&it| it <= join);
            return match (onward.next(), onward.next()) {
                (Some(&only), None) => self.along(phi, join, [block, only]),
                (None, _) => Some(Outcome::Elsewhere),
                _ => None,
            };
        };
        let condition = self.node(branch.condition);
        if let Some(known) = condition.and_then(|it| self.values.graph.as_constant(it)) {
            return self.along(phi, join, [block, branch.target(known)]);
        }
        let mut all = self.along(phi, join, [block, branch.targets[0]])?;
        for (&case, &target) in branch.cases.iter().zip(&branch.targets[1..]) {
            all = match (self.along(phi, join, [block, target])?, all) {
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

    fn along(&mut self, phi: Node, join: Block, [from, to]: [Block; 2]) -> Option<Outcome> {
        let flow = &self.model.flow;
        if to == join {
            return self.node(self.values.as_phi(phi)?.from(from)?).map(Outcome::Value);
        }
        // The branches of the last trip round a loop are the ones that led here.
        if to > join || to <= flow.dominator(join)? {
            return Some(Outcome::Elsewhere);
        }
        (!flow.is_header(to)).then(|| self.from(phi, join, to))?
    }
}
