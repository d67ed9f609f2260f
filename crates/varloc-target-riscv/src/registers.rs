//! The registers by LLVM's names, with the DWARF numbers of the psABI. The vector registers are left
//! out, and so hold no variables.

use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet};

const F0_NUMBER: u16 = 32;

/// The numbers of `s0` to `s11`, and of `fs0` to `fs11`.
pub(crate) const SAVED: [usize; 12] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    /// `x0` to `x31`.
    pub(crate) general: Vec<Reg>,
    pub(crate) floats: Vec<Reg>,
    /// For each register, all of the one that it is a part of, and then its narrower parts.
    parts: IdVec<Reg, Option<[Reg; 4]>>,
}

impl Registers {
    pub(crate) fn new(bits: u32) -> Registers {
        let (mut file, mut all) = (RegisterFile::new(bits), Vec::new());
        let mut add = |stem: String, endings: [&str; 4], bits, number| {
            let whole = file.add(&format!("{stem}{}", endings[0]), bits, Some(number));
            let [word, half, byte] = [1, 2, 3].map(|at| {
                file.add_low_part(&format!("{stem}{}", endings[at]), whole, 64 >> at, None)
            });
            all.push([whole, word, half, byte]);
            whole
        };
        // LLVM has no name for a byte.
        let general: Vec<_> =
            (0..32).map(|n| add(format!("x{n}"), ["", "_w", "_h", ".b"], bits, n)).collect();
        let floats: Vec<_> = (0..32)
            .map(|n| add(format!("f{n}"), ["_d", "_f", "_h", ".b"], 64, F0_NUMBER + n))
            .collect();
        for n in (2..32).step_by(2) {
            file.add_tuple(&format!("x{n}_x{}", n + 1), &general[n..n + 2], None);
        }
        for (n, &double) in floats.iter().enumerate() {
            file.add_tuple(&format!("f{n}_q"), &[double], None);
        }
        let mut parts = IdVec::from(vec![None; file.registers().len()]);
        for family in all {
            family.into_iter().for_each(|reg| parts[reg] = Some(family));
        }
        Registers { file, general, floats, parts }
    }

    /// All that a write to the register changes.
    pub(crate) fn whole(&self, reg: Reg) -> Reg {
        self.parts[reg].map_or(reg, |it| it[0])
    }

    /// The low 8, 16, 32 or 64 bits of the register that this is a part of.
    pub(crate) fn low(&self, reg: Reg, bits: u32) -> Option<Reg> {
        self.parts[reg]?.into_iter().find(|&it| self.file.bits(it) == bits)
    }

    pub(crate) fn zeros(&self) -> Vec<Reg> {
        self.parts[self.general[0]].into_iter().flatten().collect()
    }

    /// What a call overwrites, by the names of its masks in MIR.
    pub(crate) fn call_masks(&self) -> Vec<(&'static str, RegisterSet)> {
        let mask = |count: usize, float_bits| {
            let general = SAVED[..count].iter().chain(&[2]).map(|&n| self.general[n]);
            // Storage is kept a word at a time, and a callee may keep less of a wide register.
            let fills_word = float_bits >= self.file.word_bits();
            let floats = SAVED
                .iter()
                .filter(|_| fills_word)
                .filter_map(|&n| self.low(self.floats[n], float_bits));
            RegisterSet::all_but(&self.file, general.chain(floats))
        };
        vec![
            ("csr_ilp32d_lp64d", mask(12, 64)),
            ("csr_ilp32f_lp64f", mask(12, 32)),
            ("csr_ilp32_lp64 csr_rt_mostregs", mask(12, 0)),
            ("csr_ilp32e_lp64e csr_rt_mostregs_rve", mask(2, 0)),
        ]
    }
}
