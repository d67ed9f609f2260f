//! The properties that differ between processors: the generation, the wave size and the scratch
//! instructions.

use varloc_target::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Processor {
    pub(crate) generation: Generation,
    pub(crate) wave: Wave,
    /// Whether scratch memory has instructions of its own, rather than those for buffers.
    has_flat_scratch: bool,
}

/// The generations, as far as their encodings differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Gfx6To7,
    Gfx8To9,
    Gfx10,
    /// GFX11 and on, or a name that is not known.
    Later,
}

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wave {
    Of32 = 32,
    Of64 = 64,
}

impl Processor {
    pub(crate) fn of(machine: &Machine<'_>) -> Processor {
        let generation = generation(machine.cpu);
        let is_wide = generation < Generation::Gfx10
            || machine.feature("wavefrontsize64") == Some(true)
            || machine.feature("wavefrontsize32") == Some(false);
        let always_flat = ["gfx94", "gfx95", "gfx9-4"].iter().any(|it| machine.cpu.starts_with(it));
        Processor {
            generation,
            wave: if is_wide { Wave::Of64 } else { Wave::Of32 },
            has_flat_scratch: always_flat
                || generation == Generation::Later
                || machine.feature("enable-flat-scratch") == Some(true),
        }
    }

    /// Buffer instructions interleave the lanes' words, and take an offset in the whole wave's
    /// memory. So a frame register holds a lane's address times the wave size.
    pub(crate) fn frame_register_shift(self) -> u32 {
        if self.has_flat_scratch { 0 } else { (self.wave as u32).ilog2() }
    }
}

fn generation(cpu: &str) -> Generation {
    // `gfx1030` and `gfx90a` end in a minor version and a stepping; `gfx10-3-generic` has dashes.
    let major = cpu.strip_prefix("gfx").and_then(|version| match version.split_once('-') {
        Some((major, _)) => Some(major),
        None => version.get(..version.len().checked_sub(2)?),
    });
    match major.unwrap_or(cpu) {
        "6" | "7" | "" | "generic" | "generic-hsa" | "tahiti" | "pitcairn" | "verde" | "oland"
        | "hainan" | "kaveri" | "hawaii" | "kabini" | "mullins" | "bonaire" => Generation::Gfx6To7,
        "8" | "9" | "carrizo" | "iceland" | "tonga" | "tongapro" | "fiji" | "polaris10"
        | "polaris11" | "stoney" => Generation::Gfx8To9,
        "10" => Generation::Gfx10,
        _ => Generation::Later,
    }
}
