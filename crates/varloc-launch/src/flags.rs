//! The options that load the plugin, for a build system that calls the compiler itself.

use crate::Installation;
use std::os::unix::ffi::OsStrExt;

/// The command line that options are wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagsFor {
    /// Any of clang's.
    Compiling,
    /// One on which clang links with lld. On any other, clang warns that they are not used.
    Linking,
    /// One of lld's own.
    Lld,
}

/// The options as a line of shell words.
pub fn flags(installation: &Installation, purpose: FlagsFor) -> Vec<u8> {
    let plugin = installation.plugin();
    let path = plugin.as_os_str().as_bytes();
    let option = match purpose {
        FlagsFor::Compiling => "-fpass-plugin=",
        // `-Wl,` would split the path.
        FlagsFor::Linking if path.contains(&b',') => "-Xlinker --load-pass-plugin=",
        FlagsFor::Linking => "-Wl,--load-pass-plugin=",
        FlagsFor::Lld => "--load-pass-plugin=",
    };
    [option.as_bytes(), &quote(path), b"\n"].concat()
}

/// Quotes only if it must, since a shell does not remove the quotes in `$(varloc flags)`.
fn quote(word: &[u8]) -> Vec<u8> {
    if word
        .iter()
        .all(|it| it.is_ascii_alphanumeric() || !it.is_ascii() || b"/._-+,:@=".contains(it))
    {
        return word.to_owned();
    }
    let parts: Vec<_> = word.split(|&it| it == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::OsStr;
    use std::process::Command;

    #[test]
    fn a_shell_reads_each_quoted_word_back() {
        const BYTES: &[u8] = b"a/ '\"\\$`\n*~#;,\xff";
        let mut random = fastrand::Rng::with_seed(12);
        let (mut script, mut expected) = (b"printf '%s\\0'".to_vec(), Vec::new());
        for _ in 0..500 {
            let length = random.usize(1..6);
            let word: Vec<_> = (0..length).map(|_| BYTES[random.usize(..BYTES.len())]).collect();
            script.extend([b" ", &quote(&word)[..]].concat());
            expected.extend([&word[..], b"\0"].concat());
        }
        let shell = Command::new("sh").arg("-c").arg(OsStr::from_bytes(&script)).output();
        assert_eq!(shell.unwrap().stdout, expected);
    }
}
