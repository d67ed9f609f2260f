//! Dead store elimination.

use crate::Event;
use crate::editor::Editor;
use crate::memory::{Memory, Place, REMEMBERED, is_alloca};
use rustc_hash::FxHashSet;
use varloc_ir::ssa::{BlockId, Dominators, InstId, Op, ValueId};

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let (dominators, memory) = (Dominators::new(editor), Memory::new(editor));
    let last_loaded = blocks_before_loads(editor, &dominators, &memory);
    for &block in dominators.reverse_postorder() {
        for (store, event) in dead_stores(editor, &memory, &last_loaded, block) {
            editor.erase_dead_store(store);
            editor.count(event);
        }
    }
}

/// The private allocas, each with the blocks after whose end it may still be loaded.
fn blocks_before_loads(
    editor: &Editor<'_, '_>,
    dominators: &Dominators,
    memory: &Memory,
) -> FxHashSet<(ValueId, BlockId)> {
    let mut found = FxHashSet::default();
    for &block in dominators.reverse_postorder() {
        for object in editor.insts(block).filter_map(|id| loaded_object(editor, id)) {
            let mut pending = Vec::from_iter(memory.is_private(object).then_some(block));
            while let Some(block) = pending.pop() {
                pending.extend(editor.predecessors(block).filter(|&it| found.insert((object, it))));
            }
        }
    }
    found
}

fn loaded_object(editor: &Editor<'_, '_>, id: InstId) -> Option<ValueId> {
    let inst = editor.inst(id);
    matches!(inst.op, Op::Load(_)).then(|| crate::memory::object_of(editor, inst.operands[0]))
}

/// Walks a block backwards, with the places that are written before anything reads them.
fn dead_stores(
    editor: &Editor<'_, '_>,
    memory: &Memory,
    loaded_after: &FxHashSet<(ValueId, BlockId)>,
    block: BlockId,
) -> Vec<(InstId, Event)> {
    let (mut dead, mut overwritten) = (Vec::new(), Vec::<Place>::new());
    let mut loaded_below = FxHashSet::default();
    let mut is_returning = false;
    for id in editor.insts(block).collect::<Vec<_>>().into_iter().rev() {
        let (op, own) = (&editor.inst(id).op, Place::of(editor, id));
        if let (Op::Store(_), Some(place)) = (op, own) {
            let object = place.object;
            let is_unread = memory.is_private(object)
                && !loaded_below.contains(&object)
                && !loaded_after.contains(&(object, block));
            if overwritten.iter().any(|later| later.covers(place)) {
                dead.push((id, Event::OverwrittenStore));
            } else if is_unread || (is_returning && is_alloca(editor, object)) {
                dead.push((id, Event::UnreadStore));
            } else if restores_load(editor, memory, id, place) {
                dead.push((id, Event::RedundantStore));
            } else if overwritten.len() < REMEMBERED {
                overwritten.push(place);
            }
            continue;
        }
        loaded_below.extend(loaded_object(editor, id));
        // After an exception or an exit, others can see what was stored so far.
        let effects = op.effects();
        if effects.reads || effects.is_observable() {
            overwritten.retain(|&place| !memory.may_touch(editor, id, own, place));
            is_returning = false;
        }
        is_returning |= *op == Op::Ret;
    }
    dead
}

/// Whether a store writes back what was loaded from its place, with no write to it between.
fn restores_load(editor: &Editor<'_, '_>, memory: &Memory, store: InstId, place: Place) -> bool {
    let stored = editor.inst(store).operands[0];
    let earlier =
        std::iter::successors(editor.previous_inst(store), |&it| editor.previous_inst(it));
    for id in earlier.take(REMEMBERED) {
        let own = Place::of(editor, id);
        if editor.result(id) == stored {
            return own == Some(place);
        }
        if editor.inst(id).op.effects().writes && memory.may_touch(editor, id, own, place) {
            return false;
        }
    }
    false
}
