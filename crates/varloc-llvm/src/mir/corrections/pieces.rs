//! Cuts variables at the ends of all their fragments, and lists what assigns each piece.

use crate::mir::{DebugValue, Function};
use std::ops::Range;
use varloc_core::{Groups, IdVec, VariableId, define_id};
use varloc_expr::Fragment;
use varloc_ir::RecordKind;
use varloc_ir::machine::{InstId, MemoryBase, MemoryOperand, Operand};
use varloc_ir::outline::{self, EventKind, Outline};
use varloc_machine::Role;
use varloc_target::Action;

define_id! {
    /// A run of a variable's bits that every assignment writes all of, or none of.
    pub(super) struct PieceId;
}

/// A variable that is cut in more places than this is taken whole, which keeps the lists linear.
const MAX_CUTS: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) variable: VariableId,
    pub(super) fragment: Option<Fragment>,
    /// Whether the IR gives it more than one value, so that it can be out of date.
    pub(super) changes: bool,
}

/// A record of the IR that gives a piece another value than the one before it in its block did.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) piece: PieceId,
    pub(super) event: usize,
}

/// A debug value of the MIR.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) piece: PieceId,
    pub(super) inst: InstId,
    /// The last instruction before it in its block that has code.
    pub(super) previous: Option<InstId>,
    /// Whether the register allocator may have added it, to say where the same value is now.
    pub(super) may_restate: bool,
}

/// The assignments of the pieces that change, or whose debug values may be delayed.
pub(super) struct Assignments {
    pub(super) pieces: IdVec<PieceId, Piece>,
    /// In the order of the IR.
    pub(super) records: Vec<Record>,
    /// The same, by piece.
    events: Groups<PieceId, usize>,
    /// In code order.
    pub(super) values: Vec<Value>,
}

/// Where the variables are cut.
struct Cuts {
    /// The offsets of all variables, each one's in order.
    offsets: Vec<u64>,
    of: IdVec<VariableId, VariableCuts>,
}

#[derive(Clone, Copy, Default)]
struct VariableCuts {
    /// Its part of [`Cuts::offsets`].
    first: u32,
    count: u32,
    /// Its debug values follow its stores as well as its records, so the two cannot be compared.
    has_memory: bool,
}

impl Cuts {
    /// Cuts each variable at these offsets, and returns the pieces.
    fn make(&mut self, mut ends: Vec<(VariableId, u64)>) -> IdVec<PieceId, Piece> {
        ends.sort_unstable();
        ends.dedup();
        let mut pieces = Vec::with_capacity(self.of.len() + ends.len());
        let mut groups = ends.chunk_by(|a, b| a.0 == b.0).peekable();
        for (index, own) in self.of.values_mut().iter_mut().enumerate() {
            let variable = VariableId::new(index);
            own.first = self.offsets.len() as u32;
            let Some(ends) =
                groups.next_if(|it| it[0].0 == variable).filter(|it| it.len() <= MAX_CUTS)
            else {
                pieces.push(Piece { variable, fragment: None, changes: false });
                continue;
            };
            own.count = ends.len() as u32;
            self.offsets.extend(ends.iter().map(|it| it.1));
            ends.iter().map(|it| it.1).chain([u64::MAX]).fold(0, |offset, end| {
                let fragment = Some(Fragment { offset, bits: end - offset });
                pieces.push(Piece { variable, fragment, changes: false });
                end
            });
        }
        pieces.into()
    }

    #[inline]
    fn pieces(&self, variable: VariableId, fragment: Option<Fragment>) -> Range<usize> {
        let VariableCuts { first, count, has_memory } = self.of[variable];
        // Each variable has one more piece than cuts.
        let (start, count) = (variable.index() + first as usize, count as usize);
        match fragment {
            _ if has_memory => 0..0,
            None => start..start + count + 1,
            Some(part) => {
                let offsets = &self.offsets[first as usize..][..count];
                start + offsets.partition_point(|&cut| cut <= part.offset)
                    ..start + offsets.partition_point(|&cut| cut < part.end()) + 1
            }
        }
    }
}

impl Assignments {
    pub(super) fn list(function: &Function<'_>, ir: &Outline<'_>) -> Assignments {
        let (instances, metadata) = (&function.instances, &function.context.module.metadata);
        let of = vec![VariableCuts::default(); instances.variables.len()].into();
        let (mut cuts, mut ends) = (Cuts { offsets: Vec::new(), of }, Vec::new());
        let mut note = |variable, fragment: Option<Fragment>| {
            let Some(part) = fragment else { return };
            for end in [part.offset, part.end()] {
                // Most repeat those just before.
                if end > 0 && !ends.iter().rev().take(4).any(|it| *it == (variable, end)) {
                    ends.push((variable, end));
                }
            }
        };

        let mut records = Vec::with_capacity(ir.events.len());
        for (index, event) in ir.events.iter().enumerate() {
            if let (EventKind::Record(record), Some(location)) = (&event.kind, event.location)
                && let inlined_at = metadata.location(location).and_then(|it| it.inlined_at)
                && let Some(variable) = instances.variable(record.variable, inlined_at)
            {
                cuts.of[variable].has_memory |= record.kind != RecordKind::Value;
                note(variable, record.expression.fragment());
                records.push((index, variable, record));
            }
        }
        let mut values = Vec::with_capacity(function.variable_of.len() / 2);
        for (block, _) in function.mir.blocks.iter() {
            let mut previous = None;
            for inst in function.mir.block_instructions(block) {
                let Some(variable) = function.variable_of[inst] else {
                    previous = if function.code()[inst].role == Role::Code {
                        Some(inst)
                    } else {
                        previous
                    };
                    continue;
                };
                if let Some(value) = DebugValue::read(function.mir, inst)
                    && let Some(expr) = metadata.expr(value.expression)
                {
                    note(variable, expr.fragment());
                    values.push((inst, variable, expr, previous, may_be_delayed(&value)));
                }
            }
        }
        let mut pieces = cuts.make(ends);

        let mut listed = Vec::with_capacity(records.len());
        let mut latest: IdVec<PieceId, Option<(usize, &outline::Record<'_>)>> =
            vec![None; pieces.len()].into();
        let mut blocks = ir.blocks.iter().map(|block| block.events.clone());
        let mut block = 0..0;
        for (event, variable, record) in records {
            while block.end <= event {
                block = blocks.next().unwrap_or(event..event + 1);
            }
            for piece in cuts.pieces(variable, record.expression.fragment()).map(PieceId::new) {
                if let Some((at, old)) = latest[piece].replace((event, record)) {
                    let is_same =
                        old.spelling == record.spelling && old.expression == record.expression;
                    pieces[piece].changes |= !is_same;
                    if is_same && block.contains(&at) {
                        continue;
                    }
                }
                listed.push(Record { piece, event });
            }
        }

        // Most pieces have one value, which stands where it should.
        let mut matters: IdVec<PieceId, bool> =
            pieces.values().iter().map(|it| it.changes).collect();
        for &(_, variable, expr, ..) in values.iter().filter(|it| it.4) {
            matters.values_mut()[cuts.pieces(variable, expr.fragment())].fill(true);
        }
        listed.retain(|it| matters[it.piece]);
        let mut kept = Vec::with_capacity(values.len());
        for (inst, variable, expr, previous, _) in values {
            for piece in cuts.pieces(variable, expr.fragment()).map(PieceId::new) {
                if matters[piece] {
                    let may_restate = may_restate(function, inst, previous);
                    kept.push(Value { piece, inst, previous, may_restate });
                }
            }
        }
        let events = Groups::new(pieces.len(), listed.iter().map(|it| (it.piece, it.event)));
        Assignments { values: kept, pieces, records: listed, events }
    }

    /// The last of these events that assigns a piece.
    pub(super) fn last_record(&self, piece: PieceId, events: Range<usize>) -> Option<usize> {
        let own = &self.events[piece];
        own[..own.partition_point(|&it| it < events.end)]
            .last()
            .copied()
            .filter(|&it| it >= events.start)
    }
}

/// LLVM emits a list of operands only once it has scheduled them all. A lone reference is spelled as
/// a list, but is not delayed as one.
pub(super) fn may_be_delayed(value: &DebugValue<'_>) -> bool {
    value.is_list && !matches!(value.operands, [Operand::InstrRef(_)])
}

/// Where debug values name registers, the allocator repeats one at the start of a block, and after
/// a move, spill or reload.
fn may_restate(function: &Function<'_>, inst: InstId, previous: Option<InstId>) -> bool {
    let is_place = |it: &Operand<'_>| matches!(it, Operand::Register(_) | Operand::Stack(_));
    let follows_move = |previous: InstId| {
        let is_object = |it: &MemoryOperand<'_>| matches!(it.base, MemoryBase::Object(_));
        function.code().actions(previous).iter().any(|action| match action {
            // The program's own moves have a source location.
            Action::Add { addend: 0, .. } | Action::Constant { .. } => {
                function.mir.instructions[previous].debug_location.is_none()
            }
            Action::Load { .. } | Action::Store { .. } => {
                function.mir.memory_operands(previous).iter().any(is_object)
            }
            _ => false,
        })
    };
    let Some(value) = DebugValue::read(function.mir, inst) else { return false };
    !function.mir.debug_instr_ref
        && !value.operands.contains(&Operand::NoRegister)
        && previous.is_none_or(|it| value.operands.iter().any(is_place) && follows_move(it))
}
