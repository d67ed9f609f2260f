//! Reads a function's `callSites`.
//!
//! llc prints a block sequence inside a flow mapping there. That is not YAML, and a YAML parser
//! refuses it; so the entry is read as a run of `key: value` pairs.

use super::body::BlockNumbers;
use super::documents::Entries;
use super::function::register_name;
use crate::cursor::Cursor;
use crate::error::Result;
use std::ops::Range;
use varloc_ir::machine::{BlockId, CallArgument, CallSite, InstId, MachineFunction};

/// The `offset` of an entry, which counts instructions from its block's first.
#[derive(Debug)]
pub(super) struct CallOffset {
    pub(super) block: BlockId,
    pub(super) call: InstId,
    pub(super) text: Range<usize>,
}

pub(super) fn read<'a>(
    text: &'a str,
    entries: &Entries,
    function: &mut MachineFunction<'a>,
    blocks: &BlockNumbers,
) -> Result<Vec<CallOffset>> {
    let cursor = &mut Cursor::new(text, entries.get("callSites").unwrap_or_default());
    let mut offsets = Vec::new();
    while skip_punctuation(cursor) {
        key(cursor, "bb")?;
        let number = cursor.number("a block number")?;
        key(cursor, "offset")?;
        let start = *cursor;
        let offset = cursor.number("an instruction's position")?;
        let text = cursor.span_since(start.position()).range();
        let missing = || start.error(format!("`bb.{number}` has no instruction at this offset"));
        let block = blocks.get(number).ok_or_else(missing)?;
        let call = function.blocks[block].instructions.range().nth(offset).ok_or_else(missing)?;
        let call = InstId::new(call);
        offsets.push(CallOffset { block, call, text });
        function.call_sites.push(CallSite { call, arguments: arguments(cursor)? });
    }
    function.call_sites.sort_by_key(|site| site.call);
    Ok(offsets)
}

/// Takes the pairs up to the next entry.
fn arguments<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<CallArgument<'a>>> {
    let mut arguments = Vec::new();
    while skip_punctuation(cursor) && !cursor.at("bb:") {
        if let Some(argument) = printed_argument(cursor) {
            arguments.push(argument);
        } else if cursor.at("arg:") {
            key(cursor, "arg")?;
            let index = cursor.number("an argument's position")?;
            key(cursor, "reg")?;
            let register = register_name(cursor.item()?.trim_matches(['\'', '"']));
            arguments.push(CallArgument { index, register });
        } else if !cursor.eat("fwdArgRegs:") {
            // Another key, such as `calleeTypeIds`, or one of its values.
            cursor.token()?;
            cursor.eat(":");
        }
    }
    Ok(arguments)
}

/// Takes an argument if it is just as llc prints it.
#[inline]
fn printed_argument<'a>(cursor: &mut Cursor<'a>) -> Option<CallArgument<'a>> {
    let mut rest = *cursor;
    let index = rest.number_after("arg: ").filter(|_| rest.eat(", reg: '$"))?;
    let register = rest.word();
    rest.eat("' }").then(|| *cursor = rest)?;
    Some(CallArgument { index, register })
}

#[inline(always)]
fn key(cursor: &mut Cursor, name: &str) -> Result<()> {
    skip_punctuation(cursor);
    cursor.expect(name)?;
    cursor.expect(":")
}

/// Moves to the next key or value, and says whether there is one.
fn skip_punctuation(cursor: &mut Cursor) -> bool {
    loop {
        cursor.take_while(|byte| {
            matches!(byte, b' ' | b'\n' | b'-' | b'{' | b'}' | b'[' | b']' | b',')
        });
        let start = cursor.position();
        cursor.skip_lines();
        if cursor.at("#") {
            cursor.next_line();
        } else if cursor.position() == start {
            return cursor.peek().is_some();
        }
    }
}
