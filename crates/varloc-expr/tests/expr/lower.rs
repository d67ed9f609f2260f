//! Lowered programs compute what the expression means.

use crate::{debugger, expr, mask, random, value};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::select;
use varloc_expr::{Dialect, DwarfOp, Expr, Input, InputSource, Integer, LowerError, Lowered, Op};

fn register(number: u32, register_bits: u32, bits: u32) -> Input {
    let source =
        InputSource::Register { number: number as u16, register_bits, offset: 0, on_entry: false };
    Input { source, bits, addend: 0 }
}

/// Operand `index` in registers from `4 * index` on, a word in each.
fn in_registers(index: u32, bits: u32, word: u32) -> Input {
    let part = |k: u32| register(4 * index + k, word, word.min(bits - k * word));
    match bits.div_ceil(word) {
        1 => part(0),
        count => {
            Input { source: InputSource::Parts((0..count).map(part).collect()), bits, addend: 0 }
        }
    }
}

/// What gimli reads, when the registers hold all bits of `contents` and so are dirty.
pub(crate) fn shown(
    expr: &Expr,
    contents: &[(u128, u32)],
    bits: u32,
    dialect: Dialect,
) -> Result<u128, LowerError> {
    let word = dialect.address_bits;
    let inputs: Vec<_> =
        (0..).zip(contents).map(|(index, &(_, bits))| in_registers(index, bits, word)).collect();
    let words = |content: u128| (0..4).map(move |k| content.unbounded_shr(k * word) & mask(word));
    let registers: Vec<_> = contents.iter().flat_map(|c| words(c.0)).map(|w| w as u64).collect();
    let run = |program: &[DwarfOp]| u128::from(debugger::run(program, &registers, dialect));
    Ok(match expr.lower(&inputs, Some(bits.into()), dialect)? {
        Lowered::Constant(constant) => constant,
        Lowered::Memory(program) => run(&program),
        Lowered::Value(words) => words
            .iter()
            .rfold(0, |high, word| high << word.bits | run(&word.program) & mask(word.bits)),
    })
}

proptest! {
    #![proptest_config(random::config())]

    #[test]
    fn gimli_agrees_with_the_evaluator(
        expr in random::expr(),
        contents in [(random::wide_number(), random::width()), (random::wide_number(), random::width())],
        bits in select(&[1, 8, 32, 32, 64, 128][..]),
        address_bits in select(&[32, 64][..]),
        version in 4..=5u16,
    ) {
        let operands = contents.map(|(content, bits)| Integer::new(content, bits));
        if let Some(expected) = value(&expr, &operands, address_bits, bits) {
            match shown(&expr, &contents, bits, Dialect::new(address_bits, version, false)) {
                Ok(shown) => prop_assert_eq!(shown, expected, "{}", expr),
                Err(LowerError::Widths) => prop_assert!(bits > address_bits),
                Err(error) => {
                    prop_assert_eq!(error, LowerError::TooWide);
                    let limit = if version == 5 { 64 } else { address_bits };
                    let is_wide = |op: &Op| match *op {
                        Op::Convert { bits, .. } => bits > limit,
                        Op::ExtractBits { offset, bits, .. } => offset + bits > limit,
                        Op::DerefSize(bytes) => u32::from(bytes) * 8 > limit,
                        _ => false,
                    };
                    let widest = bits.max(contents[0].1).max(contents[1].1);
                    prop_assert!(widest > limit || expr.ops().iter().any(is_wide), "{}", expr);
                }
            }
        }
    }
}

fn program(short: &str, operand_bits: u32, bits: u64, version: u16) -> Vec<DwarfOp> {
    let dialect = Dialect::new(32, version, false);
    match expr(short).lower(&[register(4, 32, operand_bits)], Some(bits), dialect).unwrap() {
        Lowered::Value(words) => words.into_iter().flat_map(|word| word.program).collect(),
        other => panic!("{other:?} is not computed"),
    }
}

#[test]
fn programs_are_short() {
    let r4 = |offset| DwarfOp::BaseRegister(4, offset);
    let and = DwarfOp::Simple(gimli::DW_OP_and.0);
    assert_eq!(program("plus_uconst 8 constu 9 minus stack_value", 32, 32, 5), [r4(-1)]);
    assert_eq!(program("plus_uconst 1 convert 8 unsigned stack_value", 8, 8, 5), [r4(1)]);
    let chain =
        "convert 32 unsigned convert 8 unsigned convert 8 unsigned convert 32 unsigned stack_value";
    assert_eq!(program(chain, 32, 32, 2), [r4(0), DwarfOp::Constu(255), and]);
}

#[test]
fn a_wide_quotient_needs_version_5_and_a_wide_sum_or_product_does_not() {
    let contents = [(0x1_ffff_ffff, 64), (3, 64)];
    let run = |op: &str, version| {
        let expr = expr(&format!("arg 0 arg 1 {op} stack_value"));
        shown(&expr, &contents, 64, Dialect::new(32, version, false))
    };
    assert_eq!(run("plus", 2), Ok(0x2_0000_0002));
    assert_eq!(run("mul", 2), Ok(0x5_ffff_fffd));
    assert_eq!(run("div", 5), Ok(0xaaaa_aaaa));
    assert_eq!(run("div", 4), Err(LowerError::TooWide));
}

#[test]
fn reuse_does_not_multiply_the_length_and_depth_is_limited() {
    let squares = |count: usize| expr(&format!("{} stack_value", "dup mul ".repeat(count)));
    let dialect = Dialect::new(32, 5, false);
    let expected = (0..20).fold(3u32, |value, _| value.wrapping_mul(value));
    assert_eq!(shown(&squares(20), &[(3, 32)], 32, dialect), Ok(expected.into()));
    assert_eq!(shown(&squares(2000), &[(3, 32)], 32, dialect), Err(LowerError::TooComplex));
}
