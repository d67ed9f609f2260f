//! `varloc cc` called in the ways that build systems call a compiler.

use super::expect_in_order;
use crate::Context;
use crate::harness::corpus::TARGET;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::machine;
use crate::harness::tools::{CommandExt, DWARFDUMP};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) fn check(context: &Context) -> Result<()> {
    let directory = context.scratch("cc/a dir's $name")?;
    for entry in testdata("programs/mixed").read_dir()? {
        let entry = entry?;
        fs::copy(entry.path(), directory.join(entry.file_name()))?;
    }
    let mut build = Build { varloc: &context.varloc, directory, target: None, zero: "zero-x86.s" };
    for options in ["-O2", "-O0 -gdwarf-4", "-O3 -fPIC -march=x86-64-v2 -fno-omit-frame-pointer"] {
        build.compile_link_and_debug(options)?;
    }
    (build.target, build.zero) = (Some(TARGET), "zero.s");
    for options in [
        "-O2",
        "-O0 -mthumb",
        "-Os -mthumb -mcpu=cortex-a9 -gdwarf-4 -fPIC",
        "-O3 -fno-pic -ffunction-sections -fdata-sections -gdwarf-3",
    ] {
        build.compile_link_and_debug(options)?;
    }
    build.other_stages()?;
    build.failures()
}

struct Build<'a> {
    varloc: &'a Path,
    directory: PathBuf,
    /// `None` for the host.
    target: Option<&'static str>,
    /// The assembler source for that machine.
    zero: &'static str,
}

impl Build<'_> {
    fn cc(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.varloc);
        command.current_dir(&self.directory).arg("cc").args(self.target).args(arguments.split(' '));
        command
    }

    /// Whether a file's DWARF is ours: LLVM's version 5 has an address table, and ours never does.
    fn has_our_dwarf(&self, file: &str) -> Result<bool> {
        let mut dump = Command::new(DWARFDUMP);
        let sections = dump.arg("--show-section-sizes").arg(self.directory.join(file)).read()?;
        Ok(sections.contains(".debug_info") && !sections.contains(".debug_addr"))
    }

    fn compile_link_and_debug(&self, options: &str) -> Result<()> {
        self.cc(&format!("-g {options} -MD -c main.c first.cpp")).read_without_warnings()?;
        let dependencies = fs::read_to_string(self.directory.join("first.d"))?;
        expect_in_order(&dependencies, &["first.o:", "first.cpp", "shared.h"])?;
        ensure!(
            self.has_our_dwarf("main.o")? && self.has_our_dwarf("first.o")?,
            "LLVM's DWARF stayed"
        );

        let link =
            format!("main.o first.o second.cpp {} -static -Wl,--gc-sections -o mixed", self.zero);
        self.cc(&format!("-g {options} {link}")).read()?;
        let executable = self.directory.join("mixed");
        expect_in_order(&machine::run(&executable)?.read()?, &["total 66"])?;
        for object in ["main.o", "first.o"] {
            Command::new(DWARFDUMP).arg("--verify").arg(self.directory.join(object)).read()?;
        }

        // `scaled` is in both C++ objects, and the linker keeps one copy.
        let commands =
            ["break note", "continue", "backtrace", "continue", "backtrace", "print total"];
        let output = Gdb.on(&executable).run(&commands)?;
        let first = ["note (value=", "15)", "scaled<int>", "shared.h:", "first ", "main "];
        let second =
            ["note (value=", "51)", "scaled<int>", "shared.h:", "second ", "main ", "= 15"];
        expect_in_order(&output, &[&first[..], &second].concat())
    }

    fn other_stages(&self) -> Result<()> {
        expect_in_order(&self.cc("-g -E main.c").read()?, &["int main(void)"])?;
        expect_in_order(&self.cc("-g -O2 -S main.c -o -").read()?, &["main:", ".debug_info"])?;
        expect_in_order(&self.cc("--version").read()?, &["clang version"])?;
        self.cc("-O2 -c main.c -o plain.o").read_without_warnings()?;
        ensure!(!self.has_our_dwarf("plain.o")?, "an object has DWARF without `-g`");
        self.cc("-g -c second.cpp zero.s").read_without_warnings()?;
        self.cc("main.o first.o second.o zero.o -static -o linked").read()?;
        expect_in_order(&machine::run(&self.directory.join("linked"))?.read()?, &["total 66"])
    }

    fn failures(&self) -> Result<()> {
        fs::write(self.directory.join("broken.c"), "int broken(void) { return missing; }\n")?;
        let mut no_llc = self.cc("-g -c main.c -o never.o");
        no_llc.env("VARLOC_LLC", "no-such-llc");
        for (mut command, message) in [
            (self.cc("-g -c broken.c -o never.o"), "undeclared identifier"),
            (self.cc("-g --target=riscv32-elf -c second.cpp -o never.o"), "no target for `riscv32"),
            (self.cc("-g -gsplit-dwarf -c main.c -o never.o"), "not supported"),
            (no_llc, "cannot start `no-such-llc`"),
        ] {
            let output = command.capture()?;
            ensure!(output.status.code() == Some(1), "{command:?}: {}", output.status);
            expect_in_order(&String::from_utf8_lossy(&output.stderr), &[message])?;
            ensure!(!self.directory.join("never.o").exists(), "{command:?} left an object");
        }
        Ok(())
    }
}
