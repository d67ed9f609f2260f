//! Reads lowered expressions in gdb and lldb, whose stacks differ in width and signedness.
//!
//! A tiny program puts known numbers in registers. Its DWARF has a variable for every operation,
//! width and signedness over them, and each debugger must show what `Expr::evaluate` gives.

use crate::harness::context::Context;
use crate::harness::debugger::Debugger;
use crate::harness::machine::Machine;
use crate::harness::tools::CommandExt;
use anyhow::{Result, ensure};
use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, Sections};
use std::fmt::Write;
use std::path::Path;
use varloc_core::{Location, Operand, Reg, RegisterFile, Source};
use varloc_dwarf::location::Locations;
use varloc_expr::BinaryOp::*;
use varloc_expr::{Evaluated, Expr, Integer, Op, Signedness, UnaryOp};

const CODE_ADDRESS: u64 = 0x40_0000;
const NUMBERS: [u64; 4] = [-100i64 as u64, 5, 0x9234_5678_9abc_def1, 0x7fff_ffff_ffff_fffe];

struct Case {
    expr: Expr,
    /// Indices into [`NUMBERS`].
    operands: [usize; 2],
    expected: u64,
}

pub(super) fn check(context: &Context) -> Result<()> {
    let mut faults = 0;
    for machine in Machine::all() {
        for version in [4, 5] {
            let directory = context.scratch(&format!("expressions/{machine}-{version}"))?;
            let cases = build(machine, version, &directory)?;
            for debugger in Debugger::BOTH {
                let output = read(debugger, &directory.join("program"))?;
                let wrong = compare(&cases, &output);
                let (triple, count) = (machine.triple(), cases.len());
                println!(
                    "{triple}, DWARF {version}, {debugger}: {} of {count} differ",
                    wrong.len()
                );
                wrong.iter().take(5).for_each(|fault| println!("  {fault}"));
                faults += wrong.len();
            }
        }
    }
    ensure!(faults == 0, "{faults} values differ");
    Ok(())
}

/// Two operations in a row, so that the second meets whatever the first left above its result.
fn cases(word_bits: u32) -> Vec<Case> {
    let binary = [Plus, Minus, Mul, Div, Mod, And, Or, Xor, Shl, Shr, Shra, Eq, Ne, Lt, Le, Gt, Ge];
    let mut seconds: Vec<_> = binary.map(|op| vec![Op::Constu(3), Op::Binary(op)]).into();
    seconds.extend([UnaryOp::Not, UnaryOp::Neg, UnaryOp::Abs].map(|op| vec![Op::Unary(op)]));
    seconds.extend([vec![], vec![], vec![]]);
    let mut seconds = seconds.iter().cycle();
    let mut cases = Vec::new();
    for bits in [1, 5, 8, 16, 32, 64] {
        for signedness in [Signedness::Signed, Signedness::Unsigned] {
            let convert = Op::Convert { bits, signedness };
            for (op, pair) in binary.into_iter().flat_map(|op| (0..8).map(move |pair| (op, pair))) {
                let operands =
                    [[0, 1], [1, 0], [2, 1], [2, 0], [3, 2], [0, 3], [0, 0], [3, 0]][pair];
                let right = [Op::Arg(1), Op::Consts(-99), Op::Constu(7)][pair.saturating_sub(5)];
                let ops = [
                    Op::Arg(0),
                    Op::PlusUconst(1),
                    convert,
                    right,
                    convert,
                    Op::Binary(op),
                    convert,
                ];
                let ops = ops.iter().chain(seconds.next().into_iter().flatten()).copied();
                let widen = Op::Convert { bits: 64, signedness };
                let expr = Expr::new(ops.chain([widen, Op::StackValue]), None);
                let values = operands.map(|index| Integer::new(NUMBERS[index].into(), 64));
                if let Ok(Evaluated::Value(value)) = expr.evaluate(&values, word_bits, |_, _| None)
                {
                    cases.push(Case { expr, operands, expected: value.to_width(64) as u64 });
                }
            }
        }
    }
    cases
}

/// Builds the program, and returns the cases that this version of DWARF can say: `v0`, `v1`, ...
fn build(machine: Machine, version: u16, directory: &Path) -> Result<Vec<Case>> {
    let word = machine.address_bits;
    let mut assembly = String::from(".text\n.globl _start\n.type _start, %function\n_start:\n");
    let mut registers = RegisterFile::new(word);
    let mut numbers = machine.assembly.first_register..;
    let mut operands = Vec::new();
    for value in NUMBERS {
        let mut parts = Vec::<Reg>::new();
        for (shift, number) in (0..64).step_by(word as usize).zip(&mut numbers) {
            assembly +=
                &((machine.assembly.set)(number, value >> shift & u64::MAX >> (64 - word)) + "\n");
            parts.push(registers.add(&format!("r{number}"), word, Some(number)));
        }
        operands.push(Operand::new(Source::Register(registers.add_tuple("", &parts, None)), 64));
    }
    writeln!(assembly, "{}\n.fill 256\n.size _start, . - _start", machine.assembly.trap)?;

    let address_size = (word / 8) as u8;
    let mut dwarf =
        DwarfUnit::new(gimli::Encoding { format: gimli::Format::Dwarf32, version, address_size });
    let unit = &mut dwarf.unit;
    let name = |name: &str| AttributeValue::String(name.into());
    let function = unit.add(unit.root(), gimli::DW_TAG_subprogram);
    for id in [unit.root(), function] {
        unit.get_mut(id).set(gimli::DW_AT_name, name("_start"));
        unit.get_mut(id)
            .set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(CODE_ADDRESS)));
        unit.get_mut(id).set(gimli::DW_AT_high_pc, AttributeValue::Udata(256));
    }
    unit.get_mut(unit.root())
        .set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
    let ty = unit.add(unit.root(), gimli::DW_TAG_base_type);
    unit.get_mut(ty).set(gimli::DW_AT_name, name("unsigned long long"));
    unit.get_mut(ty).set(gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DW_ATE_unsigned));
    unit.get_mut(ty).set(gimli::DW_AT_byte_size, AttributeValue::Data1(8));

    let mut locations = Locations::new(&registers, gimli::RunTimeEndian::Little);
    let mut written = Vec::new();
    for case in cases(word) {
        let operands = case.operands.iter().map(|&index| operands[index].clone()).collect();
        let location = Location { expr: case.expr.clone(), operands };
        let Some(expression) = locations.location(unit, &location, Some(64)) else {
            ensure!(version < 5 && word < 64, "{} is not lowered", case.expr);
            continue;
        };
        let id = unit.add(function, gimli::DW_TAG_variable);
        unit.get_mut(id).set(gimli::DW_AT_name, name(&format!("v{}", written.len())));
        unit.get_mut(id).set(gimli::DW_AT_type, AttributeValue::UnitRef(ty));
        unit.get_mut(id).set(gimli::DW_AT_location, AttributeValue::Exprloc(expression));
        written.push(case);
    }

    let mut sections = Sections::new(EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections)?;
    sections.for_each(|id, bytes| {
        if bytes.slice().is_empty() {
            return Ok(());
        }
        writeln!(assembly, ".section {}, \"\", %progbits", id.name())?;
        bytes.slice().iter().try_for_each(|byte| writeln!(assembly, ".byte {byte}"))
    })?;
    std::fs::write(directory.join("program.s"), assembly)?;
    let mut clang = machine.link();
    clang.current_dir(directory);
    clang.args(["-nostdlib", "-static", &format!("-Wl,-Ttext={CODE_ADDRESS:#x}")]);
    clang.args(["program.s", "-o", "program"]).read()?;
    Ok(written)
}

/// What a debugger prints of the variables, at the program's trap.
fn read(debugger: Debugger, program: &Path) -> Result<String> {
    debugger.on(program).run(&match debugger {
        Debugger::Gdb => ["continue", "info locals"],
        // lldb would leave its batch if a command, and not a script, ended at a signal.
        Debugger::Lldb => {
            ["script lldb.debugger.SetAsync(False); lldb.process.Continue()", "frame variable"]
        }
    })
}

fn compare(cases: &[Case], output: &str) -> Vec<String> {
    let mut shown = vec!["nothing"; cases.len()];
    for (name, value) in output.lines().filter_map(|line| line.split_once(" = ")) {
        let index = name.rsplit_once('v').and_then(|(_, index)| index.parse::<usize>().ok());
        if let Some(slot) = index.and_then(|index| shown.get_mut(index)) {
            *slot = value;
        }
    }
    let wrong = cases.iter().zip(shown).filter(|(case, shown)| shown.parse() != Ok(case.expected));
    let describe = |(Case { expr, operands, expected }, shown): (&Case, &str)| {
        format!(
            "{expr} of {:x?} shows {shown}, not {expected}",
            operands.map(|index| NUMBERS[index])
        )
    };
    wrong.map(describe).collect()
}
