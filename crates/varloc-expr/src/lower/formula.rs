//! Builds a computation from expressions and integer operations, and writes the result as an
//! expression again. Salvaging is built on this.

use super::term::{Term, TermId, Terms};
use super::{Dialect, LowerError, MAX_DEPTH, translate, write};
use crate::{BinaryOp, Expr, Kind, MAX_BITS, Signedness};
use smallvec::SmallVec;

/// A graph of fixed-width integer operations on numbered operands, which simplifies as it grows.
///
/// An expression goes in by [`apply`](Formula::apply), and any value comes out as a short
/// expression whose literal meaning, and whose [repair](Expr::repair), are both that value.
///
/// ```
/// use varloc_expr::{BinaryOp, Expr, Formula, Signedness};
///
/// // A variable is `x + 1`, and `x` turns out to be `y + 2`.
/// let mut formula = Formula::new(64, false)?;
/// let (y, two) = (formula.operand(0, 64), formula.constant(2, 64));
/// let x = formula.binary(BinaryOp::Plus, y, two, Signedness::Unsigned);
/// let variable = formula.apply(&"DW_OP_plus_uconst, 1, DW_OP_stack_value".parse()?, &[x], None)?;
/// let written = formula.write_untyped(variable)?;
/// assert_eq!(written.expr, "DW_OP_plus_uconst, 3, DW_OP_stack_value".parse::<Expr>()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Formula {
    terms: Terms,
}

/// A value in a [`Formula`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(TermId);

/// A value as an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// Empty if the value is just the operand, and otherwise a stack value.
    pub expr: Expr,
    /// The formula's number for each operand of the expression.
    pub operands: SmallVec<[u16; 2]>,
}

impl Formula {
    /// An empty formula for a target with addresses of 16, 32 or 64 bits.
    pub fn new(address_bits: u32, big_endian: bool) -> Result<Formula, LowerError> {
        Ok(Formula { terms: Terms::new(Dialect::new(address_bits, 4, big_endian))? })
    }

    /// An operand. Here and below, a width is clamped to the range from 1 to [`MAX_BITS`].
    pub fn operand(&mut self, number: u16, bits: u32) -> Node {
        Node(self.terms.add(Term::Register { number, on_entry: false }, bits.clamp(1, MAX_BITS)))
    }

    /// The low bits of a constant.
    pub fn constant(&mut self, value: u128, bits: u32) -> Node {
        Node(self.terms.constant(value, bits.clamp(1, MAX_BITS)))
    }

    /// A value's width.
    pub fn bits(&self, node: Node) -> u32 {
        self.terms.bits(node.0)
    }

    /// The value, if it is a constant.
    pub fn as_constant(&self, node: Node) -> Option<u128> {
        self.terms.value(node.0)
    }

    /// An operation at the width of `left`, to which `right` is cut or extended. A compare is one
    /// bit wide. The signedness matters to division, remainder and order.
    pub fn binary(
        &mut self,
        op: BinaryOp,
        left: Node,
        right: Node,
        signedness: Signedness,
    ) -> Node {
        let right = self.resize(right, self.bits(left), signedness);
        Node(self.terms.binary(op, left.0, right.0, signedness))
    }

    /// The value cut or extended to a width.
    pub fn resize(&mut self, node: Node, bits: u32, signedness: Signedness) -> Node {
        Node(self.terms.resize(node.0, bits.clamp(1, MAX_BITS), signedness))
    }

    /// The value's bits from `offset` up, with zeros above those that it has.
    pub fn slice(&mut self, node: Node, offset: u32, bits: u32) -> Node {
        let Some(left) = self.bits(node).checked_sub(offset).filter(|&left| left > 0) else {
            return self.constant(0, bits);
        };
        let kept = self.terms.slice(node.0, offset, bits.clamp(1, left));
        self.resize(Node(kept), bits, Signedness::Unsigned)
    }

    /// What an expression gives on these operands, read literally: a variable of `bits`, if that is
    /// known and the result is as wide, or else the address of a variable in memory.
    pub fn apply(
        &mut self,
        expr: &Expr,
        operands: &[Node],
        bits: Option<u64>,
    ) -> Result<Node, LowerError> {
        if expr.strip_entry_value().is_some() {
            return Err(LowerError::Unsupported);
        }
        let operand =
            |index: u32| operands.get(index as usize).ok_or(LowerError::MissingOperand(index));
        let (result, ty) =
            translate::with_operands(&mut self.terms, expr, |_, index| Ok(operand(index)?.0))?;
        let word = self.terms.dialect.address_bits;
        let own = match expr.kind() {
            Kind::Memory => return Ok(Node(self.terms.resize(result, word, ty.extension()))),
            Kind::Operand => self.bits(*operand(0)?),
            _ => ty.defaulted().bits(word),
        };
        let limit = own.max(word).next_multiple_of(8);
        let bits =
            bits.filter(|&bits| (1..=limit.into()).contains(&bits)).map_or(own, |bits| bits as u32);
        Ok(Node(self.terms.resize(result, bits, ty.extension())))
    }

    /// The value in operations on the untyped stack alone, which every version of DWARF has.
    ///
    /// # Errors
    ///
    /// [`LowerError::TooWide`] if it, or anything that it needs, is wider than an address.
    pub fn write_untyped(&self, node: Node) -> Result<Written, LowerError> {
        if self.terms.is_typed(node.0) && !self.is_operand(node) {
            return Err(LowerError::TooWide);
        }
        self.write(node, write::Stack::Untyped)
    }

    /// The value in operations on typed entries, at any width.
    pub fn write_typed(&self, node: Node) -> Result<Written, LowerError> {
        self.write(node, write::Stack::Typed)
    }

    fn is_operand(&self, node: Node) -> bool {
        matches!(self.terms.term(node.0), Term::Register { .. })
    }

    fn write(&self, node: Node, stack: write::Stack) -> Result<Written, LowerError> {
        if let Term::Register { number, .. } = self.terms.term(node.0) {
            return Ok(Written { expr: Expr::default(), operands: [number].into_iter().collect() });
        }
        if self.terms.depth(node.0) > MAX_DEPTH {
            return Err(LowerError::TooComplex);
        }
        let (ops, operands) = write::expression(&self.terms, node.0, stack)?;
        let expr = Expr::new(ops, None);
        expr.validate()?;
        Ok(Written { expr, operands })
    }
}
