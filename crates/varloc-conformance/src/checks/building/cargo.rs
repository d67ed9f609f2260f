//! `varloc cargo` on a workspace of two crates, taking turns with plain cargo.

use super::faults::write_script;
use crate::Context;
use crate::checks::debugger::expect_in_order;
use crate::harness::contents;
use crate::harness::debugger::Debugger::Gdb;
use crate::harness::plugin::{Plugin, Units, require_mark};
use crate::harness::tools::CommandExt;
use crate::harness::workspace;
use anyhow::{Context as _, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const FILES: [(&str, &str); 5] = [
    (
        "Cargo.toml",
        r#"package = { name = "app", edition = "2024" }
dependencies.part.path = "part"
profile.release.debug = true
profile.fat = { inherits = "release", lto = "fat" }
profile.bare = { inherits = "release", debug = false }
[workspace]"#,
    ),
    ("build.rs", r#"fn main() { assert!(std::env::var_os("LD_PRELOAD").is_none()); }"#),
    (
        "src/main.rs",
        r#"fn main() { println!("{} {}", part::scale(std::env::args().len() + 5), cfg!(users)); }"#,
    ),
    ("part/Cargo.toml", r#"package = { name = "part", edition = "2024" }"#),
    (
        "part/src/lib.rs",
        "#[inline(never)]
pub fn scale(count: usize) -> usize {
    let product = count * 7;
    stop();
    product + count
}

#[inline(never)]
fn stop() {
    std::hint::black_box(());
}",
    ),
];

/// The user's own flags. The build id is a hash of the debug info too.
const RUSTFLAGS: &str = "--cfg=users --check-cfg=cfg(users) -Clink-arg=-Wl,--build-id=none";

pub(crate) fn check(context: &Context) -> Result<()> {
    let project = Project { plugin: context.plugin()?, directory: context.scratch("cargo-use")? };
    for (name, text) in FILES {
        let file = project.directory.join(name);
        fs::create_dir_all(file.parent().context("no directory")?)?;
        fs::write(file, text)?;
    }
    for (profile, directory) in [("release", "release"), ("fat", "fat"), ("dev", "debug")] {
        project.take_turns(profile, directory).with_context(|| format!("profile `{profile}`"))?;
    }
    project.wrappers()?;
    project.other_machines()?;
    let printed = project.run(project.plugin.cargo(), &["build", "--profile=bare"])?;
    expect_in_order(&printed, &["debug = true", "[profile.bare]"])?;
    expect_in_order(&project.run(project.plugin.cargo(), &["run", "--release"])?, &["48 true"])
}

struct Project<'a> {
    plugin: &'a Plugin,
    directory: PathBuf,
}

impl Project<'_> {
    /// All that cargo prints.
    fn run(&self, mut cargo: Command, arguments: &[&str]) -> Result<String> {
        for variable in ["CARGO_INCREMENTAL", "CARGO_PROFILE_DEV_DEBUG", "CARGO_TARGET_DIR"] {
            cargo.env_remove(variable);
        }
        cargo.current_dir(&self.directory).env("RUSTFLAGS", RUSTFLAGS).args(arguments);
        let output = cargo.args(["--offline", "--color=never"]).capture()?;
        let printed = String::from_utf8([output.stderr, output.stdout].concat())?;
        ensure!(output.status.success() && !printed.contains("warning"), "{cargo:?}:\n{printed}");
        Ok(printed)
    }

    fn take_turns(&self, profile: &str, directory: &str) -> Result<()> {
        let (program, peer) =
            (self.directory.join(format!("target/{directory}/app")), self.directory.join("peer"));
        let build = |cargo| self.run(cargo, &["build", "--profile", profile]);
        build(workspace::cargo())?;
        fs::copy(&program, &peer)?;

        build(self.plugin.cargo())?;
        let marked = Units::of(&program)?.marked;
        ensure!(marked >= 2, "only {marked} units are varloc's");
        contents::require_same(&peer, &program)?;
        read_in_gdb(&program)?;
        let again = build(self.plugin.cargo())?;
        ensure!(!again.contains("Compiling"), "a second build is not fresh:\n{again}");

        build(workspace::cargo())?;
        ensure!(Units::of(&program)?.marked == 0, "plain cargo keeps our objects");
        Ok(())
    }

    /// The library alone, since that needs no linker.
    fn other_machines(&self) -> Result<()> {
        for triple in ["aarch64-unknown-linux-gnu", "riscv64gc-unknown-linux-gnu"] {
            Command::new("rustup").args(["target", "add", triple]).read()?;
            let build = ["build", "--release", "--package=part", "--target", triple];
            self.run(self.plugin.cargo(), &build)?;
            require_mark(&self.directory.join(format!("target/{triple}/release/libpart.rlib")))?;
        }
        Ok(())
    }

    /// The user's wrapper is called, whether the environment or a setting names it.
    fn wrappers(&self) -> Result<()> {
        let wrapper =
            write_script(self.directory.join("wrapper"), r#"echo "$@" >>"$0.log"; exec "$@""#)?;
        let (mut by_variable, mut by_setting) = (self.plugin.cargo(), self.plugin.cargo());
        by_variable.env("RUSTC_WRAPPER", &wrapper);
        by_setting.args(["--config", "build.rustc-wrapper='./wrapper'"]);
        for cargo in [by_variable, by_setting] {
            fs::remove_dir_all(self.directory.join("target"))?;
            fs::write(wrapper.with_extension("log"), "")?;
            self.run(cargo, &["build", "--release"])?;
            let log = fs::read_to_string(wrapper.with_extension("log"))?;
            expect_in_order(&log, &["--crate-name part", "--crate-name app"])?;
            let units = Units::of(&self.directory.join("target/release/app"))?;
            ensure!(units.marked >= 2, "the plugin does not run under a wrapper");
        }
        Ok(())
    }
}

fn read_in_gdb(program: &Path) -> Result<()> {
    let commands = ["break part::stop", "continue", "up", "print product", "print count"];
    expect_in_order(&Gdb.on(program).native_on_host().run(&commands)?, &["$1 = 42", "$2 = 6"])
}
