//! The lattice of the dataflow analysis. A word is unknown, or equals a value number plus a
//! constant.

use varloc_core::define_id;

define_id! {
    /// A register unit, a word of the stack, a label, or a word of a variable's operand.
    pub(crate) struct Cell;
}

define_id! {
    /// A value number: the name of a run-time value. Two cells with one root differ by a known
    /// constant.
    pub(crate) struct Root;
}

impl Root {
    /// Zero, so that the offset is the value.
    pub(crate) const ZERO: Root = Root::new(1);
    pub(crate) const FRAME_BASE: Root = Root::new(2);
    /// Not a value: the offset is the number of a variable's [`Shape`](crate::program::Shape).
    pub(crate) const SHAPE: Root = Root::new(3);
    pub(crate) const FIRST_FREE: usize = 4;
}

/// How many low bits of a cell a fact covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Width {
    Bits8,
    Bits16,
    Bits32,
    Bits64,
}

impl Width {
    const ALL: [Width; 4] = [Width::Bits8, Width::Bits16, Width::Bits32, Width::Bits64];

    pub(crate) fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The narrowest width that has this many bits, up to a word.
    pub(crate) fn covering(bits: u32) -> Width {
        match bits {
            ..=8 => Width::Bits8,
            9..=16 => Width::Bits16,
            17..=32 => Width::Bits32,
            _ => Width::Bits64,
        }
    }

    /// The widest width that fits in this many bits.
    pub(crate) fn within(bits: u32) -> Option<Width> {
        Some(Width::ALL[(bits.min(64) / 8).checked_ilog2()? as usize])
    }
}

/// "The low `width` bits of the cell are those of `root + offset`", packed into a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Value(u64);

/// Offsets of 64-bit values stay below this, so that their differences never wrap in 32 bits.
const WIDE_OFFSET_LIMIT: u64 = 1 << 29;

impl Value {
    /// Related to no other cell.
    pub(crate) const UNKNOWN: Value = Value(0);

    /// Unknown if the offset is too large to keep.
    pub(crate) fn new(root: Root, offset: i64, width: Width) -> Value {
        if width == Width::Bits64 && offset.unsigned_abs() >= WIDE_OFFSET_LIMIT {
            return Value::UNKNOWN;
        }
        Value((root.index() as u64) << 34 | (width as u64) << 32 | u64::from(offset as u32))
    }

    pub(crate) fn is_known(self) -> bool {
        self != Value::UNKNOWN
    }

    pub(crate) fn root(self) -> Root {
        Root::new((self.0 >> 34) as usize)
    }

    pub(crate) fn offset(self) -> i32 {
        self.0 as i32
    }

    pub(crate) fn width(self) -> Width {
        match self.0 >> 32 & 3 {
            0 => Width::Bits8,
            1 => Width::Bits16,
            2 => Width::Bits32,
            _ => Width::Bits64,
        }
    }

    /// The low `width` bits of this known value plus a constant.
    pub(crate) fn plus(self, addend: i32, width: Width) -> Value {
        let offset = i64::from(self.offset()) + i64::from(addend);
        Value::new(self.root(), offset, self.width().min(width))
    }
}
