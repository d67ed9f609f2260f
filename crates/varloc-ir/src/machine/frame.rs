//! A machine function's stack frame.

use crate::MdId;

/// Facts about a frame as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameInfo {
    /// The bytes that the prologue allocates.
    pub stack_size: u64,
    /// The target's correction to frame offsets; on ARM, where the frame pointer is saved.
    pub offset_adjustment: i64,
    /// The largest alignment of any object.
    pub max_alignment: u64,
    /// The most bytes of arguments that any call passes on the stack.
    pub max_call_frame_size: Option<u64>,
    /// The size of the block of locals laid out ahead of the rest.
    pub local_frame_size: u64,
    /// Whether the stack pointer moves after the prologue.
    pub adjusts_stack: bool,
    /// Whether it calls anything.
    pub has_calls: bool,
    /// Whether it makes a tail call.
    pub has_tail_call: bool,
    /// Whether something moves the stack pointer by an unknown amount.
    pub has_opaque_sp_adjustment: bool,
    /// Whether it uses `va_start`.
    pub has_va_start: bool,
    /// Whether the program asks for the frame's address.
    pub frame_address_taken: bool,
}

/// An object of the frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackObject<'a> {
    /// The `N` of `%stack.N` or `%fixed-stack.N`.
    pub number: u32,
    /// Whether the calling convention fixes its place.
    pub fixed: bool,
    /// What it is for.
    pub kind: StackKind,
    /// Its offset from the stack pointer on entry.
    pub offset: i64,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: Option<u64>,
    /// Whether the function never writes it.
    pub immutable: bool,
    /// Whether IR values may point into it, for a fixed object.
    pub aliased: bool,
    /// The register saved in it.
    pub callee_saved_register: Option<&'a str>,
    /// The variables that live in it for their whole scope.
    pub variables: Vec<StackVariable>,
}

/// What a [`StackObject`] is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StackKind {
    /// An `alloca` or an argument.
    #[default]
    Default,
    /// A register's value, put there by the compiler.
    SpillSlot,
    /// An `alloca` whose size is known only at run time.
    VariableSized,
    /// A scalable vector. Its offset and size count in units of the vector length.
    Scalable,
}

/// A variable that lives in one stack object for its whole scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackVariable {
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The `DIExpression`, applied to the object's address.
    pub expression: MdId,
    /// The `DILocation`.
    pub location: MdId,
}

/// A variable whose address is computed from a register's value on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryValue<'a> {
    /// The register's name.
    pub register: &'a str,
    /// The variable.
    pub variable: StackVariable,
}
