//! Extracts the debug records from an IR function's body, without parsing the rest.

use crate::cursor::Cursor;
use crate::metadata::{Numbering, node_number, parse_expr, skip_node, typed_constant};
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use varloc_expr::Expr;
use varloc_ir::{Constant, DebugRecord, MdId, Metadata, RecordKind, Span};

/// The variable of each record or call in `body` that starts with `mark`, and the offset of its `dbg`.
pub(crate) fn mentions(
    text: &str,
    body: Span,
    mark: &str,
    numbering: &Numbering,
) -> Vec<(MdId, usize)> {
    let (body, bytes) = (body.range(), text.as_bytes());
    let shift = body.start + mark.find("dbg").unwrap_or(0);
    let marks = memmem::find_iter(&bytes[body.clone()], mark).map(|at| shift + at);
    let variable = |at: usize| {
        let node = variable_offset(bytes, at..body.end)?;
        numbering.get(node_number(&mut Cursor::new(text, node..body.end)).ok()??)
    };
    marks.filter_map(|at| Some((variable(at)?, at))).collect()
}

/// Where the variable is named, in text that starts with a record.
pub(crate) fn variable_offset(bytes: &[u8], record: Range<usize>) -> Option<usize> {
    let nodes = memchr::memchr_iter(b'!', &bytes[record.clone()]).map(|it| record.start + it);
    let is_later_argument = |&node: &usize| {
        let before = bytes[..node].trim_ascii_end();
        bytes.get(node + 1).is_some_and(u8::is_ascii_digit)
            && before.strip_suffix(b"metadata").unwrap_or(before).trim_ascii_end().ends_with(b",")
    };
    // Only the operands come before the variable, and those have one node at most.
    nodes.take(2).find(is_later_argument)
}

/// The well-formed records at these offsets.
pub(crate) fn read(
    text: &str,
    body: Span,
    offsets: impl Iterator<Item = usize>,
    metadata: &Metadata,
    numbering: &Numbering,
) -> Vec<DebugRecord> {
    let before = &text[..body.range().start];
    let mut scanner = Scanner {
        text,
        before,
        parameters: None,
        metadata,
        numbering,
        exprs: FxHashMap::default(),
    };
    let body = body.range();
    offsets
        .filter(|&at| body.contains(&at) && text.is_char_boundary(at))
        .filter_map(|at| scanner.record(&mut Cursor::new(text, at..body.end), at))
        .collect()
}

/// The `!dbg` of each instruction in `body`, with its offset in the text.
pub(crate) fn locations(text: &str, body: Span, numbering: &Numbering) -> Vec<(usize, MdId)> {
    let body = body.range();
    let marks = memmem::find_iter(text[body.clone()].as_bytes(), "!dbg ").map(|at| body.start + at);
    let location =
        |at: usize| numbering.get(node_number(&mut Cursor::new(text, at + 5..body.end)).ok()??);
    marks.filter_map(|at| Some((at, location(at)?))).collect()
}

/// The location of the instruction before the record at `offset`, if that loads its one operand.
pub(crate) fn load_before(text: &str, offset: usize, numbering: &Numbering) -> Option<MdId> {
    const RECORDS_CROSSED: usize = 8;
    let (before, cursor) = (text.get(..offset)?, &mut Cursor::new(text, offset..text.len()));
    cursor.word();
    let [result] = first_argument(cursor)?[..] else { return None };
    let is_record = |line: &&str| line.contains("#dbg_") || line.contains("@llvm.dbg.");
    let line = before.rsplit('\n').skip(1).take(RECORDS_CROSSED + 1).find(|it| !is_record(it))?;
    let mut words = line.split_whitespace();
    words.by_ref().take(3).eq([result.value(), "=", "load"]).then_some(())?;
    let location = words.skip_while(|&word| word != "!dbg").nth(1)?;
    numbering.get(node_number(&mut Cursor::new(location, 0..location.len())).ok()??)
}

/// The names of a function's leading parameters that are plain pointers or integers of up to 32 bits.
fn word_parameters(header: &str) -> Vec<&str> {
    const SPECIAL: [&str; 6] = ["byval", "inalloca", "preallocated", "inreg", "nest", "swift"];
    let list = header
        .split_once('@')
        .and_then(|(_, rest)| rest.split_once('('))
        .map_or("", |(_, list)| list);
    let mut depth = 0;
    let parameters = list.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0 || depth < 0
    });
    let names = parameters.map_while(|parameter| {
        let ((ty, _), (attributes, name)) =
            parameter.trim().split_once(' ').zip(parameter.trim().rsplit_once(' '))?;
        let is_word =
            ty == "ptr" || ty.starts_with('i') && type_bits(ty).is_some_and(|bits| bits <= 32);
        (is_word && name.starts_with('%') && !SPECIAL.iter().any(|it| attributes.contains(it)))
            .then_some(name)
    });
    names.collect()
}

struct Scanner<'a> {
    text: &'a str,
    /// The text up to the function's body.
    before: &'a str,
    /// The function's [`word_parameters`], once they are needed.
    parameters: Option<Vec<&'a str>>,
    metadata: &'a Metadata<'a>,
    numbering: &'a Numbering,
    exprs: FxHashMap<&'a str, Option<Expr>>,
}

impl<'a> Scanner<'a> {
    fn record(&mut self, cursor: &mut Cursor<'a>, offset: usize) -> Option<DebugRecord> {
        let name = cursor.word();
        let kind = RecordKind::named(name)?;
        let operands = first_argument(cursor)?;
        let operand_bits = operands.iter().map(|operand| type_bits(operand.ty())).collect();
        next_argument(cursor)?;
        if cursor.eat_keyword("i64") {
            // The offset operand, which went with LLVM 6.
            cursor.word();
            next_argument(cursor)?;
        }
        let variable = self.numbered(cursor)?;
        next_argument(cursor)?;
        let expression = self.expression(cursor)?;
        let arguments = expression.is_variadic().then(|| self.arguments(&operands)).flatten();

        // A record's location is its last argument; a call's is attached to it.
        let mut location = None;
        while next_argument(cursor).is_some() {
            location = self.numbered(cursor);
            cursor.item().ok()?;
        }
        if name.starts_with("dbg.") {
            while !cursor.at_line_end() && !cursor.eat_keyword("!dbg") {
                cursor.token().ok()?;
            }
            location = self.numbered(cursor);
        }

        let distinct_operands = match operands.len() {
            few @ ..2 => few,
            _ => {
                let values = operands.iter().map(|it| self.uncast(it.value(), offset));
                values.collect::<FxHashSet<_>>().len()
            }
        };
        let reads_counter = operands.iter().any(|it| it.value().starts_with("%lsr.iv"));
        Some(DebugRecord {
            kind,
            variable,
            expression,
            location,
            operand_bits,
            arguments,
            distinct_operands,
            reads_counter,
            offset,
        })
    }

    /// The pointer that a value is a cast of, if that is said shortly before `offset`.
    fn uncast(&self, value: &'a str, offset: usize) -> &'a str {
        const BYTES_SEARCHED: usize = 2048;
        let start = offset.saturating_sub(BYTES_SEARCHED).max(self.before.len());
        let cast = format!("{value} = ptrtoint ptr ");
        let at = memmem::rfind(&self.text.as_bytes()[start..offset], cast.as_bytes());
        at.and_then(|at| self.text[start + at + cast.len()..].split(' ').next()).unwrap_or(value)
    }

    fn arguments(&mut self, operands: &[Constant<'_>]) -> Option<Vec<usize>> {
        let header = || self.before.trim_end().rsplit('\n').next().unwrap_or_default();
        let names = self.parameters.get_or_insert_with(|| word_parameters(header()));
        operands.iter().map(|it| names.iter().position(|&name| name == it.value())).collect()
    }

    fn numbered(&self, cursor: &mut Cursor) -> Option<MdId> {
        self.numbering.get(node_number(cursor).ok()??)
    }

    fn expression(&mut self, cursor: &mut Cursor<'a>) -> Option<Expr> {
        if cursor.eat("!DIExpression()") {
            return Some(Expr::default());
        } else if !cursor.at("!DIExpression") {
            return self.metadata.expr(self.numbered(cursor)?).cloned();
        }
        let text = skip_node(cursor).ok()?;
        self.exprs.entry(text).or_insert_with(|| parse_expr(text)).clone()
    }
}

fn next_argument(cursor: &mut Cursor) -> Option<()> {
    cursor.eat(",").then_some(())?;
    cursor.skip_lines();
    cursor.eat_keyword("metadata");
    Some(())
}

/// Takes a record's opening bracket and its operands.
fn first_argument<'a>(cursor: &mut Cursor<'a>) -> Option<SmallVec<[Constant<'a>; 2]>> {
    cursor.eat("(").then_some(())?;
    cursor.eat_keyword("metadata");
    let mut operands = SmallVec::new();
    if cursor.eat("!DIArgList(") {
        while !cursor.eat(")") {
            operands.push(typed_constant(cursor).ok()?);
            cursor.eat(",");
        }
    } else if cursor.at("!") {
        // An empty node stands for a value that is gone.
        skip_node(cursor).ok()?;
    } else {
        operands.push(typed_constant(cursor).ok()?);
    }
    Some(operands)
}

fn type_bits(ty: &str) -> Option<u32> {
    let scalar = |ty: &str| Constant::new(ty, ty.len()).bits();
    let Some(vector) = ty.strip_prefix('<') else { return scalar(ty) };
    let (lanes, element) = vector.strip_suffix('>')?.split_once(" x ")?;
    lanes.parse::<u32>().ok()?.checked_mul(scalar(element)?)
}
