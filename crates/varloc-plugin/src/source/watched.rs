//! Collects the places of a plan's nodes: those of the watched values, and those that need no watch.

use super::plan::Plan;
use super::positions::Tags;
use super::request::Watch;
use crate::expression::Format;
use std::ops::Range;
use varloc_core::{Location, Operand, Source};
use varloc_expr::Fragment;
use varloc_ir::MdId;
use varloc_llvm::mir::Function;
use varloc_machine::facts::{FunctionFacts, VariableFacts};
use varloc_source::{Node, Places};

impl Plan {
    /// Whether a variable stands for a watched value.
    pub(crate) fn is_watch(&self, variable: MdId) -> bool {
        (self.first_watch..self.first_watch + self.watched.len()).contains(&variable.index())
    }
}

pub(super) fn places(
    plan: &Plan,
    function: &Function<'_>,
    facts: &FunctionFacts,
    tags: &Tags<'_>,
    format: Format,
) -> Places {
    let size = facts.code.iter().flatten().last().map_or(0, |it| it.end.into());
    let abi = function.context.target.abi();
    let watches = facts.variables.values().iter().filter(|it| plan.is_watch(it.node));
    let watches = watches.flat_map(|it| of_watch(plan, it, size, abi.big_endian));
    let unpassed = plan.unpassed.iter().filter(|_| function.traced.function.has_entry_values);
    let unpassed = unpassed.map(|it| (it.node, 0..size, it.place.clone()));
    // A linker may drop a global that the machine code no longer names.
    let symbols =
        plan.symbols.iter().filter(|it| format.has_addresses() && tags.globals.contains(&it.1));
    let symbols = symbols
        .map(|&(node, name)| (node, 0..size, Operand::new(Source::Symbol(name), abi.address_bits)));
    watches.chain(unpassed).chain(symbols).collect()
}

/// Where a watched value is, from the ranges of its variable.
fn of_watch(
    plan: &Plan,
    variable: &VariableFacts,
    size: u64,
    big_endian: bool,
) -> Vec<(Node, Range<u64>, Operand)> {
    let watch @ Watch { node, .. } = plan.watched[variable.node.index() - plan.first_watch];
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
