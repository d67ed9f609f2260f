//! The ELF header fields for a processor, which a linker requires to be the same in all its inputs.

use varloc_target::{Abi, Machine, RelocationKind, RelocationType};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
/// Code object version 6.
const HSA_ABI_VERSION: u8 = 4;
const EF_AMDGPU_MACH: u32 = 0xff;
const R_AMDGPU_ABS64: RelocationType = RelocationKind::Absolute.numbered(8, 3);
const R_AMDGPU_ABS32: RelocationType = RelocationKind::Absolute.numbered(4, 6);

pub(crate) fn describe_header(abi: &mut Abi, machine: &Machine<'_>) {
    abi.elf_relocations = &[R_AMDGPU_ABS64, R_AMDGPU_ABS32];
    abi.elf_flags = flags(machine.cpu);
    if machine.triple.contains("amdhsa") {
        (abi.elf_os_abi, abi.elf_abi_version) = (ELFOSABI_AMDGPU_HSA, HSA_ABI_VERSION);
    } else {
        abi.elf_flags &= EF_AMDGPU_MACH;
    }
}

/// The processor's number, with "any" for each of its optional features.
fn flags(cpu: &str) -> u32 {
    match cpu {
        "gfx601" | "pitcairn" | "verde" => 0x21,
        "gfx700" | "kaveri" => 0x22,
        "gfx701" | "hawaii" => 0x23,
        "gfx702" => 0x24,
        "gfx703" | "kabini" | "mullins" => 0x25,
        "gfx704" | "bonaire" => 0x26,
        "gfx801" | "carrizo" => 0x128,
        "gfx802" | "iceland" | "tonga" => 0x29,
        "gfx803" | "fiji" | "polaris10" | "polaris11" => 0x2a,
        "gfx810" | "stoney" => 0x12b,
        "gfx900" => 0x12c,
        "gfx902" => 0x12d,
        "gfx904" => 0x12e,
        "gfx906" => 0x52f,
        "gfx908" => 0x530,
        "gfx909" => 0x131,
        "gfx90c" => 0x132,
        "gfx1010" => 0x133,
        "gfx1011" => 0x134,
        "gfx1012" => 0x135,
        "gfx1030" => 0x36,
        "gfx1031" => 0x37,
        "gfx1032" => 0x38,
        "gfx1033" => 0x39,
        "gfx602" | "hainan" | "oland" => 0x3a,
        "gfx705" => 0x3b,
        "gfx805" | "tongapro" => 0x3c,
        "gfx1035" => 0x3d,
        "gfx1034" => 0x3e,
        "gfx90a" => 0x53f,
        "gfx1100" => 0x41,
        "gfx1013" => 0x142,
        "gfx1150" => 0x43,
        "gfx1103" => 0x44,
        "gfx1036" => 0x45,
        "gfx1101" => 0x46,
        "gfx1102" => 0x47,
        "gfx1200" => 0x48,
        "gfx1250" => 0x549,
        "gfx1151" => 0x4a,
        "gfx942" => 0x54c,
        "gfx1201" => 0x4e,
        "gfx950" => 0x54f,
        "gfx9-generic" => 0x1000151,
        "gfx10-1-generic" => 0x1000152,
        "gfx10-3-generic" => 0x1000053,
        "gfx11-generic" => 0x1000054,
        "gfx1152" => 0x55,
        "gfx1153" => 0x58,
        "gfx12-generic" => 0x1000059,
        "gfx1251" => 0x55a,
        "gfx9-4-generic" => 0x100055f,
        // Tools take the architecture from this number, so an unknown one counts as the first.
        _ => 0x20,
    }
}
