//! Interned types.

use rustc_hash::FxHashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

/// A type. Equal types have equal ids. Scalars are encoded in the id itself and need no table.
///
/// Ids have no order, because threads intern in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

const PAYLOAD: u32 = (1 << 29) - 1;
const INT: u32 = 1 << 29;
const POINTER: u32 = 2 << 29;
const FLOAT: u32 = 3 << 29;
const INTERNED: u32 = 4 << 29;

/// The floating-point formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the keyword of the same name")]
pub enum FloatType {
    Half,
    BFloat,
    Float,
    Double,
    X86Fp80,
    Fp128,
    PpcFp128,
}

impl FloatType {
    /// Every format.
    pub const ALL: [FloatType; 7] = {
        use FloatType::*;
        [Half, BFloat, Float, Double, X86Fp80, Fp128, PpcFp128]
    };

    /// The width of the encoding.
    pub fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }

    /// LLVM's keyword.
    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }
}

/// What a type is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are named for what they hold")]
pub enum Type<'t> {
    Void,
    /// An integer of this many bits.
    Int(u32),
    Float(FloatType),
    /// `ptr`, or in older files a pointer to `pointee`.
    Pointer {
        space: u32,
        pointee: Option<TypeId>,
    },
    Vector {
        element: TypeId,
        length: u32,
        scalable: bool,
    },
    Array {
        element: TypeId,
        length: u64,
    },
    /// A literal struct, or a named one. The name is as written, with its `%`.
    Struct {
        name: Option<&'t str>,
        fields: &'t [TypeId],
        packed: bool,
    },
    Function {
        result: TypeId,
        parameters: &'t [TypeId],
        variadic: bool,
    },
    /// Any other type, as written: an opaque struct, `token`, `metadata`, a target's own.
    Other(&'t str),
}

impl TypeId {
    /// `void`.
    pub const VOID: TypeId = TypeId(0);
    /// `i1`.
    pub const BOOL: TypeId = TypeId::int(1);
    /// `ptr`.
    pub const PTR: TypeId = TypeId::pointer(0);

    /// The integer type of this width, which must be below 2<sup>24</sup>.
    pub const fn int(bits: u32) -> TypeId {
        TypeId(INT | bits & PAYLOAD)
    }

    /// `ptr` in this address space, which must be below 2<sup>24</sup>.
    pub const fn pointer(space: u32) -> TypeId {
        TypeId(POINTER | space & PAYLOAD)
    }

    /// A floating-point type.
    pub const fn float(format: FloatType) -> TypeId {
        TypeId(FLOAT | format as u32)
    }

    /// The width, if this is a scalar integer.
    pub fn int_bits(self) -> Option<u32> {
        (self.0 & !PAYLOAD == INT).then_some(self.0 & PAYLOAD)
    }
}

/// The types of a module. Threads may add to it while others read.
#[derive(Debug, Default)]
pub struct Types {
    /// Segment `n` has `2^n` entries, so that none ever moves.
    segments: [OnceLock<Box<[OnceLock<Entry>]>>; 30],
    ids: Mutex<FxHashMap<Key, TypeId>>,
}

#[derive(Debug)]
struct Entry {
    key: Key,
    /// What a name stands for, once it is defined.
    definition: OnceLock<TypeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Pointer(u32, TypeId),
    Vector(TypeId, u32, bool),
    Array(TypeId, u64),
    Struct(Box<[TypeId]>, bool),
    Function(TypeId, Box<[TypeId]>, bool),
    Name(Box<str>),
}

impl Types {
    /// What a type is made of.
    pub fn get(&self, ty: TypeId) -> Type<'_> {
        let payload = ty.0 & PAYLOAD;
        match ty.0 & !PAYLOAD {
            INT => Type::Int(payload),
            POINTER => Type::Pointer { space: payload, pointee: None },
            FLOAT => Type::Float(FloatType::ALL[payload as usize]),
            _ => self.entry(ty).map_or(Type::Void, |entry| self.view(entry)),
        }
    }

    /// The id of a type. A named struct is found by its name alone.
    pub fn intern(&self, ty: Type) -> TypeId {
        let key = match ty {
            Type::Void => return TypeId::VOID,
            Type::Int(bits) => return TypeId::int(bits),
            Type::Float(format) => return TypeId::float(format),
            Type::Pointer { space, pointee: None } => return TypeId::pointer(space),
            Type::Pointer { space, pointee: Some(pointee) } => Key::Pointer(space, pointee),
            Type::Vector { element, length, scalable } => Key::Vector(element, length, scalable),
            Type::Array { element, length } => Key::Array(element, length),
            Type::Struct { name: Some(name), .. } | Type::Other(name) => Key::Name(name.into()),
            Type::Struct { fields, packed, .. } => Key::Struct(fields.into(), packed),
            Type::Function { result, parameters, variadic } => {
                Key::Function(result, parameters.into(), variadic)
            }
        };
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        let number = ids.len() as u32 + 1;
        *ids.entry(key).or_insert_with_key(|key| {
            let level = number.ilog2();
            let segment = self.segments[level as usize]
                .get_or_init(|| (0..1u32 << level).map(|_| OnceLock::new()).collect());
            segment[(number - (1 << level)) as usize]
                .get_or_init(|| Entry { key: key.clone(), definition: OnceLock::new() });
            TypeId(INTERNED | number)
        })
    }

    /// Gives a named struct the fields of a literal one. False if it has fields already.
    pub fn define(&self, named: TypeId, literal: TypeId) -> bool {
        self.entry(named).is_some_and(|entry| entry.definition.set(literal).is_ok())
    }

    /// The type of a struct's field, or of any element of an array or vector.
    pub fn element(&self, ty: TypeId, index: usize) -> Option<TypeId> {
        match self.get(ty) {
            Type::Vector { element, .. } | Type::Array { element, .. } => Some(element),
            Type::Struct { fields, .. } => fields.get(index).copied(),
            _ => None,
        }
    }

    /// The address space, if this is a pointer.
    pub fn address_space(&self, ty: TypeId) -> Option<u32> {
        match self.get(ty) {
            Type::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    /// A vector's element type, or else the type itself.
    pub fn scalar(&self, ty: TypeId) -> TypeId {
        match self.get(ty) {
            Type::Vector { element, .. } => element,
            _ => ty,
        }
    }

    /// `scalar`, in as many lanes as `shape` has if that is a vector.
    pub fn with_scalar(&self, shape: TypeId, scalar: TypeId) -> TypeId {
        match self.get(shape) {
            Type::Vector { length, scalable, .. } => {
                self.intern(Type::Vector { element: scalar, length, scalable })
            }
            _ => scalar,
        }
    }

    fn entry(&self, ty: TypeId) -> Option<&Entry> {
        let number = ty.0.checked_sub(INTERNED)?;
        let level = number.checked_ilog2()?;
        self.segments[level as usize].get()?[(number - (1 << level)) as usize].get()
    }

    fn view<'t>(&'t self, entry: &'t Entry) -> Type<'t> {
        match entry.key {
            Key::Pointer(space, pointee) => Type::Pointer { space, pointee: Some(pointee) },
            Key::Vector(element, length, scalable) => Type::Vector { element, length, scalable },
            Key::Array(element, length) => Type::Array { element, length },
            Key::Struct(ref fields, packed) => Type::Struct { name: None, fields, packed },
            Key::Function(result, ref parameters, variadic) => {
                Type::Function { result, parameters, variadic }
            }
            Key::Name(ref name) => match entry.definition.get().and_then(|&ty| self.entry(ty)) {
                Some(Entry { key: Key::Struct(fields, packed), .. }) => {
                    Type::Struct { name: Some(name), fields, packed: *packed }
                }
                _ => Type::Other(name),
            },
        }
    }
}
