//! Instruction referencing: debug values that name the def of a value, not a place.
//!
//! Each value that is named gets a label, which its def or its `DBG_PHI`s fill. A debug value that
//! comes before the def reads a second label, which the def then fulfils. So it never gets the
//! value of an earlier trip round a loop.

use super::{Context, DebugValue, Function};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_ir::machine::{InstId, InstrRef, MemoryBase, Operand, StackId};
use varloc_live::{Block, Label, Place};
use varloc_machine::{Assignments, When};
use varloc_target::BitRange;

/// The operand number that stands for an instruction's store.
const MEMORY_OPERAND: u32 = 1_000_000;

/// More than any chain that LLVM makes, and an end to one that is a cycle.
const MAX_SUBSTITUTIONS: usize = 64;

#[derive(Default)]
pub(super) struct References {
    resolved: FxHashMap<InstrRef, Option<Resolved>>,
    values: Vec<Value>,
    /// In order of their instructions.
    defs: Vec<Def>,
    /// The place of each instruction in an order in which a def comes before all that it dominates.
    ranks: Vec<u32>,
    first_label: usize,
}

/// What a reference stands for.
#[derive(Clone, Copy)]
struct Resolved {
    /// An index into [`References::values`].
    value: usize,
    range: BitRange,
    /// Whether the last step to it was from a sub-register of just that size.
    is_subregister: bool,
}

struct Value {
    /// As many as any debug value reads.
    bits: u32,
    /// The instruction that computes it; `None` for a `DBG_PHI`, which comes before its uses.
    def: Option<InstId>,
    is_used_early: bool,
}

/// After `inst`, a value is in a place.
struct Def {
    inst: InstId,
    value: usize,
    place: Place,
}

/// Some bits of a place.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) place: Place,
    pub(super) range: BitRange,
}

impl References {
    /// What a reference in the debug value `inst` stands for.
    pub(super) fn get(&self, reference: InstrRef, inst: InstId) -> Option<Part> {
        let Resolved { value, range, .. } = (*self.resolved.get(&reference)?)?;
        Some(Part { place: self.label(value, self.is_early(value, inst)), range })
    }

    /// Whether a reference may stand for more bits than it has, the rest being zero. LLVM spells
    /// that widening just as it does the taking of a sub-register.
    pub(super) fn may_be_widened(&self, reference: InstrRef) -> bool {
        self.resolved.get(&reference).copied().flatten().is_some_and(|it| it.is_subregister)
    }

    /// The instruction that computes what a reference stands for, unless that is a `DBG_PHI`.
    pub(super) fn def(&self, reference: InstrRef) -> Option<InstId> {
        self.values[(*self.resolved.get(&reference)?)?.value].def
    }

    /// Whether the instruction computes what a reference stands for.
    pub(super) fn is_defined_by(&self, reference: InstrRef, inst: InstId) -> bool {
        let value = self.resolved.get(&reference).copied().flatten();
        self.defs_at(inst).any(|def| Some(def.value) == value.map(|it| it.value))
    }

    /// Has each def leave its value in its label.
    pub(super) fn remember(&self, assignments: &mut Assignments) {
        for def in &self.defs {
            let mut after = assignments.at(When::After(def.inst));
            if self.values[def.value].is_used_early {
                after.fulfil(self.label(def.value, true), def.place);
            }
            after.copy(self.label(def.value, false), def.place);
        }
    }

    fn defs_at(&self, inst: InstId) -> impl Iterator<Item = &Def> {
        let later = &self.defs[self.defs.partition_point(|def| def.inst < inst)..];
        later.iter().take_while(move |def| def.inst == inst)
    }

    fn is_early(&self, value: usize, inst: InstId) -> bool {
        self.values[value].def.is_some_and(|def| self.ranks[inst.index()] < self.ranks[def.index()])
    }

    fn label(&self, value: usize, is_early: bool) -> Place {
        let label = Label::new(self.first_label + 2 * value + usize::from(is_early));
        Place::Label { label, bits: self.values[value].bits as u16 }
    }
}

impl References {
    pub(super) fn find(function: &Function<'_>, first_label: usize) -> References {
        let mut numbered = FxHashMap::<u32, SmallVec<[InstId; 1]>>::default();
        for (inst, instruction) in function.mir.instructions.iter() {
            let number = match instruction.opcode {
                "DBG_PHI" => phi_number(function, inst),
                "IMPLICIT_DEF" => None,
                _ => instruction.debug_instr_number,
            };
            if let Some(number) = number {
                numbered.entry(number).or_default().push(inst);
            }
        }
        if numbered.is_empty() {
            return References::default();
        }
        let substitutions = function.mir.substitutions.iter();
        let mut finder = Finder {
            function,
            numbered,
            substitutions: substitutions.map(|it| (it.from, (it.to, it.subregister))).collect(),
            known: FxHashMap::default(),
            found: References { ranks: ranks(function), first_label, ..References::default() },
        };
        for (inst, variable) in function.variable_of.iter() {
            if let Some(variable) = *variable
                && let Some(value) = DebugValue::read(function.mir, inst)
            {
                finder.note_uses(inst, &value, function.instances.variables[variable].bits);
            }
        }
        finder.found.defs.sort_by_key(|def| def.inst);
        finder.found
    }
}

/// A register, as the bits that its name means.
pub(super) fn register_part(context: &Context<'_>, name: &str) -> Option<Part> {
    let reg = context.register(name)?;
    Some(Part { place: Place::Reg(reg), range: context.target.meant_bits(reg) })
}

fn phi_number(function: &Function<'_>, inst: InstId) -> Option<u32> {
    function.mir.operands(inst).get(1)?.as_immediate()?.try_into().ok()
}

/// Where a `DBG_PHI` finds its value, or where an instruction leaves one of its operands.
fn defined(function: &Function<'_>, inst: InstId, operand: u32) -> Option<Part> {
    let operands = function.mir.operands(inst);
    if function.mir.instructions[inst].opcode == "DBG_PHI" {
        return match *operands {
            [Operand::Register(register), ..] => register_part(function.context, register.name()),
            [Operand::Stack(object), _, Operand::Immediate(bits)] => {
                slot_part(function, object, 0, u64::try_from(bits).ok()? / 8)
            }
            _ => None,
        };
    }
    if operand == MEMORY_OPERAND {
        let store = function.mir.memory_operands(inst).iter().find(|it| it.store)?;
        let MemoryBase::Object(object) = store.base else { return None };
        return slot_part(function, object, store.offset, store.size?);
    }
    let register = operands.get(operand as usize)?.as_register().filter(|it| it.is_def())?;
    register_part(function.context, register.name())
}

fn slot_part(function: &Function<'_>, object: StackId, offset: i64, bytes: u64) -> Option<Part> {
    let start = function.object_offset(object)?.checked_add(offset)?;
    let bytes = u8::try_from(bytes).ok()?;
    function.frame().slot(start..start.checked_add(bytes.into())?)?;
    let place = Place::Stack { offset: start.try_into().ok()?, bytes: bytes.into() };
    Some(Part { place, range: BitRange { offset: 0, bits: u32::from(bytes) * 8 } })
}

/// Numbers the instructions in reverse post-order.
fn ranks(function: &Function<'_>) -> Vec<u32> {
    let blocks = &function.traced.graph.segments;
    let mut ranks = vec![0; blocks.values().last().map_or(0, |it| it.insts.end)];
    let mut next = ranks.len() as u32;
    let mut seen = vec![false; blocks.len()];
    seen[0] = true;
    let mut path = vec![(Block::new(0), blocks[Block::new(0)].successors.iter())];
    while let Some((block, successors)) = path.last_mut() {
        let is_new = |it: &&Block| !std::mem::replace(&mut seen[it.index()], true);
        if let Some(&successor) = successors.rfind(is_new) {
            path.push((successor, blocks[successor].successors.iter()));
            continue;
        }
        for inst in blocks[*block].insts.clone().rev() {
            (ranks[inst], next) = (next, next - 1);
        }
        path.pop();
    }
    ranks
}

struct Finder<'f, 'a> {
    function: &'f Function<'a>,
    /// Duplicating a block gives a number several `DBG_PHI`s.
    numbered: FxHashMap<u32, SmallVec<[InstId; 1]>>,
    /// Where each replaced reference leads, and to which sub-register of that.
    substitutions: FxHashMap<InstrRef, (InstrRef, u32)>,
    /// The value at each end of a chain of substitutions, and the bits that it has.
    known: FxHashMap<InstrRef, Option<(usize, BitRange)>>,
    found: References,
}

impl Finder<'_, '_> {
    fn note_uses(&mut self, inst: InstId, value: &DebugValue<'_>, variable_bits: Option<u64>) {
        for operand in value.operands {
            let &Operand::InstrRef(reference) = operand else { continue };
            let resolved = match self.found.resolved.get(&reference) {
                Some(&resolved) => resolved,
                None => self.resolve(reference),
            };
            self.found.resolved.insert(reference, resolved);
            let Some(Resolved { value: index, range, .. }) = resolved else { continue };
            // To remember more bits than are read would part a value from its narrower copies.
            let expr = self.function.context.module.metadata.expr(value.expression);
            let plain = expr.filter(|expr| expr.as_offset().is_some());
            let read = plain.and_then(|it| it.fragment().map(|part| part.bits).or(variable_bits));
            let read = read.map_or(range.bits, |bits| bits.min(range.bits.into()) as u32);
            let is_early = self.found.is_early(index, inst);
            let value = &mut self.found.values[index];
            value.bits = value.bits.max(range.offset + read.next_power_of_two().max(8));
            value.is_used_early |= is_early;
        }
    }

    fn resolve(&mut self, mut reference: InstrRef) -> Option<Resolved> {
        let mut parts = SmallVec::<[u32; 4]>::new();
        while let Some(&(to, subregister)) = self.substitutions.get(&reference) {
            (parts.len() < MAX_SUBSTITUTIONS).then(|| parts.push(subregister))?;
            reference = to;
        }
        let known =
            self.known.get(&reference).copied().unwrap_or_else(|| self.add_value(reference));
        self.known.insert(reference, known);
        let (value, mut range) = known?;
        let mut is_subregister = false;
        for index in parts.into_iter().rev().filter(|&index| index != 0) {
            let part = self.function.context.target.subregister(index)?;
            let left = range.bits.checked_sub(part.offset).filter(|&left| left > 0)?;
            range = BitRange { offset: range.offset + part.offset, bits: part.bits.min(left) };
            is_subregister = part.offset == 0 && part.bits == range.bits;
        }
        Some(Resolved { value, range, is_subregister })
    }

    fn add_value(&mut self, reference: InstrRef) -> Option<(usize, BitRange)> {
        let insts = self.numbered.get(&reference.instruction)?;
        let parts = insts.iter().map(|&inst| defined(self.function, inst, reference.operand));
        let parts: SmallVec<[Part; 1]> = parts.collect::<Option<_>>()?;
        let range = parts.first()?.range;
        if parts.iter().any(|part| part.range != range) {
            return None;
        }
        let value = self.found.values.len();
        let is_phi = |inst: &InstId| self.function.mir.instructions[*inst].opcode == "DBG_PHI";
        let def = insts.first().copied().filter(|inst| insts.len() == 1 && !is_phi(inst));
        self.found.values.push(Value { bits: 0, def, is_used_early: false });
        let defs = insts.iter().zip(parts);
        self.found.defs.extend(defs.map(|(&inst, part)| Def { inst, value, place: part.place }));
        Some((value, range))
    }
}
