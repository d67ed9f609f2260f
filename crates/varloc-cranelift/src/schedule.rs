//! Gives each machine instruction a point of the source, which has its line and its variables.
//!
//! Effects (calls, loads, stores, traps and branches) stay in order, and keep their own points. The
//! optimizer moves everything else to its first use, or out of a loop. Such an instruction gets a
//! point between those of the effects around it: its own if that keeps the points in order, and
//! otherwise that of the code that follows. So a debugger never sees time run backwards.

use crate::compile::{Compiled, floats};
use crate::graph::{Graph, Node};
use crate::points::Point;
use crate::x86::Code;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Inst};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Prologue,
    At(Point),
    Unknown,
}

/// One moment for each instruction.
pub(crate) fn schedule(compiled: &Compiled<'_>, code: &Code, graph: &Graph) -> Vec<Moment> {
    let mut has_code = SecondaryMap::<Inst, bool>::new();
    code.instructions.iter().filter_map(|it| it.origin).for_each(|inst| has_code[inst] = true);
    let mut points = SecondaryMap::new();
    for block in compiled.optimized.layout.blocks() {
        place_block(compiled, graph, block, &has_code, &mut points);
    }

    let own = |at: usize| code.instructions[at].origin.and_then(|inst| points[inst]);
    let mut moments: Vec<_> = (0..code.instructions.len())
        .map(|at| own(at).map_or(Moment::Unknown, Moment::At))
        .collect();
    moments[..prologue_length(code)].fill(Moment::Prologue);

    // The allocator's moves go with the code after them, or else with the branch that leads there.
    for block in code.blocks.values() {
        let own = &mut moments[block.instructions.clone()];
        let Some(mut last) = own.iter().copied().find(|&it| it != Moment::Unknown) else {
            continue;
        };
        for moment in own {
            last = if *moment == Moment::Unknown { last } else { *moment };
            *moment = last;
        }
    }
    for block in code.blocks.values() {
        let last = |&from| moments[code.blocks[from].instructions.end - 1];
        let mut arriving = block.predecessors.iter().map(last);
        if moments[block.instructions.start] == Moment::Unknown
            && let Some(first) = arriving.next()
            && arriving.all(|other| other == first)
        {
            moments[block.instructions.clone()].fill(first);
        }
    }

    // What is left are moves before a jump that fell away. Code is in reverse post-order, so they
    // never fall into the head of their own loop, unless that is where the cold code starts.
    let function = compiled.optimized;
    let first_cold = code.instructions.iter().position(|instruction| {
        let block = instruction.origin.and_then(|it| function.layout.inst_block(it));
        block.is_some_and(|block| function.is_effectively_cold(block))
    });
    let first_cold = first_cold.map(|at| code.instructions[at].block);
    for (id, block) in code.blocks.iter().rev() {
        if let [next] = block.successors[..]
            && moments[block.instructions.start] == Moment::Unknown
            && next.index() == id.index() + 1
            && Some(next) != first_cold
        {
            let following = moments[block.instructions.end];
            moments[block.instructions.clone()].fill(following);
        }
    }
    moments
}

/// The instructions before the first that has an origin, short of the head of a loop.
fn prologue_length(code: &Code) -> usize {
    let length = code.instructions.iter().take_while(|it| it.origin.is_none()).count();
    let is_in_body = |&block: &_| code.blocks[block].instructions.end > length;
    let head = code.blocks.values().iter().find(|it| it.predecessors.iter().any(is_in_body));
    head.map_or(length, |head| head.instructions.start.min(length))
}

fn place_block(
    compiled: &Compiled<'_>,
    graph: &Graph,
    block: Block,
    has_code: &SecondaryMap<Inst, bool>,
    placed: &mut SecondaryMap<Inst, Option<Point>>,
) {
    let Compiled { built, optimized, points, origins, .. } = compiled;
    let mut source = points.of_block(block).peekable();
    let mut floating = Vec::new();
    for inst in optimized.layout.block_insts(block) {
        let own = origins[inst].filter(|&it| points.data[it].block == block);
        let Some(effect) = own.filter(|_| !floats(&optimized.dfg, inst)) else {
            floating.extend(has_code[inst].then_some(inst));
            continue;
        };
        // Where, since the last effect, the source first computes each class.
        let mut computed = FxHashMap::<Node, Point>::default();
        while let Some(point) = source.next_if(|&point| point <= effect) {
            let results = built.dfg.inst_results(points.data[point].inst);
            if let Some(node) = results.first().and_then(|&it| graph.node(it)) {
                computed.entry(node).or_insert(point);
            }
        }
        let wanted = floating.iter().map(|&inst| {
            computed.get(&graph.node(*optimized.dfg.inst_results(inst).first()?)?).copied()
        });
        let granted = longest_ordered(&wanted.collect::<Vec<_>>());
        let mut next = effect;
        for (inst, point) in floating.drain(..).zip(granted).rev() {
            next = point.unwrap_or(next);
            placed[inst] = Some(next);
        }
        placed[inst] = Some(effect);
    }
}

/// Keeps as many of the points as can stay in order.
fn longest_ordered(wanted: &[Option<Point>]) -> Vec<Option<Point>> {
    // The index at which the best run of each length ends, and what precedes each index in its run.
    let mut ends = Vec::<usize>::new();
    let mut previous = vec![None; wanted.len()];
    for (index, point) in wanted.iter().enumerate().filter(|(_, point)| point.is_some()) {
        let length = ends.partition_point(|&end| wanted[end] <= *point);
        previous[index] = ends[..length].last().copied();
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let mut granted = vec![None; wanted.len()];
    for index in std::iter::successors(ends.last().copied(), |&index| previous[index]) {
        granted[index] = wanted[index];
    }
    granted
}
