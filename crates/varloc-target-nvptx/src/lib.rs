//! The target for NVIDIA's PTX: frames in the local depot, address classes, and reading and editing
//! PTX text.
//!
//! PTX has no addresses, so an offset in a function counts instructions. [`ptx`] reads a file and
//! replaces its debug sections, and [`variables`] recovers the locations of the source's variables
//! from it.
//!
//! ```
//! use varloc_target::{FrameObject, FrameRequest, ObjectKind, Target};
//! use varloc_target_nvptx::Nvptx;
//!
//! let mut request = FrameRequest::default();
//! request.objects.push(FrameObject::new(ObjectKind::Local, 1, 1));
//! let pair = request.objects.push(FrameObject::new(ObjectKind::Local, 12, 8));
//!
//! let depot = Nvptx::wide().lay_out_frame(&request)?;
//! assert_eq!((depot.places[pair].map(|place| place.offset), depot.size), (Some(8), 24));
//! # Ok::<(), varloc_target::FrameError>(())
//! ```

pub mod ptx;
pub mod variables;

use varloc_core::RegisterFile;
use varloc_target::{Abi, FrameError, FrameLayout, FrameReference, FrameRequest, Machine, Target};

const EM_CUDA: u16 = 190;

/// The target. It lays out frames, and describes no MIR instructions.
pub struct Nvptx {
    registers: RegisterFile,
    abi: Abi,
}

/// A value of `DW_AT_address_class`, as NVIDIA's guide to PTX interoperability numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressClass {
    /// A register.
    Register = 2,
    /// `.const`.
    Constant = 4,
    /// `.global`.
    Global = 5,
    /// `.local`, which holds the depot.
    Local = 6,
    /// `.shared`.
    Shared = 8,
    /// A generic address. A variable that has one is in `.global`.
    Generic = 12,
}

impl AddressClass {
    /// The class of a variable of this address space of LLVM's.
    pub fn of_llvm_space(space: u32) -> Option<AddressClass> {
        match space {
            0 => Some(AddressClass::Generic),
            1 => Some(AddressClass::Global),
            3 => Some(AddressClass::Shared),
            4 => Some(AddressClass::Constant),
            5 => Some(AddressClass::Local),
            _ => None,
        }
    }

    fn state_space(self) -> &'static str {
        match self {
            AddressClass::Register => ".reg",
            AddressClass::Constant => ".const",
            AddressClass::Global | AddressClass::Generic => ".global",
            AddressClass::Local => ".local",
            AddressClass::Shared => ".shared",
        }
    }

    fn of_memory(directive: &str) -> Option<AddressClass> {
        let classes = [Self::Constant, Self::Global, Self::Local, Self::Shared];
        classes.into_iter().find(|class| class.state_space() == directive)
    }
}

impl Nvptx {
    /// `nvptx`, with 32-bit addresses.
    pub fn narrow() -> Nvptx {
        Nvptx::new(32)
    }

    /// `nvptx64`.
    pub fn wide() -> Nvptx {
        Nvptx::new(64)
    }

    /// The target, if the triple is an NVPTX one.
    pub fn for_machine(machine: &Machine<'_>) -> Option<Nvptx> {
        match machine.architecture() {
            "nvptx" => Some(Nvptx::narrow()),
            "nvptx64" => Some(Nvptx::wide()),
            _ => None,
        }
    }

    fn new(address_bits: u32) -> Nvptx {
        let mut registers = RegisterFile::new(address_bits);
        // DWARF reaches the depot by its symbol, as a function need not set this register.
        let depot = registers.add("__local_depot", address_bits, None);
        Nvptx { registers, abi: Abi::new(EM_CUDA, address_bits, depot) }
    }
}

impl Target for Nvptx {
    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn abi(&self) -> &Abi {
        &self.abi
    }

    /// The depot is one array that holds the objects in order, padded to its own alignment.
    fn lay_out_frame(&self, request: &FrameRequest) -> Result<FrameLayout, FrameError> {
        let start = FrameReference::new(self.abi.stack_pointer, 0);
        let start = start.in_space(AddressClass::Local as u32);
        let packed = FrameLayout::upward(request, start, 0, 1)?;
        let size = request.settled_size.unwrap_or(packed.size.next_multiple_of(packed.alignment));
        let mut layout = FrameLayout::new(size, packed.alignment, packed.frame_register)?;
        layout.places = packed.places;
        Ok(layout)
    }
}
