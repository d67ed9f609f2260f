//! Each salvaged instruction, at each width, against Rust's arithmetic.

use super::{Body, Fixture};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use varloc_core::Source;
use varloc_expr::{Evaluated, Integer};

/// Builds some instructions on two values, each with the result that Rust gives.
macro_rules! cases {
    ($unsigned:ty, $signed:ty) => {
        |body: &mut Body<'_>, x: Value, y: Value, a: u64, b: u64| {
            let (a, b, builder) = (a as $unsigned, b as $unsigned, &mut body.builder);
            let (sa, sb, count) = (a as $signed, b as $signed, b as u32);
            let unsigned = |it: $signed| it as $unsigned as u64;
            let bits = |it: $unsigned| it as u64;
            let mut cases = vec![
                (builder.ins().rotl(x, y), bits(a.rotate_left(count))),
                (builder.ins().rotr(x, y), bits(a.rotate_right(count))),
                (builder.ins().ishl(x, y), bits(a.wrapping_shl(count))),
                (builder.ins().ushr(x, y), bits(a.wrapping_shr(count))),
                (builder.ins().sshr(x, y), unsigned(sa.wrapping_shr(count))),
                (builder.ins().smin(x, y), unsigned(sa.min(sb))),
                (builder.ins().smax(x, y), unsigned(sa.max(sb))),
                (builder.ins().umin(x, y), bits(a.min(b))),
                (builder.ins().umax(x, y), bits(a.max(b))),
                (builder.ins().ineg(x), bits(a.wrapping_neg())),
                (builder.ins().bnot(x), bits(!a)),
                (builder.ins().iabs(x), unsigned(sa.wrapping_abs())),
                (builder.ins().popcnt(x), a.count_ones().into()),
                (builder.ins().clz(x), a.leading_zeros().into()),
                (builder.ins().ctz(x), a.trailing_zeros().into()),
                (builder.ins().select(x, y, x), bits(if a != 0 { b } else { a })),
                (builder.ins().icmp(IntCC::SignedLessThanOrEqual, x, y), (sa <= sb).into()),
                (builder.ins().icmp(IntCC::SignedGreaterThanOrEqual, x, y), (sa >= sb).into()),
                (builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, x, y), (a <= b).into()),
                (builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, x, y), (a >= b).into()),
                (builder.ins().uadd_overflow(x, y).0, bits(a.wrapping_add(b))),
                (builder.ins().umul_overflow(x, y).0, bits(a.wrapping_mul(b))),
                (builder.ins().uadd_overflow(x, y).1, a.overflowing_add(b).1.into()),
                (builder.ins().sadd_overflow(x, y).1, sa.overflowing_add(sb).1.into()),
                (builder.ins().usub_overflow(x, y).1, a.overflowing_sub(b).1.into()),
                (builder.ins().ssub_overflow(x, y).1, sa.overflowing_sub(sb).1.into()),
            ];
            if <$unsigned>::BITS > 8 {
                cases.push((builder.ins().bswap(x), bits(a.swap_bytes())));
            }
            cases
        }
    };
}

#[test]
fn dead_instructions_give_their_values() {
    type Cases = fn(&mut Body<'_>, Value, Value, u64, u64) -> Vec<(Value, u64)>;
    let widths: [(_, Cases); 4] = [
        (I8, cases!(u8, i8)),
        (I16, cases!(u16, i16)),
        (I32, cases!(u32, i32)),
        (I64, cases!(u64, i64)),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for (ty, cases) in widths.into_iter().cycle().take(32) {
        let edges = [0, 1, u64::MAX, 1 << (ty.bits() - 1)];
        let [a, b] = [(); 2].map(|()| edges.get(rng.usize(..10)).copied().unwrap_or(rng.u64(..)));
        let mut right = Vec::new();
        let fixture = Fixture::compiled(&[ty, ty], |body| {
            let (x, y) = (body.parameters[0], body.parameters[1]);
            for (value, result) in cases(body, x, y, a, b) {
                body.define(value);
                right.push((body.builder.func.dfg.value_type(value).bits(), result));
            }
            body.leave(2);
        });

        for (variable, (bits, right)) in right.into_iter().enumerate() {
            let case = format!("case {variable} of {ty} on {a:#x} and {b:#x}");
            let [location] = fixture.locations(variable, 2)[..] else { panic!("{case} is lost") };
            let operands = location.operands.iter().map(|operand| {
                let (Source::Register(register) | Source::EntryValue(register)) = operand.source
                else {
                    panic!("{case} reads {operand:?}")
                };
                let held = match fixture.unit.target.registers().name(register) {
                    "rdi" => a,
                    "rsi" => b,
                    other => panic!("{case} reads {other}"),
                };
                Integer::new(held.wrapping_add_signed(operand.addend).into(), operand.bits)
            });
            let shown = location.expr.evaluate(&operands.collect::<Vec<_>>(), 64, |_, _| None);
            let Ok(Evaluated::Value(shown)) = shown else { panic!("{case} gives {shown:?}") };
            assert_eq!(shown.to_width(bits), right.into(), "{case}");
        }
    }
}
