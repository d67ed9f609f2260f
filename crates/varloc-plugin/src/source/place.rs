//! Gives the variables of a plan their locations, once the watched values have theirs.

use super::arguments::Slot;
use super::causes::Explainer;
use super::objects::Object;
use super::plan::{Plan, Runs};
use super::positions::{self, Located, Tags};
use super::reader::{Form, Part, Parts};
use super::watched;
use crate::expression::Format;
use crate::request::Names;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;
use varloc_core::{InstId, Location, LocationRange, Operand, RegisterFile, ScopeId, Source};
use varloc_dwarf::causes::Cause;
use varloc_expr::Fragment;
use varloc_ir::MdId;
use varloc_llvm::mir::Function;
use varloc_machine::facts::FunctionFacts;
use varloc_source::{Node, Places, Recomputer};

#[derive(Default)]
pub(crate) struct Placed {
    /// What implicit pointers point into. They name one by its position.
    pub(crate) objects: Vec<PlacedObject>,
    pub(crate) variables: Vec<PlacedVariable>,
    /// By the first address of each call.
    pub(crate) arguments: FxHashMap<u64, Vec<PlacedArgument>>,
}

pub(crate) struct PlacedObject {
    pub(crate) bytes: u32,
    pub(crate) ranges: Vec<LocationRange>,
}

pub(crate) struct PlacedVariable {
    pub(crate) node: MdId,
    pub(crate) scope: ScopeId,
    pub(crate) ranges: Vec<LocationRange>,
    pub(crate) causes: Vec<Cause>,
}

/// What a register holds as a call begins.
pub(crate) struct PlacedArgument {
    pub(crate) dwarf_number: u16,
    pub(crate) bits: u32,
    pub(crate) value: Location,
}

pub(crate) fn place(
    plan: &Plan,
    function: &Function<'_>,
    facts: &FunctionFacts,
    tags: &Tags<'_>,
    names: &Names,
    format: Format,
) -> Placed {
    let mut code = positions::find(function, plan, tags, names);
    code.retain(|it| facts.code[it.inst.index()].as_ref().is_some_and(|it| !it.is_empty()));
    let (abi, metadata) = (function.context.target.abi(), &function.context.module.metadata);
    let mut placer = Placer {
        plan,
        facts,
        code: &code,
        places: watched::places(plan, function, facts, tags, format),
        recomputer: Recomputer::new(abi.address_bits, abi.big_endian),
        address_bits: abi.address_bits,
        has_pointers: format.has_extensions(),
        ranges: Vec::new(),
        wanted: BTreeMap::new(),
    };
    placer.recomputer.takes_floats = format.has_extensions() && format.version >= 5;
    let mut placed = Placed::default();
    let scopes: FxHashMap<_, _> =
        facts.scopes.iter().map(|(id, it)| ((it.node, it.inlined_at), id)).collect();
    let mut instances = Vec::new();
    for instance in &plan.variables {
        let Some(&scope) = scopes.get(&(instance.scope, instance.inlined_at)) else { continue };
        placer.recomputer.takes_entry_values = instance.inlined_at.is_none();
        let whole = metadata.variable_bits(instance.node).filter(|&it| it > 0);
        let within = if instance.runs.is_empty() { &[][..] } else { &facts.scopes[scope].ranges };
        let (ranges, causes) = (placer.ranges(&instance.runs, within, whole), Vec::new());
        placed.variables.push(PlacedVariable { node: instance.node, scope, ranges, causes });
        instances.push(instance);
    }
    placer.recomputer.takes_entry_values = false;
    placer.add_objects(&mut placed);
    let bytes = code.iter().map(|it| placer.bytes(it.inst)).collect();
    let explainer = Explainer { function, code: &code, bytes, places: &placer.places };
    for (variable, instance) in placed.variables.iter_mut().zip(instances) {
        let located = joined(variable.ranges.iter().map(|it| it.start..it.end));
        variable.causes =
            explainer.causes(instance, &facts.scopes[variable.scope].ranges, &located);
    }
    for located in code.iter().filter(|it| it.is_call) {
        let scope = function.code()[located.inst].scope;
        placer.recomputer.takes_entry_values =
            scope.is_some_and(|it| facts.scopes[it].inlined_at.is_none());
        let arguments = placer.arguments(located, tags, function.context.target.registers());
        placed
            .arguments
            .extend((!arguments.is_empty()).then(|| (placer.bytes(located.inst).start, arguments)));
    }
    placed
}

/// What a variable is at all of an instruction's positions. `cursor` is the run that was last used.
fn parts_at<'a>(
    runs: &'a Runs,
    located: &Located,
    cursor: &mut usize,
    common: &'a mut Parts,
) -> &'a [Part] {
    let mut each = located.positions.iter().map(|position| {
        let number = position.index() as u32;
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
    each.for_each(|other| common.retain(|it| it.meet(other)));
    common
}

/// Ranges in order, with those that touch joined.
fn joined(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut all: Vec<_> = ranges.into_iter().collect();
    all.sort_unstable_by_key(|it| it.start);
    all.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = last.end.max(if touches { next.end } else { 0 });
        touches
    });
    all
}

struct Placer<'a> {
    plan: &'a Plan,
    facts: &'a FunctionFacts,
    code: &'a [Located],
    places: Places,
    recomputer: Recomputer,
    address_bits: u32,
    has_pointers: bool,
    ranges: Vec<LocationRange>,
    /// The code in which an implicit pointer leads to each object.
    wanted: BTreeMap<Object, Vec<Range<u64>>>,
}

impl Placer<'_> {
    fn bytes(&self, inst: InstId) -> Range<u64> {
        self.facts.code[inst.index()].clone().map_or(0..0, |it| it.start.into()..it.end.into())
    }

    /// `whole` is the size of the variable.
    fn ranges(
        &mut self,
        runs: &Runs,
        within: &[Range<u64>],
        whole: Option<u64>,
    ) -> Vec<LocationRange> {
        let (mut open, mut end) = (SmallVec::<[(Part, u64); 2]>::new(), 0);
        let (mut cursor, mut parts, all) = (0, Parts::new(), self.code);
        for range in within {
            let [first, last] = [range.start, range.end]
                .map(|at| all.partition_point(|it| self.bytes(it.inst).start < at));
            for located in &all[first..last] {
                let (own, code) =
                    (parts_at(runs, located, &mut cursor, &mut parts), self.bytes(located.inst));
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
                        .for_each(|it| self.add(it.0, it.1..end, whole));
                }
                end = code.end;
            }
        }
        open.iter().for_each(|it| self.add(it.0, it.1..end, whole));
        std::mem::take(&mut self.ranges)
    }

    fn add(&mut self, part: Part, code: Range<u64>, whole: Option<u64>) {
        let (graph, mut start) = (&self.plan.graph, code.start);
        let is_whole = part.fragment.offset == 0 && part.fragment.bits == whole.unwrap_or(u64::MAX);
        let nodes: SmallVec<[Node; 2]> = part.nodes().collect();
        while start < code.end {
            let found = match part.form {
                Form::Address => self.recomputer.memory(graph, &self.places, part.node, start),
                Form::Value => self.recomputer.value(graph, &self.places, &nodes, start),
                Form::Pointer(_) if !self.has_pointers => return,
                Form::Pointer(object) => {
                    self.wanted.entry(object).or_default().push(code.clone());
                    let pointer =
                        Operand::new(Source::Variable(object.index() as u32), self.address_bits);
                    let location = Location::of(
                        pointer.plus(graph.as_constant(part.node).unwrap_or(0) as i64),
                    );
                    varloc_source::Found { locations: [location].into(), end: code.end }
                }
            };
            let end = found.end.min(code.end);
            for mut location in found.locations {
                if !is_whole {
                    let own =
                        location.expr.fragment().unwrap_or(Fragment { offset: 0, ..part.fragment });
                    let Some(room) =
                        part.fragment.bits.checked_sub(own.offset).filter(|&it| it > 0)
                    else {
                        continue;
                    };
                    let own = Fragment {
                        offset: part.fragment.offset + own.offset,
                        bits: own.bits.min(room),
                    };
                    location.expr = location.expr.with_fragment(Some(own));
                }
                self.ranges.push(LocationRange { start, end, location });
            }
            start = end;
        }
    }

    /// Places what implicit pointers lead to, and keeps each pointer only where some of that is known.
    fn add_objects(&mut self, placed: &mut Placed) {
        let mut known = FxHashMap::default();
        for (object, code) in std::mem::take(&mut self.wanted) {
            let Some(&(bytes, ref runs)) =
                self.plan.objects.get(&object).filter(|it| !it.1.is_empty())
            else {
                continue;
            };
            let ranges = self.ranges(runs, &joined(code), Some(u64::from(bytes) * 8));
            known.insert(
                object.index() as u32,
                (placed.objects.len() as u32, joined(ranges.iter().map(|it| it.start..it.end))),
            );
            placed.objects.extend((!ranges.is_empty()).then_some(PlacedObject { bytes, ranges }));
        }
        for PlacedVariable { ranges, .. } in &mut placed.variables {
            let target = |it: &LocationRange| match it.location.operands.first()?.source {
                Source::Variable(object) => Some(object),
                _ => None,
            };
            let pointers: Vec<_> = ranges.extract_if(.., |it| target(it).is_some()).collect();
            for mut pointer in pointers {
                let Some((number, code)) = target(&pointer).and_then(|it| known.get(&it)) else {
                    continue;
                };
                pointer.location.operands[0].source = Source::Variable(*number);
                let later = code[code.partition_point(|it| it.end <= pointer.start)..].iter();
                ranges.extend(later.take_while(|it| it.start < pointer.end).map(|it| {
                    LocationRange {
                        start: it.start.max(pointer.start),
                        end: it.end.min(pointer.end),
                        location: pointer.location.clone(),
                    }
                }));
            }
        }
    }

    /// What a call passes, in terms that hold while the callee runs.
    fn arguments(
        &mut self,
        call: &Located,
        tags: &Tags<'_>,
        registers: &RegisterFile,
    ) -> Vec<PlacedArgument> {
        let (plan, inside) = (self.plan, self.bytes(call.inst).end - 1);
        let mut each = call.positions.iter().map(|&it| &plan.positions[it].passed);
        let Some(first) = each.next() else { return Vec::new() };
        let argument = |&(slot, node): &(Slot, Node)| {
            let dwarf_number = match slot {
                Slot::Unpassed(number) => number,
                Slot::Argument(number) => {
                    let register =
                        registers.find(tags.argument_registers.get(&(call.inst, number))?)?;
                    registers
                        .dwarf_parts(register)
                        .filter(|it| it.len() == 1 && it[0].offset == 0)?[0]
                        .number
                }
            };
            let mut found =
                self.recomputer.value(&plan.graph, &self.places, &[node], inside).locations;
            let value = found.pop().filter(|it| it.expr.fragment().is_none())?;
            Some(PlacedArgument { dwarf_number, bits: plan.graph.bits(node), value })
        };
        first
            .iter()
            .filter(|it| each.clone().all(|other| other.contains(it)))
            .filter_map(argument)
            .collect()
    }
}
