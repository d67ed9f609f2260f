//! Reads a machine function's blocks and instructions.

use super::forms::Forms;
use super::nodes::NewNodes;
use crate::cursor::Cursor;
use crate::error::Result;

use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_ir::machine::{
    Block, BlockId, Form, InstrRef, Instruction, InstructionFlags, MachineFunction, Operand,
    RegisterFlags, Run, StackId,
};

/// The blocks that `%bb.N` stands for.
#[derive(Default)]
pub(super) struct BlockNumbers(FxHashMap<u32, BlockId>);

impl BlockNumbers {
    pub(super) fn get(&self, number: u32) -> Option<BlockId> {
        self.0.get(&number).copied()
    }

    /// Takes `%bb.N`, with any name after it.
    pub(super) fn reference(&self, cursor: &mut Cursor) -> Result<BlockId> {
        let start = *cursor;
        cursor.expect("%bb.")?;
        let number = numbered_name(cursor)?;
        self.get(number).ok_or_else(|| start.error(format!("there is no block `bb.{number}`")))
    }
}

/// Takes `N` or `N.name`.
pub(super) fn numbered_name(cursor: &mut Cursor) -> Result<u32> {
    let number = cursor.number("a number")?;
    if cursor.eat(".") {
        cursor.name()?;
    }
    Ok(number)
}

pub(super) struct BodyReader<'r, 'a> {
    pub(super) function: &'r mut MachineFunction<'a>,
    pub(super) nodes: &'r mut NewNodes<'a>,
    forms: &'r mut Forms<'a>,
    pub(super) register_sigil: char,
    pub(super) blocks: BlockNumbers,
    /// The frame's objects, by whether they are fixed and by number.
    pub(super) objects: FxHashMap<(bool, u32), StackId>,
}

impl<'r, 'a> BodyReader<'r, 'a> {
    pub(super) fn new(
        function: &'r mut MachineFunction<'a>,
        nodes: &'r mut NewNodes<'a>,
        forms: &'r mut Forms<'a>,
        register_sigil: char,
    ) -> Self {
        let objects = function.stack.iter().map(|(id, it)| ((it.fixed, it.number), id)).collect();
        let blocks = BlockNumbers::default();
        BodyReader { function, nodes, forms, register_sigil, blocks, objects }
    }

    /// Reads the value of the `body` key.
    pub(super) fn read(mut self, text: &'a str, body: Range<usize>) -> Result<BlockNumbers> {
        let (end, cursor) = (body.end, &mut Cursor::new(text, body));
        cursor.skip_blanks();
        if !cursor.at("|") && !cursor.at_line_end() && !cursor.at("''") {
            return Err(cursor.expected("`|` and the function's blocks"));
        }
        cursor.next_line();
        let start = *cursor;
        let lines = memchr::memchr_iter(b'\n', start.rest()).count();
        self.number_blocks(text, start.position()..end)?;
        // A block has a label, and mostly successors, live registers and two empty lines.
        let blocks = self.blocks.0.len();
        self.function.instructions = Vec::with_capacity(lines.saturating_sub(4 * blocks)).into();
        self.function.blocks.reserve(blocks);
        self.function.operand_arena.reserve(3 * lines);
        self.function.memory_arena.reserve(lines / 5);
        while skip_comments(cursor) {
            let block = self.block(cursor)?;
            self.function.blocks.push(block);
        }
        if self.function.blocks.len() != self.blocks.0.len() {
            return Err(start.error("a bracket, string or comment here runs over a block's label"));
        }
        Ok(self.blocks)
    }

    /// Finds the labels first, so that a branch can name a later block.
    fn number_blocks(&mut self, text: &str, lines: Range<usize>) -> Result<()> {
        let bytes = &text.as_bytes()[lines.clone()];
        let mark = if memchr::memchr(b'\t', bytes).is_none() { " bb." } else { "bb." };
        for at in memchr::memmem::find_iter(bytes, mark).map(|at| at + mark.len() - "bb.".len()) {
            if matches!(bytes[..at].iter().rfind(|it| !b" \t".contains(it)), None | Some(b'\n')) {
                let start = Cursor::new(text, lines.start + at..lines.end);
                let mut cursor = start;
                cursor.eat("bb.");
                let number = cursor.number("a block number")?;
                let id = BlockId::new(self.blocks.0.len());
                if self.blocks.0.insert(number, id).is_some() {
                    return Err(start.error(format!("`bb.{number}` is defined twice")));
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, cursor: &mut Cursor<'a>) -> Result<Block<'a>> {
        let start = cursor.position();
        let mut block = label(cursor)?;
        loop {
            block.header = cursor.span_since(start);
            end_line(cursor)?;
            if cursor.eat("successors:") {
                self.successors(cursor, block.successors.get_or_insert_default())?;
            } else if cursor.eat("liveins:") {
                live_ins(cursor, &mut block.live_ins)?;
            } else {
                break;
            }
        }

        let first = self.function.instructions.len();
        let mut open_bundle = None;
        while cursor.peek().is_some() && !cursor.at("bb.") {
            if open_bundle.is_some() && cursor.eat("}") {
                open_bundle = None;
            } else {
                let mut instruction = self.instruction(cursor)?;
                if open_bundle.is_some() {
                    instruction.flags |= InstructionFlags::BUNDLED;
                } else if cursor.at("{") {
                    open_bundle = Some(*cursor);
                    cursor.eat("{");
                    instruction.flags |= InstructionFlags::BUNDLE_HEADER;
                }
                self.function.instructions.push(instruction);
            }
            end_line(cursor)?;
        }
        if let Some(brace) = open_bundle {
            return Err(brace.error("this bundle has no closing `}`"));
        }
        block.instructions = Run::new(first..self.function.instructions.len());
        Ok(block)
    }

    fn successors(&self, cursor: &mut Cursor, successors: &mut Vec<BlockId>) -> Result<()> {
        while !cursor.at_line_end() {
            successors.push(self.blocks.reference(cursor)?);
            match cursor.rest() {
                // The edge's probability, as llc prints it.
                [b'(', b'0', b'x', rest @ ..]
                    if rest.get(8) == Some(&b')')
                        && rest[..8].iter().all(u8::is_ascii_hexdigit) =>
                {
                    cursor.advance_to(cursor.position() + "(0x80000000)".len());
                    cursor.skip_blanks();
                }
                [b'(', ..] => drop(cursor.token()?),
                _ => {}
            }
            cursor.eat(",");
        }
        Ok(())
    }

    fn instruction(&mut self, cursor: &mut Cursor<'a>) -> Result<Instruction<'a>> {
        let start = cursor.position();
        let first_operand = self.function.operand_arena.len();
        let first_memory_operand = self.function.memory_arena.len();
        let mut instruction = Instruction::default();

        let head = (self.register_sigil == '$').then(|| self.forms.head(cursor.rest())).flatten();
        let head_end = head.map_or(start, |head| start + head.len() - 1);
        let mut number = head.and_then(|head| self.forms.find(head));
        if let Some(number) = number {
            cursor.advance_to(head_end);
            self.forms.repeat(number, &mut instruction, &mut self.function.operand_arena);
        } else {
            self.up_to_operands(cursor, &mut instruction)?;
            self.operands(cursor, &mut instruction, head_end)?;
            let is_plain =
                (instruction.debug_location, instruction.debug_instr_number) == (None, None);
            if let Some(head) = head.filter(|_| is_plain && cursor.position() == head_end) {
                let form = (Form::new(start), instruction.opcode, instruction.flags);
                let operands = &self.function.operand_arena[first_operand..];
                number = self.forms.add(head, form, operands);
            }
        }
        let formed = self.function.operand_arena.len();
        self.printed_metadata(cursor, &mut instruction)?;
        self.operands(cursor, &mut instruction, usize::MAX)?;
        if instruction.opcode == "DBG_INSTR_REF" {
            self.modernize_reference(first_operand);
        }
        instruction.operands = Run::new(first_operand..self.function.operand_arena.len());
        if let Some(number) = number.filter(|_| self.function.operand_arena.len() == formed)
            && self.forms.share(number, self.function.span, &mut instruction)
        {
            self.function.operand_arena.truncate(first_operand);
        }

        let mut more = cursor.eat("::");
        while more {
            let operand = self.memory_operand(cursor)?;
            self.function.memory_arena.push(operand);
            more = cursor.eat(",");
        }

        instruction.memory_operands =
            Run::new(first_memory_operand..self.function.memory_arena.len());
        instruction.span = cursor.span_since(start);
        Ok(instruction)
    }

    fn up_to_operands(
        &mut self,
        cursor: &mut Cursor<'a>,
        instruction: &mut Instruction<'a>,
    ) -> Result<()> {
        self.definitions(cursor)?;
        instruction.opcode = loop {
            let before = *cursor;
            match cursor.word() {
                "frame-setup" => instruction.flags |= InstructionFlags::FRAME_SETUP,
                "frame-destroy" => instruction.flags |= InstructionFlags::FRAME_DESTROY,
                word if !word.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                    return Err(before.expected("an opcode"));
                }
                word if is_other_flag(word) => {}
                opcode => break opcode,
            }
        };

        instruction.flags |= opcode_flags(instruction.opcode);
        if instruction.opcode == "CFI_INSTRUCTION" {
            self.function.operand_arena.push(Operand::Cfi(cfi(cursor)?));
        }
        Ok(())
    }

    /// Takes the metadata operands and the location that come next, if they are as llc prints them.
    #[inline(always)]
    fn printed_metadata(
        &mut self,
        cursor: &mut Cursor<'a>,
        instruction: &mut Instruction<'a>,
    ) -> Result<()> {
        loop {
            if cursor.at("!") {
                self.function.operand_arena.push(Operand::Metadata(self.nodes.reference(cursor)?));
            } else if cursor.at("debug-location !") {
                cursor.advance_to(cursor.position() + "debug-location ".len());
                instruction.debug_location = Some(self.nodes.reference(cursor)?);
            } else {
                return Ok(());
            }
            end_operand(cursor)?;
        }
    }

    /// Takes the operands and annotations that start before an offset.
    #[inline(always)]
    fn operands(
        &mut self,
        cursor: &mut Cursor<'a>,
        instruction: &mut Instruction<'a>,
        limit: usize,
    ) -> Result<()> {
        while cursor.position() < limit && !at_operands_end(cursor) {
            self.operand_or_annotation(cursor, instruction)?;
            end_operand(cursor)?;
        }
        Ok(())
    }

    /// Before LLVM 16, a reference was two numbers ahead of the variable and the expression.
    fn modernize_reference(&mut self, first_operand: usize) {
        let arena = &mut self.function.operand_arena;
        if let [
            Operand::Immediate(instruction),
            Operand::Immediate(operand),
            variable,
            expression,
        ] = arena[first_operand..]
        {
            let reference = InstrRef { instruction: instruction as u32, operand: operand as u32 };
            arena.truncate(first_operand);
            arena.extend([variable, expression, Operand::InstrRef(reference)]);
        }
    }

    /// Takes the registers before `=`, if there are any.
    fn definitions(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        if cursor.peek().is_some_and(|first| first.is_ascii_uppercase()) {
            return Ok(());
        }
        let Some(first) = self.register(cursor, RegisterFlags::DEF)? else { return Ok(()) };
        self.function.operand_arena.push(first);
        while cursor.eat(",") {
            let next = self.register(cursor, RegisterFlags::DEF)?;
            self.function.operand_arena.push(next.ok_or_else(|| cursor.expected("a register"))?);
        }
        cursor.expect("=")
    }

    fn operand_or_annotation(
        &mut self,
        cursor: &mut Cursor<'a>,
        instruction: &mut Instruction,
    ) -> Result<()> {
        const IGNORED: [&str; 7] = [
            "pre-instr-symbol ",
            "post-instr-symbol ",
            "heap-alloc-marker ",
            "pcsections ",
            "mmra ",
            "cfi-type ",
            "deactivation-symbol ",
        ];
        if matches!(cursor.peek(), Some(b'c' | b'd' | b'h' | b'm' | b'p')) {
            if cursor.eat("debug-location") {
                instruction.debug_location = Some(self.nodes.reference(cursor)?);
                return Ok(());
            } else if cursor.eat("debug-instr-number") {
                instruction.debug_instr_number = Some(cursor.number("an instruction number")?);
                return Ok(());
            } else if IGNORED.iter().any(|annotation| cursor.at(annotation)) {
                return operand_text(cursor).map(drop);
            }
        }
        let operand = self.operand(cursor)?;
        self.function.operand_arena.push(operand);
        Ok(())
    }
}

/// Moves to the next thing to read, and says whether there is one.
fn skip_comments(cursor: &mut Cursor) -> bool {
    cursor.skip_lines();
    while cursor.at("#") {
        cursor.next_line();
        cursor.skip_lines();
    }
    cursor.peek().is_some()
}

fn end_line(cursor: &mut Cursor) -> Result<()> {
    if !cursor.at_line_end() {
        return Err(cursor.expected("the end of the line"));
    }
    skip_comments(cursor);
    Ok(())
}

#[inline(always)]
fn end_operand(cursor: &mut Cursor) -> Result<()> {
    if !cursor.eat(",") && !at_operands_end(cursor) {
        return Err(cursor.expected("`,` or the end of the instruction"));
    }
    Ok(())
}

#[inline]
fn at_operands_end(cursor: &Cursor) -> bool {
    matches!(cursor.rest(), [] | [b'\n' | b';' | b'{', ..] | [b':', b':', ..])
}

/// Takes the rest of an operand, whatever it is.
pub(super) fn operand_text<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let start = cursor.position();
    while !at_operands_end(cursor) && !cursor.at(",") {
        if cursor.token()? == "!" && cursor.at("{") {
            cursor.token()?;
        }
    }
    Ok(cursor.since(start))
}

/// Takes the operand of a `CFI_INSTRUCTION`, which has commas of its own.
fn cfi<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let start = cursor.position();
    loop {
        operand_text(cursor)?;
        let text = cursor.since(start);
        if !cursor.eat(",") || cursor.at("debug-") {
            return Ok(text);
        }
    }
}

fn label<'a>(cursor: &mut Cursor<'a>) -> Result<Block<'a>> {
    let mut block = Block::default();
    if !cursor.eat("bb.") {
        return Err(cursor.expected("a block's label, such as `bb.0:`"));
    }
    block.number = cursor.number("a number")?;
    if cursor.eat(".") {
        block.ir_name = Some(cursor.name()?.0);
    }
    if cursor.eat("(") {
        loop {
            if cursor.eat("%ir-block.") {
                block.ir_name = Some(cursor.name()?.0);
            }
            match cursor.word() {
                "align" => block.alignment = Some(cursor.number("an alignment")?),
                "landing-pad" => block.landing_pad = true,
                "inlineasm-br-indirect-target" => block.address_taken = true,
                attribute => block.address_taken |= attribute.ends_with("address-taken"),
            }
            cursor.item()?;
            if !cursor.eat(",") {
                break;
            }
        }
        cursor.expect(")")?;
    }
    cursor.expect(":")?;
    Ok(block)
}

fn live_ins<'a>(cursor: &mut Cursor<'a>, registers: &mut Vec<&'a str>) -> Result<()> {
    registers.reserve(8);
    while !cursor.at_line_end() {
        if !cursor.eat("$") && !cursor.eat("%") {
            return Err(cursor.expected("a register"));
        }
        registers.push(cursor.word());
        if cursor.eat(":") {
            cursor.word();
        }
        cursor.eat(",");
    }
    Ok(())
}

fn opcode_flags(opcode: &str) -> InstructionFlags {
    match opcode {
        _ if opcode.starts_with("DBG_") => InstructionFlags::MARKER | InstructionFlags::DEBUG,
        "CFI_INSTRUCTION"
        | "EH_LABEL"
        | "GC_LABEL"
        | "IMPLICIT_DEF"
        | "KILL"
        | "LIFETIME_START"
        | "LIFETIME_END"
        | "PSEUDO_PROBE"
        | "ARITH_FENCE"
        | "MEMBARRIER"
        | "FAKE_USE"
        | "JUMP_TABLE_DEBUG_INFO" => InstructionFlags::MARKER,
        _ => InstructionFlags::default(),
    }
}

/// Whether a word before the opcode is a flag that says nothing about where values are.
fn is_other_flag(word: &str) -> bool {
    matches!(
        word,
        "nnan"
            | "ninf"
            | "nsz"
            | "arcp"
            | "contract"
            | "afn"
            | "reassoc"
            | "nuw"
            | "nsw"
            | "nusw"
            | "exact"
            | "nofpexcept"
            | "nomerge"
            | "unpredictable"
            | "noconvergent"
            | "nneg"
            | "disjoint"
            | "samesign"
            | "inbounds"
    )
}
