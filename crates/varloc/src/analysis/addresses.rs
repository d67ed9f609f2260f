//! Finds each MIR instruction in the object's code, by walking the two in step.
//!
//! Inline assembly is as long as the assembler makes it, so it cuts a function into runs whose
//! starts must be searched for. Each run is placed everywhere that the code allows, and an
//! instruction's address is certain only if it is the same each time.

use super::Function;
use crate::object::FunctionCode;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_ir::machine::{InstId, Operand};
use varloc_target::{Flow, InstructionSet, Layout};

/// The bytes of a function's instructions, from its start.
pub(crate) struct CodeMap {
    /// `None` where the place is not certain.
    pub(crate) bytes: IdVec<InstId, Option<Range<u32>>>,
    pub(crate) size: u32,
}

/// The first instruction that is not in the code, or `None` if the code goes on after the last.
pub(crate) struct Mismatch(pub(crate) Option<InstId>);

impl CodeMap {
    pub(crate) fn is_certain(&self) -> bool {
        self.bytes.values().iter().all(Option::is_some)
    }
}

impl Function<'_> {
    pub(crate) fn map_code(&self, code: &FunctionCode<'_>) -> Result<CodeMap, Mismatch> {
        let size = u32::try_from(code.bytes.len()).map_err(|_| Mismatch(None))?;
        let mut walker = Walker {
            function: self,
            code,
            size,
            set: if code.thumb { InstructionSet::Compact } else { InstructionSet::Primary },
            alignments: self.alignments(|bytes| bytes),
            distrusts_unknown: false,
            bytes: vec![None; self.mir.instructions.len()].into(),
        };
        let mut result = walker.place_all();
        if result.is_err() {
            // Before LLVM 10 an alignment was written as its exponent.
            let in_bytes =
                std::mem::replace(&mut walker.alignments, self.alignments(|it| 1 << it.min(31)));
            result = walker.place_all().or(result);
            walker.alignments = in_bytes;
        }
        if result.is_err() {
            // An opcode that the target does not know may be one that expands to several.
            walker.distrusts_unknown = true;
            result = walker.place_all().or(result);
        }
        result.map(|()| CodeMap { bytes: walker.bytes, size })
    }

    /// The alignment that comes before each instruction that has any.
    fn alignments(&self, to_bytes: impl Fn(u64) -> u64) -> Vec<(usize, u64)> {
        let blocks = self.mir.blocks.values().iter();
        let aligned =
            blocks.filter_map(|it| Some((it.instructions.range().start, to_bytes(it.alignment?))));
        aligned.filter(|&(_, bytes)| bytes > 1).collect()
    }
}

struct Walker<'a> {
    function: &'a Function<'a>,
    code: &'a FunctionCode<'a>,
    size: u32,
    set: InstructionSet,
    alignments: Vec<(usize, u64)>,
    distrusts_unknown: bool,
    bytes: IdVec<InstId, Option<Range<u32>>>,
}

impl Walker<'_> {
    /// The least number of instructions of one that has no fixed length.
    fn open_ended(&self, layout: Layout) -> Option<u32> {
        match layout {
            Layout::AtLeast(count) => Some(count),
            Layout::Unknown if self.distrusts_unknown => Some(1),
            _ => None,
        }
    }

    fn place_all(&mut self) -> Result<(), Mismatch> {
        // Each run but the last ends with an instruction that has no fixed length.
        let mut runs = Vec::new();
        let mut start = 0;
        for (inst, step) in self.function.steps.iter() {
            if self.open_ended(step.layout).is_some() {
                runs.push(start..inst.index() + 1);
                start = inst.index() + 1;
            }
        }
        runs.push(start..self.bytes.len());
        let last = runs.len() - 1;

        let mut earliest = Vec::with_capacity(runs.len());
        let mut from = 0;
        for (index, run) in runs.iter().enumerate() {
            let limit = if index == 0 { 0 } else { self.size };
            let mut furthest = Mismatch(Some(InstId::new(run.start)).filter(|_| !run.is_empty()));
            let found = (from..=limit).step_by(self.stride()).find_map(|at| {
                match self.walk(run.clone(), at) {
                    Ok(end) if index < last || end == self.size => Some((at, end)),
                    result => {
                        let failed = result.err();
                        furthest.0 = furthest.0.zip(failed).map(|(a, b)| a.max(b));
                        None
                    }
                }
            });
            let (at, end) = found.ok_or(furthest)?;
            earliest.push(at);
            from = end;
        }
        if last > 0 {
            self.keep_certain(&runs, &earliest);
        }
        Ok(())
    }

    fn keep_certain(&mut self, runs: &[Range<usize>], earliest: &[u32]) {
        let (mut limit, mut next) = (self.size, None);
        for (index, run) in runs.iter().enumerate().rev() {
            let is_last = index + 1 == runs.len();
            let latest = if index == 0 { 0 } else { limit };
            let fits = |end: u32| if is_last { end == limit } else { end <= limit };
            let mut agreed: Option<Vec<_>> = None;
            let mut last_fit = earliest[index];
            for at in (earliest[index]..=latest).step_by(self.stride()) {
                if self.walk(run.clone(), at).is_ok_and(fits) {
                    let found = &self.bytes.values()[run.clone()];
                    let agreed = agreed.get_or_insert_with(|| found.to_vec());
                    agreed
                        .iter_mut()
                        .zip(found)
                        .filter(|(a, b)| a != b)
                        .for_each(|(a, _)| *a = None);
                    last_fit = at;
                }
            }
            let is_certain = agreed.is_some() && last_fit == earliest[index];
            let bytes = &mut self.bytes.values_mut()[run.clone()];
            bytes.clone_from_slice(&agreed.unwrap_or_else(|| vec![None; run.len()]));
            if let Some(open) = bytes.last_mut().filter(|_| !is_last) {
                *open = open.take().zip(next).map(|(bytes, end)| bytes.start..end);
            }
            limit = last_fit;
            next = is_certain.then_some(limit);
        }
    }

    /// Every instruction starts at a multiple of this.
    fn stride(&self) -> usize {
        self.function.context.target.instruction_alignment(self.set) as usize
    }

    /// Places a run at an offset, and returns its end or the first instruction that is not there.
    fn walk(&mut self, run: Range<usize>, mut at: u32) -> Result<u32, InstId> {
        let first = self.alignments.partition_point(|&(before, _)| before < run.start);
        let mut alignments = &self.alignments[first..];
        for inst in run.map(InstId::new) {
            while let [(before, bytes), rest @ ..] = alignments
                && *before == inst.index()
            {
                (at, alignments) = (self.align(at, *bytes).ok_or(inst)?, rest);
            }
            let layout = self.function.steps[inst].layout;
            if let Layout::Data { alignment, .. } = layout {
                at = self.align(at, alignment.into()).ok_or(inst)?;
            }
            let end = self.end_of(inst, layout, at).filter(|&end| end <= self.size).ok_or(inst)?;
            self.bytes[inst] = Some(at..end);
            at = end;
        }
        Ok(at)
    }

    fn align(&self, at: u32, bytes: u64) -> Option<u32> {
        let aligned = (self.code.offset + u64::from(at)).checked_next_multiple_of(bytes)?;
        (aligned - self.code.offset).try_into().ok()
    }

    fn end_of(&self, inst: InstId, layout: Layout, at: u32) -> Option<u32> {
        let decode = |at: u32| {
            self.function.context.target.decode(self.code.bytes.get(at as usize..)?, self.set)
        };
        let count = match layout {
            Layout::Empty => return Some(at),
            Layout::Data { bytes, .. } => return at.checked_add(bytes),
            Layout::One(pattern) => {
                let found = decode(at).filter(|found| pattern.matches(found.word))?;
                let end = at + found.length;
                return self.calls_the_same(inst, at..end).then_some(end);
            }
            Layout::Several(count) | Layout::AtLeast(count) => count,
            _ => 1,
        };
        (0..count).try_fold(at, |at, _| Some(at + decode(at)?.length))
    }

    /// False if the instruction calls one function and its relocation names another.
    fn calls_the_same(&self, inst: InstId, code: Range<u32>) -> bool {
        if !matches!(self.function.steps[inst].flow, Flow::Call | Flow::TailCall) {
            return true;
        }
        let relocations = &self.code.relocations;
        let next = relocations.get(relocations.partition_point(|it| it.offset < code.start.into()));
        let Some(relocated) = next.filter(|it| it.offset < code.end.into()).map(|it| it.symbol)
        else {
            return true;
        };
        self.function.mir.operands(inst).iter().all(|operand| match operand {
            // A local callee may be reached through its section or a local alias.
            Operand::Global { name, .. } => {
                relocated.is_empty()
                    || relocated.starts_with('.')
                    || name.decode().ends_with(relocated)
            }
            _ => true,
        })
    }
}
