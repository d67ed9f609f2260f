//! Finds the cycles in metadata that are invalid, so that the readers can refuse them.

use crate::{Key, MdId, Metadata};

/// A node from which following one field repeatedly leads back to the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cycle {
    /// A node of the cycle.
    pub node: MdId,
    /// `scope`, `inlinedAt` or `baseType`.
    pub key: Key,
}

impl Metadata<'_> {
    /// A scope inside itself, a call inlined at itself, or a type that is its own base.
    ///
    /// Other cycles, such as a struct's through its members, are valid.
    pub fn forbidden_cycle(&self) -> Option<Cycle> {
        let outward = |id| match self.location(id) {
            Some(location) => location.inlined_at,
            None => self.node(id).reference(Key::Scope),
        };
        if let Some(node) = self.cycle(outward) {
            let key = if self.location(node).is_some() { Key::InlinedAt } else { Key::Scope };
            return Some(Cycle { node, key });
        }
        let node = self.cycle(|id| self.node(id).reference(Key::BaseType))?;
        Some(Cycle { node, key: Key::BaseType })
    }

    fn cycle(&self, next: impl Fn(MdId) -> Option<MdId>) -> Option<MdId> {
        // Where the walk began that first came to each node.
        let mut reached_from = vec![None; self.len()];
        (0..self.len()).map(MdId::new).find_map(|start| {
            let mut node = start;
            while reached_from[node.index()].is_none() {
                reached_from[node.index()] = Some(start);
                node = next(node)?;
            }
            (reached_from[node.index()] == Some(start)).then_some(node)
        })
    }
}
