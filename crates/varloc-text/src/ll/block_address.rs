//! Finds each `blockaddress`, which may be anywhere: in other functions and in globals too.

use super::parser::spelling;
use crate::cursor::Cursor;
use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::ops::Range;
use varloc_ir::ssa::Program;

/// The function of each, and where its label is.
pub(super) fn find(text: &str) -> impl Iterator<Item = (Cow<'_, str>, Range<usize>)> {
    memchr::memmem::find_iter(text.as_bytes(), "blockaddress").filter_map(|start| {
        let mut cursor = Cursor::new(text, start..text.len());
        (cursor.eat("blockaddress") && cursor.eat("(") && cursor.eat("@")).then_some(())?;
        let function = cursor.name().ok()?.decode();
        (cursor.eat(",") && cursor.eat("%")).then_some(())?;
        let label = cursor.position();
        spelling(&mut cursor).ok()?;
        Some((function, cursor.span_since(label).range()))
    })
}

pub(super) fn mark_taken(text: &str, program: &mut Program<'_>) {
    let taken: FxHashSet<_> = find(text).map(|(name, label)| (name, &text[label])).collect();
    let functions: FxHashSet<_> = taken.iter().map(|(name, _)| &**name).collect();
    for body in &mut program.bodies {
        let name = &*program.module.functions[body.function()].name;
        if functions.contains(name) {
            let is_taken = |&block: &_| taken.contains(&(name.into(), body.block_name(block)));
            let blocks: Vec<_> = body.blocks().iter().copied().filter(is_taken).collect();
            blocks.into_iter().for_each(|block| body.mark_address_taken(block));
        }
    }
}
