//! The first step of lowering: translates an expression and its inputs into terms.

use super::term::{Term, TermId, Terms};
use super::{Input, InputSource, LowerError, MAX_DEPTH};
use crate::Signedness::{Signed, Unsigned};
use crate::typing::Type;
use crate::{BinaryOp, Expr, Kind, MAX_BITS, Op, UnaryOp};

/// The term of the expression's result, and its type.
pub(super) fn expression(
    terms: &mut Terms,
    expr: &Expr,
    inputs: &[Input],
) -> Result<(TermId, Type), LowerError> {
    let on_entry = expr.strip_entry_value().is_some();
    with_operands(terms, expr, |terms, index| {
        let given = inputs.get(index as usize).ok_or(LowerError::MissingOperand(index))?;
        input(terms, given, on_entry && index == 0)
    })
}

/// The same, with a term for each operand.
pub(super) fn with_operands(
    terms: &mut Terms,
    expr: &Expr,
    operand: impl Fn(&mut Terms, u32) -> Result<TermId, LowerError>,
) -> Result<(TermId, Type), LowerError> {
    expr.validate()?;
    if expr.kind() == Kind::ImplicitPointer {
        return Err(LowerError::Unsupported);
    }
    let mut stack = Stack { word: terms.dialect.address_bits, terms, entries: Vec::new() };
    for op in expr.program() {
        match op {
            Op::Arg(_) if expr.as_constant().is_some() => {}
            Op::Arg(index) => {
                let operand = operand(stack.terms, index)?;
                stack.push_operand(operand);
            }
            Op::EntryValue => {}
            _ => stack.step(op)?,
        }
        if stack.entries.last().is_some_and(|top| stack.terms.depth(top.0) > MAX_DEPTH) {
            return Err(LowerError::TooComplex);
        }
    }
    Ok(stack.entries[stack.entries.len() - 1])
}

fn input(terms: &mut Terms, given: &Input, entry: bool) -> Result<TermId, LowerError> {
    let (bits, word) = (given.bits, terms.dialect.address_bits);
    if !(1..=MAX_BITS).contains(&bits) {
        return Err(LowerError::Widths);
    }
    let (whole, offset) = match given.source {
        InputSource::Register { number, register_bits, offset, on_entry } => {
            // Debuggers read a wider register from its first bytes.
            if register_bits > 64 && terms.dialect.big_endian {
                return Err(LowerError::TooWide);
            }
            let register = Term::Register { number, on_entry: on_entry || entry };
            (terms.add(register, register_bits.clamp(1, 64)), offset)
        }
        InputSource::Frame(_) | InputSource::FrameBase if entry => {
            return Err(LowerError::Unsupported);
        }
        InputSource::Frame(offset) => {
            let base = terms.add(Term::FrameBase, word);
            let address = terms.with_constant(BinaryOp::Plus, base, offset as u128);
            let bytes = bits.div_ceil(8);
            match terms.dialect.frame_space {
                None => (terms.load(address, bytes), 0),
                Some(_) if bits > word => return Err(LowerError::TooWide),
                Some(space) => {
                    let space = terms.constant(space.into(), word);
                    (terms.add(Term::LoadFrom(space, address), bytes * 8), 0)
                }
            }
        }
        InputSource::FrameBase => (terms.add(Term::FrameBase, word), 0),
        InputSource::Symbol(number) => (terms.add(Term::Symbol(number), word), 0),
        InputSource::Program(ref ops) => (terms.program(ops), 0),
        InputSource::Memory(ref ops) => {
            let address = terms.program(ops);
            (terms.load(address, bits.div_ceil(8)), 0)
        }
        InputSource::Constant(value) => (terms.constant(value, bits), 0),
        InputSource::Parts(ref parts) => {
            let (first, rest) = parts.split_first().ok_or(LowerError::Widths)?;
            let mut whole = input(terms, first, entry)?;
            for part in rest {
                let part = input(terms, part, entry)?;
                if terms.bits(whole) + terms.bits(part) > MAX_BITS {
                    return Err(LowerError::Widths);
                }
                whole = terms.concat(whole, part);
            }
            (whole, 0)
        }
    };
    if offset.saturating_add(bits) > terms.bits(whole) {
        return Err(LowerError::Widths);
    }
    let value = terms.slice(whole, offset, bits);
    Ok(terms.with_constant(BinaryOp::Plus, value, given.addend as u128))
}

/// The stack of a valid expression, which never underflows.
struct Stack<'a> {
    terms: &'a mut Terms,
    word: u32,
    entries: Vec<(TermId, Type)>,
}

impl Stack<'_> {
    fn step(&mut self, op: Op) -> Result<(), LowerError> {
        if let Some(value) = op.constant() {
            self.entries.push((self.terms.constant(value as u128, 128), Type::Constant));
            return Ok(());
        }
        match op {
            Op::Stack(shuffle) => shuffle.apply(&mut self.entries),
            Op::Binary(op) => self.binary(op)?,
            Op::PlusUconst(value) => {
                self.step(Op::Constu(value))?;
                self.binary(BinaryOp::Plus)?;
            }
            Op::Convert { bits, signedness } => {
                let value = self.pop_as(Type::Typed(bits, signedness));
                self.entries.push((value, Type::Typed(bits, signedness)));
            }
            Op::Unary(op) => self.unary(op),
            Op::ExtractBits { offset, bits, signedness } => {
                let ty = self.top_type().defaulted();
                let value = self.pop_as(ty);
                let width = self.terms.bits(value);
                let value = self.terms.resize(value, width.max(offset + bits), Unsigned);
                let field = self.terms.slice(value, offset, bits);
                self.entries.push((self.terms.resize(field, width, signedness), ty));
            }
            Op::Deref => self.step(Op::DerefSize((self.word / 8) as u8))?,
            Op::DerefSize(bytes) => {
                let address = self.pop_as(Type::Untyped);
                let value = self.terms.load(address, bytes.into());
                self.push_operand(value);
            }
            Op::XDeref => {
                let (address, space) = (self.pop_as(Type::Untyped), self.pop_as(Type::Untyped));
                self.push_word(Term::LoadFrom(space, address));
            }
            Op::PushObjectAddress => self.push_word(Term::ObjectAddress),
            Op::BaseRegister { number, offset } => {
                self.push_word(Term::Register { number, on_entry: false });
                self.step(Op::PlusUconst(offset as u64))?;
            }
            _ => return Err(LowerError::Unsupported),
        }
        Ok(())
    }

    fn unary(&mut self, op: UnaryOp) {
        let ty = self.top_type().defaulted();
        let value = self.pop_as(ty);
        let result = match op {
            UnaryOp::Not => self.terms.not(value),
            UnaryOp::Neg => self.terms.with_constant(BinaryOp::Mul, value, u128::MAX),
            UnaryOp::Abs if ty.signedness(BinaryOp::Lt) == Signed => self.terms.abs(value),
            UnaryOp::Abs => value,
        };
        self.entries.push((result, ty));
    }

    fn binary(&mut self, op: BinaryOp) -> Result<(), LowerError> {
        let left = self.entries[self.entries.len() - 2].1;
        let ty = Type::meet(op, left, self.top_type()).ok_or(LowerError::Widths)?;
        if let (true, Some((_, Type::Typed(_, count)))) = (op.is_shift(), self.entries.last_mut()) {
            *count = Unsigned;
        }
        let (b, a) = (self.pop_as(ty), self.pop_as(ty));
        let result = self.terms.binary(op, a, b, ty.signedness(op));
        if op.is_compare() {
            self.push_operand(result);
        } else {
            self.entries.push((result, ty));
        }
        Ok(())
    }

    fn top_type(&self) -> Type {
        self.entries[self.entries.len() - 1].1
    }

    fn push_word(&mut self, term: Term) {
        self.entries.push((self.terms.add(term, self.word), Type::Untyped));
    }

    fn push_operand(&mut self, value: TermId) {
        let ty = Type::of_operand(self.terms.bits(value), self.word);
        self.entries.push((self.terms.resize(value, ty.bits(self.word), Unsigned), ty));
    }

    fn pop_as(&mut self, to: Type) -> TermId {
        let (value, from) = self.entries.pop().expect("the expression is valid");
        self.terms.resize(value, to.bits(self.word), from.extension())
    }
}
