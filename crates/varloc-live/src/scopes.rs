//! Tracks which lexical scopes are open during the walk in code order, so that ranges can be cut to
//! their variable's scope.

use crate::{Inst, Position};
use std::ops::Range;
use varloc_core::{Groups, IdVec, ScopeId};

pub(crate) struct OpenScopes<'a> {
    parents: &'a IdVec<ScopeId, ScopeId>,
    innermost: ScopeId,
    spans: IdVec<ScopeId, Span>,
    /// Each run of code that is in a scope and has ended.
    runs: Vec<(ScopeId, Range<Position>)>,
}

/// The runs of code in each scope, sorted.
pub(crate) struct Runs(Groups<ScopeId, Range<Position>>);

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
        OpenScopes {
            parents,
            innermost: ScopeId::new(0),
            spans,
            runs: Vec::with_capacity(2 * parents.len()),
        }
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
            self.runs.push((self.innermost, span.opened.unwrap_or(at)..at));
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
        Runs(Groups::new(self.spans.len(), self.runs.iter().cloned()))
    }
}

impl Runs {
    /// The first position of a scope's code from `at` on.
    pub(crate) fn first_from(&self, scope: ScopeId, at: Position) -> Option<Position> {
        let own = &self.0[scope];
        own.get(own.partition_point(|it| it.end <= at)).map(|run| run.start.max(at))
    }

    /// The end of what a scope has of the code before `at`.
    pub(crate) fn end_before(&self, scope: ScopeId, at: Position) -> Position {
        let own = &self.0[scope];
        own[..own.partition_point(|it| it.start < at)].last().map_or(at, |it| it.end.min(at))
    }
}
