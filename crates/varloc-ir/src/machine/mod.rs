//! Machine IR: functions of target instructions, as LLVM has them after instruction selection.
//!
//! Opcodes and registers are plain names here. The target crates give them their meaning.

mod frame;
mod instruction;

pub use frame::{EntryValue, FrameInfo, StackKind, StackObject, StackVariable};
pub use instruction::{
    Form, Instruction, InstructionFlags, MemoryBase, MemoryOperand, Operand, Register,
    RegisterFlags, Run,
};
pub use varloc_core::{BlockId, InstId, StackId};

use crate::{Constant, MdId, Span};
use std::borrow::Cow;
use varloc_core::IdVec;

/// A machine function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MachineFunction<'a> {
    /// The IR name.
    pub name: Cow<'a, str>,
    /// The index of its IR function in [`Module::functions`](crate::Module::functions).
    pub ir_function: Option<usize>,
    /// That function's `DISubprogram`.
    pub subprogram: Option<MdId>,
    /// The alignment as written: bytes, but a power of two's exponent before LLVM 10.
    pub alignment: Option<u64>,
    /// Whether it calls `setjmp` or the like.
    pub exposes_returns_twice: bool,
    /// Whether debug values refer to instructions rather than registers.
    pub debug_instr_ref: bool,
    /// The registers that hold arguments on entry.
    pub live_ins: Vec<&'a str>,
    /// Facts about the frame as a whole.
    pub frame: FrameInfo,
    /// The frame's objects, fixed ones first.
    pub stack: IdVec<StackId, StackObject<'a>>,
    /// Variables that live in the entry value of a register.
    pub entry_values: Vec<EntryValue<'a>>,
    /// The calls whose argument registers are known, in layout order.
    pub call_sites: Vec<CallSite<'a>>,
    /// Where numbered instructions' results went when those instructions were replaced.
    pub substitutions: Vec<Substitution>,
    /// The constant pool.
    pub constants: Vec<PoolEntry<'a>>,
    /// How jump table entries are encoded, such as `inline`.
    pub jump_table_kind: Option<&'a str>,
    /// The jump tables.
    pub jump_tables: Vec<JumpTable>,
    /// The blocks, in layout order.
    pub blocks: IdVec<BlockId, Block<'a>>,
    /// The instructions of all blocks, in layout order.
    pub instructions: IdVec<InstId, Instruction<'a>>,
    /// The arena behind [`operands`](Self::operands).
    pub operand_arena: Vec<Operand<'a>>,
    /// The arena behind [`memory_operands`](Self::memory_operands).
    pub memory_arena: Vec<MemoryOperand<'a>>,
    /// The function's YAML document.
    pub span: Span,
}

impl<'a> MachineFunction<'a> {
    /// An instruction's operands in LLVM's order: those before `=` come first.
    #[inline]
    pub fn operands(&self, instruction: InstId) -> &[Operand<'a>] {
        &self.operand_arena[self.instructions[instruction].operands.range()]
    }

    /// What an instruction is known to load and store.
    #[inline]
    pub fn memory_operands(&self, instruction: InstId) -> &[MemoryOperand<'a>] {
        &self.memory_arena[self.instructions[instruction].memory_operands.range()]
    }

    /// The instructions of a block.
    pub fn block_instructions(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + use<> {
        self.blocks[block].instructions.range().map(InstId::new)
    }

    /// The table that [`Operand::JumpTable`] names.
    pub fn jump_table(&self, number: u32) -> Option<&JumpTable> {
        self.jump_tables.iter().find(|table| table.number == number)
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Block<'a> {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// The name or number of the IR block that it was made from, as written.
    pub ir_name: Option<&'a str>,
    /// The alignment as written, like [`MachineFunction::alignment`].
    pub alignment: Option<u64>,
    /// Whether the unwinder enters it.
    pub landing_pad: bool,
    /// Whether its address is taken, by the IR, the back end or `asm goto`.
    pub address_taken: bool,
    /// Its successors; `None` where the file leaves them to be worked out from the branches.
    pub successors: Option<Vec<BlockId>>,
    /// The registers live on entry.
    pub live_ins: Vec<&'a str>,
    /// Its part of [`MachineFunction::instructions`].
    pub instructions: Run,
    /// From the start of its label to the end of its last `successors` or `liveins` line.
    pub header: Span,
}

/// The argument registers of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite<'a> {
    /// The call instruction.
    pub call: InstId,
    /// The arguments passed in registers.
    pub arguments: Vec<CallArgument<'a>>,
}

/// A register that carries all or part of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallArgument<'a> {
    /// The argument's position, from 0.
    pub index: u32,
    /// The register's name.
    pub register: &'a str,
}

/// An operand of the instruction with a given `debug-instr-number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstrRef {
    /// The instruction's number.
    pub instruction: u32,
    /// The operand's position.
    pub operand: u32,
}

/// A redirection of an [`InstrRef`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Substitution {
    /// What debug values refer to.
    pub from: InstrRef,
    /// Where that value is now defined.
    pub to: InstrRef,
    /// The target's index of the sub-register that holds it, or 0 for all of it.
    pub subregister: u32,
}

/// An entry of the constant pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolEntry<'a> {
    /// The `N` of `%const.N`.
    pub number: u32,
    /// The text of its value: an IR [`Constant`], or something of the target's own.
    pub value: Cow<'a, str>,
    /// Its alignment in bytes.
    pub alignment: Option<u64>,
}

impl PoolEntry<'_> {
    /// The value, if it is a constant of a scalar type.
    pub fn scalar(&self) -> Option<Constant<'_>> {
        Some(Constant::new(&self.value, self.value.find(' ')?)).filter(|it| it.bits().is_some())
    }
}

/// A jump table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JumpTable {
    /// The `N` of `%jump-table.N`.
    pub number: u32,
    /// The target of each entry.
    pub blocks: Vec<BlockId>,
}
