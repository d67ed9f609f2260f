//! Turns Cranelift's value labels into assignments, and ranges back into Cranelift's form.
//!
//! A label has a value and a source location, and no place among the instructions. Its place is
//! found from the runs of instructions that were built with one source location:
//!
//! - in the run with its location that defines the value, right after that;
//! - or else at the end of the run with its location;
//! - or else between the runs with the locations next below and next above its own.
//!
//! Where that leaves several places, the variable has no value after any of them, unless it is the
//! label's already.

use crate::assignments::{Assignment, Content, Local};
use crate::order::BuildOrder;
use crate::target;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::{self, Inst, Value, ValueDef, ValueLabel, ValueLabelAssignments};
use cranelift_codegen::{LabelValueLoc, ValueLocRange};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{LocationRange, Source};
use varloc_expr::Expr;
use varloc_target::Disassembler;

/// A variable with a label that could be in more places than this gets no location.
const MAX_PLACES: usize = 64;

/// A source location. The default one comes first.
type Key = u32;

fn key(location: ir::SourceLoc) -> Key {
    location.bits().wrapping_add(1)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Start {
    key: Key,
    local: Local,
    value: Value,
}

/// Instructions that were built one after another with one source location.
struct Run {
    key: Key,
    insts: Range<usize>,
}

struct Placer<'a> {
    function: &'a ir::Function,
    tree: &'a DominatorTree,
    insts: Vec<Inst>,
    /// By key.
    runs: Vec<Run>,
    placed: Vec<Assignment>,
    unplaced: FxHashSet<Local>,
}

impl From<ValueLabel> for Local {
    fn from(label: ValueLabel) -> Local {
        Local::new(label.as_u32() as usize)
    }
}

pub(crate) fn assignments(function: &ir::Function, tree: &DominatorTree) -> Vec<Assignment> {
    let mut starts = Vec::new();
    for (&value, labels) in function.dfg.values_labels.iter().flatten() {
        let ValueLabelAssignments::Starts(labels) = labels else { continue };
        starts.extend(labels.iter().filter(|_| function.dfg.value_is_valid(value)).map(|it| {
            Start {
                key: key(it.from.expand(function.params.base_srcloc())),
                local: it.label.into(),
                value: function.dfg.resolve_aliases(value),
            }
        }));
    }
    starts.sort_unstable();
    starts.dedup();

    let (insts, mut runs) = (BuildOrder::of(function).appended, Vec::<Run>::new());
    for run in insts.chunk_by(|&a, &b| function.srclocs[a] == function.srclocs[b]) {
        let start = runs.last().map_or(0, |it| it.insts.end);
        runs.push(Run { key: key(function.srcloc(run[0])), insts: start..start + run.len() });
    }
    runs.sort_by_key(|it| it.key);
    let (placed, unplaced) = Default::default();
    let mut placer = Placer { function, tree, insts, runs, placed, unplaced };
    starts.chunk_by(|a, b| a.key == b.key).for_each(|it| placer.place_all(it));
    placer.placed.retain(|it| !placer.unplaced.contains(&it.local));
    placer.placed
}

pub(crate) fn label(local: Local) -> ValueLabel {
    ValueLabel::from_u32(local.index() as u32)
}

impl Placer<'_> {
    /// Places the labels of one source location.
    fn place_all(&mut self, starts: &[Start]) {
        let runs = self.runs_with(starts[0].key);
        let mut holders: Vec<_> = starts.iter().map(|it| it.value).collect();
        holders.sort_unstable();
        for own in starts.chunk_by(|a, b| a.local == b.local) {
            let mut defined = SmallVec::<[_; 2]>::new();
            let mut others = SmallVec::<[Start; 2]>::new();
            for &start in own {
                match self.definition_in(runs.clone(), start.value) {
                    Some(at) => defined.push((at, start)),
                    None => others.push(start),
                }
            }
            for &start in &others {
                match runs.is_empty() {
                    true => self.between_runs(start, runs.start, own.len() == 1),
                    false => self.in_runs(start, runs.clone(), own.len() == 1),
                }
            }
            for (at, start) in defined {
                // One of two variables with one value may get it later, or on only some paths.
                let first = holders.partition_point(|&it| it < start.value);
                let is_shared = holders.get(first + 1) == Some(&start.value);
                if is_shared && self.runs[runs.clone()].iter().any(|it| self.has_branches(it)) {
                    self.unplaced.insert(start.local);
                }
                self.add(start, at, true);
            }
        }
    }

    fn runs_with(&self, key: Key) -> Range<usize> {
        self.runs.partition_point(|it| it.key < key)..self.runs.partition_point(|it| it.key <= key)
    }

    fn block(&self, at: usize) -> Option<ir::Block> {
        self.function.layout.inst_block(*self.insts.get(at)?)
    }

    fn has_branches(&self, run: &Run) -> bool {
        self.block(run.insts.start) != self.block(run.insts.end - 1)
    }

    /// The place right after the value's definition, if one of the runs has that.
    fn definition_in(&self, runs: Range<usize>, value: Value) -> Option<usize> {
        let (runs, layout) = (&self.runs[runs], &self.function.layout);
        let run_of = |at| runs.get(runs.partition_point(|it| it.insts.end <= at));
        let is_in_run = |at| run_of(at).is_some_and(|it| it.insts.start <= at);
        match self.function.dfg.value_def(value) {
            ValueDef::Result(inst, _) => {
                self.insts.binary_search(&inst).ok().filter(|&at| is_in_run(at)).map(|at| at + 1)
            }
            ValueDef::Param(block, _) => {
                let at =
                    layout.block_insts(block).find_map(|it| self.insts.binary_search(&it).ok())?;
                is_in_run(at.checked_sub(1)?).then_some(at)
            }
            ValueDef::Union(..) => None,
        }
    }

    /// A label that reads a variable, or copies a value from before its statement.
    fn in_runs(&mut self, start: Start, runs: Range<usize>, is_only: bool) {
        let own = self.runs[runs.clone()].iter().flat_map(|run| run.insts.clone());
        if runs.len() > MAX_PLACES {
            self.unplaced.insert(start.local);
            return;
        }
        // The run may have set the label after any of its instructions, but not after a terminator.
        let mut places: SmallVec<[_; 4]> =
            own.filter(|&at| self.starts_part(at, start.key)).collect();
        if places.len() > MAX_PLACES {
            self.unplaced.insert(start.local);
            return;
        }
        places.iter_mut().for_each(|at| *at = self.after(*at));
        places.into_iter().for_each(|at| self.add(start, at, false));
        if let [run] = &self.runs[runs]
            && is_only
            && !self.has_branches(run)
        {
            self.add(start, self.after(run.insts.end - 1), true);
        }
    }

    /// Whether an instruction is the first of its run in its block.
    fn starts_part(&self, at: usize, own: Key) -> bool {
        at == 0
            || self.block(at - 1) != self.block(at)
            || key(self.function.srcloc(self.insts[at - 1])) != own
    }

    /// The place after an instruction, or before it if it ends its block.
    fn after(&self, at: usize) -> usize {
        at + usize::from(self.block(at + 1) == self.block(at))
    }

    /// A label whose source location has no code. `above` is the first run with a higher one.
    fn between_runs(&mut self, start: Start, above: usize, is_only: bool) {
        let with = |at: Option<usize>| {
            let key = at.and_then(|at| self.runs.get(at)).map(|it| it.key);
            key.map_or(&[][..], |key| &self.runs[self.runs_with(key)])
        };
        let (lower, higher) = (with(above.checked_sub(1)), with(Some(above)));
        if lower.len() + higher.len() > MAX_PLACES {
            self.unplaced.insert(start.local);
            return;
        }
        let mut ends: SmallVec<[_; 2]> = lower.iter().map(|it| it.insts.end).collect();
        ends.extend(lower.is_empty().then_some(0));
        let starts: SmallVec<[_; 2]> = higher.iter().map(|it| it.insts.start).collect();
        let common: SmallVec<[_; 2]> = ends.iter().filter(|it| starts.contains(it)).collect();
        match common[..] {
            [&at] => self.add(start, at, is_only),
            _ => ends.iter().chain(&starts).for_each(|&at| self.add(start, at, false)),
        }
    }

    /// A label cannot have been set where its value is not defined.
    fn add(&mut self, start: Start, at: usize, is_certain: bool) {
        let (Some(&before), layout) = (self.insts.get(at), &self.function.layout) else { return };
        let is_defined = match self.function.dfg.value_def(start.value) {
            ValueDef::Result(inst, _) => {
                inst != before
                    && layout.inst_block(inst).is_some()
                    && self.tree.dominates(inst, before, layout)
            }
            ValueDef::Param(block, _) => {
                self.block(at).is_some_and(|own| self.tree.block_dominates(block, own))
            }
            ValueDef::Union(..) => false,
        };
        let content = if is_defined { Content::Value(start.value) } else { Content::Unknown };
        if is_defined || is_certain {
            self.placed.push(Assignment { local: start.local, content, before, is_certain });
        }
    }
}

/// Those of a variable's ranges in which a register or a stack slot holds it.
pub(crate) fn plain_ranges(
    target: &dyn Disassembler,
    ranges: &[LocationRange],
) -> Vec<ValueLocRange> {
    let plain =
        ranges.iter().filter(|it| it.location.expr == Expr::default()).filter_map(|range| {
            let [operand] = &range.location.operands[..] else { return None };
            let loc = match operand.source {
                _ if operand.addend != 0 => return None,
                Source::Register(register) => {
                    LabelValueLoc::Reg(target::allocated(target, register)?)
                }
                Source::Frame(offset) => LabelValueLoc::CFAOffset(offset),
                _ => return None,
            };
            Some(ValueLocRange { loc, start: range.start as u32, end: range.end as u32 })
        });
    let mut plain: Vec<_> = plain.collect();
    plain.dedup_by(|next, last| {
        let continues = last.end == next.start && last.loc == next.loc;
        last.end = if continues { next.end } else { last.end };
        continues
    });
    plain
}
