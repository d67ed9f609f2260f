//! The declarations of the source model: namespaces, subprograms, variables and their like.

use super::{
    Address, Field, FileId, Inheritance, Position, Signature, Text, Type, Variant, VariantPart,
};
use crate::{Reg, define_id};
use varloc_expr::Expr;

define_id! {
    /// An item of a [`Program`](super::Program). Where a type is optional, `None` is `void`.
    pub struct ItemId;
}

/// Something declared in the source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item<'a> {
    /// The unqualified name.
    pub name: Text<'a>,
    /// The namespace, type, subprogram or block around it.
    pub parent: Option<ItemId>,
    /// Where it is declared.
    pub position: Option<Position>,
    /// Who may use it, if the source says.
    pub access: Option<Access>,
    /// Whether the compiler generated it.
    pub is_artificial: bool,
    /// Its alignment in bytes, if the source says.
    pub alignment: Option<u32>,
    /// The rest.
    pub kind: ItemKind<'a>,
}

impl<'a> Item<'a> {
    /// An item at the top level of its unit.
    pub fn new(name: impl Into<Text<'a>>, kind: impl Into<ItemKind<'a>>) -> Self {
        Item {
            name: name.into(),
            parent: None,
            position: None,
            access: None,
            is_artificial: false,
            alignment: None,
            kind: kind.into(),
        }
    }

    /// This item, declared inside another.
    #[must_use]
    pub fn within(self, parent: ItemId) -> Self {
        Item { parent: Some(parent), ..self }
    }

    /// This item, declared on the given line.
    #[must_use]
    pub fn at(self, file: FileId, line: u32) -> Self {
        Item { position: Some(Position::new(file, line)), ..self }
    }
}

/// What an [`Item`] is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ItemKind<'a> {
    /// A namespace, or a Rust module.
    Namespace {
        /// Whether its names are also those of its parent.
        is_inline: bool,
    },
    /// A separately compiled module.
    Module,
    /// A type.
    Type(Type),
    /// A data member.
    Field(Field),
    /// The declaration of a static data member.
    StaticMember {
        /// Its type.
        ty: Option<ItemId>,
        /// Its value, if the declaration gives one.
        value: Option<Constant>,
    },
    /// A base class.
    Inheritance(Inheritance),
    /// A friend class or function.
    Friend(ItemId),
    /// A named value of an enumeration.
    Enumerator(Constant),
    /// The part of a structure whose fields depend on a discriminant.
    VariantPart(VariantPart),
    /// One alternative of a variant part.
    Variant(Variant),
    /// A parameter of a generic type, function or variable, with its argument.
    TemplateParameter(TemplateParameter<'a>),
    /// A function or method.
    Subprogram(Box<Subprogram<'a>>),
    /// A lexical block of a subprogram.
    Block,
    /// A parameter or automatic variable of its parent.
    Local(Local),
    /// A target of jumps.
    Label,
    /// A variable with static or thread storage.
    Global(Box<Global<'a>>),
    /// A `using` declaration or directive; with a name, an alias.
    Import(Import),
}

macro_rules! into_kind {
    ($($variant:ident($payload:ty)),*) => {$(
        impl<'a> From<$payload> for ItemKind<'a> {
            fn from(payload: $payload) -> Self {
                ItemKind::$variant(payload.into())
            }
        }
    )*};
}

into_kind!(
    Type(Type),
    Field(Field),
    Inheritance(Inheritance),
    VariantPart(VariantPart),
    Variant(Variant),
    TemplateParameter(TemplateParameter<'a>),
    Subprogram(Subprogram<'a>),
    Local(Local),
    Global(Global<'a>),
    Import(Import)
);

/// Who may use a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Anyone.
    Public,
    /// Its class and those derived from it.
    Protected,
    /// Its class.
    Private,
}

/// A value known at compile time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constant {
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer, or the bits of a floating-point number.
    Unsigned(u64),
    /// All the bytes of a wider type, least significant first. gdb extends the top bit of the other
    /// two forms, so such a type can use them only for what fits an `i64`.
    Wide(Box<[u8]>),
}

/// A function or method.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Subprogram<'a> {
    /// The name of its symbol, where that is not its own.
    pub linkage_name: Text<'a>,
    /// Its type. A definition's parameters are its [`Local`]s, not those listed here.
    pub signature: Signature,
    /// Whether this is the body, not only a declaration.
    pub is_definition: bool,
    /// For a definition, the declaration inside a type that it completes.
    pub declaration: Option<ItemId>,
    /// Its template parameters.
    pub template_parameters: Vec<ItemId>,
    /// Whether other units can name it.
    pub is_external: bool,
    /// Whether the program starts here.
    pub is_main: bool,
    /// Whether it never returns.
    pub is_noreturn: bool,
    /// Whether it is an `explicit` constructor or conversion.
    pub is_explicit: bool,
    /// Whether it is declared `= delete`.
    pub is_deleted: bool,
    /// How it is found in a virtual table, if it is virtual.
    pub virtuality: Option<Virtuality>,
}

impl Subprogram<'_> {
    /// An external function with a body, which returns nothing.
    pub fn definition() -> Self {
        Subprogram { is_definition: true, is_external: true, ..Subprogram::default() }
    }
}

/// How a virtual method is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Virtuality {
    /// Whether it is declared `= 0`.
    pub is_pure: bool,
    /// Its index in the virtual table.
    pub slot: Option<u32>,
    /// The class whose table that is.
    pub holder: Option<ItemId>,
}

/// A parameter or automatic variable.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Local {
    /// Its type.
    pub ty: Option<ItemId>,
    /// A parameter's number, from 1.
    pub parameter: Option<u32>,
    /// Whether it is `this`.
    pub is_object_pointer: bool,
}

impl Local {
    /// A variable that is no parameter.
    pub fn variable(ty: ItemId) -> Local {
        Local { ty: Some(ty), ..Local::default() }
    }

    /// The parameter with this number, from 1.
    pub fn parameter(number: u32, ty: ItemId) -> Local {
        Local { parameter: Some(number), ..Local::variable(ty) }
    }
}

/// A variable with static or thread storage.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Global<'a> {
    /// The name of its symbol, where that is not its own.
    pub linkage_name: Text<'a>,
    /// Its type.
    pub ty: Option<ItemId>,
    /// Whether other units can name it.
    pub is_external: bool,
    /// Whether another unit defines it.
    pub is_declaration: bool,
    /// The static member that it defines.
    pub declaration: Option<ItemId>,
    /// Its template parameters.
    pub template_parameters: Vec<ItemId>,
    /// Where it is: one piece, or one for each fragment that is left.
    pub pieces: Vec<GlobalPiece>,
}

/// A global, or a fragment of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalPiece {
    /// The address that the expression starts from.
    pub storage: Storage,
    /// From that address to the variable's; or the computation of a constant.
    pub expr: Expr,
}

/// The memory behind a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// None: the expression gives the value.
    Constant,
    /// A fixed address.
    Static(Address),
    /// An offset into each thread's own block.
    Thread(Address),
    /// An offset from a static base, as in ARM's read-write position independence.
    BaseRelative {
        /// The register that holds the base in all code.
        base: Reg,
        /// What the linker takes the offset of.
        address: Address,
    },
}

/// A parameter of a generic item, with its argument.
#[derive(Clone, Debug)]
pub struct TemplateParameter<'a> {
    /// What the parameter stands for in this instance.
    pub argument: TemplateArgument<'a>,
    /// Whether that is the parameter's default.
    pub is_default: bool,
}

/// What a template parameter stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TemplateArgument<'a> {
    /// A type.
    Type(Option<ItemId>),
    /// A value.
    Value {
        /// Its type.
        ty: Option<ItemId>,
        /// The value, if it is known.
        value: Option<Constant>,
    },
    /// The address of a variable or function.
    Address {
        /// The pointer's type.
        ty: Option<ItemId>,
        /// The pointer's value.
        address: Address,
    },
    /// Another template, by name.
    Template(Text<'a>),
    /// Any number of template parameters.
    Pack(Vec<ItemId>),
}

/// Makes another item's name, or all the names in it, visible in the parent.
#[derive(Clone, Copy, Debug)]
pub struct Import {
    /// How much is imported.
    pub kind: ImportKind,
    /// The item imported.
    pub target: ItemId,
}

/// How much an [`Import`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportKind {
    /// The item itself.
    Declaration,
    /// All that is in a namespace or module.
    Contents,
}
