//! Runs the transcripts in `testdata/suites`.
//!
//! A line `$ varloc ARGUMENTS` is run in a copy of `testdata`, and is followed by what it prints,
//! its exit status unless that is 0, and the files that it makes. A line `# …` is a comment.
//! With `VARLOC_BLESS` set, each transcript is rewritten from what happens now.

use pretty_assertions::StrComparison;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[test]
fn transcripts() {
    let testdata = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata");
    let suites = files_under(&testdata.join("suites"));
    assert!(!suites.is_empty());
    let mut stale = Vec::new();
    for suite in suites {
        let expected = fs::read_to_string(&suite).unwrap();
        let actual = replay(&expected, &testdata);
        if actual != expected && std::env::var_os("VARLOC_BLESS").is_some() {
            fs::write(&suite, actual).unwrap();
        } else if actual != expected {
            stale.push(format!("{}\n{}", suite.display(), StrComparison::new(&expected, &actual)));
        }
    }
    assert!(stale.is_empty(), "{}\nIf this is right: cargo xtask test --bless", stale.join("\n"));
}

fn replay(transcript: &str, testdata: &Path) -> String {
    let directory = tempfile::tempdir().unwrap();
    for file in files_under(testdata) {
        let copy = directory.path().join(file.strip_prefix(testdata).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    let mut replayed = String::new();
    for line in transcript.lines().filter(|line| line.starts_with("# ") || line.starts_with("$ ")) {
        replayed += &format!("{line}\n");
        if let Some(command) = line.strip_prefix("$ ") {
            replayed += &run(command, directory.path());
        }
    }
    replayed
}

fn run(command: &str, directory: &Path) -> String {
    let arguments = command.strip_prefix("varloc ").expect("only varloc can be run");
    let before = files_under(directory);
    let mut varloc = Command::new(env!("CARGO_BIN_EXE_varloc"));
    let output = varloc.args(arguments.split_whitespace()).current_dir(directory).output().unwrap();

    // Comments in MIR would be taken for the transcript's own.
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let lines = printed.lines().filter(|line| !line.starts_with("# "));
    let mut result: String = lines.map(|line| format!("{}\n", line.trim_end())).collect();
    if !output.status.success() {
        result += &format!("[{}]\n", output.status);
    }
    for file in files_under(directory).difference(&before) {
        result += &format!("[made {}]\n", file.strip_prefix(directory).unwrap().display());
    }
    result + "\n"
}

fn files_under(directory: &Path) -> BTreeSet<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { [path].into() }).collect()
}
