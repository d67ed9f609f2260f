//! Small functions with their exact ranges, and each broken precondition.

use crate::host::{BlockData, Function, Hardware, Instruction};
use pretty_assertions::assert_eq;
use regalloc2::{Block, Inst, Operand, Output, PReg, PRegSet, ProgPoint, RegClass, VReg};
use varloc_core::{Computation, Operator, VariableId};
use varloc_regalloc2::{
    Assignment, Code, Definition, Error, Input, Machine, analyze, analyze_with,
};

fn v(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

fn r(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

fn inst(operands: &[Operand]) -> Instruction {
    Instruction { operands: operands.into(), clobbers: PRegSet::empty() }
}

fn def(vreg: usize, preg: usize) -> Instruction {
    inst(&[Operand::reg_fixed_def(v(vreg), r(preg))])
}

/// The instructions, then a return.
fn straight(insts: &[Instruction]) -> Function {
    Function::new(
        vec![BlockData { insts: [insts, &[inst(&[])]].concat(), ..Default::default() }],
        4,
    )
}

/// The one variable is this virtual register from before this instruction on.
fn assign(at: usize, vreg: usize) -> Assignment {
    let input = Input::VReg { vreg: v(vreg), bits: 64 };
    Assignment::new(ProgPoint::before(Inst::new(at)), VariableId::new(0), input)
}

fn hardware() -> Hardware {
    Hardware::new(false, true, false)
}

fn allocate(function: &Function) -> Output {
    regalloc2::run(function, &hardware().env, &Default::default()).unwrap()
}

/// The variable's ranges, when each instruction and edit has `size` bytes.
fn ranges(function: &Function, assignments: &[Assignment], size: u64) -> Vec<String> {
    ranges_with(function, assignments, &[], size)
}

fn ranges_with(
    function: &Function,
    assignments: &[Assignment],
    definitions: &[Definition],
    size: u64,
) -> Vec<String> {
    let (hardware, output) = (hardware(), allocate(function));
    let (mut code, mut end) = (Code::default(), 0);
    for block in (0..function.blocks.len()).map(Block::new) {
        for _ in output.block_insts_and_edits(function, block) {
            code.record(block, end..end + size);
            end += size;
        }
    }
    let analysis =
        analyze_with(function, &output, &hardware.machine(), assignments, definitions).unwrap();
    let ranges = &analysis.ranges(&code).unwrap()[VariableId::new(0)];
    let file = &hardware.file;
    ranges
        .iter()
        .map(|it| format!("{}..{} {}", it.start, it.end, it.location.display(file)))
        .collect()
}

#[test]
fn an_overwritten_sum_is_computed_from_its_operands() {
    let function = straight(&[def(0, 1), def(1, 2), def(2, 3), def(3, 3)]);
    let sum = Computation::input(v(0), 64).apply(Operator::Add, Computation::input(v(1), 64));
    assert_eq!(ranges(&function, &[assign(3, 2)], 10), ["30..31 r3"]);
    let found = ranges_with(&function, &[assign(3, 2)], &[Definition::new(v(2), sum)], 10);
    assert_eq!(found, ["30..31 r3", "31..41 (r1 + r2)"]);
}

#[test]
fn a_dead_value_can_be_assigned_until_it_is_overwritten() {
    let function = straight(&[def(0, 1), def(1, 2), def(2, 3), def(3, 1)]);
    assert_eq!(ranges(&function, &[assign(2, 0)], 10), ["20..31 r1"]);
    assert_eq!(ranges(&function, &[assign(4, 0)], 10), [""; 0]);
}

#[test]
fn an_assignment_ahead_of_its_def_waits_for_it() {
    let function = straight(&[def(0, 1), inst(&[]), def(1, 2), inst(&[])]);
    assert_eq!(ranges(&function, &[assign(1, 0), assign(2, 1)], 10), ["10..20 r1", "30..41 r2"]);
    assert_eq!(ranges(&function, &[assign(1, 1), assign(2, 0)], 10), ["20..41 r1"]);
}

#[test]
fn a_caller_is_never_found_in_a_clobbered_register() {
    let call = Instruction { clobbers: PRegSet::empty().with(r(1)), ..inst(&[]) };
    let function = straight(&[def(0, 1), inst(&[]), call]);
    assert_eq!(ranges(&function, &[assign(1, 0)], 10), ["10..21 r1"]);
    assert_eq!(ranges(&function, &[assign(1, 0)], 1), ["1..2 r1"]);
}

#[test]
fn a_spilled_value_outlives_its_last_use() {
    let call = Instruction { clobbers: (0..6).map(r).collect(), ..inst(&[]) };
    let last_use = inst(&[Operand::reg_fixed_use(v(0), r(2))]);
    let function = straight(&[def(0, 1), call.clone(), last_use, call]);
    assert_eq!(ranges(&function, &[assign(1, 0)], 10), ["10..21 r1", "21..61 [frame-24]"]);
}

#[test]
fn a_parameter_that_is_never_used_is_its_argument() {
    let entry = BlockData {
        insts: vec![def(0, 1), inst(&[])],
        successors: vec![Block::new(1)],
        arguments: vec![vec![v(0)]],
        ..Default::default()
    };
    let next = BlockData { parameters: vec![v(1)], insts: vec![inst(&[])], ..Default::default() };
    assert_eq!(ranges(&Function::new(vec![entry, next], 2), &[assign(2, 1)], 10), ["20..21 r1"]);
}

#[test]
fn broken_preconditions_are_errors() {
    let (hardware, function) = (hardware(), straight(&[def(0, 1)]));
    let (machine, output) = (hardware.machine(), allocate(&function));
    let error =
        |output, machine, assignment| analyze(&function, output, machine, &[assignment]).err();

    assert_eq!(error(&output, &machine, assign(9, 0)), Some(Error::AssignmentPoint(Inst::new(9))));
    assert_eq!(error(&output, &machine, assign(1, 9)), Some(Error::AssignmentInput(v(9))));
    let empty = Output::default();
    assert_eq!(error(&empty, &machine, assign(1, 0)), Some(Error::Output(Inst::new(0))));
    let bare = Machine::new(&hardware.file, &hardware.env, hardware.spills, |_| None);
    assert_eq!(error(&output, &bare, assign(1, 0)), Some(Error::Register(r(1))));

    let block = Block::new(0);
    let analysis = analyze(&function, &output, &machine, &[]).unwrap();
    assert_eq!(
        analysis.ranges(&Code::default()),
        Err(Error::Code { block, expected: 2, found: 0 })
    );
    let hollow = Function::new(vec![BlockData::default()], 0);
    assert_eq!(analyze(&hollow, &output, &machine, &[]).err(), Some(Error::Block(block)));
}
