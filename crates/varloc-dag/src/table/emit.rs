//! Places debug values in a schedule.

use super::{DebugTable, DebugValue, Order, Source};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use varloc_core::VariableId;
use varloc_expr::{Expr, Fragment};
use varloc_salvage::DebugUse;

/// A debug value at its place in a schedule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placed<N, T> {
    /// How many of the scheduled nodes come before it.
    pub position: usize,
    /// The variable.
    pub variable: VariableId,
    /// The variable's value from here on. Without operands, its earlier location just ends.
    pub debug_use: DebugUse<Source<N>, T>,
}

/// The position of an assignment, and the position from which its operands exist, if they ever do.
struct Span<'t, N, T> {
    value: &'t DebugValue<N, T>,
    due: usize,
    ready: Option<usize>,
}

impl<N: Copy + Eq + Hash, T: Clone> DebugTable<N, T> {
    /// The debug values in the order of their positions in a schedule.
    ///
    /// An assignment goes before the first node that follows it in the source. If an operand is
    /// scheduled later, the variable is unavailable until then; and if it has been assigned again
    /// by then, the earlier value never shows.
    pub fn emit(&self, schedule: impl IntoIterator<Item = (N, Order)>) -> Vec<Placed<N, T>> {
        let (mut ends, mut reached) = (FxHashMap::default(), Vec::new());
        for (node, order) in schedule {
            reached.push(reached.last().map_or(order, |&last| order.max(last)));
            ends.insert(node, reached.len());
        }
        let span = |value| {
            let value: &DebugValue<N, T> = value;
            let due = reached.partition_point(|&order| order <= value.order);
            let ready = value.sources().try_fold(due, |ready, source| match source {
                Source::Value(value) => Some(ready.max(*ends.get(&value.node)?)),
                Source::Frame(_) => Some(ready),
                Source::Pending(_) => None,
            });
            Span { value, due, ready }
        };
        let mut spans: Vec<_> = self.values().map(span).collect();
        spans.sort_by_key(|Span { value, .. }| (value.order, value.sequence, fragment(value)));
        drop_superseded(&mut spans);

        let mut placed = Vec::with_capacity(spans.len());
        for Span { value, due, ready } in spans {
            let (variable, debug_use) = (value.variable, &value.debug_use);
            if ready != Some(due) {
                let expr = Expr::default().with_fragment(fragment(value));
                let debug_use = DebugUse::new(debug_use.tag.clone(), expr, [], None);
                placed.push(Placed { position: due, variable, debug_use });
            }
            placed.extend(ready.map(|position| Placed {
                position,
                variable,
                debug_use: debug_use.clone(),
            }));
        }
        placed.sort_by_key(|it| it.position);
        placed
    }
}

/// Drops each delayed value that would come after a later assignment to any of its bits.
fn drop_superseded<N, T>(spans: &mut [Span<'_, N, T>]) {
    let mut waiting = FxHashMap::<VariableId, Vec<usize>>::default();
    for index in 0..spans.len() {
        let Span { value, due, ready } = spans[index];
        if let Some(earlier) = waiting.get_mut(&value.variable) {
            earlier.retain(|&each| {
                let each = &mut spans[each];
                let parts = fragment(each.value).zip(fragment(value));
                let is_late = each.ready > Some(due);
                if is_late && parts.is_none_or(|(first, second)| first.overlaps(second)) {
                    each.ready = None;
                }
                each.ready > Some(due)
            });
        }
        if ready > Some(due) {
            waiting.entry(value.variable).or_default().push(index);
        }
    }
}

fn fragment<N, T>(value: &DebugValue<N, T>) -> Option<Fragment> {
    value.debug_use.expr.fragment()
}
