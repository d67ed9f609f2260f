//! What a command line of rustc asks for.

use super::config::values;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// rustc's arguments, with each `@file` read.
pub(super) struct Invocation(Vec<OsString>);

impl Invocation {
    pub(super) fn new(arguments: &[OsString]) -> Invocation {
        let expand = |argument: &OsString| {
            let file = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
            match file.and_then(|it| std::fs::read_to_string(it).ok()) {
                Some(text) => text.lines().map(OsString::from).collect(),
                None => vec![argument.clone()],
            }
        };
        Invocation(arguments.iter().flat_map(expand).collect())
    }

    /// The values of a long option.
    pub(super) fn values(&self, option: &'static str) -> impl Iterator<Item = &OsStr> {
        values(&self.0, option)
    }

    /// The last value of a `-C` option.
    pub(super) fn codegen(&self, name: &str) -> Option<&OsStr> {
        let settings = self.0.iter().enumerate().filter_map(|(index, it)| match it.as_bytes() {
            b"-g" => Some(&b"debuginfo=2"[..]),
            b"-C" | b"--codegen" => Some(self.0.get(index + 1)?.as_bytes()),
            joined => joined.strip_prefix(b"-C").or_else(|| joined.strip_prefix(b"--codegen=")),
        });
        let mut found =
            settings.filter_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        found.next_back().map(OsStr::from_bytes)
    }

    pub(super) fn emits(&self, kind: &str) -> bool {
        let mut kinds = self.values("--emit").flat_map(|it| it.as_bytes().split(|&it| it == b','));
        kinds.any(|it| it == kind.as_bytes())
    }

    pub(super) fn output_directory(&self) -> Option<&Path> {
        self.values("--out-dir").last().map(Path::new)
    }

    /// The file in which it lists what the crate depends on.
    pub(super) fn dep_info(&self) -> Option<PathBuf> {
        let mut name = self.values("--crate-name").last()?.to_owned();
        name.extend([self.codegen("extra-filename").unwrap_or_default(), ".d".as_ref()]);
        self.emits("dep-info").then_some(self.output_directory()?.join(name))
    }
}

#[cfg(test)]
impl From<&str> for Invocation {
    fn from(line: &str) -> Invocation {
        Invocation(line.split(' ').map(OsString::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_counts_however_it_is_spelled() {
        for last in ["-g", "-Cdebuginfo=2", "-C debuginfo=2", "--codegen=debuginfo=2"] {
            let invocation = Invocation::from(&*format!("-C debuginfo=1 {last} -C debuginfos=3"));
            assert_eq!(invocation.codegen("debuginfo").unwrap(), "2");
        }
    }

    #[test]
    fn dep_info_is_named_as_rustc_names_it() {
        let file = |emit| {
            let line = format!("--crate-name a --emit={emit} -C extra-filename=-1f --out-dir d");
            Invocation::from(&*line).dep_info()
        };
        assert_eq!(file("dep-info,link"), Some("d/a-1f.d".into()));
        assert_eq!(file("link"), None);
    }
}
