//! Scans an IR function's body for its blocks, calls and debug records, without parsing the rest.

use crate::cursor::Cursor;
use crate::metadata::{Numbering, node_number, parse_expr};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_expr::Expr;
use varloc_ir::outline::{Block, Callee, Event, EventKind, Operand, Outline, Record};
use varloc_ir::{Metadata, RecordKind, Span};

/// About how much of a body's text there is for each call or record.
const BYTES_PER_EVENT: usize = 128;
const BYTES_PER_BLOCK: usize = 384;

/// A line that is not understood is skipped.
pub(crate) fn read<'a>(
    text: &'a str,
    body: Span,
    metadata: &Metadata<'_>,
    numbering: &Numbering,
) -> Outline<'a> {
    let mut reader = Reader {
        text,
        metadata,
        numbering,
        outline: Outline::default(),
        branches: Vec::new(),
        is_call_open: false,
        follows_phi: false,
        last_result: None,
        expressions: FxHashMap::default(),
    };
    let body = body.range();
    reader.outline.events.reserve(body.len() / BYTES_PER_EVENT);
    reader.outline.blocks.reserve(body.len() / BYTES_PER_BLOCK);
    reader.branches.reserve(2 * body.len() / BYTES_PER_BLOCK);
    let ends = memchr::memchr_iter(b'\n', &text.as_bytes()[body.clone()]).map(|it| body.start + it);
    ends.chain([body.end]).fold(body.start, |start, end| {
        let line = &text.as_bytes()[start..end];
        let line = line.strip_prefix(b"    ").unwrap_or(line).trim_ascii_start();
        reader.line(end - line.len()..end);
        end + 1
    });
    reader.finish()
}

struct Reader<'r, 'a> {
    text: &'a str,
    metadata: &'r Metadata<'r>,
    numbering: &'r Numbering,
    outline: Outline<'a>,
    /// Each edge's block, and the name that it leads to.
    branches: Vec<(usize, &'a str)>,
    /// Whether the last line began an `invoke` or a `callbr`, whose location is on the next.
    is_call_open: bool,
    /// Whether the last instruction of this block was a phi.
    follows_phi: bool,
    /// The name of the last result, and its line.
    last_result: Option<(&'a str, Range<usize>)>,
    expressions: FxHashMap<&'a str, Option<Expr>>,
}

impl<'a> Reader<'_, 'a> {
    #[inline]
    fn line(&mut self, line: Range<usize>) {
        // Most lines give a result, and are neither a phi nor a call.
        let cursor = &mut Cursor::new(self.text, line.start..self.text.len());
        if cursor.number_after("%").is_some()
            && let [
                b' ',
                b'=',
                b' ',
                b'a' | b'e'..=b'g' | b'l' | b'o' | b's' | b'u' | b'x' | b'z',
                ..,
            ]
            | [b' ', b'=', b' ', b'i', b'c', ..] = cursor.rest()
            && !self.outline.blocks.is_empty()
        {
            (self.is_call_open, self.follows_phi) = (false, false);
            self.last_result = Some((&self.text[line.start + 1..cursor.position()], line));
        } else {
            self.any_line(line);
        }
    }

    fn any_line(&mut self, line: Range<usize>) {
        let cursor = &mut Cursor::new(self.text, line.clone());
        if cursor.at_line_end() {
            return;
        }
        let label = *cursor;
        let has_result = cursor.eat("%");
        let is_record = cursor.eat("#");
        let Some(mut word) = cursor.optional_name().map(|name| name.0) else { return };
        if cursor.at(":") {
            return self.open_block(word, label.position());
        }
        if self.outline.blocks.is_empty() {
            self.open_block("", line.start);
        }
        if has_result && cursor.eat("=") {
            self.last_result = Some((word, line.clone()));
            word = cursor.word();
        }
        let is_continued = std::mem::take(&mut self.is_call_open) && word == "to";
        self.follows_phi = word == "phi"
            || self.follows_phi
                && (is_record || !has_result && self.text[line.clone()].contains("@llvm.dbg."));
        match word {
            _ if is_record => _ = self.record(word, cursor, line),
            "call" | "tail" | "musttail" | "notail" => self.call(line),
            "invoke" | "callbr" => {
                self.is_call_open = true;
                self.call(line.clone());
                self.edges(line);
            }
            _ if is_continued => {
                let location = self.attached_location(line.clone());
                self.outline.events.last_mut().into_iter().for_each(|it| it.location = location);
                self.edges(line);
            }
            // The cases of a `switch` start with their type.
            _ if !has_result && word != "store" => self.edges(line),
            _ => {}
        }
    }

    fn open_block(&mut self, name: &'a str, offset: usize) {
        self.follows_phi = false;
        let first = self.outline.events.len();
        self.outline.blocks.push(Block {
            name,
            offset,
            events: first..first,
            successors: Default::default(),
        });
    }

    fn push(&mut self, event: Event<'a>) {
        self.outline.events.push(event);
        self.outline.blocks.last_mut().into_iter().for_each(|block| block.events.end += 1);
    }

    fn edges(&mut self, line: Range<usize>) {
        let bytes = &self.text.as_bytes()[line.clone()];
        for at in memchr::memchr_iter(b'%', bytes).filter(|&at| bytes[..at].ends_with(b"label ")) {
            if let Some(name) =
                Cursor::new(self.text, line.start + at + 1..line.end).optional_name()
            {
                self.branches.push((self.outline.blocks.len() - 1, name.0));
            }
        }
    }

    fn call(&mut self, line: Range<usize>) {
        let cursor = &mut Cursor::new(self.text, line.clone());
        let mut callee = Callee::Computed;
        while !cursor.at_line_end() {
            let sigil = cursor.peek();
            if cursor.eat("@") || cursor.eat("%") {
                // Any other name here is the result's, or a type's.
                let Some(name) = cursor.optional_name() else { return };
                if cursor.at("(") {
                    callee = if sigil == Some(b'@') { Callee::Named(name) } else { callee };
                    break;
                }
            } else if cursor.eat_keyword("asm") {
                callee = Callee::Assembly;
                break;
            } else if cursor.token().is_err() {
                return;
            }
        }
        if let Callee::Named(name) = callee
            && let Some(intrinsic) = name.0.strip_prefix("llvm.")
        {
            if intrinsic.starts_with("dbg.") {
                self.record(intrinsic, cursor, line);
                return;
            }
            if !intrinsic.starts_with("mem") {
                return;
            }
            callee = Callee::Library;
        }
        let location = self.attached_location(line.clone());
        self.push(Event { offset: line.start, location, kind: EventKind::Call(callee) });
    }

    /// The cursor is at the bracket after the record's name.
    fn record(&mut self, name: &str, cursor: &mut Cursor<'a>, line: Range<usize>) -> Option<()> {
        let kind = RecordKind::named(name)?;
        let (start, bytes) = (cursor.position(), self.text.as_bytes());
        let at_variable = crate::records::variable_offset(bytes, start..line.end)?;
        let cursor = &mut Cursor::new(self.text, at_variable..line.end);
        let variable = self.node(cursor)?;
        cursor.eat(",");
        cursor.eat_keyword("metadata");
        let expression = match self.node(cursor) {
            Some(node) => self.metadata.expr(node)?.clone(),
            None if cursor.eat("!DIExpression()") => Expr::default(),
            None => {
                let text = cursor.item().ok()?;
                self.expressions.entry(text).or_insert_with(|| parse_expr(text)).clone()?
            }
        };
        let operand_text = &self.text
            [start..start + bytes[start..at_variable].iter().rposition(|&it| it == b',')?];
        let operand = self.operand(operand_text);
        let location =
            self.node_at(line.start + bytes[line.clone()].iter().rposition(|&it| it == b'!')?);
        let (sum, follows_phi) = (self.sum(operand_text), self.follows_phi);
        let spelling = operand_text.as_bytes();
        let record = Record { kind, variable, expression, spelling, operand, sum, follows_phi };
        self.push(Event { offset: line.start, location, kind: EventKind::Record(record) });
        Some(())
    }

    fn sum(&self, operand: &str) -> Option<(&'a [u8], u64)> {
        let (result, line) = self.last_result.as_ref()?;
        operand.strip_suffix(result)?.strip_suffix("ptr %")?;
        let (_, rest) = self.text[line.clone()].split_once('=')?;
        let rest = rest.strip_prefix(" getelementptr ")?;
        let mut parts = rest.split(',').map(str::trim);
        parts.next()?.rsplit(' ').next().filter(|&element| element == "i8")?;
        Some((parts.next()?.as_bytes(), parts.next()?.rsplit(' ').next()?.parse().ok()?))
    }

    fn operand(&self, text: &str) -> Operand {
        let is_lost =
            |word| matches!(word, "undef" | "poison" | "undef," | "poison," | "undef)" | "poison)");
        match &text[text.bytes().rposition(|byte| byte == b' ').map_or(0, |at| at + 1)..] {
            last if is_lost(last) || last.ends_with(')') && text.split(' ').any(is_lost) => {
                Operand::Lost
            }
            last if last.ends_with(')') => Operand::Other,
            "null" => Operand::Integer(0),
            last => match (last.strip_prefix('%'), &self.last_result) {
                (Some(name), Some((result, line))) if name == *result => {
                    Operand::Result(self.attached_location(line.clone()))
                }
                (Some(_), _) => Operand::Result(None),
                (None, _) => last.parse().map_or(Operand::Other, Operand::Integer),
            },
        }
    }

    fn attached_location(&self, line: Range<usize>) -> Option<varloc_ir::MdId> {
        let bytes = &self.text.as_bytes()[line.clone()];
        let at = memchr::memrchr_iter(b'!', bytes).find(|&at| bytes[at..].starts_with(b"!dbg "))?;
        self.node_at(line.start + at + "!dbg ".len())
    }

    #[inline(always)]
    fn node_at(&self, offset: usize) -> Option<varloc_ir::MdId> {
        self.node(&mut Cursor::new(self.text, offset..self.text.len()))
    }

    #[inline(always)]
    fn node(&self, cursor: &mut Cursor<'_>) -> Option<varloc_ir::MdId> {
        self.numbering.get(node_number(cursor).ok()??)
    }

    fn finish(mut self) -> Outline<'a> {
        let names = self.outline.blocks.iter().enumerate().map(|(index, it)| (it.name, index));
        let indices: FxHashMap<_, _> = names.collect();
        for (from, name) in self.branches {
            self.outline.blocks[from].successors.extend(indices.get(name).copied());
        }
        self.outline
    }
}
