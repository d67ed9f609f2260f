//! A host for the tests: a function as plain data, and a small machine.

use regalloc2::{
    Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, ProgPoint, RegClass, VReg,
};
use varloc_core::{RegisterFile, VariableId};
use varloc_expr::Expr;
use varloc_regalloc2::{Assignment, Input, Machine, SpillArea};

#[derive(Clone, Debug, Default)]
pub(crate) struct Instruction {
    pub(crate) operands: Vec<Operand>,
    pub(crate) clobbers: PRegSet,
}

/// Its last instruction is a branch, or a return if it has no successors.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub(crate) parameters: Vec<VReg>,
    pub(crate) insts: Vec<Instruction>,
    pub(crate) successors: Vec<Block>,
    pub(crate) arguments: Vec<Vec<VReg>>,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) entry: Block,
    pub(crate) named_by_last_slot: bool,
    pub(crate) labels: Vec<(VReg, Inst, Inst, u32)>,
    vreg_count: usize,
    predecessors: Vec<Vec<Block>>,
    starts: Vec<usize>,
}

impl Function {
    pub(crate) fn new(blocks: Vec<BlockData>, vreg_count: usize) -> Function {
        let (mut predecessors, mut starts) = (vec![Vec::new(); blocks.len()], vec![0]);
        for (index, block) in blocks.iter().enumerate() {
            block.successors.iter().for_each(|to| predecessors[to.index()].push(Block::new(index)));
            starts.push(starts[index] + block.insts.len());
        }
        let (entry, labels) = (Block::new(0), Vec::new());
        Function {
            blocks,
            entry,
            named_by_last_slot: false,
            labels,
            vreg_count,
            predecessors,
            starts,
        }
    }

    fn find(&self, inst: Inst) -> (&BlockData, usize) {
        let block = self.starts.partition_point(|&start| start <= inst.index()) - 1;
        (&self.blocks[block], inst.index() - self.starts[block])
    }
}

#[rustfmt::skip]
impl regalloc2::Function for Function {
    fn num_insts(&self) -> usize { self.starts[self.blocks.len()] }
    fn num_blocks(&self) -> usize { self.blocks.len() }
    fn num_vregs(&self) -> usize { self.vreg_count }
    fn entry_block(&self) -> Block { self.entry }
    fn block_succs(&self, block: Block) -> &[Block] { &self.blocks[block.index()].successors }
    fn block_preds(&self, block: Block) -> &[Block] { &self.predecessors[block.index()] }
    fn block_params(&self, block: Block) -> &[VReg] { &self.blocks[block.index()].parameters }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] { &self.labels }
    fn multi_spillslot_named_by_last_slot(&self) -> bool { self.named_by_last_slot }
    fn spillslot_size(&self, class: RegClass) -> usize { bits(class) as usize / 64 }

    fn block_insns(&self, block: Block) -> InstRange {
        let start = |block: usize| Inst::new(self.starts[block]);
        InstRange::new(start(block.index()), start(block.index() + 1))
    }
    fn is_ret(&self, inst: Inst) -> bool {
        let (block, at) = self.find(inst);
        at + 1 == block.insts.len() && block.successors.is_empty()
    }
    fn is_branch(&self, inst: Inst) -> bool {
        let (block, at) = self.find(inst);
        at + 1 == block.insts.len() && !block.successors.is_empty()
    }
    fn branch_blockparams(&self, block: Block, _: Inst, edge: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments[edge]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        let (block, at) = self.find(inst);
        &block.insts[at].operands
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let (block, at) = self.find(inst);
        block.insts[at].clobbers
    }
}

/// An assignment in a form that the simulation can read. Without inputs it is unavailable.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) at: ProgPoint,
    pub(crate) variable: VariableId,
    pub(crate) expr: Expr,
    pub(crate) inputs: Vec<Input>,
}

impl Statement {
    pub(crate) fn assignment(&self) -> Assignment {
        if self.inputs.is_empty() {
            return Assignment::unavailable(self.at, self.variable, self.expr.fragment());
        }
        Assignment::computed(self.at, self.variable, self.expr.clone(), self.inputs.clone())
    }
}

pub(crate) const CLASSES: [RegClass; 2] = [RegClass::Int, RegClass::Vector];
/// The allocatable registers of each class. The next one is the scratch register.
pub(crate) const REGISTERS: usize = 6;
/// Integer arguments on the stack, with their offsets.
pub(crate) const STACK_ARGUMENTS: [(PReg, i32); 2] =
    [(PReg::new(40, RegClass::Int), 16), (PReg::new(41, RegClass::Int), 24)];

pub(crate) fn bits(class: RegClass) -> u32 {
    if class == RegClass::Int { 64 } else { 128 }
}

/// Registers `r0`.. of 64 bits and `v0`.. of 128, and spill slots of 8 bytes.
pub(crate) struct Hardware {
    pub(crate) file: RegisterFile,
    /// By the index of the register in the file.
    pub(crate) pregs: Vec<PReg>,
    pub(crate) env: MachineEnv,
    pub(crate) spills: SpillArea,
    pub(crate) big_endian: bool,
}

impl Hardware {
    pub(crate) fn new(has_scratch: bool, slots_go_down: bool, big_endian: bool) -> Hardware {
        let (mut file, mut pregs) = (RegisterFile::new(64), Vec::new());
        let mut env = MachineEnv {
            preferred_regs_by_class: Default::default(),
            non_preferred_regs_by_class: Default::default(),
            scratch_by_class: [None; 3],
            fixed_stack_slots: STACK_ARGUMENTS.map(|(preg, _)| preg).into(),
        };
        for (class, prefix) in CLASSES.into_iter().zip(["r", "v"]) {
            for number in 0..=REGISTERS {
                let preg = PReg::new(number, class);
                file.add(&format!("{prefix}{number}"), bits(class), Some(pregs.len() as u16));
                pregs.push(preg);
                match number {
                    0..4 => env.preferred_regs_by_class[class as usize].add(preg),
                    REGISTERS => env.scratch_by_class[class as usize] = has_scratch.then_some(preg),
                    _ => env.non_preferred_regs_by_class[class as usize].add(preg),
                }
            }
        }
        let (offset, stride) = if slots_go_down { (-24, -8) } else { (-32000, 8) };
        Hardware { file, pregs, env, spills: SpillArea { offset, stride }, big_endian }
    }

    pub(crate) fn machine(&self) -> Machine<'_> {
        let reg = |preg| self.file.registers().find(|reg| self.pregs[reg.index()] == preg);
        let mut machine = Machine::new(&self.file, &self.env, self.spills, reg);
        for (preg, offset) in STACK_ARGUMENTS {
            machine = machine.with_stack_slot(preg, offset, 8);
        }
        if self.big_endian { machine.big_endian() } else { machine }
    }
}
