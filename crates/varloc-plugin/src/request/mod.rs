//! Reads the plugin's copy of a function into the data that a MIR file is read into.

mod ir;
mod machine;
mod nodes;

pub(crate) use ir::Body;
pub(crate) use nodes::read as read_nodes;

use crate::source::Tags;
use crate::wire::{Malformed, Reader, Result};
use std::cell::OnceCell;
use varloc_core::{BlockId, NodeId};
use varloc_ir::Module;
use varloc_ir::machine::{MachineFunction, StackVariable};

/// One function, with the part of its module that it mentions.
pub(crate) struct Request<'a> {
    pub(crate) dwarf_version: u16,
    /// The number of the plan that was made from its source, if it has one.
    pub(crate) plan: Option<u32>,
    pub(crate) tags: Tags<'a>,
    pub(crate) module: Module<'a>,
    pub(crate) mir: MachineFunction<'a>,
    pub(crate) body: Body<'a>,
    /// The blocks that start a section of the object.
    pub(crate) section_starts: Vec<BlockId>,
    /// LLVM's list of stack variables, in its order.
    pub(crate) homes: Vec<StackVariable>,
}

/// The strings that keep their numbers from one request to the next.
#[derive(Default)]
pub(crate) struct Names(Vec<Box<str>>);

impl Names {
    /// Takes those that a request brings.
    pub(crate) fn extend(&mut self, from: &mut Reader<'_>) -> Result<()> {
        from.list(|from| from.text().map(|text| self.0.push(text.into())))
    }

    pub(crate) fn get(&self, number: u32) -> Result<&str> {
        self.0.get(number as usize).map(|it| &**it).ok_or(Malformed)
    }
}

/// The names of a machine's registers as MIR spells them, by LLVM's numbers.
pub(crate) struct Registers(Names);

impl Registers {
    pub(crate) fn read(from: &mut Reader<'_>) -> Result<Registers> {
        from.list(|from| Ok(from.text()?.to_ascii_lowercase().into_boxed_str()))
            .map(|it| Registers(Names(it)))
    }

    #[inline]
    pub(crate) fn name(&self, number: u32) -> Result<&str> {
        self.0.get(number)
    }
}

/// The blocks of the IR are named by their positions, as in text that has lost its names.
#[derive(Default)]
pub(crate) struct BlockNames(OnceCell<Vec<String>>);

/// What the numbers in a request stand for.
#[derive(Clone, Copy)]
struct Tables<'a> {
    names: &'a Names,
    registers: &'a Registers,
    node_count: usize,
}

impl<'a> Tables<'a> {
    fn name(self, from: &mut Reader<'_>) -> Result<&'a str> {
        self.names.get(from.word()?)
    }

    #[inline]
    fn node(self, from: &mut Reader<'_>) -> Result<Option<NodeId>> {
        nodes::reference(from, self.node_count)
    }

    fn some_node(self, from: &mut Reader<'_>) -> Result<NodeId> {
        self.node(from)?.ok_or(Malformed)
    }
}

impl<'a> Request<'a> {
    pub(crate) fn read(
        mut from: Reader<'a>,
        names: &'a Names,
        registers: &'a Registers,
        block_names: &'a BlockNames,
    ) -> Result<Request<'a>> {
        let (from, mut module) = (&mut from, Module::default());
        module.metadata = nodes::read(from)?;
        let tables = Tables { names, registers, node_count: module.metadata.len() };
        let (dwarf_version, plan) = (from.word()? as u16, from.optional()?);
        let count = from.length()?;
        let block_names =
            block_names.0.get_or_init(|| (0..count).map(|it| it.to_string()).collect());
        let machine::Copied { mir, section_starts, homes, tags } =
            machine::read(from, tables, block_names, &mut module)?;
        let body = ir::read(from, tables, block_names, &module.metadata)?;
        Ok(Request { dwarf_version, plan, tags, module, mir, body, section_starts, homes })
    }
}
