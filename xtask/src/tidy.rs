//! Housekeeping that is tested: dependency edges, packages, file lengths, and the paths that docs name.

use std::fs;
use std::path::{Path, PathBuf};
use varloc_conformance::CommandExt;
use varloc_conformance::workspace::{NOT_FOR_HOSTS, cargo, dependency_tree, files_under, root};

/// The crates that a host compiler imports, and which of ours each may build on.
const IMPORTABLE: &[(&str, &[&str])] = &[
    ("varloc-expr", &[]),
    ("varloc-core", &["varloc-expr"]),
    ("varloc-salvage", &["varloc-expr", "varloc-core"]),
    ("varloc-dag", &["varloc-expr", "varloc-core", "varloc-salvage"]),
    ("varloc-live", &["varloc-expr", "varloc-core"]),
    ("varloc-dwarf", &["varloc-expr", "varloc-core"]),
    ("varloc-regalloc2", &["varloc-expr", "varloc-core", "varloc-live", "varloc-dwarf"]),
    (
        "varloc-cranelift",
        &["varloc-expr", "varloc-core", "varloc-salvage", "varloc-live", "varloc-dwarf"],
    ),
    ("varloc-target", &["varloc-expr", "varloc-core"]),
    ("varloc-target-arm", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-nvptx", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-r600", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-si", &["varloc-expr", "varloc-core", "varloc-target"]),
    ("varloc-target-x86", &["varloc-expr", "varloc-core", "varloc-target"]),
];

/// The same for the crates that know LLVM's formats. The driver may use anything.
const LLVM_SIDE: &[(&str, &[&str])] = &[
    ("varloc-passes", &["varloc-expr", "varloc-core", "varloc-ir", "varloc-salvage", "varloc-dag"]),
    ("varloc-ir", &["varloc-expr", "varloc-core"]),
    ("varloc-check", &["varloc-expr", "varloc-ir"]),
    ("varloc-text", &["varloc-expr", "varloc-core", "varloc-ir"]),
];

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
        let allowed = match IMPORTABLE.iter().chain(LLVM_SIDE).find(|(each, _)| *each == name) {
            Some((_, allowed)) => allowed,
            None if ["varloc", "varloc-random", "varloc-conformance"]
                .iter()
                .any(|it| name == *it) =>
            {
                return Vec::new();
            }
            None => return vec!["list this crate in xtask's tidy".to_owned()],
        };
        let section = manifest.lines().skip_while(|&line| line != "[dependencies]").skip(1);
        let entries = section.take_while(|line| !line.starts_with('['));
        let dependencies = entries.filter_map(|line| line.split(['.', ' ']).next());
        let is_forbidden = |it: &&str| it.starts_with("varloc") && !allowed.contains(it);
        dependencies.filter(is_forbidden).map(|it| format!("must not depend on {it}")).collect()
    });
}

fn importable_files(path: &str) -> Vec<PathBuf> {
    IMPORTABLE.iter().map(|(name, _)| root().join("crates").join(name).join(path)).collect()
}

#[test]
fn importable_crates_build_nothing_of_the_llvm_side() {
    assert_clean(&importable_files("Cargo.toml"), |manifest, _| {
        let is_importable = |name: &str| IMPORTABLE.iter().any(|(each, _)| *each == name);
        let is_forbidden = |it: &String| {
            NOT_FOR_HOSTS.contains(&it.as_str()) || it.starts_with("varloc") && !is_importable(it)
        };
        let tree = dependency_tree(manifest).unwrap().into_iter();
        tree.filter(is_forbidden).map(|it| format!("makes a host build {it}")).collect()
    });
}

#[test]
fn importable_crates_open_with_an_example_free_of_our_ir() {
    let uses_llvm_side = |text: &str| {
        let names = LLVM_SIDE.iter().map(|(name, _)| name.replace('-', "_"));
        let used = names.chain(["varloc::".to_owned()]).filter(|name| text.contains(name));
        used.map(|name| format!("an example uses {name}")).collect::<Vec<_>>()
    };
    assert_clean(&importable_files("src/lib.rs"), |_, text| {
        // A fence without a language opens a block that runs; any fence closes one.
        let fences = text.lines().filter_map(|line| line.strip_prefix("//! ```"));
        let runs = fences.step_by(2).any(str::is_empty);
        let missing = (!runs).then(|| "the front page has no example that runs".to_owned());
        missing.into_iter().chain(uses_llvm_side(text)).collect()
    });
    let directories = importable_files("examples").into_iter().filter(|it| it.exists());
    let examples: Vec<_> = directories.flat_map(|it| files_under(&it, "rs").unwrap()).collect();
    assert_clean(&examples, |_, text| uses_llvm_side(text));
}

#[test]
fn crates_can_be_published() {
    let json = cargo().args(["metadata", "--format-version=1", "--no-deps"]).read().unwrap();
    let metadata: serde_json::Value = serde_json::from_str(&json).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let manifest_of = |it: &serde_json::Value| PathBuf::from(it["manifest_path"].as_str().unwrap());
    let published = packages.iter().filter(|it| it["publish"].is_null());
    assert_clean(&published.map(manifest_of).collect::<Vec<_>>(), |file, manifest| {
        let package = packages.iter().find(|it| manifest_of(it) == file).unwrap();
        let directory = file.parent().unwrap();
        let mut faults = Vec::new();
        if package["description"].is_null() {
            faults.push("add a description".to_owned());
        }
        for field in ["license", "readme", "keywords", "categories", "rust_version"] {
            if package[field].is_null() || package[field].as_array().is_some_and(Vec::is_empty) {
                faults.push(format!("add `{}.workspace = true`", field.replace('_', "-")));
            }
        }
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            if fs::read(directory.join(licence)).ok() != fs::read(root().join(licence)).ok() {
                faults.push(format!("beside it, run `ln -s ../../{licence}`"));
            }
        }
        for dependency in package["dependencies"].as_array().unwrap() {
            if dependency["req"] == "*" && dependency["kind"] != "dev" {
                faults.push(format!("give {} a version", dependency["name"]));
            }
        }
        let excluded = manifest.lines().find(|it| it.starts_with("exclude")).unwrap_or_default();
        for source in files_under(directory, "rs").unwrap() {
            let path = source.strip_prefix(directory).unwrap();
            let is_packaged = !path.ancestors().any(|it| excluded.contains(&format!("{it:?}")));
            if is_packaged && fs::read_to_string(&source).unwrap().contains("../testdata") {
                faults.push(format!("`exclude` {path:?}, which reads outside the package"));
            }
        }
        faults
    });
}

#[test]
fn docs_quote_code_that_is_compiled() {
    let flatten = |text: &str| {
        text.lines().map(|line| line.trim().trim_start_matches("//!").trim()).collect::<String>()
    };
    let code: String =
        sources().iter().map(|it| flatten(&fs::read_to_string(it).unwrap())).collect();
    assert_clean(&files_under(&root().join("docs"), "md").unwrap(), |_, text| {
        let blocks = text.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next());
        let stale = blocks.filter(|block| !code.contains(&flatten(block)));
        stale.map(|block| format!("no source file has this code:\n{block}")).collect()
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
