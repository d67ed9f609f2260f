//! The location of a variable: an expression over registers, stack slots and constants. Value
//! tracking produces these, and `varloc-dwarf` encodes them.

use crate::{Reg, RegisterFile};
use smallvec::{SmallVec, smallvec};
use std::fmt;
use varloc_expr::infix::{Stack, Term};
use varloc_expr::{BinaryOp, Expr, Op};

/// How a debugger gets a variable, or the fragment of it that the expression names.
///
/// The expression runs on the operands' *values*. The empty expression means that the variable is
/// the low bits of its one operand, and then lives where that operand does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The expression that computes the variable from the operands.
    pub expr: Expr,
    /// The inputs of the expression.
    pub operands: SmallVec<[Operand; 1]>,
}

/// An input of a location: the low `bits` of `source + addend`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Operand {
    /// Where the bits come from. Those above `bits` may hold anything.
    pub source: Source,
    /// The operand's width.
    pub bits: u32,
    /// Added to the source, wrapping.
    pub addend: i64,
}

/// Something that a debugger can read in a stopped program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// A register's content.
    Register(Reg),
    /// The content of memory at this many bytes from the function's frame base.
    Frame(i64),
    /// The frame base itself, an address.
    FrameBase,
    /// What a register held when the function was entered.
    EntryValue(Reg),
    /// The address of the symbol that the host knows by this number.
    Symbol(u32),
    /// The address that the variable with this number of the host's would have in memory. A debugger
    /// can follow such an implicit pointer, but nothing can be computed from it.
    Variable(u32),
    /// What the caller says that it has passed in the register with this DWARF number, which the
    /// machine need not have.
    Passed(u16),
    /// The content of memory at the address that is this location's value.
    Memory(Box<Location>),
    /// The value of another location, which is not in memory and has no fragment.
    Computed(Box<Location>),
    /// The result of floating-point operations. Nothing can be computed from one that is a float.
    Real(Box<Real>),
    /// A constant, zero-extended to the operand's width.
    Constant(u64),
    /// A constant of any width, least significant byte first.
    WideConstant(Box<[u8]>),
    /// Several operands side by side, least significant first.
    Parts(Box<[Operand]>),
}

/// A computation on IEEE floats of 32 or 64 bits, each rounded to the nearest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Real {
    /// The float whose encoding is a location's value.
    Encoded {
        /// The encoding.
        value: Location,
        /// Its width.
        bits: u32,
    },
    /// The float nearest to an integer.
    FromInteger {
        /// The integer.
        value: Location,
        /// Its width.
        from: u32,
        /// Whether it is signed.
        is_signed: bool,
        /// The float's width.
        bits: u32,
    },
    /// A float at another width.
    Resized(Box<Real>, u32),
    /// A float with the other sign.
    Negated(Box<Real>),
    /// A sum, difference, product or quotient. `Lt` and `Eq` give an integer, which is 0 for a NaN.
    Binary(BinaryOp, Box<Real>, Box<Real>),
    /// A float as an integer, rounded towards zero.
    ToSigned(Box<Real>),
}

impl Real {
    /// The width of the result, if that is a float.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Real::Encoded { bits, .. }
            | Real::FromInteger { bits, .. }
            | Real::Resized(_, bits) => Some(*bits),
            Real::Binary(BinaryOp::Lt | BinaryOp::Eq, ..) | Real::ToSigned(_) => None,
            Real::Negated(first) | Real::Binary(_, first, _) => first.bits(),
        }
    }

    fn formula(&self, registers: &RegisterFile) -> Option<Term> {
        Some(match self {
            Real::Encoded { value, .. } => value.formula(registers)?,
            Real::FromInteger { value, bits, .. } => {
                value.formula(registers)?.cast(&format!("f{bits}"))
            }
            Real::Resized(only, bits) => only.formula(registers)?.cast(&format!("f{bits}")),
            Real::Negated(only) => {
                Term::number(0).combine(BinaryOp::Minus, only.formula(registers)?)
            }
            Real::ToSigned(only) => only.formula(registers)?.cast("i64"),
            Real::Binary(op, a, b) => a.formula(registers)?.combine(*op, b.formula(registers)?),
        })
    }

    fn reads(&self, is_one: &impl Fn(&Source) -> bool) -> bool {
        match self {
            Real::Encoded { value, .. } | Real::FromInteger { value, .. } => value.reads(is_one),
            Real::Resized(only, _) | Real::Negated(only) | Real::ToSigned(only) => {
                only.reads(is_one)
            }
            Real::Binary(_, left, right) => left.reads(is_one) || right.reads(is_one),
        }
    }
}

/// A location, and the half-open run of code over which it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocationRange {
    /// The first byte, counted from the start of the function.
    pub start: u64,
    /// The byte after the last.
    pub end: u64,
    /// Where the variable is.
    pub location: Location,
}

impl Location {
    /// The location of a variable that is exactly this operand.
    pub fn of(operand: Operand) -> Location {
        Location { expr: Expr::default(), operands: smallvec![operand] }
    }

    /// Whether any operand [reads](Operand::reads) such a source.
    pub fn reads(&self, is_one: &impl Fn(&Source) -> bool) -> bool {
        self.operands.iter().any(|it| it.reads(is_one))
    }

    /// The value as a formula, unless that is too long or reads more than the operands and memory.
    fn formula(&self, registers: &RegisterFile) -> Option<Term> {
        let operand = |index: usize| {
            let Operand { source, bits, addend } = self.operands.get(index)?;
            let term = match source {
                Source::Computed(inner) => inner.formula(registers)?,
                Source::Real(real) => real.formula(registers)?,
                &Source::Constant(value) => Term::number(value.into()),
                _ => {
                    let alone = [Operand::new(source.clone(), *bits)];
                    Term::name(fmt::from_fn(|f| write_list(f, &alone, "", registers)).to_string())
                }
            };
            Some(term.plus((*addend).into()))
        };
        let mut stack = Stack(if self.expr.is_variadic() { Vec::new() } else { vec![operand(0)?] });
        for &op in self.expr.ops() {
            match op {
                Op::Arg(index) => stack.0.push(operand(index as usize)?),
                _ => stack.run(op)?,
            }
        }
        stack.0.pop()
    }

    /// A short form for people: `r4`, `[frame-12]`, `entry(r0)+1`, `(r11 - 8) / 8`. Brackets stand for
    /// the content of memory, and `>>>` for a shift that brings in zeros.
    pub fn display<'a>(&'a self, registers: &'a RegisterFile) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let computation = self.expr.with_fragment(None);
            let marked = computation.split_address_space();
            let operands = fmt::from_fn(|f| write_list(f, &self.operands, ", ", registers));
            if computation.memory_offset() == Some(0) {
                write!(f, "{operands} (in memory there)")?;
            } else if let Some((_, space)) = marked.filter(|it| it.0.memory_offset() == Some(0)) {
                write!(f, "{operands} (in address space {space} there)")?;
            } else if computation.ops().is_empty() {
                write!(f, "{operands}")?;
            } else if let Some(formula) = self.formula(registers) {
                write!(f, "{formula}")?;
            } else {
                write!(f, "computed from {operands}")?;
            }
            if let Some(part) = self.expr.fragment() {
                write!(f, " for bits {}..{}", part.offset, part.end())?;
            }
            Ok(())
        })
    }
}

impl Operand {
    /// Whether a debugger has to get it, or a part of it, from the caller's frame.
    pub fn is_entry_value(&self) -> bool {
        self.reads(&|it| matches!(it, Source::EntryValue(_) | Source::Passed(_)))
    }

    /// Whether its source, or any within that, is such a one.
    pub fn reads(&self, is_one: &impl Fn(&Source) -> bool) -> bool {
        is_one(&self.source)
            || match &self.source {
                Source::Parts(parts) => parts.iter().any(|it| it.reads(is_one)),
                Source::Memory(inner) | Source::Computed(inner) => inner.reads(is_one),
                Source::Real(real) => real.reads(is_one),
                _ => false,
            }
    }

    /// The value of a location that has this width, is not in memory and has no fragment.
    pub fn computed(mut location: Location, bits: u32) -> Operand {
        let is_plain = location.expr == Expr::default() && location.operands.len() == 1;
        match is_plain && location.operands[0].bits == bits {
            true => location.operands.remove(0),
            false => Operand::new(Source::Computed(Box::new(location)), bits),
        }
    }

    /// The low `bits` of a source.
    pub fn new(source: Source, bits: u32) -> Operand {
        Operand { source, bits, addend: 0 }
    }

    /// This operand with a constant added.
    #[must_use]
    pub fn plus(self, addend: i64) -> Operand {
        Operand { addend: self.addend.wrapping_add(addend), ..self }
    }
}

fn write_list(
    f: &mut fmt::Formatter<'_>,
    operands: &[Operand],
    separator: &str,
    registers: &RegisterFile,
) -> fmt::Result {
    for (index, operand) in operands.iter().enumerate() {
        if index > 0 {
            f.write_str(separator)?;
        }
        match &operand.source {
            Source::Register(reg) => f.write_str(registers.name(*reg))?,
            Source::Frame(offset) => write!(f, "[frame{offset:+}]")?,
            Source::FrameBase => f.write_str("frame")?,
            Source::EntryValue(reg) => write!(f, "entry({})", registers.name(*reg))?,
            Source::Symbol(number) => write!(f, "symbol {number}")?,
            Source::Variable(number) => write!(f, "&variable {number}")?,
            Source::Passed(number) => write!(f, "entry({number})")?,
            Source::Memory(address) => write!(f, "[{}]", address.display(registers))?,
            Source::Computed(inner) => write!(f, "({})", inner.display(registers))?,
            Source::Real(real) => match real.formula(registers) {
                Some(formula) => write!(f, "{formula}")?,
                None => f.write_str("a computed float")?,
            },
            Source::Constant(value) => write!(f, "{value}")?,
            Source::WideConstant(bytes) => {
                f.write_str("0x")?;
                bytes.iter().rev().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            }
            Source::Parts(parts) => write_list(f, parts, ":", registers)?,
        }
        if operand.addend != 0 {
            write!(f, "{:+}", operand.addend)?;
        }
    }
    Ok(())
}
