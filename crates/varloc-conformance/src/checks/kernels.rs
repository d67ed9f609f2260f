//! OpenCL kernels for AMD's GPUs, judged by what LLVM's tools read in the output.

use super::Context;
use super::coverage::Statistics;
use crate::harness::tools::{CLANG, CommandExt, DWARFDUMP, LLC};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TRIPLE: &str = "amdgcn-amd-amdhsa";
const SOURCES: [&str; 4] = ["arithmetic", "branches", "calls", "pressure"];
const PROCESSORS: [&str; 4] = ["tahiti", "fiji", "gfx900", "gfx1030"];
const LEVELS: [&str; 2] = ["-O0", "-O2"];

pub(super) fn check(context: &Context) -> Result<()> {
    private_and_lanes(context)?;
    local_memory(context)?;
    println!("{:12} {:>9} {:>9}  ratio  functions", "", "LLVM", "varloc");
    for (level, cpu) in LEVELS.into_iter().flat_map(|level| PROCESSORS.map(|cpu| (level, cpu))) {
        let measure = |source| {
            let build = Build::new(context, source, cpu, level)?;
            let row = build.judge(context, source);
            row.with_context(|| format!("{source} for {cpu} at {level}"))
        };
        let rows: Vec<_> = SOURCES.into_par_iter().map(measure).collect::<Result<_>>()?;
        let llvm: u64 = rows.iter().map(|row| row.llvm).sum();
        let ours: u64 = rows.iter().map(|row| row.ours).sum();
        let functions: usize = rows.iter().map(|row| row.functions).sum();
        println!(
            "{cpu:8} {level} {llvm:9} {ours:9}  {:.3}  {functions}",
            ours as f64 / llvm as f64
        );
    }
    Ok(())
}

/// One source, for one processor at one level.
struct Build {
    cpu: &'static str,
    level: &'static str,
    stem: PathBuf,
}

struct Row {
    llvm: u64,
    ours: u64,
    functions: usize,
}

impl Build {
    fn new(context: &Context, name: &str, cpu: &'static str, level: &'static str) -> Result<Build> {
        Ok(Build {
            cpu,
            level,
            stem: context.scratch("kernels")?.join(format!("{name}-{cpu}{level}")),
        })
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.stem.with_extension(extension)
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let mut clang = Command::new(CLANG);
        clang.arg(format!("--target={TRIPLE}")).arg(format!("-mcpu={}", self.cpu)).args(flags);
        clang.args([self.level, "-nogpulib", "-cl-std=CL1.2", "-g", "-S", "-emit-llvm"]);
        clang
            .arg(testdata(&format!("kernels/{source}.cl")))
            .arg("-o")
            .arg(self.file("ll"))
            .read()?;
        Ok(self.file("ll"))
    }

    /// Makes LLVM's object and ours, and returns the dump of ours.
    fn emit(&self, context: &Context, ir: &Path) -> Result<String> {
        let llc = |output: &str, flags: &[&str]| {
            let mut llc = Command::new(LLC);
            llc.arg(format!("-mtriple={TRIPLE}"))
                .arg(format!("-mcpu={}", self.cpu))
                .arg(self.level);
            llc.args(flags).arg(ir).arg("-o").arg(self.file(output)).read()
        };
        llc("llvm.o", &["-filetype=obj"])?;
        let no_analysis =
            ["-livedebugvalues-input-bb-limit=0", "-livedebugvalues-input-dbg-value-limit=0"];
        llc("mir", &["-stop-after=stack-frame-layout", no_analysis[0], no_analysis[1]])?;
        let mut varloc = Command::new(&context.varloc);
        varloc.arg("emit").arg(self.file("mir")).arg("--code").arg(self.file("llvm.o"));
        varloc.arg("-o").arg(self.file("o")).read_without_warnings()?;
        Command::new(DWARFDUMP).arg("--verify").arg(self.file("o")).read()?;
        let mut lld = Command::new("ld.lld-22");
        lld.args(["-shared", "--no-undefined"]).arg(self.file("o")).arg("-o").arg(self.file("so"));
        lld.read_without_warnings()?;
        Command::new(DWARFDUMP).arg(self.file("o")).read_without_warnings()
    }

    fn judge(&self, context: &Context, source: &str) -> Result<Row> {
        // As when a whole program is linked, the copy of each kernel that others could call goes.
        let ir = self.compile(source, &["-mllvm", "-amdgpu-internalize-symbols"])?;
        let dump = self.emit(context, &ir)?;
        ensure!(!dump.contains("decoding error"), "an expression cannot be read");
        let peer = Command::new(DWARFDUMP).arg(self.file("llvm.o")).read()?;
        ensure!(classes(&dump) == classes(&peer), "the address classes of pointers differ");
        let mut pointers =
            entries(&dump).filter(|it| attribute(it, "DW_AT_address_class").is_some());
        ensure!(
            pointers.all(|it| attribute(it, "DW_AT_byte_size") == Some("(4)")),
            "a pointer is not 32 bits wide"
        );
        if self.level == "-O0" {
            let (ours, llvm) = (homes(&dump), homes(&peer));
            ensure!(!ours.is_empty() && ours == llvm, "stack variables: {ours:?}, not {llvm:?}");
        }
        let covered = |file| Statistics::of(&self.file(file)).map(Statistics::covered);
        let (llvm, ours) = (covered("llvm.o")?, covered("o")?);
        ensure!(llvm > 0 && ours >= llvm, "{ours} bytes have a location, and {llvm} with LLVM");
        Ok(Row { llvm, ours, functions: self.compare_addresses(context)? })
    }

    /// Each instruction of the MIR must start where the assembler says that it does.
    fn compare_addresses(&self, context: &Context) -> Result<usize> {
        let mut llc = Command::new(LLC);
        llc.arg(format!("-mcpu={}", self.cpu)).args([self.level, "-show-mc-encoding", "-o", "-"]);
        let listing = llc.arg(self.file("ll")).read()?;
        let mut report = Command::new(&context.varloc);
        report.args(["report", "--json"]).arg(self.file("mir")).arg("--code");
        let report = report.arg(self.file("llvm.o")).read_without_warnings()?;
        let Report { functions } = serde_json::from_str(&report)?;
        for function in &functions {
            let ours: Vec<_> = function.instructions.iter().map(|it| it.size).collect();
            let label = format!("{}:", function.name);
            let body = listing.lines().skip_while(|line| !line.starts_with(&label));
            let body = body.take_while(|line| !line.starts_with(".Lfunc_end"));
            let encodings = body.filter_map(|line| line.split_once("; encoding: ["));
            let lengths: Vec<_> = encodings.map(|(_, bytes)| bytes.split(',').count()).collect();
            ensure!(
                !ours.is_empty() && ours == lengths,
                "the instructions of `{}` differ",
                function.name
            );
        }
        Ok(functions.len())
    }
}

/// Part of the output of `varloc report --json`.
#[derive(Deserialize)]
struct Report {
    functions: Vec<ReportedFunction>,
}

#[derive(Deserialize)]
struct ReportedFunction {
    name: String,
    instructions: Vec<ReportedInstruction>,
}

#[derive(Deserialize)]
struct ReportedInstruction {
    size: usize,
}

/// The entries of a dump.
fn entries(dump: &str) -> impl Iterator<Item = &str> {
    dump.split("\n\n")
}

fn attribute<'a>(entry: &'a str, name: &str) -> Option<&'a str> {
    entry.lines().find_map(|line| Some(line.trim().strip_prefix(name)?.trim()))
}

/// How often each name has each place in a frame.
fn homes(dump: &str) -> BTreeMap<(&str, &str), usize> {
    let mut homes = BTreeMap::new();
    for entry in entries(dump) {
        let name = attribute(entry, "DW_AT_name").or(attribute(entry, "DW_AT_abstract_origin"));
        let location = attribute(entry, "DW_AT_location").filter(|it| it.contains("DW_OP_fbreg"));
        if let Some(home) = name.and_then(|it| it.split('"').nth(1)).zip(location) {
            *homes.entry(home).or_default() += 1;
        }
    }
    homes
}

fn classes(dump: &str) -> Vec<Option<u32>> {
    let class = |text: &str| {
        u32::from_str_radix(text.trim_matches(['(', ')']).trim_start_matches("0x"), 16).ok()
    };
    let mut classes: Vec<_> =
        entries(dump).filter_map(|it| attribute(it, "DW_AT_address_class")).map(class).collect();
    classes.sort_unstable();
    classes
}

fn entry_named<'a>(dump: &'a str, name: &str) -> Result<&'a str> {
    let quoted = format!("(\"{name}\")");
    let found = entries(dump).find(|entry| attribute(entry, "DW_AT_name") == Some(&quoted));
    found.with_context(|| format!("there is no entry for `{name}`"))
}

/// An array in private memory, and values of one and two registers. With DWARF 1, the array has no
/// location.
fn private_and_lanes(context: &Context) -> Result<()> {
    const LANE: &str = "DW_OP_LLVM_user DW_OP_LLVM_push_lane, DW_OP_lit4, DW_OP_mul, \
                        DW_OP_LLVM_user DW_OP_LLVM_offset";
    let source = testdata("kernels/gpu-private-and-lanes.ll");
    let build = Build::new(context, "case", "gfx900", "-O2")?;
    let dump = build.emit(context, &source)?;
    let (x, piece) = (format!("DW_OP_regx VGPR3, {LANE}"), "DW_OP_piece 0x4");
    for (name, location) in [
        ("f", "DW_AT_frame_base\t(DW_OP_lit0)".to_owned()),
        ("buf", "(DW_OP_fbreg +0, DW_OP_lit5, DW_OP_swap, DW_OP_xderef)".to_owned()),
        ("x", format!("{x})")),
        ("wide", format!("DW_OP_regx VGPR0, {LANE}, {piece}, DW_OP_regx VGPR1, {LANE}, {piece})")),
        (
            "next",
            format!("{x}, DW_OP_deref_size 0x4, DW_OP_consts +1, DW_OP_plus, DW_OP_stack_value)"),
        ),
    ] {
        let entry = entry_named(&dump, name)?;
        ensure!(entry.contains(&location), "expected {location} in {entry}");
    }

    let mir = fs::read_to_string(build.file("mir"))?;
    let mir = mir.replace("!\"Dwarf Version\", i32 5", "!\"Dwarf Version\", i32 1");
    let emitted = varloc::emit(&mir, &fs::read(build.file("llvm.o"))?, &Default::default())?;
    fs::write(build.file("v1.o"), emitted.object)?;
    let dump = Command::new(DWARFDUMP).arg(build.file("v1.o")).read()?;
    ensure!(
        emitted.warnings.iter().any(|it| it.to_string().contains("DWARF 1")),
        "DWARF 1 gives no warning"
    );
    let is_located = |name| entry_named(&dump, name).map(|it| it.contains("DW_AT_location"));
    ensure!(dump.contains("version = 0x0002") && !dump.contains("xderef"), "for DWARF 1: {dump}");
    ensure!(is_located("x")? && !is_located("buf")?, "for DWARF 1: {dump}");
    Ok(())
}

/// LLVM gives a variable in local memory the address of a symbol that nothing defines.
fn local_memory(context: &Context) -> Result<()> {
    let build = Build::new(context, "local", "gfx900", "-O2")?;
    let dump = build.emit(context, &build.compile("branches", &[])?)?;
    let entry = entry_named(&dump, "partial")?;
    ensure!(!entry.contains("DW_AT_location"), "expected no location in {entry}");
    Ok(())
}
