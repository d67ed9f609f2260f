//! The first stage of the analysis: copies the host's function and checks its preconditions, so
//! that the later stages work on concrete types.

use crate::sink::{Bind, Effect, Origin};
use crate::{Block, EdgeFact, Function, HostError, Inst, Machine, Place, Reference, Sink};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{Computation, IdVec, Reg, RegisterSet, ScopeId, VariableId};

pub(crate) struct Body {
    pub(crate) blocks: IdVec<Block, BlockData>,
    pub(crate) insts: IdVec<Inst, InstData>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) binds: Vec<Bind>,
    pub(crate) sets: Vec<RegisterSet>,
    pub(crate) computations: Vec<Computation<Place>>,
    /// Scope 0 is its own parent.
    pub(crate) parents: IdVec<ScopeId, ScopeId>,
    pub(crate) variable_scopes: IdVec<VariableId, ScopeId>,
    pub(crate) prefers_memory: IdVec<VariableId, bool>,
}

pub(crate) struct BlockData {
    pub(crate) insts: Range<usize>,
    pub(crate) successors: SmallVec<[Block; 2]>,
    pub(crate) fact: Option<EdgeFact>,
}

pub(crate) struct InstData {
    pub(crate) scope: Option<ScopeId>,
    effects: Range<u32>,
}

impl Body {
    pub(crate) fn read(
        function: &impl Function,
        machine: &Machine<'_>,
        recomputes: bool,
    ) -> Result<Body, HostError> {
        let mut parents = IdVec::from(vec![ScopeId::new(0)]);
        for scope in (1..function.scope_count()).map(ScopeId::new) {
            let parent = function.parent_scope(scope);
            parents.push(if parent < scope { parent } else { Err(HostError::ParentScope(scope))? });
        }
        let variable_scopes = (0..function.variable_count())
            .map(VariableId::new)
            .map(|variable| {
                let scope = function.variable_scope(variable);
                parents.get(scope).map(|_| scope).ok_or(HostError::VariableScope(variable))
            })
            .collect::<Result<IdVec<_, _>, _>>()?;

        let limits = Limits {
            registers: machine.registers.registers().len(),
            variables: variable_scopes.len(),
        };
        let last = function.block_count().checked_sub(1).map(Block::new);
        // Only a hint, as the blocks are not checked yet.
        let count = last.map_or(0, |last| function.instructions(last).end.index()).min(1 << 20);
        let mut sink = Sink::for_instructions(count, recomputes);
        let mut blocks = IdVec::from(Vec::with_capacity(function.block_count()));
        let mut insts = IdVec::from(Vec::with_capacity(count));
        for block in (0..function.block_count()).map(Block::new) {
            let Range { start, end } = function.instructions(block);
            if start.index() != insts.len() || end < start {
                return Err(HostError::Layout(block));
            }
            let successors = SmallVec::from_slice(function.successors(block));
            if successors.iter().any(|next: &Block| next.index() >= function.block_count()) {
                return Err(HostError::Successor(block));
            }
            let is_one_word = |fact: &EdgeFact| {
                fact.register.index() < limits.registers
                    && machine.registers.units(fact.register).len() == 1
            };
            let fact = function.edge_fact(block).filter(is_one_word);
            blocks.push(BlockData { insts: start.index()..end.index(), successors, fact });
            for inst in (start.index()..end.index()).map(Inst::new) {
                let first = sink.effects.len();
                function.effects(inst, &mut sink);
                let scope = function.instruction_scope(inst);
                if let Some(scope) = scope.filter(|it| it.index() >= parents.len()) {
                    return Err(HostError::Reference(inst, Reference::Scope(scope)));
                }
                sink.effects[first..].iter().try_for_each(|it| limits.check(inst, it, &sink))?;
                insts.push(InstData { scope, effects: first as u32..sink.effects.len() as u32 });
            }
        }
        let Sink { effects, binds, sets, computations, .. } = sink;
        let prefers_memory =
            variable_scopes.iter().map(|(it, _)| function.prefers_memory(it)).collect();
        Ok(Body {
            blocks,
            insts,
            effects,
            binds,
            sets,
            computations,
            parents,
            variable_scopes,
            prefers_memory,
        })
    }

    #[inline]
    pub(crate) fn effects_of(&self, inst: Inst) -> &[Effect] {
        let Range { start, end } = self.insts[inst].effects;
        &self.effects[start as usize..end as usize]
    }
}

struct Limits {
    registers: usize,
    variables: usize,
}

impl Limits {
    #[inline]
    fn check(&self, inst: Inst, effect: &Effect, sink: &Sink) -> Result<(), HostError> {
        let exists = |is_known, reference| match is_known {
            true => Ok(()),
            false => Err(HostError::Reference(inst, reference)),
        };
        let reg = |it: Reg| exists(it.index() < self.registers, Reference::Register(it));
        let known = |it: VariableId| exists(it.index() < self.variables, Reference::Variable(it));
        let place = |place| if let Place::Reg(named) = place { reg(named) } else { Ok(()) };
        match *effect {
            Effect::Def(to) | Effect::Constant { to, .. } | Effect::FrameAddress { to, .. } => {
                place(to)
            }
            Effect::Add { to, from, .. } => place(to).and_then(|()| place(from)),
            Effect::Compute { to, computation } => {
                place(to)?;
                sink.computations[computation as usize].inputs().try_for_each(|&it| place(it))
            }
            Effect::Store { base, from, .. } => reg(base).and_then(|()| from.map_or(Ok(()), reg)),
            Effect::Fulfil { place: at, .. } => place(at),
            Effect::Bind(index) => {
                let Bind { variable, ref expr, ref inputs } = sink.binds[index];
                known(variable)?;
                if inputs.len() != 1 && expr.ops().is_empty() {
                    return Err(HostError::Inputs { inst, variable, count: inputs.len() });
                }
                inputs.iter().try_for_each(|it| match it.origin {
                    Origin::Place(at) => place(at),
                    _ => Ok(()),
                })
            }
            Effect::Unbind { variable, .. } => known(variable),
            Effect::Argument(register) => reg(register),
            Effect::Clobber(_)
            | Effect::ClobberStack { .. }
            | Effect::ClobberMemory
            | Effect::Call => Ok(()),
        }
    }
}
