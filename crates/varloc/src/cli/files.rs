//! Reads inputs and writes outputs. The path `-` is the standard stream.

use super::interrupts;
use anyhow::{Context, Result};
use memmap2::Mmap;
use std::fs;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

/// A file's bytes, and its name for messages.
pub(super) struct Input {
    pub(super) name: String,
    pub(super) bytes: Bytes,
}

pub(super) enum Bytes {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Read(bytes) => bytes,
            Bytes::Mapped(bytes) => bytes,
        }
    }
}

impl Input {
    pub(super) fn read(path: &Path) -> Result<Input> {
        let _span = tracing::info_span!("load").entered();
        let (name, bytes) = if path == "-" {
            ("<stdin>".to_owned(), read_within_limit(io::stdin(), 0))
        } else {
            let read = |file: fs::File| read_within_limit(&file, file.metadata()?.len());
            (path.display().to_string(), fs::File::open(path).and_then(read))
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        Ok(Input { bytes: Bytes::Read(bytes), name })
    }

    /// The same without a copy, where that can be had. MIR would be a quarter of the memory that `emit` fills.
    #[allow(unsafe_code, reason = "as with a linker, an input must not change during the run")]
    pub(super) fn map(path: &Path) -> Result<Input> {
        let file = (path != "-" && path.is_file()).then(|| fs::File::open(path).ok()).flatten();
        // SAFETY: outputs replace files by renaming, so this process never writes to a mapped one.
        match file.and_then(|file| unsafe { Mmap::map(&file) }.ok()) {
            Some(bytes) if (1..=varloc_text::MAX_LENGTH).contains(&bytes.len()) => {
                Ok(Input { name: path.display().to_string(), bytes: Bytes::Mapped(bytes) })
            }
            _ => Input::read(path),
        }
    }

    /// Reads its DWARF, and that of the files which it names.
    pub(super) fn binary(&self, path: &Path) -> Result<crate::Binary> {
        let binary = crate::Binary::read(&self.bytes, path, read_plain_file);
        let binary = binary.with_context(|| self.name.clone())?;
        super::diagnostics::warn(self, &binary.warnings);
        Ok(binary)
    }

    /// Whether it is MIR rather than IR: by its name, or else by a line that starts a YAML document.
    pub(super) fn is_mir(&self) -> bool {
        let text = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let has_document =
            || text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"---"));
        self.name.ends_with(".mir") || (!self.name.ends_with(".ll") && has_document())
    }
}

/// For a path that an input names, which may be that of a device or a pipe.
pub(super) fn read_plain_file(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

/// A stream's `known_length` is 0.
fn read_within_limit(source: impl Read, known_length: u64) -> io::Result<Vec<u8>> {
    let limit = varloc_text::MAX_LENGTH as u64;
    let too_large = || io::Error::other("it is larger than the limit of 4 GiB");
    if known_length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(known_length as usize);
    let length = source.take(limit + 1).read_to_end(&mut bytes)?;
    if length as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Writes a file whole or not at all. Without a path, writes to standard output.
pub(super) fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    let path = path.unwrap_or(Path::new("-"));
    let written = match Destination::of(path) {
        Destination::Stdout => {
            let written = write_stream(io::stdout(), bytes);
            return written.context("cannot write to standard output");
        }
        Destination::Stderr => write_stream(io::stderr(), bytes),
        Destination::Stream(path) => {
            fs::File::options().append(true).open(path).and_then(|it| write_stream(it, bytes))
        }
        Destination::File(path) => interrupts::deferred(|| replace(&path, bytes)),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Ends the process as a wrong call if two outputs go to one place. Each comes with its option.
pub(super) fn require_distinct(first: (&str, Option<&Path>), second: (&str, Option<&Path>)) {
    let (Some(one), Some(other)) = (first.1, second.1) else { return };
    let place = Destination::of(one);
    if place.is_shared_with(&Destination::of(other)) {
        let place = if one == "-" { "standard output".into() } else { one.to_string_lossy() };
        let (first, second) = (first.0, second.0);
        super::commands::wrong_call(&format!("`{first}` and `{second}` both write to {place}"));
    }
}

/// What an output's path leads to.
#[derive(PartialEq)]
enum Destination {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that the caller has open. Renaming would take its place.
    Stream(PathBuf),
    /// A plain file, by a path without links. It need not exist yet.
    File(PathBuf),
}

impl Destination {
    fn of(path: &Path) -> Destination {
        /// Linux's own limit.
        const MOST_LINKS: usize = 40;
        if path == "-" {
            return Destination::Stdout;
        }
        let descriptors = Path::new("/dev/fd").canonicalize().ok();
        let mut path = Path::new(".").join(path);
        // One link at a time, since that of a descriptor leads on to the file behind it.
        for _ in 0..MOST_LINKS {
            let directory = path.parent().and_then(|it| it.canonicalize().ok());
            let (Some(directory), Some(name)) = (directory, path.file_name()) else { break };
            if Some(&directory) == descriptors.as_ref() {
                return match name.to_str() {
                    Some("1") => Destination::Stdout,
                    Some("2") => Destination::Stderr,
                    _ => Destination::Stream(directory.join(name)),
                };
            }
            path = directory.join(name);
            match path.read_link() {
                Ok(target) => path = directory.join(target),
                Err(_) if path.metadata().is_ok_and(|it| !it.is_file()) => break,
                Err(_) => return Destination::File(path),
            }
        }
        Destination::Stream(path)
    }

    fn is_shared_with(&self, other: &Destination) -> bool {
        let discards = matches!(self, Destination::Stream(path) if path == "/dev/null");
        let is_replaced = [self, other].iter().any(|it| matches!(it, Destination::File(_)));
        !discards && self == other
            || is_replaced && self.inode().is_some_and(|it| Some(it) == other.inode())
    }

    /// The device and the number of the file, if there is one.
    #[cfg(unix)]
    fn inode(&self) -> Option<(u64, u64)> {
        use std::os::unix::fs::MetadataExt;
        let path = match self {
            Destination::Stdout => Path::new("/dev/stdout"),
            Destination::Stderr => Path::new("/dev/stderr"),
            Destination::Stream(path) | Destination::File(path) => path,
        };
        path.metadata().ok().map(|it| (it.dev(), it.ino()))
    }

    #[cfg(not(unix))]
    fn inode(&self) -> Option<(u64, u64)> {
        None
    }
}

fn write_stream(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // The reader has all that it wanted.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (mut builder, directory) = (tempfile::Builder::new(), path.parent().unwrap_or(path));
    builder.prefix(".varloc");
    let mut file = match path.metadata() {
        Ok(old) => {
            let file = builder.tempfile_in(directory)?;
            file.as_file().set_permissions(old.permissions())?;
            file
        }
        // Made this way, the file has the usual permissions rather than a temporary file's.
        Err(_) => builder.make_in(directory, |path| fs::File::create_new(path))?,
    };
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
