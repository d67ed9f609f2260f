//! From LLVM's metadata and the results of the analysis to the source model.
//!
//! A metadata node becomes an item when something first refers to it: it gets its id at once and
//! its content from a work list, so cycles and deep chains cost no stack.

mod codes;
mod functions;
mod globals;
mod items;
mod lines;
mod private_globals;
mod symbols;
#[cfg(test)]
mod tests;
mod types;
mod units;

pub use lines::LineTable;
pub use symbols::{Declaration, Symbols};

use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use varloc_core::Reg;
use varloc_core::source::{FileId, GlobalPiece, ItemId, Program};
use varloc_machine::facts::FunctionFacts;

use varloc_ir::{Kind, MdId, Metadata, Module, Node};

/// The version that LLVM writes when a module names none.
const DEFAULT_VERSION: u16 = 4;

/// A function to describe. Without facts it gets only its extent.
pub struct FunctionInput<'a> {
    /// Its name in the IR.
    pub name: Cow<'a, str>,
    /// Its `DISubprogram`, without which it is left out.
    pub subprogram: Option<MdId>,
    /// Only a function with instructions has these, and calls.
    pub lines: Option<LineTable>,
    /// Where its scopes and variables are.
    pub facts: Option<FunctionFacts>,
}

/// A module being described. It takes in globals, types and declarations first, which needs no
/// analysis, and its functions later.
pub struct Draft<'m>(Builder<'m>);

/// The source model of a module.
pub struct SourceModel<'m> {
    /// The model.
    pub program: Program<'m>,
    /// What was left out, and why.
    pub warnings: BTreeSet<String>,
}

impl<'m> Draft<'m> {
    /// `static_base` is the register that writable globals are relative to, if there is one.
    pub fn new(module: &'m Module<'m>, symbols: &'m dyn Symbols, static_base: Option<Reg>) -> Self {
        Draft(Builder::new(module, symbols, static_base))
    }

    /// The version of DWARF that the module asks for, from 1 to 5. Any other gets a warning.
    pub fn module_version(&mut self) -> u16 {
        self.0.module_version()
    }

    /// Adds the functions.
    pub fn finish(mut self, functions: Vec<FunctionInput<'_>>) -> SourceModel<'m> {
        self.0.add_functions(functions);
        SourceModel { program: self.0.program, warnings: self.0.warnings }
    }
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
