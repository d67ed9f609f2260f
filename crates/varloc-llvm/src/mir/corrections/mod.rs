//! Holds the MIR's debug values to the assignments of the embedded IR.
//!
//! Instruction selection orders debug values by the instructions around them, so it can carry one
//! across a call in either direction, and later passes drop some. A variable's old value would then
//! be followed for as long as any place holds it. Calls keep their order, so they tie the two
//! functions together: at a call, a variable must have had the assignments that the IR gives it by
//! that call, and no others.
//!
//! - `calls` pairs the calls of the MIR with those of the IR.
//! - `pieces` lists each side's assignments, by the bits of the variable that they write.
//! - `order` compares them between the calls of one block, with the help of `likeness`.
//! - `reach` follows them along the paths from call to call, and finds those that are missing.
//!
//! Where the two sides disagree the variable is unbound. A debug value is bound again in its right
//! place only if its operands are the same there.

mod calls;
mod likeness;
mod order;
mod pieces;
mod reach;

use super::references::References;
use super::{DebugValue, Function};
use calls::Anchors;
use pieces::{Assignments, PieceId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;
use varloc_core::{Reg, VariableId};
use varloc_expr::{Fragment, Op};
use varloc_ir::MdId;
use varloc_ir::machine::{InstId, Operand};
use varloc_ir::outline::{EventKind, Outline, Record};
use varloc_target::Action;

/// How far a debug value is moved at most, which keeps the searches linear.
const MAX_DISTANCE: usize = 200;

/// What must change for the debug values to agree with the IR. Each list is in code order.
#[derive(Default)]
pub(super) struct Corrections {
    pub(super) stale: Vec<Stale>,
    pub(super) moved: Vec<Moved>,
    /// The debug values that are not yet true where they stand.
    pub(super) premature: Vec<InstId>,
}

/// From the start of an instruction on, the last debug value of a variable is out of date.
pub(super) struct Stale {
    pub(super) from: InstId,
    pub(super) variable: VariableId,
    pub(super) fragment: Option<Fragment>,
}

/// A debug value that becomes true after another instruction.
pub(super) struct Moved {
    pub(super) after: InstId,
    pub(super) debug_value: InstId,
}

/// The two functions, side by side.
struct Comparison<'c, 'a> {
    function: &'c Function<'a>,
    references: &'c References,
    ir: &'c Outline<'a>,
    anchors: Anchors,
    assignments: Assignments,
    /// Where each source location first appears in the IR's text.
    offsets: OnceCell<FxHashMap<MdId, usize>>,
}

pub(super) fn find(
    function: &Function<'_>,
    ir: &Outline<'_>,
    references: &References,
) -> Corrections {
    let mut found = Corrections::default();
    if function.variable_of.values().iter().all(Option::is_none) {
        return found;
    }
    let assignments = Assignments::list(function, ir);
    if assignments.records.is_empty() {
        return found;
    }
    let anchors = Anchors::pair(function.mir, &calls::machine_calls(function), ir);
    let comparison =
        Comparison { function, references, ir, anchors, assignments, offsets: OnceCell::new() };
    comparison.find_crossings(&mut found);
    comparison.find_missing(&mut found);
    found.stale.sort_by_key(|it| it.from);
    found.moved.sort_by_key(|it| (it.after, it.debug_value));
    found.moved.dedup_by_key(|it| (it.after, it.debug_value));
    found.premature.sort_unstable();
    found
}

impl Comparison<'_, '_> {
    /// A piece that is out of date at a call. It has been so since the first instruction that
    /// follows its record in the IR.
    fn stale_at(&self, anchor: &calls::Anchor, piece: PieceId) -> Stale {
        let Function { context, mir, variable_of, .. } = self.function;
        let pieces::Piece { variable, fragment, .. } = self.assignments.pieces[piece];
        let block = &self.ir.blocks[self.anchors.block_of(anchor.event)];
        let record = self.assignments.last_record(piece, block.events.start..anchor.event);
        let since = record.map_or(block.offset, |event| self.ir.events[event].offset);
        let between = since..=self.ir.events[anchor.event].offset;
        let offsets = self.offsets.get_or_init(|| {
            context.bodies.locations(mir).into_iter().rev().map(|(at, id)| (id, at)).collect()
        });
        let is_between = |inst: &InstId| {
            let offset = mir.instructions[*inst].debug_location.and_then(|it| offsets.get(&it));
            offset.is_some_and(|it| between.contains(it))
        };
        let earlier = (anchor.interval_start..anchor.inst.index()).rev().take(MAX_DISTANCE);
        let earlier = earlier.map(InstId::new);
        let unassigned = earlier.take_while(|&it| variable_of[it] != Some(variable));
        Stale {
            from: unassigned.filter(is_between).last().unwrap_or(anchor.inst),
            variable,
            fragment,
        }
    }

    /// Whether two records of the IR give the same value.
    fn assign_the_same(&self, a: usize, b: usize) -> bool {
        match [a, b].map(|event| &self.ir.events[event].kind) {
            [EventKind::Record(a), EventKind::Record(b)] => {
                let is_sum_in = |sum: &Record<'_>, other: &Record<'_>| {
                    sum.sum.is_some_and(|(pointer, bytes)| {
                        other.spelling.ends_with(pointer)
                            && other.expression.ops() == [Op::PlusUconst(bytes), Op::StackValue]
                            && sum.expression.ops().is_empty()
                            && sum.expression.fragment() == other.expression.fragment()
                    })
                };
                a.spelling == b.spelling && a.expression == b.expression
                    || is_sum_in(a, b)
                    || is_sum_in(b, a)
            }
            _ => false,
        }
    }

    /// Whether a debug value means the same on both sides of these instructions.
    fn can_cross(&self, debug_value: InstId, crossed: std::ops::Range<usize>) -> bool {
        let Function { context, mir, .. } = self.function;
        let (code, frame, references) =
            (self.function.code(), self.function.frame(), self.references);
        let Some(value) = DebugValue::read(mir, debug_value) else { return false };
        let names = value.operands.iter().filter_map(|operand| operand.as_register());
        let named: SmallVec<[Reg; 4]> =
            names.filter_map(|it| context.register(it.name())).collect();
        let registers = context.target.registers();
        let changes_operand = |inst: InstId| {
            let mut written = code.actions(inst).iter().filter_map(Action::written);
            let mut units = named.iter().flat_map(|&reg| registers.units(reg));
            let is_clobbered = code.call(inst).is_some_and(|call| {
                units.any(|&unit| call.clobbers.as_ref().is_none_or(|set| set.contains(unit)))
            });
            let is_defined = |operand: &Operand<'_>| matches!(*operand, Operand::InstrRef(it) if references.is_defined_by(it, inst));
            is_clobbered
                || value.operands.iter().any(is_defined)
                || written.any(|reg| named.iter().any(|&own| registers.overlap(reg, own)))
        };
        crossed.len() <= MAX_DISTANCE
            && named.iter().all(|&reg| frame.offset_in(reg, debug_value).is_none())
            && !crossed.map(InstId::new).any(changes_operand)
    }
}
