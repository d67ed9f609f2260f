//! The registers by LLVM's names, with the numbers of the DWARF ABI for ARM.

use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet};

const FIRST_DOUBLE_NUMBER: u16 = 256;

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    pub(crate) core: [Reg; 16],
    pub(crate) flags: Reg,
    doubles: Vec<Reg>,
    /// The low and high word of each `d` register.
    halves: IdVec<Reg, Option<[Reg; 2]>>,
}

impl Registers {
    pub(crate) fn new() -> Registers {
        let mut file = RegisterFile::new(32);
        let core: [Reg; 16] = std::array::from_fn(|n| {
            let special = n.checked_sub(13).map(|at| ["sp", "lr", "pc"][at].to_owned());
            file.add(&special.unwrap_or_else(|| format!("r{n}")), 32, Some(n as u16))
        });
        let flags = file.add("cpsr", 32, None);
        // The ABI has retired the numbers of `s` registers, and those past `s31` do not exist:
        // they only name the halves of `d16` to `d31`. Both are pieces of a `d` register in DWARF.
        let singles: Vec<_> = (0..64).map(|n| file.add(&format!("s{n}"), 32, None)).collect();
        let doubles: Vec<_> = (singles.chunks(2).zip(0..))
            .map(|(pair, n)| file.add_tuple(&format!("d{n}"), pair, Some(FIRST_DOUBLE_NUMBER + n)))
            .collect();
        let quads: Vec<_> = (doubles.chunks(2).enumerate())
            .map(|(n, pair)| file.add_tuple(&format!("q{n}"), pair, None))
            .collect();

        core[..14].chunks(2).for_each(|pair| add_joined(&mut file, pair.iter()));
        for (bank, length, stride) in [
            (&doubles, 2, 1),
            (&doubles, 3, 1),
            (&doubles, 4, 1),
            (&doubles, 2, 2),
            (&doubles, 3, 2),
            (&doubles, 4, 2),
            (&quads, 2, 1),
            (&quads, 4, 1),
            (&quads, 8, 1),
        ] {
            for window in bank.windows((length - 1) * stride + 1) {
                add_joined(&mut file, window.iter().step_by(stride));
            }
        }

        let mut halves = IdVec::from(vec![None; file.registers().len()]);
        for (&double, pair) in doubles.iter().zip(singles.chunks(2)) {
            halves[double] = Some([pair[0], pair[1]]);
        }
        Registers { file, core, flags, doubles, halves }
    }

    pub(crate) fn sp(&self) -> Reg {
        self.core[13]
    }

    pub(crate) fn pc(&self) -> Reg {
        self.core[15]
    }

    /// The number that encodes a core register. They are the first in the file.
    pub(crate) fn core_number(&self, reg: Reg) -> Option<u32> {
        (reg.index() < self.core.len()).then_some(reg.index() as u32)
    }

    pub(crate) fn halves(&self, double: Reg) -> Option<[Reg; 2]> {
        *self.halves.get(double)?
    }

    /// `r4` to `r11`, `lr`, and `d8` to `d15`.
    pub(crate) fn callee_saved(&self) -> Vec<Reg> {
        [&self.core[4..12], &self.core[14..15], &self.doubles[8..16]].concat()
    }

    /// What a call overwrites, by the name of its mask in MIR.
    pub(crate) fn call_masks(&self) -> Vec<(&'static str, RegisterSet)> {
        let mask = |name, core: &[usize], doubles: &[Reg]| {
            let core = core.iter().map(|&n| self.core[n]).chain([self.sp()]);
            (name, RegisterSet::all_but(&self.file, core.chain(doubles.iter().copied())))
        };
        let saved = &self.doubles[8..16];
        vec![
            mask("csr_aapcs", &[4, 5, 6, 7, 8, 9, 10, 11], saved),
            mask("csr_aapcs_swifterror", &[4, 5, 6, 7, 9, 10, 11], saved),
            mask("csr_aapcs_swifttail", &[4, 5, 6, 7, 8, 9, 11], saved),
            mask("csr_ios", &[4, 5, 6, 7, 8, 10, 11], saved),
            mask("csr_ios_swifterror", &[4, 5, 6, 7, 10, 11], saved),
            mask("csr_noregs", &[], &[]),
        ]
    }
}

/// Adds a tuple named as LLVM does, such as `d0_d2`.
fn add_joined<'a>(file: &mut RegisterFile, parts: impl Iterator<Item = &'a Reg>) {
    let parts: Vec<Reg> = parts.copied().collect();
    let name = parts.iter().map(|&part| file.name(part)).collect::<Vec<_>>().join("_");
    file.add_tuple(&name, &parts, None);
}
