//! The paths that one lane of a GPU's wave takes, which the wave's own branches do not show.
//!
//! A write to the mask of active lanes can turn a lane off, and a later one turns it on again. The lane
//! skips the code between: its variables and its part of each vector register stay as they were,
//! while the registers that the wave shares change. Each such skip becomes a path of the graph, so
//! that a join keeps only what is true for every lane that rejoins there.
//!
//! To find where a lane rejoins, its bit is followed through every register that holds a mask. A bit
//! that is not known may be either, which gives more paths, and so fewer locations but no wrong ones.

use crate::{Code, Graph};
use smallvec::{SmallVec, smallvec};
use std::collections::{BTreeMap, BTreeSet};
use varloc_core::{InstId, Reg, RegisterFile, RegisterSet};
use varloc_live::Block;
use varloc_target::{Action, TruthTable};

/// Adds a path from each place where a lane can become inactive. `mask` has a bit for each lane.
pub(crate) fn with_skips(
    mut graph: Graph,
    code: &Code<'_>,
    registers: &RegisterFile,
    mask: Reg,
) -> Graph {
    let mut walker = Walker {
        registers,
        code,
        graph: &graph,
        mask,
        starts: BTreeMap::new(),
        pending: BTreeSet::new(),
        skips: BTreeMap::new(),
    };
    walker.reach(
        Visit { block: Block::new(0), inactive_since: None },
        &Bits(smallvec![(mask, true)]),
    );
    while let Some(visit) = walker.pending.pop_first() {
        walker.walk(visit);
    }
    for (from, skip) in walker.skips {
        graph.add_skip(
            from,
            skip.rejoins.into_iter().collect(),
            RegisterSet::of(registers, skip.overwritten),
        );
    }
    graph
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    /// The segment at whose end the lane became inactive.
    inactive_since: Option<Block>,
    block: Block,
}

#[derive(Default)]
struct Skip {
    /// The segments at whose start the lane may be active again.
    rejoins: BTreeSet<Block>,
    overwritten: BTreeSet<Reg>,
}

/// The lane's bit in each register where that is known.
#[derive(Clone)]
struct Bits(SmallVec<[(Reg, bool); 8]>);

impl Bits {
    fn get(&self, reg: Reg) -> Option<bool> {
        self.0.iter().find(|known| known.0 == reg).map(|known| known.1)
    }

    fn set(&mut self, reg: Reg, bit: Option<bool>, registers: &RegisterFile) {
        self.0.retain(|known| !registers.overlap(known.0, reg));
        self.0.extend(bit.map(|bit| (reg, bit)));
    }

    /// Keeps what both know, and returns whether that is less than before.
    fn meet(&mut self, other: &Bits) -> bool {
        let before = self.0.len();
        self.0.retain(|known| other.0.contains(known));
        self.0.len() < before
    }

    fn apply(&self, table: TruthTable, inputs: [Option<Reg>; 2]) -> Option<bool> {
        table.apply(inputs.map(|input| self.get(input?)))
    }
}

struct Walker<'a> {
    registers: &'a RegisterFile,
    code: &'a Code<'a>,
    graph: &'a Graph,
    mask: Reg,
    starts: BTreeMap<Visit, Bits>,
    pending: BTreeSet<Visit>,
    skips: BTreeMap<Block, Skip>,
}

impl Walker<'_> {
    fn reach(&mut self, visit: Visit, bits: &Bits) {
        let changed = self.starts.get_mut(&visit).map(|start| start.meet(bits));
        if changed.is_none() {
            self.starts.insert(visit, bits.clone());
        }
        if changed != Some(false) {
            self.pending.insert(visit);
        }
    }

    fn walk(&mut self, visit: Visit) {
        let segment = &self.graph.segments[visit.block];
        let mut bits = self.starts[&visit].clone();
        for inst in segment.insts.clone().map(InstId::new) {
            if let Some(since) = visit.inactive_since {
                self.note_writes(inst, since, &bits);
            }
            // Such an instruction ends its segment.
            if self.code.writes(inst, self.mask, self.registers) {
                return self.change_mask(inst, visit, &bits);
            }
            bits = self.after(inst, &bits);
        }
        segment.successors.iter().for_each(|&block| self.reach(Visit { block, ..visit }, &bits));
    }

    fn change_mask(&mut self, inst: InstId, visit: Visit, before: &Bits) {
        let inputs = self.code.actions(inst).iter().flat_map(|action| match *action {
            Action::Bitwise { inputs, .. } => inputs,
            _ => [None; 2],
        });
        let source = inputs.flatten().find(|&reg| reg != self.mask);
        // Taking the source's bit both ways shows what it is in a lane that becomes inactive.
        let cases = match source.filter(|&reg| before.get(reg).is_none()) {
            None => vec![before.clone()],
            Some(reg) => Vec::from([false, true].map(|bit| {
                let mut case = before.clone();
                case.set(reg, Some(bit), self.registers);
                case
            })),
        };
        for mut bits in cases.iter().map(|case| self.after(inst, case)).collect::<Vec<_>>() {
            let known = bits.get(self.mask);
            // Code that turns all lanes on, to save whole registers, runs none of the program's.
            let is_whole_wave =
                source.is_none() && (known.is_some() || before.get(self.mask) == Some(true));
            for is_active in [false, true].into_iter().filter(|&it| known != Some(!it)) {
                bits.set(self.mask, Some(is_active), self.registers);
                let inactive_since = match is_active {
                    true => visit.inactive_since.filter(|_| is_whole_wave),
                    false => visit.inactive_since.or(Some(visit.block)),
                };
                for &block in &self.graph.segments[visit.block].successors {
                    if let (Some(since), None) = (visit.inactive_since, inactive_since) {
                        self.skips.entry(since).or_default().rejoins.insert(block);
                    }
                    self.reach(Visit { block, inactive_since }, &bits);
                }
            }
        }
    }

    fn after(&self, inst: InstId, before: &Bits) -> Bits {
        let (registers, mut bits) = (self.registers, before.clone());
        if let Some(set) = self.code.call(inst).and_then(|call| call.clobbers.as_ref()) {
            let is_kept = |reg| !registers.units(reg).iter().any(|&unit| set.contains(unit));
            // A callee returns with the lanes that it was called with.
            bits.0.retain(|known| known.0 == self.mask || is_kept(known.0));
        }
        let ones = u64::MAX >> (64 - registers.bits(self.mask).min(64));
        for action in self.code.actions(inst) {
            let Some(to) = action.written() else { continue };
            let bit = match *action {
                _ if registers.is_per_lane(to) => continue,
                _ if registers.bits(to) != registers.bits(self.mask) => None,
                Action::Bitwise { inputs, table, .. } => before.apply(table, inputs),
                Action::Add { from, addend: 0, .. } => before.get(from),
                Action::Constant { value, .. } if value == 0 || value == ones => Some(value != 0),
                _ => None,
            };
            bits.set(to, bit, registers);
        }
        bits
    }

    /// Notes what an instruction changes for a lane that is inactive.
    fn note_writes(&mut self, inst: InstId, since: Block, bits: &Bits) {
        let registers = self.registers;
        let is_whole_wave = bits.get(self.mask) != Some(false);
        let clobbered = self.code.call(inst).and_then(|call| call.clobbers.as_ref());
        let clobbered = clobbered.into_iter().flat_map(|set| set.units());
        let written = self.code.actions(inst).iter().filter_map(Action::written);
        let written = written.chain(clobbered.map(|unit| registers.owners(unit)[0]));
        let changed = written.filter(|&reg| is_whole_wave || !registers.is_per_lane(reg));
        self.skips.entry(since).or_default().overwritten.extend(changed);
    }
}
