//! The directory that keeps the built plugin from run to run.
//!
//! Each entry is a directory, named by a [`Key`] of all that it was made from. An entry is filled
//! under a lock, gets its name by a rename, and never changes, so a reader needs no lock.

use crate::error::{Error, IoContext};
use std::env;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

/// A digest of a sequence of byte strings.
#[derive(Default)]
pub(crate) struct Key(md5::Context);

impl Key {
    pub(crate) fn with(mut self, part: impl AsRef<[u8]>) -> Key {
        self.0.consume((part.as_ref().len() as u64).to_le_bytes());
        self.0.consume(part);
        self
    }

    /// Adds what tells one version of a program from the next, without reading it.
    pub(crate) fn with_stamp(self, program: &Path) -> Result<Key, Error> {
        let real = program.canonicalize().doing("find", program)?;
        let file = real.metadata().doing("read", program)?;
        let stamp = format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec());
        Ok(self.with(real.as_os_str().as_bytes()).with(stamp))
    }

    pub(crate) fn finish(self) -> String {
        format!("{:x}", self.0.finalize())[..16].to_owned()
    }
}

/// A cache that no other process writes to while this value lives.
pub(crate) struct Locked {
    root: PathBuf,
    _lock: File,
}

/// The entry with this name. If no cache has it, `fill` is given an empty directory for it.
pub(crate) fn entry(
    name: &str,
    fill: impl FnOnce(&Locked, &Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let given = variable("VARLOC_CACHE").map(|it| std::path::absolute(&it).doing("find", it));
    let given = given.transpose()?;
    let absolute = |name| variable(name).filter(|it| it.is_absolute());
    let usual = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));

    if let Some(root) = given.clone().or(usual.map(|it| it.join("varloc"))) {
        if root.join(name).is_dir() {
            return Ok(root.join(name));
        }
        match Locked::new(&root) {
            Ok(cache) => return cache.entry(name, fill),
            Err(source) if given.is_some() => return Err(Error::Cache { path: root, source }),
            // A daemon's home is often missing, or not its own.
            Err(_) => {}
        }
    }
    let root = private_temporary_directory()?;
    if root.join(name).is_dir() {
        return Ok(root.join(name));
    }
    Locked::new(&root).map_err(|source| Error::Cache { path: root, source })?.entry(name, fill)
}

impl Locked {
    fn new(root: &Path) -> io::Result<Locked> {
        fs::create_dir_all(root)?;
        let lock = File::create(root.join("lock"))?;
        lock.lock()?;
        // Whatever is there was left by a process that was interrupted.
        fs::remove_dir_all(root.join("partial")).ok();
        fs::create_dir_all(root.join("partial"))?;
        Ok(Locked { root: root.to_owned(), _lock: lock })
    }

    /// Like [`entry`], in this cache.
    pub(crate) fn entry(
        &self,
        name: &str,
        fill: impl FnOnce(&Locked, &Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let entry = self.root.join(name);
        if !entry.is_dir() {
            // A compiler may outlive an interrupted process, and go on writing to its directory.
            let partial = self.root.join(format!("partial/{name}-{}", std::process::id()));
            fs::create_dir(&partial).doing("create", &partial)?;
            fill(self, &partial)?;
            fs::rename(&partial, &entry).doing("create", &entry)?;
        }
        Ok(entry)
    }
}

/// A path to the same directory that can stand in `LD_PRELOAD` and in cargo's settings.
pub(crate) fn plain_path(directory: &Path) -> Result<PathBuf, Error> {
    if is_plain(directory.as_os_str()) {
        return Ok(directory.to_owned());
    }
    let key = Key::default().with(directory.as_os_str().as_bytes()).finish();
    let link = private_temporary_directory()?.join(format!("link-{key}"));
    match symlink(directory, &link) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(link),
        result => result.doing("create", &link).map(|()| link),
    }
}

/// The dynamic linker splits at spaces and colons and expands `$`, and cargo wants UTF-8.
fn is_plain(path: &OsStr) -> bool {
    path.to_str().is_some_and(|it| !it.contains([' ', ':', '$']))
}

/// Compilers will run what is in it, so nobody else may be able to write there.
fn private_temporary_directory() -> Result<PathBuf, Error> {
    let parent = Some(env::temp_dir()).filter(|it| it.is_absolute() && is_plain(it.as_os_str()));
    let user = rustix::process::geteuid().as_raw();
    let path = parent.unwrap_or_else(|| "/tmp".into()).join(format!("varloc-{user}"));
    let created = DirBuilder::new().mode(0o700).create(&path);
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0 => Ok(path),
        Ok(_) => Err(Error::NotPrivate(path)),
        Err(error) => Err(Error::Cache { path, source: created.err().unwrap_or(error) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_tells_where_each_part_ends() {
        let key = |parts: [&str; 2]| parts.into_iter().fold(Key::default(), Key::with).finish();
        assert_eq!(key(["ab", "c"]), key(["ab", "c"]));
        assert_ne!(key(["ab", "c"]), key(["a", "bc"]));
    }
}
