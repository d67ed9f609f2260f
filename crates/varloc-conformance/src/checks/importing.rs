//! What a user does from outside the checkout: depends on our crates, and installs the command.

use super::Context;
use crate::harness::tools::CommandExt;
use crate::harness::workspace::{self, NOT_FOR_HOSTS, dependency_tree, root, testdata};
use anyhow::{Context as _, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// All of ours that a user of `varloc-live` and `varloc-dwarf` may be made to build.
const IMPORTED: [&str; 4] = ["varloc-core", "varloc-dwarf", "varloc-expr", "varloc-live"];

pub(super) fn check(context: &Context) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let outside = Outside { directory: temporary.path() };
    let url = outside.snapshot().context("making a repository of the checkout")?;
    outside.import(&url).context("importing two crates")?;

    let expected = outside.emit(&context.varloc)?;
    let from_git = outside.install("from-git", |cargo| cargo.args(["--git", &url, "varloc"]))?;
    ensure!(outside.emit(&from_git)? == expected, "the command from git writes another object");
    let from_packages = outside.install_from_packages().context("installing from packages")?;
    ensure!(
        outside.emit(&from_packages)? == expected,
        "the packaged command writes another object"
    );
    println!("installed from git and from packages, the command writes the sample's object");
    Ok(())
}

struct Outside<'a> {
    directory: &'a Path,
}

impl Outside<'_> {
    /// Commits the files as they are now to a new repository, and returns its URL.
    fn snapshot(&self) -> Result<String> {
        let repository = self.directory.join("varloc");
        fs::create_dir(&repository)?;
        let git = |work_tree: &Path| {
            let mut git = Command::new("git");
            // The user's hooks, signing and templates have no part in this.
            git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            git.env("GIT_DIR", repository.join(".git")).env("GIT_WORK_TREE", work_tree);
            git.args(["-c", "user.name=xtask", "-c", "user.email="]).current_dir(work_tree);
            git
        };
        git(&repository).arg("init").read()?;
        git(root()).args(["add", "--all"]).read()?;
        git(root()).args(["commit", "--message=Snapshot"]).read()?;
        git(&repository).args(["reset", "--hard"]).read()?;
        Ok(format!("file://{}", repository.display()))
    }

    /// Runs in the checkout, to have the user's registry settings, but builds elsewhere.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = workspace::cargo();
        cargo.env("CARGO_TARGET_DIR", self.directory.join("target"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").arg(subcommand);
        cargo
    }

    fn import(&self, url: &str) -> Result<()> {
        let host = self.directory.join("host");
        fs::create_dir_all(host.join("src"))?;
        fs::copy(root().join("crates/varloc-live/examples/to_dwarf.rs"), host.join("src/main.rs"))?;
        // The same versions as ours, so that a new release elsewhere changes nothing here.
        fs::copy(root().join("Cargo.lock"), host.join("Cargo.lock"))?;
        let (manifest, url) = (host.join("Cargo.toml"), toml_string(url));
        let text = format!(
            "[package]\nname = \"host\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
             varloc-live.git = {url}\nvarloc-dwarf.git = {url}\n"
        );
        fs::write(&manifest, text)?;
        let printed = self.cargo("run").arg("--manifest-path").arg(&manifest).read()?;
        ensure!(printed.contains(".debug_loclists has"), "it printed {printed}");

        let tree = dependency_tree(&manifest)?;
        let ours: Vec<_> = tree.iter().filter(|name| name.starts_with("varloc")).collect();
        ensure!(ours == IMPORTED, "it builds {ours:?}");
        ensure!(NOT_FOR_HOSTS.iter().all(|&name| !tree.contains(name)), "it builds {tree:?}");
        println!(
            "a new crate runs on varloc-live and varloc-dwarf, with {} crates",
            tree.len() - 1
        );
        Ok(())
    }

    fn install(
        &self,
        name: &str,
        source: impl Fn(&mut Command) -> &mut Command,
    ) -> Result<PathBuf> {
        let prefix = self.directory.join(name);
        let mut install = self.cargo("install");
        // `install` alone ignores the settings around the current directory, where a mirror may be.
        let settings: Vec<_> = root().ancestors().map(|it| it.join(".cargo/config.toml")).collect();
        for file in settings.iter().rev().filter(|file| file.exists()) {
            install.arg("--config").arg(file);
        }
        source(&mut install).args(["--debug", "--locked", "--root"]).arg(&prefix).read()?;
        Ok(prefix.join("bin/varloc"))
    }

    /// Unpacks every package, and lets the unpacked ones stand in for the registry's.
    fn install_from_packages(&self) -> Result<PathBuf> {
        let snapshot = self.directory.join("varloc");
        let mut package = self.cargo("package");
        for member in workspace::members()?.iter().filter(|it| !it.is_published()) {
            package.arg("--exclude").arg(&member.name);
        }
        // With a mirror, cargo cannot lock a package that depends on unpublished ones.
        package.args(["--workspace", "--no-verify", "--exclude-lockfile", "--manifest-path"]);
        package.arg(snapshot.join("Cargo.toml")).arg("--quiet").read()?;

        let unpacked = self.directory.join("unpacked");
        fs::create_dir(&unpacked)?;
        let (mut patches, mut command) = (String::from("[patch.crates-io]\n"), None);
        for archive in self.directory.join("target/package").read_dir()? {
            let archive = archive?.path();
            let stem = archive.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
            let Some((name, _)) = stem.rsplit_once('-').filter(|it| it.0.starts_with("varloc"))
            else {
                continue;
            };
            Command::new("tar").arg("-xzf").arg(&archive).arg("-C").arg(&unpacked).read()?;
            let directory = unpacked.join(stem);
            for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
                let is_ours =
                    fs::read(directory.join(file)).ok() == Some(fs::read(snapshot.join(file))?);
                ensure!(is_ours, "the package of {name} lacks {file}");
            }
            if name == "varloc" {
                command = Some(directory);
            } else {
                patches +=
                    &format!("{name}.path = {}\n", toml_string(&directory.to_string_lossy()));
            }
        }
        let command = command.context("there is no package of varloc")?;
        let config = self.directory.join("patches.toml");
        fs::write(&config, patches)?;

        // The workspace's lock file has our crates by path, as the patches do.
        fs::copy(root().join("Cargo.lock"), command.join("Cargo.lock"))?;
        let mut prune = self.cargo("update");
        prune.arg("--workspace").arg("--config").arg(&config);
        prune.arg("--manifest-path").arg(command.join("Cargo.toml")).read()?;
        self.install("from-packages", |cargo| {
            cargo.arg("--config").arg(&config).arg("--path").arg(&command)
        })
    }

    /// The main job on the bundled sample.
    fn emit(&self, varloc: &Path) -> Result<Vec<u8>> {
        let output = tempfile::tempdir_in(self.directory)?;
        let object = output.path().join("sample.o");
        let mut emit = Command::new(varloc);
        emit.arg("emit").arg(testdata("sample/sample.mir"));
        emit.arg("--code").arg(testdata("sample/sample.o")).arg("-o").arg(&object);
        emit.read_without_warnings()?;
        Ok(fs::read(object)?)
    }
}

/// A JSON string is also a TOML one.
pub(super) fn toml_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
