//! Prints a MIR file with debug values inserted. All else stays byte for byte as it was.

use super::MirFile;
use super::syntax::Syntax;
use std::ops::Range;
use varloc_expr::Expr;
use varloc_ir::MdId;
use varloc_ir::machine::{BlockId, InstId, InstructionFlags, MachineFunction};

/// Instructions to add to a file.
#[derive(Debug)]
pub struct MirEdits<'f> {
    file: &'f MirFile<'f>,
    /// The insertions of each function.
    insertions: Vec<Vec<(InsertAt, DebugValue<'f>)>>,
}

/// Where an instruction goes. Those at one place keep the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InsertAt {
    /// Before a block's first instruction.
    BlockStart(BlockId),
    /// Before an instruction, and so inside its bundle if it is a member of one.
    Before(InstId),
    /// After a block's last instruction.
    BlockEnd(BlockId),
}

/// A `DBG_VALUE` or `DBG_VALUE_LIST` to insert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugValue<'a> {
    /// What the expression works on.
    pub operands: Vec<DebugOperand<'a>>,
    /// Whether it is a `DBG_VALUE_LIST` even with one operand.
    pub list: bool,
    /// Whether the expression gives the variable's address. A list has no such flag.
    pub indirect: bool,
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The expression.
    pub expr: Expr,
    /// The `DILocation`.
    pub location: MdId,
}

/// An operand of a [`DebugValue`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DebugOperand<'a> {
    /// A register, by its name without a sigil.
    Register(&'a str),
    /// An integer.
    Immediate(i64),
    /// The text of a constant with its type, such as `double 1.0`.
    Typed(String),
    /// No value.
    None,
}

/// A range of the file's text, and what is printed in its place.
struct Replacement {
    range: Range<usize>,
    text: String,
}

/// An [`InsertAt`] as the block and the index of the instruction that will follow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    block: BlockId,
    next: usize,
}

impl<'f> MirEdits<'f> {
    /// No changes yet.
    pub fn new(file: &'f MirFile<'f>) -> Self {
        MirEdits { file, insertions: vec![Vec::new(); file.functions.len()] }
    }

    /// Adds a debug value to the function at this index of [`MirFile::functions`].
    pub fn insert(&mut self, function: usize, at: InsertAt, value: DebugValue<'f>) {
        self.insertions[function].push((at, value));
    }

    /// The file's text with the changes, written in the file's own syntax.
    pub fn print(&self) -> String {
        let source = self.file.text;
        let mut syntax = Syntax::of(self.file);
        let mut replacements = Vec::new();
        for index in 0..self.insertions.len() {
            self.edit_function(index, &mut syntax, &mut replacements);
        }
        let module_end = source[..self.file.module_end].trim_end().len();
        for node in &syntax.new_nodes {
            let indent = indentation(source, module_end);
            replacements.push(line_after(source, module_end, indent, node));
        }

        replacements.sort_by_key(|replacement| replacement.range.start);
        let added: usize = replacements.iter().map(|replacement| replacement.text.len()).sum();
        let mut printed = String::with_capacity(source.len() + added);
        let mut copied = 0;
        for Replacement { range, text } in replacements {
            printed.push_str(&source[copied..range.start]);
            printed.push_str(&text);
            copied = range.end;
        }
        printed + &source[copied..]
    }

    fn edit_function(&self, index: usize, syntax: &mut Syntax, out: &mut Vec<Replacement>) {
        let (function, layout) = (&self.file.functions[index], &self.file.layouts[index]);
        let mut insertions: Vec<_> = self.insertions[index]
            .iter()
            .map(|(at, value)| (place(function, *at), value))
            .collect();
        insertions.sort_by_key(|&(place, _)| place);
        for &(place, value) in &insertions {
            let text = syntax.debug_value(value, layout.register_sigil);
            out.push(new_line(self.file.text, function, place, &text));
        }

        for site in &layout.call_offsets {
            let call = Place { block: site.block, next: site.call.index() };
            let inserted = insertions.partition_point(|&(place, _)| place <= call)
                - insertions.partition_point(|&(place, _)| place.block < call.block);
            if inserted > 0 {
                let offset = call.next - function.blocks[call.block].instructions.range().start;
                let text = (offset + inserted).to_string();
                out.push(Replacement { range: site.text.clone(), text });
            }
        }
    }
}

fn place(function: &MachineFunction, at: InsertAt) -> Place {
    let instructions = |block: BlockId| function.blocks[block].instructions.range();
    match at {
        InsertAt::BlockStart(block) => Place { block, next: instructions(block).start },
        InsertAt::BlockEnd(block) => Place { block, next: instructions(block).end },
        InsertAt::Before(instruction) => {
            let (blocks, next) = (function.blocks.values(), instruction.index());
            let block = blocks.partition_point(|block| block.instructions.range().end <= next);
            Place { block: BlockId::new(block), next }
        }
    }
}

fn new_line(source: &str, function: &MachineFunction, place: Place, text: &str) -> Replacement {
    let block = &function.blocks[place.block];
    let range = block.instructions.range();
    let instruction = |index| &function.instructions[InstId::new(index)];
    if range.is_empty() {
        let indent = format!("{}  ", indentation(source, block.header.range().start));
        return line_after(source, block.header.range().end, &indent, text);
    }
    if place.next < range.end {
        let start = instruction(place.next).span.range().start;
        let previous_line_end = source[..start].rfind('\n').unwrap_or(0);
        return line_after(source, previous_line_end, indentation(source, start), text);
    }
    let last = instruction(range.end - 1);
    let mut end = last.span.range().end;
    if last.flags.contains(InstructionFlags::BUNDLED) {
        let lines = source[end..].split_inclusive('\n');
        end += lines
            .take_while(|line| !line.trim_start().starts_with('}'))
            .map(str::len)
            .sum::<usize>();
        end += source[end..].find('}').unwrap_or(0);
    }
    line_after(source, end, indentation(source, end), text)
}

/// The white space that starts the line with this offset in it.
fn indentation(source: &str, offset: usize) -> &str {
    let line = source[..offset].rsplit('\n').next().unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

/// A new line after the one with this offset in it, with that one's line ending.
fn line_after(source: &str, offset: usize, indent: &str, text: &str) -> Replacement {
    let end = source[offset..].find('\n').map_or(source.len(), |distance| offset + distance);
    let (end, ending) = if source[..end].ends_with('\r') { (end - 1, "\r\n") } else { (end, "\n") };
    Replacement { range: end..end, text: format!("{ending}{indent}{text}") }
}
