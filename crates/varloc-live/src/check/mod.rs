//! Checks the output of the analysis by running the function's effects on concrete numbers.
//!
//! The checker shares no logic with the analysis, only the copy of the host's function.

mod machine;

use crate::body::{BlockData, Body};
use crate::sink::Effect;
use crate::{Block, Function, HostError, Inst, LiveRange, Machine, Output, Position};
use machine::Concrete;
use varloc_core::{IdVec, Reg, VariableId};

/// What [`check`] found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The function breaks a precondition.
    #[error(transparent)]
    Host(#[from] HostError),
    /// A range does not give the value that its variable was last bound to.
    #[error(
        "variable {} is wrong at instruction {}, after {} blocks",
        variable.index(), position.inst().index(), path.len()
    )]
    Variable {
        /// The variable.
        variable: VariableId,
        /// Where it is wrong.
        position: Position,
        /// The blocks that ran, from the entry.
        path: Vec<Block>,
    },
    /// A call's argument does not give the value that was passed.
    #[error("an argument of the call at instruction {} is wrong", inst.index())]
    Argument {
        /// The call.
        inst: Inst,
        /// The argument's register.
        register: Reg,
    },
}

/// How many blocks are run, for each block and edge of the function.
const BUDGET_PER_BLOCK: usize = 24;

/// Runs the function along seeded paths that favour the edges taken least, giving each def a random
/// value, and verifies every range and argument of `output` at every position reached.
///
/// An edge with a fact is taken only when the fact holds, so some runs favour the values in facts.
///
/// # Errors
///
/// The first wrong location, with the path that shows it.
pub fn check(
    function: &impl Function,
    machine: &Machine<'_>,
    output: &Output,
    seed: u64,
) -> Result<(), CheckError> {
    check_body(&Body::read(function, machine, true)?, machine, output, seed)
}

fn check_body(
    body: &Body,
    machine: &Machine<'_>,
    output: &Output,
    seed: u64,
) -> Result<(), CheckError> {
    let mut claims: IdVec<Block, Vec<&LiveRange>> = vec![Vec::new(); body.blocks.len()].into();
    for range in &output.ranges {
        let blocks = body.blocks.values();
        let first = blocks.partition_point(|block| block.insts.end <= range.start.inst().index());
        let last = blocks.partition_point(|block| block.insts.start <= range.end.inst().index());
        (first..last).for_each(|block| claims[Block::new(block)].push(range));
    }
    let mut taken: IdVec<Block, Vec<u32>> =
        body.blocks.values().iter().map(|block| vec![0; block.successors.len()]).collect();
    let size: usize = taken.values().iter().map(|edges| 1 + edges.len()).sum();

    let mut random = fastrand::Rng::with_seed(seed);
    let mut budget = BUDGET_PER_BLOCK * size;
    while budget > 0 {
        let mut run = Run {
            body,
            output,
            state: Concrete::new(machine, body, random.fork()),
            path: vec![Block::new(0)],
        };
        while let Some(&block) = run.path.last().filter(|_| budget > 0) {
            budget -= 1;
            run.block(block, &claims[block])?;
            let edges = &mut taken[block];
            let BlockData { successors, fact, .. } = &body.blocks[block];
            let barred = fact.filter(|fact| !run.state.holds(fact)).map(|fact| fact.successor);
            let open = (0..edges.len()).filter(|&edge| Some(successors[edge]) != barred);
            let rarest = open.min_by_key(|&edge| edges[edge] + random.u32(..4));
            // An endless loop must not use up the whole budget.
            let Some(edge) = rarest.filter(|_| run.path.len() < 4 * size) else { break };
            edges[edge] += 1;
            run.path.push(successors[edge]);
        }
    }
    Ok(())
}

struct Run<'a> {
    body: &'a Body,
    output: &'a Output,
    state: Concrete<'a>,
    path: Vec<Block>,
}

impl Run<'_> {
    fn block(&mut self, block: Block, claims: &[&LiveRange]) -> Result<(), CheckError> {
        for inst in self.body.blocks[block].insts.clone().map(Inst::new) {
            let has_code = self.body.insts[inst].scope.is_some();
            if has_code {
                self.verify(Position::before(inst), claims)?;
            }
            let mut passed = Vec::new();
            for &effect in self.body.effects_of(inst) {
                match effect {
                    Effect::Argument(reg) => passed.push((reg, self.state.register(reg))),
                    Effect::Call if has_code => {
                        self.state.run(effect, self.body);
                        self.verify(Position::inside(inst), claims)?;
                        self.verify_arguments(inst, &passed)?;
                    }
                    _ => self.state.run(effect, self.body),
                }
            }
        }
        Ok(())
    }

    fn verify(&mut self, position: Position, claims: &[&LiveRange]) -> Result<(), CheckError> {
        for range in claims.iter().filter(|range| (range.start..range.end).contains(&position)) {
            if !self.state.gives(&range.location, range.variable) {
                let path = self.path.clone();
                return Err(CheckError::Variable { variable: range.variable, position, path });
            }
        }
        Ok(())
    }

    fn verify_arguments(
        &mut self,
        inst: Inst,
        passed: &[(Reg, Vec<u8>)],
    ) -> Result<(), CheckError> {
        let all = &self.output.arguments;
        let own = all[all.partition_point(|argument| argument.inst < inst)..].iter();
        for argument in own.take_while(|argument| argument.inst == inst) {
            let claimed = self.state.operand(&argument.value);
            let right = |(reg, value): &(Reg, Vec<u8>)| {
                *reg == argument.register
                    && claimed.as_ref().is_some_and(|it| value.starts_with(it))
            };
            if !passed.iter().any(right) {
                return Err(CheckError::Argument { inst, register: argument.register });
            }
        }
        Ok(())
    }
}
