//! Compares the values that variables show after the pass with those that they have before it.
//!
//! A *stop* is a point that can be identified in both runs, such as an external call or a store.
//! The runs are split at the stops that they share. At such a stop a variable in scope must show
//! the first run's value, or nothing. Between two stops, instructions may have moved, so it may
//! show any value that it had between the same two in the first run.

use crate::report::{Input, WrongValue};
use crate::trace::{Change, Piece, Rank, Stop, Trace, in_memory_order};
use crate::variables::{InstanceId, Side};
use rustc_hash::FxHashMap;
use varloc_ir::MdId;

/// What has been seen of one variable, over all inputs.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(crate) right: u64,
    pub(crate) lost: u64,
    pub(crate) wrong: Option<WrongValue>,
}

struct Judge<'r> {
    sides: [&'r Side<'r>; 2],
    input: &'r dyn Fn() -> Input,
    tallies: &'r mut [Tally],
    /// What each variable shows in each run; `None` until it is first assigned.
    current: [Vec<Option<&'r [Piece]>>; 2],
    /// The variables that have changed since they were last compared.
    pending: Vec<InstanceId>,
    is_pending: Vec<bool>,
}

pub(crate) fn judge(
    sides: [&Side; 2],
    [before, after]: [&Trace; 2],
    input: &dyn Fn() -> Input,
    tallies: &mut [Tally],
) {
    let mut pairs = Vec::new();
    align(&before.stops, &after.stops, &[Rank::Event, Rank::Block, Rank::Internal], &mut pairs);
    let current = [(); 2].map(|()| vec![None; tallies.len()]);
    let is_pending = vec![false; tallies.len()];
    let mut judge = Judge { sides, input, tallies, current, pending: Vec::new(), is_pending };
    let mut done = [0, 0];
    for [first, second] in pairs {
        judge.between(
            &before.changes[done[0]..first.changes],
            &after.changes[done[1]..second.changes],
        );
        judge.at([first, second]);
        done = [first.changes, second.changes];
    }
}

/// Pairs the stops of the first rank if both runs have the same ones, and then those between them.
fn align<'t>(
    before: &'t [Stop],
    after: &'t [Stop],
    ranks: &[Rank],
    pairs: &mut Vec<[&'t Stop; 2]>,
) {
    let [rank, lower @ ..] = ranks else { return };
    let ranked = |stops: &'t [Stop]| stops.iter().enumerate().filter(|(_, it)| it.rank == *rank);
    let mut done = [0, 0];
    if ranked(before).map(|(_, it)| it.key).eq(ranked(after).map(|(_, it)| it.key)) {
        for ((i, first), (j, second)) in ranked(before).zip(ranked(after)) {
            align(&before[done[0]..i], &after[done[1]..j], lower, pairs);
            pairs.push([first, second]);
            done = [i + 1, j + 1];
        }
    }
    align(&before[done[0]..], &after[done[1]..], lower, pairs);
}

impl<'r> Judge<'r> {
    fn between(&mut self, before: &'r [Change], after: &'r [Change]) {
        let mut history = FxHashMap::<_, Vec<&[Piece]>>::default();
        for change in before {
            let first = self.current[0][change.instance.0];
            history
                .entry(change.instance)
                .or_insert_with(|| Vec::from_iter(first))
                .push(&change.pieces);
            self.apply(0, change);
        }
        for change in after {
            self.apply(1, change);
            let unchanged = self.current[0][change.instance.0];
            let values = history.get(&change.instance).map_or(unchanged.as_slice(), Vec::as_slice);
            let Some(&last) = values.last() else { continue };
            if !self.is_in_scope(change.instance, 1, change.location) {
                continue;
            }
            // Memory passes through mixed states when its stores are reordered.
            for piece in change.pieces.iter().filter(|it| !it.is_in_memory) {
                let agrees =
                    |value: &&[Piece]| value.iter().all(|it| piece.contradiction(it).is_none());
                if !values.iter().any(agrees) {
                    self.record_mismatch(change.instance, last, &[*piece], change.location);
                }
            }
        }
    }

    fn apply(&mut self, side: usize, change: &'r Change) {
        self.current[side][change.instance.0] = Some(&change.pieces);
        if !std::mem::replace(&mut self.is_pending[change.instance.0], true) {
            self.pending.push(change.instance);
        }
    }

    fn at(&mut self, stops: [&Stop; 2]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|&id| {
            if !(0..2).all(|side| self.is_in_scope(id, side, stops[side].location)) {
                return true;
            }
            let [truth, shown] = [0, 1].map(|side| self.current[side][id.0].unwrap_or_default());
            self.record_mismatch(id, truth, shown, stops[1].location);
            let is_shown = |truth: &Piece| {
                shown.iter().fold(truth.known, |rest, it| rest & !it.covers(truth)) == 0
            };
            if truth.iter().any(|it| it.known != 0) {
                let tally = &mut self.tallies[id.0];
                *if truth.iter().all(is_shown) { &mut tally.right } else { &mut tally.lost } += 1;
            }
            self.is_pending[id.0] = false;
            false
        });
        self.pending = pending;
    }

    fn is_in_scope(&self, id: InstanceId, side: usize, location: Option<MdId>) -> bool {
        self.sides[side].scopes_at(location).contains(&self.sides[side].instances[id.0].scope)
    }

    /// Records the first shown piece that contradicts the first run's value.
    fn record_mismatch(
        &mut self,
        id: InstanceId,
        truth: &[Piece],
        shown: &[Piece],
        location: Option<MdId>,
    ) {
        let mut pairs =
            truth.iter().flat_map(|truth| shown.iter().map(move |shown| (truth, shown)));
        let found =
            pairs.find_map(|(truth, shown)| Some((truth, shown, shown.contradiction(truth)?)));
        let (Some((truth, shown, reading)), None) = (found, &self.tallies[id.0].wrong) else {
            return;
        };
        let side = self.sides[1];
        let show = |piece: &Piece, reading: usize| {
            let bits =
                in_memory_order(piece.readings[reading], piece.width, side.evaluator.image.endian);
            let number = crate::value::signed(bits, piece.width);
            match side.instances[id.0].bits.is_none_or(|whole| whole == u64::from(piece.width)) {
                true => format!("{number}"),
                false => format!("{number} in the {} bits from {}", piece.width, piece.offset),
            }
        };
        self.tallies[id.0].wrong = Some(WrongValue {
            input: (self.input)(),
            line: side.line(location),
            expected: show(truth, 0),
            shown: show(shown, reading),
            needs_undefined_bits: reading == 1,
        });
    }
}
