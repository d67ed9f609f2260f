//! Finds the functions that a chain of tail calls may enter again.
//!
//! A debugger takes a function's entry values from the call in the frame above. If the function has
//! since been entered again by tail calls, those are the arguments of an earlier entry.

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_ir::Module;
use varloc_ir::machine::{MachineFunction, Operand};
use varloc_target::{Flow, Instruction, Target};

/// The functions on a cycle of the module's tail calls, or between two such cycles. A tail call
/// through a pointer is taken to reach any function.
pub(super) fn reentered(
    module: &Module<'_>,
    functions: &[MachineFunction<'_>],
    target: &dyn Target,
) -> FxHashSet<String> {
    let indices: FxHashMap<&str, usize> =
        functions.iter().enumerate().map(|(index, it)| (&*it.name, index)).collect();
    let variables: FxHashSet<&str> = module.globals.iter().map(|it| &*it.name).collect();
    // One more node stands for wherever a pointer leads.
    let anywhere = functions.len();
    let mut edges: Vec<_> = (0..anywhere).map(|to| (anywhere, to)).collect();
    for (from, function) in functions.iter().enumerate().filter(|it| it.1.frame.has_tail_call) {
        for (inst, instruction) in function.instructions.iter() {
            // A tail call reads the stack pointer, which few other instructions do unnamed.
            let may_be_call = function
                .operands(inst)
                .iter()
                .any(|it| matches!(it, Operand::Register(it) if it.is_implicit() && !it.is_def()));
            if !may_be_call
                || target.describe(&Instruction::new(instruction.opcode, &[])).flow
                    != Flow::TailCall
            {
                continue;
            }
            let callee = function.operands(inst).iter().find_map(|operand| match operand {
                Operand::Global { name, .. } | Operand::External(name) => Some(name.decode()),
                _ => None,
            });
            match callee.filter(|name| !variables.contains(&**name)) {
                Some(name) => edges.extend(indices.get(&*name).map(|&to| (from, to))),
                None => edges.push((from, anywhere)),
            }
        }
    }
    let leads_to_cycle = leading_to_cycles(anywhere + 1, edges.iter().copied());
    let follows_cycle = leading_to_cycles(anywhere + 1, edges.iter().map(|&(a, b)| (b, a)));
    let on_cycle = (0..anywhere).filter(|&it| leads_to_cycle[it] && follows_cycle[it]);
    on_cycle.map(|index| functions[index].name.to_string()).collect()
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
