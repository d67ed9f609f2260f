//! Rewriting keeps the meaning.

use crate::{expr, mask, random, value};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::select;
use varloc_expr::{Expr, Integer, Kind, LoadSize, Op, SplitError};

fn computed(ops: &[Op]) -> Expr {
    Expr::new(ops.iter().copied().chain([Op::StackValue]), None)
}

proptest! {
    #![proptest_config(random::config())]

    #[test]
    fn simplify_keeps_the_value(
        expr in random::expr(),
        contents in [(random::wide_number(), random::width()), (random::wide_number(), random::width())],
        address_bits in select(&[32, 64][..]),
    ) {
        let operands = contents.map(|(content, bits)| Integer::new(content, bits));
        let simpler = expr.simplify();
        prop_assert_eq!(simpler.kind(), expr.kind());
        if let Some(expected) = value(&expr, &operands, address_bits, 128) {
            prop_assert_eq!(value(&simpler, &operands, address_bits, 128), Some(expected));
        }
    }

    #[test]
    fn substitution_composes(outer in random::expr(), inner in random::ops(), contents in any::<[u64; 2]>()) {
        let [a, b] = contents.map(|content| Integer::new(content.into(), 64));
        // The inner value is untyped, as the operand that it replaces.
        let is_plain = |op: &Op| !matches!(op, Op::Convert { .. });
        let inner: Vec<_> = inner.into_iter().filter(is_plain).chain([Op::PlusUconst(0)]).collect();
        let inner = computed(&inner);
        if let Some(first) = value(&inner, &[b, a], 64, 64) {
            let whole = outer.substitute(0, &inner, &[1, 0]).unwrap();
            let expected = value(&outer, &[Integer::new(first, 64), b], 64, 64);
            prop_assert_eq!(value(&whole, &[a, b], 64, 64), expected);
        }
    }

    #[test]
    fn a_part_follows_from_the_parts(ops in random::ops(), contents in any::<[u64; 2]>(), shift in select(&[0, 32][..])) {
        let whole = computed(&ops);
        if let Ok(part) = whole.split(shift, 32, shift.into()) {
            let expected = value(&whole, &contents.map(|c| Integer::new(c.into(), 64)), 64, 64).unwrap();
            let parts = contents.map(|c| Integer::new((c >> shift).into(), 32));
            prop_assert_eq!(value(&part, &parts, 32, 32), Some(expected >> shift & mask(32)));
        }
    }
}

#[test]
fn conversions_and_constants_contract() {
    let simplified = |short| expr(short).simplify();
    let chain =
        "convert 8 signed convert 16 signed convert 16 signed convert 32 signed stack_value";
    assert_eq!(simplified(chain), expr("convert 8 signed convert 32 signed stack_value"));
    assert_eq!(
        simplified("constu 2 mul constu 3 mul stack_value"),
        expr("constu 6 mul stack_value")
    );
    assert_eq!(simplified("plus_uconst 4 constu 4 minus"), expr("deref"));
    assert_eq!(simplified("deref plus_uconst 0"), expr("deref deref"));
}

#[test]
fn prepend_and_append_keep_the_kind_and_the_fragment() {
    let four = [Op::PlusUconst(4)];
    assert_eq!(expr("deref").prepend(0, &four), expr("plus_uconst 4 deref"));
    assert_eq!(
        expr("entry_value 1").prepend(0, &four),
        expr("entry_value 1 plus_uconst 4 stack_value")
    );
    assert_eq!(
        expr("fragment 0 8").append(&four),
        Some(expr("plus_uconst 4 stack_value fragment 0 8"))
    );
    assert_eq!(
        expr("plus_uconst 8").append(&four),
        Some(expr("plus_uconst 8 deref plus_uconst 4 stack_value"))
    );
    let sum = expr("arg 1 plus");
    assert_eq!(Expr::default().prepend(0, sum.ops()), expr("arg 0 arg 1 plus stack_value"));
    assert_eq!(expr("neg stack_value").renumber(|_| 2), expr("arg 2 neg stack_value"));
}

#[test]
fn splitting_nests_fragments_and_refuses_addresses() {
    assert_eq!(expr("fragment 64 64").split(32, 32, 32), Ok(expr("fragment 96 32")));
    assert_eq!(expr("fragment 64 32").split(32, 32, 32), Err(SplitError::Outside));
    assert_eq!(expr("deref").split(0, 32, 0), Err(SplitError::Address));
    assert_eq!(expr("constu 3 mul stack_value").split(32, 32, 32), Err(SplitError::Crosses));
}

#[test]
fn kinds_and_offsets() {
    assert_eq!(expr("arg 0").kind(), Kind::Operand);
    assert_eq!(expr("plus_uconst 4").memory_offset(), Some(4));
    assert_eq!(expr("plus_uconst 4").indirect().memory_offset(), Some(4));
    assert_eq!(expr("deref").indirect(), expr("deref deref"));
    assert_eq!(expr("arg 0 constu 3 minus stack_value").as_offset(), Some(-3));
    assert_eq!(expr("plus_uconst 4").as_offset(), None);
    assert_eq!(expr("entry_value 1 deref").strip_entry_value(), Some(expr("deref")));
}

#[test]
fn spill_reads_become_operands() {
    let extracted = |short| {
        let (rest, uses) = expr(short).extract_loads(|operand| operand == 0);
        let loads = uses.iter().map(|used| used.load.map(|load| (load.offset, load.size)));
        (rest, loads.collect::<Vec<_>>())
    };
    assert_eq!(extracted("plus_uconst 8 deref"), (expr(""), vec![Some((8, LoadSize::Variable))]));
    assert_eq!(
        extracted("plus_uconst 8 deref_size 2 plus_uconst 1 stack_value"),
        (expr("plus_uconst 1 stack_value"), vec![Some((8, LoadSize::Bytes(2)))])
    );
    assert_eq!(
        extracted("arg 0 deref arg 1 deref plus arg 0 plus stack_value"),
        (
            expr("arg 0 arg 1 deref plus arg 2 plus stack_value"),
            vec![Some((0, LoadSize::Address)), None, None]
        )
    );
}
