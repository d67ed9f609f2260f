//! Reads inputs and writes outputs. The path `-` is the standard stream.

use anyhow::{Context, Result};
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

/// A file's bytes, and its name for messages.
pub(super) struct Input {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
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
        Ok(Input { bytes: bytes.with_context(|| format!("cannot read {name}"))?, name })
    }

    /// Whether it is MIR rather than IR: by its name, or else by a line that starts a YAML document.
    pub(super) fn is_mir(&self) -> bool {
        let text = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let has_document =
            || text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"---"));
        self.name.ends_with(".mir") || (!self.name.ends_with(".ll") && has_document())
    }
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
    match path.filter(|&path| path != "-") {
        Some(path) => {
            replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
        }
        None => match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            // The reader has all that it wanted.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to standard output"),
        },
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would put a plain file in place of a device, a pipe or a symbolic link.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // Made this way, the file has the usual permissions rather than a temporary file's.
    let mut file = tempfile::Builder::new()
        .prefix(".varloc")
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
