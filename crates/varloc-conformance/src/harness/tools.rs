//! The external programs that the checks need, and how they are installed and run.

use super::machine::Machine;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use std::process::{Command, Output, Stdio};

pub(crate) const CLANG: &str = "clang-22";
pub(crate) const CLANG_CXX: &str = "clang++-22";
pub(crate) const LLC: &str = "llc-22";
pub(crate) const OPT: &str = "opt-22";
pub(crate) const DWARFDUMP: &str = "llvm-dwarfdump-22";
pub(crate) const DSYMUTIL: &str = "dsymutil-22";
pub(crate) const OBJCOPY: &str = "llvm-objcopy-22";
pub(crate) const DWP: &str = "llvm-dwp-22";
pub(crate) const MC: &str = "llvm-mc-22";
pub(crate) const SPLIT: &str = "llvm-split-22";
pub(crate) const OBJDUMP: &str = "llvm-objdump-22";
pub(crate) const READOBJ: &str = "llvm-readobj-22";
pub(crate) const YAML2OBJ: &str = "yaml2obj-22";
pub(crate) const FILECHECK: &str = "FileCheck-22";
pub(crate) const CHROMIUM: &str = "chromium";
pub(crate) const DOT: &str = "dot";
pub(crate) const GDB: &str = "gdb-multiarch";
pub(crate) const LLDB: &str = "lldb-22";
pub(crate) const TIME: &str = "/usr/bin/time";

/// Each program or file that is needed, and the Debian package that has it. Each machine adds its own.
const NEEDED: &[(&str, &str)] = &[
    (DOT, "graphviz"),
    (CHROMIUM, "chromium"),
    (CLANG, "clang-22"),
    (LLC, "llvm-22"),
    (DWARFDUMP, "llvm-22"),
    (FILECHECK, "llvm-22-tools"),
    (GDB, "gdb-multiarch"),
    (LLDB, "lldb-22"),
    ("ld.lld-22", "lld-22"),
    ("llvm-config-22", "llvm-22"),
    ("/usr/lib/llvm-22/include/llvm/Pass.h", "llvm-22-dev"),
    ("/usr/lib/llvm-22/lib/LLVMgold.so", "llvm-22-linker-tools"),
    ("/usr/lib/llvm-22/lib/clang/22/include/sanitizer/asan_interface.h", "libclang-rt-22-dev"),
    ("gcc", "gcc"),
    ("g++", "g++"),
    ("dwz", "dwz"),
    ("make", "make"),
    ("cmake", "cmake"),
    ("ccache", "ccache"),
    ("sccache", "sccache"),
    ("distcc", "distcc"),
    (TIME, "time"),
    ("git", "git"),
    ("pip3", "python3-pip"),
];

/// Installs what is missing if apt can, and otherwise fails with the packages' names.
pub(crate) fn require_all() -> Result<()> {
    let of_machine = |it: Machine| it.packages.iter().copied().chain([(it.qemu, "qemu-user")]);
    let needed = || NEEDED.iter().copied().chain(Machine::all().flat_map(of_machine));
    let missing = || needed().filter(|(name, _)| !is_present(name));
    let mut packages: Vec<_> = missing().map(|(_, package)| package).collect();
    packages.sort_unstable();
    packages.dedup();
    if packages.is_empty() {
        return Ok(());
    }
    eprintln!("installing {}", packages.join(" "));
    let attempt = install(&packages);
    let names: Vec<_> = missing().map(|(name, _)| name).collect();
    if !names.is_empty() {
        let cause = attempt.err().map(|error| format!(" ({error:#})")).unwrap_or_default();
        let (names, packages) = (names.join(", "), packages.join(" "));
        bail!("missing {names}{cause}; on Debian, run `apt-get install {packages}`");
    }
    Ok(())
}

fn is_present(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|directory| directory.join(name).is_file())
}

pub(crate) fn is_root() -> Result<bool> {
    Ok(Command::new("id").arg("-u").read()?.trim() == "0")
}

fn install(packages: &[&str]) -> Result<()> {
    let is_root = is_root()?;
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args((!is_root).then_some("-n"));
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    apt().arg("update").run()?;
    apt().args(["install", "--yes", "--no-install-recommends"]).args(packages).read().map(drop)
}

/// Ways to run a command in which failure is an error that names it.
pub trait CommandExt {
    /// Runs it with our own output streams.
    fn run(&mut self) -> Result<()>;

    /// Runs it and keeps both streams, whatever its exit status.
    fn capture(&mut self) -> Result<Output>;

    /// Runs it and returns its standard output. Its standard error is shown only on failure.
    fn read(&mut self) -> Result<String>;

    /// Like [`read`](Self::read), but anything on standard error is a failure too.
    fn read_without_warnings(&mut self) -> Result<String>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        ensure!(status.success(), "{self:?}: {status}");
        Ok(())
    }

    fn capture(&mut self) -> Result<Output> {
        self.stdin(Stdio::null()).output().with_context(|| cannot_start(self))
    }

    fn read(&mut self) -> Result<String> {
        let output = self.capture()?;
        stdout_if_passed(self, &output, output.status.success())
    }

    fn read_without_warnings(&mut self) -> Result<String> {
        let output = self.capture()?;
        stdout_if_passed(self, &output, output.status.success() && output.stderr.is_empty())
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", Path::new(command.get_program()).display())
}

fn stdout_if_passed(command: &Command, output: &Output, passed: bool) -> Result<String> {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    if !passed {
        let shown: Vec<_> = stderr.lines().take(30).chain(stdout.lines().take(30)).collect();
        bail!("{command:?}: {}\n{}", output.status, shown.join("\n"));
    }
    Ok(stdout.into_owned())
}
