//! Finds a location for a value at an address: its own home, or a computation on other values'.

use crate::graph::{Graph, Node};
use crate::homes::Homes;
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

/// Keeps the expressions that were built, since a plan outlasts many moves of its operands.
#[derive(Default)]
pub(crate) struct Recoverer {
    salvaged: FxHashMap<(Node, Plan), Vec<DebugUse<Node, ()>>>,
}

impl Recoverer {
    /// Where one of the nodes is at the address, if anywhere, and the address at which to ask again.
    pub(crate) fn locate(
        &mut self,
        graph: &Graph,
        homes: &Homes,
        nodes: &[Node],
        address: u64,
    ) -> (Locations, u64) {
        let mut change = u64::MAX;
        // A caller may not know the entry values, so they come last.
        for (on_entry, visits) in [(false, 0), (false, MAX_VISITS), (true, MAX_VISITS)] {
            for &node in nodes {
                let (seen, plan) = Default::default();
                let mut search =
                    Search { graph, homes, address, on_entry, visits, seen, plan, change };
                let is_found = search.reach(node);
                change = search.change;
                if is_found && let Some((locations, end)) = self.spell(node, search) {
                    // A computation gives way to the value's own home.
                    let starts = nodes.iter().filter_map(|&it| homes.next(it, address, false));
                    let starts = starts.map(|it| it.code.start).filter(|&start| start > address);
                    let limit = if on_entry { change } else { starts.min().unwrap_or(u64::MAX) };
                    return (locations, end.min(limit));
                }
            }
        }
        (Locations::new(), change)
    }

    fn spell(&mut self, node: Node, mut search: Search<'_>) -> Option<(Locations, u64)> {
        let (graph, plan) = (search.graph, std::mem::take(&mut search.plan));
        let uses = self.salvaged.entry((node, plan));
        let uses = uses.or_insert_with_key(|(_, plan)| salvage_plan(graph, node, plan));
        let mut end = u64::MAX;
        let mut operand = |operand: &salvage::Operand<Node>| match *operand {
            salvage::Operand::Value { value, .. } => {
                let (operand, until) = search.home(value)?;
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
    for &(step, way) in plan.iter().rev() {
        let definition = ways(graph, step).nth(way).map_or(&Definition::Opaque, |(_, it)| it);
        salvage::salvage(&step, definition, &mut uses, &options);
    }
    uses
}

/// A node's definitions, and then its inverses with the user that each starts from.
fn ways(graph: &Graph, node: Node) -> impl Iterator<Item = (Option<Node>, &Definition<Node>)> {
    let data = &graph.nodes[node];
    let inverses = data.inverses.iter().map(|(user, inverse)| (Some(*user), inverse));
    data.definitions.iter().map(|definition| (None, definition)).chain(inverses)
}

/// A search, depth first, for a way from a node to some that have homes.
struct Search<'a> {
    graph: &'a Graph,
    homes: &'a Homes,
    address: u64,
    on_entry: bool,
    /// How many more nodes may be tried.
    visits: usize,
    /// The nodes that were tried, or are being tried, and are not in the plan.
    seen: Vec<Node>,
    plan: Plan,
    /// The first address at which a node that was looked at gains or loses a home.
    change: u64,
}

impl<'a> Search<'a> {
    /// The node's home, and the address at which that ends.
    fn home(&mut self, node: Node) -> Option<(&'a Operand, u64)> {
        let (homes, address) = (self.homes, self.address);
        [false, true].into_iter().take(1 + usize::from(self.on_entry)).find_map(|on_entry| {
            let home = homes.next(node, address, on_entry)?;
            let is_here = home.code.start <= address;
            self.change = self.change.min(if is_here { home.code.end } else { home.code.start });
            is_here.then_some((&home.operand, home.code.end))
        })
    }

    fn is_at_hand(&mut self, node: Node) -> bool {
        self.graph.nodes[node].constant.is_some()
            || self.plan.iter().any(|&(step, _)| step == node)
            || self.home(node).is_some()
    }

    fn reach(&mut self, node: Node) -> bool {
        if self.is_at_hand(node) {
            return true;
        }
        if self.visits == 0 || self.seen.contains(&node) {
            return false;
        }
        self.visits -= 1;
        self.seen.push(node);
        let steps = self.plan.len();
        for get in [Self::is_at_hand, Self::reach] {
            for (way, (user, definition)) in ways(self.graph, node).enumerate() {
                if user.is_some_and(|user| self.home(user).is_none()) {
                    continue;
                }
                let each =
                    |&it: &Node, bits, _| get(self, it).then(|| salvage::Operand::value((), bits));
                if definition.try_map(each).is_some() && self.plan.len() < MAX_STEPS {
                    self.seen.retain(|&it| it != node);
                    self.plan.push((node, way));
                    return true;
                }
                self.plan.truncate(steps);
            }
        }
        false
    }
}
