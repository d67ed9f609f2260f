//! The registers, by Cranelift's names, iced's and DWARF's.

use cranelift_codegen::RegClass;
use iced_x86::Register;
use varloc_core::{Reg, RegisterFile, RegisterSet};

/// The general registers in the order of their encoding, with their DWARF numbers.
const GENERAL: [(&str, u16); 16] = [
    ("rax", 0),
    ("rcx", 2),
    ("rdx", 1),
    ("rbx", 3),
    ("rsp", 7),
    ("rbp", 6),
    ("rsi", 4),
    ("rdi", 5),
    ("r8", 8),
    ("r9", 9),
    ("r10", 10),
    ("r11", 11),
    ("r12", 12),
    ("r13", 13),
    ("r14", 14),
    ("r15", 15),
];
const DWARF_XMM0: u16 = 17;

pub(super) const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
pub(super) const CALLEE_SAVED: [Register; 6] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    /// The low 1, 2, 4 and 8 bytes of each general register.
    general: [[Reg; 4]; 16],
    vector: [Reg; 16],
    /// Each integer argument register with the next, for 128 bits.
    pub(super) argument_pairs: [Reg; 5],
    pub(super) result_pair: Reg,
    pub(crate) arguments: [Reg; 6],
    /// What a System V function may overwrite. Other conventions but Winch's overwrite less.
    pub(crate) volatile: RegisterSet,
    pub(crate) all: RegisterSet,
}

impl Registers {
    pub(crate) fn new() -> Registers {
        let mut file = RegisterFile::new(64);
        let general = GENERAL.map(|(name, number)| {
            let whole = file.add(name, 64, Some(number));
            let [byte, word, double] = [8, 16, 32]
                .map(|bits| file.add_low_part(&format!("{name}.{bits}"), whole, bits, None));
            [byte, word, double, whole]
        });
        let vector = std::array::from_fn(|number| {
            file.add(&format!("xmm{number}"), 128, Some(DWARF_XMM0 + number as u16))
        });
        let whole = |register: Register| general[register.number()][3];
        let mut pair = |low: Register, high: Register| {
            let name = format!("{}:{}", GENERAL[low.number()].0, GENERAL[high.number()].0);
            file.add_tuple(&name, &[whole(low), whole(high)], None)
        };
        Registers {
            argument_pairs: std::array::from_fn(|at| pair(ARGUMENTS[at], ARGUMENTS[at + 1])),
            result_pair: pair(Register::RAX, Register::RDX),
            arguments: ARGUMENTS.map(whole),
            volatile: RegisterSet::all_but(&file, CALLEE_SAVED.map(whole)),
            all: RegisterSet::all_but(&file, []),
            general,
            vector,
            file,
        }
    }

    /// The register itself, if it is the low part of a general register or is an XMM register.
    pub(super) fn exact(&self, register: Register) -> Option<Reg> {
        if matches!(register, Register::AH | Register::CH | Register::DH | Register::BH) {
            None
        } else if register.is_gpr() {
            let size = register.size().trailing_zeros() as usize;
            self.general.get(register.full_register().number())?.get(size).copied()
        } else {
            self.vector.get(register.number()).copied().filter(|_| register.is_xmm())
        }
    }

    /// All that a write to the register can change.
    pub(super) fn whole(&self, register: Register) -> Option<Reg> {
        match register.is_vector_register() {
            true => self.vector.get(register.number()).copied(),
            false => self.exact(register.full_register()),
        }
    }

    pub(crate) fn allocated(&self, register: cranelift_codegen::Reg) -> Option<Reg> {
        let register = register.to_real_reg()?;
        let number = usize::from(register.hw_enc());
        match register.class() {
            RegClass::Int => self.general.get(number).map(|sizes| sizes[3]),
            _ => self.vector.get(number).copied(),
        }
    }
}

/// The DWARF number of a general register.
pub(super) fn dwarf_number(register: Register) -> u16 {
    GENERAL[register.number()].1
}
