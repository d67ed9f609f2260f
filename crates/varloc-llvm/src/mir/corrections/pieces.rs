//! Cuts variables at the ends of all their fragments, and lists what assigns each piece.

use crate::mir::{DebugValue, Function};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_core::{IdVec, VariableId, define_id};
use varloc_expr::Fragment;
use varloc_ir::RecordKind;
use varloc_ir::machine::{InstId, MemoryBase, MemoryOperand, Operand};
use varloc_ir::outline::{EventKind, Outline};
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

pub(super) struct Assignments {
    pub(super) pieces: IdVec<PieceId, Piece>,
    /// In the order of the IR.
    pub(super) records: Vec<Record>,
    /// The same, sorted.
    pub(super) records_by_piece: Vec<Record>,
    /// In code order.
    pub(super) values: Vec<Value>,
}

/// Where one variable is cut, and the first of its pieces.
#[derive(Clone, Default)]
struct Cuts {
    offsets: Vec<u64>,
    first: usize,
    /// Its debug values follow its stores as well as its records, so the two cannot be compared.
    has_memory: bool,
}

impl Cuts {
    fn note(&mut self, fragment: Option<Fragment>) {
        self.offsets.extend(fragment.into_iter().flat_map(|it| [it.offset, it.end()]));
    }

    fn pieces(&self, fragment: Option<Fragment>) -> impl Iterator<Item = PieceId> + use<> {
        let Range { start, end } = fragment.map_or(0..u64::MAX, |it| it.offset..it.end());
        let first = self.first + self.offsets.partition_point(|&cut| cut <= start);
        let last = self.first + self.offsets.partition_point(|&cut| cut < end);
        (first..if self.has_memory { first } else { last + 1 }).map(PieceId::new)
    }
}

impl Assignments {
    pub(super) fn list(function: &Function<'_>, ir: &Outline<'_>) -> Assignments {
        let (instances, metadata) = (&function.instances, &function.context.module.metadata);
        let inlined_at = |location| metadata.location(location)?.inlined_at;
        let variables = instances.variables.iter();
        let variables: FxHashMap<_, _> =
            variables.map(|(id, it)| ((it.node, inlined_at(it.location)), id)).collect();

        let mut cuts: IdVec<VariableId, _> =
            vec![Cuts::default(); instances.variables.len()].into();
        let records = ir.events.iter().enumerate().filter_map(|(index, event)| {
            let EventKind::Record(record) = &event.kind else { return None };
            let variable = *variables.get(&(record.variable, inlined_at(event.location?)))?;
            let (fragment, value) =
                (record.expression.fragment(), (record.spelling, &record.expression));
            cuts[variable].has_memory |= record.kind != RecordKind::Value;
            cuts[variable].note(fragment);
            Some((index, variable, fragment, value))
        });
        let records = with_room(ir.events.len(), records);
        let values = function.variable_of.iter().filter_map(|(inst, variable)| {
            let (variable, value) = ((*variable)?, DebugValue::read(function.mir, inst)?);
            let fragment = metadata.expr(value.expression)?.fragment();
            cuts[variable].note(fragment);
            Some((inst, variable, fragment))
        });
        let values = with_room(function.variable_of.len() / 2, values);

        let mut pieces = IdVec::<PieceId, Piece>::default();
        for (index, own) in cuts.values_mut().iter_mut().enumerate() {
            own.offsets.sort_unstable();
            own.offsets.dedup();
            own.offsets.retain(|&offset| offset > 0);
            own.offsets.truncate(if own.offsets.len() > MAX_CUTS { 0 } else { MAX_CUTS });
            own.first = pieces.len();
            own.offsets.iter().chain([&u64::MAX]).fold(0, |offset, &end| {
                let fragment =
                    (!own.offsets.is_empty()).then(|| Fragment { offset, bits: end - offset });
                pieces.push(Piece { variable: VariableId::new(index), fragment, changes: false });
                end
            });
        }

        let mut listed = Vec::with_capacity(records.len());
        let mut latest: IdVec<PieceId, _> = vec![None; pieces.len()].into();
        let mut blocks = ir.blocks.iter().map(|block| block.events.clone());
        let mut block = 0..0;
        for (event, variable, fragment, value) in records {
            while block.end <= event {
                block = blocks.next().unwrap_or(event..event + 1);
            }
            for piece in cuts[variable].pieces(fragment) {
                let before = latest[piece].replace((event, value));
                pieces[piece].changes |= before.is_some_and(|(_, old)| old != value);
                if !before.is_some_and(|(at, old)| old == value && block.contains(&at)) {
                    listed.push(Record { piece, event });
                }
            }
        }
        let mut records_by_piece = listed.clone();
        records_by_piece.sort_unstable();

        let previous = previous_code(function);
        let count = values.len();
        let values = values.into_iter().flat_map(|(inst, variable, fragment)| {
            let previous = previous[inst];
            let may_restate = may_restate(function, inst, previous);
            cuts[variable].pieces(fragment).map(move |piece| Value {
                piece,
                inst,
                previous,
                may_restate,
            })
        });
        Assignments { values: with_room(count, values), pieces, records: listed, records_by_piece }
    }

    /// The last of these events that assigns a piece.
    pub(super) fn last_record(&self, piece: PieceId, events: Range<usize>) -> Option<usize> {
        let end =
            self.records_by_piece.partition_point(|it| *it < Record { piece, event: events.end });
        let last = self.records_by_piece[..end].last()?;
        (last.piece == piece && events.contains(&last.event)).then_some(last.event)
    }
}

/// Collects items of which about this many are expected, without copying them as the list grows.
fn with_room<T>(expected: usize, items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all = Vec::with_capacity(expected);
    items.for_each(|item| all.push(item));
    all
}

/// For each instruction, the last before it in its block that has code.
fn previous_code(function: &Function<'_>) -> IdVec<InstId, Option<InstId>> {
    let blocks = function.mir.blocks.iter().flat_map(|(block, _)| {
        function.mir.block_instructions(block).scan(None, |last, inst| {
            let own = (function.code()[inst].role == Role::Code).then_some(inst);
            Some(std::mem::replace(last, own.or(*last)))
        })
    });
    with_room(function.code().len(), blocks).into()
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
