//! Removes dead nodes, and salvages their debug values.

use crate::node::Val;
use crate::{Dag, Extension, NodeId, Op, Source, Value};
use varloc_salvage::{Binary, Cast, Definition, Lookahead, Operand};

impl<T: Clone> Dag<T> {
    /// Deletes each node that the root does not depend on. Users go first, so a debug value is
    /// salvaged one node at a time.
    pub fn remove_dead(&mut self) {
        self.look_ahead();
        for index in (0..self.nodes.len()).rev() {
            self.remove_if_dead(NodeId::new(index), &mut Vec::new());
        }
    }

    /// Marks unavailable the debug values of dead nodes that no salvage will save.
    pub(crate) fn look_ahead(&mut self) {
        let (mut is_needed, mut pending) = (vec![false; self.nodes.len()], vec![self.root.node]);
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_needed[id.index()], true) {
                pending.extend(self.at(id).operands().iter().map(|it| it.node));
            }
        }
        let dead =
            self.nodes().map(|it| Value::new(it.0, 0)).filter(|it| !is_needed[it.node.index()]);
        let mut lookahead = Lookahead::default();
        let is_lost = |&value: &Val| {
            let definition = self.definition(value).unwrap_or(Definition::Opaque);
            !lookahead.is_within_limits(Source::Value(value), &definition)
        };
        for value in dead.filter(is_lost).collect::<Vec<_>>() {
            self.table.salvage(value, &Definition::Opaque);
        }
    }

    /// Adds to `lost_a_use` the nodes that lose a use but stay.
    pub(crate) fn remove_if_dead(&mut self, id: NodeId, lost_a_use: &mut Vec<NodeId>) {
        let mut dead = Vec::from_iter(self.is_dead(id).then_some(id));
        while let Some(id) = dead.pop() {
            let Ok(node) = self.node(id) else { continue };
            let (results, operands) = (node.types().len() as u32, node.shape.operands.clone());
            (0..results).for_each(|result| self.salvage(Value::new(id, result)));
            self.delete(id);
            for Value { node, .. } in operands {
                if self.is_dead(node) { dead.push(node) } else { lost_a_use.push(node) }
            }
        }
    }

    fn is_dead(&self, id: NodeId) -> bool {
        self.node(id).is_ok_and(|node| {
            !matches!(node.op(), Op::Entry | Op::Input(_))
                && id != self.root.node
                && node.uses.iter().all(|uses| uses.count == 0)
        })
    }

    /// Rewrites a value's debug values in terms of its operands.
    pub(crate) fn salvage(&mut self, value: Val) {
        if self.table.on(value).next().is_none() {
            return;
        }
        if self.parts(value).0 == Op::High {
            return self.salvage_high(value);
        }
        if (self.parts(value).0, value.result) == (Op::WideProduct, 1) {
            return self.salvage_high_product(value);
        }
        let definition = self.definition(value).unwrap_or(Definition::Opaque);
        self.table.salvage(value, &definition);
    }

    fn definition(&self, value: Val) -> Option<Definition<Source<NodeId>>> {
        let (op, operands) = self.parts(value);
        let at = |index: usize| self.operand(operands[index]);
        Some(match op {
            Op::Constant(_) => Definition::Same(self.operand(value)),
            Op::Binary(op) => Definition::Binary(op, at(0), at(1)),
            Op::WideProduct => Definition::Binary(Binary::Mul, at(0), at(1)),
            Op::Compare(op) => Definition::Compare(op, at(0), at(1)),
            Op::Select => Definition::Select { condition: at(0), if_true: at(1), if_false: at(2) },
            Op::Extend(Extension::Sign) => Definition::Cast(Cast::Signed, at(0)),
            Op::Extend(Extension::Zero) | Op::Truncate => Definition::Cast(Cast::Unsigned, at(0)),
            Op::Pair => Definition::Parts(self.words(value)),
            Op::Opaque(id) if value.result == 0 => {
                self.meanings.get(&id)?.try_map(|&index, bits, class| {
                    Some(match self.operand(*operands.get(index)?) {
                        Operand::Value { value, .. } => Operand::Value { value, bits, class },
                        constant => constant,
                    })
                })?
            }
            _ => return None,
        })
    }

    /// The parts of a value that is made of pairs, least significant first.
    fn words(&self, value: Val) -> Vec<Operand<Source<NodeId>>> {
        match self.parts(value) {
            (Op::Pair, halves) => halves.iter().flat_map(|&half| self.words(half)).collect(),
            _ => vec![self.operand(value)],
        }
    }

    fn salvage_high(&mut self, value: Val) {
        let whole = self.operand(self.parts(value).1[0]);
        let [shifted, ..] = scratch(value);
        self.salvage_through_shift(value, shifted, whole);
    }

    fn salvage_high_product(&mut self, value: Val) {
        let bits = 2 * self.bits(value);
        let [shifted, product, left, right] = scratch(value);
        let wide = |value| Operand::value(Source::Value(value), bits);
        self.salvage_through_shift(value, shifted, wide(product));
        self.table.salvage(product, &Definition::Binary(Binary::Mul, wide(left), wide(right)));
        for (index, factor) in [left, right].into_iter().enumerate() {
            let narrow = self.operand(self.parts(value).1[index]);
            self.table.salvage(factor, &Definition::Cast(Cast::Unsigned, narrow));
        }
    }

    fn salvage_through_shift(&mut self, high: Val, shifted: Val, whole: Operand<Source<NodeId>>) {
        let (bits, count) = (whole.bits(), Operand::constant(self.bits(high).into(), whole.bits()));
        self.table.transfer_resized(high, shifted, bits, Cast::Unsigned);
        self.table.salvage(shifted, &Definition::Binary(Binary::LogicalShiftRight, whole, count));
    }

    fn operand(&self, value: Val) -> Operand<Source<NodeId>> {
        match self.as_constant(value) {
            Some(constant) => Operand::constant(constant, self.bits(value)),
            None => Operand::value(Source::Value(value), self.bits(value)),
        }
    }
}

/// Temporary names for the steps of a longer definition: result numbers that the node does not
/// have.
fn scratch(value: Val) -> [Val; 4] {
    [2, 3, 4, 5].map(|result| Value::new(value.node, result))
}
