//! Cuts each variable's scope into spans with and without a location: its lane in the report.

use crate::gaps::Gaps;
use crate::inlined::Inlined;
use crate::listing::{Listing, Sizes};
use crate::model::{Coverage, FunctionReport, Gap, LocationKind, Span, State, Variable};
use crate::sources::Files;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ops::Range;
use varloc_core::{IdVec, Location, Operand, RegisterFile, ScopeId, Source, VariableId};
use varloc_ir::{Key, Kind, MdId, Node};
use varloc_live::{LiveRange, Options};
use varloc_llvm::Error;
use varloc_llvm::mir::Function;
use varloc_machine::CodeMap;

pub(crate) fn function(
    function: &Function<'_>,
    map: Option<&CodeMap>,
    files: &Files,
) -> Result<FunctionReport, Error> {
    let (instances, metadata) = (&function.instances, &function.context.module.metadata);
    let assignments = function.assignments();
    let ranges = function.locate(&assignments, &Options::default())?.ranges;
    let mut everywhere = Options::default();
    everywhere.prune_by_scope = false;
    let unpruned = function.locate(&assignments, &everywhere)?.ranges;

    let inlined = Inlined::new(function, files);
    let listing = Listing::new(function, map, files, &inlined);
    let sizes = Sizes::new(&listing.instructions);
    let mut gaps = Gaps::new(function, &listing);
    let runs = instances.scopes.runs(function.code());
    let runs_of = |scope: ScopeId| {
        runs[scope].iter().map(|run| listing.indices(run)).filter(|run| !run.is_empty())
    };
    let lane = |node, scope: ScopeId, spans: Vec<Span>| {
        let node = metadata.node(node);
        let coverage = |span: &Span| {
            let size = sizes.of(span.start..span.end);
            let is_located = matches!(span.state, State::Located { .. });
            Coverage { located: if is_located { size } else { 0 }, in_scope: size }
        };
        Variable {
            name: name(node),
            declared: files.declaration(node),
            parameter: node.uint(Key::Arg).filter(|&number| number > 0),
            inlined: inlined.call_at(instances.scopes[scope].inlined_at),
            coverage: spans.iter().map(coverage).sum(),
            against: None,
            passes: None,
            spans,
        }
    };

    let mut homes: IdVec<VariableId, _> = vec![Vec::new(); instances.variables.len()].into();
    function.traced.homes().for_each(|(variable, home)| homes[variable].push(home));
    let mut binds: IdVec<VariableId, _> = vec![Vec::new(); instances.variables.len()].into();
    for (inst, variable) in function.variable_of.iter() {
        variable.iter().for_each(|&variable| binds[variable].push(inst));
    }

    let mut variables = Vec::new();
    for (id, variable) in instances.variables.iter() {
        let pieces: Vec<_> = match &homes[id][..] {
            [] => of(&ranges, id).iter().map(|it| (listing.covered(it), &it.location)).collect(),
            homes => homes.iter().map(|home| (0..listing.instructions.len(), home)).collect(),
        };
        let registers = function.context.target.registers();
        let (mut spans, missing) = lay_out(runs_of(variable.scope), &pieces, registers);
        let explained = gaps.explain(&missing, &binds[id], of(&unpruned, id));
        spans.extend(explained.into_iter().map(|(run, reason)| gap(run, reason)));
        spans.sort_by_key(|span| span.start);
        variables.push(lane(variable.node, variable.scope, spans));
    }
    for (node, scope, has_code) in unmentioned(function) {
        let runs = runs_of(scope).filter(|_| has_code);
        let spans = runs.map(|run| gap(run, Gap::Dropped { instruction: None }));
        variables.push(lane(node, scope, spans.collect()));
    }

    let subprogram = function.mir.subprogram.map(|it| metadata.node(it));
    let report = FunctionReport {
        name: function.mir.name.to_string(),
        source_name: subprogram.map(name).unwrap_or_default(),
        declared: subprogram.map(|it| files.declaration(it)).unwrap_or_default(),
        qualified_name: subprogram.map(qualified_name).unwrap_or_default(),
        blocks: gaps.blocks(),
        instructions: listing.instructions,
        inlined: inlined.calls,
        variables,
        ..FunctionReport::default()
    };
    Ok(report.finish())
}

/// A function's name, after those of the namespaces and types around it.
pub(crate) fn qualified_name(subprogram: Node<'_>) -> String {
    const MAX_DEPTH: usize = 64;
    let around = std::iter::successors(Some(subprogram), |it| it.child(Key::Scope)).take(MAX_DEPTH);
    let mut names: Vec<_> = around.map(name).filter(|it| !it.is_empty()).collect();
    names.reverse();
    names.join("::")
}

fn name(node: Node<'_>) -> String {
    node.string(Key::Name).unwrap_or_default().into_owned()
}

fn gap(run: Range<usize>, reason: Gap) -> Span {
    Span::new(run, State::Missing(reason))
}

fn of(ranges: &[LiveRange], variable: VariableId) -> &[LiveRange] {
    let own = &ranges[ranges.partition_point(|it| it.variable < variable)..];
    &own[..own.partition_point(|it| it.variable == variable)]
}

/// Cuts a scope wherever a piece of the variable starts or ends. Returns the spans that have a
/// location, and the runs that have none.
fn lay_out(
    scope: impl Iterator<Item = Range<usize>>,
    pieces: &[(Range<usize>, &Location)],
    registers: &RegisterFile,
) -> (Vec<Span>, Vec<Range<usize>>) {
    let edges = pieces.iter().enumerate().filter(|(_, (run, _))| !run.is_empty());
    let mut edges: Vec<_> =
        edges.flat_map(|(piece, (run, _))| [(run.start, piece), (run.end, piece)]).collect();
    edges.sort_unstable();
    let mut edges = edges.into_iter().peekable();
    let mut open = BTreeSet::new();
    let (mut spans, mut missing) = (Vec::<Span>::new(), Vec::new());
    for Range { mut start, end } in scope {
        while start < end {
            while let Some((_, piece)) = edges.next_if(|&(at, _)| at <= start) {
                if !open.remove(&piece) {
                    open.insert(piece);
                }
            }
            let cut = edges.peek().map_or(end, |&(at, _)| end.min(at));
            let locations: Vec<_> = open.iter().map(|&piece| pieces[piece].1).collect();
            match (located(&locations, registers), spans.last_mut()) {
                (None, _) => missing.push(start..cut),
                (Some(state), Some(last)) if last.end == start && last.state == state => {
                    last.end = cut;
                }
                (Some(state), _) => spans.push(Span::new(start..cut, state)),
            }
            start = cut;
        }
    }
    (spans, missing)
}

fn located(pieces: &[&Location], registers: &RegisterFile) -> Option<State> {
    let first = pieces.first()?;
    let kind = match &first.operands[..] {
        _ if pieces.iter().any(|it| it.operands.iter().any(Operand::is_entry_value)) => {
            LocationKind::EntryValue
        }
        _ if first.expr.fragment().is_some() => LocationKind::Pieces,
        _ if first.expr.split_address_space().is_some() => LocationKind::Memory,
        _ if first.expr.memory_offset().is_some() => LocationKind::Memory,
        [operand] if first.expr.ops().is_empty() && operand.addend == 0 => match operand.source {
            Source::Register(_) => LocationKind::Register,
            Source::Frame(_) => LocationKind::Memory,
            Source::Constant(_) | Source::WideConstant(_) => LocationKind::Constant,
            Source::Parts(_) => LocationKind::Pieces,
            _ => LocationKind::Computed,
        },
        _ => LocationKind::Computed,
    };
    let texts: Vec<_> = pieces.iter().map(|it| it.display(registers).to_string()).collect();
    Some(State::Located { kind, location: texts.join("; ") })
}

/// The variables that only their subprogram's list has, each with its scope and `true`; or, if no
/// code is left of that scope, with the subprogram's and `false`.
fn unmentioned(function: &Function<'_>) -> Vec<(MdId, ScopeId, bool)> {
    let (instances, metadata) = (&function.instances, &function.context.module.metadata);
    let mut known: FxHashSet<_> = (instances.variables.values().iter())
        .map(|it| (it.node, instances.scopes[it.scope].inlined_at))
        .collect();
    let scopes: FxHashMap<_, _> =
        instances.scopes.iter().map(|(id, it)| ((it.node, it.inlined_at), id)).collect();
    let mut found = Vec::new();
    for (id, scope) in instances.scopes.iter() {
        let node = metadata.node(scope.node);
        let listed = node.children(Key::RetainedNodes).chain(node.children(Key::Variables));
        for lost in listed.filter(|it| it.kind() == Kind::LocalVariable) {
            // A change of file inside a block is no scope of its own.
            let own = std::iter::successors(lost.child(Key::Scope), |it| it.child(Key::Scope))
                .take(metadata.len())
                .find(|it| it.kind() != Kind::LexicalBlockFile)
                .and_then(|it| scopes.get(&(it.id(), scope.inlined_at)));
            if known.insert((lost.id(), scope.inlined_at)) {
                found.push((lost.id(), own.copied().unwrap_or(id), own.is_some()));
            }
        }
    }
    found
}
