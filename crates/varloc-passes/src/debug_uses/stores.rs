//! Updates debug records when a dead store is deleted, so that a variable in memory does not show a
//! stale value.

use super::DebugContext;
use super::definition::address;
use super::records::only_fragment;
use crate::memory::{is_alloca, object_of};
use varloc_expr::Expr;
use varloc_ir::ssa::{
    Body, CastOp, InstId, Item, Op, Position, Record, RecordId, RecordKind, ValueId,
};
use varloc_salvage::Definition;

/// Called before a store is erased because nothing reads what it writes.
///
/// A `#dbg_declare` is lowered: the variable is in memory from each whole store to the next dead
/// one. From there it is the stored value, or unavailable. A `#dbg_assign` needs no change, since
/// one without its store already means that memory is stale.
pub(crate) fn before_dead_store(body: &mut Body<'_>, context: &DebugContext<'_>, store: InstId) {
    let inst = body.inst(store);
    let destination = if matches!(inst.op, Op::Store(_)) {
        inst.operands.get(1)
    } else {
        inst.arguments().first()
    };
    let object = destination.map(|&pointer| object_of(body, pointer));
    let Some(alloca) = object.filter(|&it| is_alloca(body, it)) else { return };
    let writes = Writes::of(body, context, alloca);
    let mut seen = Vec::new();
    for id in body.debug_uses(alloca).to_vec() {
        if body.record(id).kind == RecordKind::Declare {
            lower_declare(body, id, &writes);
        }
    }
    for id in body.debug_uses(alloca).to_vec() {
        let record = body.record(id).clone();
        let in_memory =
            record.expression.as_ref().filter(|it| it.kind() == varloc_expr::Kind::Memory);
        let Some(expr) = in_memory.filter(|_| record.kind == RecordKind::Value) else { continue };
        if follows_directly(body, store, id) {
            body.remove_record(id);
        }
        let inlined_at = record.location.and_then(|at| context.metadata.location(at)?.inlined_at);
        let key = (record.variable, inlined_at, expr.fragment());
        if seen.contains(&key) {
            continue;
        }
        seen.push(key);
        let bits =
            expr.fragment().map(|it| it.bits).or(context.metadata.variable_bits(record.variable));
        let stored = body.inst(store).operands[0];
        let fills =
            context.layout.of(body.types(), body.ty(stored)).map(|it| it.store_size * 8) == bits;
        let is_the_value = writes.are_all_whole
            && writes.whole.contains(&store)
            && expr.memory_offset() == Some(0)
            && fills;
        let value = if is_the_value { stored } else { body.poison(body.ty(stored)) };
        let stated = Record::new(
            RecordKind::Value,
            [value],
            record.variable,
            Some(only_fragment(Some(expr))),
            record.location,
        );
        body.insert_record(stated, Position::after(store));
    }
}

fn follows_directly(body: &Body<'_>, store: InstId, record: RecordId) -> bool {
    body.previous_inst(Item::Record(record)) == Some(store)
}

/// The stores that overwrite all of an `alloca`.
struct Writes {
    whole: Vec<InstId>,
    /// Whether nothing else can write it.
    are_all_whole: bool,
}

impl Writes {
    fn of(body: &Body<'_>, context: &DebugContext<'_>, alloca: ValueId) -> Writes {
        let size = |ty| context.layout.of(body.types(), ty).map(|it| it.store_size);
        let own =
            body.defining_inst(alloca).map(|it| body.inst(it)).and_then(|inst| match inst.op {
                Op::Alloca { element, .. } if inst.operands.is_empty() => size(element),
                _ => None,
            });
        let mut writes = Writes { whole: Vec::new(), are_all_whole: true };
        let mut pointers = vec![alloca];
        while let Some(pointer) = pointers.pop() {
            for user in body.users(pointer) {
                let inst = body.inst(user);
                match inst.op {
                    Op::Load(_) => {}
                    Op::Store(_)
                        if inst.operands[0] != pointer
                            && own.is_some()
                            && size(body.ty(inst.operands[0])) == own =>
                    {
                        writes.whole.push(user);
                    }
                    Op::Cast(CastOp::Bitcast) => pointers.push(body.result(user)),
                    Op::GetElementPtr(element)
                        if matches!(
                            address(body, context, element, &inst.operands),
                            Some(Definition::Same(_))
                        ) =>
                    {
                        pointers.push(body.result(user));
                    }
                    _ => {
                        writes.are_all_whole &=
                            body.intrinsic(user).is_some_and(|name| name.starts_with("lifetime."))
                    }
                }
            }
        }
        writes
    }
}

fn lower_declare(body: &mut Body<'_>, id: RecordId, writes: &Writes) {
    let mut record = body.record(id).clone();
    record.kind = RecordKind::Value;
    record.expression = record.expression.as_ref().map(Expr::indirect);
    for &store in &writes.whole {
        body.insert_record(record.clone(), Position::after(store));
    }
    body.set_record(id, record);
}
