//! Resolves the metadata that one machine function refers to.
//!
//! Functions are read in parallel with each other and with the module. So each node first gets a
//! placeholder id, which is replaced once the store has the node. An even placeholder is twice the
//! node's number in the module, and an odd one counts the function's other nodes.

use super::documents::Entries;
use super::yaml;
use crate::cursor::{Cursor, pairs};
use crate::error::{ParseError, Result};
use crate::metadata::{MetadataReader, Numbering, node_number, skip_node};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use varloc_ir::MdId;
use varloc_ir::machine::{MachineFunction, Operand};

const EMPTY: &str = "!DIExpression()";

/// The nodes that a function adds to the module's.
#[derive(Default)]
pub(super) struct NewNodes<'a> {
    /// The text of each odd placeholder.
    uses: Vec<Range<usize>>,
    by_text: FxHashMap<&'a str, MdId>,
    /// The placeholder for [`EMPTY`].
    empty: Option<MdId>,
    /// The `machineMetadataNodes`.
    definitions: Vec<Range<usize>>,
}

impl<'a> NewNodes<'a> {
    pub(super) fn new(text: &'a str, entries: &Entries) -> Result<Self> {
        const KEY: &str = "machineMetadataNodes";
        let definition = |yaml::Text(line)| match line {
            Cow::Borrowed(line) => Ok(range_in(text, line)),
            Cow::Owned(_) => {
                let offset = entries.get(KEY).unwrap_or_default().start;
                Err(ParseError::at(
                    text,
                    offset,
                    "expected nodes of one line, without YAML escapes",
                ))
            }
        };
        let definitions: Vec<yaml::Text> = yaml::entry(text, entries, KEY)?;
        let definitions = definitions.into_iter().map(definition).collect::<Result<_>>()?;
        Ok(NewNodes { definitions, ..NewNodes::default() })
    }

    /// Finds a function's inline nodes without reading it. `None` unless each is an expression or a
    /// location, and is plainly outside any comment or string.
    pub(super) fn scan(text: &'a str, document: Range<usize>) -> Option<Self> {
        let (mut nodes, bytes) = (NewNodes::default(), &text.as_bytes()[..document.end]);
        // Nothing before this can hide a node on its line.
        let mut clear = document.start;
        for at in
            pairs(text, document.clone(), b'!', |next| next.is_ascii_uppercase() | (next == b'{'))
        {
            let cursor = &mut Cursor::new(text, at..document.end);
            if at < clear || nodes.empty.is_some() && cursor.at(EMPTY) {
                continue;
            }
            let before = &bytes[clear..at];
            let line = memchr::memrchr(b'\n', before).map_or(before, |end| &before[end..]);
            let is_plain = (cursor.at("!DIExpression(") || cursor.at("!DILocation("))
                && matches!(line, [] | [.., b'\''] | [.., b',' | b'n', b' '])
                && memchr::memchr3(b'#', b';', b'"', line).is_none()
                && (!line.contains(&b'/') || !is_in_comment(line));
            is_plain.then(|| nodes.reference(cursor).ok())??;
            clear = cursor.position();
        }
        Some(nodes)
    }

    /// Takes `!N` or an inline node.
    #[inline(always)]
    pub(super) fn reference(&mut self, cursor: &mut Cursor<'a>) -> Result<MdId> {
        if self.definitions.is_empty()
            && let Some(number) = cursor.number_after("!")
        {
            cursor.skip_blanks();
            return Ok(MdId::new(2 * number as usize));
        }
        self.other_reference(cursor)
    }

    fn other_reference(&mut self, cursor: &mut Cursor<'a>) -> Result<MdId> {
        let start = *cursor;
        let number = node_number(cursor)?.filter(|_| self.definitions.is_empty());
        if let Some(placeholder) = number.and_then(|number| number.checked_mul(2)) {
            return Ok(MdId::new(placeholder as usize));
        }
        *cursor = start;
        // Most debug values have this one, and it needs no search for its end.
        if !cursor.eat(EMPTY) {
            let text = skip_node(cursor)?;
            return Ok(self.placeholder(text, start.position()));
        }
        let empty = self.empty.unwrap_or_else(|| self.placeholder(EMPTY, start.position()));
        Ok(*self.empty.insert(empty))
    }

    fn placeholder(&mut self, text: &'a str, offset: usize) -> MdId {
        *self.by_text.entry(text).or_insert_with(|| {
            self.uses.push(offset..offset + text.len());
            MdId::new(2 * self.uses.len() - 1)
        })
    }

    /// Adds the nodes to the store.
    pub(super) fn commit(
        &self,
        text: &'a str,
        metadata: &mut MetadataReader<'a>,
    ) -> Result<OwnNodes<'a>> {
        let first_new = metadata.store.len();
        for definition in &self.definitions {
            metadata.definition(&mut Cursor::new(text, definition.clone()))?;
        }
        let read = |node: &Range<usize>| {
            Ok((&text[node.clone()], metadata.reference(&mut Cursor::new(text, node.clone()))?))
        };
        let ids = self.uses.iter().map(read).collect::<Result<_>>()?;
        metadata.check_defined(text)?;
        metadata.forget_numbers_from(first_new);
        Ok(ids)
    }
}

/// Whether the text ends inside `/* */`.
fn is_in_comment(text: &[u8]) -> bool {
    let last = |mark: &[u8]| text.windows(2).rposition(|pair| pair == mark);
    last(b"/*") > last(b"*/")
}

/// The nodes that one function has added to the store, by their text.
pub(super) type OwnNodes<'a> = FxHashMap<&'a str, MdId>;

/// Replaces the placeholders that `new` gave a function.
pub(super) fn resolve(
    text: &str,
    function: &mut MachineFunction,
    new: &NewNodes,
    own: &OwnNodes,
    numbering: &Numbering,
) -> Result<()> {
    let id_of = |node: &Range<usize>| {
        let unknown = || Cursor::new(text, node.clone()).expected("a metadata node");
        own.get(&text[node.clone()]).copied().ok_or_else(unknown)
    };
    let own = new.uses.iter().map(id_of).collect::<Result<Vec<_>>>()?;
    let mut undefined = None;
    let mut replace = |id: &mut MdId| {
        let half = id.index() / 2;
        match if id.index() % 2 == 1 { Some(own[half]) } else { numbering.get(half as u32) } {
            Some(found) => *id = found,
            None => undefined = undefined.or(Some(half)),
        }
    };
    for operand in &mut function.operand_arena {
        if let Operand::Metadata(id) = operand {
            replace(id);
        }
    }
    let instructions = function.instructions.values_mut().iter_mut();
    instructions.flat_map(|instruction| &mut instruction.debug_location).for_each(&mut replace);
    let in_stack = function.stack.values_mut().iter_mut().flat_map(|it| &mut it.variables);
    let in_registers = function.entry_values.iter_mut().map(|it| &mut it.variable);
    for home in in_stack.chain(in_registers) {
        [&mut home.variable, &mut home.expression, &mut home.location]
            .into_iter()
            .for_each(&mut replace);
    }

    let Some(number) = undefined else { return Ok(()) };
    let (name, document) = (format!("!{number}"), function.span.range());
    let mut mentions =
        text[document.clone()].match_indices(&name).map(|(at, _)| document.start + at);
    let is_whole =
        |&at: &usize| !text[at + name.len()..].starts_with(|it: char| it.is_ascii_digit());
    let offset = mentions.find(is_whole).unwrap_or(document.start);
    Err(ParseError::at(text, offset, format!("`{name}` is never defined")))
}

/// Where a string borrowed from `text` is.
pub(super) fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
