//! The source model: a program's declarations and the machine code generated for them. It is the
//! input from which `varloc-dwarf` writes whole units.
//!
//! A front end fills a [`Program`] with [`Item`]s (types, functions, variables and the scopes
//! around them), which refer to each other by id in any order, cycles included. A [`Function`] then
//! ties one subprogram to addresses.
//!
//! ```
//! use varloc_core::source::*;
//! use varloc_core::{Location, Operand, Source};
//!
//! let mut program = Program::default();
//! let file = program.files.push(File::new("/src", "twice.c"));
//! let int = program.add(Item::new("int", Type::base(BaseEncoding::SIGNED, 32)));
//! let twice = program.add(Item::new("twice", Subprogram::definition()).at(file, 1));
//! let n = program.add(Item::new("n", Local::parameter(1, int)).within(twice).at(file, 1));
//!
//! let mut function = Function::new(twice, Address::of(SymbolId::new(0)), 8);
//! function.lines.push(LineRow::statement(0, Position::new(file, 1)));
//! let slot = Location::of(Operand::new(Source::Frame(-4), 32));
//! function.variables.push(Variable::new(n, Function::OUTERMOST, Whereabouts::Fixed(vec![slot])));
//!
//! let mut unit = CompileUnit::new(file, Language::C11);
//! unit.functions.push(function);
//! program.units.push(unit);
//! ```

mod code;
mod item;
mod types;
mod unit;

pub use code::{
    Address, Argument, Call, Callee, Function, LabelAddress, LineRow, Scope, SymbolId, Variable,
    Whereabouts,
};
pub use item::{
    Access, Constant, Global, GlobalPiece, Import, ImportKind, Item, ItemId, ItemKind, Local,
    Storage, Subprogram, TemplateArgument, TemplateParameter, Virtuality,
};
pub use types::{
    Array, BaseEncoding, Bound, CallingConvention, Composite, CompositeKind, Dimension, Field,
    Inheritance, InheritanceOffset, Modifier, RefQualifier, Signature, Type, TypeKind, Variant,
    VariantPart,
};
pub use unit::{CompileUnit, File, FileId, Language, Macro, Position};

use crate::IdVec;
use std::borrow::Cow;

/// A name or a path, borrowed or owned. It is empty where there is none.
pub type Text<'a> = Cow<'a, str>;

/// The debug information of one object file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Program<'a> {
    /// The source files.
    pub files: IdVec<FileId, File<'a>>,
    /// What the source declares. A unit describes those items that it can reach.
    pub items: IdVec<ItemId, Item<'a>>,
    /// The compile units, with their code.
    pub units: Vec<CompileUnit<'a>>,
}

impl<'a> Program<'a> {
    /// Adds an item. To close a cycle, change it later through [`Program::items`].
    pub fn add(&mut self, item: Item<'a>) -> ItemId {
        self.items.push(item)
    }
}
