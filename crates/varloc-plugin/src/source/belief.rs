//! Decides whether a hint is true.
//!
//! A pass may change an instruction in place and keep its records. It changes only bits that no code
//! reads, or else flips the whole result and makes up for that in the users. So a hint is believed if
//! its value has the form that the source gives it, or is equal to that on many inputs. If neither
//! can be seen, it is believed only if all of its bits are read on both sides, and it cannot have
//! been flipped.

use super::bindings::Bindings;
use super::counters::Counters;
use super::demand::{self, Demand};
use super::model::Model;
use super::objects::Objects;
use super::optimized::{Hint, Optimized};
use super::translate::Translator;
use super::values::{self, Origin, Values};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::hash::BuildHasher;
use varloc_salvage::Cast;
use varloc_source::{Block, Graph, Node, Op, Point, Term};

const SAMPLES: usize = 8;
/// The most nodes that a comparison of two values looks at.
const MAX_NODES: usize = 48;

pub(super) struct Believer<'a> {
    pub(super) translator: Translator<'a>,
    pub(super) demand: Demand,
    /// The nodes that some optimized instruction computes.
    computed: FixedBitSet,
    /// The hints for leaves, wherever they are.
    leaf_hints: FxHashSet<(Node, Node)>,
    verdicts: FxHashMap<(Node, Node), Verdict>,
    /// The counters for which the markers and a hint have given two constants. Either may be at fault.
    disputed: FxHashSet<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Equal,
    Different,
    /// The optimizer may know that a value is small, or that a sum does not wrap.
    DifferentIfLarge,
    /// Equal on each sample, though that proves little.
    Alike,
    Unknown,
}

impl<'a> Believer<'a> {
    pub(super) fn new(
        model: &'a Model,
        counters: &'a Counters,
        optimized: &Optimized<'_>,
        objects: &Objects,
        mut values: Values,
    ) -> Self {
        let demand = Demand::find(model, optimized, objects, &mut values);
        let mut computed = FixedBitSet::with_capacity(values.graph.len());
        optimized.nodes.values().iter().flatten().for_each(|it| computed.insert(it.index()));
        let hints = optimized.hints().map(|it| (values.resolve(it.node), it.value));
        let hints = hints.filter(|it| values.graph.as_constant(it.1).is_none());
        let leaf_hints = hints
            .filter(|it| matches!(values.origin(it.0), Origin::Opaque | Origin::Object))
            .collect();
        Believer {
            translator: Translator::new(model, counters, values),
            demand,
            computed,
            leaf_hints,
            verdicts: FxHashMap::default(),
            disputed: FxHashSet::default(),
        }
    }

    /// Binds the hint's node to its value, or else to what is known of it without the hint.
    pub(super) fn consider(
        &mut self,
        bindings: &mut Bindings,
        hint: Hint,
        reached: Block,
        may_be_old: bool,
    ) {
        let node = self.translator.values.resolve(hint.node);
        let Some(key) = self.translator.key(node) else { return };
        let (model, defined) = (self.translator.model, self.translator.by_key[key as usize].0);
        let here = model.block(hint.point);
        // Such a value may have been computed anew, and then the loop's own uses do not protect its bits.
        let is_final = hint.is_at_exit
            || model
                .flow
                .loops(model.block(defined))
                .next()
                .is_some_and(|it| !model.flow.contains(it, here));
        let own = match is_final {
            true => self.translator.translate_after_loops(bindings, node, reached),
            false => self.translator.translate(bindings, node),
        };
        let is_direct = self.is_direct(node, key, hint.point);
        let is_constant = self.translator.values.graph.as_constant(hint.value).is_some();
        let verdict = own.map_or(Verdict::Unknown, |it| self.compare(it, hint.value));
        let is_counted =
            own.is_some_and(|it| self.translator.values.graph.as_constant(it).is_some());
        if is_direct && is_constant && is_counted && verdict != Verdict::Equal && !may_be_old {
            self.disputed.insert(node);
        }
        let value = match verdict {
            _ if is_constant && self.disputed.contains(&node) => None,
            Verdict::Equal => Some(hint.value),
            _ if may_be_old => return,
            // Unread bits are most often made constant, and no code shows that of a constant.
            _ if is_constant && !is_direct => own,
            Verdict::Different if !is_direct || self.is_salvaged(hint.value) => own,
            // What a record has salvaged may have been changed in place first.
            Verdict::DifferentIfLarge if !is_direct && !self.is_read(hint.value) => own,
            // Likewise each copy of an unrolled loop's phi.
            Verdict::Different if self.translator.values.as_phi(node).is_some() => None,
            Verdict::Unknown
                if is_final && self.starts_from_phi(node) && !self.starts_from_phi(hint.value) =>
            {
                own
            }
            Verdict::Unknown
                if self.is_unlike_arms(bindings, node, hint.value)
                    || self.has_lost_mask(node, hint.value) =>
            {
                own
            }
            _ if self.is_intact(node, hint.value)
                || self.has_form(node, hint.value, &mut SmallVec::new()) =>
            {
                Some(hint.value)
            }
            Verdict::Different => None,
            Verdict::DifferentIfLarge | Verdict::Alike | Verdict::Unknown => own,
        };
        bindings.set(key, value);
    }

    /// Whether no pass can have changed the value that stands for a node.
    fn is_intact(&self, node: Node, value: Node) -> bool {
        let is_used = self.demand.is_full(&self.translator.values.graph, node);
        match self.translator.values.origin(node) {
            Origin::Object => true,
            Origin::Opaque => self.is_reliable(value) || is_used && !self.may_be_flipped(value),
            _ => is_used && self.is_reliable(value),
        }
    }

    /// Whether a hint is for a leaf, from just where that is defined. Any other has come through
    /// instructions that may have been changed.
    fn is_direct(&self, node: Node, key: u32, point: Point) -> bool {
        let Translator { model, values, by_key, .. } = &self.translator;
        let defined = by_key[key as usize].0;
        let last = match values.as_phi(node) {
            Some(phi) => Point::new(defined.index() + model.blocks[phi.block].phis.len() + 1),
            None => model.after_call(defined),
        };
        values.graph.term(node).is_none() && point <= last
    }

    fn is_salvaged(&self, value: Node) -> bool {
        self.translator.values.graph.term(value).is_some() && !self.computed.contains(value.index())
    }

    /// Whether a join has become a salvaged value that is none of its arms, but a changed form of one.
    fn is_unlike_arms(&mut self, bindings: &Bindings, node: Node, value: Node) -> bool {
        let Some(phi) = self
            .translator
            .values
            .as_phi(node)
            .filter(|_| self.is_salvaged(value) && !self.starts_from_phi(value))
        else {
            return false;
        };
        let arms: SmallVec<[_; 4]> =
            phi.incoming.iter().take(SAMPLES).filter_map(|it| it.1).collect();
        let verdict =
            |arm| self.translator.translate(bindings, arm).map(|it| self.compare(it, value));
        let verdicts: SmallVec<[_; 4]> = arms.into_iter().filter_map(verdict).collect();
        verdicts.contains(&Verdict::Different) && !verdicts.contains(&Verdict::Equal)
    }

    /// Whether a value that no instruction computes may have bits that the source clears.
    fn has_lost_mask(&self, node: Node, value: Node) -> bool {
        let values = &self.translator.values;
        let is_bare = self.is_salvaged(value) || values.origin(value) == Origin::Opaque;
        let cleared = !demand::may_be_set(&values.graph, node)
            & u64::MAX >> 64u32.saturating_sub(values.graph.bits(node));
        is_bare && demand::may_be_set(&values.graph, value) & cleared != 0
    }

    fn starts_from_phi(&self, value: Node) -> bool {
        let values = &self.translator.values;
        let chain =
            std::iter::successors(Some(value), |&it| Some(values.graph.term(it)?.operands()[0]));
        chain.take(MAX_NODES).any(|it| values.as_phi(it).is_some())
    }

    fn is_read(&self, value: Node) -> bool {
        self.demand.is_full(&self.translator.values.graph, value)
    }

    fn may_be_flipped(&self, value: Node) -> bool {
        self.translator.values.graph.term(value).is_some_and(|it| values::may_be_flipped(it.op))
    }

    fn is_reliable(&self, value: Node) -> bool {
        let values = &self.translator.values;
        let is_read_part = |term: Term| {
            let (bits, whole) = (values.graph.bits(value), term.operands()[0]);
            term.op == Op::Cast(Cast::Unsigned)
                && bits < values.graph.bits(whole)
                && bits <= self.demand.low_bits(whole)
        };
        match values.graph.term(value) {
            None => values.as_phi(value).is_none() || self.demand.is_full(&values.graph, value),
            Some(_) if self.may_be_flipped(value) || self.demand.is_uneven(value) => false,
            Some(_) if self.demand.is_full(&values.graph, value) => true,
            Some(term) if is_read_part(term) => true,
            Some(term) => {
                !self.computed.contains(value.index())
                    && term.operands().iter().all(|&it| self.is_reliable(it))
            }
        }
    }

    /// Whether a value is built as a node of the source is, whichever trip round a loop its leaves are from.
    fn has_form(
        &self,
        node: Node,
        value: Node,
        assumed: &mut SmallVec<[(Node, Node); 16]>,
    ) -> bool {
        let values = &self.translator.values;
        let node = values.resolve(node);
        let is_hinted = |it: &(Node, Node)| it.1 == value && it.0 == node;
        if node == value || assumed.iter().any(is_hinted) {
            return true;
        }
        if self.leaf_hints.contains(&(node, value)) {
            return values.graph.term(value).is_none() && values.as_phi(value).is_none()
                || self.is_intact(node, value);
        }
        if assumed.len() >= MAX_NODES {
            return false;
        }
        // A pair that fails stays in the list as one that nothing matches, to count as a visit.
        let at = assumed.len();
        assumed.push((node, value));
        let is_same = match (values.graph.term(node), values.graph.term(value), values.as_phi(node))
        {
            (Some(a), Some(b), _)
                if a.op == b.op && values.graph.bits(node) == values.graph.bits(value) =>
            {
                let pairs = || a.operands().iter().copied();
                pairs().zip(b.operands()).all(|(a, &b)| self.has_form(a, b, assumed))
                    || a.op.commutes()
                        && pairs()
                            .rev()
                            .zip(b.operands())
                            .all(|(a, &b)| self.has_form(a, b, assumed))
            }
            (_, term, Some(phi)) => {
                let own: SmallVec<[_; 4]> = phi.incoming.iter().filter_map(|it| it.1).collect();
                let theirs: SmallVec<[_; 4]> =
                    match (values.as_phi(value), term.filter(|it| it.op == Op::Select)) {
                        (Some(phi), _) => phi.incoming.iter().filter_map(|it| it.1).collect(),
                        (_, select) => {
                            select.iter().flat_map(|it| &it.operands()[1..]).copied().collect()
                        }
                    };
                !theirs.is_empty()
                    && own.len().max(theirs.len()) <= 8
                    && own.iter().all(|&a| theirs.iter().any(|&b| self.has_form(a, b, assumed)))
                    && theirs.iter().all(|&b| own.iter().any(|&a| self.has_form(a, b, assumed)))
            }
            _ => false,
        };
        if !is_same {
            assumed[at..].fill((value, value));
        }
        is_same
    }

    fn compare(&mut self, own: Node, hinted: Node) -> Verdict {
        if own == hinted {
            return Verdict::Equal;
        }
        let graph = &self.translator.values.graph;
        *self
            .verdicts
            .entry((own, hinted))
            .or_insert_with(|| sample(graph, own, hinted).unwrap_or(Verdict::Unknown))
    }
}

/// Computes two nodes on the same made-up leaves. `None` if the second has a leaf of its own.
fn sample(graph: &Graph, own: Node, hinted: Node) -> Option<Verdict> {
    let mut sampler =
        Sampler { graph, known: SmallVec::new(), takes_leaves: true, has_choice: false };
    let first = sampler.values(own)?;
    sampler.takes_leaves = false;
    let second = sampler.values(hinted)?;
    let pairs = || first.iter().zip(&second).filter_map(|(a, b)| a.zip(*b));
    let same = pairs().filter(|it| it.0 == it.1).count();
    // Where few inputs take an arm, or change the result, equal samples prove little.
    let is_telling =
        graph.bits(own) == 1 || !sampler.has_choice && pairs().any(|it| Some(it.0) != first[0]);
    Some(match same {
        SAMPLES if is_telling => Verdict::Equal,
        _ if pairs().take(SAMPLES / 2).any(|it| it.0 != it.1) => Verdict::Different,
        _ if pairs().any(|it| it.0 != it.1) => Verdict::DifferentIfLarge,
        _ => Verdict::Alike,
    })
}

type Samples = [Option<u128>; SAMPLES];

struct Sampler<'a> {
    graph: &'a Graph,
    known: SmallVec<[(Node, Samples); 8]>,
    takes_leaves: bool,
    has_choice: bool,
}

impl Sampler<'_> {
    /// In the first half of the samples, each leaf is small and positive.
    fn values(&mut self, node: Node) -> Option<Samples> {
        if let Some(constant) = self.graph.as_constant(node) {
            return Some([Some(constant); SAMPLES]);
        }
        if let Some(known) = self.known.iter().find(|it| it.0 == node) {
            return Some(known.1);
        }
        let bits =
            Some(self.graph.bits(node)).filter(|&it| it <= 128 && self.known.len() < MAX_NODES)?;
        let at = self.known.len();
        self.known.push((node, [None; SAMPLES]));
        self.known[at].1 = match self.graph.term(node).filter(|it| !matches!(it.op, Op::Other(_))) {
            Some(term) => self.apply(term, bits)?,
            None if self.takes_leaves => std::array::from_fn(|sample| {
                let random = |half| {
                    u128::from(
                        FxBuildHasher
                            .hash_one((half, sample, at))
                            .wrapping_mul(0x9e37_79b9_7f4a_7c15),
                    )
                };
                let kept = if sample < SAMPLES / 2 { bits.min(6) } else { bits };
                Some((random(1) << 64 | random(2)) >> (128 - kept))
            }),
            None => return None,
        };
        Some(self.known[at].1)
    }

    fn apply(&mut self, term: Term, bits: u32) -> Option<Samples> {
        self.has_choice |= matches!(term.op, Op::Select | Op::Compare(_));
        let operands: SmallVec<[_; 3]> =
            term.operands().iter().map(|&it| self.values(it)).collect::<Option<_>>()?;
        Some(std::array::from_fn(|sample| {
            let own: SmallVec<[_; 3]> =
                operands.iter().map(|it| it[sample]).collect::<Option<_>>()?;
            term.op.apply(bits, self.graph.bits(term.operands()[0]), &own)
        }))
    }
}
