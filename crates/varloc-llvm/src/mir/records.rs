//! Recovers what an expression that LLVM salvaged was meant to compute.
//!
//! MIR does not say how wide an operand was, but the debug records of the embedded IR do.

use super::expressions::{derives_from, is_conversion, on_one_word, same_operands, without_mark};
use super::{Context, DebugValue, Function};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;
use varloc_expr::{BinaryOp, Expr, Kind, Op};
use varloc_ir::machine::{InstId, Operand};
use varloc_ir::{DebugRecord, MdId, RecordKind};

pub(super) type Widths = SmallVec<[Option<u32>; 2]>;

/// The debug records of the function's IR. Those of a variable are read on first use.
pub(super) struct Records<'a> {
    function: &'a Function<'a>,
    index: OnceCell<Index>,
}

struct Index {
    /// Sorted.
    mentions: Vec<(MdId, usize)>,
    /// At each variable's first mention.
    records: Vec<OnceCell<Box<OfVariable>>>,
}

#[derive(Default)]
struct OfVariable {
    /// One record of each expression and operand widths.
    distinct: Vec<DebugRecord>,
    /// For each inlined-at location, the record if that is its only one. Other than for a GPU,
    /// only those with a list are kept.
    only: FxHashMap<Option<MdId>, Option<DebugRecord>>,
}

impl<'a> Records<'a> {
    pub(super) fn new(function: &'a Function<'a>) -> Self {
        Records { function, index: OnceCell::new() }
    }

    fn records(&self, variable: MdId) -> Option<&OfVariable> {
        let Context { module, bodies, .. } = self.function.context;
        let index = self.index.get_or_init(|| {
            let mut mentions = bodies.mentions(self.function.mir);
            mentions.sort_unstable();
            Index { records: mentions.iter().map(|_| OnceCell::new()).collect(), mentions }
        });
        let first = index.mentions.partition_point(|&(each, _)| each < variable);
        let own = index.mentions[first..].iter().take_while(|(each, _)| *each == variable);
        own.clone().next()?;
        Some(index.records[first].get_or_init(|| {
            let is_gpu = self.function.context.target.abi().lane_mask.is_some();
            let mut records = Box::<OfVariable>::default();
            let offsets = &mut own.map(|&(_, offset)| offset);
            for mut record in bodies.debug_records(self.function.mir, offsets) {
                if let Some((expr, _)) =
                    without_mark(&record.expression, record.kind == RecordKind::Declare)
                {
                    record.expression = expr;
                }
                let inlined_at =
                    record.location.and_then(|at| module.metadata.location(at)?.inlined_at);
                let only = records.only.entry(inlined_at);
                let is_wanted = is_gpu || record.expression.is_variadic();
                only.and_modify(|known| *known = None)
                    .or_insert_with(|| is_wanted.then(|| record.clone()));
                let same = |it: &DebugRecord| {
                    it.kind == record.kind
                        && it.expression == record.expression
                        && it.operand_bits == record.operand_bits
                        && it.distinct_operands == record.distinct_operands
                        && it.reads_counter == record.reads_counter
                };
                if !records.distinct.iter().any(same) {
                    records.distinct.push(record);
                }
            }
            records
        }))
    }

    /// A variable's records in the IR: one of each expression and operand widths.
    pub(super) fn of(&self, variable: MdId) -> &[DebugRecord] {
        self.records(variable).map_or(&[], |records| &records.distinct)
    }

    /// The IR's record, if the debug value is a list that was delayed until one of its operands was
    /// dead. Where those are all arguments, their values are those of registers on entry.
    pub(super) fn list_of_arguments(
        &self,
        inst: InstId,
        value: &DebugValue<'_>,
    ) -> Option<&DebugRecord> {
        let is_lost = value.is_list && value.operands.contains(&Operand::NoRegister);
        let entry = self.function.mir.blocks.values().first()?.instructions.range();
        let record = (is_lost && entry.contains(&inst.index())).then(|| self.only(inst))??;
        let in_registers = |at: &usize| *at < self.function.context.target.abi().entry_values.len();
        record.arguments.as_ref()?.iter().all(in_registers).then_some(record)
    }

    /// The IR's assignment of a debug value's variable, if there is one only and it makes all of the variable its operand.
    pub(super) fn only_plain_record(&self, inst: InstId) -> Option<&DebugRecord> {
        self.only(inst)
            .filter(|it| it.kind == RecordKind::Value && it.expression == Expr::default())
    }

    /// Whether the IR assigns a debug value's variable only once. Known only for a GPU.
    pub(super) fn is_assigned_once(&self, inst: InstId) -> bool {
        self.only(inst).is_some()
    }

    fn only(&self, inst: InstId) -> Option<&DebugRecord> {
        let variable = &self.function.instances.variables[self.function.variable_of[inst]?];
        let inlined_at = self.function.instances.scopes[variable.scope].inlined_at;
        self.records(variable.node)?.only.get(&inlined_at)?.as_ref()
    }

    /// The exact form of an expression and the width of each operand, where that is known.
    /// `room` gives the number of bits that each operand has in the machine.
    pub(super) fn intended(
        &self,
        inst: InstId,
        variable: MdId,
        expr: &Expr,
        room: &[Option<u32>],
    ) -> Option<(Expr, Widths)> {
        let address_bits = self.function.context.target.abi().address_bits;
        let (mut widths, was_split) = self.ir_widths(variable, expr, room.len());
        if self.has_uncertain_quotient(variable, expr, &widths)
            || self.has_merged_operands(inst, variable, expr)
        {
            return None;
        }
        let too_wide = |(width, room): (&Option<u32>, &Option<u32>)| room.is_some() && width > room;
        // LLVM folds the conversions of a constant into it, so no record has just its operations.
        let is_folded = |it: &DebugRecord| {
            it.expression.fragment() == expr.fragment() && it.expression.ops().ends_with(expr.ops())
        };
        let was_split = was_split && !(room == [None] && self.of(variable).iter().any(is_folded));
        let mut expr = expr.clone();
        if was_split || widths.iter().zip(room).any(too_wide) {
            let bits = expr.fragment().and_then(|part| u32::try_from(part.bits).ok());
            let bits = bits.or(room.iter().copied().flatten().min())?;
            expr = on_one_word(&expr, bits, self.function.context.target.abi().big_endian)?;
            widths.iter_mut().for_each(|width| *width = width.map(|width| width.min(bits)));
        }
        if expr.kind() == Kind::Memory && widths.len() == 1 && !is_conversion(&expr) {
            widths[0] = widths[0].or(Some(address_bits));
        }
        if let Ok(exact) = expr.repair(&widths, address_bits) {
            return Some((exact, widths));
        }
        // Strength reduction mixes widths. The variable may need only the bits that all have.
        let least = widths.iter().copied().min()??;
        let wanted = self.function.context.module.metadata.variable_bits(variable)?;
        (wanted <= least.into() && expr.kind() == Kind::Value).then_some(())?;
        let expr = on_one_word(&expr, least, self.function.context.target.abi().big_endian)?;
        widths.fill(Some(least));
        Some((expr.repair(&widths, address_bits).ok()?, widths))
    }

    /// Whether a list has fewer operands than the IR gave it. The register coalescer makes one of
    /// two that share a register, even if only one of them is still there.
    fn has_merged_operands(&self, inst: InstId, variable: MdId, expr: &Expr) -> bool {
        let uses = expr.ops().iter().filter(|op| matches!(op, Op::Arg(_))).count();
        let records = self.only(inst).map_or(self.of(variable), std::slice::from_ref);
        let mut sources = records.iter().filter(|it| derives_from(expr, &it.expression));
        uses > expr.operand_count() && sources.any(|it| it.distinct_operands > expr.operand_count())
    }

    /// Whether an expression divides a narrow counter by a value. That may be an `sdiv`, or strength
    /// reduction counting trips, whose sign is that of the step.
    fn has_uncertain_quotient(&self, variable: MdId, expr: &Expr, widths: &Widths) -> bool {
        let by_value = |pair: &[Op]| {
            pair[1] == Op::Binary(BinaryOp::Div)
                && !matches!(pair[0], Op::Constu(_) | Op::Consts(_))
        };
        let is_source = |it: &DebugRecord| it.reads_counter && derives_from(expr, &it.expression);
        expr.ops().windows(2).any(by_value)
            && widths
                .iter()
                .any(|&bits| bits < Some(self.function.context.target.abi().address_bits))
            && self.of(variable).iter().any(is_source)
    }

    /// The operands' widths in the IR, and whether code generation split the value into fragments.
    pub(super) fn ir_widths(&self, variable: MdId, expr: &Expr, count: usize) -> (Widths, bool) {
        let address_bits = self.function.context.target.abi().address_bits;
        let mut found: Option<Widths> = None;
        let mut was_split = false;
        for record in self.of(variable) {
            let own = |bits: &Option<u32>| Some(bits.unwrap_or(address_bits));
            let mut widths: Widths = record.operand_bits.iter().map(own).collect();
            if !derives_from(expr, &record.expression) {
                continue;
            }
            if widths.len() != count || !same_operands(expr, &record.expression) {
                // The operands were merged or reordered, so only a width that all share is known.
                let shared = widths
                    .first()
                    .copied()
                    .flatten()
                    .filter(|&it| widths.iter().all(|w| *w == Some(it)));
                widths = std::iter::repeat_n(shared, count).collect();
            }
            was_split |= record.expression.fragment() != expr.fragment();
            match &mut found {
                None => found = Some(widths),
                Some(known) => {
                    known.iter_mut().zip(widths).for_each(|(a, b)| *a = a.filter(|_| *a == b))
                }
            }
        }
        // A fragment of a computation with no record of its own may have come from a split.
        let was_split = was_split || found.is_none() && expr.fragment().is_some();
        (found.unwrap_or_else(|| std::iter::repeat_n(None, count).collect()), was_split)
    }
}
