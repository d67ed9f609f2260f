//! Simulates the allocated code on registers and memory, and the virtual registers alongside it.
//!
//! It shares nothing with the adapter or with `varloc-live`.

use crate::generate::VARIABLES;
use crate::host::{Function, Hardware, STACK_ARGUMENTS, Statement, bits};
use fastrand::Rng;
use regalloc2::{
    Allocation, Block, Edit, Function as _, Inst, InstOrEdit, OperandKind, OperandPos, Output,
    PReg, ProgPoint, RegClass,
};
use std::ops::Range;
use varloc_core::{Location, Operand, Source, VariableId};
use varloc_expr::Expr;
use varloc_regalloc2::Input;

const FRAME_BASE: i64 = 1 << 15;

/// A function with its allocation, and the bytes of each block's instructions and edits.
pub(crate) struct Program<'a> {
    pub(crate) hardware: &'a Hardware,
    pub(crate) function: &'a Function,
    pub(crate) statements: &'a [Statement],
    pub(crate) output: &'a Output,
    pub(crate) bytes: Vec<Vec<Range<u64>>>,
}

pub(crate) struct Run<'a> {
    program: &'a Program<'a>,
    random: Rng,
    registers: Vec<u128>,
    memory: Vec<u8>,
    /// Whether every use so far has read its own value.
    pub(crate) is_faithful: bool,
    /// What each virtual register is in the source's terms, wherever it is kept.
    vregs: Vec<Option<u128>>,
    variables: Vec<Vec<Fragment<'a>>>,
}

/// A variable, or a part of one: an expression and the values of its inputs.
type Fragment<'a> = (&'a Expr, Vec<Option<u128>>);

/// Receives the machine's state at some bytes of the code, with the instruction if one starts
/// there.
pub(crate) type Observer<'o> = dyn FnMut(&Run<'_>, Range<u64>, Option<Inst>) + 'o;

impl<'a> Run<'a> {
    /// Runs one random path, of at most 40 blocks.
    pub(crate) fn observe(program: &'a Program<'a>, mut random: Rng, observer: &mut Observer<'_>) {
        let function = program.function;
        let mut run = Run {
            program,
            registers: (0..PReg::NUM_INDEX).map(|_| random.u128(..)).collect(),
            memory: vec![0; FRAME_BASE as usize + 64],
            is_faithful: true,
            vregs: vec![None; function.num_vregs()],
            variables: vec![Vec::new(); VARIABLES],
            random,
        };
        let mut block = function.entry;
        for _ in 0..40 {
            run.block(block, observer);
            let data = &function.blocks[block.index()];
            let Some(edge) = run.random.choice(0..data.successors.len()) else { return };
            let values: Vec<_> =
                data.arguments[edge].iter().map(|it| run.vregs[it.vreg()]).collect();
            block = data.successors[edge];
            for (parameter, value) in function.block_params(block).iter().zip(values) {
                run.vregs[parameter.vreg()] = value;
            }
        }
    }

    /// Whether a debugger would show the variable's value from this location.
    pub(crate) fn shows(&self, variable: VariableId, location: &Location) -> bool {
        let values: Vec<_> = location.operands.iter().map(|it| Some(self.operand(it))).collect();
        self.variables[variable.index()].iter().any(|it| *it.0 == location.expr && it.1 == values)
    }

    /// The same for one of regalloc2's own locations.
    pub(crate) fn holds(&self, variable: VariableId, at: Allocation, input: Input) -> bool {
        let Input::VReg { vreg, bits } = input else { return false };
        if at.as_stack().is_some_and(|slot| slot.index() >= self.program.output.num_spillslots) {
            return false;
        }
        let value = Some(low(self.read(at, vreg.class()), bits));
        self.variables[variable.index()].iter().any(|it| it.1 == [value])
    }

    fn block(&mut self, block: Block, observer: &mut Observer<'_>) {
        let Program { function, output, bytes, .. } = self.program;
        // An assignment ahead of a def in its block means the value that is about to be made.
        let operands = function.blocks[block.index()].insts.iter().flat_map(|it| &it.operands);
        for def in operands.filter(|it| it.kind() == OperandKind::Def) {
            self.vregs[def.vreg().vreg()] = Some(low(self.random.u128(..), bits(def.class())));
        }
        let first = ProgPoint::before(function.block_insns(block).first());
        let mut edits = output.edits.iter().map(|it| it.0).filter(|&at| at >= first);
        let mut next_point = first;
        let mut reach = |run: &mut Self, point: ProgPoint| {
            while next_point <= point {
                run.assign(next_point);
                next_point = next_point.next();
            }
        };
        for (item, bytes) in
            output.block_insts_and_edits(*function, block).zip(&bytes[block.index()])
        {
            let inside = bytes.end.min(bytes.start + 1);
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    reach(self, edits.next().unwrap());
                    observer(self, bytes.start..inside, None);
                    let class = from.as_reg().or(to.as_reg()).unwrap().class();
                    let value = self.read(from, class);
                    if from != to {
                        self.scribble(to, class);
                    }
                    observer(self, inside..bytes.end, None);
                    self.write(to, class, value);
                }
                InstOrEdit::Inst(inst) => {
                    reach(self, ProgPoint::before(inst));
                    observer(self, bytes.start..inside, Some(inst));
                    self.instruction(inst, |run| observer(run, inside..bytes.end, None));
                }
            }
        }
        reach(self, ProgPoint::after(function.block_insns(block).last()));
    }

    fn instruction(&mut self, inst: Inst, mut inside: impl FnMut(&Self)) {
        let Program { function, output, hardware, .. } = self.program;
        let operands = || function.inst_operands(inst).iter().zip(output.inst_allocs(inst));
        for (operand, &at) in operands().filter(|it| it.0.kind() == OperandKind::Use) {
            let value = Some(self.read(at, operand.class()));
            self.is_faithful &= value == self.vregs[operand.vreg().vreg()];
        }
        let defs = || operands().filter(|it| it.0.kind() == OperandKind::Def);
        let define = |run: &mut Self, pos| {
            for (def, &at) in defs().filter(|it| it.0.pos() == pos) {
                run.write(at, def.class(), run.vregs[def.vreg().vreg()].unwrap());
            }
        };
        let clobber = |run: &mut Self| {
            let scratch = hardware.env.scratch_by_class.into_iter().flatten();
            for preg in function.inst_clobbers(inst).into_iter().chain(scratch) {
                run.scribble(Allocation::reg(preg), preg.class());
            }
        };
        defs().for_each(|(def, &at)| self.scribble(at, def.class()));
        clobber(self);
        if function.is_ret(inst) {
            self.registers.fill(0);
            self.memory.fill(0);
        }
        inside(self);
        define(self, OperandPos::Early);
        clobber(self);
        define(self, OperandPos::Late);
    }

    fn assign(&mut self, at: ProgPoint) {
        for statement in self.program.statements.iter().filter(|it| it.at == at) {
            let values = statement.inputs.iter().map(|input| match *input {
                Input::VReg { vreg, bits } => self.vregs[vreg.vreg()].map(|it| low(it, bits)),
                Input::Constant { value, bits } => Some(low(value.into(), bits)),
                Input::FrameAddress { offset, .. } => Some((FRAME_BASE + offset) as u128),
                _ => unreachable!("the generator makes no other"),
            });
            let (fragments, own) =
                (&mut self.variables[statement.variable.index()], &statement.expr);
            fragments.retain(|it| it.0.fragment().zip(own.fragment()).is_some_and(|(a, b)| a != b));
            fragments.push((own, values.collect()));
        }
    }

    fn operand(&self, operand: &Operand) -> u128 {
        let value = match operand.source {
            Source::Register(reg) => {
                self.registers[self.program.hardware.pregs[reg.index()].index()]
            }
            Source::Frame(offset) => self.load(offset, operand.bits),
            Source::FrameBase => FRAME_BASE as u128,
            Source::Constant(value) => value.into(),
            Source::Parts(ref parts) => {
                parts.iter().rev().fold(0, |high, part| high << part.bits | self.operand(part))
            }
            ref other => panic!("unexpected {other:?}"),
        };
        low(value.wrapping_add_signed(operand.addend.into()), operand.bits)
    }

    /// The allocation's offset in the frame, unless it is a register.
    fn offset(&self, at: Allocation, class: RegClass) -> Option<i64> {
        let Some(slot) = at.as_stack() else {
            return STACK_ARGUMENTS
                .iter()
                .find(|it| Some(it.0) == at.as_reg())
                .map(|it| it.1.into());
        };
        let (named, spills) = (slot.index() as i32, self.program.hardware.spills);
        let other = match class {
            RegClass::Int => named,
            _ if self.program.function.named_by_last_slot => named - 1,
            _ => named + 1,
        };
        Some((spills.offset + (named * spills.stride).min(other * spills.stride)).into())
    }

    /// The addresses of a value's bytes, least significant first.
    fn addresses(&self, offset: i64, bits: u32) -> impl Iterator<Item = usize> + use<> {
        let (start, count) = ((FRAME_BASE + offset) as usize, bits as usize / 8);
        let big_endian = self.program.hardware.big_endian;
        (0..count).map(move |byte| start + if big_endian { count - 1 - byte } else { byte })
    }

    fn load(&self, offset: i64, bits: u32) -> u128 {
        let bytes = self.addresses(offset, bits).enumerate();
        bytes.map(|(byte, address)| u128::from(self.memory[address]) << (8 * byte)).sum()
    }

    fn read(&self, at: Allocation, class: RegClass) -> u128 {
        match self.offset(at, class) {
            Some(offset) => self.load(offset, bits(class)),
            None => low(self.registers[at.as_reg().unwrap().index()], bits(class)),
        }
    }

    fn write(&mut self, at: Allocation, class: RegClass, value: u128) {
        let Some(offset) = self.offset(at, class) else {
            return self.registers[at.as_reg().unwrap().index()] = value;
        };
        for (address, byte) in self.addresses(offset, bits(class)).zip(value.to_le_bytes()) {
            self.memory[address] = byte;
        }
    }

    fn scribble(&mut self, at: Allocation, class: RegClass) {
        let value = self.random.u128(..);
        self.write(at, class, value);
    }
}

fn low(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}
