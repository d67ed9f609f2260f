//! Housekeeping that is tested: dependency edges, packages, sizes, and the paths that docs name.

use Role::{Importable, Internal};
use std::fs;
use std::path::{Path, PathBuf};
use varloc_conformance::workspace::{
    NOT_FOR_HOSTS, Package, dependency_tree, files_under, members, root,
};

const MAX_FILE_LINES: usize = 700;
/// Of Rust, with the fuzz targets. What does more than pick and run suites belongs in a crate.
const MAX_XTASK_LINES: usize = 1500;
const MAX_MANUAL_PAGES: usize = 14;

/// Every edge that may exist between the workspace's crates.
///
/// Names lack their `varloc-`, and a final `*` matches any ending.
#[rustfmt::skip]
const CRATES: &[Row] = &[
    //  crate          role        may depend on                    and in tests on
    row("expr",        Importable, "",                              ""),
    row("core",        Importable, "expr",                          ""),
    row("salvage",     Importable, "expr core",                     ""),
    row("source",      Importable, "expr core salvage",             ""),
    row("dag",         Importable, "expr core salvage",             ""),
    row("live",        Importable, "expr core source",              "dwarf"),
    row("dwarf",       Importable, "expr core",                     ""),
    row("regalloc2",   Importable, "expr core live",                "dwarf"),
    row("cranelift",   Importable, "expr core salvage source live dwarf target target-*", "cranelift"),
    row("target",      Importable, "expr core",                     ""),
    row("target-*",    Importable, "expr core target",              ""),
    row("targets",     Importable, "target target-*",               ""),
    row("machine",     Importable, "expr core live target",         "target-*"),
    row("ir",          Internal,   "expr core",                     ""),
    row("text",        Internal,   "expr core ir",                  ""),
    row("passes",      Internal,   "expr core ir salvage dag",      "text random"),
    row("check",       Internal,   "expr ir",                       "text passes random"),
    row("llvm",        Internal,   "expr core live target machine ir text", "dwarf target-*"),
    row("object",      Internal,   "core dwarf target machine ir text llvm", "target-*"),
    row("plugin",      Internal,   "expr core salvage source dwarf target targets machine ir llvm", ""),
    row("launch",      Internal,   "plugin",                        ""),
    row("ptx",         Internal,   "expr core dwarf target target-nvptx machine ir text llvm", ""),
    row("report",      Internal,   "expr core live dwarf target machine ir text llvm object", ""),
    row("varloc",      Internal,   "dwarf target targets machine ir text passes check llvm object plugin launch ptx report", "target-*"),
    row("random",      Internal,   "",                              ""),
    row("conformance", Internal,   "varloc expr core dwarf ir text random", ""),
    row("fuzz",        Internal,   "varloc expr passes",            ""),
    row("xtask",       Internal,   "conformance fuzz",              ""),
];

struct Row {
    name: &'static str,
    role: Role,
    dependencies: &'static str,
    dev_dependencies: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// For other compilers to depend on. It builds no `Internal` crate, and opens with an example.
    Importable,
    /// Knows LLVM's formats, or serves the command or the tests.
    Internal,
}

const fn row(
    name: &'static str,
    role: Role,
    dependencies: &'static str,
    dev_dependencies: &'static str,
) -> Row {
    Row { name, role, dependencies, dev_dependencies }
}

impl Row {
    fn of(package: &str) -> Option<&'static Row> {
        CRATES.iter().find(|row| is_named(package, row.name))
    }

    fn allows(&self, dependency: &str, is_dev: bool) -> bool {
        let lists = |names: &str| names.split_whitespace().any(|it| is_named(dependency, it));
        lists(self.dependencies) || is_dev && lists(self.dev_dependencies)
    }
}

/// Whether a name in [`CRATES`] stands for this package.
fn is_named(package: &str, name: &str) -> bool {
    let short = package.strip_prefix("varloc-").unwrap_or(package);
    name.strip_suffix('*').map_or(short == name, |start| short.starts_with(start))
}

fn members_with(role: Role) -> Vec<Package> {
    let has_role = |it: &Package| Row::of(&it.name).is_some_and(|row| row.role == role);
    members().unwrap().into_iter().filter(has_role).collect()
}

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

/// Fails with every fault that `find` sees in the packages, given the text of their manifests.
fn assert_packages_clean(packages: &[Package], find: impl Fn(&Package, &str) -> Vec<String>) {
    let manifests: Vec<_> = packages.iter().map(|it| it.manifest_path.clone()).collect();
    assert_clean(&manifests, |file, text| {
        find(packages.iter().find(|it| it.manifest_path == file).unwrap(), text)
    });
}

#[test]
fn crates_depend_only_on_what_they_may() {
    let members = members().unwrap();
    assert_packages_clean(&members, |package, _| {
        let Some(row) = Row::of(&package.name) else {
            return vec![format!("give this crate a row in {}", file!())];
        };
        let ours =
            package.dependencies.iter().filter(|it| members.iter().any(|own| own.name == it.name));
        let forbidden = ours.filter(|it| !row.allows(&it.name, it.is_dev()));
        forbidden.map(|it| format!("must not depend on {}", it.name)).collect()
    });
    for Row { name, .. } in CRATES {
        assert!(members.iter().any(|it| is_named(&it.name, name)), "there is no crate {name}");
    }
}

#[test]
fn rows_allow_only_the_edges_that_they_list() {
    let allows = |from, to, is_dev| Row::of(from).unwrap().allows(to, is_dev);
    assert!(allows("varloc-target-new", "varloc-target", false));
    assert!(!allows("varloc-target-new", "varloc-target-arm", true));
    assert!(allows("varloc-targets", "varloc-target-new", false));
    assert!(allows("varloc-live", "varloc-dwarf", true));
    assert!(!allows("varloc-live", "varloc-dwarf", false));
    assert!(Row::of("varloc-new").is_none());
}

fn importable_files(path: &str) -> Vec<PathBuf> {
    members_with(Importable).iter().map(|it| it.manifest_path.with_file_name(path)).collect()
}

#[test]
fn importable_crates_build_nothing_internal() {
    let internal = members_with(Internal);
    assert_packages_clean(&members_with(Importable), |package, _| {
        let is_forbidden = |name: &String| {
            NOT_FOR_HOSTS.contains(&name.as_str()) || internal.iter().any(|it| it.name == *name)
        };
        let tree = dependency_tree(&package.manifest_path).unwrap().into_iter();
        tree.filter(is_forbidden).map(|it| format!("makes a host build {it}")).collect()
    });
}

#[test]
fn importable_crates_open_with_an_example_free_of_internal_crates() {
    let internal = members_with(Internal);
    let uses_internal = |text: &str| {
        // The command's name is also a word of the prose.
        let names = internal.iter().map(|it| match &*it.name {
            "varloc" | "xtask" => format!("{}::", it.name),
            name => name.replace('-', "_"),
        });
        let used = names.filter(|name| text.contains(name));
        used.map(|name| format!("an example uses {name}")).collect::<Vec<_>>()
    };
    assert_clean(&importable_files("src/lib.rs"), |_, text| {
        // A fence without a language opens a block that runs; any fence closes one.
        let fences = text.lines().filter_map(|line| line.strip_prefix("//! ```"));
        let runs = fences.step_by(2).any(str::is_empty);
        let missing = (!runs).then(|| "the front page has no example that runs".to_owned());
        missing.into_iter().chain(uses_internal(text)).collect()
    });
    let directories = importable_files("examples").into_iter().filter(|it| it.exists());
    let examples: Vec<_> = directories.flat_map(|it| files_under(&it, "rs").unwrap()).collect();
    assert_clean(&examples, |_, text| uses_internal(text));
}

#[test]
fn crates_can_be_published() {
    let (published, unpublished): (Vec<_>, Vec<_>) =
        members().unwrap().into_iter().partition(Package::is_published);
    assert_packages_clean(&published, |package, manifest| {
        let (directory, fields) = (package.manifest_path.parent().unwrap(), &package.fields);
        let mut faults = Vec::new();
        if fields["description"].is_null() {
            faults.push("add a description".to_owned());
        }
        for field in ["license", "readme", "keywords", "categories", "rust_version"] {
            if fields[field].is_null() || fields[field].as_array().is_some_and(Vec::is_empty) {
                faults.push(format!("add `{}.workspace = true`", field.replace('_', "-")));
            }
        }
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            if fs::read(directory.join(licence)).ok() != fs::read(root().join(licence)).ok() {
                faults.push(format!("beside it, run `ln -s ../../{licence}`"));
            }
        }
        for dependency in &package.dependencies {
            let name = &dependency.name;
            // Cargo leaves a dev-dependency without a version out of the package.
            let is_packaged = !dependency.is_dev() || dependency.has_version();
            if is_packaged && unpublished.iter().any(|it| it.name == *name) {
                faults.push(format!("{name} can only be a dev-dependency without a version"));
            } else if is_packaged && !dependency.has_version() {
                faults.push(format!("give {name} a version"));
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
            (text.lines().count() > MAX_FILE_LINES).then(|| format!("over {MAX_FILE_LINES} lines"));
        let unexplained = (!text.starts_with("//!")).then(|| "no opening `//!` comment".to_owned());
        too_long.into_iter().chain(unexplained).collect()
    });
}

#[test]
fn xtask_is_small() {
    let files = files_under(&root().join("xtask"), "rs").unwrap();
    let lines: usize = files.iter().map(|it| fs::read_to_string(it).unwrap().lines().count()).sum();
    assert!(lines <= MAX_XTASK_LINES, "xtask has {lines} lines, over {MAX_XTASK_LINES}");
}

#[test]
fn the_manual_is_short() {
    let pages = files_under(&root().join("docs"), "md").unwrap().len();
    assert!(pages <= MAX_MANUAL_PAGES, "the manual has {pages} pages, over {MAX_MANUAL_PAGES}");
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
