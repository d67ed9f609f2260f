//! Finds the variables of an IR function that stay in one stack object throughout their scope.

use super::IrFrame;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_expr::Expr;
use varloc_ir::ssa::{
    self, Assignment, Body, CastOp, InstId, Program, RecordId, RecordKind, ValueId,
};
use varloc_ir::{MdId, Metadata};
use varloc_target::ObjectId;

/// A variable, or a fragment of one, that is found from an object's address.
#[derive(Clone, Debug)]
pub struct Home {
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The `DILocation` of its record.
    pub location: MdId,
    /// The object.
    pub object: ObjectId,
    /// The bytes from the object's start to the address that the expression takes.
    pub offset: i64,
    /// What makes the variable's address of that.
    pub expr: Expr,
}

/// A variable and the call that this copy of it was inlined at.
type Instance = (MdId, Option<MdId>);

/// The homes in the order of their records. A variable with two homes for the same bits has none.
///
/// A `#dbg_assign` gives a home only if memory is never behind or ahead of the variable: each of the
/// variable's records must be the alloca's own, or directly follow the store that it is linked to.
pub fn homes(program: &Program<'_>, body: &Body<'_>, frame: &IrFrame) -> Vec<Home> {
    let metadata = &program.module.metadata;
    let mut found: Vec<(Instance, bool, Home)> = Vec::new();
    let mut out_of_step = FxHashSet::<Instance>::default();
    for id in body.all_records() {
        let record = body.record(id);
        let Some(location) = record.location else { continue };
        let instance = (record.variable, metadata.location(location).and_then(|it| it.inlined_at));
        let home = |pointer: Option<ValueId>, expr: Option<Expr>| {
            let (object, offset) = resolve(program, body, frame, pointer?)?;
            Some(Home { variable: record.variable, location, object, offset, expr: expr? })
        };
        match &record.kind {
            RecordKind::Declare => {
                let home = home(record.operands.first().copied(), record.expression.clone());
                found.extend(home.map(|home| (instance, true, home)));
            }
            RecordKind::Assign(assignment) => {
                let expr = record.expression.as_ref().zip(assignment.expression.as_ref());
                let expr = expr.map(|(value, address)| address.with_fragment(value.fragment()));
                let Some(home) = home(assignment.address, expr) else {
                    out_of_step.insert(instance);
                    continue;
                };
                let alloca = body.defining_inst(frame.pointers[home.object]);
                if alloca.is_some_and(|it| is_linked(metadata, body, it, assignment)) {
                    found.push((instance, false, home));
                } else if !follows_its_store(metadata, body, id, assignment) {
                    out_of_step.insert(instance);
                }
            }
            _ => drop(out_of_step.insert(instance)),
        }
    }
    found.retain(|(instance, is_declared, _)| *is_declared || !out_of_step.contains(instance));
    without_conflicts(found.into_iter().map(|(instance, _, home)| (instance, home)))
}

fn without_conflicts(found: impl Iterator<Item = (Instance, Home)>) -> Vec<Home> {
    let mut kept: Vec<(Instance, Home)> = Vec::new();
    let mut positions = FxHashMap::<Instance, Vec<usize>>::default();
    let mut ambiguous = FxHashSet::default();
    for (instance, home) in found {
        let earlier = positions.entry(instance).or_default();
        let overlaps = |other: &&Home| {
            other.expr.fragment().zip(home.expr.fragment()).is_none_or(|(a, b)| a.overlaps(b))
        };
        match earlier.iter().map(|&at| &kept[at].1).find(overlaps) {
            None => {
                earlier.push(kept.len());
                kept.push((instance, home));
            }
            Some(it)
                if (it.object, it.offset, &it.expr) == (home.object, home.offset, &home.expr) => {}
            Some(_) => drop(ambiguous.insert(instance)),
        }
    }
    kept.into_iter().filter(|(it, _)| !ambiguous.contains(it)).map(|(_, home)| home).collect()
}

fn follows_its_store(
    metadata: &Metadata<'_>,
    body: &Body<'_>,
    record: RecordId,
    assignment: &Assignment,
) -> bool {
    body.previous_inst(record).is_some_and(|store| is_linked(metadata, body, store, assignment))
}

fn is_linked(metadata: &Metadata<'_>, body: &Body<'_>, inst: InstId, to: &Assignment) -> bool {
    let number = body.attachments(inst).split_once("!DIAssignID").and_then(|(_, rest)| {
        rest.split(',').next()?.trim().strip_prefix('!')?.parse::<u32>().ok()
    });
    number.is_some() && number == metadata.node(to.id).number()
}

/// The object that a pointer is a constant distance into, through casts and `getelementptr`.
fn resolve(
    program: &Program<'_>,
    body: &Body<'_>,
    frame: &IrFrame,
    mut pointer: ValueId,
) -> Option<(ObjectId, i64)> {
    let mut offset = 0i64;
    // Unreachable code may define a pointer by itself.
    for _ in 0..=body.inst_count() {
        if let Some(object) = frame.object(pointer) {
            return Some((object, offset));
        }
        let inst = body.inst(body.defining_inst(pointer)?);
        let (&base, indices) = inst.operands.split_first()?;
        match inst.op {
            ssa::Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast) => {}
            ssa::Op::GetElementPtr(ty) => {
                offset = offset.checked_add(constant_offset(program, body, ty, indices)?)?;
            }
            _ => return None,
        }
        pointer = base;
    }
    None
}

fn constant_offset(
    program: &Program<'_>,
    body: &Body<'_>,
    mut ty: ssa::TypeId,
    indices: &[ValueId],
) -> Option<i64> {
    let (layout, types) = (&program.layout, &*program.types);
    let mut offset = 0i128;
    for (position, &index) in indices.iter().enumerate() {
        let index = body.as_signed(index)?;
        let step = if position > 0 && matches!(types.get(ty), ssa::Type::Struct { .. }) {
            let field = index.try_into().ok()?;
            let step = layout.field_offset(types, ty, field)?;
            ty = types.element(ty, field)?;
            step.into()
        } else {
            ty = if position > 0 { types.element(ty, 0)? } else { ty };
            index.checked_mul(layout.of(types, ty)?.size.into())?
        };
        offset = offset.checked_add(step)?;
    }
    offset.try_into().ok()
}
