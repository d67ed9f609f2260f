//! Which value a variable has at each point: SSA form for one variable, with a phi wherever paths
//! that may disagree meet, whether or not any code reads it.
//!
//! The values are kept in the order of a walk of the dominator tree, so the one at a point is the
//! last before it. The cost is that of the assignments and phis, and not of the function.

use crate::{Block, Flow, Node};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::ops::Range;
use varloc_core::define_id;

define_id! {
    /// A point of the unoptimized function. Those of a block are in the order in which they run.
    pub struct Point;
}

/// A point, in an order in which a variable keeps each value for a run of them. That is the order of a
/// walk of the dominator tree, and mostly that of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(u64);

impl Instant {
    /// No later than any other.
    pub const MIN: Instant = Instant(0);
    /// Later than that of any point.
    pub const MAX: Instant = Instant(u64::MAX);

    fn new(place: u32, point: u32) -> Instant {
        Instant(u64::from(place) << 32 | u64::from(point))
    }
}

impl Flow {
    /// The instant just before a point of a block.
    pub fn instant(&self, block: Block, point: Point) -> Instant {
        Instant::new(self.subtree(block).start, point.index() as u32)
    }
}

/// A variable gets a value.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    /// The point's block.
    pub block: Block,
    /// The value holds after this point.
    pub point: Point,
    /// `None` if it is not known.
    pub value: Option<Node>,
}

/// One variable's value at every point.
#[derive(Default)]
pub struct History {
    steps: SmallVec<[Step; 2]>,
}

/// From a point of the block at a place in the walk, on.
#[derive(Clone, Copy)]
struct Step {
    place: u32,
    point: u32,
    value: Option<Node>,
}

impl History {
    /// `phi` makes a node for the variable's value at the start of a block. Its operands are the
    /// values [at the ends](Self::at_end) of that block's predecessors.
    pub fn new(
        flow: &Flow,
        assignments: &[Assignment],
        mut phi: impl FnMut(Block) -> Node,
    ) -> History {
        let step = |block, point, value| {
            let subtree = flow.subtree(block);
            (Step { place: subtree.start, point, value }, subtree.end)
        };
        let assigned =
            assignments.iter().map(|it| step(it.block, it.point.index() as u32 + 1, it.value));
        let mut starts: SmallVec<[_; 4]> = assigned.collect();
        starts.extend(joins(flow, assignments).into_iter().map(|it| step(it, 0, Some(phi(it)))));
        starts.sort_by_key(|(it, _)| (it.place, it.point));

        let (mut steps, mut open) = (SmallVec::new(), SmallVec::<[(u32, Option<Node>); 4]>::new());
        for next in starts.into_iter().map(Some).chain([None]) {
            let is_over = |it: &(u32, _)| next.is_none_or(|(step, _)| it.0 <= step.place);
            while let Some(&(place, _)) = open.last().filter(|it| is_over(it)) {
                open.pop();
                steps.push(Step { place, point: 0, value: open.last().and_then(|it| it.1) });
            }
            if let Some((step, end)) = next {
                if open.last().is_some_and(|it| it.0 == end) {
                    open.pop();
                }
                open.push((end, step.value));
                steps.push(step);
            }
        }
        History { steps }
    }

    /// The value just before a point of a block, unless some path there has not assigned one.
    #[inline]
    pub fn before(&self, flow: &Flow, block: Block, point: Point) -> Option<Node> {
        let key = (flow.subtree(block).start, point.index() as u32);
        let count = self.steps.partition_point(|it| (it.place, it.point) <= key);
        self.steps[..count].last()?.value
    }

    /// Each known value, with the instants at which the variable has it, in order.
    pub fn spans(&self) -> impl Iterator<Item = (Range<Instant>, Node)> {
        let instant = |it: &Step| Instant::new(it.place, it.point);
        let spans =
            self.steps.windows(2).map(move |it| (instant(&it[0])..instant(&it[1]), it[0].value));
        spans.filter(|it| !it.0.is_empty()).filter_map(|(instants, value)| Some((instants, value?)))
    }

    /// The value after all of a block.
    pub fn at_end(&self, flow: &Flow, block: Block) -> Option<Node> {
        self.before(flow, block, Point::new(u32::MAX as usize))
    }
}

/// The blocks that need a phi. Some path without any assignment leads to each block that the
/// assignments' common dominator does not dominate, so those are left out.
fn joins(flow: &Flow, assignments: &[Assignment]) -> BTreeSet<Block> {
    let mut pending: SmallVec<[_; 8]> = assignments.iter().map(|it| it.block).collect();
    pending.dedup();
    let mut found = BTreeSet::new();
    let Some(root) = pending.iter().copied().rev().reduce(|a, b| flow.common_dominator(a, b))
    else {
        return found;
    };
    while let Some(block) = pending.pop() {
        let inside = (block != root).then(|| flow.frontier(block)).into_iter().flatten().copied();
        pending.extend(
            inside.filter(|&it| it != root && flow.dominates(root, it) && found.insert(it)),
        );
    }
    found
}
