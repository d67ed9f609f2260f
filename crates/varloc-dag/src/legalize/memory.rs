//! Legalizes loads and stores at widths that the target lacks. Halves are accessed in address
//! order.

use super::{Action, Legalizer};
use crate::node::{Shape, Val};
use crate::{Access, Extension, Op, Type, Value};

impl<T: Clone> Legalizer<'_, T> {
    /// The value and the chain.
    pub(super) fn load(
        &mut self,
        access: Access,
        extension: Extension,
        bits: u32,
        address: Val,
        mut chain: Val,
    ) -> [Val; 2] {
        match self.widths.action(bits) {
            Action::Keep => {
                let types = [Type::Int(bits), Type::Chain];
                let shape = Shape::new(Op::Load(access, extension), &[address, chain], &types);
                let value = self.folder.dag.intern(shape, self.folder.order);
                [value, Value::new(value.node, 1)]
            }
            Action::Promote(wider) => {
                let [wide, chain] = self.load(access, extension, wider, address, chain);
                [self.truncate(wide, bits), chain]
            }
            Action::Split if access.bits() <= bits / 2 => {
                let [low, chain] = self.load(access, extension, bits / 2, address, chain);
                [self.extend(low, bits, extension), chain]
            }
            Action::Split => {
                let mut halves = [chain; 2];
                for (half, part) in self.parts(access, bits) {
                    [halves[half], chain] = self.load(part, extension, bits / 2, address, chain);
                }
                [self.pair(halves), chain]
            }
        }
    }

    pub(super) fn store(&mut self, access: Access, value: Val, address: Val, chain: Val) -> Val {
        let bits = self.bits(value);
        match self.widths.action(bits) {
            Action::Promote(wider)
                if self.folder.dag.parts(value).0 == Op::Truncate
                    || access.bits() > wider / 2 && !self.widths.has(wider) =>
            {
                let wide = self.promoted(value, wider);
                self.store(access, wide, address, chain)
            }
            Action::Split if access.bits() <= bits / 2 => {
                let low = self.truncate(value, bits / 2);
                self.store(access, low, address, chain)
            }
            Action::Split => {
                let halves = self.halves(value);
                let parts = self.parts(access, bits).into_iter();
                parts.fold(chain, |chain, (half, part)| {
                    self.store(part, halves[half], address, chain)
                })
            }
            // A narrow value that comes from an opaque node can be stored as it is.
            Action::Keep | Action::Promote(_) => {
                let shape = Shape::new(Op::Store(access), &[value, address, chain], &[Type::Chain]);
                self.folder.dag.intern(shape, self.folder.order)
            }
        }
    }

    /// The memory of each half of a value, and whether that is half 0 or half 1.
    fn parts(&self, access: Access, bits: u32) -> [(usize, Access); 2] {
        let sizes = [bits / 16, access.bytes - bits / 16];
        let [first, second] = if self.folder.dag.big_endian { [1, 0] } else { [0, 1] };
        let after = Access {
            bytes: sizes[second],
            offset: access.offset.saturating_add(sizes[first]),
            align: access.align.min(1 << sizes[first].trailing_zeros()),
            ..access
        };
        [(first, Access { bytes: sizes[first], ..access }), (second, after)]
    }
}
