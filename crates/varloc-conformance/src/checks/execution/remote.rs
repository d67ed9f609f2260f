//! A client of the gdb remote protocol, which single-steps a program under qemu much faster than a
//! debugger does.

use crate::harness::debugger::Qemu;
use crate::harness::machine::Machine;
use crate::harness::registers::InQemu;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

/// Memory is fetched and cached in aligned lines of this size.
const LINE_BYTES: u64 = 128;

pub(super) struct Remote {
    pub(super) machine: Machine,
    stream: BufReader<UnixStream>,
    _qemu: Qemu,
    /// The state at this stop. Memory and the registers that are not core are read on demand.
    pc: u64,
    stack_pointer: u64,
    core_registers: Vec<u8>,
    single_registers: HashMap<u16, Vec<u8>>,
    lines: HashMap<u64, Option<Vec<u8>>>,
}

impl Remote {
    /// Starts a program, stopped at its first instruction.
    pub(super) fn launch(executable: &Path, arguments: &[&OsStr]) -> Result<Remote> {
        let qemu = Qemu::start(executable, arguments)?;
        // The socket exists a moment before qemu listens on it.
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            UnixStream::connect(qemu.socket()).ok()
        };
        let stream = (0..1000).find_map(connect).context("qemu does not listen")?;
        stream.set_read_timeout(Some(Duration::from_secs(600)))?;
        let mut remote = Remote {
            stream: BufReader::new(stream),
            machine: qemu.machine,
            _qemu: qemu,
            pc: 0,
            stack_pointer: 0,
            core_registers: Vec::new(),
            single_registers: HashMap::new(),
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
        self.pc
    }

    pub(super) fn stack_pointer(&self) -> u64 {
        self.stack_pointer
    }

    /// Where the function that is about to start will return to.
    pub(super) fn return_address(&mut self) -> Result<u64> {
        let registers = self.machine.registers;
        let address = match registers.link_register() {
            // The low bit says that the caller is Thumb code.
            Some(link) => self.register(link)? & !1,
            None => {
                let bytes = registers.return_address_bytes() as u8;
                self.number(self.stack_pointer, bytes)?.context("no stack")?
            }
        };
        Ok(address as u64)
    }

    /// The content of the register with this DWARF number.
    pub(super) fn register(&mut self, number: u16) -> Result<u128> {
        let registers = self.machine.registers;
        let (reply, offset) = match registers.in_qemu(number) {
            Some(InQemu::Core { offset }) => (&self.core_registers, offset),
            Some(InQemu::Single { number, offset }) => {
                if !self.single_registers.contains_key(&number) {
                    let reply = unhex(&self.request(&format!("p{number:x}"))?)?;
                    self.single_registers.insert(number, reply);
                }
                (&self.single_registers[&number], offset)
            }
            None => anyhow::bail!("there is no register {number}"),
        };
        let bytes = reply.get(offset..offset + registers.bytes(number));
        let bytes = bytes.with_context(|| format!("qemu has no register {number}"))?;
        Ok(bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte)))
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
        self.core_registers = unhex(&self.request("g")?)?;
        self.single_registers.clear();
        self.lines.clear();
        self.pc = self.register(self.machine.registers.program_counter())? as u64;
        self.stack_pointer = self.register(self.machine.registers.stack_pointer())? as u64;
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
