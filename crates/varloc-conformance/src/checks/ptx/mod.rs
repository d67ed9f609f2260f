//! Our PTX and llc's, each through NVIDIA's assembler.

mod cubin;
pub(super) mod device;

use crate::harness::context::Context;
use crate::harness::tools::{CLANG, CommandExt, LLC};
use crate::harness::workspace::{files_under, testdata};
use anyhow::{Context as _, Result, ensure};
use cubin::{Cubin, Place};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PTXAS_PACKAGE: &str = "nvidia-cuda-nvcc-cu12==12.9.86";
/// The last release that takes 32-bit PTX.
const NARROW_PTXAS_PACKAGE: &str = "nvidia-cuda-nvcc-cu11==11.8.89";
const WIDE: &str = "nvptx64-nvidia-cuda";
/// The first version whose sections may hold all the labels that llc puts in them.
const NEW_PTX: &str = "+ptx75";

const CUDA: &str = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_70 --cuda-feature=+ptx75 \
                    --cuda-noopt-device-debug -nocudainc -nocudalib";

/// The one variable that only llc may locate. It is a kernel's parameter, whose address in parameter
/// space llc gives as if it were a generic one.
const MISPLACED_BY_LLC: &str = "fold/box:72";

/// IR, and how llc compiles it.
struct Build {
    group: &'static str,
    ir: PathBuf,
    triple: &'static str,
    level: &'static str,
    version: &'static str,
}

#[derive(Default)]
struct Tally {
    builds: usize,
    llc_accepted: usize,
    ours_accepted: usize,
    /// llc's stack variables and globals, and those of them that we find without its DWARF.
    homes: usize,
    unaided: usize,
    /// The variables with any location.
    llc_located: usize,
    ours_located: usize,
}

struct Tools<'c> {
    varloc: &'c Path,
    ptxas: PathBuf,
    narrow_ptxas: PathBuf,
    directory: PathBuf,
}

pub(super) fn check(context: &Context) -> Result<()> {
    let tools = Tools::new(context, "ptx")?;
    let mut builds = samples(&tools.directory)?;
    for ir in files_under(&context.shared("upstream/DebugInfo/NVPTX")?, "ll")? {
        for (level, version) in [("-O0", ""), ("-O2", ""), ("-O0", NEW_PTX), ("-O2", NEW_PTX)] {
            builds.push(Build {
                group: "LLVM's tests",
                ir: ir.clone(),
                triple: WIDE,
                level,
                version,
            });
        }
    }
    println!("input          builds  accepted: llc  ours  homes  unaided  located: llc  ours");
    for group in builds.chunk_by(|a, b| a.group == b.group) {
        let tallies = group.par_iter().map(|build| {
            tools.compare(build).with_context(|| format!("{} {}", build.ir.display(), build.level))
        });
        let tallies = tallies.collect::<Result<Vec<_>>>()?;
        let sum = |field: fn(&Tally) -> usize| tallies.iter().map(field).sum::<usize>();
        println!(
            "{:14} {:6} {:14} {:5} {:6} {:8} {:13} {:5}",
            group[0].group,
            sum(|it| it.builds),
            sum(|it| it.llc_accepted),
            sum(|it| it.ours_accepted),
            sum(|it| it.homes),
            sum(|it| it.unaided),
            sum(|it| it.llc_located),
            sum(|it| it.ours_located),
        );
        ensure!(sum(|it| it.unaided) > 0, "no stack variable or global was compared");
    }
    tools.salvaged_register()
}

/// Installs the assembler under `target`, unless it is there.
fn ptxas(context: &Context, package: &str) -> Result<PathBuf> {
    let directory = context.cache.join(package.replace("==", "-"));
    let program = directory.join("nvidia/cuda_nvcc/bin/ptxas");
    if !program.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--no-deps", "--upgrade", package, "--target"]);
        let missing = || format!("missing ptxas, and pip cannot install {package}");
        pip.arg(&directory).read().with_context(missing)?;
    }
    Ok(program)
}

fn samples(directory: &Path) -> Result<Vec<Build>> {
    const NO_OPTNONE: &str = "-O0 -Xclang -disable-O0-optnone";
    let sources = [
        ("CUDA", "ptx/kernels.cu", WIDE, CUDA),
        ("OpenCL", "ptx/kernels.cl", "nvptx64-nvidia-nvcl", "--target=nvptx64-nvidia-nvcl"),
        ("OpenCL, 32-bit", "ptx/kernels.cl", "nvptx-nvidia-nvcl", "--target=nvptx-nvidia-nvcl"),
    ];
    let mut builds = Vec::new();
    for (group, source, triple, flags) in sources {
        // In the last, llc itself deletes and merges the allocas.
        for (front, level) in [("-O0", "-O0"), ("-O2", "-O2"), (NO_OPTNONE, "-O2")] {
            let ir = directory.join(format!("sample{}.ll", builds.len()));
            let mut clang = Command::new(CLANG);
            clang.args(flags.split_whitespace()).args(front.split(' '));
            clang.args(["-g", "-S", "-emit-llvm", "-o"]).arg(&ir).arg(testdata(source)).read()?;
            builds.push(Build { group, ir, triple, level, version: NEW_PTX });
        }
    }
    Ok(builds)
}

/// What a PTX file has before its debug sections.
fn code_of(ptx: &Path) -> Result<String> {
    Ok(fs::read_to_string(ptx)?.split("\t.section").next().unwrap_or_default().to_owned())
}

impl<'c> Tools<'c> {
    fn new(context: &'c Context, scratch: &str) -> Result<Self> {
        Ok(Tools {
            varloc: &context.varloc,
            ptxas: ptxas(context, PTXAS_PACKAGE)?,
            narrow_ptxas: ptxas(context, NARROW_PTXAS_PACKAGE)?,
            directory: context.scratch(scratch)?,
        })
    }

    fn llc(&self, build: &Build) -> Result<PathBuf> {
        let stem = build.ir.file_stem().unwrap_or_default().display();
        let ptx = self.directory.join(format!("{stem}{}{}.ptx", build.level, build.version));
        let mut llc = Command::new(LLC);
        llc.args([build.level, "-mcpu=sm_70", "-mtriple", build.triple]);
        llc.args((!build.version.is_empty()).then(|| format!("-mattr={}", build.version)));
        llc.arg(&build.ir).arg("-o").arg(&ptx).read()?;
        Ok(ptx)
    }

    fn emit(&self, build: &Build, code: Option<&Path>, output: PathBuf) -> Result<PathBuf> {
        let mut varloc = Command::new(self.varloc);
        varloc.arg("emit").arg(&build.ir).args(["--target", build.triple, "-o"]).arg(&output);
        varloc.args(code.map(|code| [Path::new("--code"), code]).into_iter().flatten());
        varloc.read_without_warnings().map(|_| output)
    }

    fn assemble(&self, ptx: &Path) -> Result<Cubin> {
        let cubin = ptx.with_extension("cubin");
        let is_narrow = fs::read_to_string(ptx)?.contains(".address_size 32");
        let mut ptxas = Command::new(if is_narrow { &self.narrow_ptxas } else { &self.ptxas });
        ptxas.args(is_narrow.then_some("-m32"));
        ptxas.args(["-g", "-c", "-arch", "sm_70", "-o"]).arg(&cubin).arg(ptx).read()?;
        cubin::read(&cubin).with_context(|| cubin.display().to_string())
    }

    fn compare(&self, build: &Build) -> Result<Tally> {
        let theirs = self.llc(build)?;
        let ours = self.emit(build, Some(&theirs), theirs.with_extension("ours.ptx"))?;
        // The cubins' code may differ: ptxas keeps alive each register that a whole scope names.
        let (code, kept) = (code_of(&theirs)?, code_of(&ours)?);
        let is_instruction = |line: &&str| line.contains(';');
        let [wanted, found] = [&code, &kept].map(|it| it.lines().filter(is_instruction));
        ensure!(wanted.eq(found), "the instructions differ");
        let ours = self.assemble(&ours);
        let mut tally = Tally { builds: 1, ours_accepted: ours.is_ok().into(), ..Tally::default() };
        let Ok(peer) = self.assemble(&theirs) else { return Ok(tally) };
        let ours = ours?;
        tally.llc_accepted = 1;

        // Without llc's sections, every place comes from our own layout.
        let bare = theirs.with_extension("bare.ptx");
        fs::write(&bare, code)?;
        let unaided = self.assemble(&self.emit(build, Some(&bare), bare.clone())?)?;
        let outline =
            self.assemble(&self.emit(build, None, theirs.with_extension("outline.ptx"))?)?;

        for (key, wanted) in &peer.variables {
            let found = ours.variables.get(key);
            let has_same_type = found.is_some_and(|it| it.type_name == wanted.type_name);
            // A scope that has no instruction of its own has no entry.
            let may_lack = found.is_none() && !wanted.has_home() && key.contains('@');
            ensure!(has_same_type || may_lack, "{key} is {found:?}, not {wanted:?}");
            tally.llc_located += usize::from(wanted.place != Place::Nowhere);
            let is_located = found.is_some_and(|it| it.place != Place::Nowhere);
            let may_be_lost = wanted.place == Place::Nowhere || key == MISPLACED_BY_LLC;
            ensure!(is_located || may_be_lost, "only llc locates {key}");
            if !wanted.has_home() {
                continue;
            }
            ensure!(found == Some(wanted), "{key} is {found:?}, not {wanted:?}");
            tally.homes += 1;
            if let Some(found) = unaided.variables.get(key).filter(|it| it.place != Place::Nowhere)
            {
                ensure!(found == wanted, "by our layout {key} is {found:?}, not {wanted:?}");
                tally.unaided += 1;
            }
            let outlined = outline.variables.get(key).map(|it| (it.has_home(), it.class));
            ensure!(
                outlined == Some((true, wanted.class)),
                "the outline has {key} as {outlined:?}"
            );
        }
        for (key, _) in ours.variables.iter().chain(&unaided.variables).filter(|it| it.1.has_home())
        {
            let is_located = peer.variables.get(key).is_some_and(|it| it.place != Place::Nowhere);
            ensure!(is_located, "{key} has a place that llc does not give it");
        }
        tally.ours_located =
            ours.variables.values().filter(|it| it.place != Place::Nowhere).count();
        Ok(tally)
    }

    fn salvaged_register(&self) -> Result<()> {
        let ir = testdata("cases/nvptx-salvaged-register.ll");
        let build = Build { group: "", ir, triple: WIDE, level: "-O2", version: NEW_PTX };
        let theirs = self.llc(&build)?;
        let ours =
            self.assemble(&self.emit(&build, Some(&theirs), theirs.with_extension("ours.ptx"))?)?;
        let peer = self.assemble(&theirs)?;
        for key in ["f/buf:2", "f/x:2", "f/wide:3"] {
            let [found, wanted] =
                [&ours, &peer].map(|it| it.variables.get(key).map(|it| &it.place));
            ensure!(found.is_some() && found == wanted, "{key} is {found:?}, not {wanted:?}");
        }
        // `DW_OP_bregx` of x's register and 1, then `DW_OP_stack_value`.
        let Place::Other(x) = &peer.variables["f/x:2"].place else {
            anyhow::bail!("x has no register")
        };
        let wanted = Place::Other(vec![[&[0x92], &x[0][1..], &[1, 0x9f]].concat()]);
        let found = ours.variables.get("f/next:3").map(|it| &it.place);
        ensure!(found == Some(&wanted), "next is {found:?}, not {wanted:?}");
        Ok(())
    }
}
