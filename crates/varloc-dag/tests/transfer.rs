//! Each debug value comes out once, with its value, whatever happens to its node.

use varloc_core::VariableId;
use varloc_dag::{
    Dag, DebugTable, Error, FrameIndex, HostId, NodeId, Op, Order, PendingId, Source, Step, Type,
    Value,
};
use varloc_expr::{Evaluated, Expr, Fragment, Integer};
use varloc_salvage::{Binary, Cast, DebugUse, Definition, Operand, Options};

type Val = Value<NodeId>;

const WORD: [Type; 1] = [Type::Int(32)];

fn plain<N>(tag: char, source: Source<N>, bits: u32) -> DebugUse<Source<N>, char> {
    DebugUse::new(tag, Expr::default(), [Operand::value(source, bits)], Some(bits.into()))
}

/// A graph in which each node follows the last in the source, and variables are letters.
struct Graph(Dag<char>, u32);

impl Graph {
    fn new() -> (Graph, [Val; 3]) {
        let mut dag = Dag::new(Options::new(32));
        let inputs = [0, 1, 2].map(|it| dag.add(Op::Input(HostId::new(it)), &[], &WORD, Order(0)));
        (Graph(dag, 0), inputs.map(Result::unwrap))
    }

    fn op(&mut self, op: Binary, left: Val, right: Val) -> Val {
        self.1 += 1;
        self.0.add(Op::Binary(op), &[left, right], &WORD, Order(self.1)).unwrap()
    }

    fn assign(&mut self, variable: char, value: Val) {
        let debug_use = plain(variable, Source::Value(value), 32);
        self.0.debug_values_mut().add(VariableId::new(variable as usize), Order(self.1), debug_use);
    }

    /// Keeps these values alive, and returns what each variable comes out with.
    fn finish(&mut self, live: &[Val]) -> Vec<(char, Vec<Operand<Source<NodeId>>>)> {
        let end = self.0.add(Op::Opaque(HostId::new(9)), live, &[Type::Chain], Order(u32::MAX));
        self.0.set_root(end.unwrap()).unwrap();
        let placed = self.0.schedule().unwrap().into_iter().filter_map(|step| match step {
            Step::Debug(it) => Some((it.debug_use.tag, it.debug_use.operands.to_vec())),
            Step::Node(_) => None,
        });
        placed.collect()
    }
}

fn at<N>(value: Value<N>) -> Vec<Operand<Source<N>>> {
    vec![Operand::value(Source::Value(value), 32)]
}

#[test]
fn a_destination_that_is_merged_during_the_replacement_keeps_the_values() {
    let (mut graph, [a, b, c]) = Graph::new();
    let survivor = graph.op(Binary::Add, b, c);
    let destination = graph.op(Binary::Add, a, c);
    let origin = graph.op(Binary::Sub, c, b);
    graph.assign('v', origin);
    let user = graph.op(Binary::Mul, origin, c);

    graph.0.replace_values(&[(origin, destination), (a, b)]).unwrap();
    assert_eq!(graph.0.node(destination.node).err(), Some(Error::Stale(destination.node)));
    assert_eq!(graph.0.node(user.node).unwrap().operands(), [survivor, c]);
    assert_eq!(graph.finish(&[user]), [('v', at(survivor))]);
}

#[test]
fn an_original_that_is_used_again_does_not_repeat_its_values() {
    let (mut graph, [a, b, _]) = Graph::new();
    let (original, other) = (graph.op(Binary::Add, a, b), graph.op(Binary::Add, b, a));
    graph.assign('v', original);
    graph.0.replace_value(original, other).unwrap();

    assert_eq!(graph.op(Binary::Add, a, b), original);
    graph.assign('w', original);
    assert_eq!(graph.finish(&[original, other]), [('v', at(other)), ('w', at(original))]);
}

#[test]
fn values_follow_a_long_run_of_merges() {
    let (mut graph, [a, b, c]) = Graph::new();
    let mut tower = |base| (0..50_000).fold(base, |below, _| graph.op(Binary::Mul, below, c));
    let (kept, merged) = (tower(a), tower(b));
    graph.assign('v', merged);
    graph.0.replace_node(b.node, a.node).unwrap();
    assert_eq!(graph.0.type_of(merged), Err(Error::Stale(merged.node)));
    assert_eq!(graph.finish(&[kept]), [('v', at(kept))]);
}

#[test]
fn two_values_can_change_places() {
    let (mut graph, [a, b, _]) = Graph::new();
    graph.assign('v', a);
    graph.assign('w', b);
    let difference = graph.op(Binary::Sub, a, b);
    graph.0.replace_values(&[(a, b), (b, a)]).unwrap();
    assert_eq!(graph.0.node(difference.node).unwrap().operands(), [b, a]);
    assert_eq!(graph.finish(&[difference]), [('v', at(b)), ('w', at(a))]);
}

#[test]
fn misuse_is_an_error() {
    let (mut graph, [a, b, _]) = Graph::new();
    let (entry, missing) = (graph.0.root(), Value::new(a.node, 1));
    assert_eq!(graph.0.replace_value(a, entry), Err(Error::Replacement(a.node)));
    assert_eq!(graph.0.replace_value(a, missing), Err(Error::NoResult(missing)));
    assert_eq!(graph.0.add(Op::Select, &[a, b], &WORD, Order(1)), Err(Error::Types(Op::Select)));

    let dead = graph.op(Binary::Add, a, b);
    graph.0.remove_dead();
    let again = graph.op(Binary::Add, a, b);
    assert_eq!(graph.0.replace_value(a, dead), Err(Error::Stale(dead.node)));
    graph.0.replace_value(a, again).unwrap();
    assert_eq!(graph.0.schedule().err(), Some(Error::Cycle(again.node)));
}

/// A table over nodes that are numbers, whose order is their number.
fn table(big_endian: bool) -> DebugTable<u32, char> {
    let mut options = Options::new(32);
    options.big_endian = big_endian;
    options.consumer = varloc_salvage::Consumer::Exact;
    DebugTable::new(options)
}

fn first(node: u32) -> Value<u32> {
    Value::new(node, 0)
}

fn assign(table: &mut DebugTable<u32, char>, order: u32, debug_use: DebugUse<Source<u32>, char>) {
    table.add(VariableId::new(debug_use.tag as usize), Order(order), debug_use);
}

fn emit(table: &DebugTable<u32, char>, nodes: &[u32]) -> Vec<(usize, Vec<Operand<Source<u32>>>)> {
    let placed = table.emit(nodes.iter().map(|&node| (node, Order(node))));
    placed.into_iter().map(|it| (it.position, it.debug_use.operands.to_vec())).collect()
}

#[test]
fn a_transfer_takes_one_result_and_may_stay_on_its_node() {
    let mut table = table(false);
    let [quotient, remainder, third] = [0, 1, 2].map(|result| Value::new(1, result));
    assign(&mut table, 1, plain('q', Source::Value(quotient), 32));
    assign(&mut table, 1, plain('r', Source::Value(remainder), 32));
    table.transfer(remainder, third);
    table.transfer(remainder, first(7));
    table.transfer(third, third);
    assert_eq!(emit(&table, &[1, 7]), [(1, at(quotient)), (1, at(third))]);
}

#[test]
fn a_late_value_waits_and_never_overtakes() {
    let mut table = table(false);
    assign(&mut table, 1, plain('v', Source::Value(first(3)), 32));
    assert_eq!(emit(&table, &[1, 2, 3]), [(1, vec![]), (3, at(first(3)))]);
    assign(&mut table, 2, plain('v', Source::Value(first(2)), 32));
    assert_eq!(emit(&table, &[1, 2, 3]), [(1, vec![]), (2, at(first(2)))]);
}

#[test]
fn a_value_without_a_node_ends_the_earlier_location() {
    let mut table = table(false);
    let (pending, slot) = (PendingId::new(0), Source::Frame(FrameIndex::new(4)));
    assign(&mut table, 0, plain('v', slot, 32));
    assign(&mut table, 1, plain('v', Source::Pending(pending), 32));
    let in_frame = (0, vec![Operand::value(slot, 32)]);
    assert_eq!(emit(&table, &[1]), [in_frame.clone(), (1, vec![])]);
    table.resolve(pending, first(1));
    assert_eq!(emit(&table, &[1]), [in_frame.clone(), (1, at(first(1)))]);
    table.salvage(first(1), &Definition::Opaque);
    assert_eq!(emit(&table, &[1]), [in_frame, (1, vec![])]);
}

#[test]
fn halves_become_fragments_in_the_byte_order() {
    for (big_endian, expected) in [(false, [1, 2]), (true, [2, 1])] {
        let mut table = table(big_endian);
        assign(&mut table, 3, plain('v', Source::Value(first(3)), 64));
        table.transfer_split(first(3), &[first(1), first(2)], 32);
        let placed = table.emit([(1, Order(1)), (2, Order(2))]);
        assert_eq!(placed.len(), 2);
        for ((part, node), offset) in placed.iter().zip(expected).zip([0, 32]) {
            assert_eq!(part.debug_use.expr, Expr::new([], Some(Fragment { offset, bits: 32 })));
            assert_eq!(part.debug_use.operands[..], at(first(node)));
        }
    }
}

/// The one debug value, if each node holds the word at its index.
fn evaluate(table: &DebugTable<u32, char>, words: &[u32], bits: u32) -> u128 {
    let [value] = &table.values().collect::<Vec<_>>()[..] else { panic!("it must stay whole") };
    let operands = value.debug_use.operands.iter().map(|operand| match operand {
        Operand::Value { value: Source::Value(it), .. } => {
            Integer::new(words[it.node as usize].into(), 32)
        }
        other => panic!("{other:?}"),
    });
    match value.debug_use.expr.evaluate(&operands.collect::<Vec<_>>(), 32, |_, _| None) {
        Ok(Evaluated::Value(shown)) => shown.to_width(bits),
        other => panic!("{other:?}"),
    }
}

#[test]
fn what_cannot_be_cut_stays_whole_over_both_halves() {
    let mut table = table(false);
    assign(&mut table, 3, plain('v', Source::Value(first(3)), 64));
    let wide = Operand::value(Source::Value(first(2)), 64);
    table.salvage(
        first(3),
        &Definition::Binary(Binary::UnsignedDiv, wide, Operand::constant(7, 64)),
    );
    table.transfer_split(first(2), &[first(0), first(1)], 32);
    assert_eq!(evaluate(&table, &[0x8000_0001, 0xf000_0002], 64), 0xf000_0002_8000_0001 / 7);
}

#[test]
fn a_transfer_to_another_width_converts() {
    let mut table = table(false);
    assign(&mut table, 1, plain('v', Source::Value(first(1)), 16));
    table.transfer_resized(first(1), first(0), 32, Cast::Unsigned);
    assert_eq!(evaluate(&table, &[0x1234_5678], 16), 0x5678);
}
