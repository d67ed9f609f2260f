//! Extracts a bit range from a term by narrowing the terms that it is computed from.
//!
//! This removes needless masks, shortens chains of conversions, and computes a wide value word by
//! word without typed operations.

use super::term::{Term, TermId, Terms};
use crate::BinaryOp::{self, And, Lt, Minus, Mul, Plus, Shl, Shr};
use crate::Signedness::{Signed, Unsigned};

impl Terms {
    /// The `bits` of a term from bit `offset` up, all of which it has.
    pub(super) fn slice(&mut self, id: TermId, offset: u32, bits: u32) -> TermId {
        if bits == self.bits(id) {
            return id;
        }
        if let Some(value) = self.value(id) {
            return self.constant(value >> offset, bits);
        }
        if let Some(&known) = self.slices.get(&(id, offset, bits)) {
            return known;
        }
        let slice = self
            .narrow(id, offset, bits)
            .unwrap_or_else(|| self.add(Term::Slice(id, offset), bits));
        self.slices.insert((id, offset, bits), slice);
        slice
    }

    fn narrow(&mut self, id: TermId, offset: u32, bits: u32) -> Option<TermId> {
        // Within a word, one shift of the result is cheaper than one of each side.
        let word = self.dialect.address_bits;
        let distributes = offset == 0 || self.bits(id) > word;
        Some(match self.term(id) {
            Term::Slice(inner, first) => self.slice(inner, first + offset, bits),
            Term::Extend(inner, signedness) => {
                let width = self.bits(inner);
                if offset >= width && signedness == Unsigned {
                    return Some(self.constant(0, bits));
                }
                let offset = offset.min(width - 1);
                let kept = self.slice(inner, offset, bits.min(width - offset));
                self.resize(kept, bits, signedness)
            }
            Term::Not(inner) if distributes => {
                let inner = self.slice(inner, offset, bits);
                self.not(inner)
            }
            Term::Binary(Shl, inner, count) => {
                let count = self.value(count).filter(|&count| count < self.bits(id).into())? as u32;
                if count <= offset {
                    self.slice(inner, offset - count, bits)
                } else if count >= offset + bits {
                    self.constant(0, bits)
                } else {
                    let inner = self.slice(inner, 0, bits);
                    self.with_constant(Shl, inner, (count - offset).into())
                }
            }
            Term::Binary(op, a, b) if distributes && op.is_bitwise() => {
                self.on_slices(op, a, b, offset, bits)
            }
            Term::Binary(op, a, b) if offset == 0 && op.is_modular() => {
                self.on_slices(op, a, b, 0, bits)
            }
            Term::Binary(op @ (Plus | Minus), a, b) if distributes => {
                let (smaller, larger) = if op == Plus { (id, a) } else { (a, b) };
                let carry = self.on_slices(Lt, smaller, larger, 0, offset);
                let carry = self.resize(carry, bits, Unsigned);
                let high = self.on_slices(op, a, b, offset, bits);
                self.binary(op, high, carry, Signed)
            }
            Term::Binary(Mul, a, b)
                if !self.dialect.has_types()
                    && self.bits(id) > word
                    && offset + bits <= 2 * word
                    && offset >= word =>
            {
                let high = self.high_product(a, b);
                self.slice(high, offset - word, bits)
            }
            _ => return None,
        })
    }

    /// The second word of a product, from products of half words.
    fn high_product(&mut self, a: TermId, b: TermId) -> TermId {
        let (word, half) = (self.dialect.address_bits, self.dialect.address_bits / 2);
        let mut part = |id, offset, bits: u32| {
            let part = self.slice(id, offset, bits.min(self.bits(id) - offset));
            self.resize(part, word, Unsigned)
        };
        let [[a0, a1, a_low, a_high], [b0, b1, b_low, b_high]] = [a, b].map(|id| {
            [part(id, 0, half), part(id, half, half), part(id, 0, word), part(id, word, word)]
        });
        let [low, left, right, high, by_a, by_b] =
            [(a0, b0), (a1, b0), (a0, b1), (a1, b1), (a_high, b_low), (a_low, b_high)]
                .map(|(x, y)| self.binary(Mul, x, y, Unsigned));
        let carried = self.with_constant(Shr, low, half.into());
        let left = self.binary(Plus, left, carried, Unsigned);
        let carried = self.with_constant(And, left, crate::bits::mask(half));
        let right = self.binary(Plus, right, carried, Unsigned);
        let [left, right] = [left, right].map(|sum| self.with_constant(Shr, sum, half.into()));
        [left, right, by_a, by_b]
            .into_iter()
            .fold(high, |sum, part| self.binary(Plus, sum, part, Unsigned))
    }

    fn on_slices(&mut self, op: BinaryOp, a: TermId, b: TermId, offset: u32, bits: u32) -> TermId {
        let (a, b) = (self.slice(a, offset, bits), self.slice(b, offset, bits));
        self.binary(op, a, b, Unsigned)
    }
}
