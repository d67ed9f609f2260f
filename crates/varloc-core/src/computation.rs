//! What an instruction computes, so that a value can be had again after its last copy is gone.

use smallvec::{SmallVec, smallvec};

/// An integer of 1 to 64 bits that follows from inputs of type `I`, such as registers.
///
/// ```
/// use varloc_core::{Computation, Operator};
///
/// // `ldrb r0, [r1, r2, lsl #2]`
/// let index = Computation::input("r2", 32).with(Operator::ShiftLeft, 2);
/// let byte = Computation::input("r1", 32).apply(Operator::Add, index).load(8);
/// assert_eq!(byte.zero_extend(32).inputs().collect::<Vec<_>>(), [&"r1", &"r2"]);
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct Computation<I> {
    steps: SmallVec<[Step<I>; 4]>,
}

impl<I: Copy> Clone for Computation<I> {
    /// The derived one copies step by step.
    #[inline]
    fn clone(&self) -> Self {
        Computation { steps: SmallVec::from_slice(&self.steps) }
    }
}

/// One step of a [`Computation`]. It takes its operands off a stack, and leaves one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<I> {
    /// What it does.
    pub kind: StepKind<I>,
    /// The width of its result.
    pub bits: u8,
}

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind<I> {
    /// The low bits of an input.
    Input(I),
    /// The low bits of a constant.
    Constant(i64),
    /// An operation on two entries of the result's width.
    Apply(Operator),
    /// The low bits of an entry, or the entry with zeros above it.
    ZeroExtend,
    /// The same, with copies of its top bit above it.
    SignExtend,
    /// The whole bytes that memory holds at an address.
    Load,
}

/// An operation on two integers. Arithmetic wraps, and a shift's count is taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the operation that it names")]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    ShiftLeft,
    LogicalShiftRight,
    ArithmeticShiftRight,
}

impl<I> Computation<I> {
    /// The low `bits` of an input.
    pub fn input(input: I, bits: u32) -> Self {
        Computation { steps: smallvec![step(StepKind::Input(input), bits)] }
    }

    /// The low `bits` of a constant.
    pub fn constant(value: i64, bits: u32) -> Self {
        Computation { steps: smallvec![step(StepKind::Constant(value), bits)] }
    }

    /// An operation on this and another value, which is first brought to this one's width.
    #[must_use]
    pub fn apply(mut self, operator: Operator, right: Self) -> Self {
        let bits = self.bits();
        self.steps.extend(right.zero_extend(bits).steps);
        self.then(StepKind::Apply(operator), bits)
    }

    /// An operation on this and a constant.
    #[must_use]
    pub fn with(self, operator: Operator, constant: i64) -> Self {
        if constant == 0 && !matches!(operator, Operator::Mul | Operator::And) {
            return self;
        }
        let bits = self.bits();
        self.then(StepKind::Constant(constant), bits).then(StepKind::Apply(operator), bits)
    }

    /// The low `bits` of this, or this with zeros above it.
    #[must_use]
    pub fn zero_extend(self, bits: u32) -> Self {
        if bits == self.bits() { self } else { self.then(StepKind::ZeroExtend, bits) }
    }

    /// The same, with copies of its top bit above it.
    #[must_use]
    pub fn sign_extend(self, bits: u32) -> Self {
        if bits == self.bits() { self } else { self.then(StepKind::SignExtend, bits) }
    }

    /// What memory holds at this address. The access must be neither volatile nor atomic.
    #[must_use]
    pub fn load(self, bits: u32) -> Self {
        self.then(StepKind::Load, bits.min(64).next_multiple_of(8).max(8))
    }

    /// The width of the result.
    pub fn bits(&self) -> u32 {
        self.steps.last().map_or(0, |it| it.bits.into())
    }

    /// Its steps, operands first.
    pub fn steps(&self) -> &[Step<I>] {
        &self.steps
    }

    /// Each input, as often as it is read.
    pub fn inputs(&self) -> impl Iterator<Item = &I> {
        self.steps.iter().filter_map(|it| match &it.kind {
            StepKind::Input(input) => Some(input),
            _ => None,
        })
    }

    /// Whether it reads memory.
    pub fn has_load(&self) -> bool {
        self.steps.iter().any(|it| matches!(it.kind, StepKind::Load))
    }

    /// The same over other inputs, unless one is refused.
    pub fn try_map<J>(&self, mut replace: impl FnMut(&I) -> Option<J>) -> Option<Computation<J>> {
        let mut steps = SmallVec::new();
        for own in &self.steps {
            let kind = match own.kind {
                StepKind::Input(ref input) => StepKind::Input(replace(input)?),
                StepKind::Constant(value) => StepKind::Constant(value),
                StepKind::Apply(operator) => StepKind::Apply(operator),
                StepKind::ZeroExtend => StepKind::ZeroExtend,
                StepKind::SignExtend => StepKind::SignExtend,
                StepKind::Load => StepKind::Load,
            };
            steps.push(Step { kind, bits: own.bits });
        }
        Some(Computation { steps })
    }

    fn then(mut self, kind: StepKind<I>, bits: u32) -> Self {
        self.steps.push(step(kind, bits));
        self
    }
}

fn step<I>(kind: StepKind<I>, bits: u32) -> Step<I> {
    Step { kind, bits: bits.clamp(1, 64) as u8 }
}
