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
        if path == "-" {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
            return Ok(Input { name: "<stdin>".to_owned(), bytes });
        }
        let name = path.display().to_string();
        let _span = tracing::info_span!("load").entered();
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Input { name, bytes })
    }

    /// Whether it is MIR rather than IR: by its name, or else by a line that starts a YAML document.
    pub(super) fn is_mir(&self) -> bool {
        let text = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let has_document =
            || text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"---"));
        self.name.ends_with(".mir") || (!self.name.ends_with(".ll") && has_document())
    }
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
