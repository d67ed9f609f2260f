//! The second stage: runs `varloc-live`'s value tracking on a traced function and its assignments.

use crate::assignments::Assignment;
use crate::effects::Effects;
use crate::{Assignments, Error, Role, Scopes, Traced, When};
use std::ops::Range;
use varloc_core::{InstId, Operand, ScopeId, VariableId};
use varloc_live::{
    Block, EdgeFact, End, Input, Inst, Machine, Options, Output, Place, Position, Sink,
};

/// Finds where each variable lives, by instruction. A variable with a [home](crate::Home) gets no
/// ranges here, unless realignment has put its home at no known distance from the frame base.
///
/// # Errors
///
/// If an assignment names an instruction, variable or register that does not exist.
pub fn locate(
    traced: &Traced<'_>,
    assignments: &Assignments,
    options: &Options,
) -> Result<Output, Error> {
    let Traced { target, function, graph, .. } = traced;
    let mut machine = Machine::new(target.registers());
    machine.big_endian = target.abi().big_endian;
    if function.has_entry_values {
        machine.entry_values = &target.abi().entry_values;
    }
    let schedule = Schedule::new(assignments, function.code.len())?;
    let view = View { traced, effects: Effects::new(traced), schedule };
    let mut output = varloc_live::analyze(&view, &machine, options)?;

    // For an entry value in an inlined call, gdb takes the function's own frame for its caller's.
    let is_inlined = |scope: ScopeId| function.scopes[scope].inlined_at.is_some();
    output.ranges.retain(|it| {
        !is_inlined(function.variables[it.variable].scope)
            || !it.location.operands.iter().any(Operand::is_entry_value)
    });
    output.arguments.retain(|it| {
        !it.value.is_entry_value()
            || !function.code[InstId::new(it.inst.index())].scope.is_some_and(is_inlined)
    });
    if graph.has_skips() {
        let end = Position::before(Inst::new(function.code.len()));
        for range in output.ranges.iter_mut().filter(|range| range.end >= end) {
            (range.end, range.reason) = (end, End::EndOfCode);
        }
    }
    // Value tracking lets nothing happen to a variable until an instruction has started.
    if assignments.all.iter().any(|(when, _)| matches!(when, When::Before(_))) {
        output.ranges.retain_mut(|range| {
            let unbinds = |it: &Assignment| matches!(*it, Assignment::Unbind { variable, .. } if variable == range.variable);
            if let End::Unbound(inst) = range.reason
                && (range.start.inst()..=range.end.inst()).contains(&inst)
                && view.schedule.at(When::Before(InstId::new(inst.index()))).any(unbinds)
            {
                range.end = Position::before(inst);
            }
            range.start < range.end
        });
    }
    Ok(output)
}

/// The assignments in the order in which they happen.
struct Schedule<'a> {
    assignments: &'a Assignments,
    order: Vec<u32>,
    /// For each moment, and one more for the end: its first entry in `order`.
    starts: Vec<u32>,
}

impl<'a> Schedule<'a> {
    fn new(assignments: &'a Assignments, instructions: usize) -> Result<Self, Error> {
        let mut starts = vec![0; 2 * instructions + 2];
        for &(when, _) in &assignments.all {
            match when {
                When::Before(inst) | When::After(inst) if inst.index() >= instructions => {
                    return Err(Error::Reference(inst));
                }
                _ => starts[moment(when)] += 1,
            }
        }
        starts.iter_mut().fold(0, |before, end| {
            *end += before;
            *end
        });
        let mut order = vec![0; assignments.all.len()];
        for (index, &(when, _)) in assignments.all.iter().enumerate().rev() {
            starts[moment(when)] -= 1;
            order[starts[moment(when)] as usize] = index as u32;
        }
        Ok(Schedule { assignments, order, starts })
    }

    /// Where the moments before and after an instruction start in `order`, and where they end.
    #[inline]
    fn around(&self, inst: InstId) -> [u32; 3] {
        self.starts[moment(When::Before(inst))..].first_chunk().copied().unwrap_or_default()
    }

    #[inline(always)]
    fn report(&self, entries: Range<u32>, sink: &mut Sink) {
        for entry in entries {
            self.assignments.all[self.order[entry as usize] as usize].1.report(sink);
        }
    }

    #[inline]
    fn at(&self, when: When) -> impl Iterator<Item = &Assignment> {
        let own = self.starts[moment(when)] as usize..self.starts[moment(when) + 1] as usize;
        self.order[own].iter().map(|&index| &self.assignments.all[index as usize].1)
    }
}

#[inline]
fn moment(when: When) -> usize {
    match when {
        When::Entry => 0,
        When::Before(inst) => 2 * inst.index() + 1,
        When::After(inst) => 2 * inst.index() + 2,
    }
}

struct View<'a> {
    traced: &'a Traced<'a>,
    effects: Effects<'a>,
    schedule: Schedule<'a>,
}

impl View<'_> {
    fn on_entry(&self, sink: &mut Sink) {
        let Traced { target, function, graph, frame } = self.traced;
        // If the first block is a loop, its first instruction is not only the entry.
        if graph.segments.values().iter().any(|it| it.successors.contains(&Block::new(0))) {
            return;
        }
        self.schedule.at(When::Entry).for_each(|it| it.report(sink));
        // An argument beyond a realigned frame is found from any pointer to the old stack.
        let abi = target.abi();
        for home in &function.homes {
            let object = &function.frame.objects[home.object];
            if object.is_fixed && frame.pointers_are_addresses() && frame.bytes_of(object).is_none()
            {
                let address = Input::place(Place::Reg(abi.stack_pointer), abi.address_bits);
                sink.bind(home.variable, &home.expr, [address.plus(object.offset)]);
            }
        }
    }
}

impl varloc_live::Function for View<'_> {
    fn block_count(&self) -> usize {
        self.traced.graph.segments.len()
    }

    fn instructions(&self, block: Block) -> Range<Inst> {
        let insts = &self.traced.graph.segments[block].insts;
        Inst::new(insts.start)..Inst::new(insts.end)
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.traced.graph.segments[block].successors
    }

    fn edge_fact(&self, block: Block) -> Option<EdgeFact> {
        let Traced { target, function, graph, .. } = self.traced;
        let (successor, equality) = graph.equality(block, &function.code, target.registers())?;
        Some(EdgeFact::equals(successor, equality.reg, i64::from(equality.value) as u64))
    }

    fn variable_count(&self) -> usize {
        self.traced.function.variables.len()
    }

    fn effects(&self, inst: Inst, sink: &mut Sink) {
        if let Some(overwritten) = self.traced.graph.skip(inst.index()) {
            return sink.clobber(overwritten);
        }
        let inst = InstId::new(inst.index());
        if inst.index() == 0 {
            self.on_entry(sink);
        }
        let [before, after, end] = self.schedule.around(inst);
        self.schedule.report(before..after, sink);
        if !self.traced.function.code.is_inert(inst) {
            self.effects.report(inst, sink);
        }
        self.schedule.report(after..end, sink);
    }

    fn prefers_memory(&self, variable: VariableId) -> bool {
        self.traced.function.variables[variable].prefers_memory
    }

    fn scope_count(&self) -> usize {
        self.traced.function.scopes.len()
    }

    fn parent_scope(&self, scope: ScopeId) -> ScopeId {
        self.traced.function.scopes[scope].parent.unwrap_or(Scopes::FUNCTION)
    }

    fn variable_scope(&self, variable: VariableId) -> ScopeId {
        self.traced.function.variables[variable].scope
    }

    fn instruction_scope(&self, inst: Inst) -> Option<ScopeId> {
        let code = &self.traced.function.code;
        let instruction = (inst.index() < code.len()).then(|| &code[InstId::new(inst.index())])?;
        (instruction.role == Role::Code).then(|| instruction.scope.unwrap_or(Scopes::FUNCTION))
    }
}
