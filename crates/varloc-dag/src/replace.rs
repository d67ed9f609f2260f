//! Replaces all uses of a value, and merges the nodes that become equal as a result.

use crate::node::Val;
use crate::{Dag, Error, NodeId, Value};
use smallvec::SmallVec;
use std::collections::hash_map::Entry;

type Pairs = SmallVec<[(Val, Val); 2]>;

impl<T: Clone> Dag<T> {
    /// Makes every use and every debug value of `from` one of `to`.
    ///
    /// A user that becomes equal to another node is merged into it, which may make the handle of
    /// `to` stale. `from` stays until it is found dead, and may get new uses meanwhile.
    pub fn replace_value(&mut self, from: Value<NodeId>, to: Value<NodeId>) -> Result<(), Error> {
        self.replace_values(&[(from, to)])
    }

    /// Replaces each result of a node by the same result of another.
    pub fn replace_node(&mut self, from: NodeId, to: NodeId) -> Result<(), Error> {
        let results = self.node(from)?.types().len();
        self.replace_values(&same_results(from, to, results))
    }

    /// Makes several replacements at once, so that two values may even change places.
    pub fn replace_values(
        &mut self,
        pairs: &[(Value<NodeId>, Value<NodeId>)],
    ) -> Result<(), Error> {
        for &(from, to) in pairs {
            if self.type_of(from)? != self.type_of(to)? {
                return Err(Error::Replacement(from.node));
            }
        }
        self.replace(pairs, &mut Vec::new());
        Ok(())
    }

    /// Adds to `changed` the nodes whose operands it changes.
    pub(crate) fn replace(&mut self, pairs: &[(Val, Val)], changed: &mut Vec<NodeId>) {
        let mut next = changed.len();
        self.redirect(pairs, changed);
        // A queue, since a merge changes more users, and a long run of those would overflow the stack.
        while let Some(&id) = changed.get(next) {
            next += 1;
            let Ok(node) = self.node(id) else { continue };
            let (results, order) = (node.types().len(), node.order);
            match self.by_shape.entry(node.shape.clone()) {
                Entry::Vacant(vacant) => _ = vacant.insert(id),
                Entry::Occupied(equal) if *equal.get() == id => {}
                Entry::Occupied(equal) => {
                    let equal = *equal.get();
                    self.at_mut(equal).absorb(order);
                    self.redirect(&same_results(id, equal, results), changed);
                    self.delete(id);
                }
            }
        }
    }

    /// Leaves the users out of `by_shape`.
    fn redirect(&mut self, pairs: &[(Val, Val)], changed: &mut Vec<NodeId>) {
        // First, while every destination still exists. If one is merged, its debug values move again.
        self.table.transfer_all(pairs);
        for &(_, to) in pairs {
            if self.as_constant(to).is_some() {
                self.salvage(to);
            }
        }

        let target = |value| pairs.iter().find(|(from, _)| *from == value).map(|&(_, to)| to);
        self.root = target(self.root).unwrap_or(self.root);
        let mut users = Vec::new();
        for &(from, _) in pairs {
            users.extend(std::mem::take(self.uses_mut(from)).users);
        }
        users.sort_unstable();
        users.dedup();
        users.retain(|&user| self.exists(user));
        for &user in &users {
            self.forget_shape(user);
            for index in 0..self.at(user).operands().len() {
                if let Some(to) = target(self.at(user).operands()[index]) {
                    self.at_mut(user).shape.operands[index] = to;
                    self.add_use(to, user);
                }
            }
        }
        changed.extend(users);
    }

    /// Removes a node that nothing uses.
    pub(crate) fn delete(&mut self, id: NodeId) {
        self.forget_shape(id);
        for operand in self.nodes[id].take().into_iter().flat_map(|node| node.shape.operands) {
            // It is gone too if the node was its own operand.
            if self.exists(operand.node) {
                self.uses_mut(operand).count -= 1;
            }
        }
    }

    fn forget_shape(&mut self, id: NodeId) {
        if let Some(node) = &self.nodes[id]
            && self.by_shape.get(&node.shape) == Some(&id)
        {
            self.by_shape.remove(&node.shape);
        }
    }
}

fn same_results(from: NodeId, to: NodeId, count: usize) -> Pairs {
    (0..count as u32).map(|result| (Value::new(from, result), Value::new(to, result))).collect()
}
