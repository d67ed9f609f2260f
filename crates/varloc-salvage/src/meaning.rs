//! Translates each kind of definition into integer arithmetic on a formula, which `rewrite` then
//! writes as an expression.

use crate::{Binary, Cast, Compare, Definition, Operand, Unary};
use varloc_expr::BinaryOp::{self, *};
use varloc_expr::Signedness::{self, Signed, Unsigned};
use varloc_expr::{Formula, MAX_BITS, Node};

/// A formula, and the host's values that are its operands.
pub(crate) struct Builder<'a, V> {
    pub(crate) formula: Formula,
    pub(crate) operands: Vec<&'a Operand<V>>,
    /// The values that are part of the formula, and so need no operand.
    pub(crate) computed: Vec<(&'a V, Node)>,
}

impl<'a, V: PartialEq> Builder<'a, V> {
    pub(crate) fn new(formula: Formula) -> Self {
        Builder { formula, operands: Vec::new(), computed: Vec::new() }
    }

    /// `None` for a width that no expression can have.
    pub(crate) fn operand(&mut self, operand: &'a Operand<V>) -> Option<Node> {
        let bits = Some(operand.bits()).filter(|bits| (1..=MAX_BITS).contains(bits))?;
        if let Operand::Constant { value, .. } = *operand {
            return Some(self.formula.constant(value, bits));
        }
        if let Some(&(_, node)) = self.computed.iter().find(|it| operand.is(it.0)) {
            return Some(node);
        }
        let known = self.operands.iter().position(|&known| known == operand);
        let number = known.unwrap_or_else(|| {
            self.operands.push(operand);
            self.operands.len() - 1
        });
        Some(self.formula.operand(number.try_into().ok()?, bits))
    }

    /// The value that a definition gives, as `bits` wide.
    pub(crate) fn definition(&mut self, definition: &'a Definition<V>, bits: u32) -> Option<Node> {
        let value = match definition {
            Definition::Opaque => return None,
            Definition::Same(operand) => self.operand(operand)?,
            Definition::Cast(cast, operand) => {
                let value = self.operand(operand)?;
                match cast {
                    Cast::Unsigned => self.formula.resize(value, bits, Unsigned),
                    Cast::Signed => self.formula.resize(value, bits, Signed),
                    Cast::UnsignedToFloat => self.float(value, bits, Unsigned)?,
                    Cast::SignedToFloat => self.float(value, bits, Signed)?,
                }
            }
            Definition::Unary(op, operand) => {
                let value = self.operand(operand)?;
                self.unary(*op, value)?
            }
            Definition::Binary(op, left, right) => {
                let [left, right] = self.pair(left, right)?;
                self.binary(*op, left, right)
            }
            Definition::Compare(op, left, right) => {
                let [left, right] = self.pair(left, right)?;
                self.compare(*op, left, right)
            }
            Definition::Select { condition, if_true, if_false } => {
                let condition = self.operand(condition).filter(|_| condition.bits() == 1)?;
                let [if_true, if_false] = self.pair(if_true, if_false)?;
                self.select(condition, if_true, if_false)
            }
            Definition::FunnelShift { high, low, count, left } => {
                let ([high, low], count) = (self.pair(high, low)?, self.operand(count)?);
                self.funnel_shift(high, low, count, *left)
            }
            Definition::Address { base, offset, indices } => {
                let mut sum = self.operand(base)?;
                for index in indices {
                    let value = self.operand(&index.value)?;
                    let value = self.formula.resize(value, bits, Signed);
                    let scaled = self.with(Mul, value, index.scale as u128);
                    sum = self.op(Plus, sum, scaled);
                }
                self.with(Plus, sum, *offset as u128)
            }
            Definition::Parts(parts) => {
                let (mut whole, mut offset) = (self.formula.constant(0, bits), 0);
                for part in parts {
                    let value = self.operand(part).filter(|_| offset < bits)?;
                    let value = self.formula.resize(value, bits, Unsigned);
                    let value = self.with(Shl, value, offset.into());
                    (whole, offset) = (self.op(Or, whole, value), offset + part.bits());
                }
                Some(whole).filter(|_| offset >= bits)?
            }
        };
        (self.formula.bits(value) == bits).then_some(value)
    }

    fn pair(&mut self, left: &'a Operand<V>, right: &'a Operand<V>) -> Option<[Node; 2]> {
        Some([self.operand(left)?, self.operand(right)?]).filter(|_| left.bits() == right.bits())
    }

    fn op(&mut self, op: BinaryOp, left: Node, right: Node) -> Node {
        self.formula.binary(op, left, right, Unsigned)
    }

    fn with(&mut self, op: BinaryOp, left: Node, constant: u128) -> Node {
        let right = self.formula.constant(constant, self.formula.bits(left));
        self.op(op, left, right)
    }

    fn top_bit(&mut self, value: Node) -> Node {
        self.formula.slice(value, self.formula.bits(value) - 1, 1)
    }

    fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node {
        let (op, signedness) = match op {
            Binary::Add => (Plus, Unsigned),
            Binary::Sub => (Minus, Unsigned),
            Binary::Mul => (Mul, Unsigned),
            Binary::SignedDiv => (Div, Signed),
            Binary::UnsignedDiv => (Div, Unsigned),
            Binary::SignedRem => (Mod, Signed),
            Binary::UnsignedRem => (Mod, Unsigned),
            Binary::And => (And, Unsigned),
            Binary::Or => (Or, Unsigned),
            Binary::Xor => (Xor, Unsigned),
            Binary::ShiftLeft => (Shl, Unsigned),
            Binary::LogicalShiftRight => (Shr, Unsigned),
            Binary::ArithmeticShiftRight => (Shra, Unsigned),
            Binary::SignedMin => (Lt, Signed),
            Binary::SignedMax => (Gt, Signed),
            Binary::UnsignedMin => (Lt, Unsigned),
            Binary::UnsignedMax => (Gt, Unsigned),
        };
        let result = self.formula.binary(op, left, right, signedness);
        if op.is_compare() { self.select(result, left, right) } else { result }
    }

    fn compare(&mut self, op: Compare, left: Node, right: Node) -> Node {
        let (op, signedness) = match op {
            Compare::Equal => (Eq, Unsigned),
            Compare::NotEqual => (Ne, Unsigned),
            Compare::SignedLess => (Lt, Signed),
            Compare::SignedLessOrEqual => (Le, Signed),
            Compare::SignedGreater => (Gt, Signed),
            Compare::SignedGreaterOrEqual => (Ge, Signed),
            Compare::UnsignedLess => (Lt, Unsigned),
            Compare::UnsignedLessOrEqual => (Le, Unsigned),
            Compare::UnsignedGreater => (Gt, Unsigned),
            Compare::UnsignedGreaterOrEqual => (Ge, Unsigned),
            Compare::UnsignedAddOverflows => {
                let sum = self.op(Plus, left, right);
                return self.op(Lt, sum, left);
            }
            Compare::SignedAddOverflows | Compare::SignedSubOverflows => {
                // The result's sign differs from the left operand's, although the right operand
                // moved it towards that sign.
                let is_add = op == Compare::SignedAddOverflows;
                let result = self.op(if is_add { Plus } else { Minus }, left, right);
                let changed = self.op(Xor, result, left);
                let pushed = self.op(Xor, if is_add { result } else { left }, right);
                let both = self.op(And, changed, pushed);
                return self.top_bit(both);
            }
        };
        self.formula.binary(op, left, right, signedness)
    }

    /// Selects with a mask, because LLVM does not accept `DW_OP_bra`.
    fn select(&mut self, condition: Node, if_true: Node, if_false: Node) -> Node {
        let mask = self.formula.resize(condition, self.formula.bits(if_true), Signed);
        let difference = self.op(Xor, if_true, if_false);
        let chosen = self.op(And, difference, mask);
        self.op(Xor, chosen, if_false)
    }

    fn funnel_shift(&mut self, high: Node, low: Node, count: Node, left: bool) -> Node {
        let bits = self.formula.bits(high);
        if bits == 1 {
            return if left { high } else { low };
        }
        let count = self.formula.resize(count, bits, Unsigned);
        let count = self.with(Mod, count, bits.into());
        let last = self.formula.constant((bits - 1).into(), bits);
        let rest = self.op(Minus, last, count);
        // The other value moves by the width less the count, in two steps since that may be all of it.
        let (own, kept, other, filler) =
            if left { (Shl, high, Shr, low) } else { (Shr, low, Shl, high) };
        let kept = self.op(own, kept, count);
        let filler = self.with(other, filler, 1);
        let filler = self.op(other, filler, rest);
        self.op(Or, kept, filler)
    }

    fn unary(&mut self, op: Unary, value: Node) -> Option<Node> {
        let bits = self.formula.bits(value);
        Some(match op {
            Unary::Abs => self.abs(value),
            Unary::SwapBytes if !bits.is_multiple_of(8) => return None,
            Unary::SwapBytes => {
                (0..bits).step_by(8).fold(self.formula.constant(0, bits), |swapped, at| {
                    let byte = self.formula.slice(value, at, 8);
                    let byte = self.formula.resize(byte, bits, Unsigned);
                    let byte = self.with(Shl, byte, (bits - 8 - at).into());
                    self.op(Or, swapped, byte)
                })
            }
            Unary::CountOnes => self.count_ones(value),
            Unary::LeadingZeros => self.leading_zeros(value),
            Unary::TrailingZeros => {
                let (below, others) =
                    (self.with(Minus, value, 1), self.with(Xor, value, u128::MAX));
                let zeros = self.op(And, below, others);
                self.count_ones(zeros)
            }
            Unary::FloatNeg => self.with(Xor, value, 1 << (bits - 1)),
            Unary::FloatAbs => self.with(And, value, (1 << (bits - 1)) - 1),
        })
    }

    fn abs(&mut self, value: Node) -> Node {
        let sign = self.with(Shra, value, (self.formula.bits(value) - 1).into());
        let flipped = self.op(Xor, value, sign);
        self.op(Minus, flipped, sign)
    }

    /// Sums neighbouring fields until each byte holds its count, and then the bytes by a product.
    fn count_ones(&mut self, value: Node) -> Node {
        let own = self.formula.bits(value);
        let bits = own.next_multiple_of(8);
        let mut sums = self.formula.resize(value, bits, Unsigned);
        for (field, mask) in [(1, u128::MAX / 3), (2, u128::MAX / 5), (4, u128::MAX / 17)] {
            let high = self.with(Shr, sums, field);
            let (low, high) = (self.with(And, sums, mask), self.with(And, high, mask));
            sums = self.op(Plus, low, high);
        }
        let total = self.with(Mul, sums, u128::MAX / 255);
        self.formula.slice(total, bits - 8, own)
    }

    fn leading_zeros(&mut self, mut value: Node) -> Node {
        let bits = self.formula.bits(value);
        for distance in (0..7).map(|power| 1u32 << power).take_while(|&distance| distance < bits) {
            let lower = self.with(Shr, value, distance.into());
            value = self.op(Or, value, lower);
        }
        let zeros = self.with(Xor, value, u128::MAX);
        self.count_ones(zeros)
    }

    /// The encoding of the float nearest to an integer, with ties to even.
    fn float(&mut self, value: Node, bits: u32, signedness: Signedness) -> Option<Node> {
        let (precision, bias) = match bits {
            32 => (24, 127),
            64 => (53, 1023),
            _ => return None,
        };
        let own = Some(self.formula.bits(value)).filter(|&own| own <= 64)?;
        let width = own.max(bits).next_power_of_two();
        let magnitude = if signedness == Signed { self.abs(value) } else { value };
        let magnitude = self.formula.resize(magnitude, width, Unsigned);
        let zeros = self.leading_zeros(magnitude);
        let shift = self.with(And, zeros, (width - 1).into());
        let normal = self.op(Shl, magnitude, shift);

        let mut significand = self.with(Shr, normal, (width - precision).into());
        if own > precision {
            let (rest, odd) =
                (self.with(Shl, normal, precision.into()), self.with(And, significand, 1));
            let rest = self.op(Or, rest, odd);
            let rounds_up = self.with(Gt, rest, 1 << (width - 1));
            significand = self.op(Plus, significand, rounds_up);
        }
        // The significand's leading one adds the last 1 to the exponent.
        let largest = self.formula.constant((bias + width - 2).into(), width);
        let exponent = self.op(Minus, largest, zeros);
        let exponent = self.with(Shl, exponent, (precision - 1).into());
        let encoded = self.op(Plus, exponent, significand);
        let encoded = self.formula.resize(encoded, bits, Unsigned);
        let is_nonzero = self.with(Ne, value, 0);
        let encoded = self.formula.binary(And, encoded, is_nonzero, Signed);
        if signedness == Unsigned {
            return Some(encoded);
        }
        let sign = self.top_bit(value);
        let sign = self.formula.resize(sign, bits, Unsigned);
        let sign = self.with(Shl, sign, (bits - 1).into());
        Some(self.op(Or, encoded, sign))
    }
}
