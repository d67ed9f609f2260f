//! The DAG combiner: rewrites nodes into simpler ones until no rule applies. It runs before and
//! after type legalization.

use crate::fold::Folder;
use crate::node::{Shape, Val};
use crate::{Dag, Extension, NodeId, Op, Type, Value};
use smallvec::{SmallVec, smallvec};
use std::collections::VecDeque;

/// The node to be replaced, and the replacements for its results.
type Rewrite = (NodeId, SmallVec<[Val; 2]>);

impl<T: Clone> Dag<T> {
    /// Folds constants, identities and chains of casts, folds a load into its extension, and
    /// removes dead nodes. It introduces no width that the graph does not already have.
    pub fn combine(&mut self) {
        self.look_ahead();
        // Visit operands first, so that a chain is folded before its end is found dead.
        let mut pending: VecDeque<_> = self.nodes().map(|(id, _)| id).collect();
        let mut is_pending = vec![true; self.nodes.len()];
        let mut touched = Vec::new();
        while let Some(id) = pending.pop_front() {
            is_pending[id.index()] = false;
            let first_new = self.nodes.len();
            self.remove_if_dead(id, &mut touched);
            if let Some((old, results)) = self.rewrite(id) {
                let pairs = results.iter().zip(0..).map(|(&new, at)| (Value::new(old, at), new));
                let pairs: SmallVec<[_; 2]> = pairs.filter(|(old, new)| old != new).collect();
                self.replace(&pairs, &mut touched);
                self.remove_if_dead(old, &mut touched);
            }
            is_pending.resize(self.nodes.len(), false);
            for id in touched.drain(..).chain((first_new..self.nodes.len()).map(NodeId::new)) {
                if !std::mem::replace(&mut is_pending[id.index()], true) {
                    pending.push_back(id);
                }
            }
        }
    }

    fn rewrite(&mut self, id: NodeId) -> Option<Rewrite> {
        let node = self.node(id).ok()?;
        let (op, order, value) = (node.op(), node.order, Value::new(id, 0));
        match (op, node.operands()) {
            (Op::Opaque(_), _) => return None,
            (Op::Join, &[first, second]) if first == second => return Some((id, smallvec![first])),
            (Op::Load(access, _), &[_, chain])
                if !access.volatile && self.uses(value).count == 0 =>
            {
                return Some((id, smallvec![value, chain]));
            }
            (Op::Extend(extension), &[loaded]) => {
                if let Some(rewrite) = self.extending_load(loaded, extension, self.bits(value)) {
                    return Some(rewrite);
                }
            }
            _ => {}
        }
        let (operands, bits) = (self.at(id).shape.operands.clone(), self.bits(value));
        let mut folder = Folder { dag: self, order };
        Some((id, smallvec![folder.simpler(op, &operands, bits)?]))
    }

    /// Makes a load extend, if that is all its value is used for. The old value becomes the low
    /// bits of the new one, and so do its debug values.
    fn extending_load(&mut self, loaded: Val, wanted: Extension, bits: u32) -> Option<Rewrite> {
        let (load, own) = (self.at(loaded.node), self.bits(loaded));
        let Op::Load(access, first) = load.op() else { return None };
        let extension = if access.bits() == own { wanted } else { first };
        let is_other = access.bits() < own && (first, wanted) == (Extension::Sign, Extension::Zero);
        if is_other || self.uses(loaded).count != 1 {
            return None;
        }
        let (order, types) = (load.order, [Type::Int(bits), Type::Chain]);
        let wide =
            self.intern(Shape::new(Op::Load(access, extension), load.operands(), &types), order);
        let low = Folder { dag: self, order }.node(Op::Truncate, &[wide], own);
        Some((loaded.node, smallvec![low, Value::new(wide.node, 1)]))
    }
}
