//! What a target reads from a function's bytes, for a host that does not show its instructions.
//!
//! A host such as Cranelift hands over finished machine code. A [`Disassembler`] recovers the
//! control flow, the effects of each instruction and the state of the frame, in terms that are the
//! same for every machine. Frame offsets count from the canonical frame address (CFA).

use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use varloc_core::{Reg, RegisterFile, RegisterSet};

/// One machine, as seen from its code and its C calling convention.
pub trait Disassembler: Send + Sync {
    /// Its registers.
    fn registers(&self) -> &RegisterFile;

    /// The roles that the calling convention gives to them.
    fn convention(&self) -> &CallingConvention;

    /// The whole register that has this number in the encoding of instructions.
    fn register(&self, class: RegisterClass, encoding: u8) -> Option<Reg>;

    /// Where the parameters are on entry, up to the first whose place is not certain.
    fn parameters(&self, signature: &Signature) -> Vec<Storage>;

    /// Where a call leaves its result, if it has exactly one and the place is certain.
    fn result(&self, signature: &Signature) -> Option<Storage>;

    /// The register that passes the address for a large result, if that takes no argument's place.
    fn result_address(&self) -> Option<Reg> {
        None
    }

    /// The instructions that the entry can reach, by ascending address.
    ///
    /// `None` if some bytes are not an instruction, or the targets of a jump are not known.
    fn disassemble(&self, code: &dyn FunctionCode) -> Option<Vec<DecodedInstruction>>;
}

/// A function's machine code, and what its compiler knows that the bytes do not say.
pub trait FunctionCode {
    /// The code. Its entry is the first byte.
    fn bytes(&self) -> &[u8];

    /// The bytes that the prologue allocates below the frame pointer.
    fn frame_size(&self) -> u32;

    /// What the instruction at this offset was emitted for.
    fn purpose(&self, offset: u64) -> Purpose;

    /// The offsets of the exception handlers of the call that returns to this offset.
    fn landing_pads(&self, return_address: u64) -> SmallVec<[u64; 2]>;
}

/// What an instruction was emitted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The prologue, an epilogue, or other code that comes from no instruction of the host's IR.
    Frame,
    /// A tail call, with its epilogue.
    TailCall,
    /// A branch through a jump table.
    JumpTable {
        /// The number of entries in the table.
        entries: usize,
    },
    /// Anything else.
    Other,
}

/// One machine instruction.
#[derive(Clone, Debug)]
pub struct DecodedInstruction {
    /// Its offsets in the function.
    pub bytes: Range<u64>,
    /// The offsets of the instructions that can run next, sorted and without repeats.
    pub successors: SmallVec<[u64; 2]>,
    /// The frame before it runs.
    pub frame: FrameState,
    /// What it writes, apart from what a callee does.
    pub effects: SmallVec<[Effect; 1]>,
    /// Whether it calls a function that returns here.
    pub is_call: bool,
    /// Whether it jumps to another function.
    pub is_tail_call: bool,
    /// Whether it writes to any memory.
    pub writes_memory: bool,
}

/// A register, or bytes of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A register.
    Reg(Reg),
    /// Memory in the frame.
    Stack {
        /// The offset of its first byte.
        offset: i32,
        /// Its size.
        bytes: u16,
    },
}

/// One write to a register or to the frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// `to = from + addend`. Only as many bits as the narrower of the two has are known.
    Add {
        /// What is written.
        to: Storage,
        /// What is read.
        from: Storage,
        /// Zero for a move.
        addend: i64,
    },
    /// A register gets a constant.
    Constant {
        /// What is written.
        to: Reg,
        /// Its new bits.
        value: u64,
    },
    /// A register gets an unknown value.
    Def(Reg),
    /// These bytes of the frame get unknown values.
    Store(Range<i64>),
}

/// The frame at one instruction: all that call frame information has to say of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameState {
    /// The offset at which the stack pointer points, if that is known.
    pub stack_pointer: Option<i64>,
    /// The offset at which the frame pointer points, while it points into this frame.
    pub frame_pointer: Option<i64>,
    /// Where the caller's value of each of [`CallingConvention::unwind_columns`] is.
    pub saved: Arc<[SavedValue]>,
    /// Whether the return address carries a pointer authentication code.
    pub is_return_address_signed: bool,
}

impl FrameState {
    /// A register, and what to add to it to get the CFA. The frame pointer is preferred.
    pub fn cfa(&self, convention: &CallingConvention) -> Option<(Reg, i64)> {
        let by_frame_pointer = self.frame_pointer.map(|at| (convention.frame_pointer, -at));
        by_frame_pointer.or(self.stack_pointer.map(|at| (convention.stack_pointer, -at)))
    }
}

/// Where the caller's value of a callee-saved register, or the return address, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavedValue {
    /// In a register.
    InRegister(Reg),
    /// In the frame, at this offset.
    At(i64),
    /// Nowhere that is known.
    Lost,
}

/// The roles of the registers in a machine's C calling convention.
#[derive(Clone, Debug)]
pub struct CallingConvention {
    /// The stack pointer.
    pub stack_pointer: Reg,
    /// The frame pointer.
    pub frame_pointer: Reg,
    /// The registers for integer arguments, in order.
    pub arguments: Vec<Reg>,
    /// What a callee may overwrite.
    pub clobbered: RegisterSet,
    /// The DWARF numbers of the callee-saved registers and of the return address.
    pub unwind_columns: Vec<u16>,
    /// The one of those that stands for the return address.
    pub return_address_column: u16,
    /// The frame before a function's first instruction.
    pub entry_frame: FrameState,
}

/// A group of registers that an instruction's encoding numbers from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterClass {
    /// For integers and addresses.
    Integer,
    /// For floating-point numbers.
    Float,
    /// For vectors. On many machines these are the floating-point registers.
    Vector,
}

/// What decides where a function's parameters and results are.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The parameters, in order.
    pub parameters: SmallVec<[PassedValue; 8]>,
    /// The results, in order.
    pub results: SmallVec<[PassedValue; 2]>,
    /// Whether the convention is the variant that allows tail calls, and not that of C itself.
    pub allows_tail_calls: bool,
}

/// The type of a parameter or result, as far as a calling convention cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassedValue {
    /// The registers that can hold it, or `None` for a structure that is copied to the stack.
    pub class: Option<RegisterClass>,
    /// Its size.
    pub bytes: u32,
}
