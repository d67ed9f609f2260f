//! An ARM program under qemu, driven through the gdb remote protocol.

use crate::tools::QEMU;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub(super) const SP: u16 = 13;
pub(super) const LR: u16 = 14;
const PC: u16 = 15;
/// The DWARF numbers of `s0` and `d0`, and qemu's number of `d0`.
pub(super) const S0: u16 = 64;
pub(super) const D0: u16 = 256;
const REMOTE_D0: u16 = 26;

const LINE_BYTES: u32 = 128;

pub(super) struct Remote {
    stream: BufReader<UnixStream>,
    _qemu: Qemu,
    /// The state at this stop. Memory and the doubles are read as they are asked for.
    core: [u32; 16],
    doubles: HashMap<u16, u64>,
    lines: HashMap<u32, Option<Vec<u8>>>,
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
    pub(super) fn launch(executable: &Path, argument: Option<&Path>) -> Result<Remote> {
        // A socket's path must be short.
        let directory = tempfile::tempdir()?;
        let socket = directory.path().join("gdb");
        let mut command = Command::new(QEMU);
        command.arg("-g").arg(&socket).arg(executable).args(argument).stdout(Stdio::null());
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
            core: [0; 16],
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

    pub(super) fn set_breakpoint(&mut self, address: u32, wanted: bool) -> Result<()> {
        let reply = self.request(&format!("{}0,{address:x},2", if wanted { 'Z' } else { 'z' }))?;
        ensure!(reply == "OK", "qemu refuses a breakpoint at {address:#x}: {reply}");
        Ok(())
    }

    pub(super) fn pc(&self) -> u32 {
        self.core(PC)
    }

    pub(super) fn core(&self, number: u16) -> u32 {
        self.core[usize::from(number)]
    }

    /// The content of the register with this DWARF number.
    pub(super) fn register(&mut self, number: u16) -> Result<u64> {
        match number {
            ..=PC => Ok(self.core(number).into()),
            S0..96 => Ok(self.register(D0 + (number - S0) / 2)? >> (number % 2 * 32) & 0xffff_ffff),
            D0..288 => {
                if !self.doubles.contains_key(&number) {
                    let reply = self.request(&format!("p{:x}", number - D0 + REMOTE_D0))?;
                    ensure!(reply.len() == 16, "qemu has no register {number}: {reply}");
                    self.doubles.insert(number, u64::from_str_radix(&reply, 16)?.swap_bytes());
                }
                Ok(self.doubles[&number])
            }
            _ => anyhow::bail!("there is no register {number}"),
        }
    }

    /// The byte at an address, if it is mapped.
    pub(super) fn byte(&mut self, address: u32) -> Result<Option<u8>> {
        let start = address - address % LINE_BYTES;
        if !self.lines.contains_key(&start) {
            let reply = self.request(&format!("m{start:x},{LINE_BYTES:x}"))?;
            let line = (!reply.starts_with('E')).then(|| unhex(&reply)).transpose()?;
            self.lines.insert(start, line);
        }
        Ok(self.lines[&start].as_ref().map(|line| line[(address - start) as usize]))
    }

    /// The little-endian number at an address, if it is mapped.
    pub(super) fn number(&mut self, address: u32, bytes: u8) -> Result<Option<u128>> {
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
        let bytes = unhex(&self.request("g")?[..128])?;
        self.core = std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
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
