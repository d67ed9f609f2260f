//! Asks the target what each instruction of a function does.

use super::Context;
use crate::Error;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Index, Range};
use varloc_core::{IdVec, Reg, RegisterFile, RegisterSet};
use varloc_ir::machine::{self as mir, InstId, InstructionFlags, MachineFunction, RegisterFlags};
use varloc_target::{Action, Condition, Equality, Flow, Instruction, Layout, Operand};
use varloc_text::ParseError;

pub(crate) struct Steps<'a> {
    steps: IdVec<InstId, Step>,
    actions: Vec<Action>,
    calls: Vec<Call<'a>>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) role: Role,
    pub(super) flow: Flow,
    pub(super) condition: Option<Condition>,
    pub(super) sets_conditions: bool,
    pub(super) tests: Option<Equality>,
    pub(super) taken_if_equal: Option<bool>,
    pub(super) layout: Layout,
    pub(super) is_resumable: bool,
    pub(super) uses_stack: bool,
    /// Whether an operand is a block.
    pub(super) names_block: bool,
    actions: Range<u32>,
}

/// What the target has said of each form, so that it is asked once.
#[derive(Default)]
pub(super) struct Described {
    steps: FxHashMap<mir::Form, Step>,
    actions: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Has code that runs.
    Code,
    DebugValue,
    DebugLabel,
    /// Data, or a note to the assembler.
    Other,
}

pub(super) struct Call<'a> {
    pub(super) inst: InstId,
    /// `None` if the call has no register mask.
    pub(super) clobbers: Option<Clobbers<'a>>,
    /// The register that holds the callee's address.
    pub(super) target: Option<Reg>,
    /// Whether the callee's address is read from memory.
    pub(super) is_loaded: bool,
    pub(super) arguments: SmallVec<[Reg; 6]>,
}

pub(super) type Clobbers<'a> = std::borrow::Cow<'a, RegisterSet>;

impl<'a> Steps<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        function: &MachineFunction<'a>,
        described: &mut Described,
    ) -> Result<Self, Error> {
        let count = function.instructions.len();
        let mut steps = Vec::with_capacity(count);
        let (mut actions, mut calls, mut operands) =
            (Vec::with_capacity(count), Vec::with_capacity(count / 8), Vec::with_capacity(16));
        for (inst, instruction) in function.instructions.iter() {
            let start = actions.len() as u32;
            if let Some(known) = instruction.form.and_then(|form| described.steps.get(&form)) {
                let own = known.actions.start as usize..known.actions.end as usize;
                described.actions[own].iter().for_each(|&action| actions.push(action));
                steps.push(Step { actions: start..actions.len() as u32, ..known.clone() });
                continue;
            }
            if instruction.flags.contains(InstructionFlags::DEBUG) {
                let role = match instruction.opcode {
                    "DBG_VALUE" | "DBG_VALUE_LIST" | "DBG_INSTR_REF" => Role::DebugValue,
                    "DBG_LABEL" => Role::DebugLabel,
                    _ => Role::Other,
                };
                let (flow, layout, actions) = (Flow::Next, Layout::Empty, start..start);
                steps.push(Step {
                    role,
                    flow,
                    condition: None,
                    sets_conditions: false,
                    tests: None,
                    taken_if_equal: None,
                    layout,
                    is_resumable: false,
                    uses_stack: false,
                    names_block: false,
                    actions,
                });
                continue;
            }
            operands.clear();
            for operand in function.operands(inst) {
                operands.push(neutral(context, operand).ok_or_else(|| {
                    let message =
                        "expected physical registers: write the MIR after register allocation";
                    ParseError::at(context.file.text(), instruction.span.range().start, message)
                })?);
            }
            let description =
                context.target.describe(&Instruction::new(instruction.opcode, &operands));
            actions.extend_from_slice(&description.actions);
            let is_call = matches!(description.flow, Flow::Call | Flow::TailCall);
            if is_call {
                let is_loaded = description.calls_through_memory;
                calls.push(call(context, inst, function.operands(inst), &operands, is_loaded));
            }
            let runs = !matches!(description.layout, Layout::Empty | Layout::Data { .. });
            let step = Step {
                role: if runs { Role::Code } else { Role::Other },
                flow: description.flow,
                condition: description.condition,
                sets_conditions: description.sets_conditions,
                tests: description.tests,
                taken_if_equal: description.taken_if_equal,
                layout: description.layout,
                is_resumable: description.is_resumable,
                uses_stack: description.uses_stack,
                names_block: operands.contains(&Operand::Block),
                actions: start..actions.len() as u32,
            };
            if let Some(form) = instruction.form.filter(|_| !is_call) {
                let first = described.actions.len() as u32;
                described.actions.extend_from_slice(&description.actions);
                let actions = first..described.actions.len() as u32;
                described.steps.insert(form, Step { actions, ..step.clone() });
            }
            steps.push(step);
        }
        Ok(Steps { steps: steps.into(), actions, calls })
    }

    pub(crate) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (InstId, &Step)> + ExactSizeIterator {
        self.steps.iter()
    }

    pub(crate) fn layouts(&self) -> Vec<Layout> {
        self.steps.values().iter().map(|step| step.layout).collect()
    }

    #[inline]
    pub(super) fn actions(&self, inst: InstId) -> &[Action] {
        let Range { start, end } = self.steps[inst].actions;
        &self.actions[start as usize..end as usize]
    }

    /// Whether an instruction's actions change any of a register.
    pub(super) fn writes(&self, inst: InstId, reg: Reg, registers: &RegisterFile) -> bool {
        self.actions(inst).iter().filter_map(Action::written).any(|it| registers.overlap(it, reg))
    }

    pub(super) fn calls(&self) -> &[Call<'a>] {
        &self.calls
    }

    #[inline]
    pub(super) fn call(&self, inst: InstId) -> Option<&Call<'a>> {
        if !matches!(self.steps[inst].flow, Flow::Call | Flow::TailCall) {
            return None;
        }
        self.calls.binary_search_by_key(&inst, |call| call.inst).ok().map(|at| &self.calls[at])
    }
}

impl Index<InstId> for Steps<'_> {
    type Output = Step;

    #[inline]
    fn index(&self, inst: InstId) -> &Step {
        &self.steps[inst]
    }
}

impl Step {
    /// Whether a debugger can stop between the first byte and the last.
    pub(super) fn is_sequence(&self) -> bool {
        matches!(self.layout, Layout::Several(_) | Layout::Sequence | Layout::AtLeast(_))
    }
}

/// `None` for a virtual register.
fn neutral<'a>(context: &Context<'_>, operand: &mir::Operand<'a>) -> Option<Operand<'a>> {
    Some(match *operand {
        mir::Operand::Register(register) if register.flags.contains(RegisterFlags::VIRTUAL) => {
            return None;
        }
        mir::Operand::Register(register) => match context.register(register.name()) {
            None => Operand::Other,
            Some(reg) => match (register.is_def(), register.is_implicit()) {
                (true, false) => Operand::Def(reg),
                (false, false) => Operand::Use(reg),
                (true, true) => Operand::ImplicitDef(reg),
                (false, true) => Operand::ImplicitUse(reg),
            },
        },
        mir::Operand::NoRegister => Operand::NoRegister,
        mir::Operand::Immediate(value) => Operand::Immediate(value),
        mir::Operand::Global { name, .. } | mir::Operand::External(name) => Operand::Symbol(name.0),
        mir::Operand::Block(_) => Operand::Block,
        mir::Operand::RegisterMask(_) | mir::Operand::CustomRegisterMask(_) => {
            Operand::RegisterMask
        }
        _ => Operand::Other,
    })
}

fn call<'a>(
    context: &'a Context<'a>,
    inst: InstId,
    written: &[mir::Operand<'_>],
    operands: &[Operand<'_>],
    is_loaded: bool,
) -> Call<'a> {
    let (registers, abi) = (context.target.registers(), context.target.abi());
    let is_careless = |operand: &Operand<'_>| matches!(operand, Operand::Symbol(name) if context.careless_callees.contains(name));
    let clobbers = written.iter().find_map(|&operand| match operand {
        mir::Operand::RegisterMask(_) if operands.iter().any(is_careless) => {
            Some(Clobbers::Borrowed(&context.all_registers))
        }
        mir::Operand::RegisterMask(name) => Some(Clobbers::Borrowed(
            context.target.call_clobbers(name).unwrap_or(&context.all_registers),
        )),
        mir::Operand::CustomRegisterMask(_) => {
            let named = operand.preserved_registers().filter_map(|name| context.register(name));
            // A mask may list the link register, which the call itself then defines.
            Some(Clobbers::Owned(RegisterSet::all_but(registers, named.chain([abi.stack_pointer]))))
        }
        _ => None,
    });
    let is_direct = operands.iter().any(|operand| matches!(operand, Operand::Symbol(_)));
    let target = operands.iter().find_map(|operand| match *operand {
        Operand::Use(reg) if !is_direct && registers.dwarf_number(reg).is_some() => Some(reg),
        _ => None,
    });
    // An argument may be the low part of its register.
    let passed_in = |&whole: &Reg| {
        operands.iter().find_map(|operand| match *operand {
            Operand::ImplicitUse(reg) if registers.units(reg) == registers.units(whole) => {
                Some(reg)
            }
            _ => None,
        })
    };
    let arguments = abi.entry_values.iter().filter_map(passed_in).collect();
    Call { inst, clobbers, target: target.filter(|_| !is_loaded), is_loaded, arguments }
}
