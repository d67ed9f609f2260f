//! Arithmetic on integers of 1 to 128 bits, held zero-extended. Evaluation and constant folding
//! share it.

use crate::{BinaryOp, Signedness};

/// The number whose low `bits` are set.
pub(crate) fn mask(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits).unwrap_or(0)
}

/// The signed reading of the low `bits` of a number.
pub(crate) fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// A number of `from` bits, cut or extended to `to` bits.
pub(crate) fn resize(value: u128, from: u32, to: u32, signedness: Signedness) -> u128 {
    mask(to)
        & match signedness {
            Signedness::Signed => signed(value, from) as u128,
            Signedness::Unsigned => value & mask(from),
        }
}

/// The result of an operation at this width, if it has one. Only the count of a shift may be wider.
pub(crate) fn apply(op: BinaryOp, a: u128, b: u128, bits: u32, sign: Signedness) -> Option<u128> {
    let is_signed = sign == Signedness::Signed;
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let order = if is_signed { signed_a.cmp(&signed_b) } else { a.cmp(&b) };
    let result = match op {
        BinaryOp::Plus => a.wrapping_add(b),
        BinaryOp::Minus => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::Mod if is_signed && a == 1 << (bits - 1) && signed_b == -1 => {
            return None;
        }
        BinaryOp::Div if is_signed => signed_a.checked_div(signed_b)? as u128,
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Mod if is_signed => signed_a.checked_rem(signed_b)? as u128,
        BinaryOp::Mod => a.checked_rem(b)?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Shra if b >= bits.into() => return None,
        BinaryOp::Shl => a << b,
        BinaryOp::Shr => a >> b,
        BinaryOp::Shra => (signed_a >> b) as u128,
        BinaryOp::Eq => order.is_eq().into(),
        BinaryOp::Ne => order.is_ne().into(),
        BinaryOp::Lt => order.is_lt().into(),
        BinaryOp::Le => order.is_le().into(),
        BinaryOp::Gt => order.is_gt().into(),
        BinaryOp::Ge => order.is_ge().into(),
    };
    Some(result & mask(bits))
}
