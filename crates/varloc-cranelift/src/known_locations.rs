//! Collects the locations at which a value is certain to be. `value_locations` tracks each value
//! onwards from these.
//!
//! Cranelift's value label ranges are wrong at their ends: a range continues over the moves that
//! overwrite its register, over the epilogue and over cold blocks. It is right where the code of an
//! instruction starts, unless that is a jump, since the moves for its edge come before it.

use crate::classes::{edges, passed};
use crate::code::{Code, Instruction};
use crate::compile::Compiled;
use crate::target;
use crate::values::Values;
use cranelift_codegen::LabelValueLoc;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Opcode, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_live::Block;
use varloc_target::{Disassembler, Effect, Storage};

/// How far a value is followed backwards, over the allocator's moves, towards its definition.
const MAX_STEPS_BACK: usize = 48;

/// The fact that a place holds a value just before an instruction runs.
#[derive(Clone, Copy)]
pub(crate) struct KnownLocation {
    pub(crate) instruction: usize,
    pub(crate) value: Value,
    pub(crate) place: Storage,
    pub(crate) bits: u32,
}

/// A compiled function with its decoded code, its values and its target.
pub(crate) struct DecodedFunction<'a> {
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) classes: &'a Values,
    pub(crate) target: &'a dyn Disassembler,
}

/// The known locations in the order of the code. `use_ranges` adds those from Cranelift's value
/// label ranges, which only the backtracking allocator gets right.
pub(crate) fn known_locations(
    function: &DecodedFunction<'_>,
    use_ranges: bool,
) -> Vec<KnownLocation> {
    let mut known = function.by_convention();
    if use_ranges {
        known.extend(function.by_ranges());
        known.extend(function.of_jump_arguments(&known));
    }
    // A value in the low bits of a wider one has to be bound after that, to be known as a part of it.
    known.sort_by_key(|it| (it.instruction, std::cmp::Reverse(it.bits), it.value));
    known
}

impl DecodedFunction<'_> {
    /// `None` for a constant, which needs no place.
    fn known(&self, instruction: usize, value: Value, place: Storage) -> Option<KnownLocation> {
        let (graph, node) = (&self.classes.graph, self.classes.node(value)?);
        let bits = graph.bits(node);
        graph.as_constant(node).is_none().then_some(KnownLocation {
            instruction,
            value,
            place,
            bits,
        })
    }

    /// Parameters and results of calls. Cranelift gives no range to a value that nothing uses, nor
    /// to a parameter during the prologue.
    fn by_convention(&self) -> Vec<KnownLocation> {
        let function = self.compiled.optimized;
        let entry = function.layout.entry_block().filter(|_| !self.code.blocks.is_empty());
        let parameters = entry.into_iter().flat_map(|it| function.dfg.block_params(it));
        let places = target::parameters(self.target, &function.signature);
        let parameters = parameters.zip(places).map(|(&value, place)| self.known(0, value, place));

        let calls = self.code.instructions.iter().enumerate().filter(|(_, it)| it.is_call);
        let results = calls.map(|(index, instruction)| {
            let call = instruction.origin?;
            let signature = &function.dfg.signatures[function.dfg.call_signature(call)?];
            let place = target::result(self.target, signature)?;
            self.code.instructions.get(index + 1).filter(|it| it.block == instruction.block)?;
            self.known(index + 1, *function.dfg.inst_results(call).first()?, place)
        });
        parameters.chain(results).flatten().collect()
    }

    fn by_ranges(&self) -> Vec<KnownLocation> {
        let instructions = &self.code.instructions;
        let trusted: Vec<_> =
            (0..instructions.len()).filter(|&at| self.ranges_hold(&instructions[at])).collect();
        let ranges = self.compiled.code.value_labels_ranges.iter();
        let ranges = ranges.flat_map(|(label, ranges)| ranges.iter().map(move |it| (label, it)));
        let known_locations = ranges.filter_map(|(label, range)| {
            let offset = |at: usize| instructions[at].bytes.start;
            let first = trusted.get(trusted.partition_point(|&at| offset(at) < range.start.into()));
            let first = *first.filter(|&&at| offset(at) < range.end.into())?;
            let value = Value::from_u32(label.as_u32());
            let place = match range.loc {
                LabelValueLoc::Reg(register) => {
                    Storage::Reg(target::register(self.target, register)?)
                }
                LabelValueLoc::CFAOffset(offset) => {
                    let bytes = self.compiled.optimized.dfg.value_type(value).bytes().max(8);
                    Storage::Stack {
                        offset: offset.try_into().ok()?,
                        bytes: bytes.try_into().ok()?,
                    }
                }
            };
            Some(self.earliest(self.known(first, value, place)?, instructions[first].block))
        });
        known_locations.collect()
    }

    fn ranges_hold(&self, instruction: &Instruction) -> bool {
        let function = self.compiled.optimized;
        instruction.origin.filter(|_| instruction.is_first).is_some_and(|inst| {
            let block = function.layout.inst_block(inst);
            edges(&function.dfg, inst).len() != 1
                && block.is_some_and(|block| !function.is_effectively_cold(block))
        })
    }

    /// A value that only a jump uses has no reliable range, but it ends up where the block
    /// parameter is.
    fn of_jump_arguments(&self, known_locations: &[KnownLocation]) -> Vec<KnownLocation> {
        let Code { instructions, blocks } = self.code;
        let function = self.compiled.optimized;
        let by_start: FxHashMap<_, _> = known_locations
            .iter()
            .map(|known| ((known.instruction, known.value), known.place))
            .collect();
        // One instruction's code may have branches of its own, and a trap that lies apart.
        let mut last_blocks = SecondaryMap::<_, Option<Block>>::new();
        for instruction in instructions.iter().filter(|it| !blocks[it.block].successors.is_empty())
        {
            if let Some(source) = instruction.origin.and_then(|it| function.layout.inst_block(it)) {
                last_blocks[source] = Some(instruction.block);
            }
        }
        let mut found = Vec::new();
        for (source, id) in last_blocks.iter().filter_map(|(source, &id)| Some((source, id?))) {
            let (block, jump) = (&blocks[id], function.layout.last_inst(source));
            let jump = jump.filter(|&it| function.dfg.insts[it].opcode() == Opcode::Jump);
            let (Some(jump), &[next]) = (jump, &block.successors[..]) else { continue };
            let passed =
                edges(&function.dfg, jump).iter().flat_map(|&it| passed(&function.dfg, it));
            found.extend(passed.filter_map(|(parameter, argument)| {
                let place = *by_start.get(&(blocks[next].instructions.start, parameter))?;
                let known = self.earliest(self.known(block.instructions.end, argument, place)?, id);
                (known.instruction < block.instructions.end).then_some(known)
            }));
        }
        found
    }

    /// The same fact, as early in the block as the code shows it to hold.
    fn earliest(&self, mut known: KnownLocation, block: Block) -> KnownLocation {
        let start = self.code.blocks[block].instructions.start;
        for at in (start..known.instruction).rev().take(MAX_STEPS_BACK) {
            let Some(place) = self.source(&self.code.instructions[at], &known) else { break };
            known = KnownLocation { instruction: at, place, ..known };
        }
        known
    }

    /// Where the value was before the instruction, given its location after it.
    fn source(&self, instruction: &Instruction, known: &KnownLocation) -> Option<Storage> {
        let is_written = |effect: &Effect| match *effect {
            Effect::Add { to, .. } => self.overlap(to, known.place),
            Effect::Constant { to, .. } | Effect::Def(to) => {
                self.overlap(Storage::Reg(to), known.place)
            }
            Effect::Store(ref bytes) => {
                frame_bytes(known.place).is_some_and(|own| intersect(&own, bytes))
            }
        };
        match instruction.effects[..] {
            _ if instruction.is_call => None,
            [Effect::Add { to, from, addend: 0 }] if self.same_start(to, known.place) => {
                // A load may be from one of the program's own stack slots, whose writes are not
                // tracked.
                let is_whole = self.bits(to).min(self.bits(from)) >= known.bits;
                (is_whole && matches!(from, Storage::Reg(_))).then_some(from)
            }
            _ => (!instruction.effects.iter().any(is_written)).then_some(known.place),
        }
    }

    fn bits(&self, place: Storage) -> u32 {
        match place {
            Storage::Reg(register) => self.target.registers().bits(register),
            Storage::Stack { bytes, .. } => u32::from(bytes) * 8,
        }
    }

    fn overlap(&self, one: Storage, other: Storage) -> bool {
        match (one, other) {
            (Storage::Reg(one), Storage::Reg(other)) => self.target.registers().overlap(one, other),
            _ => frame_bytes(one).zip(frame_bytes(other)).is_some_and(|(a, b)| intersect(&a, &b)),
        }
    }

    fn same_start(&self, one: Storage, other: Storage) -> bool {
        match (one, other) {
            (Storage::Stack { offset, .. }, Storage::Stack { offset: other, .. }) => {
                offset == other
            }
            (Storage::Reg(_), Storage::Reg(_)) => self.overlap(one, other),
            _ => false,
        }
    }
}

/// The bytes of the frame that a place covers.
pub(crate) fn frame_bytes(place: Storage) -> Option<Range<i64>> {
    let Storage::Stack { offset, bytes } = place else { return None };
    Some(offset.into()..i64::from(offset) + i64::from(bytes))
}

fn intersect(one: &Range<i64>, other: &Range<i64>) -> bool {
    one.start < other.end && other.start < one.end
}
