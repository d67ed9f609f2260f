//! The interpreter's values, with their undefined and poison bits.

use std::sync::Arc;

/// A hash that is the same in every run.
pub(crate) fn digest(content: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(content)
}

/// The low `width` bits.
pub(crate) fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(128u32.saturating_sub(width)).unwrap_or(0)
}

/// The low `width` bits as a signed number.
pub(crate) fn signed(bits: u128, width: u32) -> i128 {
    let spare = 128 - width.clamp(1, 128);
    ((bits << spare) as i128) >> spare
}

/// An integer, a pointer or the encoding of a float. Its width is in its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    /// What a machine would likely hold, even if the value is not defined.
    pub(crate) bits: u128,
    /// The bits that may be anything.
    pub(crate) undefined: u128,
    pub(crate) poison: bool,
}

impl Scalar {
    pub(crate) const POISON: Scalar = Scalar { bits: 0, undefined: 0, poison: true };

    pub(crate) fn new(bits: u128) -> Scalar {
        Scalar { bits, undefined: 0, poison: false }
    }

    pub(crate) fn undef(width: u32) -> Scalar {
        Scalar { bits: 0, undefined: mask(width), poison: false }
    }

    /// A result that is as ill-defined as the worst of its operands.
    pub(crate) fn derived(bits: u128, width: u32, operands: &[Scalar]) -> Scalar {
        let undefined = if operands.iter().any(|it| it.undefined != 0) { mask(width) } else { 0 };
        Scalar { bits: bits & mask(width), undefined, poison: operands.iter().any(|it| it.poison) }
    }

    pub(crate) fn truncated(self, width: u32) -> Scalar {
        Scalar { bits: self.bits & mask(width), undefined: self.undefined & mask(width), ..self }
    }

    pub(crate) fn poison_if(self, condition: bool) -> Scalar {
        Scalar { poison: self.poison || condition, ..self }
    }

    pub(crate) fn defined(self) -> Option<u128> {
        (self.unknown() == 0).then_some(self.bits)
    }

    /// The bits that are undefined or poison.
    pub(crate) fn unknown(self) -> u128 {
        if self.poison { u128::MAX } else { self.undefined }
    }

    /// Whether a program that gave `self` may give `other` instead.
    pub(crate) fn allows(self, other: Scalar) -> bool {
        self.poison
            || !other.poison && ((self.bits ^ other.bits) | other.undefined) & !self.undefined == 0
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Scalar { poison: true, .. } => write!(f, "poison"),
            Scalar { undefined: 0, bits, .. } => write!(f, "{bits:#x}"),
            Scalar { bits, undefined, .. } => write!(f, "{bits:#x} (undef in {undefined:#x})"),
        }
    }
}

/// What an instruction gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Scalar(Scalar),
    /// The fields of a structure, or the elements of an array or vector.
    Many(Arc<[Value]>),
}

impl Value {
    /// The scalar; poison if ill-typed IR has something else here.
    pub(crate) fn scalar(&self) -> Scalar {
        match self {
            Value::Scalar(scalar) => *scalar,
            Value::Many(_) => Scalar::POISON,
        }
    }

    /// A field or an element. A scalar stands for each of them.
    pub(crate) fn part(&self, index: usize) -> Value {
        match self {
            Value::Scalar(_) => self.clone(),
            Value::Many(parts) => parts.get(index).cloned().unwrap_or(Scalar::POISON.into()),
        }
    }

    pub(crate) fn scalars(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        self.flatten(&mut scalars);
        scalars
    }

    fn flatten(&self, scalars: &mut Vec<Scalar>) {
        match self {
            Value::Scalar(scalar) => scalars.push(*scalar),
            Value::Many(parts) => parts.iter().for_each(|part| part.flatten(scalars)),
        }
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Value {
        Value::Scalar(scalar)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(parts: I) -> Value {
        Value::Many(parts.into_iter().collect())
    }
}
