//! Machine instructions and their operands.

use super::{BlockId, InstrRef, StackId};
use crate::{Constant, Escaped, MdId, Span};
use std::ops::{BitOr, BitOrAssign, Range};

/// A run of entries in one of a function's tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    start: u32,
    end: u32,
}

impl Run {
    /// The run over a range, whose ends must fit 32 bits.
    pub fn new(range: Range<usize>) -> Run {
        Run { start: range.start as u32, end: range.end as u32 }
    }

    /// The run as an index into its table.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

varloc_core::define_id! {
    /// Identifies an opcode with its operands, so that results computed from those can be cached.
    /// Equal instructions may have different forms.
    pub struct Form;
}

impl Form {
    /// A table of forms is emptied when it has more than this. One that outgrows the processor's
    /// cache takes longer to search than an instruction takes to work out again.
    pub const MOST_CACHED: usize = 1024;
}

/// A machine instruction. Its function holds its operands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Instruction<'a> {
    /// The opcode's name.
    pub opcode: &'a str,
    /// Instructions of one file that have the same form have equal opcodes and operands.
    pub form: Option<Form>,
    /// Its flags.
    pub flags: InstructionFlags,
    /// Its part of the operand arena.
    pub operands: Run,
    /// Its part of the memory operand arena.
    pub memory_operands: Run,
    /// Its `DILocation`.
    pub debug_location: Option<MdId>,
    /// The number by which `DBG_INSTR_REF` refers to it.
    pub debug_instr_number: Option<u32>,
    /// Its text, without indentation or line ending.
    pub span: Span,
}

macro_rules! flags {
    ($(#[$attribute:meta])* $type:ident { $($(#[$doc:meta])* $name:ident = $bit:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $type(u16);

        impl $type {
            $($(#[$doc])* pub const $name: Self = Self(1 << $bit);)*

            /// Whether every flag of `other` is set.
            #[inline]
            pub fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }
        }

        impl BitOr for $type {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl BitOrAssign for $type {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}

flags! {
    /// The flags of an [`Instruction`].
    InstructionFlags {
        /// It is part of the prologue.
        FRAME_SETUP = 0,
        /// It is part of an epilogue.
        FRAME_DESTROY = 1,
        /// It opens a bundle. Usually it is a `BUNDLE`, which sums up its members' operands.
        BUNDLE_HEADER = 2,
        /// It is inside a bundle's braces.
        BUNDLED = 3,
        /// It is a meta instruction: its opcode is one of LLVM's own that emit no code.
        MARKER = 4,
        /// It is a debug instruction: its opcode starts with `DBG_`.
        DEBUG = 5,
    }
}

flags! {
    /// The flags of a [`Register`] operand.
    RegisterFlags {
        /// It is written.
        DEF = 0,
        /// It is not encoded in the instruction.
        IMPLICIT = 1,
        /// The value written is never read.
        DEAD = 2,
        /// This is the last read.
        KILLED = 3,
        /// The value read does not matter.
        UNDEF = 4,
        /// It reads a value written earlier in the same bundle.
        INTERNAL = 5,
        /// It is written before the other operands are read.
        EARLY_CLOBBER = 6,
        /// It is a virtual register.
        VIRTUAL = 7,
    }
}

/// A register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register<'a> {
    text: &'a str,
    name_length: u32,
    /// How the instruction uses it.
    pub flags: RegisterFlags,
}

impl<'a> Register<'a> {
    /// A register spelled `name` or `name.subregister`, without its sigil.
    #[inline]
    pub fn new(text: &'a str, flags: RegisterFlags) -> Self {
        let name_length = text.bytes().position(|byte| byte == b'.').unwrap_or(text.len());
        Register { text, name_length: name_length as u32, flags }
    }

    /// The name, such as `r0`.
    #[inline]
    pub fn name(self) -> &'a str {
        &self.text[..self.name_length as usize]
    }

    /// The name of the sub-register index, such as `sub_32bit`.
    pub fn subregister(self) -> Option<&'a str> {
        self.text.get(self.name_length as usize + 1..)
    }

    /// Whether the instruction writes it.
    #[inline]
    pub fn is_def(self) -> bool {
        self.flags.contains(RegisterFlags::DEF)
    }

    /// Whether it is not encoded in the instruction.
    #[inline]
    pub fn is_implicit(self) -> bool {
        self.flags.contains(RegisterFlags::IMPLICIT)
    }
}

/// An operand of a machine instruction. Target flags are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand<'a> {
    /// A register.
    Register(Register<'a>),
    /// `$noreg`, or `_` in older files.
    NoRegister,
    /// An immediate.
    Immediate(i64),
    /// An integer of any width or a float, with its type.
    Typed(Constant<'a>),
    /// A block of this function.
    Block(BlockId),
    /// The address of a global or a function.
    Global {
        /// The IR name.
        name: Escaped<'a>,
        /// Bytes added to the address.
        offset: i64,
    },
    /// A symbol that the IR does not have, or the text of inline assembly.
    External(Escaped<'a>),
    /// One of the target's masks of registers that a call preserves, such as `csr_aapcs`.
    RegisterMask(&'a str),
    /// The registers that a call preserves; see [`Operand::preserved_registers`].
    CustomRegisterMask(&'a str),
    /// A metadata node.
    Metadata(MdId),
    /// An object of the frame.
    Stack(StackId),
    /// An entry of the constant pool, by number.
    ConstantPool(u32),
    /// A jump table, by number.
    JumpTable(u32),
    /// An assembler label.
    McSymbol(Escaped<'a>),
    /// The whole operand of a `CFI_INSTRUCTION`, such as `offset $lr, -4`.
    Cfi(&'a str),
    /// A value by the instruction that defines it.
    InstrRef(InstrRef),
    /// Anything else, as text.
    Other(&'a str),
}

impl<'a> Operand<'a> {
    /// The register, if this is one.
    #[inline]
    pub fn as_register(self) -> Option<Register<'a>> {
        match self {
            Operand::Register(register) => Some(register),
            _ => None,
        }
    }

    /// The immediate, if this is one.
    #[inline]
    pub fn as_immediate(self) -> Option<i64> {
        match self {
            Operand::Immediate(value) => Some(value),
            _ => None,
        }
    }

    /// The node, if this is metadata.
    #[inline]
    pub fn as_metadata(self) -> Option<MdId> {
        match self {
            Operand::Metadata(id) => Some(id),
            _ => None,
        }
    }

    /// The names in a custom register mask; nothing for any other operand.
    pub fn preserved_registers(self) -> impl Iterator<Item = &'a str> {
        let list = if let Operand::CustomRegisterMask(list) = self { list } else { "" };
        list.split([',', ' ', '$', '%']).filter(|name| !name.is_empty())
    }
}

/// A memory access that an instruction makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryOperand<'a> {
    /// Whether it reads.
    pub load: bool,
    /// Whether it writes.
    pub store: bool,
    /// Whether it is volatile.
    pub volatile: bool,
    /// Whether it is atomic.
    pub atomic: bool,
    /// Its size in bytes, if known.
    pub size: Option<u64>,
    /// What the address is based on.
    pub base: MemoryBase<'a>,
    /// Bytes from that base.
    pub offset: i64,
}

/// What the address of a [`MemoryOperand`] is based on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryBase<'a> {
    /// Nothing is said.
    #[default]
    Unknown,
    /// An object of the frame.
    Object(StackId),
    /// `stack`: the stack pointer, as for outgoing arguments.
    Stack,
    /// An IR value, as text: `%ir.p`, `@table` or a quoted constant.
    Value(&'a str),
    /// Memory that never changes: the constant pool, a jump table or the GOT.
    Constant,
}
