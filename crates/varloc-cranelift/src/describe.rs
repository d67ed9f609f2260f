//! Runs the analyses on one compiled function, and fills in its lines, scopes, frame base, calls
//! and variables in the source model.
//!
//! `schedule` gives each machine instruction a source point, and `states` gives each variable its
//! value at each point. `value_locations` finds where values are in the machine code, and
//! `varloc-source` derives the ones that are nowhere. `variables` combines these into location ranges.

use crate::code::Code;
use crate::compile::Compiled;
use crate::function::{DebugLoc, FunctionInfo, Local};
use crate::known_locations::DecodedFunction;
use crate::schedule::{SourcePoint, schedule};
use crate::value_locations::ValueLocations;
use crate::values::Values;
use crate::variables::Locator;
use cranelift_codegen::ir;
use varloc_core::source::{Call, Callee, Function, ItemId, LineRow, Variable, Whereabouts};
use varloc_core::{IdVec, Location, LocationRange, Operand, Source};
use varloc_target::Disassembler;

pub(crate) struct Describer<'a> {
    pub(crate) info: &'a FunctionInfo,
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) target: &'a dyn Disassembler,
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
        let &Describer { info, compiled, code, target, use_ranges } = self;
        let mut classes = Values::new(compiled);
        let source_points = schedule(compiled, code, &classes);
        let mut value_locations = ValueLocations::find(
            &DecodedFunction { compiled, code, classes: &classes, target },
            use_ranges,
        );
        self.add_lines(function, &source_points);
        self.add_scope_ranges(function, &source_points);
        self.add_frame_base(function);
        self.add_calls(function, &mut value_locations, callee);

        let (source_points, scopes, value_locations) =
            (&source_points, &function.scopes, &value_locations);
        let mut ranges = Locator { info, compiled, code, source_points, scopes, value_locations }
            .ranges(&mut classes);
        function.variables.extend(info.locals.iter().map(|(local, declaration)| {
            let whereabouts = Whereabouts::Ranges(std::mem::take(&mut ranges[local]));
            Variable::new(locals[local], declaration.debug_loc.scope, whereabouts)
        }));
    }

    fn debug_loc(&self, source_point: SourcePoint) -> Option<DebugLoc> {
        match source_point {
            SourcePoint::Prologue => {
                Some(DebugLoc { position: self.info.position, scope: Function::OUTERMOST })
            }
            SourcePoint::At(point) => Some(self.compiled.points.data[point].debug_loc),
            SourcePoint::Unknown => None,
        }
    }

    fn add_lines(&self, function: &mut Function, source_points: &[SourcePoint]) {
        let body =
            source_points.iter().position(|&source_point| source_point != SourcePoint::Prologue);
        // A breakpoint on the function must not stop in every iteration of its first loop.
        let body = body.map(|at| {
            let block = &self.code.blocks[self.code.instructions[at].block];
            at.saturating_sub(
                (block.instructions.start == at && block.predecessors.len() > 1).into(),
            )
        });
        for (index, (instruction, &source_point)) in
            self.code.instructions.iter().zip(source_points).enumerate()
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

    fn add_scope_ranges(&self, function: &mut Function, source_points: &[SourcePoint]) {
        for (instruction, &source_point) in self.code.instructions.iter().zip(source_points) {
            let innermost = self.debug_loc(source_point).map(|debug_loc| debug_loc.scope);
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
            let base = run[0].frame.cfa(self.target.convention()).map(|(register, distance)| {
                let bits = self.target.registers().bits(register);
                Location::of(Operand::new(Source::Register(register), bits).plus(distance))
            });
            function.frame_base.extend(base.map(|location| LocationRange { start, end, location }));
        }
    }

    fn add_calls(
        &self,
        function: &mut Function,
        value_locations: &mut ValueLocations,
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
            call.arguments = value_locations.arguments.remove(&index).unwrap_or_default();
            function.calls.push(call);
        }
        function.has_all_calls = !self.code.instructions.is_empty();
    }
}
