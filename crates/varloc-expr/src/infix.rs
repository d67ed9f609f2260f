//! Writes a stack program as people would write the formula.
//!
//! ```
//! use varloc_expr::infix::{Stack, Term};
//!
//! let expr: varloc_expr::Expr = "DW_OP_constu, 8, DW_OP_minus, DW_OP_constu, 8, DW_OP_div".parse()?;
//! let mut stack = Stack(vec![Term::name("r11")]);
//! expr.ops().iter().try_for_each(|&op| stack.run(op)).unwrap();
//! assert_eq!(stack.0[0].to_string(), "(r11 - 8) / 8");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::{BinaryOp, Op, Signedness, StackOp, UnaryOp};
use std::fmt;

/// A formula that is longer than this is given up, since copies of entries can double it at each step.
const MAX_LENGTH: usize = 400;

/// A formula, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    text: String,
    shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Shape {
    Atom,
    Number(i128),
    /// The operand, and what is done to it with a number.
    WithNumber(BinaryOp, Box<Term>, i128),
    Binary(BinaryOp),
    Prefixed,
}

impl Term {
    /// Something that needs no brackets, such as a register.
    pub fn name(text: impl Into<String>) -> Term {
        Term { text: text.into(), shape: Shape::Atom }
    }

    /// A constant. A large one is written in hexadecimal.
    pub fn number(value: i128) -> Term {
        let text = if value > 0xffff { format!("{value:#x}") } else { value.to_string() };
        Term { text, shape: Shape::Number(value) }
    }

    /// This term with a constant added.
    #[must_use]
    pub fn plus(self, addend: i128) -> Term {
        match self.shape {
            _ if addend == 0 => self,
            Shape::Number(own) => Term::number(own + addend),
            Shape::WithNumber(BinaryOp::Plus, base, own) => base.plus(own + addend),
            Shape::WithNumber(BinaryOp::Minus, base, own) => base.plus(addend - own),
            _ if addend < 0 => self.apply(BinaryOp::Minus, Term::number(-addend)),
            _ => self.apply(BinaryOp::Plus, Term::number(addend)),
        }
    }

    /// The content of the memory at this address.
    #[must_use]
    pub fn content(self) -> Term {
        Term::name(format!("[{self}]"))
    }

    /// This term as a type, such as `u32` or `f64`.
    #[must_use]
    pub fn cast(self, ty: &str) -> Term {
        let prefix = format!("({ty})");
        if self.shape == Shape::Prefixed && self.text.starts_with(&prefix) {
            self
        } else {
            self.prefixed(&prefix)
        }
    }

    /// An operation on this term and another. Masks and shifts that only extend are written as casts.
    #[must_use]
    pub fn combine(self, op: BinaryOp, right: Term) -> Term {
        match (op, &self.shape, &right.shape) {
            (BinaryOp::Plus, _, &Shape::Number(number)) => self.plus(number),
            (BinaryOp::Minus, _, &Shape::Number(number)) => self.plus(-number),
            (BinaryOp::Mul | BinaryOp::Div, _, Shape::Number(1)) => self,
            (BinaryOp::And, _, &Shape::Number(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                self.cast(&format!("u{}", mask.count_ones()))
            }
            (
                BinaryOp::Shra | BinaryOp::Shr,
                Shape::WithNumber(BinaryOp::Shl, inner, up @ (32 | 48 | 56)),
                Shape::Number(down),
            ) if up == down => {
                let sign = if op == BinaryOp::Shra { 'i' } else { 'u' };
                inner.clone().cast(&format!("{sign}{}", 64 - up))
            }
            _ => self.apply(op, right),
        }
    }

    fn apply(self, op: BinaryOp, right: Term) -> Term {
        let is_sum = |op| matches!(op, BinaryOp::Plus | BinaryOp::Minus);
        // Brackets are left out only where everybody knows the order.
        let binds = |inner, is_left: bool| {
            is_sum(op)
                && (matches!(inner, BinaryOp::Mul | BinaryOp::Div) || is_left && is_sum(inner))
        };
        let [a, b] =
            [(&self, true), (&right, false)].map(|(term, is_left)| match term.operator() {
                Some(inner) if !binds(inner, is_left) => format!("({term})"),
                _ => term.text.clone(),
            });
        let shape = match right.shape {
            Shape::Number(number) => Shape::WithNumber(op, Box::new(self), number),
            _ => Shape::Binary(op),
        };
        Term { text: format!("{a} {} {b}", sign(op)), shape }
    }

    fn operator(&self) -> Option<BinaryOp> {
        if let Shape::Binary(op) | Shape::WithNumber(op, ..) = self.shape { Some(op) } else { None }
    }

    fn prefixed(self, prefix: &str) -> Term {
        let text = if self.operator().is_some() {
            format!("{prefix}({self})")
        } else {
            format!("{prefix}{self}")
        };
        Term { text, shape: Shape::Prefixed }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn sign(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Plus => "+",
        BinaryOp::Minus => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::Mod => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>>",
        BinaryOp::Shra => ">>",
        BinaryOp::Eq => "==",
        BinaryOp::Ne => "!=",
        BinaryOp::Lt => "<",
        BinaryOp::Le => "<=",
        BinaryOp::Gt => ">",
        BinaryOp::Ge => ">=",
    }
}

/// The entries of a stack program, as formulas. The last is the top.
#[derive(Clone, Debug, Default)]
pub struct Stack(pub Vec<Term>);

impl Stack {
    /// `None` if an entry is missing, the formula gets too long, or the operation reads something
    /// other than the stack and memory.
    pub fn run(&mut self, op: Op) -> Option<()> {
        let (count, stack) = (self.0.len(), &mut self.0);
        let ty = |signedness, bits| {
            format!("{}{bits}", if signedness == Signedness::Signed { 'i' } else { 'u' })
        };
        let result = match op {
            Op::Constu(_) | Op::Consts(_) | Op::Literal(_) => Term::number(op.constant()?),
            Op::PlusUconst(addend) => stack.pop()?.plus(addend.into()),
            Op::Unary(UnaryOp::Not) => stack.pop()?.prefixed("~"),
            Op::Unary(UnaryOp::Neg) => stack.pop()?.prefixed("-"),
            Op::Unary(UnaryOp::Abs) => Term::name(format!("abs({})", stack.pop()?)),
            Op::Binary(op) => {
                let right = stack.pop()?;
                stack.pop()?.combine(op, right)
            }
            Op::Stack(StackOp::Dup) => stack.last()?.clone(),
            Op::Stack(StackOp::Over) => stack[count.checked_sub(2)?].clone(),
            Op::Stack(StackOp::Swap) => stack.remove(count.checked_sub(2)?),
            Op::Stack(StackOp::Rot) => {
                stack[count.checked_sub(3)?..].rotate_right(1);
                stack.pop()?
            }
            Op::Deref => stack.pop()?.content(),
            Op::DerefSize(bytes) => {
                stack.pop()?.content().cast(&format!("u{}", u32::from(bytes) * 8))
            }
            Op::XDeref => {
                let (address, space) = (stack.pop()?, stack.pop()?);
                Term::name(format!("[{address} in address space {space}]"))
            }
            Op::Convert { bits, signedness } => stack.pop()?.cast(&ty(signedness, bits)),
            Op::ExtractBits { offset: 0, bits, signedness } => {
                stack.pop()?.cast(&ty(signedness, bits))
            }
            Op::ExtractBits { offset, bits, signedness } => stack
                .pop()?
                .apply(BinaryOp::Shr, Term::number(offset.into()))
                .cast(&ty(signedness, bits)),
            Op::EntryValue => Term::name(format!("entry({})", stack.pop()?)),
            Op::ImplicitPointer => stack.pop()?.prefixed("&"),
            Op::StackValue | Op::TagOffset(_) => return Some(()),
            Op::Arg(_) | Op::PushObjectAddress | Op::Register(_) | Op::BaseRegister { .. } => {
                return None;
            }
        };
        (result.text.len() <= MAX_LENGTH).then(|| stack.push(result))
    }
}
