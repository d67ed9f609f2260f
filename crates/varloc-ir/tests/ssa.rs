//! Edits, layouts and analyses of SSA IR, the last against naive methods on random graphs.

use varloc_ir::MdId;
use varloc_ir::ssa::{
    BinaryOp, BlockId, Body, DataLayout, Dominators, FaultKind, Inst, Item, Loops, Op, Position,
    Record, RecordKind, Type, TypeId, Types, verify,
};

const I32: TypeId = TypeId::int(32);

fn random_graph(seed: u64) -> Body<'static> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut body = Body::default();
    let blocks: Vec<_> = (0..random.usize(2..12)).map(|_| body.add_block()).collect();
    for &block in &blocks {
        let targets = (0..random.usize(..4)).map(|_| blocks[random.usize(1..blocks.len())]);
        let branch = Inst::new(Op::Other("indirectbr"), TypeId::VOID, []).with_blocks(targets);
        body.insert(branch, Position::End(block));
    }
    body
}

/// Whether a path leads from one block to another without touching a third.
fn reaches(body: &Body, from: BlockId, to: BlockId, avoiding: Option<BlockId>) -> bool {
    let (mut seen, mut work) = (Vec::from_iter(avoiding), vec![from]);
    while let Some(block) = work.pop() {
        if !seen.contains(&block) {
            seen.push(block);
            work.extend(body.successors(block));
        }
    }
    Some(to) != avoiding && seen.contains(&to)
}

#[test]
fn dominators_and_loops_follow_their_definitions() {
    let mut nested = 0;
    for seed in 0..500 {
        let body = &random_graph(seed);
        let (entry, dominators) = (body.blocks()[0], Dominators::new(body));
        let loops = Loops::new(body, &dominators);
        nested += loops.iter().filter(|(_, each)| each.parent.is_some()).count();
        let is_live = |block| reaches(body, entry, block, None);
        let dominates = |above, below| !reaches(body, entry, below, Some(above));
        for &header in body.blocks() {
            let is_latch = |&from: &BlockId| is_live(from) && dominates(header, from);
            let latches: Vec<_> = body.predecessors(header).filter(is_latch).collect();
            let found = loops.iter().find(|(_, each)| each.header == header);
            assert_eq!(found.is_some(), !latches.is_empty(), "seed {seed}");
            for &block in body.blocks() {
                assert_eq!(dominators.dominates(header, block), dominates(header, block), "{seed}");
                let Some((id, found)) = found else { continue };
                let leads_back = latches.iter().any(|&it| reaches(body, block, it, Some(header)));
                let is_inside = block == header || is_live(block) && leads_back;
                assert_eq!(loops.contains(id, block), is_inside, "seed {seed}");
                assert_eq!(found.blocks.contains(&block), is_inside, "seed {seed}");
            }
        }
    }
    assert!(nested > 20);
}

#[test]
fn random_edits_keep_order_and_use_lists() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut body = Body::default();
    let (argument, block) = (body.add_argument(I32, Default::default()), body.add_block());
    let add = |left, right| Inst::new(Op::Binary(BinaryOp::Add), I32, [left, right]);
    let mut order = vec![body.insert(add(argument, argument), Position::End(block))];
    for _ in 0..600 {
        // Favouring one gap uses up the room between ranks.
        let index = if random.bool() { order.len() - 1 } else { random.usize(..order.len()) };
        let [left, right] = [(); 2].map(|()| body.result(order[random.usize(..order.len())]));
        match random.u8(..6) {
            0 if order.len() > 1 => body.erase(order.remove(index)),
            1 => body.replace_all_uses(left, right),
            2 => body.set_operand(order[index], 1, left),
            _ => order.insert(index, body.insert(add(left, right), Position::before(order[index]))),
        }
        assert!(order.windows(2).all(|pair| body.comes_before(pair[0], pair[1])));
    }
    assert_eq!(body.insts(block).collect::<Vec<_>>(), order);
    for value in order.iter().map(|&id| body.result(id)) {
        let operands = order.iter().flat_map(|&id| &body.inst(id).operands);
        assert_eq!(body.uses(value).len(), operands.filter(|&&each| each == value).count());
        assert!(
            body.uses(value).iter().all(|it| body.inst(it.inst).operands[it.operand()] == value)
        );
    }
}

#[test]
fn a_record_stays_in_place_and_never_names_an_erased_value() {
    let mut body = Body::default();
    let (x, block) = (body.add_argument(I32, Default::default()), body.add_block());
    let end = Position::End(block);
    let first = body.insert(Inst::new(Op::Freeze, I32, [x]), end);
    let record = Record::new(RecordKind::Value, [body.result(first)], MdId::new(0), None, None);
    let record = body.insert_record(record, end);
    let second = body.insert(Inst::new(Op::Freeze, I32, [x]), end);
    assert!(body.uses(body.result(first)).is_empty());

    body.move_to(second, Position::Start(block));
    body.erase(first);
    assert_eq!(body.items(block).collect::<Vec<_>>(), [Item::Inst(second), Item::Record(record)]);
    assert!(body.is_undefined(body.record(record).operands[0]));
}

#[test]
fn the_verifier_reports_every_fault() {
    let mut body = Body::default();
    let (end, later) = (Position::End(body.add_block()), body.reserve_value(I32));
    body.insert(Inst::new(Op::Freeze, TypeId::BOOL, [later]), end);
    body.insert_as(later, Inst::new(Op::Phi, I32, []), end);
    let kinds: Vec<_> = verify(&body).iter().map(|fault| fault.kind).collect();
    use FaultKind::*;
    assert_eq!(kinds, [Types, NotDominated { operand: 0 }, LatePhi, NoTerminator]);
}

#[test]
fn layouts_follow_the_target() {
    let types = Types::default();
    let fields = &[TypeId::int(8), TypeId::int(64), TypeId::PTR, TypeId::int(24)];
    let record = types.intern(Type::Struct { name: None, fields, packed: false });
    let measure = |text| {
        let layout = DataLayout::parse(text).unwrap();
        let offsets = [1, 2, 3].map(|field| layout.field_offset(&types, record, field).unwrap());
        (offsets, layout.of(&types, record).unwrap().size)
    };
    assert_eq!(measure("e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"), ([8, 16, 20], 24));
    assert_eq!(measure("e-p:32:32-n8:16:32"), ([4, 12, 16], 20));
    assert_eq!(measure(""), ([4, 16, 24], 32));

    let endless = types.intern(Type::Other("%endless"));
    let fields = &[endless, endless];
    types.define(endless, types.intern(Type::Struct { name: None, fields, packed: false }));
    assert_eq!(DataLayout::default().of(&types, endless), None);
}
