//! The neutral view of an instruction.

use varloc_core::Reg;

/// An instruction after register allocation, with LLVM's opcode names and operand order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Instruction<'a> {
    /// The opcode's name.
    pub opcode: &'a str,
    /// The operands, results first.
    pub operands: &'a [Operand<'a>],
}

/// An operand of an [`Instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// A register that is written.
    Def(Reg),
    /// A register that is read.
    Use(Reg),
    /// A register that is written, or marked so, without being named in the encoding.
    ImplicitDef(Reg),
    /// A register that is read without being named in the encoding.
    ImplicitUse(Reg),
    /// A register operand that is left out.
    NoRegister,
    /// An immediate.
    Immediate(i64),
    /// The name of a symbol, or the text of inline assembly.
    Symbol(&'a str),
    /// A block of the same function.
    Block,
    /// What a call preserves.
    RegisterMask,
    /// Anything else.
    Other,
}

impl<'a> Instruction<'a> {
    /// An instruction with these operands.
    pub fn new(opcode: &'a str, operands: &'a [Operand<'a>]) -> Instruction<'a> {
        Instruction { opcode, operands }
    }

    /// The operand at this position, if it is a register named in the encoding.
    #[inline]
    pub fn register(&self, index: usize) -> Option<Reg> {
        match self.operands.get(index)? {
            Operand::Def(reg) | Operand::Use(reg) => Some(*reg),
            _ => None,
        }
    }

    /// The operand at this position, if it is an immediate.
    #[inline]
    pub fn immediate(&self, index: usize) -> Option<i64> {
        match self.operands.get(index)? {
            Operand::Immediate(value) => Some(*value),
            _ => None,
        }
    }

    /// Whether it is inline assembly that has one of these words, which are in lower case. A word
    /// that ends in `*` stands for all that start so.
    pub fn assembly_mentions(&self, words: &[&str]) -> bool {
        let ("INLINEASM" | "INLINEASM_BR", Some(Operand::Symbol(text))) =
            (self.opcode, self.operands.first())
        else {
            return false;
        };
        let text = text.replace("\\0A", " ").replace("\\09", " ").to_ascii_lowercase();
        text.split(|it: char| !it.is_ascii_alphanumeric() && !"._".contains(it)).any(|found| {
            words.iter().any(|word| {
                word.strip_suffix('*').map_or(found == *word, |it| found.starts_with(it))
            })
        })
    }

    /// Whether the opcode is one of those that LLVM has on every machine, which have no code and
    /// change nothing, whatever they claim to define.
    pub fn is_marker(&self) -> bool {
        matches!(
            self.opcode,
            "ANNOTATION_LABEL"
                | "ARITH_FENCE"
                | "BUNDLE"
                | "CFI_INSTRUCTION"
                | "EH_LABEL"
                | "FAKE_USE"
                | "GC_LABEL"
                | "IMPLICIT_DEF"
                | "JUMP_TABLE_DEBUG_INFO"
                | "KILL"
                | "LIFETIME_END"
                | "LIFETIME_START"
                | "LOCAL_ESCAPE"
                | "MEMBARRIER"
                | "PSEUDO_PROBE"
                | "RELOC_NONE"
        )
    }

    /// Every register that is written, or marked so.
    pub fn defs(&self) -> impl Iterator<Item = Reg> + use<'a> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Def(reg) | Operand::ImplicitDef(reg) => Some(*reg),
            _ => None,
        })
    }
}
