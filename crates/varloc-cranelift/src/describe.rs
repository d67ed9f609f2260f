//! Fills in a compiled function's lines, scopes, frame base, calls and variables in the source model.

use crate::analysis::Analysis;
use crate::assignments::Local;
use crate::function::{DebugLoc, FunctionInfo, Placed};
use crate::locator::Extent;
use crate::schedule::SourcePoint;
use cranelift_codegen::ir;
use varloc_core::IdVec;
use varloc_core::source::{Call, Callee, Function, ItemId, LineRow, Variable, Whereabouts};

pub(crate) struct Describer<'a> {
    pub(crate) info: &'a FunctionInfo,
    pub(crate) placed: &'a Placed,
    pub(crate) analysis: Analysis<'a>,
}

impl Describer<'_> {
    /// The function comes with its scopes, which have no ranges yet.
    pub(crate) fn describe(
        mut self,
        function: &mut Function,
        locals: &IdVec<Local, ItemId>,
        callee: impl FnMut(ir::FuncRef) -> Option<ItemId>,
    ) {
        self.add_lines(function);
        self.add_scope_ranges(function);
        function.frame_base = self.analysis.frame_base();
        self.add_calls(function, callee);

        let mut ranges = self.analysis.ranges(&self.placed.assignments, |local| {
            let declaration = &self.info.locals[local];
            let scope = declaration.debug_loc.scope;
            let is_own = self.info.scopes[scope].function == Function::OUTERMOST;
            Extent {
                code: &function.scopes[scope].ranges,
                is_parameter: declaration.is_parameter && is_own,
                takes_entry_values: is_own,
            }
        });
        function.variables.extend(self.info.locals.iter().map(|(local, declaration)| {
            let whereabouts = Whereabouts::Ranges(ranges.remove(&local).unwrap_or_default());
            Variable::new(locals[local], declaration.debug_loc.scope, whereabouts)
        }));
    }

    fn debug_loc(&self, source_point: SourcePoint) -> Option<DebugLoc> {
        if source_point == SourcePoint::Prologue {
            return Some(DebugLoc {
                position: self.info.header.position,
                scope: Function::OUTERMOST,
            });
        }
        self.placed.debug_locs[self.analysis.compiled.points.data[source_point.point()?].inst]
    }

    fn add_lines(&self, function: &mut Function) {
        let Analysis { code, source_points, .. } = &self.analysis;
        let body = source_points.iter().position(|&it| it != SourcePoint::Prologue);
        // A breakpoint on the function must not stop in every iteration of its first loop.
        let body = body.map(|at| {
            let block = &code.blocks[code.instructions[at].block];
            at.saturating_sub(
                (block.instructions.start == at && block.predecessors.len() > 1).into(),
            )
        });
        for (index, (instruction, &source_point)) in
            code.instructions.iter().zip(source_points).enumerate()
        {
            let (offset, position) =
                (instruction.bytes.start, self.debug_loc(source_point).map(|it| it.position));
            let ends_prologue = body == Some(index);
            if ends_prologue || function.lines.last().is_none_or(|last| last.position != position) {
                let mut row =
                    position.map_or(LineRow::unknown(offset), |it| LineRow::statement(offset, it));
                row.ends_prologue = ends_prologue;
                function.lines.push(row);
            }
        }
    }

    fn add_scope_ranges(&self, function: &mut Function) {
        let Analysis { code, source_points, .. } = &self.analysis;
        for (instruction, &source_point) in code.instructions.iter().zip(source_points) {
            let innermost = self.debug_loc(source_point).map(|debug_loc| debug_loc.scope);
            let around = std::iter::successors(innermost, |&scope| self.info.scopes[scope].parent);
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

    fn add_calls(
        &mut self,
        function: &mut Function,
        mut callee: impl FnMut(ir::FuncRef) -> Option<ItemId>,
    ) {
        let Analysis { compiled, code, value_locations, .. } = &mut self.analysis;
        let instructions = code.instructions.iter().enumerate();
        for (index, instruction) in instructions.filter(|(_, it)| it.is_call || it.is_tail_call) {
            // A call that passes a structure calls `memcpy` first.
            let rest = code.instructions[index + 1..].iter();
            let mut rest = rest.take_while(|it| it.origin == instruction.origin);
            let origin = instruction.origin.filter(|_| !rest.any(|it| it.is_call));
            let direct = origin.and_then(|call| match compiled.optimized.dfg.insts[call] {
                ir::InstructionData::Call { func_ref, .. }
                | ir::InstructionData::TryCall { func_ref, .. } => callee(func_ref),
                _ => None,
            });
            let callee = direct.map_or(Callee::Computed(None), Callee::Direct);
            let mut call = Call::new(instruction.bytes.clone(), callee);
            call.is_tail = instruction.is_tail_call;
            call.arguments = value_locations.arguments.remove(&index).unwrap_or_default();
            function.calls.push(call);
        }
        function.has_all_calls = !code.instructions.is_empty();
    }
}
