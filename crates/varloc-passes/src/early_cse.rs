//! Common subexpression elimination, in one walk of the dominator tree.

use crate::Event;
use crate::bits::is_associative;
use crate::editor::{Editor, is_pure};
use crate::memory::{Memory, Place, REMEMBERED};
use rustc_hash::FxHashMap;
use varloc_ir::ssa::{Dominators, Flags, Inst, InstId, IntPredicate, Op};

/// The last load or store of a place that nothing has written since.
#[derive(Clone, Copy)]
struct Known {
    place: Place,
    access: InstId,
}

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let (dominators, memory) = (Dominators::new(editor), Memory::new(editor));
    let mut computed = FxHashMap::default();
    let mut pending = Vec::from_iter(editor.blocks().first().map(|&entry| (entry, Vec::new())));
    while let Some((block, mut known)) = pending.pop() {
        for id in editor.insts(block).collect::<Vec<_>>() {
            if editor.is_dead(id) || !editor.contains(id) {
                editor.sweep(id);
            } else if is_pure(&editor.inst(id).op) {
                // In preorder, an entry that does not dominate this one dominates none to come.
                let first = computed.entry(key(editor.inst(id))).or_insert(id);
                if *first != id
                    && editor.contains(*first)
                    && dominators.is_available(editor, editor.result(*first), id)
                {
                    editor.weaken(*first, id);
                    editor.replace(id, editor.result(*first), &dominators);
                    editor.count(Event::CommonValue);
                } else {
                    *first = id;
                }
            } else {
                track_memory(editor, &memory, &dominators, &mut known, id);
            }
        }
        for &child in dominators.children(block) {
            let is_join = editor.predecessors(child).nth(1).is_some();
            pending.push((child, if is_join { Vec::new() } else { known.clone() }));
        }
    }
}

fn key<'a>(inst: &Inst<'a>) -> Inst<'a> {
    let mut key = inst.clone().with_flags(Flags::NONE);
    if matches!(inst.op, Op::Binary(op) if is_associative(op))
        || matches!(inst.op, Op::ICmp(IntPredicate::Eq | IntPredicate::Ne))
    {
        key.operands.sort_by_key(|it| it.index());
    }
    key
}

fn track_memory(
    editor: &mut Editor<'_, '_>,
    memory: &Memory,
    dominators: &Dominators,
    known: &mut Vec<Known>,
    id: InstId,
) {
    let own = Place::of(editor, id);
    if editor.inst(id).op.effects().writes {
        known.retain(|it| !memory.may_touch(editor, id, own, it.place));
    }
    let Some(place) = own else { return };
    let content = |access| match editor.inst(access).op {
        Op::Store(_) => editor.inst(access).operands[0],
        _ => editor.result(access),
    };
    let same = known.iter().filter(|it| it.place == place && editor.contains(it.access));
    let mut contents = same.map(|it| (it.access, content(it.access)));
    match contents.find(|&(_, value)| editor.ty(value) == editor.inst(id).ty) {
        Some((access, value)) => {
            if value == editor.result(access) {
                editor.weaken(access, id);
            }
            editor.replace(id, value, dominators);
            editor.count(Event::CommonLoad);
        }
        None => {
            known.drain(..known.len().saturating_sub(REMEMBERED));
            known.push(Known { place, access: id });
        }
    }
}
