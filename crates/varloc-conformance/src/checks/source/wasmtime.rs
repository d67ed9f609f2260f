//! Runs the generated programs as WebAssembly in Wasmtime, with its own value label ranges and with
//! ours. Wasmtime comes from the registry, and is changed in a copy under `target`.

use super::build::{Builder, Compiler};
use super::compare::{self, Tally};
use super::reading::Plan;
use super::{generate, seeds};
use crate::Context;
use crate::checks::importing::toml_string;
use crate::harness::machine::Mode;
use crate::harness::tools::{CLANG, CommandExt};
use crate::harness::workspace::{self, Workspace, root, testdata};
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const WANTED_RATIO: f64 = 1.5;
const BACK_END: &str = "wasmtime-internal-cranelift";

/// Text to put into one of the back end's files, before the first `before` that follows `after`.
struct Edit {
    file: &'static str,
    after: &'static str,
    before: &'static str,
    text: &'static str,
}

/// What the manual says a host adds. `--plain` turns it off, so that one build serves both ways.
const EDITS: [Edit; 2] = [
    Edit {
        file: "src/compiler.rs",
        after: "fn compile_uncached",
        before: "    context\n",
        text: r#"
            if context.func.dfg.values_labels.is_some() && !std::env::args().any(|it| it == "--plain") {
                varloc_cranelift::compile_labelled(context, isa)
                    .map_err(|error| CompileError::Codegen(error.to_string()))?;
                return Ok(context.take_compiled_code().unwrap());
            }
        "#,
    },
    Edit {
        file: "src/translate/func_translator.rs",
        after: "fn declare_wasm_parameters",
        before: "builder.def_var(",
        text: r#"
            if !std::env::args().any(|it| it == "--plain") {
                builder.set_val_label(param_value, ValueLabel::from_u32(local.as_u32()));
            }
        "#,
    },
];

pub(in super::super) fn check(context: &Context) -> Result<()> {
    let host = build_host()?;
    let builder = Builder::new(context, "wasmtime", Mode::X86, &["outside"])?;
    let seeds: Vec<_> = seeds(0..8)?.collect();
    let each = seeds.par_iter().with_max_len(1).map(|&seed| judge(&builder, &host, seed));
    let [mut plain, mut ours] = [Tally::default(), Tally::default()];
    for (seed, [without, with]) in seeds.iter().zip(each.collect::<Result<Vec<_>>>()?) {
        plain.add(&format!("seed {seed}"), without);
        ours.add(&format!("seed {seed}"), with);
    }
    let ratio = ours.right as f64 / plain.right as f64;
    println!("Wasmtime: {plain}\nwith varloc: {ours}\n{ratio:.2} times as many are right");
    ours.require_none_wrong()?;
    ensure!(ratio >= WANTED_RATIO, "the ratio is below {WANTED_RATIO}");
    Ok(())
}

/// The tallies of one program, without varloc and with it.
fn judge(builder: &Builder<'_>, host: &Path, seed: u64) -> Result<[Tally; 2]> {
    let source = builder.directory.join(format!("seed{seed}.c"));
    fs::write(&source, generate::program(seed))?;
    // gdb does not find Wasmtime's unwind rules, so it can read only the caller of `stop`.
    let plan = Plan { depth: 3, follows_pointers: false, ..Plan::AT_CALLS };
    let truth = plan
        .read(&builder.build(Compiler::Clang, std::slice::from_ref(&source), "-O0", &[])?, &[])?;

    let (module, own_host) = (source.with_extension("wasm"), source.with_extension("host"));
    let level = std::env::var("VARLOC_LEVEL").unwrap_or("-O0".into());
    let mut clang = Command::new(CLANG);
    clang.args([
        "--target=wasm32",
        "-g",
        &level,
        "-w",
        "-ffp-contract=off",
        "-ffreestanding",
        "-nostdlib",
    ]);
    clang.args(["-Wl,--no-entry,--export=main", "-o"]).arg(&module);
    clang.arg(&source).args(["programs/outside.c", "wasmtime/stop.c"].map(testdata)).read()?;
    // gdb's script leaves files beside the executable.
    fs::hard_link(host, &own_host)?;
    let run = |mode: &str| {
        let code = Command::new(&own_host).arg(&module).arg(mode).read()?;
        let plan = Plan { start: Some("loaded"), ..plan.clone() };
        let shown = plan.read(&own_host, &[module.as_os_str(), mode.as_ref()])?;
        anyhow::Ok((code, compare::at_calls(&truth, &shown)?))
    };
    let ((plain_code, plain), (code, ours)) = (run("--plain")?, run("--varloc")?);
    ensure!(code == plain_code, "seed {seed}: the code differs from Wasmtime's own");
    Ok([plain, ours])
}

/// Builds `testdata/wasmtime/host.rs` on the changed Wasmtime, and returns its path.
fn build_host() -> Result<PathBuf> {
    let directory = Workspace::with_dependencies()?.target_directory.join("wasmtime");
    let (manifest, copy) = (directory.join("Cargo.toml"), directory.join("back-end"));
    let path = |path: &Path| toml_string(&path.to_string_lossy());
    let text = format!(
        "[package]\nname = \"host\"\nedition = \"2024\"\n[workspace]\n\
         [[bin]]\nname = \"host\"\npath = {}\n\
         [dependencies.wasmtime]\nversion = \"48\"\ndefault-features = false\n\
         features = [\"cranelift\", \"runtime\", \"debug-builtins\", \"std\"]\n",
        path(&testdata("wasmtime/host.rs"))
    );
    // It runs in the checkout, to have the user's registry settings.
    let cargo = |command: &[&str]| {
        let mut cargo = workspace::cargo();
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
        cargo.env("CARGO_TARGET_DIR", directory.join("target")).env("CARGO_INCREMENTAL", "0");
        cargo.args(command).arg("--manifest-path").arg(&manifest).read()
    };
    if !copy.exists() {
        fs::create_dir_all(&directory)?;
        fs::write(&manifest, &text)?;
        let all: Workspace = serde_json::from_str(&cargo(&["metadata", "--format-version=1"])?)?;
        let partial = copy.with_extension("partial");
        Command::new("cp").arg("-rT").arg(all.package_directory(BACK_END)?).arg(&partial).read()?;
        EDITS.iter().try_for_each(|it| it.apply(&partial))?;
        let (own, ours) = (partial.join("Cargo.toml"), root().join("crates/varloc-cranelift"));
        let dependency = format!("\n[dependencies.varloc-cranelift]\npath = {}\n", path(&ours));
        fs::write(&own, fs::read_to_string(&own)? + &dependency)?;
        fs::rename(partial, &copy)?;
    }
    fs::write(&manifest, format!("{text}[patch.crates-io]\n{BACK_END}.path = {}\n", path(&copy)))?;
    cargo(&["build"])?;
    Ok(directory.join("target/debug/host"))
}

impl Edit {
    fn apply(&self, directory: &Path) -> Result<()> {
        let path = directory.join(self.file);
        let mut text = fs::read_to_string(&path)?;
        let at = text.find(self.after).and_then(|it| Some(it + text[it..].find(self.before)?));
        text.insert_str(at.with_context(|| format!("{} has changed", self.file))?, self.text);
        Ok(fs::write(path, text)?)
    }
}
