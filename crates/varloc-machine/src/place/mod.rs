//! The third stage: converts ranges of instructions to ranges of addresses.

mod addresses;
mod frame_base;
mod scopes;

use crate::facts::{ArgumentFacts, CallFacts, Callee, FunctionFacts, LabelFacts, VariableFacts};
use crate::{Call, Code, Error, Traced};
use addresses::{Addresses, sorted, without};
use frame_base::FrameBase;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::Range;
use varloc_core::{IdVec, InstId, Location, LocationRange, Operand, Reg, Source, VariableId};
use varloc_live::{Argument, LiveRange, Output};
use varloc_target::Flow;

/// The bytes of a function's instructions, counted from its start.
#[derive(Clone, Debug)]
pub struct CodeMap {
    /// In order, and `None` where the place is not certain. Nothing is claimed of such code.
    pub bytes: IdVec<InstId, Option<Range<u32>>>,
    /// The size of the function.
    pub size: u32,
}

impl CodeMap {
    /// Instructions of these lengths, one after the other.
    pub fn of_lengths(lengths: impl IntoIterator<Item = u32>) -> CodeMap {
        let mut size = 0u32;
        let next = |length| {
            let end = size.saturating_add(length);
            Some(std::mem::replace(&mut size, end)..end)
        };
        CodeMap { bytes: lengths.into_iter().map(next).collect(), size }
    }

    fn check_order(&self) -> Result<(), Error> {
        let mut end = 0;
        for (inst, bytes) in self.bytes.iter() {
            let Some(bytes) = bytes.as_ref().filter(|it| it.start != it.end) else { continue };
            if !(end <= bytes.start && bytes.start < bytes.end && bytes.end <= self.size) {
                return Err(Error::CodeOrder(inst));
            }
            end = bytes.end;
        }
        Ok(())
    }
}

/// Gives addresses to the ranges that [`locate`](crate::locate()) found in this function, and to its
/// scopes, labels and calls.
///
/// # Errors
///
/// If the map has another number of instructions than the function, or is out of order.
pub fn place(traced: &Traced<'_>, output: Output, map: CodeMap) -> Result<FunctionFacts, Error> {
    let (function, code) = (&traced.function, &traced.function.code);
    if map.bytes.len() != code.len() {
        return Err(Error::CodeMap { expected: code.len(), found: map.bytes.len() });
    }
    map.check_order()?;
    let addresses = Addresses::new(function, &map);
    let mut facts =
        FunctionFacts::new(&function.scopes, function.variables.values().iter().copied());
    for (variable, location) in traced.homes() {
        let homes = &mut facts.variables[variable].homes;
        let overlaps = |home: &Location| {
            home.expr.fragment().zip(location.expr.fragment()).is_none_or(|(a, b)| a.overlaps(b))
        };
        if !homes.iter().any(overlaps) {
            homes.push(location);
        }
    }
    let homes = facts.variables.values().iter().flat_map(|it| &it.homes);
    let needs_frame_base =
        homes.chain(output.ranges.iter().map(|it| &it.location)).any(|it| uses_frame(&it.operands))
            || output.arguments.iter().any(|it| uses_frame(std::slice::from_ref(&it.value)));
    let base =
        if needs_frame_base { frame_base::find(traced, &addresses) } else { FrameBase::default() };

    place_ranges(traced, output.ranges, &addresses, &base, &mut facts.variables);
    scopes::place(traced, &addresses, &mut facts.scopes);
    let labels = code.labels().iter().filter_map(|&(inst, node)| {
        Some(LabelFacts {
            node,
            scope: code[inst].scope?,
            offset: map.bytes[inst].as_ref()?.start.into(),
        })
    });
    facts.labels = labels.collect();
    let calls = code.calls().iter();
    facts.calls = calls
        .filter_map(|(inst, call)| call_site(code, *inst, call, &output.arguments, &map))
        .collect();
    facts.has_all_calls = facts.calls.len() == code.calls().len();
    (facts.frame_base, facts.code) = (base.ranges, map.bytes.into_values());
    Ok(facts)
}

impl Traced<'_> {
    /// The locations of the variables that live in the frame throughout.
    pub fn homes(&self) -> impl Iterator<Item = (VariableId, Location)> {
        let abi = self.target.abi();
        self.function.homes.iter().filter_map(|home| {
            let expr = home.expr.clone();
            // What a pointer in the frame leads to may be in any address space.
            if abi.frame_space.is_some() {
                expr.split_address_space()
                    .as_ref()
                    .map_or(&expr, |(plain, _)| plain)
                    .memory_offset()?;
            }
            let offset = self.frame.bytes_of(&self.function.frame.objects[home.object])?.start;
            let address = Operand::new(Source::FrameBase, abi.address_bits);
            Some((home.variable, Location { expr, ..Location::of(address.plus(offset)) }))
        })
    }
}

/// Leaves out of each range the code in which what it reads cannot be had.
fn place_ranges(
    traced: &Traced<'_>,
    ranges: Vec<LiveRange>,
    addresses: &Addresses<'_>,
    base: &FrameBase,
    variables: &mut IdVec<VariableId, VariableFacts>,
) {
    let in_assembly = traced.function.code.iter().filter(|(_, it)| it.uses_stack);
    let in_assembly: Vec<_> = in_assembly.filter_map(|(it, _)| addresses.inside(it)).collect();
    let mut as_scratch = SmallVec::<[(Reg, Vec<Range<u64>>); 2]>::new();
    for (inst, instruction) in traced.function.code.iter() {
        let Some((reg, bytes)) = instruction.scratch.zip(addresses.map.bytes[inst].clone()) else {
            continue;
        };
        let bytes = bytes.start.into()..bytes.end.into();
        match as_scratch.iter_mut().find(|it| it.0 == reg) {
            Some((_, gaps)) => gaps.push(bytes),
            None => as_scratch.push((reg, vec![bytes])),
        }
    }
    for own in ranges.chunk_by(|a, b| a.variable == b.variable) {
        variables[own[0].variable].ranges = Vec::with_capacity(own.len());
    }
    for range in ranges {
        let (bytes, location) = (addresses.of(&range), range.location);
        let needs_frame = !base.gaps.is_empty() && uses_frame(&location.operands);
        let mut gaps = Cow::from(if needs_frame { &base.gaps } else { &addresses.uncertain });
        let mut leave_out = |more: &[Range<u64>]| {
            let later = more[more.partition_point(|it| it.end <= bytes.start)..].iter();
            let within = later.take_while(|it| it.start < bytes.end);
            gaps = sorted(gaps.iter().chain(within).cloned().collect()).into();
        };
        let registers = traced.target.registers();
        let is_scratch = |reg| {
            let set = traced.target.scratch_registers();
            set.is_none_or(|set| registers.units(reg).iter().any(|&unit| set.contains(unit)))
        };
        if !in_assembly.is_empty() && reads_register(&location.operands, &is_scratch) {
            leave_out(&in_assembly);
        }
        for (scratch, code) in &as_scratch {
            if reads_register(&location.operands, &|reg| registers.overlap(reg, *scratch)) {
                leave_out(code);
            }
        }
        let placed = &mut variables[range.variable].ranges;
        if gaps.is_empty() && !bytes.is_empty() {
            placed.push(LocationRange { start: bytes.start, end: bytes.end, location });
        } else {
            placed.extend(around(&gaps, bytes, location));
        }
    }
    for variable in
        variables.values_mut().iter_mut().filter(|it| base.hides_homes && !it.homes.is_empty())
    {
        let homes = variable.homes.drain(..);
        variable.ranges =
            homes.flat_map(|it| around(&base.gaps, 0..addresses.map.size.into(), it)).collect();
    }
}

/// A location over these bytes, but for the gaps.
fn around(
    gaps: &[Range<u64>],
    bytes: Range<u64>,
    location: Location,
) -> impl Iterator<Item = LocationRange> {
    without(bytes, gaps).map(move |Range { start, end }| LocationRange {
        start,
        end,
        location: location.clone(),
    })
}

fn call_site(
    code: &Code<'_>,
    inst: InstId,
    call: &Call<'_>,
    values: &[Argument],
    map: &CodeMap,
) -> Option<CallFacts> {
    let bytes = map.bytes[inst].clone()?;
    let first = values.partition_point(|it| it.inst.index() < inst.index());
    let value_of = |register| {
        let mut own = values[first..].iter().take_while(|it| it.inst.index() == inst.index());
        own.find(|it| it.register == register).map(|it| Location::of(it.value.clone()))
    };
    let argument = |&register| Some(ArgumentFacts { register, value: value_of(register)? });
    Some(CallFacts {
        code: bytes.start.into()..bytes.end.into(),
        is_tail: code[inst].flow == Flow::TailCall,
        callee: match &call.callee {
            Some(name) => Callee::Named(name.clone().into_owned()),
            None => Callee::Computed(call.target.and_then(value_of)),
        },
        arguments: call.arguments.iter().filter_map(argument).collect(),
    })
}

fn reads_register(operands: &[Operand], is_one: &impl Fn(Reg) -> bool) -> bool {
    operands.iter().any(|it| it.reads(&|it| matches!(*it, Source::Register(reg) if is_one(reg))))
}

fn uses_frame(operands: &[Operand]) -> bool {
    operands.iter().any(|it| it.reads(&|it| matches!(it, Source::Frame(_) | Source::FrameBase)))
}
