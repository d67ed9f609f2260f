//! Fills in the source model's view of a function's code.

use crate::compile::Compiled;
use crate::function::{FunctionInfo, Local, Mark};
use crate::graph::Graph;
use crate::homes::Homes;
use crate::schedule::{Moment, schedule};
use crate::seeds::Sower;
use crate::variables::Locator;
use crate::x86::{Code, Registers};
use cranelift_codegen::ir;
use varloc_core::source::{Call, Callee, Function, ItemId, LineRow, Variable, Whereabouts};
use varloc_core::{IdVec, LocationRange};

pub(crate) struct Describer<'a> {
    pub(crate) info: &'a FunctionInfo,
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) registers: &'a Registers,
    /// Whether the register allocator's ranges can be used.
    pub(crate) use_ranges: bool,
}

impl Describer<'_> {
    /// The function comes with its scopes, which have no ranges yet.
    pub(crate) fn describe(
        &self,
        function: &mut Function,
        locals: &IdVec<Local, ItemId>,
        callee: impl FnMut(ir::FuncRef) -> Option<ItemId>,
    ) {
        let &Describer { info, compiled, code, registers, use_ranges } = self;
        let mut graph = Graph::new(compiled);
        let moments = schedule(compiled, code, &graph);
        let mut homes =
            Homes::find(&Sower { compiled, code, graph: &graph, registers }, use_ranges);
        self.add_lines(function, &moments);
        self.add_scope_ranges(function, &moments);
        self.add_frame_base(function);
        self.add_calls(function, &mut homes, callee);

        let (moments, scopes, homes) = (&moments, &function.scopes, &homes);
        let mut ranges =
            Locator { info, compiled, code, moments, scopes, homes }.ranges(&mut graph);
        function.variables.extend(info.locals.iter().map(|(local, declaration)| {
            let whereabouts = Whereabouts::Ranges(std::mem::take(&mut ranges[local]));
            Variable::new(locals[local], declaration.mark.scope, whereabouts)
        }));
    }

    fn mark(&self, moment: Moment) -> Option<Mark> {
        match moment {
            Moment::Prologue => {
                Some(Mark { position: self.info.position, scope: Function::OUTERMOST })
            }
            Moment::At(point) => Some(self.compiled.points.data[point].mark),
            Moment::Unknown => None,
        }
    }

    fn add_lines(&self, function: &mut Function, moments: &[Moment]) {
        let body = moments.iter().position(|&moment| moment != Moment::Prologue);
        // A breakpoint on the function must not stop on every trip round its first loop.
        let body = body.map(|at| {
            let block = &self.code.blocks[self.code.instructions[at].block];
            at.saturating_sub(
                (block.instructions.start == at && block.predecessors.len() > 1).into(),
            )
        });
        for (index, (instruction, &moment)) in
            self.code.instructions.iter().zip(moments).enumerate()
        {
            let (offset, position) =
                (instruction.bytes.start, self.mark(moment).map(|it| it.position));
            let ends_prologue = body == Some(index);
            if ends_prologue || function.lines.last().is_none_or(|last| last.position != position) {
                let mut row =
                    position.map_or(LineRow::unknown(offset), |it| LineRow::statement(offset, it));
                row.ends_prologue = ends_prologue;
                function.lines.push(row);
            }
        }
    }

    fn add_scope_ranges(&self, function: &mut Function, moments: &[Moment]) {
        for (instruction, &moment) in self.code.instructions.iter().zip(moments) {
            let innermost = self.mark(moment).map(|mark| mark.scope);
            let around = std::iter::successors(innermost, |&scope| self.info.parents[scope]);
            for scope in around.filter(|&scope| scope != Function::OUTERMOST) {
                let ranges = &mut function.scopes[scope].ranges;
                match ranges.last_mut() {
                    Some(last) if last.end == instruction.bytes.start => {
                        last.end = instruction.bytes.end
                    }
                    _ => ranges.push(instruction.bytes.clone()),
                }
            }
        }
    }

    fn add_frame_base(&self, function: &mut Function) {
        for run in self.code.instructions.chunk_by(|one, next| one.frame == next.frame) {
            let (start, end) = (run[0].bytes.start, run[run.len() - 1].bytes.end);
            let base = run[0].frame.base(self.registers);
            function.frame_base.extend(base.map(|location| LocationRange { start, end, location }));
        }
    }

    fn add_calls(
        &self,
        function: &mut Function,
        homes: &mut Homes,
        mut callee: impl FnMut(ir::FuncRef) -> Option<ItemId>,
    ) {
        let dfg = &self.compiled.optimized.dfg;
        let instructions = self.code.instructions.iter().enumerate();
        for (index, instruction) in instructions.filter(|(_, it)| it.is_call || it.is_tail_call) {
            // A call that passes a structure calls `memcpy` first.
            let rest = self.code.instructions[index + 1..].iter();
            let mut rest = rest.take_while(|it| it.origin == instruction.origin);
            let origin = instruction.origin.filter(|_| !rest.any(|it| it.is_call));
            let direct = origin.and_then(|call| match dfg.insts[call] {
                ir::InstructionData::Call { func_ref, .. }
                | ir::InstructionData::TryCall { func_ref, .. } => callee(func_ref),
                _ => None,
            });
            let callee = direct.map_or(Callee::Computed(None), Callee::Direct);
            let mut call = Call::new(instruction.bytes.clone(), callee);
            call.is_tail = instruction.is_tail_call;
            call.arguments = homes.arguments.remove(&index).unwrap_or_default();
            function.calls.push(call);
        }
        function.has_all_calls = !self.code.instructions.is_empty();
    }
}
