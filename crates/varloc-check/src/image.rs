//! Lays a module out in the address space. Both modules get the same address for the same global or
//! alloca, whatever a pass has removed.

use crate::compute::Evaluator;
use crate::memory::{Byte, Endian, GLOBALS, Global, STACK, Statics};
use crate::value::{Scalar, digest, mask};
use crate::variables::variable_digest;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use varloc_ir::ssa::{Body, Constant, InstId, Op, Program, ValueId};
use varloc_ir::{Kind, Node};

/// How deep calls may nest.
pub(crate) const MAX_DEPTH: u64 = 32;
pub(crate) const FRAME_SIZE: u64 = (STACK.end - STACK.start) / MAX_DEPTH;

/// The room for an alloca whose size is not constant.
const DYNAMIC_SIZE: u64 = 1 << 16;

/// The room for a global that is declared without a size.
const UNSIZED_GLOBAL: u64 = 1 << 12;

pub(crate) struct Image<'p> {
    pub(crate) program: &'p Program<'p>,
    pub(crate) endian: Endian,
    pub(crate) address_bits: u32,
    pub(crate) statics: Statics,
    /// The address of each of the module's globals that there was room for.
    pub(crate) globals: Vec<Option<u64>>,
    pub(crate) functions: Vec<Option<u64>>,
    /// Each function's allocas, by its index in the module.
    pub(crate) frames: FxHashMap<usize, FxHashMap<InstId, Slot>>,
    /// The tuples that could be a `!range`, by number.
    tuples: FxHashMap<u32, Vec<Interval>>,
}

/// The integers from `low` up to `high`, which may wrap.
pub(crate) struct Interval {
    pub(crate) low: u128,
    high: u128,
}

impl Interval {
    pub(crate) fn holds(&self, value: Scalar, width: u32) -> bool {
        let from_low = |bits: u128| bits.wrapping_sub(self.low) & mask(width);
        from_low(value.bits) < from_low(self.high)
    }
}

/// An alloca's place in its frame.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

pub(crate) fn load<'p>(programs: [&'p Program<'p>; 2]) -> [Image<'p>; 2] {
    let mut sizes = BTreeMap::<&str, u64>::new();
    for program in programs {
        let globals = program.module.globals.iter().enumerate();
        let globals = globals.map(|(index, it)| (&*it.name, global_size(program, index)));
        for (name, size) in globals.chain(program.module.functions.iter().map(|it| (&*it.name, 0)))
        {
            sizes.entry(name).and_modify(|it| *it = size.max(*it)).or_insert(size);
        }
    }
    let mut next = GLOBALS.start;
    let place = |(name, size): (&'p str, u64)| {
        let end = next.checked_add(room(size)).filter(|&end| end <= GLOBALS.end)?;
        Some((name, std::mem::replace(&mut next, end)))
    };
    let addresses: FxHashMap<_, _> = sizes.into_iter().filter_map(place).collect();
    let [mut before, mut after] = programs.map(|program| Image::new(program, &addresses));

    let mut placed = FxHashMap::default();
    for body in &before.program.bodies {
        let allocas = place_allocas(before.program, body, &[]);
        before.frames.insert(body.function(), allocas.iter().map(|it| (it.id, it.slot)).collect());
        placed.insert(before.name(body), allocas);
    }
    for body in &after.program.bodies {
        let earlier = placed.get(after.name(body)).map_or(&[][..], Vec::as_slice);
        let allocas = place_allocas(after.program, body, earlier);
        after.frames.insert(body.function(), allocas.iter().map(|it| (it.id, it.slot)).collect());
    }
    [before, after]
}

/// The distance to the next object, which is aligned and leaves a gap.
fn room(size: u64) -> u64 {
    (size.min(u32::MAX.into()) + 1).next_multiple_of(4096)
}

fn global_size(program: &Program, index: usize) -> u64 {
    let variable = program.variables.get(index);
    let layout = variable.and_then(|it| program.layout.of(&program.types, it.ty));
    layout.map(|it| it.size).filter(|&size| size > 0).unwrap_or(UNSIZED_GLOBAL)
}

impl<'p> Image<'p> {
    fn new(program: &'p Program<'p>, addresses: &FxHashMap<&str, u64>) -> Self {
        let address = |name: &str| addresses.get(name).copied();
        let image = Image {
            program,
            endian: if program.layout.is_big_endian() { Endian::Big } else { Endian::Little },
            address_bits: program.layout.pointer_bits(0),
            statics: Statics::default(),
            globals: program.module.globals.iter().map(|it| address(&it.name)).collect(),
            functions: program.module.functions.iter().map(|it| address(&it.name)).collect(),
            frames: FxHashMap::default(),
            tuples: program.module.metadata.nodes().filter_map(intervals).collect(),
        };
        let mut statics = Statics::default();
        for (index, (variable, address)) in program.variables.iter().zip(&image.globals).enumerate()
        {
            let Some(address) = *address else { continue };
            let global = Global {
                size: global_size(program, index),
                is_constant: variable.is_constant,
                is_initialized: variable.initializer.is_some(),
            };
            statics.objects.insert(address, global);
            if let Some(initializer) = variable.initializer {
                image.initialize(&mut statics.bytes, address, initializer);
            }
        }
        Image { statics, ..image }
    }

    pub(crate) fn name(&self, body: &Body) -> &'p str {
        &self.program.module.functions[body.function()].name
    }

    /// The `!range` among an instruction's attachments; empty if there is none.
    pub(crate) fn ranges(&self, attachments: &str) -> &[Interval] {
        let number = attachments
            .split_once("!range")
            .and_then(|(_, rest)| rest.split(',').next()?.trim().strip_prefix('!')?.parse().ok());
        number.and_then(|it| self.tuples.get(&it)).map_or(&[], Vec::as_slice)
    }

    /// Writes a constant. A part that cannot be computed is poison, so its use proves nothing.
    fn initialize(&self, bytes: &mut FxHashMap<u64, Byte>, address: u64, value: ValueId) {
        let body = &self.program.constants;
        let (evaluator, ty) = (Evaluator { image: self, body }, body.ty(value));
        match body.as_constant(value) {
            None | Some(Constant::Zero | Constant::Null | Constant::Undef | Constant::Poison) => {}
            Some(Constant::String(text)) => {
                let text = text.bytes();
                let content = text.iter().map(|&it| Byte::of(Scalar::new(it.into()), 0));
                bytes.extend((address..).zip(content));
            }
            Some(Constant::Aggregate(parts)) => {
                for (index, &part) in parts.iter().enumerate() {
                    if let Ok(offset) = evaluator.offset_of(ty, index) {
                        self.initialize(bytes, address.wrapping_add(offset), part);
                    }
                }
            }
            Some(_) => {
                let value = evaluator.constant(value).unwrap_or(Scalar::POISON.into());
                for (index, leaf) in evaluator.leaves(ty).unwrap_or_default().iter().enumerate() {
                    let content = self.endian.split(value.part(index).scalar(), leaf.width);
                    bytes.extend((address.wrapping_add(leaf.offset)..).zip(content));
                }
            }
        }
    }
}

fn intervals(node: Node) -> Option<(u32, Vec<Interval>)> {
    let interval = |[low, high]: &[varloc_ir::Value; 2]| {
        Some(Interval { low: low.as_int()? as u128, high: high.as_int()? as u128 })
    };
    let number = node.number().filter(|_| node.kind() == Kind::Tuple)?;
    Some((number, node.elements().as_chunks().0.iter().map(interval).collect::<Option<_>>()?))
}

struct Alloca {
    id: InstId,
    slot: Slot,
    /// Digests of its name, its variables and the places that use it.
    traits: FxHashSet<u64>,
}

/// Gives each alloca the slot of the earlier one of its size that is most like it, or a new one.
fn place_allocas(program: &Program, body: &Body, earlier: &[Alloca]) -> Vec<Alloca> {
    let mut free: Vec<_> = earlier.iter().collect();
    let mut next = earlier.last().map_or(0, |it| it.slot.offset + room(it.slot.size));
    let place = |id| {
        let Op::Alloca { element, .. } = body.inst(id).op else { return None };
        let each = program.layout.of(&program.types, element)?.size;
        let count = body.inst(id).operands.first().map_or(Some(1), |&it| body.as_int(it));
        let size = count.map_or(Some(DYNAMIC_SIZE), |it| each.checked_mul(it.try_into().ok()?))?;
        let traits = traits(program, body, body.result(id));
        let fitting = free.iter().enumerate().filter(|(_, it)| it.slot.size == size);
        let best = fitting.rev().max_by_key(|(_, it)| it.traits.intersection(&traits).count());
        let slot = match best {
            Some((index, _)) => free.remove(index).slot,
            None => {
                let end = Some(next + room(size)).filter(|&end| end <= FRAME_SIZE)?;
                Slot { offset: std::mem::replace(&mut next, end), size }
            }
        };
        Some(Alloca { id, slot, traits })
    };
    body.all_insts().filter_map(place).collect()
}

fn traits(program: &Program, body: &Body, alloca: ValueId) -> FxHashSet<u64> {
    let metadata = &program.module.metadata;
    let name = Some(body.name(alloca)).filter(|name| name.parse::<u32>().is_err()).map(digest);
    let places = body.users(alloca).filter_map(|it| metadata.location(body.location(it)?));
    let records = body.debug_uses(alloca).iter().map(|&it| body.record(it));
    let variables = records.map(|record| variable_digest(metadata, record));
    places.map(|it| digest((it.line, it.column))).chain(variables).chain(name).collect()
}
