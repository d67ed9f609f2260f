//! The corpus's stack variables on ARM, in LLVM's DWARF, in ours and in `varloc frame`.
//!
//! Each address is reduced to its distance from the stack pointer after the prologue. The distance
//! of the frame pointer is the MIR's `offsetAdjustment`, which varloc does not use.

use super::{Context, frames};
use crate::harness::corpus::{Program, Unit};
use crate::harness::machine::Mode;
use crate::harness::tools::CommandExt;
use anyhow::{Context as _, Result, ensure};
use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, Register, constants as dw};
use object::{Object, ObjectSection};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use varloc_ir::machine::StackKind;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type DwarfUnit<'a> = gimli::UnitRef<'a, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// The addresses of all copies of a variable.
type Addresses = BTreeMap<Variable, Vec<i64>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Variable {
    function: String,
    name: String,
    line: u64,
}

const SP: Register = Register(13);

/// Where each function's frame pointer points, if it has one.
struct FramePointers {
    register: Register,
    distances: HashMap<String, i64>,
}

impl FramePointers {
    fn address(&self, function: &str, register: Register, offset: i64) -> Option<i64> {
        match register {
            SP => Some(offset),
            _ if register == self.register => Some(self.distances.get(function)? + offset),
            _ => None,
        }
    }
}

pub(crate) fn check(context: &Context) -> Result<()> {
    let files =
        [context.sources.files(Program::Lua)?, context.sources.files(Program::Lz4)?].concat();
    let mut faults = Vec::new();
    for (mode, is_optimized) in
        [Mode::ARM, Mode::THUMB].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let name = format!("{}-O{}", mode.name(), if is_optimized { 2 } else { 0 });
        let unoptimized = |it| Unit::compile(it, &[mode.flag(), "-O0"], &context.cache.join(&name));
        let units = match is_optimized {
            true => Unit::compile_all(&files, mode, &context.cache)?,
            false => files.par_iter().map(|it| unoptimized(it)).collect::<Result<_>>()?,
        };
        let directory = context.scratch(&name)?;
        let results = units.par_iter().map(|unit| compare(context, unit, mode, &directory));
        let (counts, found): (Vec<usize>, Vec<_>) = results.collect::<Result<_>>()?;
        let (count, found) = (counts.iter().sum::<usize>(), found.concat());
        println!("{name}: {count} stack addresses in LLVM's DWARF, {} differences", found.len());
        ensure!(count > 100, "too few variables were compared");
        faults.extend(found.into_iter().take(10));
    }
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

/// Returns how many addresses LLVM gives, and each that we do not.
fn compare(
    context: &Context,
    unit: &Unit,
    mode: Mode,
    directory: &Path,
) -> Result<(usize, Vec<String>)> {
    let ours = directory.join(format!("{}.o", unit.name));
    unit.emit(&context.varloc, &ours).read_without_warnings()?;
    let text = fs::read_to_string(&unit.mir)?;
    let mir = varloc_text::read_mir(&text)?;
    let pointers = FramePointers {
        register: Register(if mode == Mode::THUMB { 7 } else { 11 }),
        distances: mir
            .functions
            .iter()
            .map(|it| (it.name.to_string(), -it.frame.offset_adjustment))
            .collect(),
    };

    let mut laid_out = Addresses::new();
    for frame in frames(context, &unit.mir, &[])? {
        for (variable, reference) in frame.variables() {
            let number = reference.base.strip_prefix('r').map_or(Ok(SP.0), str::parse)?;
            let address = pointers.address(&frame.name, Register(number), reference.offset);
            let (function, name) = (frame.name.clone(), variable.name.clone());
            laid_out
                .entry(Variable { function, name, line: variable.line })
                .or_default()
                .extend(address);
        }
    }
    let (mut llvm, emitted) = (read(&unit.peer, &pointers, false)?, read(&ours, &pointers, true)?);
    // A spill slot is one of several copies of a value, and no variable's home.
    let functions: HashMap<_, _> = mir.functions.iter().map(|it| (&*it.name, it)).collect();
    for (variable, addresses) in &mut llvm {
        let function = functions.get(&*variable.function).context("a function has no MIR")?;
        let slots = function.stack.values().iter().filter(|it| it.kind == StackKind::SpillSlot);
        for slot in slots {
            let start = slot.offset + function.frame.stack_size as i64;
            addresses.retain(|address| !(start..start + slot.size as i64).contains(address));
        }
    }
    let mut faults = Vec::new();
    for (variable, wanted) in &llvm {
        let [emitted, laid_out] =
            [&emitted, &laid_out].map(|it| it.get(variable).map_or(&[][..], Vec::as_slice));
        // The frame's table lacks the copies of a variable that only debug values put in memory.
        if !includes(emitted, wanted) || !includes(wanted, laid_out) {
            faults.push(format!(
                "{variable:?}: LLVM has {wanted:?}, `emit` {emitted:?}, `frame` {laid_out:?}"
            ));
        }
    }
    Ok((llvm.values().map(Vec::len).sum(), faults))
}

/// Whether `all` has each address of `some`, as many times.
fn includes(all: &[i64], some: &[i64]) -> bool {
    let count = |list: &[i64], address| list.iter().filter(|&it| it == address).count();
    some.iter().all(|address| count(all, address) >= count(some, address))
}

/// The frame addresses in an object's locations; without `lists`, only in those of one expression.
fn read(path: &Path, pointers: &FramePointers, lists: bool) -> Result<Addresses> {
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    // ARM's relocations keep their addends in place, so the sections can be read as they are.
    let dwarf = gimli::Dwarf::load(|id| -> Result<_> {
        let data = file.section_by_name(id.name()).map(|it| it.data()).transpose()?;
        Ok(Reader::new(data.unwrap_or_default(), LittleEndian))
    })?;
    let mut addresses = Addresses::new();
    let Some(header) = dwarf.units().next()? else { return Ok(addresses) };
    let unit = dwarf.unit(header)?;
    let unit = unit.unit_ref(&dwarf);
    let (mut cursor, mut function, mut base) = (unit.entries(), String::new(), None);
    while let Some(entry) = cursor.next_dfs()? {
        if entry.tag() == dw::DW_TAG_subprogram && entry.has_attr(dw::DW_AT_low_pc) {
            function = declaration(unit, entry)?.0;
            let values = operations(unit, entry, dw::DW_AT_frame_base, true)?.into_iter();
            let values = values.filter_map(|operation| match operation {
                Operation::Register { register } => pointers.address(&function, register, 0),
                Operation::RegisterOffset { register: SP, offset, .. } => Some(offset),
                _ => None,
            });
            // The prologue is over when the stack pointer is furthest from the base.
            base = values.max();
        }
        if !matches!(entry.tag(), dw::DW_TAG_variable | dw::DW_TAG_formal_parameter) {
            continue;
        }
        for operation in operations(unit, entry, dw::DW_AT_location, lists)? {
            let address = match operation {
                Operation::FrameOffset { offset } => Some(base.context("no frame base")? + offset),
                Operation::RegisterOffset { register: SP, offset, .. } => Some(offset),
                _ => None,
            };
            if let Some(address) = address {
                let (name, line) = declaration(unit, entry)?;
                addresses
                    .entry(Variable { function: function.clone(), name, line })
                    .or_default()
                    .push(address);
            }
        }
    }
    Ok(addresses)
}

fn operations<'a>(
    unit: DwarfUnit<'a>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
    lists: bool,
) -> Result<Vec<Operation<Reader<'a>>>> {
    let Some(value) = entry.attr_value(name) else { return Ok(Vec::new()) };
    let mut expressions = Vec::from_iter(value.exprloc_value());
    if let Some(mut list) = unit.attr_locations(value)?.filter(|_| lists) {
        while let Some(item) = list.next()? {
            expressions.push(item.data);
        }
    }
    let mut all = Vec::new();
    for expression in expressions {
        let mut operations = expression.operations(unit.encoding());
        while let Some(operation) = operations.next()? {
            all.push(operation);
        }
    }
    Ok(all)
}

/// An entry's name and line.
fn declaration<'a>(unit: DwarfUnit<'a>, entry: &Entry<'a>) -> Result<(String, u64)> {
    if let Some(AttributeValue::UnitRef(origin)) = entry.attr_value(dw::DW_AT_abstract_origin) {
        return declaration(unit, &unit.entry(origin)?);
    }
    let name = entry.attr_value(dw::DW_AT_name).map(|it| unit.attr_string(it)).transpose()?;
    let line = entry.attr_value(dw::DW_AT_decl_line).and_then(|it| it.udata_value());
    Ok((name.map(|it| it.to_string_lossy().into()).unwrap_or_default(), line.unwrap_or(0)))
}
