//! The metadata that one machine function refers to.
//!
//! Functions are read in parallel while the store is closed. So a node that the module does not
//! have gets a stand-in id, past the store's end, which is replaced when the store takes the node.

use super::documents::Entries;
use super::yaml;
use crate::cursor::Cursor;
use crate::error::{ParseError, Result};
use crate::metadata::{MetadataReader, Numbering, node_number, skip_node};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use varloc_ir::MdId;
use varloc_ir::machine::{MachineFunction, Operand};

/// The nodes that a function adds to the module's.
pub(super) struct NewNodes<'a> {
    first_stand_in: usize,
    /// The text that each stand-in stands for.
    uses: Vec<Range<usize>>,
    by_text: FxHashMap<&'a str, MdId>,
    /// The `machineMetadataNodes`.
    definitions: Vec<Range<usize>>,
}

impl<'a> NewNodes<'a> {
    pub(super) fn new(text: &'a str, entries: &Entries, module_nodes: usize) -> Result<Self> {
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
        Ok(NewNodes {
            first_stand_in: module_nodes,
            uses: Vec::new(),
            by_text: FxHashMap::default(),
            definitions: definitions.into_iter().map(definition).collect::<Result<_>>()?,
        })
    }

    /// Takes `!N` or an inline node.
    #[inline]
    pub(super) fn reference(
        &mut self,
        cursor: &mut Cursor<'a>,
        module: &Numbering,
    ) -> Result<MdId> {
        let start = *cursor;
        if let Some(id) = node_number(cursor)?.and_then(|number| module.get(number)) {
            return Ok(id);
        }
        *cursor = start;
        // Most debug values have this one, and it needs no search for its end.
        let text =
            if cursor.eat("!DIExpression()") { "!DIExpression()" } else { skip_node(cursor)? };
        Ok(*self.by_text.entry(text).or_insert_with(|| {
            self.uses.push(start.position()..cursor.position());
            MdId::new(self.first_stand_in + self.uses.len() - 1)
        }))
    }

    /// Adds the nodes to the store, and replaces the stand-ins in `function`.
    pub(super) fn commit(
        self,
        text: &'a str,
        function: &mut MachineFunction,
        metadata: &mut MetadataReader<'a>,
    ) -> Result<()> {
        let first_new = metadata.store.len();
        for definition in self.definitions {
            metadata.definition(&mut Cursor::new(text, definition))?;
        }
        let read = |node| metadata.reference(&mut Cursor::new(text, node));
        let ids = self.uses.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        metadata.check_defined(text)?;
        metadata.forget_numbers_from(first_new);

        let replace = |id: &mut MdId| {
            if let Some(index) = id.index().checked_sub(self.first_stand_in) {
                *id = ids[index];
            }
        };
        for operand in &mut function.operand_arena {
            if let Operand::Metadata(id) = operand {
                replace(id);
            }
        }
        let instructions = function.instructions.values_mut().iter_mut();
        instructions.flat_map(|instruction| &mut instruction.debug_location).for_each(replace);
        let in_stack = function.stack.values_mut().iter_mut().flat_map(|it| &mut it.variables);
        let in_registers = function.entry_values.iter_mut().map(|it| &mut it.variable);
        for home in in_stack.chain(in_registers) {
            [&mut home.variable, &mut home.expression, &mut home.location]
                .into_iter()
                .for_each(replace);
        }
        Ok(())
    }
}

/// Where a string borrowed from `text` is.
pub(super) fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
