//! From LLVM's metadata and the results of the analysis to the source model, and so to DWARF.
//!
//! A metadata node becomes an item when something first refers to it: it gets its id at once and
//! its content from a work list, so cycles and deep chains cost no stack.

mod codes;
mod functions;
mod globals;
mod items;
mod lines;
mod overwrites;
mod private_globals;
mod symbols;
#[cfg(test)]
mod tests;
mod types;
mod units;

pub(crate) use lines::LineTable;
pub(crate) use overwrites::overwrites;
pub(crate) use symbols::Symbols;

use crate::analysis::facts::FunctionFacts;
use crate::object::{CodeObject, DebugSection};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use varloc_core::Reg;
use varloc_core::source::{FileId, GlobalPiece, ItemId, Program};

use varloc_ir::{Kind, MdId, Metadata, Module, Node};
use varloc_target::Target;

/// The version that LLVM writes when a module names none.
const DEFAULT_VERSION: u16 = 4;

/// The DWARF for one object.
pub(crate) struct DebugInfo {
    pub(crate) sections: Vec<DebugSection>,
    /// What was left out, and why.
    pub(crate) warnings: Vec<String>,
}

/// A function to describe. Without facts it gets only its extent.
pub(crate) struct FunctionInput<'a> {
    /// Its name in the IR.
    pub(crate) name: Cow<'a, str>,
    /// Its `DISubprogram`, without which it is left out.
    pub(crate) subprogram: Option<MdId>,
    /// Only a function with instructions has these, and calls.
    pub(crate) lines: Option<LineTable>,
    pub(crate) facts: Option<FunctionFacts<'a>>,
}

/// A module being described, whose symbols are in an object.
pub(crate) struct Draft<'m> {
    builder: Builder<'m>,
    object: &'m CodeObject<'m>,
    target: &'m dyn Target,
}

impl<'m> Draft<'m> {
    /// Takes in what needs no analysis: globals, types and declarations.
    pub(crate) fn new(
        module: &'m Module<'m>,
        object: &'m CodeObject<'m>,
        target: &'m dyn Target,
    ) -> Self {
        Draft { builder: Builder::new(module, object, object.static_base(target)), object, target }
    }

    /// Adds the functions, and writes the DWARF.
    pub(crate) fn finish(
        self,
        functions: Vec<FunctionInput<'_>>,
        version: Option<u16>,
    ) -> Result<DebugInfo, varloc_dwarf::Error> {
        let Draft { mut builder, object, target } = self;
        let mut options = varloc_dwarf::Options::new(target.registers(), object.address_size());
        options.address_spaces.frame = target.abi().frame_space;
        options.big_endian = object.is_big_endian();
        options.address_index = object.has_address_index();
        options.name_index = object.name_index();
        let version = version.unwrap_or_else(|| builder.module_version());
        options.version = version.max(2);
        options.address_spaces.left_out = version == 1;

        builder.add_functions(functions);
        let Builder { mut program, warnings, .. } = builder;

        let sections = varloc_dwarf::write_program(&program, &options)?;
        let sections = sections.into_iter().map(symbols::resolve).collect();
        // Freeing the ranges takes as long as anything that is left.
        let functions = program.units.iter_mut().flat_map(|unit| unit.functions.drain(..));
        let functions: Vec<_> = functions.collect();
        rayon::spawn(move || drop(functions));
        Ok(DebugInfo { sections, warnings: warnings.into_iter().collect() })
    }
}

/// The source model of a module, for a caller that writes it by itself, and what was left out.
pub(crate) fn source_model<'m>(
    module: &'m Module<'m>,
    functions: Vec<FunctionInput<'_>>,
    symbols: &'m dyn Symbols,
) -> (Program<'m>, BTreeSet<String>) {
    let mut builder = Builder::new(module, symbols, None);
    builder.add_functions(functions);
    (builder.program, builder.warnings)
}

struct Builder<'m> {
    metadata: &'m Metadata<'m>,
    program: Program<'m>,
    symbols: &'m dyn Symbols,
    /// The item of each node that has one, by the node's index.
    items: Vec<Option<ItemId>>,
    /// Items whose content is still to be read from their node.
    pending: VecDeque<(ItemId, Node<'m>)>,
    /// Types by their identifier, once a reference needs that.
    identified: Option<FxHashMap<&'m [u8], Node<'m>>>,
    files: FxHashMap<Option<MdId>, FileId>,
    units: units::Units,
    /// The storage of each `DIGlobalVariable`.
    global_pieces: FxHashMap<MdId, Vec<GlobalPiece>>,
    /// The globals that are at no fixed address, but relative to a register.
    base_relative: FxHashMap<&'m str, Reg>,
    callees: functions::Callees<'m>,
    warnings: BTreeSet<String>,
}

impl<'m> Builder<'m> {
    fn new(module: &'m Module<'m>, symbols: &'m dyn Symbols, static_base: Option<Reg>) -> Self {
        let mut builder = Builder {
            metadata: &module.metadata,
            program: Program::default(),
            symbols,
            items: vec![None; module.metadata.len()],
            pending: VecDeque::new(),
            identified: None,
            files: FxHashMap::default(),
            units: units::Units::default(),
            global_pieces: FxHashMap::default(),
            base_relative: globals::base_relative(module, static_base),
            callees: functions::Callees::new(module),
            warnings: BTreeSet::new(),
        };
        builder.find_globals(module);
        builder.add_units();
        let defined = module.functions.iter().filter(|function| function.body.is_some());
        for node in defined.filter_map(|it| it.subprogram).map(|id| module.metadata.node(id)) {
            if node.kind() == Kind::Subprogram && builder.unit_of(node).is_some() {
                builder.item(node);
            }
        }
        builder.convert_pending();
        builder
    }

    fn add_functions(&mut self, functions: Vec<FunctionInput<'_>>) {
        for function in functions {
            self.add_function(function);
        }
        self.convert_pending();
        self.program.units.retain(|unit| {
            !(unit.functions.is_empty() && unit.items.is_empty() && unit.macros.is_empty())
        });
    }

    fn module_version(&mut self) -> u16 {
        match self.metadata.module_flag("Dwarf Version").and_then(|value| value.as_int()) {
            None | Some(0) => DEFAULT_VERSION,
            Some(1) => {
                self.warnings.insert(
                    "the module asks for DWARF 1, which has no address spaces; writing DWARF 2, \
                     without the locations that need one"
                        .into(),
                );
                1
            }
            Some(asked) => {
                let version = asked.clamp(2, 5);
                if version != asked {
                    self.warnings.insert(format!(
                        "the module asks for DWARF {asked}; writing DWARF {version} instead"
                    ));
                }
                version as u16
            }
        }
    }
}
