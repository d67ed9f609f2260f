//! Gives each scope its addresses.

use super::addresses::{Addresses, without};
use crate::facts::ScopeFacts;
use crate::{Role, Scopes, Traced};
use varloc_core::{IdVec, InstId, ScopeId};
use varloc_target::Flow;

pub(super) fn place(
    traced: &Traced<'_>,
    addresses: &Addresses<'_>,
    scopes: &mut IdVec<ScopeId, ScopeFacts>,
) {
    let runs = traced.function.scopes.runs(&traced.function.code);
    for id in (0..scopes.len()).map(ScopeId::new) {
        let runs = &runs[id];
        scopes[id].entry = runs.first().filter(|_| id != Scopes::FUNCTION).and_then(|run| {
            let code = addresses.map.bytes[InstId::new(run.start)].as_ref()?.start.into();
            let is_padded = addresses.starts[run.start] < code;
            (is_padded && !is_entered_from_above(traced, run.start, id)).then_some(code)
        });
        let bytes = runs.iter().map(|run| addresses.starts[run.start]..addresses.ends[run.end]);
        scopes[id].ranges = match &addresses.uncertain[..] {
            _ if id == Scopes::FUNCTION => std::iter::once(0..addresses.map.size.into()).collect(),
            [] => {
                let mut all: Vec<_> = bytes.collect();
                all.retain(|bytes| !bytes.is_empty());
                all
            }
            gaps => bytes.flat_map(|bytes| without(bytes, gaps)).collect(),
        };
    }
}

/// Whether control comes to an instruction from outside a scope only by falling into it.
fn is_entered_from_above(traced: &Traced<'_>, index: usize, scope: ScopeId) -> bool {
    let (code, scopes, segments) =
        (&traced.function.code, &traced.function.scopes, &traced.graph.segments);
    let code_before = |end: usize| {
        (0..end.min(code.len())).rev().map(InstId::new).find(|&it| code[it].role == Role::Code)
    };
    let Some(above) = code_before(index) else { return false };
    let leads_there =
        |it: &varloc_live::Block| (above.index() + 1..=index).contains(&segments[*it].insts.start);
    let sources = segments.values().iter().filter(|it| it.successors.iter().any(leads_there));
    let is_inside = |inst: InstId| {
        code[inst].scope.is_some_and(|it| scopes.common_ancestor(it, scope) == scope)
    };
    (code[above].condition.is_some() || matches!(code[above].flow, Flow::Next | Flow::Call))
        && sources.filter_map(|it| code_before(it.insts.end)).all(|it| it == above || is_inside(it))
}
