//! Finds a location for a value at an address: a place that holds it, or an expression that
//! recomputes it from other values.

use crate::graph::{Graph, Node};
use crate::value_locations::ValueLocations;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_core::{Location, Operand, Source};
use varloc_expr::Expr;
use varloc_salvage::{self as salvage, Consumer, DebugUse, Definition};

/// The most nodes that one search tries to compute.
const MAX_VISITS: usize = 48;
/// The most instructions that one location repeats.
const MAX_STEPS: usize = 24;

/// A location for each fragment.
pub(crate) type Locations = SmallVec<[Location; 1]>;

/// The nodes to compute, operands first, each with the number of its definition or inverse.
type Plan = Vec<(Node, usize)>;

/// Caches the expressions that were built, since a plan stays valid while its operands move.
#[derive(Default)]
pub(crate) struct Recomputer {
    salvaged: FxHashMap<(Node, Plan), Vec<DebugUse<Node, ()>>>,
}

impl Recomputer {
    /// The location of one of the nodes at the address, if any, and the address at which that may
    /// change.
    pub(crate) fn locate(
        &mut self,
        graph: &Graph,
        value_locations: &ValueLocations,
        nodes: &[Node],
        address: u64,
    ) -> (Locations, u64) {
        let mut change = u64::MAX;
        // A caller may not know the entry values, so they come last.
        for (on_entry, visits) in [(false, 0), (false, MAX_VISITS), (true, MAX_VISITS)] {
            for &node in nodes {
                let (seen, plan) = Default::default();
                let mut search = Search {
                    graph,
                    value_locations,
                    address,
                    on_entry,
                    visits,
                    seen,
                    plan,
                    change,
                };
                let is_found = search.derive(node);
                change = search.change;
                if is_found && let Some((locations, end)) = self.build_locations(node, search) {
                    // A recomputed location ends where the value gets a location of its own.
                    let starts =
                        nodes.iter().filter_map(|&it| value_locations.next(it, address, false));
                    let starts = starts.map(|it| it.code.start).filter(|&start| start > address);
                    let limit = if on_entry { change } else { starts.min().unwrap_or(u64::MAX) };
                    return (locations, end.min(limit));
                }
            }
        }
        (Locations::new(), change)
    }

    fn build_locations(&mut self, node: Node, mut search: Search<'_>) -> Option<(Locations, u64)> {
        let (graph, plan) = (search.graph, std::mem::take(&mut search.plan));
        let uses = self.salvaged.entry((node, plan));
        let uses = uses.or_insert_with_key(|(_, plan)| salvage_plan(graph, node, plan));
        let mut end = u64::MAX;
        let mut operand = |operand: &salvage::Operand<Node>| match *operand {
            salvage::Operand::Value { value, .. } => {
                let (operand, until) = search.location(value)?;
                end = end.min(until);
                Some(operand.clone())
            }
            salvage::Operand::Constant { value, bits } => Some(constant(value, bits)),
            _ => None,
        };
        let locations = uses.iter().map(|it| {
            let operands = it.operands.iter().map(&mut operand).collect::<Option<_>>()?;
            (!it.is_unavailable()).then(|| Location { expr: it.expr.clone(), operands })
        });
        Some((locations.collect::<Option<_>>()?, end))
    }
}

fn constant(value: u128, bits: u32) -> Operand {
    match u64::try_from(value) {
        Ok(value) => Operand::new(Source::Constant(value), bits),
        Err(_) => Operand::new(Source::WideConstant(value.to_le_bytes().into()), bits),
    }
}

fn salvage_plan(graph: &Graph, node: Node, plan: &Plan) -> Vec<DebugUse<Node, ()>> {
    let mut options = salvage::Options::new(64);
    options.consumer = Consumer::Exact;
    let bits = Some(graph.nodes[node].bits.into());
    let mut uses = vec![DebugUse::new((), Expr::default(), [graph.operand(node)], bits)];
    for &(step, formula) in plan.iter().rev() {
        let definition =
            formulas(graph, step).nth(formula).map_or(&Definition::Opaque, |(_, it)| it);
        salvage::salvage(&step, definition, &mut uses, &options);
    }
    uses
}

/// A node's definitions, and then its inverses with the user that each starts from.
fn formulas(graph: &Graph, node: Node) -> impl Iterator<Item = (Option<Node>, &Definition<Node>)> {
    let data = &graph.nodes[node];
    let inverses = data.inverses.iter().map(|(user, inverse)| (Some(*user), inverse));
    data.definitions.iter().map(|definition| (None, definition)).chain(inverses)
}

/// A depth-first search for formulas that compute a node from nodes that have locations.
struct Search<'a> {
    graph: &'a Graph,
    value_locations: &'a ValueLocations,
    address: u64,
    on_entry: bool,
    /// How many more nodes may be tried.
    visits: usize,
    /// The nodes that were tried, or are being tried, and are not in the plan.
    seen: Vec<Node>,
    plan: Plan,
    /// The first address at which a visited node gains or loses a location.
    change: u64,
}

impl<'a> Search<'a> {
    /// The node's location, and the address at which that ends.
    fn location(&mut self, node: Node) -> Option<(&'a Operand, u64)> {
        let (value_locations, address) = (self.value_locations, self.address);
        [false, true].into_iter().take(1 + usize::from(self.on_entry)).find_map(|on_entry| {
            let location = value_locations.next(node, address, on_entry)?;
            let is_here = location.code.start <= address;
            self.change =
                self.change.min(if is_here { location.code.end } else { location.code.start });
            is_here.then_some((&location.operand, location.code.end))
        })
    }

    fn is_available(&mut self, node: Node) -> bool {
        self.graph.nodes[node].constant.is_some()
            || self.plan.iter().any(|&(step, _)| step == node)
            || self.location(node).is_some()
    }

    fn derive(&mut self, node: Node) -> bool {
        if self.is_available(node) {
            return true;
        }
        if self.visits == 0 || self.seen.contains(&node) {
            return false;
        }
        self.visits -= 1;
        self.seen.push(node);
        let steps = self.plan.len();
        for get in [Self::is_available, Self::derive] {
            for (formula, (user, definition)) in formulas(self.graph, node).enumerate() {
                if user.is_some_and(|user| self.location(user).is_none()) {
                    continue;
                }
                let each =
                    |&it: &Node, bits, _| get(self, it).then(|| salvage::Operand::value((), bits));
                if definition.try_map(each).is_some() && self.plan.len() < MAX_STEPS {
                    self.seen.retain(|&it| it != node);
                    self.plan.push((node, formula));
                    return true;
                }
                self.plan.truncate(steps);
            }
        }
        false
    }
}
