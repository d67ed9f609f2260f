//! Evaluates an expression on known operand values. This defines what an expression means.

use crate::bits::{apply, mask, resize, signed};
use crate::typing::Type;
use crate::{BinaryOp, Expr, Invalid, Kind, MAX_BITS, Op, Signedness, UnaryOp};

/// An integer of 1 to [`MAX_BITS`] bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Integer {
    value: u128,
    bits: u32,
    extension: Signedness,
}

/// What an expression says about its variable, given its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluated {
    /// The variable has this value.
    Value(Integer),
    /// The variable is in memory at this address.
    Memory(u64),
}

/// Why an expression has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// The expression is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The operand with this index was not given.
    #[error("operand {0} was not given")]
    MissingOperand(u32),
    /// The memory at this address cannot be read.
    #[error("the memory at {0:#x} cannot be read")]
    Unreadable(u64),
    /// An operation joins typed entries of different widths.
    #[error("an operation joins entries of different widths")]
    MixedWidths,
    /// A division by zero, a quotient that overflows, or a shift by the width or more.
    #[error("a division or a shift has no result")]
    Undefined,
    /// The expression needs a debugger: it names a register, an address space or an entry value,
    /// or describes a pointer that does not exist.
    #[error("the expression depends on more than its operands and memory")]
    NeedsMachine,
}

impl Integer {
    /// The low `bits` of a number. The width is clamped to the range from 1 to [`MAX_BITS`].
    pub fn new(value: u128, bits: u32) -> Integer {
        let bits = bits.clamp(1, MAX_BITS);
        Integer { value: value & mask(bits), bits, extension: Signedness::Unsigned }
    }

    /// The width.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// What a variable of this many bits holds.
    pub fn to_width(self, bits: u32) -> u128 {
        resize(self.value, self.bits, bits.min(MAX_BITS), self.extension)
    }
}

impl Expr {
    /// Runs the expression. `read` returns the unsigned value of so many bytes at an address.
    pub fn evaluate(
        &self,
        operands: &[Integer],
        address_bits: u32,
        mut read: impl FnMut(u64, u8) -> Option<u128>,
    ) -> Result<Evaluated, EvalError> {
        self.validate()?;
        if self.kind() == Kind::ImplicitPointer {
            return Err(EvalError::NeedsMachine);
        }
        let mut stack = Stack { address_bits: address_bits.clamp(8, 64), entries: Vec::new() };
        for op in self.program() {
            match op {
                Op::Arg(_) if self.as_constant().is_some() => {}
                Op::Arg(index) => {
                    let operand = operands.get(index as usize);
                    let operand = operand.ok_or(EvalError::MissingOperand(index))?;
                    stack.push_operand(operand.value, operand.bits);
                }
                Op::Deref => stack.load((stack.address_bits / 8) as u8, &mut read)?,
                Op::DerefSize(bytes) => stack.load(bytes, &mut read)?,
                _ => stack.step(op)?,
            }
        }
        if self.kind() == Kind::Memory {
            return Ok(Evaluated::Memory(stack.pop_as(Type::Untyped) as u64));
        }
        let ty = stack.top_type();
        let (bits, extension) = (ty.bits(stack.address_bits), ty.extension());
        Ok(Evaluated::Value(Integer { value: stack.pop_as(ty), bits, extension }))
    }
}

/// The stack of a valid expression, which never underflows.
struct Stack {
    address_bits: u32,
    entries: Vec<(u128, Type)>,
}

impl Stack {
    fn step(&mut self, op: Op) -> Result<(), EvalError> {
        if let Some(value) = op.constant() {
            self.push(value as u128, Type::Constant);
            return Ok(());
        }
        match op {
            Op::Stack(shuffle) => shuffle.apply(&mut self.entries),
            Op::Binary(op) => self.binary(op)?,
            Op::PlusUconst(value) => {
                self.push(value.into(), Type::Constant);
                self.binary(BinaryOp::Plus)?;
            }
            Op::Convert { bits, signedness } => {
                let value = self.pop_as(Type::Typed(bits, signedness));
                self.push(value, Type::Typed(bits, signedness));
            }
            Op::Unary(op) => self.map_top(|value, bits, ty| match op {
                UnaryOp::Not => !value,
                UnaryOp::Neg => value.wrapping_neg(),
                UnaryOp::Abs if ty.signedness(BinaryOp::Lt) == Signedness::Unsigned => value,
                UnaryOp::Abs => signed(value, bits).unsigned_abs(),
            }),
            Op::ExtractBits { offset, bits, signedness } => {
                self.map_top(|value, width, _| resize(value >> offset, bits, width, signedness));
            }
            _ => return Err(EvalError::NeedsMachine),
        }
        Ok(())
    }

    fn binary(&mut self, op: BinaryOp) -> Result<(), EvalError> {
        let (left, right) = (self.entries[self.entries.len() - 2].1, self.top_type());
        let ty = Type::meet(op, left, right).ok_or(EvalError::MixedWidths)?;
        let b = self.pop_as(if op.is_shift() { right } else { ty });
        let a = self.pop_as(ty);
        let result = apply(op, a, b, ty.bits(self.address_bits), ty.signedness(op));
        let ty = if op.is_compare() { Type::Untyped } else { ty };
        self.push(result.ok_or(EvalError::Undefined)?, ty);
        Ok(())
    }

    fn load(
        &mut self,
        bytes: u8,
        read: &mut impl FnMut(u64, u8) -> Option<u128>,
    ) -> Result<(), EvalError> {
        let address = self.pop_as(Type::Untyped) as u64;
        let value = read(address, bytes).ok_or(EvalError::Unreadable(address))?;
        self.push_operand(value, u32::from(bytes) * 8);
        Ok(())
    }

    fn map_top(&mut self, map: impl FnOnce(u128, u32, Type) -> u128) {
        let ty = self.top_type().defaulted();
        let value = self.pop_as(ty);
        self.push(map(value, ty.bits(self.address_bits), ty), ty);
    }

    fn top_type(&self) -> Type {
        self.entries[self.entries.len() - 1].1
    }

    fn push(&mut self, value: u128, ty: Type) {
        self.entries.push((value & mask(ty.bits(self.address_bits)), ty));
    }

    fn push_operand(&mut self, value: u128, bits: u32) {
        self.push(value & mask(bits), Type::of_operand(bits, self.address_bits));
    }

    fn pop_as(&mut self, to: Type) -> u128 {
        let (value, from) = self.entries.pop().expect("the expression is valid");
        resize(value, from.bits(self.address_bits), to.bits(self.address_bits), from.extension())
    }
}
