//! Presents the allocated function to `varloc-live`, as a list of *steps*.
//!
//! Instructions and edits are steps with code. Each is reported to the analysis as a call: first
//! all that it writes is clobbered, then comes the position inside it, and then its results are
//! defined. Assignments, and the passing of block parameters on an edge, are steps without code.

use crate::assignment::Value;
use crate::labels::{Labels, passed_on_edge};
use crate::schedule::{Event, Schedule};
use crate::{Assignment, Definition, Error, Input, Machine};
use regalloc2::{
    Allocation, Edit, Function, InstPosition, OperandKind, OperandPos, Output, PRegSet, ProgPoint,
};
use smallvec::{SmallVec, smallvec};
use std::collections::HashMap;
use std::ops::Range;
use varloc_core::{Computation, IdVec, Reg, RegisterSet, ScopeId};
use varloc_live::{Block, Inst, Place, Sink};

#[derive(Debug)]
pub(crate) struct Steps<'a> {
    pub(crate) steps: IdVec<Inst, Step<'a>>,
    /// An empty entry, then each of the function's blocks followed by those of its edges.
    blocks: IdVec<Block, BlockData>,
    /// The steps of each of the function's blocks.
    pub(crate) own_blocks: Vec<Range<usize>>,
    labels: Labels,
    /// By the label of the result, and over those of its inputs.
    computations: HashMap<Place, Computation<Place>>,
    clobbers: Vec<Clobbers>,
    all_registers: Vec<Reg>,
    pub(crate) variable_count: usize,
}

#[derive(Debug)]
struct BlockData {
    steps: Range<usize>,
    successors: SmallVec<[Block; 2]>,
}

#[derive(Debug)]
pub(crate) enum Step<'a> {
    Inst { defs: SmallVec<[Def; 1]>, clobbers: usize, is_call: bool },
    Return,
    Move { from: Place, to: Place },
    Variable(Event<'a>),
    Pass { from: Place, to: Place },
}

#[derive(Debug)]
pub(crate) struct Def {
    place: Place,
    label: Option<Place>,
    /// Whether the value is still in its place when the instruction ends.
    is_kept: bool,
}

#[derive(Debug)]
struct Clobbers {
    pregs: PRegSet,
    registers: Option<RegisterSet>,
    slots: Vec<Place>,
}

impl Step<'_> {
    pub(crate) fn has_code(&self) -> bool {
        matches!(self, Step::Inst { .. } | Step::Return | Step::Move { .. })
    }
}

impl<'a> Steps<'a> {
    pub(crate) fn read(
        function: &impl Function,
        output: &Output,
        machine: &Machine<'_>,
        assignments: &'a [Assignment],
        definitions: &[Definition],
    ) -> Result<Steps<'a>, Error> {
        let own_blocks = || (0..function.num_blocks()).map(regalloc2::Block::new);
        let entry = function.entry_block();
        let malformed = own_blocks().find(|&block| !is_well_formed(function, block));
        if let Some(block) = malformed.or(own_blocks().all(|it| it != entry).then_some(entry)) {
            return Err(Error::Block(block));
        }
        let schedule = Schedule::new(function, assignments)?;
        let variables = assignments.iter().map(|assignment| assignment.variable.index() + 1);
        let labels = Labels::new(function, machine, assignments, definitions)?;
        let labelled =
            |it: &Definition| Some((labels.of(it.vreg)?, it.value.try_map(|&it| labels.of(it))?));
        let mut this = Steps {
            steps: IdVec::default(),
            blocks: IdVec::default(),
            own_blocks: Vec::new(),
            computations: definitions.iter().filter_map(labelled).collect(),
            labels,
            clobbers: Vec::new(),
            all_registers: machine.registers().collect(),
            variable_count: variables.max().unwrap_or(0),
        };

        // Successors are numbered once every block is.
        let mut jumps = vec![(this.end_block(0), 0, entry)];
        this.blocks[Block::new(0)].successors.push(Block::new(0));
        let mut numbers = Vec::new();
        for block in own_blocks() {
            let start = this.steps.len();
            this.read_block(function, output, machine, &schedule, block)?;
            this.own_blocks.push(start..this.steps.len());
            let number = this.end_block(start);
            numbers.push(number);
            for (index, &successor) in function.block_succs(block).iter().enumerate() {
                let start = this.steps.len();
                this.pass_parameters(function, block, index);
                let mut next = number;
                if this.steps.len() == start {
                    jumps.push((number, index, successor));
                } else {
                    next = this.end_block(start);
                    this.blocks[next].successors = smallvec![next];
                    jumps.push((next, 0, successor));
                }
                this.blocks[number].successors.push(next);
            }
        }
        for (from, index, to) in jumps {
            this.blocks[from].successors[index] = numbers[to.index()];
        }
        Ok(this)
    }

    fn end_block(&mut self, start: usize) -> Block {
        self.blocks.push(BlockData { steps: start..self.steps.len(), successors: SmallVec::new() })
    }

    fn read_block(
        &mut self,
        function: &impl Function,
        output: &Output,
        machine: &Machine<'_>,
        schedule: &Schedule<'a>,
        block: regalloc2::Block,
    ) -> Result<(), Error> {
        let insts = function.block_insns(block);
        let first = output.edits.partition_point(|it| it.0 < ProgPoint::before(insts.first()));
        let mut edits = output.edits[first..].iter().peekable();
        for point in insts.iter().flat_map(|it| [ProgPoint::before(it), ProgPoint::after(it)]) {
            for event in schedule.at(point) {
                self.steps.push(Step::Variable(event));
            }
            // Control has left the block by then, and `block_insts_and_edits` gives no edits there.
            let is_reached = point != ProgPoint::after(insts.last());
            while let Some(&(_, Edit::Move { from, to })) =
                edits.next_if(|edit| edit.0 <= point && is_reached)
            {
                let misfit = Error::Output(point.inst());
                let class = from.as_reg().or(to.as_reg()).ok_or(misfit)?.class();
                let place = |allocation| machine.place(function, allocation, class)?.ok_or(misfit);
                self.steps.push(Step::Move { from: place(from)?, to: place(to)? });
            }
            if point.pos() == InstPosition::Before {
                let step = self.read_inst(function, output, machine, point.inst())?;
                self.steps.push(step);
            }
        }
        Ok(())
    }

    fn read_inst(
        &mut self,
        function: &impl Function,
        output: &Output,
        machine: &Machine<'_>,
        inst: regalloc2::Inst,
    ) -> Result<Step<'a>, Error> {
        let operands = function.inst_operands(inst);
        let allocations = allocations(output, inst).filter(|all| all.len() == operands.len());
        let allocations = allocations.ok_or(Error::Output(inst))?;
        if function.is_ret(inst) {
            return Ok(Step::Return);
        }
        let own_clobbers = function.inst_clobbers(inst);
        let written =
            || operands.iter().zip(allocations).filter(|it| it.0.kind() == OperandKind::Def);
        let mut defs = SmallVec::new();
        for (operand, &allocation) in written() {
            let Some(place) = machine.place(function, allocation, operand.class())? else {
                continue;
            };
            // The place of a dead def may be written again, by the instruction itself.
            let is_lost = allocation.as_reg().is_some_and(|preg| own_clobbers.contains(preg))
                || written().any(|(other, &at)| {
                    at == allocation
                        && other.vreg() != operand.vreg()
                        && (other.pos(), operand.pos()) != (OperandPos::Early, OperandPos::Late)
                });
            defs.push(Def { place, label: self.labels.of(operand.vreg()), is_kept: !is_lost });
        }
        let clobbers = self.intern_clobbers(own_clobbers | machine.scratch, machine);
        Ok(Step::Inst { defs, clobbers, is_call: own_clobbers != PRegSet::empty() })
    }

    fn intern_clobbers(&mut self, pregs: PRegSet, machine: &Machine<'_>) -> usize {
        // A function has few clobber sets, so the first and the latest contain nearly every repeat.
        let count = self.clobbers.len();
        let mut likely = (0..count.min(8)).chain(count.saturating_sub(8)..count);
        likely.find(|&index| self.clobbers[index].pregs == pregs).unwrap_or_else(|| {
            let (mut registers, mut slots) = (Vec::new(), Vec::new());
            for place in pregs.into_iter().filter_map(|preg| machine.place_of(preg)) {
                match place {
                    Place::Reg(reg) => registers.push(reg),
                    _ => slots.push(place),
                }
            }
            let registers =
                (!registers.is_empty()).then(|| RegisterSet::of(machine.live.registers, registers));
            self.clobbers.push(Clobbers { pregs, registers, slots });
            count
        })
    }

    /// All parameters take their arguments at once, so one may be the argument of another.
    fn pass_parameters(&mut self, function: &impl Function, block: regalloc2::Block, edge: usize) {
        let labels = &self.labels;
        let passed = || {
            passed_on_edge(function, block, edge).filter_map(|(parameter, argument)| {
                Some([labels.of(argument)?, labels.incoming(parameter)?, labels.of(parameter)?])
            })
        };
        let reads = passed().map(|[from, to, _]| Step::Pass { from, to });
        for step in reads.chain(passed().map(|[_, from, to]| Step::Pass { from, to })) {
            self.steps.push(step);
        }
    }

    fn assign(&self, assignment: &Assignment, sink: &mut Sink) {
        let input = |input: &Input| match *input {
            Input::VReg { vreg, bits } => {
                Some(varloc_live::Input::place(self.labels.of(vreg)?, bits))
            }
            Input::Constant { value, bits } => Some(varloc_live::Input::constant(value, bits)),
            Input::FrameAddress { offset, bits } => {
                Some(varloc_live::Input::frame_address(offset, bits))
            }
        };
        if let Value::Computed(expr, inputs) = &assignment.value
            && let Some(inputs) = inputs.iter().map(input).collect::<Option<SmallVec<[_; 2]>>>()
        {
            sink.bind(assignment.variable, expr, inputs);
        } else {
            sink.unbind(assignment.variable, assignment.fragment());
        }
    }
}

impl varloc_live::Function for Steps<'_> {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let Range { start, end } = self.blocks[block].steps;
        Inst::new(start)..Inst::new(end)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    fn variable_count(&self) -> usize {
        self.variable_count
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        match self.steps[inst] {
            Step::Inst { ref defs, clobbers, .. } => {
                let Clobbers { registers, slots, .. } = &self.clobbers[clobbers];
                registers.iter().for_each(|registers| sink.clobber(registers));
                slots.iter().for_each(|&slot| sink.def(slot));
                defs.iter().for_each(|def| sink.def(def.place));
                sink.call();
                for &Def { place, label, is_kept } in defs {
                    match label {
                        Some(label) if is_kept => {
                            if let Some(value) = self.computations.get(&label) {
                                sink.compute(place, value.clone());
                            }
                            sink.copy(label, place);
                        }
                        Some(label) => sink.def(label),
                        None => {}
                    }
                }
            }
            Step::Return => {
                // The epilogue restores the caller's registers and frees the frame. This is
                // reported as defs, because the analysis avoids choosing a register that is in any
                // clobber set.
                self.all_registers.iter().for_each(|&reg| sink.def(Place::Reg(reg)));
                sink.clobber_stack(i32::MIN.into()..i64::from(u32::MAX));
                sink.call();
            }
            Step::Move { from, to } if from == to => {}
            Step::Move { from, to } => {
                sink.def(to);
                sink.call();
                sink.copy(to, from);
            }
            Step::Variable(Event::Assign(assignment)) => self.assign(assignment, sink),
            Step::Variable(Event::Pending(assignment)) => {
                sink.unbind(assignment.variable, assignment.fragment());
            }
            Step::Pass { from, to } => sink.copy(to, from),
        }
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        self.steps[inst].has_code().then_some(ScopeId::new(0))
    }
}

fn is_well_formed(function: &impl Function, block: regalloc2::Block) -> bool {
    let insts = function.block_insns(block);
    let takes_its_arguments = |(index, &successor): (usize, &regalloc2::Block)| {
        (successor.0 as usize) < function.num_blocks()
            && passed_on_edge(function, block, index).count()
                == function.block_params(successor).len()
    };
    insts.len() > 0
        && insts.last().index() < function.num_insts()
        && function.block_succs(block).iter().enumerate().all(takes_its_arguments)
}

/// Like `Output::inst_allocs`, which panics if the output is another function's.
fn allocations(output: &Output, inst: regalloc2::Inst) -> Option<&[Allocation]> {
    let offset = |index| output.inst_alloc_offsets.get(index).map(|&offset| offset as usize);
    let end = offset(inst.index() + 1).unwrap_or(output.allocs.len());
    output.allocs.get(offset(inst.index())?..end)
}
