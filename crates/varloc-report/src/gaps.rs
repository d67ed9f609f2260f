//! Finds why a variable has no location.
//!
//! Inside a block, the reason is the last thing that happened to the variable. At a block's start it
//! comes from the predecessors: if one still has the value, it is lost at this join, and otherwise
//! the reason is one of theirs. Back edges are left out, so that a loop's own variables are not yet
//! assigned at its top. The cause of a gap is therefore always on a path that leads to it.

use crate::listing::Listing;
use crate::model::{Block, Gap};
use std::ops::Range;
use varloc_ir::machine::{InstId, Operand};
use varloc_live::{End, LiveRange};
use varloc_llvm::mir::{DebugValue, Function};
use varloc_machine::{Role, Segment};

/// Explains the gaps of one function, a variable at a time.
pub(crate) struct Gaps<'f, 'a> {
    function: &'f Function<'a>,
    listing: &'f Listing,
    /// The analysis's blocks, in which calls that unwind and the paths of GPU lanes are edges.
    nodes: Vec<Node>,
    /// The nodes in reverse post-order.
    order: Vec<usize>,
    /// Of the current variable: what happens to it, in code order.
    events: Vec<Event>,
    /// Of the current variable: the ranks of the nodes that were swept, and what holds around them.
    swept: Range<usize>,
    entries: Vec<Gap>,
    exits: Vec<Exit>,
}

struct Node {
    insts: Range<usize>,
    listed: Range<usize>,
    /// The MIR block that it is part of; `None` for a path around code that a lane skips.
    block: Option<usize>,
    /// In code order.
    predecessors: Vec<usize>,
    /// Its place in reverse post-order.
    rank: usize,
}

#[derive(Clone, Copy)]
struct Event {
    inst: usize,
    /// The reason for a gap that follows.
    gap: Gap,
    /// Whether it is a debug value that names a value.
    assigns: bool,
}

#[derive(Clone, Copy)]
enum Exit {
    /// With the reason to give if the next block has no value even so, and no other way in.
    Located(Gap),
    Missing(Gap),
}

impl Exit {
    fn reason(self) -> Gap {
        let (Exit::Located(gap) | Exit::Missing(gap)) = self;
        gap
    }
}

impl<'f, 'a> Gaps<'f, 'a> {
    pub(crate) fn new(function: &'f Function<'a>, listing: &'f Listing) -> Self {
        let (blocks, segments) =
            (function.mir.blocks.values(), function.traced.graph.segments.values());
        let nodes = segments.iter().map(|segment| {
            let insts = segment.insts.clone();
            let block = blocks.partition_point(|it| it.instructions.range().end <= insts.start);
            let block = (block < blocks.len()).then_some(block);
            Node { listed: listing.indices(&insts), insts, block, predecessors: vec![], rank: 0 }
        });
        let mut nodes: Vec<_> = nodes.collect();
        for (from, segment) in segments.iter().enumerate() {
            for to in &segment.successors {
                nodes[to.index()].predecessors.push(from);
            }
        }
        let order = reverse_post_order(segments);
        order.iter().enumerate().for_each(|(rank, &node)| nodes[node].rank = rank);
        let (entries, exits) =
            (vec![Gap::Unassigned; nodes.len()], vec![Exit::Missing(Gap::Unassigned); nodes.len()]);
        Gaps { function, listing, nodes, order, events: Vec::new(), swept: 0..0, entries, exits }
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let mut blocks = self.listing.blocks(self.function);
        for node in &self.nodes {
            let Some(block) = node.block else { continue };
            if node.listed.start == blocks[block].start {
                let from = node.predecessors.iter().filter_map(|&it| self.nodes[it].block);
                blocks[block].predecessors.extend(from);
                blocks[block].predecessors.dedup();
            }
        }
        blocks
    }

    /// Cuts a variable's gaps into runs with one reason each, given its debug values and its ranges
    /// without regard to scope, since a value may be lost where its variable cannot be seen.
    pub(crate) fn explain(
        &mut self,
        gaps: &[Range<usize>],
        binds: &[InstId],
        ranges: &[LiveRange],
    ) -> Vec<(Range<usize>, Gap)> {
        let mut runs: Vec<(Range<usize>, Gap)> = Vec::new();
        let Some(last) = gaps.iter().flat_map(|it| self.nodes_of(it)).map(|it| it.rank).max()
        else {
            return runs;
        };
        self.find_events(binds, ranges);
        self.sweep(last, ranges);
        for gap in gaps {
            let mut next = self.events.partition_point(|it| self.effect_of(it) <= gap.start);
            for node in self.nodes_of(gap) {
                let mut start = gap.start.max(node.listed.start);
                let end = gap.end.min(node.listed.end);
                while start < end {
                    while self.events.get(next).is_some_and(|it| self.effect_of(it) <= start) {
                        next += 1;
                    }
                    let own = self.events[..next].last().filter(|it| it.inst >= node.insts.start);
                    let reason = own.map_or_else(|| self.entry(node), |event| event.gap);
                    let cut = self.events.get(next).map_or(end, |it| end.min(self.effect_of(it)));
                    match runs.last_mut() {
                        Some((run, same)) if run.end == start && *same == reason => run.end = cut,
                        _ => runs.push((start..cut, reason)),
                    }
                    start = cut;
                }
            }
        }
        runs
    }

    fn find_events(&mut self, binds: &[InstId], ranges: &[LiveRange]) {
        let (function, listing) = (self.function, self.listing);
        let last = listing.instructions.len().saturating_sub(1);
        let near = |inst| listing.index(inst).min(last);
        self.events.clear();
        self.events.extend(binds.iter().map(|&inst| {
            let value = DebugValue::read(function.mir, inst);
            Event {
                inst: inst.index(),
                gap: Gap::Dropped { instruction: Some(near(inst.index())) },
                assigns: value.is_some_and(|it| !it.operands.contains(&Operand::NoRegister)),
            }
        }));
        self.events.extend(ranges.iter().filter_map(|range| {
            let (End::Overwritten(by) | End::Unbound(by)) = range.reason else { return None };
            let inst = InstId::new(by.index());
            function.mir.instructions.get(inst)?;
            let (at, gap) = match range.reason {
                // The IR has an assignment before this instruction, which the MIR lacks.
                End::Unbound(_) => (
                    inst.index().saturating_sub(1),
                    Gap::Dropped { instruction: Some(near(inst.index())) },
                ),
                _ => (inst.index(), Gap::Overwritten { instruction: near(inst.index()) }),
            };
            let event = Event { inst: at, gap, assigns: false };
            (function.code()[inst].role != Role::Assignment).then_some(event)
        }));
        self.events.sort_by_key(|event| event.inst);
    }

    /// Works out what holds around each node, from the variable's first event to the `last` rank.
    fn sweep(&mut self, last: usize, ranges: &[LiveRange]) {
        let mut located: Vec<_> = ranges.iter().map(|it| self.listing.covered(it)).collect();
        located.sort_by_key(|run| run.start);
        // Fragments overlap, so each run is made to reach as far as any before it.
        (1..located.len())
            .for_each(|at| located[at].end = located[at].end.max(located[at - 1].end));
        let is_located = |at: usize| {
            let before = &located[..located.partition_point(|run| run.start <= at)];
            before.last().is_some_and(|run| at < run.end)
        };
        let rank_of = |event: &Event| {
            let node = self.nodes.partition_point(|it| it.insts.end <= event.inst);
            self.nodes.get(node).map_or(0, |it| it.rank)
        };
        self.swept = self.events.iter().map(rank_of).min().unwrap_or(0)..last + 1;
        for rank in self.swept.clone() {
            let node = &self.nodes[self.order[rank]];
            let entry = self.merge(node);
            let events = &self.events[..self.events.partition_point(|it| it.inst < node.insts.end)];
            let own = events.last().filter(|it| it.inst >= node.insts.start);
            self.exits[rank] = match own {
                Some(event) if self.effect_of(event) >= node.listed.end => match event.assigns {
                    true => Exit::Located(event.gap),
                    false => Exit::Missing(event.gap),
                },
                None if node.listed.is_empty() => entry,
                _ if is_located(node.listed.end - 1) => {
                    Exit::Located(Gap::Overwritten { instruction: node.listed.end - 1 })
                }
                _ => Exit::Missing(own.map_or(entry.reason(), |it| it.gap)),
            };
            self.entries[rank] = entry.reason();
        }
    }

    /// What the forward edges bring to a node. The last in code order is preferred, for long runs.
    fn merge(&self, node: &Node) -> Exit {
        let mut merged = Exit::Missing(Gap::Unassigned);
        for &from in &node.predecessors {
            let rank = self.nodes[from].rank;
            match self.exits[rank] {
                _ if !(self.swept.start..node.rank).contains(&rank) => {}
                Exit::Located(_) if node.predecessors.len() > 1 => {
                    return Exit::Located(Gap::LostAtJoin { block: node.block.unwrap_or(0) });
                }
                Exit::Missing(Gap::Unassigned) => {}
                exit => merged = exit,
            }
        }
        merged
    }

    fn entry(&self, node: &Node) -> Gap {
        if self.swept.contains(&node.rank) { self.entries[node.rank] } else { Gap::Unassigned }
    }

    /// The first listed instruction that sees an event.
    fn effect_of(&self, event: &Event) -> usize {
        self.listing.index(event.inst + 1)
    }

    fn nodes_of(&self, run: &Range<usize>) -> &[Node] {
        let nodes = &self.nodes[self.nodes.partition_point(|it| it.listed.end <= run.start)..];
        &nodes[..nodes.partition_point(|it| it.listed.start < run.end)]
    }
}

/// Blocks that the entry does not reach come first, since they may lead into the others.
fn reverse_post_order(segments: &[Segment]) -> Vec<usize> {
    let successors = |node: usize| segments[node].successors.iter().rev();
    let mut seen = vec![false; segments.len()];
    let mut order = Vec::new();
    for root in 0..seen.len() {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut stack = vec![(root, successors(root))];
        while let Some((node, rest)) = stack.last_mut() {
            match rest.map(|it| it.index()).find(|&it| !std::mem::replace(&mut seen[it], true)) {
                Some(next) => stack.push((next, successors(next))),
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
    }
    order.reverse();
    order
}
