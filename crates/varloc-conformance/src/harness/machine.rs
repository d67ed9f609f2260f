//! The machines that the checks run programs on, as one table. Nothing here is from a target crate,
//! so that a mistake in one cannot hide itself.

use super::corpus::LLC_FLAGS;
use super::plugin::Route;
use super::registers::{self, Registers};
use super::tools::{CLANG, LLC};
use anyhow::{Context, Result};
use std::fmt;
use std::io::Read;
use std::path::Path;
use std::process::Command;

/// One row of [`Machine::ALL`].
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub(crate) name: &'static str,
    /// The flag that asks clang for it.
    pub(crate) target: &'static str,
    /// The name and the clang flag of each instruction set. No two modes of the table share either.
    modes: &'static [(&'static str, &'static str)],
    /// Its `e_machine` in ELF.
    elf_machine: u16,
    pub(crate) address_bits: u32,
    /// The first lines of an IR module for it.
    pub(crate) ir_header: &'static str,
    /// The flag that stops llc at the final MIR.
    stop_at_final_mir: &'static str,
    /// What llc needs to be told of the processor, beyond what each function says.
    llc_flags: &'static [&'static str],
    /// Whether the linker shortens code, so that `emit` refuses its objects.
    pub(crate) linker_relaxes: bool,
    /// The flag that picks the linker. GNU ld orders ARM's veneers by how many sections the
    /// objects have, so with it DWARF would move code.
    pub(crate) linker: &'static str,
    pub(crate) qemu: &'static str,
    /// Turn on the extensions that some programs use.
    pub(crate) qemu_flags: &'static [&'static str],
    /// The programs and files of its toolchain and sysroot, each with its Debian package.
    pub(crate) packages: &'static [(&'static str, &'static str)],
    pub(crate) registers: &'static dyn Registers,
    pub(crate) assembly: Assembly,
    /// A common MIR opcode of its first mode, whose defs the `sabotage` check hides. It must be one
    /// whose result the target does not know from the opcode alone.
    pub(crate) sabotaged_opcode: &'static str,
    /// Whether llc's own DWARF keeps a debug value that has a list of operands.
    pub(crate) llc_keeps_operand_lists: bool,
    /// Whether the `gdb` and `sweep` checks read its values in lldb too.
    pub(crate) is_also_read_in_lldb: bool,
    pub(crate) coverage_goals: CoverageGoals,
}

/// Enough of a machine's assembly language to put numbers in registers and stop.
#[derive(Clone, Copy)]
pub(crate) struct Assembly {
    /// The DWARF number of the first of a run of free registers that holds 256 bits.
    pub(crate) first_register: u16,
    /// The instruction that sets the register with a DWARF number to a value.
    pub(crate) set: fn(u16, u64) -> String,
    pub(crate) trap: &'static str,
}

/// The least that a program's covered bytes may be, as a multiple of LLVM's.
#[derive(Clone, Copy)]
pub(crate) struct CoverageGoals {
    pub(crate) lua: f64,
    pub(crate) lz4: f64,
    /// For the two together.
    pub(crate) both: f64,
}

impl Machine {
    /// A new row is run by every check that is not about one machine.
    pub(crate) const ALL: &[Machine] = &[
        Machine {
            name: "arm",
            target: "--target=armv7a-linux-gnueabihf",
            modes: &[("arm", "-marm"), ("thumb", "-mthumb")],
            elf_machine: object::elf::EM_ARM.0,
            address_bits: 32,
            ir_header: concat!(
                "target datalayout = \"e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64\"\n",
                "target triple = \"armv7-unknown-linux-gnueabihf\"\n"
            ),
            stop_at_final_mir: "-stop-after=arm-low-overhead-loops",
            llc_flags: &[],
            linker_relaxes: false,
            linker: "-fuse-ld=lld",
            qemu: "qemu-arm",
            qemu_flags: &[],
            packages: &[
                ("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf"),
                ("arm-linux-gnueabihf-g++", "g++-arm-linux-gnueabihf"),
                ("/usr/arm-linux-gnueabihf/lib/libc.a", "libc6-dev-armhf-cross"),
            ],
            registers: &registers::Arm,
            assembly: Assembly {
                first_register: 4,
                set: |register, value| format!("ldr r{register}, ={value}"),
                trap: "udf #0",
            },
            sabotaged_opcode: "ADDrr",
            llc_keeps_operand_lists: false,
            is_also_read_in_lldb: false,
            coverage_goals: CoverageGoals { lua: 1.04, lz4: 1.15, both: 1.08 },
        },
        Machine {
            name: "x86-64",
            target: "--target=x86_64-linux-gnu",
            modes: &[("x86-64", "--target=x86_64-linux-gnu")],
            elf_machine: object::elf::EM_X86_64.0,
            address_bits: 64,
            ir_header: concat!(
                "target datalayout = \"e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128\"\n",
                "target triple = \"x86_64-unknown-linux-gnu\"\n"
            ),
            stop_at_final_mir: "-stop-after=stack-frame-layout",
            llc_flags: &[],
            linker_relaxes: false,
            linker: "-fuse-ld=lld",
            qemu: "qemu-x86_64",
            qemu_flags: &[],
            packages: &[],
            registers: &registers::X86,
            assembly: Assembly {
                first_register: 8,
                set: |register, value| format!("movabs ${value}, %r{register}"),
                trap: "ud2",
            },
            sabotaged_opcode: "MOV64rm",
            llc_keeps_operand_lists: true,
            is_also_read_in_lldb: true,
            coverage_goals: CoverageGoals { lua: 1.01, lz4: 1.01, both: 1.01 },
        },
        Machine {
            name: "aarch64",
            target: "--target=aarch64-linux-gnu",
            modes: &[("aarch64", "--target=aarch64-linux-gnu")],
            elf_machine: object::elf::EM_AARCH64.0,
            address_bits: 64,
            ir_header: concat!(
                "target datalayout = \"e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128\"\n",
                "target triple = \"aarch64-unknown-linux-gnu\"\n"
            ),
            stop_at_final_mir: "-stop-after=stack-frame-layout",
            llc_flags: &[],
            linker_relaxes: false,
            linker: "-fuse-ld=lld",
            qemu: "qemu-aarch64",
            qemu_flags: &[],
            packages: &[
                ("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu"),
                ("/usr/aarch64-linux-gnu/lib/libc.a", "libc6-dev-arm64-cross"),
            ],
            registers: &registers::AArch64,
            assembly: Assembly {
                first_register: 8,
                set: |register, value| format!("ldr x{register}, ={value}"),
                trap: "udf #0",
            },
            sabotaged_opcode: "ADDXrs",
            llc_keeps_operand_lists: false,
            is_also_read_in_lldb: false,
            coverage_goals: CoverageGoals { lua: 1.01, lz4: 1.01, both: 1.08 },
        },
        Machine {
            name: "riscv64",
            target: "--target=riscv64-linux-gnu",
            modes: &[("riscv64", "--target=riscv64-linux-gnu")],
            elf_machine: object::elf::EM_RISCV.0,
            address_bits: 64,
            ir_header: concat!(
                "target datalayout = \"e-m:e-p:64:64-i64:64-i128:128-n32:64-S128\"\n",
                "target triple = \"riscv64-unknown-linux-gnu\"\n"
            ),
            stop_at_final_mir: "-stop-after=unpack-mi-bundles",
            llc_flags: &["-mattr=+m,+a,+f,+d,+c,+relax"],
            linker_relaxes: true,
            linker: "-fuse-ld=lld",
            qemu: "qemu-riscv64",
            qemu_flags: &["-cpu", "rv64,v=true,vext_spec=v1.0"],
            packages: &[
                ("riscv64-linux-gnu-g++", "g++-riscv64-linux-gnu"),
                ("/usr/riscv64-linux-gnu/lib/libc.a", "libc6-dev-riscv64-cross"),
            ],
            registers: &registers::RiscV,
            assembly: Assembly {
                first_register: 10,
                set: |register, value| format!("li x{register}, {value}"),
                trap: "unimp",
            },
            sabotaged_opcode: "ADD",
            llc_keeps_operand_lists: false,
            is_also_read_in_lldb: false,
            coverage_goals: CoverageGoals { lua: 1.01, lz4: 1.01, both: 1.08 },
        },
    ];

    // For the checks that are about one machine.
    pub(crate) const ARM: Machine = Machine::ALL[0];
    pub(crate) const X86: Machine = Machine::ALL[1];

    /// All, or those that `VARLOC_MACHINES` names.
    pub(crate) fn all() -> impl Iterator<Item = Machine> {
        let wanted = std::env::var("VARLOC_MACHINES").ok();
        let is_wanted = move |it: &Machine| {
            wanted.as_ref().is_none_or(|all| all.split(',').any(|name| name == it.name))
        };
        Machine::ALL.iter().copied().filter(is_wanted)
    }

    /// Those whose objects `emit` takes.
    pub(crate) fn for_emit() -> impl Iterator<Item = Machine> {
        Machine::all().filter(|it| !it.linker_relaxes)
    }

    /// The way to get our locations for it: `emit` if that works.
    pub(crate) fn route(self) -> Route {
        if self.linker_relaxes { Route::Plugin } else { Route::Emit }
    }

    /// The start of a command that makes code for it from optimized IR.
    pub(crate) fn llc(self) -> Command {
        let mut llc = Command::new(LLC);
        llc.args(LLC_FLAGS).args(self.llc_flags);
        llc
    }

    /// What llvm-mc needs to assemble that code.
    pub(crate) fn assembler_flags(self) -> impl Iterator<Item = String> {
        self.llc_flags.iter().map(|&it| it.into()).chain([format!("--triple={}", self.triple())])
    }

    /// The machine of a little-endian ELF file.
    pub(crate) fn of(file: &Path) -> Result<Machine> {
        let mut header = [0; 20];
        std::fs::File::open(file)?.read_exact(&mut header)?;
        let number = u16::from_le_bytes([header[18], header[19]]);
        let machine = Machine::ALL.iter().copied().find(|it| it.elf_machine == number);
        machine.with_context(|| format!("{} is for no machine of the table", file.display()))
    }

    pub(crate) const fn triple(self) -> &'static str {
        self.target.split_at("--target=".len()).1
    }

    /// Whether its programs run here without qemu.
    pub(crate) fn is_host(self) -> bool {
        self.triple().split('-').next() == Some(std::env::consts::ARCH)
    }

    fn modes(self) -> impl Iterator<Item = Mode> {
        (0..self.modes.len()).map(move |index| self.mode(index))
    }

    pub(crate) const fn mode(self, index: usize) -> Mode {
        let (name, flag) = self.modes[index];
        Mode { machine: self, name, flag }
    }

    /// With these, llc stops at the final MIR, and its own analysis is off.
    pub(crate) const fn mir_flags(self) -> [&'static str; 3] {
        [
            self.stop_at_final_mir,
            "-livedebugvalues-input-bb-limit=0",
            "-livedebugvalues-input-dbg-value-limit=0",
        ]
    }

    /// The start of a command that links for it.
    pub(crate) fn link(self) -> Command {
        let mut clang = Command::new(CLANG);
        clang.args([self.target, self.linker]);
        clang
    }
}

impl PartialEq for Machine {
    fn eq(&self, other: &Machine) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One instruction set of a machine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mode {
    pub(crate) machine: Machine,
    name: &'static str,
    flag: &'static str,
}

impl Mode {
    // For the checks that are about one instruction set.
    pub(crate) const ARM: Mode = Machine::ARM.mode(0);
    pub(crate) const THUMB: Mode = Machine::ARM.mode(1);
    pub(crate) const X86: Mode = Machine::X86.mode(0);
    pub(crate) const AARCH64: Mode = Machine::ALL[2].mode(0);

    pub(crate) fn all() -> impl Iterator<Item = Mode> {
        Machine::all().flat_map(Machine::modes)
    }

    /// Whatever `VARLOC_MACHINES` says.
    pub(crate) fn known() -> impl Iterator<Item = Mode> {
        Machine::ALL.iter().copied().flat_map(Machine::modes)
    }

    /// Whether `VARLOC_MACHINES` lets it run.
    pub(crate) fn is_wanted(self) -> bool {
        Machine::all().any(|it| it == self.machine)
    }

    /// Those whose objects `emit` takes.
    pub(crate) fn for_emit() -> impl Iterator<Item = Mode> {
        Route::Emit.modes()
    }

    pub(crate) fn named(name: &str) -> Result<Mode> {
        Mode::known().find(|it| it.name == name).with_context(|| format!("no mode `{name}`"))
    }

    pub(crate) fn name(self) -> &'static str {
        self.name
    }

    /// The flag that tells it from every other mode.
    pub(crate) fn flag(self) -> &'static str {
        self.flag
    }

    /// All that clang needs to compile for it.
    pub(crate) fn flags(self) -> [&'static str; 2] {
        [self.machine.target, self.flag]
    }
}

/// The command that runs an executable under qemu.
pub(crate) fn run(executable: &Path) -> Result<Command> {
    let mut qemu = Command::new(Machine::of(executable)?.qemu);
    qemu.arg(executable);
    Ok(qemu)
}
