//! Which object each node points into.

use super::values::{Origin, Values};
use rustc_hash::FxHashSet;
use varloc_core::IdVec;
use varloc_salvage::Binary;
use varloc_source::{Node, Op, Term};

/// Ordered by how little each says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pointer {
    NotYetSeen,
    /// It is computed from one that the function was given, and so is into no object of the frame.
    Given,
    /// It is computed from the address of no object, though one that has escaped may be there.
    Foreign,
    /// Without an offset, it may also be foreign.
    Into {
        object: Node,
        offset: Option<i32>,
    },
    Several,
}

#[derive(Default)]
pub(super) struct Pointers {
    all: IdVec<Node, Pointer>,
    /// The objects that a [`Pointer::Several`] may point into.
    pub(super) mixed: FxHashSet<Node>,
}

impl Pointer {
    pub(super) fn object(self) -> Option<Node> {
        if let Pointer::Into { object, .. } = self { Some(object) } else { None }
    }
}

impl Pointers {
    pub(super) fn find(values: &Values) -> Pointers {
        let all = vec![Pointer::NotYetSeen; values.graph.len()].into();
        let mut found = Pointers { all, mixed: FxHashSet::default() };
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for node in (0..values.graph.len()).map(Node::new) {
                let new = match (values.graph.term(node), values.origin(node)) {
                    (Some(term), _) => found.of_term(values, term),
                    (_, Origin::Object) => Pointer::Into { object: node, offset: Some(0) },
                    (_, Origin::Alias(other)) => found.all[other],
                    (_, Origin::Phi(phi)) => {
                        values.phis[phi].incoming.iter().fold(Pointer::NotYetSeen, |all, it| {
                            found.join(all, it.1.map_or(Pointer::Foreign, |it| found.all[it]))
                        })
                    }
                    _ if values.given.contains(&node) => Pointer::Given,
                    _ => Pointer::Foreign,
                };
                let (old, new) = (found.all[node], found.join(found.all[node], new));
                is_changed |= new != old;
                found.all[node] = new;
            }
        }
        found
    }

    /// A node that is newer than the analysis is foreign.
    pub(super) fn of(&self, node: Option<Node>) -> Pointer {
        let known = node.and_then(|it| self.all.get(it).copied());
        known.filter(|&it| it != Pointer::NotYetSeen).unwrap_or(Pointer::Foreign)
    }

    fn of_term(&mut self, values: &Values, term: Term) -> Pointer {
        match (term.op, term.operands()) {
            (Op::Compare(_), _) => Pointer::Foreign,
            (Op::Select, &[_, a, b]) => self.join(self.all[a], self.all[b]),
            (Op::Binary(Binary::Sub), &[_, b]) if self.all[b].object().is_some() => {
                Pointer::Foreign
            }
            (Op::Binary(Binary::Add), &[a, b])
                if let Some(addend) = values.graph.as_constant(b) =>
            {
                match self.all[a] {
                    Pointer::Into { object, offset } => Pointer::Into {
                        object,
                        offset: offset.and_then(|it| it.checked_add(addend as i32)),
                    },
                    other => other,
                }
            }
            (Op::Binary(Binary::Add), &[a, b])
                if matches!(
                    [self.all[a], self.all[b]],
                    [Pointer::Given, Pointer::Foreign] | [Pointer::Foreign, Pointer::Given]
                ) =>
            {
                Pointer::Given
            }
            (_, operands) => {
                operands.iter().fold(Pointer::Foreign, |all, &it| self.join(all, self.all[it]))
            }
        }
    }

    fn join(&mut self, a: Pointer, b: Pointer) -> Pointer {
        match (a, b) {
            _ if a == b => a,
            (Pointer::NotYetSeen, other) | (other, Pointer::NotYetSeen) => other,
            (Pointer::Given | Pointer::Foreign, Pointer::Given | Pointer::Foreign) => {
                Pointer::Foreign
            }
            (Pointer::Into { object, .. }, other) | (other, Pointer::Into { object, .. })
                if matches!(other, Pointer::Foreign | Pointer::Given)
                    || other.object() == Some(object) =>
            {
                Pointer::Into { object, offset: None }
            }
            _ => {
                self.mixed.extend(a.object().into_iter().chain(b.object()));
                Pointer::Several
            }
        }
    }
}
