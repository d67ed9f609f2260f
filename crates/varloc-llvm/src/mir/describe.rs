//! Describes a MIR function in the neutral terms of `varloc-machine`.

use super::{Context, DebugValue, Memo, expressions};
use crate::Error;
use crate::instances::{Instances, MetadataScopes, Numbering};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use varloc_core::{IdVec, Reg, RegisterSet, VariableId};
use varloc_ir::ParseError;
use varloc_ir::machine::{
    self as mir, InstId, InstructionFlags, MachineFunction, MemoryBase, RegisterFlags, StackKind,
};
use varloc_machine::{
    Block, Call, Code, FrameInfo, Function, Home, Instruction, ObjectAccess, ObjectKind, Role,
    StackObject, Stores,
};
use varloc_target::{Action, Computed, Flow, Operand};

pub(super) struct Described<'a> {
    pub(super) function: Function<'a>,
    pub(super) instances: Instances,
    /// The variable of each debug value.
    pub(super) variable_of: IdVec<InstId, Option<VariableId>>,
}

/// What the target has said of each form, so that it is asked once.
#[derive(Default)]
pub(super) struct Forms {
    /// Indices into `known`.
    numbers: FxHashMap<mir::Form, u32>,
    known: Vec<Form>,
    actions: Vec<Action>,
}

#[derive(Clone)]
struct Form {
    instruction: Instruction,
    /// Its part of [`Forms::actions`].
    actions: Range<usize>,
    computed: Option<Computed>,
    names_block: bool,
    may_store: bool,
}

pub(super) fn function<'a>(
    context: &'a Context<'a>,
    mir: &MachineFunction<'a>,
    memo: &mut Memo,
) -> Result<Described<'a>, Error> {
    let (count, metadata) = (mir.instructions.len(), &context.module.metadata);
    if memo.forms.known.len() > mir::Form::MOST_CACHED {
        let Forms { numbers, known, actions } = &mut memo.forms;
        *numbers = FxHashMap::with_capacity_and_hasher(mir::Form::MOST_CACHED, Default::default());
        known.clear();
        actions.clear();
    }
    let source = MetadataScopes(metadata);
    let mut numbering = Numbering::new(&source, mir.subprogram, &mut memo.declared, count);
    let mut describer =
        Describer { context, mir, code: Code::with_capacity(count), operands: Vec::new() };
    let mut variable_of = IdVec::from(vec![None; count]);
    for (inst, instruction) in mir.instructions.iter() {
        let location = instruction.debug_location.filter(|_| mir.subprogram.is_some());
        if !instruction.flags.contains(InstructionFlags::DEBUG) {
            describer.instruction(inst, &mut memo.forms, || numbering.scope_at(location?))?;
        } else if matches!(instruction.opcode, "DBG_VALUE" | "DBG_VALUE_LIST" | "DBG_INSTR_REF") {
            let named = DebugValue::read(mir, inst).zip(location);
            variable_of[inst] = named.and_then(|(it, at)| numbering.variable(it.variable, at));
            describer.code.push(Instruction::marker(Role::Assignment), &[]);
        } else {
            let is_label = instruction.opcode == "DBG_LABEL";
            let mut marker = Instruction::marker(Role::Other);
            marker.scope = location.filter(|_| is_label).and_then(|at| numbering.scope_at(at));
            describer.code.push(marker, &[]);
            let label = mir.operands(inst).first().and_then(|it| it.as_metadata());
            label.filter(|_| is_label).into_iter().for_each(|it| describer.code.add_label(it));
        }
    }
    let declared =
        mir.stack.iter().flat_map(|(id, it)| it.variables.iter().map(move |own| (id, own)));
    let homes = declared.filter_map(|(object, declared)| {
        let variable = numbering.variable(declared.variable, declared.location)?;
        let expr = expressions::indirect(metadata.expr(declared.expression)?, context.abi)?;
        Some(Home { variable, object, expr })
    });
    let homes = homes.collect();

    let instances = numbering.finish();
    let mut function = Function::new(instances.scopes.clone());
    function.blocks = mir.blocks.values().iter().map(block).collect();
    (function.code, function.frame, function.homes) = (describer.code, frame(context, mir), homes);
    function.variables = instances.neutral_variables().collect();
    function.has_entry_values = !context.reentered.contains(&*mir.name);
    Ok(Described { function, instances, variable_of })
}

fn block(own: &mir::Block<'_>) -> Block {
    let mut block = Block::default();
    (block.insts, block.is_landing_pad) = (own.instructions.range(), own.landing_pad);
    block.successors = own.successors.as_deref().map(Into::into);
    block
}

fn is_slot(own: &mir::StackObject<'_>) -> bool {
    if own.fixed { own.immutable && !own.aliased } else { own.kind == StackKind::SpillSlot }
}

fn frame(context: &Context<'_>, mir: &MachineFunction<'_>) -> FrameInfo {
    let module = context.module;
    let saves = mir.stack.values().iter().filter(|it| it.callee_saved_register.is_some());
    let lowest_save = saves.filter(|it| it.kind != StackKind::Scalable).map(|it| it.offset).min();
    let lowest_save = lowest_save.filter(|_| !context.abi.stack_grows_up);
    let objects = mir.stack.values().iter().map(|own| {
        let kind = match own.kind {
            StackKind::VariableSized => ObjectKind::VariableSized,
            StackKind::Scalable => ObjectKind::Scalable,
            _ if is_slot(own) && own.callee_saved_register.is_none() => ObjectKind::Slot,
            _ => ObjectKind::Other,
        };
        // MIR counts from above the return address.
        let offset = own.offset.saturating_add(context.abi.return_address_bytes.into());
        let mut object = StackObject::new(kind, offset, own.size);
        // LLVM may put a small object in the padding among the saved registers.
        let is_among_saves =
            lowest_save.is_some_and(|it| own.offset > it) && object.kind != ObjectKind::Scalable;
        object.is_fixed = own.fixed || is_among_saves;
        object
    });
    let ir = mir.ir_function.and_then(|at| module.functions.get(at));
    let asked = module.metadata.module_flag("override-stack-alignment");
    let mut frame = FrameInfo::default();
    frame.objects = objects.collect();
    (frame.size, frame.max_alignment) = (mir.frame.stack_size, mir.frame.max_alignment);
    frame.stack_alignment =
        asked.and_then(|it| u64::try_from(it.as_int()?).ok()).filter(|&it| it > 0);
    frame.forces_realignment = ir.is_some_and(crate::forces_realignment);
    frame.has_opaque_adjustment = mir.frame.has_opaque_sp_adjustment;
    frame.lacks_red_zone =
        context.abi.red_zone_bytes > 0 && ir.is_some_and(|it| it.has_attribute("noredzone"));
    frame.returns_twice = mir.exposes_returns_twice;
    frame.is_kernel = ir.is_some_and(|it| it.is_kernel);
    frame
}

struct Describer<'d, 'a> {
    context: &'a Context<'a>,
    mir: &'d MachineFunction<'a>,
    code: Code<'a>,
    /// Those of the instruction that the target was last asked about.
    operands: Vec<Operand<'a>>,
}

impl Describer<'_, '_> {
    /// Adds an instruction that is not for debug information alone.
    #[inline]
    fn instruction(
        &mut self,
        inst: InstId,
        forms: &mut Forms,
        scope: impl FnOnce() -> Option<varloc_core::ScopeId>,
    ) -> Result<(), Error> {
        let own = &self.mir.instructions[inst];
        if let Some(form) =
            own.form.and_then(|form| forms.known.get(*forms.numbers.get(&form)? as usize))
        {
            self.push(inst, form, &forms.actions[form.actions.clone()], scope);
            return Ok(());
        }
        self.operands.clear();
        for operand in self.mir.operands(inst) {
            self.operands.push(neutral(self.context, operand).ok_or_else(|| {
                let message =
                    "expected physical registers: write the MIR after register allocation";
                ParseError::at(self.context.text, own.span.range().start, message)
            })?);
        }
        let (target, neutral) =
            (self.context.target, varloc_target::Instruction::new(own.opcode, &self.operands));
        let description = target.describe(&neutral);
        let has_one_result =
            matches!(description.actions[..], [Action::Def(_) | Action::Load { .. }]);
        let mut form = Form {
            instruction: Instruction::new(&description),
            actions: forms.actions.len()..forms.actions.len() + description.actions.len(),
            computed: has_one_result.then(|| target.compute(&neutral)).flatten(),
            names_block: self.operands.contains(&Operand::Block),
            may_store: description.actions.iter().any(|action| action.written().is_none()),
        };
        form.instruction.bounds_unwinding = own.opcode == "EH_LABEL";
        form.instruction.is_patch_area = own.opcode == "PATCHABLE_FUNCTION_ENTER";
        self.push(inst, &form, &description.actions, scope);
        if matches!(description.flow, Flow::Call | Flow::TailCall) {
            let is_loaded = description.calls_through_memory;
            self.code.add_call(call(
                self.context,
                self.mir.operands(inst),
                &self.operands,
                is_loaded,
            ));
        } else if let Some(id) = own.form {
            forms.actions.extend_from_slice(&description.actions);
            forms.numbers.insert(id, forms.known.len() as u32);
            forms.known.push(form);
        }
        Ok(())
    }

    /// Adds an instruction with all that its form does not say.
    #[inline]
    fn push(
        &mut self,
        inst: InstId,
        form: &Form,
        actions: &[Action],
        scope: impl FnOnce() -> Option<varloc_core::ScopeId>,
    ) {
        let (own, accesses) = (&self.mir.instructions[inst], self.mir.memory_operands(inst));
        let mut instruction = form.instruction.clone();
        instruction.scope = (instruction.role == Role::Code).then(scope).flatten();
        instruction.is_prologue = own.flags.contains(InstructionFlags::FRAME_SETUP);
        instruction.has_location = own.debug_location.is_some();
        let is_listed = !accesses.is_empty()
            && !accesses.iter().any(|it| it.store && it.base == MemoryBase::Unknown);
        instruction.stores = if is_listed { Stores::Listed } else { Stores::ThroughRegisters };
        let is_plain = |it: &mir::MemoryOperand<'_>| {
            let is_own = match it.base {
                MemoryBase::Object(object) => {
                    self.mir.stack.get(object).is_some_and(|it| !is_slot(it))
                }
                base => matches!(base, MemoryBase::Value(_) | MemoryBase::Constant),
            };
            is_own && !it.volatile && !it.atomic
        };
        instruction.has_plain_accesses = !accesses.is_empty() && accesses.iter().all(is_plain);
        self.code.push(instruction, actions);
        form.computed.iter().for_each(|it| self.code.add_computed(it.clone()));

        for access in accesses {
            if let MemoryBase::Object(object) = access.base {
                let reach = access.size.map(|size| access.offset.saturating_add_unsigned(size));
                self.code.add_access(ObjectAccess { object, reach, is_store: access.store });
            }
        }
        if form.names_block || form.may_store && !is_listed {
            for operand in self.mir.operands(inst) {
                if let mir::Operand::Block(block) = *operand {
                    self.code.add_target(block);
                } else if let Some(reg) = operand
                    .as_register()
                    .filter(|it| !it.is_def())
                    .and_then(|it| self.context.register(it.name()))
                {
                    self.code.add_address_register(reg);
                }
            }
        }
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
    written: &[mir::Operand<'a>],
    operands: &[Operand<'_>],
    is_loaded: bool,
) -> Call<'a> {
    let (registers, abi) = (context.target.registers(), context.target.abi());
    let skips_saves = |operand: &Operand<'_>| matches!(operand, Operand::Symbol(name) if context.callees_without_saves.contains(name));
    let clobbers = written.iter().find_map(|&operand| match operand {
        mir::Operand::RegisterMask(_) if operands.iter().any(skips_saves) => {
            Some(Cow::Borrowed(&context.all_registers))
        }
        mir::Operand::RegisterMask(name) => Some(Cow::Borrowed(
            context.target.call_clobbers(name).unwrap_or(&context.all_registers),
        )),
        mir::Operand::CustomRegisterMask(_) => {
            let named = operand.preserved_registers().filter_map(|name| context.register(name));
            // A mask may list the link register, which the call itself then defines.
            Some(Cow::Owned(RegisterSet::all_but(registers, named.chain([abi.stack_pointer]))))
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
            Operand::ImplicitUse(reg)
                if registers.overlap(reg, whole)
                    && registers.units(reg) == registers.units(whole) =>
            {
                Some(reg)
            }
            _ => None,
        })
    };
    let name = written.iter().find_map(|operand| match operand {
        mir::Operand::Global { name, .. } | mir::Operand::External(name) => Some(name.decode()),
        _ => None,
    });
    let mut call = clobbers.map_or_else(Call::outlined, Call::new);
    // Outlined code lists what it writes, but not what its own calls do. Those mark the stack pointer.
    if call.clobbers.is_none() && operands.contains(&Operand::ImplicitDef(abi.stack_pointer)) {
        let scratch = context.target.scratch_registers();
        call.clobbers = Some(Cow::Borrowed(scratch.unwrap_or(&context.all_registers)));
    }
    // What is loaded from a function's symbol is its entry in the offset table.
    call.callee = name.filter(|name| !is_loaded || !context.variables.contains(&**name));
    call.target = target.filter(|_| !is_loaded);
    call.arguments = abi.entry_values.iter().filter_map(passed_in).collect();
    call
}
