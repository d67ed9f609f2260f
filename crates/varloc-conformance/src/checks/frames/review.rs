//! LLVM's test of variable locations on AMDGPU, and the corpus's IR, through `emit F.ll`.

use super::{Context, frames};
use crate::harness::corpus::{Program, Unit};
use crate::harness::machine::{Machine, Mode};
use crate::harness::tools::{CommandExt, DWARFDUMP};
use crate::harness::workspace::testdata;
use anyhow::{Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DW_OP_ADDR: u8 = 0x03;

/// The locations in `frames/locals.ll` on ARM, whose first function is realigned.
const LOCALS: [(&str, Option<&str>); 5] = [
    ("copy", Some("(DW_OP_breg13 SP+104)")),
    ("line", Some("(DW_OP_breg13 SP+64)")),
    ("second", Some("(DW_OP_breg13 SP+56)")),
    ("kept", Some("(DW_OP_fbreg +4)")),
    ("behind", None),
];

pub(crate) fn check(context: &Context) -> Result<()> {
    let input = context.shared("reviews/3-variable-locations.ll")?;
    let version_1 = context.shared("reviews/3-variable-locations-dwarf-v1.ll")?;
    for (triple, offsets, address_size) in
        [("amdgcn-amd-amdhsa", [4, 8, 16], 8), ("r600", [2, 3, 4], 4)]
    {
        let (object, warnings) = emit(context, &input, triple)?;
        ensure!(warnings.is_empty(), "{warnings}");
        for (name, offset) in ["ArgN", "ArgA", "ArgB"].into_iter().zip(offsets) {
            let entry = dump(&object, &format!("--name={name}"))?;
            let wanted = format!("(DW_OP_fbreg +{offset}, DW_OP_lit1, DW_OP_swap, DW_OP_xderef)");
            ensure!(entry.contains(&wanted), "expected {wanted} in {entry}");
        }
        expect_relocated_globals(&object, address_size)?;

        let (object, warnings) = emit(context, &version_1, triple)?;
        ensure!(warnings.contains("DWARF 1") && warnings.contains("DWARF 2"), "{warnings}");
        let all = dump(&object, "--debug-info")?;
        let has_location = ["DW_OP_swap", "DW_OP_xderef", "DW_OP_fbreg"].map(|it| all.contains(it));
        ensure!(has_location == [false; 3] && all.contains("version = 0x0002"), "{all}");
        ensure!(all.matches("DW_TAG_formal_parameter").count() == 3, "{all}");
        println!("{triple}: the parameters are at {offsets:?}, and have no location in DWARF 1");
    }
    let count = frames(context, &input, &["--target", "r600"])?[0].register_count;
    ensure!(count == Some(5), "R600 should use 5 registers, not {count:?}");

    let (object, _) = emit(context, &testdata("frames/locals.ll"), Machine::ARM.triple())?;
    for (name, wanted) in LOCALS {
        let entry = dump(&object, &format!("--name={name}"))?;
        let location = entry.lines().find_map(|line| line.trim().strip_prefix("DW_AT_location\t"));
        ensure!(entry.contains(name) && location == wanted, "expected {wanted:?} in {entry}");
    }

    let files =
        [context.sources.files(Program::Lua)?, context.sources.files(Program::Lz4)?].concat();
    let units = Unit::compile_all(&files, Mode::ARM, &context.cache)?;
    units.par_iter().try_for_each(|it| emit(context, &it.ir, Machine::ARM.triple()).map(drop))?;
    println!("the DWARF for the IR of {} files verifies", units.len());
    Ok(())
}

/// Returns an object that verifies, and the warnings.
fn emit(context: &Context, input: &Path, triple: &str) -> Result<(PathBuf, String)> {
    let name = input.with_extension("o");
    let object = context.scratch(triple)?.join(name.file_name().unwrap_or_default());
    let mut emit = Command::new(&context.varloc);
    let output =
        emit.arg("emit").arg(input).args(["--target", triple, "-o"]).arg(&object).capture()?;
    let messages = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "{messages}");
    dump(&object, "--verify")?;
    Ok((object, messages))
}

fn dump(object: &Path, option: &str) -> Result<String> {
    Command::new(DWARFDUMP).arg(option).arg(object).read_without_warnings()
}

/// Each global's location must be a block of `DW_OP_addr` and a field relocated by its symbol.
fn expect_relocated_globals(object: &Path, address_size: u8) -> Result<()> {
    let bytes = fs::read(object)?;
    let file = object::File::parse(&*bytes)?;
    let mut found = Vec::new();
    for section in file.sections().filter(|it| it.name() == Ok(".debug_info")) {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            if section.data()?[..offset as usize].ends_with(&[address_size + 1, DW_OP_ADDR]) {
                found.push(file.symbol_by_index(index)?.name()?);
            }
        }
    }
    ensure!(found == ["GlobA", "GlobB"], "the relocated addresses are those of {found:?}");
    Ok(())
}
