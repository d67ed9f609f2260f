//! Repaired expressions give what the salvaged instructions computed.

use crate::lower::shown;
use crate::{expr, mask, random};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::select;
use varloc_expr::BinaryOp::{self, *};
use varloc_expr::Signedness::{Signed, Unsigned};
use varloc_expr::{Dialect, Expr, Op, RepairError};

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// The IR instruction that LLVM salvages as `op`, unless its result is poison.
fn instruction(op: BinaryOp, a: u128, b: u128, bits: u32, is_signed: bool) -> Option<u128> {
    let (x, y) = (signed(a, bits), signed(b, bits));
    let order = if is_signed { x.cmp(&y) } else { a.cmp(&b) };
    let count = (b < bits.into()).then_some(b as u32);
    let quotient = x.checked_div(y).filter(|&q| signed(q as u128, bits) == q);
    let result = match op {
        Plus => x + y,
        Minus => x - y,
        Mul => x * y,
        Div => quotient?,
        Mod => x - quotient? * y,
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Shl => x << count?,
        Shr => (a >> count?) as i128,
        Shra => x >> count?,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Lt => order.is_lt().into(),
        Le => order.is_le().into(),
        Gt => order.is_gt().into(),
        _ => order.is_ge().into(),
    };
    Some(result as u128 & mask(bits))
}

proptest! {
    #![proptest_config(random::config())]

    #[test]
    fn chains_of_instructions(
        start in (random::wide_number(), select(&[1, 5, 8, 16, 32, 64][..])),
        other in random::wide_number(),
        steps in prop::collection::vec(
            (prop::option::weighted(0.75, select(&random::BINARY[..])), any::<(bool, bool)>(), random::number(), random::width()),
            1..5,
        ),
        address_bits in select(&[32, 64][..]),
    ) {
        let (mut value, mut bits) = (start.0 & mask(start.1), start.1);
        let mut ops = vec![Op::Arg(0)];
        for (op, (is_signed, by_operand), constant, to) in steps {
            let Some(op) = op else {
                let (to, signedness) = (to.min(64), if is_signed { Signed } else { Unsigned });
                ops.extend([bits, to].map(|bits| Op::Convert { bits, signedness }));
                value = if is_signed { signed(value, bits) as u128 } else { value } & mask(to);
                bits = to;
                continue;
            };
            let ordered = matches!(op, Lt | Le | Gt | Ge);
            let extended = signed(constant.into(), bits) as i64;
            let (push, right) = match () {
                () if by_operand && bits == start.1 && !ordered => (Op::Arg(1), other),
                () if ordered && is_signed => (Op::Consts(extended), constant.into()),
                () => (Op::Constu(extended as u64), constant.into()),
            };
            if let Some(result) = instruction(op, value, right & mask(bits), bits, is_signed) {
                ops.extend([push, Op::Binary(op)]);
                (value, bits) = (result, if op.is_compare() { 1 } else { bits });
            }
        }
        let salvaged = Expr::new(ops.into_iter().chain([Op::StackValue]), None);
        let repaired = salvaged.repair(&[Some(start.1); 2], address_bits).unwrap();
        let dialect = Dialect::new(address_bits, 5, false);
        let size = bits.next_multiple_of(8);
        prop_assert_eq!(shown(&repaired, &[start, (other, start.1)], size, dialect), Ok(value), "{}", repaired);
    }
}

fn repaired(short: &str, content: i64, width: u32, known: bool) -> Result<i32, RepairError> {
    let expr = expr(short).repair(&[known.then_some(width)], 32)?;
    Ok(shown(&expr, &[(content as u128, width)], 32, Dialect::new(32, 4, false)).unwrap() as i32)
}

#[test]
fn what_llvm_leaves_out() {
    assert_eq!(repaired("convert 5 signed convert 32 signed", 118, 32, false), Ok(-10));
    assert_eq!(repaired("convert 32 signed stack_value", 0x1f6, 8, true), Ok(-10));
    assert_eq!(
        repaired("not convert 1 unsigned convert 32 unsigned stack_value", 7, 32, false),
        Ok(0)
    );
    assert_eq!(
        repaired("convert 32 signed stack_value", 0, 32, false),
        Err(RepairError::UnknownWidth)
    );
    assert_eq!(
        repaired("arg 0 arg 0 lt stack_value", 0, 32, true),
        Err(RepairError::LostSignedness)
    );
    let index = expr("arg 0 arg 1 constu 4 mul plus stack_value");
    assert_eq!(index.repair(&[Some(32), Some(8)], 32), Err(RepairError::MixedWidths));
}

#[test]
fn strength_reduction_counts_trips_past_the_sign_bit() {
    let up = "consts 268435456 div stack_value";
    assert_eq!(repaired(up, 0x9000_0000, 32, true), Ok(9));
    let down = "consts 64 minus consts -268435456 div stack_value";
    assert_eq!(repaired(down, 64 - 0x9000_0000, 32, true), Ok(9));
    assert_eq!(repaired("consts 48 div stack_value", 0xf0, 8, true), Ok(5));
}

#[test]
fn a_bit_field_is_a_value_and_keeps_its_sign() {
    let field = expr("extract_bits_sext 4 5").repair(&[Some(32)], 32).unwrap();
    let dialect = Dialect::new(32, 4, false);
    assert_eq!(shown(&field, &[(0x1e0, 32)], 64, dialect), Ok((-2i64 as u64).into()));
    let in_memory = expr("plus_uconst 8 extract_bits_zext 4 5").indirect();
    assert_eq!(in_memory, expr("plus_uconst 8 deref_size 2 extract_bits_zext 4 5"));
}

#[test]
fn a_value_masked_to_its_width_is_read_literally() {
    let unsigned_quotient = "plus_uconst 1 constu 255 and constu 10 div stack_value";
    assert_eq!(repaired(unsigned_quotient, -57, 8, true), Ok(20));
    let after_cast = "convert 32 unsigned convert 8 unsigned constu 255 and constu 3 mul constu 7 mod stack_value";
    assert_eq!(repaired(after_cast, 0x1c8, 32, true), Ok(600 % 7));
    assert_eq!(repaired("arg 0 neg arg 0 swap lt stack_value", -3, 32, true), Ok(1));
}
