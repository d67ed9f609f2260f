//! Gives the variables of a plan their locations, once the watched values have theirs.

use super::plan::{Instance, Part, Parts, Plan};
use super::positions::{self, Located, Tags};
use crate::request::Names;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::{Location, LocationRange, Operand, ScopeId, Source};
use varloc_expr::Fragment;
use varloc_ir::MdId;
use varloc_llvm::mir::Function;
use varloc_machine::facts::{FunctionFacts, VariableFacts};
use varloc_source::{Node, Places, Recomputer};

/// A variable of the source, and where it is.
pub(crate) struct Placed {
    pub(crate) node: MdId,
    pub(crate) scope: ScopeId,
    pub(crate) ranges: Vec<LocationRange>,
}

impl Plan {
    /// Whether a variable stands for a watched value.
    pub(crate) fn is_watch(&self, variable: MdId) -> bool {
        (self.first_watch..self.first_watch + self.watched.len()).contains(&variable.index())
    }
}

pub(crate) fn place(
    plan: &Plan,
    function: &Function<'_>,
    facts: &FunctionFacts,
    tags: &Tags,
    names: &Names,
) -> Vec<Placed> {
    let mut code = positions::find(function, plan, tags, names);
    code.retain(|it| facts.code[it.inst.index()].as_ref().is_some_and(|it| !it.is_empty()));
    let bytes = |it: &Located| {
        facts.code[it.inst.index()].clone().map_or(0..0, |it| it.start.into()..it.end.into())
    };
    let size = code.last().map_or(0, |it| bytes(it).end);
    let watches = facts.variables.values().iter().filter(|it| plan.is_watch(it.node));
    let abi = function.context.target.abi();
    let mut placer = Placer {
        plan,
        places: watches.flat_map(|it| places(plan, it, size, abi.big_endian)).collect(),
        recomputer: Recomputer::new(abi.address_bits, abi.big_endian),
        ranges: Vec::new(),
    };
    let scopes: FxHashMap<_, _> =
        facts.scopes.iter().map(|(id, it)| ((it.node, it.inlined_at), id)).collect();
    let place = |instance: &Instance| {
        let scope = *scopes.get(&(instance.scope, instance.inlined_at))?;
        let whole =
            function.context.module.metadata.variable_bits(instance.node).filter(|&it| it > 0);
        placer.recomputer.takes_entry_values = instance.inlined_at.is_none();
        let (mut open, mut end) = (SmallVec::<[(Part, u64); 2]>::new(), 0);
        let (mut cursor, mut parts) = (0, Parts::new());
        let index = |address| code.partition_point(|it| bytes(it).start < address);
        for located in
            facts.scopes[scope].ranges.iter().flat_map(|it| &code[index(it.start)..index(it.end)])
        {
            let (own, code) =
                (parts_at(instance, located, &mut cursor, &mut parts), bytes(located));
            if end != code.start || !own.iter().eq(open.iter().map(|it| &it.0)) {
                let old = std::mem::take(&mut open);
                let start = |part: &Part| {
                    old.iter()
                        .find(|it| it.0 == *part && end == code.start)
                        .map_or(code.start, |it| it.1)
                };
                open.extend(own.iter().map(|it| (*it, start(it))));
                old.iter()
                    .filter(|it| !open.contains(it))
                    .for_each(|it| placer.add(it.0, it.1..end, whole));
            }
            end = code.end;
        }
        open.iter().for_each(|it| placer.add(it.0, it.1..end, whole));
        Some(Placed { node: instance.node, scope, ranges: std::mem::take(&mut placer.ranges) })
    };
    plan.variables.iter().filter_map(place).collect()
}

/// What a variable is at all of an instruction's positions. `cursor` is the run that was last used.
fn parts_at<'a>(
    instance: &'a Instance,
    located: &Located,
    cursor: &mut usize,
    common: &'a mut Parts,
) -> &'a [Part] {
    let mut each = located.positions.iter().map(|position| {
        let (number, runs) = (position.index() as u32, &instance.runs);
        if !runs[*cursor].0.contains(&number) {
            *cursor = runs.partition_point(|it| it.0.end <= number).min(runs.len() - 1);
        }
        if runs[*cursor].0.contains(&number) { &runs[*cursor].1[..] } else { &[] }
    });
    let first = each.next().unwrap_or_default();
    if located.positions.len() == 1 && located.unsettled.is_empty() {
        return first;
    }
    common.clear();
    common.extend(
        first
            .iter()
            .filter(|it| it.object.is_none_or(|it| !located.unsettled.contains(&it)))
            .copied(),
    );
    each.for_each(|other| common.retain(|it| other.contains(it)));
    common
}

/// Where a watched value is, from the ranges of its variable.
fn places(
    plan: &Plan,
    variable: &VariableFacts,
    size: u64,
    big_endian: bool,
) -> Vec<(Node, Range<u64>, Operand)> {
    let (node, watch) = plan.watched[variable.node.index() - plan.first_watch];
    let homes = variable.homes.iter().map(|it| (0..size, it));
    let all = homes.chain(variable.ranges.iter().map(|it| (it.start..it.end, &it.location)));
    let (mut found, mut pieces) = (Vec::new(), Vec::new());
    for (code, Location { expr, operands }) in all {
        let offset = if watch.is_object { expr.memory_offset() } else { expr.as_offset() };
        let (Some(offset), [operand]) = (offset, &operands[..]) else { continue };
        let operand = operand.clone().plus(offset);
        match expr.fragment() {
            None if operand.bits >= plan.graph.bits(node) => found.push((code, operand)),
            Some(fragment) if u64::from(operand.bits) == fragment.bits => {
                pieces.push((fragment, code, operand))
            }
            _ => {}
        }
    }
    pieces.sort_by_key(|it| (it.0, it.1.start));
    found.extend(join_pieces(&pieces, watch.bits, big_endian));
    let narrow = |(code, mut operand): (_, Operand)| {
        operand.bits = plan.graph.bits(node);
        (node, code, operand)
    };
    found.into_iter().map(narrow).collect()
}

/// The runs in which all the registers of a value that was split have a place.
fn join_pieces(
    pieces: &[(Fragment, Range<u64>, Operand)],
    bits: u32,
    big_endian: bool,
) -> Vec<(Range<u64>, Operand)> {
    let (mut joined, mut end) =
        (vec![(0..u64::MAX, Vec::new()); usize::from(!pieces.is_empty())], 0);
    for own in pieces.chunk_by(|a, b| a.0 == b.0) {
        if own[0].0.offset != end {
            continue;
        }
        end = own[0].0.end();
        let extend = |(code, parts): (Range<u64>, Vec<Operand>)| {
            let later = own[own.partition_point(|it| it.1.end <= code.start)..].iter();
            later.take_while(move |it| it.1.start < code.end).map(move |(_, own, operand)| {
                (
                    own.start.max(code.start)..own.end.min(code.end),
                    [&parts[..], std::slice::from_ref(operand)].concat(),
                )
            })
        };
        joined = joined.into_iter().flat_map(extend).collect();
    }
    let operand = |(code, mut parts): (_, Vec<_>)| {
        if big_endian {
            parts.reverse();
        }
        (code, Operand::new(Source::Parts(parts.into()), bits))
    };
    joined.into_iter().filter(|_| end == u64::from(bits)).map(operand).collect()
}

struct Placer<'a> {
    plan: &'a Plan,
    places: Places,
    recomputer: Recomputer,
    ranges: Vec<LocationRange>,
}

impl Placer<'_> {
    /// `whole` is the size of the variable.
    fn add(&mut self, part: Part, code: Range<u64>, whole: Option<u64>) {
        let (graph, mut start) = (&self.plan.graph, code.start);
        let is_whole = part.fragment.offset == 0 && part.fragment.bits == whole.unwrap_or(u64::MAX);
        while start < code.end {
            let found = match part.is_address {
                true => self.recomputer.memory(graph, &self.places, part.node, start),
                false => self.recomputer.value(graph, &self.places, &[part.node], start),
            };
            let end = found.end.min(code.end);
            for mut location in found.locations {
                if !is_whole {
                    let own = location.expr.fragment();
                    let own = own.map_or(part.fragment, |it| Fragment {
                        offset: part.fragment.offset + it.offset,
                        ..it
                    });
                    location.expr = location.expr.with_fragment(Some(own));
                }
                self.ranges.push(LocationRange { start, end, location });
            }
            start = end;
        }
    }
}
