//! The names that a changed body's values and blocks are printed with.

use crate::ll::BodyText;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use varloc_ir::ssa::{BlockId, Body, TypeId, ValueId};

/// Unnamed values and blocks are numbered in order, and a name that is taken gets a suffix.
pub(super) struct Names<'p> {
    /// By id; empty for a constant.
    values: Vec<Cow<'p, str>>,
    blocks: Vec<Cow<'p, str>>,
    renames_blocks: bool,
}

#[derive(Default)]
struct Namer<'p> {
    next_number: u64,
    /// Every name in the body, which a suffixed one must avoid.
    wanted: FxHashSet<&'p str>,
    /// The names given out, each with its last suffix.
    given: FxHashMap<&'p str, u32>,
}

impl<'p> Names<'p> {
    pub(super) fn new(body: &'p Body, text: &'p BodyText) -> Self {
        let mut values = vec![Cow::Borrowed(""); body.value_count()];
        let mut blocks = vec![Cow::Borrowed(""); body.block_count()];
        let mut namer = Namer::default();
        let labels = body.blocks().iter().map(|&block| body.block_name(block));
        let results = body.all_insts().map(|id| body.name(body.result(id)));
        let arguments = text.argument_names.iter().map(|name| &**name);
        namer.wanted.extend(labels.chain(results).chain(arguments).filter(|name| !is_number(name)));

        // The header is not printed anew, so arguments keep their names.
        for (&(value, _), name) in body.arguments().iter().zip(&text.argument_names) {
            values[value.index()] = Cow::Borrowed(name);
            namer.given.insert(name, 0);
            namer.next_number = name.parse().map_or(namer.next_number, |number: u64| number + 1);
        }
        let mut renames_blocks = false;
        for &block in body.blocks() {
            blocks[block.index()] = namer.name(body.block_name(block));
            renames_blocks |= blocks[block.index()] != body.block_name(block);
            let results = body.insts(block).map(|id| body.result(id));
            for value in results.filter(|&value| body.ty(value) != TypeId::VOID) {
                values[value.index()] = namer.name(body.name(value));
            }
        }
        Names { values, blocks, renames_blocks }
    }

    pub(super) fn value(&self, value: ValueId) -> &str {
        &self.values[value.index()]
    }

    pub(super) fn block(&self, block: BlockId) -> &str {
        &self.blocks[block.index()]
    }

    pub(super) fn renames_blocks(&self) -> bool {
        self.renames_blocks
    }
}

impl<'p> Namer<'p> {
    fn name(&mut self, wanted: &'p str) -> Cow<'p, str> {
        if is_number(wanted) {
            let number = self.next_number;
            self.next_number += 1;
            return if wanted.parse() == Ok(number) {
                wanted.into()
            } else {
                number.to_string().into()
            };
        }
        let Some(suffix) = self.given.get_mut(wanted) else {
            self.given.insert(wanted, 0);
            return wanted.into();
        };
        let (stem, quote) = wanted.strip_suffix('"').map_or((wanted, ""), |stem| (stem, "\""));
        loop {
            *suffix += 1;
            let name = format!("{stem}.{suffix}{quote}");
            if !self.wanted.contains(&*name) {
                return name.into();
            }
        }
    }
}

/// Whether a name is a number, or is empty and so will be one.
pub(super) fn is_number(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}
