//! The register table: LLVM's names, the encodings, and the DWARF numbers of the System V ABI.

use iced_x86::Register;
use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet};

/// In the order of their encodings: the names at 64, 32, 16 and 8 bits, and the DWARF number.
const CLASSIC: [([&str; 4], u16); 8] = [
    (["rax", "eax", "ax", "al"], 0),
    (["rcx", "ecx", "cx", "cl"], 2),
    (["rdx", "edx", "dx", "dl"], 1),
    (["rbx", "ebx", "bx", "bl"], 3),
    (["rsp", "esp", "sp", "spl"], 7),
    (["rbp", "ebp", "bp", "bpl"], 6),
    (["rsi", "esi", "si", "sil"], 4),
    (["rdi", "edi", "di", "dil"], 5),
];
const HIGH_BYTES: [&str; 4] = ["ah", "ch", "dh", "bh"];

const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];

pub(crate) const RETURN_ADDRESS_NUMBER: u16 = 16;
const R16_NUMBER: u16 = 130;
const XMM0_NUMBER: u16 = 17;
const XMM16_NUMBER: u16 = 67;
const K0_NUMBER: u16 = 118;

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    pub(crate) flags: Reg,
    pub(crate) stack_pointer: Reg,
    pub(crate) frame_pointer: Reg,
    pub(crate) base_pointer: Reg,
    /// The 64-bit general registers, by encoding.
    general: Vec<Reg>,
    /// The XMM registers, by encoding.
    xmm: Vec<Reg>,
    facts: IdVec<Reg, Option<Facts>>,
}

#[derive(Clone, Copy)]
struct Facts {
    /// The low 8, 16, 32, 64, 128, 256 and 512 bits of its storage, where those are a register.
    parts: [Option<Reg>; 7],
    /// Of a vector register: all above the low 128 bits, and above the low 256.
    upper: Option<[Reg; 2]>,
    is_high_byte: bool,
}

impl Registers {
    /// Every register that LLVM can name, with those of AVX-512 and APX.
    pub(crate) fn new() -> Registers {
        let mut file = RegisterFile::new(64);
        let mut facts = Vec::new();
        let general = (0..32).map(|n| add_general(&mut file, &mut facts, n)).collect();
        let xmm = (0..32).map(|n| add_vector(&mut file, &mut facts, n)).collect();
        for n in 0..8 {
            file.add(&format!("k{n}"), 64, Some(K0_NUMBER + n));
        }
        Registers::finish(file, facts, general, xmm)
    }

    /// Only the registers of plain x86-64. Value tracking then has far fewer register units to
    /// follow.
    pub(crate) fn baseline() -> Registers {
        let mut file = RegisterFile::new(64);
        let mut facts = Vec::new();
        let general = (0..16).map(|n| add_general(&mut file, &mut facts, n)).collect();
        let xmm =
            (0..16).map(|n| file.add(&format!("xmm{n}"), 128, Some(XMM0_NUMBER + n))).collect();
        Registers::finish(file, facts, general, xmm)
    }

    fn finish(
        mut file: RegisterFile,
        facts: Vec<(Reg, Facts)>,
        general: Vec<Reg>,
        xmm: Vec<Reg>,
    ) -> Registers {
        let flags = file.add("eflags", 32, None);
        let mut by_register = IdVec::from(vec![None; file.registers().len()]);
        facts.into_iter().for_each(|(reg, facts)| by_register[reg] = Some(facts));
        Registers {
            file,
            flags,
            stack_pointer: general[4],
            frame_pointer: general[5],
            base_pointer: general[3],
            general,
            xmm,
            facts: by_register,
        }
    }

    /// The 64-bit register that holds a general register of the decoder's.
    pub(crate) fn general(&self, register: Register) -> Reg {
        self.general[register.full_register().number()]
    }

    /// The registers for integer arguments, in order.
    pub(crate) fn arguments(&self) -> [Reg; 6] {
        ARGUMENTS.map(|it| self.general(it))
    }

    /// A register of the decoder's, if it is the low part of a general register or an XMM register.
    pub(crate) fn decoded(&self, register: Register) -> Option<Reg> {
        match register {
            Register::AH | Register::CH | Register::DH | Register::BH => None,
            _ if register.is_gpr() => self.low(self.general(register), register.size() as u16 * 8),
            _ => self.xmm.get(register.number()).copied().filter(|_| register.is_xmm()),
        }
    }

    /// All that a write to a register of the decoder's can change.
    pub(crate) fn decoded_whole(&self, register: Register) -> Option<Reg> {
        match register.is_vector_register() {
            true => self.xmm.get(register.number()).map(|&it| self.whole(it)),
            false => self.decoded(register.full_register()),
        }
    }

    /// The registers in a list with spaces between.
    pub(crate) fn named(&self, names: &'static str) -> impl Iterator<Item = Reg> {
        names.split(' ').filter_map(|name| self.file.find(name))
    }

    /// The register that is the low `bits` of this one's storage.
    pub(crate) fn low(&self, reg: Reg, bits: u16) -> Option<Reg> {
        let facts = self.facts(reg).filter(|it| !it.is_high_byte)?;
        *facts.parts.get(bits.ilog2() as usize - 3)?
    }

    /// The widest register that overlaps this one.
    pub(crate) fn whole(&self, reg: Reg) -> Reg {
        self.facts(reg).and_then(|it| it.parts.iter().rev().find_map(|&it| it)).unwrap_or(reg)
    }

    /// What an AVX instruction zeroes when it writes this vector register.
    pub(crate) fn above(&self, reg: Reg) -> Option<Reg> {
        let [above_xmm, above_ymm] = self.facts(reg)?.upper?;
        match self.file.bits(reg) {
            ..=128 => Some(above_xmm),
            256 => Some(above_ymm),
            _ => None,
        }
    }

    pub(crate) fn is_high_byte(&self, reg: Reg) -> bool {
        self.facts(reg).is_some_and(|it| it.is_high_byte)
    }

    fn facts(&self, reg: Reg) -> Option<&Facts> {
        self.facts.get(reg)?.as_ref()
    }

    /// What a call overwrites, by the name of its mask in MIR. Other conventions keep more, but a
    /// debugger that unwinds through them need not know that.
    pub(crate) fn call_masks(&self) -> Vec<(&'static str, RegisterSet)> {
        let usual = "rsp rbx rbp r12 r13 r14 r15";
        let masks = [
            ("csr_64", usual),
            ("csr_64_rt_mostregs", usual),
            ("csr_64_rt_allregs", usual),
            ("csr_64_rt_allregs_avx", usual),
            ("csr_64_mostregs", usual),
            ("csr_win64", usual),
            ("csr_64_swifterror", "rsp rbx rbp r13 r14 r15"),
            ("csr_64_swifttail", "rsp rbx rbp r12 r15"),
            ("csr_64_noneregs", "rsp rbp"),
        ];
        masks.map(|(name, kept)| (name, RegisterSet::all_but(&self.file, self.named(kept)))).into()
    }
}

/// Adds the general register with this encoding and its parts, and returns the whole.
fn add_general(file: &mut RegisterFile, facts: &mut Vec<(Reg, Facts)>, n: u16) -> Reg {
    let (names, dwarf) = match CLASSIC.get(usize::from(n)) {
        Some(&(names, dwarf)) => (names.map(str::to_owned), dwarf),
        None => (
            ["", "d", "w", "b"].map(|suffix| format!("r{n}{suffix}")),
            if n < 16 { n } else { R16_NUMBER + n - 16 },
        ),
    };
    let whole = file.add(&names[0], 64, Some(dwarf));
    let [half, word, byte] =
        [1, 2, 3].map(|at| file.add_low_part(&names[at], whole, 64 >> at, None));
    let parts = [Some(byte), Some(word), Some(half), Some(whole), None, None, None];
    let mut note =
        |reg, is_high_byte| facts.push((reg, Facts { parts, upper: None, is_high_byte }));
    [whole, half, word, byte].into_iter().for_each(|reg| note(reg, false));
    if let Some(name) = HIGH_BYTES.get(usize::from(n)) {
        // A register starts at bit 0, so this one is `ax`, of which only the top half is meant.
        note(file.add_low_part(name, whole, 16, None), true);
    }
    whole
}

/// Adds the ZMM register with this encoding and its parts, and returns the XMM register.
fn add_vector(file: &mut RegisterFile, facts: &mut Vec<(Reg, Facts)>, n: u16) -> Reg {
    let dwarf = Some(if n < 16 { XMM0_NUMBER + n } else { XMM16_NUMBER + n - 16 });
    // LLVM calls a scalar in the low lane by the whole register's name. The last so named is found.
    let name = format!("xmm{n}");
    let words: [Reg; 8] = std::array::from_fn(|at| match at {
        0 => file.add(&name, 64, None),
        _ => file.add(&format!("zmm{n}_word{at}"), 64, None),
    });
    let [short, single] = [16, 32].map(|bits| file.add_low_part(&name, words[0], bits, None));
    let xmm = file.add_tuple(&name, &words[..2], dwarf);
    // gdb takes the number for `ymm0` to `ymm15`, or for `xmm16` to `xmm31`. It reads whatever a
    // variable has beyond that from the next register.
    let ymm = file.add_tuple(&format!("ymm{n}"), &words[..4], dwarf.filter(|_| n < 16));
    let zmm = file.add_tuple(&format!("zmm{n}"), &words, None);
    let upper = [2, 4].map(|at| file.add_tuple(&format!("zmm{n}_from{at}"), &words[at..], None));
    let parts = [None, Some(short), Some(single), Some(words[0]), Some(xmm), Some(ymm), Some(zmm)];
    for reg in [xmm, ymm, zmm] {
        facts.push((reg, Facts { parts, upper: Some(upper), is_high_byte: false }));
    }
    xmm
}
