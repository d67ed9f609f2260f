//! Addresses for code that has none yet.
//!
//! Each instruction is given three made-up bytes. Ranges are placed among those, and the end of
//! each then becomes a label on a real instruction.

use varloc_core::{BlockId, InstId};
use varloc_ir::machine::InstructionFlags;
use varloc_llvm::mir::Function;
use varloc_machine::{CodeMap, Role};
use varloc_target::Layout;

/// Enough to tell an instruction's second byte from its last.
const BYTES: u64 = 3;

/// An address, as a label and a distance from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Point {
    pub(crate) inst: InstId,
    /// Whether the label is after the instruction, rather than before it.
    pub(crate) is_after: bool,
    pub(crate) bytes: i8,
}

pub(crate) struct Addresses {
    /// The instructions that take up room.
    slots: Vec<Slot>,
    /// Where each section but the first starts. No range may run from one into another.
    pub(crate) sections: Vec<u64>,
}

struct Slot {
    inst: InstId,
    /// Whether a range that starts here takes in any padding after the code before it.
    follows_code: bool,
    may_be_empty: bool,
}

impl Addresses {
    pub(crate) fn new(function: &Function<'_>, section_starts: &[BlockId]) -> (Addresses, CodeMap) {
        let mut all = Addresses { slots: Vec::new(), sections: Vec::new() };
        let (mut bytes, mut follows_code) = (Vec::with_capacity(function.code().len()), false);
        for (block, _) in function.mir.blocks.iter() {
            if section_starts.binary_search(&block).is_ok() && !all.slots.is_empty() {
                all.sections.push(all.size());
                follows_code = false;
            }
            for inst in function.mir.block_instructions(block) {
                let (described, start) = (&function.code()[inst], all.size() as u32);
                if described.layout == Layout::Empty {
                    bytes.push(Some(start..start));
                    continue;
                }
                // A linker that shortens an instruction moves a label inside it to before it.
                let may_be_empty = function.context.target.abi().linker_relaxes
                    || !matches!(described.layout, Layout::Several(1..) | Layout::AtLeast(1..));
                all.slots.push(Slot { inst, follows_code, may_be_empty });
                // The printer puts no label inside a bundle.
                let flags = function.mir.instructions[inst].flags;
                let is_certain = !flags.contains(InstructionFlags::BUNDLED)
                    && !flags.contains(InstructionFlags::BUNDLE_HEADER);
                bytes.push(is_certain.then_some(start..all.size() as u32));
                follows_code = is_certain && described.role == Role::Code;
            }
        }
        let size = all.size() as u32;
        (all, CodeMap { bytes: bytes.into(), size })
    }

    pub(crate) fn size(&self) -> u64 {
        self.slots.len() as u64 * BYTES
    }

    /// The instruction at an address.
    pub(crate) fn instruction(&self, address: u64) -> Option<InstId> {
        Some(self.slots.get((address / BYTES) as usize)?.inst)
    }

    /// The point of a range's first byte.
    pub(crate) fn start(&self, address: u64) -> Option<Point> {
        let Slot { inst, follows_code, may_be_empty } =
            *self.slots.get((address / BYTES) as usize)?;
        match address % BYTES {
            0 if follows_code => self.end(address),
            0 => Some(Point { inst, is_after: false, bytes: 0 }),
            // What holds inside an instruction holds at its start, too.
            1 => Some(Point { inst, is_after: false, bytes: (!may_be_empty).into() }),
            _ => Some(Point { inst, is_after: true, bytes: -1 }),
        }
    }

    /// The point after a range's last byte.
    pub(crate) fn end(&self, address: u64) -> Option<Point> {
        if !address.is_multiple_of(BYTES) {
            return self.start(address);
        }
        Some(Point { inst: self.instruction(address.checked_sub(1)?)?, is_after: true, bytes: 0 })
    }
}
