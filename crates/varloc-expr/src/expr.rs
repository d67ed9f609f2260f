//! The expression value.

use crate::Op;
use std::sync::Arc;

/// A stack program over operands, and the part of the variable that it describes.
///
/// The default is the empty expression: the variable's value is its one operand. Clones share
/// their operations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expr {
    ops: Option<Arc<[Op]>>,
    fragment: Option<Fragment>,
}

/// A run of a variable's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    /// The first bit, counted from the start of the variable in memory.
    pub offset: u64,
    /// The number of bits.
    pub bits: u64,
}

impl Fragment {
    /// The bit after the last.
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.bits)
    }

    /// Whether the two share a bit.
    pub fn overlaps(self, other: Fragment) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }
}

impl Expr {
    /// The operations, without the fragment.
    pub fn ops(&self) -> &[Op] {
        self.ops.as_deref().unwrap_or_default()
    }

    /// The part of the variable described, if not all of it.
    pub fn fragment(&self) -> Option<Fragment> {
        self.fragment
    }

    /// The same operations, describing another part of the variable.
    #[must_use]
    pub fn with_fragment(&self, fragment: Option<Fragment>) -> Expr {
        Expr { ops: self.ops.clone(), fragment }
    }
}
