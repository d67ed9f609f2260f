//! Decides which rows of the line table get `is_stmt`.

use super::Code;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_ir::machine::{BlockId, InstId};

/// The instructions that stand for one source construct, and the rank that won them the place.
struct Atom {
    rank: u8,
    marked: SmallVec<[InstId; 2]>,
}

/// The key instructions: every call, and those of the best rank in each group that the front end
/// marked. Each mark floats up to the start of its run of instructions on one line, but not past a
/// call or the mark of another group.
pub(super) fn keys(code: &Code<'_>) -> FixedBitSet {
    let mut keys = FixedBitSet::with_capacity(code.mir.instructions.len());
    let mut atoms = FxHashMap::<_, Atom>::default();
    atoms.reserve(code.mir.instructions.len() / 8);
    for (block, _) in code.mir.blocks.iter() {
        let mut run_start: Option<InstId> = None;
        let mut run_group = None;
        for instruction in code.real_instructions(block) {
            let Some(location) = code.location(instruction).filter(|it| it.line != 0) else {
                continue;
            };
            if run_start.and_then(|start| code.line(start)) != Some(location.line) {
                (run_start, run_group) = (Some(instruction), None);
            }
            if code.is_call(instruction) {
                keys.extend(run_start.map(InstId::index));
                (run_start, run_group) = (None, None);
            }
            let (group, rank) = (location.atom_group, location.atom_rank);
            if group == 0 || rank == 0 {
                continue;
            }
            if run_group.is_some_and(|other| other != group) {
                (run_start, run_group) = (Some(instruction), Some(group));
            }
            let atom = atoms
                .entry((location.inlined_at, group))
                .or_insert(Atom { rank, marked: SmallVec::new() });
            if rank < atom.rank {
                atom.marked.clear();
            } else if rank > atom.rank && !atom.marked.is_empty() {
                continue;
            }
            if let Some(start) = run_start {
                atom.rank = rank;
                atom.marked.push(start);
                run_group = Some(group);
            }
        }
    }
    keys.extend(atoms.values().flat_map(|atom| &atom.marked).map(|it| it.index()));
    keys
}

/// The first instruction with a line of each block that some edge reaches from another line. It
/// starts a statement even if the code laid out before it has the same line.
pub(super) fn jumped_to(code: &Code<'_>) -> FixedBitSet {
    let has_line = |&instruction: &InstId| code.line(instruction).is_some();
    // A debug instruction that comes first takes the mark, and makes no row of it.
    let first = |(block, _)| code.mir.block_instructions(block).find(has_line);
    let firsts: Vec<_> = code.mir.blocks.iter().map(first).collect();
    let mut marked = FixedBitSet::with_capacity(code.mir.instructions.len());
    let mut mark_edge = |from: Option<InstId>, to: BlockId| {
        let first = firsts[to.index()];
        if first.and_then(|it| code.line(it)) != from.and_then(|it| code.line(it)) {
            marked.extend(first.map(InstId::index));
        }
    };
    for (block, successors) in code.successors.iter() {
        let mut backwards = code.real_instructions(block).filter(has_line).rev();
        let last = backwards.next();
        let mut branches =
            code.real_instructions(block).rev().map(|it| (it, code.branch_target(it)));
        match (branches.next(), branches.next()) {
            // The second of two branches has its own line.
            (Some((second, Some(otherwise))), Some((_, Some(taken)))) if last == Some(second) => {
                mark_edge(last, otherwise);
                mark_edge(backwards.next(), taken);
            }
            _ => successors.iter().for_each(|&successor| mark_edge(last, successor)),
        }
    }
    marked
}
