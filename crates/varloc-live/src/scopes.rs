//! Tracks which lexical scopes are open during the walk in code order, so that ranges can be cut to
//! their variable's scope.

use crate::Position;
use varloc_core::{IdVec, ScopeId};

pub(crate) struct OpenScopes<'a> {
    parents: &'a IdVec<ScopeId, ScopeId>,
    innermost: ScopeId,
    spans: IdVec<ScopeId, Span>,
}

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
        OpenScopes { parents, innermost: ScopeId::new(0), spans }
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
            self.spans[self.innermost].is_open = false;
            self.spans[self.innermost].closed = Some(at);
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
}
