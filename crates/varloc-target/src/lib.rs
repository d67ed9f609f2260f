//! What a target supplies to varloc: its registers, its frames, and what each instruction does.
//!
//! A host shows a target an [`Instruction`] and gets back a [`Description`] in terms that are the
//! same for every machine. No opcode or register name is known outside a target's own crate.
//!
//! ```
//! use varloc_core::RegisterFile;
//! use varloc_target::{Action, Description, Instruction, Operand};
//!
//! let mut registers = RegisterFile::new(32);
//! let (a, b) = (registers.add("a", 32, Some(0)), registers.add("b", 32, Some(1)));
//!
//! // All that is safe to say of an opcode that the target knows nothing of.
//! let operands = [Operand::Def(a), Operand::Use(b)];
//! let description = Description::opaque(&Instruction::new("frobnicate", &operands));
//! assert_eq!(description.actions[..], [Action::Def(a), Action::StoreElsewhere]);
//! ```

mod assembly;
mod code;
mod description;
mod disassembly;
mod downward;
mod frame;
mod instruction;
pub mod load_store;
mod machine;
mod relocation;

pub use code::{
    Comparison, DataAddress, Field, Found, Label, Reference, Referent, Relocation, Site, Written,
};
pub use description::{
    Action, Address, Change, Computed, Condition, Description, Equality, Flow, Layout, Pattern,
    TruthTable,
};
pub use disassembly::{
    CallingConvention, DecodedInstruction, Disassembler, Effect, FrameState, FunctionCode,
    PassedValue, Purpose, RegisterClass, SavedValue, Signature, Storage,
};
pub use downward::{FramePointer, FrameRegisters};
pub use frame::{
    FrameError, FrameLayout, FrameObject, FrameReference, FrameRequest, MAX_FRAME_BYTES, ObjectId,
    ObjectKind, OffsetUnit, Place,
};
pub use instruction::{Instruction, Operand};
pub use machine::Machine;
pub use relocation::{RelocationKind, RelocationType};

use varloc_core::{Location, Reg, RegisterFile, RegisterSet, Source};
use varloc_expr::{BinaryOp, Expr, Op};

/// One machine, in one byte order. One that only lays out frames keeps the provided methods.
pub trait Target: Send + Sync {
    /// Its registers.
    fn registers(&self) -> &RegisterFile;

    /// The facts of its calling convention and memory.
    fn abi(&self) -> &Abi;

    /// Where a function's frame objects go, and how its code reaches each.
    ///
    /// # Errors
    ///
    /// If the request is not [valid](FrameRequest::validate), or asks what the machine cannot do.
    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError>;

    /// The encoding of a function that is compiled for this variant of the machine.
    fn instruction_set(&self, _machine: &Machine<'_>) -> InstructionSet {
        InstructionSet::Primary
    }

    /// Whether code for this variant of the machine has the registers and encodings that it knows.
    fn is_for(&self, _machine: &Machine<'_>) -> bool {
        true
    }

    /// The value of a frame base that is `offset` bytes below where a frame register points.
    fn frame_base(&self, register: Reg, offset: i64) -> Location {
        let (abi, operand) = (self.abi(), varloc_core::Operand::new);
        if Some(register) == abi.kernel_frame {
            return Location::of(operand(Source::Constant(0), abi.address_bits).plus(-offset));
        }
        let shift = abi.frame_register_shift;
        let content = operand(Source::Register(register), self.registers().bits(register));
        let mut base = Location::of(content.plus(-offset << shift));
        if shift > 0 {
            let unscale = [Op::Constu(shift.into()), Op::Binary(BinaryOp::Shr), Op::StackValue];
            base.expr = Expr::new(unscale, None);
        }
        base
    }

    /// The register that writable globals are relative to, if an object's build attributes say so.
    /// `attributes` are the tags and values that `vendor` gives for the whole file.
    fn static_base(&self, _vendor: &[u8], _attributes: &[u8]) -> Option<Reg> {
        None
    }

    /// Whether it knows the machine's instructions, and so has its own of the methods below.
    fn describes_instructions(&self) -> bool {
        false
    }

    /// The part of a register that LLVM's sub-register index stands for.
    fn subregister(&self, _index: u32) -> Option<BitRange> {
        None
    }

    /// The bits of a register that its name means. One that does not start at bit 0 of its word is
    /// in the file with the bits below it, and is in no [`Action`]. One of scalable length means none.
    fn meant_bits(&self, register: Reg) -> BitRange {
        BitRange { offset: 0, bits: self.registers().bits(register) }
    }

    /// What a call with the register mask of this name may overwrite; `None` for an unknown name.
    fn call_clobbers(&self, _mask: &str) -> Option<&RegisterSet> {
        None
    }

    /// What a call in the usual convention may overwrite; `None` if that may be any register.
    fn scratch_registers(&self) -> Option<&RegisterSet> {
        None
    }

    /// What an instruction does, and what its code looks like.
    fn describe(&self, instruction: &Instruction<'_>) -> Description {
        Description::opaque(instruction)
    }

    /// What an instruction computes, if it does so whenever it runs. It is used if the only action is
    /// an [`Action::Def`] or an [`Action::Load`].
    fn compute(&self, _instruction: &Instruction<'_>) -> Option<Computed> {
        None
    }

    /// The instruction at the start of `code`, if there is a whole one.
    fn decode(&self, _code: &[u8], _set: InstructionSet) -> Option<Decoded> {
        None
    }

    /// Whether the code at a site is this instruction's. Where that is not known, the host goes by
    /// the [`Layout`] of its description.
    fn compare<'a>(&self, _written: &Written<'a, '_>, _site: &Site<'_>) -> Comparison<'a> {
        Comparison::Unknown
    }

    /// The plain address that a relocation puts at the start of `data`, if it is of such a kind.
    fn data_address(&self, _relocation: &Relocation, _data: &[u8]) -> Option<DataAddress> {
        None
    }

    /// Every instruction starts at a multiple of this many bytes.
    fn instruction_alignment(&self, set: InstructionSet) -> u32 {
        self.decode(&[0; 16], set).map_or(1, |shortest| shortest.length)
    }
}

/// Facts of a target's calling convention and memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Abi {
    /// The `e_machine` of its ELF objects.
    pub elf_machine: u16,
    /// Their `e_flags`.
    pub elf_flags: u32,
    /// Their `EI_OSABI`.
    pub elf_os_abi: u8,
    /// Their `EI_ABIVERSION`.
    pub elf_abi_version: u8,
    /// The relocations that their debug sections may have.
    pub elf_relocations: &'static [RelocationType],
    /// Whether a relocation has its own addend, rather than one in the field that it covers.
    pub elf_has_addends: bool,
    /// The type of their section of build attributes, if they have one.
    pub elf_attributes_type: Option<u32>,
    /// Whether the linker may shorten code. An object then gives no distance within a function.
    pub linker_relaxes: bool,
    /// Whether LLVM's back end moves an added constant from its sum into the loads and stores that
    /// use that, and leaves the sum's debug values as they were.
    pub folds_offsets: bool,
    /// Whether it computes only the low 32 bits of a value if no block reads more.
    pub narrows_across_blocks: bool,
    /// The width of an address.
    pub address_bits: u32,
    /// Whether memory holds the most significant byte first.
    pub big_endian: bool,
    /// The stack pointer.
    pub stack_pointer: Reg,
    /// Whether a frame lies above the stack pointer on entry, rather than below it. Such a frame is
    /// realigned by rounding the first of the frame registers up.
    pub stack_grows_up: bool,
    /// DWARF's number for the address space of frames, if it is not the default one.
    pub frame_space: Option<u32>,
    /// The stack pointer and the frame registers hold an address shifted left by this many bits.
    pub frame_register_shift: u32,
    /// If a GPU kernel's frame is at address 0, the register that stands for that address.
    pub kernel_frame: Option<Reg>,
    /// On a GPU, the register with a bit for each lane that instructions act on.
    pub lane_mask: Option<Reg>,
    /// The alignment of the stack on entry, in bytes. A frame that needs more is realigned.
    pub stack_alignment: u64,
    /// The bytes that a call pushes. The stack is aligned, and LLVM counts offsets, from above them.
    pub return_address_bytes: u8,
    /// The bytes past the stack pointer that a signal handler leaves alone.
    pub red_zone_bytes: u32,
    /// Whether the unwinder takes a call's arguments off the stack on its way to a handler.
    pub unwinder_pops_arguments: bool,
    /// Whether a function that never returns may use its caller's registers without saving them.
    pub noreturn_skips_saves: bool,
    /// The bit that a function's symbol has set if its code is in the
    /// [compact](crate::InstructionSet::Compact) instruction set, or 0.
    pub mode_bit: u64,
    /// The registers that a debugger takes for the caller's unless an unwind rule says otherwise:
    /// those that a callee preserves, and the link register. Only `noreturn_skips_saves` needs them.
    pub callee_saved: Vec<Reg>,
    /// Whether scalable vectors lie past all else in a frame that has a frame pointer and is not
    /// realigned. Otherwise they lie between the saved registers and the rest.
    pub puts_scalable_last: bool,
    /// Whether LLVM expands the load of a constant to instructions that it then counts as work, so
    /// that one of them can end the prologue.
    pub expands_constants: bool,
    /// The registers that always read as zero. They are in no [`Action`].
    pub zero_registers: Vec<Reg>,
    /// The other registers through which a function may reach its frame.
    pub frame_registers: Vec<Reg>,
    /// The argument registers whose values a debugger can get from the caller. In this order, they
    /// take a function's leading pointers and small integers.
    pub entry_values: Vec<Reg>,
}

impl Abi {
    /// A little-endian machine with word-aligned stack, no frame pointer and no entry values.
    pub fn new(elf_machine: u16, address_bits: u32, stack_pointer: Reg) -> Abi {
        Abi {
            elf_machine,
            elf_flags: 0,
            elf_os_abi: 0,
            elf_abi_version: 0,
            elf_relocations: &[],
            elf_has_addends: true,
            elf_attributes_type: None,
            linker_relaxes: false,
            folds_offsets: false,
            narrows_across_blocks: false,
            address_bits,
            big_endian: false,
            stack_pointer,
            stack_grows_up: false,
            frame_space: None,
            frame_register_shift: 0,
            kernel_frame: None,
            lane_mask: None,
            stack_alignment: u64::from(address_bits / 8),
            return_address_bytes: 0,
            red_zone_bytes: 0,
            unwinder_pops_arguments: false,
            noreturn_skips_saves: false,
            mode_bit: 0,
            callee_saved: Vec::new(),
            puts_scalable_last: false,
            expands_constants: false,
            zero_registers: Vec::new(),
            frame_registers: Vec::new(),
            entry_values: Vec::new(),
        }
    }
}

/// A run of a register's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitRange {
    /// The first, counted from the least significant.
    pub offset: u32,
    /// Their number.
    pub bits: u32,
}

/// Which of a machine's encodings a function uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// The main one, or the only one.
    #[default]
    Primary,
    /// The denser one, which the low bit of a function's symbol selects.
    Compact,
}

/// One instruction of an object's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded {
    /// Its length in bytes; never 0.
    pub length: u32,
    /// What a [`Pattern`] is matched against.
    pub word: u32,
}

impl Decoded {
    /// An instruction of this length, which is taken as at least 1.
    pub fn new(length: u32, word: u32) -> Decoded {
        Decoded { length: length.max(1), word }
    }
}
