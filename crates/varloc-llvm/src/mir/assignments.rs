//! Puts together what is known of a function's debug values, as assignments for `varloc-machine`.

use super::bind::{Binder, entry_label};
use super::misplaced::Misplaced;
use super::records::Records;
use super::references::References;
use super::{DebugValue, Function, corrections, dropped_loads};
use varloc_ir::Key;
use varloc_ir::machine::{BlockId, InstId, InstructionFlags};
use varloc_ir::outline::Outline;
use varloc_live::Place;
use varloc_machine::{Assignments, Role, Scopes, When};

pub(super) fn of(function: &Function<'_>, outline: &Outline<'_>) -> Assignments {
    let (mir, abi) = (function.mir, function.context.abi);
    let records = Records::new(function);
    let misplaced = Misplaced::find(function);
    let references = References::find(function, misplaced.label_end());
    let corrections = corrections::find(function, outline, &references);
    let dropped = dropped_loads::find(function, &records);
    let binder = Binder {
        function,
        records: &records,
        references: &references,
        misplaced: &misplaced,
        dropped: &dropped,
    };

    let mut all = Assignments::with_capacity(mir.instructions.len() / 2);
    for &reg in &abi.entry_values {
        all.at(When::Entry).copy(entry_label(reg, abi.address_bits), Place::Reg(reg));
    }
    // A parameter that the caller put on the stack is there during the prologue, too.
    let entry = mir.blocks.get(BlockId::new(0)).map_or(0..0, |it| it.instructions.range());
    let prologue = entry.map(InstId::new).take_while(|&inst| {
        function.code()[inst].role != Role::Code
            || mir.instructions[inst].flags.contains(InstructionFlags::FRAME_SETUP)
    });
    for inst in prologue.filter(|&inst| is_stack_parameter(function, inst)) {
        binder.assign(inst, true, &mut all.at(When::Entry));
    }
    for stale in &corrections.stale {
        all.at(When::Before(stale.from)).unbind(stale.variable, stale.fragment);
    }
    for (inst, _) in function.variable_of.iter().filter(|(_, variable)| variable.is_some()) {
        let is_true = corrections.premature.binary_search(&inst).is_err();
        binder.assign(inst, is_true, &mut all.at(When::After(inst)));
    }
    for load in &dropped {
        all.at(When::After(load.load)).copy(load.label, Place::Reg(load.result));
    }
    misplaced.fulfil(&mut all);
    references.remember(&mut all);
    for moved in &corrections.moved {
        binder.assign(moved.debug_value, true, &mut all.at(When::After(moved.after)));
    }
    all
}

/// Whether an instruction says that a parameter of the function is in the caller's frame.
fn is_stack_parameter(function: &Function<'_>, inst: InstId) -> bool {
    let context = function.context;
    let address = || {
        let metadata = &context.module.metadata;
        let variable = &function.instances.variables[function.variable_of[inst]?];
        metadata
            .node(variable.node)
            .uint(Key::Arg)
            .filter(|_| variable.scope == Scopes::FUNCTION)?;
        let value = DebugValue::read(function.mir, inst).filter(|it| it.indirect == Some(0))?;
        let base = context.register(value.operands.first()?.as_register()?.name())?;
        let offset = metadata.expr(value.expression)?.indirect().memory_offset()?;
        function.frame().offset_in_body(base, inst)?.checked_add(offset)
    };
    !context.abi.stack_grows_up && address().is_some_and(|offset| offset >= 0)
}
