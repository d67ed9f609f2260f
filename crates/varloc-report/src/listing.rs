//! The instructions that a report shows: those that have code.

use crate::inlined::Inlined;
use crate::model::{Block, Instruction};
use crate::sources::Files;
use std::ops::Range;
use varloc_live::{LiveRange, Position};
use varloc_llvm::mir::{Context, Function};
use varloc_machine::{CodeMap, Role};

pub(crate) struct Listing {
    pub(crate) instructions: Vec<Instruction>,
    /// For each MIR instruction and the end: how many listed ones are before it.
    before: Vec<usize>,
}

impl Listing {
    pub(crate) fn new(
        function: &Function<'_>,
        map: Option<&CodeMap>,
        files: &Files,
        inlined: &Inlined,
    ) -> Listing {
        let Context { text, module, .. } = function.context;
        let (mut instructions, mut before) = (Vec::new(), Vec::new());
        for (inst, described) in function.code().iter() {
            let count = instructions.len();
            before.push(count);
            let (offset, size) = map.map_or((count as u64, 1), |map| {
                map.bytes[inst].as_ref().map_or((0, 0), |it| (it.start.into(), it.len() as u64))
            });
            if described.role == Role::Code && size > 0 {
                let instruction = &function.mir.instructions[inst];
                let text = shorten(&text[instruction.span.range()]);
                let source = files.location(&module.metadata, instruction.debug_location);
                let location =
                    instruction.debug_location.and_then(|it| module.metadata.location(it));
                let inlined = inlined.call_at(location.and_then(|it| it.inlined_at));
                instructions.push(Instruction {
                    offset,
                    size,
                    text,
                    source,
                    inlined,
                    is_statement: true,
                });
            }
        }
        before.push(instructions.len());
        Listing { instructions, before }
    }

    /// The index of the first listed instruction at or after this one of the MIR.
    pub(crate) fn index(&self, inst: usize) -> usize {
        self.before.get(inst).copied().unwrap_or(self.instructions.len())
    }

    pub(crate) fn indices(&self, insts: &Range<usize>) -> Range<usize> {
        self.index(insts.start)..self.index(insts.end)
    }

    /// The report looks only before instructions, so the inside of a call counts as after it.
    pub(crate) fn covered(&self, range: &LiveRange) -> Range<usize> {
        let inst = |at: Position| at.inst().index() + usize::from(at.is_inside());
        self.indices(&(inst(range.start)..inst(range.end)))
    }

    /// The MIR's blocks, still without their predecessors.
    pub(crate) fn blocks(&self, function: &Function<'_>) -> Vec<Block> {
        let blocks = function.mir.blocks.values().iter().map(|block| {
            let Range { start, end } = self.indices(&block.instructions.range());
            Block { number: block.number, start, end, predecessors: Vec::new() }
        });
        blocks.collect()
    }
}

/// The sizes of runs of instructions.
pub(crate) struct Sizes(Vec<u64>);

impl Sizes {
    pub(crate) fn new(instructions: &[Instruction]) -> Sizes {
        let mut sums = vec![0];
        instructions.iter().for_each(|it| sums.push(sums[sums.len() - 1] + it.size));
        Sizes(sums)
    }

    pub(crate) fn of(&self, run: Range<usize>) -> u64 {
        self.0[run.end].saturating_sub(self.0[run.start])
    }
}

/// An instruction without the operands and flags that only LLVM cares for.
fn shorten(text: &str) -> String {
    const TAILS: [&str; 5] = [", implicit", " implicit", ", debug-", " debug-", " :: "];
    const FLAGS: [&str; 9] = [
        "renamable",
        "killed",
        "dead",
        "undef",
        "internal",
        "early-clobber",
        "frame-setup",
        "frame-destroy",
        "nofpexcept",
    ];
    let end = TAILS.iter().filter_map(|tail| text.find(tail)).min().unwrap_or(text.len());
    let words: Vec<_> = text[..end].split_whitespace().filter(|it| !FLAGS.contains(it)).collect();
    let short = words.join(" ").replace(", 14 /* CC::al */, $noreg", "");
    let end = [", csr_", ", CustomRegMask("].iter().find_map(|mask| short.find(mask));
    short[..end.unwrap_or(short.len())].trim_end_matches(", $noreg").to_owned()
}
