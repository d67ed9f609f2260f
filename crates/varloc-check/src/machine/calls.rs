//! Interprets calls. A function of the module is run; a call of any other is an event with a
//! generated result.

use super::{Frame, Halt, Machine};
use crate::compute::Evaluator;
use crate::memory::{Object, STACK};
use crate::report::Obstacle;
use crate::trace::{Action, Event};
use crate::value::{Scalar, Value, digest};
use varloc_ir::ssa::{Call, InstId, Op, Type, TypeId};

/// How many bytes of an alloca an external callee reads, and then writes, through an argument.
const CALLEE_REACH: u64 = 128;

impl<'r> Machine<'r> {
    pub(super) fn call(
        &mut self,
        frame: &Frame<'r>,
        id: InstId,
        call: Call,
    ) -> Result<Value, Halt> {
        let Evaluator { image, body } = frame.evaluator;
        if let Some(name) = body.intrinsic(id) {
            return self.intrinsic(frame, id, name);
        }
        let inst = body.inst(id);
        let (target, arguments) = (frame.get(inst.operands[0])?, frame.get_all(inst.arguments())?);
        let target = target.scalar().defined().filter(|&it| it != 0);
        let target = target.ok_or(Obstacle::undefined("a call of no function"))? as u64;
        let index =
            body.callee(id).or_else(|| image.functions.iter().position(|&it| it == Some(target)));
        if let Some(callee) = index.and_then(|it| image.program.body_of(it)) {
            if callee.arguments().iter().any(|(_, it)| it.byval.is_some()) {
                return Err(Obstacle::unsupported("a call with a `byval` argument").into());
            }
            let widths = |body: &varloc_ir::ssa::Body, id| body.ty(id).int_bits();
            let parameters = callee.arguments().iter().map(|&(id, _)| widths(callee, id));
            let given = inst.arguments().iter().take(parameters.len());
            if !parameters.eq(given.map(|&id| widths(body, id))) || callee.result_type() != inst.ty
            {
                return Err(Obstacle::undefined("a call with the wrong signature").into());
            }
            self.internal_stop(frame, target);
            return self.function(Evaluator { image, body: callee }, frame.depth + 1, &arguments);
        }

        let function = index.map(|it| &image.program.module.functions[it]);
        let name = function.map_or_else(|| format!("{target:#x}"), |it| format!("@{}", it.name));
        let scalars = Value::from_iter(arguments).scalars();
        if let (Some(function), Ok(width)) = (function, frame.evaluator.width(inst.ty))
            && let Some(value) = self.library_call(&function.name, width, &scalars)?
        {
            return Ok(value.into());
        }
        if !call.effects.is_observable() {
            return Ok(self.answer(frame.evaluator, inst.ty, digest((&name, &scalars)))?);
        }

        let call_key = digest((&name, self.trace.events.len()));
        let locals: Vec<_> = scalars.iter().filter_map(|&it| self.local_bytes(it)).collect();
        let mut event = Event::new(Action::Call(name), scalars);
        if call.effects.reads {
            let addresses = locals.iter().cloned().flatten();
            event.locals = addresses.filter_map(|it| Some((it, self.memory.byte(it)?))).collect();
            if !call.argument_memory_only {
                event.writes = self.memory.take_visible_writes(false);
            }
        }
        self.event(event);
        let is_last = body.next_inst(id).is_some_and(|it| body.inst(it).op == Op::Unreachable);
        if is_last && call.effects.may_not_return
            || function.is_some_and(|it| it.has_attribute("noreturn"))
        {
            return Err(Halt::Exited);
        }
        // LLVM knows which arguments the C library only reads, and marks those functions `nofree`.
        if call.effects.writes && !function.is_some_and(|it| it.has_attribute("nofree")) {
            self.overwrite(frame.evaluator, locals, call_key)?;
        }
        Ok(self.answer(frame.evaluator, inst.ty, call_key)?)
    }

    /// The bytes of an alloca that a callee reaches through an argument.
    fn local_bytes(&self, argument: Scalar) -> Option<std::ops::Range<u64>> {
        let address = u64::try_from(argument.defined()?).ok().filter(|it| STACK.contains(it))?;
        let Object::Bounded(bounds) = self.memory.object(address) else { return None };
        Some(address..bounds.end.min(address + CALLEE_REACH))
    }

    fn overwrite(
        &mut self,
        evaluator: Evaluator,
        locals: Vec<std::ops::Range<u64>>,
        call_key: u64,
    ) -> Result<(), Obstacle> {
        let word = evaluator.image.address_bits;
        for bytes in locals {
            for address in bytes.clone().step_by(word as usize / 8) {
                let width = u64::from(word).min((bytes.end - address) * 8) as u32;
                let key = digest((call_key, address - bytes.start, width));
                let is_pointer = width == word && key.is_multiple_of(2);
                let ty = if is_pointer { TypeId::PTR } else { TypeId::int(width) };
                let value = self.answer(evaluator, ty, key)?.scalar();
                self.memory.write(address, evaluator.image.endian.split(value, width))?;
            }
        }
        Ok(())
    }

    /// A generated value, which is the same whenever `call_key` is.
    pub(super) fn answer(
        &mut self,
        evaluator: Evaluator,
        ty: TypeId,
        call_key: u64,
    ) -> Result<Value, Obstacle> {
        let world = &mut *self.memory.world;
        let widths: Vec<_> = evaluator.leaves(ty)?.iter().map(|it| it.width).collect();
        let key = digest((call_key, widths));
        if let Some(value) = world.answers.get(&key) {
            return Ok(value.clone());
        }
        let value = evaluator.build(ty, &mut |leaf| match evaluator.get(leaf.ty) {
            // The call may have the attribute `nonnull`.
            Type::Pointer { .. } => world.object().truncated(leaf.width),
            ty => world.scalar(ty, leaf.width),
        })?;
        world.answers.insert(key, value.clone());
        Ok(value)
    }
}
