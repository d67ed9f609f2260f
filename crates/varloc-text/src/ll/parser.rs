//! The parser's state for one function or for the global initializers, and its basic steps.

use super::symbols::Symbols;
use super::{BodyText, Hole, HoleKind};
use crate::MAX_NESTING;
use crate::cursor::{Cursor, is_word};
use crate::error::{ParseError, Result};
use crate::metadata::{MetadataReader, node_number};
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;
use varloc_expr::Expr;
use varloc_ir::ssa::{BlockId, Body, TypeId, ValueId};
use varloc_ir::{MdId, Metadata};

pub(super) struct Parser<'r, 'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) symbols: &'r Symbols<'a>,
    nodes: Nodes<'r, 'a>,
    pub(super) body: Body<'a>,
    pub(super) text: BodyText<'a>,
    pub(super) values: FxHashMap<Local<'a>, ValueId>,
    pub(super) blocks: FxHashMap<Local<'a>, BlockId>,
    /// Each name that was used before its definition, and where.
    pub(super) forward: Vec<(Forward, Local<'a>, usize)>,
    pub(super) expressions: FxHashMap<&'a str, Option<Expr>>,
    /// The number that the next unnamed value or block gets.
    pub(super) next_number: u32,
    /// How many types and constants are open.
    pub(super) depth: usize,
    pub(super) deepest: usize,
}

/// The module's metadata. Only one reader at a time can add inline nodes to it.
pub(super) enum Nodes<'r, 'a> {
    Shared(&'r MetadataReader<'a>),
    Exclusive(&'r mut MetadataReader<'a>),
}

/// What follows `%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Local<'a> {
    Number(u32),
    /// With its quotes, if it needs them.
    Name(&'a str),
}

#[derive(Clone, Copy)]
pub(super) enum Forward {
    Value(ValueId),
    Block(BlockId),
}

impl fmt::Display for Local<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Local::Number(number) => write!(f, "`%{number}`"),
            Local::Name(name) => write!(f, "`%{name}`"),
        }
    }
}

/// Takes a name after its sigil, and normalizes it to the way that LLVM prints it.
pub(super) fn spelling<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let (start, quoted) = (cursor.position(), cursor.at("\""));
    let name = cursor.name()?.0;
    let needs_quotes =
        || !name.bytes().all(is_word) || name.bytes().take(1).all(|b| b.is_ascii_digit());
    Ok(if quoted && needs_quotes() { cursor.since(start) } else { name })
}

impl<'a> Local<'a> {
    pub(super) fn new(spelling: &'a str) -> Self {
        spelling.parse().map_or(Local::Name(spelling), Local::Number)
    }
}

impl<'r, 'a> Parser<'r, 'a> {
    pub(super) fn new(symbols: &'r Symbols<'a>, nodes: Nodes<'r, 'a>, part: Range<usize>) -> Self {
        Parser {
            cursor: Cursor::new(symbols.text, part),
            symbols,
            nodes,
            body: Body::new(symbols.types.clone(), 0, TypeId::VOID),
            text: BodyText::default(),
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
            forward: Vec::new(),
            expressions: FxHashMap::default(),
            next_number: 0,
            depth: 0,
            deepest: 0,
        }
    }

    /// Takes punctuation that something must follow, perhaps on another line.
    #[inline]
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.cursor.eat(token);
        if found {
            self.cursor.skip_lines();
        }
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        self.close(token)?;
        self.cursor.skip_lines();
        Ok(())
    }

    /// Takes a token that may end an instruction.
    #[inline]
    pub(super) fn close(&mut self, token: &str) -> Result<()> {
        if self.cursor.eat(token) {
            return Ok(());
        }
        self.cursor.skip_lines();
        self.cursor.expect(token)
    }

    /// Takes a keyword from this line or a later one.
    pub(super) fn eat_continuation(&mut self, keyword: &str) -> bool {
        let mut ahead = self.cursor;
        ahead.skip_lines();
        let found = ahead.eat_keyword(keyword) && !ahead.at(":");
        if found {
            self.cursor = ahead;
        }
        found
    }

    /// Takes a comma, unless it starts the attachments.
    #[inline]
    pub(super) fn more(&mut self) -> bool {
        let start = self.cursor;
        let more = self.eat(",") && !self.cursor.at("!");
        if !more {
            self.cursor = start;
        }
        more
    }

    /// Reads elements with commas between them, up to and with `close`.
    pub(super) fn list(
        &mut self,
        close: &str,
        mut element: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.cursor.skip_lines();
        while !self.cursor.eat(close) {
            element(self)?;
            self.cursor.skip_lines();
            if !self.eat(",") && !self.cursor.at(close) {
                return Err(self.cursor.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    /// Reads something one level deeper.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Fails if this many more levels would exceed the limit on nesting.
    pub(super) fn reach(&mut self, levels: usize) -> Result<()> {
        self.deepest = self.deepest.max(self.depth + levels);
        if self.deepest > MAX_NESTING {
            let message = format!("types or constants are nested more than {MAX_NESTING} deep");
            return Err(self.cursor.error(message));
        }
        Ok(())
    }

    /// Records that the text from `start` to here may have to be replaced.
    #[inline]
    pub(super) fn hole(&mut self, kind: HoleKind, start: usize) {
        if self.depth == 0 {
            self.text.holes.push(Hole { span: self.cursor.span_since(start), kind });
        }
    }

    /// Reads `!N` or an inline node.
    pub(super) fn node(&mut self) -> Result<MdId> {
        match &mut self.nodes {
            Nodes::Exclusive(reader) => reader.reference(&mut self.cursor),
            Nodes::Shared(reader) => node_number(&mut self.cursor)?
                .and_then(|number| reader.numbering.get(number))
                // This error is never shown, so it need not count lines.
                .ok_or_else(|| ParseError::at("", 0, "expected a numbered node")),
        }
    }

    pub(super) fn metadata(&self) -> &Metadata<'a> {
        match &self.nodes {
            Nodes::Shared(reader) => &reader.store,
            Nodes::Exclusive(reader) => &reader.store,
        }
    }
}
