//! A function's line table, row for row as LLVM 22 makes it, so that breakpoints land on the same
//! addresses with either's DWARF.

mod prologue;
mod scopes;
mod statements;

use super::items::number;
use crate::mir::Function;
use fixedbitset::FixedBitSet;
use scopes::Scopes;
use std::borrow::Cow;
use varloc_core::IdVec;
use varloc_core::source::{FileId, LineRow, Position};
use varloc_ir::machine::{BlockId, InstId, InstructionFlags, MachineFunction, Operand};
use varloc_ir::{DebugLoc, Key, MdId, Metadata};
use varloc_machine::facts::FunctionFacts;

/// A function's rows, made apart from the program that will number their files.
pub struct LineTable {
    rows: Vec<LineRow>,
    /// The `DIFile` of each number that the rows use.
    files: IdVec<FileId, Option<MdId>>,
}

/// A machine function as the line table sees it.
struct Code<'a> {
    function: &'a Function<'a>,
    mir: &'a MachineFunction<'a>,
    metadata: &'a Metadata<'a>,
    facts: &'a FunctionFacts,
    successors: IdVec<BlockId, Cow<'a, [BlockId]>>,
    calls: FixedBitSet,
}

impl<'a> Code<'a> {
    fn new(function: &'a Function<'a>, facts: &'a FunctionFacts) -> Self {
        let (mir, metadata) = (function.mir, &function.context.module.metadata);
        let mut calls = FixedBitSet::with_capacity(mir.instructions.len());
        let mut ends = facts.calls.iter().map(|call| call.code.end).peekable();
        for (index, bytes) in facts.code.iter().enumerate() {
            let end = bytes.as_ref().filter(|it| !it.is_empty()).map(|it| u64::from(it.end));
            while ends.next_if(|&next| Some(next) < end).is_some() {}
            calls.set(index, end.is_some() && ends.peek() == end.as_ref());
        }
        let mut code = Code { function, mir, metadata, facts, successors: IdVec::default(), calls };
        let successors = mir.blocks.iter().map(|(id, block)| match &block.successors {
            Some(successors) => Cow::from(successors),
            None => mir.block_instructions(id).filter_map(|it| code.branch_target(it)).collect(),
        });
        code.successors = successors.collect();
        code
    }

    fn location(&self, instruction: InstId) -> Option<&'a DebugLoc> {
        self.metadata.location(self.mir.instructions[instruction].debug_location?)
    }

    /// The instruction's line, unless it has none or line 0.
    fn line(&self, instruction: InstId) -> Option<u32> {
        self.location(instruction).map(|location| location.line).filter(|&line| line != 0)
    }

    fn has_flag(&self, instruction: InstId, flag: InstructionFlags) -> bool {
        self.mir.instructions[instruction].flags.contains(flag)
    }

    fn is_debug(&self, instruction: InstId) -> bool {
        self.has_flag(instruction, InstructionFlags::DEBUG)
    }

    /// Whether it can start a row: it is neither a marker for the compiler nor inside a bundle.
    fn is_real(&self, instruction: InstId) -> bool {
        !self.has_flag(instruction, InstructionFlags::MARKER)
            && !self.has_flag(instruction, InstructionFlags::BUNDLED)
    }

    fn real_instructions(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstId> {
        self.mir.block_instructions(block).filter(|&instruction| self.is_real(instruction))
    }

    fn bytes(&self, instruction: InstId) -> Option<std::ops::Range<u64>> {
        let range = self.facts.code.get(instruction.index())?.as_ref()?;
        Some(range.start.into()..range.end.into())
    }

    fn is_call(&self, instruction: InstId) -> bool {
        self.calls.contains(instruction.index())
    }

    fn branch_target(&self, instruction: InstId) -> Option<BlockId> {
        self.mir.operands(instruction).iter().find_map(|operand| match operand {
            Operand::Block(block) => Some(*block),
            _ => None,
        })
    }
}

/// What the rows so far leave behind.
struct Progress<'a> {
    rows: Vec<LineRow>,
    /// The last location that had a line and got a row.
    previous: Option<&'a DebugLoc>,
}

impl Progress<'_> {
    fn last_line(&self) -> u32 {
        self.rows.last().and_then(|row| row.position).map_or(0, |position| position.line)
    }
}

/// What sets an instruction apart, besides its location.
struct Marks {
    offset: u64,
    ends_prologue: bool,
    begins_epilogue: bool,
    /// Whether it is a key instruction; `None` where the front end marks none.
    is_key: Option<bool>,
    /// Whether a jump reaches it from another line.
    is_jumped_to: bool,
    /// Whether it would be wrong to let it inherit the position of the code before.
    starts_afresh: bool,
}

fn is_same_place(a: &DebugLoc, b: &DebugLoc) -> bool {
    (a.line, a.column, a.scope, a.inlined_at) == (b.line, b.column, b.scope, b.inlined_at)
}

impl LineTable {
    /// The rows for a function whose instructions have addresses.
    pub fn new(function: &Function<'_>, subprogram: MdId, facts: &FunctionFacts) -> LineTable {
        let mut scopes = Scopes::new(&function.context.module.metadata);
        let rows = scopes.line_table(&Code::new(function, facts), subprogram);
        LineTable { rows, files: scopes.into_files() }
    }

    /// The rows, with the numbers that `number_of` gives their `DIFile`s.
    pub(super) fn rows(mut self, number_of: impl FnMut(Option<MdId>) -> FileId) -> Vec<LineRow> {
        let numbers: IdVec<FileId, _> =
            self.files.into_values().into_iter().map(number_of).collect();
        for position in self.rows.iter_mut().filter_map(|row| row.position.as_mut()) {
            position.file = numbers[position.file];
        }
        self.rows
    }
}

impl Scopes<'_> {
    fn line_table(&mut self, code: &Code<'_>, subprogram: MdId) -> Vec<LineRow> {
        let (mir, first_line) = (code.mir, number(code.metadata.node(subprogram), Key::ScopeLine));
        let (keys, jumped_to) = (statements::keys(code), statements::jumped_to(code));
        let prologue = prologue::find(code);
        let opening = Position::new(self.get(subprogram).file, first_line);
        let mut progress =
            Progress { rows: Vec::with_capacity(mir.instructions.len() / 2), previous: None };
        if !prologue.is_empty {
            progress.rows.push(LineRow::statement(0, opening));
        }

        let mut certain_until = Some(0);
        for (block, _) in mir.blocks.iter() {
            let (mut starts_block, mut in_epilogue) = (block.index() > 0, false);
            let mut is_labelled = false;
            for instruction in mir.block_instructions(block) {
                if !code.is_real(instruction) {
                    is_labelled |= code.is_debug(instruction);
                    continue;
                }
                let Some(bytes) = code.bytes(instruction) else {
                    progress.rows.extend(certain_until.take().map(LineRow::unknown));
                    progress.previous = None;
                    continue;
                };
                certain_until = Some(bytes.end);
                let location = code.location(instruction);
                let is_keyed = |it: &&DebugLoc| self.get(it.scope).is_keyed;
                let begins_epilogue = !in_epilogue
                    && location.is_some()
                    && code.has_flag(instruction, InstructionFlags::FRAME_DESTROY);
                in_epilogue |= begins_epilogue;
                let marks = Marks {
                    offset: bytes.start,
                    ends_prologue: prologue.end == Some(instruction),
                    begins_epilogue,
                    is_key: location.filter(is_keyed).map(|_| keys.contains(instruction.index())),
                    is_jumped_to: jumped_to.contains(instruction.index()),
                    // The debug values on entry share the function's label, and its opening row.
                    starts_afresh: starts_block || is_labelled && bytes.start > 0,
                };
                match location {
                    _ if code.has_flag(instruction, InstructionFlags::FRAME_SETUP) => {
                        self.add_line_zero(
                            &mut progress,
                            opening,
                            &Marks { starts_afresh: starts_block, ..marks },
                        );
                    }
                    None | Some(DebugLoc { line: 0, .. }) if marks.ends_prologue => {
                        let mut row = LineRow::statement(bytes.start, opening);
                        row.ends_prologue = true;
                        progress.rows.push(row);
                    }
                    None => self.add_line_zero(&mut progress, opening, &marks),
                    Some(location) => self.add_row(&mut progress, location, &marks),
                }
                (starts_block, is_labelled) = (false, code.is_call(instruction));
            }
        }
        progress.rows
    }

    /// Handles an instruction that has no location.
    fn add_line_zero(&mut self, progress: &mut Progress<'_>, opening: Position, marks: &Marks) {
        if marks.starts_afresh && progress.last_line() != 0 {
            // Keeping the file and column makes the row shorter.
            let near = progress.previous.map_or(opening, |previous| self.position(previous));
            progress.rows.push(LineRow::new(marks.offset, Position { line: 0, ..near }));
        }
    }

    fn add_row<'a>(&mut self, progress: &mut Progress<'a>, location: &'a DebugLoc, marks: &Marks) {
        let last_line = progress.last_line();
        let is_key = marks.is_key == Some(true) && location.line != 0;
        let is_repeat = progress.previous.is_some_and(|previous| is_same_place(previous, location))
            && !marks.is_jumped_to
            && !is_key;
        let is_needed = match is_repeat {
            true => last_line == 0 || marks.begins_epilogue,
            false => location.line != 0 || last_line != 0,
        };
        if !is_needed {
            return;
        }
        let mut row = LineRow::new(marks.offset, self.position(location));
        row.begins_epilogue = marks.begins_epilogue;
        if location.line != 0 {
            // Coming back to a line after a stretch of line 0 starts no new statement.
            let old_line = progress.previous.map_or(last_line, |previous| previous.line);
            let changes_line = location.line != old_line || marks.is_jumped_to;
            row.ends_prologue = marks.ends_prologue;
            row.is_statement = marks.ends_prologue || marks.is_key.unwrap_or(changes_line);
            row.discriminator = self.get(location.scope).discriminator;
            progress.previous = Some(location);
        }
        progress.rows.push(row);
    }
}
