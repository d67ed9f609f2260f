//! Seeded random functions in SSA form, with assignments.

use crate::host::{
    BlockData, CLASSES, Function, Instruction, REGISTERS, STACK_ARGUMENTS, Statement, bits,
};
use fastrand::Rng;
use regalloc2::{
    Block, Function as _, Operand, OperandConstraint, OperandKind, OperandPos, PReg, ProgPoint,
    RegClass, VReg,
};
use varloc_core::VariableId;
use varloc_expr::{Expr, Fragment};
use varloc_regalloc2::Input;

pub(crate) const VARIABLES: usize = 8;

/// With `shuffle`, blocks are numbered in any order, and the entry is not the first.
pub(crate) fn function(random: &mut Rng, shuffle: bool) -> (Function, Vec<Statement>) {
    let successors = graph(random);
    let dominators = dominators(&successors);
    let mut builder = Builder { random, vregs: Vec::new() };
    let mut blocks = vec![BlockData::default(); successors.len()];
    for block in &mut blocks[1..] {
        block.parameters = (0..builder.random.usize(..4)).map(|_| builder.any_vreg()).collect();
    }
    // What can be used at the start of each block, and what each defines.
    let (mut inherited, mut defined) = (Vec::new(), Vec::<Vec<VReg>>::new());
    for (index, block) in blocks.iter_mut().enumerate() {
        let above = (0..index).filter(|other| dominators[index] >> other & 1 == 1);
        let mut known: Vec<_> = above.flat_map(|other| defined[other].clone()).collect();
        let first_own = known.len();
        known.extend(&block.parameters);
        inherited.push(known.clone());
        if index == 0 {
            known.extend(CLASSES.map(|class| builder.vreg(class)));
            let operands = known.iter().map(|&vreg| Operand::reg_def(vreg)).collect();
            block.insts.push(Instruction { operands, ..Instruction::default() });
        }
        for _ in 0..builder.random.usize(..9) {
            block.insts.push(builder.instruction(&mut known));
        }
        // Only a branch to blocks that nothing else reaches may have operands.
        block.insts.push(match successors[index].len() {
            0 => Instruction {
                operands: vec![Operand::any_use(builder.pick(&known))],
                ..Instruction::default()
            },
            1 => Instruction::default(),
            _ => builder.instruction(&mut known.clone()),
        });
        defined.push(known.split_off(first_own));
    }
    for (index, own) in successors.iter().enumerate() {
        for &next in own {
            let known = [&inherited[index][..], &defined[index]].concat();
            let argument = |parameter: &VReg| {
                let fitting = known.iter().copied().filter(|it| it.class() == parameter.class());
                builder.pick(&fitting.collect::<Vec<_>>())
            };
            let arguments = blocks[next].parameters.iter().map(argument).collect();
            blocks[index].arguments.push(arguments);
        }
    }

    let mut order: Vec<_> = (0..blocks.len()).collect();
    if shuffle {
        builder.random.shuffle(&mut order);
    }
    let number = |old: usize| Block::new(order.iter().position(|&it| it == old).unwrap());
    let renumbered = order.iter().map(|&old| BlockData {
        successors: successors[old].iter().map(|&next| number(next)).collect(),
        ..blocks[old].clone()
    });
    let mut function = Function::new(renumbered.collect(), builder.vregs.len());
    function.entry = number(0);
    function.named_by_last_slot = builder.random.bool();
    let statements = (inherited.into_iter().enumerate())
        .flat_map(|(old, known)| builder.statements(&function, number(old), known))
        .collect();
    (function, statements)
}

/// Any graph, irreducible ones too, without critical edges. An earlier block leads to each block.
fn graph(random: &mut Rng) -> Vec<Vec<usize>> {
    let count = random.usize(1..8);
    let mut successors = vec![Vec::new(); count];
    for block in 1..count {
        successors[block - 1 - random.usize(..block.min(2))].push(block);
    }
    for own in successors.iter_mut().filter(|_| count > 1) {
        own.extend(random.bool().then(|| random.usize(1..count)));
    }
    let edges = successors.concat();
    let is_join = |block| edges.iter().filter(|&&to| to == block).count() > 1;
    let mut numbers = Vec::new();
    let mut split = Vec::<Vec<(bool, usize)>>::new();
    for own in successors {
        let block = split.len();
        numbers.push(block);
        split.push(Vec::new());
        for &to in &own {
            let mut edge = (true, to);
            if own.len() > 1 && is_join(to) {
                split.push(vec![edge]);
                edge = (false, split.len() - 1);
            }
            split[block].push(edge);
        }
    }
    let number = |&(is_old, to): &(bool, usize)| if is_old { numbers[to] } else { to };
    split.iter().map(|own| own.iter().map(number).collect()).collect()
}

/// A set of blocks for each block.
fn dominators(successors: &[Vec<usize>]) -> Vec<u64> {
    let mut sets = vec![u64::MAX; successors.len()];
    sets[0] = 1;
    for _ in successors {
        for (from, own) in successors.iter().enumerate() {
            own.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    sets
}

struct Builder<'a> {
    random: &'a mut Rng,
    vregs: Vec<VReg>,
}

impl Builder<'_> {
    fn vreg(&mut self, class: RegClass) -> VReg {
        self.vregs.push(VReg::new(self.vregs.len(), class));
        self.vregs[self.vregs.len() - 1]
    }

    fn any_vreg(&mut self) -> VReg {
        let class = CLASSES[usize::from(self.random.u8(..4) == 0)];
        self.vreg(class)
    }

    /// Mostly a recent one, so that some values die early and others live long.
    fn pick(&mut self, known: &[VReg]) -> VReg {
        let reach = if self.random.bool() { known.len() } else { known.len().min(4) };
        known[known.len() - 1 - self.random.usize(..reach)]
    }

    fn instruction(&mut self, known: &mut Vec<VReg>) -> Instruction {
        let mut free: Vec<_> = (0..REGISTERS).collect();
        self.random.shuffle(&mut free);
        let mut free_slots = STACK_ARGUMENTS.map(|(preg, _)| preg).to_vec();
        let mut inst = Instruction::default();
        let (uses, defs) = (self.random.usize(..3), self.random.usize(..5).div_ceil(3));
        for index in 0..uses + defs {
            let is_use = index < uses;
            let mut vreg = if is_use { self.pick(known) } else { self.any_vreg() };
            // Ion panics if one instruction wants a value on the stack and also elsewhere.
            let mut earlier = inst.operands.iter().filter(|it| it.vreg() == vreg);
            let is_repeated = earlier.clone().next().is_some();
            if earlier.any(|it| it.constraint() == OperandConstraint::Stack) {
                vreg = known[usize::from(vreg == known[0])];
            }
            let mut is_early = is_use != (self.random.u8(..5) == 0);
            let constraint = match self.random.u8(..12) {
                0 | 1 => OperandConstraint::Any,
                2 if !is_repeated => OperandConstraint::Stack,
                3 | 4 => OperandConstraint::FixedReg(PReg::new(free.pop().unwrap(), vreg.class())),
                5 if vreg.class() == RegClass::Int && !free_slots.is_empty() => {
                    OperandConstraint::FixedReg(free_slots.pop().unwrap())
                }
                6..9 if index == uses && uses > 0 && defs == 1 => {
                    let reused = inst.operands[0].vreg();
                    inst.operands[0] = Operand::reg_use(reused);
                    self.vregs.pop();
                    (vreg, is_early) = (self.vreg(reused.class()), false);
                    OperandConstraint::Reuse(0)
                }
                _ => OperandConstraint::Reg,
            };
            let kind = if is_use { OperandKind::Use } else { OperandKind::Def };
            let pos = if is_early { OperandPos::Early } else { OperandPos::Late };
            inst.operands.push(Operand::new(vreg, constraint, kind, pos));
        }
        known.extend(inst.operands[uses..].iter().map(|operand| operand.vreg()));
        if self.random.u8(..4) == 0 {
            for number in free.into_iter().take(REGISTERS - uses - defs) {
                CLASSES.iter().for_each(|&class| inst.clobbers.add(PReg::new(number, class)));
            }
            free_slots.iter().take(self.random.usize(..2)).for_each(|&it| inst.clobbers.add(it));
        }
        inst
    }

    /// Most assign a value where it is made. The rest are anywhere and of anything.
    fn statements(
        &mut self,
        function: &Function,
        block: Block,
        mut known: Vec<VReg>,
    ) -> Vec<Statement> {
        let (insts, mut statements) = (function.block_insns(block), Vec::new());
        for &parameter in function.block_params(block) {
            let at = ProgPoint::before(insts.first());
            statements.extend(self.random.bool().then(|| self.plain(at, parameter)));
        }
        for inst in insts.iter() {
            if !known.is_empty() && self.random.u8(..3) == 0 {
                let at = [ProgPoint::before(inst), ProgPoint::after(inst)][self.random.usize(..2)];
                statements.push(self.unusual(at, &known));
            }
            for def in
                function.inst_operands(inst).iter().filter(|it| it.kind() == OperandKind::Def)
            {
                let at = ProgPoint::after(inst);
                statements.extend(self.random.bool().then(|| self.plain(at, def.vreg())));
                known.push(def.vreg());
            }
        }
        statements
    }

    fn plain(&mut self, at: ProgPoint, vreg: VReg) -> Statement {
        let variable = VariableId::new(self.random.usize(..VARIABLES));
        let input = Input::VReg { vreg, bits: bits(vreg.class()) >> self.random.u32(..2) };
        Statement { at, variable, expr: Expr::default(), inputs: vec![input] }
    }

    fn unusual(&mut self, at: ProgPoint, known: &[VReg]) -> Statement {
        let anywhere = self.vregs[self.random.usize(..self.vregs.len())];
        let vreg = if self.random.u8(..3) == 0 { anywhere } else { self.pick(known) };
        let mut statement = self.plain(at, vreg);
        let word = |vreg| Input::VReg { vreg, bits: 32 };
        let half = Some(Fragment { offset: 32 * self.random.u64(..2), bits: 32 });
        match self.random.u8(..12) {
            0 => statement.inputs.clear(),
            1 => statement.inputs = vec![Input::Constant { value: self.random.u64(..), bits: 64 }],
            2 => statement.inputs = vec![Input::FrameAddress { offset: -8, bits: 64 }],
            3 => {
                let sum = "DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value";
                statement.expr = sum.parse().unwrap();
                statement.inputs = vec![word(vreg), word(self.pick(known))];
            }
            4 | 5 => (statement.expr, statement.inputs) = (Expr::new([], half), vec![word(vreg)]),
            6 => (statement.expr, statement.inputs) = (Expr::new([], half), Vec::new()),
            _ => {}
        }
        statement
    }
}
