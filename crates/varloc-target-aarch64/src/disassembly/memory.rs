//! Decodes loads and stores.

use super::decode::Word;
use varloc_core::Reg;
use varloc_target::load_store::{Index, Memory, Operation, Operations};

/// The most that a store of vector structures writes.
const FOUR_VECTORS: u16 = 64;

impl Word<'_> {
    pub(super) fn load_or_store(self) -> Option<Operations> {
        Some(match self.field(27, 3) {
            0b101 => self.pair(),
            0b111 => self.single()?,
            // From a literal.
            0b011 if !self.has(24) => self.data(0).map(Operation::Def).into_iter().collect(),
            0b001 if self.has(26) => self.structures(),
            0b001 if !self.has(24) => self.exclusive(),
            _ => return None,
        })
    }

    fn data(self, low: u32) -> Option<Reg> {
        if self.has(26) { Some(self.vector(low)) } else { self.general(low) }
    }

    fn memory(self, offset: i64, bytes: u16) -> Memory {
        Memory { base: self.general_or_sp(5), index: Index::None, offset, bytes }
    }

    /// The transfer of the register in a field.
    fn transfer(self, low: u32, memory: Memory, loads: bool) -> Option<Operation> {
        if loads {
            return self.data(low).map(|to| Operation::Load { to, memory });
        }
        let bits = u32::from(memory.bytes) * 8;
        let from = self.data(low).and_then(|it| self.registers.low(it, bits));
        Some(Operation::Store { from, memory })
    }

    fn write_back(self, addend: i64) -> Operation {
        Operation::Add { to: self.general_or_sp(5), from: self.general_or_sp(5), addend }
    }

    fn pair(self) -> Operations {
        let bytes = 4 << if self.has(26) { self.field(30, 2) } else { self.field(31, 1) };
        let (step, is_after) = (i64::from(bytes), self.field(23, 2) == 0b01);
        let distance = self.signed(15, 7) * step;
        let first = if is_after { 0 } else { distance };
        let transfers = [(0, first), (10, first + step)]
            .map(|(low, offset)| self.transfer(low, self.memory(offset, bytes), self.has(22)));
        transfers
            .into_iter()
            .flatten()
            .chain(self.has(23).then(|| self.write_back(distance)))
            .collect()
    }

    fn single(self) -> Option<Operations> {
        let bytes = if self.has(26) && self.has(23) { 16 } else { 1 << self.field(30, 2) };
        let loads = self.has(22) || (!self.has(26) && self.has(23));
        let (mut memory, mut then) = (self.memory(0, bytes), None);
        match (self.has(24), self.has(21), self.field(10, 2)) {
            (true, ..) => memory.offset = i64::from(self.field(10, 12)) * i64::from(bytes),
            (_, false, mode) => {
                memory.offset = if mode == 0b01 { 0 } else { self.signed(12, 9) };
                then = self.has(10).then(|| self.write_back(self.signed(12, 9)));
            }
            (_, _, 0b10) => {
                let is_plain = self.field(12, 3) == 0b110;
                let index = self.general(16).filter(|_| is_plain);
                memory.index = index.map_or(Index::Unknown, Index::Register);
            }
            // An atomic operation.
            (_, _, 0b00) => {
                let old = self.general(0).map(Operation::Def);
                return Some(
                    [Operation::Store { from: None, memory }].into_iter().chain(old).collect(),
                );
            }
            _ => return None,
        }
        let is_prefetch = !self.has(26) && self.has(23) && bytes == 8;
        let transfer = self.transfer(0, memory, loads).filter(|_| !is_prefetch);
        Some(transfer.into_iter().chain(then).collect())
    }

    /// Exclusive and ordered accesses, and compare-and-swap.
    fn exclusive(self) -> Operations {
        let (is_ordered, is_double) = (self.has(23), self.has(21));
        let swaps = is_double && (is_ordered || !self.has(31));
        if self.has(22) && !swaps {
            let loaded = [self.general(0), self.general(10).filter(|_| is_double)];
            return loaded.into_iter().flatten().map(Operation::Def).collect();
        }
        let second = self.registers.general.get(self.field(16, 5) as usize + 1).copied();
        let written = [self.general(16), second.filter(|_| swaps && !is_ordered)];
        let store = Operation::Store { from: None, memory: self.memory(0, 16) };
        [store].into_iter().chain(written.into_iter().flatten().map(Operation::Def)).collect()
    }

    fn structures(self) -> Operations {
        let is_one = self.has(24) && !self.has(21) && !self.has(13);
        let numbers = (self.field(0, 5) as usize..).take(if is_one { 1 } else { 4 });
        let mut all: Operations = match self.has(22) {
            true => numbers.map(|it| Operation::Def(self.registers.vectors[it % 32])).collect(),
            false => {
                [Operation::Store { from: None, memory: self.memory(0, FOUR_VECTORS) }][..].into()
            }
        };
        all.extend(self.has(23).then(|| Operation::Def(self.general_or_sp(5))));
        all
    }
}
