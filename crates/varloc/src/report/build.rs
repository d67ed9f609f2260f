//! Lays a function's ranges over its scopes, and finds the reason for each gap.

use super::{Coverage, FunctionReport, Span, State, VariableReport};
use crate::analysis::{CodeMap, Function, Role};
use rustc_hash::FxHashSet;
use std::ops::Range;
use varloc_core::{IdVec, VariableId};
use varloc_ir::machine::InstId;
use varloc_ir::{Key, Kind, MdId};
use varloc_live::{End, LiveRange, Position};

pub(super) fn function(
    function: &Function<'_>,
    ranges: &[LiveRange],
    map: Option<&CodeMap>,
) -> FunctionReport {
    let builder = Builder::new(function, map);
    let (instances, registers) = (&function.instances, function.context.target.registers());
    let runs = instances.runs(&function.steps);
    let mut homes: IdVec<VariableId, Vec<String>> =
        vec![Vec::new(); instances.variables.len()].into();
    function
        .homes()
        .for_each(|(variable, home)| homes[variable].push(home.display(registers).to_string()));
    let mut binds: IdVec<VariableId, Vec<usize>> =
        vec![Vec::new(); instances.variables.len()].into();
    for (inst, variable) in instances.variable_of.iter() {
        variable.iter().for_each(|&variable| binds[variable].push(inst.index()));
    }

    let mut variables = Vec::new();
    for (id, variable) in instances.variables.iter() {
        let own = &ranges[ranges.partition_point(|it| it.variable < id)..];
        let own = &own[..own.partition_point(|it| it.variable == id)];
        let mut report = builder.variable(variable.node, variable.scope);
        for run in &runs[variable.scope] {
            match &homes[id][..] {
                [] => builder.lay_out(run.clone(), own, &binds[id], &mut report),
                homes => builder.push(run.clone(), State::At(homes.join(", ")), &mut report),
            }
        }
        variables.push(report);
    }

    // Variables that the code never mentions are known only from their subprogram's list.
    let metadata = &function.context.file.module.metadata;
    let known: FxHashSet<_> = (instances.variables.values().iter())
        .map(|it| (it.node, instances.scopes[it.scope].inlined_at))
        .collect();
    let scopes: rustc_hash::FxHashMap<_, _> =
        instances.scopes.iter().map(|(id, it)| ((it.node, it.inlined_at), id)).collect();
    for scope in instances.scopes.values() {
        let node = metadata.node(scope.node);
        let listed = node.children(Key::RetainedNodes).chain(node.children(Key::Variables));
        for lost in listed.filter(|it| it.kind() == Kind::LocalVariable) {
            let own = lost.reference(Key::Scope).and_then(|it| scopes.get(&(it, scope.inlined_at)));
            if let Some(&own) = own.filter(|_| !known.contains(&(lost.id(), scope.inlined_at))) {
                let mut report = builder.variable(lost.id(), own);
                runs[own]
                    .iter()
                    .for_each(|run| builder.push(run.clone(), State::Dropped, &mut report));
                variables.push(report);
            }
        }
    }
    variables.retain(|variable| variable.coverage.in_scope > 0);
    FunctionReport { name: function.mir.name.to_string(), variables }
}

struct Builder<'f, 'a> {
    function: &'f Function<'a>,
    /// For each instruction index and the end: the position there, and how much code is before it.
    positions: Vec<u64>,
    amounts: Vec<u64>,
}

impl<'f, 'a> Builder<'f, 'a> {
    fn new(function: &'f Function<'a>, map: Option<&CodeMap>) -> Self {
        let (mut positions, mut amounts) = (Vec::new(), Vec::new());
        let (mut position, mut amount) = (0, 0);
        for (inst, step) in function.steps.iter() {
            let bytes = map.map(|map| map.bytes[inst].clone().unwrap_or_default());
            let is_code = step.role == Role::Code;
            let size = bytes.as_ref().map_or(1, |it| it.len() as u64) * u64::from(is_code);
            position =
                bytes.filter(|_| is_code).map_or(position, |it| position.max(it.start.into()));
            positions.push(position);
            amounts.push(amount);
            (position, amount) = (position + size, amount + size);
        }
        positions.push(position);
        amounts.push(amount);
        Builder { function, positions, amounts }
    }

    fn variable(&self, node: MdId, scope: varloc_core::ScopeId) -> VariableReport {
        let (metadata, scopes) =
            (&self.function.context.file.module.metadata, &self.function.instances.scopes);
        let name =
            |node| metadata.node(node).string(Key::Name).unwrap_or("(unnamed)".into()).into_owned();
        let inlined_from = scopes[scope].inlined_at.and_then(|call| {
            let mut around = std::iter::successors(Some(scope), |&it| scopes[it].parent);
            let callee =
                around.find(|&it| metadata.node(scopes[it].node).kind() == Kind::Subprogram)?;
            Some((name(scopes[callee].node), metadata.location(call)?.line))
        });
        let line = metadata.node(node).uint(Key::Line).unwrap_or(0);
        VariableReport {
            name: name(node),
            line,
            inlined_from,
            coverage: Coverage::default(),
            spans: Vec::new(),
        }
    }

    /// Reports on one run of a variable's scope.
    fn lay_out(
        &self,
        run: Range<usize>,
        ranges: &[LiveRange],
        binds: &[usize],
        report: &mut VariableReport,
    ) {
        let mut inside: Vec<_> = ranges
            .iter()
            .filter(|it| index(it.start) < run.end && run.start < index(it.end))
            .collect();
        inside.sort_by_key(|range| range.start);
        let mut done = run.start;
        for range in inside {
            let insts = index(range.start).max(run.start)..index(range.end).min(run.end);
            self.gap(done..insts.start, ranges, binds, report);
            let location = range.location.display(self.function.context.target.registers());
            let before = report.coverage;
            self.push(insts.clone(), State::At(location.to_string()), report);
            // Fragments share instructions, which count once.
            let new = self.amount(done.max(insts.start)..insts.end);
            report.coverage =
                Coverage { located: before.located + new, in_scope: before.in_scope + new };
            done = done.max(insts.end);
        }
        self.gap(done..run.end, ranges, binds, report);
    }

    fn gap(
        &self,
        insts: Range<usize>,
        ranges: &[LiveRange],
        binds: &[usize],
        report: &mut VariableReport,
    ) {
        if self.amount(insts.clone()) == 0 {
            return;
        }
        let is_code = |&at: &usize| self.function.steps[InstId::new(at)].role == Role::Code;
        let first = insts.clone().find(is_code).unwrap_or(insts.start);
        let ended = ranges.iter().filter(|it| index(it.end) <= first).max_by_key(|it| it.end);
        let bound = binds[..binds.partition_point(|&at| at < first)].last();
        let state = match ended.map(|range| (range.reason, index(range.end))) {
            Some((_, end)) if bound.is_some_and(|&at| at >= end) => State::Dropped,
            Some((End::Overwritten(by), _)) => {
                State::Overwritten { by: self.text(InstId::new(by.index())) }
            }
            Some((End::Join(_), end)) => State::LostAtJoin { block: self.block_number(end) },
            _ if bound.is_some() => State::Dropped,
            _ => State::Unassigned,
        };
        // A bind that starts no range is one without a value.
        let next = binds.get(binds.partition_point(|&at| at < first)).copied();
        let cut = next
            .filter(|&at| at < insts.end && !matches!(state, State::Dropped))
            .unwrap_or(insts.end);
        self.push(insts.start..cut, state, report);
        self.push(cut..insts.end, State::Dropped, report);
    }

    fn push(&self, insts: Range<usize>, state: State, report: &mut VariableReport) {
        let amount = self.amount(insts.clone());
        if amount > 0 {
            report.coverage.in_scope += amount;
            report.coverage.located += if matches!(state, State::At(_)) { amount } else { 0 };
            report.spans.push(Span {
                start: self.positions[insts.start],
                end: self.positions[insts.end],
                state,
            });
        }
    }

    fn amount(&self, insts: Range<usize>) -> u64 {
        self.amounts[insts.end].saturating_sub(self.amounts[insts.start])
    }

    fn block_number(&self, inst: usize) -> u32 {
        let blocks = self.function.mir.blocks.values();
        let at = blocks.partition_point(|block| block.instructions.range().end <= inst);
        blocks.get(at).map_or(0, |block| block.number)
    }

    /// An instruction without the operands that only LLVM cares for.
    fn text(&self, inst: InstId) -> String {
        let instruction = &self.function.mir.instructions[inst];
        let text = &self.function.context.file.text()[instruction.span.range()];
        let tails = [", implicit", ", debug-location", " :: ", " /* CC::al", ", csr_"];
        let end = tails.iter().filter_map(|tail| text.find(tail)).min().unwrap_or(text.len());
        let short =
            text[..end].trim_end_matches(", 14").replace("renamable ", "").replace("killed ", "");
        let metadata = &self.function.context.file.module.metadata;
        match instruction
            .debug_location
            .and_then(|at| metadata.location(at))
            .filter(|at| at.line > 0)
        {
            Some(at) => format!("`{short}` at line {}", at.line),
            None => format!("`{short}`"),
        }
    }
}

/// The report looks only before instructions, so the inside of a call counts as after it.
fn index(position: Position) -> usize {
    position.inst().index() + usize::from(position.is_inside())
}
