//! Puts the ranges of a function at the addresses of its code.

use super::facts::*;
use super::instances::ROOT;
use super::steps::{Call, Role};
use super::{CodeMap, Function};
use std::ops::Range;
use varloc_core::{IdVec, Location, LocationRange, Operand, Reg, Source, VariableId};
use varloc_ir::machine::{self as mir, InstId};
use varloc_live::{Argument, Inst, LiveRange, Output, Position};
use varloc_target::Flow;

impl Function<'_> {
    /// `mir` is the function's own. It is asked for again so that the facts can outlive it.
    pub(crate) fn facts<'t>(
        &self,
        mir: &mir::MachineFunction<'t>,
        output: Output,
        map: CodeMap,
    ) -> FunctionFacts<'t> {
        let addresses = Addresses::new(self, &map);
        let mut variables = self.variables_with_homes();
        let homes = variables.values().iter().flat_map(|it| &it.homes);
        let needs_frame_base = homes
            .chain(output.ranges.iter().map(|it| &it.location))
            .any(|it| uses_frame(&it.operands))
            || output.arguments.iter().any(|it| uses_frame(std::slice::from_ref(&it.value)));
        let FrameBase { ranges: frame_base, gaps: no_frame_base, hides_homes } =
            if needs_frame_base { self.frame_base(&addresses) } else { Default::default() };
        let in_assembly = self.steps.iter().filter(|(_, step)| step.uses_stack);
        let in_assembly: Vec<_> = in_assembly.filter_map(|(it, _)| addresses.inside(it)).collect();
        for own in output.ranges.chunk_by(|a, b| a.variable == b.variable) {
            variables[own[0].variable].ranges = Vec::with_capacity(own.len());
        }
        for range in output.ranges {
            let bytes = addresses.of(&range);
            let needs_frame = !no_frame_base.is_empty() && uses_frame(&range.location.operands);
            let mut gaps = if needs_frame { &no_frame_base } else { &addresses.uncertain };
            let both;
            if !in_assembly.is_empty() && self.uses_scratch(&range.location.operands) {
                both = sorted([&gaps[..], &in_assembly].concat());
                gaps = &both;
            }
            let ranges = &mut variables[range.variable].ranges;
            if gaps.is_empty() && !bytes.is_empty() {
                ranges.push(LocationRange {
                    start: bytes.start,
                    end: bytes.end,
                    location: range.location,
                });
            } else {
                let located = |it: Range<u64>| LocationRange {
                    start: it.start,
                    end: it.end,
                    location: range.location.clone(),
                };
                ranges.extend(without(bytes, gaps).map(located));
            }
        }
        if hides_homes {
            for variable in variables.values_mut().iter_mut().filter(|it| !it.homes.is_empty()) {
                let ranges = variable.homes.drain(..).flat_map(|location| {
                    without(0..map.size.into(), &no_frame_base).map(move |Range { start, end }| {
                        LocationRange { start, end, location: location.clone() }
                    })
                });
                variable.ranges = ranges.collect();
            }
        }
        let calls: Vec<_> = self
            .steps
            .calls()
            .iter()
            .filter_map(|call| self.call_facts(mir, call, &output.arguments, &map))
            .collect();

        FunctionFacts {
            scopes: self.scope_facts(&addresses),
            labels: self.label_facts(&map),
            variables,
            has_all_calls: calls.len() == self.steps.calls().len(),
            calls,
            frame_base,
            code: map.bytes.into_values(),
        }
    }

    /// Whether a location reads a register that a callee may overwrite.
    fn uses_scratch(&self, operands: &[Operand]) -> bool {
        let (target, scratch) = (self.context.target, self.context.target.scratch_registers());
        operands.iter().any(|operand| match &operand.source {
            Source::Register(reg) => {
                let mut units = target.registers().units(*reg).iter();
                scratch.is_none_or(|set| units.any(|&unit| set.contains(unit)))
            }
            Source::Parts(parts) => self.uses_scratch(parts),
            _ => false,
        })
    }

    fn variables_with_homes(&self) -> IdVec<VariableId, VariableFacts> {
        let declared = self.instances.variables.values().iter();
        let mut variables: IdVec<VariableId, _> = declared
            .map(|it| VariableFacts {
                node: it.node,
                scope: it.scope,
                homes: Vec::new(),
                ranges: Vec::new(),
            })
            .collect();
        for (variable, location) in self.homes() {
            let homes = &mut variables[variable].homes;
            let overlaps = |home: &Location| {
                home.expr
                    .fragment()
                    .zip(location.expr.fragment())
                    .is_none_or(|(a, b)| a.overlaps(b))
            };
            if !homes.iter().any(overlaps) {
                homes.push(location);
            }
        }
        variables
    }

    /// The locations of the variables that live in the frame throughout.
    pub(crate) fn homes(&self) -> impl Iterator<Item = (VariableId, Location)> {
        self.instances.homes.iter().filter_map(|home| {
            let expr = self.indirect(self.context.file.module.metadata.expr(home.expression)?)?;
            // What a pointer in the frame leads to may be in any address space.
            if self.context.target.abi().frame_space.is_some() {
                expr.split_address_space()
                    .as_ref()
                    .map_or(&expr, |(plain, _)| plain)
                    .memory_offset()?;
            }
            let offset = self.frame.bytes_of(&self.mir.stack[home.object])?.start;
            let address = Operand::new(Source::FrameBase, self.context.target.abi().address_bits);
            Some((home.variable, Location { expr, ..Location::of(address.plus(offset)) }))
        })
    }

    fn frame_base(&self, addresses: &Addresses<'_>) -> FrameBase {
        let (mut ranges, mut unknown) = (Vec::<LocationRange>::new(), Vec::<Range<u64>>::new());
        let (mut current, mut hides_homes) = (None, false);
        let stack_pointer = self.context.target.abi().stack_pointer;
        for (inst, step) in self.steps.iter().filter(|(_, step)| step.role == Role::Code) {
            let (start, end) = (addresses.starts[inst.index()], addresses.ends[inst.index() + 1]);
            let stays = |&(reg, _): &(Reg, i64)| !step.uses_stack || reg != stack_pointer;
            let holds = |&(reg, offset): &_| self.frame.offset_in(reg, inst) == Some(offset);
            let certain = addresses.map.bytes[inst].is_some();
            match (current.filter(holds).filter(stays).filter(|_| certain), ranges.last_mut()) {
                (Some(_), Some(last)) => last.end = end,
                _ => {
                    let bases = || self.frame.base_registers(self.context, inst);
                    current = bases().find(stays).or_else(|| bases().next()).filter(|_| certain);
                    if let Some((reg, offset)) = current {
                        let location = self.context.target.frame_base(reg, offset);
                        ranges.push(LocationRange { start, end, location });
                    } else if certain {
                        unknown.push(start..end);
                        // gdb reports a missing frame base as an error. A GPU's stack variables
                        // keep the single location that LLVM gives them.
                        hides_homes |= self.context.target.abi().frame_space.is_none();
                    }
                }
            }
            // The callee of a tail call has taken the frame over.
            if step.flow == Flow::TailCall || current.is_some_and(|it| !stays(&it)) {
                unknown.extend(addresses.inside(inst));
                hides_homes = true;
            }
        }
        unknown.extend(addresses.uncertain.iter().cloned());
        FrameBase { ranges, gaps: sorted(unknown), hides_homes }
    }

    fn scope_facts(&self, addresses: &Addresses<'_>) -> IdVec<varloc_core::ScopeId, ScopeFacts> {
        let runs = self.instances.runs(&self.steps).into_values();
        let scopes = self.instances.scopes.iter().zip(runs).map(|((id, scope), runs)| {
            let entry = runs.first().filter(|_| id != ROOT).and_then(|run| {
                let code = addresses.map.bytes[InstId::new(run.start)].as_ref()?.start.into();
                let is_padded = addresses.starts[run.start] < code;
                (is_padded && !self.is_entered_from_above(run.start, id)).then_some(code)
            });
            let bytes =
                runs.into_iter().map(|run| addresses.starts[run.start]..addresses.ends[run.end]);
            let ranges = match &addresses.uncertain[..] {
                _ if id == ROOT => std::iter::once(0..addresses.map.size.into()).collect(),
                [] => bytes.filter(|bytes| !bytes.is_empty()).collect(),
                gaps => bytes.flat_map(|bytes| without(bytes, gaps)).collect(),
            };
            ScopeFacts {
                node: scope.node,
                inlined_at: scope.inlined_at,
                parent: scope.parent,
                entry,
                ranges,
            }
        });
        scopes.collect()
    }

    /// Whether control comes to an instruction from outside a scope only by falling into it.
    fn is_entered_from_above(&self, index: usize, scope: varloc_core::ScopeId) -> bool {
        let code_before =
            |end| (0..end).rev().map(InstId::new).find(|&it| self.steps[it].role == Role::Code);
        let Some(above) = code_before(index) else { return false };
        let blocks = &self.graph.blocks;
        let leads_there = |it: &varloc_live::Block| {
            (above.index() + 1..=index).contains(&blocks[*it].insts.start)
        };
        let sources = blocks.values().iter().filter(|it| it.successors.iter().any(leads_there));
        let is_inside = |inst: InstId| {
            self.instances.scope_of[inst]
                .is_some_and(|it| self.instances.common_ancestor(it, scope) == scope)
        };
        let step = &self.steps[above];
        (step.condition.is_some() || matches!(step.flow, Flow::Next | Flow::Call))
            && sources
                .filter_map(|it| code_before(it.insts.end))
                .all(|it| it == above || is_inside(it))
    }

    fn label_facts(&self, map: &CodeMap) -> Vec<LabelFacts> {
        let labels = self.steps.iter().filter(|(_, step)| step.role == Role::DebugLabel);
        let labels = labels.filter_map(|(inst, _)| {
            let node = self.mir.operands(inst).first()?.as_metadata()?;
            let offset = map.bytes[inst].as_ref()?.start.into();
            Some(LabelFacts { node, scope: self.instances.scope_of[inst]?, offset })
        });
        labels.collect()
    }

    fn call_facts<'t>(
        &self,
        mir: &mir::MachineFunction<'t>,
        call: &Call<'_>,
        values: &[Argument],
        map: &CodeMap,
    ) -> Option<CallFacts<'t>> {
        let code = map.bytes[call.inst].clone()?;
        let first = values.partition_point(|it| it.inst.index() < call.inst.index());
        let value_of = |register| {
            let mut own =
                values[first..].iter().take_while(|it| it.inst.index() == call.inst.index());
            own.find(|it| it.register == register).map(|it| Location::of(it.value.clone()))
        };
        let name = mir.operands(call.inst).iter().find_map(|operand| match operand {
            mir::Operand::Global { name, .. } | mir::Operand::External(name) => Some(name.decode()),
            _ => None,
        });
        // What is loaded from a function's symbol is its entry in the offset table.
        let name = name.filter(|name| !call.is_loaded || !self.context.variables.contains(&**name));
        let argument = |&register| Some(ArgumentFacts { register, value: value_of(register)? });
        Some(CallFacts {
            code: code.start.into()..code.end.into(),
            is_tail: self.steps[call.inst].flow == Flow::TailCall,
            callee: name
                .map_or_else(|| Callee::Computed(call.target.and_then(value_of)), Callee::Named),
            arguments: call.arguments.iter().filter_map(argument).collect(),
        })
    }
}

#[derive(Default)]
struct FrameBase {
    ranges: Vec<LocationRange>,
    /// The code where it is not known, or the frame is gone.
    gaps: Vec<Range<u64>>,
    /// Whether stack variables need location lists that leave the gaps out.
    hides_homes: bool,
}

/// Turns positions into offsets, leaving out data and uncertain code at either end.
struct Addresses<'a> {
    function: &'a Function<'a>,
    map: &'a CodeMap,
    /// For each instruction index: the start of the first certain code from there on, or of the
    /// padding before that.
    starts: Vec<u64>,
    /// For each instruction index: the end of the last certain code before it.
    ends: Vec<u64>,
    uncertain: Vec<Range<u64>>,
}

impl<'a> Addresses<'a> {
    fn new(function: &'a Function<'a>, map: &'a CodeMap) -> Addresses<'a> {
        let count = map.bytes.len();
        let (mut starts, mut ends) = (vec![u64::from(map.size); count + 1], vec![0; count + 1]);
        let all = || map.bytes.values().iter().zip(function.steps.iter());
        let code =
            || all().map(|(bytes, (_, step))| bytes.as_ref().filter(|_| step.role == Role::Code));
        code().zip(&mut ends[1..]).fold(0, |before, (bytes, end)| {
            *end = bytes.map_or(before, |it| it.end.into());
            *end
        });
        code().zip(&mut starts[..count]).rfold(map.size.into(), |after, (bytes, start)| {
            *start = bytes.map_or(after, |it| it.start.into());
            *start
        });
        // The no-ops that align a block run too, and change nothing on the way to its first code.
        let mut previous = None;
        for (inst, bytes) in
            map.bytes.iter().filter(|it| it.1.as_ref().is_none_or(|it| !it.is_empty()))
        {
            let own = bytes.as_ref().filter(|_| function.steps[inst].role == Role::Code);
            if let Some(((after, end), own)) = previous.zip(own)
                && end < own.start
            {
                starts[after..=inst.index()].fill(u64::from(end));
            }
            previous = own.map(|it| (inst.index() + 1, it.end));
        }
        // Nor do the no-ops that LLVM puts ahead of the debug values on entry, to be patched later.
        let mut code = function.steps.iter().filter(|(_, step)| step.role == Role::Code);
        let is_sled = |inst| function.mir.instructions[inst].opcode == "PATCHABLE_FUNCTION_ENTER";
        let is_inert = |inst| function.steps.actions(inst).is_empty();
        let sled =
            code.by_ref().take_while(|it| is_sled(it.0) || is_inert(it.0)).find(|it| is_sled(it.0));
        if let Some((next, _)) = sled.and_then(|_| code.next()) {
            let entry = function.mir.blocks.values()[0].instructions.range().end;
            starts[..=next.index().min(entry)].fill(0);
            ends[..=next.index().min(entry)].fill(0);
        }
        let lost = map.bytes.iter().filter(|(_, bytes)| bytes.is_none());
        let mut uncertain: Vec<_> =
            lost.map(|(inst, _)| ends[inst.index()]..starts[inst.index()]).collect();
        uncertain.dedup();
        Addresses { function, map, starts, ends, uncertain }
    }

    /// The bytes at which a debugger sees an instruction under way.
    fn inside(&self, inst: InstId) -> Option<Range<u64>> {
        let bytes = self.map.bytes.get(inst)?.as_ref()?;
        let (start, end) = (u64::from(bytes.start), u64::from(bytes.end));
        let first = match &self.function.steps[inst] {
            step if step.is_resumable => start,
            step if step.is_sequence() => (start + 1).min(end),
            _ => Position::inside(Inst::new(inst.index())).address(start..end),
        };
        Some(first..end)
    }

    fn of(&self, range: &LiveRange) -> Range<u64> {
        let inside = |position: Position| {
            let inst = position.is_inside().then(|| InstId::new(position.inst().index()))?;
            Some(self.inside(inst)?.start)
        };
        let start = inside(range.start).unwrap_or(self.starts[range.start.inst().index()]);
        let end = inside(range.end).unwrap_or(self.ends[range.end.inst().index()]);
        // A location that holds for all the code needs no list to leave out a trailing pool.
        let is_all = start == 0 && Some(&end) == self.ends.last();
        start..if is_all { self.map.size.into() } else { end }
    }
}

/// Gaps in order, with those that overlap joined.
fn sorted(mut gaps: Vec<Range<u64>>) -> Vec<Range<u64>> {
    gaps.sort_by_key(|gap| gap.start);
    gaps.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        last.end = last.end.max(if overlaps { next.end } else { 0 });
        overlaps
    });
    gaps
}

/// The parts of a range outside some sorted gaps.
fn without(range: Range<u64>, gaps: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let Range { mut start, end } = range;
    let first = gaps.partition_point(|gap| gap.end <= start);
    let inside = gaps[first..].iter().cloned().take_while(move |gap| gap.start < end);
    inside.chain(std::iter::once(end..end)).filter_map(move |gap| {
        let part = start..gap.start;
        start = start.max(gap.end);
        (!part.is_empty()).then_some(part)
    })
}

fn uses_frame(operands: &[Operand]) -> bool {
    operands.iter().any(|operand| match &operand.source {
        Source::Frame(_) | Source::FrameBase => true,
        Source::Parts(parts) => uses_frame(parts),
        _ => false,
    })
}
