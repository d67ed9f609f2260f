//! Finds the value of each variable at each point of the unoptimized function.
//!
//! **State.** A variable has a set of values, all of them equal to it. After an assignment the set
//! has one member. [`History`] says which assignment or join gives the set at a point.
//!
//! **Meet.** A value is in the set at a join if it is on every edge into it. A parameter of that
//! block is, if every edge passes it one of the variable's values. At the end of an `if`, so is the
//! `select` that its condition makes between the two arms' values. Edges not yet visited are ignored,
//! and a join with a back edge also meets its own earlier state, so the iteration ends.

use crate::assignments::{Assignment, Content, Local};
use crate::control::{Control, Join};
use crate::points::Point;
use crate::values::Values;
use cranelift_codegen::ir;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_expr::Fragment;
use varloc_source::{Block, History, Instant, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableValue {
    Node(Node, Holder),
    /// At an offset in a slot.
    Slot(ir::StackSlot, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Itself,
    /// The memory at this offset from where the node points.
    Memory(i32),
}

impl VariableValue {
    pub(crate) fn node(&self) -> Option<Node> {
        if let VariableValue::Node(node, _) = *self { Some(node) } else { None }
    }
}

type VariableValues = SmallVec<[VariableValue; 2]>;

/// A variable, or a part of it that is assigned by itself.
pub(crate) struct Piece {
    pub(crate) local: Local,
    pub(crate) fragment: Option<Fragment>,
    /// By their points.
    events: SmallVec<[Event; 1]>,
}

#[derive(Clone, Copy)]
struct Event {
    local: Local,
    before: Point,
    fragment: Option<Fragment>,
    value: Option<VariableValue>,
    is_certain: bool,
}

/// A piece's values while they stay the same.
pub(crate) struct Span {
    pub(crate) instants: Range<Instant>,
    pub(crate) values: VariableValues,
    /// Whether the piece has them before the function's first instruction.
    pub(crate) is_initial: bool,
}

/// The pieces of all variables.
pub(crate) fn pieces(all: &[Assignment], control: &Control<'_>, classes: &Values) -> Vec<Piece> {
    let events = all.iter().filter_map(|&Assignment { local, content, before, is_certain }| {
        let node = |value, holder| classes.node(value).map(|it| VariableValue::Node(it, holder));
        let (fragment, value) = match content {
            Content::Value(value) => (None, node(value, Holder::Itself)),
            Content::Part { byte, value } => {
                let bits = classes.node(value).map(|it| classes.graph.bits(it).into());
                let part = bits.map(|bits| Fragment { offset: u64::from(byte) * 8, bits });
                (part, node(value, Holder::Itself))
            }
            Content::Slot { slot, offset } => (None, Some(VariableValue::Slot(slot, offset))),
            Content::Behind { pointer, offset } => (None, node(pointer, Holder::Memory(offset))),
            Content::Unknown => (None, None),
        };
        Some(Event { local, before: control.points.before(before)?, fragment, value, is_certain })
    });
    let mut events: Vec<_> = events.collect();
    events.sort_by_key(|it| (it.local, it.before));

    let mut pieces = Vec::new();
    for events in events.chunk_by(|a, b| a.local == b.local) {
        let mut fragments: SmallVec<[_; 4]> = events.iter().map(|it| it.fragment).collect();
        fragments.sort_by_key(|it| it.map(|it| (it.offset, it.bits)));
        fragments.dedup();
        pieces.extend(fragments.into_iter().map(|fragment| {
            let touches =
                |it: &&Event| fragment.zip(it.fragment).is_none_or(|(a, b)| a.overlaps(b));
            let own = events
                .iter()
                .filter(touches)
                .map(|&it| Event { value: it.value.filter(|_| it.fragment == fragment), ..it });
            Piece { local: events[0].local, fragment, events: own.collect() }
        }));
    }
    pieces
}

/// The sets of a piece's events, and then of its joins. Its history has their numbers for nodes.
struct Sets {
    history: History,
    /// `None` until one is visited.
    all: SmallVec<[Option<VariableValues>; 2]>,
}

impl Sets {
    fn get(&self, number: Option<Node>) -> Option<&[VariableValue]> {
        number.map_or(Some(&[]), |it| self.all[it.index()].as_deref())
    }
}

impl Piece {
    pub(crate) fn solve(&self, control: &Control<'_>, classes: &mut Values) -> SmallVec<[Span; 1]> {
        let place = |event: &Event| {
            let point = varloc_source::Point::new(2 * event.before.index());
            (control.points.data[event.before].block, point)
        };
        let assignments = self.events.iter().map(place).enumerate().map(|(at, (block, point))| {
            varloc_source::Assignment { block, point, value: Some(Node::new(at)) }
        });
        // What is not known at once, each with its block.
        let mut open = Vec::<(Block, usize)>::new();
        let history =
            History::new(&control.flow, &assignments.collect::<SmallVec<[_; 2]>>(), |join| {
                open.push((join, self.events.len() + open.len()));
                Node::new(self.events.len() + open.len() - 1)
            });
        let known =
            self.events.iter().map(|it| it.is_certain.then(|| it.value.into_iter().collect()));
        let mut sets = Sets { history, all: known.chain(open.iter().map(|_| None)).collect() };
        let doubtful = self.events.iter().enumerate().filter(|(_, it)| !it.is_certain);
        open.extend(doubtful.map(|(at, event)| (place(event).0, at)));
        open.sort_by_key(|&(block, _)| block);

        let has_back_edge = |block| control.flow.predecessors(block).last() >= Some(&block);
        let has_loops = open.iter().any(|it| has_back_edge(it.0));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(block, number) in &open {
                let mut set = match self.events.get(number) {
                    None => meet(&control.joins[block], control, &sets, classes),
                    Some(event) => {
                        let follows = number > 0 && self.events[number - 1].before == event.before;
                        let earlier = match follows {
                            true => Some(Node::new(number - 1)),
                            false => sets.history.before(&control.flow, block, place(event).1),
                        };
                        let old = sets.get(earlier).unwrap_or_default();
                        let is_same = event.value.is_some_and(|it| old.contains(&it));
                        if is_same { old.into() } else { SmallVec::new() }
                    }
                };
                if let (true, Some(old)) = (has_back_edge(block), &sets.all[number]) {
                    set = old.iter().copied().filter(|it| set.contains(it)).collect();
                }
                changed |= has_loops && sets.all[number].as_ref() != Some(&set);
                sets.all[number] = Some(set);
            }
        }

        let start = control.instant(Point::new(0));
        let spans = sets.history.spans().map(|(instants, number)| Span {
            is_initial: instants.contains(&start),
            instants,
            values: sets.get(Some(number)).unwrap_or_default().into(),
        });
        let mut spans: SmallVec<[_; 1]> = spans.collect();
        spans.dedup_by(|next, last| {
            let continues = last.instants.end == next.instants.start && last.values == next.values;
            last.instants.end = if continues { next.instants.end } else { last.instants.end };
            continues
        });
        spans
    }
}

fn meet(join: &Join, control: &Control<'_>, sets: &Sets, classes: &mut Values) -> VariableValues {
    let leaving = |from| sets.get(sets.history.at_end(&control.flow, from));
    let arriving = join.edges.iter().filter_map(|edge| {
        let mut all = VariableValues::new();
        for &value in leaving(edge.from)? {
            let VariableValue::Node(node, holder) = value else {
                all.push(value);
                continue;
            };
            // The edge gives the block's own parameters new values.
            let kept = join.parameters.binary_search(&node).is_err().then_some(node);
            for each in edge.parameters(node).chain(kept).map(|it| VariableValue::Node(it, holder))
            {
                all.extend((!all.contains(&each)).then_some(each));
            }
        }
        Some(all)
    });
    let common = arriving.reduce(|mut common, next| {
        common.retain(|it| next.contains(it));
        common
    });
    let mut common = common.unwrap_or_default();
    if let (Some(condition), [first, second]) = (join.condition, &join.edges[..])
        && let [Some(ones), Some(others)] = [first, second].map(|edge| leaving(edge.from))
        && !ones.iter().any(|it| others.contains(it))
        && let (Some(&VariableValue::Node(one, holder)), Some(&VariableValue::Node(other, same))) =
            (ones.first(), others.first())
        && holder == same
    {
        common.extend(
            classes.choice([condition, one, other]).map(|it| VariableValue::Node(it, holder)),
        );
    }
    common
}
