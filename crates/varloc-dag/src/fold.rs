//! Constant folding and algebraic simplification, applied as the combiner and the legalizer make
//! nodes.

use crate::node::{Shape, Val};
use crate::{Dag, Extension, Op, Order, Type};
use varloc_salvage::{Binary, Compare};

/// Makes simplified nodes, all at one position in source order.
pub(crate) struct Folder<'d, T> {
    pub(crate) dag: &'d mut Dag<T>,
    pub(crate) order: Order,
}

impl<T: Clone> Folder<'_, T> {
    /// An operation with one integer result.
    pub(crate) fn node(&mut self, op: Op, operands: &[Val], bits: u32) -> Val {
        self.simpler(op, operands, bits).unwrap_or_else(|| {
            self.dag.intern(Shape::new(op, operands, &[Type::Int(bits)]), self.order)
        })
    }

    pub(crate) fn constant(&mut self, value: u128, bits: u32) -> Val {
        let shape = Shape::new(Op::Constant(value & mask(bits)), &[], &[Type::Int(bits)]);
        self.dag.intern(shape, Order(0))
    }

    /// The value cut or extended to a width.
    pub(crate) fn resize(&mut self, value: Val, bits: u32, extension: Extension) -> Val {
        match self.dag.bits(value) {
            own if own < bits => self.node(Op::Extend(extension), &[value], bits),
            own if own > bits => self.node(Op::Truncate, &[value], bits),
            _ => value,
        }
    }

    /// An equal value that is simpler. It has no width that the operation's inputs do not have.
    pub(crate) fn simpler(&mut self, op: Op, operands: &[Val], bits: u32) -> Option<Val> {
        match (op, operands) {
            (Op::Binary(op), &[left, right]) => self.binary(op, left, right),
            (Op::Compare(op), &[left, right]) => {
                let same = (left == right).then_some((0, 0));
                let (a, b) =
                    self.dag.as_constant(left).zip(self.dag.as_constant(right)).or(same)?;
                let holds = compare(op, a, b, self.dag.bits(left))?;
                Some(self.constant(holds.into(), 1))
            }
            (Op::Select, &[condition, if_set, if_clear]) => match self.dag.as_constant(condition) {
                Some(0) => Some(if_clear),
                Some(_) => Some(if_set),
                None => (if_set == if_clear).then_some(if_set),
            },
            (Op::Extend(extension), &[value]) => self.extension(extension, value, bits),
            (Op::Truncate, &[value]) => match self.dag.parts(value) {
                (Op::Constant(constant), _) => Some(self.constant(constant, bits)),
                (Op::Truncate, &[inner]) => Some(self.resize(inner, bits, Extension::Zero)),
                (Op::Extend(extension), &[inner]) => Some(self.resize(inner, bits, extension)),
                (Op::Pair, &[low, _]) if bits <= self.dag.bits(low) => {
                    Some(self.resize(low, bits, Extension::Zero))
                }
                _ => None,
            },
            (Op::High, &[value]) => match self.dag.parts(value) {
                (Op::Constant(constant), _) => Some(self.constant(constant >> bits, bits)),
                (Op::Pair, &[_, high]) => Some(high),
                _ => None,
            },
            (Op::Pair, &[low, high]) => match (self.dag.parts(low), self.dag.parts(high)) {
                ((Op::Constant(low), _), (Op::Constant(high), _)) => {
                    Some(self.constant(low | high << (bits / 2), bits))
                }
                ((Op::Truncate, &[whole]), (Op::High, &[other])) if whole == other => Some(whole),
                _ => None,
            },
            _ => None,
        }
    }

    fn extension(&mut self, extension: Extension, value: Val, bits: u32) -> Option<Val> {
        match (self.dag.parts(value), extension) {
            ((Op::Constant(constant), _), Extension::Zero) => Some(self.constant(constant, bits)),
            ((Op::Constant(constant), _), Extension::Sign) => {
                Some(self.constant(signed(constant, self.dag.bits(value)) as u128, bits))
            }
            ((Op::Extend(first), &[inner]), _)
                if first == extension || first == Extension::Zero =>
            {
                Some(self.resize(inner, bits, first))
            }
            ((Op::Truncate, &[inner]), _) if self.dag.bits(inner) == bits => {
                self.is_extended(inner, self.dag.bits(value), extension).then_some(inner)
            }
            _ => None,
        }
    }

    fn binary(&mut self, op: Binary, left: Val, right: Val) -> Option<Val> {
        use Binary::*;
        let bits = self.dag.bits(left);
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        let (value, constant) = match (self.dag.as_constant(left), self.dag.as_constant(right)) {
            (Some(a), Some(b)) => return Some(self.constant(binary(op, a, b, bits)?, bits)),
            (None, Some(constant)) => (left, constant),
            (Some(constant), None) if commutes => (right, constant),
            (Some(0), None) if is_shift(op) => return Some(left),
            _ if left != right => return None,
            _ if matches!(op, Sub | Xor) => return Some(self.constant(0, bits)),
            _ => return matches!(op, And | Or).then_some(left),
        };
        match (op, constant) {
            (Add | Sub | Or | Xor, 0) | (Mul | UnsignedDiv, 1) => return Some(value),
            (_, 0) if is_shift(op) => return Some(value),
            (Mul | And, 0) => return Some(self.constant(0, bits)),
            (And, _) if constant | !self.possible_bits(value) == u128::MAX => return Some(value),
            (Or, _) if constant == mask(bits) => return Some(self.constant(constant, bits)),
            _ => {}
        }

        // The same operation twice, each with a constant.
        let (inner_op, &[inner, first]) = self.dag.parts(value) else { return None };
        let first = self.dag.as_constant(first).filter(|_| inner_op == Op::Binary(op))?;
        let both = if commutes {
            binary(op, first, constant, bits)?
        } else {
            first.checked_add(constant).filter(|&sum| is_shift(op) && sum < bits.into())?
        };
        let both = self.constant(both, bits);
        Some(self.node(Op::Binary(op), &[inner, both], bits))
    }

    /// Whether a value is known to be the extension of its low bits.
    pub(crate) fn is_extended(&self, value: Val, low: u32, wanted: Extension) -> bool {
        let (own, extension) = match self.dag.parts(value) {
            (Op::Load(access, extension), _) => (access.bits(), extension),
            (Op::Extend(extension), &[inner]) => (self.dag.bits(inner), extension),
            _ => return false,
        };
        own <= low && extension == wanted || own < low && extension == Extension::Zero
    }

    /// The bits of a value that may be set.
    fn possible_bits(&self, value: Val) -> u128 {
        mask(match self.dag.parts(value) {
            (Op::Load(access, Extension::Zero), _) => access.bits(),
            (Op::Extend(Extension::Zero), &[inner]) => self.dag.bits(inner),
            _ => self.dag.bits(value),
        })
    }
}

pub(crate) fn mask(bits: u32) -> u128 {
    !u128::MAX.unbounded_shl(bits)
}

pub(crate) fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::ShiftLeft | Binary::LogicalShiftRight | Binary::ArithmeticShiftRight)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)).cast_signed() >> (128 - bits)
}

/// `None` where the operation has no result.
fn binary(op: Binary, a: u128, b: u128, bits: u32) -> Option<u128> {
    let (x, y) = (signed(a, bits), signed(b, bits));
    let count = || u32::try_from(b).ok().filter(|&count| count < bits);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::SignedDiv => x.checked_div(y)?.cast_unsigned(),
        Binary::UnsignedDiv => a.checked_div(b)?,
        Binary::SignedRem => x.checked_rem(y)?.cast_unsigned(),
        Binary::UnsignedRem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count()?,
        Binary::LogicalShiftRight => a >> count()?,
        Binary::ArithmeticShiftRight => (x >> count()?).cast_unsigned(),
        _ => return None,
    })
}

fn compare(op: Compare, a: u128, b: u128, bits: u32) -> Option<bool> {
    let (x, y) = (signed(a, bits), signed(b, bits));
    Some(match op {
        Compare::Equal => a == b,
        Compare::NotEqual => a != b,
        Compare::SignedLess => x < y,
        Compare::SignedLessOrEqual => x <= y,
        Compare::SignedGreater => x > y,
        Compare::SignedGreaterOrEqual => x >= y,
        Compare::UnsignedLess => a < b,
        Compare::UnsignedLessOrEqual => a <= b,
        Compare::UnsignedGreater => a > b,
        Compare::UnsignedGreaterOrEqual => a >= b,
        _ => return None,
    })
}
