//! The registers by LLVM's names, with the DWARF numbers of its AMDGPU guide.

use crate::processor::Wave;
use varloc_core::{Reg, RegisterFile, RegisterSet};

const SCALARS: u16 = 106;
const VECTORS: u16 = 256;
const TUPLE_LENGTHS: [usize; 13] = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 32];

pub(crate) struct Registers {
    pub(crate) file: RegisterFile,
    /// The mask of active lanes, as wide as the wave.
    pub(crate) exec: Reg,
    /// Stands for address 0 of scratch memory, where a kernel's frame is.
    pub(crate) kernel_frame: Reg,
    scalars: Vec<Reg>,
    vectors: Vec<Reg>,
}

impl Registers {
    pub(crate) fn new(wave: Wave) -> Registers {
        let mut file = RegisterFile::new(32);
        let scalar_number = |n| if n < 64 { 32 + n } else { 1088 - 64 + n };
        let scalars: Vec<_> = (0..SCALARS)
            .map(|n| file.add(&format!("sgpr{n}"), 32, Some(scalar_number(n))))
            .collect();
        let (first_vector, first_accumulator, exec_number, vcc_number) = match wave {
            Wave::Of32 => (1536, 2048, 1, 512),
            Wave::Of64 => (2560, 3072, 17, 768),
        };
        let [vectors, accumulators] =
            [("vgpr", first_vector), ("agpr", first_accumulator)].map(|(bank, first)| {
                let add = |n| file.add_per_lane(&format!("{bank}{n}"), first + n);
                (0..VECTORS).map(add).collect::<Vec<_>>()
            });
        add_mask(&mut file, "vcc", wave, vcc_number);
        let exec = add_mask(&mut file, "exec", wave, exec_number);
        let kernel_frame = file.add("fp_reg", 32, None);

        for length in TUPLE_LENGTHS {
            let scalar_alignment = if length == 2 { 2 } else { 4 };
            let tuples = scalars.windows(length).step_by(scalar_alignment);
            for parts in tuples.chain(vectors.windows(length)).chain(accumulators.windows(length)) {
                let name = parts.iter().map(|&part| file.name(part)).collect::<Vec<_>>().join("_");
                file.add_tuple(&name, parts, None);
            }
        }
        Registers { file, exec, kernel_frame, scalars, vectors }
    }

    pub(crate) fn stack_pointer(&self) -> Reg {
        self.scalars[32]
    }

    pub(crate) fn frame_pointer(&self) -> Reg {
        self.scalars[33]
    }

    pub(crate) fn base_pointer(&self) -> Reg {
        self.scalars[34]
    }

    /// The number that encodes a scalar register, or a tuple that starts with it.
    pub(crate) fn scalar_number(&self, reg: Reg) -> Option<u32> {
        self.position(&self.scalars, reg)
    }

    /// The same for a vector register.
    pub(crate) fn vector_number(&self, reg: Reg) -> Option<u32> {
        self.position(&self.vectors, reg)
    }

    fn position(&self, bank: &[Reg], reg: Reg) -> Option<u32> {
        let unit = |reg| self.file.units(reg)[0].index();
        let position = unit(reg).checked_sub(unit(bank[0]))?;
        (position < bank.len()).then_some(position as u32)
    }

    /// What a call overwrites. Callees save every other run of eight registers; older versions of
    /// LLVM save more.
    pub(crate) fn call_clobbers(&self) -> RegisterSet {
        let scalars = self.scalars[32..].chunks(8).step_by(2);
        let vectors = self.vectors[40..].chunks(8).step_by(2);
        RegisterSet::all_but(&self.file, scalars.chain(vectors).flatten().copied())
    }
}

/// Adds a pair of scalar registers with a bit for each lane, and returns the part that a wave uses.
fn add_mask(file: &mut RegisterFile, name: &str, wave: Wave, number: u16) -> Reg {
    let low = file.add(&format!("{name}_lo"), 32, (wave == Wave::Of32).then_some(number));
    let high = file.add(&format!("{name}_hi"), 32, None);
    let both = file.add_tuple(name, &[low, high], (wave == Wave::Of64).then_some(number));
    if wave == Wave::Of32 { low } else { both }
}
