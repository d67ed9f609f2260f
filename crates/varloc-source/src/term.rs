//! An operation on nodes, and its result on numbers.

use crate::Node;
use varloc_salvage::{Binary, Cast, Compare, Unary};

/// What a [`Term`] computes. Each means what its namesake of [`varloc_salvage::Definition`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// The one operand.
    Same,
    /// A change of width or of representation.
    Cast(Cast),
    /// An operation on one value.
    Unary(Unary),
    /// An operation on two values of the result's width.
    Binary(Binary),
    /// One bit that says how two values relate.
    Compare(Compare),
    /// The second operand if the first, one bit, is set, and otherwise the third.
    Select,
    /// One half of the first two operands side by side, after a shift by the third.
    FunnelShift {
        /// A shift to the left keeps the high half.
        left: bool,
    },
    /// Two values side by side, the less significant first.
    Concatenate,
    /// An operation on IEEE floats of 32 or 64 bits.
    Float(Float),
    /// What memory holds at an address. The host must ask for it only where that has not changed, or
    /// give a second operand that has a place just there.
    Load,
    /// An operation that only the host knows, by its number. Equal operands give equal results.
    Other(u32),
}

/// An operation on floats, rounded to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the operation that it names")]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    /// One bit, which is 0 if either is a NaN.
    Less,
    /// Likewise.
    Equal,
    /// To the other width.
    Resize,
    /// To a signed integer that can hold it, towards zero.
    ToSigned,
}

/// An operation and its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The operation.
    pub op: Op,
    operands: [Node; 3],
    count: u8,
}

impl Term {
    /// `None` if there are more than three operands.
    #[inline]
    pub fn new(op: Op, operands: &[Node]) -> Option<Term> {
        let all: [Node; 3] =
            std::array::from_fn(|at| operands.get(at).copied().unwrap_or(Node::new(0)));
        (operands.len() <= all.len()).then_some(())?;
        Some(Term { op, operands: all, count: operands.len() as u8 })
    }

    /// The operands.
    #[inline]
    pub fn operands(&self) -> &[Node] {
        &self.operands[..self.count.into()]
    }
}

pub(crate) fn mask(bits: u32) -> u128 {
    u128::MAX.checked_shr(128u32.saturating_sub(bits)).unwrap_or(0)
}

/// The number whose product with an odd one is 1, at any width.
pub fn reciprocal(odd: u128) -> u128 {
    // Each step of Newton's method doubles the bits that are right.
    (0..6).fold(odd, |it, _| it.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(it))))
}

fn signed(value: u128, bits: u32) -> i128 {
    let unused = 128 - bits.clamp(1, 128);
    (value << unused).cast_signed() >> unused
}

impl Op {
    /// Whether the two operands may change places.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Op::Binary(
                Add | Mul | And | Or | Xor | SignedMin | SignedMax | UnsignedMin | UnsignedMax
            ) | Op::Compare(Compare::Equal | Compare::NotEqual)
        )
    }

    /// The result of `bits` on these operands, the first of which has `own` bits. `None` if it has
    /// no value, or is not known here.
    pub fn apply(self, bits: u32, own: u32, operands: &[u128]) -> Option<u128> {
        (bits.max(own) <= 128 && bits.min(own) > 0).then_some(())?;
        let value = match (self, operands) {
            (Op::Same | Op::Cast(Cast::Unsigned), &[a]) => a,
            (Op::Cast(Cast::Signed), &[a]) => signed(a, own).cast_unsigned(),
            (Op::Cast(Cast::SignedToFloat), &[a]) => float(signed(a, own), bits)?,
            (Op::Cast(Cast::UnsignedToFloat), &[a]) => float(a.try_into().ok()?, bits)?,
            (Op::Float(op), &[a] | &[a, _]) => {
                real(op, [a, operands[operands.len() - 1]], own, bits)?
            }
            (Op::Unary(op), &[a]) => unary(op, a, bits)?,
            (Op::Binary(op), &[a, b]) => binary(op, a, b, bits)?,
            (Op::Compare(op), &[a, b]) => compare(op, a, b, own)?.into(),
            (Op::Select, &[0, _, chosen] | &[_, chosen, _]) => chosen,
            (Op::Concatenate, &[low, high]) => low | high.checked_shl(own)?,
            (Op::FunnelShift { left }, &[high, low, count]) => {
                match (count % u128::from(bits)) as u32 {
                    0 if left => high,
                    0 => low,
                    count if left => high << count | low >> (bits - count),
                    count => low >> count | high << (bits - count),
                }
            }
            _ => return None,
        };
        Some(value & mask(bits))
    }
}

fn float(value: i128, bits: u32) -> Option<u128> {
    match bits {
        32 => Some((value as f32).to_bits().into()),
        64 => Some((value as f64).to_bits().into()),
        _ => None,
    }
}

/// A double has more than twice a float's precision, so rounding its result again is exact.
fn real(op: Float, operands: [u128; 2], own: u32, bits: u32) -> Option<u128> {
    let [a, b] = match own {
        32 => operands.map(|it| f64::from(f32::from_bits(it as u32))),
        64 => operands.map(|it| f64::from_bits(it as u64)),
        _ => return None,
    };
    let result = match op {
        Float::Add => a + b,
        Float::Sub => a - b,
        Float::Mul => a * b,
        Float::Div => a / b,
        Float::Resize => a,
        Float::Less => return Some((a < b).into()),
        Float::Equal => return Some((a == b).into()),
        Float::ToSigned => return Some((a as i128).cast_unsigned()),
    };
    // Machines differ in the NaNs that they make.
    (!result.is_nan()).then(|| {
        if bits == 32 { (result as f32).to_bits().into() } else { result.to_bits().into() }
    })
}

fn unary(op: Unary, a: u128, bits: u32) -> Option<u128> {
    Some(match op {
        Unary::Abs => signed(a, bits).unsigned_abs(),
        Unary::SwapBytes => a.swap_bytes() >> (128 - bits),
        Unary::CountOnes => a.count_ones().into(),
        Unary::LeadingZeros => (a.leading_zeros() - (128 - bits)).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(bits).into(),
        Unary::FloatNeg => a ^ 1 << (bits - 1),
        Unary::FloatAbs => a & mask(bits - 1),
        _ => return None,
    })
}

fn binary(op: Binary, a: u128, b: u128, bits: u32) -> Option<u128> {
    let (left, right) = (signed(a, bits), signed(b, bits));
    let count = || u32::try_from(b).ok().filter(|&it| it < bits);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::SignedDiv => left.checked_div(right)?.cast_unsigned(),
        Binary::UnsignedDiv => a.checked_div(b)?,
        Binary::SignedRem => left.checked_rem(right)?.cast_unsigned(),
        Binary::UnsignedRem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count()?,
        Binary::LogicalShiftRight => a >> count()?,
        Binary::ArithmeticShiftRight => (left >> count()?).cast_unsigned(),
        Binary::SignedMin => left.min(right).cast_unsigned(),
        Binary::SignedMax => left.max(right).cast_unsigned(),
        Binary::UnsignedMin => a.min(b),
        Binary::UnsignedMax => a.max(b),
        _ => return None,
    })
}

fn compare(op: Compare, a: u128, b: u128, bits: u32) -> Option<bool> {
    let (left, right) = (signed(a, bits), signed(b, bits));
    Some(match op {
        Compare::Equal => a == b,
        Compare::NotEqual => a != b,
        Compare::SignedLess => left < right,
        Compare::SignedLessOrEqual => left <= right,
        Compare::SignedGreater => left > right,
        Compare::SignedGreaterOrEqual => left >= right,
        Compare::UnsignedLess => a < b,
        Compare::UnsignedLessOrEqual => a <= b,
        Compare::UnsignedGreater => a > b,
        Compare::UnsignedGreaterOrEqual => a >= b,
        _ => return None,
    })
}
