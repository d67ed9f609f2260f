//! Tracks which lexical scopes are open during the walk in code order, so that ranges can be cut to
//! their variable's scope.

use crate::{Inst, Position};
use std::ops::Range;
use varloc_core::{IdVec, ScopeId};

pub(crate) struct OpenScopes<'a> {
    parents: &'a IdVec<ScopeId, ScopeId>,
    innermost: ScopeId,
    spans: IdVec<ScopeId, Span>,
    /// Each run of code that is in a scope and has ended.
    runs: Vec<(ScopeId, Range<Position>)>,
}

/// The runs of code in each scope, sorted.
pub(crate) struct Runs(Vec<(ScopeId, Range<Position>)>);

#[derive(Clone, Copy, Default)]
struct Span {
    is_open: bool,
    opened: Option<Position>,
    closed: Option<Position>,
}

impl<'a> OpenScopes<'a> {
    pub(crate) fn new(parents: &'a IdVec<ScopeId, ScopeId>) -> OpenScopes<'a> {
        let mut spans = IdVec::from(vec![Span::default(); parents.len()]);
        spans[ScopeId::new(0)].is_open = true;
        OpenScopes { parents, innermost: ScopeId::new(0), spans, runs: Vec::new() }
    }

    /// Makes `scope` the innermost one from `at` on, and reports each scope that this opens.
    #[inline]
    pub(crate) fn enter(&mut self, scope: ScopeId, at: Position, mut opened: impl FnMut(ScopeId)) {
        if scope == self.innermost {
            return;
        }
        let mut common = scope;
        while !self.spans[common].is_open {
            self.spans[common].is_open = true;
            self.spans[common].opened = Some(at);
            opened(common);
            common = self.parents[common];
        }
        while self.innermost != common {
            let span = &mut self.spans[self.innermost];
            (span.is_open, span.closed) = (false, Some(at));
            self.runs.extend(span.opened.map(|opened| (self.innermost, opened..at)));
            self.innermost = self.parents[self.innermost];
        }
        self.innermost = scope;
    }

    pub(crate) fn is_open(&self, scope: ScopeId) -> bool {
        self.spans[scope].is_open
    }

    /// Where the scope's code last ended, if it does not run right up to `at`.
    pub(crate) fn left_before(&self, scope: ScopeId, at: Position) -> Option<Position> {
        let span = self.spans[scope];
        span.closed.filter(|_| !span.is_open || span.opened == Some(at))
    }

    /// Closes every scope at the end of the code.
    pub(crate) fn into_runs(mut self, end: Position) -> Runs {
        self.enter(ScopeId::new(0), end, |_| ());
        self.runs.push((ScopeId::new(0), Position::before(Inst::new(0))..end));
        self.runs.sort_unstable_by_key(|(scope, run)| (*scope, run.start));
        Runs(self.runs)
    }
}

impl Runs {
    /// The first position of a scope's code from `at` on.
    pub(crate) fn first_from(&self, scope: ScopeId, at: Position) -> Option<Position> {
        let run = self.0.get(self.0.partition_point(|it| (it.0, it.1.end) <= (scope, at)))?;
        (run.0 == scope).then(|| run.1.start.max(at))
    }

    /// The end of what a scope has of the code before `at`.
    pub(crate) fn end_before(&self, scope: ScopeId, at: Position) -> Position {
        let earlier = &self.0[..self.0.partition_point(|it| (it.0, it.1.start) < (scope, at))];
        earlier.last().map_or(at, |it| it.1.end.min(at))
    }
}
