//! Pairs the calls of the MIR with those of the IR, by source location, callee and block.

use crate::mir::Function;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use varloc_core::IdVec;
use varloc_ir::MdId;
use varloc_ir::machine::{BlockId, InstId, MachineFunction, Operand};
use varloc_ir::outline::{Callee, EventKind, Outline};
use varloc_target::Flow;

/// A call of the MIR, and the call of the IR that it was made from.
pub(super) struct Anchor {
    pub(super) inst: InstId,
    pub(super) block: BlockId,
    /// The first instruction after the anchor before it, or else the first of its block.
    pub(super) interval_start: usize,
    /// An index into the IR's events. Duplicated code gives several anchors the same.
    pub(super) event: usize,
}

pub(super) struct Anchors {
    /// In code order.
    pub(super) all: Vec<Anchor>,
    /// For each event of the IR: whether it is an anchor's, or a call that may have been merged
    /// into an anchor.
    pub(super) is_boundary: Vec<bool>,
    /// The calls of the IR that tail merging made one with an anchor.
    pub(super) merged: FxHashMap<usize, Merged>,
    /// Those that are not in place, by the end of the block of the MIR that each was taken from.
    pub(super) merged_at: FxHashMap<usize, usize>,
    /// The block of the IR that each block of the MIR was made from.
    pub(super) sources: IdVec<BlockId, Option<usize>>,
    /// The first event of each block of the IR.
    block_starts: Vec<usize>,
}

pub(super) struct Merged {
    /// The anchor's event.
    pub(super) kept: usize,
    /// Whether the anchor is in this call's block, rather than in one that follows it.
    pub(super) is_in_place: bool,
}

pub(super) struct MachineCall<'a> {
    inst: InstId,
    block: BlockId,
    callee: Callee<'a>,
}

/// What two calls must share to be paired.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Signature<'a> {
    /// Whether it is inline assembly, and whether the compiler chose the callee.
    class: [bool; 2],
    location: Option<MdId>,
    name: Option<&'a str>,
    block: Option<usize>,
}

/// Which parts of a signature are compared, in the order in which that is tried.
#[derive(Clone, Copy)]
struct Attempt {
    location: bool,
    name: bool,
    block: bool,
}

/// Macros and unrolling give several calls one location, and a merged call has none of its own.
const ATTEMPTS: [Attempt; 5] = [
    Attempt { location: true, name: false, block: false },
    Attempt { location: true, name: true, block: false },
    Attempt { location: true, name: true, block: true },
    Attempt { location: true, name: false, block: true },
    Attempt { location: false, name: true, block: true },
];

/// The calls and the inline assembly of a function.
pub(super) fn machine_calls<'a>(function: &Function<'a>) -> Vec<MachineCall<'a>> {
    let mir = function.mir;
    let symbol = |operand: &Operand<'a>| match *operand {
        Operand::Global { name, .. } => Some(Callee::Named(name)),
        Operand::External(_) => Some(Callee::Library),
        _ => None,
    };
    let (code, mut calls) = (function.code(), Vec::with_capacity(mir.instructions.len() / 8));
    for (block, _) in mir.blocks.iter() {
        for inst in mir.block_instructions(block) {
            let callee = match code[inst].flow {
                Flow::Call | Flow::TailCall => {
                    mir.operands(inst).iter().find_map(symbol).unwrap_or(Callee::Computed)
                }
                _ if matches!(mir.instructions[inst].opcode, "INLINEASM" | "INLINEASM_BR") => {
                    Callee::Assembly
                }
                _ => continue,
            };
            calls.push(MachineCall { inst, block, callee });
        }
    }
    calls
}

impl<'a> Signature<'a> {
    fn new(callee: Callee<'a>, location: Option<MdId>, block: Option<usize>) -> Self {
        let name = if let Callee::Named(name) = callee { Some(name.0) } else { None };
        Signature {
            class: [Callee::Assembly, Callee::Library].map(|it| it == callee),
            location,
            name,
            block,
        }
    }

    fn for_attempt(self, attempt: Attempt) -> Self {
        Signature {
            location: self.location.filter(|_| attempt.location),
            name: self.name.filter(|_| attempt.name),
            block: self.block.filter(|_| attempt.block),
            ..self
        }
    }
}

impl Anchors {
    pub(super) fn pair(
        mir: &MachineFunction<'_>,
        calls: &[MachineCall<'_>],
        ir: &Outline<'_>,
    ) -> Self {
        let mut anchors = Anchors {
            all: Vec::with_capacity(calls.len()),
            is_boundary: vec![false; ir.events.len()],
            merged: FxHashMap::default(),
            merged_at: FxHashMap::default(),
            sources: IdVec::default(),
            block_starts: ir.blocks.iter().map(|block| block.events.start).collect(),
        };
        let mut blocks: FxHashMap<_, _> = ir.blocks.iter().map(|it| it.name).zip(0..).collect();
        let entry = mir.blocks.values().first().and_then(|block| block.ir_name);
        entry.into_iter().for_each(|name| _ = blocks.entry(name).or_insert(0));
        let sources = mir.blocks.values().iter().map(|block| blocks.get(block.ir_name?).copied());
        anchors.sources = sources.collect();
        let ours = calls.iter().map(|call| {
            let block = anchors.sources[call.block];
            Signature::new(call.callee, mir.instructions[call.inst].debug_location, block)
        });
        let theirs = ir.events.iter().enumerate().filter_map(|(index, event)| {
            let EventKind::Call(callee) = event.kind else { return None };
            Some((index, Signature::new(callee, event.location, Some(anchors.block_of(index)))))
        });
        let (ours, theirs): (Vec<_>, Vec<_>) = (ours.collect(), theirs.collect());

        let mut events = vec![None; calls.len()];
        for attempt in ATTEMPTS {
            if events.iter().any(Option::is_none) {
                pair_by(attempt, &ours, &theirs, &mut events);
            }
        }
        for (call, event) in calls.iter().zip(events) {
            let (MachineCall { inst, block, .. }, Some(event)) = (call, event) else { continue };
            let after_last = anchors.all.last().map_or(0, |last| last.inst.index() + 1);
            let interval_start = after_last.max(mir.blocks[*block].instructions.range().start);
            anchors.all.push(Anchor { inst: *inst, block: *block, interval_start, event });
            anchors.is_boundary[event] = true;
        }
        let by_place = |it: &Signature<'_>| it.location.map(|location| (location, it.class));
        let paired = theirs.iter().filter(|(event, _)| anchors.is_boundary[*event]);
        let paired: FxHashSet<_> = paired.filter_map(|(_, it)| by_place(it)).collect();
        for (event, signature) in &theirs {
            anchors.is_boundary[*event] |=
                by_place(signature).is_some_and(|it| paired.contains(&it));
        }
        anchors.find_merged(mir, ir, &theirs);
        anchors
    }

    /// Tail merging leaves one of two calls. It is in a block that the other's block runs into, or
    /// in that block itself. If nothing is left of the other's block, the one before it runs into it.
    fn find_merged(
        &mut self,
        mir: &MachineFunction<'_>,
        ir: &Outline<'_>,
        theirs: &[(usize, Signature<'_>)],
    ) {
        let callee = |event| theirs[theirs.partition_point(|it| it.0 < event)].1.name;
        let mut unpaired = FxHashMap::default();
        for (event, signature) in theirs.iter().filter(|it| !self.is_boundary[it.0]) {
            unpaired.entry((signature.block, signature.name)).or_insert(*event);
        }
        if unpaired.is_empty() {
            return;
        }
        let mut is_left = vec![false; ir.blocks.len()];
        self.sources.values().iter().flatten().for_each(|&source| is_left[source] = true);
        let edges = || {
            mir.blocks.iter().filter(|(_, it)| !it.instructions.range().is_empty()).flat_map(
                |(block, data)| {
                    let successors = data.successors.as_deref().filter(|it| it.len() <= 2);
                    successors.unwrap_or_default().iter().map(move |&next| (block, next))
                },
            )
        };
        let mut gone_into = FxHashMap::default();
        for (block, next) in edges().chain(mir.blocks.iter().map(|(block, _)| (block, block))) {
            let first = |block| {
                let first = self.all.get(self.all.partition_point(|it| it.block < block));
                first.filter(|it| it.block == block)
            };
            let (source, is_in_place) = (self.sources[block], block == next);
            let is_own = |it: &Anchor| Some(self.block_of(it.event)) == source;
            let lost_call = |name| {
                let has_one_way = matches!(mir.blocks[block].successors.as_deref(), Some([_]));
                let own = unpaired.get(&(source, name)).filter(|_| is_in_place || has_one_way);
                own.or_else(|| {
                    let later = Some(&ir.blocks[source?].successors).filter(|it| it.len() <= 2)?;
                    let mut gone = later.iter().filter(|&&it| !is_in_place && !is_left[it]);
                    gone.find_map(|&it| unpaired.get(&(Some(it), name)))
                })
            };
            if let Some(anchor) = first(next).filter(|it| !is_own(it))
                && (is_in_place || first(block).is_none_or(is_own))
                && let name @ Some(_) = callee(anchor.event)
                && let Some(&event) = lost_call(name)
            {
                if Some(self.block_of(event)) != source {
                    gone_into.entry(next).or_insert(event);
                }
                self.merged.entry(event).or_insert(Merged { kept: anchor.event, is_in_place });
                if !is_in_place {
                    self.merged_at.insert(mir.blocks[block].instructions.range().end, event);
                }
                self.is_boundary[event] = true;
            }
        }
        // A block that tail merging made has no source, and may be another way into the one that is gone.
        for (block, next) in edges().filter(|&(block, _)| self.sources[block].is_none()) {
            if let Some(&event) = gone_into.get(&next) {
                self.merged_at.entry(mir.blocks[block].instructions.range().end).or_insert(event);
            }
        }
    }

    /// The block of the IR that holds an event.
    pub(super) fn block_of(&self, event: usize) -> usize {
        self.block_starts.partition_point(|&start| start <= event) - 1
    }
}

/// Pairs the calls that are left with the only call of their signature or, within a block, in order.
fn pair_by(
    attempt: Attempt,
    ours: &[Signature<'_>],
    theirs: &[(usize, Signature<'_>)],
    events: &mut [Option<usize>],
) {
    #[derive(Default)]
    struct Group {
        calls: SmallVec<[usize; 2]>,
        events: SmallVec<[usize; 2]>,
    }
    let mut groups =
        FxHashMap::<_, Group>::with_capacity_and_hasher(ours.len(), Default::default());
    for (index, signature) in ours.iter().enumerate() {
        groups.entry(signature.for_attempt(attempt)).or_default().calls.push(index);
    }
    for (event, signature) in theirs {
        let group = groups.get_mut(&signature.for_attempt(attempt));
        group.into_iter().for_each(|group| group.events.push(*event));
    }
    for group in groups.into_values() {
        for (position, &call) in group.calls.iter().enumerate() {
            let event = match group.events[..] {
                [only] if attempt.location => Some(only),
                ref all if attempt.block && all.len() == group.calls.len() => Some(all[position]),
                _ => None,
            };
            events[call] = events[call].or(event);
        }
    }
}
