//! The interpreter: runs one function on one input, and leaves a trace.

mod access;
mod calls;
mod intrinsics;
mod library;

use crate::compute::Evaluator;
use crate::image::{FRAME_SIZE, Image, MAX_DEPTH};
use crate::memory::{Memory, Object, STACK};
use crate::report::Obstacle;
use crate::trace::{Action, Event, Rank, Trace};
use crate::value::{Scalar, Value, digest};
use crate::variables::Side;
use crate::watch::Watch;
use crate::world::World;
use smallvec::SmallVec;
use varloc_ir::MdId;
use varloc_ir::ssa::{BlockId, Flags, Inst, InstId, Item, Op, ValueId};

/// How many instructions the first run may take. The second may take 8 times as many.
const MAX_STEPS: u64 = 10_000;

/// Which of the two runs this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Undefined values stay undefined.
    Before,
    /// Undefined values get concrete bits, as on a machine.
    After,
}

/// Why a run does not go on.
enum Halt {
    /// An external call never returned.
    Exited,
    Obstacle(Obstacle),
}

impl From<Obstacle> for Halt {
    fn from(obstacle: Obstacle) -> Halt {
        Halt::Obstacle(obstacle)
    }
}

struct Machine<'r> {
    role: Role,
    memory: Memory<'r>,
    watch: Watch<'r>,
    trace: Trace,
    steps_left: u64,
    /// Where the outermost function is.
    location: Option<MdId>,
}

struct Frame<'r> {
    evaluator: Evaluator<'r>,
    depth: u64,
    values: Vec<Option<Value>>,
}

impl Frame<'_> {
    fn get(&self, value: ValueId) -> Result<Value, Obstacle> {
        self.values[value.index()].clone().map_or_else(|| self.evaluator.constant(value), Ok)
    }

    fn get_all(&self, values: &[ValueId]) -> Result<SmallVec<[Value; 4]>, Obstacle> {
        values.iter().map(|&it| self.get(it)).collect()
    }

    fn set(&mut self, inst: InstId, value: Value) {
        self.values[self.evaluator.body.result(inst).index()] = Some(value);
    }

    fn base(&self) -> u64 {
        STACK.start + self.depth * FRAME_SIZE
    }
}

enum Flow {
    Jump(BlockId),
    Return(Value),
}

pub(crate) fn run<'r>(
    side: &'r Side<'r>,
    role: Role,
    arguments: &[Value],
    world: &'r mut World,
) -> Result<Trace, Obstacle> {
    let Image { statics, endian, .. } = side.evaluator.image;
    let mut machine = Machine {
        role,
        memory: Memory::new(world, statics, *endian),
        watch: Watch::new(side),
        trace: Trace::default(),
        steps_left: if role == Role::Before { MAX_STEPS } else { MAX_STEPS * 8 },
        location: None,
    };
    match machine.function(side.evaluator, 0, arguments) {
        Ok(_) | Err(Halt::Exited) => Ok(machine.trace),
        Err(Halt::Obstacle(obstacle)) => Err(obstacle),
    }
}

impl<'r> Machine<'r> {
    fn function(
        &mut self,
        evaluator: Evaluator<'r>,
        depth: u64,
        arguments: &[Value],
    ) -> Result<Value, Halt> {
        let body = evaluator.body;
        if depth >= MAX_DEPTH {
            return Err(Obstacle::DepthLimit.into());
        }
        let mut frame = Frame { evaluator, depth, values: vec![None; body.value_count()] };
        for ((id, _), value) in body.arguments().iter().zip(arguments) {
            frame.values[id.index()] = Some(value.clone());
        }
        let mut block = *body.blocks().first().ok_or(Obstacle::undefined("an empty body"))?;
        loop {
            match self.block(&mut frame, block)? {
                Flow::Jump(next) => {
                    enter(&mut frame, block, next)?;
                    block = next;
                }
                Flow::Return(value) => {
                    if depth == 0 {
                        let writes = self.memory.take_visible_writes(true);
                        self.event(Event { writes, ..Event::new(Action::Return, value.scalars()) });
                    }
                    self.memory.release(frame.base());
                    return Ok(value);
                }
            }
        }
    }

    fn block(&mut self, frame: &mut Frame<'r>, block: BlockId) -> Result<Flow, Halt> {
        let body = frame.evaluator.body;
        for item in body.items(block) {
            let id = match item {
                Item::Inst(id) if body.inst(id).op != Op::Phi => id,
                Item::Record(id) if frame.depth == 0 => {
                    self.watch.pass(id, &|value| frame.get(value).ok());
                    // The pass may put an instruction between any two records.
                    if self.role == Role::Before {
                        self.sample();
                    }
                    continue;
                }
                _ => continue,
            };
            self.spend(1)?;
            if frame.depth == 0 {
                self.location = body.location(id);
                self.sample();
                self.watch.execute(id);
            }
            let inst = body.inst(id);
            if inst.op.is_terminator() {
                return self.terminator(frame, block, id);
            }
            let value = self.instruction(frame, id)?;
            frame.set(id, value);
        }
        Err(Obstacle::undefined("a block without a terminator").into())
    }

    fn instruction(&mut self, frame: &Frame<'r>, id: InstId) -> Result<Value, Halt> {
        let (evaluator, inst) = (frame.evaluator, frame.evaluator.body.inst(id));
        if let Some(call) = inst.op.call() {
            return self.call(frame, id, call);
        }
        let operands = frame.get_all(&inst.operands)?;
        Ok(match (&inst.op, &operands[..]) {
            (Op::Alloca { element, .. }, count) => {
                self.alloca(frame, id, *element, count.first())?
            }
            (Op::Load(access), [pointer]) => self.load(frame, id, *access, pointer.scalar())?,
            (Op::Store(access), [value, pointer]) => {
                let ty = evaluator.body.ty(inst.operands[0]);
                self.store(frame, ty, *access, value, pointer.scalar())?;
                value.clone()
            }
            (Op::Freeze, [value]) => {
                let mut scalars = value.scalars().into_iter();
                evaluator.build(inst.ty, &mut |leaf| {
                    let scalar = scalars.next().unwrap_or_default();
                    let undefined = if self.role == Role::Before { scalar.unknown() } else { 0 };
                    Scalar { undefined, poison: false, ..scalar }.truncated(leaf.width)
                })?
            }
            (Op::GetElementPtr(_), [Value::Scalar(base), ..]) => {
                self.within_bounds(inst, *base, evaluator.instruction(inst, &operands)?)
            }
            (Op::Other("fence"), _) => Scalar::POISON.into(),
            _ => evaluator.instruction(inst, &operands)?,
        })
    }

    fn within_bounds(&self, inst: &Inst, base: Scalar, result: Value) -> Value {
        let Value::Scalar(address) = result else { return result };
        let [from, to] = [base, address].map(|it| self.memory.object(it.bits as u64));
        let strays = base.bits != address.bits && (from != to || from == Object::Nothing);
        // An address outside its object would reach a neighbour here, but not in LLVM's model.
        let is_checked = inst.flags.contains(Flags::INBOUNDS)
            || to != Object::Nothing && from != Object::Nothing;
        address.poison_if(strays && is_checked).into()
    }

    fn terminator(
        &mut self,
        frame: &mut Frame<'r>,
        block: BlockId,
        id: InstId,
    ) -> Result<Flow, Halt> {
        let inst = frame.evaluator.body.inst(id);
        if frame.depth == 0
            && let Some(position) = self.watch.side.shared_position(block)
        {
            self.trace.stop(Rank::Block, position as u64, self.location);
        }
        let decide = |value| {
            let value = frame.get(value)?.scalar().defined();
            value.ok_or(Obstacle::undefined("a branch on an undefined value"))
        };
        let successor = match (&inst.op, &inst.operands[..]) {
            (Op::Br, _) => 0,
            (Op::CondBr, [condition]) => usize::from(decide(*condition)? == 0),
            (Op::Switch, [value, cases @ ..]) => {
                let value = Some(decide(*value)?);
                let case = cases.iter().position(|&it| frame.evaluator.body.as_int(it) == value);
                case.map_or(0, |index| index + 1)
            }
            (Op::Invoke(call), _) => {
                let value = self.call(frame, id, *call)?;
                frame.set(id, value);
                0
            }
            (Op::Ret, [value]) => return Ok(Flow::Return(frame.get(*value)?)),
            (Op::Ret, _) => return Ok(Flow::Return(Value::from_iter([]))),
            (Op::Unreachable, _) => return Err(Obstacle::undefined("`unreachable`").into()),
            (op, _) => return Err(Obstacle::unsupported(format!("`{}`", op.name())).into()),
        };
        Ok(Flow::Jump(*inst.blocks.get(successor).ok_or(Obstacle::undefined("no successor"))?))
    }

    fn spend(&mut self, steps: u64) -> Result<(), Obstacle> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Obstacle::StepLimit)?;
        if self.trace.is_full() { Err(Obstacle::MemoryLimit) } else { Ok(()) }
    }

    /// Records each change in what a debugger would show.
    fn sample(&mut self) {
        self.watch.sample(&self.memory, self.location, &mut self.trace.changes);
    }

    fn event(&mut self, event: Event) {
        self.sample();
        self.trace.stop(Rank::Event, 0, self.location);
        self.trace.events.push(event);
    }

    /// Records a stop at a store or an internal call of the outermost function.
    fn internal_stop(&mut self, frame: &Frame, target: u64) {
        let metadata = &frame.evaluator.image.program.module.metadata;
        let place = self.location.and_then(|it| metadata.location(it));
        if let (0, Some(place)) = (frame.depth, place) {
            let key = digest((target, place.line, place.column));
            self.trace.stop(Rank::Internal, key, self.location);
        }
    }
}

/// Gives the phis of `to` their values, all at once.
fn enter(frame: &mut Frame, from: BlockId, to: BlockId) -> Result<(), Obstacle> {
    let body = frame.evaluator.body;
    let incoming = |id| {
        let mut edges = body.inst(id).blocks.iter().zip(&body.inst(id).operands);
        let edge = edges.find(|&(&block, _)| block == from);
        Ok((id, frame.get(*edge.ok_or(Obstacle::undefined("a phi without the edge"))?.1)?))
    };
    let values: SmallVec<[_; 8]> = body.phis(to).map(incoming).collect::<Result<_, Obstacle>>()?;
    values.into_iter().for_each(|(id, value)| frame.set(id, value));
    Ok(())
}
