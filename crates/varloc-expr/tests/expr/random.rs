//! Seeded random expressions and operands.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use varloc_expr::BinaryOp::{self, *};
use varloc_expr::{Expr, Op, Signedness, StackOp, UnaryOp};

pub(crate) const BINARY: [BinaryOp; 17] =
    [Plus, Minus, Mul, Div, Mod, And, Or, Xor, Shl, Shr, Shra, Eq, Ne, Lt, Le, Gt, Ge];

pub(crate) fn config() -> ProptestConfig {
    let cases = ProptestConfig::default().cases * 16;
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub(crate) fn width() -> impl Strategy<Value = u32> {
    select(&[1, 5, 8, 16, 31, 32, 32, 32, 33, 64, 64, 128][..])
}

pub(crate) fn number() -> impl Strategy<Value = u64> {
    let edge =
        (0..64u32, -1..=1i64).prop_map(|(bit, near)| (1u64 << bit).wrapping_add_signed(near));
    prop_oneof![any::<u64>(), 0..34u64, (-9..0i64).prop_map(i64::cast_unsigned), edge]
}

pub(crate) fn wide_number() -> impl Strategy<Value = u128> {
    (number(), number()).prop_map(|(high, low)| u128::from(high) << 64 | u128::from(low))
}

/// Operations that leave one entry, over two operands.
pub(crate) fn ops() -> impl Strategy<Value = Vec<Op>> {
    let sign = || select(&[Signedness::Signed, Signedness::Unsigned][..]);
    let constant =
        || prop_oneof![number().prop_map(Op::Constu), number().prop_map(|n| Op::Consts(n as i64))];
    let leaf = prop_oneof![4 => (0..2u32).prop_map(Op::Arg), 1 => constant()];
    leaf.prop_map(|op| vec![op]).prop_recursive(6, 24, 2, move |inner| {
        let binary = || select(&BINARY[..]).prop_map(Op::Binary);
        let unary = prop_oneof![
            6 => (width(), sign()).prop_map(|(bits, signedness)| Op::Convert { bits, signedness }),
            2 => select(&[UnaryOp::Not, UnaryOp::Neg, UnaryOp::Abs][..]).prop_map(Op::Unary),
            2 => number().prop_map(Op::PlusUconst),
            1 => select(&[Op::Deref, Op::DerefSize(1), Op::DerefSize(2), Op::DerefSize(8)][..]),
            1 => (0..40u32, 1..20u32, sign())
                .prop_map(|(offset, bits, signedness)| Op::ExtractBits { offset, bits, signedness }),
        ];
        let [dup, over, swap, rot] =
            [StackOp::Dup, StackOp::Over, StackOp::Swap, StackOp::Rot].map(Op::Stack);
        let two = (inner.clone(), inner.clone(), binary(), binary(), 0..6).prop_map(
            move |(a, b, first, second, shape)| match shape {
                0 => [a, b, vec![swap, first]].concat(),
                1 => [a, b, vec![over, first, second]].concat(),
                2 => [a, b, vec![dup, rot, first, second]].concat(),
                _ => [a, b, vec![first]].concat(),
            },
        );
        prop_oneof![
            3 => (inner.clone(), unary).prop_map(|(a, op)| [a, vec![op]].concat()),
            2 => (inner, constant(), binary()).prop_map(|(a, b, op)| [a, vec![b, op]].concat()),
            2 => two,
        ]
    })
}

pub(crate) fn expr() -> impl Strategy<Value = Expr> {
    (ops(), prop::option::weighted(0.85, Just(Op::StackValue)))
        .prop_map(|(ops, marker)| Expr::new(ops.into_iter().chain(marker), None))
}
