//! The registers by LLVM's names, with the numbers of the DWARF ABI for AArch64.

use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet};

const SP_NUMBER: u16 = 31;
const V0_NUMBER: u16 = 64;

/// A register's low 8, 16, 32 and 64 bits, and then all of it.
type Parts = [Reg; 5];

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    /// `x0` to `x28`, `fp` and `lr`.
    pub(crate) general: Vec<Reg>,
    pub(crate) vectors: Vec<Reg>,
    pub(crate) stack_pointer: Reg,
    /// `xzr` and `wzr`.
    pub(crate) zeros: [Reg; 2],
    pub(crate) flags: Reg,
    /// Tuples and scalable vectors have none.
    parts: IdVec<Reg, Option<Parts>>,
}

impl Registers {
    pub(crate) fn new() -> Registers {
        let (mut file, mut all) = (RegisterFile::new(64), Vec::<Parts>::new());
        let mut add_general = |x: &str, w: &str, number| {
            let whole = file.add(x, 64, Some(number));
            // LLVM has no names for the bytes that an extension reads.
            let names = [(&*format!("{w}.b"), 8), (&format!("{w}.h"), 16), (w, 32)];
            let [b, h, w] = names.map(|(name, bits)| file.add_low_part(name, whole, bits, None));
            all.push([b, h, w, whole, whole]);
            whole
        };
        let general = (0..31).map(|n| match n {
            29 => add_general("fp", "w29", n),
            30 => add_general("lr", "w30", n),
            _ => add_general(&format!("x{n}"), &format!("w{n}"), n),
        });
        let general: Vec<_> = general.collect();
        let stack_pointer = add_general("sp", "wsp", SP_NUMBER);
        let zero = file.add("xzr", 64, None);
        let zeros = [zero, file.add_low_part("wzr", zero, 32, None)];
        let flags = file.add("nzcv", 32, None);
        let vectors = (0..32).map(|n| {
            let whole = file.add(&format!("q{n}"), 128, Some(V0_NUMBER + n));
            let [d, s, h, b] = [('d', 64), ('s', 32), ('h', 16), ('b', 8)].map(|(letter, bits)| {
                file.add_low_part(&format!("{letter}{n}"), whole, bits, None)
            });
            all.push([b, h, s, d, whole]);
            whole
        });
        let vectors: Vec<_> = vectors.collect();
        add_tuples(&mut file, &[&general[..], &[zero]].concat(), &vectors);

        let mut parts = IdVec::from(vec![None; file.registers().len()]);
        for family in all {
            family.into_iter().for_each(|reg| parts[reg] = Some(family));
        }
        Registers { file, general, vectors, stack_pointer, zeros, flags, parts }
    }

    /// All that a write to the register changes.
    pub(crate) fn whole(&self, reg: Reg) -> Reg {
        self.parts[reg].map_or(reg, |it| it[4])
    }

    /// The low 8, 16, 32, 64 or 128 bits of the register that this is a part of.
    pub(crate) fn low(&self, reg: Reg, bits: u32) -> Option<Reg> {
        self.parts[reg]?.into_iter().find(|&it| self.file.bits(it) == bits)
    }

    pub(crate) fn is_zero(&self, reg: Reg) -> bool {
        self.zeros.contains(&reg)
    }

    /// What a call overwrites, by the ends of its masks' names. The first is the usual one.
    ///
    /// Unwind rules restore only the low half of a vector register, so no more counts as kept.
    pub(crate) fn call_masks(&self) -> Vec<(&'static str, RegisterSet)> {
        let mask = |lost: &[usize]| {
            let general = (19..30).filter(|n| !lost.contains(n)).map(|n| self.general[n]);
            let halves = self.vectors[8..16].iter().filter_map(|&it| self.low(it, 64));
            RegisterSet::all_but(&self.file, general.chain(halves).chain([self.stack_pointer]))
        };
        const USUAL: &str = "aapcs aapcs_thisreturn aapcs_x18 aapcs_win64 aavpcs sve_aapcs \
                             rt_mostregs rt_allregs tls cxx_tls cfguard_check";
        let only_frame = RegisterSet::all_but(&self.file, [self.general[29], self.stack_pointer]);
        vec![
            (USUAL, mask(&[])),
            ("aapcs_swifterror", mask(&[21])),
            ("aapcs_swifttail", mask(&[20, 22])),
            ("noneregs", only_frame),
        ]
    }
}

/// Adds the registers that are made of several, so that a write to one is seen. They hold no variables.
fn add_tuples(file: &mut RegisterFile, general: &[Reg], vectors: &[Reg]) {
    let mut add = |bank: &[Reg], name: &dyn Fn(usize) -> String, first, count, stride| {
        let numbers = (0..count).map(|at: usize| (first + at * stride) % bank.len());
        let parts: Vec<_> = numbers.clone().map(|n: usize| bank[n]).collect();
        file.add_tuple(&numbers.map(name).collect::<Vec<_>>().join("_"), &parts, None);
    };
    let x =
        |n: usize| n.checked_sub(29).map_or(format!("x{n}"), |at| ["fp", "lr", "xzr"][at].into());
    let w = |n| if n == 31 { "wzr".into() } else { format!("w{n}") };
    for first in (0..32).step_by(2) {
        add(general, &x, first, 2, 1);
        add(general, &w, first, 2, 1);
        if first <= 22 {
            add(general, &x, first, 8, 1);
        }
    }
    for first in 0..32 {
        let z = |n| format!("z{n}");
        for count in 2..=4 {
            add(vectors, &|n| format!("d{n}"), first, count, 1);
            add(vectors, &|n| format!("q{n}"), first, count, 1);
            add(vectors, &z, first, count, 1);
        }
        for (count, stride) in [(1, 16), (2, 8), (4, 4)] {
            if first % 16 < stride {
                add(vectors, &z, first, count, stride);
            }
        }
    }
}
