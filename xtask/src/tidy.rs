//! Housekeeping that is tested: dependency edges, file lengths, and the paths that docs name.

use crate::workspace::{files_under, root};
use std::fs;
use std::path::{Path, PathBuf};

/// The crates that a host compiler imports, and which of ours each may build on.
const IMPORTABLE: &[(&str, &[&str])] = &[
    ("varloc-expr", &[]),
    ("varloc-core", &["varloc-expr"]),
    ("varloc-salvage", &["varloc-expr", "varloc-core"]),
    ("varloc-dag", &["varloc-expr", "varloc-core", "varloc-salvage"]),
    ("varloc-live", &["varloc-expr", "varloc-core"]),
    ("varloc-dwarf", &["varloc-expr", "varloc-core"]),
    ("varloc-regalloc2", &["varloc-expr", "varloc-core", "varloc-live", "varloc-dwarf"]),
    ("varloc-target", &["varloc-expr", "varloc-core"]),
    ("varloc-target-arm", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-nvptx", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-r600", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-si", &["varloc-expr", "varloc-core", "varloc-target"]),
];

/// The same for the crates that know LLVM's formats. The driver may use anything.
const LLVM_SIDE: &[(&str, &[&str])] = &[
    ("varloc-passes", &["varloc-expr", "varloc-core", "varloc-ir", "varloc-salvage", "varloc-dag"]),
    ("varloc-ir", &["varloc-expr", "varloc-core"]),
    ("varloc-check", &["varloc-expr", "varloc-ir"]),
    ("varloc-text", &["varloc-expr", "varloc-core", "varloc-ir"]),
];

/// What a host compiler must not be made to build.
const NOT_FOR_HOSTS: [&str; 2] = ["serde_yaml", "clap"];

const MAX_LINES: usize = 700;

fn sources() -> Vec<PathBuf> {
    ["crates", "xtask"].iter().flat_map(|it| files_under(&root().join(it), "rs").unwrap()).collect()
}

/// Fails with every fault that `find` sees in the files' text.
fn assert_clean(files: &[PathBuf], find: impl Fn(&Path, &str) -> Vec<String>) {
    assert!(!files.is_empty());
    let faults = files.iter().flat_map(|file| {
        let faults = find(file, &fs::read_to_string(file).unwrap()).into_iter();
        faults.map(move |fault| format!("{}: {fault}", file.display()))
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn crates_depend_only_on_what_they_may() {
    assert_clean(&files_under(&root().join("crates"), "toml").unwrap(), |file, manifest| {
        let name = file.parent().and_then(Path::file_name).unwrap();
        let is_importable = IMPORTABLE.iter().any(|(each, _)| *each == name);
        let allowed = match IMPORTABLE.iter().chain(LLVM_SIDE).find(|(each, _)| *each == name) {
            Some((_, allowed)) => allowed,
            None if name == "varloc" || name == "varloc-random" => return Vec::new(),
            None => return vec!["list this crate in xtask's tidy".to_owned()],
        };
        let section = manifest.lines().skip_while(|&line| line != "[dependencies]").skip(1);
        let entries = section.take_while(|line| !line.starts_with('['));
        let dependencies = entries.filter_map(|line| line.split(['.', ' ']).next());
        let is_forbidden = |it: &&str| {
            (it.starts_with("varloc") && !allowed.contains(it))
                || (is_importable && NOT_FOR_HOSTS.contains(it))
        };
        dependencies.filter(is_forbidden).map(|it| format!("must not depend on {it}")).collect()
    });
}

#[test]
fn files_are_short_and_say_what_they_are_for() {
    assert_clean(&sources(), |_, text| {
        let too_long =
            (text.lines().count() > MAX_LINES).then(|| format!("over {MAX_LINES} lines"));
        let unexplained = (!text.starts_with("//!")).then(|| "no opening `//!` comment".to_owned());
        too_long.into_iter().chain(unexplained).collect()
    });
}

#[test]
fn docs_name_paths_that_exist() {
    const TOP_LEVEL: [&str; 6] = ["crates/", "docs/", "testdata/", "xtask/", ".ci/", ".github/"];
    let mut docs = files_under(&root().join("docs"), "md").unwrap();
    docs.push(root().join("README.md"));
    assert_clean(&docs, |file, text| {
        let words = text.split(|it: char| it.is_whitespace() || "`()[],:;|".contains(it));
        let paths = words.filter(|word| TOP_LEVEL.iter().any(|top| word.starts_with(top)));
        let paths = paths.filter(|path| !path.contains(['*', '{'])).map(|path| (root(), path));
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        let links =
            links.filter(|link| !link.contains("://")).map(|it| (file.parent().unwrap(), it));
        let exists = |&(base, path): &(&Path, &str)| {
            base.join(path.split('#').next().unwrap().trim_end_matches('.')).exists()
        };
        paths.chain(links).filter(|it| !exists(it)).map(|(_, path)| format!("no {path}")).collect()
    });
}
