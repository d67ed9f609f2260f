//! Reads a function's definition: its parameters, blocks and lines.

use super::parser::{Forward, Local, Parser, spelling};
use super::{BlockText, BodyText, ItemText};
use crate::ParseError;
use crate::cursor::Cursor;
use crate::error::Result;
use crate::metadata::skip_node;
use std::borrow::Cow;
use varloc_ir::ssa::{BlockId, Body, Def, Inst, Item, Position, Record, Source, TypeId, ValueId};
use varloc_ir::{Function, MdId, Span};

enum Statement<'a> {
    Inst(Inst<'a>),
    Record(Record),
}

impl<'a> Parser<'_, 'a> {
    /// Reads what follows `define`.
    pub(super) fn function(
        mut self,
        index: usize,
        function: &Function,
    ) -> Result<(Body<'a>, BodyText<'a>)> {
        let span = function.body.unwrap_or_default();
        self.body = Body::new(self.symbols.types.clone(), index, self.result_type()?);
        self.reserve(&self.symbols.text[span.range()]);
        self.expect("@")?;
        self.cursor.name()?;
        self.expect("(")?;
        self.list(")", Self::parameter)?;

        self.cursor = Cursor::new(self.symbols.text, span.range());
        (self.text.span, self.text.subprogram) = (span, function.subprogram);
        self.finish_line();
        let mut lead = span.start as usize;
        loop {
            self.cursor.skip_lines();
            if self.cursor.peek().is_none() || self.cursor.at("uselistorder") {
                break;
            }
            lead = self.basic_block(lead)?;
        }
        if self.body.blocks().is_empty() {
            return Err(self.cursor.error("expected an instruction, found the function's end"));
        }
        let has_directives = self.cursor.peek().is_some();
        let tail = if has_directives { span.end as usize } else { lead };
        self.text.tail = Span::new(tail..span.end as usize);
        self.check_forward()?;
        self.body.mark_unchanged();
        Ok((self.body, self.text))
    }

    /// Sizes the tables from the text, since growing them costs more than counting.
    fn reserve(&mut self, text: &str) {
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let records = memchr::memmem::find_iter(text.as_bytes(), "#dbg_").count().min(lines);
        self.body.reserve(lines - records, records);
        self.values.reserve((lines - records) / 2);
        self.text.items.reserve(lines);
        self.text.holes.reserve(2 * lines);
    }

    fn parameter(&mut self) -> Result<()> {
        if self.cursor.eat("...") {
            return Ok(());
        }
        let ty = self.ty()?;
        let attributes = self.parameter_attributes(ty)?;
        let start = self.cursor;
        let written = self.cursor.eat("%").then(|| spelling(&mut self.cursor)).transpose()?;
        let (local, name) = self.define_name(written, start)?;
        let value = self.body.add_argument(ty, attributes);
        self.text.argument_names.push(name.clone());
        self.body.set_name(value, name);
        match self.values.insert(local, value) {
            Some(_) => Err(start.error(format!("{local} is defined twice"))),
            None => Ok(()),
        }
    }

    /// The name of what is being defined: as written, or else the next number.
    fn define_name(
        &mut self,
        written: Option<&'a str>,
        start: Cursor,
    ) -> Result<(Local<'a>, Cow<'a, str>)> {
        let local = written.map_or(Local::Number(self.next_number), Local::new);
        let name = written.map_or_else(|| self.next_number.to_string().into(), Cow::Borrowed);
        if let Local::Number(number) = local {
            let next = number.checked_add(1).filter(|_| number >= self.next_number);
            let least = self.next_number;
            self.next_number = next.ok_or_else(|| {
                start.error(format!("expected a number of at least {least}, found {local}"))
            })?;
        }
        Ok((local, name))
    }

    /// Reads a block whose leading comments start at `lead`, and returns where it ends.
    fn basic_block(&mut self, lead: usize) -> Result<usize> {
        let start = self.cursor;
        let written = self.at_label().then(|| spelling(&mut self.cursor)).transpose()?;
        let label = written.map(|_| self.cursor.span_since(start.position()));
        let (local, name) = self.define_name(written, start)?;
        let block = *self.blocks.entry(local).or_insert_with(|| self.body.reserve_block());
        if !self.body.block_name(block).is_empty() || self.values.contains_key(&local) {
            return Err(start.error(format!("{local} is defined twice")));
        }
        self.body.set_block_name(block, name);
        self.body.place_block(block, self.body.blocks().len());

        let mut end = match written {
            Some(_) => self.close(":").map(|()| self.finish_line())?,
            None => self.line_start(lead),
        };
        let (lines, first) = (Span::new(lead..end), self.text.items.len());
        while self.body.terminator(block).is_none() {
            self.cursor.skip_lines();
            if self.cursor.peek().is_none() {
                return Err(self.cursor.error("expected a terminator, found the function's end"));
            }
            end = self.line(block, end)?;
        }
        let number = if let Local::Number(number) = local { Some(number) } else { None };
        self.text.blocks.resize(self.body.block_count(), BlockText::default());
        self.text.blocks[block.index()] =
            BlockText { lines, label, number, sources: first..self.text.items.len() };
        Ok(end)
    }

    fn at_label(&self) -> bool {
        let mut ahead = self.cursor;
        let is_name =
            if ahead.at("\"") { ahead.string().is_ok() } else { !ahead.word().is_empty() };
        is_name && ahead.at(":")
    }

    /// Where the indentation before the cursor starts, but not before `least`.
    fn line_start(&self, least: usize) -> usize {
        let before = &self.symbols.text.as_bytes()[least..self.cursor.position()];
        least + before.iter().rposition(|byte| !matches!(byte, b' ' | b'\t')).map_or(0, |at| at + 1)
    }

    /// Takes any comment and the line's end, unless more code follows on the line.
    fn finish_line(&mut self) -> usize {
        if self.cursor.at_line_end() {
            self.cursor.next_line();
        }
        self.cursor.position()
    }

    /// Reads an instruction or record, and returns where its line ends.
    fn line(&mut self, block: BlockId, lead: usize) -> Result<usize> {
        let (start, line_start) = (self.cursor, self.line_start(lead));
        let first_hole = self.text.holes.len() as u32;
        let written = self.cursor.eat("%").then(|| spelling(&mut self.cursor)).transpose()?;
        if written.is_some() {
            self.expect("=")?;
        }
        let core_start = self.cursor.position();
        let statement = self.statement()?;
        let core = self.cursor.span_since(core_start);
        let (location, attachments) = self.attachments()?;
        let code = self.cursor.span_since(start.position());

        let item: Item = match statement {
            Statement::Record(mut record) => {
                record.location = record.location.or(location);
                self.body.insert_record(record, Position::End(block)).into()
            }
            Statement::Inst(inst) => {
                let result = self.define_result(written, inst.ty, start)?;
                let id = self.body.insert_as(result, inst, Position::End(block));
                self.body.set_location(id, location);
                self.body.set_attachments(id, attachments);
                id.into()
            }
        };
        self.body.set_source(item, Source::new(self.text.items.len()));
        let end = self.finish_line();
        let (line, holes) = (Span::new(line_start..end), first_hole..self.text.holes.len() as u32);
        self.text.items.push(ItemText { lead: lead as u32, line, code, core, holes });
        Ok(end)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        if self.cursor.eat("#dbg_") {
            self.text.has_records = true;
            return self.record(false).map(Statement::Record);
        }
        let start = self.cursor;
        let word = self.cursor.word();
        let head = match word {
            "tail" | "musttail" | "notail" => {
                self.expect("call").and_then(|()| self.call_head("call"))
            }
            "call" | "invoke" | "callbr" => self.call_head(word),
            _ => return self.inst(word, start).map(Statement::Inst),
        }?;
        if !self.cursor.eat("@llvm.dbg.") {
            return self.call(head, word == "musttail").map(Statement::Inst);
        }
        self.text.has_intrinsics = true;
        let record = self.record(true)?;
        self.call_attributes()?;
        Ok(Statement::Record(record))
    }

    fn define_result(
        &mut self,
        written: Option<&'a str>,
        ty: TypeId,
        start: Cursor,
    ) -> Result<ValueId> {
        if ty == TypeId::VOID {
            return match written {
                Some(_) => Err(start.error("an instruction without a result cannot have a name")),
                None => Ok(self.body.reserve_value(ty)),
            };
        }
        let (local, name) = self.define_name(written, start)?;
        let value = *self.values.entry(local).or_insert_with(|| self.body.reserve_value(ty));
        if *self.body.def(value) != Def::Reserved {
            return Err(start.error(format!("{local} is defined twice")));
        }
        if let Some(message) = self.mismatch(local, ty, self.body.ty(value)) {
            return Err(start.error(message));
        }
        self.body.set_name(value, name);
        Ok(value)
    }

    /// Reads the `!dbg`, and the text of the other attachments.
    fn attachments(&mut self) -> Result<(Option<MdId>, Cow<'a, str>)> {
        let (mut location, mut others) = (None, Cow::Borrowed(""));
        let mut run = self.cursor.position();
        while self.eat(",") {
            if self.cursor.eat_keyword("!dbg") {
                location = Some(self.node()?);
                run = self.cursor.position();
                continue;
            }
            if !self.cursor.eat("!") {
                return Err(self.cursor.expected("a metadata attachment"));
            }
            self.cursor.name()?;
            skip_node(&mut self.cursor)?;
            // Those on one side of the `!dbg` are one piece of text.
            let mut ahead = self.cursor;
            if !ahead.eat(",") || ahead.eat_keyword("!dbg") {
                others += self.cursor.since(run);
                run = self.cursor.position();
            }
        }
        Ok((location, others))
    }

    fn check_forward(&self) -> Result<()> {
        let missing = self.forward.iter().find(|(forward, ..)| match *forward {
            Forward::Value(value) => *self.body.def(value) == Def::Reserved,
            Forward::Block(block) => self.body.block_name(block).is_empty(),
        });
        missing.map_or(Ok(()), |&(_, local, offset)| {
            Err(ParseError::at(self.symbols.text, offset, format!("{local} is never defined")))
        })
    }
}
