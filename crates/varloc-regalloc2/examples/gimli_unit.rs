//! Allocates a small function with regalloc2, and puts its variable in a gimli unit.

use gimli::write::{Address, DwarfUnit};
use regalloc2::{Block, Inst, InstRange, Operand, PReg, PRegSet, ProgPoint, RegClass, VReg};
use varloc_core::{RegisterFile, VariableId};
use varloc_dwarf::location::{self, Locations, Variable};
use varloc_regalloc2::{Assignment, Code, Input, Machine, SpillArea};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [r0, r1] = [0, 1].map(|number| PReg::new(number, RegClass::Int));
    let [x, y] = [0, 1].map(|number| VReg::new(number, RegClass::Int));
    let function = OneBlock(vec![
        vec![Operand::reg_fixed_def(x, r1)], // x = ...
        vec![Operand::reg_fixed_def(y, r0), Operand::reg_use(x)], // y = -x, the last use of x
        vec![Operand::reg_use(y)],           // print y
        vec![Operand::reg_fixed_use(y, r0)], // return y
    ]);
    let none = PRegSet::empty();
    let env = regalloc2::MachineEnv {
        preferred_regs_by_class: [none.with(r0).with(r1), none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let output = regalloc2::run(&function, &env, &Default::default())?;

    // Emit the code, here four bytes for each item, and note where each one went.
    let (mut code, mut size) = (Code::default(), 0);
    for _ in output.block_insts_and_edits(&function, Block::new(0)) {
        code.record(Block::new(0), size..size + 4);
        size += 4;
    }

    // Say what the allocations are, and what the source's variable is.
    let mut registers = RegisterFile::new(64);
    let regs = [registers.add("r0", 64, Some(0)), registers.add("r1", 64, Some(1))];
    let machine = Machine::new(&registers, &env, SpillArea { offset: -8, stride: -8 }, |preg| {
        regs.get(preg.hw_enc()).copied().filter(|_| preg.class() == RegClass::Int)
    });
    let (variable, value) = (VariableId::new(0), Input::VReg { vreg: x, bits: 32 });
    let assignments = [Assignment::new(ProgPoint::after(Inst::new(0)), variable, value)];

    let analysis = varloc_regalloc2::analyze(&function, &output, &machine, &assignments)?;
    let ranges = &analysis.ranges(&code)?[variable];

    // It outlives its last use at 4, and is still there when the return starts at 12.
    assert_eq!((ranges[0].start, ranges[0].end), (4, 13));
    assert_eq!(ranges[0].location.display(&registers).to_string(), "r1");

    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
    let unit = &mut DwarfUnit::new(encoding).unit;
    let entry = unit.add(unit.root(), gimli::DW_TAG_variable);
    let at =
        location::Code { function: Address::Constant(0x1000), unit_base: Address::Constant(0) };
    let scope = 0..size;
    let variable = Variable { bits: Some(32), signed: true, ranges, scope: &[scope] };
    let mut locations = Locations::new(&registers, gimli::RunTimeEndian::Little);
    if let Some((name, value)) = locations.variable(unit, at, &variable) {
        unit.get_mut(entry).set(name, value);
    }
    assert!(unit.get(entry).get(gimli::DW_AT_location).is_some());
    Ok(())
}

/// The host's function: the operands of each instruction.
struct OneBlock(Vec<Vec<Operand>>);

#[rustfmt::skip]
impl regalloc2::Function for OneBlock {
    fn num_insts(&self) -> usize { self.0.len() }
    fn num_blocks(&self) -> usize { 1 }
    fn num_vregs(&self) -> usize { 2 }
    fn entry_block(&self) -> Block { Block::new(0) }
    fn block_insns(&self, _: Block) -> InstRange { InstRange::new(Inst::new(0), Inst::new(4)) }
    fn block_succs(&self, _: Block) -> &[Block] { &[] }
    fn block_preds(&self, _: Block) -> &[Block] { &[] }
    fn block_params(&self, _: Block) -> &[VReg] { &[] }
    fn is_ret(&self, inst: Inst) -> bool { inst.index() == 3 }
    fn is_branch(&self, _: Inst) -> bool { false }
    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] { &[] }
    fn inst_operands(&self, inst: Inst) -> &[Operand] { &self.0[inst.index()] }
    fn inst_clobbers(&self, _: Inst) -> PRegSet { PRegSet::empty() }
    fn spillslot_size(&self, _: RegClass) -> usize { 1 }
}
