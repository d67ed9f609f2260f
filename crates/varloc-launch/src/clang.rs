//! The user's clang: where it is, and where the headers of its LLVM are.

use crate::error::{Error, capture};
use crate::{LLVM_VERSION, is_supported};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Programs that are linked under a compiler's name. A cache between us and clang would confuse
/// its objects with ours, and we must not start ourselves.
const WRAPPERS: [&str; 7] =
    ["ccache", "sccache", "distcc", "icecc", "varloc", "varloc-cc", "varloc-cxx"];

/// Variables with which a project steers its own compilations, perhaps for another machine.
const PROJECT_VARIABLES: [&str; 5] =
    ["CCC_OVERRIDE_OPTIONS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];

/// Which of clang's drivers to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// `clang`.
    C,
    /// `clang++`, which also links the C++ library.
    Cxx,
}

/// A program that should be clang. Its version is checked when the plugin is built for it.
#[derive(Clone, Debug)]
pub struct Clang {
    path: PathBuf,
}

/// What the plugin is compiled against.
pub(crate) struct Headers {
    pub(crate) directory: PathBuf,
    /// What clang and its LLVM say of their versions.
    pub(crate) versions: String,
}

impl Clang {
    /// The program in `VARLOC_CLANG`, or else `clang-22` or `clang` on the `PATH`. It starts nothing.
    pub fn find() -> Result<Clang, Error> {
        let Some(given) = env::var_os("VARLOC_CLANG").filter(|it| !it.is_empty()) else {
            let names = [format!("clang-{LLVM_VERSION}"), "clang".to_owned()];
            let mut found = names.iter().flat_map(|name| programs(name.as_ref()));
            return found.find_map(Clang::unless_wrapper).ok_or(Error::NoClang);
        };
        let mut found = programs(&given).into_iter().peekable();
        if found.peek().is_none() {
            return Err(Error::NoGivenClang(given.into()));
        }
        found.find_map(Clang::unless_wrapper).ok_or(Error::GivenClangIsWrapper(given.into()))
    }

    fn unless_wrapper(path: PathBuf) -> Option<Clang> {
        let real = path.canonicalize().ok()?;
        let is_wrapper = WRAPPERS.iter().any(|name| real.ends_with(name));
        (!is_wrapper).then_some(Clang { path })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The start of a command line, without the plugin.
    pub fn command(&self, language: Language) -> Command {
        if language == Language::C {
            return Command::new(&self.path);
        }
        // The driver's name shows in its messages, so `clang++` is better than the option.
        let name = self.path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let sibling = self.path.with_file_name(name.replacen("clang", "clang++", 1));
        if sibling != self.path && sibling.is_file() {
            return Command::new(sibling);
        }
        let mut command = Command::new(&self.path);
        command.arg("--driver-mode=g++");
        command
    }

    /// A command for our own use, which the user's project does not steer.
    pub(crate) fn for_host(&self, language: Language) -> Command {
        let mut command = self.command(language);
        for variable in PROJECT_VARIABLES {
            command.env_remove(variable);
        }
        command
    }

    /// Checks the versions of clang and of its LLVM's headers, and finds those.
    pub(crate) fn headers(&self) -> Result<Headers, Error> {
        let ask = |option| answer(self.for_host(Language::C).arg(option));
        let banner = ask("--version")?.to_string_lossy().into_owned();
        let version =
            banner.split_once("clang version ").and_then(|it| it.1.split_whitespace().next());
        if !version.is_some_and(is_supported) {
            let found = version.map_or("not clang".to_owned(), |it| format!("version {it}"));
            return Err(Error::OtherClang { clang: self.path.clone(), found });
        }

        let missing = |reason: String| Error::NoHeaders { reason };
        let config = PathBuf::from(ask("-print-prog-name=llvm-config")?);
        let ask = |option| answer(Command::new(&config).arg(option));
        let llvm = ask("--version").map_err(|_| missing("there is no `llvm-config`".into()))?;
        let llvm = llvm.to_string_lossy();
        if !is_supported(&llvm) {
            return Err(missing(format!("`{}` is of LLVM {llvm}", config.display())));
        }
        let directory = PathBuf::from(ask("--includedir")?);
        if !directory.join("llvm/CodeGen/MachineFunctionPass.h").is_file() {
            return Err(missing(format!("they are not in `{}`", directory.display())));
        }
        Ok(Headers { directory, versions: format!("{banner}\n{llvm}") })
    }
}

/// What a command prints, without its last line ending.
fn answer(command: &mut Command) -> Result<OsString, Error> {
    Ok(OsStr::from_bytes(capture(command)?.stdout.trim_ascii_end()).to_owned())
}

/// The files that a shell would consider for a command's name, in order.
fn programs(name: &OsStr) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(name)];
    if !name.as_bytes().contains(&b'/') {
        let search = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        // An empty entry is the current directory.
        paths = env::split_paths(&search).map(|it| Path::new(".").join(it).join(name)).collect();
    }
    paths.retain(|path| path.is_file());
    paths
}
