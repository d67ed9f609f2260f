//! The values of metadata fields and tuple elements.

use crate::{Escaped, MdId};
use std::borrow::Cow;

/// What a field or a tuple element holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// `null`.
    Null,
    /// Another node.
    Node(MdId),
    /// An integer.
    Int(i64),
    /// The decimal digits, with any sign, of an integer that does not fit [`Value::Int`].
    WideInt(&'a str),
    /// `true` or `false`.
    Bool(bool),
    /// A string, with its escapes decoded.
    String(Cow<'a, [u8]>),
    /// An enumerator such as `DW_TAG_member`, or flags joined by `|`.
    Word(&'a str),
    /// An IR constant with its type.
    Constant(Constant<'a>),
}

impl<'a> Value<'a> {
    /// A string value.
    pub fn string(text: &'a str) -> Self {
        Value::String(Cow::Borrowed(text.as_bytes()))
    }

    /// The node, if this is one.
    pub fn as_node(&self) -> Option<MdId> {
        match self {
            Value::Node(id) => Some(*id),
            _ => None,
        }
    }

    /// The bytes, if this is a string.
    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Value::String(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The integer, plain or typed, if it fits. A typed one keeps the sign it was written with.
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Value::Int(value) => Some(i128::from(*value)),
            Value::WideInt(digits) => digits.parse().ok(),
            Value::Constant(constant) => constant.as_int(),
            _ => None,
        }
    }

    /// The low `length` bytes of an integer of any width: two's complement, little-endian.
    pub fn to_le_bytes(&self, length: usize) -> Option<Vec<u8>> {
        match self {
            Value::Int(value) => decimal_to_le_bytes(&value.to_string(), length),
            Value::WideInt(digits) => decimal_to_le_bytes(digits, length),
            Value::Constant(constant) => constant.to_le_bytes(length),
            _ => None,
        }
    }
}

/// An IR constant as written: a type, then a value, as in `i32 5` or `ptr @table`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant<'a> {
    text: &'a str,
    type_length: u32,
}

impl<'a> Constant<'a> {
    /// A constant whose type is the first `type_length` bytes of `text`.
    pub fn new(text: &'a str, type_length: usize) -> Self {
        Constant { text, type_length: text.floor_char_boundary(type_length) as u32 }
    }

    /// The type's text.
    pub fn ty(self) -> &'a str {
        &self.text[..self.type_length as usize]
    }

    /// The value's text.
    pub fn value(self) -> &'a str {
        self.text[self.type_length as usize..].trim_start()
    }

    /// The width of an integer or floating-point type.
    pub fn bits(self) -> Option<u32> {
        match self.ty() {
            "half" | "bfloat" => Some(16),
            "float" => Some(32),
            "double" => Some(64),
            "x86_fp80" => Some(80),
            "fp128" | "ppc_fp128" => Some(128),
            ty => ty.strip_prefix('i')?.parse().ok(),
        }
    }

    /// The global that the constant is the address of.
    pub fn global(self) -> Option<Escaped<'a>> {
        Some(Escaped(self.value().strip_prefix('@')?.trim_matches('"')))
    }

    /// The value of an integer or a null pointer, if it fits, with the sign it was written with.
    pub fn as_int(self) -> Option<i128> {
        self.digits().parse().ok()
    }

    /// The low `length` bytes of an integer or of a float's encoding, little-endian.
    pub fn to_le_bytes(self, length: usize) -> Option<Vec<u8>> {
        match self.float_encoding() {
            Some(bits) => decimal_to_le_bytes(&bits.to_string(), length),
            None => decimal_to_le_bytes(self.digits(), length),
        }
    }

    /// The encoding of a floating-point constant, in the low [`bits`](Self::bits) bits.
    pub fn float_encoding(self) -> Option<u128> {
        let hex = |prefix| u128::from_str_radix(self.value().strip_prefix(prefix)?, 16).ok();
        // Both `float` and `double` are written as a double, in decimal or by its bits.
        let double = || match hex("0x") {
            Some(bits) => u64::try_from(bits).ok().map(f64::from_bits),
            None => self.value().parse().ok(),
        };
        match self.ty() {
            "half" => hex("0xH"),
            "bfloat" => hex("0xR"),
            "float" => Some(narrow(double()?).into()),
            "double" => Some(double()?.to_bits().into()),
            "x86_fp80" => hex("0xK"),
            // The low 64 bits are written first.
            "fp128" => Some(hex("0xL")?.rotate_left(64)),
            "ppc_fp128" => Some(hex("0xM")?.rotate_left(64)),
            _ => None,
        }
    }

    fn digits(self) -> &'a str {
        match self.value() {
            "true" => "1",
            "false" | "null" | "zeroinitializer" => "0",
            digits => digits,
        }
    }
}

/// The bits of a double as a float. A cast would be free to change a NaN's payload.
fn narrow(value: f64) -> u32 {
    if !value.is_nan() {
        return (value as f32).to_bits();
    }
    let bits = value.to_bits();
    ((bits >> 32) as u32 & 0x8000_0000) | 0x7f80_0000 | ((bits >> 29) as u32 & 0x007f_ffff)
}

fn decimal_to_le_bytes(text: &str, length: usize) -> Option<Vec<u8>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let sign = if digits.len() < text.len() { -1 } else { 1 };
    let mut bytes = vec![0u8; length];
    for digit in digits.chars() {
        let mut carry = sign * digit.to_digit(10)? as i32;
        for byte in &mut bytes {
            carry += i32::from(*byte) * 10;
            *byte = carry as u8;
            carry >>= 8;
        }
    }
    (!digits.is_empty()).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn constant(text: &str) -> Constant<'_> {
        Constant::new(text, text.find(' ').unwrap())
    }

    #[test]
    fn integers_of_any_width_become_bytes() {
        for value in [0, -1, 255, -256, i128::MAX, i128::MIN, -12_345_678_901_234_567_890_123] {
            let digits = value.to_string();
            assert_eq!(Value::WideInt(&digits).to_le_bytes(16).unwrap(), value.to_le_bytes());
        }
        assert_eq!(constant("i24 -2").to_le_bytes(3).unwrap(), [0xfe, 0xff, 0xff]);
        assert_eq!(constant("ptr @table").to_le_bytes(4), None);
    }

    #[test]
    fn floats_give_their_encoding() {
        let encoding = |text| constant(text).float_encoding().unwrap();
        assert_eq!(encoding("float 1.500000e+00"), 1.5f32.to_bits().into());
        assert_eq!(encoding("float 0x3FB99999A0000000"), 0.1f32.to_bits().into());
        assert_eq!(encoding("float 0xFFF4000000000000"), 0xffa0_0000);
        assert_eq!(encoding("double 0xC3E0000000000000"), 0xc3e0 << 48);
        assert_eq!(encoding("fp128 0xL00000000000000003FFF000000000000"), 0x3fff << 112);
    }
}
