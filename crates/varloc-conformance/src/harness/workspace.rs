//! The workspace as cargo sees it.

use crate::harness::tools::CommandExt;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in `crates/`")
}

/// A path under `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    root().join("testdata").join(path)
}

/// The cargo that started us, to be run in the checkout.
pub fn cargo() -> Command {
    like_cargo(Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into())))
}

/// Prepares a command that runs cargo as [`cargo`] is prepared.
pub(crate) fn like_cargo(mut cargo: Command) -> Command {
    cargo.current_dir(root());
    // Build scripts watch these, so passing on our own would make cargo rebuild.
    for (name, _) in std::env::vars_os() {
        let is_ours = |it: &str| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_ours) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// What a host compiler must not be made to build, beside our crates that know LLVM's formats.
pub const NOT_FOR_HOSTS: [&str; 3] = ["serde_yaml", "clap", "clap_builder"];

/// The names of a package and of all that is built for it, with every feature on.
pub fn dependency_tree(manifest: &Path) -> Result<BTreeSet<String>> {
    let mut tree = cargo();
    tree.args(["tree", "--edges=normal,build", "--all-features", "--prefix=none"]);
    let lines = tree.arg("--manifest-path").arg(manifest).read()?;
    Ok(lines.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

/// The output of `cargo metadata`.
#[derive(Deserialize)]
pub struct Workspace {
    packages: Vec<Package>,
    /// Where cargo builds.
    pub target_directory: PathBuf,
}

/// A crate, as `cargo metadata` describes it.
#[derive(Deserialize)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its `Cargo.toml`.
    pub manifest_path: PathBuf,
    /// What its manifest lists, of every kind.
    pub dependencies: Vec<Dependency>,
    /// The registries that it may go to, if they are limited.
    publish: Option<Vec<String>>,
    /// All other fields.
    #[serde(flatten)]
    pub fields: serde_json::Value,
}

impl Package {
    /// Whether its manifest lacks `publish = false`.
    pub fn is_published(&self) -> bool {
        self.publish.is_none()
    }
}

/// One dependency in a manifest.
#[derive(Deserialize)]
pub struct Dependency {
    /// The name of the package, even if the manifest renames it.
    pub name: String,
    req: String,
    kind: Option<String>,
}

impl Dependency {
    /// Whether only tests and examples use it.
    pub fn is_dev(&self) -> bool {
        self.kind.as_deref() == Some("dev")
    }

    /// Whether the manifest asks for a version, and not only a path.
    pub fn has_version(&self) -> bool {
        self.req != "*"
    }
}

/// The workspace's own crates. This fetches nothing.
pub fn members() -> Result<Vec<Package>> {
    Ok(Workspace::read("--no-deps")?.packages)
}

impl Workspace {
    /// The workspace and all that it depends on, which this fetches.
    pub fn with_dependencies() -> Result<Self> {
        Self::read("--locked")
    }

    fn read(flag: &str) -> Result<Self> {
        let json = cargo().args(["metadata", "--format-version=1", flag]).read()?;
        serde_json::from_str(&json).context("reading `cargo metadata`")
    }

    /// The directory that holds a package's source.
    pub fn package_directory(&self, name: &str) -> Result<&Path> {
        let package = self.packages.iter().find(|package| package.name == name);
        package.and_then(|it| it.manifest_path.parent()).with_context(|| format!("no crate {name}"))
    }

    /// Builds the command with optimizations, and returns its path.
    pub fn build_varloc(&self) -> Result<PathBuf> {
        if let Some(given) = std::env::var_os("VARLOC") {
            return Ok(std::path::absolute(given)?);
        }
        cargo().args(["build", "--release", "--locked", "--package", "varloc"]).run()?;
        Ok(self.target_directory.join("release/varloc"))
    }
}

/// The files with this extension at any depth under a directory, sorted.
pub fn files_under(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(directory) = pending.pop() {
        let entries =
            directory.read_dir().with_context(|| format!("reading {}", directory.display()));
        for entry in entries? {
            let path = entry?.path();
            if path.is_dir() {
                pending.push(path);
            } else if path.extension().is_some_and(|each| each == extension) {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}
