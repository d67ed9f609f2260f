//! The host's description of its variables: which value each is assigned, and where.

use regalloc2::{ProgPoint, VReg};
use smallvec::SmallVec;
use varloc_core::VariableId;
use varloc_expr::{Expr, Fragment};

/// From a program point on, along every path, a variable has a new value.
///
/// It comes ahead of the edits at its point. Variables are numbered densely from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub(crate) at: ProgPoint,
    pub(crate) variable: VariableId,
    pub(crate) value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Computed(Expr, SmallVec<[Input; 1]>),
    Unavailable(Option<Fragment>),
}

/// An operand of an [`Assignment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// The low bits of a virtual register. This is not a use: the register may be dead, or never
    /// be defined. If it is defined later in the block, the variable is absent until then.
    VReg {
        /// Which one.
        vreg: VReg,
        /// How many bits.
        bits: u32,
    },
    /// The low bits of a constant.
    Constant {
        /// The constant.
        value: u64,
        /// How many bits.
        bits: u32,
    },
    /// An address in the frame.
    FrameAddress {
        /// Its distance from the frame base.
        offset: i64,
        /// The width of an address.
        bits: u32,
    },
}

impl Assignment {
    /// The variable is this input.
    pub fn new(at: ProgPoint, variable: VariableId, input: Input) -> Assignment {
        Assignment::computed(at, variable, Expr::default(), [input])
    }

    /// The variable, or the expression's fragment of it, is this expression of these inputs.
    pub fn computed(
        at: ProgPoint,
        variable: VariableId,
        expr: Expr,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Assignment {
        Assignment { at, variable, value: Value::Computed(expr, inputs.into_iter().collect()) }
    }

    /// The variable, or this fragment of it, has a value that cannot be described.
    pub fn unavailable(
        at: ProgPoint,
        variable: VariableId,
        fragment: Option<Fragment>,
    ) -> Assignment {
        Assignment { at, variable, value: Value::Unavailable(fragment) }
    }

    pub(crate) fn vregs(&self) -> impl Iterator<Item = VReg> {
        let inputs = match &self.value {
            Value::Computed(_, inputs) => &inputs[..],
            Value::Unavailable(_) => &[],
        };
        inputs.iter().filter_map(|input| match *input {
            Input::VReg { vreg, .. } => Some(vreg),
            _ => None,
        })
    }

    pub(crate) fn fragment(&self) -> Option<Fragment> {
        match &self.value {
            Value::Computed(expr, _) => expr.fragment(),
            Value::Unavailable(fragment) => *fragment,
        }
    }
}
