//! Finds a register by its name, which is done for every operand of every instruction.

use rustc_hash::FxHashMap;
use varloc_core::{Reg, RegisterFile};

pub(super) struct RegisterNames<'a> {
    /// By the name's bytes as one number.
    short: FxHashMap<u64, Reg>,
    long: FxHashMap<&'a str, Reg>,
}

impl<'a> RegisterNames<'a> {
    pub(super) fn new(registers: &'a RegisterFile) -> Self {
        let mut names = RegisterNames { short: FxHashMap::default(), long: FxHashMap::default() };
        for reg in registers.registers() {
            match packed(registers.name(reg)) {
                Some(number) => names.short.insert(number, reg),
                None => names.long.insert(registers.name(reg), reg),
            };
        }
        names
    }

    #[inline]
    pub(super) fn get(&self, name: &str) -> Option<Reg> {
        packed(name).map_or_else(|| self.long.get(name), |number| self.short.get(&number)).copied()
    }
}

#[inline]
fn packed(name: &str) -> Option<u64> {
    match *name.as_bytes() {
        [a, b] => Some(u16::from_be_bytes([a, b]).into()),
        [a, b, c] => Some(u32::from_be_bytes([1, a, b, c]).into()),
        [a, b, c, d] => Some(1 << 32 | u64::from(u32::from_be_bytes([a, b, c, d]))),
        _ => None,
    }
}
