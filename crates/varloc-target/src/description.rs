//! What a target says of an instruction.

use crate::{Instruction, Operand};
use smallvec::SmallVec;
use varloc_core::{Computation, Reg};

/// What an instruction does, and what its code looks like.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// All that it does to registers and memory, in order, but for what its register mask says.
    pub actions: SmallVec<[Action; 2]>,
    /// Where control goes.
    pub flow: Flow,
    /// Of a call: whether its operands say where the callee's address is stored, not what it is.
    pub calls_through_memory: bool,
    /// If present, the instruction does nothing unless this holds.
    pub condition: Option<Condition>,
    /// Whether it can change which conditions hold.
    pub sets_conditions: bool,
    /// What it tests: for its own branch, or else for the branches that read its conditions.
    pub tests: Option<Equality>,
    /// For a branch on such a test: whether it is taken when the two are equal, or when they are not.
    pub taken_if_equal: Option<bool>,
    /// Whether a debugger can find it partly done while the program counter is still at its start,
    /// as with a repeated string instruction.
    pub is_resumable: bool,
    /// Of inline assembly: whether it may push, pop or call. It leaves the stack pointer and the
    /// scratch registers as it found them, but they may hold anything meanwhile.
    pub uses_stack: bool,
    /// A register that it overwrites before its last byte, although it counts as one instruction.
    pub scratch: Option<Reg>,
    /// Whether it gives the stack pointer a new value by adding a register, rather than by rounding.
    pub allocates_by_register: bool,
    /// Whether it is sure to write no memory unless its actions say so. No value is read back from
    /// memory across any other instruction.
    pub keeps_memory: bool,
    /// Its code.
    pub layout: Layout,
}

impl Description {
    /// One instruction that does nothing.
    pub fn nothing() -> Description {
        Description {
            actions: SmallVec::new(),
            flow: Flow::Next,
            calls_through_memory: false,
            condition: None,
            sets_conditions: false,
            tests: None,
            taken_if_equal: None,
            is_resumable: false,
            uses_stack: false,
            scratch: None,
            allocates_by_register: false,
            keeps_memory: false,
            layout: Layout::Unknown,
        }
    }

    /// What is safe to assume from the operands alone: each def gets a new value, memory may be
    /// written, and an instruction with a register mask is a call.
    pub fn opaque(instruction: &Instruction<'_>) -> Description {
        let mut actions: SmallVec<_> = instruction.defs().map(Action::Def).collect();
        actions.push(Action::StoreElsewhere);
        let is_call = instruction.operands.contains(&Operand::RegisterMask);
        let flow = if is_call { Flow::Call } else { Flow::Next };
        Description { actions, flow, sets_conditions: true, ..Description::nothing() }
    }
}

/// The value that an instruction gives its one result, from the registers as it finds them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Computed {
    /// The register written. Its bits above the value's are not known.
    pub to: Reg,
    /// The value.
    pub value: Computation<Reg>,
}

impl Computed {
    /// This register gets this value.
    pub fn new(to: Reg, value: Computation<Reg>) -> Computed {
        Computed { to, value }
    }
}

/// One step of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The register gets a new value.
    Def(Reg),
    /// `to = from + addend`, wrapping; a move if the addend is 0. If `to` is wider, the rest of it
    /// gets a new value.
    Add {
        /// The register written.
        to: Reg,
        /// The register read.
        from: Reg,
        /// The constant.
        addend: i32,
    },
    /// The register gets a constant.
    Constant {
        /// The register written.
        to: Reg,
        /// Its new value.
        value: u64,
    },
    /// Each bit of the register follows from the same bit of two inputs, as they were before the
    /// instruction. A GPU target reports this for the operations on its lane masks.
    Bitwise {
        /// The register written.
        to: Reg,
        /// The registers read; `None` for an input that may be anything.
        inputs: [Option<Reg>; 2],
        /// The operation.
        table: TruthTable,
    },
    /// The whole register is read from memory.
    Load {
        /// The register written.
        to: Reg,
        /// The first byte read.
        address: Address,
    },
    /// The whole register is written to memory.
    Store {
        /// The register read.
        from: Reg,
        /// The first byte written.
        address: Address,
    },
    /// Memory is written, but not from a register.
    Update {
        /// The first byte written.
        address: Address,
        /// Their number.
        bytes: u8,
        /// What they then hold.
        change: Change,
    },
    /// Memory may be written at an address that only the instruction's memory operands give.
    StoreElsewhere,
}

impl Action {
    /// The register that gets a value.
    pub fn written(&self) -> Option<Reg> {
        match *self {
            Action::Def(to)
            | Action::Add { to, .. }
            | Action::Constant { to, .. }
            | Action::Bitwise { to, .. }
            | Action::Load { to, .. } => Some(to),
            Action::Store { .. } | Action::Update { .. } | Action::StoreElsewhere => None,
        }
    }
}

/// What an [`Action::Update`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Writes a new value.
    Unknown,
    /// Writes this constant, sign-extended.
    Set(i32),
    /// Adds this constant, wrapping.
    Add(i32),
}

/// A function of two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TruthTable([[bool; 2]; 2]);

impl TruthTable {
    /// The table of this function.
    pub fn of(function: impl Fn(bool, bool) -> bool) -> TruthTable {
        TruthTable([false, true].map(|a| [false, true].map(|b| function(a, b))))
    }

    /// The result, if it is the same whatever the inputs that are not known may be.
    pub fn apply(self, inputs: [Option<bool>; 2]) -> Option<bool> {
        let [a, b] = inputs.map(|bit| [bit.unwrap_or(false), bit.unwrap_or(true)].map(usize::from));
        let first = self.0[a[0]][b[0]];
        a.iter().all(|&a| b.iter().all(|&b| self.0[a][b] == first)).then_some(first)
    }
}

/// That a register, as an instruction leaves it, equals a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Equality {
    /// The register.
    pub reg: Reg,
    /// The constant, which is sign-extended to the register's width.
    pub value: i32,
}

/// A register plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The register.
    pub base: Reg,
    /// The constant, in bytes.
    pub offset: i32,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// To the next instruction, or to a block that an operand names.
    Next,
    /// Elsewhere in the function.
    Jump,
    /// To a callee, and back.
    Call,
    /// To a callee that returns in this function's stead.
    TailCall,
    /// Out of the function.
    Return,
}

/// A predicate, in the target's own numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

/// What an instruction puts in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Nothing.
    Empty,
    /// One instruction that matches the pattern.
    One(Pattern),
    /// One instruction, unless the opcode is a pseudo-instruction that the target does not know.
    Unknown,
    /// Exactly this many instructions.
    Several(u32),
    /// As many instructions as [`Target::compare`](crate::Target::compare) finds.
    Sequence,
    /// This many instructions and then any number of bytes, as inline assembly does.
    AtLeast(u32),
    /// Bytes that are never run.
    Data {
        /// Their number.
        bytes: u32,
        /// The first is aligned to this many bytes.
        alignment: u32,
    },
}

/// The bits that an instruction's [word](crate::Decoded::word) must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pattern {
    /// The bits that matter.
    pub mask: u32,
    /// Their values.
    pub bits: u32,
}

impl Pattern {
    /// Whether a word has those bits.
    pub fn matches(self, word: u32) -> bool {
        word & self.mask == self.bits
    }
}
