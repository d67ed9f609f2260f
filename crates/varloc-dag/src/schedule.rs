//! The last stage: orders the nodes and debug values of a graph.

use crate::{Dag, Error, NodeId, Placed};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// One item of a schedule.
#[derive(Clone, Debug)]
pub enum Step<T> {
    /// A node, after its operands.
    Node(NodeId),
    /// A debug value, after the nodes that it reads.
    Debug(Placed<NodeId, T>),
}

impl<T: Clone> Dag<T> {
    /// Removes dead nodes, and puts the rest in source order as far as their operands allow.
    pub fn schedule(&mut self) -> Result<Vec<Step<T>>, Error> {
        self.remove_dead();
        let nodes = self.source_order()?;
        self.prefer_halves();
        let placed = self.table.emit(nodes.iter().map(|&id| (id, self.at(id).order)));
        let mut steps = Vec::with_capacity(nodes.len() + placed.len());
        let mut placed = placed.into_iter().peekable();
        for (position, id) in nodes.into_iter().enumerate() {
            let due = std::iter::from_fn(|| placed.next_if(|it| it.position == position));
            steps.extend(due.map(Step::Debug).chain([Step::Node(id)]));
        }
        steps.extend(placed.map(Step::Debug));
        Ok(steps)
    }

    /// Among the nodes whose operands are scheduled, always takes the earliest in source order.
    pub(crate) fn source_order(&self) -> Result<Vec<NodeId>, Error> {
        let mut missing = vec![0; self.nodes.len()];
        let mut ready = BinaryHeap::new();
        // Use lists may name a user twice, so the edges are counted afresh, as linked lists.
        let (mut last_edge, mut edges) = (vec![None; self.nodes.len()], Vec::new());
        for (id, node) in self.nodes() {
            missing[id.index()] = node.operands().len();
            ready.extend(node.operands().is_empty().then_some(Reverse((node.order, id))));
            for operand in node.operands() {
                edges.push((id, last_edge[operand.node.index()].replace(edges.len())));
            }
        }
        let mut line = Vec::new();
        while let Some(Reverse((_, id))) = ready.pop() {
            line.push(id);
            let mut next = last_edge[id.index()];
            while let Some(edge) = next {
                let user;
                (user, next) = edges[edge];
                missing[user.index()] -= 1;
                if missing[user.index()] == 0 {
                    ready.push(Reverse((self.at(user).order, user)));
                }
            }
        }
        match missing.iter().position(|&count| count > 0) {
            Some(stuck) => Err(Error::Cycle(NodeId::new(stuck))),
            None => Ok(line),
        }
    }
}
