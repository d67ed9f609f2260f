//! Peephole rewrites of single instructions, like LLVM's `instcombine`.
//!
//! Each rule gives a value that equals the old one in every bit, and builds new instructions
//! rather than change any. What it leaves dead is salvaged as it is erased.

mod casts;
mod combine;
mod simplify;

use crate::Event;
use crate::editor::{Editor, is_pure};
use varloc_ir::ssa::{Dominators, InstId, Op, ValueId};

/// A round sees operands before users, so only back edges and new instructions need another.
const MAX_ROUNDS: usize = 8;

type Rule = fn(&mut Editor<'_, '_>, InstId, &Dominators) -> Option<ValueId>;

const RULES: [(Rule, Event); 6] = [
    (simplify::fold, Event::Folded),
    (simplify::identity, Event::Identity),
    (casts::chain, Event::CastChain),
    (casts::resize, Event::Resized),
    (combine::unread_bits, Event::UnreadBits),
    (combine::combine, Event::Combined),
];

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let dominators = Dominators::new(editor);
    for _ in 0..MAX_ROUNDS {
        let order = editor.reachable(&dominators);
        order.iter().rev().for_each(|&id| editor.sweep(id));
        let rewritten = order.into_iter().filter_map(|id| rewrite(editor, id, &dominators));
        if rewritten.count() == 0 {
            break;
        }
    }
    for &block in dominators.reverse_postorder() {
        for id in editor.insts(block).collect::<Vec<_>>().into_iter().rev() {
            sink(editor, id, &dominators);
        }
    }
}

fn rewrite(editor: &mut Editor<'_, '_>, id: InstId, dominators: &Dominators) -> Option<()> {
    editor.block_of(id)?;
    let (new, event) =
        RULES.iter().find_map(|(rule, event)| Some((rule(editor, id, dominators)?, *event)))?;
    editor.replace(id, new, dominators);
    editor.count(event);
    Some(())
}

/// Moves an instruction into the one arm of a branch that uses it.
fn sink(editor: &mut Editor<'_, '_>, id: InstId, dominators: &Dominators) -> Option<()> {
    let home = editor.block_of(id).filter(|_| is_pure(&editor.inst(id).op))?;
    let value = editor.result(id);
    let arm = editor.block_of(editor.users(value).next()?)?;
    let is_in_arm = |user| editor.block_of(user) == Some(arm) && editor.inst(user).op != Op::Phi;
    let can_sink = arm != home
        && editor.successors(home).len() > 1
        && editor.predecessors(arm).eq([home])
        && editor.users(value).all(is_in_arm)
        && editor
            .insts(arm)
            .find(|&it| editor.inst(it).op != Op::Phi)
            .is_some_and(|first| !editor.inst(first).op.is_pad());
    can_sink.then(|| {
        editor.sink(id, arm, dominators);
        editor.count(Event::Sunk);
    })
}
