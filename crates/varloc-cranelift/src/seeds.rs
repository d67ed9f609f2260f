//! The places where a value is certain to be, from which the analysis follows it.
//!
//! Cranelift's ranges are wrong at their edges: one runs on over the moves that overwrite its
//! register, over the epilogue and over cold blocks. A range is right where the code of an
//! instruction starts, unless that is a jump, since the moves for its edge come before it.

use crate::classes::{edges, passed};
use crate::compile::Compiled;
use crate::graph::Graph;
use crate::x86::{self, Code, Effect, Instruction, Registers};
use cranelift_codegen::LabelValueLoc;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Opcode, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_live::{Block, Place};

/// How far a value is followed backwards, over the allocator's moves, towards its definition.
const MAX_STEPS_BACK: usize = 48;

/// Before an instruction runs, a place holds a value.
#[derive(Clone, Copy)]
pub(crate) struct Seed {
    pub(crate) instruction: usize,
    pub(crate) value: Value,
    pub(crate) place: Place,
    pub(crate) bits: u32,
}

pub(crate) struct Sower<'a> {
    pub(crate) compiled: &'a Compiled<'a>,
    pub(crate) code: &'a Code,
    pub(crate) graph: &'a Graph,
    pub(crate) registers: &'a Registers,
}

impl Sower<'_> {
    /// The seeds in the order of the code. Only the backtracking allocator's ranges can be used.
    pub(crate) fn seeds(&self, use_ranges: bool) -> Vec<Seed> {
        let mut seeds = self.by_convention();
        if use_ranges {
            seeds.extend(self.by_ranges());
            seeds.extend(self.of_jump_arguments(&seeds));
        }
        seeds.sort_by_key(|seed| (seed.instruction, seed.value));
        seeds
    }

    /// `None` for a constant, which needs no place.
    fn seed(&self, instruction: usize, value: Value, place: Place) -> Option<Seed> {
        let node = &self.graph.nodes[self.graph.node(value)?];
        node.constant.is_none().then_some(Seed { instruction, value, place, bits: node.bits })
    }

    fn by_convention(&self) -> Vec<Seed> {
        let function = self.compiled.optimized;
        let entry = function.layout.entry_block().filter(|_| !self.code.blocks.is_empty());
        let parameters = entry.into_iter().flat_map(|it| function.dfg.block_params(it));
        let places = x86::parameter_places(&function.signature, self.registers);
        let parameters = parameters.zip(places).map(|(&value, place)| self.seed(0, value, place));

        let calls = self.code.instructions.iter().enumerate().filter(|(_, it)| it.is_call);
        let results = calls.map(|(index, instruction)| {
            let call = instruction.origin?;
            let signature = &function.dfg.signatures[function.dfg.call_signature(call)?];
            let place = x86::result_place(signature, self.registers)?;
            self.code.instructions.get(index + 1).filter(|it| it.block == instruction.block)?;
            self.seed(index + 1, *function.dfg.inst_results(call).first()?, place)
        });
        parameters.chain(results).flatten().collect()
    }

    fn by_ranges(&self) -> Vec<Seed> {
        let instructions = &self.code.instructions;
        let trusted: Vec<_> =
            (0..instructions.len()).filter(|&at| self.ranges_hold(&instructions[at])).collect();
        let ranges = self.compiled.code.value_labels_ranges.iter();
        let ranges = ranges.flat_map(|(label, ranges)| ranges.iter().map(move |it| (label, it)));
        let seeds = ranges.filter_map(|(label, range)| {
            let offset = |at: usize| instructions[at].bytes.start;
            let first = trusted.get(trusted.partition_point(|&at| offset(at) < range.start.into()));
            let first = *first.filter(|&&at| offset(at) < range.end.into())?;
            let value = Value::from_u32(label.as_u32());
            let place = match range.loc {
                LabelValueLoc::Reg(register) => Place::Reg(self.registers.allocated(register)?),
                LabelValueLoc::CFAOffset(offset) => {
                    let bytes = self.compiled.optimized.dfg.value_type(value).bytes().max(8);
                    Place::Stack { offset: offset.try_into().ok()?, bytes: bytes.try_into().ok()? }
                }
            };
            Some(self.earliest(self.seed(first, value, place)?, instructions[first].block))
        });
        seeds.collect()
    }

    fn ranges_hold(&self, instruction: &Instruction) -> bool {
        let function = self.compiled.optimized;
        instruction.origin.filter(|_| instruction.is_first).is_some_and(|inst| {
            let block = function.layout.inst_block(inst);
            edges(&function.dfg, inst).len() != 1
                && block.is_some_and(|block| !function.is_effectively_cold(block))
        })
    }

    /// A value that only a jump uses has no range that holds, but it ends up where the parameter is.
    fn of_jump_arguments(&self, seeds: &[Seed]) -> Vec<Seed> {
        let Code { instructions, blocks } = self.code;
        let function = self.compiled.optimized;
        let by_start: FxHashMap<_, _> =
            seeds.iter().map(|seed| ((seed.instruction, seed.value), seed.place)).collect();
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
                let seed = self.earliest(self.seed(block.instructions.end, argument, place)?, id);
                (seed.instruction < block.instructions.end).then_some(seed)
            }));
        }
        found
    }

    /// The same fact, as early in the block as the code shows it to hold.
    fn earliest(&self, mut seed: Seed, block: Block) -> Seed {
        let start = self.code.blocks[block].instructions.start;
        for at in (start..seed.instruction).rev().take(MAX_STEPS_BACK) {
            let Some(place) = self.source(&self.code.instructions[at], &seed) else { break };
            seed = Seed { instruction: at, place, ..seed };
        }
        seed
    }

    /// Where the value was before the instruction, after which the seed holds.
    fn source(&self, instruction: &Instruction, seed: &Seed) -> Option<Place> {
        let is_written = |effect: &Effect| match *effect {
            Effect::Add { to, .. } => self.overlap(to, seed.place),
            Effect::Constant { to, .. } | Effect::Def(to) => {
                self.overlap(Place::Reg(to), seed.place)
            }
            Effect::Store(ref bytes) => {
                frame_bytes(seed.place).is_some_and(|own| intersect(&own, bytes))
            }
        };
        match instruction.effects[..] {
            _ if instruction.is_call => None,
            [Effect::Add { to, from, addend: 0 }] if self.same_start(to, seed.place) => {
                // A load may be from a slot of the program's, which changes behind our back.
                let is_whole = self.bits(to).min(self.bits(from)) >= seed.bits;
                (is_whole && matches!(from, Place::Reg(_))).then_some(from)
            }
            _ => (!instruction.effects.iter().any(is_written)).then_some(seed.place),
        }
    }

    fn bits(&self, place: Place) -> u32 {
        match place {
            Place::Reg(register) => self.registers.file.bits(register),
            _ => frame_bytes(place).map_or(0, |bytes| (bytes.end - bytes.start) as u32 * 8),
        }
    }

    fn overlap(&self, one: Place, other: Place) -> bool {
        match (one, other) {
            (Place::Reg(one), Place::Reg(other)) => self.registers.file.overlap(one, other),
            _ => frame_bytes(one).zip(frame_bytes(other)).is_some_and(|(a, b)| intersect(&a, &b)),
        }
    }

    fn same_start(&self, one: Place, other: Place) -> bool {
        match (one, other) {
            (Place::Stack { offset, .. }, Place::Stack { offset: other, .. }) => offset == other,
            (Place::Reg(_), Place::Reg(_)) => self.overlap(one, other),
            _ => false,
        }
    }
}

/// The bytes of the frame that a place covers.
pub(crate) fn frame_bytes(place: Place) -> Option<Range<i64>> {
    let Place::Stack { offset, bytes } = place else { return None };
    Some(offset.into()..i64::from(offset) + i64::from(bytes))
}

fn intersect(one: &Range<i64>, other: &Range<i64>) -> bool {
    one.start < other.end && other.start < one.end
}
