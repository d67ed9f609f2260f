//! Remembers the instructions read so far. Three in four repeat an earlier one but for their
//! source location and memory operands, and those are copied rather than read again.

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_ir::machine::{Form, InstructionFlags, Operand};

/// One thread's memory of opcodes with their operands.
pub(super) struct Forms<'a> {
    known: FxHashMap<&'a [u8], Known<'a>>,
    operands: Vec<Operand<'a>>,
    annotation: Finder<'static>,
    memory: Finder<'static>,
}

#[derive(Clone)]
pub(super) struct Known<'a> {
    pub(super) form: Form,
    pub(super) opcode: &'a str,
    pub(super) flags: InstructionFlags,
    operands: Range<usize>,
}

impl<'a> Forms<'a> {
    pub(super) fn new() -> Self {
        Forms {
            known: FxHashMap::default(),
            operands: Vec::new(),
            annotation: Finder::new("debug-"),
            memory: Finder::new(":: ("),
        }
    }

    /// The start of a text, up to and including the first byte after what seem to be its operands.
    #[inline]
    pub(super) fn head(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let line = &text[..memchr::memchr(b'\n', text)?];
        let end = self.annotation.find(line).or_else(|| self.memory.find(line));
        Some(&text[..=end.unwrap_or(line.len())])
    }

    #[inline]
    pub(super) fn get(&self, head: &[u8]) -> Option<(&Known<'a>, &[Operand<'a>])> {
        self.known.get(head).map(|known| (known, &self.operands[known.operands.clone()]))
    }

    /// Returns whether the operands mean the same in every function, and so are kept.
    pub(super) fn add(
        &mut self,
        head: &'a [u8],
        (form, opcode, flags): (Form, &'a str, InstructionFlags),
        operands: &[Operand<'a>],
    ) -> bool {
        let is_local = |it: &Operand<'_>| {
            matches!(it, Operand::Block(_) | Operand::Stack(_) | Operand::Metadata(_))
        };
        if operands.iter().any(is_local) {
            return false;
        }
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.known
            .insert(head, Known { form, opcode, flags, operands: start..self.operands.len() });
        true
    }
}
