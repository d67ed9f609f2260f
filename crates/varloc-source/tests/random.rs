//! Seeded tests against plain evaluation.

use fastrand::Rng;
use varloc_core::{Operand, Source};
use varloc_expr::{Evaluated, Integer};
use varloc_salvage::{Binary::*, Cast, Compare};
use varloc_source::{Assignment, Block, Flow, Graph, History, Node, Op, Places, Point, Recomputer};

fn value(graph: &Graph, leaves: &[(Node, u128)], node: Node) -> Option<u128> {
    let Some(term) = graph.term(node) else {
        return graph.as_constant(node).or(leaves.iter().find(|it| it.0 == node).map(|it| it.1));
    };
    let operands = term.operands().iter().map(|&it| value(graph, leaves, it));
    let operands: Vec<_> = operands.collect::<Option<_>>()?;
    term.op.apply(graph.bits(node), graph.bits(term.operands()[0]), &operands)
}

#[test]
fn simplified_and_recomputed_terms_keep_their_values() {
    let (mut random, mut recomputed) = (Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut graph = Graph::default();
        let leaves =
            [8, 16, 32, 64].map(|bits| (graph.leaf(bits, false), random.u128(..) >> (128 - bits)));
        let mut all = leaves.to_vec();
        for _ in 0..10 {
            let (a, left) = all[random.usize(..all.len()).max(random.usize(..all.len()))];
            let own = graph.bits(a);
            let constant =
                random.choice([0, 1, 8, 16, 32, 255, 1 << 16, 1 << 32, !0xffff]).unwrap();
            let constant = constant & u128::MAX >> (128 - own);
            let same: Vec<_> = all.iter().copied().filter(|it| graph.bits(it.0) == own).collect();
            let (b, right) = match random.bool() {
                true => random.choice(same).unwrap(),
                false => (graph.constant(constant, own), constant),
            };
            let binary = [
                Add,
                Sub,
                Mul,
                And,
                Or,
                Or,
                Xor,
                ShiftLeft,
                LogicalShiftRight,
                UnsignedDiv,
                UnsignedRem,
            ];
            let (op, bits, count) = match random.u8(..8) {
                0 => (
                    Op::Compare(
                        random.choice([Compare::NotEqual, Compare::SignedGreater]).unwrap(),
                    ),
                    1,
                    2,
                ),
                1..4 => (
                    Op::Cast(random.choice([Cast::Signed, Cast::Unsigned]).unwrap()),
                    8 << random.u32(..4),
                    1,
                ),
                _ => (Op::Binary(random.choice(binary).unwrap()), own, 2),
            };
            let Some(wanted) = op.apply(bits, own, &[left, right][..count]) else { continue };
            let node = graph.compute(op, bits, &[a, b][..count]);
            assert_eq!((value(&graph, &leaves, node), graph.bits(node)), (Some(wanted), bits));
            all.push((node, wanted));
        }
        // A slot's offset says which leaf it holds.
        let slot = |at: usize| Operand::new(Source::Frame(at as i64), graph.bits(leaves[at].0));
        let places: Places = (0..4).map(|at| (leaves[at].0, 0..1, slot(at))).collect();
        let (node, wanted) = all[all.len() - 1];
        if let [location] =
            &Recomputer::new(64, false).value(&graph, &places, &[node], 0).locations[..]
        {
            let input = |it: &Operand| match it.source {
                Source::Frame(at) => Integer::new(leaves[at as usize].1, it.bits),
                Source::Constant(value) => Integer::new(value.into(), it.bits),
                _ => unreachable!(),
            };
            let inputs: Vec<_> = location.operands.iter().map(input).collect();
            let Ok(Evaluated::Value(shown)) = location.expr.evaluate(&inputs, 64, |_, _| None)
            else {
                panic!()
            };
            assert_eq!(shown.to_width(graph.bits(node)), wanted);
            recomputed += 1;
        }
    }
    assert!(recomputed > 2900, "{recomputed}");
}

#[test]
fn a_history_gives_the_last_assignment_of_every_path() {
    let (mut random, mut known) = (Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let count = random.usize(2..12);
        let mut edges: Vec<_> = (1..count).map(|to| (random.usize(..to), to)).collect();
        edges.extend((0..count).map(|_| (random.usize(..count), random.usize(1..count))));
        let flow = Flow::new(count, edges.iter().map(|it| (Block::new(it.0), Block::new(it.1))));
        let mut graph = Graph::default();
        let assign = |at| {
            let block = Block::new(if at == 0 { 0 } else { random.usize(..count) });
            Assignment { block, point: Point::new(at), value: Some(graph.leaf(8, false)) }
        };
        let assignments: Vec<_> = (count % 2..4).map(assign).collect();
        let mut phis = Vec::new();
        let history = History::new(&flow, &assignments, |block| {
            phis.push((block, graph.leaf(8, false)));
            phis[phis.len() - 1].1
        });

        // Each phi holds the number of an assignment's node.
        let mut held: Vec<_> = (0..graph.len()).map(|it| Some(Node::new(it))).collect();
        let (mut block, mut last) = (Block::new(0), None);
        for _ in 0..40 {
            last = assignments.iter().rfind(|it| it.block == block).map_or(last, |it| it.value);
            let shown = history.at_end(&flow, block).and_then(|it| held[it.index()]);
            assert!(shown == last || shown.is_none() && count % 2 == 1, "{edges:?}");
            known += usize::from(shown.is_some());
            let Some(&next) = random.choice(flow.successors(block)) else { break };
            assert!(
                next > block
                    || flow.is_header(next)
                        && flow.contains(flow.loops(next).next().unwrap(), block)
            );
            phis.iter().filter(|it| it.0 == next).for_each(|it| held[it.1.index()] = shown);
            block = next;
        }
    }
    assert!(known > 10_000, "{known}");
}
