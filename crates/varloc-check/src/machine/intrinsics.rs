//! Calls of `llvm.*`.

use super::{Frame, Halt, Machine};
use crate::compute::Evaluator;
use crate::report::Obstacle;
use crate::trace::{Action, Event};
use crate::value::{Scalar, Value};
use crate::{floats, integers};
use varloc_ir::ssa::{BinaryOp, Flags, Inst, InstId, Type};

/// Those that only inform the optimizer or the machine, by the start of their names.
const HINTS: [&str; 8] = [
    "experimental.noalias.scope.decl",
    "invariant.",
    "prefetch",
    "donothing",
    "sideeffect",
    "fake.use",
    "stacksave",
    "stackrestore",
];

impl Machine<'_> {
    pub(super) fn intrinsic(
        &mut self,
        frame: &Frame,
        id: InstId,
        name: &str,
    ) -> Result<Value, Halt> {
        let (inst, nothing) = (frame.evaluator.body.inst(id), Scalar::POISON.into());
        if HINTS.iter().any(|hint| name.starts_with(hint)) {
            return Ok(nothing);
        }
        let unsupported = || {
            let stem = name.split('.').take_while(|it| !it.contains(|c: char| c.is_ascii_digit()));
            Obstacle::unsupported(format!("`llvm.{}`", stem.collect::<Vec<_>>().join(".")))
        };
        let arguments = frame.get_all(inst.arguments()).map_err(|_| unsupported())?;
        let scalars: Vec<_> = arguments.iter().map(Value::scalar).collect();
        match (name.split('.').next().unwrap_or_default(), &scalars[..]) {
            ("lifetime", &[.., pointer]) => self.memory.forget(pointer.bits as u64),
            ("assume", &[condition]) if condition.defined() == Some(1) => {}
            ("assume", _) => return Err(Obstacle::undefined("a false assumption").into()),
            ("memset", &[to, byte, length, ..]) => self.fill(to, byte, length)?,
            (stem @ ("memcpy" | "memmove"), &[to, from, length, ..]) => {
                self.copy(frame, [to, from, length], stem == "memmove")?;
            }
            ("is", _) if name.starts_with("is.constant") => return Ok(Scalar::new(0).into()),
            ("trap" | "ubsantrap", _) => {
                self.event(Event::new(Action::Call(format!("@llvm.{name}")), scalars));
                return Err(Halt::Exited);
            }
            ("expect" | "threadlocal" | "launder" | "strip", [_, ..]) => {
                return Ok(arguments[0].clone());
            }
            _ => return Ok(pure(frame.evaluator, inst, name, &arguments).ok_or_else(unsupported)?),
        }
        Ok(nothing)
    }
}

fn pure(evaluator: Evaluator, inst: &Inst, name: &str, arguments: &[Value]) -> Option<Value> {
    let ty = evaluator.body.ty(*inst.arguments().first()?);
    let (width, mut words) = (evaluator.width(ty).ok()?, name.split('.'));
    let is_float = matches!(evaluator.get(evaluator.body.types().scalar(ty)), Type::Float(_));
    match ([words.next()?, words.next()?], arguments) {
        _ if inst.flags != Flags::NONE => None,
        ([stem, "with"], [Value::Scalar(a), Value::Scalar(b)]) => {
            Some(integers::checked(stem, width, *a, *b)?.into_iter().map(Value::from).collect())
        }
        (["vector", "reduce"], [vector]) if !is_float => {
            let (name, lanes) = (words.next()?, vector.scalars());
            let step = |sum, &lane| match BinaryOp::from_name(name) {
                Some(op) => integers::binary(op, Flags::NONE, width, sum, lane).ok(),
                None => integers::intrinsic(name, width, &[sum, lane]),
            };
            Some(lanes.iter().skip(1).try_fold(*lanes.first()?, step)?.into())
        }
        ([stem, _], _) => {
            let apply = if is_float { floats::intrinsic } else { integers::intrinsic };
            let result_width = evaluator.width(inst.ty).ok()?;
            let lane = |lanes: &[Scalar]| match apply(stem, width, lanes) {
                Some(result) => Ok(result.truncated(result_width)),
                None => Err(Obstacle::unsupported(stem.to_owned())),
            };
            evaluator.lanewise(inst.ty, arguments, lane).ok()
        }
    }
}
