//! What `emit` takes over from an object: where its globals are, its indexes and its compression.

use super::Context;
use crate::harness::debugger::Debugger::{Gdb, Lldb};
use crate::harness::machine::Machine;
use crate::harness::tools::{CLANG, CommandExt, DWARFDUMP, LLC, OBJCOPY};
use crate::harness::workspace::testdata;
use anyhow::{Context as _, Result, ensure};
use object::{CompressionFormat, Object, ObjectSection};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

const ARM: Machine = Machine::ARM;
const X86: Machine = Machine::X86;

pub(super) fn check(context: &Context) -> Result<()> {
    let parts = [globals, virtual_tables, indexes, gdb_index, compression, wide_registers];
    let results: Vec<_> = parts.into_par_iter().map(|part| part(context)).collect();
    results.into_iter().collect()
}

/// One unit as LLVM compiles it, and with our DWARF.
struct Built {
    machine: Machine,
    mir: PathBuf,
    llvm: PathBuf,
    ours: PathBuf,
}

impl Built {
    /// Compiles a file of `testdata/sections` with these flags for clang and for llc.
    fn new(
        context: &Context,
        machine: Machine,
        file: &str,
        clang: &str,
        llc: &str,
    ) -> Result<Built> {
        let name = format!("{file} {machine} {clang} {llc}").replace([' ', '='], "_");
        let ir = context.scratch(&format!("sections/{name}"))?.join("unit.ll");
        let mut command = Command::new(CLANG);
        command.args([machine.target, "-O2", "-g", "-S", "-emit-llvm"]);
        command.args(clang.split_whitespace()).arg(testdata(&format!("sections/{file}")));
        command.arg("-o").arg(&ir).read()?;
        Built::of_ir(context, machine, &ir, llc)
    }

    fn of_ir(context: &Context, machine: Machine, ir: &Path, flags: &str) -> Result<Built> {
        let [mir, llvm, ours] = ["mir", "llvm.o", "o"].map(|it| ir.with_extension(it));
        for (stop, output) in [(&["-filetype=obj"][..], &llvm), (&machine.mir_flags(), &mir)] {
            let mut llc = Command::new(LLC);
            llc.args(flags.split_whitespace()).args(stop).arg(ir).arg("-o").arg(output).read()?;
        }
        let built = Built { machine, mir, llvm, ours };
        built.emit(context, &built.llvm).map(|()| built)
    }

    /// Makes ours from this code.
    fn emit(&self, context: &Context, code: &Path) -> Result<()> {
        let mut emit = Command::new(&context.varloc);
        emit.arg("emit").arg(&self.mir).arg("--code").arg(code).arg("-o").arg(&self.ours);
        emit.read_without_warnings()?;
        dump(&self.ours, "--verify").map(drop)
    }

    /// Makes ours from LLVM's object as llvm-objcopy changes it with a flag.
    fn emit_copy(&self, context: &Context, flag: &str) -> Result<()> {
        let copy = self.ours.with_extension("copy");
        Command::new(OBJCOPY).arg(flag).arg(&self.llvm).arg(&copy).read()?;
        self.emit(context, &copy)
    }

    fn link(&self, object: &Path, flags: &[&str]) -> Result<PathBuf> {
        let (mut clang, output) = (self.machine.link(), object.with_extension("linked"));
        clang.arg(object).args(flags);
        clang.arg("-o").arg(&output).read().map(|_| output)
    }

    /// What `read` makes of LLVM's object and of ours, each linked by itself.
    fn both_linked<T>(&self, read: impl Fn(&Path) -> Result<T>) -> Result<[T; 2]> {
        let alone = ["-nostdlib", "-static", "-Wl,--unresolved-symbols=ignore-all,--entry=other"];
        Ok([read(&self.link(&self.llvm, &alone)?)?, read(&self.link(&self.ours, &alone)?)?])
    }
}

fn dump(file: &Path, flag: &str) -> Result<String> {
    Command::new(DWARFDUMP).arg(flag).arg(file).read()
}

fn expect(text: &str, parts: &[&str]) -> Result<()> {
    let missing = parts.iter().find(|&part| !text.contains(part));
    missing.map_or(Ok(()), |part| anyhow::bail!("expected `{part}` in:\n{text}"))
}

/// The name, line, type and location of each entry whose location starts from a relocated constant.
fn static_locations(file: &Path) -> Result<BTreeSet<String>> {
    let info = dump(file, "--debug-info")?;
    let entries = info.split("\n\n").filter_map(|entry| {
        let value = |name| Some(entry.split_once(name)?.1.lines().next()?.trim());
        let location = value("DW_AT_location")?;
        let is_static = ["(DW_OP_addr", "(DW_OP_const4u"].iter().any(|it| location.starts_with(it));
        let [name, line] =
            ["DW_AT_name", "DW_AT_decl_line"].map(|it| value(it).unwrap_or_default());
        let ty = value("DW_AT_type").and_then(|it| it.split_once(' ')).unwrap_or_default().1;
        is_static.then(|| format!("{name} {line} {ty} {location}"))
    });
    Ok(entries.collect())
}

/// Each global is where LLVM has it, in every model of addressing.
fn globals(context: &Context) -> Result<()> {
    let builds = [
        (X86, "-fPIC", "-relocation-model=pic"),
        (X86, "-fno-pic", "-data-sections"),
        (ARM, "-mthumb -fno-pic", "-arm-global-merge -global-merge-on-external"),
        (ARM, "-fno-pic -frwpi", "-relocation-model=rwpi -arm-global-merge"),
        (ARM, "-fno-pic -fropi -frwpi -fallow-unsupported", "-relocation-model=ropi-rwpi"),
    ];
    builds.into_par_iter().try_for_each(|(machine, clang, llc)| {
        let built =
            Built::new(context, machine, "globals.cpp", &format!("-gdwarf-4 {clang}"), llc)?;
        let [llvm, ours] = built.both_linked(static_locations)?;
        ensure!(llvm == ours, "{llc}: {:#?}", llvm.symmetric_difference(&ours).collect::<Vec<_>>());
        let relative = ours.iter().filter(|it| it.contains("DW_OP_breg9")).count();
        ensure!(ours.len() >= 20 && (relative > 0) == llc.contains("rwpi"), "{llc}: {ours:#?}");
        Ok(())
    })?;
    println!("globals: LLVM's locations, in {} builds", builds.len());
    Ok(())
}

/// gdb sees through trait objects, whether the tables have sections of their own or only LLVM's DWARF.
fn virtual_tables(context: &Context) -> Result<()> {
    let directory = context.scratch("sections/rust")?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"]);
    rustc.args(["--target=x86_64-unknown-linux-gnu", "-Copt-level=2", "-Ccodegen-units=1"]);
    rustc.arg(testdata("sections/dyn_vtable.rs")).arg("--out-dir").arg(&directory).read()?;
    for flag in ["", "-data-sections"] {
        let flags = format!("-relocation-model=pic -generate-arange-section {flag}");
        let built = Built::of_ir(context, X86, &directory.join("dyn_vtable.ll"), &flags)?;
        if !flag.is_empty() {
            built.emit_copy(context, "--rename-section=.debug_info=.debug_unread")?;
        }
        let commands = ["break dyn_vtable::total", "continue", "print *first", "print *second"];
        let printed = Gdb.on(&built.link(&built.ours, &[])?).native_on_host().run(&commands)?;
        expect(&printed, &["Square {side: 42}", "Line {length: 7}"])?;
    }
    println!("virtual tables: gdb shows the types behind trait objects");
    Ok(())
}

/// The kind and name of each entry of an index, which must be at an entry of `.debug_info`.
fn listed_names(file: &Path, section: &str) -> Result<BTreeSet<String>> {
    let (info, index) = (dump(file, "--debug-info")?, dump(file, section)?);
    let rows =
        index.lines().filter(|line| line.starts_with("0x")).filter_map(|it| it.split_once(' '));
    rows.map(|(offset, rest)| {
        ensure!(info.contains(&format!("\n{offset}:")), "{rest} is at no entry");
        Ok(rest.to_owned())
    })
    .collect()
}

fn listed_addresses(file: &Path) -> Result<Vec<Range<u64>>> {
    let index = dump(file, "--debug-aranges")?;
    let rows = index
        .lines()
        .filter_map(|it| it.strip_prefix("[0x")?.strip_suffix(')')?.split_once(", 0x"));
    rows.map(|(start, end)| Ok(u64::from_str_radix(start, 16)?..u64::from_str_radix(end, 16)?))
        .collect()
}

/// We write the indexes that LLVM did and no other, with all that it lists.
fn indexes(context: &Context) -> Result<()> {
    let builds = [
        (X86, "-ggnu-pubnames", "-generate-arange-section -function-sections", "--debug-gnu-pub"),
        (ARM, "-gpubnames -gdwarf-4", "-generate-arange-section", "--debug-pub"),
    ];
    for (machine, clang, llc, prefix) in builds {
        let built = Built::new(context, machine, "globals.cpp", clang, llc)?;
        for section in ["names", "types"].map(|it| format!("{prefix}{it}")) {
            let [llvm, ours] = built.both_linked(|file| listed_names(file, &section))?;
            // A function's statics are found through it, a scoped enumerator needs its type's name,
            // and a string literal has none.
            let is_wanted = |it: &&String| {
                ["namesake", "::INSIDE", "\"\""].iter().all(|part| !it.contains(part))
            };
            let missing: Vec<_> = llvm.difference(&ours).filter(is_wanted).collect();
            ensure!(llvm.len() >= 5 && missing.is_empty(), "{section} lacks {missing:?}");
        }
        let [llvm, ours] = built.both_linked(listed_addresses)?;
        // LLVM's has the padding between globals too.
        let is_llvms =
            |it: &Range<u64>| it.clone().all(|at| llvm.iter().any(|it| it.contains(&at)));
        let is_ours = |it: &Range<u64>| ours.iter().any(|own| own.contains(&it.start));
        ensure!(
            llvm.len() >= 4 && ours.iter().all(is_llvms) && llvm.iter().all(is_ours),
            "the addresses {ours:x?} are not LLVM's {llvm:x?}"
        );
    }
    let plain = fs::read(Built::new(context, X86, "globals.cpp", "", "")?.ours)?;
    let plain = object::File::parse(&*plain)?;
    for name in [".debug_aranges", ".debug_pubnames", ".debug_gnu_pubnames"] {
        ensure!(plain.section_by_name(name).is_none(), "{name} was not asked for");
    }
    println!("indexes: LLVM's names and ranges");
    Ok(())
}

/// gdb finds names through the index that lld makes of ours.
fn gdb_index(context: &Context) -> Result<()> {
    let built = Built::new(context, X86, "globals.cpp", "-ggnu-pubnames", "-relocation-model=pic")?;
    let main = testdata("sections/main.c");
    let flags = ["-g", "-ggnu-pubnames", "-Wl,--gdb-index", main.to_str().context("not UTF-8")?];
    let program = built.link(&built.ours, &flags)?;
    // One question for each run, since the first answer loads the whole unit.
    for (question, answer) in [
        ("ptype outer::Config", "Size size;"),
        ("print outer::Config::count", "= 9"),
        ("print own", "= 3"),
        ("print outer::GREEN", "= outer::GREEN"),
        ("info line outer::Config::method", "globals.cpp"),
    ] {
        let printed = Gdb.on(&program).without_running().run(&["set language c++", question])?;
        expect(&printed, &[answer])?;
    }
    Ok(())
}

/// Compressed as the object was, and the same DWARF inside.
fn compression(context: &Context) -> Result<()> {
    for machine in Machine::for_emit() {
        let built = Built::new(context, machine, "globals.cpp", "-DWITH_NORETURN", "")?;
        let expected = dump(&built.ours, "--all")?;
        for (name, format) in
            [("zlib", CompressionFormat::Zlib), ("zstd", CompressionFormat::Zstandard)]
        {
            built.emit_copy(context, &format!("--compress-debug-sections={name}"))?;
            let bytes = fs::read(&built.ours)?;
            let file = object::File::parse(&*bytes)?;
            let info = file.section_by_name(".debug_info").context("no DWARF")?;
            ensure!(info.compressed_file_range()?.format == format, "{name} is not kept");
            ensure!(dump(&built.ours, "--all")? == expected, "{name} changes the DWARF");
            built.both_linked(|file| dump(file, "--verify"))?;
        }
    }
    println!("compression: zlib and zstd");
    Ok(())
}

/// Neither debugger is given more of a vector register than it reads rightly.
fn wide_registers(context: &Context) -> Result<()> {
    let zmm = Built::new(context, X86, "vectors.c", "-mavx512f -DBYTES=64", "")?;
    let names_register = |file| dump(file, "--name=v").map(|it| it.contains("XMM0"));
    ensure!(names_register(&zmm.llvm)? && !names_register(&zmm.ours)?, "`zmm0` is named");

    // qemu does not show a debugger the upper halves.
    if !fs::read_to_string("/proc/cpuinfo")?.contains("avx2") {
        println!("256-bit registers: not judged, for want of AVX2");
        return Ok(());
    }
    let ymm = Built::new(context, X86, "vectors.c", "-mavx2 -DBYTES=32", "-relocation-model=pic")?;
    let program = ymm.link(&ymm.ours, &[])?;
    let printed = Gdb.on(&program).native_on_host().run(&["break f", "continue", "print v"])?;
    expect(&printed, &["{1, 2, 3, 4, 5, 6, 7, 8}"])?;
    let commands = ["b f", "continue", "frame variable v"];
    let printed = Lldb.on(&program).native_on_host().run_allowing_errors(&commands)?;
    let shown = printed.lines().find_map(|it| it.strip_prefix("(vector) v = "));
    let is_right_or_absent = |it: &str| it.starts_with('<') || it == "(1, 2, 3, 4, 5, 6, 7, 8)";
    ensure!(shown.is_some_and(is_right_or_absent), "lldb shows {printed}");
    Ok(())
}
