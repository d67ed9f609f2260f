//! The one way to start gdb or lldb on a program for any machine, natively or under qemu.
//!
//! A program that runs is handed over stopped at its first instruction, so the same commands work
//! either way: set breakpoints, then `continue`.

use super::machine::Machine;
use super::tools::{CommandExt, GDB, LLDB};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fmt, fs};
use tempfile::TempDir;

/// A debugger that spins must fail the check, not hang it.
const TIME_LIMIT_SECONDS: &str = "300";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Debugger {
    Gdb,
    Lldb,
}

impl Debugger {
    pub(crate) const BOTH: [Debugger; 2] = [Debugger::Gdb, Debugger::Lldb];

    /// Prepares to debug an executable under qemu, with no arguments.
    pub(crate) fn on(self, executable: &Path) -> Session<'_> {
        Session { debugger: self, executable, arguments: &[], launch: Launch::Qemu }
    }
}

impl fmt::Display for Debugger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Debugger::Gdb => "gdb",
            Debugger::Lldb => "lldb",
        })
    }
}

/// A debugger and a program. Each method that takes commands or a script starts both afresh.
#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    debugger: Debugger,
    executable: &'a Path,
    arguments: &'a [&'a OsStr],
    launch: Launch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Launch {
    Qemu,
    NativeOnHost,
    Never,
}

impl<'a> Session<'a> {
    pub(crate) fn arguments(self, arguments: &'a [&'a OsStr]) -> Self {
        Session { arguments, ..self }
    }

    /// Does without qemu if the program is for the host. That is faster, and shows all of a vector
    /// register, but addresses may differ from run to run.
    pub(crate) fn native_on_host(self) -> Self {
        Session { launch: Launch::NativeOnHost, ..self }
    }

    /// Only loads the file, for questions about its types, lines and initial data.
    pub(crate) fn without_running(self) -> Self {
        Session { launch: Launch::Never, ..self }
    }

    /// What the debugger prints for some commands. It must end without an error.
    pub(crate) fn run(self, commands: &[impl AsRef<str>]) -> Result<String> {
        self.start(commands, Command::read)
    }

    /// Like [`run`](Self::run), for a caller that judges what was printed before an error.
    pub(crate) fn run_allowing_errors(self, commands: &[impl AsRef<str>]) -> Result<String> {
        self.start(commands, |it| Ok(String::from_utf8_lossy(&it.capture()?.stdout).into_owned()))
    }

    /// Runs a Python script inside the debugger, and returns the result of its `main(input)`.
    ///
    /// Both values pass as JSON, in files that stay beside the executable.
    pub(crate) fn run_python<T: DeserializeOwned>(
        self,
        script: &str,
        input: &impl Serialize,
    ) -> Result<T> {
        let paths = ["py", "in.json", "out.json"]
            .map(|it| self.executable.with_added_extension(format!("{}.{it}", self.debugger)));
        let [script_path, input_path, output_path] = &paths;
        fs::write(script_path, script)?;
        fs::write(input_path, serde_json::to_vec(input)?)?;
        // A script that fails must not seem to give the last run's result.
        fs::write(output_path, "")?;
        // A JSON list of strings is also a Python one.
        let python = format!(
            "import json, pathlib; _script, _input, _output = map(pathlib.Path, {}); \
             exec(compile(_script.read_text(), _script, 'exec')); \
             _output.write_text(json.dumps(main(json.loads(_input.read_text()))))",
            serde_json::to_string(&paths)?
        );
        let printed = self.run(&[match self.debugger {
            Debugger::Gdb => format!("python {python}"),
            Debugger::Lldb => format!("script {python}"),
        }])?;
        serde_json::from_slice(&fs::read(output_path)?)
            .with_context(|| format!("the script gave no result in {}:\n{printed}", self.debugger))
    }

    fn start(
        self,
        commands: &[impl AsRef<str>],
        finish: impl FnOnce(&mut Command) -> Result<String>,
    ) -> Result<String> {
        let is_emulated = match self.launch {
            Launch::Qemu => true,
            Launch::NativeOnHost => !Machine::of(self.executable)?.is_host(),
            Launch::Never => false,
        };
        let qemu = is_emulated.then(|| Qemu::start(self.executable, self.arguments)).transpose()?;
        let setup = match (&qemu, self.debugger) {
            (Some(qemu), _) => qemu.connect_commands(self.debugger)?,
            (None, _) if self.launch == Launch::Never => Vec::new(),
            (None, Debugger::Gdb) => vec!["starti".into()],
            // A container may forbid turning ASLR off, which lldb takes as an error.
            (None, Debugger::Lldb) => vec!["process launch --stop-at-entry -A false".into()],
        };
        let (program, command_flag, before_program) = match self.debugger {
            Debugger::Gdb => (
                &[GDB, "-batch", "-nx", "-ex", "maint set internal-error corefile no"][..],
                "-ex",
                "--args",
            ),
            Debugger::Lldb => (&[LLDB, "--batch", "--no-lldbinit"][..], "-o", "--"),
        };
        let mut debugger = Command::new("timeout");
        debugger.args(["--signal=KILL", TIME_LIMIT_SECONDS]).args(program);
        for command in setup.iter().map(String::as_str).chain(commands.iter().map(AsRef::as_ref)) {
            debugger.args([command_flag, command]);
        }
        finish(debugger.arg(before_program).arg(self.executable).args(self.arguments))
    }
}

/// A program under qemu that waits at its first instruction for a client of the gdb remote
/// protocol. It is killed when this is dropped.
///
/// The program's memory does not depend on who runs it, only on its arguments and its path's length.
pub(crate) struct Qemu {
    pub(crate) machine: Machine,
    process: Child,
    /// Holds the socket, whose path has to be short, and any core dump.
    directory: TempDir,
}

impl Qemu {
    pub(crate) fn start(executable: &Path, arguments: &[&OsStr]) -> Result<Qemu> {
        const SOCKET_POLL: Duration = Duration::from_millis(5);
        let (machine, directory) = (Machine::of(executable)?, tempfile::tempdir()?);
        let mut command = Command::new(machine.qemu);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .args(machine.qemu_flags)
            .args(["-seed", "1", "-0", "program", "-g"])
            .arg(socket_in(&directory));
        command.arg(executable).args(arguments).current_dir(directory.path());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().context("cannot start qemu")?;
        let mut qemu = Qemu { machine, process, directory };
        while !qemu.socket().exists() {
            let is_running = qemu.process.try_wait()?.is_none();
            ensure!(is_running, "qemu could not start {}", executable.display());
            std::thread::sleep(SOCKET_POLL);
        }
        Ok(qemu)
    }

    pub(crate) fn socket(&self) -> PathBuf {
        socket_in(&self.directory)
    }

    fn connect_commands(&self, debugger: Debugger) -> Result<Vec<String>> {
        let socket = self.socket();
        if debugger == Debugger::Lldb {
            let url = format!("unix-connect://{}", socket.display());
            return Ok(vec![format!("process connect --plugin gdb-remote {url}")]);
        }
        let mut commands = Vec::new();
        if let Some(description) = self.machine.registers.gdb_description() {
            let path = socket.with_extension("xml");
            fs::write(&path, description)?;
            commands.push(format!("set tdesc filename {}", path.display()));
        }
        // These two save round trips at every stop.
        commands.push("set breakpoint always-inserted on".into());
        commands.push("set trust-readonly-sections on".into());
        commands.push(format!("target remote {}", socket.display()));
        Ok(commands)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // It has exited already if the program ran to its end.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn socket_in(directory: &TempDir) -> PathBuf {
    directory.path().join("gdb")
}
