//! Reassociates trees of one associative operator, so that the earliest available operands are
//! combined first.
//!
//! That folds constants, cancels terms, and leaves invariant parts for `licm` and `early-cse`. A
//! tree is built anew and the old one erased, so no instruction ever changes its value.

use crate::Event;
use crate::bits::{evaluate, is_associative, right_identity};
use crate::editor::Editor;
use varloc_ir::ssa::{BinaryOp, Dominators, Inst, InstId, Op, ValueId};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Term {
    value: ValueId,
    is_subtracted: bool,
}

pub(crate) fn run(editor: &mut Editor<'_, '_>) {
    let dominators = Dominators::new(editor);
    let mut block_ranks = vec![0; editor.block_count()];
    for (rank, block) in dominators.reverse_postorder().iter().enumerate() {
        block_ranks[block.index()] = rank + 1;
    }
    for id in editor.reachable(&dominators) {
        if let Some(new) = regroup(editor, id, &block_ranks) {
            editor.replace(id, new, &dominators);
            editor.count(Event::Regrouped);
        }
    }
}

/// The operator of the trees that an instruction can be part of.
fn family(inst: &Inst<'_>) -> Option<BinaryOp> {
    match inst.op {
        Op::Binary(BinaryOp::Sub) => Some(BinaryOp::Add),
        Op::Binary(op) if is_associative(op) => Some(op),
        _ => None,
    }
}

/// Whether the only use is in the same tree.
fn is_inner(editor: &Editor<'_, '_>, id: InstId) -> bool {
    matches!(editor.uses(editor.result(id)), [only]
        if editor.block_of(only.inst) == editor.block_of(id)
            && family(editor.inst(only.inst)) == family(editor.inst(id)))
}

/// A tree's leaves, from left to right.
fn leaves(editor: &Editor<'_, '_>, root: InstId) -> Vec<Term> {
    let mut pending = vec![Term { value: editor.result(root), is_subtracted: false }];
    let mut leaves = Vec::new();
    while let Some(term) = pending.pop() {
        match editor.defining_inst(term.value).filter(|&id| id == root || is_inner(editor, id)) {
            Some(id) => {
                let Inst { op, operands, .. } = editor.inst(id);
                let is_subtracted = term.is_subtracted != (*op == Op::Binary(BinaryOp::Sub));
                pending.push(Term { value: operands[1], is_subtracted });
                pending.push(Term { value: operands[0], ..term });
            }
            None => leaves.push(term),
        }
    }
    leaves
}

fn regroup(editor: &mut Editor<'_, '_>, root: InstId, block_ranks: &[usize]) -> Option<ValueId> {
    let op =
        family(editor.inst(root)).filter(|_| editor.contains(root) && !is_inner(editor, root))?;
    let (ty, bits) = (editor.inst(root).ty, editor.width(editor.result(root))?);
    let leaves = Some(leaves(editor, root)).filter(|it| it.len() > 2)?;
    let operator = |term: &Term| if term.is_subtracted { BinaryOp::Sub } else { op };
    let rank = |term: &Term| {
        let home = editor.defining_inst(term.value).and_then(|id| editor.block_of(id));
        home.map_or(0, |block| block_ranks[block.index()])
    };

    let (constants, mut sorted): (Vec<Term>, Vec<Term>) =
        leaves.iter().partition(|it| editor.as_int(it.value).is_some());
    let right_identity = right_identity(op, bits)?;
    let constant = constants.iter().try_fold(right_identity, |so_far, term| {
        evaluate(operator(term), so_far, editor.as_int(term.value)?, bits)
    })?;
    // The order of the first two does not change what is computed.
    let is_ordered = sorted.len() < 3
        || (sorted[1..].is_sorted_by_key(rank) && rank(&sorted[0]) <= rank(&sorted[2]));
    sorted.sort_by_key(|term| (rank(term), term.value.index()));
    let mut terms: Vec<Term> = Vec::new();
    for term in sorted {
        match (op, terms.last().filter(|last| last.value == term.value)) {
            (BinaryOp::And | BinaryOp::Or, Some(_)) => {}
            (_, Some(last)) if op == BinaryOp::Xor || last.is_subtracted != term.is_subtracted => {
                terms.pop();
            }
            _ => terms.push(term),
        }
    }
    if is_ordered && terms.len() + constants.len().min(1) == leaves.len() {
        return None;
    }

    let is_needed = constant != right_identity || terms.iter().all(|it| it.is_subtracted);
    if is_needed {
        terms.push(Term { value: editor.int(ty, constant), is_subtracted: false });
    }
    let first = terms.remove(terms.iter().position(|it| !it.is_subtracted)?);
    Some(terms.iter().fold(first.value, |so_far, term| {
        editor.insert(Inst::new(Op::Binary(operator(term)), ty, [so_far, term.value]), root)
    }))
}
