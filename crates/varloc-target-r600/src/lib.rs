//! The R600 family of AMD GPUs, which keeps a frame in registers and reaches them by index.
//!
//! It lays out frames, and describes no instructions.
//!
//! ```
//! use varloc_target::{FrameObject, FrameRequest, ObjectKind, Target};
//!
//! let mut request = FrameRequest::default();
//! let flag = request.objects.push(FrameObject::new(ObjectKind::Local, 1, 1));
//! let pair = request.objects.push(FrameObject::new(ObjectKind::Local, 8, 8));
//!
//! let layout = varloc_target_r600::R600::default().lay_out_frame(&request)?;
//! let index = |object| layout.places[object].map(|place| place.reference.offset);
//! assert_eq!((index(flag), index(pair), layout.register_count), (Some(2), Some(4), Some(6)));
//! # Ok::<(), varloc_target::FrameError>(())
//! ```

use varloc_core::RegisterFile;
use varloc_target::{
    Abi, FrameError, FrameLayout, FrameReference, FrameRequest, Machine, OffsetUnit, Place,
    RelocationKind, RelocationType, Target,
};

const EM_AMDGPU: u16 = 224;
const R_AMDGPU_ABS32: RelocationType = RelocationKind::Absolute.numbered(4, 6);
const EF_AMDGPU_MACH_R600_R600: u32 = 1;
/// The address space of private memory.
const PRIVATE: u32 = 1;
const CHANNEL_BYTES: u64 = 4;
/// The first registers hold work-group data.
const RESERVED_REGISTERS: u64 = 2;

/// The target.
pub struct R600 {
    registers: RegisterFile,
    abi: Abi,
    width: StackWidth,
}

/// How many of a register's four 32-bit channels hold the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackWidth {
    /// `x` alone, as in LLVM.
    One = 1,
    /// `x` and `y`.
    Two = 2,
    /// All four.
    Four = 4,
}

impl R600 {
    /// The target with a stack of this width.
    pub fn new(width: StackWidth) -> R600 {
        let mut registers = RegisterFile::new(32);
        // No register points to the frame: indices count from the start of the indexed file.
        let file = registers.add("indirect_base_addr", 32, None);
        let mut abi = Abi::new(EM_AMDGPU, 32, file);
        abi.elf_flags = EF_AMDGPU_MACH_R600_R600;
        abi.elf_relocations = &[R_AMDGPU_ABS32];
        R600 { registers, abi, width }
    }

    /// The target, if the triple is an `r600` one.
    pub fn for_machine(machine: &Machine<'_>) -> Option<R600> {
        (machine.architecture() == "r600").then(R600::default)
    }
}

impl Default for R600 {
    fn default() -> R600 {
        R600::new(StackWidth::One)
    }
}

impl Target for R600 {
    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    /// Nothing is passed on this stack, and LLVM's offsets are not the indices that its code uses.
    /// So fixed objects and settled frames are laid out like any other.
    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        request.validate()?;
        if let Some(object) = request.variable_sized() {
            return Err(FrameError::VariableSize(object));
        }
        let register_bytes = self.width as u64 * CHANNEL_BYTES;
        let mut end = RESERVED_REGISTERS * register_bytes;
        let places = request.objects.values().iter().map(|object| {
            object.has_place().then(|| {
                let start = end.next_multiple_of(object.alignment);
                end = (start + object.size).next_multiple_of(CHANNEL_BYTES);
                let index = (start / register_bytes) as i64;
                let mut reference =
                    FrameReference::new(self.abi.stack_pointer, index).in_space(PRIVATE);
                reference.unit = OffsetUnit::RegisterIndex;
                Place::new(start as i64, reference)
            })
        });
        let places = places.collect::<Vec<_>>().into();
        let alignment = request.alignment().max(CHANNEL_BYTES);
        let mut layout = FrameLayout::new(end, alignment, self.abi.stack_pointer)?;
        layout.places = places;
        layout.register_count = Some(end.div_ceil(register_bytes));
        Ok(layout)
    }
}
