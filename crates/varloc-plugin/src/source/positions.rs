//! Finds the positions of the optimized IR that each machine instruction is at.
//!
//! An instruction that the back end has moved past a call, or into a later block, is both where it
//! was and where it is. A call that it has merged from several is at all of them.

use super::objects::Object;
use super::plan::{Plan, Position};
use crate::request::Names;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{BlockId, IdVec, InstId};
use varloc_ir::Escaped;
use varloc_ir::machine::MemoryBase;
use varloc_llvm::mir::Function;
use varloc_machine::Role;
use varloc_source::Block;

/// A call that may be at more positions than this is at none.
const MAX_CANDIDATES: usize = 64;
/// How far from a store the instructions are that may have changed places with it.
const MAX_DISTANCE: usize = 48;

/// What LLVM has kept of the IR in a machine function.
#[derive(Default)]
pub(crate) struct Tags<'a> {
    /// The register of a call's argument, by its number.
    pub(crate) argument_registers: FxHashMap<(InstId, u32), &'a str>,
    pub(crate) positions: IdVec<InstId, Option<u32>>,
    pub(crate) blocks: IdVec<BlockId, Option<u32>>,
    /// The globals that the code refers to, by the numbers of their names.
    pub(crate) globals: FxHashSet<u32>,
}

pub(super) type Positions = SmallVec<[Position; 2]>;

/// An instruction that has code.
pub(super) struct Located {
    pub(super) inst: InstId,
    pub(super) positions: Positions,
    /// The objects to which a store has changed places with it.
    pub(super) unsettled: SmallVec<[Object; 2]>,
    pub(super) is_call: bool,
    pub(super) starts_block: bool,
    /// Whether it has positions of its own, even if that is none.
    is_known: bool,
}

pub(super) fn find(
    function: &Function<'_>,
    plan: &Plan,
    tags: &Tags<'_>,
    names: &Names,
) -> Vec<Located> {
    let (code, blocks) = (function.code(), &function.traced.function.blocks);
    let tag = |inst: InstId| {
        tags.positions[inst]
            .map(|it| Position::new(it as usize))
            .filter(|it| it.index() < plan.positions.len())
    };
    let mut is_claimed = IdVec::<Position, _>::from(vec![false; plan.positions.len()]);
    code.iter()
        .filter(|it| code.call(it.0).is_some())
        .filter_map(|it| tag(it.0))
        .for_each(|it| is_claimed[it] = true);
    let unclaimed: Vec<_> =
        plan.positions.iter().filter(|it| it.1.callee.is_some() && !is_claimed[it.0]).collect();

    let mut all = Vec::with_capacity(code.len());
    let mut runs = IdVec::<BlockId, _>::default();
    for (block, _) in blocks.iter() {
        let first = all.len();
        for inst in
            function.traced.function.instructions(block).filter(|&it| code[it].role == Role::Code)
        {
            let (mut positions, call): (Positions, _) =
                (tag(inst).into_iter().collect(), code.call(inst));
            if let Some(call) = call.filter(|it| positions.is_empty() && !it.shares_frame) {
                let name = |it: Option<u32>| {
                    it.and_then(|it| names.get(it).ok()).map(|it| Escaped(it).decode())
                };
                let alike = unclaimed
                    .iter()
                    .filter(|it| name(it.1.callee.flatten()).as_deref() == call.callee.as_deref());
                positions = alike.map(|it| it.0).take(MAX_CANDIDATES + 1).collect();
            }
            let is_call = call.is_some_and(|it| {
                it.shares_frame || positions.iter().all(|&it| plan.positions[it].callee.is_some())
            });
            if positions.len() > MAX_CANDIDATES || call.is_some_and(|it| it.shares_frame) {
                positions.clear();
            }
            let is_known = is_call || !positions.is_empty();
            let (unsettled, starts_block) = (SmallVec::new(), all.len() == first);
            all.push(Located { inst, positions, unsettled, is_call, starts_block, is_known });
        }
        let own = &mut all[first..];
        for at in 0..own.len() {
            if code.call(own[at].inst).is_some_and(|it| it.shares_frame) {
                own[at].positions = outlined(plan, own, at).unwrap_or_default();
            }
        }
        for run in own.chunk_by_mut(|a, b| !a.is_call && !b.is_call) {
            mark_unsettled(function, plan, run, block.index() == 0);
        }
        let block_of = tags.blocks[block]
            .map(|it| Block::new(it as usize))
            .filter(|it| it.index() < plan.flow.blocks().len());
        add_surroundings(plan, own, block_of);
        fill_gaps(own);
        runs.push(first..all.len());
    }
    fill_blocks(function, &mut all, &runs);
    all
}

/// A block with no position is at those from which it is entered.
fn fill_blocks(function: &Function<'_>, all: &mut [Located], runs: &IdVec<BlockId, Range<usize>>) {
    const MAX_BLOCKS: usize = 12;
    let is_blank: IdVec<BlockId, _> =
        runs.values().iter().map(|it| !all[it.clone()].iter().any(|it| it.is_known)).collect();
    if !is_blank.values().contains(&true) {
        return;
    }
    let mut predecessors =
        IdVec::<BlockId, _>::from(vec![SmallVec::<[BlockId; 2]>::new(); runs.len()]);
    for (block, data) in function.traced.function.blocks.iter() {
        data.successors.iter().flatten().for_each(|&it| predecessors[it].push(block));
    }
    for (block, own) in runs.iter().filter(|it| is_blank[it.0] && !it.1.is_empty()) {
        let (mut seen, mut positions, mut next) =
            (SmallVec::<[_; 4]>::from_elem(block, 1), Some(Positions::new()), 0);
        while let (Some(&from), Some(found)) = (seen.get(next), &mut positions) {
            let last =
                runs[from].clone().last().map(|it| &all[it].positions).filter(|_| !is_blank[from]);
            let is_lost = last.map_or(predecessors[from].is_empty(), |it| it.is_empty());
            found.extend(last.into_iter().flatten().copied());
            for &before in
                predecessors[from].iter().take(if is_blank[from] { MAX_BLOCKS + 1 } else { 0 })
            {
                seen.extend((!seen.contains(&before)).then_some(before));
            }
            positions.take_if(|_| is_lost || seen.len() > MAX_BLOCKS);
            next += 1;
        }
        all[own.clone()]
            .iter_mut()
            .for_each(|it| it.positions = positions.clone().unwrap_or_default());
    }
}

/// A call of outlined code is at each position between its neighbours, and at each call of their block.
fn outlined(plan: &Plan, all: &[Located], at: usize) -> Option<Positions> {
    let first = |it: &Located| it.positions.first().copied();
    let before = all[..at].iter().rev().take(MAX_DISTANCE).find_map(first)?;
    let after = all[at + 1..].iter().take(MAX_DISTANCE).find_map(first)?;
    let block =
        Some(plan.positions[before].block).filter(|&it| it == plan.positions[after].block)?;
    let all = plan.positions.values();
    let own =
        all.partition_point(|it| it.block < block)..all.partition_point(|it| it.block <= block);
    let between = before.min(after)..=before.max(after);
    let own = Some(own).filter(|it| it.len() <= MAX_CANDIDATES)?.map(Position::new);
    Some(own.filter(|it| between.contains(it) || plan.positions[*it].callee.is_some()).collect())
}

/// Adds to each instruction that has moved the position of the code that it has moved to.
fn add_surroundings(plan: &Plan, all: &mut [Located], mut block: Option<Block>) {
    let block_of = |it: Position| plan.positions[it].block;
    let (mut last_call, mut last) = (Positions::new(), None::<Positions>);
    let mut next_call = 0;
    for at in 0..all.len() {
        if next_call <= at {
            next_call = (at + 1..all.len()).find(|&it| all[it].is_call).unwrap_or(all.len());
        }
        let own = all[at].positions.first().copied();
        if all[at].is_call {
            (last_call, block) = (
                all[at].positions.clone(),
                own.map(block_of).filter(|_| all[at].positions.len() == 1),
            );
        } else if let Some(own) = own {
            let next = all.get(next_call).map_or(Positions::new(), |it| it.positions.clone());
            let beside =
                |all: &Positions| all.iter().copied().find(|&it| block_of(it) == block_of(own));
            let is_from_above = block
                .is_some_and(|it| it != block_of(own) && plan.flow.dominates(block_of(own), it));
            let crossed =
                beside(&last_call).filter(|&it| own < it).or(beside(&next).filter(|&it| own > it));
            if is_from_above || crossed.is_some() {
                let in_place = all[at..].iter().take(MAX_DISTANCE).map(|it| &it.positions);
                let later = in_place
                    .into_iter()
                    .find(|it| it.first().is_some_and(|&it| Some(block_of(it)) == block));
                match crossed.map(|it| [it][..].into()).or(last.clone()).or(later.cloned()) {
                    Some(around) if !around.is_empty() => all[at].positions.extend(around),
                    _ => all[at].positions.clear(),
                }
                continue;
            }
            block = Some(block_of(own));
        }
        if all[at].is_known {
            last = Some(all[at].positions.clone());
        }
    }
}

/// An instruction without a position is at that of the one before it, or at a block's start at the
/// next one.
fn fill_gaps(all: &mut [Located]) {
    let state = |it: &Located| (it.positions.clone(), it.unsettled.clone());
    let Some(mut last) = all.iter().find(|it| it.is_known).map(state) else { return };
    for own in all {
        if own.is_known {
            last = state(own);
        } else {
            own.positions.clone_from(&last.0);
            own.unsettled.extend(last.1.iter().copied());
        }
    }
}

/// Memory is ahead of an instruction that a store has overtaken, and behind one that has overtaken it.
fn mark_unsettled(function: &Function<'_>, plan: &Plan, run: &mut [Located], is_entry: bool) {
    for at in 0..run.len() {
        let accesses = function.mir.memory_operands(run[at].inst);
        if !accesses.iter().any(|it| it.store && !matches!(it.base, MemoryBase::Object(_))) {
            continue;
        }
        let Some(&store) = run[at].positions.first() else {
            run[..=at]
                .iter_mut()
                .filter(|_| is_entry)
                .for_each(|it| it.unsettled.clone_from(&plan.written_on_entry));
            continue;
        };
        let own = &plan.positions[store];
        for other in at.saturating_sub(MAX_DISTANCE)..run.len().min(at + MAX_DISTANCE) {
            let position =
                run[other].positions.first().filter(|&&it| plan.positions[it].block == own.block);
            if position.is_some_and(|&it| it != store && (it > store) == (other < at)) {
                run[other].unsettled.extend(own.written.iter().copied());
            }
        }
    }
}
