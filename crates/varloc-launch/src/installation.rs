//! The plugin, built and ready to load.
//!
//! | Entry of the cache | Holds | Made anew for |
//! |---|---|---|
//! | `build-KEY` | The plugin and the loader | Other C++, or another version of clang |
//! | `KEY` | Copies of those two, and links to this executable | Another file of varloc or clang |
//!
//! The second key takes no more than the sizes and dates of two files, so each call can afford it.

use crate::WRAPPER_NAME;
use crate::cache::{self, Key, Locked};
use crate::clang::{Clang, Headers, Language};
use crate::error::{Error, IoContext, capture};
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use varloc_plugin::{MAIN_SOURCE, SERVER_NAME, SOURCES};

const PLUGIN: &str = "libvarloc-plugin.so";
const LOADER: &str = "libvarloc-loader.so";
const IDENTITY: &str = "identity";

const LOADER_SOURCE: &str = include_str!("loader.c");
/// With this variable set, the loader reports success with [`PROBE_ANSWER`].
const PROBE_VARIABLE: &str = "VARLOC_PROBE";
const PROBE_ANSWER: &str = "varloc: the plugin is loaded";

/// Neither library is linked to LLVM, so that each binds to the one that is in the process.
const LIBRARY_FLAGS: [&str; 4] = ["-O2", "-fPIC", "-shared", "-DNDEBUG"];
const PLUGIN_FLAGS: [&str; 3] = ["-std=c++17", "-fno-rtti", "-fno-exceptions"];

/// A directory with the plugin, its loader, and the links through which they start this executable.
#[derive(Clone, Debug)]
pub struct Installation {
    directory: PathBuf,
}

impl Installation {
    /// Finds it in the cache. The first call builds it, while any others wait.
    pub fn prepare(clang: &Clang) -> Result<Installation, Error> {
        Installation::prepare_for(&env::current_exe().doing("find", "varloc")?, clang)
    }

    /// The same for another `varloc` executable, of this version.
    pub fn prepare_for(executable: &Path, clang: &Clang) -> Result<Installation, Error> {
        let key = Key::default().with_stamp(executable)?.with_stamp(clang.path())?.finish();
        let directory = cache::entry(&key, |cache, it| install(clang, executable, cache, it))?;
        Ok(Installation { directory })
    }

    pub(crate) fn at(directory: &Path) -> Installation {
        Installation { directory: directory.to_owned() }
    }

    /// Where its files are.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub(crate) fn plugin(&self) -> PathBuf {
        self.directory.join(PLUGIN)
    }

    /// A word that is the same wherever the executable has the same bytes.
    pub(crate) fn identity(&self) -> Result<String, Error> {
        let file = self.directory.join(IDENTITY);
        fs::read_to_string(&file).doing("read", file)
    }

    /// Makes the command, and all that it starts, load the plugin wherever there is an LLVM for it.
    pub fn preload(&self, command: &mut Command) -> Result<(), Error> {
        let loader = cache::plain_path(&self.directory)?.join(LOADER);
        // The user's go first, where a sanitizer's run-time library insists on being.
        let mut libraries = env::var_os("LD_PRELOAD").unwrap_or_default();
        libraries.extend((!libraries.is_empty()).then(|| OsString::from(":")));
        libraries.push(loader);
        command.env("LD_PRELOAD", libraries);
        Ok(())
    }

    /// Fails unless the plugin gets into this compiler, which would otherwise ignore it in silence.
    pub(crate) fn probe(&self, compiler: &mut Command) -> Result<(), Error> {
        self.preload(compiler)?;
        let output = capture(compiler.env(PROBE_VARIABLE, "1"))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if output.status.success() && messages.contains(PROBE_ANSWER) {
            return Ok(());
        }
        let messages = messages.lines().map(|line| format!("\n{line}")).collect();
        Err(Error::NotLoaded { compiler: compiler.get_program().into(), messages })
    }
}

fn install(clang: &Clang, executable: &Path, cache: &Locked, into: &Path) -> Result<(), Error> {
    let headers = clang.headers()?;
    let sources = SOURCES.iter().flat_map(|it| [it.name, it.text]).chain([LOADER_SOURCE]);
    let parts = sources.chain(LIBRARY_FLAGS).chain(PLUGIN_FLAGS).chain([&*headers.versions]);
    let key = parts.fold(Key::default(), Key::with).with(headers.directory.as_os_str().as_bytes());
    let built =
        cache.entry(&format!("build-{}", key.finish()), |_, it| build(clang, &headers, it))?;

    // The plugin looks for its server beside its own file, so a link would not do.
    for library in [PLUGIN, LOADER] {
        fs::copy(built.join(library), into.join(library)).doing("copy", built.join(library))?;
    }
    for link in [SERVER_NAME, WRAPPER_NAME].map(|name| into.join(name)) {
        symlink(executable, &link).doing("create", link)?;
    }
    let identity = Key::default().with(fs::read(executable).doing("read", executable)?).finish();
    fs::write(into.join(IDENTITY), identity).doing("write in", into)?;
    Installation::at(into).probe(clang.for_host(Language::C).arg("--version"))?;
    // The directory need not be ours to write to. `varloc setup` reports that.
    link_cxx_launcher().ok();
    Ok(())
}

fn build(clang: &Clang, headers: &Headers, into: &Path) -> Result<(), Error> {
    // A configure script would take a message for a warning of the compiler's.
    if std::io::stderr().is_terminal() {
        writeln!(std::io::stderr(), "varloc: building the LLVM plugin, this once").ok();
    }
    let sources = SOURCES.iter().map(|it| (it.name, it.text)).chain([("loader.c", LOADER_SOURCE)]);
    for (name, text) in sources {
        fs::write(into.join(name), text).doing("write in", into)?;
    }
    let mut plugin = clang.for_host(Language::Cxx);
    plugin.args(PLUGIN_FLAGS).arg(into.join(MAIN_SOURCE));
    let mut loader = clang.for_host(Language::C);
    loader.arg("-D_GNU_SOURCE").arg(format!("-DPLUGIN_NAME={PLUGIN:?}"));
    loader.arg(format!("-DPROBE_VARIABLE={PROBE_VARIABLE:?}"));
    loader.arg(format!("-DPROBE_ANSWER={PROBE_ANSWER:?}")).arg(into.join("loader.c")).arg("-ldl");

    for (mut command, library) in [(loader, LOADER), (plugin, PLUGIN)] {
        command.args(LIBRARY_FLAGS).arg("-I").arg(&headers.directory);
        let output = capture(command.arg("-o").arg(into.join(library)))?;
        if !output.status.success() {
            let messages = String::from_utf8_lossy(output.stderr.trim_ascii_end()).into_owned();
            return Err(Error::Build { messages });
        }
    }
    Ok(())
}

/// Links `varloc-c++` to the `varloc-cxx` beside this executable, if there is one.
///
/// Stable cargo cannot build a program with `+` in its name.
pub fn link_cxx_launcher() -> Result<(), Error> {
    let link = env::current_exe().doing("find", "varloc")?.with_file_name("varloc-c++");
    if link.with_file_name("varloc-cxx").is_file() && !link.exists() {
        symlink("varloc-cxx", &link).doing("create", link)?;
    }
    Ok(())
}
