//! Finds each MIR instruction in the object's code, by walking the two in step.
//!
//! Inline assembly is as long as the assembler makes it. If the function fits with each statement
//! as short as its text allows, there is no room for another answer. Otherwise the statements cut
//! it into runs whose starts must be searched for. Each run is placed everywhere that the code
//! allows, and an instruction's address is certain only if it is the same each time.

use super::references::{Labels, Resolver};
use super::{Matcher, Mismatch, Walked, operands};
use crate::elf::FunctionCode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use varloc_core::IdVec;
use varloc_ir::machine::{BlockId, Form, InstId, MachineFunction};
use varloc_machine::CodeMap;
use varloc_target::{
    Comparison, Found, InstructionSet, Layout, Reference, Referent, Site, Written,
};

/// The code that each form was last found to have, if it names no address. Most instructions
/// repeat an earlier one, and need no more than a comparison of bytes.
#[derive(Default)]
pub struct KnownCode {
    /// What the functions that it comes from were compiled for.
    machine: (InstructionSet, String),
    bytes: FxHashMap<Form, SmallVec<[u8; 16]>>,
}

pub(super) fn map_code<'a>(
    matcher: &'a Matcher<'a>,
    mir: &'a MachineFunction<'a>,
    layouts: &[Layout],
    code: &FunctionCode<'a>,
    known: &mut KnownCode,
) -> Result<Walked, Mismatch> {
    let size = u32::try_from(code.size()).map_err(|_| Mismatch::Longer)?;
    let site = matcher.site(mir, code);
    if (known.machine.0, &*known.machine.1) != (site.set, site.machine.features)
        || known.bytes.len() > Form::MOST_CACHED
    {
        known.machine = (site.set, site.machine.features.to_owned());
        known.bytes = FxHashMap::with_capacity_and_hasher(Form::MOST_CACHED, Default::default());
    }
    let has_pool = layouts.iter().any(|it| matches!(it, Layout::Data { .. }));
    let mut walker = Walker {
        resolver: Resolver {
            matcher,
            mir,
            section: code.section,
            mode_bit: code.mode_bit,
            has_pool,
        },
        layouts,
        site,
        start: code.offset,
        size,
        known,
        aligns_by_exponent: false,
        bytes: vec![None; layouts.len()].into(),
        labels: Labels::new(mir),
        pending: Vec::new(),
    };
    let mut result = walker.place_all();
    if result.is_err() && mir.blocks.values().iter().any(|it| it.alignment.is_some()) {
        // Before LLVM 10 an alignment was written as its exponent.
        walker.aligns_by_exponent = true;
        result = walker.place_all().or(result);
    }
    result.map(|open_ended| Walked { map: CodeMap { bytes: walker.bytes, size }, open_ended })
}

struct Walker<'a, 'w> {
    resolver: Resolver<'a>,
    layouts: &'w [Layout],
    /// Of the whole function.
    site: Site<'a>,
    /// The function's offset in its section. The other offsets here count from it.
    start: u64,
    size: u32,
    known: &'w mut KnownCode,
    aligns_by_exponent: bool,
    bytes: IdVec<InstId, Option<Range<u32>>>,
    labels: Labels,
    /// The references that wait for the labels.
    pending: Vec<(InstId, Reference<'a>)>,
}

impl<'a> Walker<'a, '_> {
    /// Returns the instruction of no fixed length, if any, that leaves others uncertain.
    fn place_all(&mut self) -> Result<Option<InstId>, Mismatch> {
        let count = self.layouts.len();
        let shortest = match self.walk_anew(&[(0..count, 0)]) {
            Ok(end) if end != self.size => Err(Mismatch::Longer),
            result => result.and_then(|_| self.check_pending()),
        };
        let Err(mismatch) = shortest else { return Ok(None) };

        // Each run but the last ends with an instruction that has no fixed length.
        let ends = (0..count).filter(|&it| self.is_open_ended(InstId::new(it))).map(|it| it + 1);
        let bounds: Vec<_> = [0].into_iter().chain(ends).chain([count]).collect();
        let runs: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        if runs.len() == 1 {
            return Err(mismatch);
        }
        let earliest = self.earliest_starts(&runs)?;
        let (certain, bytes) = self.keep_certain(&runs, &earliest);
        self.walk_anew(&certain)?;
        self.check_pending()?;
        self.bytes = bytes;
        let lost = self.bytes.values().iter().position(Option::is_none);
        let open_ended = bounds[1..runs.len()].iter().map(|end| InstId::new(end - 1));
        Ok(lost.and_then(|lost| open_ended.min_by_key(|it| it.index().abs_diff(lost))))
    }

    /// An opcode that the target does not know may be one that expands to several.
    fn is_open_ended(&self, inst: InstId) -> bool {
        match self.layouts[inst.index()] {
            Layout::AtLeast(_) => true,
            Layout::Unknown => self.compare(inst, 0) == Comparison::Unknown,
            _ => false,
        }
    }

    fn earliest_starts(&mut self, runs: &[Range<usize>]) -> Result<Vec<u32>, Mismatch> {
        let (mut earliest, mut from) = (Vec::with_capacity(runs.len()), 0);
        for (index, run) in runs.iter().enumerate() {
            let limit = if index == 0 { 0 } else { self.size };
            let mut furthest = None;
            let found = (from..=limit).step_by(self.stride()).find_map(|at| {
                let mismatch = match self.try_run(run, at) {
                    Ok(end) if index + 1 < runs.len() || end == self.size => {
                        return Some((at, end));
                    }
                    result => result.err().unwrap_or(Mismatch::Longer),
                };
                furthest = furthest.into_iter().chain([mismatch]).max_by_key(Mismatch::progress);
                None
            });
            let (at, end) = found.ok_or(furthest.unwrap_or(Mismatch::Longer))?;
            earliest.push(at);
            from = end;
        }
        Ok(earliest)
    }

    /// The runs that have one place, with a start that gives it, and the bytes that are certain.
    fn keep_certain(&mut self, runs: &[Range<usize>], earliest: &[u32]) -> (Vec<Run>, Bytes) {
        let mut certain = Vec::new();
        let mut bytes: Bytes = vec![None; self.layouts.len()].into();
        let (mut limit, mut next) = (self.size, None);
        for (index, run) in runs.iter().enumerate().rev() {
            let is_last = index + 1 == runs.len();
            let latest = if index == 0 { 0 } else { limit };
            let fits = |end: u32| if is_last { end == limit } else { end <= limit };
            let agreed = &mut bytes.values_mut()[run.clone()];
            let mut last_fit = None;
            for at in (earliest[index]..=latest).step_by(self.stride()) {
                if self.try_run(run, at).is_ok_and(fits) {
                    for (agreed, found) in agreed.iter_mut().zip(&self.bytes.values()[run.clone()])
                    {
                        *agreed = found.clone().filter(|_| last_fit.is_none() || agreed == found);
                    }
                    last_fit = Some(at);
                }
            }
            // Starts that differ only in how much padding follows the assembly place the same code,
            // and the padding counts as the assembly's.
            let first_code = self.layouts[run.clone()].iter().position(|&it| it != Layout::Empty);
            let is_placed = first_code.is_some_and(|it| agreed[it..].iter().all(Option::is_some));
            let start = last_fit.filter(|&it| it == earliest[index] || is_placed);
            if let Some(start) = start {
                let before_code = agreed.iter_mut().take_while(|it| it.is_none());
                before_code.for_each(|it| *it = Some(start..start));
                // Such padding leaves the label of a block that lies before it in doubt.
                certain.extend((start == earliest[index]).then(|| (run.clone(), start)));
            }
            if let Some(open) = agreed.last_mut().filter(|_| !is_last) {
                *open = open.take().zip(next).map(|(bytes, end)| bytes.start..end);
            }
            (limit, next) = (last_fit.unwrap_or(earliest[index]), start);
        }
        (certain, bytes)
    }

    /// Every instruction starts at a multiple of this.
    fn stride(&self) -> usize {
        self.resolver.matcher.target.instruction_alignment(self.site.set) as usize
    }

    fn check_pending(&mut self) -> Result<(), Mismatch> {
        let wrong = self.pending.iter().find(|it| !self.resolver.holds(&it.1, &mut self.labels));
        wrong.map_or(Ok(()), |&(inst, _)| Err(Mismatch::Reference(inst)))
    }

    /// Forgets all labels, places runs at their offsets, and returns the end of the last.
    fn walk_anew(&mut self, runs: &[Run]) -> Result<u32, Mismatch> {
        self.labels.clear(matches!(runs, [(run, _)] if run.len() == self.layouts.len()));
        self.pending.clear();
        runs.iter().try_fold(0, |_, (run, at)| self.walk(run, *at))
    }

    fn try_run(&mut self, run: &Range<usize>, at: u32) -> Result<u32, Mismatch> {
        self.pending.clear();
        self.walk(run, at)
    }

    /// Places a run at an offset, and returns its end.
    fn walk(&mut self, run: &Range<usize>, mut at: u32) -> Result<u32, Mismatch> {
        let blocks = self.resolver.mir.blocks.values();
        let first_of = |block: usize| Some(blocks.get(block)?.instructions.range().start);
        let mut block = blocks.partition_point(|it| it.instructions.range().start < run.start);
        // The blocks that follow the last instruction belong to the last run.
        let has_tail = run.end == self.layouts.len();
        for index in run.start..run.end + usize::from(has_tail) {
            while first_of(block) == Some(index) {
                let written = blocks[block].alignment.unwrap_or(0);
                let bytes = if self.aligns_by_exponent { 1 << written.min(31) } else { written };
                at = self.align(at, bytes.max(1)).ok_or(Mismatch::Longer)?;
                let offset = self.start + u64::from(at);
                self.labels.blocks[BlockId::new(block)] = Some(offset);
                if let Some(taken) =
                    self.labels.taken.as_mut().filter(|_| blocks[block].address_taken)
                {
                    taken.insert(offset);
                }
                block += 1;
            }
            let inst = InstId::new(index);
            match self.layouts.get(index) {
                Some(Layout::Empty) => self.bytes[inst] = Some(at..at),
                Some(&layout) => at = self.place(inst, layout, at)?,
                None => {}
            }
        }
        Ok(at)
    }

    fn align(&self, at: u32, bytes: u64) -> Option<u32> {
        self.in_function((self.start + u64::from(at)).checked_next_multiple_of(bytes)?)
    }

    fn in_function(&self, offset: u64) -> Option<u32> {
        offset.checked_sub(self.start)?.try_into().ok()
    }

    fn site_at(&self, at: u32) -> Site<'a> {
        let mut site = self.site;
        site.at = self.start + u64::from(at);
        site.relocations =
            &site.relocations[site.relocations.partition_point(|it| it.offset < site.at)..];
        site
    }

    fn compare(&self, inst: InstId, at: u32) -> Comparison<'a> {
        let Resolver { matcher, mir, .. } = self.resolver;
        let mut operands = SmallVec::new();
        operands::of(mir, inst, matcher.file.text(), &mut operands);
        let written = Written::new(mir.instructions[inst].opcode, &operands);
        matcher.target.compare(&written, &self.site_at(at))
    }

    /// Finds an instruction's code, and returns where the next may start.
    fn place(&mut self, inst: InstId, layout: Layout, at: u32) -> Result<u32, Mismatch> {
        let site = self.site_at(at);
        let code = site.code_from(site.at);
        let form = self.resolver.mir.instructions[inst].form;
        if let Some(known) = form.and_then(|form| self.known.bytes.get(&form))
            && code.starts_with(known)
            && site.relocations.first().is_none_or(|it| it.offset >= site.at + known.len() as u64)
        {
            let end = at + known.len() as u32;
            self.bytes[inst] = Some(at..end);
            return Ok(end);
        }
        let comparison = match layout {
            Layout::AtLeast(_) => Comparison::Unknown,
            _ => self.compare(inst, at),
        };
        let (bytes, padding) = match comparison {
            Comparison::Different => (None, 0),
            Comparison::Unknown => (self.by_layout(layout, at), 0),
            Comparison::Same(found) => {
                let ends =
                    self.in_function(found.bytes.start).zip(self.in_function(found.bytes.end));
                let is_plain = found.references.is_empty()
                    && (found.label, found.constant, found.padding) == (None, None, 0)
                    && !found.depends_on_place;
                if let Some((form, (start, end))) = form.zip(ends).filter(|_| is_plain)
                    && let Some(own) = code.get(..(end - at) as usize).filter(|_| start == at)
                {
                    self.known.bytes.insert(form, SmallVec::from_slice(own));
                }
                self.note_references(inst, &found, &site).ok_or(Mismatch::Reference(inst))?;
                (ends.map(|(start, end)| start..end), found.padding)
            }
        };
        let bytes = bytes.filter(|it| u64::from(it.end) + u64::from(padding) <= self.size.into());
        let end = bytes.as_ref().ok_or(Mismatch::Instruction(inst))?.end;
        self.bytes[inst] = bytes;
        Ok(end + padding)
    }

    /// `None` if a reference is wrong whatever the labels, or a relocation is in none.
    fn note_references(&mut self, inst: InstId, found: &Found<'a>, site: &Site<'_>) -> Option<()> {
        self.labels.others.extend(found.label);
        if let Some(text) = found.constant {
            return self.resolver.holds_constant(text, found.bytes.start).then_some(());
        }
        for reference in &found.references {
            match (reference.referent, reference.anchor) {
                (Referent::Symbol { .. }, None) => {
                    self.resolver.holds(reference, &mut self.labels).then_some(())?;
                }
                _ => self.pending.push((inst, *reference)),
            }
        }
        let inside = site.relocations.iter().take_while(|it| it.offset < found.bytes.end);
        let claimed = found.references.iter().filter(|it| it.symbol.is_some());
        (inside.count() == claimed.count()).then_some(())
    }

    /// The bytes of an instruction that the target cannot compare.
    fn by_layout(&self, layout: Layout, at: u32) -> Option<Range<u32>> {
        let decode = |at: u32| {
            let code = self.site.code_from(self.start + u64::from(at));
            self.resolver.matcher.target.decode(code, self.site.set)
        };
        let count = match layout {
            Layout::Data { bytes, alignment } => {
                let start = self.align(at, alignment.into())?;
                return Some(start..start.checked_add(bytes)?);
            }
            Layout::One(pattern) => decode(at).filter(|it| pattern.matches(it.word)).map(|_| 1)?,
            Layout::Several(count) | Layout::AtLeast(count) => count,
            _ => 1,
        };
        Some(at..(0..count).try_fold(at, |at, _| Some(at + decode(at)?.length))?)
    }
}

/// Some instructions, and the offset of the first.
type Run = (Range<usize>, u32);
type Bytes = IdVec<InstId, Option<Range<u32>>>;
