//! `float` and `double` arithmetic on scalars. The other formats are only moved.

use crate::report::Obstacle;
use crate::value::{Scalar, mask, signed};
use varloc_ir::ssa::{CastOp, Flags, FloatOp, FloatPredicate};

fn decode(value: Scalar, width: u32) -> Result<f64, Obstacle> {
    match width {
        32 => Ok(f32::from_bits(value.bits as u32).into()),
        64 => Ok(f64::from_bits(value.bits as u64)),
        _ => Err(Obstacle::unsupported(format!("arithmetic on {width}-bit floats"))),
    }
}

/// Rounds to a format. Which NaN an operation gives is unspecified.
pub(crate) fn encode(number: f64, width: u32, operands: &[Scalar]) -> Result<Scalar, Obstacle> {
    decode(Scalar::POISON, width)?;
    let (bits, payload) = match width {
        32 => ((number as f32).to_bits().into(), 0x803f_ffff),
        _ => (number.to_bits().into(), 0x8007_ffff_ffff_ffff),
    };
    let mut result = Scalar::derived(bits, width, operands);
    if number.is_nan() {
        result.undefined |= payload;
    }
    Ok(result)
}

pub(crate) fn arithmetic(
    op: FloatOp,
    flags: Flags,
    width: u32,
    a: Scalar,
    b: Scalar,
) -> Result<Scalar, Obstacle> {
    if op == FloatOp::Neg {
        return Ok(Scalar { bits: a.bits ^ 1 << (width - 1), ..a });
    }
    // A double has the digits to round each of these to a float correctly.
    let (x, y) = (decode(a, width)?, decode(b, width)?);
    let number = match op {
        FloatOp::Add => x + y,
        FloatOp::Sub => x - y,
        FloatOp::Mul => x * y,
        FloatOp::Div => x / y,
        _ => x % y,
    };
    exact_only(flags)?;
    encode(number, width, &[a, b])
}

/// With fast-math flags an instruction has no one right result.
fn exact_only(flags: Flags) -> Result<(), Obstacle> {
    if flags == Flags::NONE { Ok(()) } else { Err(Obstacle::unsupported("fast-math flags")) }
}

pub(crate) fn compare(
    op: FloatPredicate,
    flags: Flags,
    width: u32,
    a: Scalar,
    b: Scalar,
) -> Result<Scalar, Obstacle> {
    use FloatPredicate::*;
    use std::cmp::Ordering::{Equal, Greater, Less};
    exact_only(flags)?;
    let holds = match decode(a, width)?.partial_cmp(&decode(b, width)?) {
        None => matches!(op, Uno | Ueq | Ugt | Uge | Ult | Ule | Une | True),
        Some(Equal) => matches!(op, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
        Some(Less) => matches!(op, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        Some(Greater) => matches!(op, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
    };
    Ok(Scalar::derived(holds.into(), 1, &[a, b]))
}

pub(crate) fn convert(op: CastOp, from: u32, to: u32, a: Scalar) -> Result<Scalar, Obstacle> {
    let integer = signed(a.bits, from);
    let number = match op {
        CastOp::UiToFp if to == 32 => (a.bits as f32).into(),
        CastOp::SiToFp if to == 32 => (integer as f32).into(),
        CastOp::UiToFp => a.bits as f64,
        CastOp::SiToFp => integer as f64,
        _ => decode(a, from)?,
    };
    let (whole, half) = (number.trunc(), (1u128 << (to - 1)) as f64);
    let (bits, range) = match op {
        CastOp::FpToUi => (whole as u128, 0.0..half * 2.0),
        CastOp::FpToSi => (whole as i128 as u128, -half..half),
        _ => return encode(number, to, &[a]),
    };
    Ok(Scalar::derived(bits, to, &[a]).poison_if(!range.contains(&whole)))
}

/// An intrinsic or a function of the C library, by its name without types.
pub(crate) fn intrinsic(name: &str, width: u32, operands: &[Scalar]) -> Option<Scalar> {
    let operand = |index| operands.get(index).copied().unwrap_or_default();
    let [x, y, z] = [0, 1, 2].map(|index| decode(operand(index), width).ok());
    let magnitude = operand(0).bits & mask(width - 1);
    let number = match name {
        "fabs" => return Some(Scalar { bits: magnitude, ..operand(0) }),
        "copysign" => {
            let sign = operand(1).bits & !mask(width - 1);
            return Some(Scalar::derived(magnitude | sign, width, operands));
        }
        "sqrt" => x?.sqrt(),
        "floor" => x?.floor(),
        "ceil" => x?.ceil(),
        "trunc" => x?.trunc(),
        "round" => x?.round(),
        "rint" | "nearbyint" | "roundeven" => x?.round_ties_even(),
        "fma" | "fmuladd" if width == 32 => (x? as f32).mul_add(y? as f32, z? as f32).into(),
        "fma" | "fmuladd" => x?.mul_add(y?, z?),
        _ => return None,
    };
    encode(number, width, operands).ok()
}
