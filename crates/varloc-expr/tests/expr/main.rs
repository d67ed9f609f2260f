//! Tests of the algebra against its own evaluator, gimli's evaluator and Rust's arithmetic.

mod algebra;
mod debugger;
mod lower;
mod random;
mod repair;
mod text;

use varloc_expr::{Evaluated, Expr, Integer};

/// Parses an expression whose operations are written without `DW_OP_` or commas.
fn expr(short: &str) -> Expr {
    let element = |word: &str| match word {
        "signed" | "unsigned" => format!("DW_ATE_{word}"),
        "arg" | "convert" | "fragment" | "entry_value" | "extract_bits_sext"
        | "extract_bits_zext" => format!("DW_OP_LLVM_{word}"),
        _ if word.starts_with(char::is_alphabetic) => format!("DW_OP_{word}"),
        _ => word.to_owned(),
    };
    short.split_whitespace().map(element).collect::<Vec<_>>().join(", ").parse().unwrap()
}

/// Little-endian memory in which each byte follows from the low bits of its address.
fn memory(address: u64, bytes: u8) -> Option<u128> {
    let byte = |index: u64| (address.wrapping_add(index) as u8).wrapping_mul(157) ^ 0x5a;
    Some((0..bytes.into()).rfold(0, |value, index| value << 8 | u128::from(byte(index))))
}

/// What a variable of `bits` holds, or its address.
fn value(expr: &Expr, operands: &[Integer], address_bits: u32, bits: u32) -> Option<u128> {
    Some(match expr.evaluate(operands, address_bits, memory).ok()? {
        Evaluated::Value(value) => value.to_width(bits),
        Evaluated::Memory(address) => address.into(),
    })
}

fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}
