//! What every check is given: the command, the corpus, and somewhere to write.

use crate::harness::corpus::{Program, Sources, Unit};
use crate::harness::machine::{self, Machine, Mode};
use crate::harness::plugin::{Plugin, Route};
use crate::harness::tools::{self, CommandExt};
use crate::harness::workspace::{self, Workspace};
use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// What every check is given.
pub struct Context {
    /// The command under test.
    pub(crate) varloc: PathBuf,
    pub(crate) sources: Sources,
    /// Holds LLVM's outputs from run to run.
    pub(crate) cache: PathBuf,
    /// Holds this run's outputs.
    output: PathBuf,
    skip_shared: bool,
    plugin: OnceLock<Result<Plugin>>,
}

/// Ends a check that asks for LLVM's test files, when the user has said to do without them.
#[derive(Debug, thiserror::Error)]
#[error("it needs LLVM's test files, which are not part of this repository")]
pub struct SharedSkipped;

/// A unit, and its code with our DWARF.
pub(crate) struct Emitted {
    pub(crate) unit: Unit,
    pub(crate) ours: PathBuf,
}

impl Emitted {
    /// Whether our object has the code of the unit's MIR. Where LLVM's own code depends on debug info,
    /// the plugin may give the other, which a judge that reads the MIR has to leave out.
    pub(crate) fn has_code_of_mir(&self) -> Result<bool> {
        Ok(super::contents::code(&self.ours)? == super::contents::code(&self.unit.peer)?)
    }
}

impl Context {
    /// Installs missing tools, builds the command, fetches the corpus and clears the last run's files.
    pub fn new(skip_shared: bool) -> Result<Self> {
        tools::require_all()?;
        let workspace = Workspace::with_dependencies()?;
        let context = Context {
            varloc: workspace.build_varloc()?,
            sources: Sources::fetch(&workspace)?,
            cache: workspace.target_directory.join("corpus"),
            output: workspace.target_directory.join("conformance"),
            skip_shared,
            plugin: OnceLock::new(),
        };
        if context.output.exists() {
            fs::remove_dir_all(&context.output)?;
        }
        Ok(context)
    }

    /// The way to run `varloc cc` and `varloc cargo`. The first call builds their plugin.
    pub(crate) fn plugin(&self) -> Result<&Plugin> {
        let built = self.plugin.get_or_init(|| Plugin::build(&self.varloc, &self.cache));
        built.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// A directory for a check's files, which stay until the next run.
    pub(crate) fn scratch(&self, name: &str) -> Result<PathBuf> {
        let directory = self.output.join(name);
        fs::create_dir_all(&directory)?;
        Ok(directory)
    }

    /// A path in the directory of LLVM's tests, which is not part of the checkout.
    pub(crate) fn shared(&self, path: &str) -> Result<PathBuf> {
        ensure!(!self.skip_shared, SharedSkipped);
        let given = std::env::var_os("VARLOC_SHARED").map(PathBuf::from);
        let path = given.unwrap_or_else(|| workspace::root().join("../shared")).join(path);
        ensure!(path.exists(), "{} is missing; set VARLOC_SHARED to the directory", path.display());
        Ok(path)
    }

    /// A program's files as LLVM compiles them, each also with the DWARF of `emit`.
    pub(crate) fn corpus(&self, program: Program, mode: Mode) -> Result<Vec<Emitted>> {
        self.corpus_by(Route::Emit, program, mode)
    }

    /// The same, with our locations from either route.
    pub(crate) fn corpus_by(
        &self,
        route: Route,
        program: Program,
        mode: Mode,
    ) -> Result<Vec<Emitted>> {
        let units = Unit::compile_all(&self.sources.files(program)?, mode, &self.cache)?;
        let directory = self.scratch(&format!("{route}-{}", mode.name()))?;
        units.into_par_iter().map(|unit| self.locate(route, unit, &directory)).collect()
    }

    /// Writes a unit's code with our locations into a directory, unless it is there.
    pub(crate) fn locate(&self, route: Route, unit: Unit, directory: &Path) -> Result<Emitted> {
        let ours = directory.join(format!("{}.o", unit.name));
        if !ours.exists() {
            // An object that fails here must not be found by the next check.
            let unchecked = ours.with_extension("new.o");
            match route {
                Route::Emit => drop(unit.emit(&self.varloc, &unchecked).read_without_warnings()?),
                Route::Plugin => self.plugin()?.compile_unit(&unit, &unchecked)?,
            }
            fs::rename(unchecked, &ours)?;
        }
        Ok(Emitted { unit, ours })
    }

    /// Fails unless the program made of these objects passes its own tests under qemu.
    pub(crate) fn link_and_run(
        &self,
        program: Program,
        objects: &[PathBuf],
        directory: &Path,
    ) -> Result<()> {
        let executable = directory.join(format!("{program:?}"));
        self.link(program, objects.iter().map(PathBuf::as_path), &executable)?;
        let script = workspace::testdata("programs/workout.lua");
        let printed = machine::run(&executable)?.arg(script).read()?;
        let success = match program {
            Program::Lua => "parts passed",
            Program::Lz4 => "LZ4 gives its input back",
        };
        ensure!(printed.contains(success), "{program:?} printed {printed}");
        Ok(())
    }

    /// Links objects of the corpus into a static executable, with the program's `main`.
    ///
    /// Lua's takes a script's path, such as `testdata/programs/workout.lua`. LZ4's takes nothing.
    pub(crate) fn link<'p>(
        &self,
        program: Program,
        objects: impl IntoIterator<Item = &'p Path>,
        output: &Path,
    ) -> Result<()> {
        let (main, headers) = match program {
            Program::Lua => ("programs/lua-host.c", &self.sources.lua),
            Program::Lz4 => ("programs/lz4-host.c", &self.sources.lz4),
        };
        let objects: Vec<_> = objects.into_iter().collect();
        ensure!(!objects.is_empty(), "there is nothing to link");
        let mut clang = Machine::of(objects[0])?.link();
        clang.args(["-O2", "-static", "-I"]).arg(headers).arg(workspace::testdata(main));
        clang.args(objects).args(["-lm", "-o"]).arg(output).read().map(drop)
    }
}
