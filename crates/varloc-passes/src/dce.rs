//! Dead code elimination.

use crate::Event;
use crate::editor::{Editor, is_removable};
use varloc_ir::ssa::{BlockId, Body, Dominators, InstId, Op};

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    loop {
        erase_unneeded(editor);
        let mut folded = false;
        // Inner branches come later in the text, and must go first.
        for block in editor.blocks().to_vec().into_iter().rev() {
            folded |= fold_empty_branch(editor, block).is_some();
        }
        if !folded {
            return;
        }
    }
}

/// Marks what the instructions with effects need, and erases the rest.
fn erase_unneeded(editor: &mut Editor<'_, '_>) {
    let mut needed = vec![false; editor.inst_count()];
    let (mut unneeded, mut pending): (Vec<_>, Vec<_>) =
        editor.all_insts().partition(|&id| is_removable(&editor.inst(id).op));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut needed[id.index()], true) {
            let operands = editor.inst(id).operands.iter();
            pending.extend(operands.filter_map(|&it| editor.defining_inst(it)));
        }
    }
    unneeded.retain(|id| !needed[id.index()]);
    editor.look_ahead(unneeded.iter().copied());
    unneeded.iter().rev().for_each(|&id| editor.sweep(id));
    if unneeded.iter().any(|&id| editor.contains(id)) {
        let dominators = Dominators::new(editor);
        let is_unreachable =
            |&id: &InstId| editor.block_of(id).is_some_and(|it| !dominators.is_reachable(it));
        let mut members = editor.reachable(&dominators);
        members.retain(|id| !needed[id.index()]);
        members.extend(unneeded.into_iter().filter(is_unreachable));
        members.reverse();
        editor.erase_cycles(&members);
        members.iter().for_each(|_| editor.count(Event::DeadCycle));
    }
}

/// Folds a branch whose two arms are empty and join again.
fn fold_empty_branch(editor: &mut Editor<'_, '_>, block: BlockId) -> Option<()> {
    let branch = editor.terminator(block).filter(|&it| editor.inst(it).op == Op::CondBr)?;
    let &[left, right] = editor.successors(block) else { return None };
    let mut arms = Vec::new();
    let [join, other] = [left, right].map(|start| skip_empty(editor, start, &mut arms));
    if join != other || editor.phis(join).next().is_some() {
        return None;
    }
    editor.fold_branch(branch, &arms, join);
    editor.count(Event::DeadBranch);
    Some(())
}

/// Follows blocks that have one predecessor and only a jump.
fn skip_empty(body: &Body<'_>, mut block: BlockId, skipped: &mut Vec<BlockId>) -> BlockId {
    while let &[next] = body.successors(block)
        && body.predecessors(block).nth(1).is_none()
        && !body.is_address_taken(block)
        && body.insts(block).all(|it| body.inst(it).op == Op::Br)
    {
        skipped.push(block);
        block = next;
    }
    block
}
