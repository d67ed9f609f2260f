//! A function's lexical scopes, with one for each inlined copy, and the code that each covers.

use crate::{Code, Function, Role};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::{Index, Range};
use varloc_core::{BlockId, Groups, IdVec, NodeId, ScopeId};
use varloc_target::Layout;

/// A tree of scopes, in which a parent comes before its children. The default has none, as for a
/// function without debug information.
#[derive(Clone, Debug, Default)]
pub struct Scopes(IdVec<ScopeId, Scope>);

/// A function or a lexical block, or an inlined copy of one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scope {
    /// The host's name for it.
    pub node: NodeId,
    /// The host's name for the call that this copy was inlined at.
    pub inlined_at: Option<NodeId>,
    /// The scope around it.
    pub parent: Option<ScopeId>,
    depth: u32,
}

impl Scopes {
    /// The function's own scope.
    pub const FUNCTION: ScopeId = ScopeId::new(0);

    /// The scope of a function, and no others yet.
    pub fn new(node: NodeId) -> Scopes {
        Scopes(vec![Scope { node, inlined_at: None, parent: None, depth: 0 }].into())
    }

    /// Adds a scope inside another, if that exists.
    pub fn add(
        &mut self,
        parent: ScopeId,
        node: NodeId,
        inlined_at: Option<NodeId>,
    ) -> Option<ScopeId> {
        let depth = self.0.get(parent)?.depth + 1;
        Some(self.0.push(Scope { node, inlined_at, parent: Some(parent), depth }))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each scope.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ScopeId, &Scope)> {
        self.0.iter()
    }

    /// The innermost scope that holds both.
    pub fn common_ancestor(&self, mut a: ScopeId, mut b: ScopeId) -> ScopeId {
        while a != b {
            let deeper = if self[a].depth > self[b].depth { &mut a } else { &mut b };
            *deeper = self[*deeper].parent.unwrap_or(Scopes::FUNCTION);
        }
        a
    }

    /// The runs of instructions that make up each scope, those of its children included.
    pub fn runs(&self, code: &Code<'_>) -> Groups<ScopeId, Range<usize>> {
        let (mut runs, mut starts) =
            (Vec::with_capacity(2 * self.len()), IdVec::from(vec![0; self.len()]));
        runs.extend((!self.is_empty()).then_some((Scopes::FUNCTION, 0..code.len())));
        let (mut current, mut end) = (Scopes::FUNCTION, 0);
        let mut enter = |at: usize, scope: ScopeId| {
            let mut entered = scope;
            while current != entered {
                if self[current].depth > self[entered].depth {
                    runs.push((current, starts[current]..end));
                    current = self[current].parent.unwrap_or(Scopes::FUNCTION);
                } else {
                    starts[entered] = at;
                    entered = self[entered].parent.unwrap_or(Scopes::FUNCTION);
                }
            }
            (current, end) = (scope, at + 1);
        };
        for (inst, instruction) in code.iter() {
            if let (Role::Code, Some(scope)) = (instruction.role, instruction.scope) {
                enter(inst.index(), scope);
            }
        }
        enter(code.len(), Scopes::FUNCTION);
        Groups::new(self.len(), runs.iter().cloned())
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    #[inline]
    fn index(&self, scope: ScopeId) -> &Scope {
        &self.0[scope]
    }
}

/// Gives a scope to code without one: that of the code before it in its block, or at the start of a
/// block the innermost scope that goes on across it.
pub(crate) fn fill_gaps(function: &mut Function<'_>) {
    let (mut previous, mut waiting) = (Scopes::FUNCTION, Vec::new());
    for block in
        (0..function.blocks.len()).map(BlockId::new).filter(|_| !function.scopes.is_empty())
    {
        let mut in_block = None;
        for inst in function.instructions(block) {
            if function.code[inst].layout == Layout::Empty {
                continue;
            }
            in_block = function.code[inst].scope.or(in_block);
            function.code.set_scope(inst, in_block);
            let Some(scope) = in_block else {
                waiting.push(inst);
                continue;
            };
            if !waiting.is_empty() {
                let common = function.scopes.common_ancestor(previous, scope);
                waiting.drain(..).for_each(|inst| function.code.set_scope(inst, Some(common)));
            }
            previous = scope;
        }
    }
    waiting.into_iter().for_each(|inst| function.code.set_scope(inst, Some(Scopes::FUNCTION)));
}

/// The host's scopes as the source has them, before any inlining.
pub trait SourceScopes {
    /// What a node is; `None` if it is no scope.
    fn scope(&self, node: NodeId) -> Option<SourceScope>;

    /// The scope that an inlined call was made in, and the call that that copy was inlined at.
    fn call_site(&self, call: NodeId) -> Option<(NodeId, Option<NodeId>)>;
}

/// The kinds of scope in [`SourceScopes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceScope {
    /// A function.
    Function,
    /// A lexical block in this scope.
    Block(NodeId),
    /// A node that is no scope of its own, and stands for this one.
    Alias(NodeId),
}

/// Numbers a function's scopes as they are met, with one for each inlined copy.
pub struct ScopeNumbering<'s, S> {
    source: &'s S,
    scopes: Scopes,
    /// `None` for a copy that does not lead back to this function.
    known: FxHashMap<InlinedCopy, Option<ScopeId>>,
    /// The scope that was last asked for.
    last: Option<(InlinedCopy, ScopeId)>,
    /// The new scopes on the way out from the one asked for.
    path: Vec<(NodeId, Option<NodeId>, SourceScope)>,
}

/// A node and the call that it was inlined at, as one word that is quick to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InlinedCopy(u64);

impl InlinedCopy {
    fn new(node: NodeId, inlined_at: Option<NodeId>) -> InlinedCopy {
        InlinedCopy((inlined_at.map_or(0, |it| it.index() as u64 + 1) << 32) + node.index() as u64)
    }
}

impl<'s, S: SourceScopes> ScopeNumbering<'s, S> {
    /// Starts with a function's own scope, if it has one, and room for `capacity` others.
    pub fn new(source: &'s S, function: Option<NodeId>, capacity: usize) -> Self {
        let mut scopes = function.map(Scopes::new).unwrap_or_default();
        scopes.0.reserve(capacity);
        let mut known = FxHashMap::with_capacity_and_hasher(capacity, Default::default());
        known.extend(function.map(|node| (InlinedCopy::new(node, None), Some(Scopes::FUNCTION))));
        ScopeNumbering { source, scopes, known, last: None, path: Vec::new() }
    }

    /// The copy of a scope that was inlined at this call; `None` if it is not in the function.
    #[inline]
    pub fn scope(&mut self, node: NodeId, inlined_at: Option<NodeId>) -> Option<ScopeId> {
        let key = InlinedCopy::new(node, inlined_at);
        if let Some((_, scope)) = self.last.filter(|&(last, _)| last == key) {
            return Some(scope);
        }
        let known = self.known.get(&key).copied();
        let scope = known.unwrap_or_else(|| self.add(node, inlined_at))?;
        self.last = Some((key, scope));
        Some(scope)
    }

    /// The scopes that were asked for, and those around them.
    pub fn finish(self) -> Scopes {
        self.scopes
    }

    /// Adds a scope, and those around it that are new too.
    fn add(&mut self, mut node: NodeId, mut inlined_at: Option<NodeId>) -> Option<ScopeId> {
        self.path.clear();
        let mut parent = loop {
            // Until it is resolved, meeting it again means a cycle.
            match self.known.entry(InlinedCopy::new(node, inlined_at)) {
                Entry::Occupied(known) => break (*known.get())?,
                Entry::Vacant(new) => new.insert(None),
            };
            let kind = self.source.scope(node)?;
            self.path.push((node, inlined_at, kind));
            (node, inlined_at) = match kind {
                SourceScope::Function => self.source.call_site(inlined_at?)?,
                SourceScope::Block(outer) | SourceScope::Alias(outer) => (outer, inlined_at),
            };
        };
        while let Some((node, inlined_at, kind)) = self.path.pop() {
            if !matches!(kind, SourceScope::Alias(_)) {
                parent = self.scopes.add(parent, node, inlined_at)?;
            }
            self.known.insert(InlinedCopy::new(node, inlined_at), Some(parent));
        }
        Some(parent)
    }
}
