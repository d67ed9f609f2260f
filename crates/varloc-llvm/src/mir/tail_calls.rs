//! Finds the functions that a chain of tail calls may enter again.
//!
//! A debugger takes a function's entry values from the call in the frame above. If the function has
//! since been entered again by tail calls, those are the arguments of an earlier entry.

use super::Context;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use varloc_ir::machine::{MachineFunction, Operand};
use varloc_target::{Flow, Instruction};

/// A tail call that a function makes.
#[derive(Clone, Debug)]
pub struct TailCall<'a> {
    /// That function.
    pub caller: Cow<'a, str>,
    /// `None` for a call through a pointer, which is taken to reach any function.
    pub callee: Option<Cow<'a, str>>,
}

impl Context<'_> {
    /// The tail calls that a function makes.
    pub fn tail_calls<'f>(&self, function: &MachineFunction<'f>) -> Vec<TailCall<'f>> {
        let insts = function.instructions.iter().take_while(|_| function.frame.has_tail_call);
        let calls = insts.filter(|&(inst, instruction)| {
            // A tail call reads the stack pointer, which few other instructions do unnamed.
            let is_unnamed_use =
                |it: &Operand<'_>| matches!(it, Operand::Register(it) if it.is_implicit() && !it.is_def());
            function.operands(inst).iter().any(is_unnamed_use)
                && self.target.describe(&Instruction::new(instruction.opcode, &[])).flow == Flow::TailCall
        });
        let calls = calls.map(|(inst, _)| {
            let callee = function.operands(inst).iter().find_map(|operand| match operand {
                Operand::Global { name, .. } | Operand::External(name) => Some(name.decode()),
                _ => None,
            });
            let callee = callee.filter(|name| !self.variables.contains(&**name));
            TailCall { caller: function.name.clone(), callee }
        });
        calls.collect()
    }
}

/// The functions on a cycle of a module's tail calls, or between two such cycles.
pub fn reentered(calls: &[TailCall<'_>]) -> FxHashSet<String> {
    let mut indices = FxHashMap::<&str, usize>::default();
    for call in calls {
        let next = indices.len();
        indices.entry(&call.caller).or_insert(next);
    }
    // One more node stands for wherever a pointer leads.
    let anywhere = indices.len();
    let edges = calls.iter().filter_map(|TailCall { caller, callee }| {
        let to = callee.as_deref().map_or(Some(&anywhere), |name| indices.get(name))?;
        Some((indices[&**caller], *to))
    });
    let edges: Vec<_> = edges.chain((0..anywhere).map(|to| (anywhere, to))).collect();
    let leads_to_cycle = leading_to_cycles(anywhere + 1, edges.iter().copied());
    let follows_cycle = leading_to_cycles(anywhere + 1, edges.iter().map(|&(a, b)| (b, a)));
    let on_cycle = indices.iter().filter(|&(_, &it)| leads_to_cycle[it] && follows_cycle[it]);
    on_cycle.map(|(&name, _)| name.to_owned()).collect()
}

/// For each node, whether a path from it goes on without end.
fn leading_to_cycles(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<bool> {
    let (mut exits, mut sources) = (vec![0; count], vec![Vec::new(); count]);
    for (from, to) in edges {
        exits[from] += 1;
        sources[to].push(from);
    }
    let mut dead_ends: Vec<_> = (0..count).filter(|&node| exits[node] == 0).collect();
    while let Some(node) = dead_ends.pop() {
        for &source in &sources[node] {
            exits[source] -= 1;
            dead_ends.extend((exits[source] == 0).then_some(source));
        }
    }
    exits.into_iter().map(|left| left > 0).collect()
}
