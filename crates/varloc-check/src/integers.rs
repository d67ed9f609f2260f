//! Integer instructions and intrinsics on scalars, with their poison.

use crate::report::Obstacle;
use crate::value::{Scalar, mask, signed};
use varloc_ir::ssa::{BinaryOp, CastOp, Flags, IntPredicate};

/// Whether an operation leaves its width, when read without a sign and with one.
#[derive(Default)]
struct Overflow {
    unsigned: bool,
    signed: bool,
}

fn wrapping(op: BinaryOp, a: u128, b: u128, width: u32) -> (u128, Overflow) {
    let (x, y) = (signed(a, width), signed(b, width));
    let ((bits, carried), exact) = match op {
        BinaryOp::Add => (a.overflowing_add(b), x.checked_add(y)),
        BinaryOp::Sub => (a.overflowing_sub(b), x.checked_sub(y)),
        _ => (a.overflowing_mul(b), x.checked_mul(y)),
    };
    let unsigned = carried || bits > mask(width);
    (bits & mask(width), Overflow { unsigned, signed: exact != Some(signed(bits, width)) })
}

pub(crate) fn binary(
    op: BinaryOp,
    flags: Flags,
    width: u32,
    a: Scalar,
    b: Scalar,
) -> Result<Scalar, Obstacle> {
    let mut result = Scalar::derived(0, width, &[a, b]);
    let (mut overflow, mut inexact) = (Overflow::default(), false);
    let either = a.undefined | b.undefined;
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => {
            (result.bits, overflow) = wrapping(op, a.bits, b.bits, width);
            // Carries go up only.
            result.undefined = (either | either.wrapping_neg()) & mask(width);
        }
        BinaryOp::And => {
            result.bits = a.bits & b.bits;
            result.undefined = either & (a.bits | a.undefined) & (b.bits | b.undefined);
        }
        BinaryOp::Or => {
            result.bits = a.bits | b.bits;
            result.undefined = either & (!a.bits | a.undefined) & (!b.bits | b.undefined);
            let shared = (a.bits | a.undefined) & (b.bits | b.undefined);
            result.poison |= flags.contains(Flags::DISJOINT) && shared != 0;
        }
        BinaryOp::Xor => (result.bits, result.undefined) = (a.bits ^ b.bits, either),
        BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
            if b.undefined != 0 || b.bits >= width.into() {
                return Ok(Scalar::POISON);
            }
            let shift = |bits: u128| match op {
                BinaryOp::Shl => (bits << b.bits) & mask(width),
                BinaryOp::LShr => bits >> b.bits,
                _ => (signed(bits, width) >> b.bits) as u128 & mask(width),
            };
            (result.bits, result.undefined) = (shift(a.bits), shift(a.undefined));
            overflow.unsigned = result.bits >> b.bits != a.bits;
            overflow.signed = signed(result.bits, width) >> b.bits != signed(a.bits, width);
            inexact = a.bits & mask(b.bits as u32) != 0;
        }
        BinaryOp::UDiv | BinaryOp::URem | BinaryOp::SDiv | BinaryOp::SRem => {
            let (quotient, remainder) = divide(op, width, a, b)?;
            let is_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
            result.bits = if is_quotient { quotient } else { remainder } & mask(width);
            inexact = remainder != 0;
        }
    }
    Ok(result.poison_if(
        flags.contains(Flags::NUW) && overflow.unsigned
            || flags.contains(Flags::NSW) && overflow.signed
            || flags.contains(Flags::EXACT) && inexact,
    ))
}

fn divide(op: BinaryOp, width: u32, a: Scalar, b: Scalar) -> Result<(u128, u128), Obstacle> {
    if b.poison || b.bits & !b.undefined == 0 {
        return Err(Obstacle::undefined("division by zero"));
    }
    if matches!(op, BinaryOp::UDiv | BinaryOp::URem) {
        return Ok((a.bits / b.bits, a.bits % b.bits));
    }
    let (x, y) = (signed(a.bits, width), signed(b.bits, width));
    if y == -1 && (a.bits == 1 << (width - 1) || a.unknown() != 0) {
        return Err(Obstacle::undefined("a division that overflows"));
    }
    Ok(((x / y) as u128, (x % y) as u128))
}

pub(crate) fn compare(op: IntPredicate, flags: Flags, width: u32, a: Scalar, b: Scalar) -> Scalar {
    let (x, y) = (signed(a.bits, width), signed(b.bits, width));
    let holds = match op {
        IntPredicate::Eq => x == y,
        IntPredicate::Ne => x != y,
        IntPredicate::Ugt => a.bits > b.bits,
        IntPredicate::Uge => a.bits >= b.bits,
        IntPredicate::Ult => a.bits < b.bits,
        IntPredicate::Ule => a.bits <= b.bits,
        IntPredicate::Sgt => x > y,
        IntPredicate::Sge => x >= y,
        IntPredicate::Slt => x < y,
        IntPredicate::Sle => x <= y,
    };
    Scalar::derived(holds.into(), 1, &[a, b])
        .poison_if(flags.contains(Flags::SAMESIGN) && (x < 0) != (y < 0))
}

/// A cast between integers or pointers.
pub(crate) fn resize(op: CastOp, flags: Flags, from: u32, to: u32, a: Scalar) -> Scalar {
    let resize =
        |bits| if op == CastOp::SExt { signed(bits, from) as u128 } else { bits } & mask(to);
    let bits = resize(a.bits);
    Scalar { bits, undefined: resize(a.undefined), ..a }.poison_if(
        flags.contains(Flags::NUW) && bits != a.bits
            || flags.contains(Flags::NSW) && signed(bits, to) != signed(a.bits, from)
            || flags.contains(Flags::NNEG) && signed(a.bits, from) < 0,
    )
}

/// The wrapped result of `sadd`, `umul` and the like, and whether it overflowed.
pub(crate) fn checked(name: &str, width: u32, a: Scalar, b: Scalar) -> Option<[Scalar; 2]> {
    let op = BinaryOp::from_name(name.get(1..)?)?;
    let (bits, overflow) = wrapping(op, a.bits, b.bits, width);
    let overflowed = if name.starts_with('s') { overflow.signed } else { overflow.unsigned };
    Some([Scalar::derived(bits, width, &[a, b]), Scalar::derived(overflowed.into(), 1, &[a, b])])
}

/// An intrinsic, by its name without types, on operands of `width` bits. The caller truncates.
pub(crate) fn intrinsic(name: &str, width: u32, operands: &[Scalar]) -> Option<Scalar> {
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(0, |it| it.bits));
    let (x, y, spare) = (signed(a, width), signed(b, width), 128 - width);
    let (sign, amount) = (1 << (width - 1), (c % u128::from(width)) as u32);
    let bits = match name {
        "umin" => a.min(b),
        "umax" => a.max(b),
        "smin" => x.min(y) as u128,
        "smax" => x.max(y) as u128,
        "abs" => x.unsigned_abs(),
        "ctpop" => a.count_ones().into(),
        "ctlz" => (a.leading_zeros() - spare).into(),
        "cttz" => a.trailing_zeros().min(width).into(),
        "bswap" => a.swap_bytes() >> spare,
        "bitreverse" => a.reverse_bits() >> spare,
        "fshl" => a << amount | b.checked_shr(width - amount).unwrap_or(0),
        "fshr" => b >> amount | a.checked_shl(width - amount).unwrap_or(0),
        "ucmp" => return Some(ordering(a.cmp(&b), operands)),
        "scmp" => return Some(ordering(x.cmp(&y), operands)),
        "uadd" => a.saturating_add(b).min(mask(width)),
        "usub" => a.saturating_sub(b),
        "sadd" => x.saturating_add(y).clamp(signed(sign, width), (sign - 1) as i128) as u128,
        "ssub" => x.saturating_sub(y).clamp(signed(sign, width), (sign - 1) as i128) as u128,
        "ptrmask" => a & b,
        _ => return None,
    };
    let is_excluded = match name {
        "abs" => a == sign,
        "ctlz" | "cttz" => a == 0,
        _ => false,
    };
    Some(Scalar::derived(bits, width, operands).poison_if(is_excluded && b != 0))
}

fn ordering(order: std::cmp::Ordering, operands: &[Scalar]) -> Scalar {
    Scalar::derived(order as i128 as u128, 128, operands)
}
