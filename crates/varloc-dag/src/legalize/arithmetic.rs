//! Legalizes arithmetic, compares and selects at widths that the target lacks.

use super::{Action, Legalizer};
use crate::fold::is_shift;
use crate::node::{Shape, Val};
use crate::{Extension, Op, Type, Value};
use varloc_salvage::Binary::{self, *};
use varloc_salvage::Compare::{self, *};

impl<T: Clone> Legalizer<'_, T> {
    pub(super) fn with(&mut self, op: Binary, left: Val, constant: u128) -> Val {
        let right = self.folder.constant(constant, self.bits(left));
        self.binary(op, left, right)
    }

    pub(super) fn binary(&mut self, op: Binary, left: Val, right: Val) -> Val {
        let bits = self.bits(left);
        let legal = match self.widths.action(bits) {
            Action::Keep => None,
            Action::Promote(wider) => {
                let needs = match op {
                    Add | Sub | Mul | And | Or | Xor => [None; 2],
                    ShiftLeft => [None, Some(Extension::Zero)],
                    ArithmeticShiftRight => [Some(Extension::Sign), Some(Extension::Zero)],
                    SignedDiv | SignedRem | SignedMin | SignedMax => [Some(Extension::Sign); 2],
                    _ => [Some(Extension::Zero); 2],
                };
                let [left, right] = [(left, needs[0]), (right, needs[1])].map(|it| match it {
                    (value, Some(extension)) => self.extend(value, wider, extension),
                    (value, None) => self.promoted(value, wider),
                });
                let wide = self.binary(op, left, right);
                Some(self.truncate(wide, bits))
            }
            Action::Split => self.split(op, left, right).map(|halves| self.pair(halves)),
        };
        legal.unwrap_or_else(|| self.folder.node(Op::Binary(op), &[left, right], bits))
    }

    fn split(&mut self, op: Binary, left: Val, right: Val) -> Option<[Val; 2]> {
        if !matches!(op, Add | Sub | Mul | And | Or | Xor) && !is_shift(op) {
            return None;
        }
        let ([a, a_high], [b, b_high]) = (self.halves(left), self.halves(right));
        Some(match op {
            Add | Sub => {
                let low = self.binary(op, a, b);
                let (less, more) = if op == Add { (low, a) } else { (a, b) };
                let carry = self.compare(UnsignedLess, less, more);
                let carry = self.extend(carry, self.bits(low), Extension::Zero);
                let high = self.binary(op, a_high, b_high);
                [low, self.binary(op, high, carry)]
            }
            Mul => {
                let shape = Shape::new(Op::WideProduct, &[a, b], &[Type::Int(self.bits(a)); 2]);
                let low = self.folder.dag.intern(shape, self.folder.order);
                let crossed = [self.binary(Mul, a, b_high), self.binary(Mul, a_high, b)];
                let crossed = self.binary(Add, crossed[0], crossed[1]);
                [low, self.binary(Add, Value::new(low.node, 1), crossed)]
            }
            ShiftLeft => self.shift(op, [a, a_high], b),
            _ if is_shift(op) => {
                let [high, low] = self.shift(op, [a_high, a], b);
                [low, high]
            }
            _ => [self.binary(op, a, b), self.binary(op, a_high, b_high)],
        })
    }

    /// The halves are in the direction of the shift: bits leave the first and enter the second.
    fn shift(&mut self, op: Binary, [first, second]: [Val; 2], count: Val) -> [Val; 2] {
        let half = self.bits(first);
        let (onward, back) = match op {
            ShiftLeft => (ShiftLeft, LogicalShiftRight),
            _ => (LogicalShiftRight, ShiftLeft),
        };
        let within = self.with(And, count, (half - 1).into());
        let moved = self.binary(op, first, within);
        // In two steps, since a shift by the whole width has no result.
        let rest = self.with(Xor, within, (half - 1).into());
        let crossing = self.with(back, first, 1);
        let crossing = match self.folder.dag.as_constant(within) {
            Some(0) => within,
            _ => self.binary(back, crossing, rest),
        };
        let kept = self.binary(onward, second, within);
        let filled = self.binary(Or, kept, crossing);

        let extension = if op == ArithmeticShiftRight { Extension::Sign } else { Extension::Zero };
        let emptied = self.fill(first, extension);
        let (far, zero) = (self.with(And, count, half.into()), self.folder.constant(0, half));
        let is_far = self.compare(NotEqual, far, zero);
        [self.select(is_far, emptied, moved), self.select(is_far, moved, filled)]
    }

    pub(super) fn compare(&mut self, op: Compare, left: Val, right: Val) -> Val {
        let unsigned = match op {
            Equal | NotEqual => op,
            SignedLess | UnsignedLess => UnsignedLess,
            SignedLessOrEqual | UnsignedLessOrEqual => UnsignedLessOrEqual,
            SignedGreater | UnsignedGreater => UnsignedGreater,
            SignedGreaterOrEqual | UnsignedGreaterOrEqual => UnsignedGreaterOrEqual,
            // An overflow flag depends on the width of its operands.
            _ => return self.folder.node(Op::Compare(op), &[left, right], 1),
        };
        match self.widths.action(self.bits(left)) {
            Action::Keep => self.folder.node(Op::Compare(op), &[left, right], 1),
            Action::Promote(wider) => {
                let extension = if op == unsigned { Extension::Zero } else { Extension::Sign };
                let [left, right] = [left, right].map(|it| self.extend(it, wider, extension));
                self.compare(op, left, right)
            }
            Action::Split => {
                let ([a, a_high], [b, b_high]) = (self.halves(left), self.halves(right));
                let (low, high) = (self.compare(unsigned, a, b), self.compare(op, a_high, b_high));
                match op {
                    Equal => self.binary(And, low, high),
                    NotEqual => self.binary(Or, low, high),
                    _ => {
                        let is_tie = self.compare(Equal, a_high, b_high);
                        self.select(is_tie, low, high)
                    }
                }
            }
        }
    }

    pub(super) fn select(&mut self, condition: Val, if_set: Val, if_clear: Val) -> Val {
        let bits = self.bits(if_set);
        match self.widths.action(bits) {
            Action::Keep => self.folder.node(Op::Select, &[condition, if_set, if_clear], bits),
            Action::Promote(wider) => {
                let [if_set, if_clear] = [if_set, if_clear].map(|it| self.promoted(it, wider));
                let wide = self.select(condition, if_set, if_clear);
                self.truncate(wide, bits)
            }
            Action::Split => {
                let (set, clear) = (self.halves(if_set), self.halves(if_clear));
                let halves = [0, 1].map(|half| self.select(condition, set[half], clear[half]));
                self.pair(halves)
            }
        }
    }
}
