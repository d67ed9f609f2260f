//! The frame of an IR function: its `byval` arguments and its allocas.

use super::keeps_frame_pointer;
use crate::Error;
use rustc_hash::FxHashMap;
use varloc_core::IdVec;
use varloc_ir::ssa::{Body, InstId, Op, Program, Type, TypeId, ValueId};
use varloc_target::{FrameLayout, FrameObject, FrameRequest, ObjectId, ObjectKind, Target};
use varloc_text::LlFile;

/// A function's frame, laid out by a target.
pub struct IrFrame {
    /// What the function asks for.
    pub request: FrameRequest,
    /// What the target made of that.
    pub layout: FrameLayout,
    /// The argument or alloca that points to each object.
    pub pointers: IdVec<ObjectId, ValueId>,
    objects: FxHashMap<ValueId, ObjectId>,
}

impl IrFrame {
    /// Lays out the frame of a function of this file.
    ///
    /// # Errors
    ///
    /// If it is beyond the target.
    pub fn new(
        file: &LlFile<'_>,
        body: &Body<'_>,
        triple: &str,
        target: &dyn Target,
    ) -> Result<IrFrame, Error> {
        let program = &file.program;
        let function = &program.module.functions[body.function()];
        let mut request = FrameRequest::default();
        request.has_calls = body.all_insts().any(|id| {
            matches!(body.inst(id).op, Op::Call(_) | Op::Invoke(_)) && body.intrinsic(id).is_none()
        });
        request.keeps_frame_pointer = keeps_frame_pointer(function, request.has_calls);
        request.forces_realignment = crate::forces_realignment(function);
        request.is_kernel = function.is_kernel;
        request.instruction_set = target.instruction_set(&crate::machine(triple, Some(function)));

        let arguments = body.arguments().iter().filter_map(|(value, argument)| {
            let object = local(program, argument.byval?, 1, stated_alignment(argument.attributes));
            Some((*value, object))
        });
        let allocas =
            body.all_insts().filter_map(|id| Some((body.result(id), alloca(program, body, id)?)));
        let mut pointers = IdVec::default();
        for (pointer, object) in arguments.chain(allocas) {
            pointers.push(pointer);
            request.objects.push(object);
        }
        let span = |object: ObjectId| {
            let alloca = body.all_insts().find(|&id| body.result(id) == pointers[object])?;
            file.span(
                program.bodies.iter().position(|it| it.function() == body.function())?,
                alloca,
            )
        };
        let layout = super::lay_out(target, &request, &function.name, |object| {
            object.and_then(span).or(function.body).unwrap_or_default()
        })?;
        let objects = pointers.iter().map(|(object, &pointer)| (pointer, object)).collect();
        Ok(IrFrame { request, layout, pointers, objects })
    }

    /// The object that this very value is the argument or alloca of.
    pub(super) fn object(&self, pointer: ValueId) -> Option<ObjectId> {
        self.objects.get(&pointer).copied()
    }
}

fn alloca(program: &Program<'_>, body: &Body<'_>, id: InstId) -> Option<FrameObject> {
    let Op::Alloca { element, align } = body.inst(id).op else { return None };
    let count = body.inst(id).operands.first().map_or(Some(1), |&count| body.as_int(count));
    // Outside the entry block, an alloca takes new memory each time that it runs.
    let count = count.filter(|_| body.block_of(id) == body.blocks().first().copied());
    let mut object = local(program, element, count.unwrap_or(1), align);
    let pointer = body.result(id);
    if body.uses(pointer).is_empty() && body.debug_uses(pointer).is_empty() {
        object.kind = ObjectKind::Dead;
    } else if count.is_none() {
        object = FrameObject::new(ObjectKind::VariableSized, 0, object.alignment);
    }
    Some(object)
}

fn local(program: &Program<'_>, ty: TypeId, count: u128, align: Option<u64>) -> FrameObject {
    let align = align.filter(|&align| align != 0);
    let Some(layout) = program.layout.of(&program.types, ty) else {
        return match is_sized_at_run_time(program, ty) {
            true => FrameObject::new(ObjectKind::VariableSized, 0, align.unwrap_or(1)),
            // Its size overflows, or it holds itself.
            false => FrameObject::new(ObjectKind::Local, u64::MAX, 1),
        };
    };
    let size = u64::try_from(count.saturating_mul(layout.size.into())).unwrap_or(u64::MAX);
    // Even an empty object has an address of its own.
    FrameObject::new(ObjectKind::Local, size.max(1), align.unwrap_or(layout.align))
}

/// A scalable vector, a target's own type, or an aggregate of them. Those may not be mixed.
fn is_sized_at_run_time(program: &Program<'_>, ty: TypeId) -> bool {
    let first_part = |&ty: &TypeId| match program.types.get(ty) {
        Type::Array { element, .. } => Some(element),
        Type::Struct { fields, .. } => fields.first().copied(),
        _ => None,
    };
    let mut parts = std::iter::successors(Some(ty), first_part).take(varloc_text::MAX_NESTING);
    parts.any(|ty| {
        matches!(program.types.get(ty), Type::Vector { scalable: true, .. } | Type::Other(_))
    })
}

/// The number after `align` among an argument's attributes.
fn stated_alignment(attributes: &str) -> Option<u64> {
    let words = attributes.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty());
    words.skip_while(|&word| word != "align").nth(1)?.parse().ok()
}
