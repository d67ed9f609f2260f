//! Where a function that never returns overwrites its caller's registers.
//!
//! LLVM saves none of them in such a function, and its unwind rules do not say so. A debugger would
//! take what the function left in them for the values of every frame above.

use super::Function;
use varloc_ir::machine::{InstructionFlags, MachineFunction, Operand};
use varloc_machine::CodeMap;

/// A register that a function overwrites.
#[derive(Clone, Copy, Debug)]
pub struct Overwrite {
    /// The bytes of the function before the first that may run without the register's old value.
    pub offset: u64,
    /// Its DWARF number.
    pub register: gimli::Register,
}

/// For each of the caller's registers that is written, the offset from which it may have been.
/// It is empty for a function that saves them.
pub fn overwrites(function: &Function<'_>, map: &CodeMap) -> Vec<Overwrite> {
    let (mir, target, code) = (function.mir, function.context.target, map.bytes.values());
    let ir = mir.ir_function.map(|at| &function.context.module.functions[at]);
    if !target.abi().noreturn_skips_saves || !ir.is_some_and(|it| it.has_attribute("noreturn")) {
        return Vec::new();
    }
    let (registers, callee_saved) = (target.registers(), &target.abi().callee_saved);
    let mut first = vec![None::<u32>; callee_saved.len()];
    let (reentries, mut starts, mut done) = (reentries(mir), Vec::new(), 0);
    for (block, _) in mir.blocks.iter() {
        starts.push(done);
        for inst in mir.block_instructions(block) {
            let bytes = code.get(inst.index()).cloned().flatten();
            // A caller is looked up at the last byte of its call, which has written the link register.
            let after = bytes.as_ref().map_or(done, |it| it.end.min(it.start + 1));
            done = bytes.map_or(done, |it| it.end);
            if mir.instructions[inst].flags.contains(InstructionFlags::MARKER) {
                continue;
            }
            let from = starts.get(reentries[block.index()]).copied().unwrap_or(after);
            let defs = mir.operands(inst).iter().filter_map(|it| it.as_register());
            let defs = defs.filter(|it| it.is_def()).filter_map(|it| registers.find(it.name()));
            for def in defs {
                let hit = first.iter_mut().zip(callee_saved);
                for (first, _) in hit.filter(|&(_, &saved)| registers.overlap(def, saved)) {
                    *first = Some(first.map_or(from, |earlier| earlier.min(from)));
                }
            }
        }
    }
    let overwrite = |(offset, &saved): (Option<u32>, _)| {
        let register = gimli::Register(registers.dwarf_number(saved)?);
        Some(Overwrite { offset: offset?.into(), register })
    };
    first.into_iter().zip(callee_saved).filter_map(overwrite).collect()
}

/// For each block, an index before which no block can run after it. It is past the block's own if
/// the code only goes forward from there.
fn reentries(mir: &MachineFunction<'_>) -> Vec<usize> {
    let mut lowest = vec![usize::MAX; mir.blocks.len() + 1];
    for (id, block) in mir.blocks.iter().rev() {
        let operands = mir.block_instructions(id).flat_map(|inst| mir.operands(inst));
        let named =
            operands.filter_map(|it| if let Operand::Block(to) = it { Some(to) } else { None });
        let successors = block.successors.iter().flatten().chain(named).map(|it| it.index());
        lowest[id.index()] = successors.fold(lowest[id.index() + 1], usize::min);
    }
    for index in 0..mir.blocks.len() {
        if lowest[index] < index {
            lowest[index] = lowest[lowest[index]];
        }
    }
    lowest
}
