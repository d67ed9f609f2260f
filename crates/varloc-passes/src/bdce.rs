//! Bit-tracking dead code elimination, like LLVM's `bdce`.
//!
//! Each integer has a set of demanded bits. The sets start at the instructions that need whole
//! operands, and grow to a fixed point. An instruction may then be replaced by one that differs in
//! its other bits.

use crate::Event;
use crate::bits::{bypass, demanded, mask};
use crate::editor::{Editor, is_pure};
use varloc_ir::ssa::{CastOp, Dominators, Inst, InstId, Op};

#[derive(Clone, Copy)]
enum Change {
    Zero,
    Bypass,
    ZeroExtend,
}

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let order = editor.reachable(&Dominators::new(editor));
    order.iter().rev().for_each(|&id| editor.sweep(id));
    let order: Vec<_> = order.into_iter().filter(|&id| editor.contains(id)).collect();
    let read = read_bits(editor);
    let is_partly_read = |id: InstId| {
        editor.width(editor.result(id)).is_some_and(|bits| read[id.index()] != mask(bits))
    };

    let mut changes = vec![None; editor.inst_count()];
    let mut pending = Vec::new();
    for &id in order.iter().filter(|&&id| is_partly_read(id)) {
        changes[id.index()] = change(editor, id, read[id.index()]);
        pending.extend(changes[id.index()].map(|_| id));
    }
    // A change spreads through the users, as far as one whose every bit is read.
    let mut is_affected = vec![false; editor.inst_count()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_affected[id.index()], true) {
            pending.extend(editor.users(editor.result(id)).filter(|&user| is_partly_read(user)));
        }
    }
    let affected: Vec<_> = order.into_iter().rev().filter(|id| is_affected[id.index()]).collect();
    editor.change_unread_bits(&affected, |editor, id| {
        let change = changes[id.index()]?;
        let (ty, operand) = (editor.inst(id).ty, editor.inst(id).operands[0]);
        let extension = Inst::new(Op::Cast(CastOp::ZExt), ty, [operand]);
        let (event, new) = match change {
            Change::Zero => (Event::UnreadBits, editor.int(ty, 0)),
            Change::Bypass => (Event::UnreadBits, operand),
            Change::ZeroExtend => (Event::UnreadSign, editor.insert(extension, id)),
        };
        editor.count(event);
        Some(new)
    });
}

fn change(editor: &Editor<'_, '_>, id: InstId, read: u128) -> Option<Change> {
    let inst = editor.inst(id);
    if read == 0 && is_pure(&inst.op) {
        Some(Change::Zero)
    } else if inst.op == Op::Cast(CastOp::SExt) {
        (read & !mask(editor.width(inst.operands[0])?) == 0).then_some(Change::ZeroExtend)
    } else {
        bypass(editor, id, read).map(|_| Change::Bypass)
    }
}

/// The demanded bits of each instruction's result.
fn read_bits(editor: &Editor<'_, '_>) -> Vec<u128> {
    let mut read = vec![0; editor.inst_count()];
    let mut pending: Vec<_> = editor.all_insts().collect();
    while let Some(user) = pending.pop() {
        for (index, &operand) in editor.inst(user).operands.iter().enumerate() {
            let (Some(id), Some(bits)) = (editor.defining_inst(operand), editor.width(operand))
            else {
                continue;
            };
            let wanted = demanded(editor, user, index, read[user.index()]).unwrap_or(mask(bits));
            if wanted & !read[id.index()] != 0 {
                read[id.index()] |= wanted;
                pending.push(id);
            }
        }
    }
    read
}
