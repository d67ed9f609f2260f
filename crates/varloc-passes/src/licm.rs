//! Loop-invariant code motion, from the innermost loops outwards.

use crate::Event;
use crate::editor::{Editor, is_pure};
use crate::memory::{Memory, Place};
use varloc_ir::ssa::{BinaryOp, BlockId, Dominators, Inst, InstId, LoopId, Loops, Op, Use};

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let dominators = Dominators::new(editor);
    let (loops, memory) = (Loops::new(editor, &dominators), Memory::new(editor));
    for (id, _) in loops.iter() {
        sink(editor, &dominators, &loops, id);
        hoist(editor, &memory, &loops, id);
    }
}

fn insts(editor: &Editor<'_, '_>, loops: &Loops, id: LoopId) -> Vec<InstId> {
    loops.get(id).blocks.iter().flat_map(|&block| editor.insts(block)).collect()
}

/// Moves what is used only after one exit to that exit, where it runs once.
fn sink(editor: &mut Editor<'_, '_>, dominators: &Dominators, loops: &Loops, id: LoopId) {
    let mut exits = loops.exits(editor, id);
    exits.retain(|&exit| {
        editor.predecessors(exit).all(|it| loops.contains(id, it))
            && editor.insts(exit).all(|it| !editor.inst(it).op.is_pad())
    });
    for inst in insts(editor, loops, id).into_iter().rev() {
        editor.sweep(inst);
        let Some(home) = editor.block_of(inst).filter(|_| is_pure(&editor.inst(inst).op)) else {
            continue;
        };
        let value = editor.result(inst);
        // A phi at the exit that only passes the value on.
        let is_relay = |user, exit| {
            let Inst { op, operands, .. } = editor.inst(user);
            *op == Op::Phi
                && editor.block_of(user) == Some(exit)
                && operands.iter().all(|&it| it == value)
        };
        let serves = |&exit: &BlockId| {
            dominators.dominates(home, exit)
                && editor.uses(value).iter().all(|&usage| {
                    is_relay(usage.inst, exit)
                        || block_of_use(editor, usage)
                            .is_some_and(|it| dominators.dominates(exit, it))
                })
        };
        let Some(exit) = exits.iter().copied().find(serves) else { continue };
        let relays: Vec<_> = editor.phis(exit).filter(|&phi| is_relay(phi, exit)).collect();
        for phi in relays {
            editor.replace(phi, value, dominators);
        }
        if editor.contains(inst) {
            editor.sink(inst, exit, dominators);
            editor.count(Event::Sunk);
        }
    }
}

fn block_of_use(editor: &Editor<'_, '_>, usage: Use) -> Option<BlockId> {
    let user = editor.inst(usage.inst);
    if user.op == Op::Phi {
        Some(user.blocks[usage.operand()])
    } else {
        editor.block_of(usage.inst)
    }
}

fn hoist(editor: &mut Editor<'_, '_>, memory: &Memory, loops: &Loops, id: LoopId) {
    let entry = loops.preheader(editor, id).and_then(|block| editor.terminator(block));
    let Some(entry) = entry.filter(|&it| editor.inst(it).op == Op::Br) else { return };
    let insts = insts(editor, loops, id);
    let writers = insts.iter().filter(|&&it| editor.inst(it).op.effects().writes);
    let writers: Vec<_> = writers.map(|&it| (it, Place::of(editor, it))).collect();
    // True up to the first instruction of the header that may not pass control to the next.
    let mut always_runs = true;
    for inst in insts {
        let data = editor.inst(inst);
        let mut homes =
            data.operands.iter().filter_map(|&it| editor.block_of(editor.defining_inst(it)?));
        let is_unwritten =
            |place| writers.iter().all(|&(it, own)| !memory.may_touch(editor, it, own, place));
        let can_move = homes.all(|block| !loops.contains(id, block))
            && match data.op {
                Op::Load(_) => always_runs && Place::of(editor, inst).is_some_and(is_unwritten),
                _ => is_pure(&data.op) && (always_runs || !may_trap(editor, data)),
            };
        let effects = data.op.effects();
        always_runs &= !(data.op.is_terminator() || effects.may_unwind || effects.may_not_return);
        if can_move {
            editor.hoist(inst, entry);
            editor.count(Event::Hoisted);
        }
    }
}

fn may_trap(editor: &Editor<'_, '_>, inst: &Inst<'_>) -> bool {
    use BinaryOp::*;
    matches!(inst.op, Op::Binary(UDiv | URem | SDiv | SRem))
        && matches!(editor.as_signed(inst.operands[1]), None | Some(0 | -1))
}
