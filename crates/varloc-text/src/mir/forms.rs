//! A cache of instructions. Many repeat a recent one except for their
//! source location and memory operands, and those are copied rather than parsed again.

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use varloc_core::{IdVec, define_id};
use varloc_ir::Span;
use varloc_ir::machine::{Form, Instruction, InstructionFlags, Operand, Run};

/// One thread's cache of opcodes with their operands.
pub(super) struct Forms<'a> {
    numbers: FxHashMap<&'a [u8], Number>,
    known: IdVec<Number, Known<'a>>,
    operands: Vec<Operand<'a>>,
    annotation: Finder<'static>,
    memory: Finder<'static>,
}

define_id! {
    pub(super) struct Number;
}

struct Known<'a> {
    form: Form,
    opcode: &'a str,
    flags: InstructionFlags,
    operands: Run,
    /// The function that last had it, and the operands there.
    last: (Span, Run),
}

impl<'a> Forms<'a> {
    pub(super) fn new() -> Self {
        Forms {
            numbers: FxHashMap::default(),
            known: IdVec::default(),
            operands: Vec::new(),
            annotation: Finder::new("debug-"),
            memory: Finder::new(":: ("),
        }
    }

    /// Forgets all forms if there are too many.
    pub(super) fn trim(&mut self) {
        if self.known.len() > Form::MOST_CACHED {
            self.numbers =
                FxHashMap::with_capacity_and_hasher(Form::MOST_CACHED, Default::default());
            self.known = Vec::with_capacity(2 * Form::MOST_CACHED).into();
            self.operands.clear();
        }
    }

    /// The start of a text, up to and including the first byte after what seem to be its operands.
    /// For a debug value, that is the start of its metadata.
    #[inline]
    pub(super) fn head(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let line = &text[..memchr::memchr2(b'!', b'\n', text)?];
        let end = match line.strip_suffix(b"debug-location ") {
            _ if text.starts_with(b"DBG_") => line.len(),
            Some(rest) => before_number(rest).unwrap_or(rest).len(),
            None => {
                let end = self.annotation.find(line).or_else(|| self.memory.find(line));
                end.unwrap_or(line.len())
            }
        };
        Some(&text[..=end])
    }

    #[inline]
    pub(super) fn find(&self, head: &[u8]) -> Option<Number> {
        self.numbers.get(head).copied()
    }

    /// Gives an instruction the opcode and the flags of a form, and adds the operands to an arena.
    #[inline]
    pub(super) fn repeat(
        &self,
        number: Number,
        instruction: &mut Instruction<'a>,
        arena: &mut Vec<Operand<'a>>,
    ) {
        let known = &self.known[number];
        (instruction.opcode, instruction.flags) = (known.opcode, known.flags);
        arena.extend_from_slice(&self.operands[known.operands.range()]);
    }

    /// Gives an instruction its form. Returns whether it also got the operands of an earlier one.
    #[inline]
    pub(super) fn share(
        &mut self,
        number: Number,
        function: Span,
        instruction: &mut Instruction<'a>,
    ) -> bool {
        let Known { form, last, .. } = &mut self.known[number];
        let is_repeat = last.0 == function;
        if !is_repeat {
            *last = (function, instruction.operands);
        }
        (instruction.form, instruction.operands) = (Some(*form), last.1);
        is_repeat
    }

    /// Keeps an instruction if its operands mean the same in every function.
    pub(super) fn add(
        &mut self,
        head: &'a [u8],
        (form, opcode, flags): (Form, &'a str, InstructionFlags),
        operands: &[Operand<'a>],
    ) -> Option<Number> {
        let is_local = |it: &Operand<'_>| {
            matches!(it, Operand::Block(_) | Operand::Stack(_) | Operand::Metadata(_))
        };
        if operands.iter().any(is_local) {
            return None;
        }
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        let operands = Run::new(start..self.operands.len());
        let number =
            self.known.push(Known { form, opcode, flags, operands, last: Default::default() });
        self.numbers.insert(head, number);
        Some(number)
    }
}

/// The text without the instruction's number that it ends in.
#[inline]
fn before_number(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_suffix(b", ")?;
    text[..=text.iter().rposition(|it| !it.is_ascii_digit())?].strip_suffix(b"debug-instr-number ")
}
