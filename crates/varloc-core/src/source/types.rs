//! The types of the source model, with their fields, bounds and signatures.

use super::{Constant, ItemId};
use varloc_expr::Expr;

/// A type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Type {
    /// The size of a value, where it is known and does not follow from the kind.
    pub bits: Option<u64>,
    /// How many of those bits a base type uses, if not all.
    pub value_bits: Option<u64>,
    /// The rest.
    pub kind: TypeKind,
}

impl Type {
    /// A type whose size is unknown or follows from its kind.
    pub fn new(kind: TypeKind) -> Type {
        Type { bits: None, value_bits: None, kind }
    }

    /// A type of this many bits.
    pub(crate) fn sized(kind: TypeKind, bits: u64) -> Type {
        Type { bits: Some(bits), ..Type::new(kind) }
    }

    /// An integer, floating-point, character or Boolean type.
    pub fn base(encoding: BaseEncoding, bits: u64) -> Type {
        Type::sized(TypeKind::Base(encoding), bits)
    }

    /// A pointer in the default address space.
    pub fn pointer(to: Option<ItemId>) -> Type {
        Type::new(TypeKind::Modified(Modifier::Pointer { address_class: None }, to))
    }
}

/// What a [`Type`] is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TypeKind {
    /// An integer, floating-point, character or Boolean type.
    Base(BaseEncoding),
    /// A type with a name and nothing else, such as that of `nullptr`.
    Unspecified,
    /// A type made from one other.
    Modified(Modifier, Option<ItemId>),
    /// A structure, class, union or enumeration.
    Composite(Box<Composite>),
    /// An array or vector.
    Array(Box<Array>),
    /// The type of a function.
    Function(Box<Signature>),
}

/// How a base type's bits are read, by its `DW_ATE` code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BaseEncoding(pub u8);

impl BaseEncoding {
    /// True or false.
    pub const BOOLEAN: BaseEncoding = BaseEncoding(0x02);
    /// A real and an imaginary part, each in binary floating point.
    pub const COMPLEX_FLOAT: BaseEncoding = BaseEncoding(0x03);
    /// Binary floating point.
    pub const FLOAT: BaseEncoding = BaseEncoding(0x04);
    /// A two's complement integer.
    pub const SIGNED: BaseEncoding = BaseEncoding(0x05);
    /// A signed character.
    pub const SIGNED_CHAR: BaseEncoding = BaseEncoding(0x06);
    /// An integer with no sign.
    pub const UNSIGNED: BaseEncoding = BaseEncoding(0x07);
    /// An unsigned character.
    pub const UNSIGNED_CHAR: BaseEncoding = BaseEncoding(0x08);
    /// A Unicode code unit.
    pub const UTF: BaseEncoding = BaseEncoding(0x10);
}

/// A way to make one type from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Modifier {
    /// Another name.
    Typedef,
    /// A pointer.
    Pointer {
        /// The target's number for the address space pointed into.
        address_class: Option<u32>,
    },
    /// `T &`.
    Reference,
    /// `T &&`.
    RvalueReference,
    /// `T Class::*`, with the class.
    MemberPointer(ItemId),
    /// `const`.
    Const,
    /// `volatile`.
    Volatile,
    /// `restrict`.
    Restrict,
    /// `_Atomic`.
    Atomic,
    /// `immutable`.
    Immutable,
}

/// A structure, class, union or enumeration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Composite {
    /// Which of those it is.
    pub kind: CompositeKind,
    /// Whether it is defined elsewhere.
    pub is_declaration: bool,
    /// Base classes, fields, methods, enumerators, variant parts and template parameters, in order.
    pub members: Vec<ItemId>,
    /// The class that holds its virtual table pointer.
    pub vtable_holder: Option<ItemId>,
    /// Whether values are passed by value or by reference.
    pub passing: Option<CallingConvention>,
    /// Whether its fields are also those of its parent, as in an anonymous union.
    pub exports_members: bool,
}

impl Composite {
    /// A complete type with these members.
    pub fn new(kind: CompositeKind, members: Vec<ItemId>) -> Composite {
        Composite {
            kind,
            is_declaration: false,
            members,
            vtable_holder: None,
            passing: None,
            exports_members: false,
        }
    }
}

/// The keyword of a [`Composite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompositeKind {
    /// `struct`.
    Struct,
    /// `class`.
    Class,
    /// `union`.
    Union,
    /// `enum`.
    Enum {
        /// The integer type that holds it.
        underlying: Option<ItemId>,
        /// Whether enumerators need the type's name in front.
        is_scoped: bool,
    },
}

/// A data member.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its type.
    pub ty: Option<ItemId>,
    /// The bits before it in its parent, in memory order.
    pub offset: u64,
    /// The width of a bit field.
    pub bit_width: Option<u64>,
}

impl Field {
    /// A field this many bits into its parent.
    pub fn new(ty: Option<ItemId>, offset: u64) -> Field {
        Field { ty, offset, bit_width: None }
    }
}

/// A base class.
#[derive(Clone, Copy, Debug)]
pub struct Inheritance {
    /// The class inherited from.
    pub base: Option<ItemId>,
    /// Where it lies in an object.
    pub offset: InheritanceOffset,
}

/// Where a base class lies in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InheritanceOffset {
    /// This many bytes in.
    Fixed(u64),
    /// A virtual base: the offset is stored this many bytes before the virtual table.
    Virtual(u64),
}

/// The part of a structure whose fields depend on a discriminant.
#[derive(Clone, Debug)]
pub struct VariantPart {
    /// The field that selects the variant.
    pub discriminant: Option<ItemId>,
    /// The alternatives.
    pub variants: Vec<ItemId>,
}

/// One alternative of a [`VariantPart`].
#[derive(Clone, Debug)]
pub struct Variant {
    /// The discriminant's value; `None` for the variant that takes all other values.
    pub value: Option<Constant>,
    /// Its fields.
    pub members: Vec<ItemId>,
}

/// An array or vector.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Array {
    /// The type of an element.
    pub element: Option<ItemId>,
    /// The dimensions, outermost first.
    pub dimensions: Vec<Dimension>,
    /// Whether it is a SIMD vector, which is passed by value.
    pub is_vector: bool,
}

impl Array {
    /// An array that is no vector.
    pub fn new(element: Option<ItemId>, dimensions: Vec<Dimension>) -> Array {
        Array { element, dimensions, is_vector: false }
    }
}

/// The indices of one dimension. With neither count nor upper bound, its length is unknown.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dimension {
    /// The number of elements.
    pub count: Option<Bound>,
    /// The first index, if it is not the language's default.
    pub lower: Option<Bound>,
    /// The last index.
    pub upper: Option<Bound>,
    /// The bytes from one element to the next, if that is not their size.
    pub stride: Option<Bound>,
}

impl Dimension {
    /// A dimension of this many elements.
    pub fn of(count: Bound) -> Dimension {
        Dimension { count: Some(count), ..Dimension::default() }
    }
}

/// A bound, count or stride of an array's dimension.
#[derive(Clone, Debug)]
pub enum Bound {
    /// A constant.
    Constant(i64),
    /// The value of a variable.
    Variable(ItemId),
    /// The result of an expression with no operands.
    Computed(Expr),
}

/// The parameter and result types of a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Signature {
    /// The type returned.
    pub result: Option<ItemId>,
    /// The parameters' types. Those that are artificial make artificial parameters.
    pub parameters: Vec<ItemId>,
    /// Whether more arguments may follow.
    pub is_variadic: bool,
    /// Whether this is a C function declared with its parameter types.
    pub is_prototyped: bool,
    /// The calling convention, if it is not the usual one.
    pub convention: Option<CallingConvention>,
    /// A method's `&` or `&&`.
    pub qualifier: Option<RefQualifier>,
}

/// The kind of object that a method may be called on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefQualifier {
    /// `&`.
    Lvalue,
    /// `&&`.
    Rvalue,
}

/// A calling convention, by its `DW_CC` code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallingConvention(pub u8);

impl CallingConvention {
    /// A type whose values are passed by their address.
    pub const BY_REFERENCE: CallingConvention = CallingConvention(4);
    /// A type whose values are passed as they are.
    pub const BY_VALUE: CallingConvention = CallingConvention(5);
}
