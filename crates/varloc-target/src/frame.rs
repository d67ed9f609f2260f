//! Frame lowering: a request in, a layout out.

use crate::InstructionSet;
use varloc_core::{IdVec, Reg, define_id};

define_id! {
    /// An object of a [`FrameRequest`].
    pub struct ObjectId;
}

/// No object, alignment or frame may exceed this many bytes, so sums of them cannot overflow.
pub const MAX_FRAME_BYTES: u64 = i32::MAX as u64;

/// What one function keeps in its frame, and how it uses the stack.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FrameRequest {
    /// The objects.
    pub objects: IdVec<ObjectId, FrameObject>,
    /// The frame's size in bytes, if the host has laid it out. Every object's offset then stands,
    /// and the target only says how to reach it.
    pub settled_size: Option<u64>,
    /// Whether the function calls anything.
    pub has_calls: bool,
    /// The most bytes of arguments that any call passes on the stack.
    pub outgoing_bytes: u64,
    /// Whether it has a frame pointer even if it needs none.
    pub keeps_frame_pointer: bool,
    /// Whether it realigns the stack even if no object needs that.
    pub forces_realignment: bool,
    /// Whether it is a GPU kernel, which no other function calls.
    pub is_kernel: bool,
    /// The encoding of its code.
    pub instruction_set: InstructionSet,
}

/// Something that takes room in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameObject {
    /// What it is for.
    pub kind: ObjectKind,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes, a power of two. It may exceed the stack's own.
    pub alignment: u64,
    /// Its bytes from the stack pointer on entry. Read only if it is fixed, or the frame settled.
    pub offset: i64,
}

/// What a [`FrameObject`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObjectKind {
    /// The calling convention gives its place, as for an argument on the stack.
    Fixed,
    /// A variable of the program.
    Local,
    /// A register's value, put there by the compiler.
    Spill,
    /// The caller's value of a callee-saved register.
    Saved(Reg),
    /// Allocated at run time. It has no place, but may cost the function a frame pointer.
    VariableSized,
    /// A scalable vector, or at a distance that depends on the length of one. It has no place.
    Scalable,
    /// No longer used. It has no place.
    Dead,
}

/// Where a frame's objects are, once the prologue has run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameLayout {
    /// The bytes that the prologue allocates, before any realignment.
    pub size: u64,
    /// The alignment of the frame.
    pub alignment: u64,
    /// The register that debug information takes as the frame base. One that has no DWARF number
    /// stands for zero.
    pub frame_register: Reg,
    /// The place of each object of the request; `None` for those that [have none](FrameObject::has_place).
    pub places: IdVec<ObjectId, Option<Place>>,
    /// The registers that the frame itself makes the function save, beyond those of the request.
    pub extra_saves: Vec<(Reg, Place)>,
    /// Where references are register indices, the index past the last object.
    pub register_count: Option<u64>,
}

/// Where one object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// Its bytes from the stack pointer on entry, were that aligned as the frame is.
    pub offset: i64,
    /// How code reaches it.
    pub reference: FrameReference,
}

/// A place as a distance from a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameReference {
    /// The register.
    pub base: Reg,
    /// The distance.
    pub offset: i64,
    /// What the distance counts.
    pub unit: OffsetUnit,
    /// DWARF's number for the memory that it is in; `None` for the default one.
    pub address_space: Option<u32>,
}

/// What the offset of a [`FrameReference`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetUnit {
    /// Bytes of memory.
    Bytes,
    /// Registers of an indexed file.
    RegisterIndex,
}

/// Why a frame cannot be laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// An alignment is not a power of two.
    #[error("the alignment of frame object {} is not a power of two", .0.index())]
    Alignment(ObjectId),
    /// The frame would exceed [`MAX_FRAME_BYTES`].
    #[error("the frame is larger than the limit of 2 GiB")]
    TooLarge,
    /// The target has no way to allocate at run time.
    #[error("frame object {} has a variable size, which this target cannot allocate", .0.index())]
    VariableSize(ObjectId),
    /// A settled frame needs a frame pointer, but does not say where that is saved.
    #[error("the frame needs a frame pointer, but saves none")]
    NoFramePointer,
}

impl FrameObject {
    /// An object at offset 0.
    pub fn new(kind: ObjectKind, size: u64, alignment: u64) -> FrameObject {
        FrameObject { kind, size, alignment, offset: 0 }
    }

    /// This object at another offset.
    #[must_use]
    pub fn at(self, offset: i64) -> FrameObject {
        FrameObject { offset, ..self }
    }

    /// Whether a layout gives it a [`Place`].
    pub fn has_place(&self) -> bool {
        !matches!(self.kind, ObjectKind::VariableSized | ObjectKind::Scalable | ObjectKind::Dead)
    }
}

impl FrameRequest {
    /// Checks what every target relies on.
    ///
    /// # Errors
    ///
    /// If an alignment is no power of two, or a number exceeds [`MAX_FRAME_BYTES`].
    pub fn validate(&self) -> Result<(), FrameError> {
        let mut largest = self.outgoing_bytes.max(self.settled_size.unwrap_or(0));
        for (id, object) in self.objects.iter().filter(|(_, it)| it.kind != ObjectKind::Dead) {
            if !object.alignment.is_power_of_two() {
                return Err(FrameError::Alignment(id));
            }
            largest = largest.max(object.size.max(object.alignment));
            largest = largest.max(object.offset.unsigned_abs());
        }
        within_limit(largest).map(drop)
    }

    /// The largest alignment of any object that the function itself allocates.
    pub fn alignment(&self) -> u64 {
        let objects = self.objects.values().iter();
        let own = objects.filter(|it| !matches!(it.kind, ObjectKind::Dead | ObjectKind::Fixed));
        own.map(|it| it.alignment).max().unwrap_or(1)
    }

    /// The first object whose size is known only at run time.
    pub fn variable_sized(&self) -> Option<ObjectId> {
        self.objects.iter().find(|(_, it)| it.kind == ObjectKind::VariableSized).map(|(id, _)| id)
    }
}

impl FrameLayout {
    /// A frame in which no object is placed yet.
    ///
    /// # Errors
    ///
    /// If the size exceeds [`MAX_FRAME_BYTES`].
    pub fn new(size: u64, alignment: u64, frame_register: Reg) -> Result<FrameLayout, FrameError> {
        Ok(FrameLayout {
            size: within_limit(size)?,
            alignment,
            frame_register,
            places: IdVec::default(),
            extra_saves: Vec::new(),
            register_count: None,
        })
    }

    /// A frame that grows upward, with its objects in order, past the fixed ones and the first
    /// `reserved` bytes. Each is padded to `granule` bytes, and is reached from `origin`, which is
    /// the reference to offset 0. A settled frame keeps its offsets.
    ///
    /// # Errors
    ///
    /// If the request is not [valid](FrameRequest::validate), or the frame is too large.
    pub fn upward(
        request: &FrameRequest,
        origin: FrameReference,
        reserved: u64,
        granule: u64,
    ) -> Result<FrameLayout, FrameError> {
        request.validate()?;
        let objects = request.objects.values();
        let granule = within_limit(granule.max(1))?;
        let fixed = objects.iter().filter(|it| it.kind == ObjectKind::Fixed);
        let fixed_ends = fixed.map(|it| it.size.saturating_add_signed(it.offset));
        let mut end = fixed_ends.fold(within_limit(reserved)?, u64::max).next_multiple_of(granule);
        let mut place = |object: &FrameObject| {
            let mut offset = object.offset;
            if object.kind != ObjectKind::Fixed && request.settled_size.is_none() {
                let start = end.next_multiple_of(object.alignment);
                end = (start + object.size).next_multiple_of(granule);
                offset = start as i64;
            }
            Place::new(offset, FrameReference { offset: origin.offset + offset, ..origin })
        };
        let places: Vec<_> = objects.iter().map(|it| it.has_place().then(|| place(it))).collect();
        let size = request.settled_size.unwrap_or(end);
        let layout = FrameLayout::new(size, request.alignment().max(granule), origin.base)?;
        Ok(FrameLayout { places: places.into(), ..layout })
    }
}

impl Place {
    /// An object at this offset in the frame, reached in this way.
    pub fn new(offset: i64, reference: FrameReference) -> Place {
        Place { offset, reference }
    }
}

impl FrameReference {
    /// So many bytes from a register, in the default address space.
    pub fn new(base: Reg, offset: i64) -> FrameReference {
        FrameReference { base, offset, unit: OffsetUnit::Bytes, address_space: None }
    }

    /// This reference in another address space.
    #[must_use]
    pub fn in_space(self, address_space: u32) -> FrameReference {
        FrameReference { address_space: Some(address_space), ..self }
    }
}

fn within_limit(bytes: u64) -> Result<u64, FrameError> {
    (bytes <= MAX_FRAME_BYTES).then_some(bytes).ok_or(FrameError::TooLarge)
}
