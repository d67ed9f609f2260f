//! The adapter from our IR to `varloc-salvage`: keeps debug records right while instructions are
//! deleted, moved and changed.

mod definition;
mod records;
mod stores;

pub(crate) use definition::{binary, compare, definition_of, operand};
pub(crate) use stores::before_dead_store;

use varloc_ir::ssa::{Body, DataLayout, Dominators, InstId, Op, RecordId, ValueId};
use varloc_ir::{Metadata, Module};
use varloc_salvage::{Cast, Consumer, Definition, Lookahead, Options};

/// What salvaging needs to know of the module.
#[derive(Clone, Copy)]
pub(crate) struct DebugContext<'m> {
    pub(crate) metadata: &'m Metadata<'m>,
    pub(crate) layout: &'m DataLayout,
    pub(crate) options: Options,
}

impl<'m> DebugContext<'m> {
    pub(crate) fn new(module: &'m Module<'m>, layout: &'m DataLayout, consumer: Consumer) -> Self {
        let mut options = Options::new(layout.pointer_bits(0));
        let version = module.metadata.module_flag("Dwarf Version").and_then(|flag| flag.as_int());
        options.dwarf_version = version.and_then(|it| it.try_into().ok()).unwrap_or(4);
        options.big_endian = layout.is_big_endian();
        options.consumer = consumer;
        options.any_address_size = !layout.is_stated();
        DebugContext { metadata: &module.metadata, layout, options }
    }
}

/// How a replaced value is computed from its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Same,
    LowBits,
    ZeroExtended,
    SignExtended,
}

/// Rewrites every debug use of an instruction's result in terms of its operands, or marks it
/// unavailable.
pub(crate) fn salvage(body: &mut Body<'_>, context: &DebugContext<'_>, value: ValueId) {
    if !body.debug_uses(value).is_empty() {
        let records = body.debug_uses(value).to_vec();
        salvage_records(body, context, value, records);
    }
}

/// Of instructions that are about to be erased, operands first, marks unavailable the debug uses that no
/// salvage will save.
pub(crate) fn look_ahead(
    body: &mut Body<'_>,
    context: &DebugContext<'_>,
    dying: impl Iterator<Item = InstId>,
) {
    let mut lookahead = Lookahead::default();
    for inst in dying {
        let value = body.result(inst);
        if definition_of(body, context, inst)
            .is_some_and(|it| !lookahead.is_within_limits(value, &it))
        {
            let ids = body.debug_uses(value).to_vec();
            records::rewrite(body, context, value, &Definition::Opaque, &ids);
        }
    }
}

/// Moves the debug uses of `old` to `new`. Those that `new` does not dominate are salvaged.
pub(crate) fn replace(
    body: &mut Body<'_>,
    context: &DebugContext<'_>,
    old: ValueId,
    new: ValueId,
    relation: Relation,
    dominators: &Dominators,
) {
    let uses = body.debug_uses(old).iter();
    let (reached, others): (Vec<_>, _) =
        uses.partition(|&&it| dominators.is_available(body, new, it));
    if relation == Relation::Same && body.ty(old) == body.ty(new) {
        for id in reached {
            let mut record = body.record(id).clone();
            record.replace(old, new);
            body.set_record(id, record);
        }
    } else {
        let is_scalar =
            [old, new].iter().all(|&it| body.types().scalar(body.ty(it)) == body.ty(it));
        let definition =
            operand(body, context, new).map_or(Definition::Opaque, |new| match relation {
                Relation::Same => Definition::Same(new),
                _ if !is_scalar => Definition::Opaque,
                Relation::SignExtended => Definition::Cast(Cast::Signed, new),
                Relation::LowBits | Relation::ZeroExtended => Definition::Cast(Cast::Unsigned, new),
            });
        records::rewrite(body, context, old, &definition, &reached);
    }
    salvage_records(body, context, old, others);
}

/// Salvages the debug uses that an instruction no longer dominates, now that it has moved down.
pub(crate) fn sink(
    body: &mut Body<'_>,
    context: &DebugContext<'_>,
    inst: InstId,
    dominators: &Dominators,
) {
    let value = body.result(inst);
    let uses = body.debug_uses(value).iter().copied();
    let left_behind = uses.filter(|&it| !dominators.is_available(body, value, it)).collect();
    salvage_records(body, context, value, left_behind);
}

fn salvage_records(
    body: &mut Body<'_>,
    context: &DebugContext<'_>,
    value: ValueId,
    ids: Vec<RecordId>,
) {
    if ids.is_empty() {
        return;
    }
    let inst = body.defining_inst(value);
    let definition = inst.and_then(|inst| definition_of(body, context, inst));
    let ids =
        records::rewrite(body, context, value, &definition.unwrap_or(Definition::Opaque), &ids);

    // A phi's operand from one arm of a branch is not available past that arm, so it is salvaged
    // too.
    let Some(phi) = inst.filter(|&inst| body.inst(inst).op == Op::Phi) else { return };
    let is_arm = |&block: &_| body.successors(block).len() == 1;
    let arms: Vec<_> = body.inst(phi).blocks.iter().copied().filter(is_arm).collect();
    let mut ids = ids;
    for arm in arms {
        for inst in body.insts(arm).collect::<Vec<_>>().into_iter().rev() {
            let value = body.result(inst);
            let own: Vec<_> =
                body.debug_uses(value).iter().copied().filter(|id| ids.contains(id)).collect();
            if !own.is_empty() {
                let definition =
                    definition_of(body, context, inst).filter(|_| body.inst(inst).op != Op::Phi);
                ids.extend(records::rewrite(
                    body,
                    context,
                    value,
                    &definition.unwrap_or(Definition::Opaque),
                    &own,
                ));
            }
        }
    }
}
