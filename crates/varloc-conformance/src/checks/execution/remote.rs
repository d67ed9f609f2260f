//! A program under qemu, driven through the gdb remote protocol.

use crate::harness::machine::{D0, LR, Machine, S0, XMM0};
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

/// qemu's number of ARM's `d0`.
const REMOTE_D0: u16 = 26;
/// Where qemu puts each of x86's DWARF registers up to `rip`, in words, and `xmm0`, in bytes.
const X86_ORDER: [usize; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
const X86_XMM0_AT: usize = 348;

const LINE_BYTES: u64 = 128;

pub(super) struct Remote {
    pub(super) machine: Machine,
    stream: BufReader<UnixStream>,
    _qemu: Qemu,
    /// The state at this stop. Memory and the doubles are read as they are asked for.
    registers: Vec<u8>,
    doubles: HashMap<u16, u64>,
    lines: HashMap<u64, Option<Vec<u8>>>,
}

struct Qemu(Child);

impl Drop for Qemu {
    fn drop(&mut self) {
        // It has exited already if the program ran to its end.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Remote {
    /// Starts a program, stopped at its first instruction.
    pub(super) fn launch(executable: &Path, arguments: &[&OsStr]) -> Result<Remote> {
        // A socket's path must be short.
        let directory = tempfile::tempdir()?;
        let socket = directory.path().join("gdb");
        let machine = Machine::of(executable)?;
        let mut command = machine.qemu();
        command.arg("-g").arg(&socket).arg(executable).args(arguments).stdout(Stdio::null());
        // A program that fails may leave a core dump.
        command.current_dir(executable.parent().unwrap_or(executable));
        let qemu = Qemu(command.spawn().context("cannot start qemu")?);
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            UnixStream::connect(&socket).ok()
        };
        let stream = (0..1000).find_map(connect).context("qemu does not listen")?;
        stream.set_read_timeout(Some(Duration::from_secs(600)))?;
        let mut remote = Remote {
            stream: BufReader::new(stream),
            _qemu: qemu,
            machine,
            registers: Vec::new(),
            doubles: HashMap::new(),
            lines: HashMap::new(),
        };
        // qemu serves the floating-point registers only to a client that read their description.
        remote.request("qXfer:features:read:target.xml:0,400")?;
        Ok(remote)
    }

    /// Runs one instruction. False if the program has ended.
    pub(super) fn step(&mut self) -> Result<bool> {
        self.resume("s")
    }

    /// Runs to a breakpoint. False if the program has ended.
    pub(super) fn run(&mut self) -> Result<bool> {
        self.resume("c")
    }

    pub(super) fn set_breakpoint(&mut self, address: u64, wanted: bool) -> Result<()> {
        let reply = self.request(&format!("{}0,{address:x},2", if wanted { 'Z' } else { 'z' }))?;
        ensure!(reply == "OK", "qemu refuses a breakpoint at {address:#x}: {reply}");
        Ok(())
    }

    pub(super) fn pc(&self) -> u64 {
        self.core(if self.machine == Machine::Arm { 15 } else { 16 })
    }

    pub(super) fn stack_pointer(&self) -> u64 {
        self.core(self.machine.stack_pointer())
    }

    /// Where the function that is about to start will return to.
    pub(super) fn return_address(&mut self) -> Result<u64> {
        match self.machine {
            Machine::Arm => Ok(self.core(LR) & !1),
            Machine::X86 => Ok(self.number(self.stack_pointer(), 8)?.context("no stack")? as u64),
        }
    }

    fn core(&self, number: u16) -> u64 {
        match self.machine {
            Machine::Arm => self.saved(4 * usize::from(number), 4) as u64,
            Machine::X86 => self.saved(8 * X86_ORDER[usize::from(number)], 8) as u64,
        }
    }

    fn saved(&self, at: usize, bytes: usize) -> u128 {
        self.registers[at..at + bytes].iter().rfold(0, |value, &byte| value << 8 | u128::from(byte))
    }

    /// The content of the register with this DWARF number.
    pub(super) fn register(&mut self, number: u16) -> Result<u128> {
        match (self.machine, number) {
            (_, ..=15) => Ok(self.core(number).into()),
            (Machine::X86, XMM0..33) => {
                Ok(self.saved(X86_XMM0_AT + 16 * usize::from(number - XMM0), 16))
            }
            (Machine::Arm, S0..96) => {
                Ok(self.register(D0 + (number - S0) / 2)? >> (number % 2 * 32) & 0xffff_ffff)
            }
            (Machine::Arm, D0..288) => {
                if !self.doubles.contains_key(&number) {
                    let reply = self.request(&format!("p{:x}", number - D0 + REMOTE_D0))?;
                    ensure!(reply.len() == 16, "qemu has no register {number}: {reply}");
                    self.doubles.insert(number, u64::from_str_radix(&reply, 16)?.swap_bytes());
                }
                Ok(self.doubles[&number].into())
            }
            _ => anyhow::bail!("there is no register {number}"),
        }
    }

    /// The byte at an address, if it is mapped.
    pub(super) fn byte(&mut self, address: u64) -> Result<Option<u8>> {
        let start = address - address % LINE_BYTES;
        if !self.lines.contains_key(&start) {
            let reply = self.request(&format!("m{start:x},{LINE_BYTES:x}"))?;
            let line = (!reply.starts_with('E')).then(|| unhex(&reply)).transpose()?;
            self.lines.insert(start, line);
        }
        Ok(self.lines[&start].as_ref().map(|line| line[(address - start) as usize]))
    }

    /// The little-endian number at an address, if it is mapped.
    pub(super) fn number(&mut self, address: u64, bytes: u8) -> Result<Option<u128>> {
        let mut value = 0;
        for index in (0..bytes).rev() {
            let Some(byte) = self.byte(address.wrapping_add(index.into()))? else {
                return Ok(None);
            };
            value = value << 8 | u128::from(byte);
        }
        Ok(Some(value))
    }

    fn resume(&mut self, command: &str) -> Result<bool> {
        let reply = self.request(command)?;
        if reply == "W00" {
            return Ok(false);
        }
        ensure!(reply.starts_with("T05"), "the program failed: {reply}");
        let length = if self.machine == Machine::Arm { 64 } else { X86_XMM0_AT + 16 * 16 };
        self.registers = unhex(self.request("g")?.get(..2 * length).context("too few registers")?)?;
        self.doubles.clear();
        self.lines.clear();
        Ok(true)
    }

    fn request(&mut self, packet: &str) -> Result<String> {
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        // The leading `+` acknowledges the last reply.
        self.stream.get_mut().write_all(format!("+${packet}#{checksum:02x}").as_bytes())?;
        let mut reply = Vec::new();
        self.stream.skip_until(b'$')?;
        self.stream.read_until(b'#', &mut reply)?;
        self.stream.read_exact(&mut [0; 2]).context("qemu closed the connection")?;
        reply.pop();
        Ok(String::from_utf8(reply)?)
    }
}

fn unhex(text: &str) -> Result<Vec<u8>> {
    (0..text.len() / 2).map(|index| Ok(u8::from_str_radix(&text[2 * index..][..2], 16)?)).collect()
}
