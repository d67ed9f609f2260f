//! Alias analysis: which loads and stores may access the same memory.

use crate::bits::signed;
use crate::editor::Editor;
use rustc_hash::FxHashSet;
use varloc_ir::ssa::{Body, CastOp, Constant, Inst, InstId, Op, Symbol, Type, ValueId};

/// How many places a pass remembers at once, which keeps it linear.
pub(crate) const REMEMBERED: usize = 64;

/// How many steps of address arithmetic are followed, for the same reason.
const FOLLOWED: usize = 64;

/// The bytes that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The pointer from which all address arithmetic starts.
    pub(crate) object: ValueId,
    /// The address, less `offset`.
    base: ValueId,
    offset: i64,
    size: i64,
}

/// What is known of one function's memory.
pub(crate) struct Memory {
    /// Allocas that only the function's own loads and stores can reach.
    private: FxHashSet<ValueId>,
}

impl Place {
    /// The place of a load or store that is neither volatile nor atomic.
    pub(crate) fn of(editor: &Editor<'_, '_>, id: InstId) -> Option<Place> {
        let inst = editor.inst(id);
        let (address, ty) = match (&inst.op, &inst.operands[..]) {
            (Op::Load(access), &[address]) if access.is_simple() => (address, inst.ty),
            (Op::Store(access), &[value, address]) if access.is_simple() => {
                (address, editor.ty(value))
            }
            _ => return None,
        };
        let size = i32::try_from(editor.layout.of(editor.types(), ty)?.store_size).ok()?.into();
        // Small offsets cannot wrap around the address space.
        let space = editor.types().address_space(editor.ty(address))?;
        let limit = 1u64 << editor.layout.index_bits(space).clamp(2, 32).saturating_sub(2);
        let object =
            Some(object_of(editor, address)).filter(|&it| derivation(editor, it).is_none())?;
        let (mut base, mut offset) = (address, 0i64);
        while let Some(step) = derivation(editor, base)
            && let Some(sum) = constant_offset(editor, step).and_then(|it| it.checked_add(offset))
            && sum.unsigned_abs() < limit
        {
            (base, offset) = (step.operands[0], sum);
        }
        Some(Place { object, base, offset, size })
    }

    pub(crate) fn covers(self, other: Place) -> bool {
        self.base == other.base && self.offset <= other.offset && other.end() <= self.end()
    }

    fn end(self) -> i64 {
        self.offset + self.size
    }
}

impl Memory {
    pub(crate) fn new(body: &Body<'_>) -> Memory {
        let allocas = body.all_insts().map(|id| body.result(id)).filter(|&it| is_alloca(body, it));
        Memory { private: allocas.filter(|&it| !escapes(body, it)).collect() }
    }

    pub(crate) fn is_private(&self, object: ValueId) -> bool {
        self.private.contains(&object)
    }

    /// Whether an instruction that accesses memory, at `own` if that is known, may touch `place`.
    pub(crate) fn may_touch(
        &self,
        body: &Body<'_>,
        id: InstId,
        own: Option<Place>,
        place: Place,
    ) -> bool {
        let Some(own) = own else {
            let mut objects = body.inst(id).operands.iter().map(|&it| object_of(body, it));
            return !self.is_private(place.object) || objects.any(|it| it == place.object);
        };
        if own.base == place.base {
            return own.offset < place.end() && place.offset < own.end();
        }
        let objects = [own.object, place.object];
        own.object == place.object
            || !(objects.iter().any(|&it| self.is_private(it))
                || objects.iter().all(|&it| is_alloca(body, it) || is_global(body, it)))
    }
}

pub(crate) fn is_alloca(body: &Body<'_>, value: ValueId) -> bool {
    body.defining_inst(value).is_some_and(|id| matches!(body.inst(id).op, Op::Alloca { .. }))
}

/// The pointer that this one is derived from, or the last that is followed.
pub(crate) fn object_of(body: &Body<'_>, pointer: ValueId) -> ValueId {
    let source = |&pointer: &ValueId| Some(derivation(body, pointer)?.operands[0]);
    std::iter::successors(Some(pointer), source).take(FOLLOWED + 1).last().unwrap_or(pointer)
}

fn is_global(body: &Body<'_>, value: ValueId) -> bool {
    matches!(body.as_constant(value), Some(Constant::Global { symbol: Symbol::Variable(_), .. }))
}

fn derivation<'b, 'a>(body: &'b Body<'a>, pointer: ValueId) -> Option<&'b Inst<'a>> {
    let inst = body.inst(body.defining_inst(pointer)?);
    matches!(inst.op, Op::GetElementPtr(_) | Op::Cast(CastOp::Bitcast)).then_some(inst)
}

fn constant_offset(editor: &Editor<'_, '_>, step: &Inst<'_>) -> Option<i64> {
    let Op::GetElementPtr(mut ty) = step.op else { return Some(0) };
    let (types, mut offset) = (editor.types(), 0i64);
    for (depth, &index) in step.operands.iter().skip(1).enumerate() {
        let index = i64::try_from(signed(editor.as_int(index)?, editor.width(index)?)).ok()?;
        let part = if depth > 0 && matches!(types.get(ty), Type::Struct { .. }) {
            let field = usize::try_from(index).ok()?;
            let start = editor.layout.field_offset(types, ty, field)?;
            ty = types.element(ty, field)?;
            i64::try_from(start).ok()?
        } else {
            if depth > 0 {
                let Type::Array { element, .. } = types.get(ty) else { return None };
                ty = element;
            }
            index.checked_mul(editor.layout.of(types, ty)?.size.try_into().ok()?)?
        };
        offset = offset.checked_add(part)?;
    }
    Some(offset)
}

/// A pointer that [`object_of`] cannot follow back counts as escaped.
fn escapes(body: &Body<'_>, alloca: ValueId) -> bool {
    let mut pending = vec![(alloca, 0)];
    while let Some((pointer, steps)) = pending.pop() {
        for usage in body.uses(pointer) {
            match (&body.inst(usage.inst).op, usage.operand()) {
                (Op::Load(access), 0) | (Op::Store(access), 1) if access.is_simple() => {}
                (Op::GetElementPtr(_) | Op::Cast(CastOp::Bitcast), 0) if steps < FOLLOWED => {
                    pending.push((body.result(usage.inst), steps + 1));
                }
                _ if body.intrinsic(usage.inst).is_some_and(|it| it.starts_with("lifetime.")) => {}
                _ => return true,
            }
        }
    }
    false
}
