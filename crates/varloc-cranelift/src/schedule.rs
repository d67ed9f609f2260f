//! Assigns each machine instruction a point of the unoptimized function, which decides its line and
//! the values of its variables.
//!
//! Instructions with side effects (calls, loads, stores, traps and branches) stay in order, and
//! keep their own points. The optimizer moves everything else to its first use, or out of a loop.
//! Such an instruction gets a point between those of the side effects around it. Those that the source
//! has there too share out their own points, in order, and the others go with the code that follows.
//! So each statement keeps as much code as it has there, and stepping through a block never goes
//! backwards in the source.

use crate::code::Code;
use crate::compile::{Compiled, is_movable};
use crate::points::Point;
use crate::values::Values;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Inst};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourcePoint {
    Prologue,
    At(Point),
    /// Values are as at this point, but memory may not be.
    Moved(Point),
    Unknown,
}

impl SourcePoint {
    pub(crate) fn point(self) -> Option<Point> {
        if let SourcePoint::At(point) | SourcePoint::Moved(point) = self {
            Some(point)
        } else {
            None
        }
    }
}

/// The source point of each machine instruction.
pub(crate) fn schedule(compiled: &Compiled<'_>, code: &Code, classes: &Values) -> Vec<SourcePoint> {
    let mut has_code = SecondaryMap::<Inst, bool>::new();
    has_code.resize(compiled.optimized.dfg.num_insts());
    code.instructions.iter().filter_map(|it| it.origin).for_each(|inst| has_code[inst] = true);
    let mut points = SecondaryMap::new();
    points.resize(compiled.optimized.dfg.num_insts());
    for block in compiled.optimized.layout.blocks() {
        place_block(compiled, classes, block, &has_code, &mut points);
    }

    let own = |at: usize| code.instructions[at].origin.and_then(|inst| points[inst]);
    let mut source_points: Vec<_> = (0..code.instructions.len())
        .map(|at| own(at).map_or(SourcePoint::Unknown, SourcePoint::At))
        .collect();
    source_points[..prologue_length(code)].fill(SourcePoint::Prologue);

    // The allocator's moves go with the code after them, or else with the branch that leads there.
    for block in code.blocks.values() {
        let own = &mut source_points[block.instructions.clone()];
        let Some(mut last) = own.iter().copied().find(|&it| it != SourcePoint::Unknown) else {
            continue;
        };
        for source_point in own {
            last = if *source_point == SourcePoint::Unknown { last } else { *source_point };
            *source_point = last;
        }
    }
    for block in code.blocks.values() {
        let last = |&from| source_points[code.blocks[from].instructions.end - 1];
        let mut arriving = block.predecessors.iter().map(last);
        if source_points[block.instructions.start] == SourcePoint::Unknown
            && let Some(first) = arriving.next()
            && arriving.all(|other| other == first)
        {
            source_points[block.instructions.clone()].fill(first);
        }
    }

    // What is left are moves before a jump that became a fall-through. Code is in reverse
    // post-order, so they never fall into the header of their own loop, unless that is where the
    // cold code starts.
    let function = compiled.optimized;
    let first_cold = code.instructions.iter().position(|instruction| {
        let block = instruction.origin.and_then(|it| function.layout.inst_block(it));
        block.is_some_and(|block| function.is_effectively_cold(block))
    });
    let first_cold = first_cold.map(|at| code.instructions[at].block);
    for (id, block) in code.blocks.iter().rev() {
        if let [next] = block.successors[..]
            && source_points[block.instructions.start] == SourcePoint::Unknown
            && next.index() == id.index() + 1
            && Some(next) != first_cold
        {
            let following = source_points[block.instructions.end];
            source_points[block.instructions.clone()].fill(following);
        }
    }
    source_points
}

/// The number of instructions before the first that has an origin, or before the first loop header.
fn prologue_length(code: &Code) -> usize {
    let length = code.instructions.iter().take_while(|it| it.origin.is_none()).count();
    let is_in_body = |&block: &_| code.blocks[block].instructions.end > length;
    let head = code.blocks.values().iter().find(|it| it.predecessors.iter().any(is_in_body));
    head.map_or(length, |head| head.instructions.start.min(length))
}

fn place_block(
    compiled: &Compiled<'_>,
    classes: &Values,
    block: Block,
    has_code: &SecondaryMap<Inst, bool>,
    placed: &mut SecondaryMap<Inst, Option<Point>>,
) {
    let Compiled { unoptimized, optimized, points, origins, .. } = compiled;
    let Some(own_block) = points.block(block) else { return };
    let mut source = points.of_block(own_block).peekable();
    let (mut movable, mut computed) =
        (SmallVec::<[Inst; 16]>::new(), FxHashMap::<Node, Point>::default());
    for inst in optimized.layout.block_insts(block) {
        let own = origins[inst].filter(|&it| points.data[it].block == own_block);
        let Some(effect) = own.filter(|_| !is_movable(&optimized.dfg, inst)) else {
            movable.extend(has_code[inst].then_some(inst));
            continue;
        };
        // Where, since the last effect, the source first computes each class.
        computed.clear();
        while let Some(point) = source.next_if(|&point| point <= effect) {
            let results = unoptimized.dfg.inst_results(points.data[point].inst);
            if let Some(node) =
                results.first().filter(|_| !movable.is_empty()).and_then(|&it| classes.node(it))
            {
                computed.entry(node).or_insert(point);
            }
        }
        let wanted = movable.iter().map(|&inst| {
            computed.get(&classes.node(*optimized.dfg.inst_results(inst).first()?)?).copied()
        });
        let wanted: SmallVec<[_; 8]> = wanted.collect();
        let mut granted: SmallVec<[_; 8]> = wanted.iter().flatten().copied().collect();
        granted.sort_unstable();
        let mut next = effect;
        for (inst, point) in movable.drain(..).zip(wanted).rev() {
            next = point.and_then(|_| granted.pop()).unwrap_or(next);
            placed[inst] = Some(next);
        }
        placed[inst] = Some(effect);
    }
}

/// For a host that keeps Cranelift's source locations: gives each instruction the point that its source
/// location stands for, in place of its scheduled one.
pub(crate) fn keep_own_points(compiled: &Compiled<'_>, code: &Code, scheduled: &mut [SourcePoint]) {
    for block in code.blocks.values() {
        // Code with no source location is counted with the code before it.
        let mut last = None;
        for at in block.instructions.clone() {
            let own = code.instructions[at].origin.and_then(|it| compiled.origins[it]);
            last = own.or(last);
            let is_in_place = own.map_or(SourcePoint::Prologue, SourcePoint::At) == scheduled[at];
            if !is_in_place {
                scheduled[at] = last.map_or(SourcePoint::Unknown, SourcePoint::Moved);
            }
        }
    }
}
