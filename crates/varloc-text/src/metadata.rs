//! Reads metadata nodes into the store.

use crate::MAX_NESTING;
use crate::cursor::Cursor;
use crate::error::{ParseError, Result};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use varloc_expr::Expr;
use varloc_ir::{Constant, DebugLoc, Key, Kind, MdId, Metadata, NewNode, Value};

/// The nodes that `!N` stands for.
#[derive(Debug, Default)]
pub(crate) struct Numbering {
    low: Vec<Option<MdId>>,
    high: FxHashMap<u32, Option<MdId>>,
}

impl Numbering {
    /// LLVM numbers nodes without gaps. A stray larger number must not cost a table that long.
    const LOW: u32 = 1 << 21;

    #[inline]
    pub(crate) fn get(&self, number: u32) -> Option<MdId> {
        *self.low.get(number as usize).or_else(|| self.high.get(&number))?
    }

    #[inline]
    fn slot(&mut self, number: u32) -> &mut Option<MdId> {
        if number >= Self::LOW {
            return self.high.entry(number).or_default();
        }
        if self.low.len() <= number as usize {
            self.low.resize((number as usize + 1).next_power_of_two(), None);
        }
        &mut self.low[number as usize]
    }
}

/// A metadata store being filled.
#[derive(Default)]
pub(crate) struct MetadataReader<'a> {
    pub(crate) store: Metadata<'a>,
    pub(crate) numbering: Numbering,
    /// Each `!N` that was met before its definition.
    forward: Vec<ForwardReference>,
    inline_exprs: FxHashMap<&'a str, MdId>,
    inline_locations: FxHashMap<DebugLoc, MdId>,
    /// The fields of the nodes now open, innermost last.
    fields: Vec<(Key, Value<'a>)>,
}

struct ForwardReference {
    id: MdId,
    number: u32,
    offset: usize,
}

impl<'a> MetadataReader<'a> {
    /// Makes room for the nodes of a module this long, as growing the tables would copy them.
    pub(crate) fn expect_text(&mut self, bytes: usize) {
        const BYTES_PER_NODE: usize = 96;
        self.store.make_room((bytes / BYTES_PER_NODE).min(1 << 22));
    }

    /// Reads `!N = node` or `!name = !{…}`.
    pub(crate) fn definition(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let start = *cursor;
        cursor.expect("!")?;
        if !cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            let name = cursor.name()?.0;
            cursor.expect("=")?;
            let list = self.reference(cursor)?;
            self.store.add_named(name, list);
            return Ok(());
        }
        let number = cursor.number("a metadata number")?;
        let id = *self.numbering.slot(number).get_or_insert_with(|| self.store.reserve());
        if self.store.node(id).number().is_some() {
            return Err(start.error(format!("`!{number}` is defined twice")));
        }
        cursor.expect("=")?;
        cursor.skip_lines();
        self.node(cursor, Some((id, number)), 0).map(drop)
    }

    /// Reads `!N` or an inline node.
    pub(crate) fn reference(&mut self, cursor: &mut Cursor<'a>) -> Result<MdId> {
        self.nested_reference(cursor, 0)
    }

    /// Fails if any number has been used but not defined.
    pub(crate) fn check_defined(&mut self, text: &str) -> Result<()> {
        match self.forward.drain(..).find(|it| self.store.node(it.id).number().is_none()) {
            Some(ForwardReference { number, offset, .. }) => {
                Err(ParseError::at(text, offset, format!("`!{number}` is never defined")))
            }
            None => Ok(()),
        }
    }

    /// Returns the store, or fails if its nodes form an invalid cycle.
    pub(crate) fn finish(self, text: &str) -> Result<(Metadata<'a>, Numbering)> {
        let Some(cycle) = self.store.forbidden_cycle() else {
            return Ok((self.store, self.numbering));
        };
        let message = format!("a cycle: following `{}` leads back to this node", cycle.key.name());
        Err(ParseError::at(text, self.store.node(cycle.node).span().range().start, message))
    }

    /// Forgets the numbers of the nodes from `first` on, which were one machine function's own.
    pub(crate) fn forget_numbers_from(&mut self, first: usize) {
        for index in first..self.store.len() {
            if let Some(number) = self.store.node(MdId::new(index)).number() {
                *self.numbering.slot(number) = None;
            }
        }
    }

    #[inline]
    fn nested_reference(&mut self, cursor: &mut Cursor<'a>, depth: usize) -> Result<MdId> {
        let offset = cursor.position();
        let Some(number) = node_number(cursor)? else { return self.node(cursor, None, depth) };
        Ok(self.numbered(number, offset))
    }

    /// The node that a reference at this offset names, whether or not it is defined yet.
    #[inline(always)]
    fn numbered(&mut self, number: u32, offset: usize) -> MdId {
        self.numbering.get(number).unwrap_or_else(|| {
            let id = *self.numbering.slot(number).insert(self.store.reserve());
            self.forward.push(ForwardReference { id, number, offset });
            id
        })
    }

    /// Takes a location's fields if they are just as LLVM prints those of most.
    #[inline]
    fn printed_location(&mut self, cursor: &mut Cursor<'a>) -> Option<DebugLoc> {
        let mut rest = *cursor;
        let (line, column) = (rest.number_after("(line: ")?, rest.number_after(", column: "));
        let scope = (rest.position() + ", scope: ".len(), rest.number_after(", scope: !"));
        let inlined_at =
            (rest.position() + ", inlinedAt: ".len(), rest.number_after(", inlinedAt: !"));
        let atom_group = rest.number_after(", atomGroup: ").unwrap_or(0).into();
        let atom_rank = rest.number_after(", atomRank: ").unwrap_or(0).try_into().ok()?;
        let scope = self.numbered(scope.1.filter(|_| rest.eat(")"))?, scope.0);
        let inlined_at = inlined_at.1.map(|number| self.numbered(number, inlined_at.0));
        *cursor = rest;
        Some(DebugLoc {
            line,
            column: column.unwrap_or(0),
            scope,
            inlined_at,
            atom_group,
            atom_rank,
        })
    }

    /// Reads a node's contents. Equal inline expressions share an id, as do equal locations.
    fn node(
        &mut self,
        cursor: &mut Cursor<'a>,
        numbered: Option<(MdId, u32)>,
        depth: usize,
    ) -> Result<MdId> {
        if depth > MAX_NESTING {
            return Err(cursor.error(format!("metadata is nested more than {MAX_NESTING} deep")));
        }
        let distinct = cursor.eat_keyword("distinct");
        let start = *cursor;
        if !cursor.eat("!") {
            return Err(cursor.expected("a metadata node"));
        }
        let kind = match cursor.eat_keyword("DILocation") {
            true => Kind::Location,
            false if cursor.at("{") => Kind::Tuple,
            false => Kind::from_name(cursor.word()),
        };
        let header = |cursor: &Cursor| NewNode {
            kind,
            distinct,
            number: numbered.map(|(_, number)| number),
            span: cursor.span_since(start.position()),
        };
        let shared = numbered.is_none() && !distinct;
        let new_id = |store: &mut Metadata| numbered.map_or_else(|| store.reserve(), |(id, _)| id);

        if kind == Kind::Expression {
            if !cursor.at("(") {
                return Err(cursor.expected("`(`"));
            }
            cursor.token()?;
            let text = cursor.since(start.position());
            let mut add = || {
                let id = new_id(&mut self.store);
                match parse_expr(text) {
                    Some(expr) => self.store.define_expr(id, header(cursor), expr),
                    None => self.store.define(id, header(cursor), []),
                }
                id
            };
            return Ok(if shared {
                *self.inline_exprs.entry(text).or_insert_with(add)
            } else {
                add()
            });
        }

        if kind != Kind::Location {
            let first_field = self.fields.len();
            self.field_list(cursor, kind, depth)?;
            let id = new_id(&mut self.store);
            self.store.define(id, header(cursor), self.fields.drain(first_field..));
            return Ok(id);
        }
        let location = match self.printed_location(cursor) {
            Some(location) => location,
            None => self.location(cursor, &start, depth)?,
        };
        let mut add = || {
            let id = new_id(&mut self.store);
            self.store.define_location(id, header(cursor), location);
            id
        };
        Ok(if shared { *self.inline_locations.entry(location).or_insert_with(add) } else { add() })
    }

    fn location(
        &mut self,
        cursor: &mut Cursor<'a>,
        start: &Cursor,
        depth: usize,
    ) -> Result<DebugLoc> {
        fn number<T: TryFrom<u64>>(cursor: &mut Cursor, start: &Cursor, key: Key) -> Result<T> {
            let fault =
                || start.error(format!("the `{}` of this location is out of range", key.name()));
            cursor.digits().and_then(|number| number.try_into().ok()).ok_or_else(fault)
        }
        let (mut line, mut column, mut atom_group, mut atom_rank) = (0, 0, 0, 0);
        let (mut scope, mut inlined_at) = (None, None);
        cursor.expect("(")?;
        cursor.skip_lines();
        let mut has_more = !cursor.eat(")");
        while has_more {
            let key = field_name(cursor, Kind::Location)?;
            match key {
                Key::Line => line = number(cursor, start, key)?,
                Key::Column => column = number(cursor, start, key)?,
                Key::AtomGroup => atom_group = number(cursor, start, key)?,
                Key::AtomRank => atom_rank = number(cursor, start, key)?,
                Key::Scope => scope = self.value(cursor, depth)?.as_node(),
                Key::InlinedAt => inlined_at = self.value(cursor, depth)?.as_node(),
                _ => drop(self.value(cursor, depth)?),
            }
            has_more = has_more_fields(cursor, ")")?;
        }
        let scope = scope.ok_or_else(|| start.error("expected a `scope` in this location"))?;
        Ok(DebugLoc { line, column, scope, inlined_at, atom_group, atom_rank })
    }

    fn field_list(&mut self, cursor: &mut Cursor<'a>, kind: Kind, depth: usize) -> Result<()> {
        let (open, close) = if kind == Kind::Tuple { ("{", "}") } else { ("(", ")") };
        cursor.expect(open)?;
        cursor.skip_lines();
        if cursor.eat(close) {
            return Ok(());
        }
        loop {
            let key = match kind {
                Kind::Tuple | Kind::ArgList => Key::Other,
                _ => field_name(cursor, kind)?,
            };
            let start = *cursor;
            let value = self.value(cursor, depth)?;
            if let Some(range) = exceeded_range(key, &value) {
                let (name, least, most) = (key.name(), range.start(), range.end());
                return Err(start.error(format!("expected a `{name}` from {least} to {most}")));
            }
            self.fields.push((key, value));
            if !has_more_fields(cursor, close)? {
                return Ok(());
            }
        }
    }

    #[inline]
    fn value(&mut self, cursor: &mut Cursor<'a>, depth: usize) -> Result<Value<'a>> {
        if cursor.at("\"") || cursor.at("!\"") {
            cursor.eat("!");
            Ok(Value::String(cursor.string()?.bytes()))
        } else if cursor.at("!") || cursor.at("distinct ") {
            self.nested_reference(cursor, depth + 1).map(Value::Node)
        } else {
            scalar(cursor)
        }
    }
}

/// The numbers that a field may hold, if its value is another.
fn exceeded_range(key: Key, value: &Value) -> Option<RangeInclusive<i128>> {
    let range = match key {
        Key::Size | Key::Offset => 0..=u64::MAX.into(),
        Key::Align | Key::Line | Key::ScopeLine | Key::Column | Key::Arg => 0..=u32::MAX.into(),
        Key::Count | Key::LowerBound | Key::UpperBound => i64::MIN.into()..=i64::MAX.into(),
        _ => return None,
    };
    let is_number = matches!(value, Value::Int(_) | Value::WideInt(_));
    (is_number && !value.as_int().is_some_and(|it| range.contains(&it))).then_some(range)
}

/// Takes the comma or the closing bracket after a field.
#[inline(always)]
fn has_more_fields(cursor: &mut Cursor, close: &str) -> Result<bool> {
    cursor.skip_lines();
    if cursor.eat(",") {
        cursor.skip_lines();
        return Ok(true);
    }
    cursor.eat(close).then_some(false).ok_or_else(|| cursor.expected(&format!("`,` or `{close}`")))
}

/// Takes `!N`, if that is what comes next.
#[inline(always)]
pub(crate) fn node_number(cursor: &mut Cursor) -> Result<Option<u32>> {
    if !matches!(cursor.rest(), [b'!', b'0'..=b'9', ..]) {
        return Ok(None);
    }
    cursor.advance_to(cursor.position() + 1);
    cursor.number("a metadata number").map(Some)
}

/// Takes `!N` or an inline node without reading it, and returns its text.
pub(crate) fn skip_node<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let start = cursor.position();
    cursor.eat_keyword("distinct");
    if node_number(cursor)?.is_none() {
        if !cursor.eat("!") {
            return Err(cursor.expected("a metadata node"));
        }
        cursor.word();
        if !matches!(cursor.peek(), Some(b'(' | b'{' | b'"')) {
            return Err(cursor.expected("a metadata node"));
        }
        cursor.token()?;
    }
    Ok(cursor.since(start))
}

/// The meaning of `!DIExpression(…)`, if it has one.
pub(crate) fn parse_expr(text: &str) -> Option<Expr> {
    text.split_once('(')?.1.strip_suffix(')')?.parse().ok()
}

/// Takes `name:`. A kind from a later LLVM may list its operands without names.
fn field_name(cursor: &mut Cursor, kind: Kind) -> Result<Key> {
    let start = *cursor;
    let name = cursor.word();
    if cursor.eat(":") {
        cursor.skip_lines();
        return Ok(Key::from_name(name));
    }
    *cursor = start;
    if kind == Kind::Other { Ok(Key::Other) } else { Err(cursor.expected("a field name and `:`")) }
}

fn scalar<'a>(cursor: &mut Cursor<'a>) -> Result<Value<'a>> {
    let start = *cursor;
    if let Some(number) =
        cursor.number_after("").filter(|_| matches!(cursor.peek(), Some(b',' | b')')))
    {
        return Ok(Value::Int(number.into()));
    }
    *cursor = start;
    let word = cursor.word();
    if cursor.at("|") {
        while cursor.eat("|") {
            cursor.skip_lines();
            cursor.word();
        }
        return Ok(Value::Word(cursor.since(start.position())));
    }
    if !cursor.at_line_end() && !matches!(cursor.peek(), Some(b',' | b')' | b'}')) {
        *cursor = start;
        return typed_constant(cursor).map(Value::Constant);
    }
    Ok(match word.as_bytes() {
        [] => return Err(cursor.expected("a value")),
        b"null" => Value::Null,
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        [b'-' | b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => {
            word.parse().map_or(Value::WideInt(word), Value::Int)
        }
        _ => Value::Word(word),
    })
}

/// Takes a type and a value.
pub(crate) fn typed_constant<'a>(cursor: &mut Cursor<'a>) -> Result<Constant<'a>> {
    let start = cursor.position();
    let ty = cursor.ir_type()?;
    cursor.item()?;
    Ok(Constant::new(cursor.since(start), ty.len()))
}
