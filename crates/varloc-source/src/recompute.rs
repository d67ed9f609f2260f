//! Finds a location for a value at an address: a place that holds it, or an expression that
//! recomputes it from other values.

use crate::build::{Builder, Built, Locations, Plan};
use crate::places::Place;
use crate::{Graph, Node, Op, Places};
use smallvec::SmallVec;
use varloc_core::Location;
use varloc_expr::Fragment;
use varloc_salvage::{self as salvage, Consumer};

/// The most nodes that one search tries to compute.
const MAX_VISITS: usize = 48;
/// The most operations that one location repeats.
const MAX_STEPS: usize = 24;

/// What a [`Recomputer`] finds.
#[derive(Debug)]
pub struct Found {
    /// One for each fragment of the value; none if it cannot be had.
    pub locations: SmallVec<[Location; 1]>,
    /// The first later address at which the answer may be another.
    pub end: u64,
}

/// Searches the graph of one function.
pub struct Recomputer {
    /// Whether an entry value may be used. gdb misreads one in the frame of an inlined call.
    pub takes_entry_values: bool,
    /// Whether the debugger can compute with floats.
    pub takes_floats: bool,
    options: salvage::Options,
    built: Built,
}

impl Recomputer {
    /// For a machine with addresses of this width.
    pub fn new(address_bits: u32, big_endian: bool) -> Recomputer {
        let mut options = salvage::Options::new(address_bits);
        (options.consumer, options.big_endian) = (Consumer::Exact, big_endian);
        Recomputer {
            takes_entry_values: true,
            takes_floats: false,
            options,
            built: Built::default(),
        }
    }

    /// The location of a variable that equals each of these nodes. Of values side by side, each is found by itself.
    pub fn value(&mut self, graph: &Graph, places: &Places, nodes: &[Node], address: u64) -> Found {
        let halves =
            nodes.first().and_then(|&it| graph.halves(it)).filter(|_| !self.options.big_endian);
        let mut whole = self.find(graph, places, nodes, address, false, halves.is_none());
        let Some(halves) = halves.filter(|_| whole.locations.is_empty()) else { return whole };
        let mut offset = 0;
        for half in halves {
            let (found, bits) =
                (self.value(graph, places, &[half], address), graph.bits(half).into());
            whole.end = whole.end.min(found.end);
            whole.locations.extend(found.locations.into_iter().map(|it| {
                let own = it.expr.fragment().unwrap_or(Fragment { offset: 0, bits });
                Location {
                    expr: it
                        .expr
                        .with_fragment(Some(Fragment { offset: offset + own.offset, ..own })),
                    ..it
                }
            }));
            offset += bits;
        }
        whole
    }

    /// The location of a variable that is in memory where this node points.
    pub fn memory(&mut self, graph: &Graph, places: &Places, node: Node, address: u64) -> Found {
        self.find(graph, places, &[node], address, true, true)
    }

    fn find(
        &mut self,
        graph: &Graph,
        places: &Places,
        nodes: &[Node],
        address: u64,
        is_address: bool,
        may_compute: bool,
    ) -> Found {
        let mut change = u64::MAX;
        // A caller may not know the entry values, so they come last.
        let last = self.takes_entry_values.then_some((true, MAX_VISITS));
        let takes_floats = self.takes_floats;
        let rounds = [(false, 0), (false, MAX_VISITS)].into_iter().chain(last);
        for (on_entry, visits) in rounds.take(if may_compute { 3 } else { 1 }) {
            for &node in nodes {
                let (seen, plan) = Default::default();
                let mut search = Search {
                    graph,
                    places,
                    address,
                    on_entry,
                    takes_floats,
                    visits,
                    seen,
                    plan,
                    change,
                };
                let is_found = search.derive(node);
                change = search.change;
                if is_found && let Some(mut found) = self.build(node, search, is_address) {
                    // A recomputed location ends where the value gets a place of its own.
                    let starts = nodes.iter().filter_map(|&it| places.next(it, address, false));
                    let starts = starts.map(|it| it.code.start).filter(|&start| start > address);
                    found.end = found.end.min(if on_entry {
                        change
                    } else {
                        starts.min().unwrap_or(u64::MAX)
                    });
                    return found;
                }
            }
        }
        Found { locations: Locations::new(), end: change }
    }

    fn build(&mut self, node: Node, mut search: Search<'_>, is_address: bool) -> Option<Found> {
        let (graph, plan, mut end) = (search.graph, &std::mem::take(&mut search.plan), u64::MAX);
        let place = |node| {
            let place = search.place(node)?;
            end = end.min(place.code.end);
            Some(search.places.operand(place).clone())
        };
        let Recomputer { takes_floats, ref options, ref mut built, .. } = *self;
        let locations = Builder { graph, options, built, plan, takes_floats, place }
            .locations(node, is_address)?;
        Some(Found { locations, end })
    }
}

/// A depth-first search for formulas that compute a node from nodes that have places.
struct Search<'a> {
    graph: &'a Graph,
    places: &'a Places,
    address: u64,
    on_entry: bool,
    takes_floats: bool,
    /// How many more nodes may be tried.
    visits: usize,
    /// The nodes that were tried, or are being tried, and are not in the plan.
    seen: SmallVec<[Node; 16]>,
    plan: Plan,
    /// The first address at which a visited node gains or loses a place.
    change: u64,
}

impl<'a> Search<'a> {
    /// The node's place at the address.
    #[inline]
    fn place(&mut self, node: Node) -> Option<&'a Place> {
        self.place_of_kind(node, false)
            .or_else(|| self.on_entry.then(|| self.place_of_kind(node, true))?)
    }

    #[inline(always)]
    fn place_of_kind(&mut self, node: Node, on_entry: bool) -> Option<&'a Place> {
        let place = self.places.next(node, self.address, on_entry)?;
        let is_here = place.code.start <= self.address;
        self.change = self.change.min(if is_here { place.code.end } else { place.code.start });
        is_here.then_some(place)
    }

    #[inline]
    fn is_available(&mut self, node: Node) -> bool {
        self.graph.as_constant(node).is_some()
            || self.plan.iter().any(|&(step, _)| step == node)
            || self.place(node).is_some()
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
        for may_derive in [false, true] {
            for formula in self.graph.formulas(node) {
                let is_known = match formula.term.op {
                    Op::Other(_) => false,
                    Op::Float(_) => self.takes_floats,
                    _ => true,
                };
                if !is_known || formula.user.is_some_and(|user| self.place(user).is_none()) {
                    continue;
                }
                let mut get = |it| if may_derive { self.derive(it) } else { self.is_available(it) };
                if formula.term.operands().iter().all(|&it| get(it)) && self.plan.len() < MAX_STEPS
                {
                    self.seen.retain(|it| *it != node);
                    self.plan.push((node, formula.term));
                    return true;
                }
                self.plan.truncate(steps);
            }
        }
        false
    }
}
