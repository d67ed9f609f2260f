//! Comparing an instruction of MIR with the code that an assembler made of it.
//!
//! A target compares all that the instruction's own bytes settle. Where the bytes name an address,
//! it says which, and the host, who knows the symbols and the other instructions, checks that.

use crate::{InstructionSet, Machine};
use smallvec::SmallVec;
use std::ops::Range;

/// An instruction as MIR writes it, without its implicit operands and register mask.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Written<'a, 'o> {
    /// The opcode's name.
    pub opcode: &'a str,
    /// The operands, results first.
    pub operands: &'o [Field<'a>],
}

impl<'a, 'o> Written<'a, 'o> {
    /// An instruction with these operands.
    pub fn new(opcode: &'a str, operands: &'o [Field<'a>]) -> Self {
        Written { opcode, operands }
    }
}

/// An operand of a [`Written`] instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    /// A register by its name in MIR, even one that the target's register file leaves out.
    Register {
        /// The name.
        name: &'a str,
        /// Whether the instruction writes it.
        is_def: bool,
    },
    /// A register operand that is left out.
    NoRegister,
    /// An immediate.
    Immediate(i64),
    /// An address that the assembler or the linker fills in.
    Address {
        /// What it is the address of.
        referent: Referent<'a>,
        /// The text inside `target-flags(…)`, which chooses the kind of relocation.
        flags: &'a str,
    },
}

impl<'a> Field<'a> {
    /// A register that is read.
    pub const fn register(name: &'a str) -> Self {
        Field::Register { name, is_def: false }
    }

    /// The immediate, if this is one.
    pub fn as_immediate(self) -> Option<i64> {
        if let Field::Immediate(value) = self { Some(value) } else { None }
    }

    /// What this is the address of, if it is an address.
    pub fn referent(self) -> Option<Referent<'a>> {
        if let Field::Address { referent, .. } = self { Some(referent) } else { None }
    }
}

/// What an address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent<'a> {
    /// A function or a global.
    Symbol {
        /// Its name in the IR, with MIR's escapes.
        name: &'a str,
        /// Bytes added to its address.
        offset: i64,
    },
    /// A block, by its place in the function.
    Block(u32),
    /// One of the blocks whose address the function takes.
    TakenBlock,
    /// An entry of the constant pool.
    Constant {
        /// The `N` of `%const.N`.
        number: u32,
        /// The text of the value that the pool lists under that number, if any.
        value: &'a str,
        /// Bytes added to its address.
        offset: i64,
    },
    /// A jump table.
    JumpTable {
        /// The `N` of `%jump-table.N`.
        number: u32,
        /// How many entries it has.
        entries: u32,
    },
    /// The block that an entry of a jump table leads to.
    Case {
        /// The table's number.
        table: u32,
        /// The entry, from 0.
        index: u32,
    },
    /// Something that MIR does not say enough of.
    Unknown,
}

/// A place in a function that an instruction names for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// An entry of a constant pool that lies in the code.
    Constant(u32),
    /// A jump table that lies in the code.
    JumpTable(u32),
    /// The program counter as the instruction with this number reads it, to add it to an address.
    Pc(u32),
    /// The same for a jump through a table of offsets.
    Dispatch(u32),
}

/// A place in a section that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Its offset in the section.
    pub offset: u64,
    /// Its ELF type.
    pub kind: u32,
    /// The index of its symbol.
    pub symbol: u32,
    /// The addend, if the entry has one, and otherwise 0.
    pub addend: i64,
}

/// Where an instruction is looked for. Offsets count from the start of the section.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    /// The section, up to the end of the function.
    pub code: &'a [u8],
    /// The end of the instruction before.
    pub at: u64,
    /// The section's relocations from there on, in order.
    pub relocations: &'a [Relocation],
    /// The function's encoding.
    pub set: InstructionSet,
    /// What the function is compiled for.
    pub machine: Machine<'a>,
    /// The function's `patchable-function-entry` attribute.
    pub entry_nops: Option<u32>,
}

impl<'a> Site<'a> {
    /// The start of some code that has no relocations.
    pub fn new(code: &'a [u8], set: InstructionSet, machine: Machine<'a>) -> Site<'a> {
        Site { code, at: 0, relocations: &[], set, machine, entry_nops: None }
    }

    /// The code from an offset on.
    pub fn code_from(&self, offset: u64) -> &'a [u8] {
        usize::try_from(offset).ok().and_then(|it| self.code.get(it..)).unwrap_or_default()
    }

    /// The relocation of the field at an offset.
    pub fn relocation(&self, offset: u64) -> Option<Relocation> {
        let reached = self.relocations.iter().take_while(|it| it.offset <= offset);
        reached.copied().find(|it| it.offset == offset)
    }
}

/// What [`Target::compare`](crate::Target::compare) finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison<'a> {
    /// The code is the instruction's, if its references are right.
    Same(Found<'a>),
    /// It is not.
    Different,
    /// The target does not know this opcode's code, whatever the site.
    Unknown,
}

impl<'a> From<Option<Found<'a>>> for Comparison<'a> {
    fn from(found: Option<Found<'a>>) -> Self {
        found.map_or(Comparison::Different, Comparison::Same)
    }
}

/// An instruction's code. Offsets count from the start of the section.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found<'a> {
    /// Its bytes, which may come after padding.
    pub bytes: Range<u64>,
    /// The bytes of padding that follow it.
    pub padding: u32,
    /// Whether the same instruction may have other bytes elsewhere, though it names no address.
    pub depends_on_place: bool,
    /// The label that it defines, and its offset.
    pub label: Option<(Label, u64)>,
    /// The addresses in it. Each relocation in its bytes must be in one of them.
    pub references: SmallVec<[Reference<'a>; 1]>,
    /// If its bytes are an IR constant that the host is to compare, the constant's text.
    pub constant: Option<&'a str>,
}

impl Found<'_> {
    /// No code so far, at an offset.
    pub fn at(offset: u64) -> Self {
        let references = SmallVec::new();
        Found {
            bytes: offset..offset,
            padding: 0,
            depends_on_place: false,
            label: None,
            references,
            constant: None,
        }
    }
}

/// The claim that `referent - anchor` is `symbol + offset`, in the bits of `mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference<'a> {
    /// What MIR names.
    pub referent: Referent<'a>,
    /// The label that the code counts from, if any.
    pub anchor: Option<Label>,
    /// The index of the relocation's symbol. Without one, it is the start of the section.
    pub symbol: Option<u32>,
    /// What the code and the relocation add to that.
    pub offset: i64,
    /// The bits that the code holds.
    pub mask: u64,
}

impl<'a> Reference<'a> {
    /// A whole address, with no anchor.
    pub fn new(referent: Referent<'a>, relocation: Option<Relocation>, offset: i64) -> Self {
        let symbol = relocation.map(|it| it.symbol);
        Reference { referent, anchor: None, symbol, offset, mask: u64::MAX }
    }
}

/// An address that a relocation puts in data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataAddress {
    /// The bytes that it takes.
    pub length: u32,
    /// What is added to the symbol.
    pub addend: i64,
    /// Whether the place's own address is subtracted.
    pub is_relative: bool,
}
